"""From a name or a file to a robot: as its file has it, or prepared for a task."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.robots import freeze
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.builtin import builtin_names, builtin_spec
from gpusim.robots.editing import mujoco_warnings
from gpusim.robots.formats.inertia import list_implausible
from gpusim.robots.formats.meshes import check_units
from gpusim.robots.formats.read import compile_repairing, read_model, use_training_options
from gpusim.robots.formats.visuals import add_visuals
from gpusim.robots.freeze import Purpose
from gpusim.robots.geometry import at_pose, scalar_joints
from gpusim.robots.hand.prepare import prepare_hand
from gpusim.robots.names import per_joint
from gpusim.robots.pose import default_pose
from gpusim.robots.prepare import keyframes, scene
from gpusim.robots.prepare.arm import prepare_arm
from gpusim.robots.robot import Robot, RobotProperties, driven_names
from gpusim.robots.sensors import restore_sensors, take_sensors
from gpusim.robots.sources import model_file, resolve
from gpusim.robots.walking.limbs import has_legs
from gpusim.robots.walking.prepare import prepare_walking

_FRAME = ("up", "forward", "origin")
# What can't be done again to a model that has been prepared.
_SET_ONCE = ("base", *_FRAME, "mesh_scale", "hull_vertices", "self_collision", "exact", "visuals")


def load_file(settings: RobotSpec) -> Robot:
    """The file's own actuators, base, floor and objects. Only what is broken is repaired."""
    return _load(settings, "file")


def load_robot(settings: RobotSpec, walking: bool | None = True) -> Robot:
    """The file, with servos on its joints and ground beneath it.

    For `walking` it gets a free base, feet and a standing pose. Otherwise its base stays as the
    file has it, and it gets an end effector. None chooses by whether it has legs.
    """
    return _load(settings, None if walking is None else "walking" if walking else "arm")


def load_hand(settings: RobotSpec) -> Robot:
    """The file with servos, fixed palm up, and in a pose that cradles an object."""
    return _load(settings, "hand")


def _load(settings: RobotSpec, purpose: Purpose | None) -> Robot:
    """Keys that `settings` sets override those of the YAML or built-in that its `source` names."""
    settings = resolve(settings)
    source = str(settings.source)
    path = None if source in builtin_names() else model_file(source)
    changes: list[str] = []
    with _blaming(str(path or source), changes):
        if path and path.suffix != freeze.SUFFIX:
            return _prepare(read_model(path, settings, changes), purpose)
        robot = _thaw(path, settings, purpose) if path else _prepare(_built_in(settings), purpose)
    # The model and its settings are one description, with no file to differ from.
    return replace(robot, changes=[])


def _prepare(builder: RobotBuilder, purpose: Purpose | None) -> Robot:
    settings, model = builder.settings, compile_repairing(builder)
    root = scene.find_base(model, settings.base, needs_servos=purpose != "file")
    check_units(model, np.flatnonzero(model.body_rootid == root).tolist(), builder.mesh_files)
    list_implausible(model, root, builder.changes)
    if purpose is None:
        walks = settings.feet or (not settings.tip and has_legs(model, root))
        purpose = "walking" if walks else "arm"
    builder.keyframe = keyframes.choose_keyframe(builder, model, root, purpose == "walking")
    if builder.keyframe is not None and model.nmocap:
        keyframes.place_mocap_bodies(builder.spec, model, builder.keyframe)
        model = builder.spec.compile()
    sensors = take_sensors(builder, model) if purpose != "file" else []
    steps: dict[Purpose, Callable[[RobotBuilder, mujoco.MjModel, int], Robot]]
    steps = {"arm": prepare_arm, "hand": prepare_hand, "walking": prepare_walking}
    robot = steps.get(purpose, _as_it_is)(builder, model, root)
    if sensors:
        restore_sensors(builder, sensors)
        robot = replace(robot, model=builder.spec.compile())
    if not builder.visuals:
        return robot
    model = add_visuals(builder, robot.model)
    tip = None if robot.tip is None else model.site(robot.model.site(robot.tip).name).id
    return replace(robot, model=model, tip=tip)


def _thaw(path: Path, settings: RobotSpec, purpose: Purpose | None) -> Robot:
    """A run's own robot. It is prepared again only if its settings have been changed."""
    manifest, spec = freeze.read_manifest(path), freeze.read_spec(path)
    stored = manifest.settings.replace(source=settings.source)
    if settings == stored and purpose in (manifest.purpose, None):
        qpos = np.array(manifest.qpos)
        return Robot(settings, manifest.properties, spec, spec.compile(), qpos, [], manifest.tip)
    if fixed := [key for key in _SET_ONCE if getattr(settings, key) != getattr(stored, key)]:
        raise GpusimError(
            f"`{fixed[0]}` can't change in a robot that a run has stored. Give the original"
            " file too, with robot=FILE."
        )
    if manifest.purpose != "walking":
        return _prepare(RobotBuilder(settings, spec, []), purpose)
    upright = settings.replace(up="z", forward="x", origin=(0, 0, 0))
    robot = _prepare(RobotBuilder(upright, spec, []), purpose)
    frame = manifest.properties.model_dump(include=set(_FRAME))
    return replace(robot, properties=robot.properties.model_copy(update=frame))


def _built_in(settings: RobotSpec) -> RobotBuilder:
    spec = builtin_spec(str(settings.source))
    use_training_options(spec)
    return RobotBuilder(settings, spec, [], is_urdf=True)


def _as_it_is(builder: RobotBuilder, model: mujoco.MjModel, root: int) -> Robot:
    settings, spec, original, base = builder.settings, builder.spec, model, model.body(root).name
    if builder.is_urdf and settings.floating:
        scene.float_base(spec, spec.body(base), builder.changes)
        model = spec.compile()
    qpos = at_pose(model, default_pose(builder, model, original, root)).qpos.copy()
    speeds = builder.speeds | per_joint("speed", settings.speed, scalar_joints(model, root))
    properties = RobotProperties(base=base, joints=driven_names(model), speed=speeds)
    return builder.build(properties, model, qpos)


@contextmanager
def _blaming(source: str, changes: list[str]) -> Iterator[None]:
    """Name the file in errors, and list MuJoCo's warnings rather than print them."""

    def note(message: object, *_: object) -> None:
        if (line := f"MuJoCo warns: {message}") not in changes:
            changes.append(line)

    try:
        with mujoco_warnings(note), warnings.catch_warnings():
            warnings.showwarning = note  # type: ignore[assignment]
            yield
    except (ValueError, mujoco.FatalError) as error:
        message = re.sub(r"^(XML )?Error: ", "", str(error).strip()).replace("\n", "; ")
        raise GpusimError(f"{source}: {message}") from error
