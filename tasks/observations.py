"""Observation terms. Each returns (envs, n)."""

from torch import Tensor

from gpusim.env.env import Env


def base_lin_vel(env: Env) -> Tensor:
    return env.state.base_lin_vel


def base_ang_vel(env: Env) -> Tensor:
    """What a gyroscope on the base reads (rad/s)."""
    return env.state.base_ang_vel


def gravity(env: Env) -> Tensor:
    return env.state.gravity


def accelerometer(env: Env) -> Tensor:
    """What an accelerometer at the base's origin reads, averaged over the control step (m/s²)."""
    change = (env.state.qvel[:, :3] - env.previous_qvel[:, :3]) / env.dt
    return env.state.in_base(change) + env.state.gravity * float(env.sim.model.opt.gravity[2])


def command(env: Env) -> Tensor:
    return env.command


def joint_pos(env: Env) -> Tensor:
    """From the standing pose, as the encoders read it."""
    if env.config.randomize.encoder_offset:
        return env.state.joint_offset + env.servos.encoder_offset
    return env.state.joint_offset


def joint_vel(env: Env) -> Tensor:
    return env.state.joint_vel


def last_action(env: Env) -> Tensor:
    return env.action


def base_height(env: Env) -> Tensor:
    return env.state.base_height[:, None]


def foot_contact(env: Env) -> Tensor:
    return env.state.foot_contact


def air_time(env: Env) -> Tensor:
    """Seconds since each foot left the ground."""
    return env.gait.air_time


def contact_time(env: Env) -> Tensor:
    """Seconds since each foot landed, up to one."""
    return env.gait.contact_time.clamp(max=1.0)
