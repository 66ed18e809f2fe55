"""Finding a model's mesh and texture files, and checking their units."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision import MESH
from gpusim.physics.coverage import label
from gpusim.robots.names import listing

_READABLE = (".stl", ".obj", ".msh")
_PACKAGE = re.compile(r"(?:package://|model://|(?:file://)?\$\(find )([^/)]+)\)?/(.*)")


def locate_assets(
    spec: mujoco.MjSpec, folder: Path, packages: Mapping[str, str], changes: list[str]
) -> dict[str, str]:
    """Make paths absolute, and drop what is missing but only for show. Returns each mesh's file."""
    files, dropped = {}, []
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        name = Path(mesh.file).name if spec.strippath else mesh.file
        mesh.name = mesh.name or Path(name).stem
        places = list(_places(name, folder, mesh.compiler.meshdir, packages))
        path = _find(places)
        if path is None:
            _drop(spec, mesh, places)
            dropped.append(name)
            continue
        if Path(name).suffix.lower() not in _READABLE:
            changes.append(f"used {path.name} for {name}, a format that MuJoCo can't read")
        mesh.file, files[mesh.name] = str(path), name
        _read_text_stl(mesh, path)
    for texture in [texture for texture in spec.textures if texture.file]:
        name = Path(texture.file).name if spec.strippath else texture.file
        path = folder / spec.compiler.texturedir / name
        if path.is_file():
            texture.file = str(path)
            continue
        dropped.append(name)
        for material in spec.materials:
            material.textures = ["" if t == texture.name else t for t in material.textures]
        spec.delete(texture)
    spec.strippath = False
    if dropped:
        changes.append(f"left out visual files that are missing or unreadable: {listing(dropped)}")
    return files


def _places(name: str, folder: Path, meshdir: str, packages: Mapping[str, str]) -> Iterator[Path]:
    """Where a file may be, the likeliest place first."""
    name = name.replace("\\", "/")
    found = _PACKAGE.fullmatch(name)
    if not found:
        name = name.removeprefix("file://")
        yield from (folder / meshdir.replace("\\", "/") / name, folder / name)
        return
    package, rest = found.groups()
    if package in packages:
        yield Path(packages[package]) / rest
        return
    ancestors = [folder, *folder.parents]
    yield from (parent / package / rest for parent in ancestors)
    for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
        for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            yield Path(root) / below / package / rest
    yield from (parent / rest for parent in ancestors[:3])  # the package's folder, renamed
    if meshdir:
        yield folder / meshdir / Path(rest).name


def _find(places: list[Path]) -> Path | None:
    """Ignores a name's case, and takes leg.stl or leg.obj for a leg.dae."""
    for place in places:
        readable = place.suffix.lower() in _READABLE
        if readable and os.path.isfile(place):
            return place
        wanted = [place.name] if readable else [place.stem + suffix for suffix in _READABLE]
        for path in sorted(place.parent.glob("*")) if os.path.isdir(place.parent) else []:
            if path.name.lower() in map(str.lower, wanted):
                return path
    return None


def _drop(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh, places: list[Path]) -> None:
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    for geom in [geom for geom in spec.geoms if geom.meshname == mesh.name]:
        collides = geom.contype or geom.conaffinity or geom.name in paired
        weighs = geom.density > 0 if np.isnan(geom.mass) else geom.mass > 0
        if collides or (weighs and not geom.parent.explicitinertial):
            role = "collision mesh" if collides else "mesh that gives the mass"
            raise GpusimError(f"the {role} of {geom.parent.name}, {_remedy(mesh.file, places)}")
        spec.delete(geom)
    spec.delete(mesh)


def _remedy(name: str, places: list[Path]) -> str:
    if any(map(os.path.isfile, places)):
        return f"{name}, is in a format that MuJoCo can't read. Save it as STL or OBJ beside that."
    if found := _PACKAGE.fullmatch(name):
        return f"{name}, was not found. In a robot YAML, set `packages: {{{found[1]}: FOLDER}}`."
    return f"{name}, was not found. Put it at {os.path.normpath(places[0])}, or correct the path."


def _read_text_stl(mesh: mujoco.MjsMesh, path: Path) -> None:
    """MuJoCo reads binary STL alone, and CAD programs often write text."""
    if path.suffix.lower() != ".stl":
        return
    raw = path.read_bytes()
    if len(raw) == 84 + 50 * int.from_bytes(raw[80:84], "little"):
        return
    corners = re.findall(rb"vertex\s+(\S+)\s+(\S+)\s+(\S+)", raw)
    if corners:
        vertices, faces = np.unique(np.array(corners, float), axis=0, return_inverse=True)
        mesh.file, mesh.uservert, mesh.userface = "", vertices.ravel(), faces.ravel()


def scale_meshes(spec: mujoco.MjSpec, scale: float, changes: list[str]) -> None:
    unscaled = [mesh for mesh in spec.meshes if (np.abs(mesh.scale) == 1).all()]
    if scale != 1 and unscaled:
        for mesh in unscaled:
            mesh.scale = mesh.scale * scale
        changes.append(f"scaled {len(unscaled)} meshes by {scale:g}")


def check_units(model: mujoco.MjModel, bodies: list[int], files: Mapping[str, str]) -> None:
    """Compare each mesh of `bodies` with the distances between them. `files` is by mesh name."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    span = np.ptp(data.xpos[bodies], axis=0).max()
    if span > 20:
        body = bodies[np.linalg.norm(model.body_pos[bodies], axis=1).argmax()]
        raise GpusimError(
            f"the robot is {span:.0f} m across: see the position of {label(model, 'body', body)}."
            " If its lengths are in millimetres, export it again in metres."
        )
    for geom in np.flatnonzero(np.isin(model.geom_bodyid, bodies) & (model.geom_type == MESH)):
        size = 2 * model.geom_size[geom].max()
        mesh = model.mesh(model.geom_dataid[geom])
        scale = np.abs(model.mesh_scale[mesh.id]).max()
        owner = label(model, "body", model.geom_bodyid[geom])
        subject = f"the mesh {files.get(mesh.name, mesh.name)} of {owner}"
        if span > 0.01 and size > 15 * span:
            raise GpusimError(
                f"{subject} is {size:.3g} m across, on a robot of {span:.2g} m, so it is probably"
                ' in millimetres. Give it scale="0.001 0.001 0.001", or set `mesh_scale: 0.001`'
                " in a robot YAML."
            )
        if size < span / 500 and scale <= 0.01 and model.geom_contype[geom]:
            raise GpusimError(
                f"{subject} is {1000 * size:.2g} mm across at its scale of {scale:g}, so it was"
                " probably in metres already. Remove that `scale`, or `mesh_scale`."
            )
