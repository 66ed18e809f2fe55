"""The height of a terrain under many points at once, in PyTorch."""

import numpy as np
import torch
from torch import Tensor

from gpusim.terrain.terrain import Terrain


def _box_tops(terrain: Terrain) -> np.ndarray:
    """The top of the box on each cell, in the order of the samples."""
    tops = np.full_like(terrain.heights, terrain.heights.min(), dtype=np.float32)
    corners = np.rint((terrain.boxes[..., :2] + terrain.half_extent) / terrain.cell_size).astype(
        int
    )
    for ((x, y), (right, far)), top in zip(corners, terrain.boxes[:, 1, 2], strict=True):
        tops[y:far, x:right] = top
    return tops.ravel()


class HeightMap:
    """Interpolates as the physics does: a cell is two triangles, split from (-x, -y) to (x, y)."""

    def __init__(self, terrain: Terrain, device: str | torch.device) -> None:
        self._rows, self._columns = terrain.heights.shape
        self._heights = torch.tensor(terrain.heights, dtype=torch.float32, device=device).flatten()
        self._cell_size = terrain.cell_size
        self._tops = torch.tensor(_box_tops(terrain), device=device) if len(terrain.boxes) else None

    def __call__(self, xy: Tensor) -> Tensor:
        """(..., 2) to (...), in float32. Off the map it is the nearest edge's height.

        A NaN coordinate counts as zero.
        """
        column, u = self._locate(xy[..., 0], self._columns)
        row, v = self._locate(xy[..., 1], self._rows)
        first = torch.add(column, row, alpha=self._columns)
        # The way from the cell's first corner to its last goes along one axis, then the other.
        bend = first + self._columns - (u > v) * (self._columns - 1.0)
        start, middle, end = map(self._sample, (first, bend, first + (self._columns + 1)))
        height = torch.lerp(start, middle, torch.maximum(u, v))
        height = height.addcmul_(end - middle, torch.minimum(u, v))
        return height if self._tops is None else height.maximum(self._tops.take(first.long()))

    def _locate(self, coordinate: Tensor, samples: int) -> tuple[Tensor, Tensor]:
        """The cell along one axis, and the share of the way across it."""
        last = samples - 1
        place = (coordinate / self._cell_size).float().nan_to_num_().add_(last / 2).clamp_(0, last)
        cell = place.floor().clamp_(max=last - 1)
        return cell, place.sub_(cell)

    def _sample(self, index: Tensor) -> Tensor:
        return self._heights.take(index.long())
