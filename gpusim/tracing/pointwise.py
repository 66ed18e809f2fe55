"""PyTorch's elementwise operations on scalars, by their names in ATen, with its corner cases."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from gpusim.codegen import Number
from gpusim.codegen.numbers import call, exact, number, select
from gpusim.tracing.faults import DivisionFault, fail_where
from gpusim.tracing.value import Untraceable

_LARGEST = {"real": (2 - 2.0**-23) * 2.0**127, "f64": (2 - 2.0**-52) * 2.0**1023}
_QUARTER_TURN = (1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15)  # float32s
_LARGEST_ANGLE = 1e5


def is_nan(x: Number) -> Number:
    return x.differs(x)


def maximum(a: Number, b: Number) -> Number:
    return select((b > a) | is_nan(b), b, a)


def minimum(a: Number, b: Number) -> Number:
    return select((b < a) | is_nan(b), b, a)


def absolute(x: Number) -> Number:
    return call("fabs", x) if x.floating else select(x < 0, -x, x)


def _clamp(x: Number, min: Any = None, max: Any = None) -> Number:
    x = x if min is None else maximum(x, number(min, x.kind))
    return x if max is None else minimum(x, number(max, x.kind))


def _rounding(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    return lambda x: function(x) if x.floating else x


_floor = _rounding(partial(call, "floor"))
_ceil = _rounding(lambda x: -_floor(-x))
_trunc = _rounding(lambda x: select(x < 0, _ceil(x), _floor(x)))


def _round(x: Number, decimals: int = 0) -> Number:
    """Halves go to the even neighbour."""
    if not x.floating or not decimals:
        return call("rint", x) if x.floating else x
    scale = 10.0 ** abs(decimals)
    return call("rint", x * scale) / scale if decimals > 0 else call("rint", x / scale) * scale


def _sign_bit(x: Number) -> Number:
    return (x < 0) | (1 / x < 0) if x.floating else x < 0


def _copy_sign(x: Number, sign: Number) -> Number:
    return select(_sign_bit(sign), -absolute(x), absolute(x))


def _divide_integers(a: Number, b: Number) -> tuple[Number, Number]:
    """The quotient towards zero, and what it leaves. The hardware traps on 0, and can on -1."""
    fail_where(b.equals(0), DivisionFault)
    negating = b.equals(-1) & (b < 0)
    safe = select(b.equals(0) | negating, 1, b)
    return select(negating, -a, a / safe), a % safe


def _fmod(a: Number, b: Number) -> Number:
    return call("fmod", a, b) if a.floating else _divide_integers(a, b)[1]


def _overshoots(rest: Number, b: Number) -> Number:
    """Whether the quotient towards zero, which leaves `rest`, is above the one rounded down."""
    return rest.differs(0) & ((b < 0) ^ (rest < 0))


def _remainder(a: Number, b: Number) -> Number:
    rest = _fmod(a, b)
    return select(_overshoots(rest, b), rest + b, rest)


def _floor_divide(a: Number, b: Number) -> Number:
    """Python's: it agrees with `_remainder`, where floor(a / b) could round across a whole."""
    rest = _fmod(a, b)
    quotient = (a - rest) / b if a.floating else _divide_integers(a, b)[0]
    quotient = select(_overshoots(rest, b), quotient - 1, quotient)
    if not a.floating:
        return quotient
    whole = _floor(quotient)
    whole = select(quotient - whole > 0.5, whole + 1, whole)
    return select(b.equals(0), a / b, select(quotient.equals(0), _copy_sign(whole, a / b), whole))


def _divide(a: Number, b: Number, rounding_mode: str | None = None) -> Number:
    if rounding_mode == "floor":
        return _floor_divide(a, b)
    if rounding_mode == "trunc":
        return _trunc(a / b) if a.floating else _divide_integers(a, b)[0]
    return a / b


def _add(a: Number, b: Number, alpha: float = 1) -> Number:
    if alpha in (1, -1):
        return a + b if alpha == 1 else a - b
    return call("fma", b, alpha, a) if a.floating else a + b * alpha


def _lerp(a: Number, b: Number, share: Number) -> Number:
    """From the nearer end, so that both ends are exact."""
    near = absolute(share) < 0.5
    return call("fma", select(near, share, share - 1), b - a, select(near, a, b))


def power(x: Number, exponent: Any) -> Number:
    if isinstance(exponent, Number):
        if not x.floating:
            raise Untraceable("raises integers to a tensor's power")
        return call("pow", x, exponent)
    if exponent in (0, 1, 2, 3, 4) or not x.floating:
        return reduce(operator.mul, [x] * int(exponent)) if exponent else number(1, x.kind)
    if exponent in (-0.5, -1, -2):
        return 1 / power(x, -exponent)
    return call("sqrt", x) if exponent == 0.5 else call("pow", x, exponent)


def _log1p(x: Number) -> Number:
    """The last factor undoes the rounding of 1 + x."""
    rounded = 1 + x
    corrected = call("log", rounded) * (x / (rounded - 1))
    return select(rounded.equals(1) | x.equals(math.inf), x, corrected)


def _expm1(x: Number) -> Number:
    return call("tanh", x * 0.5) * (call("exp", x) + 1)


def _hypot(a: Number, b: Number) -> Number:
    big, small = maximum(absolute(a), absolute(b)), minimum(absolute(a), absolute(b))
    length = select(big.equals(0), big, big * call("sqrt", 1 + (small / big) * (small / big)))
    return select(absolute(a).equals(math.inf) | absolute(b).equals(math.inf), math.inf, length)


def _nan_to_num(x: Number, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Number:
    if not x.floating:
        return x
    largest = _LARGEST[x.kind]
    finite = select(x.equals(math.inf), largest if posinf is None else posinf, x)
    finite = select(x.equals(-math.inf), -largest if neginf is None else neginf, finite)
    return select(is_nan(x), nan or 0.0, finite)


def _elu(x: Number, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Number:
    return select(x > 0, x * scale, _expm1(x * input_scale) * (alpha * scale))


def _gelu(x: Number, approximate: str = "none") -> Number:
    if approximate == "tanh":
        return 0.5 * x * (1 + call("tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + call("erf", x * math.sqrt(0.5)))


def _softplus(x: Number, beta: float = 1, threshold: float = 20) -> Number:
    return select(x * beta > threshold, x, _log1p(call("exp", x * beta)) / beta)


def _shift_left(a: Number, by: Number) -> Number:
    """A shift that is negative or too long pushes out every bit."""
    fits = (by >= 0) & (by < a.bits)
    return select(fits, a << select(fits, by, 0), 0)


def _shift_right(a: Number, by: Number) -> Number:
    fits = (by >= 0) & (by < a.bits)
    shifted = a >> select(fits, by, a.bits - 1)
    return select(fits, shifted, 0) if a.kind == "u8" else shifted


def _sine(name: str, x: Number) -> Number:
    """Sine or cosine to 2 ulps, on all lanes at once.

    The C library takes a lane at a time, so it gets only angles too large for this reduction.
    """
    if x.kind != "real":
        return call(name, x)
    quarters = call("floor", x * (2 / math.pi) + 0.5)
    rest = reduce(lambda left, part: call("fma", quarters, -part, left), _QUARTER_TURN, x)
    sine, cosine = (_series(rest * rest, highest) for highest in (9, 10))
    quadrant = quarters + 1 if name == "cos" else quarters
    quadrant = quadrant - 4 * call("floor", quadrant * 0.25)
    value = select(quadrant.equals(1) | quadrant.equals(3), cosine, rest * sine)
    near = select(quadrant > 1, -value, value)
    either = f"ANY({{0}}) ? ({{0}} ? EACH(real, {name}f(LANE({{1}}))) : {{2}}) : {{2}}"
    return exact("real", either, absolute(x) > _LARGEST_ANGLE, x, near)


def _series(square: Number, highest: int) -> Number:
    """Taylor's, of cos(x) if the `highest` power is even, and of sin(x) / x if it is odd."""
    first, *rest = ((-1) ** (k // 2) / math.factorial(k) for k in range(highest, -1, -2))
    return reduce(lambda sum, term: call("fma", sum, square, term), rest, number(first, "real"))


_MATH = "sqrt exp log log2 log10 tan asin acos atan sinh cosh tanh erf"

# Both operands, tensors or numbers, take on the type that PyTorch promotes them to.
BINARY: dict[str, Callable[..., Number]] = {
    "add": _add,
    "sub": lambda a, b, alpha=1: _add(a, b, -alpha),
    "rsub": lambda a, b, alpha=1: _add(b, a, -alpha),
    "mul": operator.mul,
    "div": _divide,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": _fmod,
    "atan2": partial(call, "atan2"),
    "hypot": _hypot,
    "copysign": _copy_sign,
    "maximum": maximum,
    "minimum": minimum,
    "clamp_min": maximum,
    "clamp_max": minimum,
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
    "eq": Number.equals,
    "ne": Number.differs,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    **dict.fromkeys(("bitwise_left_shift", "lshift", "ilshift"), _shift_left),
    **dict.fromkeys(("bitwise_right_shift", "rshift", "irshift"), _shift_right),
}

# The tensors take on the result's type. Other arguments stay as they are.
IN_RESULT_TYPE: dict[str, Callable[..., Number]] = {
    **{name: partial(call, name) for name in _MATH.split()},
    **{name: partial(_sine, name) for name in ("sin", "cos")},
    "neg": operator.neg,
    "abs": absolute,
    **dict.fromkeys(("sign", "sgn"), lambda x: (x > 0).to(x.kind) - (x < 0).to(x.kind)),
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / call("sqrt", x),
    "floor": _floor,
    "ceil": _ceil,
    "trunc": _trunc,
    "frac": lambda x: x - _trunc(x),
    "round": _round,
    "pow": lambda x, y: power(x if isinstance(x, Number) else number(x, y.kind), y),
    "log1p": _log1p,
    "expm1": _expm1,
    "deg2rad": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "addcmul": lambda x, a, b, value=1: x + a * value * b,
    "addcdiv": lambda x, a, b, value=1: x + a * value / b,
    "lerp": lambda a, b, share: _lerp(a, b, number(share, a.kind)),
    "clamp": _clamp,
    "nan_to_num": _nan_to_num,
    "relu": partial(_clamp, min=0),
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "leaky_relu": lambda x, slope=0.01: select(x > 0, x, x * slope),
    "sigmoid": lambda x: 1 / (1 + call("exp", -x)),
    "silu": lambda x: x / (1 + call("exp", -x)),
    "elu": _elu,
    "gelu": _gelu,
    "softplus": _softplus,
    "bitwise_not": operator.invert,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
    "logical_not": operator.invert,
}

# From any type to a boolean.
PREDICATES: dict[str, Callable[[Number], Number]] = {
    "isnan": is_nan,
    "isinf": lambda x: absolute(x.to("f64" if x.kind == "f64" else "real")).equals(math.inf),
    "signbit": _sign_bit,
}
