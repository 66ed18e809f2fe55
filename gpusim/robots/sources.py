"""What `source` names: a built-in, a model file, a packaged model, or a YAML that names one."""

import os
from pathlib import Path

from gpusim.compat.robot import upgrade_robot_yaml
from gpusim.config import Count, build, merged, to_plain
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError, import_extra, unknown
from gpusim.files import require_version
from gpusim.robots import freeze
from gpusim.robots.builtin import builtin_names, builtin_settings
from gpusim.text_files import read_yaml

MENAGERIE, GYMNASIUM = "menagerie:", "gymnasium:"
VERSION = 3  # of the robot YAML


def resolve(settings: RobotSpec) -> RobotSpec:
    """`settings` over the YAML files that it names, and over the defaults that need no model."""
    settings = _resolve(settings, Path(), ())
    defaults = RobotSpec(mesh_scale=1, packages={}, self_collision=True, exact=False, visuals=True)
    return _overlay(defaults.replace(source=settings.source), settings)


def _resolve(settings: RobotSpec, folder: Path, seen: tuple[Path, ...]) -> RobotSpec:
    """Paths count from `folder`."""
    if settings.packages:
        packages = {name: str(_absolute(path, folder)) for name, path in settings.packages.items()}
        settings = settings.replace(packages=packages)
    source = (settings.source or "").strip()
    if not source:
        raise GpusimError(
            f"{f'{seen[-1]}: set `source`' if seen else 'set robot'} to an MJCF or URDF file,"
            f" menagerie:NAME, or one of {', '.join(builtin_names())}."
        )
    if source in builtin_names():
        return _overlay(_read(builtin_settings(source)).replace(source=source), settings)
    if source.startswith((MENAGERIE, GYMNASIUM)):
        return settings.replace(source=source)
    path = _absolute(source, folder)
    if not path.is_file():
        raise _not_found(source, path, seen)
    if path.suffix == freeze.SUFFIX:
        return _overlay(freeze.read_manifest(path).settings.replace(source=str(path)), settings)
    if path.suffix.lower() not in (".yaml", ".yml"):
        return settings.replace(source=str(path))
    if path in seen:
        raise GpusimError(f"{seen[-1]}: `source` leads back to {path.name}. Name a model file.")
    return _overlay(_resolve(_read(path), path.parent, (*seen, path)), settings)


def model_file(source: str) -> Path:
    """The file of a resolved source that is not built in."""
    if source.startswith(GYMNASIUM):
        return _gymnasium_file(source)
    if not source.startswith(MENAGERIE):
        return Path(source)
    menagerie = import_extra("mujoco_menagerie", "menagerie", f"robot={source}")
    name, _, entry = source.removeprefix(MENAGERIE).partition("/")
    if name not in menagerie.names():
        raise unknown("Menagerie robot", name, menagerie.names())
    try:
        return Path(menagerie.get(name).xml(entry or None))
    except menagerie.MenagerieError as error:
        raise GpusimError(
            f"{source}: {error}. To work offline, set MENAGERIE_ROOT to a copy of MuJoCo Menagerie."
        ) from error


def _gymnasium_file(source: str) -> Path:
    package = import_extra("gymnasium", "gym", f"robot={source}")
    files = {p.name: p for p in Path(package.__path__[0], "envs/mujoco/assets").glob("*.xml")}
    name = source.removeprefix(GYMNASIUM)
    if name not in files:
        raise unknown("Gymnasium model", name, files)
    return files[name]


def _absolute(name: str, folder: Path) -> Path:
    path = folder / os.path.expanduser(name)
    if not os.path.exists(path):  # perhaps written on Windows
        path = folder / os.path.expanduser(name.replace("\\", "/"))
    return Path(os.path.abspath(path))


def _not_found(source: str, path: Path, seen: tuple[Path, ...]) -> GpusimError:
    where = f"{seen[-1]}: " if seen else ""
    if not path.is_dir() and not path.suffix and "/" not in source:
        error = unknown("robot", source, builtin_names())
        return GpusimError(f"{where}{error} Or give an MJCF, URDF or YAML file, or menagerie:NAME.")
    folder = path if path.is_dir() else path.parent
    kinds = (".xml", ".urdf", ".mjcf", ".yaml", ".yml")
    files = sorted(p.name for p in folder.glob("*") if p.suffix.lower() in kinds)
    problem = f"{path} is a folder: name a file" if path.is_dir() else f"there is no file {path}"
    hint = f" That folder holds {', '.join(files[:8])}." if files else ""
    return GpusimError(f"{where}{problem}.{hint}")


def _read(path: Path) -> RobotSpec:
    values = read_yaml(path)
    try:
        values["version"] = build(Count, values.get("version", VERSION), "version")
        require_version(Path(path.name), values["version"], VERSION)
        return build(RobotSpec, upgrade_robot_yaml(values))
    except GpusimError as error:
        raise GpusimError(f"{path}: {error}") from error


def _overlay(below: RobotSpec, above: RobotSpec) -> RobotSpec:
    """A dict in `above` changes only the joints that it names."""
    base = to_plain(below)
    patch = {key: value for key, value in to_plain(above).items() if value is not None}
    for key, value in patch.items():
        if isinstance(value, dict) and base[key] is not None:
            old = base[key] if isinstance(base[key], dict) else {".*": base[key]}
            # A repeated pattern moves to the end, because the later one wins.
            base[key] = {pattern: x for pattern, x in old.items() if pattern not in value}
    return build(RobotSpec, merged(base, patch, {"source": below.source}))
