"""From a name or a file to a robot: as its file has it, or prepared for a task."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots import freeze, scene
from gpusim.robots.arm import prepare_arm
from gpusim.robots.builtin import builtin_names, builtin_spec
from gpusim.robots.formats.inertia import list_implausible
from gpusim.robots.formats.meshes import check_units
from gpusim.robots.formats.read import compile_repairing, read_model, use_training_options
from gpusim.robots.formats.visuals import add_visuals, set_aside_for_show
from gpusim.robots.freeze import Purpose
from gpusim.robots.geometry import at_pose
from gpusim.robots.pose import default_pose
from gpusim.robots.robot import Draft, Robot, RobotConfig
from gpusim.robots.sources import model_file, resolve
from gpusim.robots.walking.feet import has_legs
from gpusim.robots.walking.prepare import prepare_walking

# What can't be done again to a model that has been prepared.
_SET_ONCE = ("base", "up", "forward", "origin", "mesh_scale", "self_collision", "exact", "visuals")


def load_file(config: RobotConfig) -> Robot:
    """The file's own actuators, base, floor and objects. Only what is broken is repaired."""
    return _load(config, "file")


def load_robot(config: RobotConfig, walking: bool | None = True) -> Robot:
    """The file, with servos on its joints and ground beneath it.

    For `walking` it gets a free base, feet and a standing pose. Otherwise its base stays as the
    file has it, and it gets an end effector. None chooses by whether it has legs.
    """
    return _load(config, None if walking is None else "walking" if walking else "arm")


def _load(config: RobotConfig, purpose: Purpose | None) -> Robot:
    """Keys that `config` sets override those of the YAML or built-in that its `source` names."""
    config = resolve(config)
    source = str(config.source)
    path = None if source in builtin_names() else model_file(source)
    changes: list[str] = []
    with _blaming(str(path or source), changes):
        if path and path.suffix != freeze.SUFFIX:
            return _prepare(read_model(path, config, changes), purpose)
        robot = _thaw(path, config, purpose) if path else _prepare(_built_in(config), purpose)
    # The model and its settings are one description, with no file to differ from.
    return replace(robot, changes=[])


def _prepare(draft: Draft, purpose: Purpose | None) -> Robot:
    config, model = draft.config, compile_repairing(draft)
    root = scene.find_base(model, config.base)
    check_units(model, np.flatnonzero(model.body_rootid == root).tolist(), draft.mesh_files)
    list_implausible(model, root, draft.changes)
    if purpose is None:
        purpose = "walking" if config.feet or (not config.tip and has_legs(model, root)) else "arm"
    prepare = {"file": _as_it_is, "arm": prepare_arm, "walking": prepare_walking}[purpose]
    with set_aside_for_show(draft.spec) as set_aside:
        robot = prepare(draft, model, root)
    if not set_aside and not draft.visuals:
        return robot
    model = add_visuals(draft, robot.model) if draft.visuals else draft.spec.compile()
    tip = None if robot.tip is None else model.site(robot.model.site(robot.tip).name).id
    return replace(robot, model=model, tip=tip)


def _thaw(path: Path, config: RobotConfig, purpose: Purpose | None) -> Robot:
    """A run's own robot. It is prepared again only if its settings have been changed."""
    facts, spec = freeze.read_facts(path), mujoco.MjSpec.from_file(str(path))
    stored = replace(facts.config, source=config.source)
    if config == stored and purpose in (facts.purpose, None):
        return facts.robot(spec, config)
    if fixed := [key for key in _SET_ONCE if getattr(config, key) != getattr(stored, key)]:
        raise GpusimError(
            f"`{fixed[0]}` can't change in a robot that a run has stored. Give the original"
            " file too, with robot=FILE."
        )
    if facts.purpose != "walking":
        return _prepare(Draft(config, spec, [], is_urdf=False), purpose)
    upright = replace(config, up="z", forward="x", origin=(0, 0, 0))
    robot = _prepare(Draft(upright, spec, [], is_urdf=False), purpose)
    frame = {key: getattr(config, key) for key in ("up", "forward", "origin")}
    return replace(robot, config=replace(robot.config, **frame))


def _built_in(config: RobotConfig) -> Draft:
    spec = builtin_spec(str(config.source))
    use_training_options(spec)
    return Draft(config, spec, [], is_urdf=True)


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
