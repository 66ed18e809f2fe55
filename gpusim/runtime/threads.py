"""Run jobs that release the GIL on several CPU threads."""

import ctypes
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import torch

_Worker = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


@cache
def _openmp_parallel() -> Any:
    """The entry point of PyTorch's OpenMP runtime, where it has this one."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    if function is not None:
        function.argtypes = [_Worker, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
        function.restype = None
    return function


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads)


def run_together(jobs: Iterable[Callable[[], None]], threads: int) -> None:
    """Each thread takes the next job until none is left.

    PyTorch's idle workers spin for milliseconds after every operation, and would hold the cores
    against threads of our own. So the jobs run on those workers.
    """
    pending = iter(list(jobs))
    errors: list[BaseException] = []

    def work(_: object = None) -> None:
        try:
            for job in pending:
                job()
        except BaseException as error:  # ctypes would swallow it, Ctrl-C included
            errors.append(error)

    if threads == 1:
        work()
    elif parallel := _openmp_parallel():
        parallel(_Worker(work), None, threads, 0)
    else:
        list(_pool(threads).map(work, range(threads)))
    if errors:
        raise errors[0]
