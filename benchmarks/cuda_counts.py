"""What an iteration of training would ask of a GPU, counted on the `meta` device."""

from typing import Any

import torch
from torch import Tensor

from gpusim.config.run import RunSpec
from gpusim.learn.training.set_up import set_up
from gpusim.reports import Row
from gpusim.runtime import count_launches
from gpusim.runtime.torch_internals import DispatchMode

_aten = torch.ops.aten


class HostWaits(DispatchMode):
    """Counts the reads of a `meta` tensor's values, and answers them with zeros."""

    count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if args and isinstance(source := args[0], Tensor) and source.is_meta:
            if func is _aten._local_scalar_dense.default:
                self.count += 1
                return torch.zeros((), dtype=source.dtype).item()
            if func is _aten._to_copy.default and kwargs.get("device") == torch.device("cpu"):
                self.count += 1
                return torch.zeros(source.shape, dtype=kwargs.get("dtype", source.dtype))
        return func(*args, **kwargs)


def count(training: RunSpec) -> Row:
    """`training` has device=meta. The rollout and the update are a graph each, if they can."""
    learner = set_up(training)[1]
    with HostWaits() as waits:
        while learner.gradient_steps < 2 * learner.algorithm.gradient_steps_per_update:
            learner.iterate()
        before = waits.count
        with count_launches() as launches:
            learner.iterate()
    return {
        "cuda_kernels": len(launches),
        "cuda_graphs": learner.capturable + learner.algorithm.capturable,
        "cuda_host_waits": waits.count - before,
    }
