"""Pictures of poses by ray casting, which needs no OpenGL and no display."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from gpusim.errors import GpusimError

_SKY = np.array([0.93, 0.95, 0.98])
_TILES = np.array([[0.80, 0.82, 0.85], [0.87, 0.88, 0.90]])
_TO_LIGHT = np.array([0.35, -0.35, 0.87])
_AZIMUTH, _ELEVATION = math.radians(-60), math.radians(14)  # of the camera, from the robot's nose
_DISTANCE = 3.4  # in radii of the robot


def draw(
    model: mujoco.MjModel,
    qpos_list: Iterable[ArrayLike],
    path: str | os.PathLike[str],
    titles: Sequence[str] | None = None,
) -> None:
    """Save a PNG with a tile for each pose. The camera follows the robot, at one scale."""
    from matplotlib.figure import Figure  # slow to import

    poses = [np.asarray(qpos, float) for qpos in qpos_list]
    if not poses or any(pose.shape != (model.nq,) for pose in poses):
        raise GpusimError(f"draw needs one or more poses, each of shape ({model.nq},).")
    if titles is not None and len(titles) != len(poses):
        raise GpusimError(f"draw got {len(titles)} titles for {len(poses)} poses.")
    columns = min(len(poses), 4)
    rows = math.ceil(len(poses) / columns)
    pixels = 480 if len(poses) <= 2 else 300
    figure = Figure(figsize=(columns * pixels / 100, rows * pixels / 100), dpi=100)
    camera = Camera(model, pixels * 3 // 2)  # shrinking it smooths the edges
    for i, pose in enumerate(poses):
        row, column = divmod(i, columns)
        axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, 1 / rows))
        axes.set_axis_off()
        axes.imshow(camera.shoot(pose))
        if titles is not None:
            axes.text(0.03, 0.97, titles[i], transform=axes.transAxes, va="top", parse_math=False)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, format="png")


def shown_groups(model: mujoco.MjModel) -> np.ndarray:
    """1 for each geom group to draw. Those from 3 on are hidden, unless they are all that moves."""
    groups = np.ones(6, np.uint8)
    if (model.geom_group[model.body_weldid[model.geom_bodyid] > 0] < 3).any():
        groups[3:] = 0
    return groups


class Camera:
    """Looks at the robot from its front right. With `steady_from`, a first pose, it keeps that
    direction and follows the base alone, so that a film doesn't shake with the legs."""

    def __init__(
        self, model: mujoco.MjModel, pixels: int, steady_from: np.ndarray | None = None
    ) -> None:
        self.model, self.data, self.pixels = model, mujoco.MjData(model), pixels
        self.moves = model.body_weldid[model.geom_bodyid] > 0
        self.groups = shown_groups(model)
        has_material = model.geom_matid >= 0
        self.colours = model.geom_rgba[:, :3].astype(float)
        self.colours[has_material] = model.mat_rgba[model.geom_matid[has_material], :3]
        self.radius = 0.0
        self._held: tuple[np.ndarray, float] | None = None
        if steady_from is not None:
            self._pose(steady_from)
            centre, heading = self._frame()
            self._held = centre - steady_from[:3], heading
            self.radius *= 1.2

    def _pose(self, qpos: np.ndarray) -> None:
        self.data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    def shoot(self, qpos: np.ndarray) -> np.ndarray:
        if not np.isfinite(qpos).all():
            return np.tile(_SKY, (self.pixels, self.pixels, 1))
        self._pose(qpos)
        centre, heading = self._frame()
        eye, rays = self._rays(centre, heading)
        geom, distance, normal = self._cast(eye, rays)
        hit = geom >= 0
        geom, normal = geom[hit], normal[hit]
        points = eye + rays[hit] * distance[hit, None]

        colour = self.colours[geom]
        tile = np.floor(points[:, :2] / 0.25).sum(axis=1).astype(int) % 2
        colour = np.where(self.moves[geom, None], 0.1 + 0.9 * colour, _TILES[tile])
        away = np.linalg.norm(points - centre, axis=1) / self.radius
        sun = np.clip(normal @ _TO_LIGHT, 0, 1)
        sun[away < 3] *= self._lit(points[away < 3], centre)
        facing = np.abs((normal * rays[hit]).sum(axis=1))
        shade = np.where(self.moves[geom], 0.35 + 0.45 * sun + 0.35 * facing, 0.68 + 0.37 * sun)
        haze = np.clip(away / 10 - 0.2, 0, 1)[:, None]
        image = np.tile(_SKY, (len(rays), 1))
        image[hit] = (1 - haze) * colour * shade[:, None] + haze * _SKY
        return image.clip(0, 1).reshape(self.pixels, self.pixels, 3)

    def _frame(self) -> tuple[np.ndarray, float]:
        """The middle of the robot, and its heading. The first pose sets the scale."""
        if self._held is not None:
            return self.data.qpos[:3] + self._held[0], self._held[1]
        shown = self.moves if self.moves.any() else slice(None)
        at, reach = self.data.geom_xpos[shown], self.model.geom_rbound[shown]
        centre = (at.min(axis=0) + at.max(axis=0)) / 2
        self.radius = self.radius or (np.linalg.norm(at - centre, axis=1) + reach).max()
        nose = self.data.xmat[self.model.jnt_bodyid[0]].reshape(3, 3)[:, 0]
        return centre, math.atan2(nose[1], nose[0])

    def _rays(self, centre: np.ndarray, heading: float) -> tuple[np.ndarray, np.ndarray]:
        azimuth, flat = _AZIMUTH + heading, math.cos(_ELEVATION)
        back = np.array([flat * math.cos(azimuth), flat * math.sin(azimuth), math.sin(_ELEVATION)])
        right = np.array([-math.sin(azimuth), math.cos(azimuth), 0])
        steps = np.linspace(-1, 1, self.pixels) * 1.2 / _DISTANCE
        rays = steps[None, :, None] * right - steps[:, None, None] * np.cross(back, right) - back
        rays = rays.reshape(-1, 3)
        return centre + back * _DISTANCE * self.radius, rays / np.linalg.norm(rays, axis=1)[:, None]

    def _lit(self, points: np.ndarray, centre: np.ndarray) -> np.ndarray:
        lamp = centre + _TO_LIGHT * 20 * self.radius
        length = np.linalg.norm(points - lamp, axis=1)
        geom, distance, _ = self._cast(lamp, (points - lamp) / length[:, None])
        return (geom < 0) | (distance > length - 0.01 * self.radius)

    def _cast(self, start: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The geom that each ray hits, or -1, with the distance and the normal."""
        count = len(rays)
        geom, distance, normal = np.zeros(count, np.int32), np.zeros(count), np.zeros(3 * count)
        mujoco.mj_multiRay(
            self.model, self.data, start, rays.ravel(), self.groups, True, -1,
            geom, distance, normal, count, mujoco.mjMAXVAL,
        )  # fmt: skip
        return geom, distance, normal.reshape(-1, 3)
