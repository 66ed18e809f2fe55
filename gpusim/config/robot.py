"""A robot's settings: what `robot.yaml` holds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from gpusim.config.numbers import NonNegative, Point, Positive, Whole
from gpusim.config.validation import Spec

Axis = Literal["x", "-x", "y", "-y", "z", "-z"] | Point
HullSize = Annotated[Whole, Field(ge=4)]
PerJoint = Positive | dict[str, Positive]
PerJointOrZero = NonNegative | dict[str, NonNegative]


def _key(description: str) -> Any:
    return Field(default=None, description=description)


class RobotSpec(Spec):
    """What the user asks of import, which works out each key that is None.

    Names are exact names or regular expressions. `check` writes the descriptions beside the keys.
    """

    source: str | None = _key("a model file, a robot YAML or a built-in")
    base: str | None = _key("the root body")
    up: Axis | None = _key("that body's axis, as the file has it, that is up")
    forward: Axis | None = _key("and the one that points forward")
    origin: Point | None = _key("m: where heights and velocities are measured")
    joints: list[str] | None = _key("those that the policy drives")
    wheels: list[str] | None = _key("the joints that are driven by velocity")
    feet: list[str] | None = _key("the bodies that may touch the ground")
    keyframe: str | None = _key("the file's keyframe to start from")
    pose: dict[str, float] | None = _key("rad or m")
    target: dict[str, float] | None = _key("of an action of 0, if not the pose")
    kp: PerJoint | None = _key("N m / rad")
    kd: PerJointOrZero | None = _key("N m s / rad, besides the joint's own")
    effort: PerJoint | None = _key("N m; other joints keep the file's limit")
    speed: PerJoint | None = _key("rad/s: the most that a motor reaches")
    armature: PerJointOrZero | None = _key("kg m^2")
    action_scale: PerJoint | None = _key("rad per unit; for a wheel, rad/s")
    fall_bodies: list[str] | None = _key("those that must not hit the ground")
    max_tilt: Positive | None = _key("rad from upright; more ends the episode")
    min_height: NonNegative | None = _key("m; less ends the episode")
    mesh_scale: Positive | None = _key("for meshes with no scale of their own")
    packages: dict[str, str] | None = _key("the folders of package:// paths")
    self_collision: bool | None = _key("false is faster")
    hull_vertices: HullSize | None = _key("the most that a mesh's hull keeps")
    exact: bool | None = _key("true keeps scenery, and links that overlap")
    objects: list[str] | None = _key("the file's other movable bodies to keep")
    visuals: bool | None = _key("false leaves out a URDF's visual meshes")
    drop_test: bool | None = _key("false trains a robot that fails it")
    floating: bool | None = _key("whether the base is free")
    tip: str | None = _key("the end effector: a site or a body")
