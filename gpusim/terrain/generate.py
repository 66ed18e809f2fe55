"""From a `TerrainConfig` to a `Terrain`."""

import math
from itertools import cycle
from pathlib import Path

import numpy as np

from gpusim.config.terrain import TerrainConfig
from gpusim.errors import GpusimError, notice
from gpusim.terrain.box_tiles import BOX_KINDS, rectangles
from gpusim.terrain.files import read_heights
from gpusim.terrain.terrain import Terrain
from gpusim.terrain.tiles import KINDS, Tile

MAX_SAMPLES = 2**24  # float32, in which samples are addressed, counts exactly up to here
PRECISE_WITHIN = 256  # m from the origin
_SPAWN_RADIUS = 0.5  # m: a robot starts clear of everything this near to its origin
_KINDS_OF_SHARE = {
    "slopes": ("slope_up", "slope_down"),
    "rough_slopes": ("rough_slope_down", "rough_slope_up"),
}


def make_terrain(config: TerrainConfig) -> Terrain:
    path = config.file
    terrain = _from_tiles(config) if path is None else _from_file(config, Path(path).expanduser())
    if (reach := max(terrain.half_extent)) > PRECISE_WITHIN:
        notice(
            f"the terrain reaches {reach:,.0f} m from the origin. Beyond {PRECISE_WITHIN} m float32"
            " positions move in steps of 0.03 mm or more, and slow sliding is lost. Use a"
            " smaller map."
        )
    return terrain


def _from_tiles(config: TerrainConfig) -> Terrain:
    _check_sizes(config)
    cells, border = (round(size / config.cell_size) for size in (config.tile_size, config.border))
    shape = [count * cells + 2 * border + 1 for count in (config.columns, config.levels)]
    _check_samples(shape, "Use fewer levels or columns, a smaller border or a larger cell_size.")
    heights, kinds = np.zeros(shape), _column_kinds(config)
    origins = _tile_centres(config.levels, config.columns, config.tile_size)
    boxes = []
    for level, difficulty in enumerate(np.linspace(*config.difficulty, config.levels)):
        for column, kind in enumerate(kinds):
            tile = Tile(config, difficulty, np.random.default_rng([config.seed, level, column]))
            y, x = border + column * cells, border + level * cells
            samples, origin = heights[y : y + cells + 1, x : x + cells + 1], origins[level, column]
            if kind in KINDS:
                samples[:] = tops = KINDS[kind](tile)
            else:
                tops = BOX_KINDS[kind](tile)
                samples[1:-1, 1:-1] = floor = np.nanmin(tops) - config.pit_depth
                for *corners, top in rectangles(tops):
                    low, high = (
                        origin[:2] + (np.reshape(corners, (2, 2)) - cells / 2) * config.cell_size
                    )
                    boxes.append([[*low, floor], [*high, top]])
            origin[2] = tops[cells // 2, cells // 2]
    grid = heights.astype(np.float32), config.cell_size, origins, kinds, config.tile_size
    return Terrain(*grid, np.reshape(boxes, (-1, 2, 3)))


def _check_sizes(config: TerrainConfig) -> None:
    tile, cell = config.tile_size, config.cell_size
    if not math.isclose(tile / cell, round(tile / cell)):
        raise GpusimError(
            f"the terrain's tile_size ({tile:g}) must be a multiple of its cell_size ({cell:g})."
        )
    if config.platform >= tile:
        raise GpusimError(
            f"the terrain's platform ({config.platform:g}) must be less than its tile_size"
            f" ({tile:g})."
        )
    apron = (tile - config.platform) / 2
    stairs = any(share for name, share in config.shares if "stairs" in name)
    if stairs and not cell <= config.step_width <= apron:
        raise GpusimError(
            f"the terrain's step_width ({config.step_width:g}) must be between its cell_size"
            f" ({cell:g}) and the distance from a tile's edge to its platform ({apron:g})."
        )


def _check_samples(shape: list[int], advice: str) -> None:
    if math.prod(shape) > MAX_SAMPLES:
        raise GpusimError(
            f"the terrain has {shape[0]:,} x {shape[1]:,} samples, and the limit is"
            f" {MAX_SAMPLES:,} in all. {advice}"
        )


def _column_kinds(config: TerrainConfig) -> list[str]:
    shares = dict(config.shares)
    ends = np.cumsum(list(shares.values()))
    if ends[-1] <= 0:
        raise GpusimError(f"the terrain's shares are all zero. Raise one of: {', '.join(shares)}.")
    turns = [cycle(_KINDS_OF_SHARE.get(name, (name,))) for name in shares]
    middles = (np.arange(config.columns) + 0.5) / config.columns * ends[-1]
    return [next(turns[share]) for share in np.searchsorted(ends, middles)]


def _tile_centres(levels: int, columns: int, tile_size: float) -> np.ndarray:
    x, y = ((np.arange(count) - (count - 1) / 2) * tile_size for count in (levels, columns))
    return np.stack(np.broadcast_arrays(x[:, None], y, 0.0), axis=-1)


def _from_file(config: TerrainConfig, path: Path) -> Terrain:
    """The map as it is, with an origin on each tile that fits, up to `levels` by `columns`."""
    heights, cell = read_heights(path) * config.file_scale, config.cell_size
    _check_samples(list(heights.shape), f"Crop {path}, or scale it down.")
    y, x = ((np.arange(count) - (count - 1) / 2) * cell for count in heights.shape)
    levels, columns = (
        min(max(int(round(2 * axis[-1] / config.tile_size, 6)), 1), most)
        for axis, most in ((x, config.levels), (y, config.columns))
    )
    origins = _tile_centres(levels, columns, config.tile_size)
    reach = max(_SPAWN_RADIUS, cell)
    for origin in origins.reshape(-1, 3):
        origin[2] = heights[np.ix_(abs(y - origin[1]) <= reach, abs(x - origin[0]) <= reach)].max()
    return Terrain(heights.astype(np.float32), cell, origins, ["file"] * columns, config.tile_size)
