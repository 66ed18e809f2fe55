"""Narrow-phase geometry: the points at which a shape can touch a plane, or a capsule."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import mujoco

from gpusim.codegen import Mask, Scalar, absolute, clamp, maximum, where
from gpusim.physics.algebra import TINY, Mat3, Vec3, X, Y, Z

_PARALLEL = 1e-12  # the squared sine below which two directions count as one


@dataclass(frozen=True)
class Shape:
    pos: Vec3
    mat: Mat3
    size: Vec3


@dataclass(frozen=True)
class Tip:
    """A ball, perhaps of no radius, that stands in for a shape at one possible contact."""

    centre: Vec3
    radius: Scalar = 0.0
    valid: Mask = True


def contact_frame(normal: Vec3) -> Mat3:
    """MuJoCo's default frame: columns are the normal and two tangents."""
    hint = where(absolute(normal.y) < 0.5, Y, Z)
    tangent = (hint - normal * normal.dot(hint)).unit()
    return Mat3(normal, tangent, normal.cross(tangent))


def capsule_frame(normal: Vec3, axis: Vec3) -> Mat3:
    """On a plane, MuJoCo turns the friction pyramid to line up with the capsule."""
    tangent = normal.cross(axis.cross(normal))
    for spare in (X, Y):
        upright = tangent.dot(tangent) < _PARALLEL
        tangent = where(upright, normal.cross(spare.cross(normal)), tangent)
    tangent = tangent.unit()
    return Mat3(normal, tangent, normal.cross(tangent))


def _sphere(shape: Shape, up: Vec3) -> list[Tip]:
    return [Tip(shape.pos, shape.size.x)]


def _capsule(shape: Shape, up: Vec3) -> list[Tip]:
    half = shape.mat.z * shape.size.y
    return [Tip(shape.pos + half, shape.size.x), Tip(shape.pos - half, shape.size.x)]


def _ellipsoid(shape: Shape, up: Vec3) -> list[Tip]:
    on_sphere = (shape.mat.transpose() @ up).times(shape.size).unit()
    return [Tip(shape.pos - shape.mat @ on_sphere.times(shape.size))]


def _box(shape: Shape, up: Vec3) -> list[Tip]:
    """The lower corner of each of the four diagonals."""
    tips = []
    for y, z in product((-1.0, 1.0), repeat=2):
        corner = shape.mat @ shape.size.times(Vec3(1.0, y, z))
        tips.append(Tip(shape.pos + corner * where(corner.dot(up) > 0.0, -1.0, 1.0)))
    return tips


def _cylinder(shape: Shape, up: Vec3) -> list[Tip]:
    """The lowest point of each rim, and two more that make a triangle on the lower one."""
    radius, half_height = shape.size.x, shape.size.y
    axis = shape.mat.z * where(shape.mat.z.dot(up) > 0.0, -1.0, 1.0)
    downhill = axis.cross(axis.cross(up))
    spoke = where(downhill.dot(downhill) < _PARALLEL, shape.mat.x, downhill.unit()) * radius
    side = spoke.cross(axis) * (math.sqrt(3) / 2)
    lower, upper = shape.pos + axis * half_height, shape.pos - axis * half_height
    back = lower - spoke * 0.5
    return [Tip(lower + spoke), Tip(upper + spoke), Tip(back + side), Tip(back - side)]


# For each geom type: its tips above a plane with the given normal, and how many there are.
TIPS: dict[int, tuple[Callable[[Shape, Vec3], list[Tip]], int]] = {
    int(mujoco.mjtGeom.mjGEOM_SPHERE): (_sphere, 1),
    int(mujoco.mjtGeom.mjGEOM_CAPSULE): (_capsule, 2),
    int(mujoco.mjtGeom.mjGEOM_ELLIPSOID): (_ellipsoid, 1),
    int(mujoco.mjtGeom.mjGEOM_BOX): (_box, 4),
    int(mujoco.mjtGeom.mjGEOM_CYLINDER): (_cylinder, 4),
}


def nearest_tips(a: Shape, b: Shape, both_capsules: bool) -> list[tuple[Tip, Tip]]:
    """The closest balls of two capsules; a sphere is a capsule of no length.

    Parallel capsules touch along a line, which MuJoCo holds at both ends.
    """
    apart, cosine = b.pos - a.pos, a.mat.z.dot(b.mat.z)
    across = a.mat.z.cross(b.mat.z)

    def closest(start: Scalar, valid: Mask) -> tuple[Tip, Tip]:
        """From `start` on a's axis to the nearest point on b's, and back."""
        t = clamp(start * cosine - apart.dot(b.mat.z), -b.size.y, b.size.y)
        s = clamp(t * cosine + apart.dot(a.mat.z), -a.size.y, a.size.y)
        return Tip(a.pos + a.mat.z * s, a.size.x, valid), Tip(b.pos + b.mat.z * t, b.size.x)

    if not both_capsules:
        return [closest(0.0, True)]
    sine_squared = across.dot(across)
    parallel = sine_squared < _PARALLEL
    crossing = across.dot(apart.cross(b.mat.z)) / maximum(sine_squared, TINY)
    start = where(parallel, -a.size.y, clamp(crossing, -a.size.y, a.size.y))
    return [closest(start, True), closest(a.size.y, parallel)]


def face_gaps(a: Shape, b: Shape) -> list[Scalar]:
    """Between the shadows of two boxes on each of a's axes, and then on each of b's."""
    apart, tilt = b.pos - a.pos, (a.mat.transpose() * b.mat).magnitudes()
    reaches = (*(a.size + tilt @ b.size), *(b.size + tilt.transpose() @ a.size))
    axes = zip((*a.mat, *b.mat), reaches, strict=True)
    return [absolute(axis.dot(apart)) - reach for axis, reach in axes]
