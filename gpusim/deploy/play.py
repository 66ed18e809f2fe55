"""`gpusim play`: watch a policy, as a video or live."""

import dataclasses
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import torch

from gpusim.config import Natural, Positive, Within
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.env.ground import RoughGround
from gpusim.errors import GpusimError, notice
from gpusim.learn.policy import batch, load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env
from gpusim.render.video import write_video
from gpusim.render.viewer import Viewer
from gpusim.tasks import AnyTask
from gpusim.tasks.locomotion.config import LeggedConfig

_VIDEO_FPS = 25


@dataclass
class PlayConfig:
    run: str
    out: str | None
    live: bool
    seconds: Positive | None
    command: tuple[float, float, float] | None
    pixels: Annotated[int, Within(32, 2048)]
    level: Natural
    column: Natural
    host: str
    port: Annotated[int, Within(0, 65535)]
    seed: Natural
    backend: str
    device: str
    task: dict[str, Any]
    checkpoint: Natural | str | None = None


def play(config: PlayConfig, run: Run, task: AnyTask, out: Path) -> Path | None:
    """Returns the video's path, if one was made."""
    steered = config.live or config.command is not None
    if steered:
        if not isinstance(task, LeggedConfig):
            raise GpusimError(f"live= and command= steer a legged task, and {task.name} isn't one.")
        task = dataclasses.replace(task, episode_seconds=1e6, episode_steps=None)
    env = trained_env(run, task, 1, config.seed, config.backend, config.device, threads=1)
    if env.sim is None:
        raise GpusimError(f"{task.name} has no MuJoCo model to show. Use gpusim eval.")
    poses = _poses(env, run)
    if isinstance(env, Env):
        _choose_tile(env, config.level, config.column)
        if steered:
            env.commands.hold(config.command or (0.0, 0.0, 0.0))
        if config.live:
            _show_live(config, env, poses)
            return None
    stride = max(1, round(1 / (_VIDEO_FPS * env.dt)))
    shown = list(itertools.islice(poses, 0, max(1, round((config.seconds or 5) / env.dt)), stride))
    write_video(
        env.sim.model, shown, 1 / (stride * env.dt), config.pixels // 2 * 2, out / "play.mp4"
    )
    return out / "play.mp4"


def _choose_tile(env: Env, level: int, column: int) -> None:
    levels, columns = env.scene.terrain.origins.shape[:2] if env.scene.terrain else (1, 1)
    if level >= levels or column >= columns:
        raise GpusimError(f"this task has level=0 to {levels - 1}, and column=0 to {columns - 1}.")
    if isinstance(env.ground, RoughGround):
        env.ground.level.fill_(level)
        env.ground.column.fill_(column)


def _poses(env: VectorEnv, run: Run) -> Iterator[np.ndarray]:
    policy = load_policy(run, env)
    obs, _ = env.reset()
    while True:
        yield env.sim.qpos[0].double().cpu().numpy().copy()
        with torch.no_grad():
            obs, _, terminated, truncated, _ = env.step(policy(batch(obs)))
            policy.reset(terminated | truncated)


def _show_live(config: PlayConfig, env: Env, poses: Iterator[np.ndarray]) -> None:
    keys = ("forward", "sideways", "yaw_rate")
    sliders = {key.replace("_", " "): env.get(f"commands.{key}") for key in keys}
    if config.host not in ("127.0.0.1", "localhost", "::1"):
        notice(f"anyone who can reach {config.host} can see and steer this viewer.")
    viewer = Viewer(env.sim.model, next(poses), sliders, config.host, config.port)
    print(f"Open {viewer.url} in a browser. Ctrl-C stops it.", flush=True)
    due = time.monotonic()
    try:
        for qpos in itertools.islice(
            poses, round(config.seconds / env.dt) if config.seconds else None
        ):
            forward, sideways, _ = env.state.base_lin_vel[0].tolist()
            turn = env.state.base_ang_vel[0, 2].item()
            viewer.show(
                qpos, f"measured: {forward:+.1f} m/s, {sideways:+.1f} m/s, {turn:+.1f} rad/s"
            )
            env.commands.hold(viewer.values)
            due = max(due + env.dt, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0.0))
    finally:
        viewer.close()
