"""Lists that grow as a program runs.

A `Stack` gets an entry whenever any lane needs one, so every lane pays for all the lanes' entries.
In `LaneLists` each lane has its own, and a loop runs only as often as the longest needs.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, Generic, TypeVar

from gpusim.codegen.expr import Expr, Index, Mask, Scalar, pure
from gpusim.codegen.flow import break_unless, loop, when
from gpusim.codegen.functions import negative, plus, to_real, where
from gpusim.codegen.memory import Array, Cell, kind_of, load, store
from gpusim.codegen.program import Extent, Storage, tracing
from gpusim.codegen.tree import leaves, rebuild

T = TypeVar("T")
_END = -1.0
_MOST_LANES = 64


def distinct(index: Index | Scalar, wanted: Mask) -> Iterator[tuple[Index, Mask]]:
    """Each whole number that `index` is in the lanes of `wanted`, which must be some, and where.

    Lanes seldom differ much, so whole rows are then quicker to move than each lane's own values.
    """
    if not isinstance(index, Expr) or index.kind == "int":
        yield index if isinstance(index, Expr) else int(index), wanted
        return
    left = Cell(where(wanted, index, _END))
    for _ in loop(_MOST_LANES):
        rest = left.value
        highest = pure("highest", rest, kind="int")
        here = rest >= to_real(highest)
        yield highest, here
        left.value = rest = where(here, _END, rest)
        break_unless(rest > _END)


def gather_rows(array: Array[T], index: Scalar, wanted: Mask, blank: T) -> T:
    """Each lane's own entry, or `blank` outside `wanted`, which must hold in some lane."""
    found = Cell(blank)
    for row, here in distinct(index, wanted):
        found.value = where(here, array[row], found.value)
    return found.value


class Stack(Generic[T]):
    """A list that grows at run time. Every `push` must come before the first read.

    With `per_lane`, the caller promises that no lane is the cause of more pushes than that.
    """

    def __init__(self, per_lane: int | None = None) -> None:
        self.extent = Extent(0, per_lane)
        self._pushed: list[T] = []
        self._columns: list[Storage] = []
        self._size: Cell[Index] = Cell(0)

    def reserve(self, count: int) -> None:
        """Make room for `count` more entries."""
        self.extent.size += count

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
            self._columns = [Storage(kind_of(leaf), self.extent) for leaf in leaves(value)]
        size = self._size.value
        for column, leaf in zip(self._columns, leaves(value), strict=True):
            store(column, size, leaf)
        self._size.value = plus(size, 1)

    def __setitem__(self, index: Index, value: T) -> None:
        """A leaf that was the same constant in all that was pushed must stay so."""
        if not tracing():
            self._pushed[index] = value  # type: ignore[index]
        for column, leaf in zip(self._columns, leaves(value), strict=tracing()):
            store(column, index, leaf)

    def enumerate(self) -> Iterator[tuple[Index, T]]:
        """A run-time loop over the entries."""
        if not tracing() or not self._pushed:
            yield from enumerate(self._pushed)
            return
        for index in loop(self._size.value):
            yield index, self._read(index)

    def groups(self, key: Callable[[T], Index]) -> Iterator[tuple[T, Iterator[tuple[Index, T]]]]:
        """The first entry of each run of entries with one `key`, and a loop over that run.

        The keys must rise, and the caller must go through each run.
        """
        if not tracing() or not self._pushed:
            for _, run in groupby(enumerate(self._pushed), lambda entry: key(entry[1])):
                entries = list(run)
                yield entries[0][1], iter(entries)
            return
        size, cursor = self._size.value, Cell[Index](0)

        def members(start: Index, first: T) -> Iterator[tuple[Index, T]]:
            for index in loop(plus(size, negative(start)), start=start):
                entry = self._read(index)
                break_unless(to_real(key(entry)) <= to_real(key(first)))
                cursor.value = plus(index, 1)
                yield index, entry

        for _ in loop(size):
            start = cursor.value
            break_unless(to_real(start) < to_real(size))
            first = self._read(start)
            yield first, members(start, first)

    def _read(self, index: Index) -> T:
        pushed = zip(*map(leaves, self._pushed), strict=True)
        values = [
            seen[0] if _one_constant(seen) else load(column, index)
            for column, seen in zip(self._columns, pushed, strict=True)
        ]
        return rebuild(self.like, values)


def _one_constant(values: tuple[Any, ...]) -> bool:
    return not isinstance(values[0], Expr) and all(value == values[0] for value in values)


class LaneLists(Generic[T]):
    """`count` linked lists in each lane, which share room for `capacity` entries of reals."""

    def __init__(self, count: int, capacity: int, blank: T) -> None:
        self._capacity, self._blank = capacity, blank
        self._heads: Array[Scalar] = Array.empty(_END, count)
        for key in loop(count):
            self._heads[key] = _END
        self._entries: Array[tuple[T, Scalar]] = Array.empty((blank, _END), capacity)
        self._pushed = Cell[Scalar](0.0)

    @property
    def overflowed(self) -> Mask:
        """Whether an entry has been dropped for want of room."""
        return self._pushed.value > float(self._capacity)

    @property
    def pushed(self) -> Scalar:
        return self._pushed.value

    def push(self, key: Index | Scalar, value: T, wanted: Mask) -> None:
        """Add to the list `key`, which may differ between the lanes, in the lanes of `wanted`."""
        slot, head = self._pushed.value, Cell[Scalar](_END)
        for _ in when(fits := wanted & (slot < float(self._capacity))):
            for row, here in distinct(key, fits):
                old = self._heads[row]
                head.value, self._heads[row] = where(here, (old, slot), (head.value, old))
            for row, here in distinct(slot, fits):
                entry = value, head.value
                self._entries[row] = where(here, entry, self._entries[row]) if tracing() else entry
        self._pushed.value = where(wanted, slot + 1.0, slot)

    def each(self, key: Index) -> Iterator[tuple[T, Mask]]:
        """The entries of a list, newest first, and the lanes that have one. Others get `blank`."""
        cursor = Cell(self._heads[key])
        for _ in when(cursor.value > _END):  # or the loop's set-up is paid for each empty list
            for _ in loop(self._capacity):
                slot = cursor.value
                present = slot > _END
                value, cursor.value = gather_rows(self._entries, slot, present, (self._blank, _END))
                yield value, present
                if break_unless(cursor.value > _END):
                    break
