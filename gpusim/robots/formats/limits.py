"""Joint limits, efforts and damping that a file gives in a way that MuJoCo would misread."""

import math
from collections import defaultdict

import mujoco
import numpy as np

from gpusim.robots.names import listing

INFINITE = 1e6  # rad, m or N m; past this a number only stands for "no limit"
_FAR = 1e4  # rad or m, in place of one infinite bound
_MOST_RADIANS = 4 * math.pi + 0.01  # two turns each way
_Joint, _Limited = mujoco.mjtJoint, mujoco.mjtLimited


def repair_limits(spec: mujoco.MjSpec, changes: list[str]) -> None:
    found: dict[str, list[str]] = defaultdict(list)
    joints = [j for j in spec.joints if j.type in (_Joint.mjJNT_HINGE, _Joint.mjJNT_SLIDE)]
    for joint in joints:
        for repair in (_repair_range, _repair_effort, _repair_losses):
            if change := repair(joint):
                found[change].append(joint.name)
    hinges = [j for j in joints if j.type == _Joint.mjJNT_HINGE and _has_range(j)]
    for joint in _in_degrees([joint for joint in hinges if not joint.compiler.degree]):
        joint.range = np.radians(joint.range)
        found["read the limits of {} as degrees: they are too large for radians"].append(joint.name)
    if len(hinges) > 1 and all(j.compiler.degree and np.abs(j.range).max() < 7 for j in hinges):
        change = (
            "kept the limits of {} in degrees, as MuJoCo does, though they look like radians:"
            ' add <compiler angle="radian"/>'
        )
        found[change] = [joint.name for joint in hinges]
    changes += [change.format(listing(names, most=3)) for change, names in found.items()]


def _has_range(joint: mujoco.MjsJoint) -> bool:
    return joint.limited != _Limited.mjLIMITED_FALSE and bool(joint.range.any())


def _repair_range(joint: mujoco.MjsJoint) -> str | None:
    if not _has_range(joint):
        return None
    low, high = sorted(joint.range)
    if low == high or (low < -INFINITE and high > INFINITE):
        joint.limited, joint.range = _Limited.mjLIMITED_FALSE, [0, 0]
        reason = "equal" if low == high else "infinite"
        return f"left {{}} unlimited, as the lower and upper limits are {reason}"
    swapped = joint.range[0] > joint.range[1]
    joint.range = [-_FAR if low < -INFINITE else low, _FAR if high > INFINITE else high]
    if swapped:
        joint.limited = _Limited.mjLIMITED_TRUE
        return "swapped the limits of {}, as the lower was above the upper"
    return None


def _repair_effort(joint: mujoco.MjsJoint) -> str | None:
    if np.abs(joint.actfrcrange).min() > INFINITE:  # servos list the joints that have no limit
        joint.actfrclimited, joint.actfrcrange = _Limited.mjLIMITED_FALSE, [0, 0]
    if joint.actfrcrange[0] > joint.actfrcrange[1]:
        joint.actfrcrange = joint.actfrcrange[::-1].copy()
        return "swapped the torque limits of {}, as the lower was above the upper"
    return None


def _repair_losses(joint: mujoco.MjsJoint) -> str | None:
    if joint.damping[0] >= 0 and joint.frictionloss >= 0:
        return None
    joint.damping[0], joint.frictionloss = abs(joint.damping[0]), abs(joint.frictionloss)
    return "took the negative damping or friction of {} as positive"


def _in_degrees(hinges: list[mujoco.MjsJoint]) -> list[mujoco.MjsJoint]:
    """Those past two turns and within 360. A wheel's may be such a number, for "no limit"."""

    def may_be_wheel(joint: mujoco.MjsJoint) -> bool:
        return joint.range.sum() == 0 and not any(
            body.joints for body in joint.parent.find_all("body")
        )

    def is_round(joint: mujoco.MjsJoint) -> bool:
        """A geared joint's radians have more digits."""
        return np.allclose(2 * joint.range, np.round(2 * joint.range), rtol=0, atol=0.011)

    large = [joint for joint in hinges if _MOST_RADIANS < np.abs(joint.range).max() <= 360]
    likely = [joint for joint in large if not may_be_wheel(joint)]
    if 2 * len(likely) < len(hinges):
        return [joint for joint in likely if is_round(joint) or np.abs(joint.range).max() > 45]
    # The file is in degrees, and so are its small whole numbers.
    whole = [j for j in hinges if not (j.range % 1).any() and 3 < np.abs(j.range).max() <= 360]
    return list({joint.name: joint for joint in large + whole}.values())
