"""The cameras of an FPS point: the task's own, changed as asked, or one that follows the robot."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import mujoco
import numpy as np

from gpusim.backends.devices import synchronize
from gpusim.benchmarks.timer import ready, seconds
from gpusim.config.camera import CameraConfig, Output
from gpusim.config.task import TaskSpec
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, unknown
from gpusim.render.camera import Camera, Frames
from gpusim.render.factory import make_camera
from gpusim.reports import Row

Renderer = Literal["fused", "mjwarp"]
_OUTPUTS: dict[str, list[Output]] = {
    "none": [],
    "rgb": ["rgb"],
    "depth": ["depth"],
    "rgbd": ["rgb", "depth"],
}
_ALIASES = {"off": "none", "false": "none", "on": "rgb", "true": "rgb"}  # YAML reads off as False
_SHOWN = 8  # envs on the contact sheet


@dataclass(frozen=True)
class Look:
    """What to render. None keeps the task's setting."""

    render: str | None = None
    size: tuple[int, int] | None = None
    renderer: Renderer | None = None

    @staticmethod
    def parse(render: str | bool | None, size: str | None, renderer: Renderer | None) -> "Look":
        name = None if render is None else _ALIASES.get(str(render).lower(), str(render))
        if name is not None and name not in _OUTPUTS:
            raise unknown("render", name, [*_OUTPUTS, "off", "on"])
        if name == "none":
            return Look(name)
        if size is None:
            return Look(name, None, renderer)
        if not (sides := re.fullmatch(r"([1-9]\d*)(?:x([1-9]\d*))?", size)):
            raise GpusimError(
                f"resolution must be like 64, or 64x48 with the width first: {size!r}."
            )
        return Look(name, (int(sides[1]), int(sides[2] or sides[1])), renderer)

    def settings(self) -> dict[str, Any]:
        width, height = self.size or (None, None)
        outputs = _OUTPUTS[self.render or "none"]
        given = {"outputs": outputs, "width": width, "height": height, "renderer": self.renderer}
        return {key: value for key, value in given.items() if value}


def own_cameras(task: TaskSpec) -> dict[str, CameraConfig]:
    return {name: camera for name, camera in task.cameras.items() if camera}


def with_look(task: TaskSpec, look: Look) -> TaskSpec:
    if not task.has_scene:
        return task
    if look.render == "none" and task.kind == "cartpole_pixels":
        state: dict[str, Any] = {"policy": {"cart_state": {}}}
        return task.replace(kind="cartpole", cameras={}, observations=state)
    if look.render == "none":
        return task.replace(cameras={})
    changed = {name: c.replace(**look.settings()) for name, c in own_cameras(task).items()}
    return task.replace(cameras=dict(changed))


def follower(env: VectorEnv, look: Look, threads: int) -> Camera:
    """A camera that keeps the robot in view, from its front right."""
    if env.sim is None:
        raise GpusimError(f"{env.config.name} has no model to draw. Use render=none.")
    model = env.sim.model
    data, base = mujoco.MjData(model), model.jnt_bodyid[0]
    mujoco.mj_kinematics(model, data)
    reach = np.linalg.norm(data.geom_xpos - data.xpos[base], axis=1) + model.geom_rbound
    size = float(reach[model.body_rootid[model.geom_bodyid] == model.body_rootid[base]].max())
    return make_camera(
        env.sim,
        "follower",
        threads=threads,
        body=model.body(base).name,
        follow=True,
        pos=[size, -1.8 * size, 0.8 * size],
        look_at=[0.0, 0.0, -0.25 * size],
        fov=50,
        **look.settings(),
    )


def describe(cameras: Sequence[CameraConfig]) -> Row:
    def joined(values: Any) -> str | None:
        return "+".join(dict.fromkeys(values)) or None

    outputs = joined(output for camera in cameras for output in camera.outputs)
    return {
        "render": "rgbd" if outputs == "rgb+depth" else outputs or "none",
        "resolution": joined(f"{camera.width}x{camera.height}" for camera in cameras),
        "renderer": joined(camera.renderer for camera in cameras),
    }


def render_share(job: Callable[[], object], cameras: Sequence[Camera], calls: int) -> float:
    """In a pass of its own, as waiting for the device around each frame would slow the timing."""
    spent: list[float] = []
    job = ready(job, calls)

    def timed(camera: Camera) -> Callable[..., Frames]:
        def render(*args: Any) -> Frames:
            synchronize(camera.device)
            started = time.perf_counter()
            frames = Camera.render(camera, *args)
            synchronize(camera.device)
            spent.append(time.perf_counter() - started)
            return frames

        return render

    for camera in cameras:
        vars(camera)["render"] = timed(camera)
    total = seconds(job, cameras[0].device, calls)
    for camera in cameras:
        del vars(camera)["render"]
    return sum(spent) / total


def sample(cameras: Sequence[Camera]) -> dict[str, np.ndarray]:
    """The newest frames of a few envs, by output, with colour as the last axis."""
    strips = {}
    for camera in cameras:
        shown = slice(None, None, max(1, camera.num_envs // _SHOWN))
        for output, channels in camera.config.planes.items():
            strip = camera.frames.image[:, channels].movedim(1, -1).squeeze(-1)
            if output == "depth" and camera.frames.depth is not None:
                strip = camera.frames.depth
            strips[f"{camera.view.name}: {output}"] = strip[shown][:_SHOWN].cpu().numpy().copy()
    return strips
