"""The clips as tables that all envs share, and each env's place in them."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.env import Env
from gpusim.env.state.frames import Frame, quat_product
from gpusim.errors import GpusimError, notice
from gpusim.tasks.tracking.bodies import tracked_bodies
from gpusim.tasks.tracking.clip import body_motion, penetration, robot_size
from gpusim.tasks.tracking.files import read_clips
from gpusim.tasks.tracking.report import serious_faults


class Motions:
    """For `env.shared`. A table has a row per control step, of one clip after the other."""

    def __init__(self, env: Env) -> None:
        config, robot, model, table = env.config, env.robot, env.robot.model, env.memory.constant
        if config.kind != "tracking":
            raise GpusimError("it needs a clip. Build the task on `tracking`.")
        if config.terrain:
            raise GpusimError("task.terrain must be null, as a clip is made for flat ground.")
        self.clips = read_clips(config, robot)
        clips = [clip.resampled(model, 1 / env.dt) for clip in self.clips]
        qpos = np.concatenate([clip.qpos for clip in clips])
        qvel = np.concatenate([clip.qvel(model) for clip in clips])
        self.qpos, self.qvel = table(qpos), table(qvel)

        self.lengths = np.array([len(clip.qpos) for clip in clips])
        self.firsts = self.lengths.cumsum() - self.lengths
        self.last = table((self.lengths.cumsum() - 1).repeat(self.lengths), torch.int32)
        depths = penetration(robot, qpos)
        self.penetration = table(depths)
        for clip, first in zip(clips, self.firsts, strict=True):
            for fault in serious_faults(robot, clip, depths[first:][: len(clip.qpos)]):
                notice(f"the clip {clip.name} {fault}. See it with gpusim check.")

        self.tracked = tracked = tracked_bodies(robot, config)
        self.body_ids = sorted(
            {robot.base, *robot.feet, tracked.anchor, *tracked.bodies, *tracked.ends}
        )
        motion = body_motion(model, qpos, qvel, self.body_ids)
        self.body_tables = [table(values) for values in motion]
        self.size = robot_size(robot)  # the terms' unit of length

        self.start = env.memory.zeros("start", dtype=torch.int32)  # the row of an episode's start
        # How each env's clip lies in the world: turned about the z axis, and then shifted.
        self.yaw, self.shift = env.memory.zeros("yaw"), env.memory.zeros("shift", 2)


class Reference:
    """Where the clip has the robot now. Each value is computed at its first use."""

    def __init__(self, env: Env) -> None:
        self._env, self.motions = env, env.shared(Motions)
        self.tracked, self.size = self.motions.tracked, self.motions.size

    def row(self, ahead: int = 0) -> Tensor:
        """(envs,): in the tables, this many steps from now. A clip stays on its last frame."""
        return (self.motions.start + self._env.steps + ahead).minimum(self._last).long()

    @cached_property
    def _last(self) -> Tensor:
        return self.motions.last[self.motions.start.long()]

    @cached_property
    def finished(self) -> Tensor:
        return self.motions.start + self._env.steps >= self._last

    @cached_property
    def qpos(self) -> Tensor:
        return self.motions.qpos[self.row()]

    @cached_property
    def qvel(self) -> Tensor:
        return self.motions.qvel[self.row()]

    @cached_property
    def _all_bodies(self) -> list[Tensor]:
        row = self.row()
        return [table[row] for table in self.motions.body_tables]

    def bodies(self, ids: list[int]) -> Frame:
        """(envs, bodies, ...), of the base, the feet or tracked bodies, as the file has them."""
        columns = self._env.parts.index([self.motions.body_ids.index(body) for body in ids])
        return Frame(*(values[:, columns] for values in self._all_bodies))

    def body(self, body: int) -> Frame:
        column = self.motions.body_ids.index(body)
        return Frame(*(values[:, column] for values in self._all_bodies))

    def place(self, mask: Tensor) -> None:
        """Turn and shift the clips of `mask`, so that the base has the robot's heading, x and y."""
        state, base, motions = self._env.state, self.body(self._env.robot.base), self.motions
        yaw = _yaw_between(base.quat, state.base_quat)
        assign(motions.yaw, yaw, mask)
        assign(motions.shift, (state.base_pos - _turned(base, yaw).pos)[:, :2], mask)

    def placed(self, body: int) -> Frame:
        """`body`, in the env's world."""
        frame = _turned(self.body(body), self.motions.yaw)
        shift = torch.cat([self.motions.shift, torch.zeros_like(frame.pos[:, 2:])], 1)
        return replace(frame, pos=frame.pos + shift)

    @cached_property
    def base(self) -> Frame:
        return self.placed(self._env.robot.base)

    @cached_property
    def anchors(self) -> tuple[Frame, Frame]:
        """The robot's, and the clip's."""
        return self._env.state.bodies_at(self.tracked.anchor), self.placed(self.tracked.anchor)

    @cached_property
    def aligned(self) -> tuple[Frame, Frame]:
        """The robot's tracked bodies; and the clip's, moved to the anchor's x, y and yaw."""
        env, own, anchor = self._env, self.anchors[0], self.body(self.tracked.anchor)
        clip = self.bodies(self.tracked.bodies)
        if env.robot.floating:
            around = replace(clip, pos=clip.pos - anchor.pos[:, None])
            clip = _turned(around, _yaw_between(anchor.quat, own.quat)[:, None])
            origin = torch.cat([own.pos[:, :2], anchor.pos[:, 2:]], 1)
            clip = replace(clip, pos=clip.pos + origin[:, None])
        return env.state.bodies_at(env.parts.index(self.tracked.bodies)), clip


def reference(env: Env) -> Reference:
    return env.state.cached(Reference)


def conjugate(quat: Tensor) -> Tensor:
    return torch.cat([quat[..., :1], -quat[..., 1:]], -1)


def _yaw_between(first: Tensor, second: Tensor) -> Tensor:
    """The turn about the world's z axis that brings the first attitude closest to the second."""
    w, _, _, z = quat_product(second, conjugate(first)).unbind(1)
    return 2 * torch.atan2(z, w)


def _turned(frame: Frame, yaw: Tensor) -> Frame:
    """About the world's z axis."""
    w, z, zero = (yaw / 2).cos(), (yaw / 2).sin(), torch.zeros_like(yaw)
    cos, sin = w * w - z * z, 2 * w * z

    def turn(vectors: Tensor) -> Tensor:
        x, y, height = vectors.unbind(-1)
        return torch.stack([cos * x - sin * y, sin * x + cos * y, height], -1)

    quat = quat_product(torch.stack([w, zero, zero, z], -1), frame.quat)
    return Frame(turn(frame.pos), quat, turn(frame.lin_vel), turn(frame.ang_vel))
