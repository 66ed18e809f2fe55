"""New tensors for a kernel to write and its caller to keep."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gpusim.codegen.program import Parameter
from gpusim.runtime.buffer import DTYPES

_BLOCK_BYTES = 8192
_MOST_SETS = 64


class Outputs:
    """With a few envs on a CPU, making the tensors costs more than the kernel. Cutting many from
    one block halves that. Each is still used once, and has a version counter of its own."""

    def __init__(
        self, parameters: Sequence[Parameter], num_envs: int, device: torch.device
    ) -> None:
        self._num_envs, self._device = num_envs, device
        self._types = [(parameter.shape, DTYPES[parameter.kind]) for parameter in parameters]
        largest = num_envs * max(math.prod(shape) * dtype.itemsize for shape, dtype in self._types)
        fitting = min(_BLOCK_BYTES // max(largest, 1), _MOST_SETS)
        self._sets = fitting if device.type == "cpu" and fitting >= 8 else 1
        self._ready: list[tuple[Tensor, ...]] = []

    def new(self) -> tuple[Tensor, ...]:
        if not self._ready:
            if torch.is_inference_mode_enabled():  # or the caller couldn't change or train on them
                with torch.inference_mode(False):
                    return self.new()
            count, sets = self._num_envs, self._sets
            blocks = [
                torch.empty(sets * count, *shape, dtype=dtype, device=self._device)
                for shape, dtype in self._types
            ]
            if sets == 1:
                return tuple(blocks)
            self._ready = list(zip(*(block.unsafe_split(count) for block in blocks), strict=True))
        return self._ready.pop()
