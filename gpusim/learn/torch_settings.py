"""Training leaves PyTorch as it found it, for the notebook or script that called it."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.distributions import Distribution, Normal


@contextmanager
def torch_settings_kept() -> Iterator[None]:
    """Restores the number of threads, the random generators, and the checks of distributions,
    which rsl-rl's models turn off."""
    threads, checks = torch.get_num_threads(), Distribution._validate_args
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(list(gpus)):
            yield
    finally:
        torch.set_num_threads(threads)
        Normal.set_default_validate_args(checks)
