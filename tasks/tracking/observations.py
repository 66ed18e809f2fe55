"""What a policy sees of the clip. Of the robot, these read only the base and the joints."""

import torch
from torch import Tensor

from gpusim.env.declaration import term
from gpusim.env.env import Env
from gpusim.env.mirror import Reflection, axial_vector, per_joint, vector
from gpusim.env.state.frames import quat_product
from gpusim.tasks.tracking.reference import conjugate, reference

_VECTOR, _AXIAL = Reflection.of_signs(1, -1, 1), Reflection.of_signs(-1, 1, -1)


@term("observation", columns="joints", measured=True, mirror=per_joint)
def clip_joint_error(env: Env) -> Tensor:
    """The clip's joint positions, less those that the encoders read."""
    own = env.state.joint_pos + env.actuators.encoder_offset
    return reference(env).qpos[:, env.parts.qpos] - own


@term("observation", columns="joints", measured=True, mirror=per_joint)
def clip_joint_vel(env: Env) -> Tensor:
    """The clip's joint velocities."""
    return reference(env).qvel[:, env.parts.qvel]


@term("observation", columns="other", measured=True, mirror=lambda symmetry: _VECTOR + _AXIAL)
def clip_base_vel(env: Env) -> Tensor:
    """The linear and angular velocity of the clip's base, in its own axes."""
    base = reference(env).base
    return torch.cat([base.local(base.lin_vel), base.local(base.ang_vel)], 1)


@term(
    "observation",
    columns="other",
    measured=True,
    mirror=lambda symmetry: Reflection.of_signs(1) + symmetry.feet,
)
def clip_heights(env: Env) -> Tensor:
    """The heights of the clip's base and feet, which tell when to lift a foot and when to jump."""
    return reference(env).bodies([env.robot.base, *env.robot.feet]).pos[..., 2]


@term("observation", columns="other", measured=True, mirror=axial_vector)
def clip_turn(env: Env) -> Tensor:
    """The turn from the base's attitude to the clip's.

    It is the turn's axis, in the base's axes, times 2 sin(angle / 2).
    """
    turn = quat_product(conjugate(env.state.base_quat), reference(env).base.quat)
    return torch.where(turn[:, :1] < 0, -2.0, 2.0) * turn[:, 1:]


@term("observation", columns="other", measured=False, mirror=vector)
def clip_offset(env: Env) -> Tensor:
    """The vector from the base to the clip's base, in the base's axes (m).

    Each component is clipped to half the robot's size.
    """
    now = reference(env)
    return env.state.in_base(now.base.pos - env.state.base_pos).clamp(-now.size / 2, now.size / 2)
