"""The settings of the standard tasks. `conf/task/` gives their values."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gpusim.config import Count
from gpusim.env.config import BaseTask


@dataclass
class StandardConfig(BaseTask):
    kind: Literal["cartpole", "pendulum", "ant", "humanoid"]
    episode_steps: Count


@dataclass
class GymnasiumConfig(BaseTask):
    kind: Literal["gymnasium"]
    id: str
    episode_steps: Count | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
