"""Arrays that others own, reached through a table of addresses in place of the kernel's buffer.

`slot` is a place in that table, and `ctype` the C type of the array. Values convert to and from
float32. These are for SIMD lanes on a CPU.
"""

from gpusim.codegen.expr import Expr, Scalar, effect, pure
from gpusim.codegen.memory import in_bounds


def load_at(slot: int, ctype: str) -> Expr:
    """This lane's entry in an array with one entry per env."""
    return effect("load_at", str(slot), ctype, kind="real")


def store_at(slot: int, ctype: str, value: Scalar) -> None:
    effect("store_at", str(slot), ctype, value)


def gather_at(slot: int, ctype: str, index: Scalar, size: int) -> Expr:
    """An entry of a read-only array that all envs see."""
    if not isinstance(index, Expr):
        return pure("entry_at", str(slot), ctype, str(int(index)))
    return pure("gather_at", str(slot), ctype, in_bounds(index, size - 1.0))
