"""Everything that an env remembers from one step to the next: tensors, and random numbers."""

import math
from typing import Any

import torch
from torch import Tensor

_ALIGNMENT = 16  # entries: a whole number of SIMD registers


class Memory:
    """Tensors are changed in place only, so that a CUDA graph or a kernel can replay a step.

    They have the env as first axis but adjacent in memory, as the fused engine's fields do: an
    operation on a few columns then runs along contiguous rows.
    """

    def __init__(self, num_envs: int, device: torch.device, seed: int) -> None:
        self.num_envs, self.device = num_envs, device
        self.per_env: list[Tensor] = []
        self._saved: dict[str, Tensor] = {}
        self.generator = torch.Generator("cpu" if device.type == "meta" else device)
        self.generator.manual_seed(seed)

    def zeros(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """The (envs, *shape) tensor of this name, which starts as zeros. Checkpoints hold it."""
        if name not in self._saved:
            self._saved[name] = self.scratch(*shape, dtype=dtype)
        return self._saved[name]

    def scratch(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A new (envs, *shape) tensor of zeros, which checkpoints leave out."""
        # An odd number of alignment units, or all of an env's rows would share a few cache sets.
        pitch = (math.ceil(self.num_envs / _ALIGNMENT) | 1) * _ALIGNMENT
        rows = torch.zeros(*shape, pitch, dtype=dtype, device=self.device)
        self.per_env.append(rows[..., : self.num_envs].movedim(-1, 0))
        return self.per_env[-1]

    def constant(self, values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(values, dtype=dtype, device=self.device)

    def uniform(self, columns: int, low: float | Tensor, high: float | Tensor) -> Tensor:
        """(envs, columns) random numbers, on a grid of 65,536 values inside (low, high).

        PyTorch's CPU generator is serial, and slow enough to show beside the physics. So each
        64-bit draw is cut into four.
        """
        count = columns * self.num_envs
        bits = torch.empty(-(-count // 4), dtype=torch.int64, device=self.device)
        bits.random_(-(2**63), None, generator=self.generator)
        steps = bits.view(torch.int16)[:count].view(columns, self.num_envs).T.float()
        width = (high - low) / 2**16
        return steps.mul_(width).add_((low + high + width) / 2)

    def state_dict(self) -> dict[str, Tensor]:
        return {"generator": self.generator.get_state(), **self._saved}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.generator.set_state(state["generator"].cpu())
        for name, tensor in self._saved.items():
            tensor.copy_(state[name])
