"""Equality constraints, as rows of the Jacobian. They are unrolled, even if they can be off."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import mujoco

from gpusim.codegen import Scalar, absolute, dot, sqrt, where
from gpusim.physics.algebra import Mat3, Pose, Quat, Vec3
from gpusim.physics.dynamics import link_rates
from gpusim.physics.kinematics import Tree, Vector, pose_from
from gpusim.physics.model import BALL, Model
from gpusim.physics.softness import Softness
from gpusim.physics.spatial import Force, Motion
from gpusim.physics.tendons import Coordinate

CONNECT, WELD, JOINT, TENDON = (
    int(getattr(mujoco.mjtEq, f"mjEQ_{name}")) for name in ("CONNECT", "WELD", "JOINT", "TENDON")
)
ROWS = {CONNECT: 3, WELD: 6, JOINT: 1, TENDON: 1}


@dataclass(frozen=True)
class _Row:
    jacobian: Vector
    error: Scalar
    drift: Scalar  # J_dot qvel: how the error accelerates when no joint does
    invweight: Scalar


def active_equalities(m: Model) -> list[int]:
    """Those that are active in some env, or could be."""
    enabled = m.enabled("EQUALITY") and m.enabled("CONSTRAINT")
    return [i for i in range(m.neq) if enabled and (m.eq_active0[i] or "eq_active" in m.per_env)]


def equality_rows(
    tree: Tree, qpos: Vector, qvel: Vector
) -> Iterator[tuple[Vector, Scalar, Scalar]]:
    """Each row's Jacobian, weight and `aref`."""
    m = tree.m
    for i in active_equalities(m):
        on_bodies = m.eq_type[i] in (CONNECT, WELD)
        rows = _between_bodies(tree, i, qpos, qvel) if on_bodies else [_coupling(tree, i)]
        softness = Softness.of(m, m.eq_solref[i], m.eq_solimp[i])
        errors = [row.error for row in rows]
        size = sqrt(dot(errors, errors))  # all the rows share one impedance
        spring = softness.stiffness * softness.impedance(size)
        active = absolute(m.eq_active[i]) > 0.0 if "eq_active" in m.per_env else True
        for row in rows:
            aref = -spring * row.error - softness.damping * dot(row.jacobian, qvel) - row.drift
            yield row.jacobian, where(active, softness.weight(size, row.invweight), 0.0), aref


def equality_loads(tree: Tree, forces: Vector) -> Iterator[tuple[int, Force]]:
    """What the rows' `forces` do to each body that is connected or welded, as in `cfrc_ext`."""
    m, remaining = tree.m, iter(forces)
    for i in active_equalities(m):
        own = list(islice(remaining, ROWS[m.eq_type[i]]))
        if m.eq_type[i] in (CONNECT, WELD):
            a, b = _ends(tree, i)
            turning = Vec3(*own[3:]) * m.eq_data[i][10]
            torque = Vec3(*(_imaginary(a, b, axis).dot(turning) for axis in Mat3()))
            for end, sign in ((a, 1.0), (b, -1.0)):
                yield end.body, Force.at(end.pose.pos, Vec3(*own[:3]), torque) * sign


def _coupling(tree: Tree, i: int) -> _Row:
    """A joint or tendon follows a quartic of another. Both count from their place in `qpos0`."""
    m = tree.m
    coordinate = Coordinate.of_joint if m.eq_type[i] == JOINT else Coordinate.of_tendon
    first, polynomial = coordinate(tree, m.eq_obj1id[i]), m.eq_data[i][:5]
    nothing = Coordinate(0.0, 0.0, [0.0] * m.nv, 0.0)
    second = coordinate(tree, m.eq_obj2id[i]) if m.eq_obj2id[i] >= 0 else nothing
    y, x = (c.length - c.length0 for c in (first, second))
    value: Scalar = 0.0
    slope: Scalar = 0.0
    for coefficient in reversed(polynomial):
        value, slope = value * x + coefficient, slope * x + value
    jacobian = [a - slope * b for a, b in zip(first.row, second.row, strict=True)]
    return _Row(jacobian, y - value, 0.0, first.invweight + second.invweight)


@dataclass(frozen=True)
class _End:
    """One of the two frames that a connect or a weld holds together."""

    tree: Tree
    body: int
    local: Pose  # in the body's link

    @property
    def link(self) -> int:
        return self.tree.m.link_of[self.body]

    @property
    def pose(self) -> Pose:
        return self.tree.pose[self.link] * self.local

    def jacobian(self, dof: int) -> Motion:
        """The frame's angular and linear velocity for a unit rate of `dof`."""
        m, axis = self.tree.m, self.tree.cdof[dof]
        if m.dof_bodyid[dof] not in m.ancestors(self.link):
            return Motion()
        joint = m.dof_jntid[dof]
        if m.jnt_type[joint] == BALL and joint == m.joints(self.link)[-1]:
            # A rod has next to no inertia about its own axis, so its lever must be exactly zero.
            about = list(Mat3())[dof - m.jnt_dofadr[joint]]
            lever = about.cross(self.local.pos - Vec3(*m.jnt_pos[joint]))
            return Motion(axis.ang, self.tree.pose[self.link].quat.matrix() @ lever)
        return Motion(axis.ang, axis.at(self.pose.pos))


def _ends(tree: Tree, i: int) -> list[_End]:
    m, data = tree.m, tree.m.eq_data[i]
    bodies = [m.eq_obj1id[i], m.eq_obj2id[i]]
    if m.eq_objtype[i] == mujoco.mjtObj.mjOBJ_SITE:
        frames = [Pose(Vec3(*m.site_pos[site]), Quat(*m.site_quat[site])) for site in bodies]
        bodies = [m.site_bodyid[site] for site in bodies]
    elif m.eq_type[i] == CONNECT:
        frames = [Pose(Vec3(*data[:3])), Pose(Vec3(*data[3:6]))]
    else:
        frames = [Pose(Vec3(*data[3:6]), Quat(*data[6:10])), Pose(Vec3(*data[:3]))]
    return [_End(tree, b, m.in_link(b) * frame) for b, frame in zip(bodies, frames, strict=True)]


def _imaginary(a: _End, b: _End, *turns: Vec3) -> Vec3:
    """Of the quaternion b^-1 t a, where t is the product of `turns` / 2: a weld's error or rate."""
    product = b.pose.quat.inverse()
    for turn in turns:
        product *= Quat(0.0, *(turn * 0.5))
    return Vec3(*list(product * a.pose.quat)[1:])


def _between_bodies(tree: Tree, i: int, qpos: Vector, qvel: Vector) -> list[_Row]:
    m = tree.m
    a, b = ends = _ends(tree, i)
    cvel, cacc = link_rates(tree, qvel, [0.0] * m.nv, Motion())
    columns = [a.jacobian(dof) - b.jacobian(dof) for dof in range(m.nv)]

    def rows(jacobian: list[Vec3], error: Vec3, drift: Vec3, part: int) -> list[_Row]:
        invweight = sum(m.body_invweight0[end.body][part] for end in ends)
        entries = zip(zip(*jacobian, strict=True), error, drift, strict=True)
        return [_Row(row, x, rate, invweight) for row, x, rate in entries]

    def acceleration(end: _End) -> Vec3:
        velocity = cvel[end.link]
        return cacc[end.link].at(end.pose.pos).plus_cross(velocity.ang, velocity.at(end.pose.pos))

    # The gap is measured from the link where the loop forks, which keeps more of its digits.
    fork = max(set(m.ancestors(a.link)) & set(m.ancestors(b.link)))
    first, second = (pose_from(m, qpos, fork, end.link) @ end.local.pos for end in ends)
    gap = tree.pose[fork].quat.matrix() @ (first - second)
    found = rows([column.lin for column in columns], gap, acceleration(a) - acceleration(b), 0)
    if m.eq_type[i] == CONNECT:
        return found

    def imaginary(*turns: Vec3) -> Vec3:
        return _imaginary(a, b, *turns) * m.eq_data[i][10]  # the weld's torquescale

    spin_a, spin_b = cvel[a.link].ang, cvel[b.link].ang
    drift = imaginary(cacc[a.link].ang - cacc[b.link].ang)
    drift += imaginary(spin_a - spin_b, spin_a) - imaginary(spin_b, spin_a - spin_b)
    return found + rows([imaginary(column.ang) for column in columns], imaginary(), drift, 1)
