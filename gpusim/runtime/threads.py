"""Run jobs that release the GIL on several CPU threads.

PyTorch's idle OpenMP workers spin after every operation, and would hold the cores against threads
of our own. So the jobs run on those workers, where PyTorch's operations are serial.
"""

import ctypes
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch

_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_forked = False


@cache
def _openmp_parallel() -> Any:
    """The entry point of PyTorch's OpenMP runtime, where it has this one."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if function is not None:
        function.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        function.restype = None
    return function


@cache
def _set_openmp_threads() -> Callable[[int], object]:
    """PyTorch's own function also rebuilds a pool of threads, which takes far longer."""
    return getattr(ctypes.CDLL(torch._C.__file__), "omp_set_num_threads", torch.set_num_threads)


@contextmanager
def serial_pytorch() -> Iterator[None]:
    """Inside, PyTorch's element-wise operations and reductions take one thread."""
    threads = torch.get_num_threads()
    _set_openmp_threads()(1)
    try:
        yield
    finally:
        _set_openmp_threads()(threads)


@cache
def _thread_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def _after_fork() -> None:
    """The child has none of its parent's threads, and OpenMP would wait for them for ever."""
    global _forked
    _forked = True
    _thread_pool.cache_clear()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def on_each_thread(function: Any, argument: Any, threads: int) -> None:
    """Call a ctypes function of one pointer on `threads` threads at once, and wait for them."""
    if threads == 1:
        function(argument)
    elif not _forked and (parallel := _openmp_parallel()):
        parallel(function, argument, threads, 0)
    else:
        calls = [_thread_pool(threads).submit(partial(function, argument)) for _ in range(threads)]
        for call in calls:
            call.result()


def run_together(jobs: Iterable[Callable[[], None]], threads: int) -> None:
    """Each thread takes the next job until none is left."""
    pending = iter(list(jobs))
    errors: list[BaseException] = []

    def work(_: object) -> None:
        try:
            for job in pending:
                job()
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included
            errors.append(error)

    on_each_thread(work if threads == 1 else _Worker(work), None, threads)
    if errors:
        raise errors[0]
