"""The state in which an episode starts."""

import math

import torch
from torch import Tensor

from gpusim.env.config import ResetConfig
from gpusim.env.ground import Ground
from gpusim.env.memory import Memory
from gpusim.env.readings import Parts
from gpusim.robots.robot import Robot

_CLEARANCE = 0.02  # m, so that a disturbed pose doesn't start deep in the ground


class Spawner:
    """The standing pose at a random heading, with the joints and the base's velocity disturbed."""

    def __init__(self, config: ResetConfig, robot: Robot, parts: Parts, memory: Memory) -> None:
        self._config, self._parts, self._memory = config, parts, memory
        self._standing, self._dofs = memory.constant(robot.qpos), robot.model.nv
        self._pos = memory.constant([0.0, 0.0, robot.qpos[2] + _CLEARANCE])
        w, x, y, z = robot.qpos[3:7]
        self._quat, self._half_turned = memory.constant([[w, x, y, z], [-z, -y, x, w]])[..., None]
        reach = [config.spread] * 2 + [math.pi / 2] + [config.base_vel] * 6
        self._reach = memory.constant(reach + [config.joint_pos] * robot.model.nu)

    def draw(self, ground: Ground) -> tuple[Tensor, Tensor]:
        parts, envs = self._parts, self._memory.num_envs
        qpos, qvel = self._standing.expand(envs, -1).clone(), self._pos.new_zeros(envs, self._dofs)
        draws = self._memory.uniform(len(self._reach), -self._reach, self._reach)
        qpos[:, :3] = ground.origin + self._pos
        if self._config.spread:
            qpos[:, :2] += draws[:, :2]
            qpos[:, 2] = torch.maximum(qpos[:, 2], ground.height(qpos[:, :2]) + self._pos[2])
        half_yaw = draws[:, 2]
        qpos[:, 3:7] = torch.addcmul(
            self._quat * half_yaw.cos(), self._half_turned, half_yaw.sin()
        ).T
        qvel[:, :6] = draws[:, 3:9]
        qpos[:, parts.qpos] = draws[:, 9:].add_(parts.standing).clamp_(parts.low, parts.high)
        return qpos, qvel
