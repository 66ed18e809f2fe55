"""Logs on the simulator's time steps, cut into windows that are replayed side by side.

Each window starts from the measured state. That is noisy, so its first steps aren't compared:
the servos forget where they started.
"""

import copy
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyfit
from scipy.interpolate import Akima1DInterpolator

from gpusim.errors import GpusimError, notice
from gpusim.robots.names import listing
from gpusim.sysid.hanging import HangingRobot
from gpusim.sysid.logs import LogPiece

_SECONDS = 1.0  # of a window that are compared
_SETTLING = (0.4, 2.0)  # the least and most seconds that come before those
_BRIEF = 0.15  # s
_AROUND = 0.04  # s to each side of a window's start, over which the state is smoothed
_FEWEST, _MOST = 5, 100  # windows
_STILL = 1e-3  # rad or m, as a standard deviation


class HeldSignal:
    """A target that holds each value until the next. Dropped rows are filled in."""

    def __init__(self, times: np.ndarray, values: np.ndarray) -> None:
        steps = np.diff(times)
        counts = np.maximum(np.floor(steps / np.median(steps) + 0.3), 1)
        slots = np.r_[0, counts.cumsum()]
        filled = np.interp(np.arange(slots[-1] + 1), slots, times)
        values = Akima1DInterpolator(times, values)(filled)
        self._times = np.r_[times[0] - 1e3, filled, times[-1] + 1e3]
        self._integral = np.r_[0, (np.diff(self._times) * np.r_[values[0], values]).cumsum()]

    def means(self, edges: np.ndarray) -> np.ndarray:
        """Between consecutive times. They change smoothly with a delay, even within a step."""
        return np.diff(np.interp(edges, self._times, self._integral)) / np.diff(edges)


@dataclass(frozen=True)
class LogWindow:
    edges: np.ndarray  # (steps + 1,) the times at which its steps start and end
    targets: list[HeldSignal]  # by joint
    qpos: np.ndarray  # (joints,) at its start, as the encoders read it
    qvel: np.ndarray
    measured: np.ndarray  # (steps, joints): at their ends. NaN where no row is near


class LogWindows:
    """Every fifth is held out. `moves` tells the joints that can be fitted."""

    def __init__(self, pieces: list[LogPiece], hanging: HangingRobot) -> None:
        self._hanging = hanging
        total = sum(piece.times[-1] for piece in pieces)
        damping = hanging.kd + hanging.model.dof_damping[hanging.dofs]
        ringing = np.max(2 * hanging.inertia / (damping + 1e-9))  # its time constant
        settling = np.clip(min(4 * ringing, total / len(pieces) / 8), *_SETTLING)
        self.settling = round(settling / hanging.timestep)
        self.compared = round(np.clip(total / 10, 0.25, _SECONDS) / hanging.timestep)
        usable = [piece for piece in pieces if piece.times[-1] > settling + 0.2]
        windows = [window for piece in usable for window in self._cut(piece)]
        moving = [
            window for window in windows if np.isfinite(window.measured[self.settling :]).any()
        ]
        if windows and not moving:
            raise GpusimError(
                "nothing moves in the log: no joint's target and position both change. Log the"
                " robot with its motors on, while it plays the motion that fit writes without log=."
            )
        if len(moving) < _FEWEST:
            raise GpusimError(
                f"the log is too short: it has {total:.2g} s without pauses, and needs 3 s or more."
            )
        if len(moving) > _MOST:
            notice(f"using {_MOST} s, spread evenly over the {total:.0f} s of the log.")
            moving = [moving[round(k)] for k in np.linspace(0, len(moving) - 1, _MOST)]
        self.all = moving
        self.held_out = np.arange(len(moving)) % 5 == 2
        self.measured = np.array([window.measured[self.settling :] for window in moving])
        self.moves = np.isfinite(self.measured[~self.held_out]).any((0, 1))
        if names := [name for name, on in zip(hanging.names, self.moves, strict=True) if not on]:
            notice(
                f"the log has no motion of {listing(names, 3)}, which keep their defaults. A joint"
                " with no columns is taken to hold its default pose."
            )

    def beginnings(self) -> "LogWindows":
        """The first moments of the same windows, in which errors have no time to build up."""
        brief = copy.copy(self)
        brief.settling, brief.compared = 0, round(_BRIEF / self._hanging.timestep)
        brief.measured = np.array([window.measured[: brief.compared] for window in self.all])
        return brief

    def targets(self, delay: float) -> np.ndarray:
        """(windows, steps, joints): the mean of what reaches each servo during each step."""
        means = [[signal.means(each.edges - delay) for signal in each.targets] for each in self.all]
        return np.array(means).mT[:, : self.settling + self.compared]

    def _cut(self, piece: LogPiece) -> list[LogWindow]:
        hanging, step = self._hanging, self._hanging.timestep
        # Where the rows come at the simulator's rate, its steps fall on them.
        phase = np.angle(np.exp(2j * np.pi * piece.times / step).sum()) / (2 * np.pi)
        count = max(1, round((piece.times[-1] / step - self.settling) / self.compared + 0.25))
        first = step * (phase + round(_AROUND / step))
        grid = first + step * np.arange(self.settling + count * self.compared + 1)
        starts = self.compared * np.arange(count)
        around = np.linspace(-_AROUND, _AROUND, 41)
        targets, cubics, measured = [], [], []
        for j, rest in enumerate(hanging.robot.targets[hanging.servos]):
            at_rest = piece.times[[0, -1]], np.full(2, rest)
            target = _samples(piece.times, piece.targets[:, j])
            position = _samples(piece.times, piece.positions[:, j])
            follows = position and smooth_rms(position[1] - position[1].mean()) > _STILL
            is_compared = bool(follows and target and target[1].std() > _STILL)
            # A joint that wasn't driven is still made to move as it did, for its neighbours' sake.
            driven = target if is_compared else position or target
            targets.append(HeldSignal(*(driven or at_rest)))
            times, values = position or target or at_rest
            curve, span = Akima1DInterpolator(times, values), times[[0, -1]]
            cubics.append(polyfit(around, curve((grid[starts] + around[:, None]).clip(*span)), 3))
            has_row = np.isin(np.arange(len(grid)), np.round((times - first) / step))
            measured.append(np.where(has_row & is_compared, curve(grid.clip(*span)), np.nan))
        qpos, slope, bend, _ = np.transpose(cubics, (1, 2, 0))
        qvel = slope - bend * step  # MuJoCo's is that of the step before
        seen, length = np.transpose(measured)[1:], self.settling + self.compared
        return [
            LogWindow(grid[k:][: length + 1], targets, qpos[i], qvel[i], seen[k:][:length])
            for i, k in enumerate(starts)
        ]


def _samples(times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Those of a column that has some. Of rows with one time, the first counts."""
    known = np.isfinite(values)
    times, first = np.unique(times[known], return_index=True)
    return (times, values[known][first]) if len(times) > 4 else None


def smooth_rms(values: np.ndarray) -> float:
    """The size of a series without its noise, which doesn't carry over to the sample after next.

    What noise alone could give, three standard errors, is taken off.
    """
    values = values[np.isfinite(values)]
    if len(values) < 3:
        return 0.0
    noise = (np.diff(values, 2) ** 2).mean() / 6
    shared = (values[2:] * values[:-2]).mean() - 3 * noise / len(values) ** 0.5
    return float(max(shared, 0.0) ** 0.5)
