"""Warp's start-up and its tie to PyTorch's stream, for all that runs on it."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
import warp as wp

from gpusim.errors import GpusimError
from gpusim.runtime.cache import unwritable

_NO_DRIVER = "Could not find or load the NVIDIA CUDA driver"
_FIRST_DRIVER = {12: "R525", 13: "R580"}  # for each major release of CUDA


@cache
def start_warp() -> None:
    """Start Warp without its banner, or its warning that a machine with no GPU has no driver."""
    if wp.config.log_level == wp.LOG_INFO:
        wp.config.log_level = wp.LOG_WARNING
    stderr = os.dup(2)  # the warning comes from C
    with tempfile.TemporaryFile("w+") as printed:
        os.dup2(printed.fileno(), 2)
        try:
            wp.init()
        except OSError as error:
            if error.filename is None:  # not about a file
                raise
            raise unwritable(error.filename, error, "WARP_CACHE_PATH") from error
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        printed.seek(0)
        sys.stderr.writelines(line for line in printed if _NO_DRIVER not in line)


def cuda_obstacle(device: torch.device) -> str | None:
    """Why Warp can't use a GPU that PyTorch can. With too old a driver it lists none."""
    start_warp()
    if device.index < wp.get_cuda_device_count():
        return None
    built, driver = wp.get_cuda_toolkit_version(), wp.get_cuda_driver_version()
    if not built or not driver or driver[0] >= built[0]:
        return "Warp finds no such GPU"
    needed = _FIRST_DRIVER.get(built[0], f"for CUDA {built[0]}")
    return (
        f"Warp needs NVIDIA driver {needed} or newer (CUDA {built[0]}), and this machine's"
        f" supports CUDA {driver[0]}.{driver[1]}"
    )


@cache
def _wrapped(stream: torch.cuda.Stream) -> Any:
    return wp.stream_from_torch(stream)


def torch_stream(device: torch.device) -> Any:
    """PyTorch's current stream. Work launched on it needs no synchronisation with PyTorch's."""
    return _wrapped(torch.cuda.current_stream(device))


@contextmanager
def on_torch_stream(device: torch.device) -> Iterator[None]:
    if device.type == "cuda":
        if obstacle := cuda_obstacle(device):
            raise GpusimError(f"MuJoCo Warp can't use {device}: {obstacle}. Update the driver.")
        with wp.ScopedStream(torch_stream(device), sync_enter=False):
            yield
    else:
        with wp.ScopedDevice("cpu"):
            yield
