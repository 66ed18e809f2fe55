"""JAX's start-up: its share of a GPU's memory, and enough CPU threads not to deadlock."""

import os
from functools import cache
from typing import Any

import jax
import jax.extend
import torch
from jax._src.xla_bridge import backends_are_initialized

from gpusim.backends.devices import resolve_threads
from gpusim.errors import GpusimError, notice

# A batched Cholesky waits, on a thread of JAX's pool, for work that it has given to that pool.
# Several at once can hold every thread of a small one.
_SAFE_THREADS = 8


@cache
def _start(device_type: str) -> None:
    """JAX reads these settings at its first computation, not on import. The user's own win."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes 75% of a card
    given = os.environ.get("PJRT_NPROC", os.environ.get("NPROC", ""))
    threads = int(given) if given.isdecimal() else resolve_threads(None)
    if device_type != "cpu" or threads >= _SAFE_THREADS:
        return
    if given.isdecimal():
        notice(f"MJX can deadlock on {threads} threads. Set PJRT_NPROC={_SAFE_THREADS} or more.")
        return
    os.environ["PJRT_NPROC"] = str(_SAFE_THREADS)
    if backends_are_initialized():
        notice(f"restarting JAX's backends with more threads: MJX can deadlock on {threads}.")
        jax.extend.backend.clear_backends()  # existing arrays stay valid


def jax_device(device: torch.device) -> Any:
    _start(device.type)
    try:
        return jax.devices(device.type)[device.index or 0]
    except RuntimeError as error:
        cuda = (torch.version.cuda or "13").partition(".")[0]
        raise GpusimError(
            f"JAX can't use {device}. Run: pip install 'jax[cuda{cuda}]', or use device=cpu."
        ) from error
