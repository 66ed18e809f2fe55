"""The equations of Gymnasium's CartPole-v1 and Pendulum-v1, on floats or on symbols."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from gpusim.codegen import Mask, Scalar, absolute, clamp, floor, sincos

Values = Sequence[Scalar]


class System(ABC):
    """A few equations of motion, with one number for an action."""

    dt: float  # s
    start: tuple[float, ...]  # each variable starts uniformly within this distance of zero
    choices: int | None = None  # None: the action is continuous, within `max_action` of zero
    max_action: float

    @abstractmethod
    def advance(self, state: Values, action: Scalar) -> tuple[Values, Scalar, Mask]:
        """The next state, the reward, and whether the episode has terminated."""

    def observe(self, state: Values) -> Values:
        return state


class CartPole(System):
    """The state is the cart's position and speed, then the pole's angle and its rate.

    Action 0 pushes to the left, and 1 to the right.
    """

    dt = 0.02
    start = (0.05,) * 4
    choices = 2

    gravity = 9.8  # m/s^2
    pole_mass, mass = 0.1, 1.1  # kg: the pole, and the pole with the cart
    arm = 0.5  # m from the hinge to the pole's centre
    push = 10.0  # N
    track = 2.4  # m to each side
    max_tilt = math.radians(12)

    def accelerations(self, sin: Any, cos: Any, spin: Any, action: Any) -> tuple[Any, Any]:
        """Of the cart and of the pole, whose angle has this sine and cosine. Tensors work too."""
        share = self.pole_mass / self.mass
        # The cart's acceleration if the pole's rate of turn didn't change.
        drive = (2 * action - 1) * (self.push / self.mass) + share * self.arm * spin * spin * sin
        spin_rate = (self.gravity * sin - drive * cos) / (self.arm * (4 / 3 - share * cos * cos))
        return drive - share * self.arm * spin_rate * cos, spin_rate

    def advance(self, state: Values, action: Scalar) -> tuple[Values, Scalar, Mask]:
        x, speed, tilt, spin = state
        acceleration, spin_rate = self.accelerations(*sincos(tilt), spin, action)
        rates = (speed, acceleration, spin, spin_rate)
        x, speed, tilt, spin = (v + self.dt * rate for v, rate in zip(state, rates, strict=True))
        fallen = (absolute(x) > self.track) | (absolute(tilt) > self.max_tilt)
        return (x, speed, tilt, spin), 1.0, fallen


class Pendulum(System):
    """A rod of 1 kg and 1 m. The state is its angle from upright, and that angle's rate."""

    dt = 0.05
    start = (math.pi, 1.0)
    max_action = 2.0  # N m

    gravity = 10.0  # m/s^2
    inertia = 1 / 3  # kg m^2, about the hinge
    max_spin = 8.0  # rad/s

    def advance(self, state: Values, action: Scalar) -> tuple[Values, Scalar, Mask]:
        # Whole turns are dropped from the state too, or float32 would lose the angle's precision.
        angle, spin = _within_a_turn(state[0]), state[1]
        torque = clamp(action, -self.max_action, self.max_action)
        cost = angle * angle + 0.1 * spin * spin + 0.001 * torque * torque
        spin += (self.gravity / 2 * sincos(angle)[0] + torque) * (self.dt / self.inertia)
        spin = clamp(spin, -self.max_spin, self.max_spin)
        return (angle + self.dt * spin, spin), -cost, False

    def observe(self, state: Values) -> Values:
        sin, cos = sincos(state[0])
        return cos, sin, state[1]


def _within_a_turn(angle: Scalar) -> Scalar:
    return angle - math.tau * floor(angle / math.tau + 0.5)
