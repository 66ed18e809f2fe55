"""The ground under the robots."""

import torch
from torch import Tensor

from gpusim.env.memory import Memory


class Ground:
    """An endless plane. Every env starts at the world's origin, as envs never meet."""

    def __init__(self, memory: Memory) -> None:
        self.origin = memory.zeros("origin", 3)

    def height(self, xy: Tensor) -> Tensor:
        """The ground's height under points of shape (..., 2)."""
        return torch.zeros_like(xy[..., 0])

    def track(self, base_pos: Tensor, base_lin_vel: Tensor, command: Tensor) -> Tensor | None:
        """Note one step of progress. Returns the envs that have left the map, if it has edges."""
        return None

    def place(self, mask: Tensor, graded: bool) -> None:
        """Choose `origin` for the next episode. `graded` says whether the last one counts."""

    def log(self) -> dict[str, float]:
        return {}
