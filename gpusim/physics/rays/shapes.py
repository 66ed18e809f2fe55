"""Where a ray enters each primitive, in the primitive's own frame.

A ray that starts inside a shape doesn't hit it, so a camera may sit inside its own housing.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mujoco import mjtGeom

from gpusim.codegen import Cell, Mask, Scalar, absolute, clamp, maximum, minimum, sqrt, when, where
from gpusim.physics.algebra import Vec3, X, Y, Z

MISS = 1e9
_LEAST_SLOPE = 1e-9


@dataclass(frozen=True)
class Ray:
    origin: Vec3
    direction: Vec3  # of any length: distances are in units of it

    def at(self, distance: Scalar) -> Vec3:
        return self.origin + self.direction * distance


@dataclass(frozen=True)
class Hit:
    distance: Scalar  # MISS if there is none
    normal: Vec3  # of any length


def reciprocal(slope: Scalar) -> Scalar:
    """A ray that is parallel to a face meets it very far away."""
    return 1.0 / where(absolute(slope) < _LEAST_SLOPE, _LEAST_SLOPE, slope)


def slab(start: Scalar, slope: Scalar, half: Scalar) -> tuple[Scalar, Scalar]:
    """The distances between which one coordinate is within `half` of zero."""
    inverse = reciprocal(slope)
    middle, reach = -start * inverse, half * absolute(inverse)
    return middle - reach, middle + reach


def _ball(ray: Ray, radius: Scalar) -> tuple[Scalar, Scalar, Mask]:
    """The distances between which the ray is within `radius` of the origin, if it ever is.

    Measured from the closest approach, as the usual discriminant loses thin shapes in float32.
    """
    inverse = 1.0 / maximum(ray.direction.dot(ray.direction), _LEAST_SLOPE**2)
    middle = -ray.origin.dot(ray.direction) * inverse
    closest = ray.at(middle)
    room = radius * radius - closest.dot(closest)
    reach = sqrt(maximum(room, 0.0) * inverse)
    return middle - reach, middle + reach, room >= 0.0


def _tube(ray: Ray, radius: Scalar) -> tuple[Scalar, Scalar, Mask]:
    return _ball(Ray(ray.origin.times(X + Y), ray.direction.times(X + Y)), radius)


def plane(ray: Ray, size: Vec3) -> Hit:
    """Seen from above only. A size of zero has no edge."""
    distance = -ray.origin.z * reciprocal(ray.direction.z)
    point, inside = ray.at(distance), ray.direction.z < 0.0
    for along, half in ((point.x, size.x), (point.y, size.y)):
        inside &= (half <= 0.0) | (absolute(along) <= half)
    return Hit(where(inside, distance, MISS), Z)


def sphere(ray: Ray, size: Vec3) -> Hit:
    distance, _, met = _ball(ray, size.x)
    return Hit(where(met, distance, MISS), ray.at(distance))


def ellipsoid(ray: Ray, size: Vec3) -> Hit:
    shrink = Vec3(*(1.0 / half for half in size))
    hit = sphere(Ray(ray.origin.times(shrink), ray.direction.times(shrink)), X)
    return Hit(hit.distance, hit.normal.times(shrink))


def capsule(ray: Ray, size: Vec3) -> Hit:
    """The ray hits the ball on the axis that is nearest to where it enters the tube."""
    entry, _, _ = _tube(ray, size.x)
    level = clamp(ray.at(entry).z, -size.y, size.y)
    return sphere(Ray(ray.origin - Z * level, ray.direction), size)


def cylinder(ray: Ray, size: Vec3) -> Hit:
    side, side_exit, met = _tube(ray, size.x)
    cap, cap_exit = slab(ray.origin.z, ray.direction.z, size.y)
    distance = maximum(side, cap)
    point = ray.at(distance)
    normal = where(cap > side, Z * point.z, point.times(X + Y))
    return Hit(where(met & (distance <= minimum(side_exit, cap_exit)), distance, MISS), normal)


def box(ray: Ray, size: Vec3) -> Hit:
    (x, x_exit), (y, y_exit), (z, z_exit) = map(slab, ray.origin, ray.direction, size)
    distance = maximum(maximum(x, y), z)
    axis = where(x >= distance, X, where(y >= distance, Y, Z))
    met = distance <= minimum(minimum(x_exit, y_exit), z_exit)
    return Hit(where(met, distance, MISS), -axis.times(ray.direction))


@dataclass(frozen=True)
class CastShape:
    cast: Callable[[Ray, Vec3], Hit]
    # From its size: a box's half-lengths, and a margin around that box, that contain the shape.
    bounds: Callable[[Vec3], tuple[Vec3, Scalar]]


SOLIDS = {
    int(mjtGeom.mjGEOM_BOX): CastShape(box, lambda size: (size, 0.0)),
    int(mjtGeom.mjGEOM_SPHERE): CastShape(sphere, lambda size: (Vec3(), size.x)),
    int(mjtGeom.mjGEOM_CAPSULE): CastShape(capsule, lambda size: (Z * size.y, size.x)),
    int(mjtGeom.mjGEOM_ELLIPSOID): CastShape(ellipsoid, lambda size: (size, 0.0)),
    int(mjtGeom.mjGEOM_CYLINDER): CastShape(cylinder, lambda s: (Vec3(s.x, s.x, s.y), 0.0)),
}


def first_surface(kind: int, ray: Ray, size: Vec3) -> Hit:
    """Where a ray of unit direction enters a solid, or leaves it if it starts inside.

    It leaves where a ray that comes the other way enters. The distance is negative for a solid
    that lies behind it.
    """
    solid = SOLIDS[kind]
    found = Cell(solid.cast(ray, size))
    for _ in when(behind := found.value.distance < 0.0):
        half, margin = solid.bounds(size)
        beyond = 2.0 * (half.norm() + margin) - ray.origin.dot(ray.direction)
        back = solid.cast(Ray(ray.at(beyond), -ray.direction), size)
        found.value = where(behind, Hit(beyond - back.distance, back.normal), found.value)
    return found.value
