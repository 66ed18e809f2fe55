"""Advancing the state by one time step, given its acceleration."""

import mujoco

from gpusim.codegen import Scalar, dot, is_zero
from gpusim.physics import passive
from gpusim.physics.actuation import disabled, next_activation
from gpusim.physics.algebra import Quat, Vec3
from gpusim.physics.dynamics import ArticulatedInertia
from gpusim.physics.forward import Forward
from gpusim.physics.kinematics import Tree, Vector, add_scaled
from gpusim.physics.model import BALL, FREE, Model
from gpusim.physics.solver.low_rank import LowRankUpdate
from gpusim.physics.spatial import Motion
from gpusim.physics.tendons import Coordinate, on_one_branch


def integrate_positions(m: Model, qpos: Vector, qvel: Vector, h: Scalar) -> list[Scalar]:
    moved: list[Scalar] = []
    for joint, kind in enumerate(m.jnt_type):
        q, v = qpos[m.jnt_qposadr[joint] :], qvel[m.jnt_dofadr[joint] :]
        if kind == FREE:
            moved += [*add_scaled(q[:3], v[:3], h), *_turned(q[3:7], v[3:6], h)]
        elif kind == BALL:
            moved += _turned(q[:4], v[:3], h)
        else:
            moved.append(q[0] + v[0] * h)
    return moved


def _turned(quat: Vector, velocity: Vector, h: Scalar) -> Quat:
    spin = Vec3(*velocity)
    return Quat(*quat).unit() * Quat.about(spin.unit(), spin.norm() * h)


def displacement_rate(m: Model, displacement: Vector, qvel: Vector) -> list[Scalar]:
    """How fast `displacement` grows at velocity `qvel`, where rotations are rotation vectors.

    Rotations don't commute, so without this (Munthe-Kaas) RK4 would be of second order in them.
    """
    rate = list(qvel)
    for joint, kind in enumerate(m.jnt_type):
        if kind in (FREE, BALL):
            first = m.jnt_dofadr[joint] + (3 if kind == FREE else 0)
            dofs = slice(first, first + 3)
            turn, spin = Vec3(*displacement[dofs]), Vec3(*qvel[dofs])
            square = turn.dot(turn)
            series = 1 / 12 + square * (1 / 720 + square / 30240)  # (1 - a/2 cot(a/2)) / a^2
            rate[dofs] = spin + turn.cross(spin * 0.5 + turn.cross(spin) * series)
    return rate


def integrate_activations(m: Model, act: Vector, act_dot: Vector) -> list[Scalar]:
    if not m.enabled("ACTUATION"):
        return list(act)
    return [
        next_activation(m, i, act[adr], 0.0 if disabled(m, i) else act_dot[adr])
        for i, adr in enumerate(m.actuator_actadr)
        if adr >= 0
    ]


def implicit_acceleration(now: Forward, qvel: Vector) -> list[Scalar]:
    """The acceleration with damping D taken at the end of the step: (M + h D) a = M qacc.

    Euler does this for joint damping, and implicitfast for that of actuators and tendons too.
    MuJoCo leaves a tendon explicit if it spans branches of the tree.
    """
    tree, m = now.tree, now.tree.m
    fast = m.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    damping = passive.damping(m) if fast or m.enabled("EULERDAMP") else [0.0] * m.nv
    if fast:
        damping = add_scaled(damping, now.actuation.damping, 1.0)
    extra = [m.opt.timestep * d for d in damping]

    # As a correction to qacc, which needs no product with M and loses less in float32.
    qacc = now.qacc
    coupled = []
    for i, d in enumerate(add_scaled(passive.tendon_damping(m), now.actuation.tendon_damping, 1.0)):
        if fast and not is_zero(d) and on_one_branch(m, i):
            coupled.append((m.opt.timestep * d, Coordinate.of_tendon(tree, i).row))
    if coupled or not all(map(is_zero, extra)):
        drag = [d * a for d, a in zip(extra, qacc, strict=True)]
        for d, row in coupled:
            drag = add_scaled(drag, row, d * dot(row, qacc))
        inertia = ArticulatedInertia(now.problem.mass, extra)
        damped = LowRankUpdate(inertia, [row for _, row in coupled], [d for d, _ in coupled])
        qacc = add_scaled(qacc, damped.solve(drag), -1.0)
    parents = {m.parent_link(link) for link in m.links}
    for link in m.links:
        if fast and m.jnt_type[m.body_jntadr[link]] == FREE and link not in parents:
            dofs = slice(m.body_dofadr[link], m.body_dofadr[link] + 6)
            qacc = list(qacc)
            qacc[dofs] = _lone_body(tree, link, dofs, qvel[dofs], now.qacc[dofs], extra[dofs])
    return qacc


def _lone_body(
    tree: Tree, link: int, dofs: slice, qvel: Vector, qacc: Vector, extra: Vector
) -> list[Scalar]:
    """For a childless free body, implicitfast adds the gyroscopic force's derivative to D."""
    m, inertia, axes = tree.m, tree.cinert[link], tree.cdof[dofs]
    spin = sum((axis * v for axis, v in zip(axes[3:], qvel[3:], strict=True)), Motion())
    rows: list[list[Scalar]] = [[0.0] * 7 for _ in axes]  # [M + h D | -h D qacc]
    for j, axis in enumerate(axes):
        turn = Motion(axis.ang)
        gyroscopic = turn.cross_force(inertia @ spin) + spin.cross_force(inertia @ turn)
        for i, row in enumerate(rows):
            drag = m.opt.timestep * axes[i].dot(gyroscopic) + (extra[j] if i == j else 0.0)
            armature = m.dof_armature[dofs][j] if i == j else 0.0
            row[j] = axes[i].dot(inertia @ axis) + armature + drag
            row[6] -= drag * qacc[j]
    for j in range(6):  # Gauss-Jordan; M dominates, so it needs no pivoting
        pivot = [value / rows[j][j] for value in rows[j]]
        rows = [pivot if i == j else add_scaled(row, pivot, -row[j]) for i, row in enumerate(rows)]
    return [a + row[6] for a, row in zip(qacc, rows, strict=True)]
