"""The constraint solver's objective, and the passes over the constraint lists that evaluate it.

cost(qacc) = (qacc - qacc_smooth)' M (qacc - qacc_smooth) / 2 + sum of cost_i(J_i qacc - aref_i)
"""

from collections.abc import Iterator, Sequence
from typing import Any

from gpusim.codegen import (
    Array,
    Cell,
    Index,
    Mask,
    Scalar,
    Stack,
    dot,
    maximum,
    negate,
    when,
    where,
)
from gpusim.physics.dynamics import ArticulatedInertia, MassMatrix
from gpusim.physics.kinematics import Vector, add_scaled
from gpusim.physics.solver.cholesky import Cholesky, Couplings
from gpusim.physics.solver.constraints import Constraint, Constraints
from gpusim.physics.solver.costs import Bilateral, EllipticCone, Stiffness
from gpusim.physics.solver.jacobians import (
    JointJacobian,
    LinkJacobian,
    Movement,
    PairJacobian,
    Sums,
)
from gpusim.physics.solver.low_rank import DenseRow, LowRankUpdate, merge_parallel
from gpusim.physics.spatial import Force, Mat6

_FEW_LINKS = 4  # up to here, clearing all their sums is quicker than clearing each contact's


class _Rows:
    """One list of constraints, with the solver's values for each entry."""

    def __init__(self, constraints: Stack[Constraint] | list[Constraint]) -> None:
        self.constraints = constraints
        self.like = constraints.like if isinstance(constraints, Stack) else constraints[0]
        size = constraints.extent if isinstance(constraints, Stack) else len(constraints)
        zeros: Vector = [0.0] * len(self.like.aref)
        self.jar = Array.empty(zeros, size)  # J qacc - aref
        self.jv = Array.empty(zeros, size)  # J search
        self.applied = Array.empty(zeros, size)
        self.stiffness: Array[Stiffness] = Array.empty(
            self.like.cost.respond(zeros).stiffness, size
        )
        anticipates = isinstance(self.like.cost, EllipticCone)
        self.force = Array.empty(zeros, size) if anticipates else self.applied


def _each(lists: Sequence[_Rows], lanes: Mask = True) -> Iterator[tuple[_Rows, Index, Constraint]]:
    for rows in lists:
        listed = rows.constraints
        entries = listed.enumerate() if isinstance(listed, Stack) else enumerate(listed)
        if lanes is not True and isinstance(rows.like.jacobian, PairJacobian):
            entries = _touching(entries, lanes)
        for i, constraint in entries:
            yield rows, i, constraint


def _touching(entries: Iterator[tuple[Index, Any]], lanes: Mask) -> Iterator[tuple[Index, Any]]:
    """Those of `lanes`. Envs share few contacts between links, and the last to converge are few."""
    for i, contact in entries:
        for _ in when(lanes & (contact.cost.weight > 0.0)):
            yield i, contact


def _respond(
    factor: ArticulatedInertia | Cholesky, dense: list[DenseRow], net: Vector
) -> tuple[list[Scalar], Scalar]:
    hessian = LowRankUpdate(
        factor, [row.jacobian for row in dense], [row.stiffness for row in dense]
    )
    return hessian.respond(net, [row.force for row in dense])


class Problem:
    """The constraints' part of the objective, linearised at a point that `advance` moves."""

    def __init__(self, mass: MassMatrix, constraints: Constraints, qacc: Vector) -> None:
        self.mass, self.tree, self.links = mass, mass.tree, constraints.links
        self._limited, self.tally = constraints.limited, constraints.tally
        self._listed = [_Rows(stack) for stack in constraints.lists]
        self._friction = [_Rows(constraints.friction)] if constraints.friction else []
        self._dense = [_Rows(rows) for rows in constraints.dense]
        self._all = self._listed + self._friction + self._dense
        self._coupling = [rows for rows in self._listed if not rows.like.jacobian.keeps_tree]
        self._pairs = [r for r in self._coupling if isinstance(r.like.jacobian, PairJacobian)]
        self._couplings = Couplings(self.tree, constraints.link_pairs)
        self._forces = Sums(Array([0.0] * len(qacc)), Array(dict.fromkeys(self.links, Force())))
        self._stiffness = Sums[Mat6](
            Array([0.0] * len(qacc)), Array(dict.fromkeys(self.links, Mat6()))
        )
        movement, ratio = Movement(self.tree, qacc, self.links), Cell[Scalar](0.0)
        for rows, i, constraint in _each(self._all):
            jar = add_scaled(constraint.jacobian.times(movement), constraint.aref, -1.0)
            response = constraint.cost.respond(jar)
            rows.jar[i], rows.stiffness[i] = jar, response.stiffness
            rows.force[i] = rows.applied[i] = response.force
            ratio.value = maximum(ratio.value, constraint.cost.stiffness_ratio)
        self.stiffness_ratio = ratio.value

    def newton_step(self, smooth: Vector, active: Mask) -> tuple[list[Scalar], Scalar]:
        """The step, and minus the cost's slope along it. `smooth` is M qacc - qfrc_smooth.

        The Hessian fits the tree, unless a constraint that couples its branches is stiff.
        """
        forces, stiffness = self._forces, self._stiffness
        coupling = Cell[Scalar](0.0)
        for rows, i, constraint in _each([r for r in self._listed if r not in self._pairs]):
            assert not isinstance(constraint.jacobian, PairJacobian)
            constraint.jacobian.add_force(forces, rows.applied[i])
            if rows in self._coupling:
                coupling.value += rows.stiffness[i].trace
            else:
                constraint.jacobian.add_stiffness(stiffness, rows.stiffness[i].matrix())
        for rows, pair, contacts in self._by_pair(active):
            load = Cell(Force())
            for i, contact in contacts:
                load.value = contact.jacobian.rows.load(rows.applied[i], load.value)
                coupling.value += rows.stiffness[i].trace
            pair.add_load(forces, load.value)
        qfrc, diagonal = [-force for force in smooth], [0.0 * force for force in smooth]
        for dof in self._limited:
            qfrc[dof] += forces.dof[dof]
            diagonal[dof] += stiffness.dof[dof]
        for rows, i, constraint in _each(self._friction):
            (own,) = constraint.jacobian.dofs  # type: ignore[union-attr]
            assert isinstance(own, int)
            qfrc[own] += rows.applied[i][0]
            diagonal[own] += rows.stiffness[i].diagonal[0]
        dense = []
        for row in merge_parallel(self._dense_rows()):
            if len(row.dofs) == 1:  # such a row fits the tree
                (own,) = row.dofs
                qfrc[own] += row.jacobian[own] * row.force
                diagonal[own] += row.jacobian[own] * row.jacobian[own] * row.stiffness
            else:
                dense.append(row)
        links = [link for link in self.links if link]

        def on_tree() -> tuple[list[Scalar], Scalar]:
            tree = ArticulatedInertia(self.mass, diagonal, {k: stiffness.link[k] for k in links})
            return _respond(tree, dense, tree.eliminate(qfrc, {k: forces.link[k] for k in links}))

        def on_matrix(wanted: Mask) -> tuple[list[Scalar], Scalar]:
            matrix = self._matrix(diagonal, {k: stiffness.link[k] for k in links}, wanted)
            loads = self.tree.project({k: forces.link[k] for k in links})
            return _respond(matrix, dense, matrix.eliminate(add_scaled(qfrc, loads, 1.0)))

        if self._coupling:
            coupled = coupling.value > 0.0
            chosen = Cell[tuple[list[Scalar], Scalar]](([0.0] * len(qfrc), 0.0))
            for _ in when(active & negate(coupled)):
                chosen.value = where(active, on_tree(), chosen.value)
            for _ in when(wanted := active & coupled):
                chosen.value = where(wanted, on_matrix(wanted), chosen.value)
            step = chosen.value
        else:
            step = on_tree()
        self._clear_sums()
        return step

    def _dense_rows(self) -> Iterator[DenseRow]:
        for rows, i, constraint in _each(self._dense):
            own = constraint.jacobian
            assert isinstance(own, JointJacobian)
            yield DenseRow(own.row, rows.stiffness[i].diagonal[0], own.sign * rows.applied[i][0])

    def _matrix(self, diagonal: Vector, on_links: dict[int, Mat6], wanted: Mask) -> Cholesky:
        """The contacts between two bodies enter as one stiffness, however many they are."""
        matrix = Cholesky(self.mass, diagonal, on_links, self._couplings)
        for rows, i, limit in _each([r for r in self._coupling if r not in self._pairs]):
            assert isinstance(limit.jacobian, JointJacobian)
            matrix.add_row(limit.jacobian.dofs, limit.jacobian.row, rows.stiffness[i].diagonal[0])
        for rows, pair, contacts in self._by_pair(wanted):
            # About a point among them, float32 keeps what is soft beside what is stiff.
            at, total, acts = pair.rows.pos, Cell(Mat6()), Cell[Mask](False)
            for i, contact in contacts:
                own = rows.stiffness[i]
                for _ in when(stiff := wanted & (own.trace > 0.0)):
                    total.value += contact.jacobian.rows.stiffness(own.matrix(), at)
                    acts.value |= stiff
            for _ in when(acts.value):
                matrix.add_pair(pair.pair, where(acts.value, total.value, Mat6()), at, pair.offset)
        matrix.factor()
        return matrix

    def _by_pair(
        self, lanes: Mask
    ) -> Iterator[tuple[_Rows, PairJacobian, Iterator[tuple[Index, Any]]]]:
        """For each two bodies that touch: their list, the first Jacobian, and their contacts."""
        for rows in self._pairs:
            listed: Any = rows.constraints
            for first, contacts in listed.groups(lambda contact: contact.jacobian.pair):
                yield rows, first.jacobian, _touching(contacts, lanes)

    def _clear_sums(self) -> None:
        few = len(self.links) <= _FEW_LINKS
        for link in self.links if few else ():
            self._forces.link[link], self._stiffness.link[link] = Force(), Mat6()
        for link in self.links if self._pairs and not few else ():
            self._forces.link[link] = Force()
        uncleared = [r for r in self._listed if not (r in self._pairs or (few and r.like.bodies))]
        for _, _, constraint in _each(uncleared):
            jacobian = constraint.jacobian
            if isinstance(jacobian, LinkJacobian):
                self._forces.link[jacobian.link] = Force()
                self._stiffness.link[jacobian.link] = Mat6()
            elif isinstance(jacobian, JointJacobian):
                for dof in jacobian.dofs:
                    self._forces.dof[dof] = self._stiffness.dof[dof] = 0.0

    def aim(self, search: Movement, lanes: Mask) -> None:
        """Set the direction for `along`."""
        for rows, i, constraint in _each(self._all, lanes):
            rows.jv[i] = constraint.jacobian.times(search)

    def along(self, step: Scalar, lanes: Mask) -> tuple[Scalar, Scalar]:
        """The first and second derivatives of the constraints' cost, `step` along the direction."""
        slope, curvature = Cell[Scalar](0.0), Cell[Scalar](0.0)
        for rows, i, constraint in _each(self._all, lanes):
            jv = rows.jv[i]
            response = constraint.cost.respond(add_scaled(rows.jar[i], jv, step))
            slope.value -= dot(jv, response.force)
            curvature.value += dot(jv, response.stiffness.times(jv))
        return slope.value, curvature.value

    def advance(
        self, search: Movement, step: Scalar, anticipate: Mask, lanes: Mask
    ) -> tuple[Scalar, Scalar]:
        """Move, and linearise anew. Gives twice the cost to be gained from that, roughly, and the
        same measure of the whole forces between links."""
        gap, strain = Cell[Scalar](0.0), Cell[Scalar](0.0)
        for rows, i, constraint in _each(self._all, lanes):
            jv = constraint.jacobian.times(search)
            rows.jar[i] = jar = add_scaled(rows.jar[i], jv, step)
            applied = add_scaled(rows.applied[i], rows.stiffness[i].times(jv), -step)
            response = constraint.cost.respond(jar, applied, anticipate)
            rows.applied[i], rows.stiffness[i] = response.linearised, response.stiffness
            if rows.force is not rows.applied:
                rows.force[i] = where(step > 0.0, response.force, rows.force[i])
            gap.value += response.gap
            if rows in self._pairs:
                assert not isinstance(constraint.cost, Bilateral)
                strain.value += constraint.cost.invweight * dot(response.force, response.force)
        return gap.value, strain.value

    def equality_forces(self) -> list[Scalar]:
        equalities = [rows for rows in self._dense if isinstance(rows.like.cost, Bilateral)]
        return [rows.force[i][0] for rows, i, _ in _each(equalities)]

    def contacts(self) -> Iterator[tuple[Constraint, Vector]]:
        """Each contact, and the force in its rows."""
        for rows, i, constraint in _each([rows for rows in self._listed if rows.like.bodies]):
            yield constraint, rows.force[i]

    def limits(self) -> Iterator[tuple[Constraint, Vector]]:
        """Each limit of a joint or a tendon that has a `tag`, and its force."""
        tagged = [rows for rows in self._all if rows.like.tag and not rows.like.bodies]
        for rows, i, constraint in _each(tagged):
            yield constraint, rows.force[i]
