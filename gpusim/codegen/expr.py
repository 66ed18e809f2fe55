"""Symbolic scalars, simplified as they are built.

Zeros and ones fold away, signs move outwards until a sum absorbs them, and equal expressions
are made once. Apart from `0 * x` and `x - x`, which drop a NaN, no rule changes a result.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from gpusim.codegen.program import Kind, Statement, current


class Expr(Statement):
    __slots__ = ()

    def __add__(self, other: Scalar) -> Scalar:
        return _add(self, other)

    __radd__ = __add__

    def __sub__(self, other: Scalar) -> Scalar:
        return _subtract(self, other)

    def __rsub__(self, other: Scalar) -> Scalar:
        return _subtract(other, self)

    def __mul__(self, other: Scalar) -> Scalar:
        return _multiply(self, other)

    __rmul__ = __mul__

    def __truediv__(self, other: Scalar) -> Scalar:
        return pure("div", self, other) if isinstance(other, Expr) else self * (1.0 / other)

    def __rtruediv__(self, other: Scalar) -> Scalar:
        return 0.0 if is_zero(other) else pure("div", other, self)

    def __neg__(self) -> Expr:
        return self.args[0] if self.op == "neg" else pure("neg", self)

    def __lt__(self, other: Scalar) -> Mask:
        return pure("lt", self, other, kind="mask")

    def __gt__(self, other: Scalar) -> Mask:
        return pure("lt", other, self, kind="mask")

    def __le__(self, other: Scalar) -> Mask:
        return pure("le", self, other, kind="mask")

    def __ge__(self, other: Scalar) -> Mask:
        return pure("le", other, self, kind="mask")

    def __and__(self, other: Mask) -> Mask:
        if isinstance(other, Expr):
            return pure("and", self, other, kind="mask")
        return self if other else False

    __rand__ = __and__

    def __or__(self, other: Mask) -> Mask:
        if isinstance(other, Expr):
            return pure("or", self, other, kind="mask")
        return True if other else self

    __ror__ = __or__

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no value yet: use where() or when() in place of `if`")


Scalar: TypeAlias = float | Expr
Mask: TypeAlias = bool | Expr
Index: TypeAlias = int | Expr


def effect(op: str, *args: Any, kind: Kind = "void") -> Expr:
    """Record an operation whose place in the program matters, such as a load or a store."""
    node = Expr(op, args, kind)
    current().append(node)
    return node


def pure(op: str, *args: Any, kind: Kind = "real") -> Expr:
    """Record an operation that depends on its arguments alone, or find it already made."""
    known, key = current().known, (op, *args)
    node = known.get(key)
    if not isinstance(node, Expr):
        node = known[key] = effect(op, *args, kind=kind)
    return node


def is_zero(value: Scalar) -> bool:
    """Whether `value` is known to be zero without running the program."""
    return not isinstance(value, Expr) and value == 0


def _negated(value: Scalar) -> bool:
    return isinstance(value, Expr) and value.op == "neg"


def _commuting(op: str, a: Expr, b: Scalar) -> Expr:
    if isinstance(b, Expr) and b.number < a.number:
        return pure(op, b, a)
    return pure(op, a, b)


def _add(a: Expr, b: Scalar) -> Scalar:
    if is_zero(b):
        return a
    if _negated(b):
        return _subtract(a, -b)
    if _negated(a):
        return _subtract(b, -a)
    return _commuting("add", a, b)


def _subtract(a: Scalar, b: Scalar) -> Scalar:
    if a is b:
        return 0.0
    if is_zero(a):
        return -b
    if _negated(b) or not isinstance(b, Expr):
        return a + -b
    if _negated(a):
        return -(-a + b)
    return pure("sub", a, b)


def _multiply(a: Expr, b: Scalar) -> Scalar:
    if not isinstance(b, Expr):
        if b == 0:
            return 0.0
        if b == 1:
            return a
        if b < 0:
            return -(a * -b)
    if _negated(a):
        return -(-a * b)
    if _negated(b):
        return -(a * -b)
    return _commuting("mul", a, b)
