"""Model fields that may differ between envs, and the constants that MuJoCo derives from them."""

from collections.abc import Iterable, Mapping

import mujoco
import numpy as np
import torch
from torch import Tensor

_INERTIAL = ("body_mass", "body_inertia", "body_ipos", "dof_armature")
_DERIVED = ("body_invweight0", "dof_invweight0", "body_subtreemass")
PER_ENV_FIELDS = (
    *_INERTIAL,
    "dof_damping",
    "dof_frictionloss",
    "geom_friction",
    "actuator_gainprm",
    "actuator_biasprm",
    "actuator_forcerange",
    "xfrc_applied",
)
_CHUNK = 1024  # envs at a time, to bound the memory of the batched inverse


def with_derived(names: Iterable[str]) -> list[str]:
    names = list(names)
    return [*names, *_DERIVED] if set(names) & set(_INERTIAL) else names


def nominal(model: mujoco.MjModel, name: str) -> np.ndarray:
    return np.zeros((model.nbody, 6)) if name == "xfrc_applied" else getattr(model, name)


class MassConstants:
    """`mj_setConst` for a batch: the inverse inertias at `qpos0` that scale every constraint."""

    def __init__(self, model: mujoco.MjModel, device: torch.device) -> None:
        data = mujoco.MjData(model)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        linear, angular = np.zeros((2, model.nbody, 3, model.nv))
        subtree = np.eye(model.nbody)
        for body in reversed(range(1, model.nbody)):
            mujoco.mj_jacBody(model, data, linear[body], angular[body], body)
            subtree[model.body_parentid[body]] += subtree[body]
        # MuJoCo gives the three dofs of a rotation, or of a free translation, their mean.
        joint, dof = model.dof_jntid, np.arange(model.nv)
        group = 2 * joint + (dof - model.jnt_dofadr[joint]) // 3
        together = group[:, None] == group

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float64, device=device)

        to_body, to_principal = (mat.reshape(-1, 3, 3).mT for mat in (data.xmat, data.ximat))
        self._linear, self._angular = tensor(to_body @ linear), tensor(to_body @ angular)
        self._principal = tensor(to_principal @ angular)
        self._subtree, self._mean = tensor(subtree), tensor(together / together.sum(axis=0))
        self._nominal = {name: tensor(getattr(model, name)) for name in _INERTIAL}
        self._slides_only = torch.tensor(model.body_simple == 2, device=device)

    def __call__(self, params: Mapping[str, Tensor], num_envs: int) -> dict[str, Tensor]:
        inputs = [
            params[name].double() if name in params else value.expand(num_envs, *value.shape)
            for name, value in self._nominal.items()
        ]
        chunks = zip(*(tensor.split(_CHUNK) for tensor in inputs), strict=True)
        results = zip(*(self._derive(*chunk) for chunk in chunks), strict=True)
        return dict(zip(_DERIVED, map(torch.cat, results), strict=True))

    def _derive(
        self, mass: Tensor, inertia: Tensor, ipos: Tensor, armature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        at_com = self._linear + torch.linalg.cross(self._angular[None], ipos[..., None], dim=2)
        matrix = (
            torch.einsum("nbki,nbkj->nij", at_com * mass[..., None, None], at_com)
            + torch.einsum("nbki,bkj->nij", self._principal * inertia[..., None], self._principal)
            + torch.diag_embed(armature)
        )
        inverse = torch.linalg.inv_ex(matrix).inverse  # no error check, which would wait for a GPU

        def mean_response(jacobian: Tensor) -> Tensor:
            return (torch.einsum("nbki,nij->nbkj", jacobian, inverse) * jacobian).sum((2, 3)) / 3

        weights = torch.stack(
            [mean_response(at_com), mean_response(self._angular.expand_as(at_com))], -1
        )
        weights[..., 0] = torch.where(self._slides_only, 1 / mass, weights[..., 0])
        return weights, inverse.diagonal(dim1=1, dim2=2) @ self._mean, mass @ self._subtree.T
