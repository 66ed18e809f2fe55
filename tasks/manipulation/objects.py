"""Terms for an object: an entry of `task.objects`, or a free body of the robot's file."""

import math

import torch
from torch import Tensor

from gpusim.config import NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.frames import Frame, quat_product

TOUCH = 0.05  # N. A gripper may hold a light object with less than the 1 N of `state.touches`.


def _seen_from(env: Env, frame: str | None) -> Frame:
    return env.state.body(frame) if frame else env.state.base


@term("observation", columns="other", measured=False)
def object_position(env: Env, object: str = "object", frame: str | None = None) -> Tensor:
    """The object's position from `frame`, in that frame's axes (m).

    `frame` is a body or a site, and by default the base.
    """
    origin = _seen_from(env, frame)
    return origin.local(env.state.body(object).pos - origin.pos)


@term("observation", columns="other", measured=False)
def object_orientation(env: Env, object: str = "object", frame: str | None = None) -> Tensor:
    """The object's x and z axes, in those of a body or a site, by default the base."""
    origin, rotation = _seen_from(env, frame), env.state.body(object).rotation
    return torch.cat([origin.local(rotation[..., axis]) for axis in (0, 2)], 1)


@term("observation", columns="other", measured=False)
def object_velocity(env: Env, object: str = "object", frame: str | None = None) -> Tensor:
    """The object's linear and then angular velocity over the ground (m/s and rad/s).

    Both are in the axes of `frame`, which is by default the base.
    """
    origin, own = _seen_from(env, frame), env.state.body(object)
    return torch.cat([origin.local(own.lin_vel), origin.local(own.ang_vel)], 1)


@term("event")
def place_object(
    env: Env,
    mask: Tensor,
    object: str = "object",
    spread: tuple[NonNegative, NonNegative] = (0.0, 0.0),
    yaw: NonNegative = math.pi,
) -> None:
    """Move the object by up to `spread` m along x and y, and turn it by up to `yaw` about z."""
    first, qpos = env.parts.free_joint(object)[0].start, env.state.qpos.clone()
    x, y, turn = env.memory.uniform(3, -1.0, 1.0).unbind(1)
    qpos[:, first] += spread[0] * x
    qpos[:, first + 1] += spread[1] * y
    half, zero = turn * yaw / 2, torch.zeros_like(turn)
    turned = torch.stack([half.cos(), zero, zero, half.sin()], 1)
    qpos[:, first + 3 : first + 7] = quat_product(turned, env.state.qpos[:, first + 3 : first + 7])
    env.write_state(mask, qpos)


@term("observation", columns="other", measured=False)
def object_offset(env: Env, to: str = "target", object: str = "object") -> Tensor:
    """The vector from the object to `to`, in the world's axes (m).

    `to` names a command, a body or a site. A command of two values is a place on the ground, and
    the offset to it is level.
    """
    place = env.commands[to] if to in env.terms.commands else env.state.body(to).pos
    return place - env.state.body(object).pos[:, : place.shape[1]]


@term("reward", "metric")
def object_distance(env: Env, to: str = "target", object: str = "object") -> Tensor:
    """The length of `object_offset` (m)."""
    return object_offset(env, to, object).norm(dim=1)


@term("reward")
def object_near(env: Env, sigma: Positive, to: str = "target", object: str = "object") -> Tensor:
    """1 - tanh(`object_distance` / sigma)."""
    return 1 - torch.tanh(object_distance(env, to, object) / sigma)


def closing_speed(env: Env, distance: Tensor) -> Tensor:
    """How fast a distance shrank in this step. The calling term's memory keeps the last one."""
    before = env.memory.zeros("distance")
    speed = torch.where(env.steps > 1, (before - distance) / env.dt, 0.0)
    before.copy_(distance)
    return speed


@term("reward")
def object_approach(env: Env, to: str = "target", object: str = "object") -> Tensor:
    """How fast `object_distance` shrank in this step (m/s). It pays for each move at once."""
    return closing_speed(env, object_distance(env, to, object))


@term("metric")
def object_within(env: Env, radius: Positive, to: str = "target", object: str = "object") -> Tensor:
    """Whether `object_distance` is under `radius` metres."""
    return object_distance(env, to, object) < radius


@term("observation", columns="other", measured=False)
def object_direction(
    env: Env, sigma: Positive, to: str = "target", object: str = "object"
) -> Tensor:
    """`object_offset`, shrunk to a length below 1, so that the last `sigma` metres stand out."""
    offset = object_offset(env, to, object)
    return offset / (offset.norm(dim=1, keepdim=True) + sigma)


@term("observation", columns="other", measured=False)
def object_contact(env: Env, bodies: list[str]) -> Tensor:
    """1 for each of `bodies` that touched any object during the step, else 0."""
    return env.state.touches("objects", TOUCH)[:, env.parts.bodies(bodies)]


@term("reward", "metric")
def object_touched(env: Env, bodies: list[str]) -> Tensor:
    """The share of `bodies` that touched any object during the step."""
    return object_contact(env, bodies).mean(1)


@term("termination")
def object_strayed(env: Env, distance: Positive, object: str = "object") -> Tensor:
    """The object is over `distance` m from its place in the scene: dropped, or out of reach."""
    first = env.parts.free_joint(object)[0].start
    start = env.constant(env.scene.qpos[first : first + 3] - [0, 0, env.scene.floor])
    return (env.state.body(object).pos - start - env.ground.origin).norm(dim=1) > distance
