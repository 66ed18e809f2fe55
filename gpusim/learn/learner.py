"""An algorithm and its env, advanced one iteration at a time.

This stands in for rsl-rl's runner, which can't stop early, resume exactly or save safely.
"""

import math
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from gpusim.backends.devices import require_memory
from gpusim.env.env import Env
from gpusim.errors import GpusimError
from gpusim.learn.config import AlgoConfig, DistillConfig, PPOConfig, required
from gpusim.learn.distill import make_distillation
from gpusim.learn.policy import batch
from gpusim.learn.ppo import make_ppo


class Learner:
    def __init__(self, config: PPOConfig | DistillConfig, env: Env, seed: int) -> None:
        self.env, self._config = env, config
        observed = sum(obs.shape[1] for obs in env.observer.current().values())
        require_memory(env.num_envs, rollout_bytes(config, observed, env.num_actions), env.device)
        torch.manual_seed(seed)
        self.algorithm: Any
        if isinstance(config, PPOConfig):
            self.algorithm = make_ppo(config, env)
            self._networks = [self.algorithm.actor, self.algorithm.critic]
            self._updates_per_epoch = required(config.minibatches)
        else:
            self.algorithm = make_distillation(config, env)
            self._networks = [self.algorithm.student, self.algorithm.teacher]
            self._updates_per_epoch = config.steps_per_env // config.gradient_length
        self.algorithm.train_mode()
        self.steps_per_iteration = config.steps_per_env * env.num_envs
        self.env_steps = self.gradient_steps = 0
        env.steps.random_(env.max_episode_steps)  # so that time-outs don't all come together

    def iterate(self) -> dict[str, float]:
        """Collect a rollout and learn from it. Returns what there is to log."""
        env, algorithm = self.env, self.algorithm
        obs = batch(env.observer.current())
        with torch.no_grad():
            for _ in range(self._config.steps_per_env):
                after, reward, terminated, truncated, info = env.step(algorithm.act(obs))
                obs = batch(after)
                extras = {"final_obs": batch(info["final_obs"]), "time_outs": truncated}
                algorithm.process_env_step(obs, reward, terminated | truncated, extras)
            algorithm.compute_returns(obs)
        log = env.pop_log()
        losses, statistics = algorithm.update()
        if not all(map(math.isfinite, losses.values())):
            raise GpusimError(
                "the loss is no longer finite. Check your observation terms for NaN, or lower"
                " algo.learning_rate. Earlier checkpoints are whole."
            )
        self.env_steps += self.steps_per_iteration
        self.gradient_steps += required(self._config.epochs) * self._updates_per_epoch
        log |= {f"loss/{name}": value for name, value in losses.items()}
        return log | {f"learner/{name.rpartition('/')[2]}": x for name, x in statistics.items()}

    def state_dict(self) -> dict[str, Any]:
        device = self.env.device
        return {
            "env_steps": self.env_steps,
            "gradient_steps": self.gradient_steps,
            "policy": self.algorithm.get_policy().state_dict(),
            "algorithm": self.algorithm.save(),
            "hidden": [network.get_hidden_state() for network in self._networks],
            "env": self.env.state_dict(),
            "rng": torch.get_rng_state(),
            "cuda_rng": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self.env.device
        self.env_steps, self.gradient_steps = state["env_steps"], state["gradient_steps"]
        self.algorithm.load(state["algorithm"], None, strict=True)
        for network, hidden in zip(self._networks, state["hidden"], strict=True):
            network.reset(hidden_state=tree_map_only(torch.Tensor, lambda x: x.to(device), hidden))
        if isinstance(self._config, DistillConfig):
            self.algorithm.last_student_hidden_state = self.algorithm.student.get_hidden_state()
        self.env.load_state_dict(state["env"])
        torch.set_rng_state(state["rng"])
        if device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_rng"], device)


def rollout_bytes(config: AlgoConfig, observed: int, actions: int) -> int:
    """Per env: the rollout, its normalised copy, and a minibatch's activations and gradients."""
    activations = 6 * sum(required(config.hidden_dims)) // getattr(config, "minibatches", 1)
    return 4 * config.steps_per_env * (3 * observed + 4 * actions + activations)
