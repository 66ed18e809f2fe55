"""The env's whole step as one CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from gpusim.backends.simulator import Simulator

T = TypeVar("T")
_EAGER_STEPS = 3  # real steps, in which kernels load and PyTorch makes its workspaces


class GraphedStep(Generic[T]):
    """Calls `step` a few times, records it once, and from then on replays the recording."""

    def __init__(
        self, step: Callable[[Tensor], T], sim: Simulator, generator: torch.Generator
    ) -> None:
        self._step, self._sim, self._generator = step, sim, generator
        self._calls = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, actions: Tensor) -> T:
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            return self._step(actions)
        if self._graph is None:
            self._actions, graph = actions.clone(), torch.cuda.CUDAGraph()
            graph.register_generator_state(self._generator)
            self._sim.invalidate()
            with (
                torch.cuda.device(self._sim.device),
                torch.cuda.graph(graph),
                self._sim.recording(),
            ):
                self._outputs = self._step(self._actions)
            self._graph = graph
        self._actions.copy_(actions)
        self._graph.replay()
        self._sim.invalidate()
        # Copies, because a learner keeps one step's observations while it takes the next.
        return tree_map_only(Tensor, Tensor.clone, self._outputs)
