"""A network's outputs for a table of observations that stays in place."""

import numpy as np
import torch
from torch import Tensor

from gpusim.learn.fused.basis import SparseMap
from gpusim.learn.fused.gradient import TILE, worthwhile_threads
from gpusim.learn.fused.network import Activations, PackedMLP
from gpusim.runtime.plans.blocks import Block, Word
from gpusim.runtime.plans.calls import Call
from gpusim.runtime.plans.plan import CallPlan, in_blocks


class Inference:
    def __init__(self, network: PackedMLP, table: Tensor, threads: int) -> None:
        threads, size = worthwhile_threads(threads, network, len(table)), network.bases[-1].size
        tile, copy = Activations(network, TILE, threads), SparseMap.picking(range(size))
        numbers = Block.of(np.arange(TILE, dtype=np.int32))
        self._outputs = torch.zeros(len(table), size)

        def calls(first: Word, rows: int) -> list[Call]:
            return [
                tile.observe(rows, Block.of(table).at(first), numbers),
                *tile.forward(rows),
                copy.call(tile.outputs, Block.of(self._outputs).at(first), rows),
            ]

        self._plan = CallPlan([in_blocks(len(table), TILE, calls)], threads)

    def __call__(self) -> Tensor:
        """The next call overwrites it."""
        self._plan.run()
        return self._outputs
