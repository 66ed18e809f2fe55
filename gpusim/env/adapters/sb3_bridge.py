"""A gpusim env as a Stable-Baselines3 vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gpusim.env.adapters.spaces import Spaces, array, tensor
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError


class Sb3Bridge(VecEnv):
    """The envs are one object, so they share their attributes, and change only all together."""

    def __init__(self, env: VectorEnv, groups: str | Sequence[str] | None) -> None:
        self.env, self._spaces = env, Spaces(env, groups)
        super().__init__(env.num_envs, self._spaces.observation, self._spaces.action)

    def reset(self) -> Any:
        seed, options = self._seeds[0], any(self._options)
        self._reset_seeds()
        self._reset_options()
        if options:
            raise GpusimError("a gpusim env takes no reset options. Leave out set_options.")
        return self._spaces.batch(self.env.reset(seed)[0])

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = tensor(actions)

    def step_wait(self) -> VecEnvStepReturn:
        obs, reward, terminated, truncated, extra = self.env.step(self._actions)
        timed_out, diverged = array(truncated), array(extra["diverged"])
        done = array(terminated) | timed_out
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if len(envs := np.flatnonzero(done)):
            for env, final in zip(envs, self._spaces.each(extra["final_obs"], envs), strict=True):
                infos[env] = {
                    "terminal_observation": final,
                    "TimeLimit.truncated": bool(timed_out[env]),
                    "diverged": bool(diverged[env]),
                }
        return self._spaces.batch(obs), array(reward), done, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        value = None if attr_name == "render_mode" else getattr(self.env, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._require_all(indices)
        setattr(self.env, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        self._require_all(indices)
        return [getattr(self.env, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def _require_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise GpusimError("gpusim's envs change only all together. Leave out indices.")
