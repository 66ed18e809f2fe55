"""The interface that every physics backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import mujoco
import torch
from torch import Tensor

from gpusim.backends.parameters import MassConstants, with_derived
from gpusim.errors import GpusimError, require_count, unknown


@dataclass(frozen=True)
class Setup:
    """What a backend is built from."""

    model: mujoco.MjModel
    num_envs: int
    device: torch.device
    threads: int
    per_env: Sequence[str] = ()
    spec: mujoco.MjSpec | None = None  # the model's source, where the user gave one
    options: dict[str, int] = field(default_factory=dict)


class Simulator(ABC):
    """`num_envs` independent copies of one model. Made by `gpusim.make_sim`.

    Every tensor has the env as its first axis, and is valid until the next step or reset. Poses
    and velocities describe the current state. Forces are those that acted in the last substep,
    and zero after a reset. An env that diverges holds NaN until it is reset.
    """

    backend: ClassVar[str]
    capturable: ClassVar[bool] = False  # whether a CUDA graph can record `step` and `reset`

    qpos: Tensor  # (envs, nq)
    qvel: Tensor  # (envs, nv)
    xpos: Tensor  # (envs, nbody, 3)
    xquat: Tensor  # (envs, nbody, 4), w first
    actuator_force: Tensor  # (envs, nu)
    params: dict[str, Tensor]  # the `per_env` fields; change them with `set_params`

    def __init__(self, setup: Setup) -> None:
        self.model, self.num_envs, self.device = setup.model, setup.num_envs, setup.device
        self.per_env = tuple(setup.per_env)
        self.compile_seconds = 0.0  # spent generating, compiling or loading kernels
        self._qpos0 = torch.tensor(self.model.qpos0, device=self.device)
        self._everyone = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        self._constants: MassConstants | None = None

    @property
    @abstractmethod
    def body_velocity(self) -> Tensor:
        """(envs, nbody, 6): angular velocity, then that of the body's origin, in world axes."""

    @property
    @abstractmethod
    def contact_force(self) -> Tensor:
        """(envs, nbody, 3): the net contact force on each moving body, in world axes."""

    def reset(self, qpos: Any = None, qvel: Any = None, mask: Any = None) -> None:
        """Restart the envs of `mask` from `qpos` and `qvel`, given per env or once for all."""
        mask = self._mask(mask)
        qpos = self._rows("qpos", self._qpos0 if qpos is None else qpos, self.qpos)
        qvel = self._rows("qvel", torch.zeros_like(self.qvel) if qvel is None else qvel, self.qvel)
        self._reset(qpos, qvel, mask)

    def step(self, ctrl: Any, substeps: int = 1) -> None:
        """Advance by `substeps` time steps, holding `ctrl`, of shape (envs, nu)."""
        require_count("substeps", substeps)
        ctrl = torch.as_tensor(ctrl, dtype=self.qpos.dtype, device=self.device).detach()
        if ctrl.shape != (expected := (self.num_envs, self.model.nu)):
            raise GpusimError(f"ctrl has shape {tuple(ctrl.shape)}, but must have {expected}.")
        self._step(ctrl, int(substeps))

    def set_params(self, mask: Any = None, **values: Any) -> None:
        """Set `per_env` fields in the envs of `mask`, and refresh the constants that follow."""
        mask = self._mask(mask)
        changes = {}
        for name, value in values.items():
            if name not in self.per_env:
                raise unknown("per_env field of this simulator", name, self.per_env)
            changes[name] = self._rows(name, value, self.params[name])
        for name, value in changes.items():
            assign(self.params[name], value, mask)
        if set(with_derived(changes)) - set(changes):
            self._refresh_constants()

    def check(self) -> None:  # noqa: B027
        """Raise if the engine ran out of buffer space. On a GPU this waits for the device."""

    @staticmethod
    @abstractmethod
    def bytes_per_env(setup: Setup) -> int:
        """An estimate of the memory that one env takes."""

    @abstractmethod
    def _reset(self, qpos: Tensor, qvel: Tensor, mask: Tensor) -> None: ...

    @abstractmethod
    def _step(self, ctrl: Tensor, substeps: int) -> None: ...

    def _refresh_constants(self) -> None:
        self._constants = self._constants or MassConstants(self.model, self.device)
        for name, value in self._constants(self.params, self.num_envs).items():
            self.params[name].copy_(value)

    def _mask(self, mask: Any) -> Tensor:
        if mask is None:
            return self._everyone
        mask = torch.as_tensor(mask, device=self.device)
        if mask.dtype != torch.bool or mask.shape != (self.num_envs,):
            raise GpusimError(
                f"mask must hold {self.num_envs} booleans, one per env, not"
                f" {mask.dtype} of shape {tuple(mask.shape)}."
            )
        return mask

    def _rows(self, name: str, value: Any, like: Tensor) -> Tensor:
        rows = torch.as_tensor(value, dtype=like.dtype, device=self.device).detach()
        if rows.shape not in (like.shape, like.shape[1:]):
            raise GpusimError(
                f"{name} has shape {tuple(rows.shape)}, but must have {tuple(like.shape)}, or"
                f" {tuple(like.shape[1:])} for all envs."
            )
        if rows.untyped_storage().data_ptr() == like.untyped_storage().data_ptr():
            rows = rows.clone()  # such as sim.qpos[0], which is about to be overwritten
        return rows.expand_as(like)


def assign(target: Tensor, value: Tensor, mask: Tensor) -> None:
    """`target[mask] = value[mask]`, without asking the device which envs those are."""
    torch.where(mask.view(-1, *[1] * (target.dim() - 1)), value, target, out=target)
