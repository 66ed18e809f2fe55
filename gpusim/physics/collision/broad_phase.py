"""The broad phase: which pairs of geoms are near enough to be worth a collider.

Bounding boxes are tested from coarse to fine: link against link, geom against link, geom against
geom, and last each geom's own box, which turns with it. The others have the axes of the largest
robot's root, where they fit its limbs more tightly than the world's would. Fixed geoms are
scattered, so each counts as a link of its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from gpusim.codegen import (
    Array,
    Index,
    Mask,
    Table,
    absolute,
    loop,
    maximum,
    minimum,
    when,
)
from gpusim.physics.algebra import Mat3, Quat, Vec3
from gpusim.physics.collision.contact import CAPSULE, SPHERE, link_geom, placed
from gpusim.physics.collision.pairs import Pair
from gpusim.physics.collision.shapes import Shape, face_gaps
from gpusim.physics.collision.touch import FAR
from gpusim.physics.kinematics import Tree
from gpusim.physics.model import FREE, Model

_SLACK = 1e-6  # m that each box is larger, so that rounding can't hide a contact


@dataclass(frozen=True)
class _Bounds:
    """A box with the axes of the reference frame."""

    low: Vec3 = Vec3(FAR * FAR, FAR * FAR, FAR * FAR)
    high: Vec3 = -Vec3(FAR * FAR, FAR * FAR, FAR * FAR)

    def __or__(self, other: "_Bounds") -> "_Bounds":
        low, high = map(minimum, self.low, other.low), map(maximum, self.high, other.high)
        return _Bounds(Vec3(*low), Vec3(*high))

    def overlaps(self, other: "_Bounds") -> Mask:
        ends = zip((*self.low, *other.low), (*other.high, *self.high), strict=True)
        return reduce(lambda a, b: a & b, [low < high for low, high in ends])


@dataclass(frozen=True)
class _Cover:
    """A geom lies within `centre` ± each of `axes`, in its link, grown by `padding`."""

    centre: Vec3
    axes: tuple[Vec3, ...]
    padding: Vec3


class BroadPhase:
    """Geoms are numbered by their place in `geoms`. Poses are in the reference frame, which has
    the axes `rotation` and lies at `origin`."""

    def __init__(self, tree: Tree, pairs: Sequence[Pair], margins: Sequence[float]) -> None:
        self._m, self._pairs = tree.m, pairs
        m = tree.m
        padding: dict[int, float] = defaultdict(float)
        for pair, margin in zip(pairs, margins, strict=True):
            for geom in (pair.geom1, pair.geom2):
                padding[geom] = max(padding[geom], 0.5 * margin + _SLACK)
        self.geoms = sorted(padding, key=lambda geom: (self._link(geom), geom))
        self.place = {geom: k for k, geom in enumerate(self.geoms)}
        links = sorted(set(map(self._link, self.geoms)))
        clusters = {geom: self._link(geom) or -1 - geom for geom in self.geoms}
        numbers = {cluster: k for k, cluster in enumerate(dict.fromkeys(clusters.values()))}
        self._cluster = {geom: numbers[cluster] for geom, cluster in clusters.items()}

        root = _reference_link(m, links)
        turns = m.jnt_type[m.body_jntadr[root]] == FREE and root in map(m.parent_link, m.links)
        quat = tree.pose[root].quat if turns else Quat()
        self.origin, self.rotation = tree.origin[root], quat.matrix()
        back, frames = self.rotation.transpose(), {}
        for link in links:
            pose = tree.pose[link]
            pos = back @ (tree.origin[link] - self.origin + pose.pos)
            frames[link] = pos, Mat3() if turns and link == root else back * pose.quat.matrix()
        self._frames = Table(frames)
        self._geoms = Table([link_geom(m, geom) for geom in self.geoms])
        self._boxes = Table([_own_box(m, geom, padding[geom]) for geom in self.geoms])
        self.poses = Array.empty((Vec3(), Mat3()), len(self.geoms))  # of those in near pairs
        self._geom_bounds = Array.empty(_Bounds(), len(self.geoms))
        self._link_bounds = Array([_Bounds()] * len(numbers))
        for rounded in (True, False):
            geoms = [g for g in self.geoms if (m.geom_type[g] in (SPHERE, CAPSULE)) == rounded]
            self._bound(geoms, padding)

    def _link(self, geom: int) -> int:
        return self._m.link_of[self._m.geom_bodyid[geom]]

    def _bound(self, geoms: list[int], padding: dict[int, float]) -> None:
        rows = [
            (self.place[g], self._link(g), self._cluster[g], _cover(self._m, g, padding[g]))
            for g in geoms
        ]
        for geom, link, cluster, cover in Table(rows):
            pos, mat = self._frames[link]
            centre = pos + mat @ cover.centre
            reach = sum((Vec3(*map(absolute, mat @ axis)) for axis in cover.axes), cover.padding)
            self._geom_bounds[geom] = bounds = _Bounds(centre - reach, centre + reach)
            self._link_bounds[cluster] |= bounds

    def _place(self, geom: Index) -> Shape:
        """Sets a geom's pose, and gives its own box."""
        own, (centre, size) = self._geoms[geom], self._boxes[geom]
        shape = placed(own.shape, *self._frames[own.link])
        self.poses[geom] = shape.pos, shape.mat
        return Shape(shape.pos + shape.mat @ centre, shape.mat, size)

    def near_pairs(self) -> Iterator[tuple[Index, Mask]]:
        """The place of each pair that is near in some lane, and those lanes."""
        link_pairs, geom_rows, geom_pairs = map(Table, self._tests())
        for link, other_link, first_row, rows in link_pairs:
            far_link = self._link_bounds[other_link]
            for _ in when(self._link_bounds[link].overlaps(far_link)):
                for row in loop(rows, start=first_row):
                    geom, first, count = geom_rows[row]
                    for _ in when(self._geom_bounds[geom].overlaps(far_link)):
                        for entry in loop(count, start=first):
                            other, pair = geom_pairs[entry]
                            for near in self._geoms_near(geom, other):
                                yield pair, near

    def _geoms_near(self, first: Index, second: Index) -> Iterator[Mask]:
        near = self._geom_bounds[first].overlaps(self._geom_bounds[second])
        for _ in when(near):
            near &= reduce(maximum, face_gaps(self._place(first), self._place(second))) < 0.0
            for _ in when(near):
                yield near

    def _tests(self) -> tuple[list[tuple[int, ...]], ...]:
        """Three levels of a tree. A row of the first two ends with the span of its children."""
        nested: dict[tuple[int, ...], dict[int, list[tuple[int, ...]]]] = {}
        sizes = Counter(self._cluster.values())
        for k, pair in enumerate(self._pairs):
            # The link with more geoms is taken apart first.
            other, geom = sorted(
                (pair.geom1, pair.geom2), key=lambda g: (sizes[self._cluster[g]], self.place[g])
            )
            rows = nested.setdefault((self._cluster[geom], self._cluster[other]), {})
            rows.setdefault(self.place[geom], []).append((self.place[other], k))
        link_pairs, geom_rows, geom_pairs = (list[tuple[int, ...]]() for _ in range(3))
        for links, rows in nested.items():
            link_pairs.append((*links, len(geom_rows), len(rows)))
            for geom, others in rows.items():
                geom_rows.append((geom, len(geom_pairs), len(others)))
                geom_pairs += others
        return link_pairs, geom_rows, geom_pairs


def _reference_link(m: Model, links: list[int]) -> int:
    """The root of the tree that has the most of `links`."""
    return Counter(m.ancestors(link)[1] for link in links if link).most_common(1)[0][0]


def _own_box(m: Model, geom: int, padding: float) -> tuple[Vec3, Vec3]:
    """Its centre in the geom's frame, and its half-sizes."""
    centre, half = m.geom_box(geom)
    return centre, half + Vec3(padding, padding, padding)


def _cover(m: Model, geom: int, padding: float) -> _Cover:
    shape = link_geom(m, geom).shape
    if m.geom_type[geom] in (SPHERE, CAPSULE):
        radius = shape.size.x + padding
        return _Cover(shape.pos, (shape.mat.z * shape.size.y,), Vec3(radius, radius, radius))
    centre, size = _own_box(m, geom, padding)
    return _Cover(shape.pos + shape.mat @ centre, tuple(shape.mat * Mat3.diagonal(size)), Vec3())
