"""Poses that keep a model's closed loops and mimic joints together.

Noise on the driven joints alone would tear them apart. So the joints that an equality ties to those
follow, by Gauss-Newton steps on its residual r: dq = -W J^T (J W J^T)^-1 r.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from gpusim.env.state.equalities import Equality, equalities, turned
from gpusim.errors import notice

_TOLERANCE = 5e-4  # m or rad
_NEARLY_CLOSED = 0.01
_ITERATIONS = 4
_DRIVEN_WEIGHT = 1e-3  # in W: a driven joint gives way only where the others can't close the loop
_DAMPING = 1e-8  # a planar loop has rows of zeros


class Loops:
    """Closed loops and mimic joints. Without any, it leaves every pose as it is, at no cost."""

    def __init__(
        self,
        model: mujoco.MjModel,
        pose: np.ndarray,
        driven_joints: np.ndarray,
        constant: Callable[[Any], Tensor],
    ) -> None:
        groups = _independent_groups(equalities(model, constant))
        self._groups = [_Linkage(model, group, driven_joints, pose) for group in groups]
        self.default = constant(pose)[None]  # (1, nq), closed
        for linkage in self._groups:
            self.default = linkage.assemble(self.default, constant(model.qpos0)[None])

    def __bool__(self) -> bool:
        return bool(self._groups)

    def close(self, qpos: Tensor, start: Tensor | None = None, steps: int = 1) -> Tensor:
        """Return `qpos`, with the joints of closed loops and mimic joints following the others.

        Use it before you write a pose of your own. The joints move there from `start`, a closed
        pose that is the default one unless given, in `steps` of up to about 0.5 rad. A linkage
        stops at the last step that it can reach.
        """
        for linkage in self._groups:
            qpos = linkage.follow(qpos, self.default if start is None else start, steps)
        return qpos


def _independent_groups(found: list[Equality]) -> list[list[Equality]]:
    """Equalities that share no joint are solved apart, which keeps the matrices small."""
    groups: list[list[Equality]] = []
    for equality in found:
        tied = [g for g in groups if any(equality.joints & other.joints for other in g)]
        groups = [group for group in groups if group not in tied]
        groups.append([*(other for group in tied for other in group), equality])
    return groups


class _Linkage:
    def __init__(
        self, model: mujoco.MjModel, group: list[Equality], driven: np.ndarray, pose: np.ndarray
    ) -> None:
        self._model, self._group, self._pose = model, group, pose
        self.joints = sorted(set().union(*(equality.joints for equality in group)))
        self._driven = [joint for joint in self.joints if joint in driven]

    def gap(self, qpos: Tensor) -> Tensor:
        rows = [row for equality in self._group for row in equality.rows(qpos)]
        return torch.stack([row.residual for row in rows], 1).abs().amax(1)

    def assemble(self, pose: Tensor, qpos0: Tensor) -> Tensor:
        """A pose that is far from closed is approached from `qpos0`, for the right branch."""
        gap = float(self.gap(pose))
        if gap < _TOLERANCE:
            return pose
        closed = self.follow(pose, pose if gap < _NEARLY_CLOSED else qpos0, 16, limited=False)
        if self.gap(closed) < _TOLERANCE:
            return closed
        names = ", ".join(self._model.joint(joint).name for joint in self.joints)
        notice(f"no pose closes the loop of {names}: it stays open by {gap:.3g} m or rad.")
        return pose

    def follow(self, qpos: Tensor, start: Tensor, steps: int, limited: bool = True) -> Tensor:
        reached = qpos.clone()
        for joint in self.joints:
            reached[:, self._columns(joint)] = start[:, self._columns(joint)]
        for step in range(1, steps + 1):
            trial = reached.clone()
            for columns in map(self._columns, self._driven):
                trial[:, columns] = torch.lerp(start[:, columns], qpos[:, columns], step / steps)
            for _ in range(_ITERATIONS):
                self._improve(trial)
            is_closed = self.gap(trial) < _TOLERANCE
            if limited:
                is_closed &= self._within_limits(trial)
            reached = torch.where(is_closed[:, None], trial, reached)
        return reached

    def _columns(self, joint: int) -> slice:
        first = int(self._model.jnt_qposadr[joint])
        return slice(first, first + (4 if self._is_ball(joint) else 1))

    def _is_ball(self, joint: int) -> bool:
        return self._model.jnt_type[joint] == mujoco.mjtJoint.mjJNT_BALL

    def _within_limits(self, qpos: Tensor) -> Tensor:
        """The limits are widened to hold the default pose."""
        within = torch.ones_like(qpos[:, 0], dtype=torch.bool)
        for joint in self.joints:
            if self._model.jnt_limited[joint] and not self._is_ball(joint):
                column = self._columns(joint).start
                bounds = [*self._model.jnt_range[joint].tolist(), float(self._pose[column])]
                within &= qpos[:, column] > min(bounds) - _TOLERANCE
                within &= qpos[:, column] < max(bounds) + _TOLERANCE
        return within

    def _improve(self, qpos: Tensor) -> None:
        """One Gauss-Newton step, in place."""
        model = self._model
        rows = [row for equality in self._group for row in equality.rows(qpos)]
        dofs = np.flatnonzero(np.isin(model.dof_jntid, self.joints)).tolist()
        zero = torch.zeros_like(qpos[:, 0])
        entries = [torch.stack([row.slopes.get(dof, zero) for dof in dofs], 1) for row in rows]
        jacobian = torch.stack(entries, 1).double()
        weighted = jacobian.clone()
        for joint in self._driven:
            weighted[..., dofs.index(model.jnt_dofadr[joint])] *= _DRIVEN_WEIGHT
        matrix = (weighted[:, :, None] * jacobian[:, None]).sum(3)
        forces = solve(matrix, torch.stack([row.residual for row in rows], 1).double())
        change = -(weighted * forces[..., None]).sum(1).to(qpos.dtype)
        for joint in self.joints:
            first, own = dofs.index(model.jnt_dofadr[joint]), qpos[:, self._columns(joint)]
            if self._is_ball(joint):
                own.copy_(turned(own, change[:, first : first + 3]))
            else:
                own += change[:, first : first + 1]


def solve(matrix: Tensor, vector: Tensor, damping: float = _DAMPING) -> Tensor:
    """(matrix + damping I)^-1 vector, by Gauss-Jordan elimination, which can be traced.

    The matrices are positive semi-definite.
    """
    table = torch.cat([matrix, vector[..., None]], 2)
    for k in range(vector.shape[1]):
        row = table[:, k] / (table[:, k, k : k + 1] + damping)
        table = table - table[:, :, k : k + 1] * row[:, None]
        table[:, k] = row
    return table[..., -1]
