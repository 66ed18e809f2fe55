"""MJX, on JAX's own implementation, behind the `Simulator` interface.

The state is a set of JAX buffers that PyTorch sees through DLPack. JAX never writes in place, so
every step makes new ones.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import combinations
from typing import Any

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import torch
from mujoco import mjx
from mujoco.mjx._src.collision_driver import geom_pairs
from mujoco.mjx._src.support import contact_force_dim
from torch import Tensor

from gpusim.backends.jax_runtime import jax_device
from gpusim.backends.mjx_coverage import ignored_features, lacking_sensor
from gpusim.backends.parameters import nominal, with_derived
from gpusim.backends.sensors import with_sensors
from gpusim.backends.simulator import TRACKED_CONTACTS, Bodies, Setup, Simulator
from gpusim.errors import GpusimError, notice
from gpusim.physics.collision.sources import GROUND, SOURCES, contact_sources
from gpusim.physics.sensors.kinds import ModelSensor

_CARRIED = ("qpos", "qvel", "act", "qacc_warmstart")
_ACTUATOR_LAW = ("actuator_gainprm", "actuator_biasprm")  # column 2 multiplies the velocity
_LIMITS = ("max_contact_points", "max_geom_pairs")
_LEAST_FRICTION = 1e-10  # MJX takes a friction loss of zero for one that never slips
_CONVEX = [int(mujoco.mjtGeom.mjGEOM_HFIELD), int(mujoco.mjtGeom.mjGEOM_MESH)]
_CONVEX_BYTES = 80_000  # of scratch for a pair with one of those, measured on a height field
Arrays = dict[str, jax.Array]


def _mj_step(m: Any, d: Any) -> Any:
    """`mjx.step`, except that a saturated actuator adds no implicit damping, as in C MuJoCo."""
    if m.opt.integrator != mjx.IntegratorType.IMPLICITFAST or not m.nu:
        return mjx.step(m, d)
    d = mjx.forward(m, d)

    def at_limit(force: jax.Array, limits: jax.Array) -> jax.Array:
        return (force <= limits[:, 0]) | (force >= limits[:, 1])

    saturated = m.actuator_forcelimited & at_limit(d.actuator_force, m.actuator_forcerange)
    joint_full = m.jnt_actfrclimited & at_limit(d.qfrc_actuator[m.jnt_dofadr], m.jnt_actfrcrange)
    on_joint = np.isin(m.actuator_trntype, (mjx.TrnType.JOINT, mjx.TrnType.JOINTINPARENT))
    saturated |= on_joint & joint_full[m.actuator_trnid[:, 0] * on_joint]
    live = {name: getattr(m, name).at[:, 2].mul(~saturated) for name in _ACTUATOR_LAW}
    return mjx.implicit(m.replace(**live), d)


def _put_model(model: mujoco.MjModel, device: Any) -> Any:
    m = mjx.put_model(model, device=device, impl="jax")
    # MJX lets a mocap body touch what is fixed, and that contact's stiffness swamps all others.
    still, weld = np.flatnonzero(model.body_treeid < 0).tolist(), model.body_weldid
    apart = [(a << 16) + b for a, b in combinations(still, 2) if weld[a] != weld[b]]
    m = m.replace(exclude_signature=np.array([*model.exclude_signature, *apart], int))
    return m if model.nmat else m.replace(mat_rgba=jnp.ones((1, 4), device=device))  # rays index it


def _refusal(feature: object) -> GpusimError:
    return GpusimError(f"MJX can't run this model: {str(feature).rstrip('.')}. Use backend=mujoco.")


class MjxSimulator(Simulator):
    backend = "mjx"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model, n = self.model, self.num_envs
        device = jax_device(self.device)
        if ignored := "; ".join(ignored_features(model)):
            raise _refusal(f"it lacks {ignored}")
        for name in {model.numeric(i).name for i in range(model.nnumeric)} & set(_LIMITS):
            notice(f"the model sets {name}, so MJX drops the contacts beyond that count.")
        self._per_body = ("contact_force", *(TRACKED_CONTACTS if setup.contacts else ()))
        template = with_sensors(model, self.sensors.readable(of_a_step=True))
        if "dof_frictionloss" in self.per_env:  # MJX has a row only where the model has some
            template.dof_frictionloss = np.maximum(model.dof_frictionloss, _LEAST_FRICTION)

        def batch(value: Any) -> Tensor:
            rows = np.tile(np.asarray(value, np.float32), (n, *[1] * np.ndim(value)))
            return self._to_torch(jnp.array(rows, device=device))

        with self._settings():
            try:
                self.m = _put_model(template, device)
                self.d = mjx.make_data(self.m if model.nmocap else template, device, "jax")
                if of_states := self.sensors.readable(of_a_step=False):
                    sensing = _put_model(with_sensors(model, of_states), device)
                    fields = [f.name for f in sensing.fields() if f.name.startswith("sensor_")]
                    self._sensor_fields = {name: getattr(sensing, name) for name in fields}
            except (NotImplementedError, ValueError) as error:
                raise _refusal(error) from error
            self._outputs = ("actuator_force", *["sensordata"] * self._senses_steps)
            self.state = {
                name: batch(getattr(self.d, name)) for name in (*_CARRIED, *self._outputs)
            }
            self.state |= {name: batch(np.zeros((model.nbody, 3))) for name in self._per_body}
            self.state |= {name: batch(nominal(model, name)) for name in self._mocap}
            names = with_derived(model, self.per_env, bounds=True)
            self.params = {name: batch(nominal(model, name)) for name in names}
        self._fields = list(self.params)
        self._run_between_substeps(setup.actuator_models)
        self._root = torch.tensor(model.body_rootid, device=self.device).long()
        self._on_device = cache(lambda count: jax.device_put(np.int32(count), device))
        self._advance_all = jax.jit(self._advance_batch)
        self._kinematics_all = jax.jit(jax.vmap(self._kinematics))
        self._state_sensors_all = jax.jit(jax.vmap(self._state_sensors))
        notice("JAX compiles MJX for this model at the first step (up to a few minutes).")

    @contextmanager
    def _settings(self) -> Iterator[None]:
        # PyTorch exports the tensors of its current GPU only. And by default a GPU rounds the
        # inputs of float32 matrix products to 10 bits.
        gpu = torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()
        with gpu, jax.enable_x64(False), jax.default_matmul_precision("highest"):
            yield

    def _to_torch(self, array: jax.Array) -> Tensor:
        if not array.size:  # it has no address to share
            return torch.empty(array.shape, dtype=torch.float32, device=self.device)
        return torch.from_dlpack(array)

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model = setup.model
        pairs = [model.geom_type[[first, second]] for first, second, _ in geom_pairs(model)]
        rows = 2 * model.nv + 8 * len(pairs)  # MJX keeps rows for every possible contact
        floats = 3 * rows * (model.nv + 8) + 4 * model.nv**2 + 100 * model.nbody
        return 4 * floats + _CONVEX_BYTES * int(np.isin(pairs, _CONVEX).reshape(-1, 2).any(1).sum())

    def _of_env(self, inputs: Arrays) -> tuple[Any, Any]:
        in_data = {name: inputs[name] for name in inputs if hasattr(self.d, name)}
        in_model = {name: inputs[name] for name in inputs if name not in in_data}
        if "dof_frictionloss" in in_model:
            in_model["dof_frictionloss"] = jnp.maximum(inputs["dof_frictionloss"], _LEAST_FRICTION)
        if "eq_active" in in_data:
            in_data["eq_active"] = inputs["eq_active"] != 0
        if "gravity" in in_model:
            in_model["opt"] = self.m.opt.replace(gravity=in_model.pop("gravity"))
        return self.m.replace(**in_model), self.d.replace(**in_data)

    def _advance_batch(self, inputs: Arrays, substeps: jax.Array) -> Arrays:
        return jax.vmap(partial(self._advance, substeps=substeps))(inputs)

    def _advance(self, inputs: Arrays, substeps: jax.Array) -> Arrays:
        def substep(_: int, state: Arrays) -> Arrays:
            m, d = self._of_env(inputs | {name: state[name] for name in _CARRIED})
            d = _mj_step(m, d)
            by_source = self._contacts(m, d)
            forces = {name: getattr(d, name) for name in self._outputs}
            forces["contact_force"] = by_source.sum(1)
            if self.tracks_contacts:
                peak = jnp.maximum(state["peak_contact"], jnp.linalg.norm(by_source, axis=2))
                forces |= {"ground_force": by_source[:, GROUND], "peak_contact": peak}
            return {name: getattr(d, name) for name in _CARRIED} | forces

        idle = dict.fromkeys(self._per_body, 0.0 * self.d.xpos)
        idle |= {name: getattr(self.d, name) for name in self._outputs}
        start = {name: inputs.get(name, getattr(self.d, name)) for name in _CARRIED}
        return jax.lax.fori_loop(0, substeps, substep, start | idle)

    def _contacts(self, m: Any, d: Any) -> jax.Array:
        """(nbody, source, 3)."""
        contact, totals = d._impl.contact, jnp.zeros((m.nbody, len(SOURCES), 3))
        sources = jnp.asarray(contact_sources(self.model))
        for dim in np.unique(contact.dim).tolist():
            force, ids = contact_force_dim(m, d, dim)
            push = jnp.einsum("ci,cij->cj", force[:, :3], contact.frame[ids])
            first, second = jnp.asarray(self.model.geom_bodyid)[contact.geom[ids]].T
            totals = totals.at[second, sources[second, first]].add(push)
            totals = totals.at[first, sources[first, second]].add(-push)
        return jnp.where((self.model.body_treeid >= 0)[:, None, None], totals, 0.0)

    def _kinematics(self, inputs: Arrays) -> tuple[jax.Array, ...]:
        m, d = self._of_env(inputs)
        d = mjx.com_vel(m, mjx.com_pos(m, mjx.kinematics(m, d)))
        return d.xpos, d.xquat, d.cvel, d.subtree_com

    def _state_sensors(self, inputs: Arrays) -> jax.Array:
        m, d = self._of_env(inputs)
        m = m.replace(**self._sensor_fields)
        places = (mjx.kinematics, mjx.com_pos, mjx.camlight, mjx.tendon, mjx.transmission)
        for stage in (*places, mjx.sensor_pos, mjx.fwd_velocity, mjx.sensor_vel):
            d = stage(m, d)
        return d.sensordata

    def _sense(self) -> Tensor:
        with self._settings():
            return self._to_torch(self._state_sensors_all(self._inputs({})))

    def _lacking(self, sensor: ModelSensor) -> str | None:
        return lacking_sensor(sensor)

    def _inputs(self, extra: Mapping[str, Tensor]) -> Arrays:
        """DLPack makes JAX's stream wait for PyTorch's here, and the reverse in `_to_torch`."""
        tensors = {name: self.state[name] for name in (*_CARRIED, *self._mocap)} | dict(extra)
        tensors |= {name: self.params[name] for name in self._fields}
        return {
            name: jax.dlpack.from_dlpack(value.contiguous())
            for name, value in tensors.items()
            if value.numel()
        }

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        with self._settings():
            try:
                outputs = self._advance_all(
                    self._inputs({"ctrl": ctrl.float()}), self._on_device(substeps)
                )
            except NotImplementedError as error:  # MJX finds some features only as it traces
                raise _refusal(error) from error
            fresh = {name: self._to_torch(outputs[name]) for name in outputs}
            self.state = self.state | fresh

    def _locate_bodies(self) -> Bodies:
        with self._settings():
            pos, quat, cvel, com = map(self._to_torch, self._kinematics_all(self._inputs({})))
        return Bodies.from_cvel(pos, quat, cvel, com[:, self._root])
