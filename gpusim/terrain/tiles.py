"""The kinds of tile. Each is a square of heights: zero along its edges, and flat in the middle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gpusim.config.terrain import TerrainConfig

_BUMP_SPACING = 0.2  # m
_OBSTACLES_PER_AREA = 20 / 64  # per square metre
_OBSTACLE_WIDTHS = (1.0, 2.0)  # m
_ROUNDING = 1e-9  # so that a sample exactly on a line counts as past it


@dataclass(frozen=True)
class Tile:
    config: TerrainConfig
    difficulty: float
    rng: np.random.Generator

    @property
    def axis(self) -> np.ndarray:
        """The coordinates of the samples along a side."""
        cells = round(self.config.tile_size / self.config.cell_size)
        return np.arange(cells + 1) * self.config.cell_size

    @property
    def apron(self) -> float:
        """The distance from the edge to the platform."""
        return (self.config.tile_size - self.config.platform) / 2

    @property
    def inset(self) -> np.ndarray:
        """Each sample's distance from the nearest edge, or `apron` on the platform."""
        along = np.minimum(self.axis, self.axis[::-1])
        return np.minimum.outer(along, along).clip(max=self.apron)

    def graded(self, ends: tuple[float, float]) -> float:
        return ends[0] + self.difficulty * (ends[1] - ends[0])

    def on_apron(self, heights: np.ndarray) -> np.ndarray:
        return np.where((self.inset > 0) & (self.inset < self.apron - _ROUNDING), heights, 0.0)


def _slope(tile: Tile) -> np.ndarray:
    return tile.graded(tile.config.slope) * tile.inset


def _rough_slope(tile: Tile) -> np.ndarray:
    knots = np.arange(0, tile.config.tile_size + _BUMP_SPACING, _BUMP_SPACING)
    bumps = tile.rng.uniform(-1, 1, (len(knots), len(knots))) * tile.config.roughness
    blend = (1 - np.abs(tile.axis[:, None] - knots) / _BUMP_SPACING).clip(min=0)  # bilinear
    return _slope(tile) + tile.on_apron(blend @ bumps @ blend.T)


def _stairs(tile: Tile) -> np.ndarray:
    steps = np.floor(tile.inset / tile.config.step_width + _ROUNDING)
    return tile.graded(tile.config.step_height) * steps


def _obstacles(tile: Tile) -> np.ndarray:
    """Blocks and pits, of the full height or half of it."""
    size, axis = tile.config.tile_size, tile.axis
    heights = np.zeros((len(axis), len(axis)))
    for _ in range(max(1, round(_OBSTACLES_PER_AREA * size**2))):
        centre, width = tile.rng.uniform(0, size, (2, 1)), tile.rng.uniform(*_OBSTACLE_WIDTHS, 2)
        rows, columns = np.abs(axis - centre) <= width[:, None] / 2
        heights[np.ix_(rows, columns)] = tile.rng.choice([-1, -0.5, 0.5, 1])
    return tile.on_apron(heights * tile.graded(tile.config.obstacle_height))


# A robot starts at the centre, so it walks down a pyramid and up out of a pit.
KINDS: dict[str, Callable[[Tile], np.ndarray]] = {
    "slope_up": lambda tile: -_slope(tile),
    "slope_down": _slope,
    "rough_slope_up": lambda tile: -_rough_slope(tile),
    "rough_slope_down": _rough_slope,
    "stairs_up": lambda tile: -_stairs(tile),
    "stairs_down": _stairs,
    "obstacles": _obstacles,
}
