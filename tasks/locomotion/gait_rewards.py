"""Reward terms that shape the gait, in units of the robot's own size.

A robot that stands L high keeps time in sqrt(L / g), as a pendulum does. Wheels are left out.
"""

import math
from itertools import combinations

import torch
from torch import Tensor

from gpusim.backends.simulator import GROUND
from gpusim.config import Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.locomotion.gait import is_moving, over_feet

_STANCE = 1.23  # a stance's length, in swings
_TALLEST = 0.4  # m: a taller robot steps no higher, as the ground is no rougher for it
_SETTLED = 0.3  # s that a foot has been down
_SIDEWAYS = 0.25  # m/s that wheels can't follow without stepping
_STRAYED = 0.2  # rad from the standing pose, on average


def _apex(env: Env, height: float) -> float:
    return height * min(env.gait.height, _TALLEST)


@term("reward")
def stride(
    env: Env, swing: Positive = 1.28, height: Positive = 0.2, overshoot: float = 1.0
) -> Tensor:
    """Under a command to move: up to 1 for feet that swing along a half sine, and then stand.

    A foot earns more as its swing or its stance goes on, and nothing once that is overdue. A stance
    counts only as far as the swing before it did, or tapping the ground would pay. For a robot that
    stands L high, a swing lasts `swing` * sqrt(L / g), and rises by `height` * L. With `overshoot`
    at 0, a higher step is just as good.
    """
    gait = env.gait
    seconds = swing * gait.time_unit
    apex = _apex(env, height)
    air, ground = gait.air_time / seconds, gait.contact_time / (_STANCE * seconds)
    miss = (env.state.sole_height - apex * (math.pi * air).sin()) / (apex / 2)
    miss = torch.where(miss > 0.0, miss * overshoot, miss)
    swinging = (-miss * miss).exp() * air * (air <= 1.0)
    swung = env.memory.zeros("swung", len(env.robot.feet), clear=True)
    swung.copy_(torch.where(air > 0.0, air.clamp(max=1.0), swung))
    earned = swinging + 0.5 * swung * ground * (ground <= 1.0)
    return over_feet(env, earned) / max(len(gait.stepping), 1) * is_moving(env)


@term("reward")
def rhythm(env: Env) -> Tensor:
    """Under a command to move: a cost for feet that break the rhythm.

    It is 1 for each diagonal pair that is out of step, and 1/2 for each left and right pair that is
    in step. So four legs trot, two walk, and six go by tripods.
    """
    contact, group = env.state.foot_contact, env.gait.alternating
    cost = torch.zeros_like(contact[:, 0])
    for a, b in combinations(env.gait.stepping, 2):
        apart = (contact[:, a] - contact[:, b]).abs()
        if group[a] == group[b]:
            cost = cost + apart
        elif env.gait.row[a] == env.gait.row[b]:
            cost = cost + 0.5 * (1.0 - apart)
    return cost * is_moving(env)


@term("reward")
def short_swing(env: Env, swing: Positive = 1.16) -> Tensor:
    """Under a command to move: at each landing, the share by which the swing was too short.

    For a robot that stands L high, a swing should last `swing` * sqrt(L / g).
    """
    last = env.gait.last_swing
    short = (1.0 - last / (swing * env.gait.time_unit)).clamp(min=0.0)
    return over_feet(env, short * (last > 0.0)) * is_moving(env)


@term("reward")
def foot_clearance(env: Env, height: Positive = 0.2) -> Tensor:
    """A cost for dragging: each foot's horizontal speed, times the share by which it is too low.

    A foot should be `height` times the robot's standing height above the ground.
    """
    gait = env.gait
    below = (1.0 - env.state.sole_height / _apex(env, height)).clamp(0.0, 1.0)
    speed = env.state.sole_vel[..., :2].norm(dim=2) * (gait.time_unit / gait.height)
    return over_feet(env, below * speed)


@term("reward")
def soft_landing(env: Env) -> Tensor:
    """The peak force on the feet that land in this step, in units of the robot's weight."""
    force = env.state.peak_force[:, env.parts.feet, GROUND]
    return over_feet(env, force * (env.gait.last_swing > 0.0)) / env.gait.weight


@term("reward")
def stand_still(env: Env) -> Tensor:
    """With no command to move: up to 1 for the standing pose, low feet, and none lifted lately.

    The first two lead from stepping in place to standing by degrees.
    """
    gait, state = env.gait, env.state
    if not gait.stepping or "velocity" not in env.commands:
        return torch.zeros_like(env.steps, dtype=torch.float32)
    feet = env.parts.index(gait.stepping)
    posed = (1.0 - state.joint_offset.abs().mean(1) / _STRAYED).clamp(min=-1.0)
    low = (1.0 - state.sole_height[:, feet].amax(1) / _apex(env, 0.2)).clamp(-1.0, 1.0)
    settled = (gait.contact_time[:, feet].amin(1) / _SETTLED).clamp(max=1.0)
    return (posed + low + settled) / 3 * (1.0 - is_moving(env))


@term("reward")
def on_wheels(env: Env) -> Tensor:
    """The share of the feet that are wheels and roll, which is what `stride` is to a foot.

    A wheel may leave the ground for a sideways command, as rolling can't follow that.
    """
    return (sum(env.robot.rolling) - lifted_wheels(env)) / max(len(env.robot.feet), 1)


@term("reward")
def lifted_wheels(env: Env) -> Tensor:
    """How many wheels are in the air, as far as the command is one that rolling can follow."""
    wheels = [foot for foot, rolls in enumerate(env.robot.rolling) if rolls]
    if not wheels or "velocity" not in env.commands:
        return torch.zeros_like(env.steps, dtype=torch.float32)
    lifted = (1.0 - env.state.foot_contact[:, env.parts.index(wheels)]).sum(1)
    return lifted * (-(env.command[:, 1] / _SIDEWAYS).square()).exp()
