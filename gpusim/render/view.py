"""A camera's settings, resolved against a model: where it sits, and which geoms it can see."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import mujoco
import numpy as np
from torch import Tensor

from gpusim.backends.simulator import Simulator
from gpusim.config import Point
from gpusim.config.camera import CameraConfig
from gpusim.errors import GpusimError, unknown
from gpusim.physics.rays.colours import DEFAULT_RGBA, rgba
from gpusim.robots.robot import COVERED_GROUP, VISUAL

SKY = (0.62, 0.75, 0.9)
_GROUND, _OBSTACLE = (1.0, 0.93, 0.8), (0.88, 0.74, 0.58)  # warm, as most robots are grey
_FOV = 60.0  # degrees


@dataclass(frozen=True)
class View:
    """As in MuJoCo, the camera looks along its -z axis, with x to the right and y up."""

    model: mujoco.MjModel
    spec: mujoco.MjSpec | None  # the model's source, where there is one
    name: str
    config: CameraConfig
    body: int
    pos: list[float]
    quat: list[float]
    fov: float
    geoms: list[int]
    free: bool = False  # each env's `camera.buffer["pose"]` takes the place of `pos` and `quat`
    level: bool = False  # it turns with its body about the vertical only
    sky: Point = SKY
    contrast: float = 0.15  # of the ground's squares
    geometry: Callable[[], dict[str, Tensor]] = dict  # a simulator's, as it is now
    varying: Mapping[str, list[int]] = field(default_factory=dict)  # the elements of those fields

    def following(self, sim: Simulator) -> "View":
        """With the sizes, places and mocap poses that each env of `sim` has."""
        return replace(self, geometry=lambda: sim.geometry, varying=sim.varying)

    @property
    def pixel_size(self) -> float:
        """At a depth of 1."""
        return 2 * math.tan(math.radians(self.fov) / 2) / self.config.height


def resolve_view(
    model: mujoco.MjModel,
    spec: mujoco.MjSpec | None,
    name: str,
    config: CameraConfig,
    others: Iterable[str] = (),
) -> View:
    """`others` are the names of cameras that `name` may be a misspelling of."""
    if config.near >= config.far:
        raise GpusimError(f"camera {name}: near must be less than far, which is {config.far:g}.")
    if not config.outputs or len(set(config.outputs)) < len(config.outputs):
        raise GpusimError(f"camera {name}: outputs must name at least one kind, and each once.")
    if config.randomized and config.renderer != "fused":
        raise GpusimError(f"camera {name}: random_colours and random_light need renderer=fused.")
    geoms = visible_geoms(model, config.groups)
    if config.renderer == "fused" and not config.visuals:
        geoms = without_urdf_visuals(model, geoms)
    if config.pos is None:
        own = _model_camera(model, name, others)
        if config.body is not None or config.follow or any(config.look_at):
            raise GpusimError(f"camera {name} needs `pos`, to go with its body, follow or look_at.")
        mount = int(own.bodyid[0]), own.pos.tolist(), own.quat.tolist()
        return View(model, spec, name, config, *mount, config.fov or float(own.fovy[0]), geoms)
    bodies = [model.body(body).name for body in range(model.nbody)]
    if config.body is not None and config.body not in bodies:
        raise unknown(f"body for camera {name}:", config.body, filter(None, bodies))
    back = np.subtract(config.pos, config.look_at)
    if not back.any():
        raise GpusimError(f"camera {name}: look_at must differ from pos.")
    body = bodies.index(config.body) if config.body is not None else 0
    return View(
        model, spec, name, config, body, list(config.pos), upright(back), config.fov or _FOV, geoms
    )


def visible_geoms(model: mujoco.MjModel, groups: list[int]) -> list[int]:
    chosen = np.flatnonzero(np.isin(model.geom_group.clip(0, 5), groups)).tolist()
    return [geom for geom in chosen if rgba(model, geom)[3] > 0]


def shown_geoms(model: mujoco.MjModel) -> list[int]:
    """For people. Groups from 3 on are hidden, unless they are all that moves."""
    usual = visible_geoms(model, [0, 1, 2])
    moves = model.body_weldid[model.geom_bodyid[usual]].any()
    return usual if moves else visible_geoms(model, list(range(6)))


def shown_colour(model: mujoco.MjModel, geom: int) -> Point:
    """For people. The ground is pale, and a black robot is a little grey, so that shapes show."""
    kind = mujoco.mjtGeom(model.geom_type[geom])  # `in` doesn't match a NumPy integer to an enum
    if kind in (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD):
        return _GROUND
    colour = rgba(model, geom)
    if tuple(colour) == DEFAULT_RGBA and not model.body_weldid[model.geom_bodyid[geom]]:
        return _OBSTACLE
    red, green, blue = (0.15 + 0.85 * share for share in colour[:3])
    return red, green, blue


def without_urdf_visuals(model: mujoco.MjModel, geoms: list[int]) -> list[int]:
    """With the collision shapes that they stand for in their place."""
    visuals = [geom for geom in geoms if model.geom(geom).name.startswith(VISUAL)]
    robot = np.isin(model.body_rootid, model.body_rootid[model.geom_bodyid[visuals]])
    covered = np.flatnonzero((model.geom_group == COVERED_GROUP) & robot[model.geom_bodyid])
    return sorted({*geoms, *covered.tolist()} - set(visuals))


def _model_camera(model: mujoco.MjModel, name: str, others: Iterable[str]) -> Any:
    names = [model.camera(camera).name for camera in range(model.ncam)]
    if name not in names:
        error = unknown("camera", name, filter(None, [*names, *others]))
        raise GpusimError(f"{error} To add a camera, give it `pos` and `look_at`.")
    own = model.camera(name)
    pinhole = not model.cam_projection[own.id] and not model.cam_sensorsize[own.id].any()
    if own.mode[0] != mujoco.mjtCamLight.mjCAMLIGHT_FIXED or not pinhole:
        raise GpusimError(
            f'the model\'s camera {name} must have mode="fixed" and a plain `fovy`. Give it `body`,'
            " `pos` and `look_at` in its place; follow=true makes it track the body."
        )
    return own


def upright(back: np.ndarray) -> list[float]:
    """The orientation with z along `back` and a level x. Seen from above, x points up the image."""
    z = back / np.linalg.norm(back)
    x = np.cross([0.0, 0.0, 1.0] if z[:2].any() else [1.0, 0.0, 0.0], z)
    x /= np.linalg.norm(x)
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, np.column_stack([x, np.cross(z, x), z]).ravel())
    return quat.tolist()
