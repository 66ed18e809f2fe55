"""A user's terms, written against the first release. Don't update them."""

import math

import torch
from torch import Tensor

from gpusim import Env
from gpusim.config import Positive
from gpusim.env.mirror import Reflection, Twins, mirrored


def _unchanged(twins: Twins, hertz: float) -> Reflection:
    return Reflection.of_signs(1, 1)


@mirrored(_unchanged)
def clock(env: Env, hertz: Positive) -> Tensor:
    phase = env.steps * (math.tau * hertz * env.dt)
    return torch.stack([phase.sin(), phase.cos()], 1)


def height(env: Env, target: float) -> Tensor:
    return (env.state.base_height - target).square()


def time_low(env: Env) -> Tensor:
    seconds = env.memory.zeros("seconds_low")
    seconds.mul_(env.steps > 1).add_((env.state.base_height < 0.4) * env.dt)
    return seconds.clamp(max=1.0)
