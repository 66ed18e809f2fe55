"""From actions to the controls of the robot's position servos."""

import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.env.config import RandomConfig
from gpusim.env.memory import Memory

ACTION_LIMIT = 100.0  # far outside any joint's range; keeps a runaway policy's inputs finite


class Servos:
    """target = standing pose + scale * action, as the encoders see it, some steps late."""

    def __init__(
        self, config: RandomConfig, memory: Memory, standing: Tensor, scale: Tensor
    ) -> None:
        self._config, self._memory = config, memory
        self._standing, self._scale = standing, scale
        depth = max(2, config.latency[1] + 1 if config.latency else 0)
        self._recent = memory.zeros("actions", depth, len(scale))  # the newest first
        self.action, self.previous_action = self._recent[:, 0], self._recent[:, 1]
        self.encoder_offset = memory.zeros("encoder_offset", len(scale))
        self.latency = memory.zeros("latency", 1, dtype=torch.long)

    def control(self, actions: Tensor) -> Tensor:
        for age in range(self._recent.shape[1] - 1, 0, -1):
            self._recent[:, age] = self._recent[:, age - 1]
        applied = self.action.copy_(actions).clamp_(-ACTION_LIMIT, ACTION_LIMIT)
        if self._config.latency:
            applied = self._recent.take_along_dim(self.latency[:, :, None], dim=1)[:, 0]
        target = (applied * self._scale).add_(self._standing)
        return target.sub_(self.encoder_offset) if self._config.encoder_offset else target

    def reset(self, mask: Tensor) -> None:
        self._recent.masked_fill_(mask[:, None, None], 0.0)
        if self._config.encoder_offset:
            offsets = self._memory.uniform(len(self._scale), *self._config.encoder_offset)
            assign(self.encoder_offset, offsets, mask)
        if self._config.latency:
            low, high = self._config.latency
            assign(self.latency, self._memory.uniform(1, low, high + 1).long(), mask)
