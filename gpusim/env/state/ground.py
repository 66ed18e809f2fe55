"""`env.ground`: its height, and the point on it where each env's episodes start."""

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.state.memory import Memory
from gpusim.terrain import HeightMap, Terrain


class Ground:
    """The ground, which here is a plane. Envs never meet, so all start at the same point on it."""

    def __init__(self, memory: Memory, floor: float = 0.0) -> None:
        #: The point where each env's episodes start, (envs, 3).
        self.origin = memory.zeros("origin", 3)
        self.origin[:, 2] = self._floor = floor

    def height(self, xy: Tensor) -> Tensor:
        """The ground's height under points of shape (..., 2)."""
        return torch.full_like(xy[..., 0], self._floor)

    def place(self, mask: Tensor) -> None:
        """Set `origin` for the episodes that are about to start."""

    def log(self) -> dict[str, float]:
        return {}


class RoughGround(Ground):
    """A terrain. An env starts on the tile of its `level` and `column`, which events may change."""

    def __init__(self, memory: Memory, terrain: Terrain, start_level: int | None) -> None:
        super().__init__(memory)
        self._map = HeightMap(terrain, memory.device)
        self._origins = memory.constant(terrain.origins)
        self.levels, columns = terrain.origins.shape[:2]
        used = self.levels if start_level is None else min(start_level + 1, self.levels)
        envs = torch.arange(memory.num_envs, device=memory.device)
        self.column = memory.zeros("column", dtype=torch.long).copy_(envs % columns)
        self.level = memory.zeros("level", dtype=torch.long).copy_(envs // columns % used)

    def height(self, xy: Tensor) -> Tensor:
        return self._map(xy)

    def place(self, mask: Tensor) -> None:
        assign(self.origin, self._origins[self.level, self.column], mask)

    def log(self) -> dict[str, float]:
        return {"terrain/level": self.level.float().mean().item()}
