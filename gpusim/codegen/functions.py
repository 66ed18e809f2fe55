"""Elementary functions of floats and symbols."""

import math
from collections.abc import Iterable
from typing import Any, TypeVar, overload

from gpusim.codegen.expr import Expr, Index, Mask, Scalar, pure
from gpusim.codegen.tree import map_leaves

T = TypeVar("T")

# Pi in two parts. The first has 8 bits, so that its multiples are exact in float32.
_PI_HIGH = 3.140625
_PI_LOW = math.pi - _PI_HIGH
# Taylor series, below float32's rounding on [-pi/2, pi/2].
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)]
_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(7)]


@overload
def where(mask: Mask, a: Scalar, b: Scalar) -> Scalar: ...
@overload
def where(mask: Mask, a: T, b: T) -> T: ...
def where(mask: Mask, a: Any, b: Any) -> Any:
    """`a` in the lanes of `mask` and `b` in the others. Both are scalars, or trees of one shape."""
    if not isinstance(mask, Expr):
        return a if mask else b

    def select(x: Any, y: Any) -> Any:
        return x if x == y else pure("where", mask, x, y)

    return map_leaves(select, a, b)


def negate(mask: Mask) -> Mask:
    return pure("not", mask, kind="mask") if isinstance(mask, Expr) else not mask


def minimum(a: Scalar, b: Scalar) -> Scalar:
    """The smaller value. A NaN in `a` passes through, so that a clamp can't hide one."""
    return where(b < a, b, a)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    """The larger value. A NaN in `a` passes through."""
    return where(b > a, b, a)


def clamp(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return minimum(maximum(value, low), high)


def dot(a: Iterable[Scalar], b: Iterable[Scalar], start: Scalar = 0.0) -> Scalar:
    """`start + a . b`, as one chain of multiply-adds."""
    for x, y in zip(a, b, strict=True):
        start = start + x * y
    return start


def negative(index: Index) -> Index:
    return pure("neg", index, kind="int") if isinstance(index, Expr) else -index


def plus(index: Index, offset: Index) -> Index:
    if isinstance(index, Expr) or isinstance(offset, Expr):
        return pure("add", index, offset, kind="int")
    return index + offset


def plain(x: Expr) -> Expr:
    """A real `Number` as a symbol that simplifies."""
    return pure("exact", "{}", x)


def to_real(index: Index) -> Scalar:
    return pure("real", index) if isinstance(index, Expr) else float(index)


def absolute(x: Scalar) -> Scalar:
    return pure("abs", x) if isinstance(x, Expr) else abs(x)


def sqrt(x: Scalar) -> Scalar:
    return pure("sqrt", x) if isinstance(x, Expr) else math.sqrt(x)


def floor(x: Scalar) -> Scalar:
    return pure("floor", x) if isinstance(x, Expr) else float(math.floor(x))


def power(base: Scalar, exponent: Scalar) -> Scalar:
    """`base ** exponent` for `base >= 0`. Slow unless the exponent is a constant 0, 1 or 2."""
    if not isinstance(exponent, Expr) and exponent in (0, 1, 2):
        return (1.0, base, base * base)[int(exponent)]
    if isinstance(base, Expr) or isinstance(exponent, Expr):
        return pure("pow", base, exponent)
    return math.pow(base, exponent)


def atan2(y: Scalar, x: Scalar) -> Scalar:
    if isinstance(y, Expr) or isinstance(x, Expr):
        return pure("atan2", y, x)
    return math.atan2(y, x)


def sincos(angle: Scalar) -> tuple[Scalar, Scalar]:
    """Sine and cosine, by polynomials for symbols: a library call would take one lane at a time."""
    if not isinstance(angle, Expr):
        return math.sin(angle), math.cos(angle)
    half_turns = floor(angle * (1 / math.pi) + 0.5)
    rest = angle - half_turns * _PI_HIGH - half_turns * _PI_LOW
    sign = 1.0 - 2.0 * (half_turns - 2.0 * floor(0.5 * half_turns))
    square = rest * rest
    return sign * rest * _polynomial(_SINE, square), sign * _polynomial(_COSINE, square)


def _polynomial(coefficients: list[float], x: Scalar) -> Scalar:
    value: Scalar = 0.0
    for coefficient in reversed(coefficients):
        value = value * x + coefficient
    return value
