"""An imported robot: its model, and what import found in it."""

# Pydantic copies mutable defaults.
# ruff: noqa: RUF012

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product

import mujoco
import numpy as np

from gpusim.config import Point, Spec
from gpusim.config.robot import Axis, RobotSpec, Uncertainty
from gpusim.physics.model import FREE, HINGE, SLIDE
from gpusim.robots.geometry import (
    at_qpos,
    chain,
    lowest,
    moments,
    servo_lengths,
    solid_geoms,
)

GROUND = "ground"  # the name of the plane geom under every prepared robot
VISUAL = "visual/"  # how the name of a geom for a URDF's visual mesh starts
VISUAL_GROUP, COVERED_GROUP = 2, 3  # those geoms, and the collision shapes that they stand for


class RobotProperties(Spec):
    """What import found, under the keys of `RobotSpec`, with exact names in place of patterns.

    A key that doesn't apply, such as an arm's feet, is left unset.
    """

    base: str
    floating: bool = True
    objects: list[str] = []
    joints: list[str] = []
    pose: dict[str, float] = {}
    target: dict[str, float] = {}
    kp: dict[str, float] = {}
    kd: dict[str, float] = {}
    effort: dict[str, float] = {}
    speed: dict[str, float] = {}
    armature: dict[str, float] = {}
    damping: dict[str, float] = {}
    friction: dict[str, float] = {}
    encoder_offset: dict[str, float] = {}
    delay: float = 0.0
    uncertainty: Uncertainty = Uncertainty()
    action_scale: dict[str, float] = {}
    feet: list[str] = []
    wheels: list[str] = []
    fall_bodies: list[str] = []
    max_tilt: float = math.pi
    min_height: float = -math.inf
    up: Axis = "z"
    forward: Axis = "x"
    origin: Point = (0.0, 0.0, 0.0)
    gripper: list[str] = []
    workspace: tuple[Point, ...] = ()
    palm: str = ""
    fingers: list[str] = []
    cradle: Point = (0.0, 0.0, 0.0)
    object_size: float = 0.0


def driven_joints(model: mujoco.MjModel) -> np.ndarray:
    """The joint that each actuator drives, or -1 where it drives a tendon or a site."""
    on_joint = model.actuator_trntype <= int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    return np.where(on_joint, model.actuator_trnid[:, 0], -1)


def driven_names(model: mujoco.MjModel) -> list[str]:
    """For each actuator, the name of its joint, or else its own."""
    joints = enumerate(driven_joints(model))
    return [model.joint(j).name if j >= 0 else model.actuator(i).name for i, j in joints]


@dataclass(frozen=True)
class Gripper:
    """What import measured. A pair of values is for when it is closed, and when it is open."""

    arm: list[int]  # the joints before it
    servos: list[int]  # actuator ids
    joints: np.ndarray  # the one that each servo moves most
    targets: np.ndarray  # (2, servos)
    positions: np.ndarray  # (2, servos), of `joints`
    open_pose: dict[str, float]  # of all its joints
    gaps: tuple[float, float]  # m between the jaws
    leverage: np.ndarray  # (servos,): a servo's travel per metre of gap
    palm: int  # the body that carries the fingers
    jaws: tuple[list[int], list[int]]  # the bodies of the pads on each side
    point: np.ndarray  # (3,) between the pads, in the palm's frame
    axes: np.ndarray  # (3, 3) in that frame: y is the way that it closes, and z points out of it

    @property
    def fit(self) -> float:
        """The width of an object that half fills it."""
        return sum(self.gaps) / 2


@dataclass(frozen=True)
class Robot:
    """A model, with the robot in it picked out.

    Once it is prepared, the robot's joints come first, and each driven joint has one servo, in the
    joints' order. Those on tendons follow. A servo has gear 1, gain kp and bias (0, -kp, -kd), so
    its control is a position. A wheel's has gain kd and bias (0, 0, -kd), for a speed.
    """

    settings: RobotSpec
    properties: RobotProperties
    spec: mujoco.MjSpec
    model: mujoco.MjModel  # `spec`, compiled
    qpos: np.ndarray  # (nq,) the default pose; for walking, with the feet just on the ground
    changes: list[str]  # how the model differs from its file, a line for each change
    tip: int | None = None  # site id
    # By `kp`, `kd` and `armature`: the joints for which neither file nor settings gave one.
    guesses: dict[str, list[str]] = field(default_factory=dict)
    gripper: Gripper | None = None  # only a task of that kind looks for one

    @cached_property
    def config(self) -> RobotSpec:
        """The settings with the properties filled in. Loading them gives this very robot."""
        return self.settings.replace(**self.properties.model_dump(exclude_unset=True))

    @cached_property
    def base(self) -> int:
        return self.model.body(self.properties.base).id

    @cached_property
    def feet(self) -> list[int]:
        return [self.model.body(name).id for name in self.properties.feet]

    @cached_property
    def fall_bodies(self) -> list[int]:
        return [self.model.body(name).id for name in self.properties.fall_bodies]

    @cached_property
    def driven(self) -> list[str]:
        return driven_names(self.model)

    @cached_property
    def wheels(self) -> list[int]:
        """Actuator ids."""
        return [i for i, name in enumerate(self.driven) if name in self.properties.wheels]

    @cached_property
    def rolling(self) -> list[bool]:
        """For each foot, whether it is a wheel."""
        last_joints = [self.model.joint(chain(self.model, foot)[-1]) for foot in self.feet]
        return [joint.name in self.properties.wheels for joint in last_joints]

    @cached_property
    def action_scale(self) -> np.ndarray:
        return np.array([self.properties.action_scale.get(name, 1.0) for name in self.driven])

    @cached_property
    def targets(self) -> np.ndarray:
        """(nu,): what a position servo holds at an action of zero. It is zero for the others."""
        at_rest = zip(self.driven, servo_lengths(self.model, self.qpos), strict=True)
        return np.array([self.properties.target.get(name, length) for name, length in at_rest])

    @cached_property
    def target_limits(self) -> np.ndarray:
        """(2, nu): the range of each servo's joint, or of the controls of one on a tendon."""
        model, joints = self.model, self.joints
        limited = np.where(joints < 0, model.actuator_ctrllimited, model.jnt_limited[joints])
        ranges = np.where(joints < 0, model.actuator_ctrlrange.T, model.jnt_range[joints].T)
        return np.where(limited, ranges, [[-np.inf], [np.inf]])

    @cached_property
    def speed_limits(self) -> np.ndarray:
        """(nu,) in rad/s or m/s. Infinite where neither the file nor the settings give one."""
        return np.array([self.properties.speed.get(name, np.inf) for name in self.driven])

    @property
    def max_tilt(self) -> float:
        return self.properties.max_tilt

    @property
    def min_height(self) -> float:
        return self.properties.min_height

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
        return driven_joints(self.model)

    @property
    def bodies(self) -> np.ndarray:
        return np.flatnonzero(self.model.body_rootid == self.base)

    @cached_property
    def length(self) -> float:
        """Of an arm: the metres along its joints, from the first to the tip."""
        data = at_qpos(self.model, self.qpos)
        joints = chain(self.model, self.model.site_bodyid[self.tip])
        points = [*data.xanchor[joints], data.site_xpos[self.tip]]
        return round(float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum()), 3)

    @cached_property
    def tendon_joints(self) -> np.ndarray:
        """The joints that have no servo of their own, but that one moves through a tendon."""
        model = self.model
        arms = moments(model, self.qpos)[model.actuator_trnid[self.joints < 0, 0]]
        pulled = np.setdiff1d(model.dof_jntid[arms.any(axis=0)], self.joints)
        return pulled[np.isin(model.jnt_type[pulled], (HINGE, SLIDE))]

    @property
    def tendon_qpos(self) -> np.ndarray:
        return self.model.jnt_qposadr[self.tendon_joints]

    @cached_property
    def footprint(self) -> np.ndarray:
        """(points, 2): the base, and the corners of a rectangle around each foot, when standing.

        The rectangles have room for the noise in a starting pose.
        """
        model, points = self.model, [(0.0, 0.0)]
        data, room = at_qpos(model, self.qpos), 0.1 * self.qpos[2]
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
