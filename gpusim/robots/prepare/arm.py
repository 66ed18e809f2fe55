"""The second step of import, for tasks that don't walk: the base stays as the file has it."""

from itertools import product
from typing import Any

import mujoco
import numpy as np

from gpusim.physics.model import FREE, SLIDE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import (
    Pose,
    at_pose,
    chain,
    lowest,
    robot_root,
    scalar_joints,
    solid_geoms,
    travel,
)
from gpusim.robots.names import match, unused
from gpusim.robots.pose import default_pose, neutral_pose, with_mimics
from gpusim.robots.prepare import scene
from gpusim.robots.prepare.contacts import prepare_contacts
from gpusim.robots.prepare.ground import floors
from gpusim.robots.prepare.keyframes import restore_keyframes
from gpusim.robots.prepare.servos import add_servos, servo_properties
from gpusim.robots.robot import GROUND, VISUAL, Robot, RobotProperties

_SAG = 0.05  # rad, under the most weight that a joint can come to bear
_SLIDE_UNIT = 0.2  # m that count as a radian
_FREQUENCY = 20.0  # rad/s, the least at which a servo rings


def prepare_arm(
    builder: RobotBuilder, original: mujoco.MjModel, root: int, least_kp: float = 0.0
) -> Robot:
    spec, settings, changes = builder.spec, builder.settings, builder.changes
    base = spec.body(original.body(root).name)
    objects = scene.isolate(builder, original, root, walking=False)
    _mount(spec, base, settings.floating, changes)
    model = spec.compile()
    if builder.is_urdf:
        _exclude_first_links(spec, model)
    tip = _make_tip(spec, model, settings.tip)

    model = spec.compile()
    pose = _clear_of_limits(model) | default_pose(builder, model, original, robot_root(model))
    pose = with_mimics(model, pose)
    data = at_pose(model, pose)
    if not floors(original):
        _lower_ground(spec, model, data)
    servos = add_servos(builder, original, model, _ArmSizing(model, data, least_kp), wheels={})
    prepare_contacts(builder, data.qpos, feet=[])
    restore_keyframes(spec, original, servos)

    model = spec.compile()
    properties = RobotProperties(
        base=base.name,
        pose={name: float(pose[name]) for name in scalar_joints(model)},
        objects=objects,
        floating=bool(model.jnt_type[0] == FREE),
        **servo_properties(builder, original, servos, pose),
    )
    return builder.build(properties, model, data.qpos.copy(), model.site(tip).id)


def _mount(
    spec: mujoco.MjSpec, base: mujoco.MjsBody, floating: bool | None, changes: list[str]
) -> None:
    free = [joint for joint in base.joints if joint.type == mujoco.mjtJoint.mjJNT_FREE]
    if floating:
        scene.float_base(spec, base, changes)
    elif floating is False and free:
        spec.delete(free[0])
        changes.append(f"fixed {base.name} to the world")


def _exclude_first_links(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Neighbouring links never collide, but MuJoCo makes an exception for one that is fixed."""
    own = np.unique(model.geom_bodyid[model.body_rootid[model.geom_bodyid] == robot_root(model)])
    weld = model.body_weldid
    fixed = [body for body in own if not weld[body]]
    first = [body for body in own if weld[body] and not weld[model.body_parentid[weld[body]]]]
    for a, b in product(fixed, first):
        spec.add_exclude(bodyname1=model.body(a).name, bodyname2=model.body(b).name)


def _clear_of_limits(model: mujoco.MjModel) -> Pose:
    """The file's zero pose, but in mid-range for a joint that it leaves at or near a limit."""
    pose = neutral_pose(model)
    for name, value in pose.items():
        joint = model.joint(name)
        if np.abs(joint.range - value).min() < 0.1 * travel(joint) < np.inf:
            pose[name] = round(float(joint.range.mean()), 3)
    return pose


def _lower_ground(spec: mujoco.MjSpec, model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """A file with no floor may hang its robot below the origin."""
    geoms = solid_geoms(model)
    if len(geoms) and (depth := lowest(model, data, geoms)) < 0:
        spec.geom(GROUND).pos[2] = round(depth - 0.05, 2)


def _make_tip(spec: mujoco.MjSpec, model: mujoco.MjModel, name: str | None) -> str:
    """The name of the end effector's site, which is added where the file has none."""
    sites = [site.name for site in spec.sites]
    bodies = [body.name for body in spec.bodies]
    if name is None:
        body, pos, name = _far_end(model)
        if name:
            return name
    else:
        names = sites + bodies
        name = names[match("site or body in tip", [name], names)[0]]
        if name in sites:
            return name
        body, pos = bodies.index(name), np.zeros(3)
    site = spec.bodies[body].add_site(name=unused("tip", set(sites)), group=4)
    set_pose(site, pos)
    return str(site.name)


def _far_end(model: mujoco.MjModel) -> tuple[int, np.ndarray, str]:
    """The end of the last link before any fingers: its body, a place in that, and any site there.

    A named site counts first, then a fixed link with no shape (a tool frame), then the shapes.
    """
    own = np.flatnonzero(model.body_rootid == robot_root(model))
    paths = {int(body): chain(model, body) for body in own}
    longest = max(map(len, paths.values()))
    ends = [path for path in paths.values() if len(path) == longest]
    shared = [joint for joint in ends[0] if all(joint in path for path in ends)] or ends[0]
    link = [body for body, path in paths.items() if path == shared]
    data = at_pose(model, {})

    def farthest(points: np.ndarray) -> int:
        return int(np.linalg.norm(points - data.xanchor[shared[-1]], axis=1).argmax())

    names = {s: model.site(s).name for s in range(model.nsite) if model.site_bodyid[s] in link}
    sites = [site for site, name in names.items() if name and not name.startswith(VISUAL)]
    if sites:
        site = model.site(sites[farthest(data.site_xpos[sites])])
        return int(site.bodyid[0]), site.pos, site.name
    frames = [body for body in link[1:] if not model.body_geomnum[body]]
    geoms = solid_geoms(model, link)
    if frames or not len(geoms):
        bodies = frames or link
        return bodies[farthest(data.xpos[bodies])], np.zeros(3), ""
    # The middles of the faces of each shape's bounding box.
    centre, half = model.geom_aabb[geoms, None, :3], model.geom_aabb[geoms, None, 3:]
    faces = centre + half * np.r_[np.eye(3), -np.eye(3)]
    points = data.geom_xpos[geoms, None] + faces @ data.geom_xmat[geoms].reshape(-1, 3, 3).mT
    index = farthest(points.reshape(-1, 3))
    body = int(model.geom_bodyid[geoms[index // 6]])
    offset = points.reshape(-1, 3)[index] - data.xpos[body]
    return body, offset @ data.xmat[body].reshape(3, 3), ""


class _ArmSizing:
    """Critically damped servos, each sized by what its own joint carries."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, least_kp: float) -> None:
        self._model, self._least_kp = model, least_kp
        # How far each joint and each body's mass is from the first joint, at full stretch.
        self._to_joint, self._to_mass = np.zeros(model.njnt), np.zeros(model.nbody)
        self._moves = np.zeros((model.njnt, model.nbody), bool)
        for body in range(model.nbody):
            if joints := chain(model, body):
                points = np.r_[data.xanchor[joints], data.xipos[[body]]]
                along = np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()
                self._to_joint[joints[1:]], self._to_mass[body] = along[:-1], along[-1]
                self._moves[joints, body] = True

    def _carried(self, joint: Any) -> tuple[float, float]:
        """The most load (N m, or N) and inertia that the joint sees."""
        moved = self._moves[joint.id]
        mass, own = self._model.body_mass[moved], self._model.body_inertia[moved].max(axis=1)
        if joint.type[0] == SLIDE:
            return 9.81 * mass.sum() + joint.frictionloss[0], mass.sum()
        lever = self._to_mass[moved] - self._to_joint[joint.id]
        return 9.81 * mass @ lever + joint.frictionloss[0], mass @ lever**2 + own.sum()

    def kp(self, joint: Any, effort: float) -> float:
        load, inertia = self._carried(joint)
        sag = _SAG * (_SLIDE_UNIT if joint.type[0] == SLIDE else 1.0)
        return max(load / sag, (inertia + joint.armature[0]) * _FREQUENCY**2, self._least_kp)

    def kd(self, joint: Any, kp: float, armature: float) -> float:
        return 2 * (kp * (self._carried(joint)[1] + armature)) ** 0.5

    def action_scale(self, joint: Any, kp: float, effort: float) -> float:
        return 0.5 * (_SLIDE_UNIT if joint.type[0] == SLIDE else 1.0)
