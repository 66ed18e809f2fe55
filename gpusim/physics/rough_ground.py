"""Geoms against a height field, approximated by balls and points.

A geom's tips are those it would have on a plane with the slope that is under its centre, and each
is tested against the field. One more contact, at the deepest point of the geom's skin, stands for
a stair's edge or a bump between the tips. The deepest few are kept. On even ground they are the
contacts of a plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from gpusim.codegen import (
    Cell,
    Index,
    Mask,
    Scalar,
    Table,
    absolute,
    is_zero,
    loop,
    minimum,
    when,
    where,
)
from gpusim.physics.algebra import Vec3
from gpusim.physics.contact import (
    BOX,
    CAPSULE,
    MESH,
    SPHERE,
    Contact,
    Geom,
    link_frames,
    link_geom,
    placed,
)
from gpusim.physics.heightfield import SAME_DEPTH, HeightField, Hit, Window
from gpusim.physics.hull import Hulls, Span
from gpusim.physics.kinematics import Tree
from gpusim.physics.pairs import Material, Pair, material
from gpusim.physics.shapes import TIPS, Shape, Tip, contact_frame
from gpusim.physics.skin import skin

_BOX_CORNERS = [Vec3(*signs) for signs in product((-1.0, 1.0), repeat=3)]


@dataclass(frozen=True)
class _Candidate:
    geom: Geom
    surface: Material
    box: Vec3  # half-sizes that hold the geom
    window: Window  # for the whole geom
    tip_window: Window
    hull: Span
    first_point: Index  # of its skin
    points: Index


@dataclass(frozen=True)
class _Touch:
    hit: Hit
    centre: Vec3  # of the ball or point that touches


_NO_TOUCH = _Touch(Hit(), Vec3())


def most_contacts(kind: int) -> int:
    return {SPHERE: 2, CAPSULE: 3}.get(kind, 4)


def on_height_field(tree: Tree, pairs: list[Pair]) -> Iterator[Contact]:
    """The `pairs` all have one field, and geoms of one type."""
    m, geoms = tree.m, [pair.geom2 for pair in pairs]
    field, kind = m.height_field(pairs[0].geom1), m.geom_type[geoms[0]]
    frames = link_frames(tree, geoms)
    hulls = Hulls(m, [m.geom_dataid[geom] for geom in geoms if kind == MESH])
    candidates, points = _candidates(tree, field, pairs, hulls)
    skins = Table(points) if points else None

    for c in Table(candidates):
        origin, pos, mat = frames[c.geom.link]
        shape = placed(c.geom.shape, pos, mat)
        tilt = Vec3(*map(absolute, shape.mat.transpose() @ field.up))
        drop = minimum(tilt.dot(c.box), c.geom.rbound) + c.surface.margin
        near = field.within(origin + shape.pos, drop, c.window)
        for _ in when(near):
            tips = _tips(kind, shape, field.normal_under(origin + shape.pos), hulls, c.hull)
            radius, probe = tips[0].radius, _Probe(field, c, origin, near)
            kept = Cell([_NO_TOUCH] * most_contacts(kind))
            for tip in Table(tips):
                kept.value = _deepest(kept.value, probe.touches(tip))
            if skins is not None:
                bound = kept.value[0].hit.dist - SAME_DEPTH
                kept.value = _deepest(kept.value, [probe.skin(skins, shape, radius, bound)])
            for touch in Table(kept.value):
                dist, normal = touch.hit.dist, touch.hit.normal
                touching = dist < c.surface.margin
                for _ in when(touching):
                    midway = touch.centre - normal * (radius + 0.5 * dist)
                    yield Contact(touching, dist, midway, contact_frame(normal), c.surface, c.geom)


@dataclass(frozen=True)
class _Probe:
    """Tests parts of one geom, in the lanes where it is `near` the ground."""

    field: HeightField
    candidate: _Candidate
    origin: Vec3
    near: Mask

    def touches(self, tip: Tip, reach: Scalar = 0.0) -> list[_Touch]:
        centre, margin = self.origin + tip.centre, self.candidate.surface.margin + reach
        window, wanted = self.candidate.tip_window, self.near & tip.valid
        hits = self.field.touch(centre, tip.radius, margin, window, wanted)
        return [_Touch(hit, tip.centre) for hit in hits]

    def skin(self, skins: Table[Vec3], shape: Shape, radius: Scalar, bound: Scalar) -> _Touch:
        """The skin's deepest contact, if its distance is below `bound`.

        A ball costs far more than a point, so it is chosen by its centre.
        """
        c, lowest = self.candidate, Cell([_NO_TOUCH])
        for index in loop(c.points, start=c.first_point):
            point = Tip(shape.pos + shape.mat @ skins[index])
            lowest.value = _deepest(lowest.value, self.touches(point, reach=radius))
        touch = lowest.value[0]
        if not is_zero(radius):
            promising = touch.hit.dist - radius < minimum(bound, c.surface.margin)
            touch = self.touches(Tip(touch.centre, radius, promising))[0]
        return where(touch.hit.dist < bound, touch, _NO_TOUCH)


def _deepest(kept: list[_Touch], new: list[_Touch]) -> list[_Touch]:
    """Insertion into a sorted list of fixed length.

    Lanes then fill the same few entries of the solver's list, whichever tips touch in each.
    """
    kept = list(kept)
    for touch in new:
        for k, held in enumerate(kept):
            kept[k], touch = where(touch.hit.dist < held.hit.dist, (touch, held), (held, touch))
    return kept


def _candidates(
    tree: Tree, field: HeightField, pairs: list[Pair], hulls: Hulls
) -> tuple[list[_Candidate], list[Vec3]]:
    """A record for each pair, and the points of all their skins."""
    m = tree.m
    candidates, points = [], list[Vec3]()
    for pair in pairs:
        geom, surface = pair.geom2, material(m, pair)
        kind, own = m.geom_type[geom], skin(m, geom, field.cell_size)
        assert isinstance(surface.margin, float)  # never differs between envs
        radius = m.geom_size[geom][0] if kind in (SPHERE, CAPSULE) else 0.0
        candidates.append(
            _Candidate(
                link_geom(m, geom),
                surface,
                Vec3(*np.abs(m.geom_aabb[geom]).reshape(2, 3).sum(axis=0).tolist()),
                field.window(m.geom_rbound[geom] + surface.margin),
                field.window(radius + surface.margin),
                hulls.spans[m.geom_dataid[geom]] if kind == MESH else Span(0, 0, 0),
                len(points),
                len(own),
            )
        )
        points += own
    return candidates, points


def _tips(kind: int, shape: Shape, up: Vec3, hulls: Hulls, span: Span) -> list[Tip]:
    if kind == BOX:  # on stairs, the slope under its centre says little about its corners
        return [Tip(shape.pos + shape.mat @ shape.size.times(signs)) for signs in _BOX_CORNERS]
    return hulls.tips(span, shape, up) if kind == MESH else TIPS[kind][0](shape, up)
