"""From the deepest point of two convex shapes to the several contacts that a stable rest needs.

As in MuJoCo: where a face lies within 5 degrees of a face or an edge of the other shape, that is
clipped to it. Up to four corners of what remains, among those that touch, are the contacts.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial, reduce

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    Stack,
    absolute,
    maximum,
    minimum,
    negate,
    when,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.convex.clipping import Polygon, clip
from gpusim.physics.collision.convex.hulls import MOST_CORNERS
from gpusim.physics.collision.convex.solids import Face, Solid
from gpusim.physics.collision.touch import FAR, Touch

MOST_CONTACTS = 4
_ALIGNED, _SQUARE = 0.996, 0.0888  # MuJoCo's bounds on the cosine and the sine
_FACING = math.cos(math.radians(15.0))  # two faces further from the normal only meet at their rims
_FLUSH = math.cos(math.radians(1.0))
_SAME_POINT = 1e-5  # m
_MISSED = 5e-5  # m by which the corners may all be shallower than the deepest point
_CLEARLY = 3e-3  # the share by which a corner must win, or rounding would pick among equals
_ASKEW = Vec3(0.8, 0.53, 0.29)  # a direction along which no two corners are likely to tie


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
        corners_of_window = partial(_either, on_b, b.corner, a.corner)
        window = Polygon.of(corners_of_window, face.outline, face.normal, clipped)
        patch = Polygon.of(b.corner, face_b.outline, -face.normal, two_faces)
        patch.add_edge(*where(on_b, edge_a, edge_b), on_a | on_b)

        out, radii = where(two_faces, -face_b.normal, face.normal), a.radius + b.radius
        corners = clip(patch, window, face.normal, -out, two_faces)
        low = _within(corners, window.corner, face.normal, margin + radii)
        touches = []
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


def _either(
    mask: Mask, first: Callable[[Scalar], Vec3], second: Callable[[Scalar], Vec3], row: Scalar
) -> Vec3:
    return where(mask, first(row), second(row))


def _within(
    points: Iterator[tuple[Vec3, Mask]], base: Vec3, up: Vec3, height: Scalar
) -> Stack[tuple[Vec3, Mask]]:
    """Those of `points` that are less than `height` above `base`."""
    kept: Stack[tuple[Vec3, Mask]] = Stack()
    kept.reserve(3 * MOST_CORNERS + 2)
    for point, present in points:
        low = present & ((point - base).dot(up) < height)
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
