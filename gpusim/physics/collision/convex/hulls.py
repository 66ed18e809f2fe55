"""The convex hulls of meshes, in tables from which each lane reads its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    SharedTable,
    absolute,
    break_unless,
    loop,
    to_real,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.contact import MESH
from gpusim.physics.collision.convex.support_map import cell_of, support_map
from gpusim.physics.collision.pairs import candidate_pairs
from gpusim.physics.model import Model

MOST_CORNERS = 128  # of a face that is clipped; a larger one is thinned out
SQUARE = 0.0888  # MuJoCo's bound on the cosine of an angle that counts as a right one
_LOWEST = -1e30


@dataclass(frozen=True)
class MeshFace:
    normal: np.ndarray
    vertices: np.ndarray  # their numbers in the mesh, anticlockwise
    outline: np.ndarray  # and their positions


@dataclass(frozen=True)
class Span:
    """Some rows of a table."""

    first: Scalar = 0.0
    count: Scalar = 0.0

    def each(self, wanted: Mask, most: int) -> Iterator[tuple[Scalar, Mask]]:
        """Each row, and the lanes of `wanted` that have it."""
        for step in loop(most):
            present = wanted & (to_real(step) < self.count)
            if break_unless(present):
                break
            yield self.first + to_real(step), present


@dataclass(frozen=True)
class Hull:
    """Where a mesh's support map lies."""

    first_cell: Scalar = 0.0
    resolution: Scalar = 1.0


@dataclass(frozen=True)
class HullVertex:
    pos: Vec3 = Vec3()
    id: Scalar = 0.0


@dataclass(frozen=True)
class Corner:
    """A face where it meets one vertex."""

    normal: Vec3 = Vec3()
    id: Scalar = 0.0  # counts through the meshes, their `polygons`, and their vertices
    outline: Span = Span()
    neighbours: tuple[Scalar, Scalar] = (
        0.0,
        0.0,
    )  # the vertices at the ends of its two edges there
    next: Vec3 = Vec3()  # where the first of those lies


class Hulls:
    """The hulls of several meshes. `outlines` holds the corners of all their faces, which
    run clockwise from the one at which MuJoCo starts."""

    def __init__(self, m: Model, meshes: tuple[int, ...]) -> None:
        self._m, self.meshes = m, meshes
        self._hulls: dict[int, Hull] = {}
        self.outlines: list[np.ndarray] = []
        self._rows: dict[str, list[Any]] = defaultdict(list)
        for mesh in meshes:
            self._add(mesh)
        if meshes:
            rows = {name: np.array(own) for name, own in self._rows.items()}
            self._cells = SharedTable(Span(), rows["cells"])
            self._candidates = SharedTable(HullVertex(), rows["candidates"])
            self._around = SharedTable(Span(), rows["around"])  # each vertex's corners
            self._corners = SharedTable(Corner(), rows["corners"])
            self._longest = int(max(rows[name][:, 1].max() for name in ("cells", "around")))

    @staticmethod
    def of(m: Model, geoms: list[int]) -> "Hulls":
        """Of all the model's meshes that can collide, or of none if `geoms` has none."""
        if MESH not in (m.geom_type[geom] for geom in geoms):
            return Hulls(m, ())
        if Hulls not in m.memo:
            solid = {geom for pair in candidate_pairs(m) for geom in (pair.geom1, pair.geom2)}
            meshes = {m.geom_dataid[geom] for geom in solid if m.geom_type[geom] == MESH}
            m.memo[Hulls] = Hulls(m, tuple(sorted(meshes)))
        return m.memo[Hulls]

    def __getitem__(self, geom: int) -> Hull:
        is_mesh = self._m.geom_type[geom] == MESH
        return self._hulls[self._m.geom_dataid[geom]] if is_mesh else Hull()

    def _add(self, mesh: int) -> None:
        cells, candidates, around = (self._rows[name] for name in ("cells", "candidates", "around"))
        faces = list(polygons(self._m.mj, mesh))
        ids, points = _hull_vertices(self._m.mj, mesh)
        numbers = len(around) + np.arange(len(ids))
        vertices = np.column_stack([points, numbers])
        spans = self._add_corners(faces, dict(zip(ids.tolist(), numbers.tolist(), strict=True)))
        normals = np.array([face.normal for face in faces])
        levels = np.einsum("ij,ij->i", normals, [face.outline[0] for face in faces])
        for i, point in zip(ids.tolist(), points, strict=True):
            if i not in spans:  # MuJoCo joins triangles that are nearly in one plane, around it
                spans[i] = spans[faces[np.argmax(normals @ point - levels)].vertices[0]]
            around.append(spans[i])
        resolution, counts, listed = support_map(points)
        self._hulls[mesh] = Hull(float(len(cells)), float(resolution))
        cells.extend(np.column_stack([len(candidates) + np.cumsum(counts) - counts, counts]))
        candidates.extend(vertices[listed])

    def _add_corners(
        self, faces: list[MeshFace], ids: dict[int, int]
    ) -> dict[int, tuple[int, int]]:
        """Gives the span of each vertex's corners. `ids` has each one's `HullVertex.id`."""
        corners, around = self._rows["corners"], dict[int, list[list[float]]]()
        number = len(corners)
        for face in faces:
            count = len(face.outline)
            kept = min(count, MOST_CORNERS)
            span = len(self.outlines), kept
            self.outlines.extend(face.outline[::-1][np.arange(kept) * count // kept])
            normal, outline, ring = (
                face.normal.tolist(),
                face.outline.tolist(),
                face.vertices.tolist(),
            )
            for k, vertex in enumerate(ring):
                neighbours = ids[ring[k - 1]], ids[ring[(k + 1) % count]]
                row = [*normal, number + k, *span, *neighbours, *outline[k - 1]]
                around.setdefault(vertex, []).append(row)
            number += count
        spans = {}
        for vertex, rows in around.items():
            spans[vertex] = len(corners), len(rows)
            corners += rows
        return spans

    def support(self, hull: Hull, direction: Vec3, wanted: Mask) -> HullVertex:
        """The vertex that lies furthest along `direction`."""
        cell = self._cells.gather(hull.first_cell + cell_of(direction, hull.resolution))
        best = Cell[tuple[Scalar, HullVertex]]((_LOWEST, HullVertex()))
        for row, present in cell.each(wanted, self._longest):
            vertex = self._candidates.gather(row)
            height = vertex.pos.dot(direction)
            best.value = where(present & (height > best.value[0]), (height, vertex), best.value)
        return best.value[1]

    def facing(self, vertex: HullVertex, direction: Vec3, wanted: Mask) -> Corner:
        """Of the faces at `vertex`, the one that looks most nearly along `direction`."""
        return self._best(vertex, lambda corner: corner.normal.dot(direction), wanted)

    def across(self, vertex: HullVertex, normal: Vec3, wanted: Mask) -> Vec3:
        """The far end of the first edge from `vertex` that is square to `normal`, or of any."""

        def score(corner: Corner) -> Scalar:
            return where(is_square(corner.next - vertex.pos, normal), 1.0, 0.0)

        return self._best(vertex, score, wanted).next

    def corners(self, vertex: HullVertex, wanted: Mask) -> Iterator[tuple[Corner, Mask]]:
        """Those at `vertex`, and the lanes that have each."""
        for row, present in self._around.gather(vertex.id).each(wanted, self._longest):
            yield self._corners.gather(row), present

    def _best(self, vertex: HullVertex, score: Callable[[Corner], Scalar], wanted: Mask) -> Corner:
        corners = self._around.gather(vertex.id)
        best = Cell[tuple[Scalar, Scalar]]((_LOWEST, corners.first))
        for row, present in corners.each(wanted, self._longest):
            value = score(self._corners.gather(row))
            best.value = where(present & (value > best.value[0]), (value, row), best.value)
        return self._corners.gather(best.value[1])


def is_square(edge: Vec3, normal: Vec3) -> Mask:
    return absolute(edge.dot(normal)) < SQUARE * edge.norm()


def polygons(mj: mujoco.MjModel, mesh: int) -> Iterator[MeshFace]:
    """The faces of a mesh's hull."""
    for poly in range(mj.mesh_polyadr[mesh], mj.mesh_polyadr[mesh] + mj.mesh_polynum[mesh]):
        ids = mj.mesh_polyvert[mj.mesh_polyvertadr[poly] :][: mj.mesh_polyvertnum[poly]]
        outline = mj.mesh_vert[mj.mesh_vertadr[mesh] + ids].astype(float)
        yield MeshFace(mj.mesh_polynormal[poly], ids, outline)


def _hull_vertices(mj: mujoco.MjModel, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    """Their numbers in the mesh, and their positions."""
    ids = np.arange(mj.mesh_vertnum[mesh])
    if mj.mesh_graphadr[mesh] >= 0:  # two counts, an address for each vertex, and then these
        graph = mj.mesh_graph[mj.mesh_graphadr[mesh] :]
        ids = np.sort(graph[2 + graph[0] :][: graph[0]])
    return ids, mj.mesh_vert[mj.mesh_vertadr[mesh] + ids].astype(float)
