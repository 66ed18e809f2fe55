"""SAC with rsl-rl's update. Acting and storing are done here, so that they join the env's graph."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from rsl_rl import algorithms
from rsl_rl.extensions import Symmetry
from rsl_rl.models import MLPModel
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gpusim.config.algo import SACConfig, annealed_rate
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import notice
from gpusim.learn.algorithms.base import Algorithm, Log, inherit, rsl_rl_log
from gpusim.learn.algorithms.reward_scale import ReturnStatistics
from gpusim.learn.optimizer import Optimizer, make_optimizer
from gpusim.learn.policy import make_action_critic, make_actor, observed_groups, raw_output
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.replay import Replay, make_replay
from gpusim.learn.symmetry import Mirror, TiedWeights, invariant, unsigned

LARGEST_VALUE = 5.0  # rewards are scaled so that values stay within this, as the critics' bins do
_RUNAWAY_ALPHA = 1.0  # beyond this, the entropy bonus drowns those rewards
_LONGEST_HOLD = 16  # steps
_OPTIMIZERS = [f"{name}_optimizer_state_dict" for name in ("actor", "critic", "alpha")]


class SAC(Algorithm):
    storage: Replay

    def __init__(
        self, config: SACConfig, env: VectorEnv, ranks: Ranks, mirror: Mirror | None
    ) -> None:
        self._config, self._ranks, self._device = config, ranks, env.device
        self.policy = actor = make_actor(config, env)
        critics = [make_action_critic(config, env, config.critic_bins) for _ in range(2)]
        self._tied_by = mirror if config.symmetry_method == "weights" else None
        tied = _tie(self._tied_by, actor, critics, config.critic_bins) if self._tied_by else []
        self.storage = make_replay(config, env, observed_groups(actor, *critics))
        self.capturable = self.storage.capturable
        self.sac = sac = algorithms.SAC(
            actor,
            critics,
            self.storage,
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
            value_range=(-LARGEST_VALUE, LARGEST_VALUE),
            reward_normalization=False,
            use_cuda_graph=env.device.type == "cuda" and self.capturable,
            device=str(env.device),
            multi_gpu_cfg=ranks.for_rsl_rl(),
        )
        if (
            env.device.type == "meta"
        ):  # an update names its device to autocast, which lacks this one
            sac.device = "cpu"
        # rsl-rl measures entropy in the env's units, and target_std is a share of each range.
        sac.target_entropy += actor.distribution.range_scale.log().sum()
        if mirror and not self._tied_by:
            sac.symmetry = _Augmentation(env, mirror.augment, use_data_augmentation=True)
        self.optimizers = [
            make_optimizer(config, [actor], tied[:1]),
            make_optimizer(config, critics, tied[1:]),
            Optimizer([sac.log_alpha], config.learning_rate if config.learn_alpha else 0.0),
        ]
        sac.actor_optimizer, sac.critic_optimizer, sac.alpha_optimizer = self.optimizers
        self.networks = [actor, *critics, *sac.target_critics]
        self.gradient_steps_per_update = config.gradient_steps

        self._noise = _HeldNoise(env)
        self._steps = torch.zeros((), dtype=torch.long, device=env.device)  # of each env
        self._statistics = ReturnStatistics(env.num_envs, config.gamma, env.device)
        self._largest_return = torch.zeros((), device=env.device)
        self._alarm = max(_RUNAWAY_ALPHA, 2 * config.alpha)

    def act(self, t: int, obs: Observations) -> Tensor:
        distribution = self.policy.distribution
        distribution.update(self._actor_outputs(obs))
        actions = distribution.sample(noise=self._noise.draw())
        uniform = torch.rand_like(actions).mul_(2).sub_(1)
        uniform = torch.addcmul(distribution.range_offset, distribution.range_scale, uniform)
        return torch.where(self._steps * len(actions) < self._config.warmup_steps, uniform, actions)

    def _actor_outputs(self, obs: Observations) -> Tensor:
        return raw_output(self.policy, obs)

    def record(self, t: int, step: EnvStep) -> None:
        self.storage.add(step)
        self._noise.steps_left.masked_fill_(step.dones, 0)
        self._steps += 1

    def finish(self, obs: Observations) -> None:
        """Update the normalisers, and the scale of the rewards."""
        seen, rewards, dones = self.storage.latest(self._config.steps_per_env)
        self._update_normalizers(seen)
        returns = self._statistics.accumulate(rewards, dones)
        self._statistics.update(returns)
        self._largest_return.clamp_(min=self._ranks.max(returns.abs().max()))
        spread = self._statistics.spread.std[0] + 1e-8
        self.storage.reward_unit.copy_(spread.clamp(min=self._largest_return / LARGEST_VALUE))

    def _update_normalizers(self, seen: Observations) -> None:
        if self._tied_by:  # tied weights need symmetric inputs
            seen = self._tied_by.with_mirrored(seen)
        for network in (self.policy, *self.sac.critics):
            network.update_normalization(seen)

    def update(self, progress: float) -> Log:
        rate = annealed_rate(self._config, progress)
        if self._config.final_rate < 1:
            for optimizer in self.optimizers[:2]:
                optimizer.rate.fill_(rate)
        rates: Log = {"actor": rate, "critic": rate, "alpha": self.optimizers[2].rate}
        return self._learn() | {f"learner/{name}_learning_rate": x for name, x in rates.items()}

    def _learn(self) -> Log:
        try:
            with nullcontext() if self._device.type == "cpu" else _NoReadBack():
                losses, statistics = self.sac.update()
        except RuntimeError as error:
            if not self.sac.use_cuda_graph or isinstance(error, torch.OutOfMemoryError):
                raise
            cause = str(error).strip().splitlines()[0][:120]
            notice(f"the update can't be captured as a CUDA graph, so it runs eagerly ({cause}).")
            self.close()
            self.sac.use_cuda_graph = False
            return self._learn()
        losses.pop("symmetry", None)
        return rsl_rl_log(losses, statistics)

    def review(self, log: dict[str, float]) -> None:
        if (alpha := log["learner/alpha"]) > self._alarm:
            notice(
                f"the entropy coefficient is running away: it has reached {alpha:.2g}. Lower"
                " algo.target_std, or fix it with algo.learn_alpha=false algo.alpha=0.01."
            )
            self._alarm = torch.inf

    def start_from(self, saved: dict[str, Any]) -> None:
        inherit(self.sac.critics, saved.get("critic_state_dict"))
        self.sac.target_critics.load_state_dict(self.sac.critics.state_dict())
        self._steps += self._config.warmup_steps  # the policy fills the buffer, not uniform noise

    def _modules(self) -> dict[str, torch.nn.Module]:
        return {
            "actor_state_dict": self.policy,
            "critic_state_dict": self.sac.critics,
            "target_critic_state_dict": self.sac.target_critics,
            "return_normalizer_state_dict": self._statistics.spread,
        }

    def _tensors(self) -> dict[str, Tensor]:
        return {
            "log_alpha": self.sac.log_alpha.detach(),
            "num_env_steps": self._steps,
            "max_abs_return": self._largest_return,
            "_returns": self._statistics.returns,
            "_noise": self._noise.value,
            "_noise_steps_left": self._noise.steps_left,
        }

    def save(self) -> dict[str, Any]:
        return {
            **{name: module.state_dict() for name, module in self._modules().items()},
            **dict(zip(_OPTIMIZERS, map(Optimizer.save, self.optimizers), strict=True)),
            **self._tensors(),
            "num_critic_updates": self.sac.num_critic_updates,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        for name, module in self._modules().items():
            module.load_state_dict(saved[name])
        for name, optimizer in zip(_OPTIMIZERS, self.optimizers, strict=True):
            optimizer.restore(saved[name])
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.as_tensor(saved[name]))
        self.sac.num_critic_updates = saved["num_critic_updates"]

    def close(self) -> None:
        self.sac.release_cuda_graphs()


@torch.no_grad()
def _tie(mirror: Mirror, actor: MLPModel, critics: list[MLPModel], bins: int) -> list[TiedWeights]:
    """The actor's, and then each critic's."""
    actions, distribution = mirror.map.actions, actor.distribution
    # A vendor's joint ranges may differ a little between the sides.
    scale, offset = distribution.range_scale, distribution.range_offset
    scale.lerp_(mirror.actions(scale[None])[0].abs(), 0.5)
    offset.lerp_(mirror.actions(offset[None])[0], 0.5)
    return [
        TiedWeights(actor.mlp, mirror.inputs(actor), actions + unsigned(actions)),
        *(TiedWeights(c.mlp, mirror.inputs(c) + actions, invariant(bins)) for c in critics),
    ]


class _HeldNoise:
    """Gaussian noise that each env keeps for n steps, with P(n) ~ 1 / n^2, as in FlashSAC."""

    def __init__(self, env: VectorEnv) -> None:
        self.value = torch.zeros(env.num_envs, env.num_actions, device=env.device)
        self.steps_left = torch.zeros(env.num_envs, dtype=torch.long, device=env.device)
        totals = (torch.arange(1.0, _LONGEST_HOLD + 1) ** -2).cumsum(0)
        self._thresholds = (totals[:-1] / totals[-1]).to(env.device)

    def draw(self) -> Tensor:
        held = self.steps_left > 0
        self.value.copy_(self.value.where(held[:, None], torch.randn_like(self.value)))
        chance = torch.rand(len(held), device=held.device)
        self.steps_left.copy_(
            torch.where(held, self.steps_left - 1, torch.bucketize(chance, self._thresholds))
        )
        return self.value


class _NoReadBack(TorchFunctionMode):
    """rsl-rl ends an update by reading its log with `tolist`. This leaves that on the device."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return list(args[0].unbind()) if func is Tensor.tolist else func(*args, **(kwargs or {}))


class _Augmentation(Symmetry):
    def compute_loss(self, *_: Any) -> Tensor:
        """rsl-rl would run the actor again, only to log a loss that isn't used."""
        return torch.zeros((), device=self.env.device)
