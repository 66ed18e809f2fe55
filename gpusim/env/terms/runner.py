"""Calling terms: with their own memory, and with their numbers as they stand."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gpusim.env.core import EnvCore
from gpusim.env.terms.host_reads import reads_scalars
from gpusim.env.terms.schedules import LiveNumber, is_number
from gpusim.env.terms.tables import Function, Term
from gpusim.errors import GpusimError, unknown
from gpusim.tracing import Fuser


class TermRunner:
    """A term in a step gets its floats as 0-d tensors, which can change under a compiled kernel.

    A function that needs a Python float, as for `math.cos`, gets one, and it is compiled in.
    """

    def __init__(self, env: EnvCore, fuser: Fuser) -> None:
        self._env, self._fuser = env, fuser
        self.numbers: dict[str, LiveNumber] = {}  # by their keys, less "task."
        self.running: Term | None = None
        self.users_terms: list[tuple[Function, dict[str, Any]]] = []  # those that stages call
        # An export sets this, to see or replace each call: (term, its call) -> its result.
        self.intercept: Callable[[Term, Callable[[], Any]], Any] | None = None
        self._compiled_in: set[LiveNumber] = set()

    def number(self, term: Term, name: str) -> LiveNumber:
        """A parameter of the term, or an own key."""
        key = _key(term, name)
        if key not in self.numbers:
            value = term.values[name] if name in term.values else getattr(term, name)
            memory, clock = self._env.memory, self._env.clock
            self.numbers[key] = LiveNumber(f"task.{key}", term.kinds[name], value, memory, clock)
        return self.numbers[key]

    def parameters(self, term: Term) -> dict[str, LiveNumber]:
        return {
            name: self.number(term, name) for name, value in term.values.items() if is_number(value)
        }

    def share(self, term: Term, twin: Term) -> None:
        """`twin` is never called, as `term` gives its value. Either key sets their numbers."""
        for name, number in self.parameters(term).items():
            self.numbers[_key(twin, name)] = number

    def find(self, key: str, to_set: bool = False) -> LiveNumber:
        number = self.numbers.get(key.removeprefix("task."))
        if number is None:
            raise unknown("number", key, self.numbers)
        if to_set and number in self._compiled_in:
            raise GpusimError(
                f"{number.key} can't be set: its function needs it as a Python number, so it is"
                " compiled in. Use PyTorch's functions on it, in place of `math`, `if` or `int`."
            )
        return number

    def log(self) -> dict[str, float]:
        """The numbers that have a schedule, or have been set."""
        log = {}
        for key, number in self.numbers.items():
            floats = number.floats() if number.changes else []
            for i, value in enumerate(floats):
                log[f"schedule/{key}" + (f".{i}" if len(floats) > 1 else "")] = value
        return log

    def values(self, term: Term) -> dict[str, Any]:
        """The term's parameters now, in Python's own types."""
        return term.values | {name: n.value() for name, n in self.parameters(term).items()}

    def given(self, term: Term) -> dict[str, Any]:
        """Those of its `values` that the config gives."""
        return {name: value for name, value in self.values(term).items() if name in term.params}

    def run(self, term: Term, *arguments: Any) -> Any:
        """Call the term as ordinary Python, between steps."""
        drawing = nullcontext() if term.built_in else self._fuser.drawing()
        with torch.no_grad(), named(term), drawing:
            return self._call(term, arguments, self.values(term))

    def bind(self, term: Term, *arguments: Tensor) -> tuple[Callable[[], Any], Any]:
        """The call that a stage makes, and the result of a trial, which shows mistakes early."""
        numbers, plain = self.parameters(term), self.values(term)
        with named(term), self._fuser.drawing():
            sample = self._call(term, arguments, plain)
            for name, number in numbers.items():
                if not number.scheduled and self._needs_floats(term, arguments, plain, name):
                    self._compiled_in.add(number)
        live = {name: n for name, n in numbers.items() if n not in self._compiled_in}
        if not term.built_in:
            self.users_terms.append((term.function, plain))

        def call() -> Any:
            tensors = {name: number.tensors() for name, number in live.items()}
            return self._call(term, arguments, plain | tensors)

        return self._fuser.term(term.key, call, trusted=term.built_in), sample

    def bind_values(
        self, term: Term, *arguments: Tensor, columns: bool = False
    ) -> tuple[Callable[[], Tensor], int]:
        """`bind`, for a term that returns values. Also returns their number per env."""
        call, sample = self.bind(term, *arguments)
        self.require_values(term, sample, columns)
        return call, sample[0].numel()

    def require_values(self, term: Term, result: Any, columns: bool = False) -> None:
        """One per env, or with `columns` a row of them."""
        dims, shape = ((1, 2), "(num_envs, n)") if columns else ((1,), "(num_envs,)")
        is_tensor = isinstance(result, Tensor)
        if not is_tensor or result.dim() not in dims or len(result) != self._env.num_envs:
            got = tuple(result.shape) if is_tensor else type(result).__name__
            raise GpusimError(f"{term.key} must return a tensor of shape {shape}, not {got}.")

    def _needs_floats(
        self, term: Term, arguments: tuple[Any, ...], plain: Mapping[str, Any], name: str
    ) -> bool:
        if term.built_in:
            return False
        number = self.number(term, name)
        trial = number.copy()
        values = {**plain, name: trial.tensors()}
        try:
            return reads_scalars(lambda: self._call(term, arguments, values)) or trial.was_written
        except Exception:  # it worked with floats, so whatever this is, the tensor caused it
            return True

    def _call(self, term: Term, arguments: tuple[Any, ...], params: Mapping[str, Any]) -> Any:
        outer, self.running = self.running, term
        call = partial(term.function, self._env, *arguments, **params)
        try:
            with self._env.memory.owned_by(term.key):
                return self.intercept(term, call) if self.intercept else call()
        except Exception as error:
            error.add_note(term.key)
            raise
        finally:
            self.running = outer


def _key(term: Term, name: str) -> str:
    return f"{term.section}.{name}".removeprefix("task.")


@contextmanager
def named(term: Term) -> Iterator[None]:
    try:
        yield
    except GpusimError as error:
        if str(error).startswith("task."):
            raise
        raise GpusimError(f"{term.key}: {error}") from error
