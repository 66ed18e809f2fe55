"""The objects that a task puts beside its robot: plain shapes, meshes and MJCF files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from gpusim.config.task import ObjectConfig
from gpusim.errors import GpusimError, notice_once
from gpusim.files import folder_name, write_bytes
from gpusim.robots.formats.meshes import CONVERTED, read_surface
from gpusim.robots.freeze import SUFFIX, read_spec, write_spec
from gpusim.robots.geometry import at_pose, lowest, solid_geoms
from gpusim.robots.robot import Robot

_MESHES = (".stl", ".obj", *CONVERTED)
DENSITY = 600.0  # kg/m^3, as of wood
_LARGEST = 5.0  # m; a larger mesh is taken to be in millimetres


def add_objects(
    spec: mujoco.MjSpec, robot: Robot, objects: Mapping[str, ObjectConfig], floor: float
) -> np.ndarray:
    """Each gets a free joint, after the robot's joints. Returns the scene's default `qpos`."""
    if not objects:
        return robot.qpos
    for name, given in objects.items():
        with _blaming(name, given):
            own = _spec(name, given)
            [body] = own.worldbody.bodies
            if not body.joints:
                body.add_freejoint()
            body.pos = given.pos or (0, 0, 0)
            if not is_model(given):
                _set_surface(body.geoms[0], given, robot.model)
                body.pos = given.pos or (0, 0, floor - bounds(name, given)[0, 2])
            attached = spec.worldbody.add_frame().attach_body(body, f"{name}/", "")
            attached.name = name
            model = spec.compile()
    return np.concatenate([robot.qpos, model.qpos0[len(robot.qpos) :]])


def bounds(name: str, given: ObjectConfig) -> np.ndarray:
    """(2, 3): the low and the high corner of the box around an object, from its origin."""
    with _blaming(name, given):
        return body_bounds(_spec(name, given).compile(), 1)


def own_mass(name: str, given: ObjectConfig) -> float:
    with _blaming(name, given):
        return float(_spec(name, given).compile().body_subtreemass[1])


def body_bounds(model: mujoco.MjModel, root: int) -> np.ndarray:
    """`bounds`, of a body of the world and all that is on it, as the model places them."""
    data = at_pose(model, {})
    if not len(geoms := solid_geoms(model, np.flatnonzero(model.body_rootid == root))):
        raise GpusimError("it has no geom that collides")
    corners = [[s * lowest(model, data, geoms, s * axis) for axis in np.eye(3)] for s in (1, -1)]
    return np.array(corners) - data.xpos[root]


def freeze_object(name: str, given: ObjectConfig, folder: Path) -> str:
    """Write an object's file, and all that it names, into `folder` as one. Returns its name."""
    source = Path(str(given.source)).expanduser()
    path = folder / f"object_{folder_name(name)}{SUFFIX if is_model(given) else '.stl'}"
    if is_model(given):
        write_spec(read_spec(source), path)
    else:
        write_bytes(path, read_surface(source).export(file_type="stl"))
    return path.name


def is_model(given: ObjectConfig) -> bool:
    return given.source is not None and Path(given.source).suffix.lower() not in _MESHES


def _spec(name: str, given: ObjectConfig) -> mujoco.MjSpec:
    """A model whose world holds the object alone."""
    path = Path(given.source or "").expanduser()
    if given.source and not path.is_file():
        raise ValueError("there is no such file")
    if is_model(given):
        if own := [key for key in ("size", "mass", "friction") if getattr(given, key)]:
            raise ValueError(f"an MJCF file gives its own {own[0]}, so set `{own[0]}` to null")
        spec = read_spec(path)
        if len(spec.worldbody.bodies) != 1:
            raise ValueError("the file must have exactly one body in its <worldbody>")
        return spec
    spec = mujoco.MjSpec()
    geom = spec.worldbody.add_body(name="body").add_geom(name="shape", density=DENSITY)
    geom.rgba, geom.mass = (*given.color, 1.0), given.mass or np.nan
    if given.source:
        surface = _mesh(name, path, given.size)
        mesh = spec.add_mesh(name="mesh", inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX)
        mesh.uservert, mesh.userface = surface.vertices.ravel(), surface.faces.ravel()
        geom.type, geom.meshname = mujoco.mjtGeom.mjGEOM_MESH, mesh.name
        return spec
    if given.size is None:
        raise ValueError("it needs a `size` in metres, or a `source`")
    x, y, z = np.broadcast_to(given.size, 3) / 2
    if (given.shape != "box" and x != y) or (given.shape == "sphere" and x != z):
        raise ValueError("it is round, so its `size` must be the same along each diameter")
    geom.type = getattr(mujoco.mjtGeom, f"mjGEOM_{given.shape.upper()}")
    geom.size = {"box": (x, y, z), "cylinder": (x, z, 0), "sphere": (x, 0, 0)}[given.shape]
    return spec


def _mesh(name: str, path: Path, size: Any) -> Any:
    """Its origin is the middle of the box around it. One number is that box's longest side."""
    surface = read_surface(path)
    if len(surface.vertices) < 4 or not surface.extents.all():
        raise ValueError("the mesh is flat or empty")
    surface.apply_translation(-surface.bounds.mean(axis=0))
    if size is not None:
        surface.apply_scale(size / (surface.extents if np.ndim(size) else surface.extents.max()))
    elif (longest := surface.extents.max()) > _LARGEST:
        raise ValueError(
            f"it is {longest:.3g} m long, so it is probably in millimetres. Set"
            f" task.objects.{name}.size={longest / 1000:.3g}"
        )
    if surface.is_volume and surface.volume < 0.8 * surface.convex_hull.volume:
        notice_once(f"{path} collides as its convex hull. For hollows, give an MJCF of its parts.")
    return surface


def _set_surface(geom: mujoco.MjsGeom, given: ObjectConfig, scene: mujoco.MjModel) -> None:
    """It meets all that collides, and is stiff, as MuJoCo's default lets a finger sink into it."""
    geom.contype = 1 | int(np.bitwise_or.reduce(scene.geom_conaffinity))
    geom.conaffinity = 1 | int(np.bitwise_or.reduce(scene.geom_contype))
    geom.solref[0], geom.solimp[:2] = 0.004, (0.95, 0.99)  # or two time steps, if that is more
    if given.friction:  # of two geoms with one priority, the larger friction would count
        geom.friction[0], geom.priority = given.friction, scene.geom_priority.max(initial=0) + 1


@contextmanager
def _blaming(name: str, given: ObjectConfig) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        what, reason = given.source or f"the {given.shape}", " ".join(str(error).split())
        raise GpusimError(f"task.objects.{name}: can't add {what}: {reason}") from error
