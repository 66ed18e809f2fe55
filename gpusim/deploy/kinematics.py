"""Forward kinematics in PyTorch, so that an exported controller can work out where a body is."""

from collections.abc import Mapping
from dataclasses import replace

import mujoco
import torch
from torch import Tensor

from gpusim.backends.parameters import MOCAP
from gpusim.env.state.frames import Frame, quat_product, rotation_matrix, to_world
from gpusim.physics.model import BALL, FREE, SLIDE

_UNTURNED = torch.tensor([1.0, 0.0, 0.0, 0.0])


def body_frames(
    model: mujoco.MjModel, qpos: Tensor, qvel: Tensor, geometry: Mapping[str, Tensor]
) -> list[Frame]:
    """`geometry` is the simulator's."""
    zero = torch.zeros(len(qpos), 3)
    frames = [Frame(zero, _UNTURNED.expand(len(qpos), 4), zero, zero)]
    for body in map(model.body, range(1, model.nbody)):
        pos, quat = _tensor(body.pos), _tensor(body.quat)
        if (mocap := body.mocapid[0]) >= 0:
            pos, quat = (geometry[name][:, mocap].float() for name in MOCAP)
        frame = frames[body.parentid[0]].moved(pos, quat)
        for joint in range(body.jntadr[0], body.jntadr[0] + body.jntnum[0]):
            own = qpos[:, model.jnt_qposadr[joint] :], qvel[:, model.jnt_dofadr[joint] :]
            frame = _past_joint(frame, model, joint, *own)
        frames.append(frame)
    return frames


def _tensor(values: object) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _past_joint(frame: Frame, model: mujoco.MjModel, joint: int, q: Tensor, v: Tensor) -> Frame:
    kind, axis, anchor = model.jnt_type[joint], model.jnt_axis[joint], model.jnt_pos[joint]
    if kind == FREE:
        return Frame(q[:, :3], q[:, 3:7], v[:, :3], to_world(rotation_matrix(q[:, 3:7]), v[:, 3:6]))
    travel, rate = q[:, :1] - float(model.qpos0[model.jnt_qposadr[joint]]), v[:, :1] * _tensor(axis)
    if kind == SLIDE:
        frame = frame.moved(travel * _tensor(axis), _UNTURNED)
        return replace(frame, lin_vel=frame.lin_vel + to_world(frame.rotation, rate))
    turn = torch.cat([(travel / 2).cos(), (travel / 2).sin() * _tensor(axis)], 1)
    turn, rate = (q[:, :4], v[:, :3]) if kind == BALL else (turn, rate)
    frame = frame.moved(_tensor(anchor), _UNTURNED) if anchor.any() else frame
    frame = replace(frame, quat=quat_product(frame.quat, turn))
    frame = replace(frame, ang_vel=frame.ang_vel + to_world(frame.rotation, rate))
    return frame.moved(-_tensor(anchor), _UNTURNED) if anchor.any() else frame
