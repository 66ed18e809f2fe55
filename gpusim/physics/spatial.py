"""Spatial (6-D) motions, forces and inertias, after Featherstone.

All are expressed in the world's axes, about one origin per kinematic tree, so they add without
being transformed. The angular part comes first.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from gpusim.codegen import Scalar, dot, maximum
from gpusim.physics.algebra import TINY, Mat3, Pose, Vec3


@dataclass(frozen=True, slots=True)
class _Spatial:
    ang: Vec3 = Vec3()
    lin: Vec3 = Vec3()

    def __iter__(self) -> Iterator[Scalar]:
        return iter((*self.ang, *self.lin))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.ang + other.ang, self.lin + other.lin)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.ang - other.ang, self.lin - other.lin)

    def __mul__(self, scale: Scalar) -> Self:
        return type(self)(self.ang * scale, self.lin * scale)


class Force(_Spatial):
    """A torque about the origin, and a force."""

    __slots__ = ()

    @staticmethod
    def at(point: Vec3, force: Vec3, torque: Vec3 = Vec3()) -> Force:
        return Force(torque.plus_cross(point, force), force)


class Motion(_Spatial):
    """An angular velocity, and the velocity of the body's point at the origin. Or their rates."""

    __slots__ = ()

    def at(self, point: Vec3) -> Vec3:
        """The linear velocity of the body at `point`."""
        return self.lin.plus_cross(self.ang, point)

    def dot(self, force: Force) -> Scalar:
        return self.ang.dot(force.ang) + self.lin.dot(force.lin)  # two chains, which run at once

    def cross(self, other: Motion) -> Motion:
        """The rate of change of `other`, when it is carried along by this velocity."""
        lin = self.ang.cross(other.lin).plus_cross(self.lin, other.ang)
        return Motion(self.ang.cross(other.ang), lin)

    def cross_force(self, force: Force) -> Force:
        ang = self.ang.cross(force.ang).plus_cross(self.lin, force.lin)
        return Force(ang, self.ang.cross(force.lin))


_TRIANGLE = [(i, j) for i in range(6) for j in range(i + 1)]
_SLOT = {pair: slot for slot, (i, j) in enumerate(_TRIANGLE) for pair in ((i, j), (j, i))}


@dataclass(frozen=True, slots=True)
class Mat6:
    """A symmetric map from motion to force: an articulated inertia, or a contact's stiffness."""

    lower: tuple[Scalar, ...] = (0.0,) * len(_TRIANGLE)

    def __add__(self, other: Mat6) -> Mat6:
        return Mat6(tuple(a + b for a, b in zip(self.lower, other.lower, strict=True)))

    def __matmul__(self, motion: Motion) -> Force:
        return self.times(motion, Force())

    def times(self, motion: Motion, plus: Force) -> Force:
        rows = [
            dot([self.lower[_SLOT[i, j]] for j in range(6)], motion, start)
            for i, start in enumerate(plus)
        ]
        return Force(Vec3(*rows[:3]), Vec3(*rows[3:]))

    def plus_outer(self, a: Force, b: Force) -> Mat6:
        """`self + a b'`. The caller sees to it that the sum of what it adds is symmetric."""
        u, v = list(a), list(b)
        return Mat6(tuple(m + u[i] * v[j] for m, (i, j) in zip(self.lower, _TRIANGLE, strict=True)))

    def moved(self, point: Vec3) -> Mat6:
        """From about `point` to about the origin."""

        def rows(matrix: Iterable[Iterable[Scalar]]) -> list[Force]:
            split = [(Vec3(*row[:3]), Vec3(*row[3:])) for row in map(tuple, matrix)]
            return [Force.at(point, lin, ang) for ang, lin in split]

        half = rows([self.lower[_SLOT[i, j]] for j in range(6)] for i in range(6))
        whole = [list(row) for row in rows(zip(*half, strict=True))]
        return Mat6(tuple(whole[j][i] for i, j in _TRIANGLE))


@dataclass(frozen=True, slots=True)
class Inertia:
    """A rigid body: its mass, its centre of mass, and its rotational inertia about that centre."""

    mass: Scalar
    com: Vec3
    rot: Mat3

    @staticmethod
    def principal(mass: Scalar, moments: Vec3) -> Inertia:
        return Inertia(mass, Vec3(), Mat3.diagonal(moments))

    def __matmul__(self, motion: Motion) -> Force:
        return Force.at(self.com, motion.at(self.com) * self.mass, self.rot @ motion.ang)

    def __add__(self, other: Inertia) -> Inertia:
        mass = self.mass + other.mass
        com = (self.com * self.mass + other.com * other.mass) * (1.0 / maximum(mass, TINY))
        return Inertia(mass, com, self.rot_about(com) + other.rot_about(com))

    def moved(self, pose: Pose) -> Inertia:
        """From the frame at `pose` into the frame that `pose` is given in."""
        mat = pose.quat.matrix()
        return Inertia(self.mass, pose @ self.com, (mat * self.rot * mat.transpose()).symmetric())

    def rot_about(self, point: Vec3) -> Mat3:
        """The parallel-axis theorem."""
        r = self.com - point
        h = r * self.mass
        x, y, z = self.rot
        return Mat3(
            Vec3(x.x + h.y * r.y + h.z * r.z, x.y - h.x * r.y, x.z - h.x * r.z),
            Vec3(0.0, y.y + h.x * r.x + h.z * r.z, y.z - h.y * r.z),
            Vec3(0.0, 0.0, z.z + h.x * r.x + h.y * r.y),
        ).symmetric()

    def matrix(self) -> Mat6:
        x, y, z = self.rot_about(Vec3())
        h, mass = self.com * self.mass, self.mass
        rows = (
            (x.x,),
            (x.y, y.y),
            (x.z, y.z, z.z),
            (0.0, h.z, -h.y, mass),
            (-h.z, 0.0, h.x, 0.0, mass),
            (h.y, -h.x, 0.0, 0.0, 0.0, mass),
        )
        return Mat6(tuple(entry for row in rows for entry in row))
