"""Which store holds a buffer's images, and reading back what either has exported."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpusim.config.algo import AlgoConfig
from gpusim.env.base import Observations
from gpusim.learn.storage.codecs import Codec, make_codec
from gpusim.learn.storage.frames import FrameStore
from gpusim.learn.storage.ring import FrameRing

_BYTES_PER_PACKED_FRAME = 64  # besides its data: Python's object, and the ids that point to it


def choose_codec(config: AlgoConfig, device: torch.device) -> Codec | None:
    """Compression needs the host, so "auto" does without on a GPU."""
    if config.codec == "auto":
        wanted = device.type == "cpu" or config.codec_level is not None
        return make_codec("zstd", config.codec_level) if wanted else None
    return make_codec(config.codec, config.codec_level)


def _uses_ring(codec: Codec | None, device: torch.device) -> bool:
    """A ring takes twice the room for next observations, but never waits for the host."""
    return codec is None and device.type != "cpu"


def make_image_stores(
    obs: Observations,
    stacks: Mapping[str, int],
    steps: int,
    codec: Codec | None,
    device: torch.device,
    with_next: bool,
) -> dict[str, FrameStore | FrameRing]:
    """One for each group of `obs` that is a stack of frames."""
    sizes = {k: (steps, len(x), x.shape[1:], stacks[k]) for k, x in obs.items() if k in stacks}
    if _uses_ring(codec, device):
        return {name: FrameRing(*size, device, with_next) for name, size in sizes.items()}
    threads = torch.get_num_threads()
    return {name: FrameStore(*size, codec, device, threads) for name, size in sizes.items()}


def bytes_per_step(images: Tensor, stack: int, codec: Codec | None, device: torch.device) -> int:
    """Of one env's transition in replay. Compressed frames are judged by the present ones."""
    newest = images[:16].unflatten(1, (stack, -1))[:, -1].flatten(1)
    if codec is None:
        return newest.shape[1] * (2 if _uses_ring(codec, device) else 1) + 8 * stack
    packed = codec.compress(newest.cpu().contiguous().numpy())
    return sum(map(len, packed)) // len(newest) + _BYTES_PER_PACKED_FRAME


def saved_images(saved: dict[str, Any], shape: tuple[int, ...]) -> Iterator[tuple[Tensor, Tensor]]:
    """Each step's observations and next observations.

    `ids` is (steps, envs, 2, stack), and counts the frames of `pool`.
    """
    codec, pool = make_codec(saved["codec"], None), saved["pool"]
    if codec is not None:
        data, edges = pool["bytes"].numpy(), [0, *pool["lengths"].cumsum(0).tolist()]
    for ids in saved["ids"]:
        distinct, places = ids.unique(return_inverse=True)
        if codec is None:
            frames = pool["frames"][distinct]
        else:
            out = np.empty((len(distinct), np.prod(shape) // ids.shape[2]), np.uint8)
            codec.decompress([data[edges[i] : edges[i + 1]].tobytes() for i in distinct], out)
            frames = torch.from_numpy(out)
        obs, after = frames[places.transpose(0, 1)].reshape(2, len(ids), *shape)
        yield obs, after
