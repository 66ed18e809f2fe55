"""Observation terms of the feet. Each returns (envs, feet)."""

from torch import Tensor

from gpusim.env.env import Env
from gpusim.env.mirror import mirrored

_per_foot = mirrored(lambda twins: twins.feet)


@_per_foot
def foot_contact(env: Env) -> Tensor:
    return env.state.foot_contact


@_per_foot
def air_time(env: Env) -> Tensor:
    """Seconds since each foot left the ground."""
    return env.gait.air_time


@_per_foot
def contact_time(env: Env) -> Tensor:
    """Seconds since each foot landed, up to one."""
    return env.gait.contact_time.clamp(max=1.0)
