"""Image observations with each frame stored once, and compressed if asked. The host keeps count."""

import math
import sys
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpusim.errors import GpusimError
from gpusim.learn.storage.codecs import Codec
from gpusim.runtime.threads import run_together

Ids = NDArray[np.int32]  # places in a pool of frames

_NO_FRAME = -1
_OBS, _NEXT_OBS = 0, 1
_WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_BYTES_PER_THREAD = 1 << 15  # less work than this doesn't repay waking a thread
_OBJECT_ALIGNMENT = 16


class FrameStore:
    """A ring of the last `steps` transitions of each env. `shape` is (stack * channels, H, W).

    An observation is kept as the ids of its frames, and shares those that equal frames of the
    env's observation before it. As they are compared, not assumed equal, any sequence comes back
    exactly. Without a codec the frames stay on `device`; with one they are in host memory.
    """

    capturable = False

    def __init__(
        self,
        steps: int,
        num_envs: int,
        shape: tuple[int, ...],
        stack: int,
        codec: Codec | None,
        device: torch.device | str,
        threads: int,
    ) -> None:
        if shape[0] % stack:
            raise GpusimError(f"{shape[0]} channels can't be split into {stack} frames.")
        self.steps, self.num_envs, self.shape, self.stack = steps, num_envs, tuple(shape), stack
        self.device = torch.device(device)
        self._codec_name = "none" if codec is None else codec.name
        frame_bytes = math.prod(shape) // stack
        self._pool = (
            _PlainPool(_usual_frames(steps, num_envs, stack), frame_bytes, self.device)
            if codec is None
            else _CompressedPool(codec, frame_bytes, self.device, threads)
        )
        self._ids = np.empty((steps, num_envs, 2, stack), np.int32)
        # Each env's latest observation, and its ids if the next may continue from it.
        self._latest = torch.zeros(num_envs, stack, frame_bytes, dtype=torch.uint8, device=device)
        self._latest_ids = np.empty((num_envs, stack), np.int32)
        self.clear()

    @property
    def nbytes(self) -> int:
        arrays = (self._ids, self._latest, self._latest_ids, self._free)
        return self._pool.nbytes + sum(array.nbytes for array in arrays)

    def clear(self) -> None:
        self._adds = 0
        self._issued = 0  # ids below this are in use or in `_free`
        self._free: Ids = np.empty(0, np.int32)
        self._ids.fill(_NO_FRAME)
        self._latest_ids.fill(_NO_FRAME)

    def add(self, obs: Tensor, next_obs: Tensor | None, done: Tensor) -> None:
        """Append a step, at slot (count of adds) % steps. `next_obs` is from before any reset."""
        given = [self._as_frames(stacks) for stacks in (obs, next_obs) if stacks is not None]
        slot = self._adds % self.steps
        replaced = self._ids[slot].copy()
        self._ids[slot] = _NO_FRAME
        for side, frames in enumerate(given):
            self._ids[slot, :, side] = self._store(frames)
        self._latest_ids[done.cpu().numpy().astype(bool)] = _NO_FRAME
        if self._adds >= self.steps:
            # A frame's uses are consecutive, so it is dead unless the oldest observation has it.
            oldest = self._ids[(slot + 1) % self.steps, :, _OBS]
            dead = np.setdiff1d(replaced[replaced != _NO_FRAME], oldest)
            self._free = np.concatenate([self._free, dead])
        self._adds += 1

    def observations(self, slots: Tensor, envs: Tensor) -> Tensor:
        return self._read(self._look_up(slots, envs, _OBS))

    def next_observations(self, slots: Tensor, envs: Tensor) -> Tensor:
        return self._read(self._look_up(slots, envs, _NEXT_OBS))

    def pairs(self, slots: Tensor, last_slots: Tensor, envs: Tensor) -> tuple[Tensor, Tensor]:
        """The observations at `slots`, and the next observations at `last_slots`."""
        ids = [self._look_up(slots, envs, _OBS), self._look_up(last_slots, envs, _NEXT_OBS)]
        both = self._read(np.concatenate(ids))
        return both[: len(envs)], both[len(envs) :]

    def export(self, slots: Tensor) -> dict[str, Any]:
        """For `images.saved_images`. Compressed frames stay compressed."""
        ids = self._ids[slots.numpy()]
        distinct, places = np.unique(ids, return_inverse=True)
        return {
            "codec": self._codec_name,
            "ids": torch.from_numpy(places.reshape(ids.shape).astype(np.int32)),
            "pool": self._pool.export(distinct),
        }

    def _as_frames(self, stacks: Tensor) -> Tensor:
        expected = (self.num_envs, *self.shape)
        if stacks.dtype != torch.uint8 or stacks.shape != expected:
            raise GpusimError(
                f"images are {stacks.dtype} of shape {tuple(stacks.shape)},"
                f" but must be torch.uint8 of shape {expected}."
            )
        return stacks.to(self.device).contiguous().view(self._latest.shape)

    def _store(self, frames: Tensor) -> Ids:
        """The ids of one observation per env. Only the frames that are new are written."""
        # Wide words compare several times as fast as bytes.
        word = _WORDS[math.gcd(frames.shape[2], frames.storage_offset(), 8)]
        now, before = frames.view(word), self._latest.view(word)
        unchanged = _equal(now, before).all(1)
        shifted = _equal(now[:, :-1], before[:, 1:]).all(1)
        repeats = _equal(now[:, 1:], now[:, :-1])

        ids = np.full_like(self._latest_ids, _NO_FRAME)
        ids[shifted, :-1] = self._latest_ids[shifted, 1:]
        ids[unchanged] = self._latest_ids[unchanged]
        new = ids == _NO_FRAME
        new[:, 1:] &= ~repeats
        rows = np.flatnonzero(new)
        if len(rows):
            ids[new] = self._issue(len(rows))
            chosen = frames.flatten(0, 1).index_select(0, torch.from_numpy(rows).to(self.device))
            self._pool.write(ids[new], chosen)
        for k in range(1, self.stack):
            np.copyto(ids[:, k], ids[:, k - 1], where=ids[:, k] == _NO_FRAME)
        self._latest.copy_(frames)
        self._latest_ids = ids
        return ids

    def _issue(self, count: int) -> Ids:
        reused, self._free = self._free[:count], self._free[count:]
        first, self._issued = self._issued, self._issued + count - len(reused)
        return np.concatenate([reused, np.arange(first, self._issued, dtype=np.int32)])

    def _look_up(self, slots: Tensor, envs: Tensor, side: int) -> Ids:
        ids = self._ids[slots.cpu().numpy(), envs.cpu().numpy(), side]
        if (ids == _NO_FRAME).any():
            raise GpusimError("an observation was asked for that was never added.")
        return ids

    def _read(self, ids: Ids) -> Tensor:
        return self._pool.read(ids.ravel()).view(len(ids), *self.shape)


def _usual_frames(steps: int, num_envs: int, stack: int) -> int:
    """Frames in use while no episode ends, with the step that is about to replace the oldest."""
    return (steps + stack + 1) * num_envs


def _equal(these: Tensor, those: Tensor) -> NDArray[np.bool_]:
    """Per frame."""
    if these.is_cpu:  # NumPy is faster
        return np.equal(these.numpy(), those.numpy()).all(2)
    return (these == those).all(2).cpu().numpy()


class _PlainPool:
    """Frames on the device. Episode ends overflow into a second tensor, which is cheap to grow."""

    def __init__(self, capacity: int, frame_bytes: int, device: torch.device) -> None:
        self._main = torch.empty(capacity, frame_bytes, dtype=torch.uint8, device=device)
        self._overflow = self._main.new_empty(0, frame_bytes)

    @property
    def nbytes(self) -> int:
        return self._main.nbytes + self._overflow.nbytes

    def write(self, ids: Ids, frames: Tensor) -> None:
        beyond = ids - len(self._main)
        over = beyond >= 0
        if over.any():
            if (needed := int(beyond.max()) + 1) > len(self._overflow):
                grown = self._main.new_empty(needed + needed // 4, frames.shape[1])
                grown[: len(self._overflow)] = self._overflow
                self._overflow = grown
            self._overflow.index_copy_(0, self._index(beyond[over]), self._rows(frames, over))
            ids, frames = ids[~over], self._rows(frames, ~over)
        self._main.index_copy_(0, self._index(ids), frames)

    def read(self, ids: Ids) -> Tensor:
        beyond = ids - len(self._main)
        over = beyond >= 0
        frames = self._main.index_select(0, self._index(np.where(over, 0, ids)))
        if over.any():
            rest = self._overflow.index_select(0, self._index(beyond[over]))
            frames.index_copy_(0, self._index(np.flatnonzero(over)), rest)
        return frames

    def export(self, ids: Ids) -> dict[str, Tensor]:
        return {"frames": self.read(ids).cpu()}

    def _index(self, ids: NDArray[np.integer]) -> Tensor:
        return torch.from_numpy(ids).to(self._main.device, torch.long)

    def _rows(self, frames: Tensor, mask: NDArray[np.bool_]) -> Tensor:
        return frames.index_select(0, self._index(np.flatnonzero(mask)))


class _CompressedPool:
    """Frames in host memory, each compressed on its own."""

    def __init__(self, codec: Codec, frame_bytes: int, device: torch.device, threads: int) -> None:
        self._codec, self._frame_bytes = codec, frame_bytes
        self._device, self._threads = device, threads
        self._packed: list[bytes] = []

    @property
    def nbytes(self) -> int:
        sizes = np.fromiter(map(sys.getsizeof, self._packed), np.int64)
        return int((sizes + -sizes % _OBJECT_ALIGNMENT).sum()) + sys.getsizeof(self._packed)

    def write(self, ids: Ids, frames: Tensor) -> None:
        host = frames.cpu().numpy()
        self._packed += [b""] * (int(ids.max()) + 1 - len(self._packed))

        def compress(part: slice) -> None:
            for i, packed in zip(ids[part].tolist(), self._codec.compress(host[part]), strict=True):
                self._packed[i] = packed

        self._share_out(compress, len(ids))

    def read(self, ids: Ids) -> Tensor:
        distinct, places = np.unique(ids, return_inverse=True)
        packed = [self._packed[i] for i in distinct.tolist()]
        host = np.empty((len(packed), self._frame_bytes), np.uint8)
        self._share_out(lambda part: self._codec.decompress(packed[part], host[part]), len(packed))
        frames = torch.from_numpy(host).to(self._device)
        return frames.index_select(0, torch.from_numpy(places).to(self._device))

    def export(self, ids: Ids) -> dict[str, Tensor]:
        packed = [self._packed[i] for i in ids.tolist()]
        return {
            "bytes": torch.from_numpy(np.frombuffer(bytearray().join(packed), np.uint8)),
            "lengths": torch.tensor(list(map(len, packed)), dtype=torch.int32),
        }

    def _share_out(self, work: Callable[[slice], None], count: int) -> None:
        """Give each thread that is worth waking an equal part of `count` frames."""
        worthwhile = max(count * self._frame_bytes // _BYTES_PER_THREAD, 1)
        if threads := min(self._threads, count, worthwhile):
            edges = [count * i // threads for i in range(threads + 1)]
            run_together((partial(work, slice(*part)) for part in pairwise(edges)), threads)
