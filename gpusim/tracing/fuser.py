"""The stages of an env's step as kernels, with the terms that can't be in one left to PyTorch."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.backends.simulator import Simulator, assign
from gpusim.codegen.program import Program
from gpusim.errors import notice
from gpusim.runtime import Field, Kernel, simd_lanes
from gpusim.runtime.buffer import KINDS
from gpusim.runtime.graph import drop_recordings, forbid_capture
from gpusim.runtime.torch_internals import tree_map_only
from gpusim.tracing.draws import EnvDraws
from gpusim.tracing.faults import Flag
from gpusim.tracing.staleness import StalenessCheck
from gpusim.tracing.trace import Scope, Trace, TracedMemory
from gpusim.tracing.value import Untraceable


@dataclass(eq=False)
class _Term:
    key: str
    function: Callable[[], Any]
    trusted: bool
    untraceable: str | None = None  # why it runs in PyTorch
    vectors_are_per_env: bool = True  # see `Tracer`
    called: bool = False
    like: tuple[torch.Size, torch.dtype] | None = None  # its result, if that is a tensor
    result: Tensor | None = None  # where it leaves that for the next kernel, if untraceable


class Stage:
    """Called like its function. The tensors that it returns are new, and contiguous."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        inputs: Sequence[Field],
        where: Tensor | None,
    ) -> None:
        self.name, self.function, self.inputs, self.where = name, function, inputs, where
        self.kernels: list[Kernel] = []
        self.terms: set[str] = set()  # the keys of those that it calls
        self.run: Callable[..., Any] = function

    def __call__(self, *inputs: Tensor) -> Any:
        return self.run(*inputs)


class Fuser:
    """Makes the terms and the stages of one env. Stages are traced if the backend is `fused`.

    A stage may change each env's own part of `memory` and of the simulator's fields, in place.
    `forget` drops the readings that the env has cached, which in a trace hold no values.
    `reachable` gives the Python values of the users' terms, for `StalenessCheck`.
    """

    def __init__(
        self,
        memory: TracedMemory,
        sim: Simulator | None,
        forget: Callable[[], object] = lambda: None,
        threads: int = 1,
        enabled: bool = True,
        reachable: Callable[[], object] = lambda: None,
    ) -> None:
        self.enabled = enabled and (sim is None or sim.backend == "fused")
        self._memory, self._threads = memory, threads
        self._scope = Scope(memory, _fields(sim) if sim and self.enabled else [], forget)
        self._flag = Flag(memory.device)
        self._staleness = StalenessCheck(reachable)
        self._terms: list[_Term] = []
        self._stages: list[Stage] = []
        self._trace: Trace | None = None
        self._open: list[_Term] = []  # the terms that the trace is inside
        self._seen: set[str] = set()  # and all that it has met

    @property
    def fused(self) -> dict[str, bool]:
        """By key: whether the term runs in a kernel."""
        eager = {key for stage in self._stages if not stage.kernels for key in stage.terms}
        on = self.enabled
        return {t.key: on and not t.untraceable and t.key not in eager for t in self._terms}

    @property
    def untraceable(self) -> dict[str, str]:
        return {term.key: term.untraceable for term in self._terms if term.untraceable}

    @property
    def complete(self) -> bool:
        """Whether each stage is one kernel."""
        whole = (len(s.kernels) == 1 and not s.terms & set(self.untraceable) for s in self._stages)
        return self.enabled and all(whole)

    def term(
        self, key: str, function: Callable[[], Any], trusted: bool = False
    ) -> Callable[[], Any]:
        """`function`, which gives a per-env tensor or None, as a unit that can leave the kernel.

        A `trusted` one has no Python state, and draws with `memory` and not with `torch.rand`.
        """
        self._terms.append(term := _Term(key, function, trusted))
        return lambda: self._call(term) if self._trace is None else self._call_traced(term)

    def stage(
        self,
        name: str,
        function: Callable[..., Any],
        inputs: Sequence[Field] = (),
        where: Tensor | None = None,
    ) -> Stage:
        """`function` takes a tensor of shape (envs, *shape) for each of `inputs`.

        With `where`, a mask in the memory, it must change no other env and return nothing. The
        stage can then skip those, and their random numbers don't advance.
        """
        self._stages.append(stage := Stage(name, function, inputs, where))
        for term in self._terms if self.enabled else ():
            while not (term.trusted or term.untraceable or term.key in self._staleness):
                try:
                    self._staleness.watch(term.key, term.function, partial(self._trace_alone, term))
                except Untraceable as error:
                    self._leave_to_pytorch(term, str(error))
        self._compile(stage)
        return stage

    def where(self, mask: Tensor, function: Callable[[], None]) -> None:
        """A part of a stage that is for the envs of `mask`, as a whole stage with `where` is."""
        if self._trace is not None and not self.untraceable:
            return self._trace.branch(mask, function)
        drawn = self._memory.random.drawn
        before, others = drawn.clone(), ~mask
        function()
        assign(drawn, before, others)

    def drawing(self) -> AbstractContextManager[object]:
        """Inside, `torch.rand` and its kin follow the env's seed, as they do in a term."""
        return EnvDraws(self._memory.random)

    def check(self) -> None:
        """Raise the faults that a GPU's kernels have flagged, and move the terms whose Python
        values have changed to PyTorch. This waits for the device."""
        if self._flag.faults and self._memory.device.type != "meta":
            self._flag.check()
        stale = self._staleness.pop_stale()
        for term in [term for term in self._terms if term.key in stale and not term.untraceable]:
            term.untraceable = "depends on a Python value that has changed"
            notice(
                f"{term.key} {term.untraceable} since it was compiled into a kernel, which kept the"
                " old one until now. From here on it runs in plain PyTorch, which is slower. Keep"
                " such a value in a tensor, and change that in place."
            )
            drop_recordings()
            for stage in self._stages:
                if term.key in stage.terms:
                    self._compile(stage)

    def _call(self, term: _Term) -> Any:
        if not term.trusted:
            forbid_capture(f"{term.key} runs in PyTorch, and a replay would skip its Python")
        with nullcontext() if term.trusted else self.drawing():
            result = term.function()
        term.called = True
        term.like = (result.shape[1:], result.dtype) if isinstance(result, Tensor) else None
        return result

    def _call_traced(self, term: _Term) -> Any:
        trace = self._trace
        assert trace is not None
        self._seen.add(term.key)
        if term.untraceable:
            trace.cut(partial(self._call_between_kernels, term))
            return None if term.result is None else term.result.clone()
        outer = trace.culprit, trace.tracer.vectors_are_per_env
        trace.culprit, trace.tracer.vectors_are_per_env = term.key, term.vectors_are_per_env
        self._open.append(term)
        result = term.function()
        if trace.tracer.failure:
            raise trace.tracer.failure
        self._open.pop()
        trace.culprit, trace.tracer.vectors_are_per_env = outer
        return result

    def _call_between_kernels(self, term: _Term) -> None:
        self._scope.forget()
        result = self._call(term)
        if term.result is not None:
            term.result.copy_(result)
        self._scope.forget()

    def _traced(self, culprit: str, function: Callable[..., Any], *args: Any) -> Trace:
        self._trace = trace = Trace(self._scope, self._flag, culprit)
        self._open, self._seen = [], set()
        try:
            trace.run(function, *args)
        finally:
            self._trace = None
        return trace

    def _trace_alone(self, term: _Term) -> object:
        """All that decides what the term's part of a kernel does."""
        trace = self._traced(term.key, partial(self._call_traced, term))
        texts = [codegen.render(p, 1).text for p in trace.parts if isinstance(p, Program)]
        return texts, [array.data_ptr() for array in trace.arrays.values()]

    def _leave_to_pytorch(self, term: _Term, reason: str) -> None:
        if term.vectors_are_per_env and "across envs" in reason:
            term.vectors_are_per_env = False  # and try again
            return
        term.untraceable = reason
        notice(
            f"{term.key} can't be traced into a kernel: it {reason}. So it runs in plain PyTorch,"
            " which is slower."
        )

    @torch.inference_mode(False)
    @torch.no_grad()
    def _make_room(self, term: _Term) -> None:
        """For an untraceable term's result, whose shape takes a call to learn."""
        if not term.called:
            tensors = [*self._memory.per_env, *self._scope.fields]
            saved = [tensor.clone() for tensor in tensors]
            self._call_between_kernels(term)
            for tensor, values in zip(tensors, saved, strict=True):
                tensor.copy_(values)
        if term.like is not None and term.result is None:
            shape, dtype = term.like
            term.result = self._memory.scratch(
                *shape, dtype=dtype if dtype in KINDS else torch.float32
            )

    def _compile(self, stage: Stage) -> None:
        stage.kernels, stage.run = [], partial(self._in_pytorch, stage, partial(_copied, stage))
        where = stage.where
        while self.enabled:
            for term in self._terms:
                if term.untraceable:
                    self._make_room(term)
            try:
                trace = self._traced(
                    f"the task's {stage.name}", stage.function, stage.inputs, where
                )
            except Untraceable as error:
                if self._open:
                    self._leave_to_pytorch(self._open[-1], str(error))
                    continue
                stage.terms = {term.key for term in self._terms}
                notice(
                    f"the task's {stage.name} can't be traced into a kernel: the code around their"
                    f" terms {error}. So they run in plain PyTorch, which is slower."
                )
                return
            if where is None or len(trace.parts) == 1:
                stage.terms = self._seen
                return self._load(stage, trace)
            where = None  # PyTorch can't skip envs, so neither can the kernels around it

    def _load(self, stage: Stage, trace: Trace) -> None:
        count, device = self._memory.num_envs, self._memory.device
        calls: list[Callable[..., Any]] = []
        for part in trace.parts:
            if isinstance(part, Program):
                # Without fused multiply-adds, an operation rounds as PyTorch's does.
                source = codegen.render(part, simd_lanes(device, count), contract=False)
                place = (trace.arrays, count, device, self._threads, f"the task's {stage.name}")
                stage.kernels.append(Kernel(stage.name, source, *place))
            calls.append(stage.kernels[-1] if isinstance(part, Program) else part)
        flagging = any(p.name == "fault" for k in stage.kernels for p in k.source.parameters)
        check = self._flag.check if flagging and device.type == "cpu" else None
        first, rest, assemble = stage.kernels[0].__call__, calls[1:], trace.assemble

        def run(*inputs: Tensor) -> Any:
            outputs = first(*inputs)
            for call in rest:
                outputs = call()
            if check:
                check()
            return assemble(outputs)

        stage.run = partial(self._in_pytorch, stage, run) if rest else run

    @torch.inference_mode(False)
    @torch.no_grad()
    def _in_pytorch(self, stage: Stage, run: Callable[..., Any], *inputs: Tensor) -> Any:
        if stage.where is None:
            return run(*inputs)
        if not stage.where.is_cpu or stage.where.any():
            self.where(stage.where, partial(run, *inputs))
        return None


def _copied(stage: Stage, *inputs: Tensor) -> Any:
    copy = partial(Tensor.clone, memory_format=torch.contiguous_format)
    return tree_map_only(Tensor, copy, stage.function(*inputs))


def _fields(sim: Simulator) -> list[Tensor]:
    tables = (sim.state, sim.params, sim.reported, vars(sim.bodies))
    return [sim.ctrl, sim.reset_mask, *(tensor for table in tables for tensor in table.values())]
