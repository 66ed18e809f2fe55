"""The model that a task simulates: its robot and terrain, with the task's options."""

from dataclasses import dataclass
from functools import cache

import mujoco

from gpusim.env.config import TaskConfig
from gpusim.errors import notice
from gpusim.robots.load import load_robot
from gpusim.robots.robot import GROUND, Robot
from gpusim.terrain import Terrain, make_terrain

_CONTROL_PERIOD = 0.02  # s, unless the task gives `substeps`


@dataclass(frozen=True)
class Scene:
    robot: Robot
    spec: mujoco.MjSpec
    substeps: int
    terrain: Terrain | None

    @property
    def dt(self) -> float:
        return self.substeps * self.spec.option.timestep


@cache
def _list_once(source: str | None, *changes: str) -> None:
    if changes:
        notice("\n  - ".join([f"changes to {source}:", *changes]))


def build_scene(config: TaskConfig) -> Scene:
    robot = load_robot(config.robot)
    _list_once(robot.config.source, *robot.changes)
    spec = robot.spec.copy()
    spec.option.timestep = config.timestep or spec.option.timestep
    spec.option.iterations = config.iterations or spec.option.iterations
    substeps = config.substeps or max(1, round(_CONTROL_PERIOD / spec.option.timestep))
    terrain = make_terrain(config.terrain) if config.terrain else None
    if terrain:
        terrain.replace_ground(spec, GROUND)
    return Scene(robot, spec, substeps, terrain)
