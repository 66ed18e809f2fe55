"""The interface that every physics backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

import mujoco
import torch
from torch import Tensor

from gpusim.backends.actuator_models import ActuatorModel, Substeps
from gpusim.backends.constants import MassConstants, by_mujoco
from gpusim.backends.parameters import (
    GEOMETRY,
    MOCAP,
    changes_geometry,
    changes_inertia,
    require_varying,
    with_derived,
)
from gpusim.backends.sensors import SensorSet
from gpusim.backends.sizes import check_sizes, follow_sizes
from gpusim.errors import GpusimError, require_count, unknown
from gpusim.physics.collision.sources import GROUND as GROUND
from gpusim.physics.collision.sources import OTHER as OTHER
from gpusim.physics.collision.sources import SELF as SELF
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.runtime import as_tensor
from gpusim.runtime.graph import Graph, drop_recordings

T = TypeVar("T")

CLEARED_BY_RESET = ("act", "qacc_warmstart", "actuator_force", "contact_force")
STATE = ("qpos", "qvel", *CLEARED_BY_RESET)
TRACKED_CONTACTS = ("ground_force", "peak_contact")  # in the state too, with `contacts=True`
_MOST_SUBSTEPS = 2**31 - 1
_REPORTED_PER_BODY = {"xpos": 3, "xipos": 3, "cinert": 10, "cvel": 6, "cfrc_ext": 6}
REPORTED_FIELDS = (*_REPORTED_PER_BODY, "qfrc_actuator")


def reported_shape(model: mujoco.MjModel, name: str) -> tuple[int, ...]:
    return (model.nv,) if name == "qfrc_actuator" else (model.nbody, _REPORTED_PER_BODY[name])


@dataclass(frozen=True)
class Setup:
    """What a backend is built from."""

    model: mujoco.MjModel
    num_envs: int
    device: torch.device
    threads: int
    per_env: Mapping[str, list[int]] = field(default_factory=dict)  # the elements that may differ
    spec: mujoco.MjSpec | None = None  # the model's source, where the user gave one
    options: dict[str, int] = field(default_factory=dict)
    report: Sequence[str] = ()
    contacts: bool = False
    actuator_models: Sequence[ActuatorModel] = ()
    sensors: bool = False


@dataclass(frozen=True)
class Bodies:
    """The bodies' poses and velocities, each of shape (envs, nbody, ...) and in world axes."""

    pos: Tensor  #: The position of each body's origin.
    quat: Tensor  #: Its attitude, with w first.
    ang_vel: Tensor  #: Its angular velocity.
    lin_vel: Tensor  #: The linear velocity of the point at `pos`.

    @staticmethod
    def from_cvel(pos: Tensor, quat: Tensor, cvel: Tensor, root_com: Tensor) -> "Bodies":
        """MuJoCo's `cvel` holds the velocity at the centre of mass of the body's whole tree."""
        ang_vel = cvel[..., :3]
        return Bodies(pos, quat, ang_vel, cvel[..., 3:] + ang_vel.cross(pos - root_com, dim=-1))


class Simulator(ABC):
    """`num_envs` independent copies of one model. Made by `gpusim.make_sim`.

    Every tensor has the env as its first axis, and is valid until the next step or reset. Poses
    and velocities describe the current state. Forces are those that acted in the last substep,
    and zero after a reset. An env that diverges holds NaN until it is reset.
    """

    backend: ClassVar[str]
    capturable: ClassVar[bool] = False  # whether a CUDA graph can record `step` and `reset`

    state: dict[str, Tensor]  #: All that one step hands to the next, by name.
    params: dict[str, Tensor]  #: The `per_env` fields. Change them with `set_params`.
    reported: dict[str, Tensor]  #: The `report` fields, which lag the state as MuJoCo's do.
    ctrl: Tensor  #: Controls to write in place. Given to `step`, they aren't checked or copied.
    reset_mask: Tensor  #: A mask to write in place, which `reset` likewise takes as it is.

    def __init__(self, setup: Setup) -> None:
        self.model, self.num_envs, self.device = setup.model, setup.num_envs, setup.device
        self.spec, self.per_env, self.varying = setup.spec, tuple(setup.per_env), setup.per_env
        self._threads, self._mocap = setup.threads, MOCAP if self.model.nmocap else ()
        self.env_bytes = self.bytes_per_env(setup)
        self.reported, self.tracks_contacts = {}, setup.contacts
        self._state_names = (*STATE, *TRACKED_CONTACTS) if setup.contacts else STATE
        self._substeps: Substeps | None = None
        self._qpos0 = torch.tensor(self.model.qpos0, device=self.device)
        self._at_rest = torch.zeros(self.model.nv, device=self.device)
        self._ctrl_shape = (self.num_envs, self.model.nu)
        self.ctrl = torch.zeros(self._ctrl_shape, device=self.device)
        self.reset_mask = torch.zeros(self.num_envs, dtype=torch.bool, device=self.device)
        self._everyone = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        if changes_inertia(self.per_env):  # now, as it copies from the host
            self._constants = MassConstants(self.model, self.device)
        self.sensors = SensorSet(self.model, setup.sensors, self.backend, self._lacking)
        self._senses_steps = any(sensor.of_a_step for sensor in self.sensors.all)
        self._of_this_state: dict[str, Any] = {}
        self._generation = Graph.generation

    @property
    def qpos(self) -> Tensor:
        """MuJoCo's positions, (envs, nq). It is a view of the engine's memory."""
        return self.state["qpos"]

    @property
    def qvel(self) -> Tensor:
        """MuJoCo's velocities, (envs, nv). It is a view of the engine's memory."""
        return self.state["qvel"]

    @property
    def mocap_pos(self) -> Tensor:
        """The mocap bodies' positions, (envs, nmocap, 3), to write in place."""
        return self._to_write("mocap_pos", 3)

    @property
    def mocap_quat(self) -> Tensor:
        """The mocap bodies' attitudes, (envs, nmocap, 4), to write in place."""
        return self._to_write("mocap_quat", 4)

    def _to_write(self, name: str, columns: int) -> Tensor:
        if not self._mocap:
            return self.qpos.new_zeros(self.num_envs, 0, columns)
        self.moved()  # or it is about to be
        return self.state[name]

    @property
    def geometry(self) -> dict[str, Tensor]:
        """All but `qpos` that decides where the geoms of each env are, and how large."""
        own = {name: self.params[name] for name in GEOMETRY if name in self.per_env}
        return own | {name: self.state[name] for name in self._mocap}

    @property
    def actuator_force(self) -> Tensor:
        """Each actuator's force in the last substep, (envs, nu)."""
        return self.state["actuator_force"]

    @property
    def contact_force(self) -> Tensor:
        """The net contact force on each moving body, in world axes, (envs, nbody, 3)."""
        return self.state["contact_force"]

    @property
    def ground_force(self) -> Tensor:
        """The part of `contact_force` that comes from the ground.

        That is any static body, other than the robot's own fixed base.
        """
        return self._tracked("ground_force")

    @property
    def peak_contact(self) -> Tensor:
        """The largest net force on each body in any substep of the last step, (envs, nbody, 3).

        Its columns are the sizes of the forces from the ground, from the body's own robot, and from
        other moving bodies.
        """
        return self._tracked("peak_contact")

    def _tracked(self, name: str) -> Tensor:
        if not self.tracks_contacts:
            raise GpusimError(f"{name} needs make_sim(..., contacts=True).")
        return self.state[name]

    @property
    def bodies(self) -> Bodies:
        """The pose and velocity of every body."""
        return self._once("bodies", self._locate_bodies)

    def sensor(self, name: str) -> Tensor:
        """The reading of one of the model's sensors, of shape (envs, n).

        Positions and velocities are those of the current state, as `mj_forward` gives them. Forces,
        contacts and accelerations are as the last `mj_step` left them, and zero after a reset.
        """
        sensor = self.sensors.find(name)
        if sensor.id not in self.sensors.tracked:  # with its like, or each would be compiled alone
            self._track(self.sensors.readable(sensor.of_a_step))
        values = self._sensordata if sensor.of_a_step else self._once("sensors", self._sense)
        return values[:, sensor.columns]

    def track_sensors(self, names: Sequence[str]) -> None:
        """Compute these sensors from now on. If all that are read are named here, no others are."""
        self._track([self.sensors.find(name).id for name in names])

    def _track(self, ids: list[int]) -> None:
        if new := set(ids) - self.sensors.tracked:
            self.sensors.tracked |= new
            with torch.inference_mode(False):
                self._start_sensing([self.sensors.all[i] for i in new])
            self.invalidate()
            drop_recordings()

    def _once(self, name: str, compute: Callable[[], T]) -> T:
        if self._generation != Graph.generation:
            self._of_this_state, self._generation = {}, Graph.generation
        if name not in self._of_this_state:
            self._of_this_state[name] = compute()
        return self._of_this_state[name]

    def reset(self, qpos: Any = None, qvel: Any = None, mask: Any = None) -> None:
        """Restart the envs of `mask` from `qpos` and `qvel`, given per env or once for all.

        The defaults are `qpos0`, rest, and every env. It clears warm starts, activations and
        forces, and keeps `params` and the mocap poses.
        """
        if mask is not self.reset_mask:
            mask = self._mask(mask)
        if qpos is not self.qpos or qvel is not self.qvel:  # or else they were set in place
            qpos = self._rows("qpos", self._qpos0 if qpos is None else qpos, self.qpos)
            qvel = self._rows("qvel", self._at_rest if qvel is None else qvel, self.qvel)
            assign(self.qpos, qpos, mask)
            assign(self.qvel, qvel, mask)
        self._restart(mask)
        self.invalidate()

    def step(self, ctrl: Any, substeps: int = 1) -> None:
        """Advance by `substeps` time steps, up to 2³¹ - 1, holding `ctrl`, of shape (envs, nu)."""
        if type(substeps) is not int or not 0 < substeps <= _MOST_SUBSTEPS:
            require_count("substeps", substeps)
            if (substeps := int(substeps)) > _MOST_SUBSTEPS:
                raise GpusimError(f"substeps must be at most {_MOST_SUBSTEPS:,}, not {substeps:,}.")
        if ctrl is not self.ctrl:
            ctrl = as_tensor("ctrl", ctrl, self.device)  # the engine converts it as it copies
            if ctrl.shape != (expected := self._ctrl_shape):
                raise GpusimError(f"ctrl has shape {tuple(ctrl.shape)}, but must have {expected}.")
        if self._substeps:
            self._substeps.run(ctrl, substeps, self._step)
        else:
            self._step(ctrl, substeps)
        self.invalidate()

    def set_params(self, mask: Any = None, **values: Any) -> None:
        """Set `per_env` fields in the envs of `mask`, and refresh the constants that follow."""
        mask = self._mask(mask)
        changes = {}
        for name, value in values.items():
            if name not in self.per_env:
                raise unknown("per_env field of this simulator", name, self.per_env)
            changes[name] = self._rows(name, value, self.params[name])
        if self.device.type != "meta":  # these wait for the device
            for name, value in changes.items():
                require_varying(
                    self.model, name, self.varying[name], value, self.params[name], mask
                )
            if (sizes := changes.get("geom_size")) is not None:
                sizes = sizes.expand_as(self.params["geom_size"])
                check_sizes(self.model, sizes[mask], self.varying["geom_size"], self.backend)
                changes = follow_sizes(self.model, self.params, sizes) | changes
        for name, value in changes.items():
            assign(self.params[name], value, mask)
        if changes_inertia(changes) or changes_geometry(changes):
            self._refresh_constants(mask)
            self.moved()

    def load_state(self, state: Mapping[str, Tensor]) -> None:
        """Go back to a copy of `state`. On a CPU the steps that follow repeat bit for bit."""
        if missing := [name for name in STATE if name not in state]:
            raise GpusimError(f"the state lacks {', '.join(missing)}. Copy all of sim.state.")
        # A state from before contacts were tracked has the nearest thing to the ground's force.
        state = {"ground_force": state["contact_force"], **state}
        names = [name for name in self.state if name in state]
        rows = {name: self._rows(name, state[name], self.state[name]).clone() for name in names}
        for name in rows.keys() & MOCAP:  # first, as the reset locates the bodies
            self.state[name].copy_(rows[name])
        self.reset(rows.pop("qpos"), rows.pop("qvel"))
        for name, value in rows.items():
            self.state[name].copy_(value)

    def invalidate(self) -> None:
        """The state has changed, perhaps in a CUDA graph: `bodies` must be computed again."""
        self._of_this_state = {}

    def moved(self) -> None:
        """`geometry` or the masses have changed outside a step, which `bodies` must follow."""
        self.invalidate()

    def recording(self) -> AbstractContextManager[object]:
        """To be entered inside a CUDA graph capture that PyTorch has begun.

        `step` and `bodies` enter it themselves where they need it.
        """
        return nullcontext()

    def check(self) -> None:  # noqa: B027
        """Raise if the engine ran out of buffer space. On a GPU this waits for the device."""

    @staticmethod
    @abstractmethod
    def bytes_per_env(setup: Setup) -> int:
        """An estimate of the memory that one env takes."""

    def _run_between_substeps(self, models: Sequence[ActuatorModel]) -> None:
        """For an engine that can't run the models itself, once it has `state` and `params`."""
        self._substeps = Substeps(self, models) if models else None

    def _restart(self, mask: Tensor) -> None:
        """Forget the past of the envs whose `qpos` and `qvel` have just been set."""
        for name, values in self.state.items():
            if name not in ("qpos", "qvel", *MOCAP):
                values.masked_fill_(per_env(mask, values), 0.0)

    @abstractmethod
    def _locate_bodies(self) -> Bodies: ...

    def _lacking(self, sensor: ModelSensor) -> str | None:
        """What the engine would need to compute a sensor, and hasn't."""
        return None

    def _start_sensing(self, added: list[ModelSensor]) -> None:  # noqa: B027
        """For an engine that computes only those that are tracked."""

    @property
    def _sensordata(self) -> Tensor:
        """As the last step left it."""
        return self.state["sensordata"]

    @abstractmethod
    def _sense(self) -> Tensor:
        """(envs, nsensordata), which is right for the tracked sensors of the current state."""

    @abstractmethod
    def _step(self, ctrl: Tensor, substeps: int) -> None: ...

    def _refresh_constants(self, mask: Tensor) -> None:
        if changes_geometry(self.per_env):
            return self._refresh_on_host(mask)
        # A CPU picks out the envs for free. A GPU would have to be waited for, and computes all.
        envs = mask if self.device.type == "cpu" else slice(None)
        inputs = {name: self.params[name][envs] for name in self.per_env if changes_inertia([name])}
        for name, value in self._constants(inputs).items():
            if name not in self.params:
                continue
            target = self.params[name]
            if envs is mask:
                target[mask] = value
            else:
                assign(target, value, mask)

    def _refresh_on_host(self, mask: Tensor) -> None:
        if self.device.type == "meta":
            return
        derived = with_derived(self.model, self.per_env, bounds=True)[len(self.per_env) :]
        given = {name: self.params[name][mask] for name in self.per_env}
        wanted = [name for name in derived if name in self.params]
        for name, value in by_mujoco(self.model, given, wanted, self._threads).items():
            self.params[name][mask] = value.to(self.params[name])

    def _mask(self, mask: Any) -> Tensor:
        if mask is None:
            return self._everyone
        mask = as_tensor("mask", mask, self.device)
        if mask.dtype != torch.bool or mask.shape != (self.num_envs,):
            raise GpusimError(
                f"mask must hold {self.num_envs} booleans, one per env, not"
                f" {mask.dtype} of shape {tuple(mask.shape)}."
            )
        return mask

    def _rows(self, name: str, value: Any, like: Tensor) -> Tensor:
        rows = as_tensor(name, value, self.device, like.dtype)
        if rows.shape not in (like.shape, like.shape[1:]):
            raise GpusimError(
                f"{name} has shape {tuple(rows.shape)}, but must have {tuple(like.shape)}, or"
                f" {tuple(like.shape[1:])} for all envs."
            )
        if rows.untyped_storage().data_ptr() == like.untyped_storage().data_ptr():
            rows = rows.clone()  # such as sim.qpos[0], which is about to be overwritten
        return rows


def per_env(values: Tensor, like: Tensor) -> Tensor:
    """One value per env, shaped to broadcast against `like`."""
    return values.view(-1, *[1] * (like.dim() - 1))


def assign(target: Tensor, value: Tensor, mask: Tensor) -> None:
    """`target[mask] = value[mask]`, without asking the device which envs those are."""
    torch.where(per_env(mask, target), value, target, out=target)
