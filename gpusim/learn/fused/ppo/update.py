"""PPO's epochs as one plan, with a round for each minibatch."""

import math
from collections.abc import Sequence

import numpy as np

from gpusim.config.algo import PPOConfig
from gpusim.env.mirror import Reflection
from gpusim.learn.algorithms.ppo import PPO
from gpusim.learn.fused.basis import SparseMap
from gpusim.learn.fused.gradient import Chunks, Gradient, worthwhile_threads
from gpusim.learn.fused.network import PackedMLP
from gpusim.learn.fused.optimizer import FusedOptimizer, GradientStep, TrainedTensor, trained_layers
from gpusim.learn.fused.ppo import kernels as ppo_kernels
from gpusim.learn.fused.ppo.kernels import ACTOR_FIGURES
from gpusim.learn.ranks import Ranks
from gpusim.learn.symmetry import Mirror
from gpusim.runtime.plans.blocks import ROUND, Block, per_thread
from gpusim.runtime.plans.calls import Call, padded
from gpusim.runtime.plans.plan import Job

_FIGURES = (*ACTOR_FIGURES, "loss/value")
_TILES_PER_CHUNK = 2  # with more, many threads would lack tasks; with fewer, the chunks' sum grows


class PPOUpdate:
    """With augmentation, the second half of each tile is the mirror image of the first."""

    def __init__(
        self,
        config: PPOConfig,
        ppo: PPO,
        networks: Sequence[PackedMLP],
        tied: Mirror | None,
        ranks: Ranks,
        threads: int,
    ) -> None:
        self._config, self._ppo = config, ppo
        self._rounds, self._sides = config.epochs * config.minibatches, 2 if ppo.augment else 1
        samples = self._sides * -(-ppo.storage.size // config.minibatches)
        self._chunks = chunks = Chunks.of(samples, least_tiles=_TILES_PER_CHUNK)
        self._threads = threads = worthwhile_threads(threads, networks[0], 6 * samples)
        self._lay_out_minibatches()

        self._stds = getattr(ppo.policy.distribution, "std_param", None)
        figures = len(ACTOR_FIGURES) + (0 if self._stds is None else len(self._stds))
        actor = Gradient(networks[0], chunks, figures, threads)
        critic = Gradient(networks[1], chunks, 1, threads)
        groups = [trained_layers(actor) + self._trained_stds(actor, tied), trained_layers(critic)]
        self.optimizer = FusedOptimizer(ppo.optimizer, groups, config.max_grad_norm, self._rounds)

        self._figures = np.zeros((self._rounds, len(_FIGURES)), np.float32)
        log = Block.of(self._figures).at(ROUND)
        logging = [
            actor.copy_figures(range(len(ACTOR_FIGURES)), log),
            critic.copy_figures([0], log.at(0, len(ACTOR_FIGURES))),
        ]
        backward = [
            chunks.job([*self._forward(actor), *self._actor_loss(actor), *actor.backward()]),
            chunks.job([*self._forward(critic), self._critic_loss(critic), *critic.backward()]),
        ]
        self._step = GradientStep(
            backward, [actor, critic], [self.optimizer], ranks, threads, [Job(logging)]
        )

    def _lay_out_minibatches(self) -> None:
        """`_slots` has, for each row of each tile, its place in the shuffled order."""
        config, chunks, sides = self._config, self._chunks, self._sides
        slots = np.zeros((config.minibatches, chunks.size // sides), int)
        shares = np.zeros(slots.shape, np.float32)
        for k, places in enumerate(np.array_split(range(self._ppo.storage.size), len(slots))):
            slots[k, : len(places)], shares[k, : len(places)] = places, 1 / (sides * len(places))

        def for_each_side(x: np.ndarray) -> np.ndarray:
            return np.tile(x.reshape(len(x), -1, chunks.rows // sides), sides).reshape(len(x), -1)

        self._slots, shares = for_each_side(slots), for_each_side(shares)
        self._order = np.zeros((config.epochs, *self._slots.shape), np.int32)
        self._picks = Block.of(self._order).at(ROUND, chunks.first)
        self._shares = Block.of(np.tile(shares, (config.epochs, 1))).at(ROUND, chunks.first)

    def _trained_stds(self, actor: Gradient, tied: Mirror | None) -> list[TrainedTensor]:
        if self._stds is None:
            return []
        places = actor.places(range(len(ACTOR_FIGURES), len(ACTOR_FIGURES) + len(self._stds)))
        both = np.stack([places, places[tied.map.actions.order] if tied else places])
        return [TrainedTensor(self._stds, actor.total, SparseMap(both, np.full(both.shape, 0.5)))]

    def _forward(self, gradient: Gradient) -> list[Call]:
        tile, rows, augment = gradient.tile, self._chunks.rows, self._ppo.augment
        group = tile.network.model.obs_groups[0]
        table = Block.of(self._ppo.storage.vectors[group])
        calls = [tile.observe(rows // self._sides, table, self._picks)]
        if augment:
            mirror = augment.map.observations[group]
            calls.append(tile.observe(rows // 2, table, self._picks, mirror))
        return calls + tile.forward(rows, slopes=True)

    def _actor_loss(self, actor: Gradient) -> list[Call]:
        config, ppo, tile, count = self._config, self._ppo, actor.tile, actor.network.bases[-1].size
        rows = self._chunks.rows // self._sides

        def loss(first: int, actions: Block) -> Call:
            samples = tile.outputs.at(first), self._picks, self._shares, actions
            old = Block.of(ppo.log_probs), Block.of(ppo.advantages)
            results = tile.output_gradients.at(first), actor.per_sample.at(0, first)
            given = rows, count, *samples, *old, config.clip, config.entropy_coef, *results
            if self._stds is None:
                return ppo_kernels.choice_loss(*given)
            return ppo_kernels.gaussian_loss(*given, Block.of(self._stds))

        calls = [loss(0, Block.of(ppo.actions))]
        if ppo.augment:
            self._mirrored_actions = ppo.storage.table(count)
            calls.append(loss(rows, Block.of(self._mirrored_actions)))
            calls += self._mirror_loss(actor, ppo.augment.map.actions)
        return calls

    def _mirror_loss(self, actor: Gradient, mirror: Reflection) -> list[Call]:
        tile, half, count = actor.tile, self._chunks.rows // 2, len(mirror.order)
        expected = per_thread(self._threads, half, padded(count))
        given = tile.outputs.at(half), expected, self._shares, self._config.mirror_loss_coef
        figure = actor.per_sample.at(ACTOR_FIGURES.index("loss/symmetry"))
        return [
            SparseMap.picking(mirror.order, mirror.signs).call(tile.outputs, expected, half),
            ppo_kernels.mirror_loss(half, count, *given, tile.output_gradients.at(half), figure),
        ]

    def _critic_loss(self, critic: Gradient) -> Call:
        config, ppo, tile = self._config, self._ppo, critic.tile
        samples = tile.outputs, self._picks, self._shares
        old = Block.of(ppo.returns), Block.of(ppo.values)
        settings = config.clip if config.clip_values else math.inf, config.value_loss_coef
        results = tile.output_gradients, critic.per_sample
        return ppo_kernels.value_loss(self._chunks.rows, *samples, *old, *settings, *results)

    def run(self, order: np.ndarray) -> dict[str, float]:
        """Learn from the samples in this order. Returns the means of the losses."""
        ppo = self._ppo
        self._order[:] = order[self._slots]
        if ppo.augment:
            self._mirrored_actions.flatten(0, 1).copy_(
                ppo.augment.actions(ppo.actions.flatten(0, 1))
            )
        self._step.run(rounds=self._rounds)
        log = dict(zip(_FIGURES, self._figures.mean(0).tolist(), strict=True))
        return {name: x for name, x in log.items() if ppo.augment or name != "loss/symmetry"}
