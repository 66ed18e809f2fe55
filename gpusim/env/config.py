"""The settings of a task. `conf/task/velocity.yaml` and `docs/tasks.md` explain them."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal

from gpusim.config import (
    Count,
    Natural,
    NonNegative,
    NonNegativeRange,
    Ordered,
    Positive,
    PositiveRange,
    Range,
)
from gpusim.errors import GpusimError
from gpusim.render.config import CameraConfig
from gpusim.robots.robot import RobotConfig
from gpusim.terrain import TerrainConfig

# A term's name, then its own keys and parameters. None switches an inherited term off.
TermTable = dict[str, dict[str, Any] | None]
Scheduled = dict[str, Any]  # `steps` and `values`, which are checked when the term is made


@dataclass
class ResetConfig:
    joint_pos: NonNegative | Scheduled = 0.0
    base_vel: NonNegative | Scheduled = 0.0
    spread: NonNegative | Scheduled = 0.0


@dataclass
class RandomConfig:
    friction: PositiveRange | Scheduled | None = None
    link_mass: PositiveRange | Scheduled | None = None
    base_mass: Range | Scheduled | None = None
    payload: Range | Scheduled | None = None
    com: Range | Scheduled | None = None
    armature: PositiveRange | Scheduled | None = None
    kp: PositiveRange | Scheduled | None = None
    kd: PositiveRange | Scheduled | None = None
    motor_strength: PositiveRange | Scheduled | None = None
    joint_friction: NonNegativeRange | Scheduled | None = None
    encoder_offset: Range | Scheduled | None = None
    latency: Annotated[tuple[Natural, Natural], Ordered()] | Scheduled | None = None
    push_speed: Positive | Scheduled | None = None
    push_seconds: Positive | Scheduled = 15.0


@dataclass
class MotorConfig:
    no_load_speed: Positive | Scheduled
    stall_torque: Positive | Scheduled


@dataclass
class ObjectConfig:
    source: str  # an MJCF file with one body at its top
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)  # m from the robot's starting point


@dataclass(kw_only=True)
class BaseTask:
    """What every kind of task has. A subclass adds `kind`, the tag that selects it."""

    has_mirror: ClassVar[bool] = False  # whether left and right are meant to be alike

    name: str
    tuned: dict[str, Any] = field(default_factory=dict)


@dataclass(kw_only=True)
class TaskConfig(BaseTask):
    kind: Literal["generic"] = "generic"

    robot: RobotConfig = field(default_factory=RobotConfig)
    own_actuators: bool = False  # true simulates the file as it is, and adds no servos
    objects: dict[str, ObjectConfig | None] = field(default_factory=dict)
    terrain: TerrainConfig | None = None
    cameras: dict[str, CameraConfig | None] = field(default_factory=dict)

    timestep: Positive | None = None
    substeps: Count | None = None
    iterations: Count | None = None
    physics: bool = True  # false leaves it to the action terms to write the next state
    contacts: bool = True  # false saves the work of telling contacts apart, where no term asks
    per_env: list[str] = field(default_factory=list)  # the model's fields that events change
    report: list[str] = field(default_factory=list)  # the fields of `sim.reported` that terms read
    episode_seconds: Positive | None = None
    episode_steps: Count | None = None

    actions: TermTable = field(default_factory=dict)
    actuators: TermTable = field(default_factory=dict)
    commands: dict[str, Any] | None = field(default_factory=dict)  # terms, and short forms
    events: TermTable = field(default_factory=dict)
    curriculum: dict[str, Any] = field(default_factory=dict)  # terms, and short forms
    observations: dict[str, TermTable | None] = field(default_factory=dict)
    history: dict[str, Count] = field(default_factory=dict)
    rewards: TermTable = field(default_factory=dict)
    reward_per_second: bool = True
    clip_reward: bool = False
    fall_penalty: NonNegative = 0.0
    terminations: TermTable = field(default_factory=dict)
    metrics: TermTable = field(default_factory=dict)
    evaluation: dict[str, Any] = field(default_factory=dict)  # changes, for a trained policy

    # Short forms of built-in events.
    reset: ResetConfig | None = field(default_factory=ResetConfig)
    randomize: RandomConfig = field(default_factory=RandomConfig)
    motor: MotorConfig | None = None

    fuse: bool = True
    nconmax: Count | None = None
    njmax: Count | None = None

    def episode_length(self, dt: float) -> int:
        """In control steps."""
        if self.episode_seconds and not self.episode_steps:
            return max(1, round(self.episode_seconds / dt))
        if self.episode_steps and not self.episode_seconds:
            return self.episode_steps
        raise GpusimError(
            "set one of task.episode_seconds and task.episode_steps, and the other to null."
        )
