"""A task whose robot is prepared for walking."""

from dataclasses import dataclass
from typing import Literal

from gpusim.env.config import TaskConfig


@dataclass(kw_only=True)
class LeggedConfig(TaskConfig):
    has_mirror = True

    kind: Literal["legged"] = "legged"  # type: ignore[assignment]
    blind: bool = False
