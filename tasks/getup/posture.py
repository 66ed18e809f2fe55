"""How far up the robot is, as rewards; and what it costs to be rough on the way."""

import math

import torch
from torch import Tensor

from gpusim.config import NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.common.rewards import sum_of_squares
from gpusim.tasks.getup.verdict import verdict

LEVEL = math.cos(math.radians(45))  # the least height of a vertical unit vector


@term("reward")
def upright(env: Env) -> Tensor:
    """From 0 on its back to 1 on its feet, linear in the angle."""
    return 1 - env.state.base_rotation[:, 2, 2].clamp(-1.0, 1.0).acos() / math.pi


def level(env: Env) -> Tensor:
    """1 when upright, falling to 0 at a tilt of 45 degrees."""
    return ((env.state.base_rotation[:, 2, 2] - LEVEL) / (1 - LEVEL)).clamp(min=0.0)


def height_share(env: Env) -> Tensor:
    return env.state.base_height / float(env.robot.qpos[2])


@term("reward")
def rising(env: Env, share: Positive = 0.92) -> Tensor:
    """`upright` times the base's height, up to 1 at this `share` of its standing one.

    It pays on all fours and in a squat, and hardly at all for sitting upright.
    """
    return upright(env) * (height_share(env) / share).clamp(0.0, 1.0)


@term("reward")
def on_feet(env: Env) -> Tensor:
    """`upright` times the feet's share of the ground's support. It is zero in the air."""
    load = env.state.ground_force[..., 2].clamp(min=0.0)
    feet, rest = load[:, env.parts.feet].sum(1), load[:, env.parts.not_feet].sum(1)
    return upright(env) * feet / (feet + rest + 0.02 * env.gait.weight)


@term("reward")
def raised(env: Env, share: Positive = 0.92) -> Tensor:
    """Once it is level: the base's height squared, up to 1 at this `share` of its standing one."""
    return level(env) * (height_share(env) / share).clamp(0.0, 1.0) ** 2


@term("reward")
def standing_pose(env: Env, sigma: Positive = 0.6) -> Tensor:
    """Once it is level: exp(-error / sigma), for the joints' RMS distance from the default pose."""
    return level(env) * torch.exp(-env.state.joint_offset.square().mean(1).sqrt() / sigma)


@term("reward", "metric", verdict=verdict)
def standing(env: Env, tilt: Positive = 0.25, share: Positive = 0.8) -> Tensor:
    """Whether it is on all its feet and nothing else, level and at height.

    It may be tilted by up to `tilt` (rad), and must have this `share` of its standing height.
    """
    on_ground = env.state.touches("ground")
    feet_only = (on_ground[:, env.parts.feet].amin(1) > 0) & (
        on_ground[:, env.parts.not_feet].sum(1) == 0
    )
    level = env.state.gravity[:, :2].norm(dim=1).atan2(-env.state.gravity[:, 2]) < tilt
    return feet_only & level & (height_share(env) > share)


@term("reward")
def raised_pose(env: Env, sigma: Positive = 0.5) -> Tensor:
    """`raised`, times the joints' mean of exp(-distance from the default pose / sigma).

    Without `raised`, this would pay for lying on its belly with most joints in place.
    """
    return raised(env) * torch.exp(-env.state.joint_offset.abs() / sigma).mean(1)


@term("reward")
def standing_still(env: Env, sigma: Positive = 2.0) -> Tensor:
    """While `standing`: exp(-(speed / sigma)²), for the joints' RMS speed."""
    return standing(env) * torch.exp(-env.state.joint_vel.square().mean(1) / sigma**2)


@term("reward")
def pitch(env: Env, limit: NonNegative = 0.4) -> Tensor:
    """The squared sine of its pitch, beyond the `limit` that rising on its legs needs."""
    return (env.state.gravity[:, 0].abs() - limit).clamp(min=0.0).square()


@term("reward")
def overspeed(env: Env, limit: NonNegative = 5.0) -> Tensor:
    """The squared speeds of the joints, beyond `limit` (rad/s)."""
    return sum_of_squares((env.state.joint_vel.abs() - limit).clamp(min=0.0))
