"""Checks of the caller's input that the standard tasks share."""

from typing import Any

import torch
from torch import Tensor

from gpusim.errors import GpusimError


def fitted(name: str, values: Any, like: Tensor) -> Tensor:
    """`values` as a tensor that can replace `like`."""
    tensor = torch.as_tensor(values).detach().to(like)
    if tensor.shape != like.shape:
        raise GpusimError(
            f"{name} has shape {tuple(tensor.shape)}, but must have {tuple(like.shape)}."
        )
    return tensor
