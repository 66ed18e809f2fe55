"""`check`: what import makes of a robot, or of a clip for it."""

from pathlib import Path
from typing import Literal, NamedTuple

from gpusim.backends.devices import resolve_device
from gpusim.backends.factory import choose_backend
from gpusim.config import build
from gpusim.config.robot import RobotSpec
from gpusim.config.task import MotionConfig
from gpusim.files import SUMMARY_VERSION, output_folder, results, write_bytes, write_json
from gpusim.render.filming import picture
from gpusim.render.filming.video import write_video
from gpusim.robots import check as robot_report
from gpusim.robots.drop import stands
from gpusim.robots.editable_yaml import editable_yaml
from gpusim.robots.load import load_robot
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


def check(request: Request) -> CheckResult:
    config = build(CheckConfig, request.values)
    prefix = f"{Path(config.robot).stem.replace(':', '_')}_"
    out = output_folder(config.out, Path("runs", "check"), prefix)
    robot = load_robot(RobotSpec(source=config.robot), config.walking)
    backend = choose_backend(robot.model, config.backend, resolve_device(config.device))
    if config.motion:
        return _check_clips(config, robot, out)
    with results(out, NAMES):
        drop = stands(robot)
        write_bytes(out / "robot.yaml", editable_yaml(robot).encode())
        summary = {"version": SUMMARY_VERSION, "backend": backend}
        write_json(out / "summary.json", summary | robot_report.summary(robot, drop))
        walks = bool(robot.feet)
        titles = ["standing pose", "after the drop"] if walks else ["default pose", "after 2 s"]
        picture.draw(robot.model, [robot.qpos, drop.qpos], out / "robot.png", titles)
    task = {0: "reach", 2: "biped"}.get(len(robot.feet), "velocity")
    report = f"{robot_report.describe(robot)}\n\n{drop.verdict}"
    return CheckResult(report, out, {"task": task, "robot": out / "robot.yaml"})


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
