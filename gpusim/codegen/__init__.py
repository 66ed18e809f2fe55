"""Scalar programs that run on Python floats, or are traced and printed as C++.

Outside `trace()` everything here computes at once, on floats. Inside, operations on symbols are
recorded and operations on floats still compute, which folds a model's constants into its kernel.
A symbol stands for one value per *lane*: one env on CUDA, a SIMD register of envs on a CPU.
"""

from gpusim.codegen.arguments import Flat, Rows, argument, read_input, write_output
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
    negative,
    plain,
    plus,
    power,
    sincos,
    sqrt,
    to_real,
    where,
)
from gpusim.codegen.lists import LaneLists, Stack, gather_rows
from gpusim.codegen.memory import Array, Cell, Shared, SharedTable, Table
from gpusim.codegen.numbers import Number
from gpusim.codegen.program import trace
from gpusim.codegen.render import Source, render

__all__ = [
    "Array",
    "Cell",
    "Expr",
    "Flat",
    "Index",
    "LaneLists",
    "Mask",
    "Number",
    "Rows",
    "Scalar",
    "Shared",
    "SharedTable",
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
    "gather_rows",
    "is_zero",
    "loop",
    "maximum",
    "minimum",
    "negate",
    "negative",
    "plain",
    "plus",
    "power",
    "read_input",
    "render",
    "sincos",
    "sqrt",
    "to_real",
    "trace",
    "when",
    "where",
    "write_output",
]
