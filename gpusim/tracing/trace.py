"""One run of a function under the tracer, which gives programs in place of results."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor

from gpusim import codegen
from gpusim.codegen import Flat, Number
from gpusim.codegen.numbers import env_exists, number
from gpusim.codegen.program import Kind, Program, Statement, current
from gpusim.codegen.random import random_words
from gpusim.runtime import Field, launches
from gpusim.runtime.random import Generator
from gpusim.runtime.torch_internals import unwatched
from gpusim.tracing import faults
from gpusim.tracing.heap import Heap
from gpusim.tracing.tracer import Methods, Tracer
from gpusim.tracing.value import Untraceable, Value, require_small


class TracedMemory(Protocol):
    """What the tracer needs of `env.memory`."""

    num_envs: int
    device: torch.device
    random: Generator
    per_env: list[Tensor]

    @property
    def fixed(self) -> Mapping[Any, list[int]]: ...

    def scratch(self, *shape: int, dtype: torch.dtype = ...) -> Tensor: ...


@dataclass(frozen=True)
class Scope:
    """The tensors that kernels may change. `forget` drops whatever Python has cached from them."""

    memory: TracedMemory
    fields: Sequence[Tensor]  # the fused engine's, which steps the spare lanes too
    forget: Callable[[], object]


class Trace:
    """After `run`, `parts` has what to do in order: programs, and between them calls to make."""

    def __init__(self, scope: Scope, flag: faults.Flag, culprit: str) -> None:
        memory = scope.memory
        self.culprit = culprit  # whom a fault is blamed on
        self.parts: list[Program | Callable[[], None]] = []
        self.assemble: Callable[[Sequence[Tensor]], Any] = lambda outputs: None
        self._scope, self._flag = scope, flag
        self._heap = Heap(
            memory.num_envs, memory.device, memory.per_env, scope.fields, memory.fixed
        )
        self.tracer = Tracer(self._heap, memory.random)
        self._faults: dict[int, Number] = {}
        self._only: Number | None = None
        self._program = ExitStack()

    @property
    def arrays(self) -> dict[str, Tensor]:
        return self._heap.arrays | {"fault": self._flag.word}

    @torch.inference_mode(False)
    @torch.no_grad()
    def run(
        self,
        function: Callable[..., Any],
        inputs: Sequence[Field] = (),
        where: Tensor | None = None,
    ) -> None:
        """Raises `Untraceable`. With `where`, only the envs of that mask change."""
        reason = None
        self._scope.forget()
        try:
            with self._hooks(), self._program:
                self._record(function, inputs, where)
        except Exception as error:  # such as a view that would merge the envs with another axis
            reason = describe(error)
        finally:  # with the traceback gone, which held temporaries
            self.tracer.failure = None
            self._scope.forget()
            kept = self._heap.release()
        if reason or kept:
            raise Untraceable(reason or "keeps a tensor for later, outside env.memory")

    def _record(
        self, function: Callable[..., Any], inputs: Sequence[Field], where: Tensor | None
    ) -> None:
        self._begin()
        if where is not None:
            self._program.enter_context(self._when(where))
        arguments = [self._input(f"input{k}", field) for k, field in enumerate(inputs)]
        with Methods(self.tracer), self.tracer:
            result = function(*arguments)
        if self.tracer.failure:
            raise self.tracer.failure
        self.assemble = self._assembler(result)
        self._end()

    def cut(self, call: Callable[[], None]) -> None:
        """End the kernel here. `call` will run in PyTorch, before the next one."""
        with unwatched():
            self._scope.forget()
            self._end()
            self._heap.cut()
            self.parts.append(call)
            self._program.close()
            self._begin()

    def branch(self, mask: Tensor, function: Callable[[], None]) -> None:
        """Trace `function` for the envs of `mask` alone. It must make no `cut`."""
        with unwatched():
            self._end()
            block = self._when(mask)
        with block:
            function()
            with unwatched():
                self._scope.forget()
                self._end()
        self._only = None

    def _when(self, mask: Tensor) -> AbstractContextManager[None]:
        self._only = number(self._heap.read(mask).array.item(), "mask")
        return current().block(Statement("when", (self._only,)))

    def _begin(self) -> None:
        self.parts.append(self._program.enter_context(codegen.trace()))

    def _end(self) -> None:
        self._heap.commit(self._only)
        for code, lanes in self._faults.items():
            lanes = lanes if self._only is None else lanes & self._only
            Flat("fault", "i32").set_if_any(lanes & env_exists(), 0, code)
        self._faults.clear()

    def _per_env(self, entries: Sequence[Number], shape: Sequence[int], kind: Kind) -> Tensor:
        axis = 0 if self._heap.num_envs > 1 else None
        return self._heap.allocate(Value.of(entries, (1, *shape), kind, axis))

    def _input(self, name: str, field: Field) -> Tensor:
        entries = codegen.read_input(name, field.kind, field.shape)
        return self._per_env(entries, field.shape, field.kind)

    def _assembler(self, tree: Any) -> Callable[[Sequence[Tensor]], Any]:
        """Write the tensors in `tree`. Returns what makes such a tree of the kernel's outputs.

        That is one compiled expression, as walking the tree would take a tenth of one env's step.
        """
        others: list[Any] = []
        count = itertools.count()

        def text(item: Any) -> str:
            if type(item) is dict:
                return "{" + "".join(f"{text(k)}: {text(v)}, " for k, v in item.items()) + "}"
            if type(item) in (tuple, list):
                left, right = "()" if isinstance(item, tuple) else "[]"
                return left + "".join(f"{text(part)}, " for part in item) + right
            if isinstance(item, Tensor):
                self._write_output(f"output{(k := next(count))}", item)
                return f"outputs[{k}]"
            others.append(item)
            return f"others[{len(others) - 1}]"

        return eval(f"lambda outputs: {text(tree)}", {"others": others})

    def _write_output(self, name: str, tensor: Tensor) -> None:
        value = self._heap.read(tensor)
        if value.shape[:1] != (1,) or value.axis != (0 if self._heap.num_envs > 1 else None):
            raise Untraceable("gives a tensor that isn't per env")
        codegen.write_output(name, value.kind, value.shape[1:], list(value.numbers().flat))

    def _words(self, columns: int) -> Tensor:
        require_small(columns)
        heap, random = self._heap, self._scope.memory.random
        with unwatched():
            key, drawn = heap.read(random.key), heap.read(random.drawn)
            words, after = random_words(key.array.item(), drawn.array.item(), columns)
            heap.write(random.drawn, Value([after], "i64", drawn.axis))
            return self._per_env(words, (columns,), "i32")

    def _fail_where(self, mask: Number, fault: faults.Fault) -> None:
        code = self._flag.code(self.culprit, fault)
        self._faults[code] = self._faults[code] | mask if code in self._faults else mask

    def _refuse_launch(self, launch: launches.Launch) -> None:
        raise self.tracer.refuse(f"launches the {launch.name} kernel")

    @contextmanager
    def _hooks(self) -> Iterator[None]:
        random, token = self._scope.memory.random, faults.listener.set(self._fail_where)
        random.traced_words = self._words
        try:
            with launches.watching(self._refuse_launch):
                yield
        finally:
            random.traced_words = None
            faults.listener.reset(token)


def describe(error: Exception) -> str:
    if isinstance(error, Untraceable):
        return str(error)
    cause = str(error).partition("\n")[0]
    return f"failed when traced ({type(error).__name__}: {cause})"
