"""Boxes, cylinders, ellipsoids and meshes against uneven ground, approximated by points.

A geom's tips are those it would have on the plane under its centre. Where the ground is that plane,
they are its contacts. Elsewhere each eighth of its skin adds one: the mean of the points that
touch, weighted by their depth. Unlike the deepest point that never jumps, so the geom can rest.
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
    negate,
    when,
    where,
)
from gpusim.physics.algebra import TINY, Vec3
from gpusim.physics.contact import BOX, MESH
from gpusim.physics.heightfield import Hit
from gpusim.physics.hull import Hulls, Span
from gpusim.physics.model import Model
from gpusim.physics.shapes import TIPS, Shape, Tip
from gpusim.physics.skin import skin
from gpusim.physics.touch import FAR, Touch

MOST_CONTACTS = 8
_OCTANTS = [Vec3(*signs) for signs in product((-1.0, 1.0), repeat=3)]
_EVEN = 1e-4  # m: ground that keeps this near to a plane is that plane

Probe = Callable[[Vec3, Mask], Hit]  # a point's distance from the ground, in the lanes that ask


@dataclass(frozen=True)
class _Cloud:
    hull: Span
    patches: tuple[tuple[Index, Index], ...]  # the first point of each, and how many it has


class PointClouds:
    """The skins of several geoms of one type, in shared tables so that one loop serves them all."""

    def __init__(self, m: Model, geoms: list[int], spacing: float) -> None:
        self._kind = kind = m.geom_type[geoms[0]] if geoms else None
        self._hulls = Hulls(m, [m.geom_dataid[geom] for geom in geoms if kind == MESH])
        clouds, points = [], list[Vec3]()
        for geom in geoms:
            own, patches = skin(m, geom, spacing), []
            for signs in _OCTANTS:  # a point on a border is in both, which keeps the symmetry
                patch = [point for point in own if min(point.times(signs)) > -1e-9]  # type: ignore[type-var]
                patches.append((len(points), len(patch)))
                points += patch
            hull = self._hulls.spans[m.geom_dataid[geom]] if kind == MESH else Span(0, 0, 0)
            clouds.append(_Cloud(hull, tuple(patches)))
        self._clouds, self._points = Table(clouds), Table(points)

    def touches(
        self, index: Index, shape: Shape, plane: Hit, probe: Probe, margin: Scalar, near: Mask
    ) -> Iterator[Touch]:
        """Of the geom at `index`. `plane` is the ground as seen from the centre of `shape`."""
        cloud, uneven = self._clouds[index], Cell[Mask](False)
        tips = self._tips(cloud, shape, plane.normal)
        found = Array.empty(Touch(), len(_OCTANTS) + len(tips))
        for k, (first, count) in Table(list(enumerate(cloud.patches))):
            sums = Cell[tuple[Scalar, Touch]]((0.0, Touch(0.0, Vec3(), Vec3())))
            for point in loop(count, start=first):
                offset = shape.mat @ self._points[point]
                hit = probe(shape.pos + offset, near)
                off_plane = absolute(hit.dist - plane.dist - plane.normal.dot(offset)) > _EVEN
                uneven.value |= off_plane & (hit.dist < FAR)
                depth = maximum(margin - hit.dist, 0.0)
                for _ in when(depth > 0.0):
                    sums.value = where(
                        depth > 0.0, _add(sums.value, depth, offset, hit), sums.value
                    )
            weight, total = sums.value
            share = 1.0 / maximum(weight, TINY)
            mean = Hit(where(weight > TINY, total.dist * share, FAR), (total.normal * share).unit())
            found[k] = _touch(shape.pos + total.pos * share, mean)

        patched = uneven.value
        for k in range(len(_OCTANTS)):
            found[k] = where(patched, found[k], Touch())
        # A mesh's tips jump from face to face, and its skin has every vertex.
        tipped = near & (negate(patched) if self._kind == MESH else True)
        for k, tip in Table(list(enumerate(tips, len(_OCTANTS)))):
            found[k] = _touch(tip.centre, probe(tip.centre, tipped & tip.valid))
        for k in loop(len(_OCTANTS) + len(tips)):
            yield found[k]

    def _tips(self, cloud: _Cloud, shape: Shape, up: Vec3) -> list[Tip]:
        if self._kind == BOX:  # on stairs, the slope under its centre says little about its corners
            return [Tip(shape.pos + shape.mat @ shape.size.times(signs)) for signs in _OCTANTS]
        if self._kind == MESH:
            return self._hulls.tips(cloud.hull, shape, up)
        return TIPS[self._kind][0](shape, up)  # type: ignore[index]


def _add(sums: tuple[Scalar, Touch], weight: Scalar, point: Vec3, hit: Hit) -> tuple[Scalar, Touch]:
    weights, total = sums
    dist, normal = total.dist + hit.dist * weight, total.normal + hit.normal * weight
    return weights + weight, Touch(dist, total.pos + point * weight, normal)


def _touch(point: Vec3, hit: Hit) -> Touch:
    return Touch(hit.dist, point - hit.normal * (0.5 * hit.dist), hit.normal)
