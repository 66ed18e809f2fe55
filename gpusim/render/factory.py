"""Making a camera."""

from typing import Any

from gpusim.backends.devices import resolve_threads
from gpusim.backends.simulator import Simulator
from gpusim.config import build
from gpusim.config.camera import CameraConfig
from gpusim.errors import import_extra
from gpusim.render.camera import Camera, require_image_memory
from gpusim.render.view import View, resolve_view


def make_camera(
    sim: Simulator, name: str = "main", *, threads: int | None = None, **settings: Any
) -> Camera:
    """A camera in each env of `sim`, on its device: `camera.render(sim.qpos)` gives the frames.

    `settings` are a camera's keys, as in a task. Without `pos`, `name` is a camera of the model.
    """
    view = resolve_view(sim.model, sim.spec, name, build(CameraConfig, settings)).following(sim)
    kind = camera_class(view)
    require_image_memory([view], sim.num_envs, kind.bytes_per_env(view), sim.device)
    return kind(view, sim.num_envs, sim.device, resolve_threads(threads))


def camera_class(view: View) -> type[Camera]:
    if view.config.renderer == "mjwarp":
        import_extra("mujoco_warp", "mjwarp", "renderer=mjwarp")
        from gpusim.render.mjwarp import MjwarpCamera

        return MjwarpCamera
    from gpusim.render.fused import FusedCamera

    return FusedCamera
