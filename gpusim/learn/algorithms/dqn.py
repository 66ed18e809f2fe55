"""Double DQN with n-step returns, behind the interface of rsl-rl's algorithms."""

import copy
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.storage import ReplayBuffer
from rsl_rl.utils import reduce_gradients_in_buckets
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.learn.config import DQNConfig
from gpusim.learn.policy import make_actor, policy_groups
from gpusim.learn.ranks import Ranks
from gpusim.learn.storage.replay import make_replay

_BUCKET_MB = 25


def action_values(network: MLPModel, obs: TensorDict) -> Tensor:
    return network.mlp(network.get_latent(obs))


class DQN:
    def __init__(self, config: DQNConfig, env: VectorEnv, ranks: Ranks) -> None:
        self._config, self._ranks, self._choices = config, ranks, env.num_actions
        self.policy = make_actor(config, env)
        self.target = copy.deepcopy(self.policy).requires_grad_(False)
        self.target.obs_normalizer = self.policy.obs_normalizer
        self.storage = make_replay(config, env, policy_groups(env))
        self.optimizer = torch.optim.Adam(
            self.policy.parameters(), config.learning_rate, fused=True
        )
        self.networks, self.optimizers = [self.policy, self.target], [self.optimizer]
        self.gradient_steps_per_update = config.gradient_steps
        self._discounts = config.gamma ** torch.arange(config.return_steps + 1.0, device=env.device)
        self._transition = ReplayBuffer.Transition()
        self._env_steps = 0

    @property
    def epsilon(self) -> float:
        """The share of actions that are random."""
        config = self._config
        progress = min(max(self._env_steps - config.warmup_steps, 0) / config.exploration_steps, 1)
        return 1 + (config.final_epsilon - 1) * progress

    def act(self, obs: TensorDict) -> Tensor:
        best = self.policy(obs)
        explores = torch.rand(len(best), device=best.device) < self.epsilon
        actions = torch.where(explores, torch.randint_like(best, self._choices), best)
        self._transition.observations, self._transition.actions = obs, actions
        return actions

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> None:
        step = self._transition
        step.rewards, step.dones, step.terminated = rewards, dones, dones & ~extras["time_outs"]
        step.next_observations = extras["final_obs"]
        self.storage.add_transition(step)
        self._env_steps += len(rewards) * self._ranks.size

    def compute_returns(self, obs: TensorDict) -> None:
        """Returns are formed when sampling."""

    @torch.no_grad()
    def targets(self, samples: ReplayBuffer.Batch) -> Tensor:
        """The policy picks the next action, and its slow copy gives the value."""
        after = samples.next_observations
        value = action_values(self.target, after).gather(1, self.policy(after)[:, None]).squeeze(1)
        earned = (samples.rewards * samples.valid * self._discounts[:-1]).sum(1)
        return earned + self._discounts[samples.valid.sum(1)] * ~samples.terminated * value

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        config = self._config
        self.policy.update_normalization(self.storage.latest_observations(config.steps_per_env))
        rate = config.learning_rate * 0.5 ** (self._env_steps / config.half_life_steps)
        self.optimizer.param_groups[0]["lr"] = rate
        statistics = {"epsilon": self.epsilon, "learning_rate": rate}
        if self._ranks.sum(self.storage.size < config.warmup_steps)[0]:
            return {}, statistics
        steps = [self._gradient_step() for _ in range(config.gradient_steps)]
        loss, value = torch.stack(steps).mean(0).tolist()
        return {"critic": loss}, statistics | {"mean_q_value": value}

    def _gradient_step(self) -> Tensor:
        samples = self.storage.sample(self._config.batch_size, self._config.return_steps)
        values = action_values(self.policy, samples.observations)
        taken = values.gather(1, samples.actions[:, None]).squeeze(1)
        loss = torch.nn.functional.mse_loss(taken, self.targets(samples))
        weights = self.optimizer.param_groups[0]["params"]
        self.optimizer.zero_grad()
        loss.backward()
        if self._ranks.size > 1:
            reduce_gradients_in_buckets(weights, self._ranks.size, _BUCKET_MB)
        torch.nn.utils.clip_grad_norm_(weights, self._config.max_grad_norm, foreach=True)
        self.optimizer.step()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.target.parameters()), weights, self._config.tau)
            return torch.stack([loss, taken.mean()])

    def get_policy(self) -> MLPModel:
        return self.policy

    def train_mode(self) -> None:
        self.policy.train()

    def save(self) -> dict[str, Any]:
        parts = {
            name: getattr(self, name).state_dict() for name in ("policy", "target", "optimizer")
        }
        return parts | {"env_steps": self._env_steps}

    def restore(self, saved: dict[str, Any]) -> None:
        for name in ("policy", "target", "optimizer"):
            getattr(self, name).load_state_dict(saved[name])
        self._env_steps = saved["env_steps"]
