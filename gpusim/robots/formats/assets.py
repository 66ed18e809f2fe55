"""Finding the mesh, texture and height files that a model names."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

import mujoco

from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.formats.meshes import CONVERTED, NATIVE, delete_mesh, role, set_file
from gpusim.robots.names import listing

# Onshape's exporters may leave the package's name empty, or leave it out.
_PACKAGE = re.compile(r"(?:package://|model://|(?:file://)?\$\(find )(?:([^/)]*)\)?/)?(.*)")


def locate_assets(builder: RobotBuilder, folder: Path) -> None:
    """Make paths absolute, and drop what is missing but only for show."""
    spec, dropped = builder.spec, []
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        name = Path(mesh.file).name if spec.strippath else mesh.file
        mesh.name = mesh.name or Path(name).stem
        looked = list(places(name, folder, mesh.compiler.meshdir, builder.settings.packages or {}))
        path = find_mesh(looked)
        roles = {g.parent.name: role(spec, g) for g in spec.geoms if g.meshname == mesh.name}
        needed = [f"the {use} of {body}" for body, use in roles.items() if use]
        try:
            if path is None:
                raise GpusimError(f"{''.join(needed[:1])}, {_remedy(name, looked)}")
            set_file(mesh, path)
        except GpusimError:
            if needed:
                raise
            delete_mesh(spec, mesh)
            dropped.append(name)
            continue
        builder.mesh_files[mesh.name] = name
        if Path(name).suffix.lower() != path.suffix.lower():
            builder.changes.append(f"used {path.name} for {name}")
    dropped += _locate_textures(spec, folder)
    for field in [field for field in spec.hfields if field.file]:
        looked = list(places(field.file, folder, field.compiler.meshdir, {}))
        field.file = str(next(filter(os.path.isfile, looked), looked[0]))
    spec.strippath = False
    if dropped:
        names = listing(dropped)
        builder.changes.append(f"left out visual files that are missing or unreadable: {names}")


def _locate_textures(spec: mujoco.MjSpec, folder: Path) -> Iterator[str]:
    """Yields those that are missing."""
    for texture in [texture for texture in spec.textures if texture.file]:
        name = Path(texture.file).name if spec.strippath else texture.file
        path = folder / texture.compiler.texturedir / name
        if path.is_file():
            texture.file = str(path)
            continue
        yield name
        for material in spec.materials:
            material.textures = ["" if t == texture.name else t for t in material.textures]
        spec.delete(texture)


def places(name: str, folder: Path, meshdir: str, packages: Mapping[str, str]) -> Iterator[Path]:
    """Where a file may be, the likeliest place first."""
    name, meshdir = name.replace("\\", "/"), meshdir.replace("\\", "/")
    if "://" in name and unquote(name) != name:
        yield from places(unquote(name), folder, meshdir, packages)
    found = _PACKAGE.fullmatch(name)
    if not found:
        name = name.removeprefix("file://")
        yield from (folder / meshdir / name, folder / name)
        return
    package, rest = found[1] or "", found[2].lstrip("/")
    if package in packages:
        yield Path(packages[package]) / rest
        return
    ancestors = [folder, *folder.parents]
    if package:
        yield from (parent / package / rest for parent in ancestors)
        for variable, below in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
            for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
                yield Path(root) / below / package / rest
    yield from (parent / rest for parent in ancestors[:3])  # the package's folder, renamed
    if meshdir:
        yield folder / meshdir / Path(rest).name
    if not package:
        yield from (parent / sub / rest for parent in ancestors[:2] for sub in ("meshes", "assets"))
        yield Path("/", rest)


def find_mesh(looked: list[Path]) -> Path | None:
    """Ignores a name's case. Where leg.dae is missing or unreadable, takes leg.stl or leg.obj."""
    for place in looked:
        suffix = place.suffix.lower()
        readable = suffix in (*NATIVE, *CONVERTED)
        if readable and os.path.isfile(place):
            return place
        wanted = [place.name] if readable else []
        wanted += [] if suffix in NATIVE else [place.stem + other for other in NATIVE]
        beside = sorted(place.parent.glob("*")) if os.path.isdir(place.parent) else []
        for name in wanted:
            for path in beside:
                if path.name.lower() == name.lower():
                    return path
    return None


def _remedy(name: str, looked: list[Path]) -> str:
    if any(map(os.path.isfile, looked)):
        return f"{name}, is in a format that can't be read. Save it as STL or OBJ beside that."
    if (found := _PACKAGE.fullmatch(name)) and found[1]:
        return f"{name}, was not found. In a robot YAML, set `packages: {{{found[1]}: FOLDER}}`."
    return f"{name}, was not found. Put it at {os.path.normpath(looked[0])}, or correct the path."
