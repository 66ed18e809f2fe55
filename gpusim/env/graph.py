"""The env's whole step as one CUDA graph, for a step that is more than a few kernels."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor

from gpusim.backends.simulator import Simulator
from gpusim.runtime.graph import Graph
from gpusim.runtime.torch_internals import tree_map_only

T = TypeVar("T")


class GraphedStep(Generic[T]):
    """Called like `step`, through a `Graph`, which needs its input and outputs to stay in place."""

    def __init__(self, step: Callable[[Tensor], T], sim: Simulator) -> None:
        self._step, self._graph = step, Graph(self._work, sim.device, "the env's step")
        self._actions: Tensor | None = None

    def _work(self) -> None:
        assert self._actions is not None
        self._outputs = self._step(self._actions)

    def __call__(self, actions: Tensor) -> T:
        if not self._graph.active:
            return self._step(actions)
        with torch.inference_mode(False):
            if self._actions is None:
                self._actions = torch.empty_like(actions)
            self._actions.copy_(actions)
            self._graph()
            # Copies, because a learner keeps one step's observations while it takes the next.
            return tree_map_only(Tensor, Tensor.clone, self._outputs)

    def close(self) -> None:
        self._graph.close()
