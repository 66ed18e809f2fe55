"""A cube map from a direction to the few vertices of a hull that can lie furthest along it.

It makes a support function exact, and as quick for ten thousand vertices as for a hundred.
"""

from functools import cache, reduce

import numpy as np

from gpusim.codegen import Scalar, absolute, clamp, floor, maximum, where
from gpusim.physics.algebra import TINY, Vec3

_CELLS_PER_VERTEX = 10
_FINEST = 64  # cells along an edge of the cube
_QUARTERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def cell_of(direction: Vec3, resolution: Scalar) -> Scalar:
    """The faces are +x, -x, +y, -y, +z and -z, each with `resolution` squared cells."""
    x, y, z = direction
    turns: list[tuple[Scalar, ...]] = [(x, y, z, 0.0), (y, z, x, 2.0), (z, x, y, 4.0)]
    major, u, v, face = reduce(lambda a, b: where(absolute(b[0]) > absolute(a[0]), b, a), turns)
    half = 0.5 * resolution
    scale = half / maximum(absolute(major), TINY)
    row, column = (clamp(floor(t * scale + half), 0.0, resolution - 1.0) for t in (u, v))
    return ((face + where(major < 0.0, 1.0, 0.0)) * resolution + row) * resolution + column


def support_map(vertices: np.ndarray) -> tuple[int, np.ndarray, np.ndarray]:
    """The resolution, the number of candidates in each cell, and all of those, cell by cell.

    Cells are quartered again and again, and each quarter drops the candidates that it can.
    """
    resolution = 1
    cells = np.repeat(np.arange(6), len(vertices))
    candidates = np.tile(np.arange(len(vertices)), 6)
    while resolution < _FINEST and 6 * resolution**2 < _CELLS_PER_VERTEX * len(vertices):
        row, column = np.divmod(cells, resolution)  # rows count on through the faces
        resolution *= 2
        cells = np.hstack([(2 * row + i) * resolution + 2 * column + j for i, j in _QUARTERS])
        candidates = np.tile(candidates, 4)
        order = np.argsort(cells, kind="stable")
        cells, candidates = cells[order], candidates[order]
        heights = np.einsum("nkj,nj->kn", _corners(resolution)[cells], vertices[candidates])
        kept = ~_beaten(cells, heights)
        cells, candidates = cells[kept], candidates[kept]
    return resolution, np.bincount(cells), candidates


@cache
def _corners(resolution: int) -> np.ndarray:
    """(cells, 4, 3): the directions that bound each cell."""
    face, row, column = np.unravel_index(np.arange(6 * resolution**2), (6, resolution, resolution))
    across = (np.stack([row, column], axis=-1)[:, None] + _QUARTERS) * 2 / resolution - 1
    major = np.broadcast_to((1.0 - 2 * (face % 2))[:, None, None], (len(face), 4, 1))
    axes = (np.arange(3) - face[:, None] // 2) % 3
    return np.take_along_axis(np.concatenate([major, across], axis=-1), axes[:, None], axis=-1)


def _beaten(cells: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Whether one rival is higher along all four corners of the cell, and so everywhere in it.

    The rivals are the highest along each corner, and along the middle of the cell.
    """
    beaten, starts = np.zeros(len(cells), bool), np.flatnonzero(np.diff(cells, prepend=-1))
    for score in (*heights, heights.sum(axis=0)):
        best = np.flatnonzero(score == np.maximum.reduceat(score, starts)[cells])
        rivals = best[np.searchsorted(best, starts)]
        beaten |= (heights[:, rivals].repeat(np.bincount(cells), axis=1) > heights).all(axis=0)
    return beaten
