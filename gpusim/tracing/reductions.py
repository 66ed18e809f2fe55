"""PyTorch's operations that combine the entries along some axes, by their names in ATen."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gpusim.codegen import Array, Number, loop
from gpusim.codegen.numbers import call, number, select
from gpusim.codegen.program import Kind
from gpusim.tracing.heap import SharedValue
from gpusim.tracing.pointwise import absolute, is_nan, maximum, minimum, power
from gpusim.tracing.value import Untraceable, Value, each, require_small

Dims = int | Sequence[int] | None
Row = list[Number]
_UNROLLED = 256  # products in a matrix multiplication. One with more becomes a loop.


def _reduce(
    combine: Callable[[Row], Any],
    x: Value,
    dim: Dims = None,
    keepdim: bool = False,
    kind: Kind | None = None,
) -> Value:
    every = range(len(x.shape))
    dims = sorted(map(x.dim, [dim] if isinstance(dim, int) else dim or every)) if every else []
    kept = [d for d in every if d not in dims]
    shape = [1 if d in dims else n for d, n in enumerate(x.shape) if keepdim or d in kept]
    length = math.prod(x.shape[d] for d in dims)
    rows = x.numbers().transpose(*kept, *dims).reshape(math.prod(shape), length)
    axis, kind = x.axis if keepdim or x.axis is None else kept.index(x.axis), kind or x.kind
    return Value.of((number(combine(list(row)), kind) for row in rows), shape, kind, axis)


def _along(change: Callable[[Row], list[Any]], x: Value, dim: int) -> Value:
    array = np.moveaxis(x.numbers(), x.dim(dim), -1).copy()
    for at in np.ndindex(array.shape[:-1]):
        array[at] = change(list(array[at]))
    return Value(np.moveaxis(array, -1, dim), x.kind, x.axis)


def _mean(row: Row) -> Any:
    return sum(row) / len(row) if row else math.nan


def _norm(x: Value, order: float = 2, dim: Dims = None, keepdim: bool = False) -> Value:
    def norm(row: Row) -> Any:
        sizes = list(map(absolute, row))
        if math.isinf(order):
            return reduce(maximum if order > 0 else minimum, sizes)
        if order == 0:
            return sum(size.differs(0).to(x.kind) for size in sizes)
        return power(number(sum(power(size, order) for size in sizes), x.kind), 1 / order)

    return _reduce(norm, x, dim, keepdim)


def _variance(x: Value, dim: Dims = None, correction: Any = None, keepdim: bool = False) -> Value:
    def variance(row: Row) -> Any:  # in float64, as PyTorch's
        mean, lost = _mean(row), 1 if correction is None else correction
        return sum(power(entry - mean, 2) for entry in row) / max(len(row) - lost, 0)

    return _reduce(variance, x.to("f64"), dim, keepdim)


def _deviation(x: Value, *args: Any, **options: Any) -> Value:
    return each(partial(call, "sqrt"), x.kind, _variance(x, *args, **options))


def _place_of(better: Callable[[Number, Number], Number], row: Row) -> Number:
    """Of the first best entry. A NaN beats every number."""
    best, place = row[0], number(0, "i32")
    for k, entry in enumerate(row[1:], 1):
        wins = better(entry, best) | (is_nan(entry) & ~is_nan(best))
        best, place = select(wins, entry, best), select(wins, k, place)
    return place


_argmax = partial(_reduce, partial(_place_of, operator.gt), kind="i64")
_argmin = partial(_reduce, partial(_place_of, operator.lt), kind="i64")
_amax = partial(_reduce, partial(reduce, maximum))
_amin = partial(_reduce, partial(reduce, minimum))


def _extreme(values: Any, places: Any, x: Value, dim: Dims = None, keepdim: bool = False) -> Any:
    return values(x) if dim is None else (values(x, dim, keepdim), places(x, dim, keepdim))


def _logical(combine: Callable[[Any, Any], Any], start: bool, x: Value, *args: Any) -> Value:
    return _reduce(lambda row: reduce(combine, row, start), x.to("mask"), *args)


def _cumulative(combine: Callable[[Any, Any], Any], start: int, x: Value, dim: int) -> Value:
    wide = x.to("f64" if x.kind == "real" else x.kind)  # as PyTorch's on a CPU
    return _along(
        lambda row: list(itertools.accumulate(row, combine, initial=start))[1:], wide, dim
    )


def _softmax(row: Row) -> Row:
    top = reduce(maximum, row)
    weights = [call("exp", entry - top) for entry in row]
    return [weight / sum(weights) for weight in weights]


def matmul(a: Value, b: Value) -> Value:
    if len(b.shape) == 1:
        return _reduce(sum, each(operator.mul, a.kind, a, b), -1)
    large_layer = len(b.shape) == 2 and math.prod(a.shape) * b.shape[1] > _UNROLLED
    if large_layer and isinstance(b, SharedValue) and b.axis is None:
        return _times_weights(a, b)
    if len(a.shape) == 1:
        return _reduce(sum, each(operator.mul, a.kind, a.unsqueeze(-1), b), -2)
    return _reduce(sum, each(operator.mul, a.kind, a.unsqueeze(-1), b.unsqueeze(-3)), -2)


def _times_weights(a: Value, weights: SharedValue) -> Value:
    """A loop over the columns, so that the code grows with a layer's width and not its square."""
    inner, columns = weights.shape
    a.dim(-1)
    rows = a.numbers().reshape(-1, inner).tolist()
    require_small(len(rows) * columns)
    results = Array.empty([number(0, a.kind)] * len(rows), columns)
    for column in loop(columns):
        factors = weights.column(column)
        results[column] = [sum(map(operator.mul, row, factors)) for row in rows]
    entries = itertools.chain(*zip(*(results[column] for column in range(columns)), strict=True))
    shape = (*a.shape[:-1], columns)
    return Value.of((number(entry, a.kind) for entry in entries), shape, a.kind, a.axis)


def _addmm(bias: Value, a: Value, b: Value, beta: float = 1, alpha: float = 1) -> Value:
    if (beta, alpha) != (1, 1):
        raise Untraceable("scales a matrix product with beta or alpha")
    return each(operator.add, a.kind, matmul(a, b), bias)


def _cross(a: Value, b: Value, dim: int = -1) -> Value:
    def turned(by: int) -> Value:
        first = a.moved(partial(np.roll, shift=by, axis=a.dim(dim)))
        return each(operator.mul, a.kind, first, b.moved(partial(np.roll, shift=-by, axis=dim)))

    return each(operator.sub, a.kind, turned(-1), turned(1))


# The first tensor takes on the result's type beforehand.
ACCUMULATING: dict[str, Callable[..., Value]] = {
    "sum": partial(_reduce, sum),
    "mean": partial(_reduce, _mean),
    "prod": partial(_reduce, math.prod),
    "cumsum": partial(_cumulative, operator.add, 0),
    "cumprod": partial(_cumulative, operator.mul, 1),
    "linalg_vector_norm": _norm,
}

REDUCTIONS: dict[str, Callable[..., Any]] = {
    "amax": _amax,
    "amin": _amin,
    "argmax": _argmax,
    "argmin": _argmin,
    "max": partial(_extreme, _amax, _argmax),
    "min": partial(_extreme, _amin, _argmin),
    "any": partial(_logical, operator.or_, False),
    "all": partial(_logical, operator.and_, True),
    "count_nonzero": lambda x, dim=None: _reduce(sum, x.to("mask").to("i32"), dim),
    "var": _variance,
    "std": _deviation,
    "softmax": lambda x, dim, half_to_float=False: _along(_softmax, x, dim),
    "linalg_cross": _cross,
    **dict.fromkeys(("matmul", "mm", "bmm", "mv", "dot"), matmul),
    **dict.fromkeys(("addmm", "addmv", "baddbmm"), _addmm),
}
