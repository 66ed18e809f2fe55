"""`check`: what import makes of a robot, or of a clip for it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import mujoco
import numpy as np

from gpusim.backends.devices import resolve_device
from gpusim.backends.factory import choose_backend
from gpusim.config import build
from gpusim.config.robot import RobotSpec
from gpusim.config.task import MotionConfig, ObjectConfig, TaskSpec
from gpusim.errors import GpusimError
from gpusim.files import SUMMARY_VERSION, output_folder, results, write_bytes, write_json
from gpusim.render.filming import picture
from gpusim.render.filming.video import write_video
from gpusim.robots import check as robot_report
from gpusim.robots.drop import Drop, stands
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.gripper.prepare import fit_to_gripper, prepare_gripper
from gpusim.robots.hand.fingers import is_hand
from gpusim.robots.hand.hold import OBJECT, fit_object, holds
from gpusim.robots.load import load_hand, load_robot
from gpusim.robots.objects import add_objects
from gpusim.robots.robot import Robot
from gpusim.tasks.tracking import report as clip_report
from gpusim.tasks.tracking.files import read_clips
from gpusim.verbs.request import Request

NAMES = ("summary.json", "robot.yaml", "robot.png")
_CLIP_FPS, _CLIP_PIXELS = 25, 320


class CheckConfig(MotionConfig):
    robot: str
    walking: bool | None
    backend: Literal["auto", "fused", "mjwarp", "mjx", "mujoco"]
    device: str
    out: str | None


class CheckResult(NamedTuple):
    report: str
    folder: Path
    train_keys: dict[str, object]  # that would train on what was checked


class _Showing(NamedTuple):
    """A robot in the task that suits it."""

    task: str
    drop: Drop
    model: mujoco.MjModel
    poses: dict[str, np.ndarray]  # by title
    targets: Sequence[Sequence[float]] = ()
    notes: Sequence[str] = ()


def check(request: Request) -> CheckResult:
    config = build(CheckConfig, request.values)
    prefix = f"{Path(config.robot).stem.replace(':', '_')}_"
    out = output_folder(config.out, Path("runs", "check"), prefix)
    robot = load_robot(RobotSpec(source=config.robot), config.walking)
    backend = choose_backend(robot.model, config.backend, resolve_device(config.device))
    if config.motion:
        return _check_clips(config, robot, out)
    if config.walking is None and not robot.feet and _is_meant_as_hand(robot):
        robot = load_hand(RobotSpec(source=config.robot))
    with results(out, NAMES):
        if robot.properties.fingers:
            shown = _holding(robot, request.configs.task("spin"))
        else:
            shown = (
                _standing(robot) if robot.feet else _lifting(robot, request.configs.task("lift"))
            )
        write_bytes(out / "robot.yaml", editable_yaml(robot).encode())
        summary = {"version": SUMMARY_VERSION, "backend": backend}
        write_json(out / "summary.json", summary | robot_report.summary(robot, shown.drop))
        poses, titles = shown.poses.values(), list(shown.poses)
        picture.draw(shown.model, poses, out / "robot.png", titles, shown.targets)
    report = "\n\n".join([robot_report.describe(robot), shown.drop.verdict, *shown.notes])
    return CheckResult(report, out, {"task": shown.task, "robot": out / "robot.yaml"})


def _is_meant_as_hand(robot: Robot) -> bool:
    given = robot.settings
    return bool(given.fingers or given.palm) or (not given.tip and is_hand(robot.model, robot.base))


def _standing(robot: Robot) -> _Showing:
    drop, task = stands(robot), {0: "reach", 2: "biped"}.get(len(robot.feet), "velocity")
    titles = ["standing pose", "after the drop"] if robot.feet else ["default pose", "after 2 s"]
    return _Showing(
        task, drop, robot.model, dict(zip(titles, [robot.qpos, drop.qpos], strict=True))
    )


def _holding(hand: Robot, task: TaskSpec) -> _Showing:
    model, qpos = _with_object(hand, task, fit_object(hand, task.objects[OBJECT]))
    drop = holds(hand, model, qpos)
    return _Showing(task.name, drop, model, {"start": qpos, "after the drop": drop.qpos})


def _lifting(arm: Robot, task: TaskSpec) -> _Showing:
    """The picture has a target at an upper corner of the workspace."""
    alone = _standing(arm)
    try:
        robot = prepare_gripper(arm)
    except GpusimError as error:
        return alone._replace(notes=[f"It isn't ready for task=lift: {error}"])
    given = fit_to_gripper(robot, OBJECT, task.objects[OBJECT] or ObjectConfig())
    model, qpos = _with_object(robot, task, given)
    settled = np.r_[alone.drop.qpos, qpos[len(robot.qpos) :]]
    poses = {"start of task=lift, and a target": qpos, "default pose, after 2 s": settled}
    low, high = np.array(robot.properties.workspace)
    target, note = [high[0], low[1], high[2]], robot_report.describe_gripper(robot, given)
    return _Showing(task.name, alone.drop, model, poses, [target], [note])


def _with_object(
    robot: Robot, task: TaskSpec, given: ObjectConfig
) -> tuple[mujoco.MjModel, np.ndarray]:
    spec = robot.spec.copy()
    spec.option.timestep = task.timestep or spec.option.timestep
    qpos = add_objects(spec, robot, {OBJECT: given}, floor=0.0)  # it has a `pos` already
    return spec.compile(), qpos


def _check_clips(config: CheckConfig, robot: Robot, out: Path) -> CheckResult:
    clips = read_clips(config, robot)
    summaries = [clip_report.summary(robot, clip) for clip in clips]
    with results(out, ["summary.json", *(f"{clip.name}.mp4" for clip in clips)]):
        write_json(out / "summary.json", {"version": SUMMARY_VERSION, "clips": summaries})
        for clip in clips:
            poses = list(clip.resampled(robot.model, _CLIP_FPS).qpos)
            write_video(robot.model, poses, _CLIP_FPS, _CLIP_PIXELS, out / f"{clip.name}.mp4")
    given = config.model_dump(include=set(MotionConfig.model_fields), exclude_defaults=True)
    keys = {f"task.{key}": value for key, value in given.items()}
    report = "\n\n".join(map(clip_report.describe, summaries))
    return CheckResult(report, out, {"task": "tracking", "robot": config.robot, **keys})
