"""From a file's model to a floating robot that stands on the ground."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.model import SLIDE
from gpusim.robots import scene
from gpusim.robots.contacts import simplify_contacts
from gpusim.robots.geometry import body_names, chain, lowest, posed, scalar_joints, solid_geoms
from gpusim.robots.names import listing, match
from gpusim.robots.pose import default_pose, neutral_pose
from gpusim.robots.robot import Draft, Robot
from gpusim.robots.servos import as_settings, file_servos, install, tune
from gpusim.robots.walking.feet import make_feet
from gpusim.robots.walking.stance import standing_pose


def prepare_walking(draft: Draft, original: mujoco.MjModel, root: int) -> Robot:
    spec, config, changes = draft.spec, draft.config, draft.changes
    check_upright(original, root)
    objects = scene.isolate(draft, original, root, walking=True)
    scene.float_base(spec, spec.body(original.body(root).name), changes)

    model = spec.compile()
    joints = scalar_joints(model)
    pose = default_pose(model, original, config, model.jnt_bodyid[0])
    feet = make_feet(spec, model, posed(model, neutral_pose(model) | pose), config.feet, changes)
    names = [body.name if body.name != "world" else "" for body in spec.bodies]
    falls = [names[i] for i in match("body in fall_bodies", config.fall_bodies or [], names)]
    if both := [name for name in falls if name in feet]:
        raise GpusimError(f"{both[0]} is a foot, so it can't be in `fall_bodies`.")
    _fuse_fixed_bodies(spec, feet + falls, changes)

    model = spec.compile()
    base, foot_ids = int(model.jnt_bodyid[0]), [model.body(name).id for name in feet]
    if not pose.keys() >= set(joints):
        pose = standing_pose(model, foot_ids) | pose
    data = posed(model, pose)
    qpos = data.qpos.copy()
    qpos[2] = -lowest(model, data, solid_geoms(model))
    hips = np.mean([data.xanchor[chain(model, foot)[0], 2] for foot in foot_ids]) + qpos[2]
    found = file_servos(model, config.joints, changes)
    sizing = _LegSizing(model.body_subtreemass[base] * 9.81 / len(feet), max(hips, 0.02))
    servos = tune(model, found, config, sizing)
    install(spec, found, servos, changes)
    simplify_contacts(draft, qpos, feet)
    scene.restore_keyframes(spec, original)

    model = spec.compile()
    if config.fall_bodies is None:
        falls = _trunk(model, foot_ids)
    max_tilt = config.max_tilt or 1.0
    min_height = config.min_height
    if min_height is None:
        min_height = max(round(float(qpos[2] - 0.5 * hips), 3), 0.0)
    elif min_height and min_height >= qpos[2]:
        raise GpusimError(f"`min_height` must be below the standing height, {qpos[2]:.3f} m.")
    filled = replace(
        scene.with_defaults(config),
        base=model.body(base).name,
        feet=feet,
        pose={name: pose[name] for name in joints},
        fall_bodies=falls,
        max_tilt=max_tilt,
        min_height=min_height,
        objects=objects,
        **as_settings(servos),
    )
    return Robot(
        config=filled,
        spec=spec,
        model=model,
        base=base,
        feet=foot_ids,
        rolling=[False] * len(feet),
        fall_bodies=[model.body(name).id for name in falls],
        qpos=qpos,
        action_scale=np.array([servo.action_scale for servo in servos.values()]),
        max_tilt=max_tilt,
        min_height=min_height,
        changes=changes,
    )


def check_upright(model: mujoco.MjModel, base: int) -> None:
    _, x, y, _ = model.body_quat[base]
    if 1 - 2 * (x * x + y * y) < 0.8:
        raise GpusimError(
            f"the z axis of the base, {model.body(base).name}, doesn't point up, and tasks measure"
            " tilt from it. Put that body inside one that is not rotated."
        )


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
        scene.set_pose(site, np.zeros(3), np.array([1.0, 0, 0, 0]))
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
