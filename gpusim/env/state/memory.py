"""Everything that an env remembers from one step to the next: tensors, and random numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.runtime.buffer import by_env, zero_rows
from gpusim.runtime.random import Generator
from gpusim.runtime.torch_internals import unwatched


class Memory:
    """Tensors are changed in place only, so that a CUDA graph or a kernel can replay a step.

    Per-env ones have the env as first axis but adjacent in memory, as the fused engine's fields
    do. They are made `unwatched`, so that they are real even if a traced term is the first to ask.
    """

    def __init__(self, num_envs: int, device: torch.device, seed: int) -> None:
        self.num_envs, self.device = num_envs, device
        self.random = Generator(num_envs, device, seed)
        self.per_env: list[Tensor] = [self.random.drawn]
        self.fixed: dict[Any, list[int]] = {}  # the values of `indices`, by storage
        self._saved: dict[str, Tensor] = {}

    def zeros(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """The (envs, *shape) tensor of this name, which starts as zeros. Checkpoints hold it."""
        if name not in self._saved:
            self._saved[name] = self.scratch(*shape, dtype=dtype)
        return self._saved[name]

    def scratch(self, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A new (envs, *shape) tensor of zeros, which checkpoints leave out."""
        with unwatched():
            rows = zero_rows(shape, self.num_envs, dtype, self.device)
            self.per_env.append(by_env(rows, self.num_envs))
        return self.per_env[-1]

    def constant(self, values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        """One tensor for all envs. Kernels read it as they run, so it may change between steps."""
        return torch.tensor(values, dtype=dtype, device=self.device)

    def shared(self, name: str, values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        """The `constant` of this name, which starts as `values`. Checkpoints hold it."""
        if name not in self._saved:
            with unwatched():
                self._saved[name] = self.constant(values, dtype)
        return self._saved[name]

    def indices(self, ids: Sequence[int] | np.ndarray) -> Tensor:
        """An index tensor that must never change, as kernels have its values compiled in."""
        with unwatched():
            tensor = self.constant(ids, torch.int64)
        self.fixed[tensor.untyped_storage()] = np.asarray(ids, np.int64).ravel().tolist()
        return tensor

    def seed(self, seed: int) -> None:
        self.random.seed(seed)

    def uniform(self, columns: int, low: float | Tensor, high: float | Tensor) -> Tensor:
        """(envs, columns) random numbers between `low` and `high`."""
        return self.random.uniform(columns).mul_(high - low).add_(low)

    def normal(self, columns: int) -> Tensor:
        """(envs, columns) random numbers of mean 0 and deviation 1."""
        return self.random.normal(columns)

    def state_dict(self) -> dict[str, Tensor]:
        return {"generator": self.random.get_state(), **self._saved}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.random.set_state(state["generator"])
        for name, tensor in self._saved.items():
            tensor.copy_(state[name])
