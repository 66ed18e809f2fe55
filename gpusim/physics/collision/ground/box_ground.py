"""Geoms against a field of boxes: exactly where there is a collider, and otherwise by points."""

from collections.abc import Iterator
from functools import partial

from gpusim.codegen import Cell, Mask, Scalar, Table, when, where
from gpusim.physics.algebra import Vec3, Z
from gpusim.physics.collision.colliders import COLLIDERS
from gpusim.physics.collision.contact import (
    BOX,
    Contact,
    ground_contacts,
    link_frames,
    link_geom,
    placed,
)
from gpusim.physics.collision.ground.box_field import BoxField
from gpusim.physics.collision.ground.heightfield import Clearance
from gpusim.physics.collision.ground.point_contacts import MOST_CONTACTS, PointClouds
from gpusim.physics.collision.pairs import Pair, material
from gpusim.physics.collision.round_box import from_box
from gpusim.physics.collision.shapes import Shape
from gpusim.physics.collision.touch import FAR, Touch, deepest
from gpusim.physics.kinematics import Tree

_SKIN_SPACING = 0.04  # m


def most_box_contacts(kind: int) -> int:
    return 4 if kind < BOX and (kind, BOX) in COLLIDERS else MOST_CONTACTS


def on_box_field(tree: Tree, pairs: list[Pair]) -> Iterator[Contact]:
    """The `pairs` all have one field, and geoms of one type."""
    m, geoms = tree.m, [pair.geom2 for pair in pairs]
    kind, frames = m.geom_type[geoms[0]], link_frames(tree, geoms)
    field = BoxField([link_geom(m, box).shape for box in m.box_fields[pairs[0].geom1]])
    rows = [(link_geom(m, pair.geom2), material(m, pair)) for pair in pairs]
    grid = field.grid(max(geom.rbound + surface.margin for geom, surface in rows))  # type: ignore[arg-type]
    collider = COLLIDERS.get((kind, BOX))
    clouds = PointClouds(m, [] if collider else geoms, _SKIN_SPACING)

    def touches(
        index: int, shape: Shape, box: Shape, margin: Scalar, near: Mask
    ) -> Iterator[Touch]:
        if collider:
            return (touch.flipped() for touch in collider.find(shape, box, margin, near))
        probe = partial(_probe, box)
        return clouds.touches(index, shape, probe(shape.pos, near), probe, margin, near)

    for index, (geom, surface) in Table(list(enumerate(rows))):
        origin, pos, mat = frames[geom.link]
        shape, margin = placed(geom.shape, pos, mat), surface.margin
        kept = Cell([Touch()] * most_box_contacts(kind))
        for found, wanted in field.under(grid, origin + shape.pos, geom.reach(shape, Z) + margin):
            box = Shape(found.pos - origin, found.mat, found.size)
            near = wanted & (_probe(box, shape.pos, True).dist < geom.rbound + margin)
            for _ in when(near):
                for touch in touches(index, shape, box, margin, near):
                    touching = near & (touch.dist < margin)
                    for _ in when(touching):
                        kept.value = deepest(kept.value, where(touching, touch, Touch()))
        yield from ground_contacts(kept, geom, surface)


def _probe(box: Shape, point: Vec3, wanted: Mask) -> Clearance:
    dist, out = from_box(box.size, box.mat.transpose() @ (point - box.pos))
    return Clearance(where(wanted, dist, FAR), box.mat @ out)
