"""A hand spins an object about the vertical. The robot's `tip` is the cradle, on its palm."""

import math

import torch
from torch import Tensor

from gpusim.config import Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.sensors import Sensor
from gpusim.env.state.frames import quat_product
from gpusim.errors import GpusimError
from gpusim.robots.hand.hold import OBJECT, STRAYED
from gpusim.tasks.manipulation.reach import tip_frame


class Spin(Sensor):
    """From the turn over a whole step. A policy could time its flicks to a velocity's samples."""

    def __init__(self, env: Env, object: str) -> None:
        super().__init__(env)
        self._object, self._before = object, env.memory.zeros("quat", 4)
        self.rate = env.memory.zeros("rate", clear=True)

    def before_step(self) -> None:
        self._before.copy_(self.env.state.body(self._object).quat)

    def after_step(self) -> None:
        env = self.env
        back = self._before * env.constant([1.0, -1.0, -1.0, -1.0])
        w, _, _, z = quat_product(env.state.body(self._object).quat, back).unbind(1)
        self.rate.copy_(2 * torch.atan2(torch.where(w < 0, -z, z), w.abs()) / env.dt)


@term("metric")
def spin_rate(env: Env, object: str = OBJECT) -> Tensor:
    """The object's rate of turn about the vertical, anticlockwise from above (rad/s)."""
    return env.shared(Spin, object).rate


@term("reward")
def spinning(env: Env, speed: float, object: str = OBJECT) -> Tensor:
    """`spin_rate` as a share of `speed`, within ±1. A negative speed is clockwise."""
    return (spin_rate(env, object) / speed).clamp(-1.0, 1.0)


@term("observation", columns="other", measured=False)
def cube_orientation(env: Env, object: str = OBJECT) -> Tensor:
    """Four numbers that are the same whichever of a cube's faces is where, which speeds learning.

    With an axis of the object as (c, z), for c = x + iy, they are the sums over its axes of c⁴,
    which gives its heading, and of c z³, which gives its tilt.
    """
    x, y, z = env.state.body(object).rotation.unbind(1)
    real, imaginary, cubed = x * x - y * y, 2 * x * y, z * z * z
    parts = [real * real - imaginary * imaginary, 2 * real * imaginary, x * cubed, y * cubed]
    return torch.stack(parts, 1).sum(2)


@term("observation", columns="other", measured=True)
def beat(env: Env, frequency: Positive) -> Tensor:
    """The sine and cosine of a steady beat of `frequency` Hz, which fingers can keep time with."""
    angle = env.steps * (math.tau * env.dt) * frequency
    return torch.stack([angle.sin(), angle.cos()], 1)


@term("reward", "metric")
def off_cradle(env: Env, object: str = OBJECT) -> Tensor:
    """The distance of the object's middle from the cradle, over the hand's `object_size`."""
    if not env.robot.properties.fingers:
        raise GpusimError("the robot has no cradle. Set task.kind=hand.")
    body = env.state.body(object)
    middle = body.moved(env.constant(env.sim.model.body(object).ipos), body.quat).pos
    return (middle - tip_frame(env).pos).norm(dim=1) / env.robot.properties.object_size


@term("termination", "reward")
def dropped(env: Env, distance: Positive = STRAYED, object: str = OBJECT) -> Tensor:
    """The object has been dropped: `off_cradle` is over `distance`."""
    return off_cradle(env, object) > distance
