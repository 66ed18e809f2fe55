"""A small PyTorch function as straight-line arithmetic, inside a program that is being traced.

Its weights are compiled in. `exp` and its kin are polynomials, because the C library's take one
lane at a time, and would cost a small LSTM several times what its products do.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpusim.codegen import Number, Scalar, plain
from gpusim.codegen.numbers import call, exact, number, select
from gpusim.codegen.program import Kind
from gpusim.runtime.random import Generator
from gpusim.tracing.heap import Cells, Heap
from gpusim.tracing.trace import describe
from gpusim.tracing.tracer import Methods, Tracer
from gpusim.tracing.value import Untraceable, Value, each

_CPU = torch.device("cpu")
_LN2_HIGH = 0.693359375  # it has 9 bits, so that its multiples are exact in float32
_LN2_LOW = math.log(2) - _LN2_HIGH
_LARGEST_EXPONENT = 87.0
_ROUNDER = (
    1.5 * 2**23 + 127
)  # adding it rounds to a whole k, and leaves 2^k's exponent in the low bits


def _exp(x: Number) -> Number:
    """2^k e^r with |r| <= ln(2) / 2, to float32's rounding. It levels off beyond +-87."""
    x = select(x > _LARGEST_EXPONENT, _LARGEST_EXPONENT, x)
    x = select(x < -_LARGEST_EXPONENT, -_LARGEST_EXPONENT, x)
    shifted = call("fma", x, 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    rest = call("fma", k, -_LN2_LOW, call("fma", k, -_LN2_HIGH, x))
    series = number(1 / math.factorial(6), "real")
    for power in range(5, -1, -1):
        series = call("fma", series, rest, 1 / math.factorial(power))
    bits = exact("u32", "__builtin_bit_cast(u32, {})", shifted) << 23
    return series * exact("real", "__builtin_bit_cast(real, {})", bits)


def _elu(x: Number, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Number:
    return select(x > 0, x, (_exp(x * input_scale) - 1) * alpha) * scale


_ACTIVATIONS: dict[str, Callable[..., Number]] = {
    "exp": _exp,
    "sigmoid": lambda x: 1 / (1 + _exp(-x)),
    "tanh": lambda x: 1 - 2 / (1 + _exp(x + x)),
    "silu": lambda x: x / (1 + _exp(-x)),
    "elu": _elu,
}


class _Constants(Heap):
    def _adopt(self, tensor: Tensor, kind: Kind) -> Cells:
        values = tensor.new_empty(0).set_(tensor.untyped_storage()).tolist()
        return Cells(kind, 1, fixed=True, values=dict(enumerate(values)))


class _Tracer(Tracer):
    def _compute(self, func: Any, name: str, args: Any, values: Any, kwargs: dict[str, Any]) -> Any:
        if name in _ACTIVATIONS and values[0].kind == "real":
            return each(lambda x: _ACTIVATIONS[name](x, *values[1:]), "real", values[0])
        return super()._compute(func, name, args, values, kwargs)


@torch.inference_mode(False)
@torch.no_grad()
def call_on_scalars(
    function: Callable[..., Sequence[Tensor]], *rows: Sequence[Scalar]
) -> list[list[Scalar]]:
    """`function` of a batch of one: each row is given as a (1, n) tensor. Raises `Untraceable`."""
    heap = _Constants(1, _CPU, [], [], {})
    tracer = _Tracer(heap, Generator(1, _CPU, 0))
    inputs = [
        heap.allocate(Value.of([number(x, "real") for x in row], (1, len(row)), "real", None))
        for row in rows
    ]
    # oneDNN's LSTM is one operation. PyTorch's own is made of products and activations.
    fused_lstm, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        with Methods(tracer), tracer:
            outputs = function(*inputs)
        return [list(map(plain, heap.read(output).numbers("real").flat)) for output in outputs]
    except Exception as error:
        raise Untraceable(describe(error)) from error
    finally:
        torch.backends.mkldnn.enabled = fused_lstm
