"""Rigid-body dynamics in time linear in the dofs. The mass matrix M is never formed."""

from collections import defaultdict
from collections.abc import Mapping

from gpusim.codegen import Scalar, dot
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import BALL, FREE
from gpusim.physics.spatial import Force, Mat6, Motion

# A joint's dofs, in the groups whose axes move together: a free joint slides, then turns.
_DOF_GROUPS = {FREE: (range(3), range(3, 6)), BALL: (range(3),)}
_MOST_TERMS = 6


def link_rates(
    tree: Tree, qvel: Vector, qacc: Vector, world: Motion
) -> tuple[dict[int, Motion], dict[int, Motion]]:
    """Each link's velocity and acceleration, if the `world` accelerates so."""
    m = tree.m
    cvel, cacc = {0: Motion()}, {0: world}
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
    return cvel, cacc


def inverse_dynamics(tree: Tree, qvel: Vector, qacc: Vector) -> list[Scalar]:
    """M qacc + `qfrc_bias` (gravity, Coriolis, centrifugal), by recursive Newton-Euler."""
    m = tree.m
    cvel, cacc = link_rates(tree, qvel, qacc, Motion(lin=-m.gravity))
    forces = {
        link: inertia @ cacc[link] + cvel[link].cross_force(inertia @ cvel[link])
        for link, inertia in tree.cinert.items()
    }
    rigid = tree.project(forces)
    return [f + inertia * a for f, inertia, a in zip(rigid, m.dof_armature, qacc, strict=True)]


class MassMatrix:
    """M, as the composite-rigid-body algorithm has it before it fills the matrix in.

    For a dof j and an ancestor i, M[i, j] = cdof[i] . momentum[j].
    """

    def __init__(self, tree: Tree) -> None:
        self.tree, m = tree, tree.m
        composite = dict.fromkeys(range(-1, m.nv), Mat6())
        composite |= {m.last_dof(link): inertia.matrix() for link, inertia in tree.cinert.items()}
        for dof, parent in reversed(m.dof_tree.items()):
            composite[parent] += composite[dof]
        self.momentum = [composite[dof] @ axis for dof, axis in enumerate(tree.cdof)]
        # About the origin, a slender body's least moment would be lost in rounding.
        for link in set(m.links) - set(map(m.parent_link, m.links)):
            for dof in m.dofs(link):
                self.momentum[dof] = tree.cinert[link] @ tree.cdof[dof]

    def times(self, qacc: Vector) -> list[Scalar]:
        tree, m = self.tree, self.tree.m
        cacc, beyond = tree.motion_by_dof(qacc), dict.fromkeys(range(-1, m.nv), Force())
        qfrc = [inertia * a for inertia, a in zip(m.dof_armature, qacc, strict=True)]
        for dof, parent in reversed(m.dof_tree.items()):
            qfrc[dof] = dot(cacc[dof], self.momentum[dof], qfrc[dof]) + tree.cdof[dof].dot(
                beyond[dof]
            )
            beyond[parent] += beyond[dof] + self.momentum[dof] * qacc[dof]
        return qfrc


class ArticulatedInertia:
    """Factors M + diag + sum of J' K J over links as L' D L, by the articulated-body algorithm.

    With the stiffness of the ground contacts as K, and that of limits and friction on the diagonal,
    it is the constraint solver's Hessian. An articulated inertia is kept in three parts: the
    composite inertia, which never changes; a dense matrix; and a term of rank one for each dof that
    has been eliminated. Adding those terms in only now and then saves most of the stores.
    """

    def __init__(
        self, mass: MassMatrix, diagonal: Vector, stiffness: Mapping[int, Mat6] | None = None
    ) -> None:
        self._tree, m = mass.tree, mass.tree.m
        self.inverse: list[Scalar] = [0.0] * m.nv  # of D: the inertia that each dof feels
        self._gain: dict[int, Force] = {}  # what a unit force on each dof passes to its parent
        dense = dict.fromkeys(range(-1, m.nv), Mat6())
        dense |= {m.last_dof(link): matrix for link, matrix in (stiffness or {}).items()}
        pending: dict[int, list[tuple[Scalar, Force]]] = defaultdict(list)
        for dof, parent in reversed(m.dof_tree.items()):
            axis, terms = self._tree.cdof[dof], pending[dof]
            if len(terms) > _MOST_TERMS or not m.parent_link(m.dof_bodyid[dof]):
                for felt, gain in terms:
                    dense[dof] = dense[dof].plus_outer(gain * -felt, gain)
                terms = []
            force = dense[dof].times(axis, plus=mass.momentum[dof])
            for felt, gain in terms:
                force -= gain * (felt * axis.dot(gain))
            felt = axis.dot(force) + (m.dof_armature[dof] + diagonal[dof])
            self.inverse[dof] = 1.0 / felt
            self._gain[dof] = force * self.inverse[dof]
            dense[parent] += dense[dof]
            pending[parent] += [*terms, (felt, self._gain[dof])]

    def eliminate(self, qfrc: Vector, loads: Mapping[int, Force] | None = None) -> list[Scalar]:
        """L'^-1 (`qfrc` + J' `loads`), where `loads` are on links."""
        m, net = self._tree.m, list(qfrc)
        carried = dict.fromkeys(range(-1, m.nv), Force())
        carried |= {m.last_dof(link): load for link, load in (loads or {}).items()}
        for dof, parent in reversed(m.dof_tree.items()):
            net[dof] += self._tree.cdof[dof].dot(carried[dof])
            carried[parent] += carried[dof] - self._gain[dof] * net[dof]
        return net

    def substitute(self, net: Vector) -> list[Scalar]:
        """L^-1 D^-1 `net`."""
        x, cacc = list(net), {-1: Motion()}
        for dof, parent in self._tree.m.dof_tree.items():
            x[dof] = net[dof] * self.inverse[dof] - cacc[parent].dot(self._gain[dof])
            cacc[dof] = cacc[parent] + self._tree.cdof[dof] * x[dof]
        return x
