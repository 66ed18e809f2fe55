"""A traced program: statements in nested blocks, in the order that Python made them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

# An "int" counts loops and is the same in all lanes. The others hold a value per lane.
# "Four" is four reals.
Kind = Literal[
    "real", "mask", "f64", "i8", "u8", "i16", "i32", "u32", "i64", "u64", "int", "Four", "void"
]

# The C type of one lane's value in memory.
CTYPES: dict[Kind, str] = {
    "real": "float",
    "mask": "unsigned char",
    "f64": "double",
    "i8": "signed char",
    "u8": "unsigned char",
    "i16": "short",
    "i32": "int",
    "u32": "unsigned int",
    "i64": "long long",
    "u64": "unsigned long long",
}


class Statement:
    """One operation. `args` holds earlier statements, Python constants and `Storage`."""

    __slots__ = ("args", "body", "kind", "number", "op")

    def __init__(self, op: str, args: tuple[Any, ...], kind: Kind = "void") -> None:
        self.op, self.args, self.kind = op, args, kind
        self.body: list[Statement] = []
        self.number = -1


@dataclass(eq=False)
class Extent:
    """The length of the arrays that hold one container's entries."""

    size: int
    per_lane: int | None = None  # the most entries that one lane can be the cause of

    def length(self, lanes: int) -> int:
        return self.size if self.per_lane is None else min(self.size, self.per_lane * lanes)


@dataclass(eq=False)
class Storage:
    """A local array, which is read-only if it has `constants`."""

    kind: Kind
    extent: Extent
    constants: Sequence[float] | None = None
    writes: list[Statement] = field(default_factory=list)


@dataclass(frozen=True)
class Parameter:
    """One of a kernel's arguments. `codegen.arguments` says what each role means."""

    name: str
    role: Literal["int", "rows", "flat", "input", "output"]
    kind: Kind = "int"
    shape: tuple[int, ...] = ()  # of one env's part of an input or output


class Program:
    def __init__(self) -> None:
        self.signature: list[Parameter] = []  # what each call gives and gets, in order
        self.body: list[Statement] = []
        self._blocks = [self.body]
        self._count = 0
        self.shared: list[Any] = []  # the arrays of `Shared`, in the order of their addresses
        # A value can be shared only with the block that made it and the blocks inside that one.
        self.known: dict[Hashable, Statement] = {}

    def append(self, statement: Statement) -> None:
        statement.number = self._count
        self._count += 1
        self._blocks[-1].append(statement)

    @contextmanager
    def block(self, header: Statement) -> Iterator[None]:
        """Statements made inside go into the body of `header`, a loop or a branch."""
        self.append(header)
        self._blocks.append(header.body)
        outside = len(self.known)
        try:
            yield
        finally:
            self._blocks.pop()
            while len(self.known) > outside:
                self.known.popitem()  # the newest


_current: ContextVar[Program | None] = ContextVar("program", default=None)


def tracing() -> bool:
    return _current.get() is not None


def current() -> Program:
    program = _current.get()
    if program is None:
        raise RuntimeError("a symbol was used outside trace()")
    return program


@contextmanager
def trace(program: Program | None = None) -> Iterator[Program]:
    """Record the operations on symbols that are made inside, in a new program or after an old."""
    program = program or Program()
    token = _current.set(program)
    try:
        yield program
    finally:
        _current.reset(token)
