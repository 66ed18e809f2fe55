"""The events behind `task.randomize`. Their parameters are its keys, and they run in this order.

Every value is drawn from the model's nominal one, so draws never compound.
"""

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.backends.simulator import assign
from gpusim.config import NonNegativeRange, PositiveRange, Range
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.kinds.actions import damping_on_joints
from gpusim.errors import GpusimError
from gpusim.robots.prepare.measured import FIELDS

_GAINS = ("actuator_gainprm", "actuator_biasprm")
_MASS = ("body_mass", "body_inertia")


def _write(target: Tensor, value: Tensor, mask: Tensor) -> None:
    assign(target, value.to(target.dtype), mask)


@term(
    "randomizer",
    when="startup",
    symmetric=True,
    per_env={
        "link_mass": _MASS,
        "base_mass": _MASS,
        "payload": _MASS,
        "com": ["body_ipos"],
        "armature": ["dof_armature"],
    },
)
def masses(
    env: Env,
    mask: Tensor,
    link_mass: PositiveRange | None = None,
    base_mass: Range | None = None,
    com: Range | None = None,
    armature: PositiveRange | None = None,
    payload: Range | None = None,
) -> None:
    """Vary the masses, once per env, since new masses need a matrix inverse.

    `link_mass` is a factor for each body, and `armature` one for each joint. `base_mass` adds
    kilograms to the base. Without it, `payload` adds a share of the robot's mass. `com` moves the
    base's centre of mass by metres along each axis. If a range changes during training, each env
    keeps its relative place in it.
    """
    model, base, values = env.sim.model, env.robot.base, {}
    drawn = env.memory.zeros("drawn", dtype=torch.bool)

    def draw(name: str, bounds: Range | None, columns: int) -> Tensor:
        low, high = bounds or (1.0, 1.0)
        share = env.memory.zeros(name, columns)
        assign(share, env.memory.uniform(columns, 0.0, 1.0), ~drawn)
        return low + (high - low) * share

    if payload and not base_mass:
        low, high = (share * float(model.body_subtreemass[base]) for share in payload)
        base_mass = low, high
    if link_mass or base_mass:
        factor = draw("link_mass", link_mass, model.nbody)
        if base_mass:
            _require_mass_left(model.body_mass[base] * (link_mass or (1.0,))[0], base_mass[0])
            factor[:, base] += draw("base_mass", base_mass, 1)[:, 0] / model.body_mass[base]
        values["body_mass"] = env.constant(model.body_mass) * factor
        values["body_inertia"] = env.constant(model.body_inertia) * factor[..., None]
    if com:
        values["body_ipos"] = env.constant(model.body_ipos).repeat(env.num_envs, 1, 1)
        values["body_ipos"][:, base] += draw("com", com, 3)
    if armature:
        factor = draw("armature", armature, model.nv)
        values["dof_armature"] = env.constant(model.dof_armature) * factor
    drawn.fill_(True)
    others = env.parts.index(np.setdiff1d(np.arange(1, model.nbody), env.robot.bodies))
    for name in values.keys() - {"dof_armature"}:  # objects have randomisers of their own
        values[name][:, others] = env.sim.params[name][:, others].float()
    env.sim.set_params(mask, **values)


def _require_mass_left(lightest: float, added: float) -> None:
    if lightest + added <= 0:
        raise GpusimError(
            f"task.randomize.base_mass takes up to {-added:g} kg from a base of {lightest:.3g} kg."
            " Narrow its range, or that of `payload`."
        )


@term("randomizer", per_env=["geom_friction"])
def friction(env: Env, mask: Tensor, friction: PositiveRange) -> None:
    """Draw one coefficient of sliding friction for each env.

    It is set on every geom and `<pair>`, so it holds whichever way two geoms' values are mixed.
    """
    drawn = env.memory.uniform(1, *friction)
    sliding, (first, end) = env.sim.params["geom_friction"][..., 0], env.scene.yielding_geoms
    for geoms in (sliding[:, :first], sliding[:, end:]):
        _write(geoms, drawn, mask)
    if env.sim.model.npair:
        _write(env.sim.params["pair_friction"][..., :2], drawn[..., None], mask)


@term("randomizer", per_env=["dof_frictionloss"])
def joint_friction(env: Env, mask: Tensor, joint_friction: NonNegativeRange) -> None:
    """Draw the dry friction of each joint (N m)."""
    model, loss = env.sim.model, env.sim.params["dof_frictionloss"]
    free = model.jnt_type[model.dof_jntid] == mujoco.mjtJoint.mjJNT_FREE
    dofs = np.flatnonzero(np.isin(model.dof_bodyid, env.robot.bodies) & ~free)
    index, drawn = env.parts.index(dofs), env.memory.uniform(len(dofs), *joint_friction)
    loss[:, index] = torch.where(mask[:, None], drawn.to(loss.dtype), loss[:, index])


@term("randomizer", per_env=list(FIELDS.values()))
def fitted(env: Env, mask: Tensor, fitted: Range) -> None:
    """Draw what `gpusim fit` measured: the value + a draw from this range * its `uncertainty`.

    For those joints it takes the place of `armature` and `joint_friction`. The robot's `delay` is
    drawn likewise, in place of `latency`. For a robot that wasn't fitted, it does nothing.
    """
    model = env.sim.model
    for key, field in FIELDS.items():
        if margins := getattr(env.robot.properties.uncertainty, key):
            dofs = [model.joint(name).dofadr[0] for name in margins]
            spread = env.constant(list(margins.values())) * env.memory.uniform(len(dofs), *fitted)
            centre, least = getattr(model, field)[dofs], 0.5 * (key == "armature")  # or it chatters
            drawn = torch.maximum(env.constant(centre) + spread, env.constant(least * centre))
            values, index = env.sim.params[field], env.parts.index(dofs)
            values[:, index] = torch.where(mask[:, None], drawn.to(values.dtype), values[:, index])


@term(
    "randomizer",
    per_env={"kp": _GAINS, "kd": _GAINS, "motor_strength": [*_GAINS, "actuator_forcerange"]},
)
def gains(
    env: Env,
    mask: Tensor,
    kp: PositiveRange | None = None,
    kd: PositiveRange | None = None,
    motor_strength: PositiveRange | None = None,
) -> None:
    """Draw factors for each joint's gains, and for its torque and torque limit (`motor_strength`).

    A position servo's `kd` includes its joint's damping, which is where many files write that gain.
    A velocity servo has only a `kd`, and a torque motor has only its strength.
    """
    model, params, strength = env.sim.model, env.sim.params, env.actuators.strength
    if motor_strength:
        if isinstance(motor_strength[1], float) and motor_strength[1] > 1:  # in its trial
            _require_no_joint_limits(env)
        _write(strength, env.memory.uniform(model.nu, *motor_strength), mask)
        limits = env.constant(model.actuator_forcerange) * strength[..., None]
        _write(params["actuator_forcerange"], limits, mask)
    kp_factor, kd_factor = (env.memory.uniform(model.nu, *x) if x else 1.0 for x in (kp, kd))
    stiffer, damper = strength * kp_factor, strength * kd_factor
    gain, (offset, stiffness, damping) = model.actuator_gainprm[:, 0], model.actuator_biasprm.T[:3]
    by_position, by_velocity = stiffness != 0, (stiffness == 0) & (damping != 0)
    factor = (
        env.constant(by_position) * stiffer
        + env.constant(by_velocity) * damper
        + env.constant(~by_position & ~by_velocity) * strength
    )
    _write(params["actuator_gainprm"][..., 0], env.constant(gain) * factor, mask)
    _write(params["actuator_biasprm"][..., 1], env.constant(stiffness) * stiffer, mask)
    servo_damping = env.constant(damping) * damper
    if kd and (on_joint := damping_on_joints(env)).any():
        servo_damping -= env.constant(on_joint) * (kd_factor - 1.0)  # the joint keeps its own
    _write(params["actuator_biasprm"][..., 2], servo_damping, mask)
    if offset.any():
        _write(params["actuator_biasprm"][..., 0], env.constant(offset) * factor, mask)


def _require_no_joint_limits(env: Env) -> None:
    model, joints = env.sim.model, env.robot.joints[env.parts.actuator_ids]
    for joint in map(model.joint, joints[model.jnt_actfrclimited[joints] > 0]):
        raise GpusimError(
            f"task.randomize.motor_strength can't be above 1, as {joint.name} has one limit on the"
            " sum of several torques. Narrow the range, or remove that `actuatorfrcrange`."
        )


@term("randomizer")
def encoder_offset(env: Env, mask: Tensor, encoder_offset: Range) -> None:
    """Draw an error for each joint's encoder (rad), which shifts its readings and its targets.

    It is added to the robot's own `encoder_offset`, and the range widens by that one's uncertainty.
    """
    names, found = env.parts.joint_names, env.robot.properties
    offsets = env.memory.uniform(len(names), *encoder_offset)
    if found.encoder_offset:
        own = found.encoder_offset, found.uncertainty.encoder_offset
        centre, margin = (env.constant([x.get(name, 0.0) for name in names]) for x in own)
        offsets = offsets + centre + margin * env.memory.uniform(len(names), -1.0, 1.0)
    if env.robot.wheels:  # nothing reads their angles
        offsets[:, env.parts.index(env.robot.wheels)] = 0.0
    _write(env.actuators.encoder_offset, offsets, mask)
