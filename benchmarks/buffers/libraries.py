"""Our replay buffer and its peers, behind one interface.

A buffer's size is that of all its arrays and compressed objects. This flatters sb3-extra-buffers,
whose zstd package keeps a whole observation's allocation for each object. A "lean" peer has
`optimize_memory_usage`, which can't tell a time-out from a failure, and overwrites an episode's
last observation.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from gpusim.env.base import VectorEnv
from gpusim.errors import GpusimError, unknown
from gpusim.learn.step import EnvStep
from gpusim.learn.storage.codecs import Codec
from gpusim.learn.storage.replay import Replay

PEERS = {"sb3": "stable_baselines3", "sb3_extra": "sb3_extra_buffers"}


@dataclass(frozen=True)
class TimedBuffer:
    library: str
    codec: str
    adder: Callable[[EnvStep], Callable[[], None]]  # converts a step, so that only its add is timed
    sample: Callable[[int], Any]
    nbytes: Callable[[], int]


def is_installed(peer: str) -> bool:
    """sb3-extra-buffers installs Stable-Baselines3 with it."""
    if peer not in PEERS:
        raise unknown("peer", peer, PEERS)
    return find_spec(PEERS[peer]) is not None


def ours(env: VectorEnv, group: str, capacity: int, codec: Codec | None) -> TimedBuffer:
    replay = Replay(env, [group], capacity, codec, env.device)
    name = "none" if codec is None else codec.name
    return TimedBuffer(
        "gpusim",
        name if codec is None or codec.level is None else f"{name}:{codec.level}",
        lambda step: partial(replay.add, step),
        replay.sample,
        lambda: replay.nbytes,
    )


def theirs(
    peer: str, env: VectorEnv, group: str, capacity: int, codecs: list[str]
) -> Iterator[TimedBuffer]:
    """With the peer's defaults, and "lean": with `optimize_memory_usage`, which loses time-outs."""
    from gymnasium import spaces

    images = spaces.Box(0, 255, tuple(env.observe()[group].shape[1:]), np.uint8)
    choices: Any = spaces.Discrete(env.num_actions)
    actions = choices if env.discrete else spaces.Box(-np.inf, np.inf, (env.num_actions,))
    for codec in ["none"] if peer == "sb3" else codecs:
        for lean in (False, True):
            with warnings.catch_warnings(action="ignore"):  # guesses at the memory that is needed
                buffer = _peer_class(peer, codec)(
                    *(capacity, images, actions, env.device, env.num_envs),
                    optimize_memory_usage=lean,
                    handle_timeout_termination=not lean,
                )
            yield TimedBuffer(
                f"{peer} lean" if lean else peer,
                codec,
                partial(_peer_adder, buffer, group),
                buffer.sample,
                partial(_peer_bytes, buffer),
            )


def _peer_class(peer: str, codec: str) -> Any:
    if peer == "sb3":
        from stable_baselines3.common.buffers import ReplayBuffer

        return ReplayBuffer
    from sb3_extra_buffers.compressed import CompressedReplayBuffer
    from sb3_extra_buffers.compressed.compression_methods import COMPRESSION_METHOD_MAP

    if codec.rstrip("0123456789").rstrip("-/") not in COMPRESSION_METHOD_MAP:
        error = unknown("peer_codec", codec, COMPRESSION_METHOD_MAP)
        raise GpusimError(f"{error} `make peers` installs the library for its zstd.")
    return partial(CompressedReplayBuffer, compression_method=codec)


def _peer_adder(buffer: Any, group: str, step: EnvStep) -> Callable[[], None]:
    images = (step.obs[group], step.final_obs[group])
    arrays = [part.cpu().numpy() for part in (*images, step.actions, step.rewards, step.dones)]
    infos = [{"TimeLimit.truncated": late} for late in (step.dones & ~step.terminated).tolist()]
    return partial(buffer.add, *arrays, infos)


def _peer_bytes(buffer: Any) -> int:
    """Its arrays, and the objects that they point to, less any slack in their allocations."""
    arrays = [value for value in vars(buffer).values() if isinstance(value, np.ndarray)]
    packed = (item for array in arrays if array.dtype == object for item in array.flat)
    return sum(array.nbytes for array in arrays) + sum(map(sys.getsizeof, packed))
