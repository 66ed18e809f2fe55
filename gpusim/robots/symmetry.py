"""Whether a robot whose joints have mirror images also moves like its mirror image."""

import copy
from collections.abc import Sequence

import mujoco
import numpy as np

from gpusim.robots.prepare.measured import FIELDS
from gpusim.robots.robot import Robot

# Vendors' files differ a little from side to side, and that must pass.
_OFF_CENTRE = 0.04  # of the centre of mass, as a share of the robot's radius
_INERTIA = 0.15  # of the mass matrix, relative to its diagonal
_RATIO = 0.1  # of gains, torque limits, friction and the like
_RANGE = 0.1  # as a share of a joint's range


def with_motors_alike(robot: Robot, order: Sequence[int]) -> mujoco.MjModel:
    """No two real motors are equal, so fitted values don't count as a difference of the sides."""
    if not robot.settings.uncertainty:
        return robot.model
    model = copy.copy(robot.model)
    dofs = model.jnt_dofadr[robot.joints]
    for values in (getattr(model, field) for field in FIELDS.values()):
        values[dofs] = (values[dofs] + values[dofs[list(order)]]) / 2
    return model


def asymmetry(
    model: mujoco.MjModel, qpos: np.ndarray, order: Sequence[int], signs: Sequence[float]
) -> str | None:
    """What differs between left and right in the standing pose `qpos`, or None.

    In the x-z plane's mirror, actuator i's joint moves as `signs[i]` times actuator `order[i]`'s.
    """
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_forward(model, data)
    twins, senses = np.asarray(order), np.asarray(signs)
    return (
        _off_centre(model, data)
        or _unequal_joints(model, data, twins, senses)
        or _unequal_inertia(model, data, twins, senses)
        or _unequal_friction(model, twins)
    )


def _joints(model: mujoco.MjModel) -> np.ndarray:
    return model.actuator_trnid[:, 0]


def _pair(model: mujoco.MjModel, twins: np.ndarray, actuator: int) -> str:
    one, other = (model.joint(_joints(model)[k]).name for k in (actuator, twins[actuator]))
    return f"{one!r} and {'its mirror image' if one == other else repr(other)}"


def _off_centre(model: mujoco.MjModel, data: mujoco.MjData) -> str | None:
    root = model.body_rootid[model.jnt_bodyid[_joints(model)[0]]]
    centre = data.subtree_com[root]
    aside = centre[1] - data.xanchor[_joints(model), 1].mean()
    radius = np.linalg.norm(data.xpos[model.body_rootid == root] - centre, axis=1).max()
    if abs(aside) <= _OFF_CENTRE * radius:
        return None
    side = "left" if aside > 0 else "right"
    return f"the robot's centre of mass is {100 * abs(aside):.1f} cm to the {side}."


def _unequal_joints(
    model: mujoco.MjModel, data: mujoco.MjData, twins: np.ndarray, signs: np.ndarray
) -> str | None:
    joints = _joints(model)
    dofs, standing = model.jnt_dofadr[joints], data.qpos[model.jnt_qposadr[joints]]

    def spans(bounds: np.ndarray, limited: np.ndarray, tolerance: float) -> np.ndarray:
        bounds = np.where(limited[:, None], bounds, [-1e9, 1e9])
        mirrored = np.sort(signs[:, None] * bounds[twins], axis=1)
        width = np.minimum(np.ptp(bounds, axis=1), np.ptp(mirrored, axis=1))
        return abs(bounds - mirrored).max(1) > tolerance * width

    def sizes(values: np.ndarray) -> np.ndarray:
        return _differ(values, values[twins])

    travel = model.jnt_range[joints] - standing[:, None]
    unequal = {
        "ranges": spans(travel, model.jnt_limited[joints], _RANGE),
        "torque limits": spans(model.actuator_forcerange, model.actuator_forcelimited, _RATIO / 2)
        | spans(model.jnt_actfrcrange[joints], model.jnt_actfrclimited[joints], _RATIO / 2),
        "gains": sizes(model.actuator_gainprm[:, 0] * abs(model.actuator_gear[:, 0])),
        "damping": sizes(model.dof_damping[dofs] - model.actuator_biasprm[:, 2]),
        "friction": sizes(model.dof_frictionloss[dofs]),
        "stiffness": sizes(model.jnt_stiffness[joints]),
    }
    for what, found in unequal.items():
        if found.any():
            return f"{_pair(model, twins, found.argmax())} differ in their {what}."
    return None


def _unequal_inertia(
    model: mujoco.MjModel, data: mujoco.MjData, twins: np.ndarray, signs: np.ndarray
) -> str | None:
    """The joints' mass matrix, which is the same however the links are split and framed."""
    rows = np.eye(model.nv)[model.jnt_dofadr[_joints(model)]]
    momenta = np.empty_like(rows)
    for row, momentum in zip(rows, momenta, strict=True):
        mujoco.mj_mulM(model, data, momentum, row)
    mass = momenta @ rows.T
    mirrored = np.outer(signs, signs) * mass[np.ix_(twins, twins)]
    scale = np.sqrt(np.maximum(mass.diagonal(), mirrored.diagonal()))
    error = (abs(mass - mirrored) / np.outer(scale, scale)).max(1)
    if error.max() <= _INERTIA:
        return None
    return f"{_pair(model, twins, error.argmax())} differ in the inertia that they move."


def _unequal_friction(model: mujoco.MjModel, twins: np.ndarray) -> str | None:
    """Of the colliding geoms that each joint moves directly."""
    solid = (model.geom_contype | model.geom_conaffinity) > 0
    links = model.body_weldid[model.geom_bodyid]
    grip = np.array(
        [
            model.geom_friction[solid & (links == body), 0].max(initial=0.0)
            for body in model.jnt_bodyid[_joints(model)]
        ]
    )
    found = _differ(grip, grip[twins]) & (grip * grip[twins] > 0)
    if not found.any():
        return None
    return f"the links of {_pair(model, twins, found.argmax())} differ in their friction."


def _differ(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    return abs(these - those) > _RATIO * np.maximum(abs(these), abs(those))
