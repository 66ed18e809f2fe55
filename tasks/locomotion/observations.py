"""Observation terms of the feet. Each returns (envs, feet)."""

from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import per_foot


@term("observation", columns="other", mirror=per_foot)
def foot_contact(env: Env) -> Tensor:
    """For each foot, 1 if it is on the ground or has tapped it in this step, and else 0."""
    return env.state.foot_contact


@term("observation", columns="other", mirror=per_foot)
def air_time(env: Env) -> Tensor:
    """Seconds since each foot left the ground."""
    return env.gait.air_time


@term("observation", columns="other", mirror=per_foot)
def contact_time(env: Env) -> Tensor:
    """Seconds since each foot landed, up to one."""
    return env.gait.contact_time.clamp(max=1.0)
