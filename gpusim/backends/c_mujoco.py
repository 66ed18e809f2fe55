"""C MuJoCo on `mujoco.batch`: the oracle and the baseline, in float64 on the CPU."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from gpusim.backends.contact_sensors import ContactSensors
from gpusim.backends.devices import free_addresses, require_memory
from gpusim.backends.mujoco_log import no_log_file
from gpusim.backends.parameters import IN_DATA, MOCAP, nominal
from gpusim.backends.simulator import (
    GROUND,
    TRACKED_CONTACTS,
    Bodies,
    Setup,
    Simulator,
    reported_shape,
)
from gpusim.errors import GpusimError, notice
from gpusim.physics.sensors.kinds import ModelSensor

_Warning = mujoco.mjtWarning
_DIVERGED = [int(getattr(_Warning, f"mjWARN_BAD{x}")) for x in ("QPOS", "QVEL", "QACC", "CTRL")]
_FULL = [int(_Warning.mjWARN_CONTACTFULL), int(_Warning.mjWARN_CNSTRFULL)]
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_NEED_OWN_DATA = int(mujoco.mjtEnableBit.mjENBL_SLEEP) | int(mujoco.mjtEnableBit.mjENBL_IPC)
_SHARED = ("qpos", "qvel", "act", "qacc_warmstart")
_Stage = mujoco.mjtStage


def _persistent(setup: Setup) -> bool:
    """Whether each env needs an MjData of its own."""
    return bool(setup.model.opt.enableflags & _NEED_OWN_DATA) or "cfrc_ext" in setup.report


class MujocoSimulator(Simulator):
    backend = "mujoco"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model, n = self.model, self.num_envs
        self._moving = np.flatnonzero(model.body_treeid >= 0)
        self._contact_sensors = None
        if setup.spec is not None:  # only a spec can be given more sensors
            self._contact_sensors = ContactSensors(setup.spec, model, setup.contacts)
            model = self._contact_sensors.model
        if _persistent(setup):  # an arena is seldom touched, so only a limit on addresses sees it
            each = self.env_bytes + model.narena
            require_memory(n, each, self.device, free_addresses())
        batch = self.batch = Batch(model, n, setup.threads, _persistent(setup))
        self._per_body = ("contact_force", *(TRACKED_CONTACTS if setup.contacts else ()))
        self.state = {
            **{name: torch.from_numpy(batch.bind(name)) for name in (*_SHARED, *self._mocap)},
            "actuator_force": torch.tensor(batch.bind("actuator_force")),
            **{name: torch.zeros(n, model.nbody, 3).double() for name in self._per_body},
        }
        self.params = {
            name: torch.from_numpy(
                batch.bind(name)
                if name in IN_DATA
                else batch.expand(name.replace("gravity", "opt.gravity"))
            )
            for name in self.per_env
        }
        if self._contact_sensors or self.sensors.all:
            self._readings = batch.bind("sensordata")
            self._disabled = batch.expand("opt.disableflags")
            self._disabled[:] &= ~_NO_SENSORS
        if self._senses_steps:
            self._state["sensordata"] = torch.zeros(n, self.model.nsensordata).double()
        if self.model.nsensor:  # those of a step stay on, so that a first read finds them
            self._stages = batch.expand("sensor_needstage")
            idle = set(range(self.model.nsensor)) - set(self.sensors.readable(of_a_step=True))
            self._stages[:, sorted(idle)] = _Stage.mjSTAGE_NONE
        self._lost = np.zeros(n, dtype=bool)
        self._replay: tuple[np.ndarray, int, np.ndarray] | None = None
        self._told = False
        self._run_between_substeps(setup.actuator_models)
        # Copies, as finding `bodies` brings the batch's own fields up to date.
        self.reported = {
            name: torch.zeros(n, *reported_shape(model, name), dtype=torch.float64)
            for name in setup.report
        }
        self._outputs = {name: batch.bind(name) for name in setup.report if name != "cfrc_ext"}
        if self.reported:
            self._scratch = batch.get_model(0), mujoco.MjData(model)
            self.reset()

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model = setup.model
        state = mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION)
        params = sum(nominal(model, name).size for name in setup.per_env)
        own_data = mujoco.MjData(model).nbuffer if _persistent(setup) else 0
        return 8 * (2 * state + 2 * params + 40 * model.nbody + 2 * model.nu + 16) + own_data

    # Without sensors, contact forces are worked out only for a caller who can see them: so
    # `state` brings them up to date, and the other fields go round it.
    @property
    def state(self) -> dict[str, Tensor]:
        self._replay_contacts()
        return self._state

    @state.setter
    def state(self, fields: dict[str, Tensor]) -> None:
        self._state = fields

    @property
    def qpos(self) -> Tensor:
        return self._state["qpos"]

    @property
    def qvel(self) -> Tensor:
        return self._state["qvel"]

    @property
    def actuator_force(self) -> Tensor:
        return self._state["actuator_force"]

    def set_params(self, mask: Any = None, **values: Any) -> None:
        self._replay_contacts()  # while the model is still the one that took the step
        super().set_params(mask, **values)

    def _replay_contacts(self) -> None:
        if self._replay is None:
            return
        (before, substeps, envs), self._replay = self._replay, None
        if not self._told:
            notice(
                "without sensors, backend=mujoco finds contact forces by repeating each step on one"
                " thread. For speed, give make_sim an MjSpec or an XML file in place of an MjModel."
            )
            self._told = True
        totals, force = self._state["contact_force"].numpy(), np.zeros(6)
        data, model = mujoco.MjData(self.model), self.batch.get_model(0)
        for env in np.flatnonzero(envs):
            self.batch.get_model(env, model)
            mujoco.mj_setState(model, data, before[env], mujoco.mjtState.mjSTATE_INTEGRATION)
            with no_log_file():
                mujoco.mj_step(model, data, substeps)
            totals[env] = 0.0
            for i, contact in enumerate(data.contact):
                mujoco.mj_contactForce(model, data, i, force)
                push = force[:3] @ contact.frame.reshape(3, 3)
                for geom, sign in zip(contact.geom, (-1, 1), strict=True):
                    totals[env, model.geom_bodyid[geom]] += sign * push * (geom >= 0)
        totals[:, self.model.body_treeid < 0] = 0.0

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        batch = self.batch
        # NumPy converts it, as PyTorch's threads would then spin on the cores that the batch needs.
        batch.ctrl = (ctrl.float() if ctrl.dtype == torch.bfloat16 else ctrl).numpy()
        if self._contact_sensors:
            self._advance_with_sensors(self._contact_sensors, substeps)
        else:
            before = batch.state.copy()
            self._advance(substeps)
            self._replay = before, substeps, ~self._lost
        self.actuator_force.numpy()[:] = batch.actuator_force
        if self._senses_steps:
            self._sensordata.numpy()[:] = self._own_readings()
        self._report()
        self.check()

    @property
    def _sensordata(self) -> Tensor:
        return self._state["sensordata"]

    def _own_readings(self) -> np.ndarray:
        return np.where(self._lost[:, None], np.nan, self._readings[:, : self.model.nsensordata])

    def _start_sensing(self, added: list[ModelSensor]) -> None:
        for sensor in added:
            self._stages[:, sensor.id] = self.model.sensor_needstage[sensor.id]

    def _sense(self) -> Tensor:
        self._call(self.batch.forward, self._healthy(), _Stage.mjSTAGE_VEL)
        return torch.from_numpy(self._own_readings())

    def _advance_with_sensors(self, sensors: ContactSensors, substeps: int) -> None:
        # Sensing takes a tenth of a step, so it is off where no field needs it.
        unseen = 0 if self.tracks_contacts else substeps - 1
        if unseen:
            self._disabled[:] |= _NO_SENSORS
            self._advance(unseen)
        self._disabled[:] &= ~_NO_SENSORS
        peak = np.zeros(())
        for _ in range(substeps - unseen):
            self._advance(1)
            if self.tracks_contacts:
                forces = sensors.by_source(self._readings)
                peak = np.maximum(peak, np.einsum("...i,...i", forces, forces))
        self._state["contact_force"].numpy()[:] = sensors.net(self._readings)
        if self.tracks_contacts:
            self._state["ground_force"].numpy()[:] = forces[:, :, GROUND]
            self._state["peak_contact"].numpy()[:] = np.sqrt(peak)

    def _report(self) -> None:
        for name, field in self._outputs.items():
            self.reported[name].numpy()[:] = field
        if "cfrc_ext" in self.reported:  # a batch has no call for it
            (model, data), cfrc_ext = self._scratch, self.reported["cfrc_ext"].numpy()
            for env in range(self.num_envs):
                self.batch.get_model(env, model)
                self.batch.get_data(env, data)
                mujoco.mj_rnePostConstraint(model, data)
                cfrc_ext[env, self._moving] = data.cfrc_ext[self._moving]
        for values in self.reported.values():
            values.numpy()[self._lost] = np.nan

    def _advance(self, substeps: int) -> None:
        batch = self.batch
        self._call(batch.step, self._healthy(), substeps)
        # MuJoCo has put a diverged env back to qpos0, where it would pass for a healthy one.
        self._lost |= batch.warning[:, _DIVERGED, 1].any(axis=1)
        if self._lost.any():
            batch.qpos[self._lost] = batch.qvel[self._lost] = np.nan

    def _call(self, method: Callable[..., None], *args: Any) -> None:
        try:
            with no_log_file():
                method(*args)
        except SimulationError as error:
            message = " ".join(self.batch.error(int(error.ids[0])).split())
            if "out of memory" in message:
                raise self._out_of_room() from error
            raise GpusimError(f"MuJoCo failed in env {error.ids[0]}: {message}") from error

    def check(self) -> None:
        if self.batch.warning[:, _FULL, 1].any():
            self.batch.warning[:, _FULL] = 0
            raise self._out_of_room()

    def _out_of_room(self) -> GpusimError:
        return GpusimError(
            "MuJoCo ran out of room for contacts or constraints. Raise <size memory=...> in the"
            f" model; it is {self.model.narena:,} bytes."
        )

    def _healthy(self) -> np.ndarray | None:
        return np.flatnonzero(~self._lost) if self._lost.any() else None

    def _restart(self, mask: Tensor) -> None:
        envs = np.flatnonzero(mask.numpy())
        if not envs.size:
            return
        # MuJoCo's own reset also clears what `state` doesn't show, such as delayed controls.
        kept = [(x, x[envs]) for x in map(self.batch.bind, ("qpos", "qvel", *IN_DATA, *MOCAP))]
        self._call(self.batch.reset, envs, -1, _Stage.mjSTAGE_NONE)
        for field, rows in kept:
            field[envs] = rows
        for name in self._state.keys() - {*_SHARED, *MOCAP}:
            self._state[name].numpy()[envs] = 0.0
        self._lost[envs] = False
        if self.reported:
            self._call(self.batch.forward, envs)
        for name, values in self.reported.items():
            values.numpy()[envs] = self._outputs[name][envs] if name in self._outputs else 0.0
        if self._replay is not None:
            self._replay[2][envs] = False
            self._replay = self._replay if self._replay[2].any() else None

    def _locate_bodies(self) -> Bodies:
        fields = [self.batch.bind(name) for name in ("xpos", "xquat", "cvel", "subtree_com")]
        self._call(self.batch.forward, self._healthy(), _Stage.mjSTAGE_VEL)
        pos, quat, cvel, com = (
            torch.from_numpy(np.where(self._lost[:, None, None], np.nan, field)) for field in fields
        )
        return Bodies.from_cvel(pos, quat, cvel, com[:, self.model.body_rootid])

    def _refresh_constants(self, mask: Tensor) -> None:
        self._call(self.batch.set_const, np.flatnonzero(mask.numpy()))
