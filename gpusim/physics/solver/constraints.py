"""The active constraints of one step: equalities, friction loss, limits and contacts.

Joint limits and contacts are collected in run-time lists, one list per shape of record. An entry is
added when any lane needs it, and has zero weight in the other lanes. The rest are always there.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any

import mujoco
import numpy as np

from gpusim.codegen import Index, Scalar, Stack, Table, is_zero, maximum, minimum, when, where
from gpusim.physics.algebra import TINY, Quat
from gpusim.physics.collision.contact import Contact
from gpusim.physics.collision.detection import Collisions, ContactTally
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import BALL, Model
from gpusim.physics.softness import Softness
from gpusim.physics.solver.costs import Bilateral, Cost, DryFriction, EllipticCone, Unilateral
from gpusim.physics.solver.equalities import equality_rows
from gpusim.physics.solver.jacobians import (
    ContactRows,
    Jacobian,
    JointJacobian,
    LinkJacobian,
    Movement,
    PairJacobian,
)
from gpusim.physics.tendons import Coordinate

# A pyramid's edges stiffen without bound as its friction falls, until float32 loses the inertia
# beside them. This ratio of the two is reached at a friction of about 0.02.
_STIFFEST_EDGE = 2e4


@dataclass(frozen=True)
class Constraint:
    jacobian: Jacobian
    cost: Cost
    aref: tuple[Scalar, ...]
    bodies: tuple[Index, ...] = ()  # of a contact: the one it pushes, then the one it pushes off
    # For sensors: whether the lane has it; then a contact's distance and `pair_tag`, or the tendon.
    tag: tuple[Any, ...] = ()


@dataclass
class Constraints:
    friction: list[Constraint]  # of joints
    dense: list[list[Constraint]]  # single rows over all dofs, in a list for each kind of cost
    lists: list[Stack[Constraint]]
    limited: list[int]  # the dofs that a limit can act on
    links: list[int]  # those that a contact can act on
    link_pairs: dict[int, tuple[int, int]]  # by `PairJacobian.pair`
    tally: ContactTally


def make_constraints(tree: Tree, qpos: Vector, qvel: Vector) -> Constraints:
    m = tree.m
    collisions = Collisions(m)
    links = collisions.links
    velocity = Movement(tree, qvel, links)
    lists: dict[object, Stack[Constraint]] = defaultdict(Stack)
    limits = m.enabled("CONSTRAINT") and m.enabled("LIMIT")
    limited = [joint for joint in range(m.njnt) if limits and m.jnt_limited[joint]]
    for ball in (False, True):
        joints = [joint for joint in limited if (m.jnt_type[joint] == BALL) == ball]
        _add_limits(m, joints, qpos, velocity, lists["limit", ball])
    for kind, count in collisions.most_contacts.items():
        lists[kind] = Stack(per_lane=m.nconmax)
        lists[kind].reserve(count)
    for contact in collisions.find(tree):
        lists[contact.kind].push(_contact_constraint(m, contact, velocity))
    dofs = [dof for dof, joint in enumerate(m.dof_jntid) if joint in limited]
    equalities = [
        Constraint(JointJacobian.dense(row), Bilateral(weight), (aref,))
        for row, weight, aref in equality_rows(tree, qpos, qvel)
    ]
    tendon_limits = list(_tendon_limits(tree, qvel)) if limits else []
    joint_friction, tendon_friction = _friction_loss(tree, qvel)
    dense = [rows for rows in (equalities, tendon_limits, tendon_friction) if rows]
    filled = list(filter(None, lists.values()))
    pairs = collisions.link_pairs
    return Constraints(joint_friction, dense, filled, dofs, links, pairs, collisions.tally)


def _friction_loss(tree: Tree, qvel: Vector) -> tuple[list[Constraint], list[Constraint]]:
    """Of joints, and of tendons."""
    m, joints, tendons = tree.m, list[Constraint](), list[Constraint]()
    enabled = m.enabled("CONSTRAINT") and m.enabled("FRICTIONLOSS")
    for dof, loss in enumerate(m.dof_frictionloss):
        if enabled and not is_zero(loss):
            softness = Softness.of(m, m.dof_solref[dof], m.dof_solimp[dof])
            aref, invweight = -softness.damping * qvel[dof], m.dof_invweight0[dof]
            cost = DryFriction(softness.weight(0.0, invweight), invweight, loss)
            joints.append(Constraint(JointJacobian((dof,), (1.0,)), cost, (aref,)))
    for i, loss in enumerate(m.tendon_frictionloss):
        if enabled and loss:
            tendon = Coordinate.of_tendon(tree, i)
            softness = Softness.of(m, m.tendon_solref_fri[i], m.tendon_solimp_fri[i])
            aref = -softness.damping * tendon.velocity(qvel)
            cost = DryFriction(softness.weight(0.0, tendon.invweight), tendon.invweight, loss)
            tendons.append(Constraint(JointJacobian.dense(tendon.row), cost, (aref,)))
    return joints, tendons


def _tendon_limits(tree: Tree, qvel: Vector) -> Iterator[Constraint]:
    m = tree.m
    for i in np.flatnonzero(m.tendon_limited).tolist():
        tendon, margin = Coordinate.of_tendon(tree, i), m.tendon_margin[i]
        softness = Softness.of(m, m.tendon_solref_lim[i], m.tendon_solimp_lim[i])
        low, high = m.tendon_range[i]
        for dist, sign in nearer_ends(tendon.length, low, high, margin):
            violation = dist - margin
            weight = where(violation < 0.0, softness.weight(violation, tendon.invweight), 0.0)
            aref = softness.reference(violation, sign * tendon.velocity(qvel))
            jacobian = JointJacobian.dense(tendon.row, sign)
            tag = violation < 0.0, i
            yield Constraint(jacobian, Unilateral(weight, tendon.invweight), (aref,), tag=tag)


def _add_limits(
    m: Model, joints: list[int], qpos: Vector, velocity: Movement, out: Stack[Constraint]
) -> None:
    rows = []
    for joint in joints:
        softness = Softness.of(m, m.jnt_solref[joint], m.jnt_solimp[joint])
        invweight = m.dof_invweight0[m.jnt_dofadr[joint]]
        for dist, jacobian in limit_sides(m, joint, qpos[m.jnt_qposadr[joint] :]):
            rows.append((dist - m.jnt_margin[joint], jacobian, softness, invweight))
    out.reserve(len(rows))
    for _ in when(reduce(or_, [row[0] < 0.0 for row in rows], False)):
        for violation, jacobian, softness, invweight in Table(rows):
            for _ in when(violation < 0.0):
                weight = where(violation < 0.0, softness.weight(violation, invweight), 0.0)
                aref = softness.reference(violation, jacobian.times(velocity)[0])
                tag = (violation < 0.0,) if m.sensors else ()
                out.push(Constraint(jacobian, Unilateral(weight, invweight), (aref,), tag=tag))


def limit_sides(m: Model, joint: int, q: Vector) -> list[tuple[Scalar, JointJacobian]]:
    """The distance to each limit that could be active, and its Jacobian."""
    dof, (low, high) = m.jnt_dofadr[joint], m.jnt_range[joint]
    if m.jnt_type[joint] == BALL:
        axis, angle = Quat(*q[:4]).unit().axis_angle()
        return [(max(low, high) - angle, JointJacobian((dof, dof + 1, dof + 2), tuple(-axis)))]
    ends = nearer_ends(q[0], low, high, m.jnt_margin[joint])
    return [(dist, JointJacobian((dof,), (sign,))) for dist, sign in ends]


def nearer_ends(x: Scalar, low: float, high: float, margin: float) -> list[tuple[Scalar, Scalar]]:
    """The distance to the nearer end of a range, and its slope. Both ends, if both can act."""
    ends: list[tuple[Scalar, Scalar]] = [(x - low, 1.0), (high - x, -1.0)]
    return ends if high - low < 2 * margin else [where(x < (low + high) / 2, *ends)]


def _contact_constraint(m: Model, contact: Contact, velocity: Movement) -> Constraint:
    surface = contact.material
    softness, friction, invweight = surface.softness, surface.friction, surface.invweight
    violation = contact.dist - surface.margin
    weight = where(contact.touching, softness.weight(violation, invweight), 0.0)
    elliptic = friction and m.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC

    cost: Cost = Unilateral(weight, invweight)
    if friction:
        mu = friction[0] / math.sqrt(m.opt.impratio)
        if elliptic:
            cost = EllipticCone(weight / (mu * mu), invweight, (mu, *friction))
        else:
            weight /= 2.0 * mu * mu * (1.0 + friction[0] * friction[0])
            stiffest = _STIFFEST_EDGE / maximum(invweight, TINY)
            cost = Unilateral(minimum(weight, stiffest), invweight)

    side, other = contact.side, contact.other
    rows = ContactRows(contact.pos, contact.frame, len(friction) + 1, () if elliptic else friction)
    jacobian: Jacobian = LinkJacobian(side.link, rows)
    if other is not None:
        jacobian = PairJacobian(side.link, rows, other.link, contact.offset, contact.pair)
    speeds = jacobian.times(velocity)
    aref = [softness.reference(violation, speed) for speed in speeds]
    if elliptic:
        aref[1:] = [-surface.friction_damping * speed for speed in speeds[1:]]
    bodies = (side.body,) if other is None else (side.body, other.body)
    tag = (contact.touching, contact.dist, *surface.pair) if m.sensors else ()
    return Constraint(jacobian, cost, tuple(aref), bodies, tag)
