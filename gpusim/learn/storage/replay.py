"""rsl-rl's replay buffer, which here can be saved, live on the host, and store each frame once."""

from typing import Any

import torch
from rsl_rl.storage import ReplayBuffer
from tensordict import TensorDict
from torch import Tensor

from gpusim.backends.devices import free_memory
from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError
from gpusim.learn.config import ReplayConfig
from gpusim.learn.policy import batch
from gpusim.learn.storage.codecs import Codec, make_codec
from gpusim.learn.storage.frames import FrameStore

_HOST = torch.device("cpu")
_BYTES_PER_PACKED_FRAME = 64  # besides its data: Python's object, and the ids that point to it


class _Places:
    """Stands in for the observations in rsl-rl's `sample`, and gives back what it asks for."""

    def __getitem__(self, place: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        return place


class Replay(ReplayBuffer):
    """The last `capacity` transitions of `env`, kept on `device` and sampled onto the env's."""

    step: int
    num_steps: int

    def __init__(
        self,
        env: VectorEnv,
        groups: list[str],
        capacity: int,
        codec: Codec | None,
        device: torch.device,
    ) -> None:
        super().__init__(env.num_envs, capacity, device=str(device))
        self._env_device = env.device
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
        size = (self.num_slots, env.num_envs)
        rows = sum(torch.empty(shape, dtype=dtype).nbytes for shape, dtype in layout.values())
        frames = sum(_frame_bytes(obs[name], stack, codec) for name, stack in stacks.items())
        needs = {device: rows}
        holder = device if codec is None else _HOST
        needs[holder] = needs.get(holder, 0) + frames
        for where, each in needs.items():
            _require_room(capacity, each, where, bool(stacks) and codec is None)
        self._tables = {
            name: torch.empty(*size, *shape, dtype=dtype, device=device)
            for name, (shape, dtype) in layout.items()
        }
        self.frames = {
            name: FrameStore(
                *size, obs[name].shape[1:], stack, codec, device, torch.get_num_threads()
            )
            for name, stack in stacks.items()
        }
        self.actions, self.rewards, self.dones, self.terminated = list(self._tables.values())[:4]
        self.observations = self.next_observations = _Places()

    @property
    def nbytes(self) -> int:
        images = sum(frames.nbytes for frames in self.frames.values())
        return images + sum(table.nbytes for table in self._tables.values())

    @property
    def write_index(self) -> Tensor:
        return self._step_tensor.to(self._env_device)

    @torch.no_grad()
    def write_transition(self, transition: ReplayBuffer.Transition) -> None:
        sides = {"obs": transition.observations, "next": transition.next_observations}
        for key, table in self._tables.items():
            side, _, name = key.partition("/")
            table[self.step] = sides[side][name] if name else getattr(transition, key)
        for name, frames in self.frames.items():
            frames.add(sides["obs"][name], sides["next"][name], transition.dones)

    def advance(self) -> None:
        super().advance()
        self._step_tensor.fill_(self.step)
        self._num_steps_tensor.fill_(self.num_steps)

    def latest_observations(self, num_steps: int) -> TensorDict:
        """Less the images, which no normaliser needs."""
        slots = self.latest_indices(num_steps)
        found = {name: self._tables[f"obs/{name}"][slots].flatten(0, 1) for name in self._vectors}
        return TensorDict(found, [len(slots) * self.num_envs]).to(self._env_device)

    def sample(self, batch_size: int, length: int = 1) -> ReplayBuffer.Batch:
        drawn = super().sample(batch_size, length)
        (first, envs), (last, _) = drawn.observations, drawn.next_observations
        obs, after = (
            {name: self._rows(f"{side}/{name}", slots, envs) for name in self._vectors}
            for side, slots in (("obs", first), ("next", last))
        )
        for name, frames in self.frames.items():
            obs[name], after[name] = frames.pairs(first, last, envs)
        drawn.observations, drawn.next_observations = batch(obs), batch(after)
        if first.device != self._env_device:
            vars(drawn).update({k: v.to(self._env_device) for k, v in vars(drawn).items()})
        return drawn

    def _rows(self, key: str, slots: Tensor, envs: Tensor) -> Tensor:
        return self._tables[key].flatten(0, 1).index_select(0, slots * self.num_envs + envs)

    def state_dict(self) -> dict[str, Any]:
        # torch.save writes all of a view's storage, so the part in use is copied out.
        whole = self.num_steps == self.num_slots
        return {
            "step": self.step,
            "num_steps": self.num_steps,
            "tables": {
                name: table[: self.num_steps].to(_HOST, copy=not whole)
                for name, table in self._tables.items()
            },
            "frames": {name: frames.state_dict() for name, frames in self.frames.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step, self.num_steps = state["step"], state["num_steps"]
        self._step_tensor.fill_(self.step)
        self._num_steps_tensor.fill_(self.num_steps)
        for name, table in self._tables.items():
            table[: self.num_steps] = state["tables"][name]
        for name, frames in self.frames.items():
            frames.load_state_dict(state["frames"][name])


def make_replay(config: ReplayConfig, env: VectorEnv, groups: list[str]) -> Replay:
    steps = max(config.return_steps, config.steps_per_env, -(-config.warmup_steps // env.num_envs))
    if config.replay_size < steps * env.num_envs:
        raise GpusimError(
            f"algo.replay_size={config.replay_size:,} can't hold the warm-up or an iteration of"
            f" {env.num_envs:,} envs. Make it {steps * env.num_envs} or more."
        )
    device = _HOST if config.replay_device == "host" else env.device
    codec = make_codec(config.codec, config.codec_level)
    return Replay(env, groups, config.replay_size, codec, device)


def _frame_bytes(images: Tensor, stack: int, codec: Codec | None) -> int:
    """Per transition. Compressed frames are judged by the present ones."""
    newest = images[:16].cpu().unflatten(1, (stack, -1))[:, -1].flatten(1).contiguous().numpy()
    if codec is None:
        return newest.shape[1] + 8 * stack
    return sum(map(len, codec.compress(newest))) // len(newest) + _BYTES_PER_PACKED_FRAME


def _require_room(capacity: int, each: int, device: torch.device, compressible: bool) -> None:
    free = free_memory(device)
    if capacity * each > free:
        fixes = [f"algo.replay_size={int(0.8 * free / each)} or less"]
        fixes += ["algo.replay_device=host"] * (device != _HOST) + [
            "algo.codec=zstd"
        ] * compressible
        raise GpusimError(
            f"a replay buffer of {capacity:,} steps needs about {capacity * each / 1e9:,.1f} GB,"
            f" but {free / 1e9:,.1f} GB is free on {device}. Use {', or '.join(fixes)}."
        )
