"""Updating a normaliser from a table of observations, in chunks that threads share."""

import numpy as np
import torch
from rsl_rl.modules import EmpiricalNormalization
from torch import Tensor

from gpusim.env.mirror import Reflection
from gpusim.learn.fused import kernels
from gpusim.learn.networks import WeightedNormalization
from gpusim.learn.ranks import Ranks
from gpusim.runtime.plans.blocks import ITEM, Block, Word
from gpusim.runtime.plans.calls import Call
from gpusim.runtime.plans.plan import Job

_CHUNK = 256  # rows


class TableStatistics:
    """Of every `stride`th row, and with a mirror also of its image, so that they are symmetric."""

    def __init__(
        self, table: Tensor, mirror: Reflection | None, ranks: Ranks, stride: int = 1
    ) -> None:
        self._columns, copies = table.shape[1], (2 if mirror else 1) * ranks.size
        self._table = Block.of(table).with_pitch(stride * self._columns)
        self._whole, self._rest = divmod(-(-len(table) // stride), _CHUNK)
        self._counts = np.array([_CHUNK] * self._whole + [self._rest], float)
        self._ranks, self._samples = ranks, int(self._counts.sum()) * copies
        self._moments = np.zeros((len(self._counts), 2, self._columns), np.float32)
        self._mirror = mirror and (np.array(mirror.order), np.array(mirror.signs))

    def jobs(self) -> list[Job]:
        def chunk(k: Word, rows: int) -> list[Call]:
            table, out = self._table.at(k * _CHUNK), Block.of(self._moments).at(k * 2)
            return [kernels.moments(self._columns, rows, table, out)]

        last = [Job(chunk(self._whole, self._rest))] if self._rest else []
        return [Job(chunk(ITEM, _CHUNK), range(self._whole)), *last]

    def pool(self) -> None:
        """Over the chunks and the ranks, once the jobs have run."""
        moments = self._moments.astype(float)
        moments[:, 1] += moments[:, 0] ** 2
        pooled = np.einsum("c,cmk->mk", self._counts / self._counts.sum(), moments)
        if self._mirror:
            order, signs = self._mirror
            mirrored = pooled[:, order]
            mirrored[0] *= signs
            pooled = 0.5 * (pooled + mirrored)
        self._ranks.mean(torch.from_numpy(pooled))
        self._mean, self._variance = pooled[0], np.maximum(pooled[1] - pooled[0] ** 2, 0)

    def update(self, normalizer: EmpiricalNormalization) -> None:
        """As its own `update` would with the table."""
        seen, mean, variance = (
            x.numpy() for x in (normalizer.count, normalizer._mean, normalizer._var)
        )
        seen += self._samples
        rate, gap = self._samples / seen, self._mean - mean
        variance += rate * (self._variance - variance + (1 - rate) * gap**2)
        mean += rate * gap
        gains = normalizer.gains.numpy() if isinstance(normalizer, WeightedNormalization) else 1
        normalizer._std.numpy()[:] = np.sqrt(variance) / gains
