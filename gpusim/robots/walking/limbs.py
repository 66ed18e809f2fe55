"""Telling legs from fingers."""

import re
from itertools import combinations, permutations

import mujoco
import numpy as np

from gpusim.physics.model import FREE
from gpusim.robots.geometry import at_pose, chain

_WAIST = 3  # joints
_HAND_WORDS = {"hand", "palm", "finger", "fingertip", "thumb", "knuckle", "gripper"}


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def two_legs(chains: list[set[int]]) -> bool:
    """Two have two joints of their own, and share no more than a waist."""
    pairs = combinations(chains, 2)
    return any(min(len(a - b), len(b - a)) >= 2 and len(a & b) <= _WAIST for a, b in pairs)


def has_legs(model: mujoco.MjModel, root: int) -> bool:
    """Whether the tree branches as a legged robot's does, and its branches are not fingers."""
    ends = np.setdiff1d(np.flatnonzero(model.body_rootid == root), model.body_parentid)
    limbs = {tuple(chain(model, end)): end for end in ends if not _is_named_as_hand(model, end)}
    limbs = {joints: end for joints, end in limbs.items() if len(joints) >= 2}
    if not two_legs([set(joints) for joints in limbs]):
        return False
    if FREE in model.jnt_type[model.jnt_bodyid == root]:
        return True
    data, shared = at_pose(model, {}), len(set.intersection(*map(set, limbs)))
    knuckles = {joints: data.xanchor[joints[min(shared, len(joints) - 1)]] for joints in limbs}
    spans = [data.xipos[end] - knuckles[joints] for joints, end in limbs.items()]
    point_up = all(span[2] > 0.7 * np.linalg.norm(span) for span in spans)
    return not point_up and not (len(limbs) < 6 and _three_in_a_row(knuckles))


def _is_named_as_hand(model: mujoco.MjModel, body: int) -> bool:
    """It, or a body between it and the world."""
    is_named = bool(words(model.body(body).name) & _HAND_WORDS)
    return is_named or (body > 0 and _is_named_as_hand(model, model.body_parentid[body]))


def _three_in_a_row(knuckles: dict[tuple[int, ...], np.ndarray]) -> bool:
    """Legs come in pairs, while of three fingers one starts midway between the others."""
    for limbs in permutations(knuckles, 3):
        left, middle, right = (knuckles[limb] for limb in limbs)
        alike = len({len(limb) for limb in limbs}) == 1
        if alike and np.linalg.norm(middle - (left + right) / 2) < 0.2 * np.linalg.norm(
            left - right
        ):
            return True
    return False
