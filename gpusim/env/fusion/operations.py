"""PyTorch's operations that combine or move entries, on traced values, by their names in ATen."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gpusim.codegen import Expr, Scalar, absolute
from gpusim.env.fusion.pointwise import POINTWISE, maximum, minimum, power
from gpusim.env.fusion.value import (
    Untraceable,
    Value,
    as_value,
    choose,
    env_axis,
    number,
    require_small,
    truth,
)

Dims = int | Sequence[int] | None


def each(function: Callable[..., Scalar], *operands: Any, **options: Any) -> Value:
    """`function` of every entry. None and text pass through."""
    values = [Value(x) if x is None or isinstance(x, str) else as_value(x) for x in operands]

    def apply(*entries: Any) -> Scalar:
        return function(*(x if x is None else number(x) for x in entries), **options)

    axis = env_axis(values)
    require_small(math.prod(np.broadcast_shapes(*(value.shape for value in values))))
    return Value(np.frompyfunc(apply, len(values), 1)(*(value.array for value in values)), axis)


def _reduce(
    combine: Callable[[list[Scalar]], Scalar], x: Value, dim: Dims = None, keepdim: bool = False
) -> Value:
    dims = sorted(map(x.dim, [dim] if isinstance(dim, int) else dim or range(len(x.shape))))
    kept = [d for d in range(len(x.shape)) if d not in dims]
    shape = [1 if d in dims else n for d, n in enumerate(x.shape) if keepdim or d in kept]
    rows = x.array.transpose(*kept, *dims).reshape(math.prod(shape), -1)
    results = Value([combine([number(entry) for entry in row]) for row in rows])
    axis = x.axis if keepdim or x.axis is None else kept.index(x.axis)
    return Value(results.array.reshape(shape), axis)


def _total(entries: Sequence[Scalar]) -> Scalar:
    return sum(entries, 0.0)


def _norm(x: Value, order: float = 2, dim: Dims = None, keepdim: bool = False) -> Value:
    if not 0 < order < math.inf:
        raise Untraceable(f"takes a norm of order {order}")
    sizes = each(lambda entry: power(absolute(entry), float(order)), x)
    return _reduce(lambda row: power(_total(row), 1 / order), sizes, dim, keepdim)


def _variance(x: Value, dim: Dims = None, correction: Any = None, keepdim: bool = False) -> Value:
    def variance(row: list[Scalar]) -> Scalar:
        mean, lost = _total(row) / len(row), 1 if correction is None else correction
        return _total([power(entry - mean, 2) for entry in row]) / (len(row) - lost)

    return _reduce(variance, x, dim, keepdim)


def _extreme(
    better: Callable[..., Scalar], x: Value, dim: Dims = None, keepdim: bool = False
) -> Value | tuple[Value, Value]:
    """The best entries, and if there is a `dim`, their first places along it."""

    def place(row: list[Scalar]) -> Scalar:
        best = reduce(better, row)
        found: Scalar = 0.0
        for k in reversed(range(len(row))):
            found = POINTWISE["where"](POINTWISE["eq"](row[k], best), float(k), found)
        return found

    values = _reduce(partial(reduce, better), x, dim, keepdim)
    return values if dim is None else (values, _reduce(place, x, dim, keepdim))


def _with_axis(x: Value, dim: int) -> Value:
    dim %= len(x.shape) + 1
    return Value(
        np.expand_dims(x.array, dim), x.axis if x.axis is None else x.axis + (dim <= x.axis)
    )


def _matmul(a: Value, b: Value) -> Value:
    if len(b.shape) == 1:
        return _reduce(_total, each(operator.mul, a, b), -1)
    return _reduce(_total, each(operator.mul, _with_axis(a, -1), _with_axis(b, -3)), -2)


def _cross(a: Value, b: Value, dim: int = -1) -> Value:
    def turned(by: int) -> Value:
        return each(operator.mul, _roll(a, [by], [dim]), _roll(b, [-by], [dim]))

    return each(operator.sub, turned(-1), turned(1))


def _cat(values: Sequence[Value], dim: int = 0) -> Value:
    for value in values:
        value.dim(dim)
    return Value(np.concatenate([value.array for value in values], dim), env_axis(values))


def _roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value:
    along = tuple(map(x.dim, dims or range(len(x.shape))))
    return Value(np.roll(x.array, shifts, along if dims else None), x.axis)


def _fixed(x: Value, indices: Sequence[Value | None]) -> tuple[Any, ...] | None:
    """NumPy's form of one list of places that all envs share, if `indices` is that."""
    *before, last = indices
    if any(before) or last is None or last.axis is not None or len(last.shape) != 1:
        return None
    if any(isinstance(entry, Expr) for entry in last.array):
        return None
    return (*[slice(None)] * x.dim(len(before)), np.array([_place(i) for i in last.array], int))


def _place(entry: Scalar) -> int:
    assert not isinstance(entry, Expr)
    return int(entry)


def _index(x: Value, indices: Sequence[Value | None]) -> Value:
    if (fixed := _fixed(x, indices)) is not None:
        return Value(x.array[fixed], x.axis)
    given = [index for index in indices if index is not None]
    if x.axis is not None or len(given) < len(indices):
        raise Untraceable("indexes a tensor in a way that isn't traced")

    def flat(*places: Scalar) -> Scalar:
        total: Scalar = 0.0
        for place, size in zip(places, x.shape, strict=False):
            total = total * float(size) + POINTWISE["where"](place < 0.0, place + size, place)
        return total

    first, rest = each(flat, *given), x.shape[len(given) :]
    size = math.prod(rest)
    picks = [
        x.pick(place * float(size) + float(k)) for place in first.array.flat for k in range(size)
    ]
    return Value(Value(picks).array.reshape(first.shape + rest), first.axis)


def _index_put(
    x: Value, indices: Sequence[Value | None], values: Value, accumulate: bool = False
) -> Value:
    if accumulate or (fixed := _fixed(x, indices)) is None:
        raise Untraceable("assigns through an index that differs between envs")
    array = x.array.copy()
    array[fixed] = each(POINTWISE["copy"], Value(array[fixed], x.axis), values).array
    return Value(array, x.axis)


def _take(x: Value, index: Value) -> Value:
    if x.axis is not None:
        raise Untraceable("works across envs")
    return each(x.pick, index)


def _gather(x: Value, dim: int, index: Value) -> Value:
    dim, picks = x.dim(dim), np.empty(index.shape, object)
    if index.axis != x.axis:
        raise Untraceable("works across envs")
    for at in np.ndindex(index.shape):
        picks[at] = choose(x.array[(*at[:dim], slice(None), *at[dim + 1 :])], index.array.item(at))
    return Value(picks, x.axis)


def _logical(combine: Callable[[Any, Any], Any], start: bool) -> Callable[..., Value]:
    return partial(_reduce, lambda row: reduce(combine, map(truth, row), start))


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: partial(each, function) for name, function in POINTWISE.items()},
    "sum": partial(_reduce, _total),
    "mean": partial(_reduce, lambda row: _total(row) / len(row)),
    "prod": partial(_reduce, lambda row: reduce(operator.mul, row, 1.0)),
    "amax": partial(_reduce, partial(reduce, maximum)),
    "amin": partial(_reduce, partial(reduce, minimum)),
    "max": partial(_extreme, maximum),
    "min": partial(_extreme, minimum),
    "any": _logical(operator.or_, False),
    "all": _logical(operator.and_, True),
    "var": _variance,
    "std": lambda *args, **options: each(POINTWISE["sqrt"], _variance(*args, **options)),
    "linalg_vector_norm": _norm,
    "linalg_cross": _cross,
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), _matmul),
    "cat": _cat,
    "stack": lambda values, dim=0: _cat([_with_axis(value, dim) for value in values], dim),
    "roll": _roll,
    "flip": lambda x, dims: Value(np.flip(x.array, tuple(map(x.dim, dims))), x.axis),
    "index": _index,
    "index_select": lambda x, dim, index: _index(x, [*[None] * x.dim(dim), index]),
    "index_put": _index_put,
    "take": _take,
    "gather": _gather,
}
