"""The constants that MuJoCo derives from the fields that differ between envs."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from gpusim.backends.parameters import DERIVED, GEOMETRY, INERTIAL

# Envs at a time: few enough for a CPU's cache, and on a GPU enough to need few launches.
_CPU_CHUNK, _GPU_CHUNK = 256, 8192
_BATCH_BYTES = 2**27


def by_mujoco(
    model: mujoco.MjModel, params: Mapping[str, Tensor], wanted: Iterable[str], threads: int
) -> dict[str, Tensor]:
    """`mj_setConst` itself, on the CPU, for envs whose geometry has changed too."""
    given = {name: x.cpu().numpy() for name, x in params.items() if name in INERTIAL + GEOMETRY}
    count = len(next(iter(given.values())))
    outputs = {name: np.repeat(getattr(model, name)[None], count, 0) for name in wanted}
    chunk = max(1, _BATCH_BYTES // (400 * (model.ngeom + model.nbody)))
    for start in range(0, count, chunk):
        batch = Batch(model, min(chunk, count - start), threads)
        for name, values in given.items():
            batch.expand(name)[:] = values[start : start + chunk]
        batch.set_const()
        for name, values in outputs.items():
            if (changed := batch.expanded(name)) is not None:
                values[start : start + chunk] = changed
    return {name: torch.from_numpy(values) for name, values in outputs.items()}


class MassConstants:
    """`mj_setConst` for a batch: the inverse inertias at `qpos0` that scale every constraint."""

    def __init__(self, model: mujoco.MjModel, device: torch.device) -> None:
        data = mujoco.MjData(model)
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_makeM):
            stage(model, data)
        linear, angular = np.zeros((2, model.nbody, 3, model.nv))
        subtree = np.eye(model.nbody)
        for body in reversed(range(1, model.nbody)):
            mujoco.mj_jacBody(model, data, linear[body], angular[body], body)
            subtree[model.body_parentid[body]] += subtree[body]
        # MuJoCo gives the three dofs of a rotation, or of a free translation, their mean.
        joint, dof = model.dof_jntid, np.arange(model.nv)
        group = 2 * joint + (dof - model.jnt_dofadr[joint]) // 3
        together = group[:, None] == group
        matrix, tendon = np.zeros((model.nv, model.nv)), np.zeros((model.ntendon, model.nv))
        for unit, row in zip(np.eye(model.nv), matrix, strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        mujoco.mju_sparse2dense(
            tendon, data.ten_J, model.ten_J_rownnz, model.ten_J_rowadr, model.ten_J_colind
        )

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float64, device=device)

        to_body, to_principal = (mat.reshape(-1, 3, 3).mT for mat in (data.xmat, data.ximat))
        self._linear, self._angular = tensor(to_body @ linear), tensor(to_body @ angular)
        self._principal, self._tendon = tensor(to_principal @ angular), tensor(tendon)
        self._subtree, self._mean = tensor(subtree), tensor(together / together.sum(axis=0))
        self._nominal = {name: tensor(getattr(model, name))[None] for name in INERTIAL}
        derived = (*DERIVED, "tendon_invweight0")
        self._shapes = {name: getattr(model, name).shape for name in derived}
        self._slides_only = torch.tensor(model.body_simple == 2, device=device)
        self._chunk = _CPU_CHUNK if device.type == "cpu" else _GPU_CHUNK
        # The armature of tendons and actuators, which is the same in every env.
        self._fixed = tensor(matrix) - self._mass_matrix(*self._nominal.values())

    def __call__(self, params: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The constants of each env of `params`, which holds at least one inertial field."""
        given = {name: params[name] for name in INERTIAL if name in params}
        like = next(iter(given.values()))
        inputs = [
            given.get(name, value).expand(len(like), *value.shape[1:])
            for name, value in self._nominal.items()
        ]
        outputs = {name: like.new_empty(len(like), *shape) for name, shape in self._shapes.items()}
        for start in range(0, len(like), self._chunk):
            envs = slice(start, start + self._chunk)
            for name, value in self._derive(*(field[envs].double() for field in inputs)).items():
                outputs[name][envs] = value
        return outputs

    def _com_jacobian(self, ipos: Tensor) -> Tensor:
        return self._linear + torch.linalg.cross(self._angular[None], ipos[..., None], dim=2)

    def _mass_matrix(self, mass: Tensor, inertia: Tensor, ipos: Tensor, armature: Tensor) -> Tensor:
        at_com = self._com_jacobian(ipos)
        return (
            torch.einsum("nbki,nbkj->nij", at_com * mass[..., None, None], at_com)
            + torch.einsum("nbki,bkj->nij", self._principal * inertia[..., None], self._principal)
            + torch.diag_embed(armature)
        )

    def _derive(
        self, mass: Tensor, inertia: Tensor, ipos: Tensor, armature: Tensor
    ) -> dict[str, Tensor]:
        inverse = _invert(self._mass_matrix(mass, inertia, ipos, armature) + self._fixed)

        def mean_response(jacobian: Tensor) -> Tensor:
            return (torch.einsum("nbki,nij->nbkj", jacobian, inverse) * jacobian).sum((2, 3)) / 3

        at_com = self._com_jacobian(ipos)
        linear = torch.where(self._slides_only, 1 / mass, mean_response(at_com))
        angular = mean_response(self._angular.expand_as(at_com))
        return {
            "body_invweight0": torch.stack([linear, angular], -1),
            "dof_invweight0": inverse.diagonal(dim1=1, dim2=2) @ self._mean,
            "body_subtreemass": mass @ self._subtree.T,
            "tendon_invweight0": ((self._tendon @ inverse) * self._tendon).sum(2),
        }


def _invert(matrix: Tensor) -> Tensor:
    """Gauss-Jordan elimination in place, for positive definite matrices, which need no pivoting.

    `torch.linalg` picks a GPU library by size, and a CUDA graph can't record all of them.
    """
    for k in range(matrix.shape[1]):
        column = matrix[:, :, k].clone()
        matrix[:, :, k].zero_()
        matrix[:, k, k].fill_(1.0)
        row = matrix[:, k] / column[:, k, None]
        matrix.addcmul_(column[:, :, None], row[:, None, :], value=-1.0)
        matrix[:, k] = row
    return matrix
