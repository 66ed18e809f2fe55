"""The fused engine behind the `Simulator` interface."""

from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from gpusim.backends.fused.kernel import Layout, generate
from gpusim.backends.fused.occupancy import simd_lanes
from gpusim.backends.parameters import nominal
from gpusim.backends.simulator import STATE, Bodies, Setup, Simulator
from gpusim.errors import GpusimError, notice

_ALIGNMENT = 32  # floats: a GPU warp's 128 bytes, and a whole number of SIMD registers


def _zeros(rows: int, stride: int, device: torch.device) -> Tensor:
    if device.type != "cpu":
        return torch.zeros(rows, stride, dtype=torch.float32, device=device)
    # NumPy asks Linux for huge pages. Without them, each row that an env reads is a TLB miss.
    memory = np.zeros(rows * stride + _ALIGNMENT, np.float32)
    start = -(memory.ctypes.data // 4) % _ALIGNMENT
    return torch.from_numpy(memory[start:][: rows * stride]).view(rows, stride)


class FusedSimulator(Simulator):
    backend = "fused"
    capturable = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.layout = layout = Layout(self.model, self.per_env, setup.report)
        # An odd number of alignment units, or all of an env's rows would share a few cache sets.
        stride = (-(-self.num_envs // _ALIGNMENT) | 1) * _ALIGNMENT
        shared = self._generate(layout)
        height = layout.size + -(-len(shared) // stride)
        self.buffer = _zeros(height, stride, self.device)
        self.buffer[layout.size :].view(-1)[: len(shared)].copy_(torch.from_numpy(shared))
        self._fields: dict[str, Tensor] = {}
        for name, rows in layout.rows.items():
            field = self.buffer[rows.start : rows.stop].T.unflatten(1, layout.shapes[name] or (1,))
            # The spare lanes of the last SIMD block run too, so they get a sound model and state.
            if name in layout.params:
                field.copy_(torch.from_numpy(nominal(self.model, name)))
            elif name == "qpos":
                field.copy_(self._qpos0)
            self._fields[name] = field[: self.num_envs]
        self.state = {name: self._fields[name] for name in STATE}
        self.params = {name: self._fields[name] for name in layout.params}
        self.reported = {name: self._fields[name] for name in layout.reported}
        self._fresh = self._fields["fresh"][:, 0]
        self._launch = self._launcher(setup.threads)
        self.reset()

    def _generate(self, layout: Layout) -> np.ndarray:
        """Set `source`, and return the data, such as terrain, that it reads after the rows."""
        arrays = [np.zeros(0, np.float32)]
        if self.device.type != "meta":
            lanes = 1 if self.num_envs == 1 else simd_lanes(self.device)  # the same results, sooner
            source = generate(self.model, layout, lanes)
            arrays += source.shared
            self.source = replace(source, shared=())  # launchers cache it, and would keep those
        return np.concatenate(arrays)

    def _launcher(self, threads: int) -> Callable[[int], None]:
        if self.device.type == "meta":  # shapes only: proves that a caller never reads a value
            return lambda substeps: None
        if find_spec("warp"):
            from gpusim.backends.fused.warp_launcher import WarpLauncher

            return WarpLauncher(self.source, self.buffer, self.num_envs, threads)
        if self.device.type != "cuda" or not find_spec("cupy"):
            raise GpusimError("the fused engine needs Warp. Run: pip install warp-lang")
        from gpusim.backends.fused.cupy_launcher import CupyLauncher

        notice("Warp isn't installed, so CuPy builds and launches the kernel.")
        return CupyLauncher(self.source, self.buffer, self.num_envs)

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        return 6 * Layout(setup.model, setup.per_env, setup.report).size  # 4 bytes, and temporaries

    def _locate_bodies(self) -> Bodies:
        velocity = self._fields["velocity"]
        return Bodies(self._fields["pos"], self._fields["quat"], *velocity.split(3, dim=-1))

    def _restart(self, mask: Tensor) -> None:
        self._fresh.copy_(mask)
        self._launch(0)

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        self._fields["ctrl"].copy_(ctrl)
        self._launch(substeps)
