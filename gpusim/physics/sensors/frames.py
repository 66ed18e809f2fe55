"""The frames that sensors sit on."""

from dataclasses import dataclass
from functools import reduce

from gpusim.codegen import Mask, Scalar, absolute, clamp, maximum
from gpusim.physics.algebra import Mat3, Pose, Quat, Vec3, Z
from gpusim.physics.collision.contact import BOX, CAPSULE, CYLINDER, ELLIPSOID
from gpusim.physics.kinematics import Tree
from gpusim.physics.sensors.kinds import Element

_FIELDS = {"body": "body_i", "geom": "geom_", "site": "site_", "camera": "cam_"}


@dataclass(frozen=True)
class SensorFrame:
    link: int
    origin: Vec3  # of the link's tree
    pos: Vec3  # from there
    quat: Quat

    @staticmethod
    def of(tree: Tree, element: Element) -> "SensorFrame":
        m, own = tree.m, Pose()
        if prefix := _FIELDS.get(element.kind):
            pos, quat = (getattr(m, prefix + name)[element.id] for name in ("pos", "quat"))
            own = Pose(Vec3(*pos), Quat(*quat))
        body = element.body(m.mj)
        pose, link = tree.body_pose(body) * own, m.link_of[body]
        return SensorFrame(link, tree.origin[link], pose.pos, pose.quat)

    @property
    def inwards(self) -> Mat3:
        """From the world's axes to its own."""
        return self.quat.matrix().transpose()

    def to(self, origin: Vec3, point: Vec3) -> Vec3:
        """The way from this frame to a `point` that is measured from another `origin`."""
        return (origin - self.origin) + (point - self.pos)


def contains(kind: int, size: Vec3, point: Vec3) -> Mask:
    """Whether a point, in the frame of a site of this type, lies within the site."""
    reach: Scalar
    if kind == BOX:
        reach = reduce(maximum, Vec3(*map(absolute, point)) - size)
    elif kind == CYLINDER:
        reach = maximum(Vec3(point.x, point.y).norm() - size.x, absolute(point.z) - size.y)
    elif kind == ELLIPSOID:
        reach = point.times(Vec3(*(1.0 / half for half in size))).norm() - 1.0
    else:
        half = size.y if kind == CAPSULE else 0.0
        reach = (point - Z * clamp(point.z, -half, half)).norm() - size.x
    return reach < 0.0
