"""PyTorch's elementwise operations on scalars, by their names in ATen, with their NaN rules."""

import operator
from collections.abc import Callable
from functools import partial, reduce

from gpusim.codegen import Expr, Mask, Scalar, absolute, atan2, floor, negate, sincos, sqrt, where
from gpusim.codegen import power as _power
from gpusim.codegen.expr import pure
from gpusim.codegen.functions import call
from gpusim.env.fusion.value import equal, truth

_LARGEST = 3e38  # about the last float32


def _is_nan(x: Scalar) -> Mask:
    return negate(x <= x)


def maximum(a: Scalar, b: Scalar) -> Scalar:
    return where((b > a) | _is_nan(b), b, a)


def minimum(a: Scalar, b: Scalar) -> Scalar:
    return where((b < a) | _is_nan(b), b, a)


def truncate(x: Scalar) -> Scalar:
    return where(x < 0.0, -floor(-x), floor(x))


def _clamp(x: Scalar, min: Scalar | None = None, max: Scalar | None = None) -> Scalar:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def _divide(a: Scalar, b: Scalar, rounding_mode: str | None = None) -> Scalar:
    # Not by a constant's reciprocal, which would move a quotient that is exactly on a threshold.
    ratio = pure("div", a, b) if isinstance(a, Expr) else a / b
    return {"floor": floor, "trunc": truncate}[rounding_mode](ratio) if rounding_mode else ratio


def power(x: Scalar, exponent: Scalar) -> Scalar:
    if exponent in (1, 2, 3, 4):
        return reduce(operator.mul, [x] * int(exponent))
    return sqrt(x) if exponent == 0.5 else _power(x, exponent)


def _nan_to_num(
    x: Scalar, nan: Scalar | None = None, posinf: Scalar | None = None, neginf: Scalar | None = None
) -> Scalar:
    x = where(x > _LARGEST, _LARGEST if posinf is None else posinf, x)
    x = where(x < -_LARGEST, -_LARGEST if neginf is None else neginf, x)
    return where(_is_nan(x), 0.0 if nan is None else nan, x)


def _differ(a: Scalar, b: Scalar) -> Mask:
    return (truth(a) | truth(b)) & negate(truth(a) & truth(b))


# Each takes reals, with booleans as one or zero, and returns a real or a mask.
POINTWISE: dict[str, Callable[..., Scalar]] = {
    "add": lambda a, b, alpha=1.0: a + alpha * b,
    "sub": lambda a, b, alpha=1.0: a - alpha * b,
    "rsub": lambda a, b, alpha=1.0: b - alpha * a,
    "mul": operator.mul,
    "div": _divide,
    "floor_divide": partial(_divide, rounding_mode="floor"),
    "remainder": lambda a, b: a - b * _divide(a, b, "floor"),
    "fmod": lambda a, b: a - b * _divide(a, b, "trunc"),
    "addcmul": lambda x, a, b, value=1.0: x + value * a * b,
    "lerp": lambda a, b, share: a + share * (b - a),
    "neg": operator.neg,
    "reciprocal": lambda x: 1.0 / x,
    "abs": absolute,
    "sign": lambda x: where(x > 0.0, 1.0, where(x < 0.0, -1.0, 0.0)),
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "trunc": truncate,
    "pow": power,
    "sqrt": sqrt,
    "rsqrt": lambda x: 1.0 / sqrt(x),
    "hypot": lambda a, b: sqrt(a * a + b * b),
    "sin": lambda x: sincos(x)[0],
    "cos": lambda x: sincos(x)[1],
    "atan2": atan2,
    **{name: partial(call, name) for name in ("exp", "log", "tan", "tanh", "asin", "acos", "atan")},
    "sigmoid": lambda x: 1.0 / (1.0 + call("exp", -x)),
    "relu": partial(_clamp, min=0.0),
    "clamp": _clamp,
    "clamp_min": maximum,
    "clamp_max": minimum,
    "maximum": maximum,
    "minimum": minimum,
    "nan_to_num": _nan_to_num,
    "where": lambda mask, a, b: where(truth(mask), a, b),
    "masked_fill": lambda x, mask, value: where(truth(mask), value, x),
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": equal,
    "ne": lambda a, b: negate(equal(a, b)),
    "isnan": _is_nan,
    "logical_and": lambda a, b: truth(a) & truth(b),
    "logical_or": lambda a, b: truth(a) | truth(b),
    "logical_xor": _differ,
    "logical_not": lambda x: negate(truth(x)),
    "clone": lambda x: x,
    "_to_copy": lambda x: x,
    "copy": lambda target, source, non_blocking=False: source,
    "fill": lambda x, value: value,
    "full_like": lambda x, value: value,
    "ones_like": lambda x: 1.0,
    **{name: lambda x: 0.0 for name in ("zero", "zeros_like", "empty_like")},
}
