"""Servos for the joints: the file's own where it has them, and sized ones elsewhere."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import mujoco
import numpy as np

from gpusim.config.robot import RobotSpec
from gpusim.errors import GpusimError
from gpusim.physics.coverage import enum_name
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import scalar_joints, travel
from gpusim.robots.names import JOINT_ORDER, is_reordered, listing, match, per_joint
from gpusim.robots.robot import Robot

SETTINGS = ("kp", "kd", "effort", "speed", "armature", "action_scale")

# What a new actuator would take from the file's <default>.
_INHERITED = (
    *("gear", "gainprm", "biasprm", "dyntype", "dynprm", "damping", "armature", "delay", "nsample"),
    *("ctrlspec", "ctrllimited", "ctrlrange", "forcelimited", "forcerange", "group"),
    *("actdim", "actlimited", "actrange"),
)
_ROTOR_FREQUENCY = 50.0  # rad/s at which a bare joint rings, once it has been given an armature
_WHEEL_SECONDS = 0.06  # the time constant of a wheel's servo, with its share of the robot on it
_WHEEL_SPEED = 0.5  # m/s per unit of action


@dataclass(frozen=True)
class Servo:
    """What drives a joint. As read from a file, a field that the file doesn't give is None.

    Once it is tuned, only a wheel's has no `kp`.
    """

    name: str
    armature: float
    effort: float | None = None
    speed: float | None = None
    kp: float | None = None
    kd: float | None = None
    action_scale: float | None = None
    ctrlrange: tuple[float, float] | None = None
    plain: bool = False  # the file has one actuator here, which is just such a servo


class Sizing(Protocol):
    """The defaults of a position servo. `effort` is infinite where there is no limit."""

    def kp(self, joint: Any, effort: float) -> float: ...
    def kd(self, joint: Any, kp: float, armature: float) -> float: ...
    def action_scale(self, joint: Any, kp: float, effort: float) -> float: ...


def add_servos(
    builder: RobotBuilder, model: mujoco.MjModel, sizing: Sizing, wheels: Mapping[str, float]
) -> dict[str, Any]:
    """Make servos the only actuators, and return their properties. `wheels` has the radii."""
    found = _file_servos(model, builder.settings.joints, builder.changes)
    found = {name: replace(servo, speed=builder.speeds.get(name)) for name, servo in found.items()}
    servos = _tune(model, found, builder.settings, sizing, wheels)
    _install(builder.spec, found, servos, builder.changes)
    return {"joints": list(servos)} | {
        key: {name: value for name, s in servos.items() if (value := getattr(s, key)) is not None}
        for key in SETTINGS
    }


def _file_servos(
    model: mujoco.MjModel, patterns: list[str] | None, changes: list[str]
) -> dict[str, Servo]:
    """By joint: those that `patterns` selects, else those with actuators, else all."""
    joints = scalar_joints(model)
    driven: dict[str, list[int]] = {}
    for i in range(model.nactuator):
        if enum_name(mujoco.mjtTrn, model.actuator_trntype[i]).startswith("joint"):
            driven.setdefault(model.joint(model.actuator_trnid[i, 0]).name, []).append(i)
    if patterns is not None:
        chosen = [joints[i] for i in match("joint in joints", patterns, joints)]
        if is_reordered(patterns, chosen):
            changes.append(f"ignored the order of `joints`. {JOINT_ORDER.rstrip('.')}")
    else:
        followers = model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)]
        chosen = [name for name in joints if name in driven]
        chosen = chosen or [name for name in joints if model.joint(name).id not in followers]
    if not chosen:
        raise GpusimError("no joint is driven. Set `joints` to the hinges and slides that are.")
    for name, actuators in driven.items():
        on = [i for i in actuators if not model.opt.disableactuator >> model.actuator_group[i] & 1]
        driven[name] = on or actuators
    if several := [name for name in chosen if len(driven.get(name, [])) > 1]:
        changes.append(
            f"joined the actuators of {listing(several, most=3)} into one servo each, with the sum"
            " of their gains and the largest of their limits"
        )
    return {name: _joined(model, name, driven.get(name, [])) for name in chosen}


def _joined(model: mujoco.MjModel, name: str, actuators: list[int]) -> Servo:
    """All of a joint's actuators as one. A <position> and a <velocity> make a PD servo."""
    joint, parts = model.joint(name), [_read(model, i, name) for i in actuators]
    limits = [max((part.effort for part in parts if part.effort), default=0.0)]
    if model.jnt_actfrclimited[joint.id]:
        limits.append(float(np.abs(model.jnt_actfrcrange[joint.id]).min()))
    stiff = [part.kp for part in parts if part.kp is not None]
    damped = [part.kd for part in parts if part.kd is not None]
    main = max(parts, key=lambda part: part.kp or 0, default=Servo(name, 0.0))
    return replace(
        main,
        armature=float(joint.armature[0]),
        effort=min((limit for limit in limits if 0 < limit < np.inf), default=None),
        kp=sum(stiff) if stiff else None,
        kd=sum(damped) if damped else None,
        plain=main.plain and len(parts) == 1,
    )


def _read(model: mujoco.MjModel, i: int, joint: str) -> Servo:
    gear, gain = model.actuator_gear[i, 0], model.actuator_gainprm[i, 0]
    bias = model.actuator_biasprm[i]
    kinds = (
        enum_name(mujoco.mjtGain, model.actuator_gaintype[i]),
        enum_name(mujoco.mjtBias, model.actuator_biastype[i]),
    )
    ctrlrange = model.actuator_ctrlrange[model.actuator_ctrladr[i]]
    clamped = model.actuator_ctrllimited[model.actuator_ctrladr[i]]
    servo, limits = Servo(model.actuator(i).name or joint, 0.0), []
    if model.actuator_forcelimited[i]:
        limits.append(abs(gear) * np.abs(model.actuator_forcerange[i]).min())
    if kinds == ("fixed", "none") and clamped:
        limits.append(abs(gear * gain) * np.abs(ctrlrange).max())
    elif kinds == ("fixed", "affine") and (bias[1] < 0 or bias[2] < 0):
        kp, kd = float(-bias[1] * gear**2), abs(float(bias[2] * gear**2))
        direct = gear == 1 and gain == (kp or kd)
        extras = ("dyntype", "delay", "damping", "armature")
        plain = direct and bias[0] == 0 and model.actuator_forcerange[i].sum() == 0
        plain = plain and not any(getattr(model, f"actuator_{field}")[i] for field in extras)
        servo = replace(servo, kp=kp if kp > 0 else None, kd=kd, plain=bool(plain))
        if clamped and direct:
            servo = replace(servo, ctrlrange=tuple(ctrlrange.tolist()))
    return replace(servo, effort=min((float(x) for x in limits if 0 < x < np.inf), default=None))


def _tune(
    model: mujoco.MjModel,
    found: dict[str, Servo],
    settings: RobotSpec,
    sizing: Sizing,
    wheels: Mapping[str, float],
) -> dict[str, Servo]:
    """Fill in each servo from the settings, else the file, else `sizing`."""
    joints = scalar_joints(model)
    given = {key: per_joint(key, getattr(settings, key), joints) for key in SETTINGS}
    for key in ("kd", "action_scale"):  # a wheel's have other units, so it must be named
        named = getattr(settings, key) if isinstance(getattr(settings, key), dict) else {}
        own = per_joint(key, {k: v for k, v in named.items() if k != ".*"}, joints)
        given[key] = {j: v for j, v in given[key].items() if j not in wheels or j in own}
    servos = {}
    for name, servo in found.items():
        if (servo.kp is None) != (name in wheels):  # a servo of the other kind, or none
            servo = replace(servo, kp=None, kd=None, ctrlrange=None, plain=False)
        needs_rotor = servo.kd is None and not servo.armature and name not in given["armature"]
        values: dict[str, Any] = {key: given[key][name] for key in SETTINGS if name in given[key]}
        servo = replace(servo, **values)
        if name in wheels:
            mass = model.body_subtreemass[model.jnt_bodyid[0]] / len(wheels)
            servos[name] = _wheel_servo(servo, mass, wheels[name], needs_rotor)
        else:
            servos[name] = _position_servo(servo, model.joint(name), sizing, needs_rotor)
    return servos


def _position_servo(servo: Servo, joint: Any, sizing: Sizing, needs_rotor: bool) -> Servo:
    effort = servo.effort or np.inf
    kp = servo.kp or _tidy(sizing.kp(joint, effort))
    armature = _tidy(kp / _ROTOR_FREQUENCY**2) if needs_rotor else servo.armature
    kd = _tidy(max(sizing.kd(joint, kp, armature) - joint.damping[0], 0))
    scale = _tidy(min(sizing.action_scale(joint, kp, effort), travel(joint) / 3))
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
        joint = spec.joint(name)
        joint.armature = servo.armature
        if servo.effort != found[name].effort:
            joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE
        actuator = spec.add_actuator(name=servo.name, target=name)
        for field in _INHERITED:
            setattr(actuator, field, getattr(blank, field))
        actuator.trntype = mujoco.mjtTrn.mjTRN_JOINT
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
    if removed := [name for name in before if name not in after]:
        changes.append(f"removed actuators other than position servos: {listing(removed)}")
    elif before != after:
        changes.append("put the actuators in the order of their joints")
    added = [name for name in servos if name not in kept]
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
    joint = model.joint(robot.joints[index])
    kp, kd = -model.actuator_biasprm[index, 1:3]
    if drive == ("velocity" if index in robot.wheels else "position"):
        return
    if drive == "position":
        raise GpusimError(
            f"{joint.name} is a wheel, so it has no position servo. Drive it by velocity or"
            " torque, or set robot.wheels=[]."
        )
    actuator.ctrllimited, actuator.biasprm[:] = mujoco.mjtLimited.mjLIMITED_FALSE, 0
    if drive == "torque":
        actuator.set_to_motor()
    else:
        # A servo that leaves the damping to its joint still needs a gain.
        actuator.set_to_velocity(kv=kd or 5 * joint.damping[0] or kp / 20)
        if spec.option.integrator == mujoco.mjtIntegrator.mjINT_EULER and not kd:
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
