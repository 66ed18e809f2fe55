"""SAC's gradient steps as two plans, the actor's and the critics', with a round for each batch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from gpusim.config.algo import SACConfig
from gpusim.learn.algorithms.sac import LARGEST_VALUE, SAC
from gpusim.learn.fused.basis import SparseMap
from gpusim.learn.fused.gradient import Chunks, Gradient, worthwhile_threads
from gpusim.learn.fused.network import Activations, PackedMLP
from gpusim.learn.fused.optimizer import (
    FusedOptimizer,
    GradientStep,
    TrainedTensor,
    blend,
    trained_layers,
)
from gpusim.learn.fused.sac import kernels as sac_kernels
from gpusim.learn.fused.sac.kernels import ACTOR_FIGURES, CRITIC_FIGURES
from gpusim.learn.ranks import Ranks
from gpusim.runtime.plans.blocks import ROUND, Block, per_thread
from gpusim.runtime.plans.calls import Call, padded

_TILE = 32  # samples: five networks share the cache


class SACUpdate:
    """`batches` has what the plans read, by (round, sample), and `noise` by (use, round, action).

    `networks` are the actor, the two critics and their two targets.
    """

    def __init__(
        self,
        config: SACConfig,
        sac: SAC,
        networks: Sequence[PackedMLP],
        samples: int,
        ranks: Ranks,
        threads: int,
    ) -> None:
        self._sac, self._rounds = sac.sac, config.gradient_steps
        self._chunks = chunks = Chunks.of(samples, _TILE, least_tiles=2)
        threads = worthwhile_threads(threads, networks[1], 10 * samples)
        self._count = sac.policy.distribution.output_dim
        self._support = config.critic_bins, LARGEST_VALUE
        self._kind = {"categorical": config.critic_bins > 1}
        self._allocate(networks, samples, threads)

        self._actor = actor = Gradient(networks[0], chunks, len(ACTOR_FIGURES), threads)
        self._critics = [Gradient(x, chunks, len(CRITIC_FIGURES), threads) for x in networks[1:3]]
        self._targets = [Activations(x, chunks.rows, threads) for x in networks[3:]]
        by_alpha = SparseMap.picking(actor.places([ACTOR_FIGURES.index("loss/alpha")]))
        trained = [
            (trained_layers(actor), config.max_grad_norm),
            (self._trained_critics(config.tau), config.max_grad_norm),
            ([TrainedTensor(self._sac.log_alpha, actor.total, by_alpha)], None),
        ]
        self.optimizers = of_actor, of_critics, of_alpha = [
            FusedOptimizer(optimizer, [tensors], max_norm)
            for optimizer, (tensors, max_norm) in zip(sac.optimizers, trained, strict=True)
        ]
        self.actor_step = GradientStep(
            [chunks.job(self._actor_calls())], [actor], [of_actor, of_alpha], ranks, threads
        )
        self.critic_step = GradientStep(
            [chunks.job(self._critic_calls())], self._critics, [of_critics], ranks, threads
        )

    def _allocate(self, networks: Sequence[PackedMLP], samples: int, threads: int) -> None:
        chunks, models = self._chunks, [network.model for network in networks]
        widths = {
            f"{side}/{model.obs_groups[0]}": model.obs_dim
            for side in ("obs", "next")
            for model in models
        }
        widths |= {"actions": self._count, "rewards": 1, "discounts": 1}
        self.batches = {k: torch.zeros(self._rounds, chunks.size, n) for k, n in widths.items()}
        self.noise = torch.zeros(2, self._rounds, self._count, chunks.size)
        shares = (np.arange(chunks.size) < samples) / samples
        self._shares = Block.of(shares.astype(np.float32)).at(0, chunks.first)
        self._numbers = Block.of(np.arange(chunks.rows, dtype=np.int32))
        lanes, bins = padded(chunks.rows), self._support[0]
        *self._odds, self._wanted = (per_thread(threads, bins, lanes) for _ in range(3))
        self._values, self._log_probs = per_thread(threads, 2, lanes), per_thread(threads, 1, lanes)

    def _trained_critics(self, tau: float) -> list[TrainedTensor]:
        """Each tensor's task also moves its target."""
        found = []
        for critic, target in zip(self._critics, self._targets, strict=True):
            followers = [
                pair
                for x in target.network.layers
                for pair in ((x.linear.weight, x.pack_forward), (x.linear.bias, x.pack_bias))
            ]
            for trained, (follower, pack) in zip(trained_layers(critic), followers, strict=True):
                weights = Block.of(trained.parameter)
                follow = blend(follower.numel(), Block.of(follower), 1 - tau, weights, tau)
                found.append(replace(trained, pack=[*trained.pack, follow, pack]))
        return found

    def _batch(self, name: str) -> Block:
        return Block.of(self.batches[name]).at(ROUND * self._chunks.size + self._chunks.first)

    def _noise(self, use: int) -> Block:
        return Block.of(self.noise[use]).at(ROUND * self._count, self._chunks.first)

    def _observe(self, side: str, tile: Activations) -> Call:
        table = self._batch(f"{side}/{tile.network.model.obs_groups[0]}")
        return tile.observe(self._chunks.rows, table, self._numbers)

    def _sample(self, side: str, critics: list[Activations]) -> list[Call]:
        """The actor's actions go into the inputs of these critics."""
        actor, rows, learning = self._actor.tile, self._chunks.rows, side == "obs"
        log_volume = float(self._sac.actor.distribution.range_scale.log().sum())
        given = self._count, actor.outputs, self._noise(0 if learning else 1), log_volume
        actions = [_actions(critic, critic.inputs) for critic in critics]
        return [
            self._observe(side, actor),
            *actor.forward(rows, slopes=learning),
            sac_kernels.sample_squashed(rows, *given, *actions, self._log_probs),
        ]

    def _evaluate(self, side: str, k: int, critic: Activations) -> list[Call]:
        rows, results = self._chunks.rows, (self._odds[k], self._values.at(k))
        return [
            self._observe(side, critic),
            *critic.forward(rows, slopes=side == "obs"),
            sac_kernels.expectation(rows, *self._support, critic.outputs, *results, **self._kind),
        ]

    def _actor_calls(self) -> list[Call]:
        actor, rows = self._actor, self._chunks.rows
        critics = [critic.tile for critic in self._critics]
        calls = self._sample("obs", critics)
        for k, critic in enumerate(critics):
            calls += self._evaluate("obs", k, critic)
        for k, critic in enumerate(critics):
            given = self._odds[k], self._values, k, self._shares, critic.output_gradients
            calls.append(
                sac_kernels.lower_value_gradient(rows, *self._support, *given, **self._kind)
            )
            calls += critic.backward(rows, None)
        sampled = self._count, actor.tile.outputs, self._noise(0)
        judged = *(_actions(x, x.input_gradients) for x in critics), self._values, self._log_probs
        alpha = Block.of(self._sac.log_alpha), float(self._sac.target_entropy)
        results = self._shares, actor.tile.output_gradients, actor.per_sample
        loss = sac_kernels.actor_loss(rows, *sampled, *judged, *alpha, *results)
        return [*calls, loss, *actor.backward()]

    def _critic_calls(self) -> list[Call]:
        rows, calls = self._chunks.rows, self._sample("next", self._targets)
        for k, target in enumerate(self._targets):
            calls += self._evaluate("next", k, target)
        after = *self._odds, self._values, self._log_probs, Block.of(self._sac.log_alpha)
        earned = self._batch("rewards"), self._batch("discounts"), self._wanted
        calls.append(sac_kernels.bootstrap(rows, *self._support, *after, *earned, **self._kind))
        copy = SparseMap.picking(range(self._count))
        for k, critic in enumerate(self._critics):
            tile = critic.tile
            calls.append(copy.call(self._batch("actions"), _actions(tile, tile.inputs), rows))
            calls += self._evaluate("obs", k, tile)
            given = self._support[0], self._odds[k], self._values.at(k), self._wanted, self._shares
            results = tile.output_gradients, critic.per_sample
            calls.append(sac_kernels.critic_loss(rows, *given, *results, **self._kind))
            calls += critic.backward()
        return calls

    def load(self, name: str, values: Tensor) -> None:
        """`values` are by (round, sample)."""
        self.batches[name][:, : values.shape[1]] = values.reshape(*values.shape[:2], -1)

    def actor_figures(self) -> np.ndarray:
        return self._actor.figures(len(ACTOR_FIGURES))

    def critic_figures(self) -> np.ndarray:
        first, second = (critic.figures(len(CRITIC_FIGURES)) for critic in self._critics)
        return first + second


def _actions(critic: Activations, inputs: Block) -> Block:
    return inputs.at(0, critic.network.model.obs_dim)
