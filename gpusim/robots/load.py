"""`load_robot`: from a name or a file to a robot that is ready to train."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.model import BALL
from gpusim.robots import scene
from gpusim.robots.builtin import builtin_names, builtin_spec
from gpusim.robots.contacts import simplify_contacts
from gpusim.robots.feet import make_feet
from gpusim.robots.files import read_model
from gpusim.robots.geometry import body_names, chain, lowest, posed, scalar_joints, solid_geoms
from gpusim.robots.inertia import repair_inertias
from gpusim.robots.meshes import check_units, locate_assets, scale_meshes
from gpusim.robots.names import match, per_joint
from gpusim.robots.pose import check_limits, neutral_pose, standing_pose
from gpusim.robots.robot import Robot, RobotConfig
from gpusim.robots.servos import SETTINGS, file_servos, install, tune
from gpusim.robots.sources import model_file, resolve


def load_robot(config: RobotConfig) -> Robot:
    """Keys that `config` sets override those of the YAML or built-in that its `source` names."""
    config = resolve(config)
    source = str(config.source)
    changes: list[str] = []
    if source in builtin_names():
        with _blaming(source, changes):
            spec = builtin_spec(source)
            scene.use_training_options(spec)
            robot = _prepare(spec, config, {}, changes, stiffen=True)
        # The model file and its settings are one description, with nothing to differ from.
        return replace(robot, changes=[])
    path = model_file(source)
    with _blaming(str(path), changes):
        spec, is_urdf = read_model(path, changes)
        if is_urdf and not spec.authored.option:
            scene.use_training_options(spec)
            changes.append("set a 5 ms time step and the implicitfast integrator")
        scene.name_elements(spec)
        files = locate_assets(spec, path.parent, config.packages or {}, changes)
        scale_meshes(spec, config.mesh_scale or 1.0, changes)
        repair_inertias(spec, changes)
        return _prepare(spec, config, files, changes, stiffen=is_urdf)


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


def _prepare(
    spec: mujoco.MjSpec,
    config: RobotConfig,
    mesh_files: dict[str, str],
    changes: list[str],
    stiffen: bool,
) -> Robot:
    exact, self_collision = bool(config.exact), config.self_collision is not False
    spec.compiler.fusestatic = False  # not until the feet are known
    original = spec.compile()
    root = scene.find_base(original, config.base)
    check_units(original, np.flatnonzero(original.body_rootid == root).tolist(), mesh_files)
    scene.check_upright(original, root)
    scene.isolate(spec, original, root, exact, changes)
    if stiffen:
        scene.stiffen_contacts(spec)
        changes.append("made contacts stiffer than MuJoCo's default: solref 0.01, solimp 0.95 0.99")

    model = spec.compile()
    joints = scalar_joints(model)
    keyframe = scene.keyframe_pose(original)
    balls = [model.joint(j).name for j in np.flatnonzero(model.jnt_type == BALL)]
    turns = {name: keyframe[name] for name in balls if name in keyframe}
    given = per_joint("pose", config.pose, joints)
    check_limits(model, given)
    pose = {name: keyframe[name].item() for name in joints if name in keyframe} | given
    rough = posed(model, neutral_pose(model) | pose | turns)
    feet = make_feet(spec, model, rough, config.feet, changes)
    names = [body.name if body.name != "world" else "" for body in spec.bodies]
    falls = [names[i] for i in match("body in fall_bodies", config.fall_bodies or [], names)]
    if both := [name for name in falls if name in feet]:
        raise GpusimError(f"{both[0]} is a foot, so it can't be in `fall_bodies`.")
    scene.fuse_fixed_bodies(spec, feet + falls, changes)

    model = spec.compile()
    base, foot_ids = int(model.jnt_bodyid[0]), [model.body(name).id for name in feet]
    if len(pose) < len(joints):
        pose = standing_pose(model, foot_ids) | pose
    data = posed(model, pose | turns)
    qpos = data.qpos.copy()
    qpos[2] = -lowest(model, data, solid_geoms(model))
    hips = np.mean([data.xanchor[chain(model, foot)[0], 2] for foot in foot_ids]) + qpos[2]
    found = file_servos(model, config.joints)
    servos = tune(model, found, config, len(feet), max(hips, 0.02))
    install(spec, model, found, servos, changes)
    simplify_contacts(spec, qpos, feet, self_collision, exact, changes)
    scene.restore_keyframes(spec, original)

    model = spec.compile()
    if config.fall_bodies is None:
        falls = _trunk(model, foot_ids)
    max_tilt = config.max_tilt or 1.0
    min_height = config.min_height
    if min_height is None:
        min_height = max(round(float(qpos[2] - 0.5 * hips), 3), 0.0)
    elif min_height and min_height >= qpos[2]:
        raise GpusimError(f"`min_height` must be below the standing height, {qpos[2]:.3f} m.")
    settings: dict[str, Any] = {
        key: {name: value for name, s in servos.items() if (value := getattr(s, key)) is not None}
        for key in SETTINGS
    }
    filled = replace(
        config,
        base=model.body(base).name,
        joints=list(servos),
        feet=feet,
        pose={name: pose[name] for name in joints},
        fall_bodies=falls,
        max_tilt=max_tilt,
        min_height=min_height,
        mesh_scale=config.mesh_scale or 1.0,
        packages=config.packages or {},
        self_collision=self_collision,
        exact=exact,
        **settings,
    )
    return Robot(
        config=filled,
        spec=spec,
        model=model,
        base=base,
        feet=foot_ids,
        fall_bodies=[model.body(name).id for name in falls],
        qpos=qpos,
        action_scale=np.array([servo.action_scale for servo in servos.values()]),
        max_tilt=max_tilt,
        min_height=min_height,
        changes=changes,
    )


def _trunk(model: mujoco.MjModel, feet: list[int]) -> list[str]:
    """What can collide of the base, and of the heaviest link that is not part of a leg."""
    legs = {model.jnt_bodyid[joint] for foot in feet for joint in chain(model, foot)}
    mass = np.bincount(model.body_weldid, model.body_mass)
    mass[[0, *legs]] = -1
    links = (model.jnt_bodyid[0], mass.argmax())
    bodies = np.unique(model.geom_bodyid[solid_geoms(model)])
    return [body_names(model)[body] for body in bodies if model.body_weldid[body] in links]
