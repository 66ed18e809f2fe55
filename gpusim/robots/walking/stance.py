"""A standing pose with bent knees, for a robot whose file has none."""

import mujoco
import numpy as np

from gpusim.physics.model import HINGE
from gpusim.robots.geometry import chain, place, posed, scalar_joints, solid_geoms
from gpusim.robots.pose import neutral_pose

# The hip's height over the foot, as a share of the leg's length.
_BIPED_HEIGHT, _CROUCHED_HEIGHT = 0.96, 0.75


def standing_pose(model: mujoco.MjModel, feet: list[int]) -> dict[str, float]:
    """Draw each foot straight up from where it hangs. Legs that sprawl are left as they are."""
    hanging, data = posed(model, {}), posed(model, neutral_pose(model))
    base, biped = model.jnt_bodyid[0], len(feet) <= 2
    chains = [chain(model, foot) for foot in feet]
    shared = set.intersection(*map(set, chains)) if len(feet) > 1 else set()
    legs = [_Leg(model, hanging, foot, shared) for foot in feet]
    if all(leg.hangs for leg in legs):
        share = _BIPED_HEIGHT if biped else _CROUCHED_HEIGHT
        height = max(max(leg.start[2], leg.hip[2] - share * leg.length) for leg in legs)
        for leg in legs:
            leg.bend_knee(data, forward=biped)
        shift, most = np.zeros(3), 0.15 * legs[0].length
        for _ in range(60):
            miss = max(leg.step_to(data, np.r_[leg.start[:2], height] + shift) for leg in legs)
            if biped:  # bring the feet under the centre of mass
                support = data.geom_xpos[solid_geoms(model, feet)].mean(axis=0)
                shift[0] += 0.2 * (data.subtree_com[base, 0] - support[0])
                shift = shift.clip(-most, most)
        if miss > 0.05:  # the joints' ranges don't allow it
            data = posed(model, neutral_pose(model))
    return {name: round(data.joint(name).qpos.item(), 3) + 0.0 for name in scalar_joints(model)}


class _Leg:
    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, foot: int, shared: set[int]):
        self.model, self.foot = model, foot
        joints = [j for j in chain(model, foot) if j not in shared and model.jnt_type[j] == HINGE]
        self.joints = joints
        self.hangs = False
        if len(joints) < 2:
            return
        anchors, self.hip = data.xanchor[joints], data.xanchor[joints[0]].copy()
        end = _far_end(model, data, foot)
        # A foot close to its joint is a sole below an ankle, and must stay level.
        self.flat = np.linalg.norm(end - anchors[-1]) < 0.3 * np.linalg.norm(end - self.hip)
        self.start = anchors[-1].copy() if self.flat else end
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
        place(self.model, data)

    def step_to(self, data: mujoco.MjData, target: np.ndarray) -> float:
        """One step of damped least squares, within the joints' ranges. Returns the error."""
        model, jacobian = self.model, np.zeros((6, self.model.nv))
        turn = data.xmat[self.foot].reshape(3, 3)
        point = data.xpos[self.foot] + turn @ self.local
        mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], point, self.foot)
        error = np.concatenate([target - point, np.cross(turn.T, self.turn.T).sum(axis=0) / 2])
        weights = np.repeat([1 / self.length, 0.5 * self.flat], 3)
        rows = weights[:, None] * jacobian[:, model.jnt_dofadr[self.joints]]
        step = rows.T @ np.linalg.solve(rows @ rows.T + 1e-3 * np.eye(6), weights * error)
        at = model.jnt_qposadr[self.joints]
        low, high = model.jnt_range[self.joints].T
        moved, margin = data.qpos[at] + np.clip(step, -0.2, 0.2), 0.02 * (high - low)
        within = np.clip(moved, low + margin, high - margin)
        data.qpos[at] = np.where(model.jnt_limited[self.joints], within, moved)
        place(model, data)
        return float(np.linalg.norm(weights * error))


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
