"""`algorithms.ppo.PPO` with its networks, losses and optimiser in kernels.

It has that one's models, tables and checkpoints, so a run can move between the two.
"""

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.config.algo import PPOConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.env.mirror import Reflection
from gpusim.learn.algorithms.base import Log
from gpusim.learn.algorithms.ppo import PPO
from gpusim.learn.fused.inference import Inference
from gpusim.learn.fused.network import PackedMLP
from gpusim.learn.fused.ppo.rollout import PPORollout
from gpusim.learn.fused.ppo.update import PPOUpdate
from gpusim.learn.fused.recording import StepRecording
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.symmetry import Mirror, invariant
from gpusim.runtime.threads import serial_pytorch


class FusedPPO(PPO):
    fused = True

    def __init__(
        self, config: PPOConfig, env: VectorEnv, ranks: Ranks, mirror: Mirror | None, threads: int
    ) -> None:
        super().__init__(config, env, ranks, mirror)
        self.capturable, self._env = False, env
        tied = None if self.augment else mirror
        mirrors: list[tuple[Reflection, Reflection] | None] = [None, None]
        if tied:
            mirrors[0] = tied.inputs(self.policy), tied.map.actions
            mirrors[1] = tied.inputs(self.critic), invariant(1)
        self.packed = [
            PackedMLP(network, config.activation, rules)
            for network, rules in zip(self.networks, mirrors, strict=True)
        ]
        self._rollout = PPORollout(self, self.packed, env, tied, ranks, threads)
        self.learning = PPOUpdate(config, self, self.packed, tied, ranks, threads)
        self._latest: Inference | None = None
        self._threads_to_use = threads

    def act(self, t: int, obs: Observations) -> Tensor:
        return self._rollout.act(t, obs)

    def record(self, t: int, step: EnvStep) -> None:
        self._rollout.record(t, step)

    def finish(self, obs: Observations) -> None:
        self._rollout.finish(obs)

    def replay_rollout(self, recording: StepRecording) -> None:
        """All the steps at once, if `recording.replayable`."""
        self._rollout.replay(recording, self._env.observe())

    def update(self, progress: float) -> Log:
        with serial_pytorch():  # or its sums would depend on the number of threads
            return super().update(progress)

    def _update_normalizer(self, network: MLPModel) -> None:
        self._rollout.statistics[network.obs_groups[0]].update(network.obs_normalizer)

    @torch.no_grad()
    def _learn(self) -> None:
        if self._config.desired_kl:
            self._remember_policy()
        self._estimate_advantages()
        log: Log = {**self.learning.run(torch.randperm(self.storage.size).numpy())}
        for network in self.networks:
            self._update_normalizer(network)
        self._finish_log(log)

    def _latest_outputs(self, count: int) -> Tensor:
        if self._latest is None:
            table = self.storage.all_vectors()[self.policy.obs_groups[0]][-count:]
            self._latest = Inference(self.packed[0], table, self._threads_to_use)
        return self._latest()
