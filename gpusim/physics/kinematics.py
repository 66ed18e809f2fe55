"""Forward kinematics: where the links are, and how the joints move them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpusim.codegen import Scalar
from gpusim.physics.algebra import Pose, Quat, Vec3, X, Y, Z
from gpusim.physics.model import BALL, FREE, HINGE, Model
from gpusim.physics.spatial import Force, Inertia, Motion

Vector = Sequence[Scalar]  # a value per dof, or per coordinate


def add_scaled(a: Vector, b: Vector, scale: Scalar) -> list[Scalar]:
    return [x + y * scale for x, y in zip(a, b, strict=True)]


@dataclass(frozen=True)
class Tree:
    """The model in one configuration. Dicts are keyed by link.

    Positions are measured from `origin`, the place of the link's root. That keeps float32 as
    precise a kilometre from the world's origin as it is next to it.
    """

    m: Model
    qpos: Vector
    origin: dict[int, Vec3]
    pose: dict[int, Pose]
    cinert: dict[int, Inertia]
    cdof: list[Motion]

    def body_pose(self, body: int) -> Pose:
        """A body's pose, measured from its link's origin."""
        return self.pose[self.m.link_of[body]] * self.m.in_link(body)

    def body_inertia(self, body: int) -> Inertia:
        """A body's own, measured from its link's origin."""
        return self.m.inertia_in_link(body).moved(self.pose[self.m.link_of[body]])

    def motion(self, rates: Vector) -> dict[int, Motion]:
        """J v: the motion of every link that the joint `rates` cause."""
        after = self.motion_by_dof(rates)
        return {link: after[self.m.last_dof(link)] for link in (0, *self.m.links)}

    def motion_by_dof(self, rates: Vector) -> dict[int, Motion]:
        after = {-1: Motion()}
        for dof, parent in self.m.dof_tree.items():
            after[dof] = after[parent] + self.cdof[dof] * rates[dof]
        return after

    def project(self, forces: Mapping[int, Force]) -> list[Scalar]:
        """J' f: the joint forces that do the same work as `forces` on the links."""
        m = self.m
        subtree = {link: forces.get(link, Force()) for link in (0, *m.links)}
        qfrc: list[Scalar] = [0.0] * m.nv
        for link in reversed(m.links):
            for dof in m.dofs(link):
                qfrc[dof] = self.cdof[dof].dot(subtree[link])
            subtree[m.parent_link(link)] += subtree[link]
        return qfrc


def kinematics(m: Model, qpos: Vector) -> Tree:
    tree = Tree(m, qpos, origin={0: Vec3()}, pose={0: Pose()}, cinert={}, cdof=[])
    for link in m.links:
        parent = m.parent_link(link)
        pose = tree.pose[parent] * m.offset(link)
        axes: list[tuple[Vec3, Vec3 | None]] = []
        for joint in m.joints(link):
            pose, moved = _apply_joint(m, joint, qpos[m.jnt_qposadr[joint] :], pose)
            axes += moved
        shift = Vec3() if parent else pose.pos
        tree.origin[link] = tree.origin[parent] + shift
        tree.pose[link] = Pose(pose.pos - shift, pose.quat)
        tree.cinert[link] = m.link_inertia[link].moved(tree.pose[link])
        tree.cdof.extend(
            Motion(lin=axis) if anchor is None else Motion(axis, (anchor - shift).cross(axis))
            for axis, anchor in axes
        )
    return tree


def pose_from(m: Model, qpos: Vector, ancestor: int, link: int) -> Pose:
    """The pose of `link` in the frame of one of its ancestors."""
    if link == ancestor:
        return Pose()
    pose = pose_from(m, qpos, ancestor, m.parent_link(link)) * m.offset(link)
    for joint in m.joints(link):
        pose = _apply_joint(m, joint, qpos[m.jnt_qposadr[joint] :], pose)[0]
    return pose


def _apply_joint(
    m: Model, joint: int, q: Vector, pose: Pose
) -> tuple[Pose, list[tuple[Vec3, Vec3 | None]]]:
    """The pose after the joint, and each dof's axis with the point it turns about, if it turns."""
    kind = m.jnt_type[joint]
    if kind == FREE:
        pose = Pose(Vec3(*q[:3]), Quat(*q[3:7]).unit())
        turns = [(axis, pose.pos) for axis in pose.quat.matrix()]
        return pose, [(X, None), (Y, None), (Z, None), *turns]

    local_anchor, local_axis = Vec3(*m.jnt_pos[joint]), Vec3(*m.jnt_axis[joint])
    travel = q[0] - m.qpos0[m.jnt_qposadr[joint]]
    if kind not in (BALL, HINGE):
        axis = pose.quat.matrix() @ local_axis
        return Pose(pose.pos + axis * travel, pose.quat), [(axis, None)]

    anchor = pose @ local_anchor
    quat = pose.quat * (Quat(*q[:4]).unit() if kind == BALL else Quat.about(local_axis, travel))
    mat = quat.matrix()
    axes = list(mat) if kind == BALL else [mat @ local_axis]
    return Pose(anchor - mat @ local_anchor, quat), [(axis, anchor) for axis in axes]
