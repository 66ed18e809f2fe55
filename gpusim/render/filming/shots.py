"""Where a camera stands to show a robot: at its front right, and far enough to see all of it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import mujoco
import numpy as np

from gpusim.render.view import shown_geoms, upright

FOV = 30.0  # degrees
_AZIMUTH, _ELEVATION = math.radians(-60), math.radians(16)  # from the robot's nose
_DISTANCE = 1.15 / math.sin(math.radians(FOV / 2))  # in radii
_SETTLING = 0.5  # s, in which the camera takes up a change of height


@dataclass(frozen=True)
class Shot:
    qpos: np.ndarray
    centre: np.ndarray  # of the sphere that is in view
    radius: float
    heading: float
    ghost: np.ndarray | None = None  # a second pose, which is drawn see-through

    @property
    def back(self) -> np.ndarray:
        """From the centre to the camera."""
        turn, level = self.heading + _AZIMUTH, math.cos(_ELEVATION)
        direction = [level * math.cos(turn), level * math.sin(turn), math.sin(_ELEVATION)]
        return _DISTANCE * self.radius * np.array(direction)

    @property
    def camera(self) -> list[float]:
        """Its position and quaternion."""
        return [*(self.centre + self.back), *upright(self.back)]


class Outline:
    """Finds the robot, which is the tree of bodies that has the model's first joint."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model, self._data = model, mujoco.MjData(model)
        self._base = int(model.jnt_bodyid[0]) if model.njnt else 0
        shown = np.array(shown_geoms(model), int)
        own = model.body_rootid[model.geom_bodyid[shown]] == model.body_rootid[self._base]
        self.geoms = shown[own & (model.geom_rbound[shown] > 0)]

    def base(self, qpos: np.ndarray) -> np.ndarray:
        self._data.qpos = qpos
        mujoco.mj_kinematics(self._model, self._data)
        return self._data.xpos[self._base].copy()

    def corners(self, qpos: np.ndarray) -> np.ndarray:
        """(points, 3): of the boxes around its geoms."""
        base, box = self.base(qpos), self._model.geom_aabb[self.geoms, None]
        local = box[..., :3] + box[..., 3:] * (2 * np.array(list(np.ndindex(2, 2, 2))) - 1)
        turn = self._data.geom_xmat[self.geoms].reshape(-1, 3, 3)
        points = self._data.geom_xpos[self.geoms, None] + local @ turn.mT
        return points.reshape(-1, 3) if points.size else base + 0.5 * np.eye(3)

    def shot(self, qpos: np.ndarray) -> Shot:
        centre, radius = _sphere(self.corners(qpos))
        nose = self._data.xmat[self._base].reshape(3, 3)[:, 0]
        return Shot(qpos, centre, radius, math.atan2(nose[1], nose[0]))

    def beside(self, qpos: np.ndarray) -> np.ndarray:
        """A shift that puts a copy of the robot clear of it, to the left in the picture."""
        shot = self.shot(qpos)
        left = np.cross(shot.back, [0.0, 0.0, 1.0])
        left /= np.linalg.norm(left)
        return left * (np.ptp(self.corners(qpos) @ left) + 0.4 * shot.radius)


def stills(model: mujoco.MjModel, poses: Sequence[np.ndarray]) -> list[Shot]:
    """Each pose from its own front right. The first sets the scale."""
    outline = Outline(model)
    radius = outline.shot(_sound(model, poses)[0]).radius
    return [replace(outline.shot(qpos), radius=radius) for qpos in poses]


def following(
    model: mujoco.MjModel,
    poses: Sequence[np.ndarray],
    fps: float,
    ghosts: Sequence[np.ndarray] | None = None,
) -> list[Shot]:
    """The camera keeps its direction and moves with the base alone, so that it doesn't shake."""
    outline, sound = Outline(model), _sound(model, poses)
    around = [outline.corners(qpos) - outline.base(qpos) for qpos in sound[:: 1 + len(sound) // 50]]
    if ghosts is not None:
        around += [points + outline.base(ghosts[0]) - outline.base(sound[0]) for points in around]
    offset, radius = _sphere(np.concatenate(around))
    heading, shots = outline.shot(sound[0]).heading, []
    height, before = 0.0, np.full(3, np.nan)
    for k, qpos in enumerate(poses):
        base = outline.base(qpos)
        cut = not np.linalg.norm(base - before) < radius  # such as a reset
        height = base[2] if cut else height + (base[2] - height) * min(1 / (_SETTLING * fps), 1)
        ghost, before = None if ghosts is None else ghosts[k], base
        shots.append(Shot(qpos, np.array([*base[:2], height]) + offset, radius, heading, ghost))
    return shots


def _sound(model: mujoco.MjModel, poses: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [qpos for qpos in poses if np.isfinite(qpos).all()] or [model.qpos0]


def _sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, float(np.linalg.norm(points - centre, axis=1).max())
