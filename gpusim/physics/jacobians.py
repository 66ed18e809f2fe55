"""Constraint Jacobians, kept as the dofs or links that they act on and never as dense rows.

The indices are known only at run time, so the Jacobians read from a `Movement` and add to `Sums`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from gpusim.codegen import Array, Index, Scalar, Table, dot
from gpusim.physics.algebra import Vec3
from gpusim.physics.costs import Matrix
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.spatial import Force, Mat6, Motion

T = TypeVar("T")


class Movement:
    """Joint velocities or accelerations, with the motion that they give to `links`."""

    def __init__(self, tree: Tree, rates: Vector, links: Collection[int]) -> None:
        motion = tree.motion(rates)
        self.dof = Table(rates)
        self.link = Table({link: motion[link] for link in links})


@dataclass
class Sums(Generic[T]):
    """Force or stiffness, gathered per dof and per link."""

    dof: Array[Scalar]
    link: Array[T]


def _combine(rows: tuple[Force, ...], weights: Vector, start: Force) -> Force:
    return sum((row * weight for row, weight in zip(rows, weights, strict=True)), start)


@dataclass(frozen=True)
class JointJacobian:
    """One row over the dofs of one joint."""

    dofs: tuple[Index, ...]
    row: tuple[Scalar, ...]

    @property
    def keeps_tree(self) -> bool:
        """Whether J' D J fits into an `ArticulatedInertia`."""
        return len(self.dofs) == 1

    def times(self, movement: Movement) -> list[Scalar]:
        return [dot(self.row, [movement.dof[dof] for dof in self.dofs])]

    def add_force(self, sums: Sums[Force], force: Vector) -> None:
        for dof, entry in zip(self.dofs, self.row, strict=True):
            sums.dof[dof] += entry * force[0]

    def add_stiffness(self, sums: Sums[Mat6], stiffness: Matrix) -> None:
        sums.dof[self.dofs[0]] += stiffness[0][0]  # the row is 1 or -1


@dataclass(frozen=True)
class LinkJacobian:
    """Between a link and the world. Each row is the load on the link of a unit force."""

    link: Index
    rows: tuple[Force, ...]

    keeps_tree = True

    def times(self, movement: Movement) -> list[Scalar]:
        motion = movement.link[self.link]
        return [motion.dot(row) for row in self.rows]

    def loads(self, force: Vector) -> tuple[Force]:
        return (_combine(self.rows, force, Force()),)

    def add_force(self, sums: Sums[Force], force: Vector) -> None:
        sums.link[self.link] = _combine(self.rows, force, sums.link[self.link])

    def add_stiffness(self, sums: Sums[Mat6], stiffness: Matrix) -> None:
        total = sums.link[self.link]
        for row, weights in zip(self.rows, stiffness, strict=True):
            total = total.plus_outer(row, _combine(self.rows, weights, Force()))
        sums.link[self.link] = total


@dataclass(frozen=True)
class PairJacobian:
    """Between two links: `rows` act on `link`, and their reactions on `other`."""

    link: Index
    rows: tuple[Force, ...]
    other: Index
    offset: Vec3  # from the other link's origin to this one's; zero within a tree

    keeps_tree = False

    def times(self, movement: Movement) -> list[Scalar]:
        other = movement.link[self.other]
        relative = movement.link[self.link] - Motion(other.ang, other.at(self.offset))
        return [relative.dot(row) for row in self.rows]

    def loads(self, force: Vector) -> tuple[Force, Force]:
        load = _combine(self.rows, force, Force())
        return load, Force.at(self.offset, load.lin, load.ang) * -1.0

    def add_force(self, sums: Sums[Force], force: Vector) -> None:
        for link, load in zip((self.link, self.other), self.loads(force), strict=True):
            sums.link[link] += load


Jacobian = JointJacobian | LinkJacobian | PairJacobian
