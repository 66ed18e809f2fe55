"""Image observations in a uint8 ring on the device, with static shapes and no reading back."""

import math
from typing import Any

import torch
from torch import Tensor


class FrameRing:
    """The last `steps` transitions of each env, with the interface of `FrameStore`.

    Only an observation's newest frame is kept, and that of the next one. The others are rebuilt
    by the envs' contract: each step shifts the stack by one frame, and an episode starts with
    copies of its first.
    """

    capturable = True

    def __init__(
        self,
        steps: int,
        num_envs: int,
        shape: tuple[int, ...],
        stack: int,
        device: torch.device,
        with_next: bool,
    ) -> None:
        self.steps, self.num_envs, self.shape, self.stack = steps, num_envs, tuple(shape), stack
        size = (num_envs, math.prod(shape) // stack)
        # The oldest observation needs the frames before it.
        self._frames = torch.empty(steps + stack - 1, *size, dtype=torch.uint8, device=device)
        self._next_frames = self._frames.new_empty(steps if with_next else 0, *size)
        # How many earlier frames of its episode an observation shows.
        self._ages = torch.zeros(steps, num_envs, dtype=torch.int32, device=device)
        self._age = torch.full_like(self._ages[0], stack - 1)
        self._lags = torch.arange(stack - 1, -1, -1, device=device)
        self._added = torch.zeros((), dtype=torch.long, device=device)
        self._empty = True  # the first step is never part of a graph

    @property
    def nbytes(self) -> int:
        return self._frames.nbytes + self._next_frames.nbytes + self._ages.nbytes

    def add(self, obs: Tensor, next_obs: Tensor | None, done: Tensor) -> None:
        frames, slot = self._split(obs), (self._added % self.steps).view(1)
        if self._empty:  # the envs may be in mid-episode
            self._frames[self.steps :] = frames[:-1]
            self._empty = False
        self._frames.index_copy_(0, (self._added % len(self._frames)).view(1), frames[-1:])
        if next_obs is not None:
            self._next_frames.index_copy_(0, slot, self._split(next_obs)[-1:])
        self._ages.index_copy_(0, slot, self._age[None])
        self._age.add_(1).clamp_(max=self.stack - 1).masked_fill_(done.to(self._age.device), 0)
        self._added += 1

    def observations(self, slots: Tensor, envs: Tensor) -> Tensor:
        return self._read(self._history(slots, envs), envs).view(len(envs), *self.shape)

    def next_observations(self, slots: Tensor, envs: Tensor) -> Tensor:
        earlier = self._read(self._history(slots, envs)[:, 1:], envs)
        newest = self._next_frames[slots, envs]
        return torch.cat([earlier, newest[:, None]], 1).view(len(envs), *self.shape)

    def pairs(self, slots: Tensor, last_slots: Tensor, envs: Tensor) -> tuple[Tensor, Tensor]:
        return self.observations(slots, envs), self.next_observations(last_slots, envs)

    def export(self, slots: Tensor) -> dict[str, Any]:
        """For `images.saved_images`. The slots are consecutive, the oldest first."""
        slots, envs = slots.to(self._ages.device), torch.arange(self.num_envs)
        steps = self._history(slots[:, None], envs.to(slots.device)).cpu()
        first = int(self._step_in(slots[0])) - (self.stack - 1)
        window = range(first, first + len(slots) + self.stack - 1)
        rows = [self._frames[step % len(self._frames)] for step in window]
        rows += [self._next_frames[slot] for slot in slots.tolist()]
        frames = torch.empty(len(rows), *rows[0].shape, dtype=torch.uint8)
        for target, row in zip(frames, rows, strict=True):  # the device may have no room for a copy
            target.copy_(row)
        obs = steps - first
        newest = (len(window) + torch.arange(len(slots))).view(-1, 1, 1).expand(-1, len(envs), 1)
        ids = torch.stack([obs, torch.cat([obs[..., 1:], newest], 2)], 2)
        ids = ids * self.num_envs + envs.view(-1, 1, 1)
        return {"codec": "none", "ids": ids.int(), "pool": {"frames": frames.flatten(0, 1)}}

    def _split(self, stacks: Tensor) -> Tensor:
        """(stack, envs, bytes)."""
        return stacks.to(self._frames.device).reshape(self.num_envs, self.stack, -1).transpose(0, 1)

    def _step_in(self, slots: Tensor) -> Tensor:
        newest = self._added - 1
        return newest - (newest - slots) % self.steps

    def _history(self, slots: Tensor, envs: Tensor) -> Tensor:
        """(..., stack): the step at which each frame of an observation was the newest."""
        lags = torch.minimum(self._lags, self._ages[slots, envs][..., None])
        return self._step_in(slots)[..., None] - lags

    def _read(self, steps: Tensor, envs: Tensor) -> Tensor:
        return self._frames[steps % len(self._frames), envs[:, None]]
