"""Lists that each lane fills for itself.

A `Stack` gets an entry whenever any lane needs one, so every lane pays for all the lanes' entries.
Here a loop over a list runs only as often as the longest of the lanes' own lists has entries.
"""

from collections.abc import Iterator
from typing import Generic, TypeVar

from gpusim.codegen.expr import Index, Mask, Scalar
from gpusim.codegen.flow import break_unless, loop, when
from gpusim.codegen.functions import where
from gpusim.codegen.memory import Array, Cell

T = TypeVar("T")
_END = -1.0


class LaneLists(Generic[T]):
    """`count` linked lists in each lane, which share room for `capacity` entries of reals."""

    def __init__(self, count: int, capacity: int, blank: T) -> None:
        self._capacity, self._blank = capacity, blank
        self._heads: Array[Scalar] = Array.empty(_END, count)
        for key in loop(count):
            self._heads[key] = _END
        self._entries: Array[tuple[T, Scalar]] = Array.empty((blank, _END), capacity + 1)
        self._entries[capacity] = blank, _END  # for the lanes that have nothing to write or read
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
        slot, head = self._pushed.value, self._heads.gather(key)
        fits = wanted & (slot < float(self._capacity))
        self._entries.scatter(where(fits, slot, float(self._capacity)), (value, head))
        self._heads.scatter(key, where(fits, slot, head))
        self._pushed.value = where(wanted, slot + 1.0, slot)

    def each(self, key: Index) -> Iterator[tuple[T, Mask]]:
        """The entries of a list, newest first, and the lanes that have one. Others get `blank`."""
        cursor = Cell(self._heads[key])
        for _ in when(cursor.value > _END):  # or the loop's set-up is paid for each empty list
            for _ in loop(self._capacity):
                slot = cursor.value
                present = slot > _END
                entry = self._entries.gather(where(present, slot, float(self._capacity)))
                value, cursor.value = where(present, entry, (self._blank, _END))
                yield value, present
                if break_unless(cursor.value > _END):
                    break
