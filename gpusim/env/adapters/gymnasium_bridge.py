"""A gpusim env as a Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import vector
from gymnasium.vector.utils import batch_space

from gpusim.env.adapters.spaces import Spaces, array, tensor
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, require_count


class GymnasiumBridge(vector.VectorEnv):
    """`info` is as in Gymnasium's own same-step envs: empty, unless an episode has ended."""

    def __init__(self, env: VectorEnv, groups: str | Sequence[str] | None) -> None:
        self._spaces = spaces = Spaces(env, groups)
        self.env, self.num_envs = env, env.num_envs
        self.metadata = {"autoreset_mode": vector.AutoresetMode.SAME_STEP, "render_modes": []}
        self.single_observation_space, self.single_action_space = spaces.observation, spaces.action
        self.observation_space = batch_space(spaces.observation, env.num_envs)
        self.action_space = batch_space(spaces.action, env.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if options:
            raise GpusimError(f"a gpusim env takes no reset options, but got {list(options)}.")
        if seed is not None:
            require_count("seed", seed, least=0)
            seed = int(seed)
        super().reset(seed=seed)
        return self._spaces.batch(self.env.reset(seed)[0]), {}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        obs, reward, fell, timed_out, extra = self.env.step(tensor(actions))
        terminated, truncated = array(fell), array(timed_out)
        done = terminated | truncated
        info: dict[str, Any] = {}
        if count := np.count_nonzero(done):
            envs = np.flatnonzero(done)
            final_obs = np.empty(self.num_envs, object)
            final_obs[envs] = np.fromiter(
                self._spaces.each(extra["final_obs"], envs), object, count
            )
            info = {
                "final_obs": final_obs,
                "_final_obs": done,
                "final_info": {"diverged": array(extra["diverged"]), "_diverged": done.copy()},
                "_final_info": done.copy(),
            }
        return self._spaces.batch(obs), array(reward), terminated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        self.env.close()
