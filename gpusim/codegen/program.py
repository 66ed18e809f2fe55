"""A traced program: statements in nested blocks, in the order that Python made them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

# Reals and masks hold a value per lane. An int is the same in all lanes.
Kind = Literal["real", "mask", "int", "void"]


class Statement:
    """One operation. `args` holds earlier statements, Python constants and `Storage`."""

    __slots__ = ("args", "body", "kind", "number", "op")

    def __init__(self, op: str, args: tuple[Any, ...], kind: Kind = "void") -> None:
        self.op, self.args, self.kind = op, args, kind
        self.body: list[Statement] = []
        self.number = -1


@dataclass(eq=False)
class Storage:
    """A local array, which is read-only if it has `constants`."""

    kind: Kind
    size: int
    constants: Sequence[float] | None = None
    writes: list[Statement] = field(default_factory=list)


class Program:
    def __init__(self) -> None:
        self.body: list[Statement] = []
        self._blocks = [self.body]
        self._count = 0
        self.shared: list[Any] = []  # the arrays of `Shared`, in the order of their addresses
        # A value can be shared only with the block that made it and the blocks inside that one.
        self.known: ChainMap[Hashable, Statement] = ChainMap()

    def append(self, statement: Statement) -> None:
        statement.number = self._count
        self._count += 1
        self._blocks[-1].append(statement)

    @contextmanager
    def block(self, header: Statement) -> Iterator[None]:
        """Statements made inside go into the body of `header`, a loop or a branch."""
        self.append(header)
        self._blocks.append(header.body)
        self.known = self.known.new_child()
        try:
            yield
        finally:
            self._blocks.pop()
            self.known = self.known.parents


_current: ContextVar[Program | None] = ContextVar("program", default=None)


def tracing() -> bool:
    return _current.get() is not None


def current() -> Program:
    program = _current.get()
    if program is None:
        raise RuntimeError("a symbol was used outside trace()")
    return program


@contextmanager
def trace() -> Iterator[Program]:
    """Record the operations on symbols that are made inside."""
    program = Program()
    token = _current.set(program)
    try:
        yield program
    finally:
        _current.reset(token)
