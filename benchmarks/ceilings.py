"""Kernels of nothing but multiply-adds, which show what a CPU allows under three conditions."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch

from gpusim import codegen
from gpusim.codegen import Array, Cell, Scalar, loop
from gpusim.runtime import Buffer, Field, Kernel, Layout

_CHAINS = 12  # independent sums: enough to hide latency, and they fit into 16 registers
_MULTIPLY_ADDS = 240_000  # per call, which dwarfs the filling of the operands
_BLOCKS_PER_THREAD = 64
_LAYOUT = Layout({"scale": Field(), "sum": Field()})


@dataclass(frozen=True)
class Ceiling:
    operand_bytes: int  # each multiply-add reads one operand from this much memory, if any
    code: int  # multiply-adds in the loop's body


CEILINGS = {
    "peak": Ceiling(operand_bytes=0, code=120),
    "long_code": Ceiling(operand_bytes=12 * 1024, code=6_000),
    "beyond_l1": Ceiling(operand_bytes=120 * 1024, code=_CHAINS),
}


def prepare(ceiling: Ceiling, lanes: int, threads: int) -> tuple[Callable[[], object], float]:
    """A job, and the floating-point operations that it does."""
    entries = max(ceiling.operand_bytes // (4 * lanes * _CHAINS), 1)
    rounds = ceiling.code // _CHAINS
    inner = max(entries // rounds, 1)
    repeats = _MULTIPLY_ADDS // (ceiling.code * inner)
    with codegen.trace() as program:
        scale = _LAYOUT.load("scale")
        start: list[Scalar] = [scale + float(k) for k in range(_CHAINS)]
        operands, sums = Array.empty(start, entries), Cell(start)
        for entry in loop(entries):
            operands[entry] = [value + codegen.to_real(entry) for value in start]
        for _ in loop(repeats):
            for entry in loop(inner):
                values = sums.value
                for k in range(rounds):
                    added = operands[entry if inner > 1 else k % entries]
                    added = added if ceiling.operand_bytes else [scale] * _CHAINS
                    values = [v * scale + b for v, b in zip(values, added, strict=True)]
                sums.value = values
        _LAYOUT.store("sum", sum(sums.value, 0.0))
    operations = 2 * ceiling.code * inner * repeats
    source = replace(codegen.render(program, lanes), operations=operations)
    count = lanes * threads * _BLOCKS_PER_THREAD
    cpu = torch.device("cpu")
    buffer = Buffer(_LAYOUT, count, cpu)
    buffer["scale"].fill_(0.5)
    return Kernel("ceiling", source, buffer.arrays, count, cpu, threads), float(operations * count)
