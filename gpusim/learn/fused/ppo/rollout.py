"""PPO's rollout in kernels: acting, a step at a time or all at once, and then the values."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from gpusim.codegen.random import WORDS_PER_BLOCK
from gpusim.env.base import Observations, VectorEnv
from gpusim.learn.algorithms.ppo import PPO
from gpusim.learn.fused import kernels
from gpusim.learn.fused.basis import SparseMap
from gpusim.learn.fused.gradient import TILE, worthwhile_threads
from gpusim.learn.fused.network import Activations, PackedMLP
from gpusim.learn.fused.ppo import kernels as ppo_kernels
from gpusim.learn.fused.recording import StepRecording, block_size
from gpusim.learn.fused.statistics import TableStatistics
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.symmetry import Mirror
from gpusim.runtime.plans.blocks import ITEM, ROUND, STEP, Block, Word, aligned_zeros, per_thread
from gpusim.runtime.plans.calls import Call
from gpusim.runtime.plans.plan import CallPlan, Job, in_blocks


class PPORollout:
    """It fills the tables of `ppo`.

    A group's table is a row per sample, then a row per env for the observations that follow the
    rollout, and then each step's final observations. Once the rollout is over, those that timed
    out move to the front of that part, so the critic's work is one run of rows.
    """

    def __init__(
        self,
        ppo: PPO,
        networks: Sequence[PackedMLP],
        env: VectorEnv,
        tied: Mirror | None,
        ranks: Ranks,
        threads: int,
    ) -> None:
        self._ppo, self._threads, storage = ppo, threads, ppo.storage
        self._envs, self._steps, self._size = storage.num_envs, storage.steps, storage.size
        self._count, self._discrete = env.num_actions, env.discrete
        self._actions = Block.of(ppo.actions.view(self._size, -1))  # a row per sample
        self._finals = self._size + self._envs
        rows = self._finals + self._size + TILE
        self._tables = {k: aligned_zeros(rows, x.shape[2]) for k, x in storage.vectors.items()}
        self.statistics = {}
        for name, table in self._tables.items():
            storage.vectors[name] = table[: self._size].view(storage.vectors[name].shape)
            mirror = tied.map.observations[name] if tied else None
            stride = 2 if tied else 1
            self.statistics[name] = TableStatistics(table[: self._size], mirror, ranks, stride)
        self._terminated, self._truncated = (storage.table(dtype=torch.bool) for _ in range(2))
        self._values, self._key = aligned_zeros(rows), torch.zeros(2, dtype=torch.int32)

        self._block = block_size(env, threads)
        tile = max(TILE, self._block)
        self._numbers = Block.of(np.arange(tile, dtype=np.int32))
        self._actor, self._critic = (Activations(x, tile, threads) for x in networks)
        self._blocks_of_noise = 1 if env.discrete else -(-self._count // WORDS_PER_BLOCK)
        self._noise = per_thread(threads, self._blocks_of_noise * WORDS_PER_BLOCK, self._block)
        self._packing = [Job(calls) for network in networks for calls in network.pack()]
        self._pack = CallPlan([self._packing])
        acting = in_blocks(self._envs, self._block, partial(self._act, ROUND))
        self._acting = CallPlan([acting], worthwhile_threads(threads, networks[0], self._envs))
        for_values = worthwhile_threads(threads, networks[1], self._size)
        self._valuing = CallPlan([self._valuing_jobs()], for_values)
        self._whole: tuple[object, CallPlan] | None = None

    def _forward(self, tile: Activations, first: Word, rows: int) -> list[Call]:
        table = Block.of(self._tables[tile.network.model.obs_groups[0]])
        return [tile.observe(rows, table.at(first), self._numbers), *tile.forward(rows)]

    def _act(self, t: Word, first: Word, count: int) -> list[Call]:
        ppo, row, noise = self._ppo, t * self._envs + first, self._noise
        draw = partial(kernels.draw, count, self._blocks_of_noise, Block.of(self._key), first, t)
        calls = [*self._forward(self._actor, row, count), draw(noise, normal=not self._discrete)]
        given = count, self._count, self._actor.outputs, noise
        outputs, log_probs = Block.of(ppo.outputs).at(row), Block.of(ppo.log_probs).at(0, row)
        actions = self._actions.at(row)
        if self._discrete:
            return [*calls, ppo_kernels.sample_choice(*given, outputs, actions, log_probs)]
        stds = Block.of(ppo.policy.distribution.std_param)
        return [*calls, ppo_kernels.sample_gaussian(*given, stds, outputs, actions, log_probs)]

    def _valuing_jobs(self) -> list[Job]:
        values = Block.of(self._values).with_pitch(1).at(ITEM * TILE)
        calls = self._forward(self._critic, ITEM * TILE, TILE)
        calls.append(SparseMap.picking([0]).call(self._critic.outputs, values, TILE))
        self._tiles = -(-(self._finals + self._size) // TILE)
        moments = [job for statistics in self.statistics.values() for job in statistics.jobs()]
        return [*moments, Job(calls, range(self._tiles))]

    def _store(self, first: int, obs: Observations) -> None:
        for name, table in self._tables.items():
            table[first : first + self._envs] = obs[name]

    def _begin(self, obs: Observations) -> None:
        """The noise follows PyTorch's generator, which checkpoints hold."""
        self._key.random_()
        self._store(0, obs)

    def act(self, t: int, obs: Observations) -> Tensor:
        if t:
            self._store(t * self._envs, obs)
        else:
            self._begin(obs)
            self._pack.run()
        self._acting.run(t)
        return self._ppo.actions[t]

    def record(self, t: int, step: EnvStep) -> None:
        self._ppo.rewards[t] = step.rewards
        self._terminated[t], self._truncated[t] = step.terminated, step.dones
        self._store(self._finals + t * self._envs, step.final_obs)

    def finish(self, obs: Observations) -> None:
        self._store(self._size, obs)
        self._evaluate()

    def replay(self, recording: StepRecording, obs: Observations) -> None:
        if self._whole is None or self._whole[0] is not recording.transition:
            blocks = in_blocks(
                self._envs, self._block, partial(self._act_and_step, recording), self._steps
            )
            self._whole = recording.transition, CallPlan([self._packing, blocks], self._threads)
        self._begin(obs)
        recording.replay(self._whole[1].run)
        self._evaluate()

    def _act_and_step(self, recording: StepRecording, first: Word, count: int) -> list[Call]:
        obs, rewards, terminated, truncated, info = recording.transition
        row = STEP * self._envs
        results = {
            rewards: Block.of(self._ppo.rewards).at(STEP),
            terminated: Block.of(self._terminated).at(STEP),
            truncated: Block.of(self._truncated).at(STEP),
        }
        for name, table in self._tables.items():
            results[obs[name]] = Block.of(table).at(row + self._envs)
            results[info["final_obs"][name]] = Block.of(table).at(row + self._finals)
        actions = self._actions.at(row)
        return self._act(STEP, first, count) + recording.calls(first, count, actions, results)

    def _evaluate(self) -> None:
        """The values, and the moments for the normalisers."""
        ppo, terminated, truncated = self._ppo, self._terminated.numpy(), self._truncated.numpy()
        np.logical_or(terminated, truncated, out=ppo.storage.dones.numpy())
        late = np.flatnonzero(truncated & ~terminated)
        for table in self._tables.values():
            finals = table.numpy()[self._finals :]
            finals[: len(late)] = finals[late]
        end = self._finals + len(late)
        self._valuing.run(leave_out=self._tiles - -(-end // TILE))
        for statistics in self.statistics.values():
            statistics.pool()
        values, timeouts = self._values.numpy(), ppo.timeout_values.numpy().reshape(-1)
        ppo.values.numpy().reshape(-1)[:] = values[: self._size]
        ppo.last_values.numpy()[:] = values[self._size : self._finals]
        timeouts[:] = 0.0
        timeouts[late] = values[self._finals : end]
