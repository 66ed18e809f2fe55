"""The third step of import, for `kind: gripper`: from an arm to one that is ready to grasp."""

from dataclasses import replace

import mujoco
import numpy as np

from gpusim.config.task import ObjectConfig
from gpusim.errors import GpusimError
from gpusim.robots.editing import set_pose
from gpusim.robots.geometry import at_qpos, scalar_joints
from gpusim.robots.gripper.jaws import find_gripper
from gpusim.robots.gripper.workspace import Reach
from gpusim.robots.names import listing, match
from gpusim.robots.objects import DENSITY, bounds, is_model, own_mass
from gpusim.robots.robot import Gripper, Robot

GRASP_POINT = "grasp_point"
_HOLD = 60.0  # N of grip for each kg, or the object slips as the arm speeds up
_LIGHTEST = 0.02  # kg; contacts are as stiff as the object is heavy, and a jaw would sink in
_TIMESTEP = 0.002  # s


def prepare_gripper(robot: Robot) -> Robot:
    """Its tip becomes the grasp point, and it starts open, pointing down over its workspace.

    Preparing the result again changes nothing, so a run's stored robot stays as it is.
    """
    if robot.floating:
        raise GpusimError("an arm that grasps needs a fixed base. Set task.robot.floating=false.")
    gripper = find_gripper(robot)
    robot = _with_grasp_point(_with_firm_grip(_with_rotors(robot), gripper), gripper)
    model, qpos = robot.model, robot.qpos.copy()
    for name, value in gripper.open_pose.items():
        qpos[model.joint(name).qposadr] = value
    reach = Reach(replace(robot, qpos=qpos), gripper)
    given = robot.settings.workspace
    box = np.sort(given, axis=0) if given else reach.find_workspace()
    qpos[reach.columns] = reach.start_pose(box)

    joints = map(model.joint, scalar_joints(model))
    moved = (qpos[reach.columns] != robot.qpos[reach.columns]).any()
    names = [robot.driven[i] for i in gripper.servos]
    found = {
        "pose": {joint.name: float(qpos[joint.qposadr[0]]) for joint in joints},
        "target": ({} if moved else robot.properties.target)
        | dict(zip(names, gripper.targets[1].tolist(), strict=True)),
        "gripper": names,
        "workspace": tuple(map(tuple, box.tolist())),
    }
    changes = ["changed the pose, so that the gripper points down over the workspace"] * bool(moved)
    return replace(
        robot,
        properties=robot.properties.model_copy(update=found),
        qpos=qpos,
        gripper=gripper,
        changes=robot.changes + changes,
    )


def _with_grasp_point(robot: Robot, gripper: Gripper) -> Robot:
    """A site between the pads, with z out of the gripper and y along the way that it closes."""
    spec, model, point = robot.spec, robot.model, robot.settings.grasp_point
    if isinstance(point, str):
        names = [model.site(site).name for site in range(model.nsite)]
        data = at_qpos(model, robot.qpos)
        place = data.site_xpos[match("site in grasp_point", [point], names)[0]]
        point = (place - data.xpos[gripper.palm]) @ data.xmat[gripper.palm].reshape(3, 3)
    if old := spec.site(GRASP_POINT):
        spec.delete(old)
    site = spec.body(model.body(gripper.palm).name).add_site(name=GRASP_POINT, group=4)
    quat = np.zeros(4)
    mujoco.mju_mat2Quat(quat, gripper.axes.ravel())
    set_pose(site, gripper.point if point is None else point, quat)
    model = spec.compile()
    return replace(robot, model=model, tip=model.site(GRASP_POINT).id)


def grip_force(robot: Robot, gripper: Gripper, width: float) -> float:
    """The newtons with which each jaw presses on an object of this width, by virtual work."""
    names, (least, most) = [robot.driven[i] for i in gripper.servos], gripper.gaps
    kp = np.array([robot.properties.kp[name] for name in names])
    effort = [robot.properties.effort.get(name, np.inf) for name in names]
    error = np.ptp(gripper.targets, axis=0) * max(width - least, 0) / (most - least)
    return float(np.minimum(kp * error, effort) @ gripper.leverage)


def _with_firm_grip(robot: Robot, gripper: Gripper) -> Robot:
    """A guessed gain only carries its own finger. The servo's other guesses grow along with it."""
    names = [robot.driven[i] for i in gripper.servos]
    mass = max(DENSITY * gripper.fit**3, _LIGHTEST)
    factor = round(2 * _HOLD * mass / grip_force(robot, gripper, gripper.fit), 1)
    if factor <= 1 or not set(names) <= set(robot.guesses.get("kp", ())):
        return robot
    values = {key: dict(getattr(robot.properties, key)) for key in ("kp", "kd", "armature")}
    for i, name in zip(gripper.servos, names, strict=True):
        for key in [key for key in values if name in robot.guesses.get(key, ())]:
            values[key][name] = float(f"{values[key][name] * factor:.2g}")
        robot.spec.actuators[i].set_to_position(kp=values["kp"][name], kv=values["kd"][name])
        if robot.joints[i] >= 0:
            robot.spec.joint(name).armature = values["armature"][name]
    change = f"stiffened {listing(names)} by {factor:g} times, for a firm grip"
    properties = robot.properties.model_copy(update=values)
    return replace(robot, properties=properties, changes=[*robot.changes, change])


def _with_rotors(robot: Robot) -> Robot:
    """A servo at its torque limit is integrated explicitly. On a light link with no armature its
    damping then overshoots in every step, and the arm flies apart."""
    found, rotors = robot.properties, {}
    for name in found.effort.keys() & set(scalar_joints(robot.model)):
        least = found.kd[name] * _TIMESTEP
        inertia = 1 / robot.model.joint(name).invweight0[0]
        if not found.armature[name] and least > inertia:
            rotors[name] = robot.spec.joint(name).armature = float(f"{least:.2g}")
    change = f"gave {listing(sorted(rotors))} an armature, without which their servos are unstable"
    properties = found.model_copy(update={"armature": found.armature | rotors})
    return replace(robot, properties=properties, changes=robot.changes + [change] * bool(rotors))


def fit_to_gripper(robot: Robot, name: str, given: ObjectConfig) -> ObjectConfig:
    """By default it stands in the middle of the workspace, and a shape half fills the gripper.

    An object that fits between the jaws, and has no mass of its own, gets one that they can hold.
    """
    gripper = robot.gripper
    assert gripper
    if given.size is None and given.source is None:
        given = given.replace(size=round(gripper.fit, 3))
    low, high = bounds(name, given)
    width = (high - low)[:2].min()
    if not (given.mass or is_model(given)) and gripper.gaps[0] < width < gripper.gaps[1]:
        mass = min(max(own_mass(name, given), _LIGHTEST), grip_force(robot, gripper, width) / _HOLD)
        given = given.replace(mass=float(f"{mass:.2g}"))
    near, far = np.array(robot.properties.workspace)
    resting = (*(near + far)[:2] / 2, near[2] - low[2])
    return given.replace(pos=given.pos or tuple(map(float, resting)))
