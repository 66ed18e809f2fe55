"""Scalar programs that run on Python floats, or are traced and printed as C++.

Outside `trace()` everything here computes at once, on floats. Inside, operations on symbols are
recorded and operations on floats still compute, which folds a model's constants into its kernel.
A symbol stands for one value per *lane*: one env on CUDA, a SIMD register of envs on a CPU.
"""

from gpusim.codegen.expr import Expr, Index, Mask, Scalar, is_zero
from gpusim.codegen.flow import break_unless, loop, when
from gpusim.codegen.functions import (
    absolute,
    atan2,
    clamp,
    dot,
    floor,
    maximum,
    minimum,
    negate,
    power,
    sincos,
    sqrt,
    to_real,
    where,
)
from gpusim.codegen.memory import Array, Cell, Shared, Stack, Table, argument, load_row, store_row
from gpusim.codegen.program import trace
from gpusim.codegen.render import Source, render

__all__ = [
    "Array",
    "Cell",
    "Expr",
    "Index",
    "Mask",
    "Scalar",
    "Shared",
    "Source",
    "Stack",
    "Table",
    "absolute",
    "argument",
    "atan2",
    "break_unless",
    "clamp",
    "dot",
    "floor",
    "is_zero",
    "load_row",
    "loop",
    "maximum",
    "minimum",
    "negate",
    "power",
    "render",
    "sincos",
    "sqrt",
    "store_row",
    "to_real",
    "trace",
    "when",
    "where",
]
