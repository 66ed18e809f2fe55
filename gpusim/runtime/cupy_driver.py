"""CuPy as the compiler and launcher, on a GPU that Warp can't use.

CuPy keeps its own cache, with checksums. It always flushes denormal floats to zero.
"""

import os
import warnings
from collections.abc import Callable

import numpy as np
import torch

from gpusim.codegen import Source
from gpusim.codegen.entry import ENTRY, cuda_program
from gpusim.runtime.cache import unwritable
from gpusim.runtime.launches import CudaFunction


def options(source: Source) -> tuple[str, ...]:
    return ("--std=c++17", f"--fmad={'true' if source.contract else 'false'}")


def load_cuda(source: Source, device: torch.device, announce: Callable[[], None]) -> CudaFunction:
    try:
        import cupy  # which makes the cache's folder

        kernel = cupy.RawKernel(cuda_program(source), ENTRY, options(source))
        with cupy.cuda.Device(device.index):
            kernel.compile()
            stack_bytes, registers = kernel.local_size_bytes, kernel.num_regs
    except OSError as error:
        folder = os.environ.get("CUPY_CACHE_DIR", "~/.cupy/kernel_cache")
        raise unwritable(folder, error, "CUPY_CACHE_DIR") from error
    streams = {}

    def launch(words: np.ndarray, threads: int, block: int, stream: int) -> None:
        if stream not in streams:  # CuPy 14 has a successor, which CuPy 13 lacks
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                streams[stream] = cupy.cuda.ExternalStream(stream, device.index)
        struct = words.view([("words", words.dtype, words.shape)])  # one entry, so passed by value
        with cupy.cuda.Device(device.index), streams[stream]:
            kernel((-(-threads // block),), (block,), (struct,))

    return CudaFunction(launch, stack_bytes, registers)
