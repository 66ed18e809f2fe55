"""PyTorch's operations that move entries, by their names in ATen."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from gpusim.codegen import Number
from gpusim.codegen.numbers import env_index, number, select
from gpusim.tracing.faults import IndexFault, fail_where
from gpusim.tracing.value import (
    ACROSS_ENVS,
    Entry,
    Place,
    Untraceable,
    Value,
    each,
    env_axis,
    require_small,
)

Indices = Sequence[Value | None]


def _place(index: Entry, size: int, from_end: bool = True) -> Place:
    """`index` within an axis of `size`. With `from_end` a negative one counts back."""
    least = -size if from_end else 0
    if not isinstance(index, Number):
        if not least <= index < size:
            raise IndexError(f"index {index} is out of range for size {size}")
        return int(index) % size
    if not size:
        raise IndexError("index into an empty axis")
    if index.converted is not None and index.converted.kind in ("real", "i32", "mask"):
        index = index.converted.to("i32")  # in range just when the wide one is, and much quicker
    inside = (index >= least) & (index < size)
    fail_where(~inside, IndexFault)
    place = select(inside, index, 0).to("i32")
    return select(place < 0, place + size, place) if from_end else place


def _picked(x: Value, places: Iterable[Sequence[Place]], like: Value) -> Value:
    places = list(places)
    require_small(sum(map(x.candidates, places)) // 4)
    return Value.of(map(x.entry, places), like.shape, x.kind, like.axis)


def _locate(x: Value, indices: Indices, from_end: bool = True) -> Value:
    """For each entry of `x[indices]`, its place in `x`."""
    given = {dim: index for dim, index in enumerate(indices) if index is not None}
    if any(index.kind in ("mask", "u8") for index in given.values()):
        raise Untraceable("indexes with a mask")
    axis = env_axis(list(given.values()))
    if x.axis in given:  # as in x[torch.arange(num_envs), ...]
        own = env_index().to("i64")
        if axis is None or any(entry is not own for entry in given[x.axis].array.flat):
            raise Untraceable(ACROSS_ENVS)
    elif x.axis is not None and axis is not None:
        raise Untraceable(ACROSS_ENVS)
    arrays = dict(zip(given, np.broadcast_arrays(*(i.array for i in given.values())), strict=True))
    block = next(iter(arrays.values())).shape
    rest = [dim for dim in range(len(x.shape)) if dim not in given]
    # The indices' own axes stay in place if they are adjacent, and otherwise go to the front.
    first = min(given) if max(given) - min(given) + 1 == len(given) else 0
    shape = [x.shape[dim] for dim in rest]
    shape[first:first] = block
    if axis is not None:
        axis += first
    elif x.axis is not None:
        axis = rest.index(x.axis) + (len(block) if rest.index(x.axis) >= first else 0)

    def place(at: tuple[int, ...]) -> list[Place]:
        inner, outer = at[first : first + len(block)], at[:first] + at[first + len(block) :]
        places: dict[int, Place] = dict(zip(rest, outer, strict=True))
        for dim, array in arrays.items():
            places[dim] = 0 if dim == x.axis else _place(array[inner], x.shape[dim], from_end)
        return [places[dim] for dim in range(len(x.shape))]

    return Value.of(map(place, np.ndindex(*shape)), shape, "i32", axis)  # type: ignore[arg-type]


def _index(x: Value, indices: Indices, from_end: bool = True) -> Value:
    places = _locate(x, indices, from_end)
    return _picked(x, places.array.flat, places)


def _assigned(
    x: Value, places: Iterable[Sequence[Place]], values: Iterable[Any], add: bool
) -> Value:
    """Of several writes to one entry, the last wins."""
    array, places = x.array.copy(), list(places)
    require_small(sum(map(Value(array, x.kind).candidates, places)) // 4)
    for place, value in zip(places, values, strict=True):
        options = [
            range(n) if isinstance(p, Number) else [p] for p, n in zip(place, x.shape, strict=True)
        ]
        for at in itertools.product(*options):
            old = number(array[at], x.kind)
            new = _sum(old, number(value, x.kind)) if add else value
            hits = [p.equals(k) for p, k in zip(place, at, strict=True) if isinstance(p, Number)]
            array[at] = select(reduce(Number.__and__, hits), new, old) if hits else new
    return Value(array, x.kind, x.axis)


def _sum(a: Number, b: Number) -> Number:
    return a | b if a.kind == "mask" else a + b


def _index_put(x: Value, indices: Indices, values: Value, accumulate: bool = False) -> Value:
    *before, mask = indices
    if mask is not None and mask.kind == "mask" and not any(before) and not accumulate:
        trailing = len(x.shape) - len(before) - len(mask.shape)
        if values.axis is not None or math.prod(values.shape[: len(values.shape) - trailing]) != 1:
            raise Untraceable("indexes with a mask")
        if before and math.prod(values.shape) != 1:
            raise Untraceable("indexes with a mask")
        for _ in range(trailing):
            mask = mask.unsqueeze(-1)
        return each(select, x.kind, mask, values.to(x.kind), x)
    places = _locate(x, indices)
    if x.axis is None and places.axis is not None:
        raise Untraceable(ACROSS_ENVS)
    env_axis([places, values])
    if values.axis is not None and places.axis is None:
        raise Untraceable(ACROSS_ENVS)
    entries = np.broadcast_to(values.to(x.kind).array, places.shape)
    return _assigned(x, places.array.flat, entries.flat, accumulate)


def _along(x: Value, dim: int, index: Value) -> list[list[Place]]:
    """The places in `x` that `gather` reads and `scatter` writes."""
    dim = x.dim(dim)
    if index.axis != x.axis and (x.axis is not None or index.axis != dim):
        raise Untraceable(ACROSS_ENVS)
    return [
        [*at[:dim], _place(index.array.item(at), x.shape[dim], from_end=False), *at[dim + 1 :]]
        for at in np.ndindex(index.shape)
    ]


def _scatter(x: Value, dim: int, index: Value, source: Any, add: bool = False) -> Value:
    per_entry = isinstance(source, Value)
    if index.axis != x.axis or (per_entry and source.axis != x.axis):
        raise Untraceable(ACROSS_ENVS)
    source = source if per_entry else number(source, x.kind)
    values = [source.array[at] if per_entry else source for at in np.ndindex(index.shape)]
    return _assigned(x, _along(x, dim, index), values, add)


def _take(x: Value, index: Value) -> Value:
    if x.axis is not None:
        raise Untraceable(ACROSS_ENVS)

    def unravel(entry: Entry) -> list[Place]:
        rest, places = _place(entry, math.prod(x.shape)), []
        for size in x.shape[:0:-1]:
            places.append(rest % size)
            rest = rest / size if isinstance(rest, Number) else rest // size
        return [rest, *places[::-1]][: len(x.shape)]

    return _picked(x, map(unravel, index.array.flat), index)


def _index_select(x: Value, dim: int, index: Value) -> Value:
    index = index if index.shape else index.unsqueeze(0)
    return _index(x, [*[None] * x.dim(dim), index], from_end=False)


def _roll(x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value:
    along = tuple(map(x.dim, dims or range(len(x.shape))))
    return x.moved(partial(np.roll, shift=shifts, axis=along if dims else None))


def cat(values: Sequence[Value], dim: int = 0) -> Value:
    for value in values:
        value.dim(dim)
    axis = env_axis(values)
    return Value(np.concatenate([value.array for value in values], dim), values[0].kind, axis)


def repeat(x: Value, counts: Sequence[int]) -> Value:
    while len(x.shape) < len(counts):
        x = x.unsqueeze(0)
    if x.axis is not None and counts[x.axis] != 1:
        raise Untraceable(ACROSS_ENVS)
    require_small(math.prod(x.shape) * math.prod(counts))
    return x.moved(partial(np.tile, reps=counts))


# The result has the type of the first tensor.
MOVING: dict[str, Callable[..., Value]] = {
    "index": _index,
    "index_select": _index_select,
    "embedding": lambda table, index, *_: _index(table, [index], from_end=False),
    "take": _take,
    "gather": lambda x, dim, index, sparse_grad=False: _picked(x, _along(x, dim, index), index),
    "index_put": _index_put,
    "scatter": _scatter,
    "scatter_add": partial(_scatter, add=True),
    "roll": _roll,
    "flip": lambda x, dims: x.moved(partial(np.flip, axis=tuple(map(x.dim, dims)))),
    "clone": lambda x: x,
}
