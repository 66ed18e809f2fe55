"""A traced tensor: an array of one env's scalars."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from gpusim.codegen import Number
from gpusim.codegen.numbers import number, select
from gpusim.codegen.program import Kind
from gpusim.runtime.buffer import DTYPES, KINDS

MAX_ENTRIES = 8192  # per env, in one tensor or product. More would take too long to compile.
ACROSS_ENVS = "works across envs"

Entry: TypeAlias = Number | float  # a Python constant is exactly a value of the tensor's type
Place: TypeAlias = Number | int  # along one axis, and within its range


class Untraceable(Exception):
    """What the code does that a kernel can't. The message completes "it ..."."""


def kind_of(dtype: torch.dtype) -> Kind:
    if dtype not in KINDS:
        raise Untraceable(f"uses {dtype}")
    return KINDS[dtype]


class Value:
    """`array` has the tensor's shape, but length one along `axis`, which runs over the envs.

    Without an `axis` all envs share the tensor. A single env needs none.
    """

    def __init__(self, array: Any, kind: Kind, axis: int | None = None) -> None:
        self._array, self.kind, self.axis = np.asarray(array, dtype=object), kind, axis

    @staticmethod
    def of(entries: Iterable[Entry], shape: Sequence[int], kind: Kind, axis: int | None) -> "Value":
        require_small(size := math.prod(shape))
        return Value(np.fromiter(entries, object, size).reshape(shape), kind, axis)

    @staticmethod
    def fixed(tensor: torch.Tensor) -> "Value":
        """A real tensor's present values, to be written into the kernel."""
        require_small(tensor.numel())
        return Value.of(tensor.flatten().tolist(), tensor.shape, kind_of(tensor.dtype), None)

    @property
    def array(self) -> np.ndarray:
        return self._array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    @property
    def constant(self) -> bool:
        """Whether it is known without running the kernel."""
        return self.axis is None and not any(isinstance(x, Number) for x in self.array.flat)

    def tensor(self) -> torch.Tensor:
        """Of a `constant` value."""
        return torch.tensor(self.array.ravel().tolist(), dtype=DTYPES[self.kind]).view(self.shape)

    def numbers(self, kind: Kind | None = None) -> np.ndarray:
        """The entries as symbols, converted to `kind`."""
        entries = (number(x, self.kind).to(kind or self.kind) for x in self.array.flat)
        return np.fromiter(entries, object, self.array.size).reshape(self.shape)

    def to(self, kind: Kind) -> "Value":
        return self if kind == self.kind else Value(self.numbers(kind), kind, self.axis)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Value":
        """The same entries in other places, with the envs' axis where it was."""
        return Value(move(self.array), self.kind, self.axis)

    def unsqueeze(self, dim: int) -> "Value":
        dim %= len(self.shape) + 1
        axis = self.axis if self.axis is None else self.axis + (dim <= self.axis)
        return Value(np.expand_dims(self.array, dim), self.kind, axis)

    def dim(self, dim: int) -> int:
        """An axis to work along, counted from the front."""
        dim %= max(len(self.shape), 1)
        if dim == self.axis:
            raise Untraceable(ACROSS_ENVS)
        return dim

    def candidates(self, at: Sequence[Place]) -> int:
        """The entries that `entry(at)` has to choose between."""
        return math.prod(n for n, p in zip(self.shape, at, strict=True) if isinstance(p, Number))

    def entry(self, at: Sequence[Place]) -> Entry:
        """The entry at a place that may differ between envs."""
        for dim, place in enumerate(at):
            if isinstance(place, Number):
                options = [
                    self.entry([*at[:dim], k, *at[dim + 1 :]]) for k in range(self.shape[dim])
                ]
                chosen = number(options[0], self.kind)
                for k, option in enumerate(options[1:], 1):
                    chosen = select(place.equals(k), option, chosen)
                return chosen
        return self.array.item(*at)  # type: ignore[arg-type]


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
        raise Untraceable(f"{ACROSS_ENVS}, or uses a per-env tensor that isn't in env.memory")
    return place + max(len(v.shape) for v in values)


def each(function: Callable[..., Number], result: Kind, *operands: Value) -> Value:
    """`function` of every entry, with broadcasting."""
    axis = env_axis(operands)
    shape = np.broadcast_shapes(*(value.shape for value in operands))
    require_small(math.prod(shape))
    columns = [np.broadcast_to(value.numbers(), shape).flat for value in operands]
    entries = (function(*row).to(result) for row in zip(*columns, strict=True))
    return Value.of(entries, shape, result, axis)
