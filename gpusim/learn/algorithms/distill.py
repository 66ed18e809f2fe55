"""Teacher-student distillation: a policy learns to copy a trained one, from other inputs."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from gpusim.config.algo import DistillConfig
from gpusim.config.run import RunSpec
from gpusim.config.task import TermTable
from gpusim.env.base import Observations, VectorEnv
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.algorithms.base import Algorithm, Log, rsl_rl_log
from gpusim.learn.optimizer import make_optimizer
from gpusim.learn.policy import batch, load_policy, make_actor, observed_groups
from gpusim.learn.ranks import Ranks
from gpusim.learn.runs.run import Run
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.rollout import Rollout
from gpusim.tasks import make_env

_GROUP = "teacher"
_NETWORKS = ("student_state_dict", "teacher_state_dict")


def with_teacher(config: RunSpec, algo: DistillConfig) -> RunSpec:
    """Add what the teacher observed to the task, as a group of its own."""
    folder = Path(algo.teacher).expanduser().resolve()
    taught, task = Run(folder).config().task, config.task
    if not (taught.has_scene and task.has_scene) or config.address:
        raise GpusimError(
            "algo=distill needs a task of terms, in this process, and a teacher trained on one."
        )
    groups = task.observations | {"critic": None, _GROUP: _seen_by(Run(folder))}
    history = {"policy": task.history.get("policy", 1), _GROUP: taught.history.get("policy", 1)}
    return config.replace(
        task=task.replace(observations=groups, history=history),
        algo=algo.replace(teacher=str(folder)),
    )


def _seen_by(teacher: Run) -> TermTable:
    """Only an env can tell which of its terms a blind teacher went without."""
    task = teacher.config().task
    terms = task.observations["policy"] or {}
    if not task.blind:
        return terms
    with closing(make_env(teacher.task(), 1, backend="mujoco", device="cpu", threads=1)) as env:
        return {name: terms[name] for name in env.terms.observations["policy"]}


class Distillation(Algorithm):
    def __init__(self, config: DistillConfig, env: VectorEnv, ranks: Ranks) -> None:
        teacher = Run(Path(config.teacher))
        taught = teacher.config().task
        assert taught.has_scene and isinstance(env, Env)  # with_teacher has checked
        meanings = {  # by joint name, wherever the robot's file is now
            "robot.pose": (taught.robot.pose, env.robot.config.pose),
            "robot.action_scale": (taught.robot.action_scale, env.robot.config.action_scale),
            "actions": (taught.actions, env.config.actions),
        }
        for key, (theirs, ours) in meanings.items():
            if theirs != ours:
                raise GpusimError(
                    f"the teacher's actions mean something else: its task has {key} {theirs}, and"
                    f" this one has {ours}."
                )
        if config.steps_per_env % config.gradient_length:
            raise GpusimError("algo.gradient_length must divide algo.steps_per_env.")
        self.policy = make_actor(config, env)
        self.networks = [self.policy, load_policy(teacher, env, [_GROUP])]
        self.storage = _Demonstrations(config, env, observed_groups(self.policy))
        self._distillation = algorithms.Distillation(
            *self.networks,
            self.storage,
            num_learning_epochs=config.epochs,
            gradient_length=config.gradient_length,
            learning_rate=config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        self._distillation.train_mode()
        self._distillation.optimizer = make_optimizer(config, [self.policy])
        self.optimizers = [self._distillation.optimizer]
        self.capturable = self.storage.capturable and not any(n.is_recurrent for n in self.networks)
        steps = config.epochs * config.steps_per_env
        self.gradient_steps_per_update = steps // config.gradient_length

    def act(self, t: int, obs: Observations) -> Tensor:
        student, teacher = self.networks
        self.storage.targets[t] = teacher(obs)
        return student(obs, stochastic_output=True)

    def record(self, t: int, step: EnvStep) -> None:
        self.storage.rollout.add(t, step.obs, step.dones)
        for network in self.networks:
            network.reset(step.dones)

    def update(self, progress: float) -> Log:
        return rsl_rl_log(*self._distillation.update())

    def save(self) -> dict[str, Any]:
        return {
            **{name: n.state_dict() for name, n in zip(_NETWORKS, self.networks, strict=True)},
            "optimizer_state_dict": self._distillation.optimizer.save(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        for name, network in zip(_NETWORKS, self.networks, strict=True):
            network.load_state_dict(saved[name])
        self._distillation.optimizer.restore(saved["optimizer_state_dict"])
        self._distillation.last_student_hidden_state = self.policy.get_hidden_state()


class _Demonstrations:
    """A rollout with the teacher's actions, as rsl-rl's update reads its storage."""

    def __init__(self, config: DistillConfig, env: VectorEnv, groups: list[str]) -> None:
        self.rollout, self._groups = Rollout(config, env, groups), groups
        self.targets = self.rollout.table(env.num_actions)
        self.observations = TensorDict(self.rollout.vectors, self.targets.shape[:2])
        self.num_transitions_per_env, self.capturable = self.rollout.steps, self.rollout.capturable

    def generator(self) -> Iterator[RolloutStorage.Batch]:
        rollout = self.rollout
        rows = torch.arange(rollout.size, device=rollout.device).view(rollout.steps, -1)
        for t in range(rollout.steps):
            obs = batch(rollout.observations(rows[t], self._groups))
            yield RolloutStorage.Batch(
                obs, privileged_actions=self.targets[t], dones=rollout.dones[t]
            )

    def clear(self) -> None:
        """The next rollout overwrites this one."""
