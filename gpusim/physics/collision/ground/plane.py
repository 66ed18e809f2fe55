"""Geoms against a fixed plane."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpusim.codegen import Table, when
from gpusim.physics.algebra import Mat3
from gpusim.physics.collision.contact import CAPSULE, MESH, Contact, link_frames, link_geom, placed
from gpusim.physics.collision.ground.hull import HULL_TIPS, HullTips
from gpusim.physics.collision.pairs import Pair, material
from gpusim.physics.collision.shapes import TIPS, capsule_frame, contact_frame
from gpusim.physics.kinematics import Tree


def most_plane_contacts(kind: int) -> int:
    return HULL_TIPS if kind == MESH else TIPS[kind][1]


def on_plane(tree: Tree, pairs: list[Pair]) -> Iterator[Contact]:
    """The `pairs` all have geoms of one type."""
    m, geoms = tree.m, [pair.geom2 for pair in pairs]
    kind, frames, meshes = m.geom_type[geoms[0]], link_frames(tree, geoms), HullTips(m, geoms)

    def candidate(pair: Pair) -> tuple[Any, ...]:
        plane, hull = link_geom(m, pair.geom1).shape, meshes.hulls[pair.geom2]
        level = plane.pos.dot(plane.mat.z)
        frame, geom = contact_frame(plane.mat.z), link_geom(m, pair.geom2)
        return frame, level, geom, material(m, pair), hull, m.geom_scale(pair.geom2)

    for frame, level, geom, surface, hull, scale in Table([candidate(pair) for pair in pairs]):
        up = frame.x
        origin, pos, mat = frames[geom.link]
        floor = level - up.dot(origin)
        height = up.dot(pos) + (mat.transpose() @ up).dot(geom.shape.pos) - floor
        near = height - geom.rbound < surface.margin
        for _ in when(near):
            shape = placed(geom.shape, *frames[geom.link][1:])
            if kind == MESH:  # finding its lowest vertex is worth another test
                near &= height - geom.reach(shape, up) < surface.margin
            for _ in when(near if kind == MESH else True):
                if kind == MESH:
                    scaled = replace(shape, mat=Mat3(*(axis * scale for axis in shape.mat)))
                    tips = meshes.tips(hull, scaled, up, near)
                else:
                    tips = TIPS[kind][0](shape, up)
                for tip in Table(tips):
                    dist = up.dot(tip.centre) - floor - tip.radius
                    touching = near & tip.valid & (dist < surface.margin)
                    for _ in when(touching):
                        midway = tip.centre - up * (tip.radius + 0.5 * dist)
                        turned = capsule_frame(up, shape.mat.z) if kind == CAPSULE else frame
                        yield Contact(touching, dist, midway, turned, surface, geom)
