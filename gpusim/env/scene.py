"""What an env simulates: a robot, other bodies that move, and the ground."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import mujoco
import numpy as np

from gpusim.env.state.readings import Readings
from gpusim.robots.robot import Robot
from gpusim.terrain import Terrain


@dataclass(frozen=True)
class Scene:
    robot: Robot
    spec: mujoco.MjSpec  # the robot's, with the task's options, drives, objects and terrain
    qpos: np.ndarray  # (nq,): the robot's default pose, and the objects in their places
    substeps: int
    floor: float = 0.0  # m: the height of flat ground
    terrain: Terrain | None = None
    # The first and the end of the geoms that have no friction, and so take that of what they touch.
    yielding_geoms: tuple[int, int] = (0, 0)
    start_level: int | None = None  # the highest level of the terrain that envs start on
    per_env: Sequence[str] = ()  # the fields of the model that events change
    kinematics: bool = True  # false, without physics, makes a step one kernel, and poses unknown
    # What a kind of task adds for its terms to read: more of `env.state`, and `env.NAME`.
    readings: type[Readings] = Readings
    sensors: Mapping[str, type] = field(default_factory=dict)

    @property
    def dt(self) -> float:
        return self.substeps * self.spec.option.timestep
