"""From whatever a file holds to one robot, the ground, and the objects that a task keeps."""

from dataclasses import replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision import PLANE
from gpusim.physics.model import FREE
from gpusim.robots.geometry import at_pose, joint_positions
from gpusim.robots.names import listing, match, unused
from gpusim.robots.robot import GROUND, Draft, RobotConfig

SURFACE = ("condim", "friction", "solref", "solimp", "margin", "gap", "priority", "adhesion")

_CONTENTS = ("body", "joint", "geom", "site", "camera", "light", "frame")
_REFERRERS = ("pairs", "excludes", "equalities", "tendons", "actuators")


def name_elements(spec: mujoco.MjSpec) -> None:
    """Settings pick bodies and joints by name, so each needs one."""
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints)):
        taken = {element.name for element in elements}
        for i, element in enumerate(elements):
            if not element.name:
                element.name = unused(f"{kind}{i}", taken)


def find_base(model: mujoco.MjModel, name: str | None) -> int:
    """The root of the tree that holds the body `name`, or else of the one with the most joints."""
    roots = model.body_rootid[model.jnt_bodyid[model.jnt_type != FREE]]
    if not len(roots):
        raise GpusimError("found no legs, and no arm: the model has no hinge or slide joint.")
    if name is None:
        return int(np.bincount(roots).argmax())
    bodies = [model.body(body).name for body in range(1, model.nbody)]
    root = int(model.body_rootid[1 + match("base body", [name], bodies)[0]])
    if root not in roots:
        raise GpusimError(f"`base` names {name}, which is not part of anything with joints.")
    return root


def with_defaults(config: RobotConfig) -> RobotConfig:
    """The keys that don't depend on the model, filled in."""
    return replace(
        config,
        mesh_scale=config.mesh_scale or 1.0,
        packages=config.packages or {},
        self_collision=config.self_collision is not False,
        exact=bool(config.exact),
    )


def isolate(draft: Draft, model: mujoco.MjModel, root: int, walking: bool) -> list[str]:
    """Leave the robot first, the ground, and what else is to stay. Returns the objects kept.

    Walking needs room, so it keeps only the objects that are named, and with `exact` the scenery.
    """
    spec, config, changes = draft.spec, draft.config, draft.changes
    if spec.sensors:
        changes.append(f"removed {len(spec.sensors)} sensors, which tasks don't read")
    for element in (*spec.sensors, *spec.keys):
        spec.delete(element)
    spec.nkey = 0
    _lay_ground(spec, model, root, walking, changes)
    moving = np.setdiff1d(model.body_rootid[model.jnt_bodyid], [root])
    objects = [model.body(body).name for body in moving]
    kept = objects
    if walking or config.objects is not None:
        kept = [objects[i] for i in match("object", config.objects or [], objects)]
    _remove_others(spec, model.body(root).name, objects, kept, config.exact or not walking, changes)
    for name in kept:
        if model.body(name).id < root:
            _move_last(spec, spec.body(name), model.body(name))
    if draft.is_urdf:
        _stiffen_contacts(spec)
        changes.append("made contacts stiffer than MuJoCo's default: solref 0.01, solimp 0.95 0.99")
    return kept


def _remove_others(
    spec: mujoco.MjSpec,
    robot: str,
    objects: list[str],
    kept: list[str],
    scenery: bool,
    changes: list[str],
) -> None:
    removed = []
    for body in spec.worldbody.bodies:
        if body.name not in (robot, *kept) and (body.name in objects or not scenery):
            removed.append(body.name)
            spec.delete(body)
    for geom in [] if scenery else spec.worldbody.geoms:
        if geom.name != GROUND:
            removed.append(geom.name or "a geom")
            delete_geom(spec, geom)
    if removed:
        hints = "; `objects` keeps what moves" if set(removed) & set(objects) else ""
        hints += "; `exact: true` keeps what is fixed" if set(removed) - set(objects) else ""
        changes.append(f"removed what is not the robot or the ground: {listing(removed)}{hints}")


def _move_last(spec: mujoco.MjSpec, body: mujoco.MjsBody, compiled: Any) -> None:
    """MjSpec can't reorder bodies, so a copy at the end takes over this one's names."""
    counts = {kind: len(getattr(spec, kind)) for kind in _REFERRERS}
    spec.copy_during_attach = True
    twin = spec.worldbody.add_frame().attach_body(body, "~", "")
    spec.copy_during_attach = False
    set_pose(twin, compiled.pos, compiled.quat)
    for kind, count in counts.items():
        for element in getattr(spec, kind)[count:]:
            spec.delete(element)
    for tree, rename in ((body, lambda name: f"~~{name}"), (twin, lambda name: name[1:])):
        for element in (tree, *(found for kind in _CONTENTS for found in tree.find_all(kind))):
            if element.name:
                element.name = rename(element.name)
    spec.delete(body)


def delete_geom(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> None:
    for pair in spec.pairs:
        if geom.name in (pair.geomname1, pair.geomname2):
            spec.delete(pair)
    spec.delete(geom)


def set_pose(element: Any, pos: np.ndarray, quat: np.ndarray) -> None:
    """This overrides a `fromto` or an `euler`, which may come from the file's <default>."""
    element.pos, element.quat = pos, quat
    element.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    if hasattr(element, "fromto"):
        element.fromto[0] = np.nan


def floors(model: mujoco.MjModel) -> list[int]:
    """The planes that face up."""
    level = at_pose(model, {}).geom_xmat[:, 8] > 0.5
    return np.flatnonzero(level & (model.geom_type == PLANE)).tolist()


def _lay_ground(
    spec: mujoco.MjSpec, model: mujoco.MjModel, root: int, walking: bool, changes: list[str]
) -> None:
    """A level plane with the surface of the file's floor. For walking it is at height 0."""
    data, planes, height = at_pose(model, {}), floors(model), 0.0
    candidates = [geom for geom in spec.geoms if geom.id in planes]
    floor = max(candidates, key=lambda geom: bool(geom.contype | geom.conaffinity), default=None)
    if floor is None:
        source = mujoco.MjSpec().worldbody.add_geom()  # none of the file's defaults
        own = model.body_rootid[model.geom_bodyid] == root
        source.contype = 1 | int(np.bitwise_or.reduce(model.geom_conaffinity[own]))
        source.conaffinity = 1 | int(np.bitwise_or.reduce(model.geom_contype[own]))
        changes.append("added the ground")
    else:
        source, height = floor, 0.0 if walking else data.geom_xpos[floor.id, 2]
        if data.geom_xpos[floor.id, 2] != height or data.geom_xmat[floor.id, 8] < 1 - 1e-12:
            changes.append(f"made the ground level, at height {height:g}")
    ground = spec.worldbody.add_geom(type=PLANE, size=[0, 0, 1], group=0)
    set_pose(ground, np.array([0, 0, height]), np.array([1.0, 0, 0, 0]))
    for field in (*SURFACE, "contype", "conaffinity", "material", "rgba"):
        setattr(ground, field, getattr(source, field))
    if floor is not None:
        for pair in spec.pairs:
            for end in ("geomname1", "geomname2"):
                if getattr(pair, end) == floor.name:
                    setattr(pair, end, GROUND)
        spec.delete(floor)
    if (namesake := spec.geom(GROUND)) is not None:
        namesake.name = f"{GROUND}_of_file"
    ground.name = GROUND


def _stiffen_contacts(spec: mujoco.MjSpec) -> None:
    """With MuJoCo's defaults a light foot sinks by its whole radius as it lands, and creeps."""
    for geom in spec.geoms:
        geom.solref[0], geom.solimp[:2] = 0.01, (0.95, 0.99)


def float_base(spec: mujoco.MjSpec, base: mujoco.MjsBody, changes: list[str]) -> None:
    """Give `base` a free joint, in place of whatever ties it to the world."""
    own = {body.name for body in (base, *base.find_all("body"))}
    own |= {site.name for site in base.find_all("site") if site.name}
    for equality in spec.equalities:
        on_bodies = equality.type in (mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_CONNECT)
        ends = {equality.name1, equality.name2}
        if on_bodies and equality.active and ends & own and ends & {"", "world"}:
            changes.append(f"removed the equality that ties {(ends & own).pop()} to the world")
            spec.delete(equality)
    joints = base.joints
    if joints and joints[0].type == mujoco.mjtJoint.mjJNT_FREE:
        return
    names = [joint.name for joint in joints]
    for actuator in spec.actuators:
        if actuator.target in names:
            raise GpusimError(
                f"found no legs: {base.name} is fixed to the world by the driven joint"
                f" {actuator.target}. Give a legged robot, or for an arm use task=reach."
            )
    for joint in joints:
        spec.delete(joint)
    base.add_freejoint(name=unused("root", {joint.name for joint in spec.joints}))
    instead = f", in place of {listing(names)}" if names else ""
    changes.append(f"gave {base.name} a floating base{instead}")


def restore_keyframes(spec: mujoco.MjSpec, original: mujoco.MjModel) -> None:
    """The file's keyframes, for the joints that are left."""
    if not original.nkey:
        return
    model = spec.compile()
    rest = joint_positions(model, model.qpos0)
    for key in map(original.key, range(original.nkey)):
        stored = joint_positions(original, key.qpos)
        pose = rest | {name: stored[name] for name in rest if name in stored}
        ctrl = [pose[a.target] if a.biasprm[1] else 0.0 for a in spec.actuators]
        spec.add_key(name=key.name, qpos=np.hstack(list(pose.values())), ctrl=ctrl)
