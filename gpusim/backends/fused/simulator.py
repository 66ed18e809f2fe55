"""The fused engine behind the `Simulator` interface."""

from functools import cached_property

import torch
from torch import Tensor

from gpusim.backends.actuator_models import MEMORY, SETTINGS
from gpusim.backends.fused.kernel import ModelLayout, locate_program, restart_program, step_source
from gpusim.backends.parameters import nominal
from gpusim.backends.simulator import Bodies, Setup, Simulator, assign
from gpusim.codegen import Source, render
from gpusim.codegen.program import tracing
from gpusim.errors import GpusimError
from gpusim.physics.model import DEFAULT_NCONMAX, Model
from gpusim.physics.sensors.coverage import lacking
from gpusim.physics.sensors.kinds import ModelSensor
from gpusim.runtime import Buffer, Kernel, simd_lanes

# CUDA sets room aside for every thread that the card can hold. On a CPU, unused room is free.
_CUDA_NCONMAX = 128


def _layout(setup: Setup) -> ModelLayout:
    asked = (setup.per_env, setup.report, setup.contacts, setup.actuator_models)
    default = _CUDA_NCONMAX if setup.device.type == "cuda" else DEFAULT_NCONMAX
    sensors = ModelSensor.of(setup.model, range(setup.model.nsensor * setup.sensors))
    return ModelLayout(setup.model, *asked, setup.options.get("nconmax", default), sensors)


class FusedSimulator(Simulator):
    backend = "fused"
    capturable = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.layout = layout = _layout(setup)
        self.buffer = buffer = Buffer(layout, self.num_envs, self.device)
        # The spare lanes of the last SIMD block run too, so they get a sound model and state.
        buffer.with_spare_lanes("qpos").copy_(self._qpos0)
        for name in (*layout.params, *layout.mocap):
            buffer.with_spare_lanes(name).copy_(torch.from_numpy(nominal(self.model, name)))
        carried = (*self._state_names, *layout.mocap, *layout.of_steps)
        self.state = {name: buffer[name] for name in carried}
        self.params = {name: buffer[name] for name in layout.params}
        if setup.actuator_models:
            self.state[MEMORY], self.params[SETTINGS] = buffer[MEMORY], buffer[SETTINGS]
            buffer.with_spare_lanes(SETTINGS).fill_(1.0)
        self.reported = {name: buffer[name] for name in layout.reported}
        self.ctrl, self.reset_mask = buffer["ctrl"], buffer["reset_mask"]
        self._located = Bodies(buffer["pos"], buffer["quat"], *buffer["velocity"].split(3, dim=-1))

        self._lanes = simd_lanes(self.device, self.num_envs)
        self._place = (buffer.arrays, self.num_envs, self.device, setup.threads)
        if not layout.of_steps:  # or else it waits to see which sensors are read
            self._advance  # noqa: B018
        restart = render(restart_program(self.model, layout), self._lanes)
        self._finish_reset = Kernel("restart", restart, *self._place)
        self._locate = self._locator() if layout.geometry else None
        self._moved = self._senses_states = False
        on_host = layout.can_overflow and self.device.type == "cpu"
        self._overflows = buffer["overflows"].numpy() if on_host else None  # quicker to test
        self.reset()

    @cached_property
    def source(self) -> Source:
        """Of the step's kernel."""
        return step_source(self.model, self.layout, self._lanes, self.sensors.read(of_a_step=True))

    @cached_property
    def _advance(self) -> Kernel:
        return Kernel("physics", self.source, *self._place, subject="this model")

    def _locator(self) -> Kernel:
        program = locate_program(self.model, self.layout, self.sensors.read(of_a_step=False))
        return Kernel("locate", render(program, self._lanes), *self._place)

    def check(self) -> None:
        if not self.layout.can_overflow or self.device.type == "meta":
            return
        overflows = self.buffer["overflows"]
        if envs := int(overflows.count_nonzero()):
            times, room = int(overflows.sum()), self.layout.nconmax
            overflows.zero_()
            raise GpusimError(
                f"{envs:,} of {self.num_envs:,} envs had more contacts than there is room for, and"
                f" lost some in {times:,} time steps in all. Raise nconmax, which is {room}."
            )

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        return _layout(setup).bytes_per_env * 3 // 2  # with temporaries

    def moved(self) -> None:
        super().moved()
        self._moved = True

    def _locate_bodies(self) -> Bodies:
        if self._moved and self._locate and not tracing():  # a term's kernel follows a step
            self._locate(1)
            self._moved = False
        return self._located

    def _lacking(self, sensor: ModelSensor) -> str | None:
        return lacking(Model(self.model), sensor)

    def _sense(self) -> Tensor:
        self._locate_bodies()
        return self.buffer["sensed"]

    def _start_sensing(self, added: list[ModelSensor]) -> None:
        if not all(sensor.of_a_step for sensor in added):
            self._locate, self._senses_states = self._locator(), True
            self._locate(1)
        if any(sensor.of_a_step for sensor in added):
            for name in ("source", "_advance"):
                vars(self).pop(name, None)
            if self.device.type != "meta" and self.buffer["last_start"][:, 0].any():
                self._repeat_last_substep([s for s in added if s.of_a_step])

    def _repeat_last_substep(self, sensors: list[ModelSensor]) -> None:
        """For their readings alone. The envs that have been reset since keep their zeros."""
        buffer, rows = self.buffer, self.buffer.arrays["real_rows"]
        kept, start = rows.clone(), buffer["last_start"].clone()
        sizes = [len(self.layout.rows[name]) for name in self.layout.repeated]
        stepped, *fields = start.split([1, *sizes], 1)
        for name, values in zip(self.layout.repeated, fields, strict=True):
            assign(buffer[name], values.reshape(buffer[name].shape), stepped[:, 0] > 0)
        self._advance(1)
        readings = torch.where(stepped > 0, buffer["sensordata"], 0.0)
        rows.copy_(kept)
        for sensor in sensors:
            buffer["sensordata"][:, sensor.columns] = readings[:, sensor.columns]

    def _restart(self, mask: Tensor) -> None:
        own = None if mask is self.reset_mask else self.reset_mask.clone()
        if own is not None:
            self.reset_mask.copy_(mask)
        self._finish_reset()
        if self._senses_states and self._locate:
            self._locate(0)
        if own is not None:
            self.reset_mask.copy_(own)

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        if ctrl is not self.ctrl:
            self.ctrl.copy_(ctrl)
        self._advance(substeps)
        if self._senses_states and self._locate:
            self._locate(1)
        self._moved = False
        if self._overflows is not None and self._overflows.any():
            self.check()
