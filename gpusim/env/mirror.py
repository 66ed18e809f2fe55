"""The left-right mirror image of observations and actions, worked out from the standing robot."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.errors import GpusimError
from gpusim.robots.robot import Robot

F = TypeVar("F", bound=Callable[..., Tensor])

_FLIP = np.array([1.0, -1.0, 1.0])
_TOLERANCE = 0.02  # as a share of the standing height, and in units of a joint's axis


@dataclass(frozen=True)
class Reflection:
    """Column i of the mirror image is `signs[i]` times column `order[i]`."""

    order: list[int]
    signs: list[float]

    @staticmethod
    def of_signs(*signs: float) -> "Reflection":
        return Reflection(list(range(len(signs))), list(signs))

    def __add__(self, other: "Reflection") -> "Reflection":
        shifted = [len(self.order) + column for column in other.order]
        return Reflection(self.order + shifted, self.signs + other.signs)

    def on(self, device: torch.device) -> Callable[[Tensor], Tensor]:
        order, signs = (torch.tensor(values, device=device) for values in (self.order, self.signs))
        return lambda values: values.index_select(1, order) * signs


class Twins:
    """Each joint's and each foot's counterpart on the other side."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._data = robot, mujoco.MjData(robot.model)
        self._data.qpos = robot.qpos
        mujoco.mj_kinematics(robot.model, self._data)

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
        model = self._robot.model
        ids = model.actuator_trnid[:, 0]
        anchors, axes = self._place(self._data.xanchor[ids]), self._data.xaxis[ids]
        # A mirror reverses the sense of a rotation.
        sense = np.where(model.jnt_type[ids] == mujoco.mjtJoint.mjJNT_HINGE, -1.0, 1.0)
        alignment = (axes * _FLIP * sense[:, None]) @ axes.T
        apart = np.linalg.norm((anchors * _FLIP)[:, None] - anchors, axis=2)
        order = self._nearest(apart + 1 - abs(alignment), [model.joint(j).name for j in ids])
        return Reflection(order, np.sign(alignment[np.arange(len(ids)), order]).tolist())

    @cached_property
    def feet(self) -> Reflection:
        feet = self._robot.feet
        places = self._place(self._data.xpos[feet])
        apart = np.linalg.norm((places * _FLIP)[:, None] - places, axis=2)
        order = self._nearest(apart, [self._robot.model.body(foot).name for foot in feet])
        return Reflection(order, [1.0] * len(feet))


def mirrored(rule: Callable[..., Reflection]) -> Callable[[F], F]:
    """Tell how an observation term looks in the mirror. `rule` takes `Twins` and its parameters."""

    def mark(term: F) -> F:
        term.mirror = rule  # type: ignore[attr-defined]
        return term

    return mark


def observation_reflections(env: Any, twins: Twins) -> dict[str, Reflection]:
    reflections = {}
    for name, group in env.observer.groups.items():
        frame = empty = Reflection([], [])
        for term in group.terms.values():
            if not hasattr(term.function, "mirror"):
                raise GpusimError(
                    f"the function of {term.key} lacks the decorator gpusim.env.mirror.mirrored."
                )
            frame += term.function.mirror(twins, **term.params)
        reflections[name] = sum([frame] * group.history, empty)
    return reflections
