"""MuJoCo Warp behind the `Simulator` interface."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mujoco_warp as mjw
import torch
import warp as wp
from torch import Tensor

from gpusim.backends.parameters import with_derived
from gpusim.backends.simulator import STATE, Bodies, Setup, Simulator, per_env
from gpusim.backends.warp_runtime import on_torch_stream, start_warp, torch_stream
from gpusim.errors import GpusimError, notice

_Overflow = mjw.OverflowType
_HARMLESS = _Overflow.ITERATIONS | _Overflow.LS_ITERATIONS | _Overflow.BADQACC
_ROWS = _Overflow.NEFC | _Overflow.NJMAX_NNZ
_CONTACTS = _Overflow.BROADPHASE | _Overflow.NARROWPHASE | _Overflow.CCD


def _buffer_sizes(setup: Setup) -> dict[str, int]:
    """Room for a robot that has fallen over. MuJoCo Warp's own 64 rows hold one that stands."""
    return {"nconmax": 64, "njmax": 2 * setup.model.nv + 160} | setup.options


class MjWarpSimulator(Simulator):
    backend = "mjwarp"
    capturable = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        start_warp()
        self._sizes = _buffer_sizes(setup)
        names = with_derived(self.per_env)
        with on_torch_stream(self.device):
            try:
                sizes = {name: self.num_envs for name in names if name != "xfrc_applied"}
                self.m = mjw.put_model(self.model, batch_sizes=sizes)
                self.d = mjw.make_data(self.model, self.num_envs, **self._sizes)
            except (NotImplementedError, ValueError) as error:
                raise GpusimError(f"MuJoCo Warp can't run this model: {error}") from error
            self._contact_ids = wp.array(range(self.d.naconmax), dtype=int)
            self._contact_wrench = wp.zeros(self.d.naconmax, dtype=wp.spatial_vector)
        self.m.opt.warn_overflow = False  # `check` reports them, and names the setting

        self.state = {name: self._view(name) for name in STATE if name != "contact_force"}
        self.state["contact_force"] = self.qpos.new_zeros(self.num_envs, self.model.nbody, 3)
        self.params = {name: self._view(name) for name in names}
        self._ctrl, self._overflow = self._view("ctrl"), self._view("overflow")
        self._geom_body = torch.tensor(self.model.geom_bodyid, device=self.device).long()
        self._root = torch.tensor(self.model.body_rootid, device=self.device).long()
        self._static = torch.tensor(self.model.body_treeid < 0, device=self.device)[:, None]
        self._graph: Any = None
        self._recorded: list[Any] = []
        notice("MuJoCo Warp compiles its kernels at the first step (minutes, then cached).")

    def _view(self, name: str) -> Tensor:
        return wp.to_torch(getattr(self.d if hasattr(self.d, name) else self.m, name))

    @staticmethod
    def bytes_per_env(setup: Setup) -> int:
        model, sizes = setup.model, _buffer_sizes(setup)
        rows, contacts = sizes["njmax"] * (model.nv + 32), sizes["nconmax"] * 64
        return 4 * (rows + contacts + 6 * model.nv**2 + 120 * model.nbody + 12 * model.ngeom)

    def _step(self, ctrl: Tensor, substeps: int) -> None:
        # A NaN geom is near everything, and would fill the contact buffer that all envs share.
        # So a diverged env is stepped from qpos0 instead, and then marked again.
        lost = ~(self.qpos.sum(1) + self.qvel.sum(1) + ctrl.sum(1)).isfinite()
        self._ctrl.copy_(ctrl.masked_fill(lost[:, None], 0.0))
        torch.where(lost[:, None], self._qpos0.float(), self.qpos, out=self.qpos)
        for name in ("qvel", "act", "qacc_warmstart"):
            self.state[name].masked_fill_(lost[:, None], 0.0)
        for _ in range(substeps):
            self._substep()
        self.qpos.masked_fill_(lost[:, None], torch.nan)
        self.qvel.masked_fill_(lost[:, None], torch.nan)
        self._sum_contact_forces()
        if self.device.type == "cpu":
            self.check()

    def _substep(self) -> None:
        if self._graph is not None and not torch.cuda.is_current_stream_capturing():
            wp.capture_launch(self._graph, torch_stream(self.device))
            return
        with on_torch_stream(self.device):
            mjw.step(self.m, self.d)
        if self.device.type == "cuda" and self._graph is None:
            # On Warp's own stream, as PyTorch's default one can't be captured. Nothing runs.
            with wp.ScopedDevice(str(self.device)), wp.ScopedCapture() as capture:
                mjw.step(self.m, self.d)
            self._graph = capture.graph

    def _sum_contact_forces(self) -> None:
        with on_torch_stream(self.device):
            mjw.contact_force(self.m, self.d, self._contact_ids, True, self._contact_wrench)
        push = wp.to_torch(self._contact_wrench)[:, :3]  # zero in the slots that aren't in use
        world = wp.to_torch(self.d.contact.worldid).long().clamp(0, self.num_envs - 1)
        bodies = self._geom_body[wp.to_torch(self.d.contact.geom).long().clamp(min=0)]
        totals = self.state["contact_force"].zero_()
        for body, sign in zip(bodies.unbind(1), (-1, 1), strict=True):
            totals.view(-1, 3).index_add_(0, world * self.model.nbody + body, push, alpha=sign)
        totals.masked_fill_(self._static, 0.0)

    def _restart(self, mask: Tensor) -> None:
        super()._restart(mask)
        for name in ("qacc", "time"):
            self._view(name).masked_fill_(per_env(mask, self._view(name)), 0.0)

    def _locate_bodies(self) -> Bodies:
        with on_torch_stream(self.device):
            for stage in (mjw.kinematics, mjw.com_pos, mjw.com_vel):
                stage(self.m, self.d)
        pos, quat, cvel, com = map(self._view, ("xpos", "xquat", "cvel", "subtree_com"))
        return Bodies.from_cvel(pos, quat, cvel, com[:, self._root])

    @contextmanager
    def recording(self) -> Iterator[None]:
        # For a loop node Warp pauses the capture, which PyTorch's allocator would not follow.
        # Without them the solver records all its iterations, and converged envs sit them out.
        conditional, self.m.opt.graph_conditional = self.m.opt.graph_conditional, False
        try:
            with wp.ScopedCapture(stream=torch_stream(self.device), external=True) as capture:
                yield
            self._recorded.append(capture.graph)  # owns what Warp allocated in the graph
        finally:
            self.m.opt.graph_conditional = conditional

    def check(self) -> None:
        flags = _Overflow.NONE
        for value in self._overflow.unique().tolist():
            flags |= _Overflow(value) & ~_HARMLESS
        if flags:
            fixes = [
                f"Raise {name}, which is {self._sizes[name]}."
                for name, causes in (("nconmax", _CONTACTS), ("njmax", _ROWS))
                if flags & causes
            ]
            advice = " ".join(fixes) or "Use another backend."
            raise GpusimError(f"MuJoCo Warp's buffers overflowed ({flags.name}). {advice}")
