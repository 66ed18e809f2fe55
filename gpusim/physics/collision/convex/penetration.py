"""The signed distance between two convex shapes, from their support points alone.

Along a direction n, shapes A and B overlap by h(n) = max n . (a - b). The contact normal is the n
of least overlap, and the distance is -h(n). GJK finds it for shapes that are apart, by moving a
triangle in A - B towards the origin. For shapes that overlap, the same steps are aimed at h(n) n,
the point of the best plane so far that is nearest to the origin. Either the triangle reaches that
point, and n is a minimum, or it finds a better plane on the way. The idea is from Ross Nordby's
depth refiner in Bepu Physics. It keeps only a triangle, which suits lanes. Near an edge the minimum
may be a local one, so `polytope` then looks for a lower one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

from gpusim.codegen import (
    Cell,
    Mask,
    Scalar,
    break_unless,
    clamp,
    loop,
    maximum,
    to_real,
    where,
)
from gpusim.physics.algebra import TINY, Vec3, sign
from gpusim.physics.collision.convex.hulls import HullVertex
from gpusim.physics.collision.convex.polytope import least_overlap
from gpusim.physics.collision.convex.solids import Feature, Solid
from gpusim.physics.collision.shapes import face_gaps
from gpusim.physics.collision.touch import FAR, Touch

_ITERATIONS = 40
_TOLERANCE = 3e-7  # m
_SLIVER = 1e-9  # the squared sine of an angle below which a triangle has no plane
# By how many m another overlap may be less. A curved shape would take many steps to be as sure.
_GOOD_ENOUGH, _GOOD_ENOUGH_CURVED = 3e-7, 3e-5
_ROUNDING = 3e-7  # as a share of the shapes' size
_NO_WEIGHT = 1e-4


@dataclass(frozen=True)
class _Point:
    """Of A - B."""

    pos: Vec3
    on_a: HullVertex
    id_b: Scalar


@dataclass(frozen=True)
class _Foot:
    """The point of a triangle that is nearest to the target."""

    squared_distance: Scalar
    towards: Vec3  # the target, at any length
    weights: tuple[Scalar, Scalar]  # of the second and the third corner


@dataclass(frozen=True)
class _Search:
    normal: Vec3  # the best so far
    overlap: Scalar
    direction: Vec3  # the next to try
    triangle: tuple[_Point, _Point, _Point]
    weights: tuple[Scalar, Scalar]  # of its foot

    @staticmethod
    def along(direction: Vec3) -> "_Search":
        blank = _Point(Vec3(), HullVertex(), 0.0)
        return _Search(direction, FAR, direction, (blank, blank, blank), (0.0, 0.0))

    @property
    def corners(self) -> list[_Point]:
        """Those of the triangle that its foot lies between. One of them stands in for any other."""
        weights = 1.0 - self.weights[0] - self.weights[1], *self.weights
        weighted = list(zip(weights, self.triangle, strict=True))
        heaviest = reduce(lambda p, q: where(q[0] > p[0], q, p), weighted)[1]
        return [where(weight > _NO_WEIGHT, point, heaviest) for weight, point in weighted]


def penetration(a: Solid, b: Solid, margin: Scalar, wanted: Mask) -> tuple[Touch, Feature, Feature]:
    """The deepest point, and the part of each shape that it lies on.

    The search ends early for shapes that are over `margin` apart.
    """

    def support(direction: Vec3, wanted: Mask) -> _Point:
        on_a, on_b = a.support(direction, wanted), b.support(-direction, wanted)
        return _Point(on_a.pos - on_b.pos, on_a, on_b.id)

    radii = a.radius + b.radius
    tolerance = where(a.curved | b.curved, _GOOD_ENOUGH_CURVED, _GOOD_ENOUGH)
    tolerance += _ROUNDING * sum(a.box.size + b.box.size)
    search, running = Cell(_Search.along(_first_direction(a, b))), Cell(wanted)
    for attempt in loop(2):
        _descend(support, search, margin + radii, running.value)
        found = search.value
        # Within the radius of a ball that can roll all over the inside of A - B, it is the least.
        doubtful = wanted & (found.overlap > tolerance + a.least_radius + b.least_radius)
        if break_unless(doubtful & (to_real(attempt) < 1.0)):
            break
        normal, overlap = least_overlap(
            lambda direction, active: support(direction, active).pos,
            [*(point.pos for point in found.corners), a.pos - b.pos],
            (found.normal, found.overlap),
            tolerance,
            doubtful,
        )
        running.value = better = overlap < found.overlap - tolerance
        if break_unless(better):
            break
        search.value = where(better, _Search.along(normal), found)
    end = search.value
    dist = -end.overlap - radii
    first, second, third = (point.on_a.pos for point in end.triangle)
    on_a = first + (second - first) * end.weights[0] + (third - first) * end.weights[1]
    return (
        Touch(dist, on_a + end.normal * (a.radius + 0.5 * dist), end.normal),
        Feature([point.on_a for point in end.corners]),
        Feature([HullVertex(point.on_a.pos - point.pos, point.id_b) for point in end.corners]),
    )


def _descend(
    support: Callable[[Vec3, Mask], _Point], search: Cell[_Search], reach: Scalar, wanted: Mask
) -> None:
    """To a local minimum of the overlap, or to a gap that is wider than `reach`."""
    running = Cell(wanted)
    for _ in loop(_ITERATIONS):
        old, active = search.value, running.value
        new = support(old.direction, active)
        tried = old.direction, old.direction.dot(new.pos)
        normal, overlap = where(active & (tried[1] < old.overlap), tried, (old.normal, old.overlap))
        search.value = replace(old, normal=normal, overlap=overlap)
        active &= overlap > -reach
        if break_unless(active):
            break
        triangle = where(old.overlap < FAR, old.triangle, (new, new, new))
        foot, corners = _nearest(new, triangle, normal * maximum(overlap, 0.0))
        moved = foot.towards.unit(), (new, *corners), foot.weights
        kept = old.direction, old.triangle, old.weights
        search.value = _Search(normal, overlap, *where(active, moved, kept))
        reached = maximum(-overlap, 0.0) + _TOLERANCE
        running.value = active = active & (foot.squared_distance > reached * reached)
        if break_unless(active):
            break


def _first_direction(a: Solid, b: Solid) -> Vec3:
    """The axis of either bounding box along which the two overlap least."""
    axes = zip(face_gaps(a.box, b.box), (*a.box.mat, *b.box.mat), strict=True)
    axis = reduce(lambda p, q: where(q[0] > p[0], q, p), axes)[1]
    return axis * sign(axis.dot(b.box.pos - a.box.pos))


def _nearest(
    new: _Point, triangle: tuple[_Point, ...], target: Vec3
) -> tuple[_Foot, tuple[_Point, _Point]]:
    """Of the three triangles that `new` makes with the edges of `triangle`: its foot and edge."""
    way, found = target - new.pos, []
    for second, third in zip(triangle, (*triangle[1:], triangle[0]), strict=True):
        u, v = second.pos - new.pos, third.pos - new.pos
        inside = _inside(u, v, way)
        foot = where(inside.squared_distance < FAR, inside, _on_edge(u, way))
        found.append((foot, (second, third)))
    return reduce(lambda p, q: where(q[0].squared_distance < p[0].squared_distance, q, p), found)


def _on_edge(edge: Vec3, way: Vec3) -> _Foot:
    inverse = 1.0 / maximum(edge.dot(edge), TINY * TINY)
    share = clamp(way.dot(edge) * inverse, 0.0, 1.0)
    rest = way - edge * share
    # Rounding leaves a part along the edge, which matters once the rest is far shorter than it.
    square = rest - edge * where((share > 0.0) & (share < 1.0), rest.dot(edge) * inverse, 0.0)
    return _Foot(rest.dot(rest), square, (share, 0.0))


def _inside(u: Vec3, v: Vec3, way: Vec3) -> _Foot:
    """FAR unless the perpendicular lands inside the triangle."""
    normal = u.cross(v)
    size = normal.dot(normal)
    inverse, height, across = 1.0 / maximum(size, TINY * TINY), normal.dot(way), normal.cross(way)
    s, t = across.dot(v) * inverse, -across.dot(u) * inverse
    lands = (s >= 0.0) & (t >= 0.0) & (s + t <= 1.0) & (size > _SLIVER * u.dot(u) * v.dot(v))
    return _Foot(where(lands, height * height * inverse, FAR), normal * (height * inverse), (s, t))
