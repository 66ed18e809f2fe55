"""C MuJoCo on `mujoco.batch`: the oracle and the baseline, in float64 on the CPU."""

import warnings

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from gpusim.backends.simulator import Bodies, Setup, Simulator
from gpusim.errors import GpusimError, notice

_Warning = mujoco.mjtWarning
_DIVERGED = [int(getattr(_Warning, f"mjWARN_BAD{x}")) for x in ("QPOS", "QVEL", "QACC", "CTRL")]
_FULL = [int(_Warning.mjWARN_CONTACTFULL), int(_Warning.mjWARN_CNSTRFULL)]
_NET_FORCE = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data, reduction, count


class MujocoSimulator(Simulator):
    backend = "mujoco"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        model, n = self.model, self.num_envs
        self._moving = np.flatnonzero(model.body_treeid >= 0)
        # A batch reports contact forces through sensors alone, and only a spec can be given more.
        self._sensed = setup.spec is not None and not model.opt.disableflags & int(
            mujoco.mjtDisableBit.mjDSBL_SENSOR
        )
        if setup.spec is not None and self._sensed:
            model = self._with_contact_sensors(setup.spec)
        batch = self.batch = Batch(model, n, setup.threads)
        self._outputs = batch.bind("actuator_force"), batch.bind("sensordata")
        self.state = {
            name: torch.from_numpy(batch.bind(name))
            for name in ("qpos", "qvel", "act", "qacc_warmstart")
        } | {
            "actuator_force": torch.zeros(n, model.nu, dtype=torch.float64),
            "contact_force": torch.zeros(n, model.nbody, 3, dtype=torch.float64),
        }
        self.params = {
            name: torch.from_numpy(
                batch.bind(name) if name == "xfrc_applied" else batch.expand(name)
            )
            for name in self.per_env
        }
        self._lost = np.zeros(n, dtype=bool)
        self._replay: tuple[np.ndarray, int, np.ndarray] | None = None
        self._told = False

    def _with_contact_sensors(self, spec: mujoco.MjSpec) -> mujoco.MjModel:
        for body in (spec.bodies[i] for i in self._moving):
            body.name = body.name or f"gpusim:{body.id}"
            spec.add_sensor(
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                reftype=mujoco.mjtObj.mjOBJ_BODY,
                refname=body.name,
                intprm=_NET_FORCE,
            )
        spec.option.solver = self.model.opt.solver
        with warnings.catch_warnings(action="ignore"):  # the first compile has given them
            return spec.compile()

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model = setup.model
        state = mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_INTEGRATION)
        params = sum(np.size(getattr(model, name, 0)) for name in setup.per_env)
        return 8 * (2 * state + params + 30 * model.nbody + 2 * model.nu + 16)

    @property
    def contact_force(self) -> Tensor:
        if self._replay is not None:
            self._replay_contacts(*self._replay)
            self._replay = None
        return self.state["contact_force"]

    def _replay_contacts(self, before: np.ndarray, substeps: int, envs: np.ndarray) -> None:
        if not self._told:
            notice(
                "without sensors, backend=mujoco finds contact forces by repeating each step on one"
                " thread. For speed, give make_sim an MjSpec or a path in place of an MjModel."
            )
            self._told = True
        totals, force = self.state["contact_force"].numpy(), np.zeros(6)
        data, model = mujoco.MjData(self.model), self.batch.get_model(0)
        for env in np.flatnonzero(envs):
            self.batch.get_model(env, model)
            mujoco.mj_setState(model, data, before[env], mujoco.mjtState.mjSTATE_INTEGRATION)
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
        batch.ctrl = ctrl.numpy()
        before = None if self._sensed else batch.state.copy()
        batch.step(self._healthy(), nstep=substeps)

        # MuJoCo has put a diverged env back to qpos0, where it would pass for a healthy one.
        self._lost |= batch.warning[:, _DIVERGED, 1].any(axis=1)
        batch.qpos[self._lost] = batch.qvel[self._lost] = np.nan
        actuator_force, sensordata = self._outputs
        self.state["actuator_force"].numpy()[:] = actuator_force
        if before is None:
            forces = sensordata[:, self.model.nsensordata :].reshape(self.num_envs, -1, 3)
            self.state["contact_force"].numpy()[:, self._moving] = forces
        else:
            self._replay = before, substeps, ~self._lost
        self.check()

    def check(self) -> None:
        if self.batch.warning[:, _FULL, 1].any():
            raise GpusimError(
                "MuJoCo ran out of room for contacts or constraints. Raise <size memory=...> in the"
                f" model; it is {self.model.narena:,} bytes."
            )

    def _healthy(self) -> np.ndarray | None:
        return np.flatnonzero(~self._lost) if self._lost.any() else None

    def _restart(self, mask: Tensor) -> None:
        super()._restart(mask)
        envs = mask.numpy()
        self._lost[envs] = False
        self.batch.warning[envs] = self.batch.ctrl[envs] = self.batch.time[envs] = 0
        if self._replay is not None:
            self._replay[2][envs] = False

    def _locate_bodies(self) -> Bodies:
        fields = [self.batch.bind(name) for name in ("xpos", "xquat", "cvel", "subtree_com")]
        self.batch.forward(self._healthy(), stage=mujoco.mjtStage.mjSTAGE_VEL)
        pos, quat, cvel, com = (
            torch.from_numpy(np.where(self._lost[:, None, None], np.nan, field)) for field in fields
        )
        return Bodies.from_cvel(pos, quat, cvel, com[:, self.model.body_rootid])

    def _refresh_constants(self) -> None:
        self.batch.set_const()
