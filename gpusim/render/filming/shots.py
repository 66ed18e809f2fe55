"""Where a camera stands to show a robot: at its front right, and far enough to see all of it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import mujoco
import numpy as np

from gpusim.backends.parameters import MOCAP
from gpusim.render.view import shown_geoms, upright

FOV = 30.0  # degrees
_AZIMUTH, _ELEVATION = math.radians(-60), math.radians(16)  # from the robot's nose
_FROM_ABOVE = math.radians(26)  # where the robot handles something, which it would hide
_NEAR = 3.0  # radii of the robot: things further from it are left out of the picture
_DISTANCE = 1.15 / math.sin(math.radians(FOV / 2))  # in radii
_SETTLING = 0.5  # s, in which the camera takes up a change of height


@dataclass(frozen=True)
class SceneExtras:
    """What an env shows at one moment, besides its `qpos`."""

    geometry: Mapping[str, np.ndarray] = field(default_factory=dict)  # its row of `sim.geometry`
    varying: Mapping[str, list[int]] = field(default_factory=dict)  # `sim.varying`
    targets: Sequence[Sequence[float]] = ()  # points in the world


@dataclass(frozen=True)
class Shot:
    qpos: np.ndarray
    centre: np.ndarray  # of the sphere that is in view
    radius: float
    heading: float
    ghost: np.ndarray | None = None  # a second pose, which is drawn see-through
    extras: SceneExtras = SceneExtras()
    elevation: float = _ELEVATION

    @property
    def back(self) -> np.ndarray:
        """From the centre to the camera."""
        turn, level = self.heading + _AZIMUTH, math.cos(self.elevation)
        direction = [level * math.cos(turn), level * math.sin(turn), math.sin(self.elevation)]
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
        self._objects = shown[~own & (model.body_weldid[model.geom_bodyid[shown]] > 0)]

    def base(self, qpos: np.ndarray) -> np.ndarray:
        self._data.qpos = qpos
        mujoco.mj_kinematics(self._model, self._data)
        return self._data.xpos[self._base].copy()

    def corners(self, qpos: np.ndarray) -> np.ndarray:
        """(points, 3): of the boxes around its geoms."""
        base, points = self.base(qpos), self._boxes(self.geoms)
        return points if points.size else base + 0.5 * np.eye(3)

    def nearby(self, qpos: np.ndarray, extras: SceneExtras) -> np.ndarray:
        """(points, 3): the objects' corners and the targets that belong in its picture."""
        for name in extras.geometry.keys() & MOCAP:
            getattr(self._data, name)[:] = extras.geometry[name]
        centre, radius = _sphere(self.corners(qpos))
        points = np.r_[self._boxes(self._objects), np.reshape(extras.targets, (-1, 3))]
        return points[np.linalg.norm(points - centre, axis=1) < _NEAR * radius]

    def _boxes(self, geoms: np.ndarray) -> np.ndarray:
        box = self._model.geom_aabb[geoms, None]
        local = box[..., :3] + box[..., 3:] * (2 * np.array(list(np.ndindex(2, 2, 2))) - 1)
        turn = self._data.geom_xmat[geoms].reshape(-1, 3, 3)
        return (self._data.geom_xpos[geoms, None] + local @ turn.mT).reshape(-1, 3)

    def shot(self, qpos: np.ndarray, extras: SceneExtras = SceneExtras()) -> Shot:
        others = self.nearby(qpos, extras)
        centre, radius = _sphere(np.r_[self.corners(qpos), others])
        elevation = _FROM_ABOVE if others.size else _ELEVATION
        nose = self._data.xmat[self._base].reshape(3, 3)[:, 0]
        return Shot(qpos, centre, radius, math.atan2(nose[1], nose[0]), None, extras, elevation)

    def beside(self, qpos: np.ndarray) -> np.ndarray:
        """A shift that puts a copy of the robot clear of it, to the left in the picture."""
        shot = self.shot(qpos)
        left = np.cross(shot.back, [0.0, 0.0, 1.0])
        left /= np.linalg.norm(left)
        return left * (np.ptp(self.corners(qpos) @ left) + 0.4 * shot.radius)


def stills(model: mujoco.MjModel, poses: Sequence[np.ndarray], extras: SceneExtras) -> list[Shot]:
    """Each pose from its own front right. The first sets the scale."""
    outline = Outline(model)
    first = outline.shot(_sound(model, poses)[0], extras)
    shots = [outline.shot(qpos, extras) for qpos in poses]
    return [replace(shot, radius=first.radius, elevation=first.elevation) for shot in shots]


def following(
    model: mujoco.MjModel,
    poses: Sequence[np.ndarray],
    fps: float,
    ghosts: Sequence[np.ndarray] | None = None,
    extras: Sequence[SceneExtras] | None = None,
) -> list[Shot]:
    """The camera keeps its direction and moves with the base alone, so that it doesn't shake."""
    outline, sound = Outline(model), _sound(model, poses)
    extras, step = extras or [SceneExtras()] * len(poses), 1 + len(sound) // 50
    around = [outline.corners(qpos) - outline.base(qpos) for qpos in sound[::step]]
    if ghosts is not None:
        around += [points + outline.base(ghosts[0]) - outline.base(sound[0]) for points in around]
    # Objects count where they start, or one that is dropped would shrink the whole video.
    around += [outline.nearby(sound[0], each) - outline.base(sound[0]) for each in extras[::step]]
    offset, radius = _sphere(np.concatenate(around))
    first, shots = replace(outline.shot(sound[0], extras[0]), radius=radius), []
    height, before = 0.0, np.full(3, np.nan)
    for k, qpos in enumerate(poses):
        base = outline.base(qpos)
        cut = not np.linalg.norm(base - before) < radius  # such as a reset
        height = base[2] if cut else height + (base[2] - height) * min(1 / (_SETTLING * fps), 1)
        ghost, before = None if ghosts is None else ghosts[k], base
        centre = np.array([*base[:2], height]) + offset
        shots.append(replace(first, qpos=qpos, centre=centre, ghost=ghost, extras=extras[k]))
    return shots


def _sound(model: mujoco.MjModel, poses: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [qpos for qpos in poses if np.isfinite(qpos).all()] or [model.qpos0]


def _sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    return centre, float(np.linalg.norm(points - centre, axis=1).max())
