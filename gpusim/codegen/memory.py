"""Containers of scalar trees that can be indexed, or changed, at run time.

A leaf that is the same in every entry of a `Table` or `Stack` is not stored, and stays a constant
for the code that reads it. So a model pays only for the parameters that it varies.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from gpusim.codegen.expr import Expr, Index, Scalar, effect, pure
from gpusim.codegen.flow import loop
from gpusim.codegen.functions import minimum, where
from gpusim.codegen.program import Kind, Parameter, Storage, current, tracing
from gpusim.codegen.tree import leaves, rebuild

T = TypeVar("T")
SHARED = Parameter("shared", "flat", "real")  # all of a program's `Shared` arrays, end to end


def _kind(leaf: Any) -> Kind:
    if isinstance(leaf, Expr):
        return leaf.kind
    return "mask" if isinstance(leaf, bool) else "int" if isinstance(leaf, int) else "real"


def _load(storage: Storage, index: Index) -> Expr:
    return effect("load", storage, index, kind=storage.kind)


def _store(storage: Storage, index: Index, value: Any) -> None:
    storage.writes.append(effect("store", storage, index, value))


def in_bounds(index: Scalar, last: Scalar) -> Scalar:
    """A lane that has diverged holds anything, NaN included, and must not read out of bounds."""
    return minimum(where(index > 0.0, index, 0.0), last)


def _entries(values: Mapping[int, T] | Sequence[T]) -> dict[int, T]:
    return dict(values) if isinstance(values, Mapping) else dict(enumerate(values))


class Array(Generic[T]):
    """Mutable entries of one shape, from a list or from a dict with small int keys."""

    def __init__(self, values: Mapping[int, T] | Sequence[T]) -> None:
        self._values: dict[Any, T] = _entries(values)
        self._columns: list[Storage] | None = None
        if tracing() and self._values:
            self._allocate(next(iter(self._values.values())), max(self._values) + 1)
            for index, value in self._values.items():
                self[index] = value

    @classmethod
    def empty(cls, like: T, size: int) -> "Array[T]":
        """Room for `size` entries, each of which must be written before it is read."""
        array = cls([])
        if tracing():
            array._allocate(like, size)
        return array

    def _allocate(self, like: T, size: int) -> None:
        self._like = like
        self._columns = [Storage(_kind(leaf), size) for leaf in leaves(like)]

    def __contains__(self, index: int) -> bool:
        """Whether the array was made with an entry at `index`."""
        return index in self._values

    def __getitem__(self, index: Index) -> T:
        if self._columns is None:
            return self._values[index]
        return rebuild(self._like, [_load(column, index) for column in self._columns])

    def __setitem__(self, index: Index, value: T) -> None:
        if self._columns is None:
            self._values[index] = value
            return
        for column, leaf in zip(self._columns, leaves(value), strict=True):
            _store(column, index, leaf)


class Cell(Generic[T]):
    """A variable: how a value gets out of a loop or a branch, or into the next iteration."""

    def __init__(self, value: T) -> None:
        self._array = Array([value])

    @property
    def value(self) -> T:
        return self._array[0]

    @value.setter
    def value(self, value: T) -> None:
        self._array[0] = value


class Table(Generic[T]):
    """Read-only entries of one shape. Iterating over a table makes a run-time loop."""

    def __init__(self, values: Mapping[int, T] | Sequence[T]) -> None:
        self._values = _entries(values)
        self._columns: list[Any] = []
        if tracing():
            columns = zip(*map(leaves, self._values.values()), strict=True)
            self._columns = [self._column(column) for column in columns]

    def _column(self, column: tuple[Any, ...]) -> Any:
        if all(leaf == column[0] for leaf in column):
            return column[0]
        entries = dict(zip(self._values, column, strict=True))
        storage = Storage(_kind(column[0]), max(entries) + 1)
        if any(isinstance(leaf, Expr) for leaf in column):
            for index, leaf in entries.items():
                _store(storage, index, leaf)
        else:
            storage.constants = [entries.get(index, 0) for index in range(storage.size)]
        return storage

    def _read(self, read: Any) -> T:
        values = [read(c) if isinstance(c, Storage) else c for c in self._columns]
        return rebuild(next(iter(self._values.values())), values)

    def __getitem__(self, index: Index) -> T:
        if not isinstance(index, Expr):
            return self._values[index]
        return self._read(lambda column: _load(column, index))

    def gather(self, index: Scalar) -> T:
        """A different entry in each lane, from a table of float constants. Slow on a CPU."""
        index = in_bounds(index, float(len(self._values) - 1))
        if not isinstance(index, Expr):
            return self._values[int(index)]
        return self._read(lambda column: pure("gather", column, index))

    def __iter__(self) -> Iterator[T]:
        for index in loop(len(self._values)):
            yield self[index]


@dataclass(frozen=True)
class Shared:
    """Up to 2^24 read-only floats that all envs see, kept beside the source and not in it."""

    place: Any  # the values; in a trace, the address of the first
    last: Scalar

    @staticmethod
    def of(values: np.ndarray) -> "Shared":
        if not tracing():
            return Shared(values.ravel(), values.size - 1.0)
        arrays = current().shared
        arrays.append(values.astype(np.float32).ravel())
        return Shared(sum(map(len, arrays[:-1])), values.size - 1.0)

    def gather(self, index: Scalar) -> Scalar:
        """A different entry in each lane."""
        index = in_bounds(index, self.last)
        if isinstance(self.place, np.ndarray):
            assert not isinstance(index, Expr)
            return float(self.place[int(index)])
        return pure("gather_shared", SHARED, self.place, index)


class Stack(Generic[T]):
    """A list that grows at run time. Every `push` must come before the first read."""

    def __init__(self) -> None:
        self.capacity = 0
        self._pushed: list[T] = []
        self._columns: list[Storage] = []
        self._size: Cell[Index] = Cell(0)

    def reserve(self, count: int) -> None:
        """Make room for `count` more entries."""
        self.capacity += count
        for column in self._columns:
            column.size = self.capacity

    @property
    def like(self) -> T:
        """Some entry, to be used for its shape alone."""
        return self._pushed[0]

    def __bool__(self) -> bool:
        """Whether the stack can hold anything when the program runs."""
        return bool(self._pushed)

    def push(self, value: T) -> None:
        self._pushed.append(value)
        if not tracing():
            return
        if not self._columns:
            self._columns = [Storage(_kind(leaf), self.capacity) for leaf in leaves(value)]
        size = self._size.value
        for column, leaf in zip(self._columns, leaves(value), strict=True):
            _store(column, size, leaf)
        self._size.value = pure("add", size, 1, kind="int")

    def enumerate(self) -> Iterator[tuple[Index, T]]:
        """A run-time loop over the entries."""
        if not tracing() or not self._pushed:
            yield from enumerate(self._pushed)
            return
        pushed = list(zip(*map(leaves, self._pushed), strict=True))
        for index in loop(self._size.value):
            values = [
                seen[0] if _one_constant(seen) else _load(column, index)
                for column, seen in zip(self._columns, pushed, strict=True)
            ]
            yield index, rebuild(self.like, values)


def _one_constant(values: tuple[Any, ...]) -> bool:
    return not isinstance(values[0], Expr) and all(value == values[0] for value in values)
