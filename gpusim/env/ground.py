"""The ground under the robots."""

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.config import CurriculumConfig
from gpusim.env.memory import Memory
from gpusim.terrain import HeightMap, Terrain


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


class RoughGround(Ground):
    """A terrain with a curriculum. Each env keeps to one column, and moves between its levels.

    An env goes up a level after it has walked off its tile, and down after covering less than
    half the distance that was commanded. One that passes the last level starts on a random one.
    """

    def __init__(
        self, memory: Memory, terrain: Terrain, config: CurriculumConfig, episode_steps: Tensor
    ) -> None:
        super().__init__(memory)
        self._memory, self._graded, self._episode_steps = memory, config.enabled, episode_steps
        self._map = HeightMap(terrain, memory.device)
        self._origins = memory.constant(terrain.origins)
        self._edges = memory.constant(terrain.half_extent)
        self._half_tile = terrain.tile_size / 2
        self.levels, columns = terrain.origins.shape[:2]
        highest = (
            self.levels - 1
            if config.start_level is None or not config.enabled
            else config.start_level
        )
        envs = torch.arange(memory.num_envs, device=memory.device)
        self.column = memory.scratch(dtype=torch.long).copy_(envs % columns)
        self.level = memory.zeros("level", dtype=torch.long)
        self.level.copy_(envs // columns % (min(highest, self.levels - 1) + 1))
        self.left_tile = memory.zeros("left_tile", dtype=torch.bool)
        # Sums over the episode: steps, commanded speed, and speed along the command.
        self._sums = memory.zeros("progress", 3)

    def height(self, xy: Tensor) -> Tensor:
        return self._map(xy)

    def track(self, base_pos: Tensor, base_lin_vel: Tensor, command: Tensor) -> Tensor:
        xy, wanted = base_pos[:, :2], command[:, :2]
        self.left_tile |= (xy - self.origin[:, :2]).abs().amax(1) > self._half_tile
        speed = (wanted * wanted).sum(1).sqrt()
        along = (base_lin_vel[:, :2] * wanted).sum(1) / speed.clamp(min=1e-6)
        self._sums += torch.stack([torch.ones_like(speed), speed, along]).T
        return (xy.abs() > self._edges).any(1)

    def place(self, mask: Tensor, graded: bool) -> None:
        if graded and self._graded:
            steps, commanded, covered = self._sums.unbind(1)
            # Against a whole episode's commands, so that an early fall counts as falling short.
            short = covered * steps < 0.5 * commanded * self._episode_steps
            level = (self.level + torch.where(self.left_tile, 1, -short.long())).clamp_(min=0)
            anywhere = self._memory.uniform(1, 0, self.levels)[:, 0].long()
            assign(self.level, torch.where(level < self.levels, level, anywhere), mask)
        assign(self.origin, self._origins[self.level, self.column], mask)
        self.left_tile &= ~mask
        self._sums.masked_fill_(mask[:, None], 0.0)

    def log(self) -> dict[str, float]:
        return {"terrain/level": self.level.float().mean().item()}
