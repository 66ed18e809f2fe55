"""Gymnasium's standard tasks, batched."""

import torch

from gpusim.env.base import VectorEnv
from gpusim.tasks.standard.classic import CartPole, Pendulum
from gpusim.tasks.standard.config import GymnasiumConfig, StandardConfig
from gpusim.tasks.standard.gymnasium_env import GymnasiumEnv
from gpusim.tasks.standard.kernel_env import KernelEnv
from gpusim.tasks.standard.walker_env import WalkerEnv
from gpusim.tasks.standard.walkers import Ant, Humanoid, Walker

SYSTEMS = {"cartpole": CartPole(), "pendulum": Pendulum()}
WALKERS: dict[str, type[Walker]] = {"ant": Ant, "humanoid": Humanoid}


def make(
    config: StandardConfig | GymnasiumConfig,
    num_envs: int,
    seed: int,
    backend: str,
    device: str | torch.device,
    threads: int | None,
) -> VectorEnv:
    if isinstance(config, GymnasiumConfig):
        return GymnasiumEnv(config, num_envs, seed, backend, device)
    setup = (num_envs, seed, backend, device, threads)
    if config.kind in WALKERS:
        return WalkerEnv(config, WALKERS[config.kind], *setup)
    return KernelEnv(config, SYSTEMS[config.kind], *setup)
