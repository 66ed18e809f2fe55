"""`algorithms.sac.SAC` with its networks, losses and optimisers in kernels.

It has that one's models, replay buffer and checkpoints, so a run can move between the two.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config.algo import SACConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.env.mirror import Reflection
from gpusim.learn.algorithms.base import Log
from gpusim.learn.algorithms.sac import SAC
from gpusim.learn.fused.inference import Inference
from gpusim.learn.fused.network import PackedMLP
from gpusim.learn.fused.sac.kernels import ACTOR_FIGURES, CRITIC_FIGURES
from gpusim.learn.fused.sac.update import SACUpdate
from gpusim.learn.fused.statistics import TableStatistics
from gpusim.learn.ranks import Ranks
from gpusim.learn.symmetry import Mirror, invariant, unsigned
from gpusim.runtime.plans.plan import CallPlan, Job
from gpusim.runtime.threads import serial_pytorch


class FusedSAC(SAC):
    fused = True

    def __init__(
        self, config: SACConfig, env: VectorEnv, ranks: Ranks, mirror: Mirror | None, threads: int
    ) -> None:
        super().__init__(config, env, ranks, mirror)
        self.capturable, tied = False, self._tied_by
        self._augment = None if tied else mirror
        mirrors: list[tuple[Reflection, Reflection] | None] = [None] * len(self.networks)
        if tied:
            actions, bins = tied.map.actions, invariant(config.critic_bins)
            mirrors = [(tied.inputs(self.policy), actions + unsigned(actions))]
            mirrors += [(tied.inputs(critic) + actions, bins) for critic in self.networks[1:]]
        packed = [
            PackedMLP(network, config.activation, rules)
            for network, rules in zip(self.networks, mirrors, strict=True)
        ]
        self._pack = CallPlan([[Job(calls) for network in packed for calls in network.pack()]])
        self._obs = torch.zeros(env.num_envs, self.policy.obs_dim)
        self._inference = Inference(packed[0], self._obs, threads)
        samples = config.batch_size * (2 if self._augment else 1)
        self.learning = SACUpdate(config, self, packed, samples, ranks, threads)
        self._packed_yet = False

        rows = config.steps_per_env * env.num_envs
        self._seen: Observations = {}
        self._moments: dict[str, TableStatistics] = {}
        for name, size in {x.obs_groups[0]: x.obs_dim for x in self.networks}.items():
            self._seen[name] = table = torch.zeros(rows, size)
            rule = tied.map.observations[name] if tied else None
            self._moments[name] = TableStatistics(table, rule, ranks)
        self._measure = CallPlan([[job for x in self._moments.values() for job in x.jobs()]])
        self._followed = list(
            zip(self.sac.target_critics.buffers(), self.sac.critics.buffers(), strict=True)
        )

    def restore(self, saved: dict[str, Any]) -> None:
        super().restore(saved)
        self._packed_yet = False

    def _actor_outputs(self, obs: Observations) -> Tensor:
        if not self._packed_yet:  # from here on, each step brings its own copies up to date
            self._pack.run()
            self._packed_yet = True
        self._obs.copy_(obs[self.policy.obs_groups[0]])
        return self._inference().unflatten(1, (2, -1))

    def act(self, t: int, obs: Observations) -> Tensor:
        with serial_pytorch():  # or the results would depend on the number of threads
            return super().act(t, obs)

    def finish(self, obs: Observations) -> None:
        with serial_pytorch():
            super().finish(obs)

    def _update_normalizers(self, seen: Observations) -> None:
        for name, table in self._seen.items():
            table.copy_(seen[name])
        self._measure.run()
        for moments in self._moments.values():
            moments.pool()
        for network in (self.policy, *self.sac.critics):
            self._moments[network.obs_groups[0]].update(network.obs_normalizer)

    @torch.no_grad()
    def _learn(self) -> Log:
        config, sac, learning = self._config, self.sac, self.learning
        log: Log = {}
        if self.storage.size >= config.warmup_steps:
            self._draw_batches()
            of_actor, of_critics = [], []
            for k in range(config.gradient_steps):
                if sac.num_critic_updates % sac.actor_update_interval == 0:
                    learning.actor_step.run(k)
                    of_actor.append(learning.actor_figures())
                learning.critic_step.run(k)
                of_critics.append(learning.critic_figures())
                sac.num_critic_updates += 1
                if k == 0:  # as in rsl-rl, the targets' normalisers follow after a step
                    for follower, source in self._followed:
                        follower.copy_(source)
            log |= zip(ACTOR_FIGURES, np.mean(of_actor, 0).tolist(), strict=True)
            log |= zip(CRITIC_FIGURES, np.mean(of_critics, 0).tolist(), strict=True)
        return log | {
            "learner/alpha": sac.log_alpha.exp(),
            "learner/mean_policy_std": self.policy.output_std.mean(),
        }

    def _draw_batches(self) -> None:
        """Those of all the update's steps at once, with their noise."""
        config, distribution, augment = self._config, self.policy.distribution, self._augment
        drawn = self.storage.sample(config.gradient_steps * config.batch_size, config.return_steps)
        powers = config.gamma ** torch.arange(config.return_steps + 1.0)
        sides = {"obs": drawn.observations.to_dict(), "next": drawn.next_observations.to_dict()}
        actions = drawn.actions
        if augment:
            sides = {side: augment.with_mirrored(obs) for side, obs in sides.items()}
            actions = torch.cat([actions, augment.actions(actions)])
        copies = len(actions) // len(drawn.actions)
        columns = {f"{side}/{name}": x for side, obs in sides.items() for name, x in obs.items()}
        columns |= {
            "actions": (actions - distribution.range_offset) / distribution.range_scale,
            "rewards": (drawn.rewards * powers[:-1] * drawn.valid).sum(1).repeat(copies),
            "discounts": (powers[drawn.valid.sum(1)] * ~drawn.terminated).repeat(copies),
        }
        for name, values in columns.items():
            by_copy = values.view(copies, config.gradient_steps, config.batch_size, -1)
            self.learning.load(name, by_copy.transpose(0, 1).flatten(1, 2))
        self.learning.noise.normal_()
