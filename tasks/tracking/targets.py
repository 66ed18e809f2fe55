"""The clip as a command, and as the origin of the actions."""

import numpy as np
import torch
from torch import Tensor

from gpusim.env.declaration import Display, term
from gpusim.env.env import Env
from gpusim.env.mirror import per_joint
from gpusim.tasks.tracking.reference import reference


def _ghost(env: Env) -> Tensor:
    now = reference(env)
    base = [now.base.pos, now.base.quat] if env.robot.floating else []
    joints, objects = now.qpos[:, 7 * env.robot.floating :], env.state.qpos[:, now.qpos.shape[1] :]
    return torch.cat([*base, joints, objects], 1)


def _status(env: Env) -> dict[str, str]:
    motions, row = reference(env).motions, int(reference(env).row()[0])
    k = np.searchsorted(motions.firsts, row, "right") - 1
    now, end = (row - motions.firsts[k]) * env.dt, (motions.lengths[k] - 1) * env.dt
    return {"clip": motions.clips[k].name, "in the clip": f"{now:.2f} of {end:.2f} s"}


@term("command", display=Display(ghost=_ghost, status=_status))
def reference_qpos(env: Env, mask: Tensor) -> Tensor:
    """The scene's `qpos`, with the robot as the clip has it.

    As an episode starts, the clip is moved to the robot, whose heading on hardware is arbitrary.
    """
    if env.robot.floating:
        reference(env).place(mask)
    return _ghost(env)


@term("action", mirror=per_joint)
def clip_position(env: Env, action: Tensor) -> Tensor:
    """The clip's next position + kd / kp * its velocity + `action_scale` * action, for all joints.

    The second part cancels the servo's damping, which would make the joint lag the clip. A wheel's
    target is the clip's velocity + `action_scale` * action.
    """
    now, parts = reference(env), env.parts
    kp, kd = -env.sim.model.actuator_biasprm[:, 1:3].T
    lead = np.divide(kd, kp, out=np.ones_like(kd), where=kp > 0)
    row = now.row(ahead=1)
    position = now.motions.qpos[row][:, parts.qpos] - env.actuators.encoder_offset
    target = position * env.constant(kp > 0)
    target += now.motions.qvel[row][:, parts.qvel] * env.constant(lead)
    return target + action * env.constant(env.robot.action_scale)
