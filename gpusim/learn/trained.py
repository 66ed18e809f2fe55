"""A run's env as training left it: with its schedules and curricula where they had come to."""

import torch

from gpusim.config import to_plain, value_at
from gpusim.config.expand import collapse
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
    """`task` is the run's, perhaps changed."""
    state = run.load()["env"]
    env = make_env(task, num_envs, seed, backend, device, threads)
    if isinstance(env, Env) and load_progress(run, state, env):
        env.reset(seed)
    return env


def load_progress(run: Run, state: State, env: Env) -> bool:
    """From a checkpoint's `state`. Returns whether the task has numbers that this changes.

    A number that the user or `evaluation` gives wins over what a curriculum had set.
    """
    if not state:
        return False
    trained, asked = (collapse(to_plain(task)) for task in (run.config().task, env.config))
    given = run.changes, trained.get("evaluation")

    def kept(key: str) -> bool:
        is_given = any(value_at(changes, key) is not None for changes in given)
        return not is_given and value_at(trained, key) == value_at(asked, key)

    return env.load_progress(state, kept)
