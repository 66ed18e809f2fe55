"""Constraint Jacobians, kept as the dofs or links that they act on and never as dense rows.

The indices are known only at run time, so the Jacobians read from a `Movement` and add to `Sums`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from gpusim.codegen import Array, Index, Scalar, Table, dot
from gpusim.physics.algebra import Mat3, Vec3
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.solver.costs import Matrix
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


@dataclass(frozen=True)
class JointJacobian:
    """One row, over a few dofs."""

    dofs: tuple[Index, ...]
    row: tuple[Scalar, ...]
    sign: Scalar = 1.0  # of a dense row. Kept apart, it leaves a fixed tendon's row constant.

    @staticmethod
    def dense(row: Vector, sign: Scalar = 1.0) -> "JointJacobian":
        return JointJacobian(tuple(range(len(row))), tuple(row), sign)

    @property
    def keeps_tree(self) -> bool:
        """Whether J' D J fits into an `ArticulatedInertia`."""
        return len(self.dofs) == 1

    def times(self, movement: Movement) -> list[Scalar]:
        return [self.sign * dot(self.row, [movement.dof[dof] for dof in self.dofs])]

    def add_force(self, sums: Sums[Force], force: Vector) -> None:
        for dof, entry in zip(self.dofs, self.row, strict=True):
            sums.dof[dof] += entry * force[0]

    def add_stiffness(self, sums: Sums[Mat6], stiffness: Matrix) -> None:
        sums.dof[self.dofs[0]] += stiffness[0][0]  # the row is 1 or -1


@dataclass(frozen=True)
class ContactRows:
    """A contact's rows, as mixtures of forces along the frame's axes and torques about them."""

    pos: Vec3
    frame: Mat3
    dim: int  # how many of those six it has
    pyramid: tuple[Scalar, ...]  # friction, if the rows are a pyramid's edges and not the axes

    @property
    def _mixtures(self) -> Matrix:
        unit: Matrix = [[float(i == j) for j in range(self.dim)] for i in range(self.dim)]
        edges = [
            [1.0, *(side * entry for entry in unit[k][1:])]
            for k, friction in enumerate(self.pyramid, 1)
            for side in (friction, -friction)
        ]
        return edges or unit

    @property
    def _axes(self) -> list[Force]:
        """About `pos`."""
        return [*(Force(lin=axis) for axis in self.frame), *map(Force, self.frame)][: self.dim]

    def times(self, motion: Motion) -> list[Scalar]:
        local = Motion(motion.ang, motion.at(self.pos))
        rates = [local.dot(axis) for axis in self._axes]
        return [dot(mixture, rates) for mixture in self._mixtures]

    def load(self, force: Vector, start: Force) -> Force:
        local = _combine(self._axes, [dot(c, force) for c in zip(*self._mixtures, strict=True)])
        return Force((start.ang + local.ang).plus_cross(self.pos, local.lin), start.lin + local.lin)

    def stiffness(self, of_rows: Matrix, about: Vec3 = Vec3()) -> Mat6:
        columns, total = list(zip(*self._mixtures, strict=True)), Mat6()
        for axis, column in zip(self._axes, columns, strict=True):
            forces = [dot(row, column) for row in of_rows]
            total = total.plus_outer(axis, _combine(self._axes, [dot(c, forces) for c in columns]))
        return total.moved(self.pos - about)


def _combine(axes: list[Force], weights: Vector) -> Force:
    return sum((axis * weight for axis, weight in zip(axes, weights, strict=True)), Force())


@dataclass(frozen=True)
class LinkJacobian:
    """Between a link and the world."""

    link: Index
    rows: ContactRows

    keeps_tree = True

    def times(self, movement: Movement) -> list[Scalar]:
        return self.rows.times(movement.link[self.link])

    def loads(self, force: Vector) -> tuple[Force]:
        return (self.rows.load(force, Force()),)

    def add_force(self, sums: Sums[Force], force: Vector) -> None:
        sums.link[self.link] = self.rows.load(force, sums.link[self.link])

    def add_stiffness(self, sums: Sums[Mat6], stiffness: Matrix) -> None:
        added = self.rows.stiffness(stiffness)
        sums.link[self.link] += added


@dataclass(frozen=True)
class PairJacobian:
    """Between two links: `rows` act on `link`, and their reactions on `other`."""

    link: Index
    rows: ContactRows
    other: Index
    offset: Vec3  # from the other link's origin to this one's; zero within a tree
    pair: Index  # the same for the contacts between two bodies, which are listed together

    keeps_tree = False

    def times(self, movement: Movement) -> list[Scalar]:
        other = movement.link[self.other]
        return self.rows.times(movement.link[self.link] - Motion(other.ang, other.at(self.offset)))

    def loads(self, force: Vector) -> tuple[Force, Force]:
        return self._with_reaction(self.rows.load(force, Force()))

    def _with_reaction(self, load: Force) -> tuple[Force, Force]:
        return load, Force.at(self.offset, load.lin, load.ang) * -1.0

    def add_load(self, sums: Sums[Force], load: Force) -> None:
        """`load` is on `link`, and may be that of several contacts."""
        for link, own in zip((self.link, self.other), self._with_reaction(load), strict=True):
            sums.link[link] += own


Jacobian = JointJacobian | LinkJacobian | PairJacobian
