"""From a file's model to a floating robot that stands on the ground."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.model import SLIDE
from gpusim.robots import scene
from gpusim.robots.contacts import simplify_contacts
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
from gpusim.robots.robot import Draft, Robot, RobotConfig
from gpusim.robots.servos import as_settings, file_servos, install, tune
from gpusim.robots.walking.axes import rotation
from gpusim.robots.walking.feet import hip_joints, make_feet
from gpusim.robots.walking.frame import centre_on_hips, turn_upright
from gpusim.robots.walking.stance import locked_legs, standing_pose
from gpusim.robots.walking.trunk import free_trunk
from gpusim.robots.walking.wheels import make_wheels


def prepare_walking(draft: Draft, original: mujoco.MjModel, root: int) -> Robot:
    spec, config, changes = draft.spec, draft.config, draft.changes
    objects = scene.isolate(draft, original, root, walking=True)
    base = free_trunk(draft, original, root)
    model = spec.compile()
    pose = default_pose(model, original, config, robot_root(model))
    model, forward, up = turn_upright(draft, model, original, pose)
    rough = with_mimics(model, neutral_pose(model) | pose)
    feet = make_feet(spec, model, posed(model, rough), config.feet, changes)
    falls = _named_fall_bodies(spec, config.fall_bodies or [], feet)
    _fuse_fixed_bodies(spec, feet + falls, changes)

    model = spec.compile()
    foot_ids = [model.body(name).id for name in feet]
    moved = centre_on_hips(draft, model, foot_ids, rotation(forward, up))
    wheels = make_wheels(draft, model, posed(model, rough), foot_ids)
    if wheels or moved[0].any():
        model = spec.compile()
    pose = _stance(draft, model, foot_ids, wheels, pose)
    data = posed(model, pose)
    qpos = data.qpos.copy()
    qpos[2] = -lowest(model, data, solid_geoms(model))
    hips = data.xanchor[hip_joints(model, foot_ids), 2].mean() + qpos[2]
    found = file_servos(model, config.joints, changes, first_only=config.version == 1)
    sizing = _LegSizing(model.body(base).subtreemass[0] * 9.81 / len(feet), max(hips, 0.02))
    servos = tune(model, found, config, sizing, wheels)
    install(spec, found, servos, changes)
    simplify_contacts(draft, qpos, feet)
    scene.restore_keyframes(spec, original, moved)

    model = spec.compile()
    if config.fall_bodies is None:
        falls = _trunk(model, foot_ids)
    max_tilt, min_height = config.max_tilt or 1.0, _min_height(config, qpos[2], hips)
    filled = replace(
        config,
        base=base,
        feet=feet,
        wheels=list(wheels),
        pose={name: pose[name] for name in scalar_joints(model) if name not in wheels},
        fall_bodies=falls,
        max_tilt=max_tilt,
        min_height=min_height,
        objects=objects,
        forward=forward,
        up=up,
        origin=tuple(moved[0].tolist()),
        **as_settings(servos),
    )
    return Robot(
        config=filled,
        spec=spec,
        model=model,
        base=model.body(base).id,
        feet=foot_ids,
        rolling=[model.joint(chain(model, foot)[-1]).name in wheels for foot in foot_ids],
        wheels=[i for i, name in enumerate(servos) if name in wheels],
        fall_bodies=[model.body(name).id for name in falls],
        qpos=qpos,
        action_scale=np.array([servo.action_scale for servo in servos.values()]),
        max_tilt=max_tilt,
        min_height=min_height,
        changes=changes,
    )


def _stance(
    draft: Draft, model: mujoco.MjModel, feet: list[int], wheels: dict[str, float], pose: Pose
) -> Pose:
    """`pose`, which is from the settings and the keyframe, filled in."""
    joints = scalar_joints(model)
    given = per_joint("pose", draft.config.pose, joints)
    locked = locked_legs(model, feet, wheels, pose)
    if locked and pose.keys() >= set(locked) and not given.keys() & set(locked):
        pose = {name: value for name, value in pose.items() if name not in locked}
        draft.changes.append("bent the knees, which the keyframe has straight; `pose` sets others")
    if not pose.keys() >= set(joints) - wheels.keys():
        pose = standing_pose(model, feet, wheels) | pose
    pose = pose | dict.fromkeys(wheels, 0.0)
    return pose if draft.config.version == 1 else with_mimics(model, pose)


def _min_height(config: RobotConfig, standing: float, hips: float) -> float:
    if config.min_height is None:
        return max(round(float(standing - 0.5 * hips), 3), 0.0)
    if config.min_height and config.min_height >= standing:
        raise GpusimError(
            f"`min_height` must be below the standing height, {standing:.3f} m. Both are measured"
            " at `origin`, which is the middle of the hips unless you set it."
        )
    return config.min_height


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
        set_pose(site, np.zeros(3), np.array([1.0, 0, 0, 0]))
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
