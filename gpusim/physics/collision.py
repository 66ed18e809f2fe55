"""Collision detection: run-time loops over the model's candidate pairs.

Pairs with the same geom types and contact dimension share a loop, so the size of the code
doesn't grow with the number of geoms. A bounding sphere rejects most pairs in a few operations.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpusim.codegen import Table, when, where
from gpusim.physics.algebra import TINY, Vec3, X
from gpusim.physics.contact import (
    CAPSULE,
    HFIELD,
    MESH,
    PLANE,
    SPHERE,
    Contact,
    link_frames,
    link_geom,
    placed,
)
from gpusim.physics.hull import HULL_TIPS, Hulls, Span
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model
from gpusim.physics.pairs import Pair, candidate_pairs, material
from gpusim.physics.rough_ground import most_contacts, on_height_field
from gpusim.physics.shapes import TIPS, Shape, capsule_frame, contact_frame, nearest_tips


@dataclass(frozen=True)
class PairGroup:
    """Pairs that one loop tests."""

    types: tuple[int, int]
    condim: int
    pairs: list[Pair]

    @property
    def on_ground(self) -> bool:
        return self.types[0] in (PLANE, HFIELD)

    @property
    def most_contacts(self) -> int:
        first, second = self.types
        if first == HFIELD:
            return len(self.pairs) * most_contacts(second)
        if first == PLANE:
            return len(self.pairs) * (HULL_TIPS if second == MESH else TIPS[second][1])
        return len(self.pairs) * (2 if first == CAPSULE else 1)

    def geoms(self) -> list[int]:
        """The geoms of the pairs, apart from the ground."""
        others = [] if self.on_ground else [pair.geom1 for pair in self.pairs]
        return sorted({*others, *(pair.geom2 for pair in self.pairs)})


def supported(first: int, second: int) -> bool:
    """Whether there is a collider for two geom types, the lower one first."""
    if first in (PLANE, HFIELD):
        return second == MESH or second in TIPS
    return {first, second} <= {SPHERE, CAPSULE}


def pair_groups(m: Model) -> list[PairGroup]:
    groups = defaultdict(list)
    for pair in candidate_pairs(m):
        types = m.geom_type[pair.geom1], m.geom_type[pair.geom2]
        field = pair.geom1 if types[0] == HFIELD else -1  # each has loops of its own
        groups[types, len(material(m, pair).friction) + 1, field].append(pair)
    return [PairGroup(*key[:2], pairs) for key, pairs in sorted(groups.items())]


def collide(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    """Yield from inside a branch that is taken only when some lane touches."""
    if group.types[0] == HFIELD:
        return on_height_field(tree, group.pairs)
    return (_on_plane if group.on_ground else _between_links)(tree, group)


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


def _between_links(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    m = tree.m

    def in_world(geom: int) -> tuple[Vec3, Shape]:
        link = m.link_of[m.geom_bodyid[geom]]
        pose = tree.pose[link]
        return tree.origin[link], placed(link_geom(m, geom).shape, pose.pos, pose.quat.matrix())

    shapes = Table({geom: in_world(geom) for geom in group.geoms()})
    rows = [(link_geom(m, p.geom1), link_geom(m, p.geom2), material(m, p)) for p in group.pairs]
    for other, geom, surface in Table(rows):
        (other_origin, a), (origin, b) = shapes[other.id], shapes[geom.id]
        offset = origin - other_origin
        a = Shape(a.pos - offset, a.mat, a.size)
        reach = other.rbound + geom.rbound + surface.margin
        near = (b.pos - a.pos).dot(b.pos - a.pos) < reach * reach
        for _ in when(near):
            tips = nearest_tips(a, b, group.types[0] == CAPSULE)
            apart, reach = (
                tips[0][1].centre - tips[0][0].centre,
                a.size.x + b.size.x + surface.margin,
            )
            close = near & (apart.dot(apart) < reach * reach)
            for _ in when(close):
                for tip_a, tip_b in Table(tips):
                    apart = tip_b.centre - tip_a.centre
                    dist = apart.norm() - tip_a.radius - tip_b.radius
                    touching = close & tip_a.valid & (dist < surface.margin)
                    for _ in when(touching):
                        normal = where(apart.norm() < TINY, X, apart.unit())
                        midway = tip_a.centre + normal * (tip_a.radius + 0.5 * dist)
                        frame = contact_frame(normal)
                        yield Contact(touching, dist, midway, frame, surface, geom, other, offset)
