"""A gpusim env as an rsl-rl `VecEnv`, for that library's own runners."""

from typing import Any

import torch
from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from gpusim.config import to_plain
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError

_STEPS_PER_LOG = 24  # a usual rollout. A log waits for the device.


def to_rsl_rl(env: VectorEnv) -> VecEnv:
    """An rsl-rl `VecEnv` on the env's own device. Images become floats from 0 to 1."""
    if not isinstance(env, VectorEnv):
        raise GpusimError(f"a bridge takes an env from gpusim.make or gpusim.connect, not {env!r}.")
    if env.discrete:
        raise GpusimError(
            f"rsl-rl needs continuous actions, and {env.config.name} has discrete ones."
            " Use gpusim train, to_gymnasium or to_sb3."
        )
    return _RslRlBridge(env)


class _RslRlBridge(VecEnv):
    def __init__(self, env: VectorEnv) -> None:
        self.env, self.cfg, self.device = env, to_plain(env.config), env.device
        self.num_envs, self.num_actions = env.num_envs, env.num_actions
        self.max_episode_length = env.max_episode_steps
        self._lengths = torch.zeros(env.num_envs, dtype=torch.long, device=env.device)
        self._steps = 0

    @property
    def episode_length_buf(self) -> Tensor:
        return self._lengths

    @episode_length_buf.setter
    def episode_length_buf(self, _: Tensor) -> None:
        """A runner sets random lengths to spread the time-outs, which the env does itself."""
        self.env.stagger()

    def get_observations(self) -> TensorDict:
        return self._converted(self.env.observe())

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        dones = terminated | truncated
        self._lengths.add_(1).masked_fill_(dones, 0)
        extras = {"time_outs": dones ^ terminated, "final_obs": self._converted(info["final_obs"])}
        self._steps += 1
        if self._steps % (self.env.log_interval or _STEPS_PER_LOG) == 0:
            extras["log"] = self.env.pop_log()
        return self._converted(obs), rewards, dones, extras

    def _converted(self, obs: Observations) -> TensorDict:
        groups = {name: x / 255 if name in self.env.frame_stacks else x for name, x in obs.items()}
        return TensorDict(groups, [self.num_envs])
