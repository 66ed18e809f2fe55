"""Tendons: fixed ones, which sum joint positions, and spatial ones, which run through sites."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Scalar, dot
from gpusim.physics.algebra import Vec3
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import Model


@dataclass(frozen=True)
class Coordinate:
    """The position of a hinge or a slider, or the length of a tendon."""

    length: Scalar
    length0: Scalar  # in `qpos0`
    row: Vector  # its Jacobian
    invweight: Scalar

    @staticmethod
    def of_joint(tree: Tree, joint: int) -> "Coordinate":
        return _sum_of_joints(tree, {joint: 1.0}, tree.m.dof_invweight0[tree.m.jnt_dofadr[joint]])

    @staticmethod
    def of_tendon(tree: Tree, tendon: int) -> "Coordinate":
        m = tree.m
        if m.tendon_type[tendon] != mujoco.mjtTendon.mjTENDON_FIXED:
            return _through_sites(tree, tendon)
        coefficients: dict[int, float] = defaultdict(float)
        for wrap in path(m, tendon):
            coefficients[m.wrap_objid[wrap]] += m.wrap_prm[wrap]
        return _sum_of_joints(tree, coefficients, m.tendon_invweight0[tendon])

    def velocity(self, qvel: Vector) -> Scalar:
        return dot(self.row, qvel)


def path(m: Model, tendon: int) -> range:
    """Its entries in the model's `wrap` fields."""
    return range(m.tendon_adr[tendon], m.tendon_adr[tendon] + m.tendon_num[tendon])


def on_one_branch(m: Model, tendon: int) -> bool:
    """Whether all the dofs in a tendon's Jacobian lie on one path from the world."""
    dofs = m.ten_J_colind[m.ten_J_rowadr[tendon] :][: m.ten_J_rownnz[tendon]]
    links = [m.dof_bodyid[dof] for dof in dofs]
    return set(links) <= set(m.ancestors(max(links, default=0)))


def _sum_of_joints(tree: Tree, coefficients: dict[int, float], invweight: Scalar) -> Coordinate:
    m = tree.m
    length, length0 = (
        dot(coefficients.values(), [qpos[m.jnt_qposadr[joint]] for joint in coefficients])
        for qpos in (tree.qpos, m.qpos0)
    )
    row = [coefficients.get(joint, 0.0) for joint in m.dof_jntid]
    return Coordinate(length, length0, row, invweight)


def _through_sites(tree: Tree, tendon: int) -> Coordinate:
    m = tree.m
    length: Scalar = 0.0
    row: list[Scalar] = [0.0] * m.nv
    for sites, share in _segments(m, tendon):
        links = [m.link_of[m.site_bodyid[site]] for site in sites]
        points = [tree.body_pose(m.site_bodyid[site]) @ Vec3(*m.site_pos[site]) for site in sites]
        span = tree.origin[links[1]] - tree.origin[links[0]] + (points[1] - points[0])
        length += share * span.norm()
        shared = set(m.ancestors(links[0])) & set(m.ancestors(links[1]))  # these move both ends
        for link, point, pull in zip(links, points, (-share, share), strict=True):
            for own in sorted(set(m.ancestors(link)) - shared):
                for dof in m.dofs(own):
                    row[dof] += pull * span.unit().dot(tree.cdof[dof].at(point))
    return Coordinate(length, m.tendon_length0[tendon], row, m.tendon_invweight0[tendon])


def _segments(m: Model, tendon: int) -> Iterator[tuple[tuple[int, int], float]]:
    """The sites at the ends of each straight part, and how much its length counts.

    A pulley starts a new branch, and divides the length of all that follows.
    """
    previous, share = None, 1.0
    for wrap in path(m, tendon):
        if m.wrap_type[wrap] == mujoco.mjtWrap.mjWRAP_PULLEY:
            previous, share = None, 1.0 / m.wrap_prm[wrap]
            continue
        if previous is not None:
            yield (previous, m.wrap_objid[wrap]), share
        previous = m.wrap_objid[wrap]
