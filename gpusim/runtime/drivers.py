"""Choosing the library that compiles and launches kernels on a device."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from gpusim.errors import GpusimError, notice


@cache
def cuda_driver(device: torch.device) -> Any:
    """A module with `load_cuda(source, device, announce) -> CudaFunction`."""
    obstacle: str | None = "Warp isn't installed"
    if find_spec("warp"):
        from gpusim.runtime import warp_driver, warp_start

        obstacle = warp_start.cuda_obstacle(device)
        if obstacle is None:
            return warp_driver
    if not find_spec("cupy"):
        fix = "Update the driver, or run" if find_spec("warp") else "Run: pip install warp-lang, or"
        cuda = (torch.version.cuda or "12").partition(".")[0]
        raise GpusimError(f"can't use {device}: {obstacle}. {fix}: pip install cupy-cuda{cuda}x")
    from gpusim.runtime import cupy_driver

    notice(f"{obstacle}, so CuPy builds and launches the kernels.")
    return cupy_driver


def cpu_driver() -> Any:
    """A module with `load_cpu(source, announce)`, which gives a C function."""
    if not find_spec("warp"):
        raise GpusimError("kernels for a CPU need Warp. Run: pip install warp-lang")
    from gpusim.runtime import warp_driver

    return warp_driver
