"""A bounding volume hierarchy: built with the surface area heuristic, walked by a tile of rays.

A *link* is a node's number, which is positive, or the negated number of a leaf's first item.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Generic, TypeVar

import numpy as np

from gpusim.codegen import (
    Index,
    Scalar,
    absolute,
    loop,
    maximum,
    minimum,
    negate,
    negative,
    when,
    where,
)
from gpusim.codegen.packets import Records, Worklist, any_lane, if_any, is_positive, prefetch
from gpusim.physics.algebra import Vec3
from gpusim.physics.rays.shapes import MISS, Ray, reciprocal

T = TypeVar("T")
MOST_ITEMS = 16_000_000  # float32 numbers up to 2^24, and leaves are padded
_LEAF = 4  # items
_SPLITS = 2  # levels of a binary tree that make one node
_CUTS = 16  # a set is split at the best of these quantiles, along the best axis
_PADDING = 1e-6  # of a box's distance from the origin, against rounding
_NO_CHILD = (0, 0, 0, -1, -1, -1, 0)


@dataclass(frozen=True)
class _Child:
    centre: Vec3 = Vec3()
    half: Vec3 = Vec3()
    link: Index = 0


@dataclass(frozen=True)
class _Visit:
    link: Index
    entry: Scalar  # the distance at which each lane's ray enters its box


@dataclass(frozen=True)
class Items:
    """What one tree holds: a record for each item, and the box around it."""

    records: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Bvh(Generic[T]):
    """A tree for each set of items, whose links are `roots`. It is made in a trace."""

    def __init__(self, like: T, sets: Sequence[Items]) -> None:
        node = (_Child(),) * 2**_SPLITS
        nodes = [np.zeros((1, len(node), len(_NO_CHILD)))]  # so that a link is an index
        records: list[np.ndarray] = []
        self.roots, self._capacity = [], 1
        for items in sets:
            first_node, first_item = sum(map(len, nodes)), sum(map(len, records))
            levels, order = _binary_tree(items, first_item)
            self.roots.append(first_node if levels else -first_item)
            wide = list(_widen(levels, first_node))
            self._capacity = max(self._capacity, len(wide) * len(node))
            nodes += wide
            records.append(items.records[order])
        self._nodes = Records(node, np.concatenate(nodes))
        self._items = Records(like, np.concatenate(records))

    def candidates(
        self, root: Index, ray: Ray, near: Scalar, far: Callable[[], Scalar]
    ) -> Iterator[T]:
        """The items that any lane's ray may hit, nearer ones first. `far` may shrink meanwhile."""
        inverse = Vec3(*map(reciprocal, ray.direction))
        start, pace = ray.origin.times(inverse), Vec3(*map(absolute, inverse))

        def sort(children: Sequence[_Child]) -> tuple[Scalar, list[tuple[_Visit, Index]]]:
            """Where a ray enters them, and the farthest first, each visit and whether it is due."""
            if half := len(children) // 2:
                (to_a, a), (to_b, b) = sort(children[:half]), sort(children[half:])
                return minimum(to_a, to_b), if_any(to_a < to_b, b + a, a + b)
            [child] = children
            self._prefetch(child.link)
            middle, reach = child.centre.times(inverse) - start, child.half.times(pace)
            entry = reduce(maximum, middle - reach, near)
            met = entry <= reduce(minimum, middle + reach, far())
            entry = where(met, entry, MISS)
            return entry, [(_Visit(child.link, entry), any_lane(met))]

        pending = Worklist(_Visit(root, near), self._capacity)
        for visit in pending:
            for _ in when(visit.entry <= far()):
                for _ in when(negate(is_positive(visit.link))):
                    for index in loop(_LEAF, negative(visit.link)):
                        yield self._items[index]
                for _ in when(is_positive(visit.link)):
                    for child, due in sort(self._nodes[visit.link])[1]:
                        pending.push(child, due)

    def _prefetch(self, link: Index) -> None:
        node, leaf = self._nodes.address(link), self._items.address(negative(link))
        prefetch(if_any(is_positive(link), node, leaf))


def _binary_tree(items: Items, first_item: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Each level's (nodes, 2) children, and the items in the leaves' order, some of them twice.

    A positive link counts in the next level. All nodes of a level are split at once. A box is
    (-low, high), so that a union is a maximum.
    """
    size = len(items.records) + -len(items.records) % _LEAF
    padded = np.minimum(np.arange(size), len(items.records) - 1)
    boxes = np.hstack([-items.low, items.high])[padded].T.astype(np.float32, order="C")
    by_rank = np.argsort(boxes[3:] - boxes[:3], axis=1)
    ranks, order = np.argsort(by_rank, axis=1), np.arange(size)
    firsts, counts, levels = np.array([0]), np.array([size]), []
    while (counts > _LEAF).any():
        firsts, counts = firsts[counts > _LEAF], counts[counts > _LEAF]
        nodes, starts = np.arange(len(counts)), counts.cumsum() - counts
        node = np.repeat(nodes, counts)
        places = np.arange(len(node)) + (firsts - starts)[node]
        keys = np.sort(node * size + ranks[:, order[places]], axis=1) - node * size
        along = np.take_along_axis(by_rank, keys, axis=1)  # each node's items, sorted by each axis

        cuts = counts // _LEAF * np.arange(_CUTS)[:, None] // _CUTS * _LEAF
        slices = np.maximum.reduceat(boxes.take(along, axis=1), (starts + cuts).T.ravel(), axis=2)
        slices = slices.reshape(6, 3, -1, _CUTS).transpose(3, 0, 1, 2)
        before = np.stack(list(accumulate(slices[:-1], np.maximum)), 1)
        after = np.stack(list(accumulate(slices[:0:-1], np.maximum))[::-1], 1)
        left = cuts[1:, None]
        cost = np.where(left > 0, _area(before) * left + _area(after) * (counts - left), np.inf)
        cut, axis = np.divmod(cost.reshape(-1, len(nodes)).argmin(axis=0), 3)
        order[places] = along[axis[node], np.arange(len(node))]

        split = cuts[cut + 1, nodes]
        firsts = np.column_stack([firsts, firsts + split]).ravel()
        counts = np.column_stack([split, counts - split]).ravel()
        box = np.stack([side[:, cut, axis, nodes].T for side in (before, after)], 1).reshape(-1, 6)
        low, high, inner = -box[:, :3], box[:, 3:], counts > _LEAF
        half = (high - low) / 2 + _PADDING * abs(box).max(axis=1, keepdims=True)
        links = np.where(inner, inner.cumsum(), -(first_item + firsts))
        levels.append(np.column_stack([(low + high) / 2, half, links]).reshape(len(nodes), 2, -1))
    return levels, padded[order]


def _area(boxes: np.ndarray) -> np.ndarray:
    x, y, z = boxes[:3] + boxes[3:]
    return x * y + y * z + z * x


def _widen(levels: list[np.ndarray], first_node: int) -> Iterator[np.ndarray]:
    """Children give way to their own children. A CPU tests those side by side, with one branch."""
    for top in range(0, len(levels), _SPLITS):
        children = levels[top]
        for below in range(top + 1, top + _SPLITS):
            links = children[..., -1].astype(int)
            pairs = np.stack(np.broadcast_arrays(children, _NO_CHILD), axis=2)
            if below < len(levels):
                pairs[links > 0] = levels[below][links[links > 0] - 1]
            children = pairs.reshape(len(pairs), -1, len(_NO_CHILD))
        first_node += len(children)
        children[..., -1] += (first_node - 1) * (children[..., -1] > 0)
        yield children
