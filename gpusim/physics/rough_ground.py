"""Geoms against a height field, approximated by balls and points.

A geom's tips are those it would have on a plane with the slope that is under its centre, and each
is tested against the field. One more contact, at the deepest point of the geom's skin, stands for
a stair's edge or a bump between the tips. On even ground the contacts are those of a plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from gpusim.codegen import Cell, Index, Mask, Scalar, Table, loop, minimum, when, where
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
from gpusim.physics.heightfield import FAR, SAME_DEPTH, HeightField, Hit, Window
from gpusim.physics.hull import HULL_TIPS, Hulls, Span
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


def most_contacts(kind: int) -> int:
    """Two for each ball, one for each other tip, and one for the skin."""
    special = {SPHERE: 2, CAPSULE: 5, BOX: len(_BOX_CORNERS) + 1, MESH: HULL_TIPS + 1}
    return special.get(kind) or TIPS[kind][1] + 1


def on_height_field(tree: Tree, pairs: list[Pair]) -> Iterator[Contact]:
    """The `pairs` all have one field, and geoms of one type."""
    m, geoms = tree.m, [pair.geom2 for pair in pairs]
    field, kind = m.height_field(pairs[0].geom1), m.geom_type[geoms[0]]
    frames = link_frames(tree, geoms)
    hulls = Hulls(m, [m.geom_dataid[geom] for geom in geoms if kind == MESH])
    candidates, points = _candidates(tree, field, pairs, hulls)
    skins = Table(points)

    for c in Table(candidates):
        origin, pos, mat = frames[c.geom.link]
        shape, margin = placed(c.geom.shape, pos, mat), c.surface.margin
        tilt = Vec3(*map(abs, c.geom.shape.mat.transpose() @ (mat.transpose() @ field.up)))
        drop = minimum(tilt.dot(c.box), c.geom.rbound) + margin
        near = field.within(origin + shape.pos, drop, c.window)
        for _ in when(near):
            deepest_tip = Cell[Scalar](FAR)
            tips = _tips(kind, shape, field.normal_under(origin + shape.pos), hulls, c.hull)
            for tip in Table(tips):
                wanted = near & tip.valid
                hits = field.touch(origin + tip.centre, tip.radius, margin, c.tip_window, wanted)
                deepest_tip.value = minimum(deepest_tip.value, hits[0].dist)
                for hit in Table(hits):
                    yield from _contact(c, tip, hit, True)
            if points:
                deepest = Cell((Hit(), Vec3()))
                radius = tips[0].radius
                for index in loop(c.points, start=c.first_point):
                    centre = shape.pos + shape.mat @ skins[index]
                    hit = field.touch(origin + centre, radius, margin, c.tip_window, near)[0]
                    deeper = hit.dist < deepest.value[0].dist
                    deepest.value = where(deeper, (hit, centre), deepest.value)
                hit, centre = deepest.value
                pokes_in = hit.dist < deepest_tip.value - SAME_DEPTH
                yield from _contact(c, Tip(centre, radius), hit, pokes_in)


def _candidates(
    tree: Tree, field: HeightField, pairs: list[Pair], hulls: Hulls
) -> tuple[list[_Candidate], list[Vec3]]:
    """A record for each pair, and the points of all their skins."""
    m = tree.m
    candidates, points = [], list[Vec3]()
    for pair in pairs:
        geom, surface = pair.geom2, material(m, pair)
        kind, own = m.geom_type[geom], skin(m, geom, field.cell_size)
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


def _contact(c: _Candidate, tip: Tip, hit: Hit, valid: Mask) -> Iterator[Contact]:
    touching = valid & (hit.dist < c.surface.margin)
    for _ in when(touching):
        midway = tip.centre - hit.normal * (tip.radius + 0.5 * hit.dist)
        yield Contact(touching, hit.dist, midway, contact_frame(hit.normal), c.surface, c.geom)
