"""Convex shapes as the collider sees them: by their support points, faces and edges.

A shape is a core, grown by a radius. A sphere's core is a point and a capsule's a segment, so both
are boxes with some sizes zero. The type may differ between lanes, and only the types that the
model has are compiled.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import TypeVar

import numpy as np

from gpusim.codegen import Cell, Mask, Scalar, SharedTable, absolute, when, where
from gpusim.physics.algebra import Mat3, Vec3, X, Y, Z, sign
from gpusim.physics.collision.contact import BOX, CAPSULE, CYLINDER, ELLIPSOID, MESH, SPHERE
from gpusim.physics.collision.convex.hulls import Hull, Hulls, HullVertex, Span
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
class _Form:
    kind: Scalar
    size: Vec3  # of the core, by which outlines are scaled
    radius: Scalar
    hull: Hull
    centre: Vec3  # of its bounding box
    bounds: Vec3
    scale: Scalar  # of a mesh. A `HullVertex` isn't scaled.


def _unit_outlines() -> np.ndarray:
    """A cube's faces, in the order +x, -x, +y and so on, and then a cylinder's top and bottom."""
    square = np.array([[1, 1, 1], [1, -1, 1], [1, -1, -1], [1, 1, -1]])
    angles = 2 * np.pi * np.arange(_RIM_CORNERS) / _RIM_CORNERS
    cap = np.column_stack([np.cos(angles), np.sin(angles), np.ones(_RIM_CORNERS)])
    fronts = [*(np.roll(square, axis, axis=1) for axis in range(3)), cap]
    return np.vstack([face for front in fronts for face in (front, -front[::-1])])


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
    return _Form(float(kind), core, radius, hull, *m.geom_box(geom), scale)


class Solid:
    """One geom in each lane. The methods work in the lanes of `wanted`."""

    def __init__(self, solids: Solids, form: _Form, pos: Vec3, mat: Mat3) -> None:
        self._solids, self._form, self.pos, self._mat = solids, form, pos, mat
        self.radius = form.radius
        self.box = Shape(pos + mat @ form.centre, mat, form.bounds)
        self.smooth = self._is(ELLIPSOID)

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

    def support(self, direction: Vec3, wanted: Mask) -> Vec3:
        """The point of the core that lies furthest along `direction`."""
        local, size = self._mat.transpose() @ direction, self._form.size
        cases = {
            ELLIPSOID: lambda: local.times(size).unit().times(size),
            CYLINDER: lambda: self._on_rim(local),
            MESH: lambda: self.vertex(direction, wanted).pos * self._form.scale,
        }
        return self._placed(self._by_kind(cases, self._box_corner(local)))

    def vertex(self, direction: Vec3, wanted: Mask) -> HullVertex:
        """A mesh's support point, in its own frame. `face` and `edge` search around it."""
        local, hulls = self._mat.transpose() @ direction, self._solids.hulls
        return self._of_mesh(partial(hulls.support, self._form.hull, local), HullVertex(), wanted)

    def face(self, vertex: HullVertex, direction: Vec3, point: Vec3, wanted: Mask) -> Face:
        """The face at `point` that looks most nearly along `direction`."""
        local, hulls = self._mat.transpose() @ direction, self._solids.hulls
        start = float(len(hulls.outlines))

        def end(axis: Vec3, first: float, count: float) -> Face:
            back = local.dot(axis) < 0.0
            own = Span(start + where(back, first + count, first), count)
            return Face(axis * sign(local.dot(axis)), own)

        def of_box() -> Face:
            faces = [end(axis, 8.0 * k, 4.0) for k, axis in enumerate((X, Y, Z))]
            return reduce(
                lambda a, b: where(b.normal.dot(local) > a.normal.dot(local), b, a), faces
            )

        def of_mesh(wanted: Mask) -> Face:
            on_hull = (self._mat.transpose() @ (point - self.pos)) * (1.0 / self._form.scale)
            corner = hulls.facing(vertex, local, on_hull, wanted)
            return Face(corner.normal, corner.outline)

        cases = {
            BOX: of_box,
            CYLINDER: lambda: end(Z, 24.0, float(_RIM_CORNERS)),
            MESH: lambda: self._of_mesh(of_mesh, Face(), wanted),
        }
        found = self._by_kind(cases, Face())
        return Face(self._mat @ found.normal, found.outline)

    def corner(self, row: Scalar) -> Vec3:
        """Of a face's outline."""
        return self._placed(self._solids.outlines.gather(row).times(self._form.size))

    def edge(self, vertex: HullVertex, direction: Vec3, wanted: Mask) -> tuple[Vec3, Vec3]:
        """The edge at the support point that is most nearly square to `direction`.

        A cylinder's is a line along its side. A shape with no edges has one of no length.
        """
        local, hulls = self._mat.transpose() @ direction, self._solids.hulls

        def along(axis: Vec3, point: Vec3) -> tuple[Vec3, Vec3]:
            return point, point - axis * (2.0 * point.dot(axis))

        def of_box() -> tuple[Vec3, Vec3]:
            tilts = [(absolute(local.dot(axis)), axis) for axis in (X, Y, Z)]
            flattest = reduce(lambda a, b: where(b[0] < a[0], b, a), tilts)[1]
            return along(flattest, self._box_corner(local))

        def far_end(wanted: Mask) -> Vec3:
            return hulls.across(vertex, local, wanted) * self._form.scale

        cases = {
            CAPSULE: lambda: along(Z, self._form.size),
            CYLINDER: lambda: along(Z, self._on_rim(local)),
            BOX: of_box,
            MESH: lambda: (vertex.pos * self._form.scale, self._of_mesh(far_end, Vec3(), wanted)),
        }
        start, end = self._by_kind(cases, (Vec3(), Vec3()))
        return self._placed(start), self._placed(end)

    def _placed(self, point: Vec3) -> Vec3:
        return self.pos + self._mat @ point

    def _box_corner(self, local: Vec3) -> Vec3:
        return Vec3(*map(sign, local)).times(self._form.size)

    def _on_rim(self, local: Vec3) -> Vec3:
        spoke = Vec3(local.x, local.y).unit()
        return Vec3(spoke.x, spoke.y, sign(local.z)).times(self._form.size)
