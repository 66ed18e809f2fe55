"""A model's equality constraints in PyTorch, as residuals and their slopes, for `loops.py`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.env.state.frames import quat_product, rotation_matrix

Constant = Callable[[Any], Tensor]
_EQ, _JOINT = mujoco.mjtEq, mujoco.mjtJoint
_UNTURNED = (1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Row:
    residual: Tensor  # (poses,)
    slopes: dict[int, Tensor]  # its derivatives, by dof


def turned(quat: Tensor, rotation: Tensor) -> Tensor:
    """After a small rotation about its own axes."""
    result = quat_product(quat, torch.cat([torch.ones_like(quat[:, :1]), rotation / 2], 1))
    return result / result.norm(dim=1, keepdim=True)


class Coupling:
    """A joint or a fixed tendon that follows another: x1 = polynomial(x2), both from `qpos0`."""

    def __init__(self, model: mujoco.MjModel, equality: int) -> None:
        self._model, self._curve = model, model.eq_data[equality, :5].tolist()
        ids = int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])
        is_tendon = model.eq_type[equality] == _EQ.mjEQ_TENDON
        self._sides = [
            {} if i < 0 else _tendon_shares(model, i) if is_tendon else {i: 1.0} for i in ids
        ]
        self.joints = {joint for side in self._sides for joint in side}

    def rows(self, qpos: Tensor) -> list[Row]:
        model, zero = self._model, torch.zeros_like(qpos[:, 0])
        follower, leader = (
            sum((share * _travel(model, qpos, joint) for joint, share in side.items()), zero)
            for side in self._sides
        )
        value = slope = zero
        for coefficient in reversed(self._curve):  # Horner's rule
            value, slope = value * leader + coefficient, slope * leader + value
        follows, leads = self._sides
        slopes = {
            int(model.jnt_dofadr[joint]): follows.get(joint, 0.0) - slope * leads.get(joint, 0.0)
            for joint in self.joints
        }
        return [Row(follower - value, slopes)]


def _tendon_shares(model: mujoco.MjModel, tendon: int) -> dict[int, float]:
    """Of each joint in a fixed tendon's length."""
    wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
    return dict(zip(model.wrap_objid[wraps].tolist(), model.wrap_prm[wraps].tolist(), strict=True))


def _travel(model: mujoco.MjModel, qpos: Tensor, joint: int) -> Tensor:
    column = int(model.jnt_qposadr[joint])
    return qpos[:, column] - float(model.qpos0[column])


class Closure:
    """A <connect> or a <weld>: the ends of two chains meet, seen from the body where they fork."""

    def __init__(self, model: mujoco.MjModel, equality: int, constant: Constant) -> None:
        self._model, self._constant = model, constant
        data, is_weld = model.eq_data[equality], model.eq_type[equality] == _EQ.mjEQ_WELD
        ids = [int(model.eq_obj1id[equality]), int(model.eq_obj2id[equality])]
        if model.eq_objtype[equality] == mujoco.mjtObj.mjOBJ_SITE:
            self._ends = [(model.site_pos[site], model.site_quat[site]) for site in ids]
            ids = model.site_bodyid[ids].tolist()
        elif is_weld:
            self._ends = [(data[3:6], data[6:10]), (data[:3], _UNTURNED)]
        else:
            self._ends = [(data[:3], _UNTURNED), (data[3:6], _UNTURNED)]
        self._size = 6 if is_weld and data[10] else 3
        first, second = (_ancestry(model, body) for body in ids)
        self._chains = [
            [b for b in first if b not in second],
            [b for b in second if b not in first],
        ]
        self.bodies = [body for chain in self._chains for body in chain]
        self.joints = set(np.flatnonzero(np.isin(model.jnt_bodyid, self.bodies)).tolist())

    def rows(self, qpos: Tensor) -> list[Row]:
        pos, quat, motions = self._end(qpos, 0)
        other_pos, other_quat, other_motions = self._end(qpos, 1)
        turn = quat_product(quat, other_quat * self._constant([1, -1, -1, -1]))
        angle = torch.where(turn[:, :1] < 0, -2.0, 2.0) * turn[:, 1:]
        residual = torch.cat([pos - other_pos, angle], 1)
        motions |= {dof: -motion for dof, motion in other_motions.items()}
        return [
            Row(residual[:, k], {dof: motion[:, k] for dof, motion in motions.items()})
            for k in range(self._size)
        ]

    def _end(self, qpos: Tensor, side: int) -> tuple[Tensor, Tensor, dict[int, Tensor]]:
        """Its pose, as in `mj_kinematics`, and its linear and angular velocity for each dof."""
        model, zeros = self._model, torch.zeros_like(qpos[:, :1]).expand(-1, 3)
        pos, quat = zeros, zeros[:, :1] + self._constant(_UNTURNED)
        rotation = rotation_matrix(quat)
        axes: dict[int, tuple[Tensor, Tensor | None]] = {}  # with a point on it, unless it slides
        for body in self._chains[side]:
            pos = pos + _rotated(rotation, model.body_pos[body])
            if model.body_quat[body, 0] != 1:
                quat = quat_product(quat, self._constant(model.body_quat[body]))
                rotation = rotation_matrix(quat)
            for joint in np.flatnonzero(model.jnt_bodyid == body).tolist():
                dof, kind = int(model.jnt_dofadr[joint]), model.jnt_type[joint]
                if kind == _JOINT.mjJNT_SLIDE:
                    axes[dof] = _rotated(rotation, model.jnt_axis[joint]), None
                    pos = pos + axes[dof][0] * _travel(model, qpos, joint)[:, None]
                    continue
                anchor = pos + _rotated(rotation, model.jnt_pos[joint])
                quat = quat_product(quat, self._rotation(qpos, joint))
                rotation = rotation_matrix(quat)
                pos = anchor - _rotated(rotation, model.jnt_pos[joint])
                own = np.eye(3) if kind == _JOINT.mjJNT_BALL else [model.jnt_axis[joint]]
                axes |= {dof + k: (_rotated(rotation, axis), anchor) for k, axis in enumerate(own)}

        offset, attitude = self._ends[side]
        pos = pos + _rotated(rotation, offset)
        motions = {
            dof: torch.cat([axis, zeros] if at is None else [axis.cross(pos - at, 1), axis], 1)
            for dof, (axis, at) in axes.items()
        }
        return pos, quat_product(quat, self._constant(attitude)), motions

    def _rotation(self, qpos: Tensor, joint: int) -> Tensor:
        model = self._model
        if model.jnt_type[joint] == _JOINT.mjJNT_BALL:
            first = int(model.jnt_qposadr[joint])
            return qpos[:, first : first + 4]
        half = _travel(model, qpos, joint)[:, None] / 2
        return torch.cat([half.cos(), half.sin() * self._constant(model.jnt_axis[joint])], 1)


def _rotated(rotation: Tensor, vector: np.ndarray) -> Tensor:
    """Most of a model's vectors have zeros, which needn't be traced."""
    columns = [rotation[..., k] * float(vector[k]) for k in np.flatnonzero(vector).tolist()]
    return reduce(torch.add, columns) if columns else torch.zeros_like(rotation[..., 0])


def _ancestry(model: mujoco.MjModel, body: int) -> list[int]:
    """From below the world down to `body`."""
    return [*_ancestry(model, int(model.body_parentid[body])), body] if body else []


Equality = Coupling | Closure


def equalities(model: mujoco.MjModel, constant: Constant) -> list[Equality]:
    """The active ones among joints. Not those on spatial tendons, or to a free or a mocap body."""
    free_joints = model.jnt_type == _JOINT.mjJNT_FREE
    loose = {*model.jnt_bodyid[free_joints], *np.flatnonzero(model.body_mocapid >= 0)}
    is_fixed = model.wrap_type[model.tendon_adr] == mujoco.mjtWrap.mjWRAP_JOINT
    found: list[Equality] = []
    for i in np.flatnonzero(model.eq_active0).tolist():
        kind = int(model.eq_type[i])
        ids = [k for k in (model.eq_obj1id[i], model.eq_obj2id[i]) if k >= 0]
        if kind == _EQ.mjEQ_JOINT or (kind == _EQ.mjEQ_TENDON and is_fixed[ids].all()):
            found.append(Coupling(model, i))
        elif kind in (_EQ.mjEQ_CONNECT, _EQ.mjEQ_WELD):
            closure = Closure(model, i, constant)
            if closure.joints and loose.isdisjoint(closure.bodies):
                found.append(closure)
    return found
