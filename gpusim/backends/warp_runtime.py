"""Warp's start-up and its tie to PyTorch's stream, for the backends that run on it."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
import warp as wp

_NO_DRIVER = "Could not find or load the NVIDIA CUDA driver"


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
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        printed.seek(0)
        sys.stderr.writelines(line for line in printed if _NO_DRIVER not in line)


@cache
def _wrapped(stream: torch.cuda.Stream) -> Any:
    return wp.stream_from_torch(stream)


def torch_stream(device: torch.device) -> Any:
    """PyTorch's current stream. Work launched on it needs no synchronisation with PyTorch's."""
    return _wrapped(torch.cuda.current_stream(device))


@contextmanager
def on_torch_stream(device: torch.device) -> Iterator[None]:
    if device.type == "cuda":
        with wp.ScopedStream(torch_stream(device), sync_enter=False):
            yield
    else:
        with wp.ScopedDevice("cpu"):
            yield
