"""A robot in one file, as it was prepared: MuJoCo's archive of its model, with gpusim's facts."""

import json
import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import mujoco
import numpy as np

from gpusim.config import build, to_plain
from gpusim.errors import GpusimError
from gpusim.files import folder_name, require_version, write_bytes
from gpusim.robots.robot import Robot, RobotConfig

SUFFIX = ".mjz"
VERSION = 1
_FACTS = "gpusim.json"
_PARTS = ("base", "tip", "feet", "rolling", "wheels", "fall_bodies")

Purpose = Literal["file", "arm", "walking"]


@dataclass
class Facts:
    """What a Robot holds besides its model."""

    purpose: Purpose
    config: RobotConfig
    qpos: list[float]
    action_scale: list[float]
    base: int
    tip: int | None
    feet: list[int]
    rolling: list[bool]
    wheels: list[int]
    fall_bodies: list[int]

    def robot(self, spec: mujoco.MjSpec, config: RobotConfig) -> Robot:
        parts = {name: getattr(self, name) for name in _PARTS}
        qpos, scale = np.array(self.qpos), np.array(self.action_scale)
        robot = Robot(
            config, spec, spec.compile(), qpos=qpos, action_scale=scale, changes=[], **parts
        )
        if self.purpose != "walking":
            return robot
        return replace(robot, max_tilt=config.max_tilt or 0.0, min_height=config.min_height or 0.0)


def freeze(robot: Robot, folder: Path) -> RobotConfig:
    """Write the robot into `folder`. The `source` of the config that loads it counts from there."""
    config = replace(robot.config, source=f"robot{SUFFIX}", packages={})
    purpose: Purpose = "walking" if robot.feet else "file" if robot.tip is None else "arm"
    parts = {name: getattr(robot, name) for name in _PARTS}
    facts = to_plain(
        Facts(purpose, config, robot.qpos.tolist(), robot.action_scale.tolist(), **parts)
    )
    _write(robot.spec.copy(), folder / str(config.source), {"version": VERSION, **facts})
    return config


def freeze_object(source: str, folder: Path, name: str) -> str:
    """Write a model and its assets into `folder`, as one file for MuJoCo. Returns its name."""
    path = folder / f"object_{folder_name(name)}{SUFFIX}"
    _write(mujoco.MjSpec.from_file(str(Path(source).expanduser())), path)
    return path.name


def _write(spec: mujoco.MjSpec, path: Path, facts: object = None) -> None:
    spec.compiler.savecompiled = False  # compiled inertias would come back a little different
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, f"model{SUFFIX}")
        try:
            spec.encode(str(draft), spec.compile())
            if facts:
                with zipfile.ZipFile(draft, "a") as archive:
                    archive.writestr(_FACTS, json.dumps(facts))
        except (OSError, ValueError, mujoco.FatalError) as error:
            raise GpusimError(f"can't write {path}: {error}.") from error
        write_bytes(path, draft.read_bytes())


def read_facts(path: Path) -> Facts:
    try:
        with zipfile.ZipFile(path) as archive:
            values = dict(json.loads(archive.read(_FACTS)))
    except (OSError, KeyError, ValueError, TypeError, zipfile.BadZipFile) as error:
        raise GpusimError(
            f"{path} is damaged, or isn't the robot of a run. Give an MJCF or URDF file."
        ) from error
    require_version(path, values.pop("version", None), VERSION)
    return build(Facts, values, path.name)
