"""Observation terms. Each returns (envs, n)."""

import torch
from torch import Tensor

from gpusim.config import Count, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, Symmetry, axial_vector, per_joint, scalar, vector
from gpusim.env.sensors import is_on_board
from gpusim.errors import GpusimError
from gpusim.robots.names import match


@term("observation", columns="other", measured=False, mirror=vector)
def base_lin_vel(env: Env) -> Tensor:
    """The base's linear velocity in its own axes (m/s)."""
    return env.state.base_lin_vel


@term("observation", columns="other", measured=True, mirror=axial_vector)
def base_ang_vel(env: Env) -> Tensor:
    """What a gyroscope on the base reads (rad/s)."""
    return env.state.base_ang_vel


@term("observation", columns="other", measured=True, mirror=vector)
def gravity(env: Env) -> Tensor:
    """The downward unit vector in the base's axes, which tells how the base is tilted."""
    return env.state.gravity


@term("observation", columns="other", measured=True, sensor="accelerometer", mirror=vector)
def accelerometer(env: Env) -> Tensor:
    """What an accelerometer at the base's origin reads, averaged over the control step (m/s²)."""
    if (dof := env.parts.base_qvel) is None:
        raise GpusimError("the base is fixed. Use `imu`, at a site that moves.")
    change = (env.state.qvel - env.previous_qvel)[:, dof : dof + 3] / env.dt
    if "gravity" in env.sim.params:
        return env.state.in_base(change - env.state.world_gravity)
    return env.state.in_base(change) + env.state.gravity * float(env.sim.model.opt.gravity[2])


def _mirror_imu(symmetry: Symmetry, site: str) -> Reflection:
    polar = symmetry.site_vector(site)
    return symmetry.site_vector(site, axial=True) + polar + polar


@term("observation", columns="other", measured=True, sensor="imu", mirror=_mirror_imu)
def imu(env: Env, site: str) -> Tensor:
    """The angular velocity, the downward direction and the acceleration, in a site's axes."""
    sensor = env.imu(site)
    return torch.cat([sensor.ang_vel, sensor.gravity, sensor.acceleration], 1)


@term(
    "observation",
    columns="command",
    measured=True,
    mirror=lambda symmetry, name="velocity": symmetry.command(name),
)
def command(env: Env, name: str = "velocity") -> Tensor:
    """The present value of the command `name`."""
    return env.commands[name]


@term("observation", columns="joints", measured=True, mirror=per_joint)
def joint_pos(env: Env) -> Tensor:
    """The joints' positions as the encoders read them, less the default pose."""
    return env.state.joint_offset + env.actuators.encoder_offset


@term("observation", columns="joints", measured=True, mirror=per_joint)
def joint_vel(env: Env) -> Tensor:
    """The joints' velocities."""
    return env.state.joint_vel


@term("observation", columns="actions", measured=True, mirror=lambda symmetry: symmetry.actions)
def last_action(env: Env) -> Tensor:
    """The action of the step that has just been taken."""
    return env.action


@term("observation", columns="other", measured=False, mirror=scalar)
def base_height(env: Env) -> Tensor:
    """The base's height above the ground (m)."""
    return env.state.base_height[:, None]


@term("observation", columns="other")
def body_pos(env: Env, body: str) -> Tensor:
    """The position of a body or a site, from the base and in the base's axes (m)."""
    return env.state.in_base(env.state.body(body).pos - env.state.base_pos)


def _mirror_scan(symmetry: Symmetry, points: tuple[int, int], spacing: float) -> Reflection:
    order = torch.arange(points[0] * points[1]).view(points).flip(1).flatten().tolist()
    return Reflection(order, [1.0] * len(order))


@term("observation", columns="other", measured=False, sensor="height_scan", mirror=_mirror_scan)
def height_scan(env: Env, points: tuple[Count, Count], spacing: Positive) -> Tensor:
    """The ground's height on a level grid that turns with the base.

    The grid has `points` along x and y, `spacing` metres apart, and x is the outer index. Each
    value is the base's height above that point, less its standing height, within ±1 m.
    """
    x, y = ((torch.arange(n, device=env.device) - (n - 1) / 2) * spacing for n in points)
    state = env.state
    cos, sin = state.heading.cos(), state.heading.sin()
    forward, left = torch.stack([cos, sin], 1), torch.stack([-sin, cos], 1)
    rows = state.base_pos[:, None, :2] + x[:, None] * forward[:, None]
    grid = rows[:, :, None] + (y[:, None] * left[:, None])[:, None]
    level = state.base_pos[:, 2:] - float(env.robot.qpos[2])
    return (level - env.ground.height(grid).flatten(1)).clamp_(-1.0, 1.0)


def _sensors_named(env: Env, name: str | list[str]) -> list[str]:
    names, patterns = env.sim.sensors.names, [name] if isinstance(name, str) else name
    if not patterns:
        raise GpusimError("`name` must name at least one sensor.")
    if not any(names):
        env.sim.sensors.find(patterns[0])  # which says how to add one
    return [names[i] for pattern in patterns for i in match("sensor", [pattern], names)]


def _all_on_board(env: Env, name: str | list[str]) -> bool:
    return all(is_on_board(env, own) for own in _sensors_named(env, name))


@term("observation", columns="other", measured=_all_on_board)
def sensor(env: Env, name: str | list[str]) -> Tensor:
    """The model's sensors with these names or patterns, side by side."""
    names = _sensors_named(env, name)
    env.sim.track_sensors(names)  # at once, so that one kernel is compiled
    return torch.cat([env.sensor(own) for own in names], 1)


@term("observation", columns="other", measured=True, sensor="lidar")
def lidar(env: Env, name: str | None = None) -> Tensor:
    """The distance along each ray of the entry `name` of `task.lidars`, or of the only one (m)."""
    if not env.lidars:
        raise GpusimError("the task has no lidar. Add one, as task.lidars.top.pattern=ring.")
    if name is None and len(env.lidars) == 1:
        [name] = env.lidars
    if name is None or name not in env.lidars:
        raise GpusimError(f"set `name` to one of the task's lidars: {', '.join(env.lidars)}.")
    return env.lidars[name].distances
