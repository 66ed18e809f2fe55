"""A robot's model, and the settings that describe one."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Literal

import mujoco
import numpy as np

from gpusim.config import NonNegative, Positive
from gpusim.physics.model import FREE
from gpusim.robots.geometry import at_pose, joint_positions, lowest, solid_geoms

GROUND = "ground"  # the name of the plane geom under every prepared robot
VISUAL = "visual/"  # how the name of a geom for a URDF's visual mesh starts
VISUAL_GROUP, COVERED_GROUP = 2, 3  # those geoms, and the collision shapes that they stand for

Vector = tuple[float, float, float]
Axis = Literal["x", "-x", "y", "-y", "z", "-z"] | Vector


@dataclass
class RobotConfig:
    """What `robot.yaml` holds. A key that is None is worked out from the model.

    Names are exact names or regular expressions. A dict sets a value per joint.
    """

    source: str | None = None  # a built-in name, a model file, a robot YAML, or menagerie:NAME
    base: str | None = None  # the root body, where a scene holds several robots
    joints: list[str] | None = None  # those that the policy drives; the others are passive
    feet: list[str] | None = None  # bodies
    pose: dict[str, float] | None = None  # standing joint positions (rad or m)
    kp: Positive | dict[str, Positive] | None = None  # N m / rad
    kd: NonNegative | dict[str, NonNegative] | None = None  # N m s / rad
    effort: Positive | dict[str, Positive] | None = None  # N m that a servo can exert
    armature: NonNegative | dict[str, NonNegative] | None = None  # kg m^2 of rotor inertia
    action_scale: Positive | dict[str, Positive] | None = None  # rad per unit of action
    fall_bodies: list[str] | None = None  # a contact on one of these ends the episode
    max_tilt: Positive | None = None  # rad from upright; more ends the episode
    min_height: NonNegative | None = None  # m of base height; less ends the episode
    mesh_scale: Positive | None = None  # for meshes with no scale of their own
    packages: dict[str, str] | None = None  # the folder of each package in package:// paths
    self_collision: bool | None = None
    exact: bool | None = None  # true: simplify nothing, though that may need a slower backend
    objects: list[str] | None = None  # the file's other movable bodies to keep
    floating: bool | None = None  # whether the base is free, in a task that doesn't walk
    tip: str | None = None  # an arm's end effector: a site or a body
    wheels: list[str] | None = None  # joints, to be driven by velocity
    # The base's frame, given in the frame that its body has in the file.
    up: Axis | None = None
    forward: Axis | None = None
    origin: Vector | None = None  # m
    visuals: bool | None = None  # false leaves out a URDF's visual meshes
    version: Literal[1, 2] | None = None  # 1 imports as gpusim 0.1.0 did


@dataclass(frozen=True)
class Visual:
    """A URDF's visual mesh, which waits at a site until the robot is prepared."""

    site: str
    path: Path
    scale: np.ndarray
    rgba: np.ndarray
    covers: list[str]  # its link's collision geoms


@dataclass
class Draft:
    """A robot between the two steps of import. Preparing it edits `spec`, and adds to `changes`."""

    config: RobotConfig
    spec: mujoco.MjSpec
    changes: list[str]
    is_urdf: bool  # or a built-in, which gets the same contacts
    mesh_files: dict[str, str] = field(default_factory=dict)  # as written, by the mesh's name
    visuals: list[Visual] = field(default_factory=list)


@dataclass(frozen=True)
class Robot:
    """A model, with the robot in it picked out.

    Once it is prepared, the robot's joints come first, and each driven joint has one servo, in the
    joints' order. A servo has gear 1, gain kp and bias (0, -kp, -kd), so its control is a joint
    position. A wheel's has gain kd and bias (0, 0, -kd), so its control is a speed.
    """

    config: RobotConfig  # with every key filled in: loading it again gives the same robot
    spec: mujoco.MjSpec
    model: mujoco.MjModel  # `spec`, compiled
    base: int  # body id
    qpos: np.ndarray  # (nq,) the default pose; for walking, with the feet just on the ground
    action_scale: np.ndarray  # (nu,)
    changes: list[str]  # how the model differs from its file, a line for each change
    tip: int | None = None  # site id
    feet: list[int] = field(default_factory=list)  # body ids
    rolling: list[bool] = field(default_factory=list)  # for each foot, whether it is a wheel
    wheels: list[int] = field(default_factory=list)  # actuator ids
    fall_bodies: list[int] = field(default_factory=list)
    max_tilt: float = math.pi
    min_height: float = -math.inf

    @property
    def base_joint(self) -> int | None:
        """The base's free joint, unless the base is fixed."""
        joint = int(self.model.body_jntadr[self.base])
        return joint if joint >= 0 and self.model.jnt_type[joint] == FREE else None

    @property
    def floating(self) -> bool:
        return self.base_joint is not None

    @property
    def joints(self) -> np.ndarray:
        """The joint that each actuator drives, or -1 where it drives a tendon or a site."""
        on_joint = self.model.actuator_trntype <= int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
        return np.where(on_joint, self.model.actuator_trnid[:, 0], -1)

    @property
    def bodies(self) -> np.ndarray:
        return np.flatnonzero(self.model.body_rootid == self.base)

    @cached_property
    def footprint(self) -> np.ndarray:
        """(points, 2): the base, and the corners of a rectangle around each foot, when standing.

        The rectangles have room for the noise in a starting pose.
        """
        model, points = self.model, [(0.0, 0.0)]
        data, room = at_pose(model, joint_positions(model, self.qpos)), 0.1 * self.qpos[2]
        for foot in self.feet:
            geoms = solid_geoms(model, [foot])
            x, y = (
                (lowest(model, data, geoms, axis) - room, room - lowest(model, data, geoms, -axis))
                for axis in np.eye(3)[:2]
            )
            points += product(x, y)
        return np.array(points)

    @property
    def objects(self) -> list[int]:
        """The root bodies of the other things that move."""
        return sorted(set(self.model.body_rootid[self.model.jnt_bodyid].tolist()) - {self.base})
