"""MuJoCo's soft constraints: what `solref` and `solimp` make of a violation and its rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Scalar, absolute, maximum, minimum, power, where
from gpusim.physics.algebra import TINY
from gpusim.physics.model import Model


def _impedance_range(value: float) -> float:
    return min(max(value, mujoco.mjMINIMP), mujoco.mjMAXIMP)


@dataclass(frozen=True)
class Softness:
    """A spring and damper, and the sigmoid that takes the impedance from `low` to `high`."""

    stiffness: float
    damping: float
    low: Scalar
    high: Scalar
    width: Scalar
    midpoint: Scalar
    power: Scalar

    @staticmethod
    def of(m: Model, solref: Sequence[float], solimp: Sequence[float]) -> "Softness":
        low, high, midpoint = (_impedance_range(solimp[k]) for k in (0, 1, 3))
        time, ratio = solref
        if time > 0:
            if m.enabled("REFSAFE"):
                time = max(time, 2 * m.opt.timestep)
            stiffness = 1 / max((high * time * ratio) ** 2, TINY)
            damping = 2 / max(high * time, TINY)
        else:  # negative values give the two directly
            stiffness, damping = -time / high**2, -ratio / high
        width = solimp[2]
        if width <= TINY:
            low = high = (low + high) / 2
            width = 1.0
        return Softness(stiffness, damping, low, high, width, midpoint, max(solimp[4], 1.0))

    def impedance(self, violation: Scalar) -> Scalar:
        x = minimum(absolute(violation) / self.width, 1.0)
        before = power(x, self.power) / power(self.midpoint, self.power - 1.0)
        after = 1.0 - power(1.0 - x, self.power) / power(1.0 - self.midpoint, self.power - 1.0)
        return self.low + where(x <= self.midpoint, before, after) * (self.high - self.low)

    def weight(self, violation: Scalar, invweight: Scalar) -> Scalar:
        """`efc_D`: force per unit of missing acceleration. `invweight` is the row's 1 / mass."""
        impedance = self.impedance(violation)
        return impedance / maximum((1.0 - impedance) * invweight, TINY)

    def reference(self, violation: Scalar, velocity: Scalar) -> Scalar:
        """`efc_aref`: the acceleration that the constraint asks for."""
        return -self.stiffness * self.impedance(violation) * violation - self.damping * velocity
