"""Many fixed boxes with one surface, such as a terrain's, and a grid that finds those nearby."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpusim.codegen import Mask, Scalar, Shared, break_unless, clamp, floor, loop, to_real, when
from gpusim.codegen.tree import leaves, rebuild
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.collision.shapes import Shape

_MOST_CELLS = 2**20
_FINEST_CELL = 0.1  # m


@dataclass(frozen=True)
class _Grid:
    """For each square of the ground, the boxes that are within some reach of it, highest first."""

    corner: tuple[float, float]
    cell_size: float
    shape: tuple[int, int]
    starts: Shared  # of each square's list, and then the end of the last
    ceilings: Shared  # the top of each square's first box
    lists: Shared
    longest: int


class BoxField:
    def __init__(self, boxes: Sequence[Shape]) -> None:
        table = np.array([leaves(box) for box in boxes])
        extent = np.einsum("nij,ni->nj", np.abs(table[:, 3:12].reshape(-1, 3, 3)), table[:, 12:])
        self._low, self._high = table[:, :3] - extent, table[:, :3] + extent
        # What all the boxes share, such as their rotation, stays a constant.
        self._columns = [Shared.of(c) if np.ptp(c) else float(c[0]) for c in table.T]
        self._tops = Shared.of(self._high[:, 2])

    def grid(self, reach: float) -> _Grid:
        """For geoms that reach no further than this from their centres."""
        low, high = self._low[:, :2] - reach, self._high[:, :2] + reach
        corner, span = low.min(axis=0), high.max(axis=0) - low.min(axis=0)
        size = max(reach, _FINEST_CELL, math.sqrt(span.prod() / _MOST_CELLS))
        shape = (span // size).astype(int) + 1
        squares = np.arange(shape.prod()).reshape(shape)
        first, last = (((edge - corner) // size).astype(int) for edge in (low, high))
        order = np.argsort(-self._high[:, 2], kind="stable")
        covered = [
            squares[first[i, 0] : last[i, 0] + 1, first[i, 1] : last[i, 1] + 1] for i in order
        ]
        entries = np.concatenate([block.ravel() for block in covered])
        boxes = np.repeat(order, [block.size for block in covered])
        counts, ceilings = (
            np.bincount(entries, minlength=squares.size),
            np.full(squares.size, -1e30),
        )
        np.maximum.at(ceilings, entries, self._high[boxes, 2])
        arrays = np.r_[0, counts.cumsum()], ceilings, boxes[np.argsort(entries, kind="stable")]
        starts, tops, lists = map(Shared.of, arrays)
        (x, y), (columns, rows) = corner.tolist(), shape.tolist()
        return _Grid((x, y), size, (columns, rows), starts, tops, lists, int(counts.max()))

    def under(self, grid: _Grid, centre: Vec3, drop: Scalar) -> Iterator[tuple[Shape, Mask]]:
        """Each box around `centre` whose top is less than `drop` below it, and in which lanes."""
        i, j = (
            clamp(floor((x - start) / grid.cell_size), 0.0, count - 1.0)
            for x, start, count in zip(centre, grid.corner, grid.shape, strict=False)
        )
        square, bottom = i * float(grid.shape[1]) + j, centre.z - drop
        near = bottom < grid.ceilings.gather(square)
        for _ in when(near):
            start, end = grid.starts.gather(square), grid.starts.gather(square + 1.0)
            for step in loop(grid.longest):
                entry = start + to_real(step)
                box = grid.lists.gather(entry)
                wanted = near & (entry < end) & (bottom < self._tops.gather(box))
                if break_unless(wanted):
                    break
                values = [c.gather(box) if isinstance(c, Shared) else c for c in self._columns]
                yield rebuild(Shape(Vec3(), Mat3(), Vec3()), values), wanted
