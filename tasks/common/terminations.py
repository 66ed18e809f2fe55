"""Termination terms. Each returns (envs,), true where the episode has failed."""

import math

from torch import Tensor

from gpusim.config import Range
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.readings import Against


@term("termination")
def body_contact(env: Env, bodies: list[str] | None = None, against: Against = "any") -> Tensor:
    """One of `bodies` (default: the robot's `fall_bodies`) touches something."""
    chosen = env.parts.fall_bodies if bodies is None else env.parts.bodies(bodies)
    return env.state.touches(against)[:, chosen].sum(1) > 0.0


@term("termination")
def tilted(env: Env) -> Tensor:
    """The base is further from upright than the robot's `max_tilt`."""
    return env.state.base_rotation[:, 2, 2] < math.cos(min(env.robot.max_tilt, math.pi))


@term("termination")
def low(env: Env) -> Tensor:
    """The base is below the robot's `min_height`."""
    return env.state.base_height < env.robot.min_height


@term("termination")
def height_outside(env: Env, range: Range) -> Tensor:
    """The base's height has left this range (m)."""
    return (env.state.base_height < range[0]) | (env.state.base_height > range[1])


@term("termination")
def off_map(env: Env) -> Tensor:
    """The base is beyond the terrain's edge. A task with terrain has it as a time-out."""
    edges = env.scene.terrain.half_extent if env.scene.terrain else (math.inf, math.inf)
    return (env.state.base_pos[:, :2].abs() > env.constant(edges)).any(1)
