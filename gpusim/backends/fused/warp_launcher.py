"""Compile and launch generated source through Warp, on a CPU's threads or on CUDA."""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import warp as wp

from gpusim.backends.fused.occupancy import block_size, multiprocessors
from gpusim.backends.team import run_together
from gpusim.backends.warp_runtime import start_warp, torch_stream
from gpusim.codegen import Source
from gpusim.errors import notice

_BLOCKS_PER_THREAD = 4  # with fewer, waking a thread costs more than it saves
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


def _load(kernel: Any, device: Any, block_dim: int) -> None:
    """Take the kernel from Warp's cache, or say that the user has to wait, and compile it."""
    name = kernel.module.get_module_identifier(block_dim)
    if not any(Path(str(wp.config.kernel_cache_dir), name).glob("*.meta")):
        notice("compiling the kernel for this model (up to a minute, then cached)...")
    wp.load_module(kernel.module, device=device, block_dim=block_dim)


class WarpLauncher:
    def __init__(self, source: Source, buffer: torch.Tensor, num_envs: int, threads: int) -> None:
        kernel, self._device = warp_kernel(source), buffer.device
        array = wp.from_torch(buffer)
        blocks = -(-num_envs // source.lanes)
        on_gpu = buffer.is_cuda
        block_dim = block_size(num_envs, multiprocessors(buffer.device)) if on_gpu else 1
        _load(kernel, array.device, block_dim)

        self._threads = 1 if on_gpu else max(1, min(threads, blocks // _BLOCKS_PER_THREAD))
        slices = 1 if self._threads == 1 else self._threads * _SLICES_PER_THREAD
        edges = [blocks * k // slices for k in range(slices + 1)]
        self._substeps = 0
        self._launches = [
            wp.launch(
                kernel,
                dim=stop - start,
                inputs=[array, start, 0],
                device=array.device,
                block_dim=block_dim,
                record_cmd=True,
            )
            for start, stop in pairwise(edges)
        ]

    def __call__(self, substeps: int) -> None:
        if substeps != self._substeps:
            self._substeps = substeps
            for launch in self._launches:
                launch.set_param_at_index(2, substeps)
        if self._device.type == "cuda":
            self._launches[0].launch(torch_stream(self._device))
        else:
            run_together((launch.launch for launch in self._launches), self._threads)
