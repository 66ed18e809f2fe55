"""The built-in tasks and terms. The files that set them up are in `gpusim.conf`."""

from typing import Any, overload

import torch

from gpusim.env.base import VectorEnv
from gpusim.env.cameras import CameraEnv
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.env.terms import bind_terms
from gpusim.errors import require_count
from gpusim.tasks import metrics, observations, pixels, rewards, standard, terminations
from gpusim.tasks.pixels import PixelsConfig
from gpusim.tasks.standard.config import GymnasiumConfig, StandardConfig

AnyTask = TaskConfig | StandardConfig | GymnasiumConfig | PixelsConfig

LIBRARY = {
    "observations": observations,
    "rewards": rewards,
    "terminations": terminations,
    "metrics": metrics,
}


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
    setup = (num_envs, seed, backend, device, threads)
    if isinstance(config, TaskConfig):
        kind = CameraEnv if any(config.cameras.values()) else Env
        return kind(config, bind_terms(config, LIBRARY), *setup)
    if isinstance(config, PixelsConfig):
        return pixels.CartPolePixels(config, *setup)
    return standard.make(config, *setup)
