"""Forces that need no control and no solver: springs, dampers and loads on bodies."""

from gpusim.codegen import Scalar, clamp, is_zero
from gpusim.physics.algebra import Quat, Vec3
from gpusim.physics.kinematics import Tree, Vector, add_scaled
from gpusim.physics.model import BALL, FREE, Model
from gpusim.physics.spatial import Force
from gpusim.physics.tendons import Coordinate


def spring_force(m: Model, qpos: Vector) -> list[Scalar]:
    """`qfrc_spring`."""
    qfrc: list[Scalar] = [0.0] * m.nv
    for joint, stiffness in enumerate(m.jnt_stiffness):
        if is_zero(stiffness) or not m.enabled("SPRING"):
            continue
        q, rest = qpos[m.jnt_qposadr[joint] :], m.qpos_spring[m.jnt_qposadr[joint] :]
        if m.jnt_type[joint] == FREE:
            stretch = [*(Vec3(*q[:3]) - Vec3(*rest[:3])), *_turn(q[3:7], rest[3:7])]
        elif m.jnt_type[joint] == BALL:
            stretch = list(_turn(q[:4], rest[:4]))
        else:
            stretch = [q[0] - rest[0]]
        for dof, distance in enumerate(stretch, m.jnt_dofadr[joint]):
            qfrc[dof] = -stiffness * distance
    return qfrc


def _turn(quat: Vector, rest: Vector) -> Vec3:
    axis, angle = (Quat(*rest).inverse() * Quat(*quat).unit()).axis_angle()
    return axis * angle


def damping(m: Model) -> list[Scalar]:
    """Each dof's damping coefficient."""
    return m.dof_damping if m.enabled("DAMPER") else [0.0] * m.nv


def tendon_damping(m: Model) -> list[Scalar]:
    return m.tendon_damping if m.enabled("DAMPER") else [0.0] * m.ntendon


def tendon_force(tree: Tree, qvel: Vector) -> list[Scalar]:
    """The joint forces of the tendons' springs, which are slack within a range, and dampers."""
    m = tree.m
    qfrc: list[Scalar] = [0.0] * m.nv
    for i, viscosity in enumerate(tendon_damping(m)):
        stiffness = m.tendon_stiffness[i] if m.enabled("SPRING") else 0.0
        if stiffness or viscosity:
            tendon = Coordinate.of_tendon(tree, i)
            stretch = tendon.length - clamp(tendon.length, *m.tendon_lengthspring[i])
            force = -stiffness * stretch - viscosity * tendon.velocity(qvel)
            qfrc = add_scaled(qfrc, tendon.row, force)
    return qfrc


def gravity_compensation(tree: Tree) -> list[Scalar]:
    """`qfrc_gravcomp`."""
    m = tree.m
    lifts = zip(m.body_mass, m.body_gravcomp, strict=True)
    return body_loads(
        tree, [[*(m.gravity * (-mass * share)), 0.0, 0.0, 0.0] for mass, share in lifts]
    )


def body_loads(tree: Tree, xfrc: list[list[Scalar]]) -> list[Scalar]:
    """The joint forces from a (force, torque) at each body's centre of mass, as `xfrc_applied`."""
    m = tree.m
    forces = dict.fromkeys(tree.pose, Force())
    for body, load in enumerate(xfrc):
        if not all(map(is_zero, load)):
            com = tree.body_pose(body) @ Vec3(*m.body_ipos[body])
            forces[m.link_of[body]] += Force.at(com, Vec3(*load[:3]), Vec3(*load[3:]))
    return tree.project(forces)
