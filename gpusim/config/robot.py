"""A robot's settings: what `robot.yaml` holds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gpusim.config.numbers import NonNegative, Point, Positive, Real, Whole
from gpusim.config.validation import Spec

Axis = Literal["x", "-x", "y", "-y", "z", "-z"] | Point
HullSize = Annotated[Whole, Field(ge=4)]
PerJoint = Positive | dict[str, Positive]
PerJointOrZero = NonNegative | dict[str, NonNegative]


def _key(description: str) -> Any:
    """`check` writes the description beside the key, in the robot.yaml that it makes."""
    return Field(default=None, description=description)


class Uncertainty(Spec):
    """How far each fitted value may be from the true one, to either side, by joint."""

    armature: dict[str, NonNegative] = Field(default_factory=dict)
    damping: dict[str, NonNegative] = Field(default_factory=dict)
    friction: dict[str, NonNegative] = Field(default_factory=dict)
    encoder_offset: dict[str, NonNegative] = Field(default_factory=dict)
    delay: NonNegative = 0.0


class RobotSpec(Spec):
    """What is asked of import, which works out each key that is left out.

    Names are exact names or regular expressions. In the defaults, *h* is the hips' standing height
    in metres, and *w* is the weight on each foot.
    """

    #: The robot: a URDF or MJCF file, a robot YAML or a built-in name.
    source: str | None = _key("a model file, a robot YAML or a built-in")
    #: The root body. By default, that of the tree with the most joints.
    base: str | None = _key("the root body")
    #: The axis of the base that points up, in the file's frame. For a hand it is by default the way
    #: that the palm faces, tilted so that the fingers are 0.2 rad lower.
    up: Axis | None = _key("that body's axis, as the file has it, that is up")
    #: The axis of the base that points forward, in the file's frame.
    forward: Axis | None = _key("and the one that points forward")
    #: The point of the base at which heights and velocities are measured, in the file's frame. By
    #: default, the middle of the hips.
    origin: Point | None = _key("m: where heights and velocities are measured")
    #: The joints that the policy drives, and any servos on tendons. They keep the model's order. By
    #: default, those with actuators, or else all.
    joints: list[str] | None = _key("those that the policy drives")
    #: The joints that are driven by velocity.
    wheels: list[str] | None = _key("the joints that are driven by velocity")
    #: The bodies that the robot walks on.
    feet: list[str] | None = _key("the bodies that may touch the ground")
    #: The keyframe to start from. By default, one named `home`, `stand`, `default` or `init`.
    keyframe: str | None = _key("the file's keyframe to start from")
    #: The default joint positions (rad or m). By default, the keyframe's. Without one, the knees
    #: are bent to 75% of the legs' length, or a biped's to 96%.
    pose: dict[str, float] | None = _key("rad or m")
    #: What each servo holds at an action of zero. By default, the keyframe's `ctrl` for the joints
    #: that `pose` leaves out, and otherwise the pose.
    target: dict[str, float] | None = _key("of an action of 0, if not the pose")
    #: The servos' stiffness (N m/rad). By default the file's, or else 3 *w h*, up to twice
    #: `effort`.
    kp: PerJoint | None = _key("N m / rad")
    #: The servos' damping (N m s/rad). By default the file's, or else 0.036 `kp` √*h* less the
    #: joint's own damping.
    kd: PerJointOrZero | None = _key("N m s / rad, besides the joint's own")
    #: The torque limit (N m). By default, the file's.
    effort: PerJoint | None = _key("N m; other joints keep the file's limit")
    #: The motor's top speed (rad/s), for `dc_motor`. By default, a URDF's velocity limit.
    speed: PerJoint | None = _key("rad/s: the most that a motor reaches")
    #: The rotor's inertia (kg m²). By default the file's, or else `kp` / 2500.
    armature: PerJointOrZero | None = _key("kg m^2")
    #: The joint's own viscous friction (N m s/rad), in place of the file's damping. Unlike that, it
    #: is never counted as a part of the gain that an export sends to the motor.
    damping: PerJointOrZero | None = _key("N m s / rad: the joint's own, and no part of the gain")
    #: The joint's dry friction (N m). By default, the file's.
    friction: PerJointOrZero | None = _key("N m")
    #: What the encoder reads, less the true position (rad). `randomize.encoder_offset` draws
    #: around it.
    encoder_offset: Real | dict[str, Real] | None = _key("rad: the reading less the true position")
    #: How late a target reaches its servo (s). By default it isn't late.
    delay: Annotated[NonNegative, Field(le=0.25)] | None = _key("s, until a target takes effect")
    #: Half the width of the intervals that `gpusim fit` found, for `randomize.fitted`.
    uncertainty: Uncertainty | None = _key("to either side; the tasks for hardware draw within it")
    #: Radians per unit of action: by default 0.25, up to `effort` / `kp` and a third of the joint's
    #: range. For a wheel it is in rad/s, and by default gives 0.5 m/s at the rim.
    action_scale: PerJoint | None = _key("rad per unit; for a wheel, rad/s")
    #: The episode ends when one of these hits the ground. By default, the base and the heaviest
    #: link outside the legs.
    fall_bodies: list[str] | None = _key("those that must not hit the ground")
    #: The episode ends at more tilt than this. By default, 1 rad.
    max_tilt: Positive | None = _key("rad from upright; more ends the episode")
    #: The episode ends when the base is lower than this (m). By default, *h* / 2 below standing.
    min_height: NonNegative | None = _key("m; less ends the episode")
    #: The scale of meshes that have none of their own. Use 0.001 for millimetres.
    mesh_scale: Positive | None = _key("for meshes with no scale of their own")
    #: The folder for each name in a `package://` path.
    packages: dict[str, str] | None = _key("the folders of package:// paths")
    #: False turns off contacts between the robot's own links, which is faster.
    self_collision: bool | None = _key("false is faster")
    #: The most vertices that a mesh's convex hull keeps. By default it keeps all.
    hull_vertices: HullSize | None = _key("the most that a mesh's hull keeps")
    #: True keeps the scenery of a robot that walks, and the contacts of links that overlap.
    exact: bool | None = _key("true keeps scenery, and links that overlap")
    #: The file's other movable bodies to keep. By default, all for an arm and none for a walker.
    objects: list[str] | None = _key("the file's other movable bodies to keep")
    #: False leaves out a URDF's visual meshes, which is faster.
    visuals: bool | None = _key("false leaves out a URDF's visual meshes")
    #: False lets `train` start with a robot that fails the drop test.
    drop_test: bool | None = _key("false trains a robot that fails it")
    #: Whether an arm's base is free. By default, as the file has it.
    floating: bool | None = _key("whether the base is free")
    #: The end effector: a site or a body. By default it is on the last link before any fingers.
    tip: str | None = _key("the end effector: a site or a body")
    #: The joints, or the actuators on tendons, that close an arm's gripper. By default, those past
    #: the link where the arm branches into fingers, or else its last joint.
    gripper: list[str] | None = _key("the joints or tendon actuators that close it")
    #: Where the gripper holds an object: a site, or a point in the frame of the body that carries
    #: the fingers (m). By default it is between the fingers' pads.
    grasp_point: Point | str | None = _key("a site, or m in the frame of the fingers' parent")
    #: The low and the high corner of a box in the world (m). Objects start on its bottom, and their
    #: targets are in it. By default it is in front of the arm, where the gripper can point down.
    workspace: tuple[Point, Point] | None = _key("m: two corners of a box that stands on the table")
    #: The body that a hand's fingers start from. By default, the last one that they share.
    palm: str | None = _key("the body that the fingers start from")
    #: The last link of each finger. By default, every moving link that carries no other.
    fingers: list[str] | None = _key("the last link of each")
    #: Where the bottom of a hand's object starts, in the palm's frame (m). By default it is just
    #: above the open hand, in the middle of its knuckles and its bent fingers' tips.
    cradle: Point | None = _key("m, in the palm's frame: where the object rests")
    #: The side of the cube that a hand's pose has room for (m). By default, half a finger's length.
    object_size: Positive | None = _key("m: the side of the cube that the pose is fitted to")
