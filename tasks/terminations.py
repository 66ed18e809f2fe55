"""Termination terms. Each returns (envs,), true where the episode has failed."""

import math

from torch import Tensor

from gpusim.env.env import Env


def body_contact(env: Env, bodies: list[str] | None = None) -> Tensor:
    """One of `bodies` (default: the robot's `fall_bodies`) touches something."""
    chosen = env.parts.fall_bodies if bodies is None else env.parts.bodies(bodies)
    return env.state.touching[:, chosen].sum(1) > 0.0


def tilted(env: Env) -> Tensor:
    """Further from upright than the robot's `max_tilt`."""
    return env.state.base_rotation[:, 2, 2] < math.cos(min(env.robot.max_tilt, math.pi))


def low(env: Env) -> Tensor:
    """The base is below the robot's `min_height`."""
    return env.state.base_height < env.robot.min_height
