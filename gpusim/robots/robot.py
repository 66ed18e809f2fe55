"""A robot that is ready to train, and the settings that describe one."""

from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.config import NonNegative, Positive

GROUND = "ground"  # the name of the plane geom that every robot stands on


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


@dataclass(frozen=True)
class Robot:
    """The model has a floating base as its first joint, the ground, and position servos alone.

    Each servo has gear 1, gain kp and bias (0, -kp, -kd), so its control is a joint position.
    The servos are in the order of their joints.
    """

    config: RobotConfig  # with every key filled in: loading it again gives the same robot
    spec: mujoco.MjSpec
    model: mujoco.MjModel  # `spec`, compiled
    base: int  # body ids
    feet: list[int]
    fall_bodies: list[int]
    qpos: np.ndarray  # (nq,) standing, with the feet just on the ground
    action_scale: np.ndarray  # (nu,)
    max_tilt: float
    min_height: float
    changes: list[str]  # how the model differs from its file, a line for each change
