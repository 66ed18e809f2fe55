"""A replay buffer that samples as rsl-rl's does, can be saved, and stores each frame once.

Its cursor is a tensor, so that a CUDA graph can replay both adding and sampling.
"""

from collections.abc import Collection, Iterator
from typing import Any

import torch
from rsl_rl.storage import ReplayBuffer
from torch import Tensor

from gpusim.backends.devices import require_room
from gpusim.config.algo import ReplayConfig
from gpusim.env.base import Observations, VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.policy import batch
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.codecs import Codec
from gpusim.learn.storage.images import (
    bytes_per_step,
    choose_codec,
    make_image_stores,
    saved_images,
)
from gpusim.learn.storage.rollout import take

_HOST = torch.device("cpu")

Segment = dict[str, Any]  # consecutive steps, the oldest first, in tensors on the host


class Replay:
    """The last `capacity` transitions of `env`, kept on `device` and sampled onto the env's."""

    def __init__(
        self,
        env: VectorEnv,
        groups: Collection[str],
        capacity: int,
        codec: Codec | None,
        device: torch.device,
    ) -> None:
        self.num_envs, self.num_slots = env.num_envs, capacity // env.num_envs
        self._device, self._env_device = device, env.device
        obs = {name: value for name, value in env.observe().items() if name in groups}
        stacks = {name: stack for name, stack in env.frame_stacks.items() if name in groups}
        self._vectors = [name for name in obs if name not in stacks]
        layout = {
            "actions": ((), torch.long) if env.discrete else ((env.num_actions,), torch.float32),
            "rewards": ((), torch.float32),
            "dones": ((), torch.bool),
            "terminated": ((), torch.bool),
        } | {
            f"{side}/{name}": (obs[name].shape[1:], torch.float32)
            for side in ("obs", "next")
            for name in self._vectors
        }
        needs = {device: sum(torch.empty(s, dtype=dtype).nbytes for s, dtype in layout.values())}
        holder = device if codec is None else _HOST
        for name, stack in stacks.items():
            needs[holder] = needs.get(holder, 0) + bytes_per_step(obs[name], stack, codec, device)
        for where, each in needs.items():
            _require_room(capacity, each, where, bool(stacks) and codec is None)
        self._tables = {
            name: torch.empty(self.num_slots, env.num_envs, *shape, dtype=dtype, device=device)
            for name, (shape, dtype) in layout.items()
        }
        self.frames = make_image_stores(obs, stacks, self.num_slots, codec, device, with_next=True)
        self._added = torch.zeros((), dtype=torch.long, device=device)  # steps, of all envs at once
        self.reward_unit = torch.ones((), device=env.device)  # samples' rewards are divided by it
        # Transitions so far. The learner counts them outside its graph, to end the warm-up.
        self.size = 0

    @property
    def capturable(self) -> bool:
        on_device = self._device == self._env_device
        return on_device and all(frames.capturable for frames in self.frames.values())

    @property
    def nbytes(self) -> int:
        return sum(x.nbytes for x in (*self._tables.values(), *self.frames.values()))

    @torch.no_grad()
    def add(self, step: EnvStep) -> None:
        slot = (self._added % self.num_slots).view(1)
        sides = {"obs": step.obs, "next": step.final_obs}
        for key, table in self._tables.items():
            side, _, name = key.partition("/")
            value = sides[side][name] if name else getattr(step, key)
            table.index_copy_(0, slot, value.to(self._device)[None])
        for name, frames in self.frames.items():
            frames.add(step.obs[name], step.final_obs[name], step.dones)
        self._added += 1

    def latest(self, steps: int) -> tuple[Observations, Tensor, Tensor]:
        """The last steps' observations, flat and less the images; their rewards and dones."""
        slots = (self._added + torch.arange(-steps, 0, device=self._device)) % self.num_slots

        def read(key: str) -> Tensor:
            return self._tables[key].index_select(0, slots).to(self._env_device)

        obs = {name: read(f"obs/{name}").flatten(0, 1) for name in self._vectors}
        return obs, read("rewards"), read("dones")

    def sample(self, batch_size: int, length: int = 1) -> ReplayBuffer.Batch:
        """Windows of up to `length` steps. They stop at an episode's end and at the newest."""
        tables, stored = self._tables, self._added.clamp(max=self.num_slots)
        age = stored - (torch.rand(batch_size, device=self._device) * stored).long()
        envs = torch.randint(self.num_envs, (batch_size,), device=self._device)
        first = self._added - age.clamp_(min=1)

        def rows(steps: Tensor) -> Tensor:
            return steps % self.num_slots * self.num_envs + envs

        # (length, batch). Beyond a window's end, its last step repeats.
        window = first + torch.arange(length, device=self._device)[:, None]
        valid = window < self._added
        ended = tables["dones"].view(-1)[rows(torch.minimum(window[:-1], self._added - 1))]
        valid[1:] &= ended.cumsum(0) == 0
        last = first + valid.sum(0) - 1
        window_rows = rows(torch.minimum(window, last))
        obs, after = (
            {name: take(tables[f"{side}/{name}"], window_rows[end]) for name in self._vectors}
            for side, end in (("obs", 0), ("next", -1))
        )
        for name, frames in self.frames.items():
            obs[name], after[name] = frames.pairs(
                first % self.num_slots, last % self.num_slots, envs
            )
        device = self._env_device
        return ReplayBuffer.Batch(
            observations=batch({name: x.to(device) for name, x in obs.items()}),
            actions=take(tables["actions"], window_rows[0]).to(device),
            rewards=tables["rewards"].view(-1)[window_rows].T.to(device) / self.reward_unit,
            valid=valid.T.to(device),
            next_observations=batch({name: x.to(device) for name, x in after.items()}),
            terminated=take(tables["terminated"], window_rows[-1]).to(device),
        )

    def steps_added(self) -> int:
        """This waits for the device."""
        return int(self._added)

    def export(self, steps: int) -> Segment:
        """The last `steps` steps, or all that are still here."""
        end = self.steps_added()
        count = min(steps, end, self.num_slots)
        tables = {
            name: table.new_empty(count, *table.shape[1:], device=_HOST)
            for name, table in self._tables.items()
        }
        for slots, places in self._spans(end - count, count):
            for name, table in self._tables.items():
                tables[name][places] = table[slots]
        order = torch.arange(end - count, end) % self.num_slots
        frames = {name: store.export(order) for name, store in self.frames.items()}
        return {"tables": tables, "frames": frames}

    def load(self, segment: Segment) -> None:
        """Append what any device has exported."""
        dones = segment["tables"]["dones"]
        for slots, places in self._spans(self.steps_added(), len(dones)):
            for name, table in self._tables.items():
                table[slots] = segment["tables"][name][places]
        for name, frames in self.frames.items():
            pairs = saved_images(segment["frames"][name], frames.shape)
            for (obs, after), ended in zip(pairs, dones, strict=True):
                frames.add(obs, after, ended)
        self._added += len(dones)
        self.size += dones.numel()

    def _spans(self, first: int, count: int) -> Iterator[tuple[slice, slice]]:
        """Runs of slots for `count` steps from step `first`, each with its place among those."""
        done = 0
        while done < count:
            slot = (first + done) % self.num_slots
            length = min(count - done, self.num_slots - slot)
            yield slice(slot, slot + length), slice(done, done + length)
            done += length


def make_replay(config: ReplayConfig, env: VectorEnv, groups: Collection[str]) -> Replay:
    steps = max(config.return_steps, config.steps_per_env, -(-config.warmup_steps // env.num_envs))
    if config.replay_size < steps * env.num_envs:
        raise GpusimError(
            f"algo.replay_size={config.replay_size:,} can't hold the warm-up or an iteration of"
            f" {env.num_envs:,} envs. Make it {steps * env.num_envs} or more."
        )
    device = _HOST if config.replay_device == "host" else env.device
    needless = config.codec == "auto" and not env.frame_stacks  # and its extra may be missing
    codec = None if needless else choose_codec(config, device)
    return Replay(env, groups, config.replay_size, codec, device)


def _require_room(capacity: int, each: int, device: torch.device, compressible: bool) -> None:
    others = ", or algo.replay_device=host" * (device != _HOST)
    others += ", or algo.codec=zstd" * compressible
    require_room(
        f"a replay buffer of {capacity:,} steps",
        capacity * each,
        device,
        lambda room: f"algo.replay_size={room // each} or less{others}",
    )
