"""The fused engine behind the `Simulator` interface."""

import torch
from torch import Tensor

from gpusim.backends.actuator_models import MEMORY, SETTINGS
from gpusim.backends.fused.kernel import ModelLayout, generate, restart_program, step_program
from gpusim.backends.parameters import nominal
from gpusim.backends.simulator import Bodies, Setup, Simulator
from gpusim.runtime import Buffer, Kernel, simd_lanes


def _layout(setup: Setup) -> ModelLayout:
    asked = (setup.per_env, setup.report, setup.contacts, setup.actuator_models)
    return ModelLayout(setup.model, *asked)


class FusedSimulator(Simulator):
    backend = "fused"
    capturable = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.layout = layout = _layout(setup)
        self.buffer = buffer = Buffer(layout, self.num_envs, self.device)
        # The spare lanes of the last SIMD block run too, so they get a sound model and state.
        buffer.with_spare_lanes("qpos").copy_(self._qpos0)
        for name in layout.params:
            buffer.with_spare_lanes(name).copy_(torch.from_numpy(nominal(self.model, name)))
        self.state = {name: buffer[name] for name in self._state_names}
        self.params = {name: buffer[name] for name in layout.params}
        if setup.actuator_models:
            self.state[MEMORY], self.params[SETTINGS] = buffer[MEMORY], buffer[SETTINGS]
            buffer.with_spare_lanes(SETTINGS).fill_(1.0)
        self.reported = {name: buffer[name] for name in layout.reported}
        self.ctrl, self.reset_mask = buffer["ctrl"], buffer["reset_mask"]
        self._located = Bodies(buffer["pos"], buffer["quat"], *buffer["velocity"].split(3, dim=-1))

        lanes = simd_lanes(self.device, self.num_envs)
        place = (buffer.arrays, self.num_envs, self.device, setup.threads)
        self.source = generate(step_program(self.model, layout), lanes)
        self._advance = Kernel("physics", self.source, *place, subject="this model")
        restart = generate(restart_program(self.model, layout), lanes)
        self._finish_reset = Kernel("restart", restart, *place)
        self.reset()

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        return _layout(setup).bytes_per_env * 3 // 2  # with temporaries

    def _locate_bodies(self) -> Bodies:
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
