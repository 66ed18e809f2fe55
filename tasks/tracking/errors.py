"""How far the robot is from the clip: as rewards, terminations and metrics.

A reward is exp(-mean squared error / sigma²). Lengths are in units of the robot's size, which is
its standing height or an arm's reach, so that one setting suits any robot.
"""

import torch
from torch import Tensor

from gpusim.config import Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.tasks.tracking.reference import reference


def _squared_distance(a: Tensor, b: Tensor) -> Tensor:
    return (a - b).square().sum(-1)


def _squared_angle(a: Tensor, b: Tensor) -> Tensor:
    """Between two quaternions: 8 (1 - cos(angle / 2)), which is within 2% up to 0.9 rad."""
    return 8 * (1 - (a * b).sum(-1).abs())


def _reward(squared_error: Tensor, sigma: float) -> Tensor:
    mean = squared_error.mean(1) if squared_error.dim() == 2 else squared_error
    return torch.exp(-mean / sigma**2)


@term("reward")
def anchor_position(env: Env, sigma: Positive) -> Tensor:
    """exp(-(d / `sigma`)²) for the anchor's distance d from the clip's, in robot sizes."""
    own, clip = reference(env).anchors
    return _reward(_squared_distance(own.pos, clip.pos), sigma * reference(env).size)


@term("reward")
def anchor_orientation(env: Env, sigma: Positive) -> Tensor:
    """exp(-(a / `sigma`)²) for the angle a between the anchor's attitude and the clip's."""
    own, clip = reference(env).anchors
    return _reward(_squared_angle(own.quat, clip.quat), sigma)


@term("reward")
def body_positions(env: Env, sigma: Positive) -> Tensor:
    """exp(-(d / `sigma`)²) for the tracked bodies' RMS distance d from the clip's.

    The clip is first aligned with the anchor. Lengths are in robot sizes: the standing height, or
    an arm's reach.
    """
    own, clip = reference(env).aligned
    return _reward(_squared_distance(own.pos, clip.pos), sigma * reference(env).size)


@term("reward")
def body_orientations(env: Env, sigma: Positive) -> Tensor:
    """exp(-(a / `sigma`)²) for the tracked bodies' RMS angle a from the aligned clip's."""
    own, clip = reference(env).aligned
    return _reward(_squared_angle(own.quat, clip.quat), sigma)


@term("reward")
def body_velocities(env: Env, sigma: Positive) -> Tensor:
    """exp(-(e / `sigma`)²) for the RMS error e of the bodies' velocities, in robot sizes per s."""
    own, clip = reference(env).aligned
    return _reward(_squared_distance(own.lin_vel, clip.lin_vel), sigma * reference(env).size)


@term("reward")
def body_angular_velocities(env: Env, sigma: Positive) -> Tensor:
    """exp(-(e / `sigma`)²) for the RMS error e of the bodies' angular velocities (rad/s)."""
    own, clip = reference(env).aligned
    return _reward(_squared_distance(own.ang_vel, clip.ang_vel), sigma)


@term("termination")
def height_off_clip(env: Env, limit: Positive) -> Tensor:
    """The anchor or one of the `end_bodies` is over `limit` robot sizes too high or too low."""
    now = reference(env)
    ids = [now.tracked.anchor, *now.tracked.ends]
    gaps = env.state.bodies_at(env.parts.index(ids)).pos[..., 2] - now.bodies(ids).pos[..., 2]
    return gaps.abs().amax(1) > limit * now.size


@term("termination")
def tilt_off_clip(env: Env, limit: Positive) -> Tensor:
    """The angle between the downward directions in the two anchors is over `limit` (rad)."""
    own, clip = reference(env).anchors
    return (own.rotation[:, 2] * clip.rotation[:, 2]).sum(1).clamp(-1.0, 1.0).acos() > limit


@term("termination")
def clip_over(env: Env) -> Tensor:
    """The clip has reached its last frame."""
    return reference(env).finished


@term("metric")
def clip_finished(env: Env) -> Tensor:
    """Whether the episode has reached the clip's last frame without a termination."""
    return reference(env).finished & ~env.terminated


@term("metric")
def body_pos_error(env: Env) -> Tensor:
    """The tracked bodies' mean distance from the clip's, after aligning the anchor (m)."""
    own, clip = reference(env).aligned
    return (own.pos - clip.pos).norm(dim=2).mean(1)


@term("metric")
def anchor_pos_error(env: Env) -> Tensor:
    """The anchor's distance from the clip's (m), which is the drift that aligning takes away."""
    own, clip = reference(env).anchors
    return (own.pos - clip.pos).norm(dim=1)
