"""The settings of a task."""

from typing import Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from gpusim.config.camera import CameraConfig
from gpusim.config.lidar import LidarConfig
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
    "gripper",
    "hand",
    "tracking",
    "ant",
    "humanoid",
    "cartpole_pixels",
    "cartpole",
    "pendulum",
    "gymnasium",
]


class ObjectConfig(Spec):
    """A body that moves freely. A kind of task may fit the `size` and `pos` that are left out."""

    shape: Literal["box", "cylinder", "sphere"] = "box"  #: Its shape, if it has no `source`.
    source: str | None = None  #: A mesh file, or an MJCF file with one body at its top.
    #: Its size from side to side (m): one number, or one for each axis. A mesh is scaled to it.
    size: Positive | tuple[Positive, Positive, Positive] | None = None
    pos: Point | None = None  #: The object's place, in metres from the robot's starting point.
    mass: Positive | None = None  #: Its mass (kg). With null, it follows from its volume.
    #: The friction of all its contacts. Null leaves that to what it touches.
    friction: Positive | None = None
    color: tuple[Fraction, Fraction, Fraction] = (0.9, 0.35, 0.15)  #: Its red, green and blue.


class MotionConfig(Spec):
    """How the clips of a tracking task are read."""

    motion: str | None = None  #: For tracking: a clip's file, or a folder of clips.
    #: The frame rate of CSV clips. With null it is read from the file, or else taken to be 30.
    motion_fps: Positive | None = None
    motion_on_ground: bool = True  #: Whether a clip that floats or sinks is moved onto the ground.
    #: What to do with a clip that jumps between two frames. With null, such a clip is refused.
    motion_jumps: Jumps | None = None
    #: The order of a CSV clip's quaternion. With null it is worked out from the clip.
    quat_order: QuatOrder | None = None


_WITHOUT_ROBOT = ("cartpole", "cartpole_pixels", "pendulum", "gymnasium")
_OF_EVERY_KIND = {"name", "kind", "tuned", "episode_steps"}
_OF_ONE_KIND = {
    "legged": {"blind"},
    "tracking": {*MotionConfig.model_fields, "bodies", "anchor", "end_bodies"},
    "gymnasium": {"id", "kwargs"},
}


class TaskSpec(MotionConfig):
    """A task with its short forms expanded. `tasks.specs.task_spec` makes one."""

    name: str  #: The name in logs and folders. By default, that of the task's file.
    #: `legged` prepares the robot for walking, and `generic` keeps the base, scenery and objects of
    #: its file. `hand` turns a hand palm up, and fits the object named `object` to it. `gripper`
    #: finds an arm's gripper and workspace, and fits the objects to them. The other kinds belong to
    #: the built-in tasks of their names.
    kind: Kind = "legged"
    #: Defaults for training, by algorithm and then under `all`, `cpu` or `cuda`.
    tuned: dict[str, Any] = Field(default_factory=dict)

    robot: RobotSpec = Field(default_factory=RobotSpec)  #: The robot's file and settings.
    #: Simulate the file as it is, with no servos or ground added. The action is then its `ctrl`.
    own_actuators: bool = False
    #: More bodies that move, by name.
    objects: dict[str, ObjectConfig | None] = Field(default_factory=dict)
    terrain: TerrainConfig | None = None  #: Rough ground. With null, the ground is flat.
    start_level: Natural | None = None  #: Set this as `curriculum.start_level`.
    #: More sensors, by name: the `type` of an MJCF sensor, and its attributes.
    sensors: TermTable = Field(default_factory=dict)
    #: Cameras, by name. Each gives the policy an observation group of images.
    cameras: dict[str, CameraConfig | None] = Field(default_factory=dict)
    #: Lidars and other ray sensors, by name. The observation `lidar` reads them.
    lidars: dict[str, LidarConfig | None] = Field(default_factory=dict)

    timestep: Positive | None = None  #: The physics' time step in seconds. Null keeps the model's.
    substeps: Count | None = None  #: Time steps in a control step. Null comes closest to 50 Hz.
    iterations: Count | None = None  #: The most iterations of the solver. Null keeps the model's.
    physics: bool = True  #: With false, the action terms write the next state themselves.
    contacts: bool = True  #: False saves the work behind `touching` and `ground_force`.
    #: Fields of `sim.params` that your events change, unless they declare them with `@term`.
    per_env: list[str] = Field(default_factory=list)
    #: The fields of `sim.reported` that terms read.
    report: list[str] = Field(default_factory=list)
    episode_seconds: Positive | None = None  #: The time limit. Set this or `episode_steps`.
    episode_steps: Count | None = None  #: The time limit, in control steps.

    #: Action terms. With none, each driven joint gets a position target.
    actions: TermTable = Field(default_factory=dict)
    #: Models of the motors, which run at every substep.
    actuators: TermTable = Field(default_factory=dict)
    #: Command terms, which tell the policy what to do.
    commands: TermTable = Field(default_factory=dict)
    events: TermTable = Field(default_factory=dict)  #: Event terms, which change the state.
    #: Curriculum terms, which change the task as training goes on.
    curriculum: TermTable = Field(default_factory=dict)
    #: Observation terms, by group. The actor sees `policy`, and the critic `critic` if there is
    #: one.
    observations: dict[str, TermTable | None] = Field(default_factory=dict)
    #: How many frames each observation group stacks, such as `{policy: 5}`.
    history: dict[str, Count] = Field(default_factory=dict)
    rewards: TermTable = Field(default_factory=dict)  #: Reward terms.
    reward_per_second: bool = True  #: Whether the rewards are multiplied by the control period.
    clip_reward: bool = False  #: Whether a negative sum of rewards is raised to zero.
    fall_penalty: NonNegative = 0.0  #: Taken off the reward, after any clipping, at a termination.
    #: Termination terms, which end an episode.
    terminations: TermTable = Field(default_factory=dict)
    #: Metric terms, for the log and the evaluation.
    metrics: TermTable = Field(default_factory=dict)
    #: Changes to the task that apply in `eval`, `play`, `export` and `gpusim.load`.
    evaluation: dict[str, Any] = Field(default_factory=dict)

    fuse: bool = True  #: Whether terms are traced into kernels. False calls them at every step.
    nconmax: Count | None = None  #: Room for one env's contacts, on `fused` and `mjwarp`.
    njmax: Count | None = None  #: Room for one env's constraint rows, on `mjwarp`.

    # Each of the rest belongs to one kind.
    #: For a legged task: leave out of the group `policy` what a real robot can't measure.
    blind: bool = False
    #: For tracking: the bodies that are compared with the clip's. Null takes those of the trunk,
    #: and three along each limb.
    bodies: list[str] | None = None
    #: For tracking: the body to whose x, y and yaw the clip is moved. Null takes the trunk's
    #: heaviest.
    anchor: str | None = None
    #: For tracking: the bodies whose heights can end an episode. Null takes the limbs' ends.
    end_bodies: list[str] | None = None
    #: For `task=gymnasium`: the env's id. `MODULE:ID` first imports the module that registers it.
    id: str | None = None
    #: For `task=gymnasium`: more arguments of `gymnasium.make`.
    kwargs: dict[str, Any] = Field(default_factory=dict)

    @property
    def has_scene(self) -> bool:
        """Whether it is made of a MuJoCo model and terms."""
        return self.kind != "gymnasium"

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
