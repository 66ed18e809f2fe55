"""MuJoCo Warp behind the `Simulator` interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
import warp as wp
from mujoco_warp._src.types import SensorType
from torch import Tensor

from gpusim.backends import mjwarp_kernels as kernels
from gpusim.backends.parameters import IN_DATA, changes_geometry, with_derived
from gpusim.backends.sensors import with_sensors
from gpusim.backends.simulator import Bodies, Setup, Simulator, assign
from gpusim.errors import GpusimError, notice
from gpusim.physics.collision.sources import GROUND, SOURCES, contact_sources
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.runtime.warp_start import on_torch_stream, start_warp, torch_stream

_Overflow = mjw.OverflowType
_NO_SENSORS = int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
_HARMLESS = _Overflow.ITERATIONS | _Overflow.LS_ITERATIONS | _Overflow.BADQACC
_ROWS = _Overflow.NEFC | _Overflow.NJMAX_NNZ
_CONTACTS = _Overflow.BROADPHASE | _Overflow.NARROWPHASE | _Overflow.CCD
_SHARED = ("qpos", "qvel", "act", "qacc_warmstart", "actuator_force")
_RESTORED_BY_RESET = ("qacc", "time", "history", "plastic")


def buffer_sizes(model: mujoco.MjModel) -> dict[str, int]:
    """Room for a robot that has fallen over. MuJoCo Warp's own 64 rows hold one that stands."""
    contacts = 96 if model.nhfield else 48  # a geom touches several cells of a height field
    return {"nconmax": contacts, "njmax": 2 * model.nv + 4 * contacts}


class MjWarpSimulator(Simulator):
    backend = "mjwarp"
    capturable = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        start_warp()
        readable = [i for kind in (True, False) for i in self.sensors.readable(kind)]
        model, n = with_sensors(self.model, readable), self.num_envs
        self._sizes = buffer_sizes(model) | setup.options
        names = with_derived(model, self.per_env, bounds=True)
        with on_torch_stream(self.device):
            try:
                sizes = {name: n for name in names if name not in (*IN_DATA, "gravity")}
                self.m = mjw.put_model(model, batch_sizes=sizes)
                if "gravity" in names:
                    self.m.opt.gravity = wp.array(np.tile(model.opt.gravity, (n, 1)), dtype=wp.vec3)
                self.d = mjw.make_data(model, n, **self._sizes)
            except (NotImplementedError, ValueError) as error:
                raise GpusimError(
                    f"MuJoCo Warp can't run this model: {str(error).rstrip('.')}."
                    " Use backend=mujoco."
                ) from error
            self._contact_ids = wp.array(np.arange(self.d.naconmax), dtype=int)
            self._wrench = wp.zeros(self.d.naconmax, dtype=wp.spatial_vector)
            self._totals = wp.zeros((n, model.nbody), dtype=wp.vec3)
            self._sources = wp.array(contact_sources(model), dtype=int)
            self._by_source = wp.zeros((n, model.nbody, len(SOURCES)), dtype=wp.vec3)
            self._peaks = wp.zeros((n, model.nbody, len(SOURCES)), dtype=float)
            self._parked = wp.zeros(n, dtype=bool)
        self.m.opt.warn_overflow = False  # `check` reports them, and names the setting

        self.state = {name: self._view(name) for name in (*_SHARED, *self._mocap)}
        self.state["contact_force"] = wp.to_torch(self._totals)
        if self.tracks_contacts:
            self.state["ground_force"] = wp.to_torch(self._by_source)[:, :, GROUND]
            self.state["peak_contact"] = wp.to_torch(self._peaks)
        if self._senses_steps:
            self.state["sensordata"] = self._view("sensordata").clone()
        self.params = {name: self._view(name) for name in names}
        self._run_between_substeps(setup.actuator_models)
        self._ctrl, self._overflow = self._view("ctrl"), self._view("overflow")
        self._kinematic = [self._view(name) for name in ("xpos", "xquat", "cvel", "subtree_com")]
        self._initial = [
            (x, x[0].clone()) for x in map(self._view, _RESTORED_BY_RESET) if x.numel()
        ]
        self._root = torch.tensor(model.body_rootid, device=self.device).long()
        self._graphs: dict[str, Any] = {}
        self._recorded: list[Any] = []
        self._recording = False
        notice("MuJoCo Warp compiles its kernels at the first step (minutes, then cached).")

    def _view(self, name: str) -> Tensor:
        array = next(getattr(x, name) for x in (self.d, self.m.opt, self.m) if hasattr(x, name))
        if name == "geom_aabb":
            return wp.to_torch(array).flatten(2)
        # An empty array has no address, from which PyTorch would look up its GPU.
        return wp.to_torch(array) if array.size else torch.empty(array.shape, device=self.device)

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model, sizes = setup.model, buffer_sizes(setup.model) | setup.options
        rows, contacts = sizes["njmax"] * (model.nv + 32), sizes["nconmax"] * 64
        return 4 * (rows + contacts + 6 * model.nv**2 + 120 * model.nbody + 12 * model.ngeom)

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        self._ctrl.copy_(ctrl)
        if self.tracks_contacts:
            self.peak_contact.zero_()
        self._run(self._substep, substeps - self._senses_steps)
        if self._senses_steps:
            self._run(self._substep_with_sensors)
        self._run(self._report)
        if self._senses_steps:
            self._sensordata.copy_(self._readings())
        if self.device.type == "cpu":
            self.check()

    def _run(self, work: Callable[[], None], times: int = 1) -> None:
        """Replay `work` from a graph, or add it to the one that PyTorch is recording.

        Outside a graph, Warp frees its scratch arrays on the default stream, which doesn't wait
        for PyTorch's other streams.
        """
        on_gpu = self.device.type == "cuda"
        if on_gpu and torch.cuda.is_current_stream_capturing():
            with self.recording(), on_torch_stream(self.device):
                for _ in range(times):
                    work()
            return
        if times and work.__name__ not in self._graphs:
            # On Warp's own stream, as PyTorch's default one can't be captured. Nothing runs.
            with wp.ScopedDevice(str(self.device)), wp.ScopedCapture() as capture:
                work()
            self._graphs[work.__name__] = capture.graph
        stream = torch_stream(self.device) if on_gpu else None
        for _ in range(times):
            wp.capture_launch(self._graphs[work.__name__], stream)

    def _park(self) -> None:
        m, d = self.m, self.d
        state = [d.qpos, d.qvel, d.act, d.qacc_warmstart, d.ctrl]
        wp.launch(kernels.park_diverged, d.nworld, [m.qpos0, *state, self._parked])

    def _substep(self) -> None:
        self.m.opt.disableflags |= _NO_SENSORS
        self._substep_with_sensors()
        self.m.opt.disableflags &= ~_NO_SENSORS

    def _substep_with_sensors(self) -> None:
        self._park()
        mjw.step(self.m, self.d)
        if self.tracks_contacts:
            self._sum_contacts()

    def _state_sensors(self) -> None:
        self._park()
        for stage in (mjw.fwd_position, mjw.sensor_pos, mjw.fwd_velocity, mjw.sensor_vel):
            stage(self.m, self.d)
        wp.launch(kernels.mark_diverged, self.d.nworld, [self.d.qpos, self.d.qvel, self._parked])

    def _sense(self) -> Tensor:
        self._run(self._state_sensors)
        return self._readings()

    def _readings(self) -> Tensor:
        return torch.where(self.qpos[:, :1].isnan(), torch.nan, self._view("sensordata"))

    def _lacking(self, sensor: ModelSensor) -> str | None:
        kind, model, elements = sensor.kind, self.model, (sensor.obj, sensor.ref)
        if kind.upper() not in SensorType.__members__:
            return f"sensors of type {kind}"
        if kind in ("geomdist", "geomnormal", "geomfromto") and "site" in (
            x.kind for x in elements
        ):
            return "distances from a site"
        cameras = [x.id for x in elements if x.kind == "camera" and not kind.startswith("frame")]
        fisheye = model.cam_projection[cameras] == mujoco.mjtProjection.mjPROJ_FISHEYE
        return "a fisheye camera" if fisheye.any() else None

    def _report(self) -> None:
        d = self.d
        wp.launch(kernels.mark_diverged, d.nworld, [d.qpos, d.qvel, self._parked])
        if not self.tracks_contacts:
            self._sum_contacts()

    def _sum_contacts(self) -> None:
        m, d = self.m, self.d
        mjw.contact_force(m, d, self._contact_ids, True, self._wrench)
        self._by_source.zero_()
        contacts = [d.nacon, d.contact.worldid, d.contact.geom, self._wrench]
        wp.launch(
            kernels.sum_contacts,
            d.naconmax,
            [m.geom_bodyid, m.body_treeid, self._sources, *contacts, self._by_source],
        )
        sums = [self._by_source, self._totals, self._peaks]
        wp.launch(kernels.combine_sources, self._totals.shape, sums)

    def _kinematics(self) -> None:
        for stage in (mjw.kinematics, mjw.com_pos, mjw.com_vel):
            stage(self.m, self.d)

    def _restart(self, mask: Tensor) -> None:
        super()._restart(mask)
        for field, value in self._initial:
            assign(field, value, mask)

    def _refresh_constants(self, mask: Tensor) -> None:
        super()._refresh_constants(mask)
        if changes_geometry(self.per_env):  # MuJoCo Warp places what is fixed only once
            welds = self._view("body_weldid")
            kept = welds.clone()
            welds.fill_(1)
            self._run(self._kinematics)
            welds.copy_(kept)

    def _locate_bodies(self) -> Bodies:
        self._run(self._kinematics)
        pos, quat, cvel, com = self._kinematic
        return Bodies.from_cvel(pos, quat, cvel, com[:, self._root])

    @contextmanager
    def recording(self) -> Iterator[None]:
        if self._recording:
            yield
            return
        # For a loop node Warp pauses the capture, which PyTorch's allocator would not follow.
        # Without them, Newton's iterations are a loop inside one kernel, or for a large model
        # are all recorded, and converged envs sit them out.
        conditional, self.m.opt.graph_conditional = self.m.opt.graph_conditional, False
        self._recording = True
        try:
            with wp.ScopedCapture(stream=torch_stream(self.device), external=True) as capture:
                yield
            self._recorded.append(capture.graph)  # keeps the kernels of the graph loaded
        finally:
            self.m.opt.graph_conditional, self._recording = conditional, False

    def check(self) -> None:
        seen = np.bitwise_or.reduce(self._overflow.cpu().numpy())
        if flags := _Overflow(int(seen)) & ~_HARMLESS:
            self._overflow.zero_()
            fixes = [
                f"Raise {name}, which is {self._sizes[name]}."
                for name, causes in (("nconmax", _CONTACTS), ("njmax", _ROWS))
                if flags & causes
            ]
            if flags & _Overflow.HFIELD:
                fixes.append("Give the height field larger cells: lower its nrow and ncol.")
            advice = " ".join(fixes) or "Use backend=mujoco."
            raise GpusimError(f"MuJoCo Warp's buffers overflowed ({flags.name}). {advice}")
