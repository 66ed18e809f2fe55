"""From a training config to its env and learner."""

from contextlib import closing

import torch

from gpusim.backends.devices import free_memory, resolve_device
from gpusim.config.run import RunSpec
from gpusim.env.base import VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.fused.choice import best_precision
from gpusim.learn.learner import Learner
from gpusim.learn.memory import Sizes, require_training_room, training_bytes
from gpusim.learn.ranks import ALONE, Ranks
from gpusim.learn.training.served import served_env
from gpusim.tasks import make_env

_USUAL_SIZES = Sizes(actor=150, critic=150, stored=300, images=(), actions=12, simulator=6000)


def set_up(config: RunSpec, ranks: Ranks = ALONE) -> tuple[RunSpec, Learner]:
    """Also returns the config with each automatic choice written out, so that it can't change."""
    threads = ranks.threads(config.threads)
    torch.set_num_threads(threads)
    task, algo = config.task, config.algo
    if config.address:
        env = served_env(config, config.address, ranks)
    else:
        env = _local_env(config, ranks.seed(config.seed), threads)
    if isinstance(env, Env):
        task = env.config.replace(robot=env.robot.config, substeps=env.scene.substeps)
    env.set_ranks(ranks.size)
    if algo.precision == "auto":
        best = best_precision(algo, env)
        if ranks.sum(best == "bfloat16")[0] not in (0, ranks.size):
            best = "float32"
        algo = algo.replace(precision=best)
    try:
        require_training_room(algo, env.num_envs, Sizes.of(env), env.device)
        learner = Learner(algo, env, config.seed, ranks, config.total_steps)
    except GpusimError:
        env.close()
        raise
    if config.compile:
        learner.compile()
    named = str(env.device) if env.device.index and ranks.size == 1 else env.device.type
    backend = env.backend if env.sim or config.address else config.backend
    config = config.replace(
        task=task, algo=learner.config, backend=backend, device=named, threads=threads
    )
    return config, learner


def _local_env(config: RunSpec, seed: int, threads: int) -> VectorEnv:
    """Where memory may be short, one env is measured before all are made."""
    device = resolve_device(config.device, config.backend)
    if training_bytes(config.algo, config.num_envs, _USUAL_SIZES) > free_memory(device) / 4:
        with closing(make_env(config.task, 1, seed, config.backend, device, threads)) as one:
            require_training_room(config.algo, config.num_envs, Sizes.of(one), device)
    return make_env(config.task, config.num_envs, seed, config.backend, device, threads)
