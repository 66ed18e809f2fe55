"""PPO (Schulman et al. 2017) with rsl-rl's models and losses, in a form that a graph can replay.

An iteration has static shapes and reads nothing back from the device.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor, nn

from gpusim.config.algo import PPOConfig, annealed_rate
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.algorithms.actor_critic import (
    actor_and_critic,
    restore_actor_critic,
    save_actor_critic,
)
from gpusim.learn.algorithms.base import Algorithm, Log, inherit
from gpusim.learn.algorithms.reward_scale import ReturnStatistics
from gpusim.learn.optimizer import make_optimizer
from gpusim.learn.own.model import AuxiliaryLoss, OwnModel
from gpusim.learn.policy import observed_groups, raw_output
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.rollout import Rollout, take
from gpusim.learn.symmetry import Mirror, TiedWeights, invariant, unsigned
from gpusim.runtime.graph import Graph
from gpusim.runtime.threads import run_together

_RATES = (1e-5, 4e-3)  # the bounds of the adaptive learning rate
_PRODUCTS_PER_THREAD = 4_000_000  # with fewer, the threads mostly wait for Python's lock
_ROLES = ("actor", "critic")
_KL_SAMPLES, _KL_IMAGES = 4096, 256

Figures = dict[str, Tensor]
# From a minibatch's observations and rows: a network's loss, and its parts for the log.
Objective = Callable[[Observations, Tensor], tuple[Tensor, Figures]]


class PPO(Algorithm):
    storage: Rollout

    def __init__(
        self, config: PPOConfig, env: VectorEnv, ranks: Ranks, mirror: Mirror | None
    ) -> None:
        self._config, self._ranks = config, ranks
        self.networks = actor_and_critic(config, env, env.num_envs * config.steps_per_env)
        self.policy, self.critic = self.networks
        self.gradient_steps_per_update = config.epochs * config.minibatches
        self._mirror = mirror
        self.augment = mirror if config.symmetry_method == "augmentation" else None
        tied = self._tie(mirror) if mirror and not self.augment else []
        self.optimizer = make_optimizer(config, self.networks, tied)
        self.optimizers = [self.optimizer]
        self._weights = sum(p.numel() for p in self.policy.parameters())
        actor: dict[MLPModel, Objective] = {self.policy: self._actor_loss}
        critic: dict[MLPModel, Objective] = {self.critic: self._critic_loss}
        shared = set(self.policy.parameters()) & set(self.critic.parameters())
        own = {k: x for k, x in zip(_ROLES, self.networks, strict=True) if isinstance(x, OwnModel)}
        # A user's networks may draw random numbers, whose order mustn't depend on threads.
        self._parts = [actor | critic] if shared or own else [actor, critic]
        self._auxiliary = nn.ModuleDict(
            {role: AuxiliaryLoss(x, env) for role, x in own.items() if hasattr(x.mlp, "loss")}
        )

        self._groups = list(env.observe()) if self._auxiliary else observed_groups(*self.networks)
        self.storage = storage = Rollout(config, env, self._groups)
        self.actions = (
            storage.table(dtype=torch.long) if env.discrete else storage.table(env.num_actions)
        )
        self.outputs = storage.table(env.num_actions)  # the actor's: means or logits
        self.rewards, self.values, self.log_probs = (storage.table() for _ in range(3))
        self.returns, self.advantages = storage.table(), storage.table()
        self.timeout_values = storage.table()  # of the final observation, and else zero
        self.last_values = torch.zeros(env.num_envs, device=env.device)
        self._rows = torch.arange(storage.size, device=env.device)
        self._statistics = ReturnStatistics(env.num_envs, config.gamma, env.device)

        self.capturable = storage.capturable
        self._graph = Graph(self._learn, env.device, "the update")
        self._calibrated = False
        self._log: Log = {}

    def _tie(self, mirror: Mirror) -> list[TiedWeights]:
        actor, critic, actions = self.policy, self.critic, mirror.map.actions
        std = (actor.distribution.std_param, unsigned(actions))
        return [
            TiedWeights(actor.mlp, mirror.inputs(actor), actions, [std]),
            TiedWeights(critic.mlp, mirror.inputs(critic), invariant(1)),
        ]

    def act(self, t: int, obs: Observations) -> Tensor:
        @torch.no_grad()  # on another thread too
        def evaluate(network: MLPModel, table: Tensor) -> None:
            table[t] = raw_output(network, obs).reshape(table.shape[1:])

        tables = (self.outputs, self.values.unsqueeze(2))
        jobs = [partial(evaluate, *pair) for pair in zip(self.networks, tables, strict=True)]
        run_together(jobs, self._threads(len(self.values[t])))
        self.policy.distribution.update(self.outputs[t])
        return self.policy.distribution.sample()

    def _threads(self, samples: int) -> int:
        """Actor and critic get one each, if they share no weights and have enough to do."""
        worthwhile = samples * self._weights >= _PRODUCTS_PER_THREAD
        return min(self.threads, len(self._parts)) if worthwhile else 1

    def record(self, t: int, step: EnvStep) -> None:
        """A time-out bootstraps from the final observation, not from the one a step before."""
        self.storage.add(t, step.obs, step.dones)
        self.actions[t], self.rewards[t] = step.actions, step.rewards
        late, values = step.timed_out, self.timeout_values[t].zero_()
        if not late.is_cpu:
            values.copy_(self.critic(step.final_obs).squeeze(1).where(late, 0.0))
        elif len(rows := late.nonzero().squeeze(1)):  # which costs a CPU no wait
            values[rows] = self.critic({k: x[rows] for k, x in step.final_obs.items()}).squeeze(1)

    def finish(self, obs: Observations) -> None:
        self.last_values.copy_(self.critic(obs).squeeze(1))

    def update(self, progress: float) -> Log:
        if not self._config.desired_kl:
            self.optimizer.rate.fill_(annealed_rate(self._config, progress))
        if not self._calibrated:
            self._calibrate()
        (self._graph if self.capturable else self._learn)()
        return self._log

    @torch.no_grad()
    def _calibrate(self) -> None:
        """The first rollout finds the sizes of observations and returns before it is learnt from.

        That hardly changes the policy that collected it, whose output starts near zero.
        """
        for network in (*self.networks, *self._auxiliary.values()):
            self._update_normalizer(network)
        self._statistics.update(self._statistics.accumulate(self.rewards, self.storage.dones))
        self._statistics.returns.zero_()
        self._calibrated = True

    def _learn(self) -> None:
        config = self._config
        self.prepare()
        order = torch.randperm(self.storage.size, device=self.storage.device)
        steps = [
            self._step(rows) for rows in order.tensor_split(config.minibatches) * config.epochs
        ]
        log: Log = {name: torch.stack([s[name] for s in steps]).mean() for name in sorted(steps[0])}
        # Ranks pool their statistics, and must do so in the same order.
        threads = self._threads(self.storage.size) if self._ranks.size == 1 else 1
        normalized = (*self.networks, *self._auxiliary.values())
        run_together([partial(self._update_normalizer, n) for n in normalized], threads)
        self._finish_log(log)

    @torch.no_grad()
    def _finish_log(self, log: Log) -> None:
        if self._config.desired_kl:
            log["learner/kl"] = self._adapt_rate(self._config.desired_kl)
        log["learner/learning_rate"] = self.optimizer.rate.clone()
        self.policy.distribution.update(self.outputs[-1])
        log["learner/mean_policy_std"] = self.policy.output_std.mean()
        self._log = log

    @torch.no_grad()
    def prepare(self) -> None:
        """Work out the rollout's log-probabilities, returns and advantages."""
        self._remember_policy()
        self.log_probs.copy_(self.policy.distribution.log_prob(self.actions))
        self._estimate_advantages()

    def _remember_policy(self) -> None:
        distribution = self.policy.distribution
        distribution.update(self.outputs)
        self._old_params = tuple(p.flatten(0, 1).clone() for p in distribution.params)

    def _estimate_advantages(self) -> None:
        config, storage, rewards = self._config, self.storage, self.rewards
        if config.normalize_rewards:
            rewards = rewards / self._statistics.size()
            self._statistics.update(self._statistics.accumulate(self.rewards, storage.dones))

        # Generalised advantage estimation: A[t] = delta[t] + gamma lambda A[t + 1].
        going = ~storage.dones
        after = torch.cat([self.values[1:], self.last_values[None]]) * going
        advantages = rewards + config.gamma * (after + self.timeout_values) - self.values
        carried = going * (config.gamma * config.lam)
        for t in reversed(range(storage.steps - 1)):
            advantages[t].addcmul_(carried[t], advantages[t + 1])
        torch.add(advantages, self.values, out=self.returns)
        if storage.size > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        self.advantages.copy_(advantages)

    def _step(self, rows: Tensor) -> Figures:
        figures: Figures = {}
        self.optimizer.zero_grad()
        jobs = [partial(self._backpropagate, part, rows, figures) for part in self._parts]
        run_together(jobs, self._threads(len(rows)))
        self._ranks.average_gradients(self.optimizer.parameters)
        if self._config.max_grad_norm:
            self.optimizer.symmetrize_gradients()  # the norm is that of the tied network's
            for network in self.networks:
                nn.utils.clip_grad_norm_(network.parameters(), self._config.max_grad_norm)
        self.optimizer.step()
        return figures

    def _backpropagate(self, part: dict[MLPModel, Objective], rows: Tensor, log: Figures) -> None:
        groups = self._groups if self._auxiliary else observed_groups(*part)
        obs = self.storage.observations(rows, groups)
        if self.augment:
            obs, rows = self.augment.with_mirrored(obs), rows.repeat(2)
        losses, figures = zip(*(objective(obs, rows) for objective in part.values()), strict=True)
        added = {f"loss/{role}_auxiliary": loss(obs) for role, loss in self._auxiliary.items()}
        torch.autograd.backward([*losses, *added.values()])
        log.update({name: x.detach() for found in (*figures, added) for name, x in found.items()})

    def _actor_loss(self, obs: Observations, rows: Tensor) -> tuple[Tensor, Figures]:
        """-E min(r A, clip(r) A), with r the ratio of new to old probability; less entropy."""
        config, distribution = self._config, self.policy.distribution
        output, actions = raw_output(self.policy, obs), take(self.actions, rows)
        distribution.update(output)
        if self.augment:
            half = len(rows) // 2
            actions[half:] = self.augment.actions(actions[half:])
        log_ratio = distribution.log_prob(actions) - take(self.log_probs, rows)
        ratio, advantages = log_ratio.exp(), take(self.advantages, rows)
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        surrogate = -torch.minimum(ratio * advantages, clipped * advantages).mean()
        entropy = -distribution.entropy.mean()
        loss = torch.add(surrogate, entropy, alpha=config.entropy_coef)
        log = {"loss/surrogate": surrogate, "loss/entropy": entropy}
        log["learner/kl"] = log_ratio.detach().square().mean() / 2  # to second order
        if self.augment:
            expected = self.augment.actions(output[:half].detach())
            log["loss/symmetry"] = nn.functional.mse_loss(output[half:], expected)
            loss = loss + config.mirror_loss_coef * log["loss/symmetry"]
        return loss, log

    def _critic_loss(self, obs: Observations, rows: Tensor) -> tuple[Tensor, Figures]:
        config, values, returns = (
            self._config,
            self.critic(obs).squeeze(1),
            take(self.returns, rows),
        )
        errors = (values - returns).square()
        if config.clip_values:
            old = take(self.values, rows)
            clipped = old + (values - old).clamp(-config.clip, config.clip)
            errors = torch.maximum(errors, (clipped - returns).square())
        loss = errors.mean()
        return config.value_loss_coef * loss, {"loss/value": loss}

    @torch.no_grad()
    def _update_normalizer(self, network: MLPModel) -> None:
        obs = self.storage.all_vectors()
        if self._mirror and not self.augment:  # tied weights need symmetric inputs
            obs = self._mirror.with_mirrored({name: obs[name][::2] for name in network.obs_groups})
        network.update_normalization(obs)

    def _adapt_rate(self, desired_kl: float) -> Tensor:
        """Once per update, by how far the policy moved in all. Returns that KL divergence.

        Adapting at each of many minibatches makes the rate swing between its bounds.
        """
        storage, distribution = self.storage, self.policy.distribution
        count = min(storage.size, _KL_IMAGES if storage.frames else _KL_SAMPLES)
        distribution.update(self._latest_outputs(count))
        old = tuple(p[-count:] for p in self._old_params)
        kl = self._ranks.mean(distribution.kl_divergence(old, distribution.params).mean())
        factor = (desired_kl / kl.clamp(min=1e-9)).sqrt().clamp(1 / 1.5, 1.5)
        self.optimizer.rate.mul_(factor).clamp_(*_RATES)
        return kl

    def _latest_outputs(self, count: int) -> Tensor:
        """What the actor gives now for the rollout's last samples."""
        obs = self.storage.observations(self._rows[-count:], observed_groups(self.policy))
        return raw_output(self.policy, obs)

    def start_from(self, saved: dict[str, Any]) -> None:
        inherit(self.critic, saved.get("critic_state_dict"))
        with suppress(RuntimeError):  # the groups that only a loss sees may have changed
            self._auxiliary.load_state_dict(saved.get("auxiliary", {}))

    def save(self) -> dict[str, Any]:
        saved = save_actor_critic(self.networks, self.optimizer, self._statistics)
        return saved | ({"auxiliary": self._auxiliary.state_dict()} if self._auxiliary else {})

    def restore(self, saved: dict[str, Any]) -> None:
        restore_actor_critic(saved, self.networks, self.optimizer, self._statistics)
        self._auxiliary.load_state_dict(saved.get("auxiliary", {}))
        self._calibrated = True

    def close(self) -> None:
        self._graph.close()
