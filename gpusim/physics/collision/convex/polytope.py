"""The expanding polytope algorithm (EPA), as a check that a least overlap is not only a local one.

Two shapes overlap by at least the distance from the origin to the nearest face of any polytope
inside A - B. So the polytope grows through its nearest face until that bound meets the best overlap
known, which a shallow contact's does at once. The faces at a new vertex are found by rolling a
plane around it (gift wrapping). That needs no mesh for rounding to tangle, and lanes don't diverge.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpusim.codegen import (
    Array,
    Cell,
    Index,
    Mask,
    Scalar,
    Stack,
    absolute,
    break_unless,
    loop,
    maximum,
    plus,
    to_real,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Vec3, X, Y
from gpusim.physics.collision.touch import FAR

_MOST_VERTICES = 64
_MOST_FACES = 256  # that one lane keeps
_IN_LINE = 2e-6  # the sine of an angle within which a vertex lies along an edge
_SHORT = 0.01  # m: the length of a hinge that is no edge


@dataclass(frozen=True)
class _Plane:
    normal: Vec3
    dist: Scalar  # from the origin; FAR once it is no face


def least_overlap(
    support: Callable[[Vec3, Mask], Vec3],
    seeds: Sequence[Vec3],
    best: tuple[Vec3, Scalar],
    tolerance: Scalar,
    wanted: Mask,
) -> tuple[Vec3, Scalar]:
    """A normal and its overlap: `best`, or a better one.

    `seeds` are three points of A - B at `best`, and then one inside it.
    """
    found, running = Cell(best), Cell(wanted)
    for _ in when(wanted):
        polytope, newest = _Polytope(seeds[:3]), Cell((seeds[3], -best[0]))
        for count in loop(_MOST_VERTICES - 3, start=3):
            bound = found.value[1] - tolerance
            polytope.grow(count, *newest.value, bound, running.value)
            nearest = polytope.nearest(newest.value[0], 0.5 * tolerance)
            running.value = active = running.value & (nearest.dist < bound)
            if break_unless(active):
                break
            point = support(nearest.normal, active)
            newest.value, tried = (point, nearest.normal), nearest.normal.dot(point)
            better = active & (tried < found.value[1])
            found.value = where(better, (nearest.normal, tried), found.value)
    return found.value


class _Polytope:
    """It keeps only the faces that are nearer than a bound."""

    def __init__(self, triangle: Sequence[Vec3]) -> None:
        self._vertices = Array.empty(Vec3(), _MOST_VERTICES)
        for k, corner in enumerate(triangle):
            self._vertices[k] = corner
        self._faces: Stack[_Plane] = Stack(per_lane=_MOST_FACES)
        self._faces.reserve(math.comb(_MOST_VERTICES + 1, 2))
        self._kept = Cell[Scalar](0.0)

    def grow(self, count: Index, apex: Vec3, out: Vec3, bound: Scalar, wanted: Mask) -> None:
        """Add `apex` to the first `count` vertices, none of which lies further along `out`."""
        hinge = out.cross(where(absolute(out.x) < 0.7, X, Y)) * _SHORT
        normal, edge, first = self._roll(count, apex, out, hinge)
        plane, rolling = Cell((normal, edge)), Cell(wanted)
        for _ in loop(plus(count, 1)):
            normal, edge, vertex = self._roll(count, apex, *plane.value)
            plane.value, dist = (normal, edge), normal.dot(apex)
            near = rolling.value & (dist < bound) & (self._kept.value < float(_MOST_FACES))
            for _ in when(near):
                self._faces.push(_Plane(normal, where(near, dist, FAR)))
                self._kept.value += where(near, 1.0, 0.0)
            rolling.value &= absolute(vertex - first) > 0.5
            if break_unless(rolling.value):
                break
        self._vertices[count] = apex

    def nearest(self, apex: Vec3, flat: Scalar) -> _Plane:
        """Of the faces that remain, once those more than `flat` below `apex` are gone."""
        nearest = Cell(_Plane(Vec3(), FAR))
        for k, face in self._faces.enumerate():
            covered = face.normal.dot(apex) > face.dist + flat
            self._faces[k] = face = _Plane(face.normal, where(covered, FAR, face.dist))
            nearest.value = where(face.dist < nearest.value.dist, face, nearest.value)
        return nearest.value

    def _roll(self, count: Index, apex: Vec3, up: Vec3, hinge: Vec3) -> tuple[Vec3, Vec3, Scalar]:
        """Tip the plane through `apex` over `hinge` until it meets a vertex, or by a right angle
        if all are in line. Gives its normal, the edge to that vertex, and the vertex's number."""
        ahead, least = up.cross(hinge).unit(), _IN_LINE * hinge.norm()
        met = Cell[tuple[Scalar, Vec3, Scalar]]((-2.0, Vec3(), -1.0))
        for k in loop(count):
            edge = self._vertices[k] - apex
            along = ahead.dot(edge)
            size = absolute(along) + maximum(-up.dot(edge), 0.0)
            cosine = along / maximum(size, TINY)  # or rather, it falls as the cosine does
            sooner = (size > least) & (cosine > met.value[0])
            met.value = where(sooner, (cosine, edge, to_real(k)), met.value)
        cosine, edge, vertex = met.value
        normal = (up * cosine + ahead * (1.0 - absolute(cosine))).unit()
        return *where(vertex < 0.0, (ahead, hinge), (normal, edge)), vertex
