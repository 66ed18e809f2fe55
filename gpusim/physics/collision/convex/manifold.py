"""From the deepest point of two convex shapes to the several contacts that a stable rest needs.

As in MuJoCo: where a face lies within 5 degrees of a face or an edge of the other shape, that is
clipped to it. Up to four corners of what remains, among those that touch, are the contacts.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    Stack,
    Table,
    absolute,
    maximum,
    minimum,
    negate,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Vec3
from gpusim.physics.collision.convex.hulls import MOST_CORNERS, Span
from gpusim.physics.collision.convex.solids import Face, Solid
from gpusim.physics.collision.touch import FAR, Touch

MOST_CONTACTS = 4
_ALIGNED, _SQUARE = 0.996, 0.0888  # MuJoCo's bounds on the cosine and the sine
_FACING = math.cos(math.radians(15.0))  # two faces further from the normal only meet at their rims
_FLUSH = math.cos(math.radians(1.0))
_ROUNDING = 1e-7  # m
_SAME_POINT = 1e-5  # m
_MISSED = 5e-5  # m by which the corners may all be shallower than the deepest point
_CLEARLY = 3e-3  # the share by which a corner must win, or rounding would pick among equals
_ASKEW = Vec3(0.8, 0.53, 0.29)  # a direction along which no two corners are likely to tie


@dataclass(frozen=True)
class _Segment:
    start: Vec3
    end: Vec3
    present: Mask


@dataclass(frozen=True)
class _Polygon:
    """Anticlockwise about its normal. An edge is a polygon with one side."""

    sides: Stack[_Segment]
    corner: Vec3


def manifold(a: Solid, b: Solid, deepest: Touch, margin: Scalar, wanted: Mask) -> list[Touch]:
    normal = deepest.normal
    vertex_a, vertex_b = a.vertex(normal, wanted), b.vertex(-normal, wanted)
    half = normal * (0.5 * deepest.dist)
    face_a = a.face(vertex_a, normal, deepest.pos - half, wanted)
    face_b = b.face(vertex_b, -normal, deepest.pos + half, wanted)
    cosine_a, cosine_b = face_a.normal.dot(normal), -face_b.normal.dot(normal)
    two_faces = wanted & (face_a.normal.dot(face_b.normal) < -_ALIGNED)
    two_faces &= minimum(cosine_a, cosine_b) > _FACING

    on_a = wanted & negate(two_faces) & (cosine_a > _ALIGNED)
    edge_b = b.edge(vertex_b, -face_a.normal, on_a)
    on_a &= _lies_flat(edge_b, face_a)
    on_b = wanted & negate(two_faces | on_a) & (cosine_b > _ALIGNED)
    edge_a = a.edge(vertex_a, -face_b.normal, on_b)
    on_b &= _lies_flat(edge_a, face_b)

    found = Cell([deepest, *[Touch()] * (MOST_CONTACTS - 1)])
    clipped = two_faces | on_a | on_b
    for _ in when(clipped):
        face = where(on_b, face_b, face_a)
        window = _outline(
            lambda row: where(on_b, b.corner(row), a.corner(row)), face.outline, clipped
        )
        patch = _outline(b.corner, face_b.outline, two_faces)
        patch.sides.reserve(1)
        patch.sides.push(_Segment(*where(on_b, edge_a, edge_b), on_a | on_b))

        out, radii = where(two_faces, -face_b.normal, face.normal), a.radius + b.radius
        corners = _overlap(window, face.normal, patch, -out, two_faces)
        touches = []
        low = _within(corners, window, face.normal, margin + radii)
        for point, present in _widest_quad(low, where(on_b, a.pos, b.pos)):
            height = (point - window.corner).dot(face.normal)
            dist = height * face.normal.dot(out) - radii
            midway = point - face.normal * height + out * (0.5 * dist)
            touches.append(Touch(where(present, dist, FAR), midway, where(on_b, -out, out)))
        # The deepest point of a patch at rest jumps about, and would keep the shapes rocking.
        flush = two_faces & (face.normal.dot(out) > _FLUSH)
        allowed = deepest.dist + _MISSED + where(flush, absolute(deepest.dist), 0.0)
        missed = reduce(minimum, [touch.dist for touch in touches]) > allowed
        touches[-1] = where(missed, deepest, touches[-1])
        found.value = where(clipped, touches, found.value)
    return found.value


def _lies_flat(edge: tuple[Vec3, Vec3], face: Face) -> Mask:
    along = edge[1] - edge[0]
    return absolute(along.dot(face.normal)) < _SQUARE * along.norm()


def _outline(corner: Callable[[Scalar], Vec3], span: Span, wanted: Mask) -> _Polygon:
    sides: Stack[_Segment] = Stack()
    sides.reserve(MOST_CORNERS)
    first = corner(span.first)
    previous = Cell(first)
    for row, present in span.each(wanted, MOST_CORNERS):
        end = corner(where(row + 1.0 < span.first + span.count, row + 1.0, span.first))
        sides.push(_Segment(previous.value, end, present))
        previous.value = end
    return _Polygon(sides, first)


def _overlap(
    window: _Polygon, up: Vec3, patch: _Polygon, facing: Vec3, has_area: Mask
) -> Iterator[tuple[Vec3, Mask]]:
    """The corners of the part of `patch` that is over `window`. Some may come twice.

    `up` and `facing` are their normals.
    """
    for _, side in patch.sides.enumerate():
        along, kept = side.end - side.start, Cell[tuple[Scalar, Scalar]]((0.0, 1.0))
        for _, border in window.sides.enumerate():
            inwards = up.cross(border.end - border.start)
            slack = _ROUNDING * sum(map(absolute, inwards), 0.0)
            inside, rate = inwards.dot(side.start - border.start) + slack, inwards.dot(along)
            crossing = -inside / where(absolute(rate) > TINY, rate, TINY)
            enter, leave = kept.value
            enters = rate >= -TINY
            enter = where(border.present & enters, maximum(enter, crossing), enter)
            leave = where(border.present & negate(enters), minimum(leave, crossing), leave)
            kept.value = enter, leave
        enter, leave = kept.value
        present = side.present & (enter <= leave)
        ends = [(enter, present), (leave, present & ((leave < 1.0) | negate(has_area)))]
        for share, is_corner in Table(ends):
            yield side.start + along * share, is_corner
    for _ in when(has_area):
        for _, border in window.sides.enumerate():
            covered = Cell(has_area & border.present)
            for _, side in patch.sides.enumerate():
                turn = up.dot((side.end - side.start).cross(border.start - side.start))
                covered.value &= negate(side.present) | (turn < 0.0)
            lift = facing.dot(patch.corner - border.start) / minimum(facing.dot(up), -TINY)
            yield border.start + up * lift, covered.value


def _within(
    points: Iterator[tuple[Vec3, Mask]], window: _Polygon, up: Vec3, height: Scalar
) -> Stack[tuple[Vec3, Mask]]:
    """Those of `points` that are less than `height` above `window`."""
    kept: Stack[tuple[Vec3, Mask]] = Stack()
    kept.reserve(3 * MOST_CORNERS + 2)
    for point, present in points:
        low = present & ((point - window.corner).dot(up) < height)
        for _ in when(low):
            kept.push((point, low))
    return kept


def _widest_quad(points: Stack[tuple[Vec3, Mask]], near: Vec3) -> list[tuple[Vec3, Mask]]:
    """A corner, the point furthest from it, and then twice the one that adds the most area.

    `near` is some point of the shape that they lie on.
    """

    def best(score: Callable[[Vec3], Scalar], least: Scalar) -> tuple[Vec3, Mask]:
        found = Cell[tuple[Scalar, Vec3]]((least, Vec3()))
        for _, (point, present) in points.enumerate():
            value = score(point)
            to_beat = value + _CLEARLY * absolute(value)
            found.value = where(present & (value > found.value[0]), (to_beat, point), found.value)
        return found.value[1], found.value[0] > least

    a, has_a = best(lambda p: _ASKEW.dot(p - near), -FAR)
    b, has_b = best(lambda p: (p - a).dot(p - a), _SAME_POINT * _SAME_POINT)
    sliver = _SAME_POINT * (b - a).norm()
    c, has_c = best(lambda p: (b - a).cross(p - a).norm(), sliver)
    up = (b - a).cross(c - a).unit()
    sides = [(start, (end - start).cross(up)) for start, end in ((a, b), (b, c), (c, a))]

    def beyond(point: Vec3) -> Scalar:
        first, second, third = (outwards.dot(point - start) for start, outwards in sides)
        return maximum(maximum(first, second), third)

    d, has_d = best(beyond, sliver)
    return [(a, has_a), (b, has_b), (c, has_b & has_c), (d, has_b & has_c & has_d)]
