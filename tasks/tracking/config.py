"""The settings of a task that tracks clips. `conf/task/tracking.yaml` explains them."""

from dataclasses import dataclass
from typing import Literal

from gpusim.config import Positive
from gpusim.env.config import TaskConfig

QuatOrder = Literal["wxyz", "xyzw"]


@dataclass(kw_only=True)
class MotionConfig:
    motion: str | None = None  # a clip, or a folder of them
    motion_fps: Positive = 30.0  # of CSV files
    quat_order: QuatOrder | None = None  # of CSV files


@dataclass(kw_only=True)
class TrackingConfig(TaskConfig, MotionConfig):
    has_mirror = True

    kind: Literal["tracking"] = "tracking"  # type: ignore[assignment]

    bodies: list[str] | None = None
    anchor: str | None = None
    end_bodies: list[str] | None = None
