"""Containers of scalar trees that can be indexed, or changed, at run time.

A leaf that is the same in every entry of a table or a `Stack` is not stored, and stays a constant
for the code that reads it. So a model pays only for the parameters that it varies.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from gpusim.codegen.expr import Expr, Index, Scalar, effect, pure
from gpusim.codegen.flow import loop
from gpusim.codegen.functions import minimum, where
from gpusim.codegen.program import Extent, Kind, Parameter, Storage, current, tracing
from gpusim.codegen.tree import leaves, rebuild

T = TypeVar("T")
SHARED = Parameter("shared", "flat", "real")  # all of a program's `Shared` arrays, end to end


def kind_of(leaf: Any) -> Kind:
    if isinstance(leaf, Expr):
        return leaf.kind
    return "mask" if isinstance(leaf, bool) else "int" if isinstance(leaf, int) else "real"


def load(storage: Storage, index: Index) -> Expr:
    return effect("load", storage, index, kind=storage.kind)


def store(storage: Storage, index: Index, value: Any) -> None:
    storage.writes.append(effect("store", storage, index, value))


def _gather(storage: Storage, index: Scalar) -> Expr:
    if storage.constants is not None:
        return pure("gather", storage, index)
    return effect("gather_lanes", storage, index, kind="real")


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
            self._allocate(next(iter(self._values.values())), Extent(max(self._values) + 1))
            for index, value in self._values.items():
                self[index] = value

    @classmethod
    def empty(cls, like: T, size: int | Extent) -> "Array[T]":
        """Room for `size` entries, each of which must be written before it is read."""
        array = cls([])
        if tracing():
            array._allocate(like, size if isinstance(size, Extent) else Extent(size))
        return array

    def _allocate(self, like: T, extent: Extent) -> None:
        self._like = like
        self._columns = [Storage(kind_of(leaf), extent) for leaf in leaves(like)]

    def __contains__(self, index: int) -> bool:
        """Whether the array was made with an entry at `index`."""
        return index in self._values

    def __getitem__(self, index: Index) -> T:
        if self._columns is None:
            return self._values[index]
        return rebuild(self._like, [load(column, index) for column in self._columns])

    def __setitem__(self, index: Index, value: T) -> None:
        if self._columns is None:
            self._values[index] = value
            return
        for column, leaf in zip(self._columns, leaves(value), strict=True):
            store(column, index, leaf)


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
            self._extent = Extent(max(self._values, default=0) + 1)
            columns = zip(*map(leaves, self._values.values()), strict=True)
            self._columns = [self._column(column) for column in columns]

    def _column(self, column: tuple[Any, ...]) -> Any:
        if all(leaf == column[0] for leaf in column):
            return column[0]
        entries = dict(zip(self._values, column, strict=True))
        storage = Storage(kind_of(column[0]), self._extent)
        if any(isinstance(leaf, Expr) for leaf in column):
            for index, leaf in entries.items():
                store(storage, index, leaf)
        else:
            storage.constants = [entries.get(index, 0) for index in range(self._extent.size)]
        return storage

    def _read(self, read: Any) -> T:
        values = [read(c) if isinstance(c, Storage) else c for c in self._columns]
        return rebuild(next(iter(self._values.values())), values)

    def __getitem__(self, index: Index) -> T:
        if not isinstance(index, Expr):
            return self._values[index]
        return self._read(lambda column: load(column, index))

    def gather(self, index: Scalar) -> T:
        """A different entry in each lane, from a table of reals. Slow on a CPU."""
        index = in_bounds(index, float(max(self._values)))
        if not isinstance(index, Expr):
            return self._values[int(index)]
        return self._read(lambda column: _gather(column, index))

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


class SharedTable(Generic[T]):
    """Rows of `Shared` floats, each of which is read as a tree like `like`."""

    def __init__(self, like: T, rows: np.ndarray) -> None:
        rows = np.reshape(rows, (-1, len(leaves(like)))).astype(float)
        self._like, self._first, self._last = like, rows[0].tolist(), len(rows) - 1.0
        self._varying = np.flatnonzero(np.ptp(rows, axis=0)).tolist()
        stored = np.pad(rows[:, self._varying], [(0, 0), (0, -len(self._varying) % 4)])
        self._floats, self._width = Shared.of(stored), stored.shape[1]
        self._symbols: dict[int, Table[Scalar]] = {}  # the columns that differ between envs

    @staticmethod
    def of(entries: Mapping[int, T] | Sequence[T]) -> "SharedTable[T]":
        """The keys that a mapping lacks get its first entry. Leaves may be symbols."""
        entries = _entries(entries)
        first = next(iter(entries.values()))
        rows = [leaves(entries.get(key, first)) for key in range(max(entries) + 1)]
        columns = dict(enumerate(zip(*rows, strict=True)))
        own = {k: c for k, c in columns.items() if any(isinstance(leaf, Expr) for leaf in c)}
        shared = [[0.0 if k in own else leaf for k, leaf in enumerate(row)] for row in rows]
        table = SharedTable(first, np.array(shared))
        table._symbols = {k: Table(column) for k, column in own.items()}
        return table

    def gather(self, index: Scalar) -> T:
        """A different row in each lane."""
        start, place = in_bounds(index, self._last) * float(self._width), self._floats.place
        values = list(self._first)
        for k, leaf in enumerate(self._varying):
            if isinstance(place, np.ndarray):
                values[leaf] = float(place[int(start) + k])  # type: ignore[arg-type]
            else:
                four = pure("gather_four", SHARED, place + k - k % 4, start, kind="Four")
                values[leaf] = pure("column", four, k % 4)
        for leaf, column in self._symbols.items():
            values[leaf] = column.gather(index)
        return rebuild(self._like, values)
