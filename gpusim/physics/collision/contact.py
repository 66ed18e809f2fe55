"""Geoms as the colliders see them, and the contacts that those find."""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Cell, Expr, Index, Mask, Scalar, Table, absolute, minimum, when
from gpusim.codegen.tree import map_leaves
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.collision.pairs import Material
from gpusim.physics.collision.shapes import Shape, contact_frame
from gpusim.physics.collision.touch import Touch
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import Model

PLANE, HFIELD, SPHERE, CAPSULE, ELLIPSOID, CYLINDER, BOX, MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "HFIELD", "SPHERE", "CAPSULE", "ELLIPSOID", "CYLINDER", "BOX", "MESH")
)


@dataclass(frozen=True)
class Side:
    """What one side of a contact acts on."""

    body: Index
    link: Index


@dataclass(frozen=True)
class Geom(Side):
    """A geom, placed in its link."""

    shape: Shape
    rbound: Scalar
    bounds: Vec3  # half-sizes that hold it

    def reach(self, shape: Shape, direction: Vec3) -> Scalar:
        """The most that it can extend from its centre in `direction`, when placed as `shape`."""
        tilt = Vec3(*map(absolute, shape.mat.transpose() @ direction))
        return minimum(tilt.dot(self.bounds), self.rbound)


@dataclass(frozen=True, order=True)
class ContactKind:
    """Contacts of one kind have records of one shape, and share a list."""

    on_ground: bool
    condim: int


@dataclass(frozen=True)
class Contact:
    """A contact in the lanes of `touching`. The normal points from `other` into `side`."""

    touching: Mask
    dist: Scalar
    pos: Vec3  # from the origin of the side's link
    frame: Mat3
    material: Material
    side: Side
    other: Side | None = None  # None for the ground
    offset: Vec3 = Vec3()  # from the other link's origin to this one's
    pair: Index = 0  # with `other`: the number of the two bodies, which never falls in a kind

    @property
    def kind(self) -> ContactKind:
        return ContactKind(self.other is None, len(self.material.friction) + 1)


def link_geom(m: Model, geom: int) -> Geom:
    body = m.geom_bodyid[geom]
    pose = m.geom_pose(geom)
    mat = map_leaves(lambda x: x if isinstance(x, Expr) else round(x, 14), pose.quat.matrix())
    radius, *rest = m.geom_size[geom]
    size = Vec3(radius) if m.geom_type[geom] == SPHERE else Vec3(radius, *rest)
    centre, half = m.geom_box(geom)
    bounds = Vec3(*map(absolute, centre)) + half
    return Geom(body, m.link_of[body], Shape(pose.pos, mat, size), m.geom_radius(geom), bounds)


def ground_contacts(kept: Cell[list[Touch]], geom: Geom, surface: Material) -> Iterator[Contact]:
    """`kept` is sorted, deepest first."""
    for _ in when(kept.value[0].dist < surface.margin):
        for touch in Table(kept.value):
            touching = touch.dist < surface.margin
            for _ in when(touching):
                frame = contact_frame(touch.normal)
                yield Contact(touching, touch.dist, touch.pos, frame, surface, geom)


def placed(shape: Shape, pos: Vec3, mat: Mat3) -> Shape:
    return Shape(pos + mat @ shape.pos, mat * shape.mat, shape.size)


def link_frames(tree: Tree, geoms: list[int]) -> Table[tuple[Vec3, Vec3, Mat3]]:
    """The origin, the position from there and the rotation of each link that has one of `geoms`."""
    links = sorted({tree.m.link_of[tree.m.geom_bodyid[geom]] for geom in geoms})
    return Table({k: (tree.origin[k], tree.pose[k].pos, tree.pose[k].quat.matrix()) for k in links})
