"""rsl-rl's PPO, for recurrent policies. It splits rollouts into episodes, so shapes vary."""

from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.storage import RolloutStorage
from torch import Tensor

from gpusim.config.algo import PPOConfig, annealed_rate
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.algorithms.actor_critic import (
    actor_and_critic,
    restore_actor_critic,
    save_actor_critic,
)
from gpusim.learn.algorithms.base import Algorithm, Log, inherit, rsl_rl_log
from gpusim.learn.algorithms.reward_scale import ReturnStatistics
from gpusim.learn.optimizer import make_optimizer
from gpusim.learn.policy import batch
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep


class RecurrentPPO(Algorithm):
    storage: RolloutStorage

    def __init__(self, config: PPOConfig, env: VectorEnv, ranks: Ranks) -> None:
        self._config = config
        self.networks = actor_and_critic(config, env, env.num_envs)  # minibatches are whole envs
        self.policy, self.critic = self.networks
        self.gradient_steps_per_update = config.epochs * config.minibatches
        shape = [] if env.discrete else [env.num_actions]
        self.storage = RolloutStorage(
            "rl", env.num_envs, config.steps_per_env, batch(env.observe()), shape, str(env.device)
        )
        self._ppo = algorithms.PPO(
            self.policy,
            self.critic,
            self.storage,
            num_learning_epochs=config.epochs,
            num_mini_batches=config.minibatches,
            clip_param=config.clip,
            gamma=config.gamma,
            lam=config.lam,
            value_loss_coef=config.value_loss_coef,
            entropy_coef=config.entropy_coef,
            learning_rate=config.learning_rate,
            max_grad_norm=config.max_grad_norm or torch.inf,
            use_clipped_value_loss=config.clip_values,
            schedule="adaptive" if config.desired_kl else "fixed",
            desired_kl=config.desired_kl or 0.0,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        self._ppo.optimizer = make_optimizer(config, self.networks)
        self.optimizers = [self._ppo.optimizer]
        self._statistics = ReturnStatistics(env.num_envs, config.gamma, env.device)
        self._rewards = torch.zeros(config.steps_per_env, env.num_envs, device=env.device)
        self._calibrated = False

    def act(self, t: int, obs: Observations) -> Tensor:
        return self._ppo.act(batch(obs))

    def record(self, t: int, step: EnvStep) -> None:
        """A time-out bootstraps from the final observation, not from the one a step before."""
        self._rewards[t] = rewards = step.rewards
        if self._config.normalize_rewards:
            rewards = rewards / self._statistics.size()
        hidden, final = self.critic.get_hidden_state(), batch(step.final_obs)
        values = self.critic(final).squeeze(1).where(step.timed_out, 0.0)
        self.critic.reset(hidden_state=hidden)
        self._ppo.process_env_step(final, rewards + self._config.gamma * values, step.dones, {})

    def finish(self, obs: Observations) -> None:
        self._ppo.compute_returns(batch(obs))
        dones = self.storage.dones.squeeze(2).bool()
        self._statistics.update(self._statistics.accumulate(self._rewards, dones))

    def update(self, progress: float) -> Log:
        if not self._calibrated:  # the first rollout only finds the sizes of inputs and returns
            for network in self.networks:
                network.update_normalization(self.storage.observations.flatten(0, 1))
            self.storage.clear()
            self._calibrated = True
            return {}
        if not self._config.desired_kl:
            self._ppo.learning_rate = annealed_rate(self._config, progress)
            self._ppo.optimizer.rate.fill_(self._ppo.learning_rate)
        return rsl_rl_log(*self._ppo.update())

    def start_from(self, saved: dict[str, Any]) -> None:
        inherit(self.critic, saved.get("critic_state_dict"))

    def save(self) -> dict[str, Any]:
        return save_actor_critic(self.networks, self._ppo.optimizer, self._statistics)

    def restore(self, saved: dict[str, Any]) -> None:
        restore_actor_critic(saved, self.networks, self._ppo.optimizer, self._statistics)
        self._ppo.learning_rate = float(saved["optimizer_state_dict"]["param_groups"][0]["lr"])
        self._calibrated = True
