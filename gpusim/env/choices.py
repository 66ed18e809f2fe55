"""Checks of discrete actions."""

import numpy as np
import torch
from torch import Tensor

from gpusim.errors import GpusimError


def as_choices(actions: Tensor) -> Tensor:
    if actions.dtype is torch.int64:
        return actions
    if actions.is_floating_point():
        raise GpusimError(f"this task's actions are choices, so integers, not {actions.dtype}.")
    return actions.long()


def require_choices(actions: np.ndarray | Tensor, count: int) -> None:
    """`actions` is int64. Read as unsigned, a negative one is too large, so one pass finds both."""
    if actions.shape == (1,) and 0 <= actions.item() < count:  # in a quarter of the time
        return
    unsigned = (actions.numpy() if isinstance(actions, Tensor) else actions).view(np.uint64)
    env = unsigned.argmax()
    if unsigned.item(env) >= count:
        raise GpusimError(f"env {env} got action {actions[env]:d}, but must get 0 to {count - 1}.")


def choices_as_floats(actions: Tensor, count: int) -> Tensor:
    """(envs, 1). A GPU can't be asked about a bad choice without a wait, so there it is NaN."""
    return torch.where((actions >= 0) & (actions < count), actions, torch.nan)[:, None]
