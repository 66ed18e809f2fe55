"""Symbols with the exact arithmetic of a machine's types: integers, floats and booleans.

Unlike a plain `Expr`, a `Number` is never simplified. Floats keep IEEE's signed zeros and NaNs,
and integers wrap. Both operands have one kind, which a Python constant takes on.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any

from gpusim.codegen.expr import Expr
from gpusim.codegen.program import CTYPES, Kind, current

FLOATS = ("real", "f64")
_BITS: dict[Kind, int] = {"real": 32, "mask": 32} | {
    kind: int(kind[1:]) for kind in CTYPES if kind[1:].isdecimal()
}  # type: ignore[assignment]
# These have an instruction for a whole register. The rest of <math.h> takes a lane at a time.
_VECTORISED = {"fabs": "ABS", "sqrt": "SQRT", "floor": "FLOOR", "fma": "FMA"}


def _arithmetic(sign: str, reflected: bool = False) -> Callable[[Number, Any], Number]:
    def operation(self: Number, other: Any) -> Number:
        kind, operands = self.kind, (self, number(other, self.kind))[:: -1 if reflected else 1]
        if kind in FLOATS or kind == "mask" or sign in "&|^/%>>":
            return exact(kind, f"{{}} {sign} {{}}", *operands)
        wide = "u64" if _BITS[kind] == 64 else "u32"  # C leaves a signed overflow undefined
        return exact(kind, f"CAST({kind}, CAST({wide}, {{}}) {sign} CAST({wide}, {{}}))", *operands)

    return operation


def _comparison(sign: str) -> Callable[[Number, Any], Number]:
    def operation(self: Number, other: Any) -> Number:
        a, b = self, number(other, self.kind)
        if self.kind == "mask":  # true is -1 in a register
            a, b = a.to("i32"), b.to("i32")
        return exact("mask", f"CAST(mask, {{}} {sign} {{}})", a, b)

    return operation


class Number(Expr):
    """As in C, `/` and `%` of integers round towards zero and need a divisor other than 0 or -1,
    and a shift must be shorter than the type."""

    __slots__ = ("converted",)

    def __init__(self, op: str, args: tuple[Any, ...], kind: Kind) -> None:
        super().__init__(op, args, kind)
        self.converted: Number | None = None  # what an "i64" was made from by `to`

    __add__ = __radd__ = _arithmetic("+")
    __sub__, __rsub__ = _arithmetic("-"), _arithmetic("-", reflected=True)
    __mul__ = __rmul__ = _arithmetic("*")
    __truediv__, __rtruediv__ = _arithmetic("/"), _arithmetic("/", reflected=True)
    __mod__ = _arithmetic("%")
    __and__ = __rand__ = _arithmetic("&")
    __or__ = __ror__ = _arithmetic("|")
    __xor__ = __rxor__ = _arithmetic("^")
    __lshift__, __rshift__ = _arithmetic("<<"), _arithmetic(">>")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    @property
    def floating(self) -> bool:
        return self.kind in FLOATS

    @property
    def bits(self) -> int:
        return _BITS[self.kind]

    def __neg__(self) -> Number:
        return exact(self.kind, "-{}", self) if self.floating else 0 - self

    def __invert__(self) -> Number:
        return exact(self.kind, "!{}" if self.kind == "mask" else "~{}", self)

    def to(self, kind: Kind) -> Number:
        """C's conversion. A float that no integer holds becomes the least one, as on x86."""
        if kind == self.kind:
            return self
        if kind == "mask":
            return self.differs(0)
        result = select(self, number(1, kind), 0) if self.kind == "mask" else self._cast(kind)
        if kind == "i64":
            result.converted = self
        return result

    def _cast(self, kind: Kind) -> Number:
        source = self
        if self.floating and kind not in FLOATS:
            wide: Kind = "i64" if kind in ("i64", "u64", "u32", "u8") else "i32"
            limit = 2.0 ** (_BITS[wide] - 1)
            inside = select(call("fabs", self) < limit, self, -limit)
            source = exact(wide, f"CAST({wide}, {{}})", inside)
        return exact(kind, f"CAST({kind}, {{}})", source)


def exact(kind: Kind, text: str, *operands: Any) -> Number:
    """The value of the C expression `text`, which depends on its operands alone."""
    known, key = current().known, (kind, text, *operands)
    node = known.get(key)
    if not isinstance(node, Number):
        node = known[key] = Number("exact", (text, *operands), kind)
        current().append(node)
    return node


def number(value: Any, kind: Kind) -> Number:
    """A Python constant, or any symbol, as a `Number` of this kind."""
    if isinstance(value, Number):
        return value.to(kind)
    if isinstance(value, Expr):
        if value.kind == "int":
            return exact("i32", "(i32){}", value).to(kind)
        return exact(value.kind, "{}", value).to(kind)
    return exact(kind, f"({kind})({_literal(value, kind)})")


def _literal(value: float, kind: Kind) -> str:
    if kind == "mask":
        return "-1" if value else "0"
    if kind not in FLOATS:
        return f"({CTYPES[kind]}){int(value) % 2**64}ull"
    if kind == "real":
        value = struct.unpack("f", struct.pack("f", value))[0]  # which may overflow to infinity
    if not math.isfinite(value):
        return "NOT_A_NUMBER" if math.isnan(value) else "-INFINITE" if value < 0 else "INFINITE"
    return f"{float(value)!r}{'f' if kind == 'real' else ''}"


def select(mask: Number, a: Any, b: Any) -> Number:
    """`a` in the lanes of `mask`, and `b` in the others. One of them may be a constant."""
    kind = (a if isinstance(a, Number) else b).kind
    condition = "{}" if _BITS[kind] == 32 else f"CAST(i{_BITS[kind]}, {{}})"
    return exact(kind, condition + " ? {} : {}", mask, number(a, kind), number(b, kind))


def call(name: str, x: Number, *others: Any) -> Number:
    """A function of C's <math.h>, such as "exp", in the precision of `x`."""
    operands = [x, *(number(other, x.kind) for other in others)]
    if x.kind == "real" and name in _VECTORISED:
        return exact("real", f"{_VECTORISED[name]}({', '.join(['{}'] * len(operands))})", *operands)
    function = name + "f" * (x.kind == "real")
    lanes = ", ".join(["LANE({})"] * len(operands))
    return exact(x.kind, f"EACH({x.kind}, {function}({lanes}))", *operands)


def env_index() -> Number:
    """Each lane's env. The last call of a kernel may have spare lanes, beyond the last env."""
    return exact("i32", "EACH(i32, env + lane)")


def env_exists() -> Number:
    """False in the spare lanes."""
    return env_index() < exact("i32", "(i32)(int)envs")
