"""The left-right mirror image of observations and actions, worked out from the standing robot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.env.declaration import F, declare
from gpusim.errors import GpusimError
from gpusim.robots.robot import Robot

_FLIP = np.array([1.0, -1.0, 1.0])
_TOLERANCE = 0.02  # as a share of the standing height, and in units of a joint's axis


@dataclass(frozen=True)
class Reflection:
    """Column i of the mirror image is `signs[i]` times column `order[i]`.

    `a + b` is the reflection of two values that stand side by side.
    """

    order: list[int]
    signs: list[float]

    @staticmethod
    def of_signs(*signs: float) -> "Reflection":
        """The reflection that keeps each column in its place, and gives it this sign."""
        return Reflection(list(range(len(signs))), list(signs))

    def __add__(self, other: "Reflection") -> "Reflection":
        shifted = [len(self.order) + column for column in other.order]
        return Reflection(self.order + shifted, self.signs + other.signs)

    def on(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        order, signs = (torch.tensor(values, device=device) for values in (self.order, self.signs))
        return lambda values: values.index_select(1, order) * signs


@dataclass(frozen=True)
class MirrorMap:
    actions: Reflection
    observations: dict[str, Reflection]  # by group
    asymmetry: str | None = None  # a sentence on why the task isn't truly the same in the mirror


class Symmetry:
    """Each joint's and each body's counterpart on the other side."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot.model)
        self._data.qpos = robot.qpos
        mujoco.mj_kinematics(robot.model, self._data)
        # The task's own, for the rules of the terms that observe them.
        self.actions = Reflection([], [])
        self.command: Callable[[str], Reflection]

    def _place(self, points: np.ndarray) -> np.ndarray:
        return (points - self._robot.qpos[:3]) / self._robot.qpos[2]

    @staticmethod
    def _nearest(distance: np.ndarray, names: list[str]) -> list[int]:
        for name, miss in zip(names, distance.min(axis=1), strict=True):
            if miss > _TOLERANCE:
                raise GpusimError(
                    f"{name!r} has no mirror image in the standing robot's x-z plane."
                )
        return distance.argmin(axis=1).tolist()

    @cached_property
    def joints(self) -> Reflection:
        """The reflection of a value for each driven joint."""
        model = self._robot.model
        if (ids := self._robot.joints).min() < 0:
            raise GpusimError("an actuator that is not on a joint has no mirror image.")
        anchors, axes = self._place(self._data.xanchor[ids]), self._data.xaxis[ids]
        # A mirror reverses the sense of a rotation.
        sense = np.where(model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_HINGE, -1.0, 1.0)
        alignment = (axes * _FLIP * sense[:, None]) @ axes.T
        apart = np.linalg.norm((anchors * _FLIP)[:, None] - anchors, axis=2)
        order = self._nearest(apart + 1 - abs(alignment), [model.joint(j).name for j in ids])
        return Reflection(order, np.sign(alignment[np.arange(len(ids)), order]).tolist())

    def bodies(self, ids: list[int]) -> Reflection:
        """The reflection of a value for each of these bodies."""
        places = self._place(self._data.xpos[ids])
        apart = np.linalg.norm((places * _FLIP)[:, None] - places, axis=2)
        order = self._nearest(apart, [self._robot.model.body(body).name for body in ids])
        return Reflection(order, [1.0] * len(ids))

    @cached_property
    def feet(self) -> Reflection:
        """The reflection of a value for each foot."""
        return self.bodies(self._robot.feet)

    def site_vector(self, name: str, axial: bool = False) -> Reflection:
        """The reflection of a vector in the axes of a site that lies in the robot's middle plane.

        An `axial` vector is one that describes a rotation, such as an angular velocity.
        """
        site = self._data.site(name)
        axes = site.xmat.reshape(3, 3)
        image = axes.T @ (axes * _FLIP[:, None])
        signs = np.sign(image.diagonal())
        if abs(self._place(site.xpos)[1]) > _TOLERANCE or abs(image.diagonal()).min() < 0.99:
            raise GpusimError(f"the site {name!r} is off the robot's x-z plane, or askew to it.")
        return Reflection.of_signs(*(-signs if axial else signs).tolist())


Twins = Symmetry  # its name in the manual of 0.1


def mirrored(rule: Callable[..., Reflection]) -> Callable[[F], F]:
    """Short for `term(..., mirror=rule)`. `rule` takes a `Symmetry` and the term's parameters."""
    return declare(mirror=rule)


# The usual rules. Vectors are in the base's axes.


def scalar(symmetry: Symmetry, **parameters: object) -> Reflection:
    """The mirror rule of one number that is the same in the mirror, such as a height."""
    return Reflection.of_signs(1)


def vector(symmetry: Symmetry, **parameters: object) -> Reflection:
    """The mirror rule of a vector in the base's axes, such as a linear velocity."""
    return Reflection.of_signs(1, -1, 1)


def axial_vector(symmetry: Symmetry, **parameters: object) -> Reflection:
    """The mirror rule of an angular velocity or a torque in the base's axes."""
    return Reflection.of_signs(-1, 1, -1)


def per_joint(symmetry: Symmetry, **parameters: object) -> Reflection:
    """The mirror rule of a value for each driven joint."""
    return symmetry.joints


def per_foot(symmetry: Symmetry, **parameters: object) -> Reflection:
    """The mirror rule of a value for each foot."""
    return symmetry.feet
