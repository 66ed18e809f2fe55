"""`env.parts`: where the scene's joints, bodies and sites are in the simulator's tensors."""

import mujoco
import numpy as np
from torch import Tensor

from gpusim.env.state.memory import Memory
from gpusim.errors import unknown
from gpusim.robots.names import match
from gpusim.robots.robot import Robot

Index = slice | Tensor
_NO_LIMIT = 1e3  # rad or m


class ModelIndices:
    """Indices into the state's tensors. Joints are the driven ones, in their actuators' order."""

    def __init__(self, robot: Robot, model: mujoco.MjModel, memory: Memory) -> None:
        self._model, self._memory = model, memory
        self._indices: dict[tuple[int, ...], Tensor] = {}
        self.actuator_ids = np.flatnonzero(robot.joints >= 0)
        joints = robot.joints[self.actuator_ids]
        #: The driven joints' names.
        self.joint_names = [model.joint(joint).name for joint in joints]
        self.body_names = [model.body(body).name for body in range(model.nbody)]
        self.site_names = [model.site(site).name for site in range(model.nsite)]
        self.actuators = self.index(self.actuator_ids)
        self.qpos = self.index(model.jnt_qposadr[joints])  #: The driven joints' columns of `qpos`.
        self.qvel = self.index(model.jnt_dofadr[joints])  #: The driven joints' columns of `qvel`.
        self.feet, self.fall_bodies = self.index(robot.feet), self.index(robot.fall_bodies)
        solid = np.intersect1d(model.geom_bodyid, robot.bodies)
        self.not_feet = self.index(np.setdiff1d(solid, robot.feet))

        # The first entries of a floating base in qpos and qvel.
        self.base_qpos, self.base_qvel = (
            None if robot.base_joint is None else int(addresses[robot.base_joint])
            for addresses in (model.jnt_qposadr, model.jnt_dofadr)
        )
        self.default_pose = robot.qpos[model.jnt_qposadr[joints]]
        self.limits = np.where(
            model.jnt_limited[joints], model.jnt_range[joints].T, [[-_NO_LIMIT], [_NO_LIMIT]]
        )
        self.standing = memory.constant(self.default_pose)  #: The driven joints' default positions.
        self.low, self.high = memory.constant(self.limits)

    def index(self, ids: np.ndarray | list[int]) -> Index:
        """A slice where the ids are evenly spaced, because that selects without copying."""
        steps = set(np.diff(ids).tolist()) or {1}
        if not len(ids):
            return slice(0, 0)
        if len(steps) == 1 and min(steps) > 0:
            return slice(int(ids[0]), int(ids[-1]) + 1, min(steps))
        key = tuple(map(int, ids))
        if key not in self._indices:
            self._indices[key] = self._memory.indices(key)
        return self._indices[key]

    def joint_ids(self, patterns: list[str] | None) -> list[int]:
        names = self.joint_names
        return list(range(len(names))) if patterns is None else match("joint", patterns, names)

    def joints(self, patterns: list[str] | None) -> Index:
        """The columns of `joint_pos` and `joint_vel` that match these patterns. None is all."""
        return self.index(self.joint_ids(patterns))

    def bodies(self, patterns: list[str]) -> Index:
        """The indices of the bodies that match these names or regular expressions."""
        return self.index(match("body", patterns, self.body_names))

    def site(self, name: str) -> int:
        if name not in self.site_names:
            raise unknown("site", name, filter(None, self.site_names))
        return self.site_names.index(name)

    def free_joint(self, body: str) -> tuple[slice, slice]:
        """The 7 columns of `qpos` and the 6 of `qvel` that move a free body."""
        model = self._model
        joints = np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE)
        free = {self.body_names[model.jnt_bodyid[joint]]: joint for joint in joints}
        if body not in free:
            raise unknown("free body", body, free)
        qpos, qvel = int(model.jnt_qposadr[free[body]]), int(model.jnt_dofadr[free[body]])
        return slice(qpos, qpos + 7), slice(qvel, qvel + 6)
