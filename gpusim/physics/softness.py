"""MuJoCo's soft constraints: what `solref` and `solimp` make of a violation and its rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Scalar, absolute, clamp, maximum, minimum, power, sqrt, where
from gpusim.physics.algebra import TINY
from gpusim.physics.model import Model

SOFTNESS_FIELDS = ("geom_solref", "geom_solimp", "pair_solref", "pair_solimp")  # of contacts


@dataclass(frozen=True)
class Softness:
    """A spring and damper, and the sigmoid that takes the impedance from `low` to `high`."""

    stiffness: Scalar
    damping: Scalar
    low: Scalar
    high: Scalar
    width: Scalar
    midpoint: Scalar
    power: Scalar

    @staticmethod
    def of(m: Model, solref: Sequence[Scalar], solimp: Sequence[Scalar]) -> "Softness":
        low, high, midpoint = (
            clamp(solimp[k], mujoco.mjMINIMP, mujoco.mjMAXIMP) for k in (0, 1, 3)
        )
        time, ratio = solref
        safe = maximum(time, 2 * m.opt.timestep) if m.enabled("REFSAFE") else time
        spring = (
            1.0 / maximum(power(high * safe * ratio, 2), TINY),
            2.0 / maximum(high * safe, TINY),
        )
        direct = -time / power(high, 2), -ratio / high  # negative values give the two directly
        stiffness, damping = where(time > 0.0, spring, direct)
        flat = ((low + high) / 2, (low + high) / 2, 1.0)
        low, high, width = where(solimp[2] <= TINY, flat, (low, high, solimp[2]))
        return Softness(stiffness, damping, low, high, width, midpoint, maximum(solimp[4], 1.0))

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


def mixed_softness(m: Model, a: Sequence[Scalar], b: Sequence[Scalar]) -> list[Scalar]:
    """A contact's `solref` and then its `solimp`, from those of two geoms, by the `solmix` rule."""
    if list(a) == list(b):
        return list(a)
    mean = [0.5 * (x + y) for x, y in zip(a, b, strict=True)]
    standard = (a[0] > 0.0) & (b[0] > 0.0)
    if m.opt.solmix == mujoco.mjtSolMix.mjSOLMIX_AVERAGE:
        return [*where(standard, mean[:2], list(map(minimum, a[:2], b[:2]))), *mean[2:]]
    # In series, compliances add, and each damping ratio counts by its share of them.
    (first, first_ratio), (second, second_ratio) = _compliance(*a[:2]), _compliance(*b[:2])
    ratio = (first * first_ratio + second * second_ratio) / (first + second)
    root = sqrt(0.5 * (first + second))
    direct = [-1.0 / (root * root), -2.0 * ratio / root]
    solref = where(standard, [root / maximum(ratio, TINY), ratio], direct)
    slack = [absolute(own[0]) <= 0.0 for own in (a, b)]  # a damper with no spring prevails
    damper = where(slack[0] & slack[1], -_harmonic_mean(-a[1], -b[1]), where(slack[0], a[1], b[1]))
    solref = where(slack[0] | slack[1], [0.0, damper], solref)
    return [*solref, *map(_harmonic_mean, a[2:4], b[2:4]), *mean[4:]]


def _compliance(time: Scalar, ratio: Scalar) -> tuple[Scalar, Scalar]:
    """1 / stiffness, and the damping ratio, from either form of `solref`."""
    direct = 1.0 / maximum(-time, TINY)
    return where(time > 0.0, (power(time * ratio, 2), ratio), (direct, -0.5 * ratio * sqrt(direct)))


def _harmonic_mean(a: Scalar, b: Scalar) -> Scalar:
    return where((a > 0.0) & (b > 0.0), 2.0 * a * b / maximum(a + b, TINY), 0.0)
