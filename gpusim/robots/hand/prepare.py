"""The second step of import, for a hand: palm up, with its fingers around a place for an object."""

import math
from dataclasses import replace

import mujoco
import numpy as np

from gpusim.config import Point
from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import Pose, at_pose, lowest, place, scalar_joints, solid_geoms
from gpusim.robots.hand.fingers import Hand, closing, facing, find_hand, open_pose, unit
from gpusim.robots.hand.hold import DENSITY
from gpusim.robots.names import listing, per_joint
from gpusim.robots.pose import default_pose, mimics, with_mimics
from gpusim.robots.prepare.arm import prepare_arm
from gpusim.robots.prepare.ground import floors
from gpusim.robots.robot import Robot
from gpusim.robots.walking.axes import vector

CRADLE = "cradle"  # the name of the site on which an object rests
_SAG = 0.05  # rad, with that cube on a fingertip
_TILT = 0.2  # rad that the fingers are lowered by, so that an object slides towards them
_SIZE = 0.5  # of a finger's length: the side of a cube that fits
_ROOM = 0.08  # of that side, between the cube and the hand
_UP = np.array([0.0, 0.0, 1.0])
_STEPS = 12  # in which a finger closes


def prepare_hand(builder: RobotBuilder, model: mujoco.MjModel, root: int) -> Robot:
    """It is an arm, once it has been turned and given a pose. Its tip is the cradle."""
    asked, spec = builder.settings, builder.spec
    hand = find_hand(model, root, asked)
    opened = at_pose(model, open_pose(model))
    length = np.median(np.linalg.norm(hand.tips(model, opened) - hand.knuckles(opened), axis=1))
    size = asked.object_size or round(_SIZE * float(length), 3)
    kp = 9.81 * DENSITY * size**3 * length / _SAG
    _add_rotors(builder, model, root, kp)
    up = _turn_palm_up(builder, model, hand)
    model = spec.compile()
    if asked.keyframe is None:  # a hand's `home` is flat
        builder.keyframe = None
    given = default_pose(builder, model, model, root)
    pose, cradle = _cradle(spec, model, hand, given, size, asked)
    palm = spec.body(model.body(hand.palm).name)
    set_pose(spec.site(CRADLE) or palm.add_site(name=CRADLE, group=4), cradle)

    builder.settings = asked.replace(
        pose={name: pose[name] for name in scalar_joints(model, root)},
        objects=asked.objects or [],
        floating=False,
        tip=CRADLE,
    )
    robot = prepare_arm(builder, spec.compile(), root, least_kp=kp)
    fingers = [model.body(body).name for body in hand.fingers]
    found = {"palm": palm.name, "fingers": fingers, "up": up, "cradle": cradle, "object_size": size}
    return replace(robot, settings=asked, properties=robot.properties.model_copy(update=found))


def _add_rotors(builder: RobotBuilder, model: mujoco.MjModel, root: int, kp: float) -> None:
    """A geared motor has far more inertia than its finger. Without it, the solver sees servos and
    dampers accelerate the finger a hundred times too fast, and contacts shoot the object away."""
    given = per_joint("armature", builder.settings.armature, names := scalar_joints(model, root))
    bare = [name for name in names if not model.joint(name).armature[0] and name not in given]
    for joint in map(builder.spec.joint, bare):
        least = model.joint(joint.name).damping[0] * 0.01  # s: the task's time step
        joint.armature = float(f"{max(kp / 2500, least):.2g}")
    if bare:
        builder.guesses["armature"] = bare
        builder.changes.append(f"gave {listing(bare, most=3)} the inertia of a motor: `armature`")


def _turn_palm_up(builder: RobotBuilder, model: mujoco.MjModel, hand: Hand) -> Point:
    """With the fingers along x, and well above the floor. Returns the base's upward axis."""
    root, data = model.body_rootid[hand.palm], at_pose(model, open_pose(model))
    base, axes = builder.spec.body(model.body(root).name), data.xmat[root].reshape(3, 3)
    normal, along = facing(model, hand)
    if builder.settings.up:
        up = _point(vector(builder.settings.up))
    elif normal.any():
        up = _point((normal if along is None else unit(normal - _TILT * along)) @ axes)
    else:
        raise GpusimError(f"can't tell which way {base.name} faces. Set `up` to that axis of it.")
    z = unit(np.array(up))
    ahead = [*([] if along is None else [along @ axes]), *np.eye(3)]
    y = unit(next(left for left in np.cross(z, ahead) if np.linalg.norm(left) > 0.5))
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, np.r_[np.cross(y, z), y, z])

    geoms = solid_geoms(model, np.flatnonzero(model.body_rootid == root))
    below = data.xpos[root] @ axes @ z - lowest(model, data, geoms, axes @ z)
    reach = np.linalg.norm(hand.tips(model, data) - hand.knuckles(data), axis=1).max()
    floor = max(data.geom_xpos[floors(model), 2], default=0.0)
    base.set_frame(builder.spec.worldbody.add_frame())
    set_pose(base, [*data.xpos[root, :2], round(floor + below + 1.5 * reach, 2)], quat)
    builder.changes.append(f"raised {base.name} and turned it palm up; `up` sets another axis")
    return up


def _cradle(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    hand: Hand,
    given: Pose,
    size: float,
    asked: RobotSpec,
) -> tuple[Pose, Point]:
    """The pose, and in the palm's frame the point beneath the object.

    The object is set on the open hand. The joints that aren't given then close in turns, each
    until it would touch the object or another link, as in GraspIt's auto-grasp.
    """
    pose, goal = with_mimics(model, open_pose(model) | given), closing(model, hand, 1.0)
    start, closed = at_pose(model, pose), at_pose(model, goal)
    origin, axes = start.xpos[hand.palm], start.xmat[hand.palm].reshape(3, 3)
    probe, cradle = _SpinningCube(spec, size), asked.cradle
    if cradle is None:
        point = np.r_[hand.knuckles(closed), hand.tips(model, closed)].mean(axis=0)
        point[2] = hand.knuckles(start)[:, 2].min()
        while any(probe.body in pair for pair in probe.contacts(pose, point)):
            point[2] += _ROOM * size / 2
        cradle = _point((point + _ROOM * size * _UP - origin) @ axes)
    point = origin + axes @ cradle

    allowed = probe.contacts(pose, point)
    followers = {model.joint(joint).name for joint in mimics(model)}
    steps = {name: (goal[name] - pose[name]) / _STEPS for name in goal}
    moving = [name for name in steps if steps[name] and name not in {*given, *followers}]
    for name in moving * _STEPS:
        moved = with_mimics(model, pose | {name: pose[name] + steps[name]})
        if probe.contacts(moved, point) <= allowed:
            pose = moved
    return pose | {name: math.trunc(pose[name] * 1e4) / 1e4 for name in moving}, cradle


class _SpinningCube:
    """The hand, and the cylinder that a cube sweeps as it spins."""

    def __init__(self, hand: mujoco.MjSpec, size: float) -> None:
        spec, self._half = hand.copy(), size / 2
        body = spec.worldbody.add_body()
        body.add_freejoint()
        geom = body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, contype=-1, conaffinity=-1)
        geom.size, geom.density = [size * (math.sqrt(0.5) + _ROOM), self._half, 0], 1000
        set_pose(geom)
        self._model = model = spec.compile()
        self._data, self.body = mujoco.MjData(model), body.id
        own = model.body_rootid[model.geom_bodyid]
        others = ~np.isin(
            own, [self.body, np.bincount(model.body_rootid[model.jnt_bodyid]).argmax()]
        )
        model.geom_contype[others] = model.geom_conaffinity[others] = 0

    def contacts(self, pose: Pose, bottom: np.ndarray) -> set[frozenset[int]]:
        """The pairs of bodies that touch."""
        model, data = self._model, self._data
        for name, value in pose.items():
            data.joint(name).qpos = value
        data.qpos[-7:-4] = bottom + self._half * _UP
        place(model, data)
        mujoco.mj_collision(model, data)
        return set(map(frozenset, model.geom_bodyid[data.contact.geom].tolist()))


def _point(values: np.ndarray) -> Point:
    x, y, z = (round(float(value), 4) + 0.0 for value in values)
    return x, y, z
