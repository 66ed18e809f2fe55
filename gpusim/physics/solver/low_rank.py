"""Solves with a tree's matrix T plus a few rows that don't fit the tree, such as closed loops."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gpusim.codegen import Expr, Scalar, absolute, dot, is_zero, where
from gpusim.physics.algebra import TINY
from gpusim.physics.dynamics import ArticulatedInertia
from gpusim.physics.kinematics import Vector
from gpusim.physics.solver.cholesky import Cholesky


@dataclass(frozen=True)
class DenseRow:
    jacobian: Vector
    stiffness: Scalar
    force: Scalar

    @property
    def dofs(self) -> list[int]:
        return [dof for dof, entry in enumerate(self.jacobian) if not is_zero(entry)]


def merge_parallel(rows: Iterable[DenseRow]) -> list[DenseRow]:
    """Constant rows along one direction act as one, as do the two tendons that oppose each other
    on a finger. The update's cost grows as the cube of its rows."""
    merged: dict[object, DenseRow] = {}
    for number, row in enumerate(rows):
        if not row.dofs or any(isinstance(entry, Expr) for entry in row.jacobian):
            merged[number] = row
            continue
        scale = row.jacobian[row.dofs[0]]
        unit = tuple(entry / scale for entry in row.jacobian)
        same = merged.get(unit, DenseRow(unit, 0.0, 0.0))
        stiffness = same.stiffness + scale * scale * row.stiffness
        merged[unit] = DenseRow(unit, stiffness, same.force + scale * row.force)
    return list(merged.values())


class LowRankUpdate:
    """T + J' K J for a diagonal K, by the Woodbury identity.

    It finds the rows' forces f first, from (K^-1 + J T^-1 J') f. So a stiff row never meets the
    inertia in one sum, where float32 would lose the latter. With no rows it is T.
    """

    def __init__(
        self, tree: ArticulatedInertia | Cholesky, rows: Sequence[Vector], stiffness: Vector
    ) -> None:
        self._tree, self._stiffness = tree, stiffness
        self._compliance = [1.0 / where(absolute(k) > TINY, k, TINY) for k in stiffness]
        self._rows = [tree.eliminate(row) for row in rows]
        self._scaled = [self._over_inertia(row) for row in self._rows]
        self._lower: list[list[Scalar]] = []  # L and 1 / D of the small matrix's L D L'
        self._inverse: list[Scalar] = []
        for row, scaled, compliance in zip(self._rows, self._scaled, self._compliance, strict=True):
            entries = self._forward([dot(row, other) for other in self._scaled[: len(self._lower)]])
            lower = [entry * inverse for entry, inverse in zip(entries, self._inverse, strict=True)]
            self._lower.append(lower)
            self._inverse.append(1.0 / (dot(row, scaled, compliance) - dot(entries, lower)))

    def _over_inertia(self, net: Vector) -> list[Scalar]:
        return [force * inverse for force, inverse in zip(net, self._tree.inverse, strict=True)]

    def _forward(self, values: Vector) -> list[Scalar]:
        solved: list[Scalar] = []
        for value, lower in zip(values, self._lower, strict=True):
            solved.append(value - dot(lower, solved))
        return solved

    def respond(self, net: Vector, applied: Vector) -> tuple[list[Scalar], Scalar]:
        """The x for which (T + J' K J) x = g + J' `applied`, and x' (T + J' K J) x.

        `net` is g after the tree's `eliminate`.
        """
        wanted = zip(self._compliance, applied, self._scaled, strict=True)
        forces = self._forward([r * f - dot(scaled, net) for r, f, scaled in wanted])
        forces = [force * inverse for force, inverse in zip(forces, self._inverse, strict=True)]
        for i in reversed(range(len(forces))):
            forces[:i] = [
                f - entry * forces[i] for f, entry in zip(forces, self._lower[i], strict=False)
            ]
        net = [dot([row[dof] for row in self._rows], forces, f) for dof, f in enumerate(net)]
        moved = [dot(scaled, net) for scaled in self._scaled]
        energy = dot(self._stiffness, [x * x for x in moved], dot(net, self._over_inertia(net)))
        return self._tree.substitute(net), energy

    def solve(self, qfrc: Vector) -> list[Scalar]:
        return self.respond(self._tree.eliminate(qfrc), [0.0] * len(self._rows))[0]
