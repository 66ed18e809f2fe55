"""A trained policy, for use from Python."""

from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.env.base import Observations
from gpusim.learn.policy import batch


class Policy:
    """A trained, deterministic policy. `policy(obs)` gives the actions for the env's observations.

    `module` is the network, with its normaliser.
    """

    def __init__(self, module: MLPModel, device: torch.device) -> None:
        self.module, self._device = module, device

    @torch.no_grad()
    def __call__(self, obs: Observations) -> Tensor:
        """The actions for the observations that the env gave."""
        return self.module(batch(obs))

    def reset(self, done: Any = None) -> None:
        """Clear the recurrent state, if there is one: of the envs that are `done`, or of all."""
        self.module.reset(None if done is None else torch.as_tensor(done, device=self._device))
