"""Compile and launch generated source through Warp, on a CPU's threads or on CUDA."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import warp as wp

from gpusim.backends.fused.occupancy import block_size, multiprocessors
from gpusim.backends.warp_runtime import start_warp, torch_stream
from gpusim.codegen import Source
from gpusim.errors import notice
from gpusim.runtime.threads import run_together

_OPERATIONS_PER_THREAD = 60_000  # with fewer, waking a thread costs more than it saves
_SLICES_PER_THREAD = 4  # so that a thread with easy envs, or a free core, takes on more


@cache
def warp_kernel(source: Source) -> Any:
    start_warp()
    snippet = (
        "float* data = buffer.data;\nconst long long stride = buffer.shape[1];\n" + source.text
    )
    lanes = source.lanes

    @wp.func_native(snippet)
    def body(buffer: wp.array2d[float], env: int, substeps: int): ...  # type: ignore[no-untyped-def]

    def fused_step(buffer: wp.array2d[float], first: int, substeps: int):  # type: ignore[no-untyped-def]
        body(buffer, (first + wp.tid()) * lanes, substeps)  # type: ignore[operator]

    # The source is vectorised already, so LLVM's own vectorisers would only take time.
    options = {"cpu_compiler_flags": "-march=native -fno-vectorize -fno-slp-vectorize"}
    return wp.kernel(fused_step, module="unique", enable_backward=False, module_options=options)


def load_kernel(kernel: Any, device: Any, block_dim: int, subject: str = "this model") -> None:
    """Take the kernel from Warp's cache, or say that the user has to wait, and compile it."""
    name = kernel.module.get_module_identifier(block_dim)
    if not any(Path(str(wp.config.kernel_cache_dir), name).glob("*.meta")):
        notice(f"compiling the kernel for {subject} (up to a minute, then cached)...")
    wp.load_module(kernel.module, device=device, block_dim=block_dim)


def direct_call(launch: Any) -> Callable[[], None]:
    """A recorded CPU launch with its arguments packed once, where Warp packs them at each call."""
    bounds, *values = launch.params
    fields = [(f"_{k}", type(value)) for k, value in enumerate(values)]
    packed = type("Arguments", (ctypes.Structure,), {"_fields_": fields})(*values)
    return partial(launch.hooks.forward, ctypes.byref(bounds), ctypes.byref(packed))


class WarpLauncher:
    """Calling it with a number of substeps runs the kernel on all envs."""

    def __init__(
        self,
        source: Source,
        buffer: torch.Tensor,
        num_envs: int,
        threads: int,
        subject: str = "this model",
    ) -> None:
        self._kernel, self._device = warp_kernel(source), buffer.device
        self._array = wp.from_torch(buffer)
        blocks = -(-num_envs // source.lanes)
        on_gpu = buffer.is_cuda
        self._block_dim = block_size(num_envs, multiprocessors(buffer.device)) if on_gpu else 1
        load_kernel(self._kernel, self._array.device, self._block_dim, subject)

        worth = min(blocks, blocks * source.operations // _OPERATIONS_PER_THREAD)
        self._threads = 1 if on_gpu else max(1, min(threads, worth))
        slices = 1 if self._threads == 1 else min(blocks, self._threads * _SLICES_PER_THREAD)
        self._edges = [blocks * k // slices for k in range(slices + 1)]
        self._runs: dict[int, Callable[[], None]] = {}

    def __call__(self, substeps: int) -> None:
        if substeps not in self._runs:
            self._runs[substeps] = self._record(substeps)
        self._runs[substeps]()

    def _record(self, substeps: int) -> Callable[[], None]:
        launches = [
            wp.launch(
                self._kernel,
                dim=stop - start,
                inputs=[self._array, start, substeps],
                device=self._array.device,
                block_dim=self._block_dim,
                record_cmd=True,
            )
            for start, stop in pairwise(self._edges)
        ]
        if (device := self._device).type == "cuda":
            return lambda: launches[0].launch(torch_stream(device))
        calls = [direct_call(launch) for launch in launches]
        return calls[0] if len(calls) == 1 else partial(run_together, calls, self._threads)
