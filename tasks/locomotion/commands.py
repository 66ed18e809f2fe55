"""The velocity command: forward and sideways speed in the base's axes, and yaw rate."""

import math

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import Fraction, Positive, Range
from gpusim.env.declaration import Channel, Display, term
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection
from gpusim.tasks.common import commands
from gpusim.tasks.locomotion.practice import Practice, motor_speed

_HEADING_GAIN = 0.5  # rad/s of yaw rate per rad of heading error, as in legged_gym
_SLOWEST, _FASTEST = 0.11, 0.35  # the norm of a slow draw: just enough to ask for steps, or more
_TURNS = 6.0  # sqrt(L / g) between the extra draws of an env that stands or is slow, on average
_MINOR = 0.7  # a slow draw drops each axis that is less than this share of its largest
_WIDER = (0.3, 0.3, 0.6)  # the shares by which the other draws grow, at the last level
_MOST = 5.0  # times the task's own top speed: a task with slow commands stays slow
_CHANGE_SECONDS = 8.0  # between the extra draws at the last level, on average


def _channels(
    env: Env, forward: Range, sideways: Range, yaw_rate: Range, **_: object
) -> list[Channel]:
    planar = [Channel("forward", "m/s", forward), Channel("sideways", "m/s", sideways)]
    return [*planar, Channel("yaw rate", "rad/s", yaw_rate)]


def _measured(env: Env) -> Tensor:
    return torch.cat([env.state.base_lin_vel[:, :2], env.state.base_ang_vel[:, 2:]], 1)


@term(
    "command",
    display=Display(_channels, _measured),
    mirror=lambda symmetry, **ranges: Reflection.of_signs(1, -1, -1),
)
def velocity(
    env: Env,
    mask: Tensor,
    forward: Range,
    sideways: Range,
    yaw_rate: Range,
    standing: Fraction = 0.0,
    heading: bool = False,
    slow: Fraction = 0.0,
    stop: Fraction = 0.0,
    top_speed: Positive | None = None,
    fast: Fraction = 0.15,
) -> Tensor:
    """A forward speed, a sideways speed (m/s) and a yaw rate (rad/s), drawn from these ranges.

    `standing` is the share of draws that are zero. With `heading`, a heading is drawn, and the yaw
    rate steers towards it.

    Uniform draws are seldom small. So for practice the share `slow` is scaled down, and the share
    `stop` is zero, as far as the ranges allow. Those two take turns quickly, so that the robot
    learns to start and to stop. With `top_speed`, the ranges grow with the env's level in the
    curriculum, draws come more often, and the share `fast` approaches that speed. Its unit is
    sqrt(g L), for a robot that stands L high.
    """
    chance = env.memory.uniform(1, 0.0, 1.0)[:, 0]
    if top_speed is not None:
        practice = env.shared(Practice)
        mask = mask | (chance < practice.speed_level * (env.dt / _CHANGE_SECONDS))
    drawn = env.memory.zeros("command_draw", 4)
    ahead, left, turn, lot = drawn.unbind(1)
    soon = 1.0 - chance < env.dt / (_TURNS * env.gait.time_unit)
    again = soon & ~mask & (lot > 1.0 - slow - stop)
    ranges = [forward, sideways, (-math.pi, math.pi) if heading else yaw_rate, (0.0, 1.0)]
    assign(drawn, commands.uniform(env, ranges), mask | again)
    lot.copy_(torch.where(again, 1.0 - lot * (slow + stop), lot))
    if heading:
        error = (turn - env.state.heading + math.pi) % math.tau - math.pi
        turn = (_HEADING_GAIN * error).clamp(*yaw_rate)
    rank = 1.0 - lot - stop  # from the other end than `standing`, and below zero for a stop
    if not env.robot.wheels:
        # People command one axis at a time. Straight ahead, nothing says which foot goes first.
        least = _MINOR * ahead.abs().maximum(left.abs()).maximum(turn.abs()) * (rank < slow)
        ahead, left, turn = (value * (value.abs() >= least) for value in (ahead, left, turn))
    size = _SLOWEST + (_FASTEST - _SLOWEST) * rank / (slow + 1e-9)
    slowed = (size * (ahead**2 + left**2 + turn**2 + 1e-9).rsqrt()).clamp(max=1.0)
    if env.robot.wheels:  # they practise rolling instead
        left, slowed = left * (rank >= slow), torch.ones_like(slowed)
    scale = torch.where(rank < slow, slowed, 1.0) * (rank >= 0.0)
    values = zip((ahead, left, turn), (forward, sideways, yaw_rate), strict=True)
    command = torch.stack([(value * scale).clamp(*bounds) for value, bounds in values], 1)
    if top_speed is not None:
        share = (rank - slow) / (fast + 1e-9)  # from 0 to 1 for the fast draws
        may_grow = (forward[1] > 0.0) & (forward[1] > forward[0])  # a fixed speed stays fixed
        practice.redrawn(mask, (share >= 0.0) & (share < 1.0) & (lot >= standing) & may_grow)
        command = _widened(env, command, share, forward, top_speed)
    if env.robot.rolling == [True, True]:  # two wheels can't go sideways
        command[:, 1] = 0.0
    return command * (lot >= standing)[:, None]


def _widened(env: Env, command: Tensor, share: Tensor, forward: Range, top_speed: float) -> Tensor:
    """A fast draw turns less, and goes less sideways, as its speed leaves less grip for that."""
    practice, one = env.shared(Practice), torch.ones_like(share)
    usual = (one * forward[1]).clamp(min=1e-6)
    top = (one * (top_speed * practice.unit)).minimum(_MOST * usual).clamp(max=motor_speed(env))
    ahead = (usual + practice.speed_level * (top - usual).clamp(min=0.0)) * (0.6 + 0.4 * share)
    ahead = ahead.maximum(one * forward[0])
    others = command[:, 1:] * (usual / ahead).clamp(max=1.0)[:, None]
    level = practice.speed_level * (share >= 0.0)  # the slow draws stay slow
    wider = command * (1.0 + level[:, None] * env.constant(_WIDER))
    return torch.where(practice.fast[:, None], torch.cat([ahead[:, None], others], 1), wider)
