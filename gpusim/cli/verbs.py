"""What each verb does with its composed config."""

import gc
import importlib
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from gpusim.cli.configs import Configs
from gpusim.config import Natural, Spec, build, merged
from gpusim.config.task import MotionConfig
from gpusim.errors import GpusimError
from gpusim.files import SUMMARY_VERSION, folder_name, output_folder, write_bytes, write_json

if TYPE_CHECKING:
    from gpusim.robots.robot import Robot

_CLIP_FPS, _CLIP_PIXELS = 25, 320  # of the video that `check` makes


@dataclass(frozen=True)
class Request:
    values: dict[str, Any]
    typed: list[str]  # the keys that were given on the command line
    configs: Configs


class CheckConfig(MotionConfig):
    robot: str
    walking: bool | None
    backend: Literal["auto", "fused", "mjwarp", "mjx", "mujoco"]
    device: str
    out: str | None


class ExportConfig(Spec):
    run: str
    out: str | None
    checkpoint: Natural | str | None
    target: Literal["onnx", "unitree"]
    joint_order: list[str] | None
    clip: Natural | None


def _pop_text(values: dict[str, Any], key: str) -> str | None:
    value = values.pop(key)
    return None if value is None else build(str, value, key)


def _robot_patch(values: dict[str, Any]) -> dict[str, Any]:
    """`robot=X` is short for `task.robot.source=X`."""
    if isinstance(values["robot"], dict):
        raise GpusimError("set a robot's keys in its YAML file, or as task.robot.KEY=VALUE.")
    source = _pop_text(values, "robot")
    return {"robot": {"source": source}} if source else {}


def _robot_into_task(given: dict[str, Any]) -> dict[str, Any]:
    """The values, with `robot` moved into `task`."""
    values = dict(given)
    values["task"] = merged(values["task"], _robot_patch(values))
    return values


@contextmanager
def _importing() -> Iterator[None]:
    """PyTorch's modules are a million lasting objects, which the collector would keep scanning."""
    first = "gpusim.learn.train" not in sys.modules
    gc.disable()
    try:
        yield
    finally:
        if first:
            gc.freeze()
        gc.enable()


def run_train(request: Request) -> None:
    with _importing():
        from gpusim.cli.evaluation import report_training
        from gpusim.learn.presets import train_config
        from gpusim.learn.ranks import joined
        from gpusim.learn.runs.fine_tuning import inherited_keys
        from gpusim.learn.runs.resume import resumed_config
        from gpusim.learn.runs.run import Run
        from gpusim.learn.served import with_served_task
        from gpusim.learn.train import train

    values = _robot_into_task(request.values)
    out, resume = _pop_text(values, "out"), _pop_text(values, "resume")
    if resume is None:
        init = values["init"] = _pop_text(values, "init")
        inherited = inherited_keys(init) if init else None
        config = train_config(with_served_task(values, request.typed), inherited)
    else:
        stored = Run(Path(resume).expanduser())
        config = resumed_config(stored, values, request.typed)

    def destination() -> Run:
        if resume is None:
            return Run(output_folder(out, Path("runs", folder_name(config.task.name))))
        if out is None or Path(out).expanduser().resolve() == stored.folder.resolve():
            return stored
        return stored.copy_to(output_folder(out, Path()))

    with joined(config.device, config.backend) as ranks:
        run = ranks.by_leader(destination)
        summary = train(config, run, resume is not None, ranks)
    if summary.get("eval"):
        report_training(config, run, summary)
    if ranks.leads:
        print(f"Results are in {run.folder}")


def run_eval(request: Request) -> None:
    from gpusim.cli.evaluation import evaluate_run
    from gpusim.config.run import EvalConfig

    evaluate_run(build(EvalConfig, _robot_into_task(request.values)))


def run_bench(request: Request) -> None:
    values = dict(request.values)
    name, patch = values.pop("bench"), values.pop("each_task")
    out = output_folder(_pop_text(values, "out"), Path("runs", "bench"), f"{name}_")
    patch = merged(patch, _robot_patch(values))
    names = build(list[str], values.pop("tasks"), "task")
    if name == "fps" and values["run"] is not None:
        from gpusim.learn.runs.run import Run

        if "tasks" in request.typed:
            raise GpusimError("run= brings its own task. Leave task= out.")
        tasks = [Run(Path(build(str, values["run"], "run")).expanduser()).task(patch)]
    else:
        tasks = [request.configs.task(task, patch=patch) for task in names]
    if not tasks:
        raise GpusimError("task must name at least one task.")
    try:
        importlib.import_module(f"gpusim.benchmarks.{name}").run(values, tasks, out)
    finally:
        if out.exists():
            print(f"Results are in {out}")


def run_check(request: Request) -> None:
    from gpusim.backends.devices import resolve_device
    from gpusim.backends.factory import choose_backend
    from gpusim.render import picture
    from gpusim.robots import check
    from gpusim.robots.drop import stands
    from gpusim.robots.load import load_robot
    from gpusim.robots.robot import RobotConfig
    from gpusim.robots.settings import editable_yaml

    config = build(CheckConfig, request.values)
    out = output_folder(
        config.out, Path("runs", "check"), f"{Path(config.robot).stem.replace(':', '_')}_"
    )
    robot = load_robot(RobotConfig(source=config.robot), config.walking)
    backend = choose_backend(robot.model, config.backend, resolve_device(config.device))
    if config.motion:
        return _check_motion(config, robot, out)
    drop = stands(robot)
    print(check.describe(robot), drop.verdict, sep="\n\n")
    write_bytes(out / "robot.yaml", editable_yaml(robot).encode())
    write_json(
        out / "summary.json",
        {"version": SUMMARY_VERSION, "backend": backend, **check.summary(robot, drop)},
    )
    titles = ["standing pose", "after the drop"] if robot.feet else ["default pose", "after 2 s"]
    picture.draw(robot.model, [robot.qpos, drop.qpos], out / "robot.png", titles)
    task = {0: "reach", 2: "biped"}.get(len(robot.feet), "velocity")
    print(f"Results are in {out}. To train: gpusim train task={task} robot={out / 'robot.yaml'}")


def _check_motion(config: CheckConfig, robot: "Robot", out: Path) -> None:
    from gpusim.render.video import write_video
    from gpusim.tasks.tracking import report
    from gpusim.tasks.tracking.files import read_clips

    given = config.model_dump(include=set(MotionConfig.model_fields), exclude_defaults=True)
    clips = read_clips(config, robot)
    facts = [report.summary(robot, clip) for clip in clips]
    print(*map(report.describe, facts), sep="\n\n", flush=True)
    write_json(out / "summary.json", {"version": SUMMARY_VERSION, "clips": facts})
    for clip in clips:
        poses = list(clip.resampled(robot.model, _CLIP_FPS).qpos)
        write_video(robot.model, poses, _CLIP_FPS, _CLIP_PIXELS, out / f"{clip.name}.mp4")
    keys = [f"task.{key}={value}" for key, value in given.items()]
    train = shlex.join(["gpusim", "train", "task=tracking", f"robot={config.robot}", *keys])
    print(f"Results are in {out}. To train: {train}")


def run_play(request: Request) -> None:
    from gpusim.deploy.play import PlayConfig, play
    from gpusim.learn.runs.run import Run

    values = {"task_name": None} | _robot_into_task(request.values)
    name, run = _pop_text(values, "task_name"), None
    config = build(PlayConfig, values)
    if config.run and not name:
        run = Run(Path(config.run).expanduser(), config.checkpoint)
        task, out = run.task(config.task), output_folder(config.out, run.folder / "play")
    elif name and not config.run:
        if config.checkpoint is not None:
            raise GpusimError("checkpoint= needs run=FOLDER, in place of task=.")
        task = request.configs.task(name, patch=config.task)
        out = output_folder(config.out, Path("runs", "play"), f"{folder_name(task.name)}_")
    else:
        raise GpusimError("give either run=FOLDER, or task=NAME to show a task before training.")
    if video := play(config, run, task, out):
        print(f"The video is {video}")


def run_export(request: Request) -> None:
    from gpusim.deploy.export import export
    from gpusim.learn.runs.run import Run

    values = dict(request.values)
    changes = _robot_patch(values)
    config = build(ExportConfig, values)
    run = Run(Path(config.run).expanduser(), config.checkpoint)
    out = output_folder(config.out, run.folder / "export")
    summary = export(run, out, changes, config.target, config.joint_order, config.clip)
    if "fell" in summary:
        walk = "falls" if summary["fell"] else f"stays up for {summary['seconds']:g} s"
        if "lin_vel_error" in summary:
            error = f"a velocity error of {summary['lin_vel_error']:.2f} m/s"
        else:
            error = f"its joints {summary['joint_pos_error']:.2f} rad from the clip's"
        print(f"In plain C MuJoCo the robot {walk}, with {error}.")
    print(f"{'PASS' if summary['passed'] else 'FAIL'}: {summary['reason']}.\nResults are in {out}")
    if not summary["passed"]:
        raise GpusimError("the export was written, but did not pass its check.")


def run_serve(request: Request) -> None:
    from gpusim.service.serve import ServeConfig, serve
    from gpusim.service.server import Server

    config = build(ServeConfig, _robot_into_task(request.values))

    def ready(server: Server) -> None:
        print(
            f"Serving {config.task.name}: {config.num_envs:,} envs,"
            f" backend={server.spec['backend']}, device={server.spec['device']},"
            f" address={server.address}",
            flush=True,
        )

    serve(config, ready)


def run_gather(request: Request) -> None:
    from gpusim.sweep.gather import GatherConfig, gather

    print(f"Results are in {gather(build(GatherConfig, request.values))}")
