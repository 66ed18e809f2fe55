"""A standing pose with bent knees, for a robot whose file has none."""

from collections.abc import Collection

import mujoco
import numpy as np

from gpusim.physics.model import HINGE
from gpusim.robots.geometry import (
    Pose,
    chain,
    joint_positions,
    place,
    posed,
    scalar_joints,
    solid_geoms,
    travel,
)
from gpusim.robots.pose import mimics, neutral_pose, with_mimics

# The hip's height over the foot, as a share of the leg's length.
_BIPED_HEIGHT, _CROUCHED_HEIGHT = 0.96, 0.75
_BACKLASH = 0.1  # rad; a joint with less travel only models play in a gear


def standing_pose(model: mujoco.MjModel, feet: list[int], wheels: Collection[str]) -> Pose:
    """Draw each foot straight up from where it hangs. Legs that sprawl are left as they are."""
    neutral = with_mimics(model, neutral_pose(model))
    data, legs, biped = posed(model, neutral), _legs(model, feet, wheels), len(feet) <= 2
    if all(leg.hangs for leg in legs) and not has_loops(model):
        height = max(max(leg.start[2], leg.bent_height(biped)) for leg in legs)
        for leg in legs:
            leg.bend_knee(data, forward=biped)
        shift, most = np.zeros(3), 0.15 * legs[0].length
        places = [leg.start[0] for leg in legs]
        ahead = posed(model, {}).subtree_com[model.jnt_bodyid[0], 0] - np.mean(places)
        if not biped and abs(ahead) > 0.15 * np.ptp(places):  # its legs hang to the front or back
            shift[0] = np.clip(ahead, -3 * most, 3 * most)
        for _ in range(60):
            miss = max(leg.step_to(data, np.r_[leg.start[:2], height] + shift) for leg in legs)
            if biped:  # bring the feet under the centre of mass
                support = data.geom_xpos[solid_geoms(model, feet)].mean(axis=0)
                shift[0] += 0.2 * (data.subtree_com[model.jnt_bodyid[0], 0] - support[0])
                shift = shift.clip(-most, most)
        if miss > 0.05:  # the joints' ranges don't allow it
            data = posed(model, neutral)
    return {name: round(data.joint(name).qpos.item(), 3) + 0.0 for name in scalar_joints(model)}


def locked_legs(
    model: mujoco.MjModel, feet: list[int], wheels: Collection[str], pose: Pose
) -> list[str]:
    """The joints of a biped's legs, if `pose` has its knees straight."""
    legs, data = _legs(model, feet, wheels), posed(model, pose)
    if len(feet) != 2 or has_loops(model) or not all(leg.is_straight(data) for leg in legs):
        return []
    return [model.joint(joint).name for leg in legs for joint in leg.joints]


def has_loops(model: mujoco.MjModel) -> bool:
    """A closed loop holds in the file's zero pose, and another would have to be solved for."""
    return bool((model.eq_active0 & (model.eq_type != int(mujoco.mjtEq.mjEQ_JOINT))).any())


def _legs(model: mujoco.MjModel, feet: list[int], wheels: Collection[str]) -> list["_Leg"]:
    chains = [set(chain(model, foot)) for foot in feet]
    still = set.intersection(*chains) if len(feet) > 1 else set()
    still |= {model.joint(name).id for name in wheels}
    hanging = posed(model, with_mimics(model, joint_positions(model, model.qpos0)))
    return [_Leg(model, hanging, foot, still) for foot in feet]


class _Leg:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, foot: int, still: set[int]):
        self.model, self.foot, self.hangs = model, foot, False
        everything = chain(model, foot)
        hinges = [j for j in everything if j not in still and model.jnt_type[j] == HINGE]
        self.joints = joints = [j for j in hinges if travel(model.joint(j)) > _BACKLASH]
        self.mimics = {joint: rule for joint, rule in mimics(model).items() if joint in joints}
        if len(joints) < 2:
            return
        anchors, self.hip = data.xanchor[joints], data.xanchor[joints[0]].copy()
        rolls = everything[-1] in still
        end = _far_end(model, data, foot)
        # A foot close to its joint is a sole below an ankle, and must stay level.
        near = np.linalg.norm(end - anchors[-1]) < 0.3 * np.linalg.norm(end - self.hip)
        self.flat = near and not rolls
        self.start = anchors[-1].copy() if self.flat else end
        if rolls:
            self.start = data.xanchor[everything[-1]].copy()
        self.turn = data.xmat[foot].reshape(3, 3).copy()
        self.local = (self.start - data.xpos[foot]) @ self.turn
        level = [j for j in joints[1:] if abs(data.xaxis[j, 2]) < 0.5]
        drop = self.hip - self.start
        self.hangs = bool(level) and drop[2] > 0.75 * np.linalg.norm(drop)
        if self.hangs:
            middle = self.start[2] + drop[2] / 2
            self.knee = min(level, key=lambda joint: abs(data.xanchor[joint, 2] - middle))
            self.axis = data.xaxis[self.knee].copy()
            segments = np.diff([*anchors, self.start], axis=0)
            self.length = np.linalg.norm(np.cross(segments, self.axis), axis=1).sum()
            # Positive when turning the knee by a positive angle shortens the leg.
            self.folding = drop @ np.cross(self.axis, self.start - data.xanchor[self.knee])
            # The thigh swings from the joint above the knee that is most nearly parallel to it.
            above = joints[: joints.index(self.knee)][::-1]
            self.pivot = max(above, key=lambda j: round(abs(data.xaxis[j] @ self.axis), 2))
            self.ankle = self._ankle(data)
            self._thigh_and_shin = self._lengths(data)[:2]
            self._top = data.xanchor[self.pivot, 2] - (self._ankle_point(data) - self.start)[2]

    def _ankle(self, data: mujoco.MjData) -> int | None:
        """The joint below the knee that keeps the sole level."""
        below = self.joints[self.joints.index(self.knee) + 1 :] if self.flat else []
        return max(below, key=lambda j: round(abs(data.xaxis[j] @ self.axis), 2), default=None)

    def _point(self, data: mujoco.MjData) -> np.ndarray:
        return data.xpos[self.foot] + data.xmat[self.foot].reshape(3, 3) @ self.local

    def _ankle_point(self, data: mujoco.MjData) -> np.ndarray:
        return self._point(data) if self.ankle is None else data.xanchor[self.ankle]

    def _lengths(self, data: mujoco.MjData) -> np.ndarray:
        """Thigh, shin, and hip to ankle, in the plane that the knee bends in."""
        hip, knee = data.xanchor[self.pivot], data.xanchor[self.knee]
        ankle = self._ankle_point(data)
        sides = [knee - hip, ankle - knee, ankle - hip]
        return np.linalg.norm(np.cross(sides, data.xaxis[self.knee]), axis=1)

    def is_straight(self, data: mujoco.MjData) -> bool:
        if not self.hangs:
            return False
        thigh, shin, across = self._lengths(data)
        return bool(across > 0.995 * (thigh + shin))

    def bent_height(self, biped: bool) -> float:
        """Where the foot is once the knee is bent. A biped's small bend needs the exact lengths."""
        if biped:
            return self._top - _BIPED_HEIGHT * self._thigh_and_shin.sum()
        return self.hip[2] - _CROUCHED_HEIGHT * self.length

    def bend_knee(self, data: mujoco.MjData, forward: bool) -> None:
        """A straight knee could go either way: follow its range, or the bend that it has."""
        joint = self.model.joint(self.knee)
        rest = joint.qpos0[0]
        if joint.limited[0] and abs(joint.range.mean() - rest) > 0.2:
            sign = np.sign(joint.range.mean() - rest)
        elif abs(self.folding) > 0.01 * self.length**2:
            sign = np.sign(self.folding)
        else:
            sign = 1 if (self.axis[1] > 0) == forward else -1
        if abs(data.joint(self.knee).qpos[0] - rest) < 0.4:
            data.joint(self.knee).qpos = rest + 0.4 * sign
        self._place(data)

    def step_to(self, data: mujoco.MjData, target: np.ndarray) -> float:
        """One step of damped least squares, within the joints' ranges. Returns the error."""
        model, jacobian = self.model, np.zeros((6, self.model.nv))
        turn, point = data.xmat[self.foot].reshape(3, 3), self._point(data)
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, self.foot)
        for follower, (leader, curve) in reversed(self.mimics.items()):
            column = jacobian[:, model.jnt_dofadr[follower]]
            slope = curve.deriv()(data.joint(leader).qpos[0])
            jacobian[:, model.jnt_dofadr[leader]] += slope * column
            column[:] = 0
        error = np.concatenate([target - point, np.cross(turn.T, self.turn.T).sum(axis=0) / 2])
        weights = np.repeat([1 / self.length, 0.5 * self.flat], 3)
        rows = weights[:, None] * jacobian[:, model.jnt_dofadr[self.joints]]
        step = rows.T @ np.linalg.solve(rows @ rows.T + 1e-3 * np.eye(6), weights * error)
        at = model.jnt_qposadr[self.joints]
        low, high = model.jnt_range[self.joints].T
        margin = 0.02 * np.minimum(high - low, 2 * np.pi)
        moved = data.qpos[at] + np.clip(step, -0.2, 0.2)
        within = np.clip(moved, low + margin, high - margin)
        data.qpos[at] = np.where(model.jnt_limited[self.joints], within, moved)
        self._place(data)
        return float(np.linalg.norm(weights * error))

    def _place(self, data: mujoco.MjData) -> None:
        for follower, (leader, curve) in self.mimics.items():
            data.joint(follower).qpos = curve(data.joint(leader).qpos[0])
        place(self.model, data)


def _far_end(model: mujoco.MjModel, data: mujoco.MjData, foot: int) -> np.ndarray:
    """The middle of a foot's geoms or, where one long geom is both shin and foot, its lower end."""
    geoms = solid_geoms(model, [foot])
    if not len(geoms):
        return data.xpos[foot].copy()
    centre = data.geom_xpos[geoms].mean(axis=0)
    if len(geoms) == 1:
        half = model.geom_aabb[geoms[0], 3:]
        along = data.geom_xmat[geoms[0]].reshape(3, 3)[:, half.argmax()] * np.ptp(half)
        if abs(along[2]) > 0.7 * np.ptp(half):
            return centre - along * np.sign(along[2])
    return centre
