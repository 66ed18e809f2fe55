"""Observation terms. Each returns (envs, n)."""

import torch
from torch import Tensor

from gpusim.config import Count, Positive
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, Twins, mirrored

_vector = mirrored(lambda twins: Reflection.of_signs(1, -1, 1))
_per_joint = mirrored(lambda twins: twins.joints)
_per_foot = mirrored(lambda twins: twins.feet)


@_vector
def base_lin_vel(env: Env) -> Tensor:
    return env.state.base_lin_vel


@mirrored(lambda twins: Reflection.of_signs(-1, 1, -1))
def base_ang_vel(env: Env) -> Tensor:
    """What a gyroscope on the base reads (rad/s)."""
    return env.state.base_ang_vel


@_vector
def gravity(env: Env) -> Tensor:
    return env.state.gravity


@_vector
def accelerometer(env: Env) -> Tensor:
    """What an accelerometer at the base's origin reads, averaged over the control step (m/s²)."""
    change = (env.state.qvel[:, :3] - env.previous_qvel[:, :3]) / env.dt
    return env.state.in_base(change) + env.state.gravity * float(env.sim.model.opt.gravity[2])


@mirrored(lambda twins: Reflection.of_signs(1, -1, -1))
def command(env: Env) -> Tensor:
    return env.command


@_per_joint
def joint_pos(env: Env) -> Tensor:
    """From the standing pose, as the encoders read it."""
    if env.config.randomize.encoder_offset:
        return env.state.joint_offset + env.servos.encoder_offset
    return env.state.joint_offset


@_per_joint
def joint_vel(env: Env) -> Tensor:
    return env.state.joint_vel


@_per_joint
def last_action(env: Env) -> Tensor:
    return env.action


@mirrored(lambda twins: Reflection.of_signs(1))
def base_height(env: Env) -> Tensor:
    return env.state.base_height[:, None]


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


def _mirror_scan(twins: Twins, points: tuple[int, int], spacing: float) -> Reflection:
    order = torch.arange(points[0] * points[1]).view(points).flip(1).flatten().tolist()
    return Reflection(order, [1.0] * len(order))


@mirrored(_mirror_scan)
def height_scan(env: Env, points: tuple[Count, Count], spacing: Positive) -> Tensor:
    """The ground on a level grid that turns with the base: `points` along x and y, x outermost.

    Each value is the base's height above that point, less its standing height, within +-1 m.
    """
    x, y = ((torch.arange(n, device=env.device) - (n - 1) / 2) * spacing for n in points)
    state = env.state
    cos, sin = state.heading.cos(), state.heading.sin()
    forward, left = torch.stack([cos, sin], 1), torch.stack([-sin, cos], 1)
    rows = state.base_pos[:, None, :2] + x[:, None] * forward[:, None]
    grid = rows[:, :, None] + (y[:, None] * left[:, None])[:, None]
    level = state.base_pos[:, 2:] - float(env.robot.qpos[2])
    return (level - env.ground.height(grid).flatten(1)).clamp_(-1.0, 1.0)
