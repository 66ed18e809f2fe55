"""Vectors, rotations and rigid poses in three dimensions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from gpusim.codegen import Scalar, absolute, atan2, dot, maximum, sincos, sqrt, where

TINY = 1e-15  # MuJoCo's mjMINVAL: the least value that is divided by


def sign(x: Scalar) -> Scalar:
    """1 or -1, and never zero."""
    return where(x < 0.0, -1.0, 1.0)


@dataclass(frozen=True, slots=True)
class Vec3:
    x: Scalar = 0.0
    y: Scalar = 0.0
    z: Scalar = 0.0

    def __iter__(self) -> Iterator[Scalar]:
        return iter((self.x, self.y, self.z))

    def __add__(self, other: Vec3) -> Vec3:
        return Vec3(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Vec3) -> Vec3:
        return Vec3(self.x - other.x, self.y - other.y, self.z - other.z)

    def __neg__(self) -> Vec3:
        return Vec3(-self.x, -self.y, -self.z)

    def __mul__(self, scale: Scalar) -> Vec3:
        return Vec3(self.x * scale, self.y * scale, self.z * scale)

    def times(self, other: Vec3) -> Vec3:
        """The product element by element."""
        return Vec3(self.x * other.x, self.y * other.y, self.z * other.z)

    def dot(self, other: Vec3) -> Scalar:
        return dot(self, other)

    def cross(self, other: Vec3) -> Vec3:
        return Vec3().plus_cross(self, other)

    def plus_cross(self, a: Vec3, b: Vec3) -> Vec3:
        """`self + a x b`, ordered so that it takes six multiply-adds."""
        return Vec3(
            self.x + a.y * b.z - a.z * b.y,
            self.y + a.z * b.x - a.x * b.z,
            self.z + a.x * b.y - a.y * b.x,
        )

    def norm(self) -> Scalar:
        return sqrt(self.dot(self))

    def unit(self) -> Vec3:
        """The direction, or zero for a zero vector."""
        return self * (1.0 / maximum(self.norm(), TINY))


X, Y, Z = Vec3(1.0, 0.0, 0.0), Vec3(0.0, 1.0, 0.0), Vec3(0.0, 0.0, 1.0)


@dataclass(frozen=True, slots=True)
class Mat3:
    """A matrix, by columns. The columns of a rotation are the rotated axes."""

    x: Vec3 = X
    y: Vec3 = Y
    z: Vec3 = Z

    def __iter__(self) -> Iterator[Vec3]:
        return iter((self.x, self.y, self.z))

    def __matmul__(self, v: Vec3) -> Vec3:
        return self.x * v.x + self.y * v.y + self.z * v.z

    def __mul__(self, other: Mat3) -> Mat3:
        return Mat3(self @ other.x, self @ other.y, self @ other.z)

    def __add__(self, other: Mat3) -> Mat3:
        return Mat3(self.x + other.x, self.y + other.y, self.z + other.z)

    def transpose(self) -> Mat3:
        return Mat3(*(Vec3(*row) for row in zip(*self, strict=True)))

    def magnitudes(self) -> Mat3:
        return Mat3(*(Vec3(*map(absolute, column)) for column in self))

    def symmetric(self) -> Mat3:
        """The lower triangle mirrored, so that the upper one is never computed."""
        x, y, z = self
        return Mat3(x, Vec3(x.y, y.y, y.z), Vec3(x.z, y.z, z.z))

    @staticmethod
    def diagonal(v: Vec3) -> Mat3:
        return Mat3(X * v.x, Y * v.y, Z * v.z)


@dataclass(frozen=True, slots=True)
class Quat:
    w: Scalar = 1.0
    x: Scalar = 0.0
    y: Scalar = 0.0
    z: Scalar = 0.0

    def __iter__(self) -> Iterator[Scalar]:
        return iter((self.w, self.x, self.y, self.z))

    def __mul__(self, q: Quat) -> Quat:
        w, x, y, z = self
        return Quat(
            w * q.w - x * q.x - y * q.y - z * q.z,
            w * q.x + x * q.w + y * q.z - z * q.y,
            w * q.y - x * q.z + y * q.w + z * q.x,
            w * q.z + x * q.y - y * q.x + z * q.w,
        )

    def inverse(self) -> Quat:
        return Quat(self.w, -self.x, -self.y, -self.z)

    def unit(self) -> Quat:
        """Normalised. As in MuJoCo, zero becomes the identity."""
        norm = sqrt(dot(self, self))
        scale = 1.0 / maximum(norm, TINY)
        w, x, y, z = (value * scale for value in self)
        return Quat(where(norm < TINY, 1.0, w), x, y, z)

    def matrix(self) -> Mat3:
        w, x, y, z = self
        x2, y2, z2 = x + x, y + y, z + z
        return Mat3(
            Vec3(1.0 - y * y2 - z * z2, x * y2 + w * z2, x * z2 - w * y2),
            Vec3(x * y2 - w * z2, 1.0 - z * z2 - x * x2, y * z2 + w * x2),
            Vec3(x * z2 + w * y2, y * z2 - w * x2, 1.0 - x * x2 - y * y2),
        )

    @staticmethod
    def about(axis: Vec3, angle: Scalar) -> Quat:
        sine, cosine = sincos(0.5 * angle)
        return Quat(cosine, *(axis * sine))

    def axis_angle(self) -> tuple[Vec3, Scalar]:
        """The shorter way round: the angle is in [0, pi]."""
        vector = Vec3(self.x, self.y, self.z)
        axis = vector.unit() * where(self.w < 0.0, -1.0, 1.0)
        return axis, 2.0 * atan2(vector.norm(), absolute(self.w))


@dataclass(frozen=True, slots=True)
class Pose:
    pos: Vec3 = Vec3()
    quat: Quat = Quat()

    def __matmul__(self, point: Vec3) -> Vec3:
        return self.pos + self.quat.matrix() @ point

    def __mul__(self, local: Pose) -> Pose:
        return Pose(self @ local.pos, self.quat * local.quat)
