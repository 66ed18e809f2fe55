"""Double DQN with n-step returns."""

import copy
from typing import Any

import torch
from rsl_rl.storage import ReplayBuffer
from torch import Tensor

from gpusim.config.algo import DQNConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.algorithms.base import Algorithm, Log
from gpusim.learn.optimizer import make_optimizer
from gpusim.learn.policy import make_actor, policy_groups, raw_output
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.replay import Replay, make_replay
from gpusim.runtime.graph import Graph


class DQN(Algorithm):
    storage: Replay

    def __init__(self, config: DQNConfig, env: VectorEnv, ranks: Ranks) -> None:
        self._config, self._ranks, self._choices = config, ranks, env.num_actions
        self.policy = make_actor(config, env)
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.target.obs_normalizer = self.policy.obs_normalizer
        self.storage = make_replay(config, env, policy_groups(env))
        self._optimizer = make_optimizer(config, [self.policy])
        self.networks, self.optimizers = [self.policy, self.target], [self._optimizer]
        self.gradient_steps_per_update = config.gradient_steps
        self._discounts = config.gamma ** torch.arange(config.return_steps + 1.0, device=env.device)
        self._env_steps = torch.zeros((), dtype=torch.long, device=env.device)
        self.capturable = self.storage.capturable
        self._graph = Graph(self._learn, env.device, "the update")
        self._log: Log = {}

    def _epsilon(self) -> Tensor:
        """The share of actions that are random."""
        config = self._config
        progress = (self._env_steps - config.warmup_steps) / config.exploration_steps
        return 1 + (config.final_epsilon - 1) * progress.clamp(0, 1)

    def act(self, t: int, obs: Observations) -> Tensor:
        best = self.policy(obs)
        explores = torch.rand(len(best), device=best.device) < self._epsilon()
        return torch.where(explores, torch.randint_like(best, self._choices), best)

    def record(self, t: int, step: EnvStep) -> None:
        self.storage.add(step)
        self._env_steps += len(step.rewards) * self._ranks.size

    def finish(self, obs: Observations) -> None:
        config = self._config
        self.policy.update_normalization(self.storage.latest(config.steps_per_env)[0])
        halvings = self._env_steps / config.half_life_steps
        self._optimizer.rate.copy_(config.learning_rate * torch.exp2(-halvings))

    @torch.no_grad()
    def targets(self, samples: ReplayBuffer.Batch) -> Tensor:
        """The policy picks the next action, and its slow copy gives the value."""
        after = samples.next_observations
        value = raw_output(self.target, after).gather(1, self.policy(after)[:, None]).squeeze(1)
        earned = (samples.rewards * samples.valid * self._discounts[:-1]).sum(1)
        return earned + self._discounts[samples.valid.sum(1)] * ~samples.terminated * value

    def update(self, progress: float) -> Log:
        if not self._ranks.sum(self.storage.size < self._config.warmup_steps)[0]:
            (self._graph if self.capturable else self._learn)()
        rates = {"learner/epsilon": self._epsilon(), "learner/learning_rate": self._optimizer.rate}
        return self._log | rates

    def _learn(self) -> None:
        steps = [self._gradient_step() for _ in range(self._config.gradient_steps)]
        loss, value = torch.stack(steps).mean(0)
        self._log = {"loss/critic": loss, "learner/mean_q_value": value}

    def _gradient_step(self) -> Tensor:
        samples = self.storage.sample(self._config.batch_size, self._config.return_steps)
        values = raw_output(self.policy, samples.observations)
        taken = values.gather(1, samples.actions[:, None]).squeeze(1)
        loss = torch.nn.functional.mse_loss(taken, self.targets(samples))
        weights = self._optimizer.parameters
        self._optimizer.zero_grad()
        loss.backward()
        self._ranks.average_gradients(weights)
        if self._config.max_grad_norm:
            torch.nn.utils.clip_grad_norm_(weights, self._config.max_grad_norm)
        self._optimizer.step()
        with torch.no_grad():
            for slow, fast in zip(self.target.parameters(), weights, strict=True):
                slow.lerp_(fast, self._config.tau)
            return torch.stack([loss, taken.mean()])

    def start_from(self, saved: dict[str, Any]) -> None:
        self.target.load_state_dict(self.policy.state_dict())

    def save(self) -> dict[str, Any]:
        return {
            "policy": self.policy.state_dict(),
            "target": self.target.state_dict(),
            "optimizer": self._optimizer.save(),
            "env_steps": self._env_steps,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self.policy.load_state_dict(saved["policy"])
        self.target.load_state_dict(saved["target"])
        self._optimizer.restore(saved["optimizer"])
        self._env_steps.fill_(saved["env_steps"])

    def close(self) -> None:
        self._graph.close()
