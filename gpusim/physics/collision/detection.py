"""Collision detection: run-time loops over the model's candidate pairs.

Pairs with the same geom types and contact dimension share a loop, so the size of the code
doesn't grow with the number of geoms. A bounding sphere rejects most pairs in a few operations.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpusim.codegen import Table, when, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.collision.colliders import COLLIDERS
from gpusim.physics.collision.contact import (
    CAPSULE,
    HFIELD,
    MESH,
    PLANE,
    Contact,
    link_frames,
    link_geom,
    placed,
)
from gpusim.physics.collision.ground.box_ground import most_box_contacts, on_box_field
from gpusim.physics.collision.ground.hull import HULL_TIPS, Hulls, Span
from gpusim.physics.collision.ground.rough_ground import most_contacts, on_height_field
from gpusim.physics.collision.pairs import Pair, candidate_pairs, material
from gpusim.physics.collision.shapes import TIPS, Shape, capsule_frame, contact_frame
from gpusim.physics.collision.sources import GROUND, contact_sources
from gpusim.physics.collision.touch import Touch
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import BOX_FIELD, Model

GROUNDS = (BOX_FIELD, PLANE, HFIELD)  # the types that every convex geom can touch


@dataclass(frozen=True)
class PairGroup:
    """Pairs that one loop tests."""

    types: tuple[int, int]
    condim: int
    fixed: tuple[bool, bool]  # whether the first geom, or the second, is part of the ground
    pairs: list[Pair]

    @property
    def on_ground(self) -> bool:
        return any(self.fixed)

    @property
    def most_contacts(self) -> int:
        first, second = self.types
        if first == PLANE:
            return len(self.pairs) * (HULL_TIPS if second == MESH else TIPS[second][1])
        if first in GROUNDS:
            return len(self.pairs) * (most_contacts if first == HFIELD else most_box_contacts)(
                second
            )
        return len(self.pairs) * COLLIDERS[self.types].most_contacts

    def geoms(self) -> list[int]:
        """The geoms of the pairs, apart from the ground."""
        both = [(pair.geom1, pair.geom2) for pair in self.pairs]
        return sorted({geoms[side] for geoms in both for side in (0, 1) if not self.fixed[side]})


def supported(first: int, second: int) -> bool:
    """Whether there is a collider for two geom types, the lower one first."""
    if first in GROUNDS:
        return second == MESH or second in TIPS
    return (first, second) in COLLIDERS


def pair_groups(m: Model) -> list[PairGroup]:
    groups, sources = defaultdict(list), contact_sources(m.mj)
    for pair in candidate_pairs(m):
        types = m.collision_type(pair.geom1), m.collision_type(pair.geom2)
        a, b = m.geom_bodyid[pair.geom1], m.geom_bodyid[pair.geom2]
        fixed = types[0] in GROUNDS or bool(sources[b, a] == GROUND), bool(sources[a, b] == GROUND)
        field = pair.geom1 if types[0] in (HFIELD, BOX_FIELD) else -1  # each has loops of its own
        groups[types, len(material(m, pair).friction) + 1, fixed, field].append(pair)
    return [PairGroup(*key[:3], pairs) for key, pairs in sorted(groups.items())]


def collide(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    """Yield from inside a branch that is taken only when some lane touches."""
    if group.types[0] in (HFIELD, BOX_FIELD):
        return (on_height_field if group.types[0] == HFIELD else on_box_field)(tree, group.pairs)
    return (_on_plane if group.types[0] == PLANE else _between_geoms)(tree, group)


def _on_plane(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    m, kind = tree.m, group.types[1]
    frames = link_frames(tree, group.geoms())
    hulls = Hulls(m, [m.geom_dataid[geom] for geom in group.geoms() if kind == MESH])

    def candidate(pair: Pair) -> tuple[Any, ...]:
        plane = link_geom(m, pair.geom1).shape
        span = hulls.spans[m.geom_dataid[pair.geom2]] if kind == MESH else Span(0, 0, 0)
        level = plane.pos.dot(plane.mat.z)
        return contact_frame(plane.mat.z), level, link_geom(m, pair.geom2), material(m, pair), span

    for frame, level, geom, surface, span in Table([candidate(pair) for pair in group.pairs]):
        up = frame.x
        origin, pos, mat = frames[geom.link]
        floor = level - up.dot(origin)
        height = up.dot(pos) + (mat.transpose() @ up).dot(geom.shape.pos) - floor
        near = height - geom.rbound < surface.margin
        for _ in when(near):
            shape = placed(geom.shape, *frames[geom.link][1:])
            tips = hulls.tips(span, shape, up) if kind == MESH else TIPS[kind][0](shape, up)
            for tip in Table(tips):
                dist = up.dot(tip.centre) - floor - tip.radius
                touching = near & tip.valid & (dist < surface.margin)
                for _ in when(touching):
                    midway = tip.centre - up * (tip.radius + 0.5 * dist)
                    turned = capsule_frame(up, shape.mat.z) if kind == CAPSULE else frame
                    yield Contact(touching, dist, midway, turned, surface, geom)


def _between_geoms(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    m, find, swapped = tree.m, COLLIDERS[group.types].find, group.fixed[1]

    def in_world(geom: int) -> tuple[Vec3, Shape]:
        link = m.link_of[m.geom_bodyid[geom]]
        pose = tree.pose[link]
        return tree.origin[link], placed(link_geom(m, geom).shape, pose.pos, pose.quat.matrix())

    # Each pair as the geom that pushes, which may be the ground, and the geom that is pushed.
    ends = [(p.geom2, p.geom1) if swapped else (p.geom1, p.geom2) for p in group.pairs]
    shapes = Table({geom: in_world(geom) for geom in sorted(set().union(*ends))})
    rows = [
        (link_geom(m, first), link_geom(m, second), material(m, pair))
        for (first, second), pair in zip(ends, group.pairs, strict=True)
    ]
    for other, geom, surface in Table(rows):
        (other_origin, a), (origin, b) = shapes[other.id], shapes[geom.id]
        offset = origin - other_origin
        a = Shape(a.pos - offset, a.mat, a.size)
        reach = other.rbound + geom.rbound + surface.margin
        near = (b.pos - a.pos).dot(b.pos - a.pos) < reach * reach
        for _ in when(near):
            for found in find(b if swapped else a, a if swapped else b, surface.margin, near):
                touching = near & (found.dist < surface.margin)
                for _ in when(touching):
                    touch = where(touching, found.flipped() if swapped else found, Touch())
                    frame, pusher = contact_frame(touch.normal), None if group.on_ground else other
                    yield Contact(
                        touching, touch.dist, touch.pos, frame, surface, geom, pusher, offset
                    )
