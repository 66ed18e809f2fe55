"""A live view in the browser, through viser, with a slider for each command."""

from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import import_extra
from gpusim.render.view import shown_geoms

_Geom = mujoco.mjtGeom
_GROUND_COLOUR = (105, 115, 130)
_TERRAIN_REACH = 12.0  # m around the start: a whole map is millions of triangles


class Viewer:
    """The scene is shifted so that the robot stays in the middle, wherever the user looks from."""

    def __init__(
        self,
        model: mujoco.MjModel,
        qpos: np.ndarray,
        sliders: Mapping[str, tuple[float, float]],
        host: str,
        port: int,
    ) -> None:
        viser = import_extra("viser", "play", "the live viewer")
        self._model, self._data = model, mujoco.MjData(model)
        self._server = server = viser.ViserServer(host, port, "gpusim", verbose=False)
        self.url = f"http://{host}:{server.get_port()}"
        server.gui.configure_theme(show_share_button=False, show_logo=False)
        size = 3.0 * float(model.body_pos[model.jnt_bodyid[0], 2] or 0.5)
        server.initial_camera.position = (size, -1.5 * size, 0.7 * size)
        server.initial_camera.look_at = (0.0, 0.0, 0.0)
        self._sliders = [
            server.gui.add_slider(name, low, high, 0.05, min(max(0.0, low), high))
            for name, (low, high) in sliders.items()
        ]
        self._status = server.gui.add_markdown("")
        self._world = server.scene.add_frame("/world", show_axes=False)
        self._bodies = [
            server.scene.add_frame(f"/world/{body}", show_axes=False) for body in range(model.nbody)
        ]
        for geom in shown_geoms(model):
            self._add_geom(geom, qpos[:2])

    @property
    def values(self) -> list[float]:
        return [slider.value for slider in self._sliders]

    def _add_geom(self, index: int, centre: np.ndarray) -> None:
        geom, scene = self._model.geom(index), self._server.scene
        name = f"/world/{geom.bodyid[0]}/{index}"
        place = {"position": geom.pos, "wxyz": geom.quat}
        if geom.type[0] == _Geom.mjGEOM_PLANE:
            scene.add_grid(name, infinite_grid=True, fade_distance=15.0, **place)
        elif geom.type[0] == _Geom.mjGEOM_HFIELD:
            patch = _terrain_patch(self._model, geom.dataid[0], centre - geom.pos[:2])
            scene.add_mesh_simple(name, *patch, color=_GROUND_COLOUR, flat_shading=True, **place)
        else:
            rgba = self._model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba
            colour = tuple(int(255 * (0.1 + 0.9 * channel)) for channel in rgba[:3])
            scene.add_mesh_simple(name, *_mesh(self._model, geom), color=colour, **place)

    def show(self, qpos: np.ndarray, status: str) -> None:
        self._data.qpos = qpos
        mujoco.mj_kinematics(self._model, self._data)
        with self._server.atomic():
            self._world.position = -qpos[:3]
            for frame, pos, quat in zip(
                self._bodies, self._data.xpos, self._data.xquat, strict=True
            ):
                frame.position, frame.wxyz = pos.copy(), quat.copy()
            self._status.content = status

    def close(self) -> None:
        self._server.stop()


def _mesh(model: mujoco.MjModel, geom: Any) -> tuple[np.ndarray, np.ndarray]:
    shapes = import_extra("trimesh.creation", "play", "the live viewer")
    kind, size = geom.type[0], geom.size
    if kind in (_Geom.mjGEOM_MESH, _Geom.mjGEOM_SDF):
        mesh = model.mesh(geom.dataid[0])
        vertices = model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]]
        return vertices, model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
    if kind == _Geom.mjGEOM_BOX:
        shape = shapes.box(2 * size)
        shape.unmerge_vertices()  # for sharp edges
    elif kind == _Geom.mjGEOM_CAPSULE:
        shape = shapes.capsule(2 * size[1], size[0], [12, 12])
    elif kind == _Geom.mjGEOM_CYLINDER:
        shape = shapes.cylinder(size[0], 2 * size[1])
    else:
        shape = shapes.icosphere(2).apply_scale(size[0] if kind == _Geom.mjGEOM_SPHERE else size)
    return shape.vertices, shape.faces


def _terrain_patch(
    model: mujoco.MjModel, index: int, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    field = model.hfield(index)
    y, x = (np.linspace(-h, h, n) for h, n in zip(field.size[1::-1], field.data.shape, strict=True))
    rows, columns = abs(y - centre[1]) <= _TERRAIN_REACH, abs(x - centre[0]) <= _TERRAIN_REACH
    z = field.data[np.ix_(rows, columns)] * field.size[2]
    vertices = np.stack([*np.meshgrid(x[columns], y[rows]), z], axis=-1).reshape(-1, 3)
    first, width = np.arange(z.size).reshape(z.shape)[:-1, :-1].reshape(-1, 1), z.shape[1]
    return vertices, (first + np.array([0, 1, width + 1, 0, width + 1, width])).reshape(-1, 3)
