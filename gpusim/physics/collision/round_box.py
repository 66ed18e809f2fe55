"""Spheres and capsules against a box, and spheres against a cylinder, with MuJoCo's contacts."""

from collections.abc import Iterator
from functools import reduce

from gpusim.codegen import Cell, Mask, Scalar, Table, absolute, clamp, maximum, minimum, when, where
from gpusim.physics.algebra import TINY, Mat3, Vec3, sign
from gpusim.physics.collision.shapes import Shape
from gpusim.physics.collision.touch import FAR, Touch


def _clamped(point: Vec3, size: Vec3) -> Vec3:
    return Vec3(*(clamp(x, -half, half) for x, half in zip(point, size, strict=True)))


def from_box(size: Vec3, point: Vec3) -> tuple[Scalar, Vec3]:
    """A point's signed distance from a box around the origin, and the way out of the box."""
    exits = [
        (absolute(x) - s, axis * sign(x)) for x, s, axis in zip(point, size, Mat3(), strict=True)
    ]
    inside = reduce(lambda a, b: where(b[0] > a[0], b, a), exits)
    apart = point - _clamped(point, size)
    return where(inside[0] > TINY, (apart.norm(), apart.unit()), inside)


def _ball(box: Shape, centre: Vec3, radius: Scalar) -> Touch:
    """`centre` is in the box's frame."""
    dist, out = from_box(box.size, centre)
    midway = centre - out * (0.5 * (dist + radius))
    return Touch(dist - radius, box.pos + box.mat @ midway, -(box.mat @ out))


def sphere_box(sphere: Shape, box: Shape, margin: Scalar, near: Mask) -> Iterator[Touch]:
    yield _ball(box, box.mat.transpose() @ (sphere.pos - box.pos), sphere.size.x)


def sphere_cylinder(sphere: Shape, cylinder: Shape, margin: Scalar, near: Mask) -> Iterator[Touch]:
    """In the plane of its axis and the sphere's centre, a cylinder is a box."""
    apart, axis, size = sphere.pos - cylinder.pos, cylinder.mat.z, cylinder.size
    across = axis.cross(apart.cross(axis))
    spoke = where(across.norm() > TINY, across.unit(), cylinder.mat.x)
    box = Shape(cylinder.pos, Mat3(spoke, Vec3(), axis), Vec3(size.x, FAR, size.y))
    yield _ball(box, Vec3(across.norm(), 0.0, apart.dot(axis)), sphere.size.x)


def capsule_box(capsule: Shape, box: Shape, margin: Scalar, near: Mask) -> Iterator[Touch]:
    """The ball on the capsule's axis that is nearest, and one more where it lies along the box."""
    to_box, radius = box.mat.transpose(), capsule.size.x
    centre, half = to_box @ (capsule.pos - box.pos), to_box @ capsule.mat.z * capsule.size.y
    gap, out = _separation(box.size, centre, half)
    for _ in when(near & (gap < radius + margin)):
        # An axis that passes through the box is moved clear of it first.
        shift = where(gap < 0.0, radius - gap, 0.0)
        moved = centre + out * shift
        nearest = _nearest_on_axis(box.size, moved, half)
        balls = [(nearest, 0.0), _second_ball(box.size, moved + half * nearest, half, nearest)]
        for along, unwanted in Table(balls):
            found = _ball(box, moved + half * along, radius)
            pos = found.pos - box.mat @ out * (0.5 * shift)
            yield Touch(found.dist - shift + unwanted, pos, found.normal)


def _separation(size: Vec3, centre: Vec3, half: Vec3) -> tuple[Scalar, Vec3]:
    """The widest gap between a box and a segment along any separating axis, and that axis."""
    gaps = []
    for axis in (*Mat3(), *(edge.cross(half).unit() for edge in Mat3())):
        reach = size.dot(Vec3(*map(absolute, axis))) + absolute(axis.dot(half))
        gap = where(axis.dot(axis) > 0.5, absolute(axis.dot(centre)) - reach, -FAR)
        gaps.append((gap, axis * sign(axis.dot(centre))))
    return reduce(lambda a, b: where(b[0] > a[0], b, a), gaps)


def _nearest_on_axis(size: Vec3, centre: Vec3, half: Vec3) -> Scalar:
    """The t in [-1, 1] at which `centre + t half` is nearest to the box.

    The squared distance's slope rises with t, and is linear between the planes of the faces.
    """

    def with_slope(t: Scalar) -> tuple[Scalar, Scalar]:
        point = centre + half * t
        return t, half.dot(point - _clamped(point, size))

    bracket = Cell((with_slope(-1.0), with_slope(1.0)))
    crossings = [
        clamp((side * s - x) / where(absolute(h) > TINY, h, TINY), -1.0, 1.0)
        for x, h, s in zip(centre, half, size, strict=True)
        for side in (-1.0, 1.0)
    ]
    for t in Table(crossings):
        here, (low, high) = with_slope(t), bracket.value
        falling, rising = (here[1] < 0.0) & (t > low[0]), (here[1] >= 0.0) & (t < high[0])
        bracket.value = where(falling, here, low), where(rising, here, high)
    (start, first), (end, last) = bracket.value
    return start + (end - start) * clamp(-first / maximum(last - first, TINY * TINY), 0.0, 1.0)


def _outside(size: Vec3, point: Vec3) -> tuple[list[Mask], Scalar]:
    """On which axes, and on how many: 1 at a face, 2 at an edge and 3 at a corner."""
    outside = [absolute(x) > s for x, s in zip(point, size, strict=True)]
    return outside, sum(where(out, 1.0, 0.0) for out in outside)


def _second_ball(size: Vec3, point: Vec3, half: Vec3, t: Scalar) -> tuple[Scalar, Scalar]:
    """From the nearest `point`, at `t`, go along the axis for as long as the box is beside it.

    Gives the place, and FAR if there is none, as when the capsule points at an edge or a corner.
    """
    # MuJoCo takes an edge for the corner at its end, if the capsule's line comes nearest past that.
    outside, beyond = _outside(size, point)
    across = half.times(Vec3(*(where(out, 1.0, 0.0) for out in outside)))
    ahead = across.dot(_clamped(point, size) - point) / maximum(across.dot(across), TINY)
    passing = point + (half - across) * ahead
    point = where((beyond > 1.5) & (_outside(size, passing)[1] > 2.5), passing, point)
    outside, beyond = _outside(size, point)
    foot = _clamped(point, size)
    rates = [where(out, h * sign(x), 0.0) for out, h, x in zip(outside, half, point, strict=True)]
    leaving = sum(rate * absolute(rate) for rate in rates)
    way = where(beyond < 1.5, sign(leaving), sign(-leaving))
    travel = 1.0 - way * t
    inwards: Mask = False
    outwards: Mask = False
    for out, rate, x, h, s in zip(outside, rates, foot, half, size, strict=True):
        room = (s - sign(way * h) * x) / maximum(absolute(h), TINY)
        away = out & (way * rate >= 0.0)
        travel = where(away, travel, minimum(travel, room))
        inwards, outwards = inwards | out & (way * rate <= 0.0), outwards | away
    return t + way * travel, where((beyond < 1.5) | inwards & outwards, 0.0, FAR)
