"""Geoms against a height field, approximated by balls and points.

A sphere is exact. A capsule is its two end balls, and the deepest ball between them, which stands
for a stair's edge or a bump. Other geoms are points. Even ground gives the contacts of a plane.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gpusim.codegen import Cell, Index, Mask, Scalar, Table, loop, minimum, when, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.contact import (
    CAPSULE,
    SPHERE,
    Contact,
    Geom,
    ground_contacts,
    link_frames,
    link_geom,
    placed,
)
from gpusim.physics.collision.ground.heightfield import (
    SAME_DEPTH,
    CellWindow,
    Clearance,
    HeightField,
)
from gpusim.physics.collision.ground.point_contacts import MOST_CONTACTS, PointClouds
from gpusim.physics.collision.ground.skin import skin
from gpusim.physics.collision.pairs import Material, Pair, material
from gpusim.physics.collision.shapes import TIPS, Shape
from gpusim.physics.collision.touch import FAR, Touch, deepest
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model

_ROUND = {SPHERE: 2, CAPSULE: 3}


@dataclass(frozen=True)
class _Candidate:
    index: Index
    geom: Geom
    surface: Material
    window: CellWindow  # for the whole geom
    tip_window: CellWindow
    first_ball: Index  # of those along a capsule
    balls: Index


def most_contacts(kind: int) -> int:
    return _ROUND.get(kind, MOST_CONTACTS)


def on_height_field(tree: Tree, pairs: list[Pair]) -> Iterator[Contact]:
    """The `pairs` all have one field, and geoms of one type."""
    m, geoms = tree.m, [pair.geom2 for pair in pairs]
    field, kind = _height_field(m, pairs[0].geom1), m.geom_type[geoms[0]]
    frames = link_frames(tree, geoms)
    candidates, centres = _candidates(tree, field, pairs)
    balls = Table(centres)
    clouds = PointClouds(m, [] if kind in _ROUND else geoms, field.cell_size)

    for c in Table(candidates):
        origin, pos, mat = frames[c.geom.link]
        shape, margin = placed(c.geom.shape, pos, mat), c.surface.margin
        near = field.within(origin + shape.pos, c.geom.reach(shape, field.up) + margin, c.window)
        for _ in when(near):
            kept, probe = Cell([Touch()] * most_contacts(kind)), _Probe(field, c, origin)
            if kind in _ROUND:
                for tip in Table(TIPS[kind][0](shape, field.up)):
                    for touch in probe.ball(tip.centre, tip.radius, near):
                        kept.value = deepest(kept.value, touch)
            else:
                plane = field.plane_under(origin + shape.pos)
                for touch in clouds.touches(c.index, shape, plane, probe.point, margin, near):
                    for _ in when(touch.dist < margin):
                        kept.value = deepest(kept.value, touch)
            if kind == CAPSULE:
                bound = kept.value[0].dist - SAME_DEPTH
                kept.value = deepest(kept.value, probe.along(balls, shape, bound, near))
            yield from ground_contacts(kept, c.geom, c.surface)


def _height_field(m: Model, geom: int) -> HeightField:
    """One for all the loops that test it, as each would bring a copy of the map."""
    if (HeightField, geom) not in m.memo:
        m.memo[HeightField, geom] = HeightField(m.mj, geom, m.geom_pose(geom))
    return m.memo[HeightField, geom]


@dataclass(frozen=True)
class _Probe:
    """Tests parts of one geom, in the lanes where they are `wanted`."""

    field: HeightField
    candidate: _Candidate
    origin: Vec3

    def point(self, point: Vec3, wanted: Mask, reach: Scalar = 0.0) -> Clearance:
        c = self.candidate
        margin = c.surface.margin + reach
        return self.field.touch(self.origin + point, 0.0, margin, c.tip_window, wanted)[0]

    def ball(self, centre: Vec3, radius: Scalar, wanted: Mask) -> list[Touch]:
        c = self.candidate
        hits = self.field.touch(
            self.origin + centre, radius, c.surface.margin, c.tip_window, wanted
        )
        return [Touch(h.dist, centre - h.normal * (radius + 0.5 * h.dist), h.normal) for h in hits]

    def along(self, balls: Table[Vec3], capsule: Shape, bound: Scalar, wanted: Mask) -> Touch:
        """The deepest of the balls between a capsule's ends, if its distance is below `bound`.

        A ball costs far more than a point, so it is chosen by its centre.
        """
        c, radius = self.candidate, capsule.size.x
        lowest = Cell[tuple[Scalar, Vec3]]((FAR, Vec3()))
        for index in loop(c.balls, start=c.first_ball):
            centre = capsule.pos + capsule.mat @ balls[index]
            dist = self.point(centre, wanted, reach=radius).dist
            lowest.value = where(dist < lowest.value[0], (dist, centre), lowest.value)
        dist, centre = lowest.value
        touch = self.ball(centre, radius, dist - radius < minimum(bound, c.surface.margin))[0]
        return where(touch.dist < bound, touch, Touch())


def _candidates(
    tree: Tree, field: HeightField, pairs: list[Pair]
) -> tuple[list[_Candidate], list[Vec3]]:
    """A record for each pair, and the centres of the balls along all their capsules."""
    m = tree.m
    candidates, centres = [], list[Vec3]()
    for index, pair in enumerate(pairs):
        geom, surface = pair.geom2, material(m, pair)
        own = skin(m, geom, field.cell_size) if m.geom_type[geom] == CAPSULE else []
        assert isinstance(surface.margin, float)  # never differs between envs
        radius = m.geom_size[geom][0] if m.geom_type[geom] in _ROUND else 0.0
        whole, tip = (field.window(r + surface.margin) for r in (m.geom_rbound[geom], radius))
        record = link_geom(m, geom), surface, whole, tip, len(centres), len(own)
        candidates.append(_Candidate(index, *record))
        centres += own
    return candidates, centres
