"""The part of one convex polygon that lies over another.

Each side is cut on its own (Cyrus and Beck), so no lane has to build a new outline.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    Stack,
    Table,
    break_unless,
    dot,
    maximum,
    minimum,
    negate,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Vec3
from gpusim.physics.collision.convex.hulls import MOST_CORNERS, Span

_ROUNDING = 1e-7  # m by which a point may be outside


@dataclass(frozen=True)
class _PolygonSide:
    start: Vec3
    end: Vec3
    present: Mask
    inwards: Vec3 = Vec3()  # with `offset`, the plane that bounds the polygon here
    offset: Scalar = 1.0

    def inside(self, point: Vec3) -> Scalar:
        """Positive for a point on the polygon's side, and for any point if it isn't `present`."""
        return dot(self.inwards, point, self.offset)


@dataclass(frozen=True)
class Polygon:
    sides: Stack[_PolygonSide]
    corner: Vec3

    @staticmethod
    def of(corner: Callable[[Scalar], Vec3], rows: Span, up: Vec3, wanted: Mask) -> "Polygon":
        """The corners run anticlockwise about `up`."""
        sides: Stack[_PolygonSide] = Stack()
        sides.reserve(MOST_CORNERS + 1)
        first = corner(rows.first)
        previous = Cell(first)
        for row, present in rows.each(wanted, MOST_CORNERS):
            following = where(row + 1.0 < rows.first + rows.count, row + 1.0, rows.first)
            start, end = previous.value, corner(following)
            inwards = up.cross(end - start).unit()
            plane = where(present, (inwards, _ROUNDING - inwards.dot(start)), (Vec3(), 1.0))
            sides.push(_PolygonSide(start, end, present, *plane))
            previous.value = end
        return Polygon(sides, first)

    def add_edge(self, start: Vec3, end: Vec3, wanted: Mask) -> None:
        """For the lanes that have an edge in place of a polygon."""
        for _ in when(wanted):
            self.sides.push(_PolygonSide(start, end, wanted))


def clip(
    patch: Polygon, window: Polygon, up: Vec3, facing: Vec3, has_area: Mask
) -> Iterator[tuple[Vec3, Mask]]:
    """The corners of the part of `patch` that is over `window`. Some may come twice.

    `up` is the window's normal, and `facing` the patch's.
    """
    for _, side in patch.sides.enumerate():
        enter, leave = _cut(side, window)
        present = side.present & (enter <= leave)
        ends = [(enter, present), (leave, present & ((leave < 1.0) | negate(has_area)))]
        for share, is_corner in Table(ends):
            yield side.start + (side.end - side.start) * share, is_corner
    for _ in when(has_area):
        for _, border in window.sides.enumerate():
            covered = Cell(has_area & border.present)
            for _, side in patch.sides.enumerate():
                covered.value &= side.inside(border.start) > 0.0
                if break_unless(covered.value):
                    break
            lift = facing.dot(patch.corner - border.start) / minimum(facing.dot(up), -TINY)
            yield border.start + up * lift, covered.value


def _cut(side: _PolygonSide, window: Polygon) -> tuple[Scalar, Scalar]:
    """Where `side` enters and leaves `window`, as shares of its length."""
    kept = Cell[tuple[Scalar, Scalar]]((0.0, 1.0))
    for _, border in window.sides.enumerate():
        start, end = border.inside(side.start), border.inside(side.end)
        for _ in when(side.present & (minimum(start, end) < 0.0)):
            (enter, leave), enters = kept.value, start <= end
            crossing = -start / where(enters, maximum(end - start, TINY), end - start)
            enter = where(enters & (start < 0.0), maximum(enter, crossing), enter)
            leave = where(negate(enters) & (end < 0.0), minimum(leave, crossing), leave)
            kept.value = enter, leave
        if break_unless(side.present & (kept.value[0] <= kept.value[1])):
            break
    return kept.value
