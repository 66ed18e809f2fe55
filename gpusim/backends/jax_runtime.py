"""JAX's start-up: its share of a GPU's memory, and enough CPU threads not to deadlock."""

import os
from functools import cache
from typing import Any

import jax
import torch
from jax._src.xla_bridge import backends_are_initialized

from gpusim.backends.devices import resolve_threads
from gpusim.errors import GpusimError, notice

# A batched Cholesky waits, on a thread of JAX's pool, for work that it has given to that pool.
# Several at once can hold every thread of a small one.
_SAFE_THREADS = 8


@cache
def _start() -> int:
    """The size of JAX's pool. JAX reads its settings at its first computation, not on import."""
    cores = resolve_threads(None)
    if not backends_are_initialized():  # the user's own values win
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes 75%
        os.environ.setdefault("PJRT_NPROC", os.environ.get("NPROC", str(max(_SAFE_THREADS, cores))))
    threads = os.environ.get("PJRT_NPROC", os.environ.get("NPROC", ""))
    return int(threads) if threads.isdecimal() else cores


def jax_device(device: torch.device) -> Any:
    _start()
    try:
        return jax.devices(device.type)[device.index or 0]
    except RuntimeError as error:
        cuda = (torch.version.cuda or "13").partition(".")[0]
        raise GpusimError(
            f"JAX can't use {device}. Run: pip install 'jax[cuda{cuda}]', or use device=cpu."
        ) from error


def compiler_options(device: torch.device) -> dict[str, Any]:
    if device.type != "cpu" or _start() >= _SAFE_THREADS:
        return {}
    notice(
        f"JAX has started with {_start()} threads, on which MJX can deadlock, so it runs on one."
        f" For more, set PJRT_NPROC={_SAFE_THREADS} before JAX's first computation."
    )
    return {"xla_cpu_multi_thread_eigen": False}
