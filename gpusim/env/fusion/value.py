"""A traced tensor: an array of one env's scalars."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpusim.codegen import Expr, Mask, Scalar, negate, where
from gpusim.codegen.expr import pure

MAX_ENTRIES = 8192  # per env, in one tensor or product. More would take too long to compile.


class Untraceable(Exception):
    """What the code does that a kernel can't. The message completes "it ..."."""


class Value:
    """`array` has the tensor's shape, but length one along `axis`, which runs over the envs.

    Without an `axis` all envs share the tensor. An entry is a mask if the tensor holds booleans,
    and otherwise a real, even if it holds integers.
    """

    def __init__(self, array: Any, axis: int | None = None) -> None:
        self._array, self.axis = np.asarray(array, dtype=object), axis

    @property
    def array(self) -> np.ndarray:
        return self._array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def pick(self, index: Scalar) -> Scalar:
        """The entry at a place in the flattened array, which may differ between envs."""
        return choose(self.array.ravel(), index)

    def dim(self, dim: int) -> int:
        """An axis to work along, counted from the front."""
        dim %= max(len(self.shape), 1)
        if dim == self.axis:
            raise Untraceable("works across envs")
        return dim


def as_value(operand: Any) -> Value:
    return operand if isinstance(operand, Value) else Value(constant(operand))


def constant(value: float) -> Scalar:
    if not math.isfinite(value):  # a kernel's text has no such literals
        return pure("div", 0.0 if math.isnan(value) else math.copysign(1.0, value), 0.0)
    return value if isinstance(value, bool) else float(value)


def require_small(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise Untraceable(f"works on more than {MAX_ENTRIES:,} values per env at once")


def env_axis(values: Sequence[Value]) -> int | None:
    """Where the envs are once `values` are broadcast together."""
    places = {v.axis - len(v.shape) for v in values if v.axis is not None}
    if not places:
        return None
    place = places.pop()
    if places or any(len(v.shape) >= -place and v.shape[place] != 1 for v in values):
        raise Untraceable("works across envs, or uses a per-env tensor that isn't in env.memory")
    return place + max(len(v.shape) for v in values)


def number(x: Scalar) -> Scalar:
    """A mask as one or zero."""
    if isinstance(x, Expr):
        return where(x, 1.0, 0.0) if x.kind == "mask" else x
    return float(x)


def truth(x: Scalar) -> Mask:
    if not isinstance(x, Expr):
        return bool(x)
    if x.kind == "mask":
        return x
    return x.args[0] if x.op == "where" and x.args[1:] == (1.0, 0.0) else negate(equal(x, 0.0))


def equal(a: Scalar, b: Scalar) -> Mask:
    return (a <= b) & (a >= b)


def choose(entries: Sequence[Scalar] | np.ndarray, index: Scalar) -> Scalar:
    if not isinstance(index, Expr):
        return entries[int(index)]
    chosen = number(entries[0])
    for place in range(1, len(entries)):
        chosen = where(index >= float(place), number(entries[place]), chosen)
    return chosen
