"""A robot's settings: what `robot.yaml` holds."""

from typing import Annotated, Literal

from pydantic import Field

from gpusim.config.numbers import NonNegative, Point, Positive, Whole
from gpusim.config.validation import Spec

Axis = Literal["x", "-x", "y", "-y", "z", "-z"] | Point
HullSize = Annotated[Whole, Field(ge=4)]
PerJoint = Positive | dict[str, Positive]
PerJointOrZero = NonNegative | dict[str, NonNegative]


class RobotSpec(Spec):
    """What the user asks of import, which works out each key that is None.

    Names are exact names or regular expressions. `check` writes the descriptions beside the keys.
    """

    source: str | None = Field(None, description="a model file, a robot YAML or a built-in")
    base: str | None = Field(None, description="the root body")
    up: Axis | None = Field(None, description="that body's axis, as the file has it, that is up")
    forward: Axis | None = Field(None, description="and the one that points forward")
    origin: Point | None = Field(None, description="m: where heights and velocities are measured")
    joints: list[str] | None = Field(None, description="those that the policy drives")
    wheels: list[str] | None = Field(None, description="the joints that are driven by velocity")
    feet: list[str] | None = Field(None, description="the bodies that may touch the ground")
    keyframe: str | None = Field(None, description="the file's keyframe to start from")
    pose: dict[str, float] | None = Field(None, description="rad or m")
    target: dict[str, float] | None = Field(None, description="of an action of 0, if not the pose")
    kp: PerJoint | None = Field(None, description="N m / rad")
    kd: PerJointOrZero | None = Field(None, description="N m s / rad, besides the joint's own")
    effort: PerJoint | None = Field(None, description="N m; other joints keep the file's limit")
    speed: PerJoint | None = Field(None, description="rad/s: the most that a motor reaches")
    armature: PerJointOrZero | None = Field(None, description="kg m^2")
    action_scale: PerJoint | None = Field(None, description="rad per unit; for a wheel, rad/s")
    fall_bodies: list[str] | None = Field(None, description="those that must not hit the ground")
    max_tilt: Positive | None = Field(None, description="rad from upright; more ends the episode")
    min_height: NonNegative | None = Field(None, description="m; less ends the episode")
    mesh_scale: Positive | None = Field(None, description="for meshes with no scale of their own")
    packages: dict[str, str] | None = Field(None, description="the folders of package:// paths")
    self_collision: bool | None = Field(None, description="false is faster")
    hull_vertices: HullSize | None = Field(None, description="the most that a mesh's hull keeps")
    exact: bool | None = Field(None, description="true keeps scenery, and links that overlap")
    objects: list[str] | None = Field(None, description="the file's other movable bodies to keep")
    visuals: bool | None = Field(None, description="false leaves out a URDF's visual meshes")
    drop_test: bool | None = Field(None, description="false trains a robot that fails it")
    floating: bool | None = Field(None, description="whether the base is free")
    tip: str | None = Field(None, description="the end effector: a site or a body")
