"""Rigid-body dynamics in time linear in the dofs. The mass matrix M is never formed."""

from collections.abc import Callable

from gpusim.codegen import Scalar, dot
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import BALL, FREE
from gpusim.physics.spatial import Force, Mat6, Motion

# A joint's dofs, in the groups whose axes move together: a free joint slides, then turns.
_DOF_GROUPS = {FREE: (range(3), range(3, 6)), BALL: (range(3),)}


def inverse_dynamics(tree: Tree, qvel: Vector, qacc: Vector) -> list[Scalar]:
    """M qacc + `qfrc_bias` (gravity, Coriolis, centrifugal), by recursive Newton-Euler."""
    m = tree.m
    cvel, cacc, forces = {0: Motion()}, {0: Motion(lin=-m.gravity)}, {}
    for link in m.links:
        vel, acc = cvel[m.parent_link(link)], cacc[m.parent_link(link)]
        for joint in m.joints(link):
            for group in _DOF_GROUPS.get(m.jnt_type[joint], (range(1),)):
                dofs = [m.jnt_dofadr[joint] + k for k in group]
                steps = [tree.cdof[dof] * qvel[dof] for dof in dofs]
                acc += vel.cross(sum(steps, Motion()))
                acc = sum((tree.cdof[dof] * qacc[dof] for dof in dofs), acc)
                vel = sum(steps, vel)
        cvel[link], cacc[link] = vel, acc
        inertia = tree.cinert[link]
        forces[link] = inertia @ acc + vel.cross_force(inertia @ vel)
    return _with_armature(tree, tree.project(forces), qacc)


def mass_times(tree: Tree, qacc: Vector) -> list[Scalar]:
    """M a."""
    cacc = tree.motion(qacc)
    rigid = tree.project({link: inertia @ cacc[link] for link, inertia in tree.cinert.items()})
    return _with_armature(tree, rigid, qacc)


def _with_armature(tree: Tree, qfrc: Vector, qacc: Vector) -> list[Scalar]:
    return [f + inertia * a for f, inertia, a in zip(qfrc, tree.m.dof_armature, qacc, strict=True)]


class ArticulatedInertia:
    """Solves (sum of J' I J over links + diag) x = f, by the articulated-body algorithm.

    With the links' inertias and the armature that matrix is M. With the stiffness of the ground
    contacts added to the links that touch, and that of limits and friction to the diagonal, it is
    the constraint solver's Hessian.
    """

    def __init__(self, tree: Tree, inertia: Callable[[int], Mat6], diagonal: Vector) -> None:
        self._tree = tree
        m = tree.m
        self._inverse: dict[int, Scalar] = {}  # of the inertia that each dof feels
        self._gain: dict[int, Force] = {}  # what a unit force on each dof passes to its parent
        carried = dict.fromkeys(range(-1, m.nv), Mat6())
        for dof in reversed(range(m.nv)):
            link, articulated = m.dof_bodyid[dof], carried[dof]
            if dof == m.last_dof(link):
                articulated += inertia(link)
            force = articulated @ tree.cdof[dof]
            self._inverse[dof] = 1.0 / dot(tree.cdof[dof], force, diagonal[dof])
            self._gain[dof] = force * self._inverse[dof]
            carried[m.dof_parentid[dof]] += articulated.plus_outer(force * -1.0, self._gain[dof])

    @classmethod
    def of_mass(cls, tree: Tree, extra: Vector) -> "ArticulatedInertia":
        """For M + diag(extra)."""
        diagonal = [a + b for a, b in zip(tree.m.dof_armature, extra, strict=True)]
        return cls(tree, lambda link: tree.cinert[link].matrix(), diagonal)

    def solve(self, qfrc: Vector) -> list[Scalar]:
        cdof, parents = self._tree.cdof, self._tree.m.dof_parentid
        passed = dict.fromkeys(range(-1, len(cdof)), Force())
        x: list[Scalar] = [0.0] * len(cdof)
        for dof in reversed(range(len(cdof))):
            net = dot(cdof[dof] * -1.0, passed[dof], qfrc[dof])
            passed[parents[dof]] += passed[dof] + self._gain[dof] * net
            x[dof] = net * self._inverse[dof]
        cacc = {-1: Motion()}
        for dof, parent in enumerate(parents):
            x[dof] = dot(self._gain[dof] * -1.0, cacc[parent], x[dof])
            cacc[dof] = cacc[parent] + cdof[dof] * x[dof]
        return x
