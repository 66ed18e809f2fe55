"""How a program reaches memory outside itself: the five roles of a kernel's parameters.

int      a 32-bit integer, given at each call
rows     a (rows, stride) array with a column per env, so that lanes read adjacent addresses
flat     an array that all envs see
input    an (envs, ...) tensor with any strides, given at each call
output   a new contiguous (envs, ...) tensor, returned by each call
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

from gpusim.codegen.expr import Expr, Index, effect
from gpusim.codegen.numbers import Number, exact, number
from gpusim.codegen.program import CTYPES, Kind, Parameter, current
from gpusim.codegen.transpose import write_records


def _in_memory(kind: Kind) -> Kind:
    return "u8" if kind == "mask" else kind


def _stored(value: Any, kind: Kind) -> Any:
    return value if kind == "real" else number(value, kind).to(_in_memory(kind))


def _index(index: Index) -> Expr | str:
    return index if isinstance(index, Expr) else str(index)


def _declare(parameter: Parameter) -> Parameter:
    current().signature.append(parameter)
    return parameter


def argument(name: str) -> Expr:
    """An int that each call gives."""
    return effect("read", "(int){}", _declare(Parameter(name, "int")), kind="int")


class Rows:
    """With `prefetch`, each access also asks for later envs' entries: a program that touches
    hundreds of rows once each has too many for the hardware's prefetcher."""

    def __init__(self, name: str, kind: Kind = "real", prefetch: bool = False) -> None:
        self.kind, self._array = kind, Parameter(name, "rows", kind)
        self._place = f"ROW({_in_memory(kind)}, {{0}}, {{1}})"
        self._prefetch = prefetch

    def load(self, row: Index) -> Expr:
        """A real is a plain symbol, which simplifies. Any other kind is a `Number`."""
        if self.kind != "real":
            return self.load_number(row)
        return effect("read", self._place, self._array, _index(row), kind="real")

    def load_number(self, row: Index) -> Number:
        self._fetch(row)
        value = Number("read", (self._place, self._array, _index(row)), _in_memory(self.kind))
        current().append(value)
        return value.to(self.kind)

    def load_uniform(self, first: Index, offset: int = 0) -> Expr:
        """The entry of the call's first env in row `first + offset`, as a real in every lane."""
        text = f"(real)(float){{}}[({{}} + {offset}) * stride + env]"
        return effect("read", text, self._array, _index(first), kind="real")

    def store(self, row: Index, value: Any) -> None:
        self._fetch(row)
        effect(
            "write", self._place + " = {2};", self._array, _index(row), _stored(value, self.kind)
        )

    def _fetch(self, row: Index) -> None:
        known, key = current().known, ("prefetch", self._array, row)
        if self._prefetch and key not in known:
            known[key] = effect("write", "PREFETCH({}, {});", self._array, _index(row))


class Flat:
    def __init__(self, name: str, kind: Kind = "real") -> None:
        self.kind, self.parameter = kind, Parameter(name, "flat", kind)

    def load(self, first: int, *steps: Number) -> Number:
        """The entry at `first` plus each lane's "i32" `steps`, which must be in range in all."""
        held = _in_memory(self.kind)
        if not steps:
            return exact(held, f"({held}){{}}[{first}]", self.parameter).to(self.kind)
        index = reduce(Number.__add__, steps)
        text = f"GATHER({held}, {{}} + {first}, {{}})"
        return exact(held, text, self.parameter, index).to(self.kind)

    def load_uniform(self, first: int, index: Index, step: int) -> Number:
        """The entry at `first + index * step`, in every lane."""
        held = _in_memory(self.kind)
        text = f"({held}){{}}[{first} + {{}} * {step}]"
        return exact(held, text, self.parameter, _index(index)).to(self.kind)

    def set_if_any(self, mask: Number, index: int, value: int) -> None:
        """A flag: if several calls set it, any one of them wins."""
        effect("write", f"if (ANY({{}})) {{}}[{index}] = {value};", mask, self.parameter)


def read_input(name: str, kind: Kind, shape: tuple[int, ...] = ()) -> list[Number]:
    """This lane's entries of a tensor of one or two axes. Spare lanes read the last env's."""
    array, held = _declare(Parameter(name, "input", kind, shape)), _in_memory(kind)
    start = f"(env + lane < envs ? env + lane : envs - 1) * {name}_env_stride"
    places = [f"{start} + {k} * {name}_column_stride" for k in range(math.prod(shape))]
    return [exact(held, f"EACH({held}, {{}}[{place}])", array).to(kind) for place in places]


def write_output(name: str, kind: Kind, shape: tuple[int, ...], values: Sequence[Any]) -> None:
    array, count = _declare(Parameter(name, "output", kind, shape)), len(values)
    if count:
        text = write_records(_in_memory(kind), CTYPES[kind], count)
        effect("write", text, *(_stored(value, kind) for value in values), array)
