"""The robot, its ghost and its surroundings, in a viser scene. Nodes are named by numbers."""

import copy
from collections import defaultdict
from functools import cache
from typing import Any

import mujoco
import numpy as np
import trimesh

from gpusim.backends.parameters import MOCAP
from gpusim.physics.rays.meshes import MESHES, vertices_and_faces
from gpusim.render.filming.film import GHOST_COLOUR, GHOST_OPACITY, TARGET_COLOUR, TARGET_SIZE
from gpusim.render.filming.shots import Outline, SceneExtras
from gpusim.render.view import shown_colour, shown_geoms
from gpusim.viewer.playback import Playback

Mesh = tuple[np.ndarray, np.ndarray]  # vertices and faces
_Geom = mujoco.mjtGeom
_TERRAIN_COLOURS = [(150, 160, 175), (120, 130, 147)]
_CHECK = 0.5  # m: the side of a square of the terrain's pattern
_TERRAIN_REACH = 12.0  # m around the robot: a whole map is millions of triangles
_SETTLING = 0.05  # the share of a change of height that the view takes up in a frame


class BrowserScene:
    """The world is shifted so that the robot stays in the middle, wherever the user looks from."""

    def __init__(self, server: Any, playback: Playback) -> None:
        self._nominal, qpos, ghost = (
            playback.env.sim.model,
            playback.qpos,
            playback.ghost is not None,
        )
        model = copy.copy(self._nominal)  # which takes on the env's own sizes and places
        model.geom_sameframe[:] = 0  # or MuJoCo would ignore a new `geom_pos`
        self._scene, self._model, self._data = server.scene, model, mujoco.MjData(model)
        self._outline = Outline(model)
        shot, self._centre = self._outline.shot(qpos, playback.extras), self._outline.base(qpos)
        self._radius, middle = shot.radius, shot.centre - self._centre
        server.initial_camera.position, server.initial_camera.look_at = middle + shot.back, middle
        self._world = self._scene.add_frame("/world", show_axes=False)
        self._targets: dict[int, Any] = {}
        self._mapped = np.full(2, np.inf)  # where the terrain was last drawn around

        geoms = np.array(shown_geoms(model), int)
        moves = model.body_weldid[model.geom_bodyid[geoms]] > 0
        self._fields = geoms[model.geom_type[geoms] == _Geom.mjGEOM_HFIELD].tolist()
        self._fixed = [geom for geom in geoms[~moves].tolist() if geom not in self._fields]
        self._moving = geoms[moves].tolist()
        self._follow(playback.extras)
        self._add_geoms()
        look = {"color": _bytes(GHOST_COLOUR), "opacity": GHOST_OPACITY, "cast_shadow": False}
        self._ghost = self._add_moving("ghost", self._outline.geoms.tolist() * ghost, **look)

    def show(self, qpos: np.ndarray, ghost: np.ndarray | None, extras: SceneExtras) -> None:
        if self._follow(extras):
            self._add_geoms()
        base = self._outline.base(qpos)
        if np.linalg.norm(base - self._centre) < self._radius:
            base[2] = self._centre[2] + (base[2] - self._centre[2]) * _SETTLING
        self._centre, self._world.position = base, -base
        self._pose(self._robot, qpos)
        if ghost is not None:
            self._pose(self._ghost, ghost)
        for k, point in enumerate(extras.targets):
            if k not in self._targets:
                size, name = TARGET_SIZE * self._radius, f"/world/target{k}"
                self._targets[k] = self._scene.add_icosphere(
                    name, size, color=_bytes(TARGET_COLOUR)
                )
            self._targets[k].position = point
        if abs(base[:2] - self._mapped).max() > _TERRAIN_REACH / 2:
            self._mapped = base[:2]
            self._add_terrain()

    def _follow(self, extras: SceneExtras) -> bool:
        """Take the env's mocap poses, sizes and places. Returns whether any shape has changed."""
        changed = False
        for name, value in extras.geometry.items():
            field = getattr(self._data if name in MOCAP else self._model, name)
            changed |= name not in MOCAP and not np.array_equal(field, value)
            field[:] = value
        return changed

    def _add_geoms(self) -> None:
        """They take the place of any earlier ones."""
        mujoco.mj_kinematics(self._model, self._data)
        self._add_fixed(self._fixed)
        self._robot = self._add_moving("robot", self._moving)

    def _pose(self, frames: dict[int, Any], qpos: np.ndarray) -> None:
        data = self._data
        data.qpos = qpos
        mujoco.mj_kinematics(self._model, data)
        for body, frame in frames.items():
            frame.position, frame.wxyz = data.xpos[body].copy(), data.xquat[body].copy()

    def _add_moving(self, name: str, geoms: list[int], **look: Any) -> dict[int, Any]:
        """Returns each body's frame."""
        model, frames = self._model, {}
        for geom in geoms:
            body = int(model.geom_bodyid[geom])
            if body not in frames:
                frames[body] = self._scene.add_frame(f"/world/{name}{body}", show_axes=False)
            self._scene.add_mesh_simple(
                f"/world/{name}{body}/{geom}",
                *_mesh(self._nominal, geom, model.geom_size[geom]),
                position=model.geom_pos[geom],
                wxyz=model.geom_quat[geom],
                **{"color": _bytes(shown_colour(model, geom))} | look,
            )
        return frames

    def _add_fixed(self, geoms: list[int]) -> None:
        """Those of one colour become one mesh, as a terrain may have thousands."""
        model, by_colour = self._model, defaultdict(list)
        for geom in geoms:
            if model.geom_type[geom] == _Geom.mjGEOM_PLANE:
                name, place = f"/world/plane{geom}", self._place(geom)
                self._scene.add_grid(name, infinite_grid=True, fade_distance=15.0, **place)
                continue
            vertices, faces = _mesh(self._nominal, geom, model.geom_size[geom])
            moved = (
                vertices @ self._data.geom_xmat[geom].reshape(3, 3).T + self._data.geom_xpos[geom]
            )
            by_colour[_bytes(shown_colour(model, geom))].append((moved, faces))
        for k, (colour, meshes) in enumerate(by_colour.items()):
            merged = trimesh.util.append_faces(*zip(*meshes, strict=True))
            self._scene.add_mesh_simple(
                f"/world/fixed{k}", *merged, color=colour, flat_shading=True
            )

    def _add_terrain(self) -> None:
        for geom in self._fields:
            around = self._mapped - self._data.geom_xpos[geom, :2]
            vertices, faces = _terrain_patch(self._model, self._model.geom_dataid[geom], around)
            squares = (vertices[faces, :2].mean(1) // _CHECK).sum(1) % 2
            look = {"flat_shading": True, **self._place(geom)}
            for k, colour in enumerate(_TERRAIN_COLOURS):
                name, own = f"/world/map{geom}_{k}", faces[squares == k]
                self._scene.add_mesh_simple(name, vertices, own, color=colour, **look)

    def _place(self, geom: int) -> dict[str, np.ndarray]:
        quat = np.zeros(4)
        mujoco.mju_mat2Quat(quat, self._data.geom_xmat[geom])
        return {"position": self._data.geom_xpos[geom].copy(), "wxyz": quat}


def _bytes(colour: tuple[float, ...]) -> tuple[int, ...]:
    return tuple(round(255 * share) for share in colour)


@cache
def _cube() -> Mesh:
    cube = trimesh.creation.box([2, 2, 2])
    cube.unmerge_vertices()  # for sharp edges
    return np.array(cube.vertices), np.array(cube.faces)


def _mesh(model: mujoco.MjModel, geom: int, size: np.ndarray) -> Mesh:
    if (kind := model.geom_type[geom]) in MESHES:
        vertices, faces = vertices_and_faces(model, model.geom_dataid[geom])
        return vertices * (size.max() / model.geom_size[geom].max()), faces
    if kind == _Geom.mjGEOM_BOX:
        return _cube()[0] * size, _cube()[1]
    if kind == _Geom.mjGEOM_CAPSULE:
        shape = trimesh.creation.capsule(2 * size[1], size[0], [12, 12])
    elif kind == _Geom.mjGEOM_CYLINDER:
        shape = trimesh.creation.cylinder(size[0], 2 * size[1])
        shape.unmerge_vertices()
    else:
        shape = trimesh.creation.icosphere(2)
        shape.apply_scale(size[0] if kind == _Geom.mjGEOM_SPHERE else size)
    return shape.vertices, shape.faces


def _terrain_patch(model: mujoco.MjModel, index: int, centre: np.ndarray) -> Mesh:
    field = model.hfield(index)
    y, x = (np.linspace(-h, h, n) for h, n in zip(field.size[1::-1], field.data.shape, strict=True))
    rows, columns = abs(y - centre[1]) <= _TERRAIN_REACH, abs(x - centre[0]) <= _TERRAIN_REACH
    z = field.data[np.ix_(rows, columns)] * field.size[2]
    vertices = np.stack([*np.meshgrid(x[columns], y[rows]), z], axis=-1).reshape(-1, 3)
    first, width = np.arange(z.size).reshape(z.shape)[:-1, :-1].reshape(-1, 1), z.shape[1]
    return vertices, (first + np.array([0, 1, width + 1, 0, width + 1, width])).reshape(-1, 3)
