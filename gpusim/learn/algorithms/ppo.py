"""rsl-rl's PPO, set up for our envs."""

from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.extensions import Symmetry
from rsl_rl.models import MLPModel
from rsl_rl.modules import EmpiricalNormalization
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.config import PPOConfig
from gpusim.learn.policy import make_actor, make_critic
from gpusim.learn.ranks import Ranks
from gpusim.learn.storage.rollout import Rollout
from gpusim.learn.symmetry import mirror_samples

_RATES = (1e-5, 4e-3)  # the bounds of the adaptive learning rate
_KL_SAMPLES, _KL_IMAGES = 4096, 256


class PPO(algorithms.PPO):
    learning_rate: float

    def __init__(self, config: PPOConfig, env: VectorEnv, ranks: Ranks) -> None:
        # Recurrent minibatches are whole envs.
        if config.minibatches > (
            most := env.num_envs * (1 if config.rnn else config.steps_per_env)
        ):
            raise GpusimError(
                f"algo.minibatches={config.minibatches} is more than the {most} in a rollout."
            )
        actor = make_actor(config, env)
        with torch.no_grad():  # it starts with its noise alone, whatever the observations' size
            for weights in actor.mlp.output_layer.parameters():
                weights *= 0.01
        super().__init__(
            actor,
            make_critic(config, env, actor),
            Rollout("rl", config, env),
            num_learning_epochs=config.epochs,
            num_mini_batches=config.minibatches,
            clip_param=config.clip,
            gamma=config.gamma,
            lam=config.lam,
            value_loss_coef=config.value_loss_coef,
            entropy_coef=config.entropy_coef,
            learning_rate=config.learning_rate,
            max_grad_norm=config.max_grad_norm,
            schedule="adaptive" if config.desired_kl and config.rnn else "fixed",
            desired_kl=config.desired_kl or 0.0,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        self._ranks = ranks
        self.optimizer.param_groups[0]["fused"] = True
        self._scaler = _RewardScaler(env, config.gamma) if config.normalize_rewards else None
        if mirror := mirror_samples(config.symmetry, env, actor.is_recurrent):
            self.symmetry = _Augmentation(env, mirror, True, True, config.mirror_loss_coef)
        self.networks, self.optimizers = [self.actor, self.critic], [self.optimizer]
        self.gradient_steps_per_update = config.epochs * config.minibatches

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        """A time-out bootstraps from the final observation, not from the one a step before."""
        if self._scaler:
            rewards = self._scaler(rewards, dones)
        late, final = extras["time_outs"], extras["final_obs"]
        if not late.is_cpu or self.critic.is_recurrent:
            hidden = self.critic.get_hidden_state()
            rewards = rewards + torch.where(late, self.gamma * self.critic(final).squeeze(1), 0.0)
            self.critic.reset(hidden_state=hidden)
        elif len(rows := late.nonzero().squeeze(1)):
            rewards = rewards.index_add(0, rows, self.gamma * self.critic(final[rows]).squeeze(1))
        return super().process_env_step(obs, rewards, dones, {})

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        """The learning rate adapts once per update, to how far the policy moved in all.

        Adapting at each of many minibatches makes it swing between its bounds. A recurrent policy
        is left to do that, as its outputs can't be had for single samples.
        """
        if self._scaler and not self._scaler.spread.count:
            self._calibrate(self._scaler)
            return {}, {}
        losses, statistics = super().update()
        if self._scaler:
            self._scaler.update()
        if self.schedule == "fixed" and self.desired_kl:
            statistics["kl"] = kl = self._ranks.sum(self._distance_moved())[0] / self._ranks.size
            factor = min(max((self.desired_kl / max(kl, 1e-9)) ** 0.5, 1 / 1.5), 1.5)
            self.learning_rate = min(max(self.learning_rate * factor, _RATES[0]), _RATES[1])
            self.optimizer.param_groups[0]["lr"] = self.learning_rate
        return losses, statistics

    def _calibrate(self, scaler: "_RewardScaler") -> None:
        """Where the sizes of rewards and observations are unknown, the first rollout finds them."""
        for network in self.networks:
            network.update_normalization(self.storage.observations.flatten(0, 1))
        scaler.update()
        self.storage.clear()

    @torch.no_grad()
    def _distance_moved(self) -> float:
        """The KL divergence from the policy that collected the rollout."""
        storage = self.storage
        steps = -(-(_KL_IMAGES if storage.frames else _KL_SAMPLES) // storage.num_envs)
        obs = storage.with_images(storage.observations[-steps:].flatten(0, 1))
        self.actor(obs, stochastic_output=True)
        old = tuple(p[-steps:].flatten(0, 1) for p in storage.distribution_params or ())
        new = self.actor.output_distribution_params
        return self.actor.get_kl_divergence(old, new).mean().item()

    def save(self) -> dict[str, Any]:
        return super().save() | ({"scaler": self._scaler.state_dict()} if self._scaler else {})

    def restore(self, saved: dict[str, Any]) -> None:
        self.load(saved, None, strict=True)
        if self._scaler:
            self._scaler.load_state_dict(saved["scaler"])


class _RewardScaler(torch.nn.Module):
    """Divides rewards by the spread of the discounted returns, so that values stay near 1."""

    returns: Tensor

    def __init__(self, env: VectorEnv, gamma: float) -> None:
        super().__init__()
        self.register_buffer("returns", torch.zeros(env.num_envs))
        self.spread = EmpiricalNormalization(1)
        self._gamma, self._seen = gamma, list[Tensor]()
        self.to(env.device)

    def forward(self, rewards: Tensor, dones: Tensor) -> Tensor:
        self._seen.append(self._gamma * self.returns + rewards)
        self.returns = self._seen[-1] * ~dones
        # With the mean too: a steady reward has no spread, and still adds up.
        return rewards / (torch.hypot(self.spread.std, self.spread.mean / 4) + self.spread.eps)

    def update(self) -> None:
        self.spread.update(torch.cat(self._seen).unsqueeze(1))
        self._seen.clear()


class _Augmentation(Symmetry):
    def compute_loss(self, actor: MLPModel, _: Any, originals: int) -> Tensor:
        """rsl-rl's mirror loss, from the forward pass that PPO has just made and not a second."""
        mean = actor.output_mean
        expected = self.data_augmentation_func(self.env, None, mean[:originals])[1]
        return torch.nn.functional.mse_loss(mean[originals:], expected[originals:])
