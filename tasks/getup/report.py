"""The figures of an attempt to get up."""

import torch
from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.common.actuators import torque_share
from gpusim.tasks.getup.posture import height_share, level, standing


@term("metric")
def righted(env: Env) -> Tensor:
    """Whether it is tilted by less than 45 degrees, and at half its standing height or more."""
    return (level(env) > 0) & (height_share(env) > 0.5)


def _peak(env: Env, value: Tensor) -> Tensor:
    peak = env.memory.zeros("peak", clear=True)
    return peak.copy_(torch.maximum(peak, value))


@term("metric")
def peak_joint_speed(env: Env) -> Tensor:
    """The highest speed of any joint in the episode so far (rad/s)."""
    return _peak(env, env.state.joint_vel.abs().amax(1))


@term("metric")
def peak_torque(env: Env) -> Tensor:
    """The highest torque of any joint in the episode so far (N m)."""
    return _peak(env, env.state.torque.abs().amax(1))


@term("metric")
def seconds_down(env: Env) -> Tensor:
    """The time in the episode for which it wasn't `standing`."""
    return env.memory.zeros("seconds", clear=True).add_(~standing(env) * env.dt)


@term("metric")
def at_torque_limit(env: Env) -> Tensor:
    """Whether any motor gives all that it can."""
    return (torque_share(env) > 0.99).any(1)
