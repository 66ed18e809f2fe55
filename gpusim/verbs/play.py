"""`play`: watch a policy or an untrained task, as a video or live."""

from pathlib import Path
from typing import Annotated, Any, Literal

import torch
from pydantic import Field

from gpusim.config import Count, Natural, Positive, Spec, build
from gpusim.config.task import TaskSpec
from gpusim.env.env import Env
from gpusim.env.state.ground import RoughGround
from gpusim.errors import GpusimError, notice
from gpusim.files import folder_name, output_folder, results
from gpusim.learn.runs.run import Run
from gpusim.learn.torch_settings import torch_settings_kept
from gpusim.render.filming.video import write_video
from gpusim.tasks import make_env
from gpusim.tasks.specs import changed
from gpusim.verbs.request import Request, folder_for, pop_text
from gpusim.viewer import commands, drivers, live
from gpusim.viewer.playback import Playback

_VIDEO_FPS = 25
_VIDEO_SECONDS, _LONGEST_CLIP = 5.0, 60.0


class PlayConfig(Spec):
    run: str | None
    out: str | None
    live: bool
    seconds: Positive | None
    command: commands.Given
    pixels: Annotated[Natural, Field(ge=32, le=2048)]
    level: Natural | None
    column: Natural | None
    host: str
    port: Annotated[Natural, Field(le=65535)] | None
    seed: Natural
    backend: str
    device: str
    threads: Count | None
    task: dict[str, Any]
    checkpoint: Natural | str | None = None
    policy: Literal["zero", "random"] | None = None


def play(request: Request) -> Path | None:
    """Returns the video's path, if one was made."""
    values = request.with_robot()
    name, run = pop_text(values, "task_name"), None
    config = build(PlayConfig, values)
    if config.run and not name:
        run = Run(Path(config.run).expanduser(), config.checkpoint, config.task)
        task, out = run.task(), folder_for(config.out, run, "play")
    elif name and not config.run:
        if config.checkpoint is not None:
            raise GpusimError("checkpoint= needs run=FOLDER, in place of task=.")
        task = request.configs.task(name, patch=config.task)
        out = output_folder(config.out, Path("runs", "play"), f"{folder_name(task.name)}_")
    else:
        raise GpusimError("give either run=FOLDER, or task=NAME to show a task before training.")
    with results(out, [] if config.live else ["play.mp4"]), torch_settings_kept():
        torch.set_num_threads(config.threads or torch.get_num_threads())
        return _show(config, run, task, out)


def _show(config: PlayConfig, run: Run | None, task: TaskSpec, out: Path) -> Path | None:
    if not task.has_scene:
        raise GpusimError(f"{task.name} has no MuJoCo model to show. Use gpusim eval.")
    if config.live:
        live.require_address(config.host, config.port)
    elif run and not config.policy:
        run.load()  # only the viewer can wait for a first checkpoint
    if task.terrain:  # stay on the tile that was asked for
        task = changed(task, {"curriculum": {"enabled": False}})
    env = make_env(task, 1, config.seed, config.backend, config.device, threads=1)
    _choose_tile(env, config.level, config.column)
    held = commands.by_name(env, config.command)
    driver = _driver(config, run, env)  # a checkpoint brings the ranges that it was trained on
    for name, values in held.items():
        commands.SteeredCommand(env, name).hold_given(values, limited=config.live)
    playback = Playback(env, driver, config.seed)
    if "velocity" in env.commands and (config.live or held):
        playback.lift_time_limit()
    if not config.live:
        _film(config, playback, out / "play.mp4")
        return out / "play.mp4"
    about = ({"run": str(run.folder)} if run else {}) | {"task": task.name}
    live.show_live(playback, held, about, (config.host, config.port), config.seconds)
    return None


def _driver(config: PlayConfig, run: Run | None, env: Env) -> drivers.Zero:
    if config.policy == "random":
        return drivers.Random(env, config.seed)
    return drivers.Trained(env, run) if run and not config.policy else drivers.Zero(env)


def _choose_tile(env: Env, level: int | None, column: int | None) -> None:
    """By default one that is plainly rough: a low level of a smooth slope looks flat."""
    terrain = env.scene.terrain
    levels, columns = terrain.origins.shape[:2] if terrain else (1, 1)
    rough = [k for k, kind in enumerate(terrain.kinds if terrain else ()) if "slope" not in kind]
    level = (levels - 1) // 2 if level is None else level
    column = next(iter(rough), 0) if column is None else column
    if level >= levels or column >= columns:
        raise GpusimError(f"this task has level=0 to {levels - 1}, and column=0 to {columns - 1}.")
    if isinstance(env.ground, RoughGround):
        env.ground.level.fill_(level)
        env.ground.column.fill_(column)


def _film(config: PlayConfig, playback: Playback, path: Path) -> None:
    """Without `seconds`, a clip that the robot imitates is shown to its end."""
    env, poses, extras, ghosts = playback.env, [], [], []
    whole_clip = config.seconds is None and playback.ghost is not None
    seconds = config.seconds or (_LONGEST_CLIP if whole_clip else _VIDEO_SECONDS)
    stride = max(1, round(1 / (_VIDEO_FPS * env.dt)))
    for step in range(max(1, round(seconds / env.dt))):
        if step % stride == 0:
            poses.append(playback.qpos)
            extras.append(playback.extras)
            ghosts += [] if (ghost := playback.ghost) is None else [ghost]
        playback.step()
        long_enough = playback.falls and step * env.dt >= _VIDEO_SECONDS
        if whole_clip and (playback.time_outs or long_enough):
            break
    if playback.falls:
        notice(f"falls in the video: {playback.falls}, the last {playback.last_fall}.")
    fps, pixels = 1 / (stride * env.dt), config.pixels // 2 * 2
    write_video(env.sim.model, poses, fps, pixels, path, ghosts or None, config.threads, extras)
