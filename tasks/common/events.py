"""Events that set the state. Each changes the envs of `mask`."""

import math

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.backends.parameters import MOCAP, nominal
from gpusim.config import NonNegative, Positive
from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.state.frames import quat_product
from gpusim.errors import GpusimError
from gpusim.physics.model import FREE
from gpusim.robots.geometry import lowest, place, solid_geoms
from gpusim.tasks.common.object_randomizers import size_scale

_CLEARANCE = 0.02  # m, so that a disturbed pose doesn't start deep in the ground


@term("event", symmetric=True)
def default_pose(env: Env, mask: Tensor) -> None:
    """Put the robot at rest in its default pose, at the env's origin. Every reset does this.

    Objects and mocap bodies go back to their places. An object of a random size keeps the height
    of its lowest point.
    """
    model = env.sim.model
    env.ground.place(mask)
    qpos = torch.zeros_like(env.state.qpos) + env.loops.default
    shift = env.ground.origin - env.constant([0.0, 0.0, env.scene.floor])
    for first in model.jnt_qposadr[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE].tolist():
        qpos[:, first : first + 3] += shift
    for name, depth in env.shared(_resized_objects).items():
        qpos[:, env.parts.free_joint(name)[0].start + 2] += depth * (
            size_scale(env, name)[:, 0] - 1
        )
    mocap = {name: env.constant(nominal(model, name)) for name in MOCAP if model.nmocap}
    env.write_state(mask, qpos, torch.zeros_like(env.state.qvel), **mocap)


def _resized_objects(env: Env) -> dict[str, float]:
    """How far each reaches below its origin, at its own size."""
    model, found = env.sim.model, {}
    resized = model.geom_bodyid[env.sim.varying.get("geom_size", [])]
    for body in set(resized) & set(model.jnt_bodyid[model.jnt_type == FREE]) - {env.robot.base}:
        data = mujoco.MjData(model)
        data.qpos = env.scene.qpos
        place(model, data)
        geoms = np.flatnonzero(model.geom_bodyid == body)
        solid = solid_geoms(model, [body])
        found[model.body(body).name] = float(data.xpos[body, 2]) - lowest(
            model, data, solid if len(solid) else geoms
        )
    return found


@term("event", symmetric=True)
def disturb(
    env: Env,
    mask: Tensor,
    joint_pos: NonNegative = 0.0,
    base_vel: NonNegative = 0.0,
    spread: NonNegative = 0.0,
) -> None:
    """Add uniform noise to the state, and turn a floating base to a random heading.

    The parameters are the noise's half-widths: on the joints' positions (rad), on the base's
    velocity (m/s and rad/s), and on its place along x and y (m). The joints of closed loops, and
    mimic joints, follow the driven ones. `task.reset` is short for this event.
    """
    parts, uniform = env.parts, env.memory.uniform
    qpos, qvel = env.state.qpos.clone(), env.state.qvel.clone()
    if parts.joint_names:
        noisy = env.state.joint_pos + joint_pos * uniform(len(parts.joint_names), -1.0, 1.0)
        qpos[:, parts.qpos] = noisy.clamp(parts.low, parts.high)
        qpos = env.loops.close(qpos, env.state.qpos)
    if (first := parts.base_qpos) is not None and (dof := parts.base_qvel) is not None:
        shift, half_yaw, velocity = uniform(9, -1.0, 1.0).split([2, 1, 6], 1)
        pos, height = env.state.base_pos, float(env.scene.qpos[first + 2] - env.scene.floor)
        half_yaw, zero = half_yaw * (math.pi / 2), torch.zeros_like(half_yaw)
        xy = pos[:, :2] + spread * shift
        qpos[:, first : first + 2] = xy
        ground = _ground_under_robot(env, xy, 2 * half_yaw)
        qpos[:, first + 2] = torch.maximum(pos[:, 2], ground + height) + _CLEARANCE
        turn = torch.cat([half_yaw.cos(), zero, zero, half_yaw.sin()], 1)
        qpos[:, first + 3 : first + 7] = quat_product(turn, env.state.base_quat)
        qvel[:, dof : dof + 6] += base_vel * velocity
    env.write_state(mask, qpos, qvel)


def _ground_under_robot(env: Env, xy: Tensor, yaw: Tensor) -> Tensor:
    """The highest ground under its base and its feet."""
    if not (env.scene.terrain and env.robot.feet):
        return env.ground.height(xy)
    ahead, left = env.constant(env.robot.footprint).T
    cos, sin = yaw.cos(), yaw.sin()
    points = xy[:, None] + torch.stack([cos * ahead - sin * left, sin * ahead + cos * left], 2)
    return env.ground.height(points).amax(1)


@term("event", symmetric=True)
def push(env: Env, mask: Tensor, speed: NonNegative) -> None:
    """Add up to `speed` m/s to the base's velocity along x and y."""
    if (dof := env.parts.base_qvel) is None:
        raise GpusimError("a fixed base can't be pushed.")
    qvel = env.state.qvel.clone()
    qvel[:, dof : dof + 2] += speed * env.memory.uniform(2, -1.0, 1.0)
    env.write_state(mask, qvel=qvel)


@term("randomizer", when="step", symmetric=True)
def random_pushes(
    env: Env, mask: Tensor, push_speed: NonNegative, push_seconds: Positive = 15.0
) -> None:
    """A `push` of up to `push_speed` m/s at random times, every `push_seconds` on average."""
    push(env, mask & (env.memory.uniform(1, 0.0, 1.0)[:, 0] < env.dt / push_seconds), push_speed)
