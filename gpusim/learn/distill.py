"""Teacher-student distillation: a policy learns to copy a trained one, from other inputs."""

import dataclasses
from pathlib import Path

from rsl_rl.algorithms import Distillation
from rsl_rl.storage import RolloutStorage

from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.config import DistillConfig, TrainConfig, required
from gpusim.learn.policy import batch, load_policy, network
from gpusim.learn.run import Run

_GROUP = "teacher"


def with_teacher(config: TrainConfig, algo: DistillConfig) -> TrainConfig:
    """Add what the teacher observed to the task, as a group of its own."""
    folder = Path(algo.teacher).expanduser().resolve()
    taught, task = Run(folder).config().task, config.task
    groups = task.observations | {"critic": None, _GROUP: taught.observations["policy"]}
    history = {"policy": task.history.get("policy", 1), _GROUP: taught.history.get("policy", 1)}
    return dataclasses.replace(
        config,
        task=dataclasses.replace(task, observations=groups, history=history),
        algo=dataclasses.replace(algo, teacher=str(folder)),
    )


def make_distillation(config: DistillConfig, env: Env) -> Distillation:
    teacher = Run(Path(config.teacher))
    theirs, ours = teacher.config().task.robot, env.robot.config
    for key in ("source", "pose", "action_scale"):
        if getattr(theirs, key) != getattr(ours, key):
            raise GpusimError(
                f"the teacher's actions mean something else: its robot has {key}"
                f" {getattr(theirs, key)}, and this task's has {getattr(ours, key)}."
            )
    if config.steps_per_env % config.gradient_length:
        raise GpusimError("algo.gradient_length must divide algo.steps_per_env.")
    obs, device = batch(env.observer.current()), str(env.device)
    return Distillation(
        network(config, env, ["policy"], actor=True),
        load_policy(teacher, env, _GROUP),
        RolloutStorage(
            "distillation", env.num_envs, config.steps_per_env, obs, [env.num_actions], device
        ),
        num_learning_epochs=required(config.epochs),
        gradient_length=config.gradient_length,
        learning_rate=config.learning_rate,
        max_grad_norm=config.max_grad_norm,
        device=device,
    )
