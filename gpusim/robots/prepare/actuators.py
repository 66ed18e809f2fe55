"""The actuators of a robot's file, read as one servo for each joint or tendon."""

from dataclasses import dataclass, replace
from typing import Any

import mujoco
import numpy as np

from gpusim.errors import GpusimError
from gpusim.physics.coverage import enum_name, label
from gpusim.robots.builder import RobotBuilder
from gpusim.robots.geometry import moments, scalar_joints
from gpusim.robots.names import JOINT_ORDER, is_reordered, listing, match, unused


@dataclass(frozen=True)
class Servo:
    """What drives a joint or a tendon. As read from a file, what the file doesn't give is None.

    Once it is tuned, only a wheel's has no `kp`.
    """

    name: str = ""  # the actuator's
    joint: str = ""  # for a tendon, the one that it moves most
    tendon: str | None = None
    moment: float = 1.0  # of the tendon about that joint
    armature: float = 0.0
    effort: float | None = None
    speed: float | None = None
    kp: float | None = None
    kd: float | None = None
    action_scale: float | None = None
    ctrlrange: tuple[float, float] | None = None
    key_targets: tuple[float, ...] = ()  # the position that each keyframe's `ctrl` asks for
    lag: tuple[float, float] = (0.0, 0.0)  # s: the control's delay, and its filter's time constant
    plain: bool = False  # the file has one actuator here, which is just such a servo


def read_servos(
    builder: RobotBuilder, original: mujoco.MjModel, model: mujoco.MjModel
) -> dict[str, Servo]:
    """Those that `joints` selects, else those with actuators, else one for every joint.

    Joints come first, by their names. A tendon's servo goes by its actuator's name.
    """
    patterns, joints = builder.settings.joints, scalar_joints(model)
    on_joints, on_tendons, unfit = _sort_actuators(original, joints)
    servos = {name: _on_joint(original, name, on_joints.get(name, [])) for name in joints}
    for tendon, actuators in on_tendons.items():
        servo = _on_tendon(original, tendon, actuators)
        name = unused(servo.name, set(servos))
        servos[name] = replace(servo, name=name)
    names = list(servos)
    if patterns is not None:
        chosen = [names[i] for i in match("joint in joints", patterns, names)]
        if is_reordered(patterns, chosen):
            builder.changes.append(f"ignored the order of `joints`. {JOINT_ORDER.rstrip('.')}")
    elif unfit:
        raise GpusimError(
            f"{listing(unfit, most=3)} can't become a servo on a joint or a tendon. Keep the file's"
            " actuators with task.own_actuators=true, or set `joints` to drive only those."
        )
    else:
        followers = model.eq_obj1id[model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)]
        chosen = [name for name in names if name in on_joints or servos[name].tendon]
        chosen = chosen or [name for name in joints if model.joint(name).id not in followers]
    if not chosen:
        raise GpusimError("no joint is driven. Set `joints` to the hinges and slides that are.")
    if several := [name for name in chosen if len(on_joints.get(name, [])) > 1]:
        builder.changes.append(
            f"joined the actuators of {listing(several, most=3)} into one servo each, with the sum"
            " of their gains and the largest of their limits"
        )
    return {name: replace(servos[name], speed=builder.speeds.get(name)) for name in chosen}


def _sort_actuators(
    model: mujoco.MjModel, joints: list[str]
) -> tuple[dict[str, list[int]], dict[int, list[int]], list[str]]:
    """The robot's actuators: by joint, by tendon, and those that no servo can stand for."""
    on_joints: dict[str, list[int]] = {}
    on_tendons: dict[int, list[int]] = {}
    unfit, root = [], model.body_rootid[model.joint(joints[0]).bodyid[0]]
    for i, target in enumerate(model.actuator_trnid[:, 0].tolist()):
        kind = enum_name(mujoco.mjtTrn, model.actuator_trntype[i]).removesuffix("inparent")
        if kind == "joint" and model.joint(target).name in joints:
            on_joints.setdefault(model.joint(target).name, []).append(i)
        elif not _is_enabled(model, i) or root not in _trees(model, kind, target):
            continue
        elif kind == "tendon" and (_is_fixed(model, target) or _read(model, i).kp):
            on_tendons.setdefault(target, []).append(i)
        elif kind != "joint" or model.jnt_type[target] == mujoco.mjtJoint.mjJNT_BALL:
            unfit.append(label(model, "actuator", i))
    for name, actuators in on_joints.items():
        on_joints[name] = [i for i in actuators if _is_enabled(model, i)] or actuators
    return on_joints, on_tendons, unfit


def _is_enabled(model: mujoco.MjModel, actuator: int) -> bool:
    return not model.opt.disableactuator >> model.actuator_group[actuator] & 1


def _is_fixed(model: mujoco.MjModel, tendon: int) -> bool:
    return bool(model.wrap_type[model.tendon_adr[tendon]] == mujoco.mjtWrap.mjWRAP_JOINT)


def _trees(model: mujoco.MjModel, kind: str, target: int) -> np.ndarray:
    """The roots of what an actuator moves."""
    if kind == "tendon":
        return model.body_rootid[model.dof_bodyid[moments(model, model.qpos0)[target] != 0]]
    bodies = {"joint": model.jnt_bodyid, "body": np.arange(model.nbody)}
    return model.body_rootid[bodies.get(kind, model.site_bodyid)[[target]]]


def _on_joint(model: mujoco.MjModel, name: str, actuators: list[int]) -> Servo:
    joint = model.joint(name)
    limit = model.jnt_actfrclimited[joint.id] * model.jnt_actfrcrange[joint.id]
    servo = _joined(model, actuators, limit)
    return replace(servo, name=servo.name or name, joint=name, armature=float(joint.armature[0]))


def _on_tendon(model: mujoco.MjModel, tendon: int, actuators: list[int]) -> Servo:
    name, arms = model.tendon(tendon).name, np.abs(moments(model, model.qpos0)[tendon])
    limit = model.tendon_actfrclimited[tendon] * model.tendon_actfrcrange[tendon]
    servo, joint = _joined(model, actuators, limit), model.joint(model.dof_jntid[arms.argmax()])
    return replace(
        servo,
        name=servo.name or name,
        joint=joint.name,
        tendon=name,
        moment=float(arms.max()),
        armature=float(model.tendon_armature[tendon]),
    )


def _joined(model: mujoco.MjModel, actuators: list[int], limit: np.ndarray) -> Servo:
    """Several actuators as one, within a limit on their sum. <position> and <velocity> make PD."""
    parts = [_read(model, i) for i in actuators]
    strongest = max((part.effort for part in parts if part.effort), default=0.0)
    stiff = [part.kp for part in parts if part.kp is not None]
    damped = [part.kd for part in parts if part.kd is not None]
    main = max(parts, key=lambda part: part.kp or 0, default=Servo())
    return replace(
        main,
        effort=_least_limit([strongest, np.abs(limit).min()]),
        kp=sum(stiff) if stiff else None,
        kd=sum(damped) if damped else None,
        plain=main.plain and len(parts) == 1,
    )


def _least_limit(limits: list[Any]) -> float | None:
    return min((float(limit) for limit in limits if 0 < limit < np.inf), default=None)


def _lag(model: mujoco.MjModel, i: int) -> tuple[float, float]:
    filters = enum_name(mujoco.mjtDyn, model.actuator_dyntype[i]).startswith("filter")
    return float(model.actuator_delay[i]), float(model.actuator_dynprm[i, 0] * filters)


def _read(model: mujoco.MjModel, i: int) -> Servo:
    """force = gain ctrl + bias . (1, length, velocity), with length = gear position."""
    gear, gain = model.actuator_gear[i, 0], model.actuator_gainprm[i, 0]
    bias, ctrl = model.actuator_biasprm[i], model.actuator_ctrladr[i]
    kinds = (
        enum_name(mujoco.mjtGain, model.actuator_gaintype[i]),
        enum_name(mujoco.mjtBias, model.actuator_biastype[i]),
    )
    ctrlrange, clamped = model.actuator_ctrlrange[ctrl], model.actuator_ctrllimited[ctrl]
    servo, limits = Servo(model.actuator(i).name, lag=_lag(model, i)), []
    if model.actuator_forcelimited[i]:
        limits.append(abs(gear) * np.abs(model.actuator_forcerange[i]).min())
    if kinds == ("fixed", "none") and clamped:
        limits.append(abs(gear * gain) * np.abs(ctrlrange).max())
    elif kinds == ("fixed", "affine") and (bias[1] < 0 or bias[2] < 0):
        kp, kd = float(-bias[1] * gear**2), abs(float(bias[2] * gear**2))
        extras = ("dyntype", "delay", "damping", "armature")
        plain = gear == 1 and gain == (kp or kd) and bias[0] == 0
        plain = plain and model.actuator_forcerange[i].sum() == 0
        plain = plain and not any(getattr(model, f"actuator_{field}")[i] for field in extras)
        servo = replace(servo, kp=kp if kp > 0 else None, kd=kd, plain=bool(plain))
        if model.actuator_dyntype[i] != mujoco.mjtDyn.mjDYN_INTEGRATOR:
            slope, offset = gear * gain / (kp or kd), gear * bias[0] / (kp or kd)
            low, high = sorted((slope * ctrlrange + offset).tolist())
            servo = replace(servo, ctrlrange=(low, high) if clamped and low < high else None)
            servo = replace(servo, key_targets=tuple(slope * model.key_ctrl[:, ctrl] + offset))
    return replace(servo, effort=_least_limit(limits))


def hold_objects(builder: RobotBuilder, original: mujoco.MjModel, model: mujoco.MjModel) -> None:
    """No policy drives a second arm or a door, so a servo of theirs becomes a spring."""
    own, held, key = scalar_joints(model), [], builder.keyframe
    for i in np.flatnonzero(original.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT).tolist():
        servo, name = _read(original, i), original.joint(original.actuator_trnid[i, 0]).name
        joint = builder.spec.joint(name)
        if joint is None or name in own or not servo.kp:
            continue
        target = 0.0 if key is None else original.key_qpos[key, original.joint(name).qposadr[0]]
        if joint.type == mujoco.mjtJoint.mjJNT_HINGE and joint.compiler.degree:
            target = np.degrees(target)
        joint.springref += (target - joint.springref) * servo.kp / (servo.kp + joint.stiffness[0])
        joint.stiffness[0] += servo.kp
        joint.damping[0] += servo.kd
        held.append(name)
    if held:
        builder.changes.append(f"held with springs, in place of their servos: {listing(held)}")
