"""The built-in terms. The tasks that combine them are YAML files in `gpusim.conf`."""

import torch

from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.env.terms import bind_terms
from gpusim.tasks import metrics, observations, rewards, terminations

LIBRARY = {
    "observations": observations,
    "rewards": rewards,
    "terminations": terminations,
    "metrics": metrics,
}


def make_env(
    config: TaskConfig,
    num_envs: int,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
) -> Env:
    return Env(config, bind_terms(config, LIBRARY), num_envs, seed, backend, device, threads)
