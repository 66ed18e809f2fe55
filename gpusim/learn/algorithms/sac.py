"""rsl-rl's SAC, set up for our envs."""

from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.extensions import Symmetry
from torch import Tensor

from gpusim.env.base import VectorEnv
from gpusim.errors import notice
from gpusim.learn.config import SACConfig
from gpusim.learn.policy import critic_groups, make_action_critic, make_actor, policy_groups
from gpusim.learn.ranks import Ranks
from gpusim.learn.storage.replay import make_replay
from gpusim.learn.symmetry import mirror_samples

# Rewards are scaled so that values stay within ±5. Beyond this, the entropy bonus drowns them.
_RUNAWAY_ALPHA = 1.0
_NOT_SAVED_BY_RSL_RL = ("_returns", "_noise", "_noise_steps_left")


class SAC(algorithms.SAC):
    target_entropy: float

    def __init__(self, config: SACConfig, env: VectorEnv, ranks: Ranks) -> None:
        super().__init__(
            make_actor(config, env),
            [make_action_critic(config, env, config.critic_bins) for _ in range(2)],
            make_replay(config, env, policy_groups(env) + critic_groups(env)),
            num_updates=config.gradient_steps,
            batch_size=config.batch_size,
            num_return_steps=config.return_steps,
            gamma=config.gamma,
            tau=config.tau,
            actor_update_interval=min(config.actor_interval, config.gradient_steps),
            num_warmup_transitions=config.warmup_steps,
            actor_learning_rate=config.learning_rate,
            critic_learning_rate=config.learning_rate,
            alpha_learning_rate=config.learning_rate if config.learn_alpha else 0.0,
            max_grad_norm=config.max_grad_norm,
            init_alpha=config.alpha,
            target_entropy_std=config.target_std,
            critic_loss_type="mse" if config.critic_bins == 1 else "categorical",
            num_bins=config.critic_bins,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        # rsl-rl measures entropy in the env's units, and target_std is a share of each range.
        self.target_entropy += self.actor.distribution.range_scale.log().sum().item()
        self.networks = [self.actor, *self.critics, *self.target_critics]
        self.optimizers = [self.actor_optimizer, self.critic_optimizer, self.alpha_optimizer]
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["fused"] = True
        if mirror := mirror_samples(config.symmetry, env, recurrent=False):
            self.symmetry = _Augmentation(env, mirror, use_data_augmentation=True)
        self.gradient_steps_per_update = config.gradient_steps
        self._alarm = max(_RUNAWAY_ALPHA, 2 * config.alpha)

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        losses, statistics = super().update()
        losses.pop("symmetry", None)
        if (alpha := statistics["Model/alpha"]) > self._alarm:
            notice(
                f"the entropy coefficient is running away: it has reached {alpha:.2g}. Lower"
                " algo.target_std, or fix it with algo.learn_alpha=false algo.alpha=0.01."
            )
            self._alarm = torch.inf
        return losses, statistics

    def save(self) -> dict[str, Any]:
        return super().save() | {name: getattr(self, name) for name in _NOT_SAVED_BY_RSL_RL}

    def restore(self, saved: dict[str, Any]) -> None:
        self.load(saved, None, strict=True)
        self._actor_loaded = False  # else a warm-up that was under way would end
        for name in _NOT_SAVED_BY_RSL_RL:
            getattr(self, name).copy_(saved[name])
        for optimizer in self.optimizers:  # a fused step counts on the device
            for state in optimizer.state.values():
                state["step"] = state["step"].to(self.device)


class _Augmentation(Symmetry):
    def compute_loss(self, *_: Any) -> Tensor:
        """rsl-rl would run the actor again, only to log a loss that isn't used."""
        return torch.zeros((), device=self.env.device)
