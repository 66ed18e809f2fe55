"""Affine actuators on hinges and sliders: force = gain * input + bias, with MuJoCo's clamps."""

import math
from dataclasses import dataclass

import mujoco

from gpusim.codegen import Scalar, clamp, dot, where
from gpusim.physics.algebra import TINY
from gpusim.physics.kinematics import Vector
from gpusim.physics.model import Model


@dataclass
class Actuation:
    actuator_force: list[Scalar]
    act_dot: list[Scalar]
    qfrc_actuator: list[Scalar]
    damping: list[Scalar]  # -d qfrc_actuator / d qvel, which is diagonal
    passive_gravcomp: list[Scalar]  # the gravity compensation that the actuators don't deliver


def actuation(
    m: Model, qpos: Vector, qvel: Vector, act: Vector, ctrl: Vector, gravcomp: Vector
) -> Actuation:
    delivers = [bool(m.jnt_actgravcomp[joint]) for joint in m.dof_jntid]
    passive = [0.0 if active else force for force, active in zip(gravcomp, delivers, strict=True)]
    out = Actuation([0.0] * m.nu, [0.0] * m.na, [0.0] * m.nv, [0.0] * m.nv, passive)
    if not m.enabled("ACTUATION"):
        return out
    for i in range(m.nu):
        joint, gear = m.actuator_trnid[i][0], m.actuator_gear[i][0]
        dof, drive = m.jnt_dofadr[joint], ctrl[i]
        if m.actuator_ctrllimited[i] and m.enabled("CLAMPCTRL"):
            drive = clamp(drive, *m.actuator_ctrlrange[i])
        if (adr := m.actuator_actadr[i]) >= 0:
            rate = out.act_dot[adr] = _activation_rate(m, i, act[adr], drive)
            drive = next_activation(m, i, act[adr], rate) if m.actuator_actearly[i] else act[adr]
        if disabled(m, i):
            continue
        gain, bias = _coefficients(m, i)
        state = (1.0, gear * qpos[m.jnt_qposadr[joint]], gear * qvel[dof])
        force = dot(bias, state, dot(gain, state) * drive)
        damping = -gear * gear * (bias[2] + gain[2] * drive)
        if m.actuator_forcelimited[i]:
            force, damping = _saturate(force, damping, *m.actuator_forcerange[i])
        out.actuator_force[i] = force
        out.qfrc_actuator[dof] += gear * force
        out.damping[dof] += damping

    for dof, joint in enumerate(m.dof_jntid):
        out.qfrc_actuator[dof] += gravcomp[dof] if delivers[dof] else 0.0
        if m.jnt_actfrclimited[joint]:
            out.qfrc_actuator[dof], out.damping[dof] = _saturate(
                out.qfrc_actuator[dof], out.damping[dof], *m.jnt_actfrcrange[joint]
            )
    return out


def disabled(m: Model, actuator: int) -> bool:
    group = m.actuator_group[actuator]
    return 0 <= group <= 30 and bool(m.opt.disableactuator >> group & 1)


def _coefficients(m: Model, i: int) -> tuple[Vector, Vector]:
    """Gain and bias, each as coefficients of (1, length, velocity)."""
    gain, bias = m.actuator_gainprm[i][:3], m.actuator_biasprm[i][:3]
    if m.actuator_gaintype[i] == mujoco.mjtGain.mjGAIN_FIXED:
        gain = [gain[0], 0.0, 0.0]
    if m.actuator_biastype[i] == mujoco.mjtBias.mjBIAS_NONE:
        bias = [0.0, 0.0, 0.0]
    return gain, bias


def _saturate(force: Scalar, damping: Scalar, low: Scalar, high: Scalar) -> tuple[Scalar, Scalar]:
    """A force at its limit no longer responds to velocity."""
    return clamp(force, low, high), where((force > low) & (force < high), damping, 0.0)


def _time_constant(m: Model, i: int) -> float:
    return max(m.actuator_dynprm[i][0], TINY)


def _activation_rate(m: Model, i: int, act: Scalar, ctrl: Scalar) -> Scalar:
    if m.actuator_dyntype[i] == mujoco.mjtDyn.mjDYN_INTEGRATOR:
        return ctrl
    return (ctrl - act) / _time_constant(m, i)


def next_activation(m: Model, i: int, act: Scalar, rate: Scalar) -> Scalar:
    """Actuator `i`'s activation one time step on."""
    h = m.opt.timestep
    if m.actuator_dyntype[i] == mujoco.mjtDyn.mjDYN_FILTEREXACT:
        h = _time_constant(m, i) * (1.0 - math.exp(-h / _time_constant(m, i)))
    act = act + rate * h
    return clamp(act, *m.actuator_actrange[i]) if m.actuator_actlimited[i] else act
