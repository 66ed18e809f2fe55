"""A run's env as training left it: with its schedules and curricula where they had come to."""

from functools import reduce
from typing import Any

import torch

from gpusim.config import to_plain
from gpusim.config.task import TaskSpec
from gpusim.env.base import State, VectorEnv
from gpusim.env.env import Env
from gpusim.learn.runs.run import Run
from gpusim.tasks import make_env


def trained_env(
    run: Run,
    task: TaskSpec,
    num_envs: int,
    seed: int = 0,
    backend: str = "auto",
    device: str | torch.device = "auto",
    threads: int | None = None,
) -> VectorEnv:
    """`task` is the run's, perhaps changed. A changed number wins over what a curriculum set."""
    state = run.load()["env"]
    env = make_env(task, num_envs, seed, backend, device, threads)
    if isinstance(env, Env) and load_progress(run, state, task, env):
        env.reset(seed)
    return env


def load_progress(run: Run, state: State, task: TaskSpec, env: Env) -> bool:
    """From a checkpoint's `state`. Returns whether the task has numbers that this changes."""
    if not state:
        return False
    trained, asked = to_plain(run.config().task), to_plain(task)
    return env.load_progress(state, kept=lambda key: _at(trained, key) == _at(asked, key))


def _at(values: Any, key: str) -> Any:
    return reduce(lambda node, part: (node or {}).get(part), key.split("."), values)
