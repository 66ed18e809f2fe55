"""Collision detection: run-time loops over the model's candidate pairs.

Pairs with the same geom types and contact dimension share a loop, so the size of the code
doesn't grow with the number of geoms. A bounding sphere rejects most pairs in a few operations.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import mujoco

from gpusim.codegen import Index, Mask, Scalar, Table, when, where
from gpusim.physics.algebra import TINY, Mat3, Pose, Quat, Vec3, X
from gpusim.physics.hull import HULL_TIPS, Hulls, Span
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model
from gpusim.physics.pairs import Material, Pair, candidate_pairs, material
from gpusim.physics.shapes import TIPS, Shape, capsule_frame, contact_frame, nearest_tips

PLANE, SPHERE, CAPSULE, MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "SPHERE", "CAPSULE", "MESH")
)


@dataclass(frozen=True)
class Geom:
    """A geom, placed in its link."""

    id: Index
    body: Index
    link: Index
    shape: Shape
    rbound: Scalar


@dataclass(frozen=True)
class Contact:
    """A contact in the lanes of `touching`. The normal points from `other` into `geom`."""

    touching: Mask
    dist: Scalar
    pos: Vec3  # from the origin of the geom's link
    frame: Mat3
    material: Material
    geom: Geom
    other: Geom | None = None  # None for the ground
    offset: Vec3 = Vec3()  # from the other link's origin to this one's


@dataclass(frozen=True)
class PairGroup:
    """Pairs that one loop tests."""

    types: tuple[int, int]
    condim: int
    pairs: list[Pair]

    @property
    def on_ground(self) -> bool:
        return self.types[0] == PLANE

    @property
    def most_contacts(self) -> int:
        first, second = self.types
        if self.on_ground:
            return len(self.pairs) * (HULL_TIPS if second == MESH else TIPS[second][1])
        return len(self.pairs) * (2 if first == CAPSULE else 1)

    def geoms(self) -> list[int]:
        """The geoms of the pairs, apart from the ground."""
        others = [] if self.on_ground else [pair.geom1 for pair in self.pairs]
        return sorted({*others, *(pair.geom2 for pair in self.pairs)})


def supported(first: int, second: int) -> bool:
    """Whether there is a collider for two geom types, the lower one first."""
    if first == PLANE:
        return second == MESH or second in TIPS
    return {first, second} <= {SPHERE, CAPSULE}


def pair_groups(m: Model) -> list[PairGroup]:
    groups = defaultdict(list)
    for pair in candidate_pairs(m):
        types = m.geom_type[pair.geom1], m.geom_type[pair.geom2]
        groups[types, len(material(m, pair).friction) + 1].append(pair)
    return [PairGroup(*key, pairs) for key, pairs in sorted(groups.items())]


def collide(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    """Yield from inside a branch that is taken only when some lane touches."""
    return (_on_ground if group.on_ground else _between_links)(tree, group)


def _geom(m: Model, geom: int) -> Geom:
    body = m.geom_bodyid[geom]
    pose = m.in_link(body) * Pose(Vec3(*m.geom_pos[geom]), Quat(*m.geom_quat[geom]))
    mat = Mat3(*(Vec3(*(round(x, 14) for x in axis)) for axis in pose.quat.matrix()))  # type: ignore[arg-type]
    radius, *rest = m.geom_size[geom]
    size = Vec3(radius) if m.geom_type[geom] == SPHERE else Vec3(radius, *rest)
    return Geom(geom, body, m.link_of[body], Shape(pose.pos, mat, size), m.geom_rbound[geom])


def _placed(shape: Shape, pos: Vec3, mat: Mat3) -> Shape:
    return Shape(pos + mat @ shape.pos, mat * shape.mat, shape.size)


def _on_ground(tree: Tree, group: PairGroup) -> Iterator[Contact]:
    m, kind = tree.m, group.types[1]
    links = sorted({m.link_of[m.geom_bodyid[geom]] for geom in group.geoms()})
    frames = Table(
        {k: (tree.origin[k], tree.pose[k].pos, tree.pose[k].quat.matrix()) for k in links}
    )
    hulls = Hulls(m, [m.geom_dataid[geom] for geom in group.geoms() if kind == MESH])

    def candidate(pair: Pair) -> tuple[Any, ...]:
        plane = _geom(m, pair.geom1).shape
        span = hulls.spans[m.geom_dataid[pair.geom2]] if kind == MESH else Span(0, 0, 0)
        level = plane.pos.dot(plane.mat.z)
        return contact_frame(plane.mat.z), level, _geom(m, pair.geom2), material(m, pair), span

    for frame, level, geom, surface, span in Table([candidate(pair) for pair in group.pairs]):
        up = frame.x
        origin, pos, mat = frames[geom.link]
        floor = level - up.dot(origin)
        height = up.dot(pos) + (mat.transpose() @ up).dot(geom.shape.pos) - floor
        near = height - geom.rbound < surface.margin
        for _ in when(near):
            shape = _placed(geom.shape, *frames[geom.link][1:])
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

    def placed(geom: int) -> tuple[Vec3, Shape]:
        link = m.link_of[m.geom_bodyid[geom]]
        pose = tree.pose[link]
        return tree.origin[link], _placed(_geom(m, geom).shape, pose.pos, pose.quat.matrix())

    shapes = Table({geom: placed(geom) for geom in group.geoms()})
    rows = [(_geom(m, p.geom1), _geom(m, p.geom2), material(m, p)) for p in group.pairs]
    for other, geom, surface in Table(rows):
        (other_origin, a), (origin, b) = shapes[other.id], shapes[geom.id]
        offset = origin - other_origin
        a = Shape(a.pos - offset, a.mat, a.size)
        reach = other.rbound + geom.rbound + surface.margin
        near = (b.pos - a.pos).dot(b.pos - a.pos) < reach * reach
        for _ in when(near):
            for tip_a, tip_b in Table(nearest_tips(a, b, group.types[0] == CAPSULE)):
                apart = tip_b.centre - tip_a.centre
                dist = apart.norm() - tip_a.radius - tip_b.radius
                touching = near & tip_a.valid & (dist < surface.margin)
                for _ in when(touching):
                    normal = where(apart.norm() < TINY, X, apart.unit())
                    midway = tip_a.centre + normal * (tip_a.radius + 0.5 * dist)
                    frame = contact_frame(normal)
                    yield Contact(touching, dist, midway, frame, surface, geom, other, offset)
