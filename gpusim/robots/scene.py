"""From whatever a file holds to one floating robot on the ground."""

import re

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.collision import PLANE
from gpusim.physics.model import FREE
from gpusim.robots.names import listing, match
from gpusim.robots.robot import GROUND

SURFACE = ("condim", "friction", "solref", "solimp", "margin", "gap", "priority", "adhesion")

_STANDING = re.compile("home|stand(ing)?|default|init(ial)?", re.IGNORECASE)


def name_elements(spec: mujoco.MjSpec) -> None:
    """Settings pick bodies and joints by name, so each needs one."""
    for kind, elements in (("body", spec.bodies), ("joint", spec.joints)):
        taken = {element.name for element in elements}
        for i, element in enumerate(elements):
            if not element.name:
                element.name = unused(f"{kind}{i}", taken)


def unused(name: str, taken: set[str]) -> str:
    return unused(f"{name}_", taken) if name in taken else name


def find_base(model: mujoco.MjModel, name: str | None) -> int:
    """The root of the tree that holds the body `name`, or else of the one with the most joints."""
    if name is not None:
        bodies = [model.body(body).name for body in range(1, model.nbody)]
        return int(model.body_rootid[1 + match("base body", [name], bodies)[0]])
    roots = model.body_rootid[model.jnt_bodyid[model.jnt_type != FREE]]
    if not len(roots):
        raise GpusimError("found no legs: the model has no hinge or slide joint.")
    return int(np.bincount(roots).argmax())


def keyframe_pose(model: mujoco.MjModel) -> dict[str, np.ndarray]:
    """Each joint's position in the keyframe that is named like a standing pose, if there is one."""
    for key in map(model.key, range(model.nkey)):
        if _STANDING.fullmatch(key.name):
            parts = np.split(key.qpos.copy(), model.jnt_qposadr[1:])
            return {model.joint(joint).name: part for joint, part in enumerate(parts)}
    return {}


def isolate(
    spec: mujoco.MjSpec, model: mujoco.MjModel, base: int, exact: bool, changes: list[str]
) -> None:
    """Leave the robot and the ground, and with `exact` the fixed scenery."""
    if spec.sensors:
        changes.append(f"removed {len(spec.sensors)} sensors, which tasks don't read")
    for element in (*spec.sensors, *spec.keys):
        spec.delete(element)
    spec.nkey = 0
    _lay_ground(spec, model, base, changes)
    removed = []
    for body in spec.worldbody.bodies:
        root = model.body(body.name).id
        moves = root in model.body_rootid[model.jnt_bodyid]
        if root != base and (moves or not exact):
            removed.append(body.name)
            spec.delete(body)
    for geom in [] if exact else spec.worldbody.geoms:
        if geom.name != GROUND:
            removed.append(geom.name or "a geom")
            _delete_geom(spec, geom)
    if removed:
        hint = "" if exact else "; `exact: true` keeps what is fixed"
        changes.append(f"removed what is not the robot or the ground: {listing(removed)}{hint}")
    for equality in spec.equalities:
        on_bodies = equality.type in (mujoco.mjtEq.mjEQ_WELD, mujoco.mjtEq.mjEQ_CONNECT)
        if on_bodies and equality.active and {equality.name1, equality.name2} & {"", "world"}:
            changes.append(f"removed the equality that ties {equality.name1} to the world")
            spec.delete(equality)
    _float(spec, spec.body(model.body(base).name), changes)


def _delete_geom(spec: mujoco.MjSpec, geom: mujoco.MjsGeom) -> None:
    for pair in spec.pairs:
        if geom.name in (pair.geomname1, pair.geomname2):
            spec.delete(pair)
    spec.delete(geom)


def set_pose(geom: mujoco.MjsGeom, pos: np.ndarray, quat: np.ndarray) -> None:
    """This overrides a `fromto` or an `euler` that the geom has from the file's <default>."""
    geom.pos, geom.quat, geom.fromto[0] = pos, quat, np.nan
    geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT


def _lay_ground(spec: mujoco.MjSpec, model: mujoco.MjModel, base: int, changes: list[str]) -> None:
    """A level plane at height 0, with the surface of the file's floor if it has one."""
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    floors = [
        geom
        for geom in spec.geoms
        if geom.type == mujoco.mjtGeom.mjGEOM_PLANE and data.geom_xmat[geom.id, 8] > 0.5
    ]
    floor = max(floors, key=lambda geom: bool(geom.contype | geom.conaffinity), default=None)
    if floor is None:
        source = mujoco.MjSpec().worldbody.add_geom()  # none of the file's defaults
        own = model.body_rootid[model.geom_bodyid] == base
        source.contype = 1 | int(np.bitwise_or.reduce(model.geom_conaffinity[own]))
        source.conaffinity = 1 | int(np.bitwise_or.reduce(model.geom_contype[own]))
        changes.append("added the ground")
    else:
        source = floor
        if data.geom_xpos[floor.id, 2] or data.geom_xmat[floor.id, 8] < 1 - 1e-12:
            changes.append("made the ground level, at height 0")
    ground = spec.worldbody.add_geom(type=PLANE, size=[0, 0, 1], group=0)
    set_pose(ground, np.zeros(3), np.array([1.0, 0, 0, 0]))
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


def _float(spec: mujoco.MjSpec, base: mujoco.MjsBody, changes: list[str]) -> None:
    joints = base.joints
    if joints and joints[0].type == mujoco.mjtJoint.mjJNT_FREE:
        return
    names = [joint.name for joint in joints]
    for actuator in spec.actuators:
        if actuator.target in names:
            raise GpusimError(
                f"found no legs: {base.name} is fixed to the world by the driven joint"
                f" {actuator.target}. Give a legged robot."
            )
    for joint in joints:
        spec.delete(joint)
    base.add_freejoint(name=unused("root", {joint.name for joint in spec.joints}))
    instead = f", in place of {listing(names)}" if names else ""
    changes.append(f"gave {base.name} a floating base{instead}")


def use_training_options(spec: mujoco.MjSpec) -> None:
    """For models whose file sets none."""
    option = spec.option
    option.timestep, option.integrator = 0.005, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    option.iterations, option.ls_iterations, option.tolerance = 10, 20, 1e-6


def stiffen_contacts(spec: mujoco.MjSpec) -> None:
    """With MuJoCo's defaults a light foot sinks by its whole radius as it lands, and creeps."""
    for geom in spec.geoms:
        geom.solref[0], geom.solimp[:2] = 0.01, (0.95, 0.99)


def fuse_fixed_bodies(spec: mujoco.MjSpec, keep: list[str], changes: list[str]) -> None:
    for name in keep:
        spec.body(name).fuse = False
    before = [body.name for body in spec.bodies]
    if spec.fuse_static():
        left = {body.name for body in spec.bodies}
        fused = listing((name for name in before if name not in left), most=3)
        changes.append(f"merged fixed links into their parents, with their mass: {fused}")


def check_upright(model: mujoco.MjModel, base: int) -> None:
    _, x, y, _ = model.body_quat[base]
    if 1 - 2 * (x * x + y * y) < 0.8:
        raise GpusimError(
            f"the z axis of the base, {model.body(base).name}, doesn't point up, and tasks measure"
            " tilt from it. Put that body inside one that is not rotated."
        )


def restore_keyframes(spec: mujoco.MjSpec, original: mujoco.MjModel) -> None:
    """The file's keyframes, if they still fit the joints."""
    if [joint.name for joint in spec.joints] != [
        original.joint(joint).name for joint in range(original.njnt)
    ]:
        return
    at = [original.joint(actuator.target).qposadr[0] for actuator in spec.actuators]
    for key in map(original.key, range(original.nkey)):
        spec.add_key(name=key.name, qpos=key.qpos, qvel=key.qvel, ctrl=key.qpos[at])
