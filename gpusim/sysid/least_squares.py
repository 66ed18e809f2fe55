"""The candidate that follows a log best, and how far off each of its values may be.

One replay gives the residuals r and, by a candidate for each finite difference, their Jacobian J.
Both are kept only as the Gram matrix of [J r] for each window, which is all that a
Gauss-Newton step and a jackknife need.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import stdtrit

from gpusim.sysid.replay import BLOCKS, DELAY, GAIN, LogReplay, by_key, defaults
from gpusim.sysid.windows import smooth_rms

CONFIDENCE = 0.95
MOST_OFFSET = 0.25  # rad
_STEP = 0.01  # of a finite difference, in each value's unit
_PRIOR = 30.0  # units. It only keeps a value that has no effect from drifting
_OUTLIER = 3.0  # in spreads. A larger residual counts by its size, and not by its square
# Of the motion that a fit leaves unexplained, the share that may have been taken for the effect
# of any one value. Unlike noise, such an error of the model doesn't shrink in a longer log.
_MISTAKEN = 0.1


@dataclass(frozen=True)
class Solution:
    values: np.ndarray  # a candidate
    margins: np.ndarray  # half the width of each value's interval; infinite if it wasn't free
    readings: np.ndarray  # (windows, compared steps, joints)


def solve(
    replay: LogReplay, start: np.ndarray, free: np.ndarray, spreads: np.ndarray, tolerance: float
) -> Solution:
    """`free` marks the values to fit, and `spreads` are the residuals that joints usually have."""
    problem = _Residuals(replay, start, free, spreads)
    found = least_squares(
        lambda x: problem.at(x).root[:, -1],
        problem.start,
        lambda x: problem.at(x).root[:, :-1],
        problem.bounds,
        ftol=tolerance,
        xtol=1e-5,
        max_nfev=25,
    )
    margins = np.full(len(start), np.inf)
    margins[free] = problem.margins(found.x) * problem.units
    return Solution(problem.candidate(found.x), margins, problem.at(found.x).readings)


@dataclass(frozen=True)
class _Linearised:
    readings: np.ndarray
    grams: np.ndarray  # (windows, n + 1, n + 1)
    total: np.ndarray  # their sum, and the prior's
    root: np.ndarray  # of `total`: a small [J r] with the same cost, gradient and curvature


class _Residuals:
    """As a function of x, which has the free values, each in a unit of its usual size."""

    def __init__(
        self, replay: LogReplay, start: np.ndarray, free: np.ndarray, spreads: np.ndarray
    ) -> None:
        self._replay, self._fixed, self._free, self._spreads = replay, start, free, spreads
        hanging, windows = replay.hanging, replay.windows
        kp, inertia, ones = hanging.kp, hanging.inertia, np.ones_like(hanging.kp)
        per_joint = [inertia, (kp * inertia) ** 0.5, 0.01 * kp, ones, 0.01 * kp]
        self.units = np.concatenate([*per_joint, [0.02, 1.0]])[free]
        low, high, prior = (np.full(len(start), x) for x in (0.0, np.inf, _PRIOR))
        by_key(low)["load"][:] = -np.inf
        by_key(low)["encoder_offset"][:] = -MOST_OFFSET
        by_key(high)["encoder_offset"][:] = by_key(prior)["encoder_offset"][:] = MOST_OFFSET
        # The delay seems negative in a log whose rows have the positions after their targets.
        low[[DELAY, GAIN]], high[[DELAY, GAIN]] = (-0.02, 0.02), (0.25, 50)
        self.bounds = low[free] / self.units, high[free] / self.units
        self.start = (start[free] / self.units).clip(self.bounds[0] + _STEP, self.bounds[1] - _STEP)
        self._prior, self._usual = prior[free], defaults(hanging)[free] / self.units
        self._fitted = np.flatnonzero(~windows.held_out)
        self._known: dict[bytes, _Linearised] = {}

    def candidate(self, x: np.ndarray) -> np.ndarray:
        values = self._fixed.copy()
        values[self._free] = x * self.units
        return values

    def at(self, x: np.ndarray) -> _Linearised:
        if x.tobytes() not in self._known:
            self._known[x.tobytes()] = self._linearise(x)
        return self._known[x.tobytes()]

    def _linearise(self, x: np.ndarray) -> _Linearised:
        nearby = [*(x + _STEP * np.eye(len(x))), x]
        readings, grams = self._replay(np.array([self.candidate(each) for each in nearby])), []
        for window in self._fitted:
            own = readings[:, window].astype(float)
            errors = (own[-1] - self._replay.windows.measured[window]) / self._spreads
            shares = _OUTLIER / np.maximum(abs(errors), _OUTLIER)  # Huber's loss, by reweighting
            rows = (own - own[-1]) * np.nan_to_num(shares**0.5 / (_STEP * self._spreads))
            rows[-1] = np.nan_to_num(shares**0.5 * errors)
            rows = rows.reshape(len(rows), -1)
            grams.append(rows @ rows.T)
            # The weighted squares fall short of the loss by this.
            grams[-1][-1, -1] += np.nansum(shares * (1 - shares) * errors**2)
        prior = np.c_[np.eye(len(x)), x - self._usual] / self._prior[:, None]
        total = sum(grams, prior.T @ prior)
        root = np.linalg.cholesky(total + 1e-12 * np.diag(total.diagonal() + 1), upper=True)
        return _Linearised(readings[-1].copy(), np.array(grams), total, root)

    def margins(self, x: np.ndarray) -> np.ndarray:
        """Residuals are correlated in time and between joints, so the formula for independent ones
        is only a floor. The jackknife asks how the values move when a window is left out.
        """
        at, windows = self.at(x), self._replay.windows
        inverse = np.linalg.inv(at.total[:-1, :-1])
        rest = at.total - at.grams
        shifts = np.linalg.solve(rest[:, :-1, :-1], rest[:, :-1, -1:])[..., 0]
        count = len(shifts)
        variance = np.maximum((count - 1) * shifts.var(0), inverse.diagonal())

        errors = (at.readings - windows.measured)[self._fitted] / self._spreads
        errors = errors.clip(-_OUTLIER, _OUTLIER).reshape(-1, len(self._spreads)).T
        unexplained = [smooth_rms(own) ** 2 * np.isfinite(own).sum() for own in errors]
        shared = [np.sum(unexplained) / windows.moves.sum()] * 2
        sums = np.r_[np.tile(unexplained, len(BLOCKS)), shared][self._free]
        variance += _MISTAKEN**2 * sums * inverse.diagonal()
        return stdtrit(count - 1, (1 + CONFIDENCE) / 2) * variance**0.5
