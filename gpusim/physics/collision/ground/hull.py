"""Convex meshes against a plane.

As in MuJoCo, the contacts are the lowest vertex and up to three more from the face at that
vertex which lies flattest. Faces are reduced to those four corners ahead of time.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from operator import sub

import numpy as np

from gpusim.codegen import Mask, Scalar, SharedTable
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.convex.hulls import Hull, Hulls, polygons
from gpusim.physics.collision.shapes import Shape, Tip
from gpusim.physics.model import Model

HULL_TIPS = 4


@dataclass(frozen=True)
class _Quad:
    """A face as seen from one of its corners."""

    corners: tuple[Vec3, ...] = (Vec3(),) * 3  # three others
    count: Scalar = 0.0  # how many of them are real: a triangle has two


class HullTips:
    """For the meshes among `geoms`."""

    def __init__(self, m: Model, geoms: list[int]) -> None:
        self.hulls = Hulls.of(m, geoms)
        if self.hulls.meshes and _Quad not in m.memo:
            faces = [face for mesh in self.hulls.meshes for face in polygons(m.mj, mesh)]
            rows = [row for face in faces for row in _quads(face.outline.tolist())]
            m.memo[_Quad] = SharedTable(_Quad(), np.array(rows))
        self._quads: SharedTable[_Quad] | None = m.memo.get(_Quad)

    def tips(self, hull: Hull, shape: Shape, up: Vec3, wanted: Mask) -> list[Tip]:
        assert self._quads is not None
        down = -(shape.mat.transpose() @ up)
        vertex = self.hulls.support(hull, down, wanted)
        quad = self._quads.gather(self.hulls.facing(vertex, down, wanted).id)
        tips = [Tip(shape.pos + shape.mat @ vertex.pos)]
        for k, corner in enumerate(quad.corners):
            valid = (quad.count > float(k)) & (corner.dot(down) >= 0.0)
            tips.append(Tip(shape.pos + shape.mat @ corner, valid=valid))
        return tips


def _quads(outline: list[list[float]]) -> Iterator[list[float]]:
    """A `_Quad` for each corner of a face."""
    count = len(outline)
    for anchor in range(count):
        turned = outline[anchor:] + outline[:anchor]
        b, c, d = (turned[k % count] for k in (_widest_quad(turned) if count > 4 else (1, 2, 3)))
        yield [*b, *c, *d, min(count - 1.0, 3.0)]


def _widest_quad(outline: list[list[float]]) -> list[int]:
    """Three corners that span a large area with corner 0, by MuJoCo's greedy walk."""
    corners = [1, 2, 3]

    @cache
    def area(b: int, c: int, d: int) -> float:
        p0, p1, p2, p3 = (outline[k % len(outline)] for k in (0, b, c, d))
        (x, y, z), (u, v, w) = map(sub, p0, p2), map(sub, p1, p3)
        return math.hypot(y * w - z * v, z * u - x * w, x * v - y * u)

    def advance(which: int) -> bool:
        moved = [k + (i == which) for i, k in enumerate(corners)]
        grows = area(*moved) > area(*corners)
        if grows:
            corners[:] = moved
        return grows

    while advance(2):
        for which in (1, 0):
            while advance(which):
                pass
    return corners
