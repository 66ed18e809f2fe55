"""Convex meshes against a plane.

As in MuJoCo, the contacts are the lowest vertex and up to three more from the face at that
vertex which lies flattest. Faces are reduced to those four corners ahead of time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gpusim.codegen import Cell, Scalar, Table, loop, minimum, to_real, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.shapes import Shape, Tip
from gpusim.physics.model import Model

HULL_TIPS = 4


@dataclass(frozen=True)
class _Vertex:
    pos: Vec3
    first_face: Scalar
    last_face: Scalar


@dataclass(frozen=True)
class _Face:
    """A face as seen from one of its vertices."""

    normal: Vec3
    corners: tuple[Vec3, ...]  # three others
    count: Scalar  # how many of them are real: a triangle has two


@dataclass(frozen=True)
class Span:
    """Where one mesh's vertices lie in `Hulls`."""

    first: int
    count: int
    most_faces: int  # at any one vertex


class Hulls:
    """The hulls of several meshes, in shared tables so that one loop serves them all."""

    def __init__(self, m: Model, meshes: list[int]) -> None:
        self.spans: dict[int, Span] = {}
        vertices: list[_Vertex] = []
        faces: list[_Face] = []
        for mesh in dict.fromkeys(meshes):
            around = _faces_by_vertex(m, mesh)
            self.spans[mesh] = Span(len(vertices), len(around), max(map(len, around.values())))
            for pos, own in around.items():
                vertices.append(_Vertex(pos, float(len(faces)), len(faces) + len(own) - 1.0))
                faces += own
        self._vertices, self._faces = Table(vertices), Table(faces)

    def tips(self, span: Span, shape: Shape, up: Vec3) -> list[Tip]:
        local_up = shape.mat.transpose() @ up
        lowest = Cell[tuple[Scalar, Scalar]]((1e30, to_real(span.first)))
        for index in loop(span.count, start=span.first):
            height = self._vertices[index].pos.dot(local_up)
            lowest.value = where(height < lowest.value[0], (height, to_real(index)), lowest.value)
        vertex = self._vertices.gather(lowest.value[1])

        flattest = Cell[tuple[Scalar, Scalar]]((2.0, vertex.first_face))
        for step in loop(span.most_faces):
            candidate = minimum(vertex.first_face + to_real(step), vertex.last_face)
            tilt = self._faces.gather(candidate).normal.dot(local_up)
            flattest.value = where(tilt < flattest.value[0], (tilt, candidate), flattest.value)
        face = self._faces.gather(flattest.value[1])

        tips = [Tip(shape.pos + shape.mat @ vertex.pos)]
        for k, corner in enumerate(face.corners):
            valid = (face.count > float(k)) & (corner.dot(local_up) <= 0.0)
            tips.append(Tip(shape.pos + shape.mat @ corner, valid=valid))
        return tips


def polygons(m: Model, mesh: int) -> Iterator[tuple[Vec3, np.ndarray]]:
    """The normal and the corners of each face of a mesh's hull."""
    mj = m.mj
    for poly in range(mj.mesh_polyadr[mesh], mj.mesh_polyadr[mesh] + mj.mesh_polynum[mesh]):
        ids = mj.mesh_polyvert[mj.mesh_polyvertadr[poly] :][: mj.mesh_polyvertnum[poly]]
        outline = mj.mesh_vert[mj.mesh_vertadr[mesh] + ids].astype(float)
        yield Vec3(*mj.mesh_polynormal[poly].tolist()), outline


def _faces_by_vertex(m: Model, mesh: int) -> dict[Vec3, list[_Face]]:
    around: dict[Vec3, list[_Face]] = {}
    for normal, outline in polygons(m, mesh):
        points = [Vec3(*point) for point in outline.tolist()]
        for anchor, point in enumerate(points):
            others = _widest_quad(np.roll(outline, -anchor, axis=0))
            corners = tuple(points[(anchor + k) % len(points)] for k in others)
            around.setdefault(point, []).append(_Face(normal, corners, min(len(points) - 1.0, 3.0)))
    return around


def _widest_quad(outline: np.ndarray) -> list[int]:
    """Three corners that span a large area with corner 0, by MuJoCo's greedy walk."""
    corners = [1, 2, 3]

    def area(b: int, c: int, d: int) -> float:
        p0, p1, p2, p3 = (outline[k % len(outline)] for k in (0, b, c, d))
        return float(np.linalg.norm(np.cross(p0 - p2, p1 - p3)))

    def advance(which: int) -> bool:
        moved = [k + (i == which) for i, k in enumerate(corners)]
        grows = area(*moved) > area(*corners)
        if grows:
            corners[:] = moved
        return grows

    while len(outline) > 4 and advance(2):
        for which in (1, 0):
            while advance(which):
                pass
    return corners
