"""The expanding polytope algorithm (EPA), as a check that a least overlap is not only a local one.

Two shapes overlap by at least the distance from the origin to the nearest face of any polytope
inside A - B. So the polytope grows through its nearest face until that bound meets the best overlap
known, which it usually does at once. With so few vertices, the faces at a new one are found by
trying every pair of the others. That needs no horizon, and lanes don't diverge.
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
    minimum,
    when,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.touch import FAR

_MOST_VERTICES = 14
_MOST_FACES = 48  # that one lane keeps
_GOOD_ENOUGH = 3e-5  # m by which another overlap may be less
_FLAT = 2e-6  # m
_SLIVER = 1e-20  # m^4: the square of twice the area of a triangle that has no plane


@dataclass(frozen=True)
class _Plane:
    normal: Vec3
    dist: Scalar  # from the origin; FAR once it is no face


def least_overlap(
    support: Callable[[Vec3, Mask], Vec3],
    seeds: Sequence[Vec3],
    best: tuple[Vec3, Scalar],
    wanted: Mask,
) -> tuple[Vec3, Scalar]:
    """A normal and its overlap: `best`, or a better one. `seeds` are four points of A - B."""
    found, running = Cell(best), Cell(wanted & (best[1] > _GOOD_ENOUGH))
    for _ in when(running.value):
        polytope = _Polytope(seeds)
        for newest in loop(_MOST_VERTICES - 3, start=3):
            bound = found.value[1] - _GOOD_ENOUGH
            nearest = polytope.grow(newest, bound, running.value)
            running.value = active = running.value & (nearest.dist < bound)
            if break_unless(active):
                break
            polytope.next.value = point = support(nearest.normal, active)
            overlap = nearest.normal.dot(point)
            found.value = where(active & (overlap < bound), (nearest.normal, overlap), found.value)
    return found.value


class _Polytope:
    """It keeps only the faces that are nearer than a bound."""

    def __init__(self, seeds: Sequence[Vec3]) -> None:
        self._vertices = Array.empty(Vec3(), _MOST_VERTICES)
        for k, seed in enumerate(seeds[:3]):
            self._vertices[k] = seed
        self.next = Cell(seeds[3])
        self._faces: Stack[_Plane] = Stack(per_lane=_MOST_FACES)
        self._faces.reserve(math.comb(_MOST_VERTICES, 3))
        self._kept = Cell[Scalar](0.0)

    def grow(self, count: Index, bound: Scalar, wanted: Mask) -> _Plane:
        """Add `next` to the first `count` vertices. Gives the nearest face."""
        apex = self.next.value
        for i in loop(count):
            edge = self._vertices[i] - apex
            for j in loop(i):
                across = edge.cross(self._vertices[j] - apex)
                plane = _Plane(across.unit(), across.unit().dot(apex))
                near = wanted & (absolute(plane.dist) < bound) & (across.dot(across) > _SLIVER)
                for _ in when(near):
                    self._keep_if_face(plane, count, near)
        self._vertices[count] = apex
        nearest = Cell(_Plane(Vec3(), FAR))
        for k, face in self._faces.enumerate():
            covered = face.normal.dot(apex) > face.dist + _FLAT
            self._faces[k] = face = _Plane(face.normal, where(covered, FAR, face.dist))
            nearest.value = where(face.dist < nearest.value.dist, face, nearest.value)
        return nearest.value

    def _keep_if_face(self, plane: _Plane, count: Index, wanted: Mask) -> None:
        heights = Cell((plane.dist, plane.dist))
        for k in loop(count):
            height, (low, high) = plane.normal.dot(self._vertices[k]), heights.value
            heights.value = minimum(low, height), maximum(high, height)
        low, high = heights.value
        behind, in_front = high < plane.dist + _FLAT, low > plane.dist - _FLAT
        is_face = wanted & (behind | in_front) & (self._kept.value < float(_MOST_FACES))
        for _ in when(is_face):
            way = where(behind, 1.0, -1.0)
            self._faces.push(_Plane(plane.normal * way, where(is_face, plane.dist * way, FAR)))
            self._kept.value += where(is_face, 1.0, 0.0)
