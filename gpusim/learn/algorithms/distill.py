"""Teacher-student distillation: a policy learns to copy a trained one, from other inputs."""

import dataclasses
from pathlib import Path
from typing import Any

from rsl_rl import algorithms

from gpusim.env.base import VectorEnv
from gpusim.env.config import TaskConfig
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.config import DistillConfig, TrainConfig
from gpusim.learn.policy import load_policy, make_actor
from gpusim.learn.ranks import Ranks
from gpusim.learn.runs.run import Run
from gpusim.learn.storage.rollout import Rollout

_GROUP = "teacher"


def with_teacher(config: TrainConfig, algo: DistillConfig) -> TrainConfig:
    """Add what the teacher observed to the task, as a group of its own."""
    folder = Path(algo.teacher).expanduser().resolve()
    taught, task = Run(folder).config().task, config.task
    if not (isinstance(taught, TaskConfig) and isinstance(task, TaskConfig)) or config.address:
        raise GpusimError(
            "algo=distill needs a legged task, in this process, and a legged teacher."
        )
    groups = task.observations | {"critic": None, _GROUP: taught.observations["policy"]}
    history = {"policy": task.history.get("policy", 1), _GROUP: taught.history.get("policy", 1)}
    return dataclasses.replace(
        config,
        task=dataclasses.replace(task, observations=groups, history=history),
        algo=dataclasses.replace(algo, teacher=str(folder)),
    )


class Distillation(algorithms.Distillation):
    def __init__(self, config: DistillConfig, env: VectorEnv, ranks: Ranks) -> None:
        teacher = Run(Path(config.teacher))
        taught = teacher.config().task
        assert isinstance(taught, TaskConfig) and isinstance(env, Env)  # with_teacher has checked
        theirs, ours = taught.robot, env.robot.config
        for key in ("source", "pose", "action_scale"):
            if getattr(theirs, key) != getattr(ours, key):
                raise GpusimError(
                    f"the teacher's actions mean something else: its robot has {key}"
                    f" {getattr(theirs, key)}, and this task's has {getattr(ours, key)}."
                )
        if config.steps_per_env % config.gradient_length:
            raise GpusimError("algo.gradient_length must divide algo.steps_per_env.")
        super().__init__(
            make_actor(config, env),
            load_policy(teacher, env, [_GROUP]),
            Rollout("distillation", config, env),
            num_learning_epochs=config.epochs,
            gradient_length=config.gradient_length,
            learning_rate=config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        self.networks, self.optimizers = [self.student, self.teacher], [self.optimizer]
        steps = config.epochs * config.steps_per_env
        self.gradient_steps_per_update = steps // config.gradient_length

    def restore(self, saved: dict[str, Any]) -> None:
        """After the networks' hidden states have been set."""
        self.load(saved, None, strict=True)
        self.last_student_hidden_state = self.student.get_hidden_state()
