"""From a file's model to a floating robot that stands on the ground."""

from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.model import SLIDE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import (
    Pose,
    body_names,
    chain,
    lowest,
    posed,
    robot_root,
    scalar_joints,
    solid_geoms,
)
from gpusim.robots.names import listing, match, per_joint
from gpusim.robots.pose import default_pose, neutral_pose, with_mimics
from gpusim.robots.prepare import scene
from gpusim.robots.prepare.contacts import prepare_contacts
from gpusim.robots.prepare.keyframes import restore_keyframes
from gpusim.robots.prepare.servos import add_servos, servo_properties
from gpusim.robots.robot import Robot, RobotProperties
from gpusim.robots.walking.axes import rotation
from gpusim.robots.walking.feet import hip_joints, join_shins_to_feet, make_feet
from gpusim.robots.walking.frame import centre_on_hips, turn_upright
from gpusim.robots.walking.stance import locked_legs, standing_pose
from gpusim.robots.walking.trunk import free_trunk
from gpusim.robots.walking.wheels import make_wheels


def prepare_walking(builder: RobotBuilder, original: mujoco.MjModel, root: int) -> Robot:
    spec, settings, changes = builder.spec, builder.settings, builder.changes
    objects = scene.isolate(builder, original, root, walking=True)
    base = free_trunk(builder, original, root)
    model = spec.compile()
    pose = default_pose(builder, model, original, robot_root(model))
    model, forward, up = turn_upright(builder, model, original, pose)
    rough = with_mimics(model, neutral_pose(model) | pose)
    feet = make_feet(spec, model, posed(model, rough), settings.feet, changes)
    join_shins_to_feet(spec, feet, changes)
    falls = _named_fall_bodies(spec, settings.fall_bodies or [], feet)
    _fuse_fixed_bodies(spec, feet + falls, changes)

    model = spec.compile()
    foot_ids = [model.body(name).id for name in feet]
    moved = centre_on_hips(builder, model, foot_ids, rotation(forward, up))
    wheels = make_wheels(builder, model, posed(model, rough), foot_ids)
    if wheels or moved[0].any():
        model = spec.compile()
    pose = _stance(builder, model, foot_ids, wheels, pose)
    data = posed(model, pose)
    qpos = data.qpos.copy()
    qpos[2] = -lowest(model, data, solid_geoms(model))
    hips = data.xanchor[hip_joints(model, foot_ids), 2].mean() + qpos[2]
    sizing = _LegSizing(model.body(base).subtreemass[0] * 9.81 / len(feet), max(hips, 0.02))
    servos = add_servos(builder, original, model, sizing, wheels)
    prepare_contacts(builder, qpos, feet)
    restore_keyframes(spec, original, servos, moved)

    model = spec.compile()
    properties = RobotProperties(
        base=base,
        feet=feet,
        wheels=list(wheels),
        pose={name: pose[name] for name in scalar_joints(model) if name not in wheels},
        fall_bodies=_trunk(model, foot_ids) if settings.fall_bodies is None else falls,
        max_tilt=settings.max_tilt or 1.0,
        min_height=_min_height(settings, qpos[2], hips),
        objects=objects,
        forward=forward,
        up=up,
        origin=tuple(moved[0].tolist()),
        **servo_properties(builder, original, servos, pose),
    )
    return builder.build(properties, model, qpos)


def _stance(
    builder: RobotBuilder,
    model: mujoco.MjModel,
    feet: list[int],
    wheels: dict[str, float],
    pose: Pose,
) -> Pose:
    """`pose`, which is from the settings and the keyframe, filled in."""
    joints = scalar_joints(model)
    given = per_joint("pose", builder.settings.pose, joints)
    locked = locked_legs(model, feet, wheels, pose)
    if locked and pose.keys() >= set(locked) and not given.keys() & set(locked):
        pose = {name: value for name, value in pose.items() if name not in locked}
        builder.changes.append(
            "bent the knees, which the keyframe has straight; `pose` sets others"
        )
    if not pose.keys() >= set(joints) - wheels.keys():
        pose = standing_pose(model, feet, wheels) | pose
    return with_mimics(model, pose | dict.fromkeys(wheels, 0.0))


def _min_height(settings: RobotSpec, standing: float, hips: float) -> float:
    if settings.min_height is None:
        return max(round(float(standing - 0.5 * hips), 3), 0.0)
    if settings.min_height and settings.min_height >= standing:
        raise GpusimError(
            f"`min_height` must be below the standing height, {standing:.3f} m. Both are measured"
            " at `origin`, which is the middle of the hips unless you set it."
        )
    return settings.min_height


def _named_fall_bodies(spec: mujoco.MjSpec, patterns: list[str], feet: list[str]) -> list[str]:
    names = [body.name for body in spec.bodies[1:]]
    falls = [names[i] for i in match("body in fall_bodies", patterns, names)]
    if both := [name for name in falls if name in feet]:
        raise GpusimError(f"{both[0]} is a foot, so it can't be in `fall_bodies`.")
    return falls


def _fuse_fixed_bodies(spec: mujoco.MjSpec, keep: list[str], changes: list[str]) -> None:
    """Each leaves a site of its name, so that tasks can still read an IMU's or a camera's link."""
    for name in keep:
        spec.body(name).fuse = False
    base = spec.joints[0].parent
    own = [body.name for body in base.find_all("body")]
    for body in spec.bodies[1:]:
        if body.name not in own:
            body.fuse = False
    free = [name for name in own if not spec.body(name).joints and spec.site(name) is None]
    for name in free:
        site = spec.body(name).add_site(name=name, group=5)
        set_pose(site)
    spec.fuse_static()
    left = {body.name for body in spec.bodies}
    for name in left.intersection(free):
        spec.delete(spec.site(name))
    if fused := [name for name in own if name not in left]:
        names = listing(fused, most=3)
        changes.append(f"merged fixed links into their parents, with their mass: {names}")


def _trunk(model: mujoco.MjModel, feet: list[int]) -> list[str]:
    """What can collide of the base, and of the heaviest link that is not part of a leg."""
    names = body_names(model)
    legs = {model.jnt_bodyid[joint] for foot in feet for joint in chain(model, foot)}
    mass = np.bincount(
        model.body_weldid, model.body_mass * np.array([bool(name) for name in names])
    )
    mass[[0, *legs]] = -1
    links = (model.jnt_bodyid[0], mass.argmax())
    bodies = np.unique(model.geom_bodyid[solid_geoms(model)])
    return [names[body] for body in bodies if model.body_weldid[body] in links]


@dataclass(frozen=True)
class _LegSizing:
    """The constants give gains near those that people train with."""

    weight: float  # N on each foot
    height: float  # m, of the hips

    def _unit(self, joint: Any) -> float:
        """What stands in for a radian."""
        return self.height if joint.type[0] == SLIDE else 1.0

    def kp(self, joint: Any, effort: float) -> float:
        unit = self._unit(joint)
        return min(3 * self.weight * self.height / unit**2, 2 * effort / unit)

    def kd(self, joint: Any, kp: float, armature: float) -> float:
        return 0.036 * kp * self.height**0.5

    def action_scale(self, joint: Any, kp: float, effort: float) -> float:
        return min(0.25 * self._unit(joint), effort / kp)
