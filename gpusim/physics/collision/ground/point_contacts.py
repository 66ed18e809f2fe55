"""Boxes, cylinders, ellipsoids and meshes against uneven ground, approximated by points.

A geom's tips are those it would have on the plane under its centre. Where the ground is that plane,
they are its contacts. Elsewhere each eighth of its skin adds one, at a weighted mean of its points
that touch. Unlike the deepest point that never jumps, so the geom can come to rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from gpusim.codegen import (
    Array,
    Cell,
    Index,
    Mask,
    Scalar,
    Table,
    absolute,
    loop,
    maximum,
    minimum,
    negate,
    sqrt,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Vec3
from gpusim.physics.collision.contact import BOX, CYLINDER, MESH
from gpusim.physics.collision.convex.hulls import Hull
from gpusim.physics.collision.ground.heightfield import Clearance
from gpusim.physics.collision.ground.hull import HullTips
from gpusim.physics.collision.ground.skin import skin
from gpusim.physics.collision.shapes import TIPS, Shape, Tip
from gpusim.physics.collision.touch import FAR, Touch
from gpusim.physics.model import Model

MOST_CONTACTS = 8
_OCTANTS = [Vec3(*signs) for signs in product((-1.0, 1.0), repeat=3)]
_EVEN = 1e-4  # m: ground that keeps this near to a plane is that plane
_ON_END = 0.8  # the cosine between a cylinder's axis and the ground's normal
_MOST_ADDED = 2e-3  # m by which a patch is deeper than its deepest point, lest it be shot out
_PER_CUBIC_MM = 1e9  # keeps powers of small depths within float32's range

# A point's distance from the ground, in the lanes that ask.
Probe = Callable[[Vec3, Mask], Clearance]


@dataclass(frozen=True)
class _Cloud:
    hull: Hull
    patches: tuple[tuple[Index, Index], ...]  # the first point of each, and how many it has


@dataclass(frozen=True)
class _Patch:
    """Sums over the points that touch, which act as one spring on the 4-norm of their depths.

    That has a potential, so it can't pump energy into a rocking geom, as a mean depth would.
    """

    deepest: Scalar = 0.0
    cubes: Scalar = 0.0
    fourth_powers: Scalar = 0.0
    pos: Vec3 = Vec3()  # this and the normal are weighted by the cubes
    normal: Vec3 = Vec3()

    def plus(self, depth: Scalar, point: Vec3, normal: Vec3) -> "_Patch":
        cube = depth * depth * depth * _PER_CUBIC_MM
        return _Patch(
            maximum(self.deepest, depth),
            self.cubes + cube,
            self.fourth_powers + cube * depth * _PER_CUBIC_MM,
            self.pos + point * cube,
            self.normal + normal * cube,
        )

    def touch(self, centre: Vec3, margin: Scalar) -> Touch:
        share = 1.0 / maximum(self.cubes, TINY)
        depth = self.cubes / maximum(sqrt(self.fourth_powers), TINY)
        dist = where(self.cubes > TINY, margin - minimum(depth, self.deepest + _MOST_ADDED), FAR)
        return _touch(centre + self.pos * share, Clearance(dist, (self.normal * share).unit()))


class PointClouds:
    """The skins of several geoms of one type, in shared tables so that one loop serves them all."""

    def __init__(self, m: Model, geoms: list[int], spacing: float) -> None:
        self._kind = m.geom_type[geoms[0]] if geoms else None
        self._meshes = HullTips(m, geoms)
        clouds, points = [], list[Vec3]()
        for geom in geoms:
            own, patches = skin(m, geom, min(spacing, 0.5 * m.geom_rbound[geom])), []
            for signs in _OCTANTS:  # a point on a border is in both, which keeps the symmetry
                patch = [point for point in own if min(point.times(signs)) > -1e-9]
                patches.append((len(points), len(patch)))
                points += patch
            clouds.append(_Cloud(self._meshes.hulls[geom], tuple(patches)))
        self._clouds, self._points = Table(clouds), Table(points)

    def touches(
        self, index: Index, shape: Shape, plane: Clearance, probe: Probe, margin: Scalar, near: Mask
    ) -> Iterator[Touch]:
        """Of the geom at `index`. `plane` is the ground as seen from the centre of `shape`."""
        cloud, uneven = self._clouds[index], Cell[Mask](False)
        tips = self._tips(cloud, shape, plane.normal, near)
        found = Array.empty(Touch(), len(_OCTANTS) + len(tips))
        for k, (first, count) in Table(list(enumerate(cloud.patches))):
            patch = Cell(_Patch())
            for point in loop(count, start=first):
                offset = shape.mat @ self._points[point]
                hit = probe(shape.pos + offset, near)
                expected = plane.dist + plane.normal.dot(offset)
                # A probe may give FAR for any point that is clear of the ground.
                known = (hit.dist < FAR) | (expected < margin - _EVEN)
                uneven.value |= known & (absolute(hit.dist - expected) > _EVEN)
                depth = maximum(margin - hit.dist, 0.0)
                for _ in when(depth > 0.0):
                    added = patch.value.plus(depth, offset, hit.normal)
                    patch.value = where(depth > 0.0, added, patch.value)
            found[k] = patch.value.touch(shape.pos, margin)

        patched = uneven.value
        for k in range(len(_OCTANTS)):
            found[k] = where(patched, found[k], Touch())
        # The tips of a mesh, or of a cylinder on its end, jump about as it rocks.
        on_end = self._kind == CYLINDER and absolute(shape.mat.z.dot(plane.normal)) > _ON_END
        tipped = near & negate(patched & (self._kind == MESH or on_end))
        for k, tip in Table(list(enumerate(tips, len(_OCTANTS)))):
            found[k] = _touch(tip.centre, probe(tip.centre, tipped & tip.valid))
        for slot in loop(len(_OCTANTS) + len(tips)):
            yield found[slot]

    def _tips(self, cloud: _Cloud, shape: Shape, up: Vec3, near: Mask) -> list[Tip]:
        if self._kind == BOX:  # on stairs, the slope under its centre says little about its corners
            return [Tip(shape.pos + shape.mat @ shape.size.times(signs)) for signs in _OCTANTS]
        if self._kind == MESH:
            return self._meshes.tips(cloud.hull, shape, up, near)
        return TIPS[self._kind][0](shape, up)  # type: ignore[index]


def _touch(point: Vec3, hit: Clearance) -> Touch:
    return Touch(hit.dist, point - hit.normal * (0.5 * hit.dist), hit.normal)
