"""Meshes that MuJoCo can't read or compile by itself, and meshes in the wrong units."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError, import_extra
from gpusim.physics.collision.contact import MESH
from gpusim.physics.coverage import label
from gpusim.robots.editing import delete_geom
from gpusim.robots.geometry import at_pose, solid_geoms
from gpusim.robots.names import listing

NATIVE = (".stl", ".obj", ".msh")
CONVERTED = (".dae", ".glb", ".gltf", ".ply")
_LARGEST_LINK = 3.0  # m


def read_surface(path: Path) -> Any:
    """All of a file's parts as one trimesh.Trimesh, in metres if the file names its unit."""
    import trimesh  # slow to import

    if path.suffix.lower() == ".dae":
        import_extra("collada", "collada", "a DAE mesh")
    try:
        scene = trimesh.load_scene(path, file_type=path.suffix[1:].lower(), skip_materials=True)
        surface = scene.to_mesh()
        units = {part.units for part in scene.geometry.values()} - {None}
        if units:
            surface.apply_scale(trimesh.units.unit_conversion(units.pop(), "meters"))
    except Exception as error:  # each format's parser has errors of its own
        raise GpusimError(f"can't read the mesh {path}: {error}. Export it again.") from error
    return surface


def set_file(mesh: mujoco.MjsMesh, path: Path) -> None:
    if path.suffix.lower() in CONVERTED or _is_text_stl(path):
        _set_surface(mesh, read_surface(path))
    else:
        mesh.file = str(path)


def _is_text_stl(path: Path) -> bool:
    """MuJoCo reads binary STL alone, and CAD programs often write text."""
    if path.suffix.lower() != ".stl":
        return False
    with path.open("rb") as file:
        header = file.read(84)
    binary = path.stat().st_size == 84 + 50 * int.from_bytes(header[80:], "little")
    return not binary and b"solid" in header.lower()


def _set_surface(mesh: mujoco.MjsMesh, surface: Any) -> None:
    mesh.file, mesh.content_type = "", ""
    mesh.uservert, mesh.userface = surface.vertices.ravel(), surface.faces.ravel()


def compile_mending_meshes(
    spec: mujoco.MjSpec, files: Mapping[str, str], changes: list[str]
) -> mujoco.MjModel:
    """Meshes that stop it from compiling are mended or dropped. `files` is by mesh name."""
    try:
        return spec.compile()
    except ValueError:
        broken = [mesh for mesh in spec.meshes if not _compiles(mesh, _is_solid(spec, mesh))]
        if not broken:
            raise
    dropped = []
    for mesh in broken:
        if not _mend(mesh, _is_solid(spec, mesh)):
            owners = {geom.parent.name: None for geom in spec.geoms if geom.meshname == mesh.name}
            dropped.append(f"{files.get(mesh.name, mesh.name)} of {listing(owners, most=2)}")
            delete_mesh(spec, mesh)
    if dropped:
        changes.append(f"dropped meshes that are flat, empty or damaged: {listing(dropped)}")
    return spec.compile()


def _compiles(mesh: mujoco.MjsMesh, solid: bool) -> bool:
    if not (mesh.file or len(mesh.uservert)):  # built in, or else empty
        return mesh.plugin.active
    spec = mujoco.MjSpec()
    fields = ("name", "file", "scale", "inertia", "uservert", "userface")
    spec.add_mesh(**{field: getattr(mesh, field) for field in fields})
    spec.worldbody.add_geom(type=MESH, meshname=mesh.name, contype=solid, conaffinity=solid)
    try:
        spec.compile()
    except ValueError:
        return False
    return True


def _mend(mesh: mujoco.MjsMesh, solid: bool) -> bool:
    """Too many faces, faces turned inside out and a flat decal can all be mended."""
    if mesh.file and (path := Path(mesh.file)).stat().st_size > 84:
        try:
            surface = read_surface(path)
            if path.suffix.lower() == ".stl" and surface.is_empty:
                raise GpusimError(f"the mesh {path} is damaged. Export or download it again.")
        except GpusimError:
            if solid:
                raise
            return False
        _set_surface(mesh, surface)
    if _compiles(mesh, solid):
        return True
    kinds = mujoco.mjtMeshInertia
    mesh.inertia = kinds.mjMESH_INERTIA_CONVEX if solid else kinds.mjMESH_INERTIA_SHELL
    return _compiles(mesh, solid)


def role(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> str | None:
    """What a mesh geom is needed for, unless it is only for show."""
    paired = geom.name and any(geom.name in (p.geomname1, p.geomname2) for p in spec.pairs)
    if geom.contype or geom.conaffinity or paired:
        return "collision mesh"
    weighs = geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0
    return "mesh that gives the mass" if weighs and not geom.parent.explicitinertial else None


def _is_solid(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> bool:
    return any(role(spec, geom) for geom in spec.geoms if geom.meshname == mesh.name)


def delete_mesh(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> None:
    for geom in [geom for geom in spec.geoms if geom.meshname == mesh.name]:
        delete_geom(spec, geom)
    spec.delete(mesh)


def scale_meshes(spec: mujoco.MjSpec, scale: float, changes: list[str]) -> None:
    unscaled = [mesh for mesh in spec.meshes if (np.abs(mesh.scale) == 1).all()]
    if scale != 1 and unscaled:
        for mesh in unscaled:
            mesh.scale = mesh.scale * scale
        changes.append(f"scaled {len(unscaled)} meshes by {scale:g}")


def check_units(model: mujoco.MjModel, bodies: list[int], files: Mapping[str, str]) -> None:
    """Compare the collision meshes of `bodies` with their distances. `files` is by mesh name."""
    span = np.ptp(at_pose(model, {}).xpos[bodies], axis=0).max()
    if span > 20:
        body = bodies[np.linalg.norm(model.body_pos[bodies], axis=1).argmax()]
        raise GpusimError(
            f"the robot is {span:.0f} m across: see the position of {label(model, 'body', body)}."
            " If its lengths are in millimetres, export it again in metres."
        )
    for geom in [geom for geom in solid_geoms(model, bodies) if model.geom_type[geom] == MESH]:
        size = 2 * model.geom_size[geom].max()
        mesh = model.mesh(model.geom_dataid[geom])
        scale = np.abs(model.mesh_scale[mesh.id]).max()
        owner = label(model, "body", model.geom_bodyid[geom])
        subject = f"the mesh {files.get(mesh.name, mesh.name)} of {owner}"
        if span > 0.01 and size > max(15 * span, _LARGEST_LINK):
            raise GpusimError(
                f"{subject} is {size:.3g} m across, on a robot of {span:.2g} m, so it is probably"
                ' in millimetres. Give it scale="0.001 0.001 0.001", or set `mesh_scale: 0.001`'
                " in a robot YAML."
            )
        if size < span / 500 and scale <= 0.01:
            raise GpusimError(
                f"{subject} is {1000 * size:.2g} mm across at its scale of {scale:g}, so it was"
                " probably in metres already. Remove that `scale`, or `mesh_scale`."
            )
