"""`gpusim.load`: a run's env and policy."""

import os
from collections.abc import Sequence
from pathlib import Path

import torch

from gpusim.cli.configs import Configs
from gpusim.deploy.policy import Policy
from gpusim.env.base import VectorEnv
from gpusim.learn.policy import load_policy
from gpusim.learn.runs.run import Run
from gpusim.learn.trained import trained_env


def load(
    run: str | os.PathLike[str],
    num_envs: int = 16,
    backend: str = "auto",
    device: str | torch.device = "auto",
    overrides: Sequence[str] = (),
    checkpoint: str | os.PathLike[str] | int | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    config_dir: str | os.PathLike[str] | None = None,
) -> tuple[VectorEnv, Policy]:
    """The env that `gpusim eval` would use, and the policy of the newest checkpoint.

    `overrides` change the task, as in `gpusim.make`. `checkpoint` is another one's file or its
    number of env steps. `config_dir` holds the task's own terms, unless Python finds them already.
    """
    stored = Run(Path(run).expanduser(), checkpoint)
    task = stored.task(Configs(config_dir).changes(overrides))
    env = trained_env(stored, task, num_envs, seed, backend, device, threads)
    return env, Policy(load_policy(stored, env), env.device)
