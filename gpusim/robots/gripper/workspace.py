"""Where an arm can pick things up from above, and a pose from which to begin."""

import copy
from itertools import product

import mujoco
import numpy as np
from mujoco import minimize

from gpusim.errors import GpusimError
from gpusim.robots.geometry import at_qpos, solid_geoms
from gpusim.robots.robot import Gripper, Robot

LOWEST_TARGET = 0.12  # m by which an object is to be raised, at least

# All are shares of the arm's length.
_DISTANCES = (0.45, 0.55, 0.35, 0.65, 0.75)  # of the workspace's middle from the base
_DEPTH, _WIDTH, _HEIGHT = 0.2, 0.3, 0.15  # the last is above the lowest target
_HOVER = (0.2, 0.15, 0.1)  # of the grasp point above an object, at the start
_MISS = 0.005

_TILT = 0.1  # rad from straight down
_STARTS = 8
_DOWN = np.array([0.0, 0.0, -1.0])


class Reach:
    """Inverse kinematics for the robot's tip, whose z axis points out of the open gripper."""

    def __init__(self, robot: Robot, gripper: Gripper) -> None:
        model = self._model = copy.copy(robot.model)
        self._robot, self._data = robot, at_qpos(model, robot.qpos)
        self._tip, self._half = self._data.site(robot.tip), sum(gripper.gaps) / 4
        self._joints = [joint for joint in gripper.arm if joint in robot.joints]
        self.columns = model.jnt_qposadr[self._joints]
        self._default = robot.qpos[self.columns]
        turn = self._default + np.array([[-np.pi], [np.pi]])
        self._limits = np.where(
            model.jnt_limited[self._joints], model.jnt_range[self._joints].T, turn
        )
        is_wide = np.ptp(self._limits, axis=0) > 6.2  # a full turn has no middle
        self._rest = np.where(is_wide, self._default, self._limits.mean(axis=0))
        self._span = np.ptp(self._limits, axis=0).clip(max=2 * np.pi)
        self._base, self._ahead = self._data.xanchor[gripper.arm[0]].copy(), self._tip.xpos.copy()
        self.length = robot.length
        self._resting = self._contacts()

    def find_workspace(self) -> np.ndarray:
        """(2, 3): the corners of the largest box tried, with its bottom on the table."""
        offset = (self._ahead - self._base)[:2] + np.array([0.1 * self.length, 0])  # x breaks a tie
        headings = sorted(np.r_[np.eye(2), -np.eye(2)], key=lambda heading: -heading @ offset)
        for heading, scale, distance in product(headings, (1.0, 0.6, 0.3), _DISTANCES):
            middle = self._base[:2] + distance * self.length * heading
            half = scale * self.length / 2 * np.where(heading, _DEPTH, _WIDTH)
            table = self._table(middle)
            top = table + self._half + LOWEST_TARGET + scale * _HEIGHT * self.length
            box = np.array([[*(middle - half), table], [*(middle + half), top]]).round(3)
            if (pose := self._hover(box)) is not None and self._covers(box, pose):
                return box
        raise GpusimError(
            f"{self._robot.settings.source} can't point its gripper down at the table and also"
            f" raise it {LOWEST_TARGET} m. Set task.robot.workspace=[[X,Y,Z],[X,Y,Z]] to the low"
            " and the high corner of a box that it can reach."
        )

    def start_pose(self, box: np.ndarray) -> np.ndarray:
        """The arm's joints, as they are if its gripper points down just over the box already."""
        self._place(self._default)
        high = [*box[1, :2], box[0, 2] + self._half + 1.25 * _HOVER[0] * self.length]
        if ((box[0] <= self._tip.xpos) & (self._tip.xpos <= high)).all() and self._tilt() < _TILT:
            return self._default
        if (pose := self._hover(box)) is None:
            raise GpusimError(
                f"the gripper can't point down over the middle of {box.tolist()}. Move"
                " task.robot.workspace, or leave it out."
            )
        return pose

    def _table(self, place: np.ndarray) -> float:
        """The height of the first fixed thing below, seen from a little above the base."""
        model = self._model
        fixed = np.setdiff1d(np.flatnonzero(model.body_weldid == 0), self._robot.bodies).tolist()
        model.geom_group, model.geom_matid, model.geom_rgba = 1, -1, 1  # or rays skip the unseen
        model.geom_group[solid_geoms(model, fixed)] = 0
        start, groups = np.r_[place, self._base[2] + 0.1 * self.length], np.eye(6, dtype="u1")[0]
        return start[2] - mujoco.mj_ray(model, self._data, start, _DOWN, groups, True, -1, None)

    def _hover(self, box: np.ndarray) -> np.ndarray | None:
        """Of the poses over the middle of the box, one with a high elbow, far from the limits."""
        grasp = np.r_[box.mean(axis=0)[:2], box[0, 2] + self._half]
        drawn = np.random.default_rng(0).uniform(-0.4, 0.4, (_STARTS, len(self._rest)))
        starts = [self._default, *(self._rest + self._span * drawn)]
        low = [pose for start in starts if (pose := self._solve(grasp, start)) is not None]

        def strain(pose: np.ndarray) -> float:
            self._place(pose)
            height = self._data.xanchor[self._joints, 2].mean() / self.length
            return float(np.square(2 * (pose - self._rest) / self._span).mean() - height)

        for start, share in product(sorted(low, key=strain), _HOVER):
            if (pose := self._solve(grasp - share * self.length * _DOWN, start)) is not None:
                return pose
        return None

    def _covers(self, box: np.ndarray, start: np.ndarray) -> bool:
        """It must point down at the bottom corners, but may tilt to reach the top ones."""
        return all(
            self._solve(np.array([x, y, box[0, 2] + self._half]), start) is not None
            and self._solve(np.array([x, y, box[1, 2]]), start, down=False) is not None
            for x, y in product(box[:, 0], box[:, 1])
        )

    def _solve(self, point: np.ndarray, start: np.ndarray, down: bool = True) -> np.ndarray | None:
        """A pose with the tip at `point`, in which nothing new touches."""

        def residual(pose: np.ndarray) -> np.ndarray:
            self._place(pose)
            tilt = (0.3 if down else 0.02) * (self._tip.xmat[2::3] - _DOWN)
            away = 0.02 * (pose - self._rest) / self._span
            return np.concatenate([(self._tip.xpos - point) / self.length, tilt, away])

        pose, _ = minimize.least_squares(
            start.clip(*self._limits),
            lambda poses: np.array([residual(pose) for pose in poses.T]).T,
            bounds=list(self._limits),
            max_iter=25,
            xtol=1e-3,
            verbose=minimize.Verbosity.SILENT,
        )
        near = np.linalg.norm(residual(pose)[:3]) < _MISS and (not down or self._tilt() < _TILT)
        return (
            pose.round(4).clip(*self._limits)
            if near and self._contacts() <= self._resting
            else None
        )

    def _place(self, pose: np.ndarray) -> None:
        self._data.qpos[self.columns] = pose
        mujoco.mj_kinematics(self._model, self._data)

    def _tilt(self) -> float:
        return float(np.arccos(np.clip(-self._tip.xmat[8], -1, 1)))

    def _contacts(self) -> set[tuple[int, ...]]:
        """Of the robot with itself and with fixed things."""
        model, data = self._model, self._data
        mujoco.mj_collision(model, data)
        bodies = model.geom_bodyid[data.contact.geom]
        loose = np.isin(model.body_rootid[bodies], self._robot.objects).any(axis=1)
        return set(map(tuple, bodies[~loose & (data.contact.dist < 0)].tolist()))
