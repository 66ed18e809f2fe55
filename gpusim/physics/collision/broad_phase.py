"""The broad phase: which pairs of geoms are near enough to be worth a collider.

Bounding boxes are tested from coarse to fine: link against link, geom against link, geom against
geom, and last each geom's own box, which turns with it. The others have the axes of the largest
robot's root, where they fit its limbs more tightly than the world's would.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from gpusim.codegen import (
    Array,
    Cell,
    Index,
    Mask,
    Table,
    loop,
    maximum,
    minimum,
    when,
)
from gpusim.physics.algebra import Mat3, Quat, Vec3
from gpusim.physics.collision.contact import link_geom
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
        self._counts = Counter(map(self._link, self.geoms))

        root = _reference_link(m, list(self._counts))
        turns = m.jnt_type[m.body_jntadr[root]] == FREE and root in map(m.parent_link, m.links)
        quat = tree.pose[root].quat if turns else Quat()
        self.origin, self.rotation = tree.origin[root], quat.matrix()
        frames = {}
        for link in self._counts:
            pose = tree.pose[link]
            pos = self.rotation.transpose() @ (tree.origin[link] - self.origin + pose.pos)
            frames[link] = pos, (quat.inverse() * pose.quat).matrix()
        self._boxes = Table([_own_box(m, geom, padding[geom]) for geom in self.geoms])
        self._place_geoms(Table(frames))

    def _link(self, geom: int) -> int:
        return self._m.link_of[self._m.geom_bodyid[geom]]

    def _place_geoms(self, frames: Table[tuple[Vec3, Mat3]]) -> None:
        self.poses = Array.empty((Vec3(), Mat3()), len(self.geoms))
        self._geom_bounds = Array.empty(_Bounds(), len(self.geoms))
        self._link_bounds = Array.empty(_Bounds(), max(self._counts) + 1)
        shapes = Table([link_geom(self._m, geom).shape for geom in self.geoms])
        links = list(map(self._link, self.geoms))
        for link, first, count in Table([(k, links.index(k), n) for k, n in self._counts.items()]):
            (pos, mat), whole = frames[link], Cell(_Bounds())
            for geom in loop(count, start=first):
                self.poses[geom] = pose = pos + mat @ shapes[geom].pos, mat * shapes[geom].mat
                box = self._box(geom, *pose)
                reach = box.mat.magnitudes() @ box.size
                self._geom_bounds[geom] = bounds = _Bounds(box.pos - reach, box.pos + reach)
                whole.value |= bounds
            self._link_bounds[link] = whole.value

    def _box(self, geom: Index, pos: Vec3, mat: Mat3) -> Shape:
        centre, size = self._boxes[geom]
        return Shape(pos + mat @ centre, mat, size)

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
            boxes = [self._box(geom, *self.poses[geom]) for geom in (first, second)]
            near &= reduce(maximum, face_gaps(*boxes)) < 0.0
            for _ in when(near):
                yield near

    def _tests(self) -> tuple[list[tuple[int, ...]], ...]:
        """Three levels of a tree. A row of the first two ends with the span of its children."""
        nested: dict[tuple[int, ...], dict[int, list[tuple[int, ...]]]] = {}
        for k, pair in enumerate(self._pairs):
            # The link with more geoms is taken apart first.
            other, geom = sorted(
                (pair.geom1, pair.geom2), key=lambda g: (self._counts[self._link(g)], self.place[g])
            )
            rows = nested.setdefault((self._link(geom), self._link(other)), {})
            rows.setdefault(self.place[geom], []).append((self.place[other], k))
        link_pairs, geom_rows, geom_pairs = ([] for _ in range(3))  # type: ignore[var-annotated]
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
    aabb = m.geom_aabb[geom]
    return Vec3(*aabb[:3]), Vec3(*(half + padding for half in aabb[3:]))
