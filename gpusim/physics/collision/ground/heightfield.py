"""Balls and points against a height field, with MuJoCo's two triangles to a cell.

Everything under the surface is solid. Beyond the map's edges there is nothing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

import mujoco
import numpy as np

from gpusim.codegen import (
    Cell,
    Index,
    Mask,
    Scalar,
    Shared,
    clamp,
    floor,
    is_zero,
    loop,
    maximum,
    minimum,
    sqrt,
    to_real,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Pose, Vec3, Z
from gpusim.physics.collision.touch import FAR

SAME_DEPTH = 1e-5  # m; float32 can't tell depths apart more finely than this on a large map
_SAME_NORMAL = 1e-6  # the squared angle below which two triangles are one face


@dataclass(frozen=True)
class Clearance:
    dist: Scalar = FAR
    normal: Vec3 = Z


@dataclass(frozen=True)
class CellWindow:
    """A square of cells, wide enough for some ball wherever in the middle cell its centre is."""

    cells: Index
    ceiling: Shared  # the highest sample of the window that starts at each sample


class HeightField:
    """Its own frame has the geom's axes, and the first sample at x = y = 0."""

    def __init__(self, mj: mujoco.MjModel, geom: int, pose: Pose) -> None:
        asset = mj.geom_dataid[geom]
        self._rows, self._columns = int(mj.hfield_nrow[asset]), int(mj.hfield_ncol[asset])
        half_x, half_y, top, _ = mj.hfield_size[asset].tolist()
        self._dx, self._dy = 2 * half_x / (self._columns - 1), 2 * half_y / (self._rows - 1)
        self.cell_size = min(self._dx, self._dy)
        self._mat = pose.quat.matrix()
        self.up = self._mat.z
        x, y, level = self._mat.transpose() @ pose.pos
        self._corner = Vec3(x - half_x, y - half_y, 0.0)
        samples = mj.hfield_data[mj.hfield_adr[asset] :][: self._rows * self._columns]
        self._grid = (samples.astype(float) * top + level).reshape(self._rows, self._columns)
        self._heights = Shared.of(self._grid)
        self._windows: dict[int, CellWindow] = {}

    def window(self, radius: float) -> CellWindow:
        # Each size costs a copy of the map, so they go 2, 3, 4, 6, 8, 12, ...
        needed = max(math.ceil(2 * radius / self.cell_size) + 1, 2)
        cells = min(base * 2 ** max(math.ceil(math.log2(needed / base)), 0) for base in (2, 3))
        if cells not in self._windows:
            self._windows[cells] = CellWindow(cells, Shared.of(_running_max(self._grid, cells)))
        return self._windows[cells]

    def within(self, point: Vec3, drop: Scalar, window: CellWindow) -> Mask:
        """Whether any ground in the window around `point` is less than `drop` below it."""
        p = self._local(point)
        return p.z - drop < window.ceiling.gather(self._index(*self._first_cell(p, window)))

    def plane_under(self, point: Vec3) -> Clearance:
        under = self._under(self._local(point))
        return Clearance(under.dist, self._mat @ under.normal)

    def touch(
        self, centre: Vec3, radius: Scalar, margin: Scalar, window: CellWindow, wanted: Mask
    ) -> list[Clearance]:
        """The contact of a point, or the two of a ball: in a crease it rests on both sides."""
        p = self._local(centre)
        width, length = self._dx * (self._columns - 1), self._dy * (self._rows - 1)
        on_map = (p.x >= 0.0) & (p.x <= width) & (p.y >= 0.0) & (p.y <= length)
        near = wanted & on_map & self.within(centre, radius + margin, window)
        hits = Cell([Clearance()] * (1 if is_zero(radius) else 2))
        for _ in when(near):
            under = self._under(p)
            found = [under]
            if not is_zero(radius):
                nearest = self._nearest(p, radius + margin, window, near)
                found = where(under.dist < SAME_DEPTH, [under, Clearance()], nearest)
            found = [Clearance(hit.dist - radius, self._mat @ hit.normal) for hit in found]
            hits.value = where(near, found, hits.value)
        return hits.value

    def _local(self, point: Vec3) -> Vec3:
        return self._mat.transpose() @ point - self._corner

    def _index(self, column: Scalar, row: Scalar) -> Scalar:
        return row * float(self._columns) + column

    def _on_grid(self, column: Scalar, row: Scalar) -> tuple[Scalar, Scalar]:
        return clamp(column, 0.0, self._columns - 2.0), clamp(row, 0.0, self._rows - 2.0)

    def _first_cell(self, p: Vec3, window: CellWindow) -> tuple[Scalar, Scalar]:
        reach = 0.5 * (to_real(window.cells) - 1.0)
        return self._on_grid(floor(p.x / self._dx - reach), floor(p.y / self._dy - reach))

    def _corners(self, p: Vec3, column: Scalar, row: Scalar) -> list[Vec3]:
        """A cell's corners as seen from `p`, anticlockwise. The first and third share an edge."""
        first, x, y = self._index(column, row), column * self._dx - p.x, row * self._dy - p.y
        heights = (self._heights.gather(first + self._index(i, j)) - p.z for i, j in _CORNERS)
        return [
            Vec3(x + i * self._dx, y + j * self._dy, z)
            for (i, j), z in zip(_CORNERS, heights, strict=True)
        ]

    def _face(self, corner: Vec3, rise_x: Scalar, rise_y: Scalar) -> Clearance:
        """The plane through `corner` that rises so much across a cell."""
        normal = Vec3(-rise_x / self._dx, -rise_y / self._dy, 1.0).unit()
        return Clearance(-normal.dot(corner), normal)

    def _under(self, p: Vec3) -> Clearance:
        """The signed distance from the plane of the triangle that `p` is over."""
        a, b, c, d = self._corners(p, *self._on_grid(floor(p.x / self._dx), floor(p.y / self._dy)))
        lower = a.x * self._dy < a.y * self._dx
        return self._face(a, *where(lower, (b.z - a.z, c.z - b.z), (c.z - d.z, d.z - a.z)))

    def _cells_in_reach(
        self, p: Vec3, reach: Scalar, window: CellWindow, wanted: Mask
    ) -> Iterator[tuple[list[Vec3], Mask]]:
        """The corners of each cell whose bounding box is near `p`, and the lanes where it is."""
        left, bottom = self._first_cell(p, window)
        for j in loop(window.cells):
            for i in loop(window.cells):
                column, row = self._on_grid(left + to_real(i), bottom + to_real(j))
                x, y = column * self._dx - p.x, row * self._dy - p.y
                gap = Vec3(clamp(0.0, x, x + self._dx), clamp(0.0, y, y + self._dy))
                room = reach * reach - gap.dot(gap)
                for _ in when(wanted & (room > 0.0)):
                    corners = self._corners(p, column, row)
                    drop = minimum(reduce(maximum, [corner.z for corner in corners]), 0.0)
                    near = wanted & (room > drop * drop)
                    for _ in when(near):
                        yield corners, near

    def _nearest(self, p: Vec3, reach: Scalar, window: CellWindow, wanted: Mask) -> list[Clearance]:
        """The nearest point to `p`, which is above the ground, and the nearest on another face."""
        faces, edge = Cell((Clearance(), Clearance())), Cell(Z * -FAR)
        for (a, b, c, d), near in self._cells_in_reach(p, reach, window, wanted):
            kept, closest = faces.value, edge.value
            for face in self._faces_in_front(a, b, c, d):
                kept = _two_nearest(kept, face)
            for end in (b, c, d):  # the other two edges belong to the next cells
                point = _closest_on_segment(a, end)
                closest = where(point.dot(point) < closest.dot(closest), point, closest)
            faces.value, edge.value = where(near, (kept, closest), (faces.value, edge.value))
        (first, second), dist = faces.value, sqrt(edge.value.dot(edge.value))
        ridge = Clearance(dist, edge.value * (-1.0 / maximum(dist, TINY)))
        on_ridge = dist < first.dist - SAME_DEPTH
        return where(on_ridge, [ridge, first], [first, second])

    def _faces_in_front(self, a: Vec3, b: Vec3, c: Vec3, d: Vec3) -> list[Clearance]:
        """A cell's two triangles. One counts if the perpendicular to it lands inside it."""
        hits = []
        for lower, rises in ((True, (b.z - a.z, c.z - b.z)), (False, (c.z - d.z, d.z - a.z))):
            face = self._face(a, *rises)
            foot = face.normal * -face.dist - a
            u, v = foot.x / self._dx, foot.y / self._dy
            small, large = (v, u) if lower else (u, v)
            inside = (small >= 0.0) & (small <= large) & (large <= 1.0) & (face.dist > 0.0)
            hits.append(Clearance(where(inside, face.dist, FAR), face.normal))
        return hits


_CORNERS = ((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0))


def _closest_on_segment(start: Vec3, end: Vec3) -> Vec3:
    """To the origin."""
    along = end - start
    return start + along * clamp(-start.dot(along) / along.dot(along), 0.0, 1.0)


def _two_nearest(kept: tuple[Clearance, Clearance], new: Clearance) -> tuple[Clearance, Clearance]:
    """The nearest two of three, where hits with one normal count once."""
    first, second = kept
    best, other = where(new.dist < first.dist, (new, first), (first, new))
    turn = new.normal - first.normal
    return best, where((turn.dot(turn) > _SAME_NORMAL) & (other.dist < second.dist), other, second)


def _running_max(grid: np.ndarray, cells: int) -> np.ndarray:
    """The largest sample in [i, i + cells] x [j, j + cells], for each (i, j)."""
    result, covered = grid.copy(), 1
    while covered <= cells:
        shift = min(covered, cells + 1 - covered)
        for view in (result, result.T):
            view[:-shift] = np.maximum(view[:-shift], view[shift:])
        covered += shift
    return result
