"""Loops and branches that stay in the generated code.

All lanes take the same path. A body therefore runs for lanes that did not ask for it, and must
leave them exactly as they were: that is what keeps an env independent of its neighbours.
"""

from collections.abc import Iterator

from gpusim.codegen.expr import Expr, Index, Mask, effect
from gpusim.codegen.program import Statement, current, tracing


def loop(count: Index, start: Index = 0) -> Iterator[Index]:
    """`for i in loop(n)`: count up `n` times from `start`; a trace records the body once."""
    if not tracing():
        assert isinstance(count, int) and isinstance(start, int)
        yield from range(start, start + count)
    elif isinstance(count, Expr) or count > 0:
        index = Expr("loop", (start, count), "int")
        with current().block(index):
            yield index


def when(mask: Mask) -> Iterator[None]:
    """`for _ in when(mask)`: run the body once if `mask` holds in any lane."""
    if isinstance(mask, Expr):
        with current().block(Statement("when", (mask,))):
            yield
    elif mask:
        yield


def break_unless(mask: Mask) -> bool:
    """`if break_unless(mask): break`: leave a `loop` once `mask` holds in no lane."""
    if tracing():
        effect("break_unless", mask)
        return False
    return not mask
