"""The active constraints of one step: friction loss, limits and contacts.

Limits and contacts are collected in run-time lists, one list per shape of record. An entry is added
when any lane needs it, and has zero weight in the other lanes. Friction loss is always active.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Index, Scalar, Stack, Table, when, where
from gpusim.physics.algebra import Quat
from gpusim.physics.collision import collide, pair_groups
from gpusim.physics.contact import Contact
from gpusim.physics.costs import Cost, EllipticCone, Unilateral
from gpusim.physics.friction import JointFriction, joint_friction
from gpusim.physics.jacobians import (
    ContactRows,
    Jacobian,
    JointJacobian,
    LinkJacobian,
    Movement,
    PairJacobian,
)
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import BALL, Model
from gpusim.physics.softness import Softness


@dataclass(frozen=True)
class Constraint:
    jacobian: Jacobian
    cost: Cost
    aref: tuple[Scalar, ...]
    bodies: tuple[Index, ...] = ()  # of a contact: the one it pushes, then the one it pushes off


@dataclass
class Constraints:
    friction: list[JointFriction]
    lists: list[Stack[Constraint]]
    links: list[int]  # those that a contact can act on


def make_constraints(tree: Tree, qpos: Vector, qvel: Vector) -> Constraints:
    m = tree.m
    groups = pair_groups(m)
    links = sorted({m.link_of[m.geom_bodyid[geom]] for group in groups for geom in group.geoms()})
    velocity = Movement(tree, qvel, links)
    lists: dict[object, Stack[Constraint]] = defaultdict(Stack)
    if m.enabled("CONSTRAINT") and m.enabled("LIMIT"):
        for ball in (False, True):
            joints = [
                j for j in range(m.njnt) if m.jnt_limited[j] and (m.jnt_type[j] == BALL) == ball
            ]
            _add_limits(m, joints, qpos, velocity, lists["limit", ball])
    for group in groups:
        contacts = lists[group.on_ground, group.condim]
        contacts.reserve(group.most_contacts)
        for contact in collide(tree, group):
            contacts.push(_contact_constraint(m, contact, velocity))
    return Constraints(joint_friction(m, qvel), [stack for stack in lists.values() if stack], links)


def _add_limits(
    m: Model, joints: list[int], qpos: Vector, velocity: Movement, out: Stack[Constraint]
) -> None:
    rows = []
    for joint in joints:
        softness = Softness.of(m, m.jnt_solref[joint], m.jnt_solimp[joint])
        invweight = m.dof_invweight0[m.jnt_dofadr[joint]]
        for dist, jacobian in _limit_sides(m, joint, qpos[m.jnt_qposadr[joint] :]):
            rows.append((dist - m.jnt_margin[joint], jacobian, softness, invweight))
    out.reserve(len(rows))
    for violation, jacobian, softness, invweight in Table(rows):
        for _ in when(violation < 0.0):
            weight = where(violation < 0.0, softness.weight(violation, invweight), 0.0)
            aref = softness.reference(violation, jacobian.times(velocity)[0])
            out.push(Constraint(jacobian, Unilateral(weight), (aref,)))


def _limit_sides(m: Model, joint: int, q: Vector) -> list[tuple[Scalar, JointJacobian]]:
    """The distance to each limit that could be active, and its Jacobian."""
    dof, (low, high) = m.jnt_dofadr[joint], m.jnt_range[joint]
    if m.jnt_type[joint] == BALL:
        axis, angle = Quat(*q[:4]).unit().axis_angle()
        return [(max(low, high) - angle, JointJacobian((dof, dof + 1, dof + 2), tuple(-axis)))]
    sides = [
        (q[0] - low, JointJacobian((dof,), (1.0,))),
        (high - q[0], JointJacobian((dof,), (-1.0,))),
    ]
    if high - low < 2 * m.jnt_margin[joint]:
        return sides
    return [where(q[0] < (low + high) / 2, *sides)]


def _contact_constraint(m: Model, contact: Contact, velocity: Movement) -> Constraint:
    surface = contact.material
    softness, friction = surface.softness, surface.friction
    violation = contact.dist - surface.margin
    weight = where(contact.touching, softness.weight(violation, surface.invweight), 0.0)
    elliptic = friction and m.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC

    cost: Cost = Unilateral(weight)
    if friction:
        mu = friction[0] / math.sqrt(m.opt.impratio)
        if elliptic:
            cost = EllipticCone(weight / (mu * mu), (mu, *friction))
        else:
            cost = Unilateral(weight / (2.0 * mu * mu * (1.0 + friction[0] * friction[0])))

    geom, other = contact.geom, contact.other
    rows = ContactRows(contact.pos, contact.frame, len(friction) + 1, () if elliptic else friction)
    jacobian: Jacobian = LinkJacobian(geom.link, rows)
    if other is not None:
        jacobian = PairJacobian(geom.link, rows, other.link, contact.offset)
    speeds = jacobian.times(velocity)
    aref = [softness.reference(violation, speed) for speed in speeds]
    if elliptic:
        aref[1:] = [-surface.friction_damping * speed for speed in speeds[1:]]
    bodies = (geom.body,) if other is None else (geom.body, other.body)
    return Constraint(jacobian, cost, tuple(aref), bodies)
