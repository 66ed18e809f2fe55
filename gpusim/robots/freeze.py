"""A robot in one file, as it was prepared: MuJoCo's archive of its model, with a manifest."""

import json
import posixpath
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import mujoco

from gpusim.compat.robot import upgrade_manifest
from gpusim.config import Spec, build
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.files import require_version, write_bytes
from gpusim.robots.robot import Robot, RobotProperties

SUFFIX = ".mjz"
VERSION = 2
_MODEL, _MANIFEST = "model.xml", "gpusim.json"
_UNREADABLE = (OSError, KeyError, ValueError, TypeError, SyntaxError, zipfile.BadZipFile)

Purpose = Literal["file", "arm", "hand", "walking"]


class RobotManifest(Spec):
    """What a Robot holds besides its model."""

    purpose: Purpose
    settings: RobotSpec
    properties: RobotProperties
    qpos: list[float]
    tip: int | None


def freeze(robot: Robot, folder: Path) -> RobotSpec:
    """Write the robot into `folder`. The `source` of the settings returned counts from there."""
    fixed: Purpose = "hand" if robot.properties.fingers else "arm"
    manifest = RobotManifest(
        purpose="walking" if robot.feet else "file" if robot.tip is None else fixed,
        settings=robot.config.replace(source=f"robot{SUFFIX}", packages={}),
        properties=robot.properties,
        qpos=robot.qpos.tolist(),
        tip=robot.tip,
    )
    values = {"version": VERSION, **manifest.model_dump(exclude_unset=True)}
    write_spec(robot.spec.copy(), folder / f"robot{SUFFIX}", values)
    return manifest.settings


def write_spec(spec: mujoco.MjSpec, path: Path, manifest: object = None) -> None:
    """A model and its assets, as one file for MuJoCo."""
    spec.compiler.savecompiled = False  # compiled inertias would come back a little different
    # Import has listed MuJoCo's warnings already.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        unfinished = Path(scratch, f"model{SUFFIX}")
        try:
            _clear_names_in_classes(spec)
            spec.encode(str(unfinished), spec.compile())
            if manifest:
                with zipfile.ZipFile(unfinished, "a") as archive:
                    archive.writestr(_MANIFEST, json.dumps(manifest))
        except (OSError, ValueError, mujoco.FatalError) as error:
            raise GpusimError(f"can't write {path}: {error}.") from error
        write_bytes(path, unfinished.read_bytes())


def _clear_names_in_classes(spec: mujoco.MjSpec) -> None:
    """MuJoCo never writes an empty name, so an element would get back that of its class."""
    for element in ElementTree.fromstring(spec.to_xml()).iter("default"):
        default = spec.find_default(element.get("class", "main"))
        default.geom.meshname = default.geom.hfieldname = ""
        for part in (default.geom, default.site, default.tendon, default.mesh):
            part.material = ""
        default.material.textures = [""] * len(default.material.textures)


def read_manifest(path: Path) -> RobotManifest:
    try:
        with zipfile.ZipFile(path) as archive:
            values = dict(json.loads(archive.read(_MANIFEST)))
        require_version(path, values.get("version"), VERSION)
        return build(RobotManifest, upgrade_manifest(values), path.name)
    except GpusimError:
        raise
    except _UNREADABLE as error:
        raise _damaged(path) from error


def read_spec(path: Path) -> mujoco.MjSpec:
    """Any file that MuJoCo reads. An archive may be a stranger's, so it must be complete."""
    if path.suffix.lower() == SUFFIX:
        try:
            with zipfile.ZipFile(path) as archive:
                members, root = archive.namelist(), ElementTree.fromstring(archive.read(_MODEL))
        except _UNREADABLE as error:
            raise _damaged(path) from error
        if outside := _files_outside(root, members):
            raise GpusimError(
                f"{path} names {outside[0]!r}, which it doesn't hold, so gpusim didn't write it."
                " Give the original MJCF or URDF file."
            )
    return mujoco.MjSpec.from_file(str(path))


def _files_outside(root: ElementTree.Element, members: list[str]) -> list[str]:
    """What MuJoCo would look for on the disk, or parse as a further model."""
    members = [posixpath.normpath(name) for name in members]
    outside = [name for name in members if _leaves_folder(name) or name.lower().endswith(".xml")]
    outside.remove(_MODEL)
    folders = {""}
    for compiler in root.iter("compiler"):
        folders |= {folder for key, folder in compiler.items() if key.endswith("dir")}
    for element in root.iter():
        for name in (name for key, name in element.items() if key.startswith("file") and name):
            paths = {posixpath.normpath(posixpath.join(folder, name)) for folder in folders}
            if element.tag in ("include", "model") or paths.isdisjoint(members):
                outside.append(name)
            outside += filter(_leaves_folder, paths)
    return outside


def _leaves_folder(name: str) -> bool:
    parts = name.replace("\\", "/").split("/")
    return not parts[0] or ":" in parts[0] or ".." in parts


def _damaged(path: Path) -> GpusimError:
    return GpusimError(f"{path} is damaged, or isn't from a run. Give an MJCF or URDF file.")
