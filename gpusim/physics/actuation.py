"""Affine actuators on hinges, sliders and tendons: force = gain * input + bias, clamped."""

import math
from dataclasses import dataclass

import mujoco
import numpy as np

from gpusim.codegen import Scalar, absolute, clamp, dot, where
from gpusim.physics.algebra import TINY
from gpusim.physics.kinematics import Tree, Vector, add_scaled
from gpusim.physics.model import Model
from gpusim.physics.tendons import Coordinate


@dataclass
class Actuation:
    actuator_force: list[Scalar]
    act_dot: list[Scalar]
    qfrc_actuator: list[Scalar]
    damping: list[Scalar]  # -d force / d velocity, of the actuators on each dof
    tendon_damping: list[Scalar]  # and of those on each tendon
    passive_gravcomp: list[Scalar]  # the gravity compensation that the actuators don't deliver


def actuation(tree: Tree, qvel: Vector, act: Vector, ctrl: Vector, gravcomp: Vector) -> Actuation:
    m = tree.m
    delivers = [bool(m.jnt_actgravcomp[joint]) for joint in m.dof_jntid]
    passive = [0.0 if active else force for force, active in zip(gravcomp, delivers, strict=True)]
    zeros: list[list[Scalar]] = [[0.0] * size for size in (m.nu, m.na, m.nv, m.nv, m.ntendon)]
    out = Actuation(*zeros, passive)  # type: ignore[call-arg]
    if not m.enabled("ACTUATION"):
        return out
    outputs: dict[int, tuple[Scalar, Scalar]] = {}  # force and damping
    for i in range(m.nu):
        gear, drive, target = m.actuator_gear[i][0], ctrl[i], target_of(tree, i)
        if m.actuator_ctrllimited[i] and m.enabled("CLAMPCTRL"):
            drive = clamp(drive, *m.actuator_ctrlrange[i])
        if (adr := m.actuator_actadr[i]) >= 0:
            rate = out.act_dot[adr] = _activation_rate(m, i, act[adr], drive)
            drive = next_activation(m, i, act[adr], rate) if m.actuator_actearly[i] else act[adr]
        if not disabled(m, i):
            gain, bias = _coefficients(m, i)
            state = (1.0, gear * target.length, gear * target.velocity(qvel))
            force = dot(bias, state, dot(gain, state) * drive)
            outputs[i] = force, -gear * gear * (bias[2] + gain[2] * drive)
    _limit_tendon_forces(m, outputs)

    for i, (force, damping) in outputs.items():
        if m.actuator_forcelimited[i]:
            force, damping = _saturate(force, damping, *m.actuator_forcerange[i])
        out.actuator_force[i] = force
        moment = target_of(tree, i).row
        out.qfrc_actuator = add_scaled(out.qfrc_actuator, moment, m.actuator_gear[i][0] * force)
        if on_tendon(m, i):
            out.tendon_damping[m.actuator_trnid[i][0]] += damping
        else:
            out.damping[m.jnt_dofadr[m.actuator_trnid[i][0]]] += damping

    for dof, joint in enumerate(m.dof_jntid):
        out.qfrc_actuator[dof] += gravcomp[dof] if delivers[dof] else 0.0
        if m.jnt_actfrclimited[joint]:
            out.qfrc_actuator[dof], out.damping[dof] = _saturate(
                out.qfrc_actuator[dof], out.damping[dof], *m.jnt_actfrcrange[joint]
            )
    return out


def on_tendon(m: Model, actuator: int) -> bool:
    return bool(m.actuator_trntype[actuator] == mujoco.mjtTrn.mjTRN_TENDON)


def target_of(tree: Tree, i: int) -> Coordinate:
    coordinate = Coordinate.of_tendon if on_tendon(tree.m, i) else Coordinate.of_joint
    return coordinate(tree, tree.m.actuator_trnid[i][0])


def _limit_tendon_forces(m: Model, outputs: dict[int, tuple[Scalar, Scalar]]) -> None:
    """Scale down the actuators of each tendon whose total force is out of range."""
    for tendon in np.flatnonzero(m.tendon_actfrclimited):
        own = [i for i in outputs if on_tendon(m, i) and m.actuator_trnid[i][0] == tendon]
        total = sum((outputs[i][0] for i in own), 0.0)
        allowed, responds = _saturate(total, 1.0, *m.tendon_actfrcrange[tendon])
        share = where(
            absolute(total) > 0.0, allowed / where(absolute(total) > 0.0, total, 1.0), 1.0
        )
        for i in own:
            outputs[i] = outputs[i][0] * share, outputs[i][1] * responds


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
