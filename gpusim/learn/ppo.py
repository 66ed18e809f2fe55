"""rsl-rl's PPO, set up for an `Env`."""

from typing import Any

import torch
from rsl_rl.algorithms import PPO
from rsl_rl.extensions import Symmetry
from rsl_rl.storage import RolloutStorage
from tensordict import TensorDict
from torch import Tensor

from gpusim.env.env import Env
from gpusim.env.mirror import Twins, observation_reflections
from gpusim.errors import GpusimError, notice
from gpusim.learn.config import PPOConfig, required
from gpusim.learn.policy import batch, network


class FinalValuePPO(PPO):
    """Bootstraps a time-out from the value of the final observation.

    rsl-rl takes the value of the observation before it, which is one step too early.
    """

    def process_env_step(
        self, obs: TensorDict, rewards: Tensor, dones: Tensor, extras: dict[str, Any]
    ) -> dict[str, Tensor]:
        hidden = self.critic.get_hidden_state()
        final_value = self.critic(extras["final_obs"]).squeeze(1)
        self.critic.reset(hidden_state=hidden)
        bootstrap = torch.where(extras["time_outs"], self.gamma * final_value, 0.0)
        return super().process_env_step(obs, rewards + bootstrap, dones, {})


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
    def compute_loss(self, *_: Any) -> Tensor:
        """rsl-rl would run the actor a second time, for a figure that is only logged."""
        return torch.zeros(())


def make_ppo(config: PPOConfig, env: Env) -> FinalValuePPO:
    minibatches = required(config.minibatches)
    # Recurrent minibatches are whole envs.
    if minibatches > (most := env.num_envs * (1 if config.rnn else config.steps_per_env)):
        raise GpusimError(f"algo.minibatches={minibatches} is more than the {most} in a rollout.")
    obs, device = batch(env.observer.current()), str(env.device)
    ppo = FinalValuePPO(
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
        schedule="adaptive" if config.desired_kl else "fixed",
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
            ppo.symmetry = _Augmentation(env, _MirrorSamples(env), use_data_augmentation=True)
        except GpusimError as error:
            if config.symmetry != "auto":
                raise GpusimError(f"{error} Set algo.symmetry=false.") from error
            notice(f"learning without symmetry, which takes more steps: {error}")
    return ppo
