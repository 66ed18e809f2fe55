"""The course of a fit: from a log to values, and to whether they can be trusted."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.errors import notice
from gpusim.robots.geometry import at_qpos
from gpusim.robots.names import listing
from gpusim.sysid.least_squares import MOST_OFFSET, Solution, solve
from gpusim.sysid.replay import BLOCKS, DELAY, GAIN, LogReplay, by_key, defaults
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


def identify(replay: LogReplay) -> Identified:
    """Short replays give a start, since over long ones a resonance that is off makes a plateau.

    After a rough fit, each is weighted by the noise that the one before has left. Steady loads
    would bias the other values, but they hide the encoders' offsets, so they stay in the fit only
    if the log shows some. Values that the log leaves open go back to their defaults.
    """
    windows, usual = replay.windows, defaults(replay.hanging)
    before, margins = replay(usual[None])[0], np.full(len(usual), np.inf)

    def failed(problem: str, after: np.ndarray) -> Identified:
        return Identified(usual, margins, before, after, _on_ground(replay) or problem)

    def refit(last: Solution, free: np.ndarray) -> Solution:
        spreads = _spreads(replay, last.readings)
        return solve(replay, np.where(free, last.values, usual), free, spreads, 1e-3)

    free = np.r_[np.tile(windows.moves, len(BLOCKS)), True, True]
    is_load = np.zeros_like(free)
    by_key(is_load)["load"][:] = windows.moves
    rough, first = 3 * _spreads(replay, before), free & ~is_load
    first[GAIN] = by_key(first)["encoder_offset"][:] = False
    found = solve(replay.of_beginnings(), usual, first, rough, 2e-2)
    found = solve(replay, found.values, free, rough, 1e-2)
    if problem := _unexplained(replay, found.readings):
        return failed(problem, found.readings)

    found = refit(found, free)
    if problem := _wrong_gains(found):
        return failed(problem, found.readings)
    has_loads = (abs(found.values) > 2 * found.margins)[is_load].any()
    free[GAIN], free[is_load] = False, has_loads
    found = refit(found, free)
    known = _determined(found, usual) & ~is_load
    if has_loads:  # the model's gravity is wrong, so only a stop shows a joint's zero
        by_key(known)["encoder_offset"][:] &= _meets_a_stop(replay, found)
    margins[known] = found.margins[known]
    if not known.any():
        return failed("it determines none of the values. Log a larger and faster motion", before)
    if (free & ~known & ~is_load).any():
        found = refit(found, known | free & is_load)
    values = np.where(known, found.values, usual)
    after = replay(values[None])[0]
    if problem := _unexplained(replay, after):
        return failed(problem, after)
    _tell_of_missing_rotors(replay, known, values)
    return Identified(values, margins, before, after, None)


def _spreads(replay: LogReplay, readings: np.ndarray) -> np.ndarray:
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
    is_plausible = abs(offset) < 0.8 * MOST_OFFSET
    by_key(known)["encoder_offset"][:] = (margin < _USEFUL_OFFSET) & is_plausible
    known[DELAY] |= margins[DELAY] < _USEFUL_DELAY
    return known


def _meets_a_stop(replay: LogReplay, found: Solution) -> np.ndarray:
    positions = found.readings - by_key(found.values)["encoder_offset"]
    low, high = replay.hanging.limits
    return ((positions < low) | (positions > high)).mean((0, 1)) > 0.005


def _tell_of_missing_rotors(replay: LogReplay, known: np.ndarray, values: np.ndarray) -> None:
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


def _unexplained(replay: LogReplay, readings: np.ndarray) -> str | None:
    """A stiff servo follows its target in any model, so the fit must explain how it doesn't."""
    windows, shares = replay.windows, {}
    targets = windows.targets(0.0)[:, windows.settling :]
    for j in np.flatnonzero(windows.moves):
        measured = windows.measured[..., j]
        motion = min(np.nanstd(measured), np.sqrt(np.nanmean((targets[..., j] - measured) ** 2)))
        share = smooth_rms((readings[..., j] - measured).ravel()) / max(motion, 1e-9)
        if share > _MOST_UNEXPLAINED:
            shares[replay.hanging.names[j]] = share
    if not shares:
        return None
    names = sorted(shares, key=lambda name: -shares[name])
    return (
        f"the error of {listing(names, 3)} is still up to {shares[names[0]]:.0%} of the motion."
        " Check that kp and kd are those that the real robot used, that each column has the right"
        " joint and direction, that the base was held still, and that nothing touched the links"
    )


def _on_ground(replay: LogReplay) -> str | None:
    """By the forces on the feet that explain the mean torques: gravity - torque = Jᵀ force."""
    targets = replay.windows.targets(0.0)[:, replay.windows.settling :]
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
        return None
    torque = hanging.kp[moves] * np.nanmean(targets[..., moves] - measured, (0, 1))
    forces = np.linalg.lstsq(levers.T, data.qfrc_bias[hanging.dofs[moves]] - torque)[0]
    weight = 9.81 * hanging.robot.model.body_subtreemass[hanging.robot.base]
    if (carried := forces.mean() * len(feet) / weight) < 0.4:
        return None
    return (
        f"the legs carry about {carried:.0%} of the robot's weight, so it stood on the ground. Hang"
        " it by its base, with its feet in the air"
    )
