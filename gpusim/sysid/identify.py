"""The course of a fit: from a log to values, and to whether they can be trusted."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.errors import notice
from gpusim.robots.geometry import at_qpos
from gpusim.robots.names import listing
from gpusim.sysid.least_squares import MOST_OFFSET, Solution, solve
from gpusim.sysid.replay import DELAY, GAIN, PER_JOINT, Replay, by_key, defaults
from gpusim.sysid.windows import smooth_rms

_MOST_UNEXPLAINED = 1 / 3  # of a joint's motion, or of its distance from its target
_DOUBTFUL_GAIN, _WRONG_GAIN = 1.1, 1.4
_USEFUL_OFFSET, _USEFUL_DELAY = 0.02, 0.01  # rad and s: the widest margins that say something


@dataclass(frozen=True)
class Identified:
    values: np.ndarray  # a candidate
    margins: np.ndarray  # infinite for a value that the log doesn't determine
    before: np.ndarray  # the readings of the robot as it was given
    after: np.ndarray
    problem: str | None  # why the fit doesn't explain the log


def identify(replay: Replay) -> Identified:
    """A rough fit shows each joint's noise, and tests the gains. The next is weighted by that
    noise. Values that it leaves open go back to their defaults, and the rest is fitted again.
    """
    windows, usual = replay.windows, defaults(replay.hanging)
    before = replay(usual[None])[0].copy()
    free = np.r_[np.tile(windows.moves, len(PER_JOINT)), True, True]
    found = solve(replay, usual, free, 3 * _spreads(replay, before), 3e-2)
    margins = np.full(len(usual), np.inf)
    if problem := _unexplained(replay, found) or _wrong_gains(found):
        return Identified(usual, margins, before, found.readings, problem)

    free[GAIN], spreads = False, _spreads(replay, found.readings)
    found = solve(replay, np.where(free, found.values, usual), free, spreads, 1e-3)
    known = _determined(found, usual)
    margins[known] = found.margins[known]
    if not known.any():
        problem = "it determines none of the values. Log a larger and faster motion"
        return Identified(usual, margins, before, before, problem)
    if (known != free).any():
        found = solve(replay, np.where(known, found.values, usual), known, spreads, 1e-3)
    _tell_of_missing_rotors(replay, known, found.values)
    return Identified(found.values, margins, before, found.readings, _unexplained(replay, found))


def _spreads(replay: Replay, readings: np.ndarray) -> np.ndarray:
    """Each joint's standard deviation of the residuals, by a median, which ignores glitches."""
    windows, spreads = replay.windows, np.ones(len(replay.hanging.names))
    errors = abs(readings - windows.measured)[~windows.held_out][..., windows.moves]
    spreads[windows.moves] = np.maximum(1.48 * np.nanmedian(errors, (0, 1)), 2e-5)
    return spreads


def _determined(found: Solution, usual: np.ndarray) -> np.ndarray:
    """A value is, if it is known to within half of itself, or can't be the default."""
    values, margins = found.values, found.margins
    known = (margins < values / 2) | (margins < abs(values - usual))
    offset, margin = by_key(values)["encoder_offset"], by_key(margins)["encoder_offset"]
    by_key(known)["encoder_offset"][:] = (margin < _USEFUL_OFFSET) & (
        abs(offset) < 0.8 * MOST_OFFSET
    )
    known[DELAY] |= margins[DELAY] < _USEFUL_DELAY
    return known


def _tell_of_missing_rotors(replay: Replay, known: np.ndarray, values: np.ndarray) -> None:
    is_zero = by_key(values)["armature"] < 1e-3 * replay.hanging.inertia
    if names := np.array(replay.hanging.names)[is_zero & by_key(known)["armature"]].tolist():
        notice(
            f"the armature of {listing(names, 3)} comes out as zero, which no motor has. The base"
            " may have swung, or the real links are lighter than the file's."
        )


def _wrong_gains(found: Solution) -> str | None:
    """The links' masses are known, so the motion shows how strong the servos are."""
    gain, margin = found.values[GAIN], found.margins[GAIN]
    at_least = max(gain - margin, 1 / (gain + margin))
    message = (
        f"the motors act as if their gains were {gain:.2g} times the robot's. Set kp and kd to"
        " those that the real robot used, and check the masses of its links"
    )
    if _DOUBTFUL_GAIN < at_least <= _WRONG_GAIN:
        notice(f"{message}.")
    return message if at_least > _WRONG_GAIN else None


def _unexplained(replay: Replay, found: Solution) -> str | None:
    """A stiff servo follows its target in any model, so the fit must explain how it doesn't."""
    windows, shares = replay.windows, {}
    targets = windows.targets(0.0)[:, windows.settling :]
    for j in np.flatnonzero(windows.moves):
        measured = windows.measured[..., j]
        motion = min(np.nanstd(measured), np.sqrt(np.nanmean((targets[..., j] - measured) ** 2)))
        share = smooth_rms((found.readings[..., j] - measured).ravel()) / max(motion, 1e-9)
        if share > _MOST_UNEXPLAINED:
            shares[replay.hanging.names[j]] = share
    if not shares:
        return None
    if (carried := _weight_on_feet(replay, targets)) > 0.4:
        return (
            f"the legs carry about {carried:.0%} of the robot's weight, so it stood on the ground."
            " Hang it by its base, with its feet in the air"
        )
    names = sorted(shares, key=lambda name: -shares[name])
    return (
        f"the error of {listing(names, 3)} is still up to {shares[names[0]]:.0%} of the motion."
        " Check that kp and kd are those that the real robot used, that each column has the right"
        " joint and direction, that the base was held still, and that nothing touched the links"
    )


def _weight_on_feet(replay: Replay, targets: np.ndarray) -> float:
    """The share of it that explains the servos' mean torques: gravity - torque = Jᵀ force."""
    hanging, model, moves = replay.hanging, replay.hanging.model, replay.windows.moves
    measured, qpos = replay.windows.measured[..., moves], hanging.qpos.copy()
    qpos[hanging.places[moves]] = np.nanmean(measured, (0, 1))
    data, feet = at_qpos(model, qpos), hanging.robot.properties.feet
    mujoco.mj_forward(model, data)
    jacobians = np.zeros((len(feet), 3, model.nv))
    for foot, jacobian in zip(feet, jacobians, strict=True):
        mujoco.mj_jacBody(model, data, jacobian, None, model.body(foot).id)
    levers = jacobians[:, 2, hanging.dofs[moves]]
    if not len(levers := levers[levers.any(1)]):
        return 0.0
    torque = hanging.kp[moves] * np.nanmean(targets[..., moves] - measured, (0, 1))
    forces = np.linalg.lstsq(levers.T, data.qfrc_bias[hanging.dofs[moves]] - torque)[0]
    weight = 9.81 * hanging.robot.model.body_subtreemass[hanging.robot.base]
    return float(forces.mean() * len(feet) / weight)
