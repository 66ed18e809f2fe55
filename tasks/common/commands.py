"""Command terms. Each returns (envs, n): a draw, which the env keeps until the next is due."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from gpusim.config import Range
from gpusim.env.declaration import Channel, Display, term
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, Symmetry
from gpusim.errors import GpusimError


def _mirror_uniform(
    symmetry: Symmetry, range: Range | list[Range], mirror: list[int] | None = None
) -> Reflection:
    """A value that never changes sign, such as a height, is its own mirror image."""
    low, high = np.reshape(range, (-1, 2)).T
    if mirror is None and (low * high < 0).any():
        raise GpusimError(
            "a `uniform` command takes both signs, and may change sign in the mirror. Give it"
            " `mirror`: 1 or -1 for each of its values."
        )
    return Reflection.of_signs(*(mirror or [1] * len(low)))


def _channels(env: Env, range: Range | list[Range], **_: object) -> list[Channel]:
    return [Channel("", "", (low, high)) for low, high in np.reshape(range, (-1, 2)).tolist()]


@term("command", display=Display(_channels), mirror=_mirror_uniform)
def uniform(
    env: Env, range: Range | list[Range], mirror: list[Literal[1, -1]] | None = None
) -> Tensor:
    """One value drawn uniformly from `range`, or one from each of a list of ranges.

    `mirror` gives each value's sign in the left-right mirror. Training with symmetry needs it if a
    range holds both signs.
    """
    ranges = range if isinstance(range, list) else [range]
    shares = env.memory.uniform(len(ranges), 0.0, 1.0).unbind(1)
    drawn = [low + (high - low) * share for (low, high), share in zip(ranges, shares, strict=True)]
    return torch.stack(drawn, 1)
