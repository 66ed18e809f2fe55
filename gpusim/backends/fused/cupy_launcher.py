"""Compile and launch generated source with CuPy's NVRTC, on a GPU machine that has no Warp."""

from typing import Any

import numpy as np
import torch

from gpusim.backends.fused.occupancy import block_size, multiprocessors
from gpusim.codegen import Source


def cuda_program(source: Source) -> str:
    """A whole CUDA translation unit, which needs no header."""
    return (
        'extern "C" __global__\n'
        "void fused_step(float* data, long long stride, int envs, int substeps) {\n"
        "const int env = blockIdx.x * blockDim.x + threadIdx.x;\nif (env >= envs) return;\n"
        f"{source.text}}}\n"
    )


class CupyLauncher:
    def __init__(self, source: Source, buffer: torch.Tensor, num_envs: int) -> None:
        import cupy

        self._cuda: Any = cupy.cuda
        self._device = buffer.device
        self._kernel = cupy.RawKernel(cuda_program(source), "fused_step")
        with self._cuda.Device(self._device.index):
            self._kernel.compile()
        self._block = block_size(num_envs, multiprocessors(buffer.device))
        self._grid = -(-num_envs // self._block)
        self._args = np.uint64(buffer.data_ptr()), np.int64(buffer.shape[1]), np.int32(num_envs)

    def __call__(self, substeps: int) -> None:
        stream = self._cuda.ExternalStream(torch.cuda.current_stream(self._device).cuda_stream)
        with self._cuda.Device(self._device.index), stream:
            self._kernel((self._grid,), (self._block,), (*self._args, np.int32(substeps)))
