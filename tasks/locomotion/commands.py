"""The velocity command: forward and sideways speed in the base's axes, and yaw rate."""

import math

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import Fraction, Range
from gpusim.env.display import Channel, displayed
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, mirrored
from gpusim.tasks.common import commands

_HEADING_GAIN = 0.5  # rad/s of yaw rate per rad of heading error, as in legged_gym


def _channels(
    env: Env, forward: Range, sideways: Range, yaw_rate: Range, **_: object
) -> list[Channel]:
    planar = [Channel("forward", "m/s", forward), Channel("sideways", "m/s", sideways)]
    return [*planar, Channel("yaw rate", "rad/s", yaw_rate)]


def _measured(env: Env) -> Tensor:
    return torch.cat([env.state.base_lin_vel[:, :2], env.state.base_ang_vel[:, 2:]], 1)


@displayed(_channels, _measured)
@mirrored(lambda twins, **ranges: Reflection.of_signs(1, -1, -1))
def velocity(
    env: Env,
    mask: Tensor,
    forward: Range,
    sideways: Range,
    yaw_rate: Range,
    standing: Fraction = 0.0,
    heading: bool = False,
) -> Tensor:
    """`standing` is the share of draws that are zero. `heading` draws one, and steers to it."""
    drawn = env.memory.zeros("command_draw", 4)
    ranges = [forward, sideways, (-math.pi, math.pi) if heading else yaw_rate, (0.0, 1.0)]
    assign(drawn, commands.uniform(env, ranges), mask)
    ahead, left, turn, lot = drawn.unbind(1)
    if env.robot.rolling == [True, True]:  # two wheels can't go sideways
        left = torch.zeros_like(left)
    if heading:
        error = (turn - env.state.heading + math.pi) % math.tau - math.pi
        turn = (_HEADING_GAIN * error).clamp(*yaw_rate)
    return torch.stack([ahead, left, turn], 1) * (lot >= standing)[:, None]
