"""Make a program count its own arithmetic, loops and branches included."""

from collections import Counter
from typing import Any

from gpusim.codegen.program import Parameter, Program, Statement
from gpusim.codegen.render import ARITHMETIC, fused_products, reachable

_FLOATING = ("add", "sub", "mul", "div", "sqrt")
_TALLY = Parameter("tally", "rows", "real")


def add_tally(program: Program) -> None:
    """Each run adds its floating-point operations to row 0 of `tally`, and instructions to row 1.

    A fused multiply-add is two operations and one instruction. A comparison or a selection is an
    instruction alone. Loads, stores and integer work are neither.
    """
    kept, _ = reachable(program)
    uses = Counter[Any](arg for statement in kept for arg in statement.args)

    def tallied(block: list[Statement]) -> list[Statement]:
        products = fused_products(block, uses)
        statements: list[Statement] = []
        operations = instructions = 0

        def flush() -> None:
            nonlocal operations, instructions
            for place, count in enumerate((operations, instructions)):
                if count:
                    text = f"ROW(real, {{}}, {place}) += {{}};"
                    statements.append(Statement("write", (text, _TALLY, float(count))))
            operations = instructions = 0

        for statement in block:
            if statement.op == "break_unless":
                flush()
            elif statement in kept and statement.op in ARITHMETIC:
                operations += statement.op in _FLOATING
                # A sum of two products can absorb only one of them.
                instructions += 1 - any(arg in products for arg in statement.args)
            statement.body = tallied(statement.body)
            statements.append(statement)
        flush()
        return statements

    program.body = tallied(program.body)
