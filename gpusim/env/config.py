"""The settings of a task. `conf/task/velocity.yaml` gives their values and units."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from gpusim.config import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    NonNegativeRange,
    Ordered,
    Positive,
    PositiveRange,
    Range,
)
from gpusim.render.config import CameraConfig
from gpusim.robots.robot import RobotConfig
from gpusim.terrain import TerrainConfig

# A term's name, then its weight and parameters. None switches an inherited term off.
TermTable = dict[str, dict[str, Any] | None]


@dataclass
class CommandConfig:
    forward: Range
    sideways: Range
    yaw_rate: Range
    seconds: Positive
    standing: Fraction
    heading: bool


@dataclass
class ResetConfig:
    joint_pos: NonNegative
    base_vel: NonNegative
    spread: NonNegative


@dataclass
class RandomConfig:
    friction: PositiveRange | None = None
    link_mass: PositiveRange | None = None
    base_mass: Range | None = None
    com: Range | None = None
    armature: PositiveRange | None = None
    kp: PositiveRange | None = None
    kd: PositiveRange | None = None
    motor_strength: PositiveRange | None = None
    joint_friction: NonNegativeRange | None = None
    encoder_offset: Range | None = None
    latency: Annotated[tuple[Natural, Natural], Ordered()] | None = None
    push_speed: Positive | None = None
    push_seconds: Positive = 15.0


@dataclass
class MotorConfig:
    no_load_speed: Positive
    stall_torque: Positive


@dataclass
class CurriculumConfig:
    enabled: bool = True
    start_level: Natural | None = None


@dataclass(kw_only=True)
class BaseTask:
    """What every kind of task has. A subclass adds `kind`, the tag that selects it."""

    name: str
    tuned: dict[str, Any] = field(default_factory=dict)


@dataclass
class TaskConfig(BaseTask):
    robot: RobotConfig
    timestep: Positive | None
    substeps: Count | None
    iterations: Count | None
    episode_seconds: Positive
    commands: CommandConfig
    reset: ResetConfig
    observations: dict[str, TermTable | None]
    rewards: TermTable
    clip_reward: bool
    fall_penalty: NonNegative
    terminations: TermTable
    metrics: TermTable
    history: dict[str, Count] = field(default_factory=dict)
    randomize: RandomConfig = field(default_factory=RandomConfig)
    motor: MotorConfig | None = None
    terrain: TerrainConfig | None = None
    curriculum: CurriculumConfig = field(default_factory=CurriculumConfig)
    cameras: dict[str, CameraConfig | None] = field(default_factory=dict)
    fuse: bool = True
    nconmax: Count | None = None
    njmax: Count | None = None
    kind: Literal["legged"] = "legged"
