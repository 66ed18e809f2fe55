"""Rays against a height field, with MuJoCo's two triangles to a cell.

A ray walks over a pyramid that holds the highest sample of each square of 2, 4, 8, ... cells. It
crosses a square that it stays above in one step, and otherwise goes down to the smaller squares.
"""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    Shared,
    absolute,
    break_unless,
    clamp,
    floor,
    loop,
    maximum,
    minimum,
    negate,
    when,
    where,
)
from gpusim.physics.algebra import Vec3, Z
from gpusim.physics.rays.shapes import MISS, Hit, Ray, reciprocal, slab

_LARGEST = 64  # cells along the side of a square
_FIRST = 8


@dataclass(frozen=True)
class _Axis:
    """A ray's progress along the rows or the columns, in cells, mirrored so that it increases."""

    sign: Scalar
    start: Scalar
    rate: Scalar
    pace: Scalar  # distance per cell
    last: float  # the number of the last cell

    @staticmethod
    def of(start: Scalar, slope: Scalar, half: float, cells: int) -> "_Axis":
        scale, sign = cells / (2 * half), where(slope < 0.0, -1.0, 1.0)
        rate = absolute(slope) * scale
        return _Axis(sign, sign * (start + half) * scale, rate, reciprocal(rate), cells - 1.0)

    def at(self, distance: Scalar) -> Scalar:
        return self.start + self.rate * distance

    def reaches(self, edge: Scalar) -> Scalar:
        return (edge - self.start) * self.pace

    def number(self, cell: Scalar) -> Scalar:
        """A mirrored cell's number on the map."""
        return clamp(where(self.sign < 0.0, -1.0 - cell, cell), 0.0, self.last)


@dataclass(frozen=True)
class _Walk:
    distance: Scalar
    cell: tuple[Scalar, Scalar]  # mirrored
    size: Scalar  # of the square, in cells
    going: Mask


def fits(model: mujoco.MjModel, geom: int) -> bool:
    """Whether the map has cells, and float32 can number its samples and its pyramid's."""
    asset = model.geom_dataid[geom]
    rows, columns = int(model.hfield_nrow[asset]), int(model.hfield_ncol[asset])
    largest = max(rows * columns, (rows + _LARGEST) * (columns + _LARGEST) // 2)
    return min(rows, columns) > 1 and largest <= 2**24


class Relief:
    """Everything between the surface and the bottom of the geom's base is solid."""

    def __init__(self, model: mujoco.MjModel, geom: int) -> None:
        asset = model.geom_dataid[geom]
        self._rows, self._columns = int(model.hfield_nrow[asset]), int(model.hfield_ncol[asset])
        self._half_x, self._half_y, self._top, self._base = model.hfield_size[asset].tolist()
        samples = model.hfield_data[model.hfield_adr[asset] :][: self._rows * self._columns]
        grid = samples.reshape(self._rows, self._columns) * np.float32(self._top)
        pyramid = _pyramid(grid)
        self._heights, self._ceilings = Shared.of(grid), Shared.of(pyramid)
        self._pyramid_shape = tuple(map(float, pyramid.shape))

    def cast(self, ray: Ray, near: Scalar, far: Scalar) -> Hit:
        o, d = ray.origin, ray.direction
        middle, half_z = (self._top - self._base) / 2, (self._top + self._base) / 2
        for start, slope, half in zip(
            o - Z * middle, d, (self._half_x, self._half_y, half_z), strict=True
        ):
            entry, leave = slab(start, slope, half)
            near, far = maximum(near, entry), minimum(far, leave)
        axes = (
            _Axis.of(o.x, d.x, self._half_x, self._columns - 1),
            _Axis.of(o.y, d.y, self._half_y, self._rows - 1),
        )
        first = floor(axes[0].at(near)), floor(axes[1].at(near))
        walk, found = Cell(_Walk(near, first, float(_FIRST), near < far)), Cell(Hit(MISS, Z))
        descent = reciprocal(d.z)
        # The most steps: each of the cells on a diagonal, and the way down and up again.
        for _ in loop(4 * (self._rows + self._columns) + _LARGEST):
            now = walk.value
            if break_unless(now.going):
                break
            share = 1.0 / now.size
            edges = [(floor(cell * share) + 1.0) * now.size for cell in now.cell]
            exits = [axis.reaches(edge) for axis, edge in zip(axes, edges, strict=True)]
            leave = maximum(minimum(*exits), now.distance)
            column, row = map(_Axis.number, axes, now.cell)

            in_cell = now.size < 2.0
            for _ in when(now.going & in_cell):
                hit = self._in_cell(ray, now.distance, leave, column, row)
                found.value = where(now.going & in_cell, hit, found.value)

            ceiling = self._ceiling(column, row, share)
            above = o.z + d.z * now.distance > ceiling
            sinks = where(d.z < 0.0, maximum((ceiling - o.z) * descent, now.distance), MISS)
            distance = where(in_cell, leave, where(above, minimum(sinks, leave), now.distance))
            crossed = in_cell | (above & (sinks >= leave))
            # Cells are counted, and never go back, so that rounding can't hold a ray at an edge.
            x, y = (
                where(crossed & (out <= leave), edge, clamp(floor(a.at(distance)), cell, edge - 1))
                for a, cell, edge, out in zip(axes, now.cell, edges, exits, strict=True)
            )
            size = where(crossed, minimum(now.size * 2.0, float(_LARGEST)), now.size * 0.5)
            ended = (found.value.distance < MISS) | (distance >= far)
            walk.value = _Walk(distance, (x, y), size, now.going & negate(ended))
        hit = found.value
        return Hit(where(hit.distance <= far, hit.distance, MISS), hit.normal)

    def _ceiling(self, column: Scalar, row: Scalar, share: Scalar) -> Scalar:
        rows, columns = self._pyramid_shape
        level = rows * (1.0 - 2.0 * share)
        return self._ceilings.gather((level + floor(row * share)) * columns + floor(column * share))

    def _in_cell(self, ray: Ray, enter: Scalar, leave: Scalar, column: Scalar, row: Scalar) -> Hit:
        """The gap between ray and ground is linear on each side of the cell's diagonal."""
        per_x = (self._columns - 1) / (2 * self._half_x)
        per_y = (self._rows - 1) / (2 * self._half_y)
        first = row * float(self._columns) + column
        a, b, c, d = (
            self._heights.gather(first + float(step))
            for step in (0, 1, self._columns + 1, self._columns)
        )
        start = ray.at(enter)
        u, v = (start.x + self._half_x) * per_x - column, (start.y + self._half_y) * per_y - row
        du, dv = ray.direction.x * per_x, ray.direction.y * per_y
        length = leave - enter
        diagonal = clamp((v - u) * reciprocal(du - dv), 0.0, length)
        hit = Hit(MISS, Z)
        for begin, end in ((diagonal, length), (0.0, diagonal)):
            lower = u - v + (du - dv) * (0.5 * (begin + end)) > 0.0
            rise_x, rise_y = where(lower, (b - a, c - b), (c - d, d - a))
            gap = start.z - (a + rise_x * u + rise_y * v)
            rate = ray.direction.z - (rise_x * du + rise_y * dv)
            under = gap + rate * begin <= 0.0
            along = where(under, begin, -gap * reciprocal(rate))
            met = Hit(enter + clamp(along, begin, end), Vec3(-rise_x * per_x, -rise_y * per_y, 1.0))
            hit = where(under | (gap + rate * end <= 0.0), met, hit)
        return hit


def _pyramid(grid: np.ndarray) -> np.ndarray:
    """The levels one under the other, each half as high and wide as the one before."""
    cells = np.maximum(grid[:-1], grid[1:])
    cells = np.maximum(cells[:, :-1], cells[:, 1:])
    level = np.pad(cells, [(0, -length % _LARGEST) for length in cells.shape])
    pyramid = np.zeros((len(level), level.shape[1] // 2), np.float32)
    for _ in range(_LARGEST.bit_length() - 1):
        start = len(pyramid) - len(level)
        level = np.maximum(level[::2], level[1::2])
        level = np.maximum(level[:, ::2], level[:, 1::2])
        pyramid[start : start + len(level), : level.shape[1]] = level
    return pyramid
