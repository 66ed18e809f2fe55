"""Launches of kernels, and a count of those that a GPU would make, on any device or on `meta`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gpusim.runtime.torch_internals import DispatchMode


@dataclass(frozen=True)
class Launch:
    name: str
    kernel: Any = None  # the `Kernel`, or None for one of PyTorch's operations


@dataclass(frozen=True)
class CudaFunction:
    """A kernel on a GPU, as either driver gives it."""

    launch: Callable[[np.ndarray, int, int, int], None]  # words, threads, block size, stream
    stack_bytes: int  # per thread
    registers: int


watchers: ContextVar[tuple[Callable[[Launch], None], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Callable[[Launch], None]) -> Iterator[None]:
    """Inside, `watcher` is told of each generated kernel before it runs."""
    token = watchers.set((*watchers.get(), watcher))
    try:
        yield
    finally:
        watchers.reset(token)


def is_view(func: Any) -> bool:
    """Whether an ATen operation only describes memory anew."""
    unmarked = func.overloadpacket.__name__ in ("_unsafe_view", "unsafe_split")
    return bool(func.is_view or torch.Tag.inplace_view in func.tags or unmarked)


class _Counting(DispatchMode):
    def __init__(self, launches: list[Launch]) -> None:
        super().__init__()
        self._launches = launches

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not is_view(func) and "empty" not in func.overloadpacket.__name__:
            self._launches.append(Launch(str(func)))
        return func(*args, **(kwargs or {}))


@contextmanager
def count_launches() -> Iterator[list[Launch]]:
    """The list grows by each generated kernel and each PyTorch operation that is run inside."""
    launches: list[Launch] = []
    with watching(launches.append), _Counting(launches):
        yield launches
