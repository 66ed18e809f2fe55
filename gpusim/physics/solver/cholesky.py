"""The solver's Hessian as a matrix, for when contacts join branches of the tree.

It is factored as L' D L from the leaves to the roots. Which entries are zero depends on what
touches, so that is found as the kernel runs: a row is skipped if it is zero in all lanes. A hand's
fingers then cost little more than separate trees until they meet.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, combinations_with_replacement

from gpusim.codegen import Array, Index, Scalar, Table, absolute, dot, loop, maximum, plus, when
from gpusim.physics.algebra import Vec3
from gpusim.physics.dynamics import MassMatrix
from gpusim.physics.kinematics import Tree, Vector
from gpusim.physics.model import Model
from gpusim.physics.spatial import Mat6, Motion

_LEAST_BAND, _MOST_BANDS = 4, 6  # narrow bands waste less work, and take more code
_UNROLLED = 16  # rows so short that skipping them would save less than the branches cost
_LEAST_PIVOT = 1e-7  # as a share of its diagonal entry; below that, only rounding is left of it


class Couplings:
    """The dofs that move each of `pairs` of links against each other, as rows of the matrix."""

    def __init__(self, tree: Tree, pairs: Mapping[int, tuple[int, int]]) -> None:
        m = tree.m
        self.dofs = _order(m)
        self.row_of = {dof: row for row, dof in enumerate(self.dofs)}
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
        # The lower triangle, row by row. A band of rows has one width, so one loop serves it.
        band = max(_LEAST_BAND, m.nv // _MOST_BANDS)
        self._bands = [range(first, min(first + band, m.nv)) for first in range(0, m.nv, band)]
        widths = [rows.stop for rows in self._bands for _ in rows]
        *starts, size = accumulate(widths, initial=0)
        self._starts = Table[Index](starts)
        self._lower: Array[Scalar] = Array.empty(0.0, size)
        self.inverse: list[Scalar] = [0.0] * m.nv
        unset = set(range(size))
        beyond = dict.fromkeys(range(-1, m.nv), Mat6())
        beyond |= {m.last_dof(link): matrix for link, matrix in stiffness.items()}
        for dof, parent in reversed(m.dof_tree.items()):
            force = beyond[dof].times(tree.cdof[dof], plus=mass.momentum[dof])
            beyond[parent] += beyond[dof]
            ancestor, extra = dof, m.dof_armature[dof] + diagonal[dof]
            while ancestor >= 0:
                place = self._place(pairs.row_of[dof], pairs.row_of[ancestor])
                self._lower[place] = tree.cdof[ancestor].dot(force) + extra
                unset.discard(place)
                ancestor, extra = m.dof_tree[ancestor], 0.0
        for place in sorted(unset):
            self._lower[place] = 0.0

    def _place(self, row: Index, column: Index) -> Index:
        return plus(self._starts[row], column)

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

    def _row(self, row: int) -> list[Scalar]:
        """Its entries before the diagonal."""
        return [self._lower[self._place(row, column)] for column in range(row)]

    def factor(self) -> None:
        """Each row is left as it was when it was eliminated, which is its row of D L."""
        lower = self._lower
        floors = [_LEAST_PIVOT * lower[self._place(row, row)] for row in range(self._size)]
        for pivot in reversed(range(self._size)):
            inverse = 1.0 / maximum(lower[self._place(pivot, pivot)], floors[pivot])
            self.inverse[self._pairs.dofs[pivot]] = inverse
            for row, share, entries in self._reached(pivot, inverse):
                for column, entry in enumerate(entries):
                    lower[self._place(row, column)] -= share * entry

    def _reached(self, pivot: int, inverse: Scalar) -> Iterator[tuple[Index, Scalar, Vector]]:
        """Each row that `pivot` changes, and how much of which entries it takes from it."""
        own = self._row(pivot)
        if pivot < _UNROLLED:
            yield from ((row, own[row] * inverse, own[: row + 1]) for row in range(pivot))
            return
        for band in self._bands:
            for row in loop(min(band.stop, pivot) - band.start, start=band.start):
                entry = self._lower[self._place(pivot, row)]
                for _ in when(absolute(entry) > 0.0):
                    yield row, entry * inverse, own[: band.stop]

    def eliminate(self, qfrc: Vector) -> list[Scalar]:
        """L'^-1 `qfrc`."""
        net, dofs = list(qfrc), self._pairs.dofs
        for row, dof in reversed(list(enumerate(dofs))):
            share = net[dof] * self.inverse[dof]
            for other, entry in zip(dofs, self._row(row), strict=False):
                net[other] -= entry * share
        return net

    def substitute(self, net: Vector) -> list[Scalar]:
        """L^-1 D^-1 `net`."""
        x, dofs = list(net), self._pairs.dofs
        for row, dof in enumerate(dofs):
            earlier = dot(self._row(row), [x[other] for other in dofs[:row]])
            x[dof] = (net[dof] - earlier) * self.inverse[dof]
        return x
