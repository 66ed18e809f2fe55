"""rsl-rl's PPO, set up for an `Env`."""

from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.extensions import Symmetry
from rsl_rl.models import MLPModel
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.env import Env
from gpusim.env.mirror import Twins, observation_reflections
from gpusim.errors import GpusimError, notice
from gpusim.learn.config import PPOConfig, required
from gpusim.learn.policy import batch, network

_RATES = (1e-5, 4e-3)  # the bounds of the adaptive learning rate
_KL_SAMPLES = 4096


class PPO(algorithms.PPO):
    """rsl-rl's PPO, with two changes."""

    learning_rate: float

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        """A time-out bootstraps from the final observation, not from the one a step before."""
        hidden = self.critic.get_hidden_state()
        final_value = self.critic(extras["final_obs"]).squeeze(1)
        self.critic.reset(hidden_state=hidden)
        bootstrap = torch.where(extras["time_outs"], self.gamma * final_value, 0.0)
        return super().process_env_step(obs, rewards + bootstrap, dones, {})

    def update(self) -> tuple[dict[str, float], dict[str, float]]:
        """The learning rate adapts once per update, to how far the policy moved in all.

        Adapting at each of many minibatches makes it swing between its bounds. A recurrent policy
        is left to do that, as its outputs can't be had for single samples.
        """
        losses, statistics = super().update()
        if self.schedule == "fixed" and self.desired_kl:
            statistics["kl"] = kl = self._distance_moved()
            factor = min(max((self.desired_kl / max(kl, 1e-9)) ** 0.5, 1 / 1.5), 1.5)
            self.learning_rate = min(max(self.learning_rate * factor, _RATES[0]), _RATES[1])
            self.optimizer.param_groups[0]["lr"] = self.learning_rate
        return losses, statistics

    @torch.no_grad()
    def _distance_moved(self) -> float:
        """The KL divergence from the policy that collected the rollout."""
        steps = -(-_KL_SAMPLES // self.storage.num_envs)
        self.actor(self.storage.observations[-steps:].flatten(0, 1), stochastic_output=True)
        old = tuple(p[-steps:].flatten(0, 1) for p in self.storage.distribution_params or ())
        new = self.actor.output_distribution_params
        return self.actor.get_kl_divergence(old, new).mean().item()


class _MirrorSamples:
    """Appends the mirror image of each sample, for rsl-rl's symmetry extension."""

    def __init__(self, env: Env) -> None:
        twins = Twins(env.robot)
        self._action = twins.joints.on(env.device)
        self._obs = {k: r.on(env.device) for k, r in observation_reflections(env, twins).items()}

    def __call__(
        self, env: Env, obs: TensorDict | None, actions: Tensor | None
    ) -> tuple[TensorDict | None, Tensor | None]:
        if obs is not None:
            obs = batch({k: torch.cat([obs[k], mirror(obs[k])]) for k, mirror in self._obs.items()})
        return obs, None if actions is None else torch.cat([actions, self._action(actions)])


class _Augmentation(Symmetry):
    def compute_loss(self, actor: MLPModel, _: Any, originals: int) -> Tensor:
        """rsl-rl's mirror loss, from the forward pass that PPO has just made and not a second."""
        mean = actor.output_mean
        expected = self.data_augmentation_func(self.env, None, mean[:originals])[1]
        return torch.nn.functional.mse_loss(mean[originals:], expected[originals:])


def make_ppo(config: PPOConfig, env: Env) -> PPO:
    minibatches = required(config.minibatches)
    # Recurrent minibatches are whole envs.
    if minibatches > (most := env.num_envs * (1 if config.rnn else config.steps_per_env)):
        raise GpusimError(f"algo.minibatches={minibatches} is more than the {most} in a rollout.")
    obs, device = batch(env.observer.current()), str(env.device)
    ppo = PPO(
        network(config, env, ["policy"], actor=True),
        network(config, env, ["critic" if "critic" in obs else "policy"], actor=False),
        RolloutStorage("rl", env.num_envs, config.steps_per_env, obs, [env.num_actions], device),
        num_learning_epochs=required(config.epochs),
        num_mini_batches=minibatches,
        clip_param=config.clip,
        gamma=required(config.gamma),
        lam=config.lam,
        value_loss_coef=config.value_loss_coef,
        entropy_coef=required(config.entropy_coef),
        learning_rate=config.learning_rate,
        max_grad_norm=config.max_grad_norm,
        schedule="adaptive" if config.desired_kl and config.rnn else "fixed",
        desired_kl=config.desired_kl or 0.0,
        device=device,
    )
    ppo.optimizer = torch.optim.Adam(
        ppo.optimizer.param_groups[0]["params"], config.learning_rate, fused=True
    )
    if config.symmetry:
        try:
            if config.rnn:
                raise GpusimError("rsl-rl can't mirror a recurrent policy.")
            ppo.symmetry = _Augmentation(
                env, _MirrorSamples(env), True, True, config.mirror_loss_coef
            )
        except GpusimError as error:
            if config.symmetry != "auto":
                raise GpusimError(f"{error} Set algo.symmetry=false.") from error
            notice(f"learning without symmetry, which takes more steps: {error}")
    return ppo
