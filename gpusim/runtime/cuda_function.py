"""A kernel on a GPU, as either driver gives it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class CudaFunction:
    launch: Callable[[np.ndarray, int, int, int], None]  # words, threads, block size, stream
    stack_bytes: int  # per thread
    registers: int
