"""The constraint solver's objective, and the passes over the constraint lists that evaluate it.

cost(qacc) = (qacc - qacc_smooth)' M (qacc - qacc_smooth) / 2 + sum of cost_i(J_i qacc - aref_i)
"""

from collections.abc import Iterator
from dataclasses import dataclass

from gpusim.codegen import Array, Cell, Index, Mask, Scalar, Stack, Table, dot, negate, where
from gpusim.physics.algebra import Vec3
from gpusim.physics.constraints import Constraint, Constraints
from gpusim.physics.contact_sources import GROUND, OTHER, SELF, SOURCES, contact_sources, owners
from gpusim.physics.costs import Unilateral
from gpusim.physics.dynamics import ArticulatedInertia
from gpusim.physics.friction import JointFriction
from gpusim.physics.jacobians import JointJacobian, Movement, PairJacobian, Sums
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.pairs import touching_bodies
from gpusim.physics.spatial import Force, Mat6


@dataclass(eq=False)
class _Rows:
    """One list of constraints, with the solver's values for each entry."""

    constraints: Stack[Constraint]
    jar: Array[list[Scalar]]  # J qacc - aref
    jv: Array[list[Scalar]]  # J search


def add_scaled(a: Vector, b: Vector, scale: Scalar) -> list[Scalar]:
    return [x + y * scale for x, y in zip(a, b, strict=True)]


class Problem:
    """The constraints' part of the objective, at a point that `advance` moves."""

    def __init__(self, tree: Tree, constraints: Constraints, qacc: Vector) -> None:
        self._tree, self._links = tree, constraints.links
        self._friction = constraints.friction
        # Each joint's `jar`, and the guess of it that says whether the joint sticks.
        self._slip = [Cell((qacc[row.dof] - row.aref,) * 2) for row in self._friction]
        self._lists = []
        for stack in constraints.lists:
            like: list[Scalar] = [0.0] * len(stack.like.aref)
            jar, jv = (Array.empty(like, stack.capacity) for _ in range(2))
            self._lists.append(_Rows(stack, jar, jv))
        self._coupling = [
            rows for rows in self._lists if not rows.constraints.like.jacobian.keeps_tree
        ]
        self._search: Vector = []
        movement = Movement(tree, qacc, self._links)
        for rows, i, constraint in self._each(self._lists):
            rows.jar[i] = add_scaled(constraint.jacobian.times(movement), constraint.aref, -1.0)

    @property
    def suits_full_steps(self) -> bool:
        """Whether there is joint friction, and no elliptic cone, whose pieces aren't quadratic."""
        costs = [rows.constraints.like.cost for rows in self._lists]
        return bool(self._friction) and all(isinstance(cost, Unilateral) for cost in costs)

    @staticmethod
    def _each(lists: list[_Rows]) -> Iterator[tuple[_Rows, Index, Constraint]]:
        for rows in lists:
            for i, constraint in rows.constraints.enumerate():
                yield rows, i, constraint

    def _each_joint(self) -> Iterator[tuple[JointFriction, Scalar, Scalar]]:
        for row, slip in zip(self._friction, self._slip, strict=True):
            yield row, slip.value[0], slip.value[1]

    def _no_force(self) -> Sums[Force]:
        return Sums(Array([0.0] * self._tree.m.nv), Array(dict.fromkeys(self._links, Force())))

    def _in_joints(self, sums: Sums[Force]) -> list[Scalar]:
        qfrc = self._tree.project({link: sums.link[link] for link in self._links})
        return [force + sums.dof[dof] for dof, force in enumerate(qfrc)]

    def force(self) -> list[Scalar]:
        """`qfrc_constraint`."""
        sums = self._no_force()
        for rows, i, constraint in self._each(self._lists):
            constraint.jacobian.add_force(sums, constraint.cost.respond(rows.jar[i])[0])
        qfrc = self._in_joints(sums)
        for row, jar, guess in self._each_joint():
            qfrc[row.dof] += row.force_assuming(guess, jar)
        return qfrc

    def tree_hessian(self) -> ArticulatedInertia:
        """The Hessian, less the constraints that couple branches of the tree."""
        tree = self._tree
        inertias = {link: tree.cinert[link].matrix() for link in self._links if link}
        sums = Sums[Mat6](Array(tree.m.dof_armature), Array(inertias))
        for rows, i, constraint in self._each([r for r in self._lists if r not in self._coupling]):
            assert not isinstance(constraint.jacobian, PairJacobian)
            constraint.jacobian.add_stiffness(sums, constraint.cost.respond(rows.jar[i])[1])
        diagonal = [sums.dof[dof] for dof in range(tree.m.nv)]
        for row, _, guess in self._each_joint():
            diagonal[row.dof] += row.respond(guess)[1]
        return ArticulatedInertia(
            tree,
            lambda link: sums.link[link] if link in sums.link else tree.cinert[link].matrix(),
            diagonal,
        )

    def coupled(self) -> Scalar:
        """Positive in the lanes whose Hessian has a part that `tree_hessian` leaves out."""
        if not self._coupling:
            return 0.0
        total = Cell[Scalar](0.0)
        for rows, i, constraint in self._each(self._coupling):
            stiffness = constraint.cost.respond(rows.jar[i])[1]
            total.value += sum(row[k] for k, row in enumerate(stiffness))
        return total.value

    def coupling_times(self, vector: Vector) -> list[Scalar]:
        """The product with that part."""
        movement, sums = Movement(self._tree, vector, self._links), self._no_force()
        for rows, i, constraint in self._each(self._coupling):
            jv = constraint.jacobian.times(movement)
            stiffness = constraint.cost.respond(rows.jar[i])[1]
            constraint.jacobian.add_force(sums, [dot(row, jv) for row in stiffness])
        return self._in_joints(sums)

    def aim(self, search: Vector) -> None:
        """Set the direction for `along` and `advance`."""
        self._search = search
        movement = Movement(self._tree, search, self._links)
        for rows, i, constraint in self._each(self._lists):
            rows.jv[i] = constraint.jacobian.times(movement)

    def along(self, step: Scalar) -> tuple[Scalar, Scalar]:
        """The first and second derivatives of the constraints' cost, `step` along the direction."""
        sums = Cell[tuple[Scalar, Scalar]]((0.0, 0.0))
        for rows, i, constraint in self._each(self._lists):
            jv = rows.jv[i]
            force, stiffness = constraint.cost.respond(add_scaled(rows.jar[i], jv, step))
            slope, curvature = sums.value
            sums.value = (
                slope - dot(force, jv),
                curvature + dot([dot(r, jv) for r in stiffness], jv),
            )
        slope, curvature = sums.value
        for row, jar, _ in self._each_joint():
            rate = self._search[row.dof]
            resistance, weight = row.respond(jar + rate * step)
            slope, curvature = slope - resistance * rate, curvature + weight * rate * rate
        return slope, curvature

    def advance(self, step: Scalar, anticipate: Mask) -> None:
        """With `anticipate`, `force` and `tree_hessian` go on to guess which joints stick."""
        for row, slip in zip(self._friction, self._slip, strict=True):
            jar, guess = slip.value
            jar += self._search[row.dof] * step
            slip.value = jar, where(anticipate, row.anticipate(guess, jar), jar)
        for rows, i, _ in self._each(self._lists):
            rows.jar[i] = add_scaled(rows.jar[i], rows.jv[i], step)

    def _each_contact(self) -> Iterator[tuple[tuple[Index, ...], tuple[Force, ...]]]:
        """The bodies of each contact, and its load on each."""
        contacts = [rows for rows in self._lists if rows.constraints.like.bodies]
        for rows, i, constraint in self._each(contacts):
            assert not isinstance(constraint.jacobian, JointJacobian)
            force = constraint.cost.respond(rows.jar[i])[0]
            yield constraint.bodies, constraint.jacobian.loads(force)

    def contact_loads(self) -> list[Force]:
        """The net load of the contacts on each body. Zero for static bodies."""
        m = self._tree.m
        totals = Array([Force()] * m.nbody)
        for bodies, loads in self._each_contact():
            for body, load in zip(bodies, loads, strict=True):
                totals[body] += load
        return [totals[body] if link else Force() for body, link in enumerate(m.link_of)]

    def contact_forces_by_source(self) -> dict[tuple[int, int], Vec3]:
        """The net force for each (moving body, source) that the model allows."""
        m, sources = self._tree.m, contact_sources(self._tree.m.mj)
        possible = sorted({(a, int(sources[a, b])) for a, b in touching_bodies(m)})
        totals = [Array([Vec3()] * m.nbody) for _ in SOURCES]
        traits = Table[tuple[Scalar, Scalar]](
            [(float(root), float(link)) for root, link in zip(owners(m.mj), m.link_of, strict=True)]
        )
        for bodies, loads in self._each_contact():
            if len(bodies) == 1:
                totals[GROUND][bodies[0]] += loads[0].lin
                continue
            for body, other, load in zip(bodies, bodies[::-1], loads, strict=True):
                (root, _), (its_root, its_link) = traits[body], traits[other]
                own, moves = (root <= its_root) & (root >= its_root), its_link > 0.0
                masks = {SELF: own, OTHER: negate(own) & moves, GROUND: negate(own | moves)}
                for source, mask in masks.items():
                    totals[source][body] += where(mask, load.lin, Vec3())
        return {(body, source): totals[source][body] for body, source in possible}
