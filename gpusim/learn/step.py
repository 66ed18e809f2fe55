"""What the envs did in one step, as the algorithms and their buffers take it."""

from dataclasses import dataclass

from torch import Tensor

from gpusim.env.base import Observations


@dataclass
class EnvStep:
    obs: Observations
    actions: Tensor
    rewards: Tensor
    terminated: Tensor
    dones: Tensor  # terminated, or out of time
    final_obs: Observations  # after the step, but before any reset

    @property
    def timed_out(self) -> Tensor:
        """An episode that terminates on its last step has still terminated."""
        return self.dones ^ self.terminated
