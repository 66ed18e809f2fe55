"""Position servos for the joints: the file's own where it has them, and sized ones elsewhere."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.coverage import enum_name
from gpusim.physics.model import SLIDE
from gpusim.robots.geometry import scalar_joints
from gpusim.robots.names import listing, match, per_joint
from gpusim.robots.robot import RobotConfig

SETTINGS = ("kp", "kd", "effort", "armature", "action_scale")

# What a new actuator would take from the file's <default>.
_INHERITED = (
    *("gear", "gainprm", "biasprm", "dyntype", "dynprm", "damping", "armature", "delay", "nsample"),
    *("ctrlspec", "ctrllimited", "ctrlrange", "forcelimited", "forcerange", "group"),
    *("actdim", "actlimited", "actrange"),
)


@dataclass(frozen=True)
class Servo:
    """What drives a joint. As read from a file, a field that the file doesn't give is None."""

    name: str
    armature: float
    effort: float | None = None
    kp: float | None = None
    kd: float | None = None
    action_scale: float | None = None
    ctrlrange: tuple[float, float] | None = None


def file_servos(model: mujoco.MjModel, patterns: list[str] | None) -> dict[str, Servo]:
    """By joint: those that `patterns` selects, else those with actuators, else all."""
    joints = scalar_joints(model)
    driven: dict[str, list[int]] = {}
    for i in range(model.nactuator):
        if enum_name(mujoco.mjtTrn, model.actuator_trntype[i]).startswith("joint"):
            driven.setdefault(model.joint(model.actuator_trnid[i, 0]).name, []).append(i)
    if patterns is not None:
        chosen = [joints[i] for i in match("joint in joints", patterns, joints)]
    else:
        followers = model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)]
        chosen = [name for name in joints if name in driven]
        chosen = chosen or [name for name in joints if model.joint(name).id not in followers]
    if not chosen:
        raise GpusimError("no joint is driven. Set `joints` to the hinges and slides that are.")
    return {name: _read(model, name, driven.get(name, [])) for name in chosen}


def _read(model: mujoco.MjModel, name: str, actuators: list[int]) -> Servo:
    joint = model.joint(name)
    limits = []
    if model.jnt_actfrclimited[joint.id]:
        limits.append(np.abs(model.jnt_actfrcrange[joint.id]).min())
    servo = Servo(name, float(joint.armature[0]))
    for i in actuators[:1]:
        gear, gain = model.actuator_gear[i, 0], model.actuator_gainprm[i, 0]
        bias = model.actuator_biasprm[i]
        kinds = (
            enum_name(mujoco.mjtGain, model.actuator_gaintype[i]),
            enum_name(mujoco.mjtBias, model.actuator_biastype[i]),
        )
        ctrlrange = model.actuator_ctrlrange[model.actuator_ctrladr[i]]
        clamped = model.actuator_ctrllimited[model.actuator_ctrladr[i]]
        servo = replace(servo, name=model.actuator(i).name or name)
        if model.actuator_forcelimited[i]:
            limits.append(abs(gear) * np.abs(model.actuator_forcerange[i]).min())
        if kinds == ("fixed", "none") and clamped:
            limits.append(abs(gear * gain) * np.abs(ctrlrange).max())
        elif kinds == ("fixed", "affine") and bias[1] < 0:
            servo = replace(servo, kp=float(-bias[1] * gear**2), kd=abs(float(bias[2] * gear**2)))
            if clamped and gear == 1 and gain == -bias[1]:
                servo = replace(servo, ctrlrange=tuple(ctrlrange.tolist()))
    return replace(servo, effort=min((float(limit) for limit in limits if limit), default=None))


def tune(
    model: mujoco.MjModel, found: dict[str, Servo], config: RobotConfig, legs: int, height: float
) -> dict[str, Servo]:
    """Fill in each servo from the config, else the file, else the robot's weight and size.

    `height` is that of the hips. The constants give gains near those that people train with.
    """
    given = {key: per_joint(key, getattr(config, key), list(found)) for key in SETTINGS}
    load = model.body_subtreemass[model.jnt_bodyid[0]] * 9.81 * height / legs  # N m
    servos = {}
    for name, own in found.items():
        joint = model.joint(name)
        unit = height if joint.type[0] == SLIDE else 1.0  # what stands in for a radian
        values: dict[str, Any] = {key: given[key].get(name, getattr(own, key)) for key in SETTINGS}
        effort = values["effort"] or np.inf
        kp = values["kp"] = values["kp"] or _tidy(min(3 * load / unit**2, 2 * effort / unit))
        if values["kd"] is None:
            values["kd"] = _tidy(max(0.036 * kp * height**0.5 - joint.damping[0], 0))
        if own.kp is None and not own.armature and name not in given["armature"]:
            values["armature"] = _tidy(kp / 50**2)  # a bare joint then rings at 50 rad/s at most
        if values["action_scale"] is None:
            travel = np.ptp(joint.range) if joint.limited[0] else np.inf
            values["action_scale"] = _tidy(min(0.25 * unit, effort / kp, travel / 3))
        servos[name] = replace(own, **values)
    return servos


def _tidy(value: float) -> float:
    return float(f"{value:.2g}")


def install(
    spec: mujoco.MjSpec,
    model: mujoco.MjModel,
    found: dict[str, Servo],
    servos: dict[str, Servo],
    changes: list[str],
) -> None:
    """Make `servos` the only actuators, in the order of their joints."""
    kept = [name for name in servos if _is_plain(model, name, found[name])]
    before = [actuator.name or actuator.target for actuator in spec.actuators]
    for actuator in spec.actuators:
        spec.delete(actuator)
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
        actuator.set_to_position(kp=servo.kp, kv=servo.kd)
        if servo.effort:
            actuator.forcelimited, actuator.forcerange = True, [-servo.effort, servo.effort]
        if servo.ctrlrange:
            actuator.ctrllimited, actuator.ctrlrange = True, servo.ctrlrange

    after = [servos[name].name for name in kept]
    if removed := [name for name in before if name not in after]:
        changes.append(f"removed actuators other than position servos: {listing(removed)}")
    elif before != after:
        changes.append("put the actuators in the order of their joints")
    if added := len(servos) - len(kept):
        changes.append(f"added {added} position servos")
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
    explicit = spec.option.integrator in (
        mujoco.mjtIntegrator.mjINT_EULER,
        mujoco.mjtIntegrator.mjINT_RK4,
    )
    if explicit and any(servos[name].kd and servos[name].kd != found[name].kd for name in servos):
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        changes.append("switched to the implicitfast integrator, which keeps servo damping stable")


def _is_plain(model: mujoco.MjModel, joint: str, servo: Servo) -> bool:
    """Whether the joint's first actuator is just what `install` would make of it."""
    if servo.kp is None:
        return False
    on_joint = model.actuator_trntype <= int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
    i = np.flatnonzero(on_joint & (model.actuator_trnid[:, 0] == model.joint(joint).id))[0]
    extras = ("dyntype", "delay", "damping", "armature")
    return bool(
        model.actuator_gear[i, 0] == 1
        and model.actuator_gainprm[i, 0] == servo.kp
        and model.actuator_biasprm[i, 0] == 0
        and model.actuator_forcerange[i].sum() == 0
        and not any(getattr(model, f"actuator_{field}")[i] for field in extras)
    )
