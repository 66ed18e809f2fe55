"""An env's Gymnasium spaces, and its tensors as NumPy members of them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor

from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError, unknown


class Spaces:
    """`observation` and `action` are the spaces of one env."""

    def __init__(self, env: VectorEnv, groups: str | Sequence[str] | None) -> None:
        if not isinstance(env, VectorEnv):
            raise GpusimError(
                f"a bridge takes an env from gpusim.make or gpusim.connect, not {env!r}."
            )
        obs = env.observe()
        if groups is None:
            groups = [name for name in obs if name == "policy" or name in env.frame_stacks]
        self._groups = [groups] if isinstance(groups, str) else list(dict.fromkeys(groups))
        if not self._groups:
            raise GpusimError(f"groups must name at least one of: {', '.join(obs)}.")
        for name in self._groups:
            if name not in obs:
                raise unknown("observation group", name, obs)
        boxes = {name: _box(obs[name]) for name in self._groups}
        self._only = self._groups[0] if len(boxes) == 1 else None
        self.observation = boxes[self._only] if self._only else spaces.Dict(boxes)
        self.action: Space[Any] = spaces.Discrete(env.num_actions)
        if env.action_range is not None:
            self.action = spaces.Box(*env.action_range.numpy(force=True))

    def batch(self, obs: Observations) -> Any:
        if self._only:
            return array(obs[self._only])
        return {name: array(obs[name]) for name in self._groups}

    def each(self, obs: Observations, envs: np.ndarray) -> Iterable[Any]:
        """The observation of each env in `envs`, a list of indices."""
        batch = self.batch(obs)
        if self._only:
            return batch[envs]
        return [{name: values[env] for name, values in batch.items()} for env in envs]


def array(values: Tensor) -> np.ndarray:
    return values.numpy() if values.is_cpu else values.cpu().numpy()


def tensor(actions: Any) -> Any:
    """PyTorch can't share an array that is read-only or reversed, so arrays are copied."""
    return torch.from_numpy(actions.copy()) if isinstance(actions, np.ndarray) else actions


def _box(group: Tensor) -> Space[Any]:
    if group.dtype == torch.uint8:
        return spaces.Box(0, 255, group.shape[1:], np.uint8)
    return spaces.Box(-np.inf, np.inf, group.shape[1:], np.float32)
