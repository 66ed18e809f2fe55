"""From a name or a file to a robot: as its file has it, or prepared for a task."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots import scene
from gpusim.robots.arm import prepare_arm
from gpusim.robots.builtin import builtin_names, builtin_spec
from gpusim.robots.formats.inertia import repair_inertias
from gpusim.robots.formats.meshes import check_units, locate_assets, scale_meshes
from gpusim.robots.formats.xml_files import read_model
from gpusim.robots.pose import default_pose
from gpusim.robots.robot import Draft, Robot, RobotConfig
from gpusim.robots.sources import model_file, resolve
from gpusim.robots.walking.feet import has_legs
from gpusim.robots.walking.prepare import prepare_walking

Prepare = Callable[[Draft, mujoco.MjModel, int], Robot]  # also given the file's model and root body


def load_file(config: RobotConfig) -> Robot:
    """The file's own actuators, base, floor and objects. Only what is broken is repaired."""
    return _load(config, _as_it_is)


def load_robot(config: RobotConfig, walking: bool | None = True) -> Robot:
    """The file, with servos on its joints and ground beneath it.

    For `walking` it gets a free base, feet and a standing pose. Otherwise its base stays as the
    file has it, and it gets an end effector. None chooses by whether it has legs.
    """

    def prepare(draft: Draft, model: mujoco.MjModel, root: int) -> Robot:
        legged = bool(draft.config.feet) or has_legs(model, root) if walking is None else walking
        return (prepare_walking if legged else prepare_arm)(draft, model, root)

    return _load(config, prepare)


def _load(config: RobotConfig, prepare: Prepare) -> Robot:
    """Keys that `config` sets override those of the YAML or built-in that its `source` names."""
    config = resolve(config)
    source = str(config.source)
    path = None if source in builtin_names() else model_file(source)
    changes: list[str] = []
    with _blaming(str(path or source), changes):
        draft = _read(path, config, changes) if path else _built_in(config, changes)
        model = draft.spec.compile()
        root = scene.find_base(model, config.base)
        check_units(model, np.flatnonzero(model.body_rootid == root).tolist(), draft.mesh_files)
        robot = prepare(draft, model, root)
    # A built-in's model file and settings are one description, with nothing to differ from.
    return robot if path else replace(robot, changes=[])


def _built_in(config: RobotConfig, changes: list[str]) -> Draft:
    spec = builtin_spec(str(config.source))
    _use_training_options(spec)
    return Draft(config, spec, changes, is_urdf=True)


def _read(path: Path, config: RobotConfig, changes: list[str]) -> Draft:
    spec, is_urdf = read_model(path, changes)
    if is_urdf and not spec.authored.option:
        _use_training_options(spec)
        changes.append("set a 5 ms time step and the implicitfast integrator")
    spec.compiler.fusestatic = False  # it would lose the names of feet and of an arm's tool
    scene.name_elements(spec)
    files = locate_assets(spec, path.parent, config.packages or {}, changes)
    scale_meshes(spec, config.mesh_scale or 1.0, changes)
    repair_inertias(spec, changes)
    return Draft(config, spec, changes, is_urdf, files)


def _use_training_options(spec: mujoco.MjSpec) -> None:
    """For models whose file sets none."""
    option = spec.option
    option.timestep, option.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.ls_iterations, option.tolerance = 10, 20, 1e-6


def _as_it_is(draft: Draft, model: mujoco.MjModel, root: int) -> Robot:
    data = mujoco.MjData(model)
    for name, value in default_pose(model, model, draft.config, root).items():
        data.joint(name).qpos = value
    config = replace(draft.config, base=model.body(root).name)
    qpos = data.qpos.copy()
    return Robot(config, draft.spec, model, root, qpos, np.ones(model.nu), draft.changes)


@contextmanager
def _blaming(source: str, changes: list[str]) -> Iterator[None]:
    """Name the file in errors, and list MuJoCo's warnings rather than print them."""

    def note(message: object, *_: object) -> None:
        if (line := f"MuJoCo warns: {message}") not in changes:
            changes.append(line)

    previous = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(note)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = note  # type: ignore[assignment]
            yield
    except (ValueError, mujoco.FatalError) as error:
        message = re.sub(r"^(XML )?Error: ", "", str(error).strip()).replace("\n", "; ")
        raise GpusimError(f"{source}: {message}") from error
    finally:
        mujoco.set_mju_user_warning(previous)
