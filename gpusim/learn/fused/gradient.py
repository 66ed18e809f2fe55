"""A network's gradient over a batch, summed in an order that doesn't depend on the threads.

The batch is cut into chunks, each a task with a sum of its own, and a chunk into tiles.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from gpusim.learn.fused.basis import SparseMap
from gpusim.learn.fused.network import Activations, PackedMLP
from gpusim.runtime.plans.blocks import ITEM, STEP, Affine, Block, aligned_zeros, per_thread
from gpusim.runtime.plans.calls import Call, padded, product, vector_width
from gpusim.runtime.plans.plan import Job

TILE = 64  # samples. A small network's activations then fill about half of a core's L2 cache.
_MOST_CHUNKS = 32
_COLUMNS_PER_TASK = 2048  # of the sum over chunks
_PRODUCTS_PER_THREAD = 1_000_000  # with fewer, waking a thread costs more than it saves


def worthwhile_threads(threads: int, network: PackedMLP, passes: int) -> int:
    """For work like this many samples' forward passes."""
    return max(1, min(threads, passes * network.size // _PRODUCTS_PER_THREAD))


@dataclass(frozen=True)
class Chunks:
    """`count` chunks of `tiles` tiles of `rows` samples. The last ones may be padding."""

    count: int
    tiles: int
    rows: int

    @staticmethod
    def of(samples: int, tile: int = TILE, least_tiles: int = 1) -> "Chunks":
        rows = min(tile, samples)
        tiles = -(-samples // rows)
        each = max(min(least_tiles, tiles), -(-tiles // _MOST_CHUNKS))
        return Chunks(-(-tiles // each), each, rows)

    @property
    def size(self) -> int:
        return self.count * self.tiles * self.rows

    @property
    def first(self) -> Affine:
        """The first sample of the tile that a task of `job` is at."""
        return (ITEM * self.tiles + STEP) * self.rows

    def job(self, calls: list[Call]) -> Job:
        return Job(calls, range(self.count), self.tiles)


class Gradient:
    """It ends with the sums over samples of `figures` more numbers, such as parts of the loss.

    A loss writes those to `per_sample`, which has a row for each figure.
    """

    def __init__(self, network: PackedMLP, chunks: Chunks, figures: int, threads: int) -> None:
        self.network, self.chunks, self._figures = network, chunks, figures
        self.tile = Activations(network, chunks.rows, threads)
        self.per_sample = per_thread(threads, figures, padded(chunks.rows))
        size = -(-(network.size + figures * vector_width()) // 32) * 32  # whole cache lines
        self._partial = Block.of(aligned_zeros(chunks.count, size))
        self.total: Tensor = aligned_zeros(size)
        self._figure_sums = self.total.numpy()[network.size :: vector_width()]
        self._ones = Block.of(np.ones(max(chunks.count, vector_width()), np.float32)).with_pitch(0)

    def backward(self) -> list[Call]:
        """For a job of `chunks`, once its loss has set `per_sample` and the outputs' gradients."""
        rows, mine = self.chunks.rows, self._partial.at(ITEM)
        sums = mine.at(0, self.network.size).with_pitch(vector_width())
        figures = product((self._figures, rows, 1), self.per_sample, self._ones, sums, False, STEP)
        return [*self.tile.backward(rows, mine, STEP), figures]

    def sum_chunks(self) -> list[Job]:
        def columns(first: Affine | int, count: int) -> list[Call]:
            parts, total = self._partial.at(0, first), Block.of(self.total).at(0, first)
            return [product((1, self.chunks.count, count), self._ones, parts, total)]

        whole, rest = divmod(len(self.total), _COLUMNS_PER_TASK)
        return [
            Job(columns(ITEM * _COLUMNS_PER_TASK, _COLUMNS_PER_TASK), range(whole)),
            Job(columns(whole * _COLUMNS_PER_TASK, rest)),
        ]

    def places(self, figures: list[int] | range) -> np.ndarray:
        """Of these figures in `total`."""
        return self.network.size + np.array(figures, int) * vector_width()

    def figures(self, count: int) -> np.ndarray:
        return self._figure_sums[:count].copy()

    def copy_figures(self, figures: list[int] | range, out: Block) -> Call:
        return SparseMap.picking(self.places(figures)).call(Block.of(self.total), out)
