"""`env.clock`: how far a run has come, for schedules and curricula."""

from collections.abc import Mapping

import torch
from torch import Tensor

from gpusim.env.state.memory import Memory


class Clock:
    """`total_steps` counts the steps of all envs and ranks, and `seconds` the time of each env.

    A learner updates after a fixed number of steps of each env. So `seconds` goes with the number
    of updates, however many envs there are.
    """

    def __init__(self, memory: Memory, dt: float) -> None:
        self._num_envs, self._dt = memory.num_envs, dt
        self.total_steps = memory.shared("total_steps", 0, torch.int64)
        # On a CPU, this adds in a twentieth of PyTorch's time.
        self._quick = self.total_steps.numpy().reshape(1).data if self.total_steps.is_cpu else None
        # seconds = start + rate * total_steps, so that a step has only one number to advance.
        self._start, self._rate = memory.shared("run_clock", [0.0, 0.0], torch.float64)
        self.set_ranks(1)

    def set_ranks(self, ranks: int) -> None:
        self.steps_per_tick = ranks * self._num_envs
        self._rate.fill_(self._dt / self.steps_per_tick)

    def tick(self) -> None:
        """Called between a step's kernels."""
        if self._quick is None:
            self.total_steps.add_(self.steps_per_tick)
        else:
            self._quick[0] += self.steps_per_tick

    @property
    def seconds(self) -> Tensor:
        """The simulated time for which each env has run, over all its episodes: one number."""
        return self._start + self._rate * self.total_steps

    def continue_from(self, memory: Mapping[str, Tensor]) -> None:
        """`memory` is what an env of any size has saved."""
        (start, rate), steps = memory["run_clock"].tolist(), int(memory["total_steps"])
        self.total_steps.fill_(steps)
        self._start.fill_(start + (rate - self._dt / self.steps_per_tick) * steps)
