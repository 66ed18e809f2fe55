"""An algorithm and its env, advanced one iteration at a time.

This stands in for rsl-rl's runners, which can't stop early, resume exactly or save safely.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from gpusim.config.algo import AnyAlgo, DistillConfig, DQNConfig, PPOConfig, SACConfig
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.learn.algorithms.base import Algorithm, Log
from gpusim.learn.algorithms.distill import Distillation
from gpusim.learn.algorithms.dqn import DQN
from gpusim.learn.algorithms.ppo import PPO
from gpusim.learn.algorithms.recurrent_ppo import RecurrentPPO
from gpusim.learn.algorithms.sac import SAC
from gpusim.learn.fused.choice import runs_fused
from gpusim.learn.fused.ppo import FusedPPO
from gpusim.learn.fused.recording import StepRecording
from gpusim.learn.fused.sac import FusedSAC
from gpusim.learn.networks import ImageEncoder
from gpusim.learn.policy import require_fitting_actions
from gpusim.learn.precision import tensor_cores
from gpusim.learn.ranks import Ranks
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.replay import Replay
from gpusim.learn.symmetry import Mirror, find_mirror
from gpusim.runtime.graph import Graph

_SHORTEST_SCHEDULE = 100  # iterations. A shorter run is a trial, and follows the start of that.
_AFTER_NAN = (
    "Check your observation terms for NaN, or lower algo.learning_rate. Earlier checkpoints are"
    " whole."
)


class Learner:
    """`config` is the one given, with symmetry=auto decided."""

    def __init__(
        self, config: AnyAlgo, env: VectorEnv, seed: int, ranks: Ranks, total_steps: int = 0
    ) -> None:
        require_fitting_actions(config, env)
        mirror = None
        if isinstance(config, PPOConfig | SACConfig):
            found = find_mirror(config, env)
            mirror = Mirror(found, env.device) if found else None
            config = config.replace(symmetry=bool(mirror))
        if mirror and isinstance(config, PPOConfig) and (config.actor or config.critic):
            config = _with_augmentation(config)
        self.env, self.config = env, config
        torch.manual_seed(seed)  # every rank starts from the same weights
        self.algorithm = algorithm = _make_algorithm(config, env, ranks, mirror)
        if not ranks.leads:
            torch.manual_seed(ranks.seed(seed))
        # With more cores, PyTorch's own threads do better.
        if env.device.type == "cpu" and torch.get_num_threads() < 4:
            algorithm.threads = torch.get_num_threads()
        self.replay = algorithm.storage if isinstance(algorithm.storage, Replay) else None
        self.steps_per_iteration = config.steps_per_env * env.num_envs * ranks.size
        self._schedule_steps = max(total_steps, _SHORTEST_SCHEDULE * self.steps_per_iteration)
        self.env_steps = self.gradient_steps = 0
        self._log: Log = {}
        self._graph = Graph(self.roll_out, env.device, "the rollout")
        self.capturable = env.capturable and algorithm.capturable
        self.recording = StepRecording(env, config.steps_per_env)
        if env.device.type == "cuda" and self.replay and not self.replay.capturable:
            notice(
                "replay that is compressed or on the host keeps training out of CUDA graphs."
                " If it fits, algo.codec=none algo.replay_device=env is faster."
            )
        env.stagger()

    def compile(self) -> None:
        """Apply torch.compile to the networks' layers, if it works on this machine."""
        if self.algorithm.fused:
            notice("compile=true is for the PyTorch learner, which algo.fuse=false picks.")
            return
        try:
            torch.compile(lambda x: x.sin() + 1)(torch.zeros(2, device=self.env.device))
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0][:120]
            notice(f"torch.compile doesn't work here, so the networks run eagerly ({cause}).")
            return
        self.algorithm.threads = 1  # it compiles on one thread at a time
        for network in self.algorithm.networks:
            for part in network.modules():
                if part is network.mlp or isinstance(part, ImageEncoder):
                    part.compile()

    def iterate(self) -> None:
        """Step the envs and learn. This doesn't wait for the device."""
        self.collect()
        self.update()

    def collect(self) -> None:
        if isinstance(self.algorithm, FusedPPO) and self.recording.replayable:
            self.algorithm.replay_rollout(self.recording)
        else:
            (self._graph if self.capturable else self.roll_out)()
        self.env_steps += self.steps_per_iteration
        if self.replay:
            self.replay.size += self.config.steps_per_env * self.env.num_envs

    @torch.no_grad()
    def roll_out(self) -> None:
        """A step at a time."""
        algorithm, precision, obs = self.algorithm, self.config.precision, self.env.observe()
        step_env = self.recording.step if isinstance(algorithm, FusedPPO) else self.env.step
        for t in range(self.config.steps_per_env):
            with tensor_cores(precision):
                actions = algorithm.act(t, obs)
            after, rewards, terminated, truncated, info = step_env(actions)
            step = EnvStep(
                obs, actions, rewards, terminated, terminated | truncated, info["final_obs"]
            )
            with tensor_cores(precision):
                algorithm.record(t, step)
            obs = after
        with tensor_cores(precision):
            algorithm.finish(obs)

    def update(self) -> None:
        progress = (self.env_steps - self.steps_per_iteration) / self._schedule_steps
        with tensor_cores(self.config.precision):
            self._log = self.algorithm.update(min(progress, 1.0))
        if any(name.startswith("loss/") for name in self._log):  # not during a warm-up
            self.gradient_steps += self.algorithm.gradient_steps_per_update

    def read_log(self) -> dict[str, float]:
        """The last update's losses and statistics. This waits for the device."""
        log = {name: float(value) for name, value in self._log.items()}
        if not all(math.isfinite(x) for name, x in log.items() if name.startswith("loss/")):
            raise GpusimError(f"the loss is no longer finite. {_AFTER_NAN}")
        self.algorithm.review(log)
        return log

    def state_dict(self, with_env: bool = True) -> dict[str, Any]:
        """All but the replay buffer, on the host."""
        device = self.env.device
        # The last step of an update comes after all its losses.
        if not all(p.isfinite().all() for x in self.algorithm.networks for p in x.parameters()):
            raise GpusimError(f"the weights are no longer finite. {_AFTER_NAN}")
        state = {
            "env_steps": self.env_steps,
            "gradient_steps": self.gradient_steps,
            "policy": self.algorithm.policy.state_dict(),
            "algorithm": self.algorithm.save(),
            "hidden": [network.get_hidden_state() for network in self.algorithm.networks],
            "env": self.env.state_dict() if with_env else None,
            "hardware": _hardware(device),
            "rng": torch.get_rng_state(),
            "cuda_rng": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }
        return tree_map_only(Tensor, lambda x: x.detach().cpu(), state)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self.env.device
        self.env_steps, self.gradient_steps = state["env_steps"], state["gradient_steps"]
        then = state["hardware"]
        if then != _hardware(device):
            notice(
                f"this run has moved from {then} to {_hardware(device)}, so it won't match an"
                " unbroken one bit for bit."
            )
        if state["env"] is None:
            notice("this checkpoint was saved without its envs, so their episodes start anew.")
        else:
            self.env.load_state_dict(state["env"])
            for network, hidden in zip(self.algorithm.networks, state["hidden"], strict=True):
                network.reset(hidden_state=tree_map_only(Tensor, lambda x: x.to(device), hidden))
        self.algorithm.restore(state["algorithm"])
        torch.set_rng_state(state["rng"])
        if device.type == "cuda" and state["cuda_rng"] is not None:
            torch.cuda.set_rng_state(state["cuda_rng"], device)

    def close(self) -> None:
        """Drop the CUDA graphs. The env stays open."""
        self._graph.close()
        self.algorithm.close()


def _with_augmentation(config: PPOConfig) -> PPOConfig:
    if config.symmetry_method == "weights":
        notice(
            "your own network's weights can't be tied to their mirror image, so it learns from"
            " mirrored samples, which doubles an update's work. algo.symmetry=false does without."
        )
    return config.replace(symmetry_method="augmentation")


def _make_algorithm(
    config: AnyAlgo, env: VectorEnv, ranks: Ranks, mirror: Mirror | None
) -> Algorithm:
    match config:
        case PPOConfig() if runs_fused(config, env):
            return FusedPPO(config, env, ranks, mirror, torch.get_num_threads())
        case PPOConfig() if config.rnn:
            return RecurrentPPO(config, env, ranks)
        case PPOConfig():
            return PPO(config, env, ranks, mirror)
        case SACConfig() if runs_fused(config, env):
            return FusedSAC(config, env, ranks, mirror, torch.get_num_threads())
        case SACConfig():
            return SAC(config, env, ranks, mirror)
        case DQNConfig():
            return DQN(config, env, ranks)
        case DistillConfig():
            return Distillation(config, env, ranks)


def _hardware(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"
