"""The settings of a task. `conf/task/velocity.yaml` and `docs/tasks.md` explain them."""

from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from gpusim.config.camera import CameraConfig
from gpusim.config.numbers import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Point,
    Positive,
)
from gpusim.config.robot import RobotSpec
from gpusim.config.terrain import TerrainConfig
from gpusim.config.validation import Spec
from gpusim.errors import GpusimError

# A term's name, then its own keys and parameters. None switches an inherited term off.
TermTable = dict[str, dict[str, Any] | None]
QuatOrder = Literal["wxyz", "xyzw"]
Jumps = Literal["split", "keep"]
Kind = Literal[
    "legged",
    "generic",
    "tracking",
    "ant",
    "humanoid",
    "cartpole_pixels",
    "cartpole",
    "pendulum",
    "gymnasium",
]


class ObjectConfig(Spec):
    """A body that moves freely. A kind of task may fit the `size` and `pos` that are None."""

    shape: Literal["box", "cylinder", "sphere"] = "box"
    source: str | None = None  # in place of the shape: a mesh, or an MJCF file with one body
    size: Positive | tuple[Positive, Positive, Positive] | None = None  # m, from side to side
    pos: Point | None = None  # m from the robot's starting point
    mass: Positive | None = None  # kg
    friction: Positive | None = None  # of all its contacts. None leaves it to what it touches
    color: tuple[Fraction, Fraction, Fraction] = (0.9, 0.35, 0.15)


class MotionConfig(Spec):
    """How clips are read. `conf/task/tracking.yaml` explains the keys."""

    motion: str | None = None  # a clip, or a folder of them
    motion_fps: Positive | None = None  # of CSV files
    motion_on_ground: bool = True
    motion_jumps: Jumps | None = None
    quat_order: QuatOrder | None = None  # of CSV files


NO_SCENE = ("gymnasium",)
_WITHOUT_ROBOT = ("cartpole", "cartpole_pixels", "pendulum", "gymnasium")
_OF_EVERY_KIND = {"name", "kind", "tuned", "episode_steps"}
_OF_ONE_KIND = {
    "legged": {"blind"},
    "tracking": {*MotionConfig.model_fields, "bodies", "anchor", "end_bodies"},
    "gymnasium": {"id", "kwargs"},
}


class TaskSpec(MotionConfig):
    """A task with its short forms expanded. `tasks.specs.task_spec` makes one."""

    name: str
    kind: Kind = "legged"
    tuned: dict[str, Any] = Field(default_factory=dict)

    robot: RobotSpec = Field(default_factory=RobotSpec)
    own_actuators: bool = False  # true simulates the file as it is, and adds no servos
    objects: dict[str, ObjectConfig | None] = Field(default_factory=dict)
    terrain: TerrainConfig | None = None
    start_level: Natural | None = None  # the highest level of the terrain that envs start on
    cameras: dict[str, CameraConfig | None] = Field(default_factory=dict)

    timestep: Positive | None = None
    substeps: Count | None = None
    iterations: Count | None = None
    physics: bool = True  # false leaves it to the action terms to write the next state
    contacts: bool = True  # false saves the work of telling contacts apart, where no term asks
    per_env: list[str] = Field(default_factory=list)  # the model's fields that events change
    report: list[str] = Field(default_factory=list)  # the fields of `sim.reported` that terms read
    episode_seconds: Positive | None = None
    episode_steps: Count | None = None

    actions: TermTable = Field(default_factory=dict)
    actuators: TermTable = Field(default_factory=dict)
    commands: TermTable = Field(default_factory=dict)
    events: TermTable = Field(default_factory=dict)
    curriculum: TermTable = Field(default_factory=dict)
    observations: dict[str, TermTable | None] = Field(default_factory=dict)
    history: dict[str, Count] = Field(default_factory=dict)
    rewards: TermTable = Field(default_factory=dict)
    reward_per_second: bool = True
    clip_reward: bool = False
    fall_penalty: NonNegative = 0.0
    terminations: TermTable = Field(default_factory=dict)
    metrics: TermTable = Field(default_factory=dict)
    evaluation: dict[str, Any] = Field(default_factory=dict)  # changes, for a trained policy

    fuse: bool = True
    nconmax: Count | None = None
    njmax: Count | None = None

    # Each of the rest belongs to one kind.
    blind: bool = False
    bodies: list[str] | None = None
    anchor: str | None = None
    end_bodies: list[str] | None = None
    id: str | None = None
    kwargs: dict[str, Any] = Field(default_factory=dict)

    @property
    def has_scene(self) -> bool:
        """Whether it is made of a MuJoCo model and terms."""
        return self.kind not in NO_SCENE

    @property
    def has_mirror(self) -> bool:
        """Whether left and right are meant to be alike."""
        return self.kind in ("legged", "tracking")

    @property
    def walks(self) -> bool:
        """Whether it has the velocity command of `commands.forward`."""
        return (self.commands.get("velocity") or {}).get("section") == "commands"

    def episode_length(self, dt: float) -> int:
        """In control steps."""
        if self.episode_seconds and not self.episode_steps:
            return max(1, round(self.episode_seconds / dt))
        if self.episode_steps and not self.episode_seconds:
            return self.episode_steps
        raise GpusimError(
            "set one of task.episode_seconds and task.episode_steps, and the other to null."
        )

    def _own_keys(self) -> set[str]:
        of_a_scene = set(TaskSpec.model_fields).difference(*_OF_ONE_KIND.values())
        shared = of_a_scene if self.has_scene else _OF_EVERY_KIND
        return shared | _OF_ONE_KIND.get(self.kind, set())

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.robot.source and self.kind in _WITHOUT_ROBOT:
            raise GpusimError(
                f"{self.name} takes no robot. Leave robot= out, or use task=velocity or task=reach."
            )
        for key in sorted(self.model_fields_set - self._own_keys()):
            if getattr(self, key) != TaskSpec.model_fields[key].get_default(
                call_default_factory=True
            ):
                raise GpusimError(f"task.{key} isn't a key of a {self.kind} task. Leave it out.")
        if self.kind == "gymnasium" and not self.id:
            raise GpusimError("task.id must be set.")
        if self.kind == "cartpole_pixels" and not self.cameras.get("policy"):
            raise GpusimError("task.cameras.policy must be set: it is all that the policy sees.")
        return self

    @model_serializer(mode="wrap")
    def _dump_own_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        values, own = dump(self), self._own_keys()
        return {"name": self.name} | {key: values[key] for key in values if key in own}
