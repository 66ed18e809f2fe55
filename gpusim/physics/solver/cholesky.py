"""The solver's Hessian as a matrix, for when contacts join branches of the tree.

It is factored as L' D L from the leaves to the roots. Which entries are zero depends on what
touches, so that is found as the kernel runs, and they are skipped if they are zero in all lanes.
A hand's fingers then cost no more than separate trees until they meet.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations_with_replacement

from gpusim.codegen import Array, Cell, Index, Scalar, Table, absolute, loop, maximum, plus, when
from gpusim.physics.algebra import Vec3
from gpusim.physics.dynamics import MassMatrix
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import Model
from gpusim.physics.spatial import Mat6, Motion

_LEAST_PIVOT = 1e-7  # as a share of its diagonal entry; below that, only rounding is left of it


class Couplings:
    """The dofs that move each of `pairs` of links against each other, as rows of the matrix."""

    def __init__(self, tree: Tree, pairs: Mapping[int, tuple[int, int]]) -> None:
        m = tree.m
        self.dofs = _order(m)
        self.row_of = {dof: row for row, dof in enumerate(self.dofs)}
        self.starts = Table([row * (row + 1) // 2 for row in range(m.nv)])
        self._axes = Table([tree.cdof[dof] for dof in self.dofs])
        spans, entries = {}, list[tuple[int, float]]()
        for key, links in pairs.items():
            own, other = ({self.row_of[dof] for dof in _chain(m, link)} for link in links)
            spans[key] = len(entries), len(own ^ other)
            entries += [(row, 1.0 if row in own else -1.0) for row in sorted(own ^ other)]
        self._spans, self._entries = Table(spans), Table(entries)

    def columns(self, key: Index, at: Vec3, offset: Vec3) -> Iterator[tuple[Index, Index, Motion]]:
        """Count, row and the relative motion `at` a point, for each of a pair's dofs, by row."""
        first, count = self._spans[key]
        for k in loop(count):
            row, sign = self._entries[plus(first, k)]
            axis = self._axes[row]
            point = at + offset * (0.5 - 0.5 * sign)  # from the origin of the dof's own tree
            yield k, row, Motion(axis.ang, axis.at(point)) * sign


def _chain(m: Model, link: int) -> list[int]:
    return [dof for ancestor in m.ancestors(link)[1:] for dof in m.dofs(ancestor)]


def _order(m: Model) -> list[int]:
    """Ancestors first. So are small trees: an object that many fingers hold is eliminated last."""
    roots = {dof: m.ancestors(m.dof_bodyid[dof])[1] for dof in m.dof_tree}
    links = Counter(m.ancestors(link)[1] for link in m.links)
    return sorted(m.dof_tree, key=lambda dof: (links[roots[dof]], roots[dof]))


class Cholesky:
    """It starts as the matrix of an `ArticulatedInertia`, and after `factor` works like one."""

    def __init__(
        self, mass: MassMatrix, diagonal: Vector, stiffness: Mapping[int, Mat6], pairs: Couplings
    ) -> None:
        tree, m = mass.tree, mass.tree.m
        self._pairs, self._size = pairs, m.nv
        entries = m.nv * (m.nv + 1) // 2
        self._lower: Array[Scalar] = Array.empty(0.0, entries)  # the triangle, row by row
        self._columns: Array[Index] = Array.empty(0, entries)  # of those that aren't zero
        self._counts: Array[Index] = Array.empty(0, m.nv)
        self._inverse: Array[Scalar] = Array.empty(0.0, m.nv)
        self.inverse: list[Scalar] = []
        for entry in loop(entries):
            self._lower[entry] = 0.0
        beyond = dict.fromkeys(range(-1, m.nv), Mat6())
        beyond |= {m.last_dof(link): matrix for link, matrix in stiffness.items()}
        for dof, parent in reversed(m.dof_tree.items()):
            force = beyond[dof].times(tree.cdof[dof], plus=mass.momentum[dof])
            beyond[parent] += beyond[dof]
            ancestor, extra = dof, m.dof_armature[dof] + diagonal[dof]
            while ancestor >= 0:
                place = self._place(pairs.row_of[dof], pairs.row_of[ancestor])
                self._lower[place] = tree.cdof[ancestor].dot(force) + extra
                ancestor, extra = m.dof_tree[ancestor], 0.0

    def _place(self, row: Index, column: Index) -> Index:
        return plus(self._pairs.starts[row], column)

    def add_pair(self, key: Index, stiffness: Mat6, at: Vec3, offset: Vec3) -> None:
        """J' K J, for a `stiffness` between two links that is taken about the point `at`."""
        seen: Array[tuple[Index, Motion]] = Array.empty((0, Motion()), self._size)
        for k, row, motion in self._pairs.columns(key, at, offset):
            seen[k], force = (row, motion), stiffness @ motion
            for earlier in loop(plus(k, 1)):
                column, other = seen[earlier]
                self._lower[self._place(row, column)] += other.dot(force)

    def add_row(self, dofs: Sequence[Index], row: Vector, stiffness: Scalar) -> None:
        """J' k J, for one row over the dofs of one joint."""
        places = Table(self._pairs.row_of)
        for i, j in combinations_with_replacement(range(len(dofs)), 2):
            place = self._place(places[dofs[j]], places[dofs[i]])
            self._lower[place] += stiffness * row[i] * row[j]

    def _rows(self, from_leaves: bool) -> Table[tuple[Index, Index]]:
        rows = range(self._size)[:: -1 if from_leaves else 1]
        return Table([(row, self._pairs.starts[row]) for row in rows])

    def factor(self) -> None:
        lower, columns = self._lower, self._columns
        for row, start in self._rows(from_leaves=False):
            self._inverse[row] = _LEAST_PIVOT * lower[plus(start, row)]  # until its turn comes
        for row, start in self._rows(from_leaves=True):
            pivot = maximum(lower[plus(start, row)], self._inverse[row])
            self._inverse[row] = inverse = 1.0 / pivot
            self._counts[row] = count = self._pack(row, start)
            for k in loop(count):
                target = self._pairs.starts[columns[plus(start, k)]]
                share = lower[plus(start, k)] * inverse
                for entry in loop(plus(k, 1), start=start):
                    lower[plus(target, columns[entry])] -= share * lower[entry]
            for entry in loop(count, start=start):
                lower[entry] *= inverse
        self.inverse = self._by_dof(self._inverse)

    def _pack(self, row: Index, start: Index) -> Index:
        """Move the entries that aren't zero to the front of their row, and count them."""
        count: Cell[Index] = Cell(0)
        for column in loop(row):
            value = self._lower[plus(start, column)]
            for _ in when(absolute(value) > 0.0):
                place = plus(start, count.value)
                self._lower[place], self._columns[place] = value, column
                count.value = plus(count.value, 1)
        return count.value

    def _by_dof(self, values: Array[Scalar]) -> list[Scalar]:
        return [values[self._pairs.row_of[dof]] for dof in range(self._size)]

    def eliminate(self, qfrc: Vector) -> list[Scalar]:
        """L'^-1 `qfrc`."""
        net = Array([qfrc[dof] for dof in self._pairs.dofs])
        for row, start in self._rows(from_leaves=True):
            force = net[row]
            for entry in loop(self._counts[row], start=start):
                net[self._columns[entry]] -= self._lower[entry] * force
        return self._by_dof(net)

    def substitute(self, net: Vector) -> list[Scalar]:
        """L^-1 D^-1 `net`."""
        x = Array([net[dof] * self.inverse[dof] for dof in self._pairs.dofs])
        for row, start in self._rows(from_leaves=False):
            total = Cell(x[row])
            for entry in loop(self._counts[row], start=start):
                total.value -= self._lower[entry] * x[self._columns[entry]]
            x[row] = total.value
        return self._by_dof(x)
