"""`env.memory`: the env's memory, in which each term has names of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from gpusim.backends.simulator import assign, per_env
from gpusim.env.state.memory import Memory


class TermMemory(Memory):
    """What terms keep from one step to the next. Each term has its own names."""

    def __init__(self, num_envs: int, device: torch.device, seed: int) -> None:
        super().__init__(num_envs, device, seed)
        self.owner: str | None = None
        self._owned: dict[str, dict[str, Tensor]] = {}
        self._cleared: dict[str, Tensor] = {}
        self._initial: dict[tuple[str, str], Any] = {}
        # From a checkpoint, for curricula: they first ask for their memory after the resume.
        self._unclaimed: dict[str, Tensor] = {}

    def zeros(
        self, name: str, *shape: int, dtype: torch.dtype = torch.float32, clear: bool = False
    ) -> Tensor:
        """The term's own (envs, *shape) tensor of this name, which starts as zeros.

        Every call returns the same tensor, so change it in place. Checkpoints hold it. With
        `clear`, a reset puts an env's part back to zero.
        """
        path = self._path(name)
        tensor = self._claimed(path, super().zeros(path, *shape, dtype=dtype))
        if self.owner:
            self._owned.setdefault(self.owner, {})[name] = tensor
        if clear:
            self._cleared[path] = tensor
        return tensor

    def shared(self, name: str, values: Any, dtype: torch.dtype = torch.float32) -> Tensor:
        """The term's own tensor for all envs, which starts as `values`. Checkpoints hold it.

        Only curricula and startup events may change it.
        """
        path = self._path(name)
        return self._claimed(path, super().shared(path, values, dtype))

    def _path(self, name: str) -> str:
        return f"{self.owner}/{name}" if self.owner else name

    def _claimed(self, path: str, tensor: Tensor) -> Tensor:
        return tensor.copy_(self._unclaimed.pop(path)) if path in self._unclaimed else tensor

    @contextmanager
    def owned_by(self, owner: str) -> Iterator[None]:
        outer, self.owner = self.owner, owner
        try:
            yield
        finally:
            self.owner = outer

    @contextmanager
    def set_up(self, owner: str) -> Iterator[None]:
        """What the block puts in the owner's memory outlasts a `trial`."""
        with self.owned_by(owner):
            yield
        self._initial |= {(owner, name): x.clone() for name, x in self.of(owner).items()}

    @contextmanager
    def trial(self) -> Iterator[None]:
        """The terms that run in the block leave no trace in their memory."""
        yield
        for owner, tensors in self._owned.items():
            for name, tensor in tensors.items():
                tensor.copy_(self._initial.pop((owner, name), 0))

    def of(self, owner: str) -> dict[str, Tensor]:
        """The tensors of a term, such as "task.rewards.NAME", for a script to read."""
        return self._owned.get(owner, {})

    @contextmanager
    def protected(self, owner: str, writable: Tensor | None = None) -> Iterator[None]:
        """Undo the block's changes to the owner's memory, except in the envs of `writable`."""
        before = [(tensor, tensor.clone()) for tensor in self.of(owner).values()]
        yield
        for tensor, old in before:
            if writable is None:
                tensor.copy_(old)
            else:
                assign(tensor, old, ~writable)

    def clear(self, mask: Tensor) -> None:
        """At a reset. What isn't cleared loses the NaNs that a diverged episode has left in it."""
        for tensor in self._cleared.values():
            tensor.masked_fill_(per_env(mask, tensor), 0)
        for owner, tensors in self._owned.items():
            for name, tensor in tensors.items():
                if tensor.is_floating_point() and f"{owner}/{name}" not in self._cleared:
                    tensor.masked_fill_(per_env(mask, tensor) & tensor.isnan(), 0.0)

    def state_dict(self) -> dict[str, Tensor]:
        return self._unclaimed | super().state_dict()

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        super().load_state_dict(state)
        known = super().state_dict()
        self._unclaimed = {
            path: tensor
            for path, tensor in state.items()
            if path not in known and path.startswith("task.")
        }
