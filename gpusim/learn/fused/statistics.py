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
    """With a mirror, they are of every second row and its mirror image, so they are symmetric."""

    def __init__(self, table: Tensor, mirror: Reflection | None) -> None:
        self._columns, stride = table.shape[1], 2 if mirror else 1
        self._table = Block.of(table).with_pitch(stride * self._columns)
        self._whole, self._rest = divmod(-(-len(table) // stride), _CHUNK)
        self._counts = np.array([_CHUNK] * self._whole + [self._rest], float)
        self._moments = np.zeros((len(self._counts), 2, self._columns), np.float32)
        self._mirror = mirror and (np.array(mirror.order), np.array(mirror.signs))

    def jobs(self) -> list[Job]:
        def chunk(k: Word, rows: int) -> list[Call]:
            table, out = self._table.at(k * _CHUNK), Block.of(self._moments).at(k * 2)
            return [kernels.moments(self._columns, rows, table, out)]

        last = [Job(chunk(self._whole, self._rest))] if self._rest else []
        return [Job(chunk(ITEM, _CHUNK), range(self._whole)), *last]

    def update(self, normalizer: EmpiricalNormalization, ranks: Ranks) -> None:
        """As its own `update` would, once the jobs have run."""
        means, variances = self._moments.astype(float).swapaxes(0, 1)
        count = self._counts.sum()
        shares = self._counts[:, None] / count
        moments = np.stack([(shares * means).sum(0), (shares * (variances + means**2)).sum(0)])
        if self._mirror:
            order, signs = self._mirror
            mirrored = np.stack([signs * moments[0, order], moments[1, order]])
            moments = 0.5 * (moments + mirrored)
            count *= 2
        mean, square = ranks.mean(torch.from_numpy(moments)).numpy()

        seen, old_mean, variance = (
            x.numpy() for x in (normalizer.count, normalizer._mean, normalizer._var)
        )
        seen += int(count) * ranks.size
        rate, gap = count * ranks.size / seen, mean - old_mean
        variance += rate * (np.maximum(square - mean**2, 0) - variance + (1 - rate) * gap**2)
        old_mean += rate * gap
        weighted = isinstance(normalizer, WeightedNormalization)
        normalizer._std.numpy()[:] = np.sqrt(variance) / (
            normalizer.gains.numpy() if weighted else 1
        )
