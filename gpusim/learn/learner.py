"""An algorithm and its env, advanced one iteration at a time.

This stands in for rsl-rl's runners, which can't stop early, resume exactly or save safely.
"""

import math
from typing import Any

import torch
from rsl_rl.modules import MLP
from torch.utils._pytree import tree_map_only

from gpusim.backends.devices import require_memory
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, notice
from gpusim.learn.algorithms.distill import Distillation
from gpusim.learn.algorithms.dqn import DQN
from gpusim.learn.algorithms.ppo import PPO
from gpusim.learn.algorithms.sac import SAC
from gpusim.learn.config import AnyAlgo, ReplayConfig
from gpusim.learn.networks import ImageEncoder
from gpusim.learn.policy import batch, require_fitting_actions
from gpusim.learn.ranks import Ranks
from gpusim.learn.storage.replay import Replay
from gpusim.learn.storage.rollout import rollout_bytes

# Besides rsl-rl's interface, each has networks, optimizers, gradient_steps_per_update and restore.
_ALGORITHMS: dict[str, Any] = {"ppo": PPO, "sac": SAC, "dqn": DQN, "distill": Distillation}


class Learner:
    def __init__(self, config: AnyAlgo, env: VectorEnv, seed: int, ranks: Ranks) -> None:
        self.env, self._config = env, config
        require_fitting_actions(config, env)
        if not isinstance(config, ReplayConfig):
            sizes = {name: obs[0].numel() for name, obs in env.observe().items()}
            pixels = sum(sizes.pop(name) for name in env.frame_stacks)
            each = rollout_bytes(config, sum(sizes.values()), pixels, env.num_actions)
            require_memory(env.num_envs, each, env.device)
        torch.manual_seed(seed)  # every rank starts from the same weights
        self.algorithm = _ALGORITHMS[config.name](config, env, ranks)
        if not ranks.leads:
            torch.manual_seed(ranks.seed(seed))
        self.algorithm.train_mode()
        storage = self.algorithm.storage
        self.replay = storage if isinstance(storage, Replay) else None
        self.saved_replay = self.replay if getattr(config, "save_replay", False) else None
        self.steps_per_iteration = config.steps_per_env * env.num_envs * ranks.size
        self.env_steps = self.gradient_steps = 0
        env.stagger()
        self._obs = batch(env.observe())

    def compile(self) -> None:
        """Apply torch.compile to the networks' layers, if it works on this machine."""
        try:
            torch.compile(lambda x: x.sin() + 1)(torch.zeros(2, device=self.env.device))
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0][:120]
            notice(f"torch.compile doesn't work here, so the networks run eagerly ({cause}).")
            return
        for network in self.algorithm.networks:
            for part in network.modules():
                if isinstance(part, MLP | ImageEncoder):
                    part.compile()

    def iterate(self) -> dict[str, float]:
        """Step the envs and learn. Returns the losses and statistics."""
        self.collect()
        return self.update()

    @torch.no_grad()
    def collect(self) -> None:
        algorithm = self.algorithm
        for _ in range(self._config.steps_per_env):
            obs, reward, terminated, truncated, info = self.env.step(algorithm.act(self._obs))
            self._obs = batch(obs)
            # An episode that terminates on its last step has still terminated.
            extras = {"final_obs": batch(info["final_obs"]), "time_outs": truncated & ~terminated}
            algorithm.process_env_step(self._obs, reward, terminated | truncated, extras)
        algorithm.compute_returns(self._obs)
        self.env_steps += self.steps_per_iteration

    def update(self) -> dict[str, float]:
        losses, statistics = self.algorithm.update()
        if not all(map(math.isfinite, losses.values())):
            raise GpusimError(
                "the loss is no longer finite. Check your observation terms for NaN, or lower"
                " algo.learning_rate. Earlier checkpoints are whole."
            )
        if losses:  # none during a warm-up
            self.gradient_steps += self.algorithm.gradient_steps_per_update
        log = {f"loss/{name}": value for name, value in losses.items()}
        return log | {f"learner/{name.rpartition('/')[2]}": x for name, x in statistics.items()}

    def state_dict(self, with_env: bool = True) -> dict[str, Any]:
        """All but the replay buffer."""
        device = self.env.device
        return {
            "env_steps": self.env_steps,
            "gradient_steps": self.gradient_steps,
            "policy": self.algorithm.get_policy().state_dict(),
            "algorithm": self.algorithm.save(),
            "hidden": [network.get_hidden_state() for network in self.algorithm.networks],
            "env": self.env.state_dict() if with_env else None,
            "rng": torch.get_rng_state(),
            "cuda_rng": torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self.env.device
        self.env_steps, self.gradient_steps = state["env_steps"], state["gradient_steps"]
        if state["env"] is None:
            notice("this checkpoint was saved without its envs, so their episodes start anew.")
        else:
            self.env.load_state_dict(state["env"])
            self._obs = batch(self.env.observe())
            for network, hidden in zip(self.algorithm.networks, state["hidden"], strict=True):
                moved = tree_map_only(torch.Tensor, lambda x: x.to(device), hidden)
                network.reset(hidden_state=moved)
        self.algorithm.restore(state["algorithm"])
        torch.set_rng_state(state["rng"])
        if device.type == "cuda":
            torch.cuda.set_rng_state(state["cuda_rng"], device)
