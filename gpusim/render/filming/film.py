"""Pictures for people, from the fused ray caster: with meshes, shadows and smooth edges."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np
import torch
from PIL import Image

from gpusim.backends.devices import resolve_threads
from gpusim.config.camera import CameraConfig
from gpusim.errors import notice
from gpusim.render.filming.shots import FOV, Shot
from gpusim.render.fused import FusedCamera
from gpusim.render.view import View, shown_colour, shown_geoms

GHOST_COLOUR, GHOST_OPACITY = (0.1, 0.75, 0.45), 0.55
TARGET_COLOUR, TARGET_SIZE = (0.1, 0.75, 0.3), 0.03  # its radius, over that of the view
_SKY = (0.9, 0.93, 0.97)
_CONTRAST = 0.05
_SAMPLES = 2  # rays along each side of a pixel
_RANGE = 24  # radii of the robot, at least
_MOST_THREADS = 8  # each holds a frame


class Film:
    def __init__(
        self, model: mujoco.MjModel, first: Shot, pixels: int, threads: int | None = None
    ) -> None:
        if model.nflex:
            notice("pictures and videos leave out the model's flexes.")
        far = 2.0 ** math.ceil(math.log2(_RANGE * first.radius))  # rounded, as it is compiled in
        side, geoms = _SAMPLES * pixels, shown_geoms(model)
        config = CameraConfig(width=side, height=side, near=far / 4096, far=far, shadows=True)
        config = config.replace(outputs=["rgb", "depth", "segmentation"])
        self._moves = np.append(model.body_weldid[model.geom_bodyid] > 0, False)  # -1 is the sky
        view = View(_repainted(model), None, "of the video", config, 0, [], [], FOV, geoms)
        threads, fields = min(resolve_threads(threads), _MOST_THREADS), first.extras.geometry
        self._geometry = {name: torch.zeros(threads, *x.shape) for name, x in fields.items()}
        view = replace(view, geometry=self._geometry.copy, varying=first.extras.varying)
        view = replace(view, free=True, sky=_SKY, contrast=_CONTRAST)
        self._camera = FusedCamera(view, threads, torch.device("cpu"), threads)

    def frames(self, shots: Sequence[Shot]) -> Iterator[np.ndarray]:
        """uint8 (height, width, 3) for each."""
        size = self._camera.num_envs
        for first in range(0, len(shots), size):
            batch = shots[first : first + size]
            self._camera.buffer["pose"][: len(batch)] = torch.tensor([s.camera for s in batch])
            for name, field in self._geometry.items():
                field.numpy()[: len(batch)] = [shot.extras.geometry[name] for shot in batch]
            rgb, depth, _ = self._draw([shot.qpos for shot in batch])
            if ghosts := [shot.ghost for shot in batch if shot.ghost is not None]:
                rgb = self._with_ghosts(rgb.copy(), depth.copy(), ghosts)
            for shot, planes in zip(batch, rgb, strict=True):
                for target in shot.extras.targets:
                    _mark(planes, shot, np.array(target))
                smooth = (Image.fromarray(plane).reduce(_SAMPLES) for plane in planes)
                yield np.dstack([np.asarray(plane) for plane in smooth])

    def _draw(self, poses: list[np.ndarray]) -> list[np.ndarray]:
        camera, count = self._camera, len(poses)
        qpos = np.pad(poses, [(0, camera.num_envs - count), (0, 0)])
        frames = camera.render(qpos, np.arange(camera.num_envs) < count)
        outputs = (frames.rgb, frames.depth, frames.segmentation)
        return [np.asarray(output)[:count] for output in outputs]

    def _with_ghosts(
        self, rgb: np.ndarray, depth: np.ndarray, ghosts: list[np.ndarray]
    ) -> np.ndarray:
        lit, distance, geom = self._draw(ghosts)
        frame, row, column = np.nonzero(self._moves[geom] & (distance < depth))
        at = frame, slice(None), row, column
        tinted = (128 + lit[at].mean(axis=1, keepdims=True) / 2) * GHOST_COLOUR
        rgb[at] = rgb[at] + (tinted - rgb[at]) * GHOST_OPACITY
        return rgb


def _mark(planes: np.ndarray, shot: Shot, target: np.ndarray) -> None:
    """A disc over all else, so that it shows when the object has been brought there."""
    axes, side = np.zeros(9), planes.shape[1]
    mujoco.mju_quat2Mat(axes, shot.camera[3:])
    x, y, z = (target - shot.camera[:3]) @ axes.reshape(3, 3)
    if z < 0:
        scale = side / 2 / math.tan(math.radians(FOV / 2)) / -z  # pixels per metre
        row, column = np.ogrid[:side, :side]
        away = np.hypot(column + 0.5 - side / 2 - x * scale, row + 0.5 - side / 2 + y * scale)
        disc = away < TARGET_SIZE * shot.radius * scale
        planes[:, disc] = 0.25 * planes[:, disc] + 0.75 * 255 * np.array(TARGET_COLOUR)[:, None]


def _repainted(original: mujoco.MjModel) -> mujoco.MjModel:
    model = copy.copy(original)
    model.geom_matid[:] = -1
    for geom in range(model.ngeom):
        model.geom_rgba[geom, :3] = shown_colour(original, geom)
    return model
