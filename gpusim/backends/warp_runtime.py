"""Warp's start-up and its tie to PyTorch's stream, for the backends that run on it."""

from functools import cache
from typing import Any

import torch
import warp as wp


@cache
def start_warp() -> None:
    if wp.config.log_level == wp.LOG_INFO:  # the default: a banner, and a line for every module
        wp.config.log_level = wp.LOG_WARNING
    wp.init()


@cache
def _wrapped(stream: torch.cuda.Stream) -> Any:
    return wp.stream_from_torch(stream)


def torch_stream(device: torch.device) -> Any:
    """PyTorch's current stream. Work launched on it needs no synchronisation with PyTorch's."""
    return _wrapped(torch.cuda.current_stream(device))
