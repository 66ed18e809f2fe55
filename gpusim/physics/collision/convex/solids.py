"""Convex shapes as the collider sees them: by their support points, faces and edges.

A shape is a core, grown by a radius. A sphere's core is a point and a capsule's a segment, so both
are boxes with some sizes zero. The type may differ between lanes, and only the types that the
model has are compiled.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from gpusim.codegen import Cell, Mask, Scalar, SharedTable, absolute, maximum, minimum, when, where
from gpusim.physics.algebra import TINY, Mat3, Vec3, X, Y, Z, sign
from gpusim.physics.collision.contact import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, SPHERE
from gpusim.physics.collision.convex.hulls import SQUARE, Hull, Hulls, HullVertex, Span
from gpusim.physics.collision.shapes import Shape
from gpusim.physics.model import Model

T = TypeVar("T")
_RIM_CORNERS = 16  # as in MuJoCo, a cylinder's cap is clipped as a polygon


@dataclass(frozen=True)
class Face:
    """A shape with no faces has one with no normal."""

    normal: Vec3 = Vec3()
    outline: Span = Span()


@dataclass(frozen=True)
class Feature:
    """A face, an edge or a vertex of a shape, by three support points, which may repeat."""

    corners: Sequence[HullVertex]

    def _differ(self, i: int, j: int) -> Mask:
        return absolute(self.corners[i].id - self.corners[j].id) > 0.5

    @property
    def size(self) -> Scalar:
        """The number of distinct corners."""
        third = self._differ(0, 2) & self._differ(1, 2)
        return where(self._differ(0, 1), 2.0, 1.0) + where(third, 1.0, 0.0)

    @property
    def edge(self) -> tuple[Vec3, Vec3]:
        first, second, third = (corner.pos for corner in self.corners)
        return first, where(self._differ(0, 1), second, third)


_Choice = tuple[Scalar, Face]  # a face and its score
_NO_FACES: list[_Choice] = [(SQUARE, Face())] * 2


def _best_two(kept: list[_Choice], new: _Choice) -> list[_Choice]:
    first, second = kept
    return where(new[0] > first[0], [new, first], [first, where(new[0] > second[0], new, second)])


@dataclass(frozen=True)
class _Form:
    kind: Scalar
    size: Vec3  # of the core, by which outlines are scaled
    radius: Scalar
    hull: Hull
    centre: Vec3  # of its bounding box
    bounds: Vec3


def _unit_outlines() -> np.ndarray:
    """A cube's faces, in the order +x, -x, +y and so on, and then a cylinder's top and bottom.

    Each runs clockwise from the corner at which MuJoCo starts.
    """
    cube = "+++ ++- +-- +-+  -+- -++ --+ ---  -+- ++- +++ -++  --+ +-+ +-- ---  -++ +++ +-+ --+"
    cube += "  ++- -+- --- +--"
    corners = [[float(f"{way}1") for way in corner] for corner in cube.split()]
    angles = 2 * np.pi * np.arange(_RIM_CORNERS) / _RIM_CORNERS
    top = np.column_stack([np.cos(angles), -np.sin(angles), np.ones(_RIM_CORNERS)])
    return np.vstack([corners, top, top * [1, -1, -1]])


class Solids:
    """The geoms on one side of the collider's pairs, by their place in the broad phase."""

    def __init__(self, m: Model, geoms: Mapping[int, int], hulls: Hulls) -> None:
        self.hulls, self.kinds = hulls, sorted({m.geom_type[geom] for geom in geoms.values()})
        self._forms = SharedTable.of({k: _form(m, geom, hulls[geom]) for k, geom in geoms.items()})
        self.outlines = SharedTable(Vec3(), np.array([*hulls.outlines, *_unit_outlines()]))

    def gather(self, place: Scalar, pos: Vec3, mat: Mat3) -> "Solid":
        return Solid(self, self._forms.gather(place), pos, mat)


def _form(m: Model, geom: int, hull: Hull) -> _Form:
    kind, (x, y, z), scale = m.geom_type[geom], m.geom_size[geom], m.geom_scale(geom)
    cores = {SPHERE: Vec3(), CAPSULE: Z * y, CYLINDER: Vec3(x, x, y), MESH: Vec3(*[scale] * 3)}
    core, radius = cores.get(kind, Vec3(x, y, z)), x if kind in (SPHERE, CAPSULE) else 0.0
    return _Form(float(kind), core, radius, hull, *m.geom_box(geom))


class Solid:
    """One geom in each lane. The methods work in the lanes of `wanted`."""

    def __init__(self, solids: Solids, form: _Form, pos: Vec3, mat: Mat3) -> None:
        self._solids, self._form, self.pos, self._mat = solids, form, pos, mat
        self.radius = form.radius
        self.box = Shape(pos + mat @ form.centre, mat, form.bounds)
        self.curved = self._is(ELLIPSOID) | self._is(CYLINDER)
        least, most = reduce(minimum, form.size), maximum(reduce(maximum, form.size), TINY)
        self.least_radius = where(self._is(ELLIPSOID), least * least / most, 0.0)  # of curvature

    def _is(self, kind: int) -> Mask:
        return kind in self._solids.kinds and absolute(self._form.kind - float(kind)) < 0.5

    def _by_kind(self, cases: Mapping[int, Callable[[], T]], otherwise: T) -> T:
        for kind, case in cases.items():
            if (chosen := self._is(kind)) is not False:
                otherwise = where(chosen, case(), otherwise)
        return otherwise

    def _of_mesh(self, find: Callable[[Mask], T], blank: T, wanted: Mask) -> T:
        found, wanted = Cell(blank), wanted & self._is(MESH)
        for _ in when(wanted):
            found.value = find(wanted)
        return found.value

    def support(self, direction: Vec3, wanted: Mask) -> HullVertex:
        """The point of the core that lies furthest along `direction`.

        As in MuJoCo, all of a cylinder's rim counts as one vertex.
        """
        local, size = self._mat.transpose() @ direction, self._form.size
        ways = Vec3(*map(sign, local))

        def of_mesh() -> HullVertex:
            find = partial(self._solids.hulls.support, self._form.hull, local)
            vertex = self._of_mesh(find, HullVertex(), wanted)
            return HullVertex(vertex.pos.times(size), vertex.id)

        cases = {
            BOX: lambda: HullVertex(ways.times(size), ways.dot(Vec3(1.0, 2.0, 4.0))),
            ELLIPSOID: lambda: HullVertex(local.times(size).unit().times(size)),
            CYLINDER: lambda: HullVertex(self._on_rim(local), ways.z),
            MESH: of_mesh,
        }
        found = self._by_kind(cases, HullVertex(Z * (ways.z * size.z), ways.z))
        return HullVertex(self._placed(found.pos), found.id)

    def faces(self, feature: Feature, direction: Vec3, wanted: Mask) -> list[Face]:
        """Of the faces that hold `feature`, the two that look most nearly along `direction`."""
        back, hulls = self._mat.transpose(), self._solids.hulls
        local, start = back @ direction, float(len(hulls.outlines))

        def end(axis: Vec3, first: float, count: float) -> _Choice:
            own, *others = ((self._mat @ axis).dot(c.pos - self.pos) for c in feature.corners)
            face = Face(
                axis * sign(own), Span(start + where(own < 0.0, first + count, first), count)
            )
            holds = (own * others[0] > 0.0) & (own * others[1] > 0.0)
            return where(holds, face.normal.dot(local), -1.0), face

        def of_box() -> list[_Choice]:
            ends = [end(axis, 8.0 * k, 4.0) for k, axis in enumerate((X, Y, Z))]
            return reduce(_best_two, ends, _NO_FACES)

        def of_mesh(wanted: Mask) -> list[_Choice]:
            best, nearest = Cell(_NO_FACES), Cell(_NO_FACES[0])
            vertex, *others = feature.corners
            for corner, present in hulls.corners(vertex, wanted):
                own = corner.normal.dot(local), Face(corner.normal, corner.outline)
                holds = present
                for other in others:
                    apart = (absolute(other.id - k) for k in (vertex.id, *corner.neighbours))
                    holds &= reduce(minimum, apart) < 0.5
                best.value = _best_two(best.value, (where(holds, own[0], -1.0), own[1]))
                nearest.value = where(present & (own[0] > nearest.value[0]), own, nearest.value)
            # Corners that aren't neighbours lie across a face, which then looks along `direction`.
            return where(best.value[0][0] > SQUARE, best.value, [nearest.value, _NO_FACES[1]])

        cases = {
            BOX: of_box,
            CYLINDER: lambda: _best_two(_NO_FACES, end(Z, 24.0, float(_RIM_CORNERS))),
            MESH: lambda: self._of_mesh(of_mesh, _NO_FACES, wanted),
        }
        found = self._by_kind(cases, _NO_FACES)
        return [Face(self._mat @ face.normal, face.outline) for _, face in found]

    def corner(self, row: Scalar) -> Vec3:
        """Of a face's outline."""
        return self._placed(self._solids.outlines.gather(row).times(self._form.size))

    def edge(self, feature: Feature, direction: Vec3, wanted: Mask) -> tuple[Vec3, Vec3]:
        """`feature` itself, or from a vertex the first edge that is square to `direction`, if any.

        A cylinder's is a line along its side. A shape with no edges has one of no length.
        """
        back, vertex = self._mat.transpose(), feature.corners[0]
        local, point, is_vertex = (
            back @ direction,
            back @ (vertex.pos - self.pos),
            feature.size < 2.0,
        )

        def along(axis: Vec3, point: Vec3) -> tuple[Vec3, Vec3]:
            return self._placed(point), self._placed(point - axis * (2.0 * point.dot(axis)))

        def of_box() -> tuple[Vec3, Vec3]:
            axis = where(absolute(local.x) < SQUARE, X, where(absolute(local.y) < SQUARE, Y, Z))
            return where(is_vertex, along(axis, point), feature.edge)

        def of_mesh() -> tuple[Vec3, Vec3]:
            unscaled = HullVertex(point * (1.0 / maximum(self._form.size.x, TINY)), vertex.id)
            find = partial(self._solids.hulls.across, unscaled, local)
            end = self._of_mesh(find, Vec3(), wanted & is_vertex).times(self._form.size)
            return where(is_vertex, (vertex.pos, self._placed(end)), feature.edge)

        cases = {
            CAPSULE: lambda: along(Z, self._form.size),
            CYLINDER: lambda: along(Z, self._on_rim(local)),
            BOX: of_box,
            MESH: of_mesh,
        }
        return self._by_kind(cases, (Vec3(), Vec3()))

    def _placed(self, point: Vec3) -> Vec3:
        return self.pos + self._mat @ point

    def _on_rim(self, local: Vec3) -> Vec3:
        spoke = Vec3(local.x, local.y).unit()
        return Vec3(spoke.x, spoke.y, sign(local.z)).times(self._form.size)
