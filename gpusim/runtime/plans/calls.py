"""Calls of compiled functions on blocks of memory.

Sizes are arguments, so each function is compiled once on a machine, whatever the networks.
"""

import ctypes
import inspect
import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from gpusim import codegen
from gpusim.codegen import Index, Scalar
from gpusim.codegen.dense.matrices import matrix_program, real_argument
from gpusim.codegen.dense.product import product_program
from gpusim.runtime import occupancy
from gpusim.runtime.buffer import DTYPES
from gpusim.runtime.drivers import cpu_driver
from gpusim.runtime.plans.blocks import Block, Word


@dataclass(frozen=True)
class Call:
    function: Any  # a C function of a pointer to the words
    words: Sequence[Word]
    keeps: object = None  # the memory that they point to
    multiply_adds: int = 0  # of a product

    @property
    def address(self) -> int:
        return ctypes.cast(self.function, ctypes.c_void_p).value or 0


@cache
def compiled(text: str) -> Any:
    return cpu_driver().load_cpu_text(text, lambda: None)


def vector_width() -> int:
    return occupancy.register_lanes()


def padded(count: int) -> int:
    """Up to a whole number of vectors."""
    return -(-count // vector_width()) * vector_width()


def pitch_for(columns: int) -> int:
    """`padded`, and a line more where a column's entries would share a few of a cache's sets."""
    return padded(columns) + (16 if columns > 128 and padded(columns) % 64 == 0 else 0)


def product(
    shape: tuple[int, int, int],
    a: Block,
    b: Block,
    out: Block,
    transpose_a: bool = False,
    accumulate: Word = 0,
) -> Call:
    """out = a b, or unless `accumulate` is zero, out += a b. `shape` is (rows, depth, columns).

    The columns of `b` and `out` must be `padded`.
    """
    rows, depth, columns = shape
    strides = (1, a.pitch) if transpose_a else (a.pitch, 1)
    words = [rows, padded(columns), depth, a.address, *strides, b.address, b.pitch]
    words += [out.address, out.pitch, accumulate]
    return Call(compiled(product_program(vector_width())), words, (a, b, out), math.prod(shape))


class MatrixKernel:
    """Decorates a program of `codegen.dense.matrices`. `kernel(count, ...)` then gives a `Call`.

    Each parameter is a kind of `Matrix`, which takes a `Block`, or an `Index` or a `Scalar`.
    Keyword-only parameters are options, and each combination of them is compiled by itself.
    """

    def __init__(self, program: Callable[..., None]) -> None:
        self._program = program
        parameters = inspect.signature(program).parameters.values()
        self._kinds = {p.name: p.annotation for p in parameters if p.kind is not p.KEYWORD_ONLY}
        self._texts: dict[object, str] = {}

    def __call__(self, count: int, *arguments: Any, **options: Any) -> Call:
        words: list[Word] = [count]
        for (name, kind), value in zip(self._kinds.items(), arguments, strict=True):
            if kind == Index:
                words.append(value)
            elif kind == Scalar:
                words += struct.unpack("i", struct.pack("f", value))
            elif value.tensor.itemsize == DTYPES[kind.stored].itemsize:
                words += [value.address, value.pitch]
            else:
                raise TypeError(f"{self._program.__name__} got {value.tensor.dtype} for {name}")
        key = (vector_width(), *options.items())
        if key not in self._texts:
            self._texts[key] = self._text(options)
        return Call(compiled(self._texts[key]), words, arguments)

    def _text(self, options: dict[str, Any]) -> str:
        makers: dict[Any, Any] = {Index: codegen.argument, Scalar: real_argument}
        with codegen.trace() as program:
            # The underscore keeps a name apart from those of C++ and of the printed program.
            symbols = [makers.get(kind, kind)(f"{name}_") for name, kind in self._kinds.items()]
            self._program(*symbols, **options)
        return matrix_program(codegen.render(program, vector_width()))
