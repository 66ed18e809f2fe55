"""The numbers and addresses in a plan, which may depend on where in it a call is made."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

_CACHE_LINES = 32  # floats: two lines, which a CPU may fetch as a pair


@dataclass(frozen=True)
class Affine:
    """A constant, plus multiples of ITEM, STEP, THREAD and ROUND, in that order."""

    terms: tuple[int, ...]

    def __add__(self, other: Word) -> Affine:
        return Affine(tuple(map(int.__add__, self.terms, terms_of(other))))

    __radd__ = __add__

    def __mul__(self, factor: int) -> Affine:
        return Affine(tuple(term * factor for term in self.terms))


Word = int | Affine

ITEM = Affine((0, 1, 0, 0, 0))  # which of a job's tasks
STEP = Affine((0, 0, 1, 0, 0))  # which repetition of its calls, within that task
THREAD = Affine((0, 0, 0, 1, 0))
ROUND = Affine((0, 0, 0, 0, 1))  # which repetition of the whole plan


def terms_of(word: Word) -> tuple[int, ...]:
    return word.terms if isinstance(word, Affine) else (int(word), 0, 0, 0, 0)


@dataclass(frozen=True)
class Block:
    """The corner of a row-major matrix. Its size is for each call to give."""

    address: Word
    pitch: int  # entries from one row to the next
    tensor: Tensor  # which owns the memory

    @staticmethod
    def of(values: Tensor | np.ndarray) -> Block:
        """A row for each index of all but the last axis. It shares the memory of `values`."""
        tensor = torch.as_tensor(values).detach()
        assert tensor.is_cpu and tensor.is_contiguous()
        return Block(tensor.data_ptr(), tensor.shape[-1] if tensor.dim() else 1, tensor)

    def at(self, row: Word, column: Word = 0) -> Block:
        offset = (row * self.pitch + column) * self.tensor.itemsize
        return replace(self, address=self.address + offset)

    def with_pitch(self, pitch: int) -> Block:
        return replace(self, pitch=pitch)


def aligned_zeros(*shape: int, dtype: Any = np.float32) -> Tensor:
    """They start on a pair of cache lines, and take no memory until they are written."""
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    memory = np.zeros(size + 4 * _CACHE_LINES // itemsize, dtype)
    start = -memory.ctypes.data % (4 * _CACHE_LINES) // itemsize
    return torch.from_numpy(memory[start : start + size].reshape(shape))


def per_thread(threads: int, rows: int, columns: int) -> Block:
    """A matrix of zeros for each thread. `tensor` has the shape (threads, rows, columns)."""
    size = rows * columns
    memory = aligned_zeros(threads, -(-size // _CACHE_LINES) * _CACHE_LINES + _CACHE_LINES)
    address = THREAD * (memory.shape[1] * memory.itemsize) + memory.data_ptr()
    return Block(address, columns, memory[:, :size].view(threads, rows, columns))
