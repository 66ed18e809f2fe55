"""The kinds of tile that are made of boxes, with vertical faces.

Each gives the top of every cell, or NaN over the pit that lies beneath the boxes.
"""

from collections.abc import Callable, Iterator

import numpy as np

from gpusim.terrain.tiles import Tile

_RIM = 0.5  # m of solid ground inside a tile's edge


def _cells(tile: Tile, length: float) -> int:
    return max(round(length / tile.config.cell_size), 1)


def _from_edge(tile: Tile) -> np.ndarray:
    """How many cells lie between each one and the nearer edge, along one axis."""
    index = np.arange(_cells(tile, tile.config.tile_size))
    return np.minimum(index, index[::-1])


def _inset(tile: Tile) -> np.ndarray:
    return np.minimum.outer(_from_edge(tile), _from_edge(tile)).clip(max=_cells(tile, tile.apron))


def _over_pit(tile: Tile, solid: np.ndarray) -> np.ndarray:
    """Level ground where it is `solid`, and on the platform and the rim."""
    inset = _inset(tile)
    return np.where(solid | (inset < _cells(tile, _RIM)) | (inset == inset.max()), 0.0, np.nan)


def _stairs(tile: Tile) -> np.ndarray:
    steps = _inset(tile) // _cells(tile, tile.config.step_width)
    return tile.graded(tile.config.step_height) * steps


def _gap(tile: Tile) -> np.ndarray:
    inset = _inset(tile)
    return _over_pit(tile, inset < inset.max() - _cells(tile, tile.graded(tile.config.gap_width)))


def _beams(tile: Tile) -> np.ndarray:
    """One from the platform to each side."""
    count, width = len(_from_edge(tile)), _cells(tile, tile.graded(tile.config.beam_width))
    across = np.arange(count) - (count - width) // 2
    on_beam = (across >= 0) & (across < width)
    return _over_pit(tile, np.logical_or.outer(on_beam, on_beam))


def _stepping_stones(tile: Tile) -> np.ndarray:
    config, index = tile.config, np.arange(len(_from_edge(tile)))
    stone, gap = (_cells(tile, tile.graded(ends)) for ends in (config.stone_size, config.stone_gap))
    rows, columns = (index + tile.rng.integers(stone + gap, size=(2, 1))) % (stone + gap) < stone
    return _over_pit(tile, np.logical_and.outer(rows, columns))


BOX_KINDS: dict[str, Callable[[Tile], np.ndarray]] = {
    "box_stairs_up": lambda tile: -_stairs(tile),
    "box_stairs_down": _stairs,
    "gaps": _gap,
    "beams": _beams,
    "stepping_stones": _stepping_stones,
}


def rectangles(tops: np.ndarray) -> Iterator[tuple[int, int, int, int, float]]:
    """Cover the cells with level rectangles: the first column and row, the ends, and the top."""
    left = tops.copy()
    for row, column in np.argwhere(~np.isnan(tops)).tolist():
        top = left[row, column]
        if not np.isnan(top):
            end = column + int(np.cumprod(left[row, column:] == top).sum())
            last = row + int(np.cumprod((left[row:, column:end] == top).all(axis=1)).sum())
            left[row:last, column:end] = np.nan
            yield column, row, end, last, float(top)
