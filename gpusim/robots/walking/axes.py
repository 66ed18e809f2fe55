"""Which way is up for a robot, and which way it faces, whatever axes its file uses.

Up is an axis along which most of the limbs' mass hangs down to level feet. Sideways is the line
between a biped's hips, or the axis of a quadruped's knees. The links' names and the toes then tell
front from back. All vectors are in the frame of the base's body.
"""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from gpusim.config.robot import Axis, RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.model import HINGE
from gpusim.robots.geometry import chain
from gpusim.robots.walking.feet import hip_joints, limb_tips
from gpusim.robots.walking.limbs import words
from gpusim.robots.walking.trunk import rigid_link

_NAMED: dict[Any, tuple[int, int, int]] = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}
_NAMED |= {f"-{name}": (-x, -y, -z) for name, (x, y, z) in _NAMED.items()}
_ALIGNED = np.cos(np.radians(10))

# Words in the names of a leg's links and joints.
_FRONT = {"front", "fore", "fl", "fr", "lf", "rf"}
_BACK = {"rear", "hind", "back", "rl", "rr", "hl", "hr", "lh", "rh", "bl", "br", "lb", "rb"}
_LEFT = {"left", "l", "fl", "lf", "rl", "hl", "lh", "bl", "lb"}
_RIGHT = {"right", "r", "fr", "rf", "rr", "hr", "rh", "br", "rb"}


@dataclass(frozen=True)
class _Limb:
    hip: np.ndarray
    end: np.ndarray
    last_joint: np.ndarray
    last_axis: np.ndarray  # of its last hinge
    mass: float
    words: set[str]


def vector(axis: Axis) -> np.ndarray:
    direction = np.array(_NAMED[axis] if isinstance(axis, str) else axis, float)
    if not direction.any():
        raise GpusimError("`up` and `forward` can't be [0, 0, 0]. Give an axis, such as y or -z.")
    return direction / np.linalg.norm(direction)


def _as_axis(direction: np.ndarray) -> Axis:
    named = (name for name, axis in _NAMED.items() if np.abs(direction - axis).max() < 1e-4)
    x, y, z = (round(float(part), 9) + 0.0 for part in direction)
    return next(named, (x, y, z))


def rotation(forward: Axis, up: Axis) -> np.ndarray:
    """The matrix whose columns point forward, left and up."""
    z = vector(up)
    y = np.cross(z, vector(forward))
    if np.linalg.norm(y) < 0.5:
        raise GpusimError(f"`forward` is {forward} and `up` is {up}. Set them at right angles.")
    y /= np.linalg.norm(y)
    return np.c_[np.cross(y, z), y, z]


def find_axes(
    model: mujoco.MjModel, data: mujoco.MjData, settings: RobotSpec, world: np.ndarray
) -> tuple[Axis, Axis]:
    """Forward and up. `data` has the legs stretched out, and `world` has the file's own axes."""
    base = model.jnt_bodyid[0]
    trunk = max(rigid_link(model, base), key=lambda body: model.body_mass[body])
    frames = [np.eye(3), data.xmat[trunk].reshape(3, 3), world]
    limbs, centre = _limbs(model, data), data.subtree_com[base]
    hips = np.flatnonzero(np.isin(model.body_parentid, rigid_link(model, base)))
    others = [data.xmat[body].reshape(3, 3) for body in hips]
    up = settings.up or _as_axis(_find_up(limbs, centre, frames, others, bool(settings.feet)))
    legs = _legs(limbs, vector(up))
    return settings.forward or _as_axis(_find_forward(legs, vector(up), frames, others)), up


def _limbs(model: mujoco.MjModel, data: mujoco.MjData) -> list[_Limb]:
    tips, limbs = limb_tips(model, data), []
    for tip, hip in zip(tips, hip_joints(model, [tip.body for tip in tips]), strict=True):
        joints = [joint for joint in chain(model, tip.body) if joint >= hip]
        hinges = [joint for joint in joints if model.jnt_type[joint] == HINGE]
        names = [model.joint(j).name + " " + model.body(model.jnt_bodyid[j]).name for j in joints]
        limbs.append(
            _Limb(
                hip=data.xanchor[hip],
                end=data.geom_xpos[tip.geoms].mean(axis=0),
                last_joint=data.xanchor[joints[-1]],
                last_axis=data.xaxis[hinges[-1]] if hinges else np.zeros(3),
                mass=model.body_subtreemass[model.jnt_bodyid[hip]],
                words=set.intersection(*map(words, names)),
            )
        )
    return limbs


def _legs(limbs: list[_Limb], up: np.ndarray) -> list[_Limb]:
    """Those that hang down, about as low as any does."""
    floor = min((limb.end @ up for limb in limbs), default=0.0)
    return [
        limb
        for limb in limbs
        if (limb.hip - limb.end) @ up > 0.5 * np.linalg.norm(limb.hip - limb.end)
        and limb.end @ up < floor + 0.3 * (limb.hip @ up - floor)
    ]


def _tilt(limbs: list[_Limb], centre: np.ndarray, up: np.ndarray) -> float:
    """About how far `up` is from the robot's own, in radians. Infinite if it can't stand so."""
    legs = _legs(limbs, up)
    if len(legs) < 2 or sum(leg.mass for leg in legs) < 0.55 * sum(limb.mass for limb in limbs):
        return np.inf
    hips = np.array([leg.hip for leg in legs])
    tilt = np.ptp(hips @ up) / max(np.linalg.norm(hips - hips[0], axis=1).max(), 1e-9)
    if len(legs) == 2:  # level hips say nothing of its pitch
        rise = centre - np.mean([leg.end for leg in legs], axis=0)
        tilt += np.linalg.norm(np.cross(rise, up)) / np.linalg.norm(rise) / 3
    return round(float(tilt), 3)


def _find_up(
    limbs: list[_Limb],
    centre: np.ndarray,
    frames: list[np.ndarray],
    others: list[np.ndarray],
    feet_named: bool,
) -> np.ndarray:
    """The z axis of the base or the trunk if it will do, else an axis of any frame nearby."""

    def tilt(up: np.ndarray) -> float:
        return _tilt(limbs, centre, up)

    usual = min((frame[:, 2] for frame in frames[:2]), key=tilt)
    axes = [sign * axis for frame in frames + others for axis in frame.T[::-1] for sign in (1, -1)]
    best = min(axes, key=tilt)
    if tilt(usual) < 0.1 or tilt(best) > 0.1 or tilt(usual) < 3 * tilt(best):
        return usual
    # Legs that point straight up may only be an odd zero pose, so that case is left to the user.
    if best @ usual < -_ALIGNED and (feet_named or best @ frames[2][:, 2] < _ALIGNED):
        return usual
    return best


def _find_forward(
    legs: list[_Limb], up: np.ndarray, frames: list[np.ndarray], others: list[np.ndarray]
) -> np.ndarray:
    level = [frame[:, 0] - frame[:, 0] @ up * up for frame in frames]
    level = [x / np.linalg.norm(x) for x in level if np.linalg.norm(x) > 0.7]
    sideways = _sideways(legs, up)
    if sideways is None:
        if level:
            return level[0]
        raise GpusimError(f"its up axis is {_as_axis(up)}. Set `forward` in a robot YAML too.")
    ahead = np.cross(sideways, up)
    if aligned := [x for x in level if abs(x @ ahead) > _ALIGNED]:
        forward = max(aligned, key=lambda x: round(abs(x @ ahead), 3))
        votes = _votes(legs, forward, up)
        return -forward if len(votes) > 1 and not any(votes) else forward
    nearest = max((axis for f in frames + others for axis in f.T), key=lambda x: abs(x @ ahead))
    ahead = nearest if abs(nearest @ ahead) > 0.9999 else ahead
    votes = _votes(legs, ahead, up)
    if len(set(votes)) != 1:
        raise GpusimError(
            f"it faces along {_as_axis(ahead)} or {_as_axis(-ahead)}, and not along the x axis."
            " Set `forward` to one of those in a robot YAML."
        )
    return ahead if votes[0] else -ahead


def _sideways(legs: list[_Limb], up: np.ndarray) -> np.ndarray | None:
    if len(legs) < 2:
        return None
    flat = np.eye(3) - np.outer(up, up)
    hips = np.array([leg.hip for leg in legs]) @ flat
    if len(legs) == 2:
        apart = (legs[0].end - legs[1].end) @ flat if np.allclose(*hips) else hips[0] - hips[1]
        return apart / np.linalg.norm(apart) if np.linalg.norm(apart) > 1e-3 else None
    knees = np.array([leg.last_axis for leg in legs]) @ flat
    strengths, directions = np.linalg.eigh(knees.T @ knees)
    axis = directions[:, 2]
    # An insect's knees are parallel too, but along its length.
    narrower = np.ptp(hips @ axis) < np.ptp(hips @ np.cross(axis, up))
    return axis if strengths[2] > 0.9 * len(legs) and narrower else None


def _votes(legs: list[_Limb], forward: np.ndarray, up: np.ndarray) -> list[bool]:
    """For each clue that there is, whether it says that the robot faces `forward`."""
    ends = np.array([leg.end for leg in legs])
    ends -= ends.mean(axis=0)
    votes = []
    common = set.intersection(*(leg.words for leg in legs))  # such as the robot's prefix
    own_words = [leg.words - common for leg in legs]
    for plus, minus, axis in ((_FRONT, _BACK, forward), (_LEFT, _RIGHT, np.cross(up, forward))):
        sides = np.array([bool(own & plus) - bool(own & minus) for own in own_words])
        if sides.min() < 0 < sides.max():
            votes.append(bool(sides @ ends @ axis > 0))
    length = np.linalg.norm(legs[0].end - legs[0].hip)
    toe = np.mean([leg.end - leg.last_joint for leg in legs], axis=0)
    if len(legs) == 2 and 0.02 * length < abs(toe @ forward) and np.linalg.norm(toe) < 0.3 * length:
        votes.append(bool(toe @ forward > 0))
    return votes
