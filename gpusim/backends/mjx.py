"""MJX, on JAX's own implementation, behind the `Simulator` interface.

The state is a set of JAX buffers that PyTorch sees through DLPack. JAX never writes in place, so
every step makes new ones.
"""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

# JAX reads these when it starts. The user's own values win.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes 75% of the card
os.environ.setdefault("PJRT_NPROC", str(max(8, os.cpu_count() or 1)))  # fewer threads can deadlock

import jax
import jax.numpy as jnp
import numpy as np
import torch
from mujoco import mjx
from mujoco.mjx._src.support import contact_force_dim
from torch import Tensor

from gpusim.backends.parameters import nominal, with_derived
from gpusim.backends.simulator import STATE, Bodies, Setup, Simulator
from gpusim.errors import GpusimError, notice

_CARRIED = ("qpos", "qvel", "act", "qacc_warmstart")
_LIMITS = ("max_contact_points", "max_geom_pairs")
Arrays = dict[str, jax.Array]


class MjxSimulator(Simulator):
    backend = "mjx"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model, n = self.model, self.num_envs
        try:
            device = jax.devices(self.device.type)[self.device.index or 0]
        except RuntimeError as error:
            raise GpusimError(
                f"JAX can't use {self.device}. Run: pip install 'jax[cuda13]', or use device=cpu."
            ) from error
        for name in {model.numeric(i).name for i in range(model.nnumeric)} & set(_LIMITS):
            notice(f"the model sets {name}, so MJX drops the contacts beyond that count.")
        try:
            self.m = mjx.put_model(model, device=device, impl="jax")
            self.d = mjx.make_data(model, device=device, impl="jax")
        except (NotImplementedError, ValueError) as error:
            raise GpusimError(f"MJX can't run this model: {error}") from error

        def batch(value: Any) -> Tensor:
            rows = np.tile(np.float32(value), (n, *[1] * np.ndim(value)))
            return torch.from_dlpack(jnp.array(rows, device=device))

        self.state = {
            name: batch(
                np.zeros((model.nbody, 3)) if name == "contact_force" else getattr(self.d, name)
            )
            for name in STATE
        }
        self.params = {name: batch(nominal(model, name)) for name in with_derived(self.per_env)}
        self._root = torch.tensor(model.body_rootid, device=self.device).long()
        self._advance_all = jax.jit(self._advance_batch)
        self._kinematics_all = jax.jit(jax.vmap(self._kinematics))
        notice("JAX compiles MJX for this model at the first step (up to a few minutes).")

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model = setup.model
        rows = 2 * model.nv + 16 * model.ngeom  # MJX keeps rows for every possible contact
        return 4 * (4 * rows * (model.nv + 8) + 8 * model.nv**2 + 200 * model.nbody)

    def _of_env(self, inputs: Arrays) -> tuple[Any, Any]:
        in_data = {name: inputs[name] for name in inputs if hasattr(self.d, name)}
        in_model = {name: inputs[name] for name in inputs if name not in in_data}
        return self.m.replace(**in_model), self.d.replace(**in_data)

    def _advance_batch(self, inputs: Arrays, substeps: jax.Array) -> Arrays:
        return jax.vmap(partial(self._advance, substeps=substeps))(inputs)

    def _advance(self, inputs: Arrays, substeps: jax.Array) -> Arrays:
        def substep(_: int, state: Arrays) -> Arrays:
            m, d = self._of_env(inputs | {name: state[name] for name in _CARRIED})
            d = mjx.step(m, d)
            forces = {"actuator_force": d.actuator_force, "contact_force": self._contacts(m, d)}
            return {name: getattr(d, name) for name in _CARRIED} | forces

        idle = {"actuator_force": self.d.actuator_force, "contact_force": 0.0 * self.d.xpos}
        return jax.lax.fori_loop(0, substeps, substep, {k: inputs[k] for k in _CARRIED} | idle)

    def _contacts(self, m: Any, d: Any) -> jax.Array:
        contact, totals = d._impl.contact, jnp.zeros((m.nbody, 3))
        for dim in np.unique(contact.dim).tolist():
            force, ids = contact_force_dim(m, d, dim)
            push = jnp.einsum("ci,cij->cj", force[:, :3], contact.frame[ids])
            bodies = jnp.asarray(self.model.geom_bodyid)[contact.geom[ids]]
            totals = totals.at[bodies[:, 1]].add(push).at[bodies[:, 0]].add(-push)
        return jnp.where((self.model.body_treeid >= 0)[:, None], totals, 0.0)

    def _kinematics(self, inputs: Arrays) -> tuple[jax.Array, ...]:
        m, d = self._of_env(inputs)
        d = mjx.com_vel(m, mjx.com_pos(m, mjx.kinematics(m, d)))
        return d.xpos, d.xquat, d.cvel, d.subtree_com

    def _inputs(self, extra: Mapping[str, Tensor]) -> Arrays:
        tensors = {name: self.state[name] for name in _CARRIED} | self.params | dict(extra)
        return {name: jax.dlpack.from_dlpack(value.contiguous()) for name, value in tensors.items()}

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        # By default a GPU rounds the inputs of float32 matrix products to 10 bits.
        with jax.default_matmul_precision("highest"):
            outputs = self._advance_all(self._inputs({"ctrl": ctrl}), substeps)
        self.state = {name: torch.from_dlpack(outputs[name]) for name in STATE}

    def _locate_bodies(self) -> Bodies:
        pos, quat, cvel, com = map(torch.from_dlpack, self._kinematics_all(self._inputs({})))
        return Bodies.from_cvel(pos, quat, cvel, com[:, self._root])
