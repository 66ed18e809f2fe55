"""The built-in tasks and terms. The files that set them up are in `gpusim.conf`."""

from pathlib import Path
from typing import Any, overload

import torch

from gpusim.env.base import VectorEnv
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.errors import require_count
from gpusim.tasks.locomotion.config import LeggedConfig
from gpusim.tasks.scenes import build_scene
from gpusim.tasks.short_forms import task_terms
from gpusim.tasks.standard.classic import CartPole, Pendulum
from gpusim.tasks.standard.config import GymnasiumConfig, StandardConfig, StandardTask
from gpusim.tasks.standard.gymnasium_env import GymnasiumEnv
from gpusim.tasks.standard.kernel_env import KernelEnv
from gpusim.tasks.tracking.config import TrackingConfig
from gpusim.tasks.tracking.files import write_clips
from gpusim.tasks.tracking.reference import Motions

AnyTask = (
    LeggedConfig | TrackingConfig | TaskConfig | StandardTask | StandardConfig | GymnasiumConfig
)

_SYSTEMS = {"cartpole": CartPole(), "pendulum": Pendulum()}


@overload
def make_env(config: TaskConfig, num_envs: int, *args: Any, **options: Any) -> Env: ...
@overload
def make_env(config: AnyTask, num_envs: int, *args: Any, **options: Any) -> VectorEnv: ...
def make_env(
    config: AnyTask,
    num_envs: int,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
) -> VectorEnv:
    require_count("num_envs", num_envs)
    require_count("seed", seed, least=0)
    if isinstance(config, GymnasiumConfig):
        return GymnasiumEnv(config, num_envs, seed, backend, device)
    setup = (num_envs, seed, backend, device, threads)
    if isinstance(config, StandardConfig):
        return KernelEnv(config, _SYSTEMS[config.kind], *setup)
    if isinstance(config, StandardTask):
        config = config.completed()
        terms = task_terms(config.with_critic())
    else:
        terms = task_terms(config)
    return Env(config, build_scene(config, terms), terms, *setup)


def copy_task_files(env: Env, folder: Path) -> dict[str, str]:
    """Write what this kind of task has read from files. Returns each key's copy."""
    if not isinstance(env.config, TrackingConfig):
        return {}
    write_clips(env.shared(Motions).clips, env.robot.model, folder / "motions")
    return {"motion": "motions"}
