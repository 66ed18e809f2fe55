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
from gpusim.robots.formats.assets import locate_assets
from gpusim.robots.formats.inertia import fill_inertias, list_implausible, repair_inertias
from gpusim.robots.formats.limits import repair_limits
from gpusim.robots.formats.meshes import check_units, compile_mending_meshes, scale_meshes
from gpusim.robots.formats.urdf import urdf_spec
from gpusim.robots.formats.visuals import add_visuals, mark_visuals, set_aside_for_show
from gpusim.robots.formats.xml_files import mjcf_spec, parse
from gpusim.robots.geometry import at_pose
from gpusim.robots.ground import supply_floor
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
        legged = walking
        if legged is None:
            legged = bool(draft.config.feet) or (not draft.config.tip and has_legs(model, root))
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
        model = _compile(draft)
        root = scene.find_base(model, config.base)
        check_units(model, np.flatnonzero(model.body_rootid == root).tolist(), draft.mesh_files)
        list_implausible(model, root, changes)
        with set_aside_for_show(draft.spec) as set_aside:
            robot = prepare(draft, model, root)
        if set_aside or draft.visuals:
            model = add_visuals(draft, robot.model) if draft.visuals else draft.spec.compile()
            tip = None if robot.tip is None else model.site(robot.model.site(robot.tip).name).id
            robot = replace(robot, model=model, tip=tip)
    # A built-in's model file and settings are one description, with nothing to differ from.
    return robot if path else replace(robot, changes=[])


def _built_in(config: RobotConfig, changes: list[str]) -> Draft:
    spec = builtin_spec(str(config.source))
    _use_training_options(spec)
    return Draft(config, spec, changes, is_urdf=True)


def _read(path: Path, config: RobotConfig, changes: list[str]) -> Draft:
    """The content decides whether it is a URDF, not the extension."""
    text, root = parse(path)
    is_urdf = root.tag.lower() == "robot"
    spec = urdf_spec(root, config, changes) if is_urdf else mjcf_spec(path, text, root)
    if is_urdf and root.find("joint[@type='floating']") is not None and config.floating is None:
        config = replace(config, floating=True)
    draft = Draft(config, spec, changes, is_urdf)
    if is_urdf:
        mark_visuals(draft, root, path.parent)
    if is_urdf and not spec.authored.option:
        _use_training_options(spec)
        changes.append("set a 5 ms time step and the implicitfast integrator")
    spec.compiler.fusestatic = False  # it would lose the names of feet and of an arm's tool
    scene.name_elements(spec)
    supply_floor(spec, changes)
    locate_assets(draft, path.parent)
    scale_meshes(spec, config.mesh_scale or 1.0, changes)
    if config.version == 1:
        changes.append("kept to the rules of gpusim 0.1.0, which stored these settings")
    else:
        repair_limits(spec, changes)
    return draft


def _compile(draft: Draft) -> mujoco.MjModel:
    """The first time, mending the masses and meshes that would stop that."""
    spec, changes = draft.spec, draft.changes
    points = repair_inertias(spec, changes)
    model = compile_mending_meshes(spec, draft.mesh_files, changes)
    if draft.config.version != 1 and fill_inertias(spec, model, points, changes):
        model = spec.compile()
    return model


def _use_training_options(spec: mujoco.MjSpec) -> None:
    """For models whose file sets none."""
    option = spec.option
    option.timestep, option.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.ls_iterations, option.tolerance = 10, 20, 1e-6


def _as_it_is(draft: Draft, model: mujoco.MjModel, root: int) -> Robot:
    original = model
    if draft.is_urdf and draft.config.floating:
        scene.float_base(draft.spec, draft.spec.body(model.body(root).name), draft.changes)
        model = draft.spec.compile()
    qpos = at_pose(model, default_pose(model, original, draft.config, root)).qpos.copy()
    config = replace(draft.config, base=model.body(root).name)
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
