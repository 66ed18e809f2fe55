"""The fused engine behind the `Simulator` interface."""

import torch
from torch import Tensor

from gpusim.backends.actuator_models import MEMORY, SETTINGS
from gpusim.backends.fused.kernel import ModelLayout, locate_program, restart_program, step_source
from gpusim.backends.parameters import nominal
from gpusim.backends.simulator import Bodies, Setup, Simulator
from gpusim.codegen import render
from gpusim.codegen.program import tracing
from gpusim.errors import GpusimError
from gpusim.physics.model import DEFAULT_NCONMAX
from gpusim.runtime import Buffer, Kernel, simd_lanes

# CUDA sets room aside for every thread that the card can hold. On a CPU, unused room is free.
_CUDA_NCONMAX = 128


def _layout(setup: Setup) -> ModelLayout:
    asked = (setup.per_env, setup.report, setup.contacts, setup.actuator_models)
    default = _CUDA_NCONMAX if setup.device.type == "cuda" else DEFAULT_NCONMAX
    return ModelLayout(setup.model, *asked, setup.options.get("nconmax", default))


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
        self.state = {name: buffer[name] for name in (*self._state_names, *layout.mocap)}
        self.params = {name: buffer[name] for name in layout.params}
        if setup.actuator_models:
            self.state[MEMORY], self.params[SETTINGS] = buffer[MEMORY], buffer[SETTINGS]
            buffer.with_spare_lanes(SETTINGS).fill_(1.0)
        self.reported = {name: buffer[name] for name in layout.reported}
        self.ctrl, self.reset_mask = buffer["ctrl"], buffer["reset_mask"]
        self._located = Bodies(buffer["pos"], buffer["quat"], *buffer["velocity"].split(3, dim=-1))

        lanes = simd_lanes(self.device, self.num_envs)
        place = (buffer.arrays, self.num_envs, self.device, setup.threads)
        self.source = step_source(self.model, layout, lanes)
        self._advance = Kernel("physics", self.source, *place, subject="this model")
        restart = render(restart_program(self.model, layout), lanes)
        self._finish_reset = Kernel("restart", restart, *place)
        self._locate, self._moved = None, False
        if layout.geometry:
            self._locate = Kernel(
                "locate", render(locate_program(self.model, layout), lanes), *place
            )
        on_host = layout.can_overflow and self.device.type == "cpu"
        self._overflows = buffer["overflows"].numpy() if on_host else None  # quicker to test
        self.reset()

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
            self._locate()
            self._moved = False
        return self._located

    def _restart(self, mask: Tensor) -> None:
        if mask is self.reset_mask:
            self._finish_reset()
            return
        own = self.reset_mask.clone()
        self.reset_mask.copy_(mask)
        self._finish_reset()
        self.reset_mask.copy_(own)

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        if ctrl is not self.ctrl:
            self.ctrl.copy_(ctrl)
        self._advance(substeps)
        self._moved = False
        if self._overflows is not None and self._overflows.any():
            self.check()
