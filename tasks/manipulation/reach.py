"""An arm brings its tip, the robot's `tip` site, to a target."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Annotated

import mujoco
import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from gpusim.config import Count, Positive
from gpusim.env.declaration import Channel, Display, term
from gpusim.env.env import Env
from gpusim.env.state.frames import Frame
from gpusim.env.state.loops import Loops
from gpusim.errors import GpusimError

Percent = Annotated[Count, Field(le=100)]

_POINTS, _TRIES = 4096, 16  # targets to draw from, and poses to try for each


class Workspace:
    """Points that the tip can reach, as it is there in a pose in which the arm touches nothing."""

    def __init__(self, env: Env, share: float) -> None:
        model, points = env.sim.model, []
        data = mujoco.MjData(model)
        data.qpos = env.scene.qpos
        resting = self._contacts(model, data)
        for data.qpos in self._poses(env, share):
            if self._contacts(model, data) <= resting:
                points.append(data.site_xpos[_tip(env)].copy())
            if len(points) == _POINTS:
                break
        if not points:
            raise GpusimError("the arm collides in every pose. Set robot.pose, or lower `percent`.")
        self.points = env.constant(points)

    @staticmethod
    def _poses(env: Env, share: float) -> Iterator[np.ndarray]:
        """The driven joints are drawn, and loops and mimic joints follow them."""
        model, parts, random = env.sim.model, env.parts, np.random.default_rng(0)
        on_host = partial(torch.tensor, dtype=torch.float32)
        loops = Loops(model, env.scene.qpos, env.robot.joints, on_host)
        columns = model.jnt_qposadr[env.robot.joints[parts.actuator_ids]]
        low, high = (parts.limits - parts.default_pose).clip(-math.pi, math.pi)
        for _ in range(_TRIES):
            qpos = np.tile(env.scene.qpos, (_POINTS, 1))
            offsets = random.uniform(low, high, (_POINTS, len(columns)))
            qpos[:, columns] = parts.default_pose + share * offsets
            yield from loops.close(on_host(qpos), steps=8).numpy()

    @staticmethod
    def _contacts(model: mujoco.MjModel, data: mujoco.MjData) -> set[tuple[int, ...]]:
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        return set(map(tuple, data.contact.geom.tolist()))


def _tip(env: Env) -> int:
    if env.robot.tip is None:
        raise GpusimError("the robot has no tip. It is for an arm, without own_actuators.")
    return env.robot.tip


def tip_frame(env: Env) -> Frame:
    return env.state.site(env.parts.site_names[_tip(env)])


def _tip_position(env: Env) -> Tensor:
    return tip_frame(env).pos


def _channels(env: Env, percent: int) -> list[Channel]:
    points = env.shared(Workspace, percent / 100).points.double().round(decimals=2).T.tolist()
    return [Channel(axis, "m", (min(p), max(p))) for axis, p in zip("xyz", points, strict=True)]


@term("command", display=Display(_channels, _tip_position, point=True))
def reachable_point(env: Env, percent: Percent = 50) -> Tensor:
    """A target in the world: where the tip is, with each joint within `percent` of its travel."""
    points = env.shared(Workspace, percent / 100).points
    chosen = env.memory.uniform(1, 0, len(points))[:, 0].long()
    return points[chosen.clamp(max=len(points) - 1)]


@term("observation", columns="other")
def tip_offset(env: Env, command: str = "target") -> Tensor:
    """The vector from the tip to the point of `command`, in the world's axes (m)."""
    return env.commands[command] - _tip_position(env)


@term("reward", "metric")
def tip_distance(env: Env, command: str = "target") -> Tensor:
    """The tip's distance from the point of `command` (m)."""
    return tip_offset(env, command).norm(dim=1)


@term("reward")
def tip_near(env: Env, sigma: Positive, command: str = "target") -> Tensor:
    """exp(-`tip_distance` / `sigma`), which is steepest at the target."""
    return torch.exp(-tip_distance(env, command) / sigma)


@term("metric")
def tip_within(env: Env, radius: Positive = 0.05, command: str = "target") -> Tensor:
    """Whether the tip is within `radius` metres of the point of `command`."""
    return tip_distance(env, command) < radius
