"""Actuator terms. Each runs at every physics substep, and changes its `joint`."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.config import Count, NonNegative, NonNegativeRange, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actuators import Joint
from gpusim.errors import GpusimError, notice_once
from gpusim.robots.names import listing
from gpusim.tasks.common.actuator_networks import Activation, ActuatorNetwork

PerJoint = Positive | dict[str, Positive]
Span = NonNegative | NonNegativeRange | None

_LONGEST_DELAY = 256  # substeps
_USUAL_SPEED = 30.0  # rad/s, as the motors of small quadrupeds have


@term("actuator")
def delay(
    env: Env,
    joint: Joint,
    seconds: Span = None,
    substeps: Span = None,
    latency: NonNegativeRange | None = None,
) -> None:
    """Targets arrive late: by `seconds` or `substeps`, or by a `latency` of whole control steps.

    Give one of the three. A range is drawn from for each episode, ends included. In an episode's
    first steps, the joint gets that episode's first target.
    """
    given = [torch.as_tensor(span) for span in (seconds, substeps, latency) if span is not None]
    if len(given) != 1:
        raise GpusimError("give just one of `seconds` and `substeps`, or `latency`.")
    span, stride = given[0].reshape(-1, len(joint.target)), env.scene.substeps
    if latency is None:  # a latency isn't rounded, so that its schedule mixes two whole steps
        span, stride = (span / (1.0 if seconds is None else joint.dt) + 0.5).floor(), 1
    lag = stride * (span[0] + joint.lot * (span[-1] - span[0] + 1)).floor()
    depth = joint.once(lambda: _depth(stride * span.ceil()), caps_numbers=True)
    if not depth:
        return
    past, started = joint.memory("past", depth), joint.memory("started", 1)
    now = joint.target[:, None]
    recent = torch.cat([now, torch.where(started > 0, past, now)], 1)  # the newest first
    for age in range(stride, depth + 1, stride):
        joint.target = torch.where(lag >= age, recent[:, age], joint.target)
    past.copy_(recent[:, :depth])
    started.fill_(1.0)


def _depth(span: Tensor) -> int:
    if (depth := int(span.max())) > _LONGEST_DELAY:
        raise GpusimError(
            f"that is {depth:,} substeps, and the most is {_LONGEST_DELAY}. Is it in milliseconds?"
        )
    return depth


@term("actuator")
def low_pass(env: Env, joint: Joint, seconds: PerJoint) -> None:
    """Targets pass a first-order filter whose time constant is `seconds`.

    It starts from each episode's first target.
    """
    kept, started = joint.memory("kept", 1), joint.memory("started", 1)
    wanted, share = joint.target, 1.0 - torch.exp(-joint.dt / torch.as_tensor(seconds))
    joint.target = torch.where(started[:, 0] > 0, kept[:, 0], wanted)
    kept.copy_((joint.target + share * (wanted - joint.target))[:, None])
    started.fill_(1.0)


@term("actuator")
def dc_motor(
    env: Env,
    joint: Joint,
    no_load_speed: PerJoint | None = None,
    stall_torque: PerJoint | None = None,
) -> None:
    """A DC motor's limit: the torque stays within `stall_torque` * (±1 - speed / `no_load_speed`).

    The defaults are the robot's limits on each joint's torque (N m) and speed (rad/s).
    """
    stall = joint.effort if stall_torque is None else torch.as_tensor(stall_torque)
    if no_load_speed is None:
        joint.once(lambda: _tell_of_unknown_speeds(env, joint.actuators))
        top = torch.where(joint.speed < math.inf, joint.speed, _USUAL_SPEED)
    else:
        top = torch.as_tensor(no_load_speed)
    joint.once(lambda: _add_rotor_inertia(env, joint, stall / top))
    share = joint.vel / top
    joint.limit(stall * (-1.0 - share), stall * (1.0 - share))


def _add_rotor_inertia(env: Env, joint: Joint, slope: Tensor) -> None:
    """Back-EMF is an explicit damping of `slope`, which chatters if M⁻¹ slope dt has a gain over 2.

    No real motor reaches its speed within a substep: a slow one is geared down, so its rotor is
    heavy. An armature of slope * dt keeps that gain below 1 in any pose.
    """
    model, joints = env.robot.model, env.robot.joints[joint.actuators]
    dofs, needed = model.jnt_dofadr[joints], joint.dt * slope.cpu().numpy()
    data, response = mujoco.MjData(model), np.zeros((len(dofs), model.nv))
    data.qpos = env.robot.qpos
    mujoco.mj_fwdPosition(model, data)
    mujoco.mj_solveM(model, data, response, np.eye(model.nv)[dofs])
    if np.linalg.eigvals(response[:, dofs] * needed).real.max() > 2:
        for own, armature in zip(joints, np.maximum(model.dof_armature[dofs], needed), strict=True):
            env.scene.spec.joints[own].armature = armature
        notice_once(
            "raised the joints' armature, as motors so slow and so strong have heavy rotors. Set"
            " robot.armature to your motors' own."
        )


def _tell_of_unknown_speeds(env: Env, actuators: list[int]) -> None:
    if names := [env.robot.driven[i] for i in actuators if env.robot.speed_limits[i] == math.inf]:
        notice_once(
            f"the robot's file has no speed limit for {listing(names, 3)}, so their motors get a"
            f" no-load speed of {_USUAL_SPEED:g} rad/s. Set robot.speed to your motors' own."
        )


@term("actuator")
def network(
    env: Env,
    joint: Joint,
    weights: str | None = None,
    module: str | None = None,
    activation: Activation | None = None,
    history: Count | None = None,
    input_scale: tuple[float, float] = (1.0, 1.0),
    output_scale: float = 1.0,
) -> None:
    """A network gives the torque, in the servo's place.

    It sees the last `history` position errors (target - position) and then as many velocities, with
    the newest first. Before the episode they are zero. `weights` is an .npz file with the state
    dict of an LSTM, a GRU, an MLP with this `activation`, or your own `module`. `input_scale`
    multiplies the errors and the velocities, and `output_scale` the torque.
    """

    def load() -> ActuatorNetwork:
        if any(env.scene.spec.actuators[i].biasprm[1] >= 0 for i in joint.actuators):
            raise GpusimError("a network needs position targets. Narrow its `joints`.")
        return ActuatorNetwork(weights, module, activation, history, joint.pos.device)

    net, (per_error, per_speed) = joint.once(load), input_scale
    now = torch.stack([(joint.target - joint.pos) * per_error, joint.vel * per_speed], 1)[..., None]
    if net.history > 1:
        past = joint.memory("past", 2, net.history - 1)
        now = torch.cat([now, past], 2)
        past.copy_(now[..., :-1])
    state = [joint.memory(f"state{i}", *shape) for i, shape in enumerate(net.shapes)]
    joint.exert(net(now.flatten(1), state) * output_scale)


def torque_share(env: Env) -> Tensor:
    """(envs, joints): each motor's torque, as a share of the most that it can give."""
    model, ids = env.sim.model, env.parts.actuator_ids
    effort = np.where(model.actuator_forcelimited, model.actuator_forcerange[:, 1], np.inf)
    strength = env.actuators.strength[:, env.parts.actuators]
    return env.state.torque.abs() / (env.constant(effort[ids]) * strength)
