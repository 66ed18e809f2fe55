"""What terms read about the robot: `env.state`. Each value is computed at its first use."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import Simulator
from gpusim.env.ground import Ground
from gpusim.env.memory import Memory
from gpusim.robots.names import match
from gpusim.robots.robot import Robot

CONTACT_THRESHOLD = 1.0  # N


def _rotation_from_products() -> np.ndarray:
    """The (9, 16) matrix that takes q q' to the rotation matrix of the unit quaternion q."""
    table = np.zeros((3, 3, 4, 4))
    for i in range(3):
        j, k = (i + 1) % 3, (i + 2) % 3
        table[i, i] = np.diag([1.0, *(1.0 if axis == i else -1.0 for axis in range(3))])
        table[i, j, i + 1, j + 1] = table[j, i, i + 1, j + 1] = 2.0
        table[i, j, 0, k + 1], table[j, i, 0, k + 1] = -2.0, 2.0
    return table.reshape(9, 16)


class Parts:
    """Where the robot's joints and bodies are in the simulator's tensors."""

    def __init__(self, robot: Robot, memory: Memory) -> None:
        model, self._memory = robot.model, memory
        joints = model.actuator_trnid[:, 0]
        self.joint_names = [model.joint(joint).name for joint in joints]
        self.body_names = [model.body(body).name for body in range(model.nbody)]
        self.qpos, self.qvel = (
            self.index(a[joints]) for a in (model.jnt_qposadr, model.jnt_dofadr)
        )
        self.feet, self.fall_bodies = self.index(robot.feet), self.index(robot.fall_bodies)
        solid = np.unique(model.geom_bodyid[model.body_treeid[model.geom_bodyid] == 0])
        self.not_feet = self.index(np.setdiff1d(solid, robot.feet))
        self.standing = memory.constant(robot.qpos[model.jnt_qposadr[joints]])
        limits = np.where(model.jnt_limited[joints, None], model.jnt_range[joints], [-1e3, 1e3])
        self.low, self.high = memory.constant(limits.T)
        self.rotation_table = memory.constant(_rotation_from_products())
        self._matches: dict[tuple[str, ...], slice | Tensor] = {}

    def index(self, ids: np.ndarray | list[int]) -> slice | Tensor:
        """A slice where the ids are evenly spaced, because that selects without copying."""
        steps = set(np.diff(ids).tolist()) or {1}
        if len(ids) and len(steps) == 1 and min(steps) > 0:
            return slice(int(ids[0]), int(ids[-1]) + 1, min(steps))
        return self._memory.constant(ids, torch.long)

    def joints(self, patterns: list[str]) -> slice | Tensor:
        """Columns of `joint_pos` and of the actions, by name or regular expression."""
        return self._match("joint", patterns, self.joint_names)

    def bodies(self, patterns: list[str]) -> slice | Tensor:
        return self._match("body", patterns, self.body_names)

    def _match(self, kind: str, patterns: list[str], names: list[str]) -> slice | Tensor:
        key = (kind, *patterns)
        if key not in self._matches:
            self._matches[key] = self.index(match(kind, patterns, names))
        return self._matches[key]


class Readings:
    """The current state, in float32. Joints are the actuated ones, in the actions' order."""

    def __init__(self, sim: Simulator, parts: Parts, ground: Ground) -> None:
        self._sim, self._parts, self._ground = sim, parts, ground

    @cached_property
    def qpos(self) -> Tensor:
        return self._sim.qpos.float()

    @cached_property
    def qvel(self) -> Tensor:
        return self._sim.qvel.float()

    @cached_property
    def base_pos(self) -> Tensor:
        return self.qpos[:, :3]

    @cached_property
    def base_ang_vel(self) -> Tensor:
        """(envs, 3), in the base's axes, as a free joint's is."""
        return self.qvel[:, 3:6]

    @cached_property
    def base_rotation(self) -> Tensor:
        """(envs, 3, 3), from the base's axes to the world's."""
        quat = self.qpos[:, 3:7].T
        products = (quat[:, None] * quat).reshape(16, -1)
        return (self._parts.rotation_table @ products).view(3, 3, -1).permute(2, 0, 1)

    def in_base(self, vector: Tensor) -> Tensor:
        """(envs, 3) in the world's axes, turned into the base's."""
        return (self.base_rotation.permute(1, 2, 0) * vector.T[:, None]).sum(0).T

    @cached_property
    def base_lin_vel(self) -> Tensor:
        """(envs, 3), in the base's axes."""
        return self.in_base(self.qvel[:, :3])

    @cached_property
    def gravity(self) -> Tensor:
        """(envs, 3): the downward unit vector in the base's axes."""
        return -self.base_rotation[:, 2]

    @cached_property
    def heading(self) -> Tensor:
        """(envs,): the base's yaw angle."""
        return torch.atan2(self.base_rotation[:, 1, 0], self.base_rotation[:, 0, 0])

    @cached_property
    def base_height(self) -> Tensor:
        """(envs,), above the ground beneath the base."""
        return self.base_pos[:, 2] - self._ground.height(self.base_pos[:, :2])

    @cached_property
    def joint_pos(self) -> Tensor:
        return self.qpos[:, self._parts.qpos]

    @cached_property
    def joint_offset(self) -> Tensor:
        """`joint_pos` less the standing pose."""
        return self.joint_pos - self._parts.standing

    @cached_property
    def joint_vel(self) -> Tensor:
        return self.qvel[:, self._parts.qvel]

    @cached_property
    def torque(self) -> Tensor:
        return self._sim.actuator_force.float()

    @cached_property
    def contact_force(self) -> Tensor:
        """(envs, nbody, 3), in the world's axes."""
        return self._sim.contact_force.float()

    @cached_property
    def touching(self) -> Tensor:
        """(envs, nbody): 1.0 for a body with more than 1 N of contact force, else 0.0."""
        force = self.contact_force.permute(1, 2, 0)
        return (force * force).sum(1).gt_(CONTACT_THRESHOLD**2).T

    @cached_property
    def foot_contact(self) -> Tensor:
        """(envs, feet): 1.0 or 0.0."""
        return self.touching[:, self._parts.feet]

    @cached_property
    def foot_vel(self) -> Tensor:
        """(envs, feet, 3), in the world's axes."""
        return self._sim.bodies.lin_vel[:, self._parts.feet].float()

    @cached_property
    def foot_height(self) -> Tensor:
        """(envs, feet): of each foot body's origin, above the ground beneath it."""
        pos = self._sim.bodies.pos[:, self._parts.feet].float()
        return pos[..., 2] - self._ground.height(pos[..., :2])
