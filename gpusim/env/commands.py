"""Velocity commands: forward and sideways speed in the base's axes, and yaw rate."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.config import CommandConfig
from gpusim.env.memory import Memory
from gpusim.env.readings import Readings

_HEADING_GAIN = 0.5  # rad/s of yaw rate per rad of heading error, as in legged_gym


class Commands:
    def __init__(self, config: CommandConfig, memory: Memory, dt: float) -> None:
        self._config, self._memory = config, memory
        self._period = memory.constant(max(1, round(config.seconds / dt)))
        # In heading mode the third column is the heading. The fourth decides who stands still.
        third = (-math.pi, math.pi) if config.heading else config.yaw_rate
        self._low, self._high = memory.constant([config.forward, config.sideways, third, (0, 1)]).T
        self._drawn = memory.zeros("command_draw", 4)
        self._age = memory.zeros("command_age", dtype=torch.int32)
        self.value = memory.zeros("command", 3)

    def hold(self, values: Sequence[float]) -> None:
        """Draw nothing but these three values from now on."""
        for target in (self._low[:3], self._high[:3], self._drawn[:, :3]):
            target.copy_(self._memory.constant(values))

    def tick(self) -> Tensor:
        """Count a step. Returns the envs whose command has run out."""
        return self._age.add_(1) >= self._period

    def update(self, redraw: Tensor, state: Readings) -> None:
        assign(self._drawn, self._memory.uniform(4, self._low, self._high), redraw)
        self._age.masked_fill_(redraw, 0)
        self.value.copy_(self._drawn[:, :3])
        if self._config.heading:
            error = (self._drawn[:, 2] - state.heading + math.pi) % math.tau - math.pi
            self.value[:, 2] = (_HEADING_GAIN * error).clamp(*self._config.yaw_rate)
        if self._config.standing:
            self.value.mul_(self._drawn[:, 3:] >= self._config.standing)
