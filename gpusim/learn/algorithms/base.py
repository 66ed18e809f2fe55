"""What the learner asks of an algorithm."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from rsl_rl.models import MLPModel
from torch import Tensor

from gpusim.env.base import Observations
from gpusim.errors import notice
from gpusim.learn.optimizer import Optimizer
from gpusim.learn.step import EnvStep

Log = dict[str, Tensor | float]  # tensors stay on the device until they are written


class Algorithm(ABC):
    """An iteration is `act` and `record` for each step t of a rollout, `finish`, and `update`."""

    policy: MLPModel
    networks: list[MLPModel]
    optimizers: list[Optimizer]
    storage: Any
    gradient_steps_per_update: int
    # A rollout has static shapes and changes only tensors, in place, so a graph can replay it.
    capturable = False
    fused = False  # whether it runs in generated kernels
    threads = 1  # for networks that can learn side by side

    @abstractmethod
    def act(self, t: int, obs: Observations) -> Tensor: ...

    @abstractmethod
    def record(self, t: int, step: EnvStep) -> None: ...

    def finish(self, obs: Observations) -> None:  # noqa: B027
        """End a rollout. `obs` follows its last step."""

    @abstractmethod
    def update(self, progress: float) -> Log:
        """`progress` rises from 0 to 1 over the run. A warm-up logs nothing under "loss/"."""

    def review(self, log: dict[str, float]) -> None:  # noqa: B027
        """Warn of what a log shows."""

    @abstractmethod
    def save(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, saved: dict[str, Any]) -> None:
        """Called once the networks' hidden states have been set."""

    def start_from(self, saved: dict[str, Any]) -> None:  # noqa: B027
        """Take the other networks from what any algorithm saved. The policy has been loaded."""

    def close(self) -> None:  # noqa: B027
        """Drop the CUDA graphs, which must go before the ranks' process group does."""


def inherit(critic: torch.nn.Module, weights: dict[str, Tensor] | None) -> None:
    """Load a critic's weights if they fit, and say so if they don't."""
    shapes = {name: x.shape for name, x in critic.state_dict().items()}
    if weights is None or shapes != {name: x.shape for name, x in weights.items()}:
        notice("that run has no critic that fits this one, so only the policy starts from it.")
    else:
        critic.load_state_dict(weights)


def rsl_rl_log(losses: dict[str, Any], statistics: dict[str, Any]) -> Log:
    """What an update of rsl-rl's returns, under our names."""
    named = {f"learner/{name.rpartition('/')[2]}": x for name, x in statistics.items()}
    return {f"loss/{name}": x for name, x in losses.items()} | named
