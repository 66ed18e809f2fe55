"""Walking a tree with all lanes together: records that all lanes read, and a list of work.

Both work in a trace only.
"""

from collections.abc import Iterator
from typing import Generic, TypeVar

import numpy as np

from gpusim.codegen.expr import Expr, Index, Mask, Scalar, effect, pure
from gpusim.codegen.flow import break_unless, loop
from gpusim.codegen.functions import where
from gpusim.codegen.memory import SHARED, Array, Cell, Shared
from gpusim.codegen.tree import leaves, map_leaves, rebuild

T = TypeVar("T")
_ENDLESS = 2**30


class Records(Generic[T]):
    """A row of floats for each tree like `like`, kept beside the source and not in it.

    A leaf that is an int in `like` is read as one, and must be below 2^24.
    """

    def __init__(self, like: T, rows: np.ndarray) -> None:
        self._like, self._width, self._start = like, len(leaves(like)), Shared.of(rows).place
        assert rows[0].size == self._width

    def __getitem__(self, index: Index) -> T:
        def read(column: int, leaf: object) -> Expr:
            place = f"({{}} + {self._start + column})[(long long){{}} * {self._width}]"
            row = index if isinstance(index, Expr) else str(index)
            if isinstance(leaf, int):
                return pure("exact", f"(int){place}", SHARED, row, kind="int")
            return pure("exact", f"(real){place}", SHARED, row)

        return rebuild(self._like, [read(*column) for column in enumerate(leaves(self._like))])

    def address(self, index: Index) -> Index:
        """For `prefetch`."""
        return pure("exact", f"{self._start} + {{}} * {self._width}", index, kind="int")


def prefetch(address: Index) -> None:
    """Ask a CPU for two cache lines of records. It does nothing outside `render_pixels`."""
    text = "#ifdef FETCH\nFETCH({0} + {1}); FETCH({0} + {1} + 16);\n#endif"
    effect("write", text, SHARED, address)


def is_positive(index: Index) -> Mask:
    if not isinstance(index, Expr):
        return index > 0
    return pure("exact", "(mask)(-({} > 0))", index, kind="mask")


def any_lane(mask: Mask) -> Index:
    """1 or 0."""
    return pure("exact", "(int)ANY({})", mask, kind="int")


def if_any(mask: Mask, a: T, b: T) -> T:
    """The same one of two trees in all lanes, without a branch."""
    chosen = any_lane(mask)

    def select(x: Expr, y: Expr) -> Scalar:
        if x.kind == "int":
            return pure("exact", "{} ? {} : {}", chosen, x, y, kind="int")
        return where(is_positive(chosen), x, y)

    return map_leaves(select, a, b)


class Worklist(Generic[T]):
    """A stack that may grow while it is iterated over, which pops its entries."""

    def __init__(self, first: T, capacity: int) -> None:
        self._entries = Array.empty(first, capacity + 1)
        self._entries[0] = first
        self._size: Cell[Index] = Cell(1)

    def push(self, entry: T, count: Index) -> None:
        """`count` is 1 or 0, in place of a branch that a CPU couldn't predict."""
        size = self._size.value
        self._entries[size] = entry
        self._size.value = pure("add", size, count, kind="int")

    def __iter__(self) -> Iterator[T]:
        for _ in loop(_ENDLESS):
            size = self._size.value
            break_unless(is_positive(size))
            self._size.value = top = pure("sub", size, 1, kind="int")
            yield self._entries[top]
