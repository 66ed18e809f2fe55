"""From whatever a file holds to one robot, the ground, and the objects that a task keeps."""

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.model import HINGE, SLIDE
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.editing import delete_geom, move_last
from gpusim.robots.names import listing, match, unused
from gpusim.robots.prepare.ground import lay_ground
from gpusim.robots.robot import GROUND


def name_elements(spec: mujoco.MjSpec) -> None:
    """Settings pick bodies and joints by name, so each needs one."""
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints)):
        taken = {element.name for element in elements}
        for i, element in enumerate(elements):
            if not element.name:
                element.name = unused(f"{kind}{i}", taken)


def find_base(model: mujoco.MjModel, name: str | None, needs_servos: bool) -> int:
    """The root of the tree that holds the body `name`, or else of the one with the most joints."""
    scalar = np.isin(model.jnt_type, (HINGE, SLIDE))
    if not (scalar.any() if needs_servos else model.njnt):
        hint = " To keep its own actuators, set task.own_actuators=true." if model.nu else ""
        raise GpusimError(f"found no legs, and no arm: it has no hinge or slide joint.{hint}")
    roots = model.body_rootid[model.jnt_bodyid[scalar if scalar.any() else slice(None)]]
    if name is None:
        return int(np.bincount(roots).argmax())
    bodies = [model.body(body).name for body in range(1, model.nbody)]
    root = int(model.body_rootid[1 + match("base body", [name], bodies)[0]])
    if root not in roots:
        raise GpusimError(f"`base` names {name}, which is not part of anything with joints.")
    return root


def isolate(builder: RobotBuilder, model: mujoco.MjModel, root: int, walking: bool) -> list[str]:
    """Leave the robot first, the ground, and what else is to stay. Returns the objects kept.

    Walking needs room, so it keeps only the objects that are named, and with `exact` the scenery.
    """
    spec, settings, changes = builder.spec, builder.settings, builder.changes
    for key in spec.keys:
        spec.delete(key)
    spec.nkey = 0
    lay_ground(builder, model, root, walking)
    moving = np.setdiff1d(model.body_rootid[model.jnt_bodyid], [root])
    objects = [model.body(body).name for body in moving]
    kept = objects
    if walking or settings.objects is not None:
        kept = [objects[i] for i in match("object", settings.objects or [], objects)]
    keeps_scenery = settings.exact or not walking
    _remove_others(builder, [model.body(root).name, *kept], objects, keeps_scenery)
    for name in kept:
        if model.body(name).id < root:
            move_last(spec, spec.body(name), model.body(name))
    if builder.is_urdf:  # with the defaults a light foot sinks by its whole radius, and creeps
        for geom in spec.geoms:
            geom.solref[0], geom.solimp[:2] = 0.01, (0.95, 0.99)
        changes.append("made contacts stiffer than MuJoCo's default: solref 0.01, solimp 0.95 0.99")
    return kept


def _remove_others(
    builder: RobotBuilder, kept: list[str], objects: list[str], scenery: bool
) -> None:
    spec, removed = builder.spec, []
    for body in spec.worldbody.bodies:
        if body.name not in kept and (body.name in objects or not scenery):
            removed += [body.name] if body.find_all("geom") else []
            spec.delete(body)
    for geom in [] if scenery else spec.worldbody.geoms:
        if geom.name != GROUND:
            removed.append(geom.name or "a geom")
            delete_geom(spec, geom)
    if removed:
        hints = "; `objects` keeps what moves" if set(removed) & set(objects) else ""
        hints += "; `exact: true` keeps what is fixed" if set(removed) - set(objects) else ""
        builder.changes.append(f"removed from the scene: {listing(removed)}{hints}")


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
