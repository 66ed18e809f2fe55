"""The built-in tasks and terms. The files that set them up are in `gpusim.conf`."""

from pathlib import Path
from typing import Any

import torch

from gpusim.config.task import TaskSpec
from gpusim.env.env import Env
from gpusim.errors import require_count
from gpusim.tasks.scenes import build_scene, scene_and_terms
from gpusim.tasks.specs import changed
from gpusim.tasks.standard.gymnasium_env import GymnasiumEnv
from gpusim.tasks.tracking.files import read_clips, write_clips
from gpusim.tasks.tracking.reference import Motions


def make_env(
    config: TaskSpec,
    num_envs: int,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
) -> Any:
    """An `Env` if the task has a scene, and else another `VectorEnv`."""
    require_count("num_envs", num_envs)
    require_count("seed", seed, least=0)
    if config.kind == "gymnasium":
        return GymnasiumEnv(config, num_envs, seed, backend, device)
    setup = (num_envs, seed, backend, device, threads)
    scene, terms = scene_and_terms(config)
    return Env(config, scene, terms, *setup)


def try_task(config: TaskSpec) -> None:
    """Read all the files and terms that a task names, with no env made."""
    if config.has_scene:
        has_file = config.terrain and config.terrain.file  # generated terrain reads nothing
        robot = build_scene(config if has_file else changed(config, {"terrain": None})).robot
        if config.motion:
            read_clips(config, robot)


def copy_task_files(env: Env, folder: Path) -> dict[str, str | None]:
    """Write what this kind of task has read from files. Returns each key's copy."""
    if env.config.kind != "tracking":
        return {}
    clips = env.shared(Motions).clips
    write_clips(clips, env.robot.model, folder / "motions")
    if all(env.config.motion_fps in (None, clip.fps) for clip in clips):
        return {"motion": "motions"}
    return {"motion": "motions", "motion_fps": None}  # it would overrule the rate of an npz's copy
