"""Servos for the joints and tendons: the file's own where it has them, and sized ones elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Protocol

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import Pose, joint_positions, scalar_joints, travel
from gpusim.robots.names import listing, per_joint
from gpusim.robots.prepare.actuators import Servo, hold_objects, read_servos
from gpusim.robots.prepare.keyframes import key_target
from gpusim.robots.prepare.measured import measured_properties, set_friction
from gpusim.robots.robot import Robot

SETTINGS = ("kp", "kd", "effort", "speed", "armature", "action_scale")

# What a new actuator would take from the file's <default>.
_INHERITED = (
    *("gear", "gainprm", "biasprm", "dyntype", "dynprm", "damping", "armature", "delay", "nsample"),
    *("ctrlspec", "ctrllimited", "ctrlrange", "forcelimited", "forcerange", "group"),
    *("actdim", "actlimited", "actrange"),
)
_LAG = "lag/"  # with a driven joint's name, a custom numeric that holds its `Servo.lag`
_ROTOR_FREQUENCY = 50.0  # rad/s at which a bare joint rings, once it has been given an armature
_WHEEL_SECONDS = 0.06  # the time constant of a wheel's servo, with its share of the robot on it
_WHEEL_SPEED = 0.5  # m/s per unit of action


class Sizing(Protocol):
    """The defaults of a position servo. `effort` is infinite where there is no limit."""

    def kp(self, joint: Any, effort: float) -> float: ...
    def kd(self, joint: Any, kp: float, armature: float) -> float: ...
    def action_scale(self, joint: Any, kp: float, effort: float) -> float: ...


def add_servos(
    builder: RobotBuilder,
    original: mujoco.MjModel,
    model: mujoco.MjModel,
    sizing: Sizing,
    wheels: Mapping[str, float],
) -> dict[str, Servo]:
    """Make servos the only actuators. `wheels` has the radii, by joint."""
    found = read_servos(builder, original, model)
    hold_objects(builder, original, model)
    servos = _tune(builder, model, found, sizing, wheels)
    _install(builder.spec, found, servos, builder.changes)
    _store_lags(builder, servos)
    set_friction(builder, [name for name, servo in servos.items() if not servo.tendon])
    return servos


def _store_lags(builder: RobotBuilder, servos: dict[str, Servo]) -> None:
    """MuJoCo's own filter and delay would start each episode from a target of zero, and the fused
    engine has no such delay. So a task runs them as actuator terms."""
    late = [name for name, servo in servos.items() if any(servo.lag)]
    for name in late:
        builder.spec.add_numeric(name=_LAG + name, data=servos[name].lag, size=2)
    if late:
        stand_in = "actuator terms" if builder.settings.delay is None else "`delay`"
        builder.changes.append(
            f"put {stand_in} in place of the filter or delay of {listing(late, most=3)}"
        )


def servo_lags(robot: Robot) -> dict[str, list[float]]:
    """`Servo.lag`, for the driven joints whose actuators in the file have one."""
    stored = {
        own.name: own.data.tolist() for own in map(robot.model.numeric, range(robot.model.nnumeric))
    }
    return {name: stored[_LAG + name] for name in robot.driven if _LAG + name in stored}


def servo_properties(
    builder: RobotBuilder, original: mujoco.MjModel, servos: dict[str, Servo], pose: Pose
) -> dict[str, Any]:
    """For `RobotProperties`. A keyframe's targets count where its pose has been left alone."""
    key, targets = builder.keyframe, {}
    stored = {} if key is None else joint_positions(original, original.key_qpos[key])
    given = per_joint("pose", builder.settings.pose, list(pose))
    for name, servo in servos.items():
        target, start = key_target(servo, original, key), pose.get(servo.joint)
        if target is not None and servo.joint not in given and start == stored[servo.joint]:
            targets[name] = target
    targets = {name: x for name, x in targets.items() if x != pose.get(name)}
    targets |= per_joint("target", builder.settings.target, list(servos))
    joints = [name for name, servo in servos.items() if not servo.tendon]
    measured = measured_properties(builder.settings, joints)
    return {"joints": list(servos), "target": targets, **measured} | {
        key: {name: value for name, s in servos.items() if (value := getattr(s, key)) is not None}
        for key in SETTINGS
    }


def _tune(
    builder: RobotBuilder,
    model: mujoco.MjModel,
    found: dict[str, Servo],
    sizing: Sizing,
    wheels: Mapping[str, float],
) -> dict[str, Servo]:
    """Fill in each servo from the settings, else the file, else `sizing`."""
    settings, names = dict(builder.settings), [*scalar_joints(model), *found]
    given = {key: per_joint(key, settings[key], names) for key in SETTINGS}
    for key in ("kd", "action_scale"):  # a wheel's have other units, so it must be named
        named = settings[key] if isinstance(settings[key], dict) else {}
        own = per_joint(key, {k: v for k, v in named.items() if k != ".*"}, names)
        given[key] = {j: v for j, v in given[key].items() if j not in wheels or j in own}
    servos = {}
    for name, servo in found.items():
        if (servo.kp is None) != (name in wheels):  # a servo of the other kind, or none
            servo = replace(servo, kp=None, kd=None, ctrlrange=None, key_targets=(), plain=False)
        has_rotor = servo.armature or servo.tendon or name in given["armature"]
        needs_rotor = servo.kd is None and not has_rotor
        values: dict[str, Any] = {key: given[key][name] for key in SETTINGS if name in given[key]}
        servo = replace(servo, **values)
        if name in wheels:
            mass = model.body_subtreemass[model.jnt_bodyid[0]] / len(wheels)
            servos[name] = _wheel_servo(servo, mass, wheels[name], needs_rotor)
        else:
            servos[name] = _position_servo(servo, model.joint(servo.joint), sizing, needs_rotor)
        for key in ("kp", "kd", "armature"):
            if getattr(servos[name], key) != getattr(servo, key):
                builder.guesses.setdefault(key, []).append(name)
    return servos


def _position_servo(servo: Servo, joint: Any, sizing: Sizing, needs_rotor: bool) -> Servo:
    """A tendon's is sized as its joint would be, through its moment arm."""
    effort, ratio = (servo.effort or np.inf) * servo.moment, servo.moment**2
    kp = servo.kp or _tidy(sizing.kp(joint, effort) / ratio)
    armature = _tidy(kp / _ROTOR_FREQUENCY**2) if needs_rotor else servo.armature
    kd = _tidy(max(sizing.kd(joint, kp * ratio, armature) - joint.damping[0], 0) / ratio)
    span = travel(joint) * servo.moment
    if servo.tendon and servo.ctrlrange:
        span = servo.ctrlrange[1] - servo.ctrlrange[0]
    scale = _tidy(min(sizing.action_scale(joint, kp * ratio, effort) * servo.moment, span / 3))
    kd = kd if servo.kd is None else servo.kd
    return replace(servo, kp=kp, kd=kd, armature=armature, action_scale=servo.action_scale or scale)


def _wheel_servo(servo: Servo, mass: float, radius: float, needs_rotor: bool) -> Servo:
    kd = servo.kd or _tidy(mass * radius**2 / _WHEEL_SECONDS)
    # A saturated servo is integrated explicitly, and would chatter on a lighter wheel.
    armature = _tidy(kd * 0.005) if needs_rotor else servo.armature
    scale = servo.action_scale or _tidy(_WHEEL_SPEED / radius)
    return replace(servo, kp=None, kd=kd, armature=armature, action_scale=scale)


def _tidy(value: float) -> float:
    """Two digits. Rounding twice keeps a tie from turning on the last bit of a sum."""
    return float(f"{float(f'{value:.5g}'):.2g}")


def _install(
    spec: mujoco.MjSpec,
    found: dict[str, Servo],
    servos: dict[str, Servo],
    changes: list[str],
) -> None:
    """Make `servos` the only actuators, in the order of their joints."""
    _list_changes([a.name or a.target for a in spec.actuators], found, servos, changes)
    for actuator in spec.actuators:
        spec.delete(actuator)
    spec.option.disableactuator = 0
    blank = mujoco.MjSpec().add_actuator()
    for name, servo in servos.items():
        driven = spec.tendon(servo.tendon) if servo.tendon else spec.joint(name)
        driven.armature = servo.armature
        if servo.effort != found[name].effort:
            driven.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        actuator = spec.add_actuator(name=servo.name, target=driven.name)
        for field in _INHERITED:
            setattr(actuator, field, getattr(blank, field))
        actuator.trntype = mujoco.mjtTrn.mjTRN_TENDON if servo.tendon else mujoco.mjtTrn.mjTRN_JOINT
        if servo.kp is None:
            actuator.set_to_velocity(kv=servo.kd)
        else:
            actuator.set_to_position(kp=servo.kp, kv=servo.kd)
        if servo.effort:
            actuator.forcelimited, actuator.forcerange = True, [-servo.effort, servo.effort]
        if servo.ctrlrange:
            actuator.ctrllimited, actuator.ctrlrange = True, servo.ctrlrange
    explicit = spec.option.integrator in (
        mujoco.mjtIntegrator.mjINT_EULER,
        mujoco.mjtIntegrator.mjINT_RK4,
    )
    if explicit and any(servos[name].kd and servos[name].kd != found[name].kd for name in servos):
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        changes.append("switched to the implicitfast integrator, which keeps servo damping stable")


def _list_changes(
    before: list[str], found: dict[str, Servo], servos: dict[str, Servo], changes: list[str]
) -> None:
    kept = [name for name, servo in servos.items() if servo.plain]
    after = [servos[name].name for name in kept]
    replaced = [servo.name for servo in servos.values() if servo.name in before and not servo.plain]
    if removed := [name for name in before if name not in (*after, *replaced)]:
        changes.append(f"removed the actuators {listing(removed)}")
    if replaced:
        changes.append(f"put servos, with targets in rad or m, in place of {listing(replaced)}")
    if not removed and not replaced and before != after:
        changes.append("put the actuators in the order of their joints")
    added = [name for name in servos if servos[name].name not in before]
    wheels = [name for name in added if servos[name].kp is None]
    if len(added) > len(wheels):
        changes.append(f"added {len(added) - len(wheels)} position servos")
    if wheels:
        changes.append(f"added velocity servos on the wheels: {listing(wheels)}")
    for key in ("kp", "kd", "effort", "armature"):
        among = kept if key in ("kp", "kd") else servos
        differ = [name for name in among if getattr(servos[name], key) != getattr(found[name], key)]
        if differ:
            changes.append(f"set {key} on {listing(differ, most=3)}")
    if unlimited := [name for name, servo in servos.items() if not servo.effort]:
        changes.append(
            f"left the torque of {listing(unlimited, most=3)} unlimited, as the file gives no"
            " limit: set `effort`"
        )


def set_drive(
    spec: mujoco.MjSpec, robot: Robot, index: int, drive: Literal["position", "velocity", "torque"]
) -> None:
    """Make an actuator's control a position, a speed or a torque, in a copy of `robot.spec`."""
    actuator, model = spec.actuators[index], robot.model
    joint = robot.joints[index]
    damping = model.joint(joint).damping[0] if joint >= 0 else 0.0
    kp, kd = -model.actuator_biasprm[index, 1:3]
    if drive == ("velocity" if index in robot.wheels else "position"):
        return
    if drive == "position":
        raise GpusimError(
            f"{robot.driven[index]} is a wheel, so it has no position servo. Drive it by velocity"
            " or torque, or set robot.wheels=[]."
        )
    actuator.ctrllimited, actuator.biasprm[:] = mujoco.mjtLimited.mjLIMITED_FALSE, 0
    if drive == "torque":
        actuator.set_to_motor()
    else:
        # A servo that leaves the damping to its joint still needs a gain.
        actuator.set_to_velocity(kv=kd or 5 * damping or kp / 20)
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER and not kd:
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
