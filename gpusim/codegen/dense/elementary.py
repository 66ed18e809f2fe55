"""The exponential and its kin on all lanes at once, to about 2e-7. A NaN passes through."""

import math

import numpy as np

from gpusim.codegen.expr import Scalar, pure
from gpusim.codegen.functions import absolute, clamp, sincos, sqrt, where

_ROUNDER = 1.5 * 2**23  # adding it rounds a float32, and leaves the integer in the low bits
_LARGEST_POWER = 60.0  # of two. Smaller results would soon multiply to denormals, which are slow.
_BITS = "__builtin_bit_cast(i32, {})"
_SQRT_HALF_BITS = 0x3F3504F3
# (2^f - 1) / f on [-1/2, 1/2], from its Taylor series.
_TAYLOR = np.polynomial.Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 12)])
_EXP2 = np.polynomial.Chebyshev.interpolate(_TAYLOR, 4, [-0.5, 0.5])
_EXP2_COEFFICIENTS = [1.0, *map(float, _EXP2.convert(kind=np.polynomial.Polynomial).coef)]
# Abramowitz and Stegun, formula 7.1.26.
_ERFC_RATE = 0.3275911
_ERFC = [0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429]


def _horner(coefficients: list[float], x: Scalar) -> Scalar:
    first, *rest = coefficients
    return first + x * _horner(rest, x) if rest else first


def exp(x: Scalar) -> Scalar:
    """2^n 2^f, for a whole n and |f| <= 1/2. It levels off beyond |x| = 41."""
    power = clamp(x * math.log2(math.e), -_LARGEST_POWER, _LARGEST_POWER)
    rounded = power + _ROUNDER
    fraction = _horner(_EXP2_COEFFICIENTS, power - (rounded - _ROUNDER))
    scaled = "__builtin_bit_cast(u32, {}) + (__builtin_bit_cast(u32, {}) << 23)"
    return pure("exact", f"__builtin_bit_cast(real, {scaled})", fraction, rounded)


def log(x: Scalar) -> Scalar:
    """For x > 0: n log 2 + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is near 1."""
    n = pure("exact", f"({_BITS} - {_SQRT_HALF_BITS}) >> 23", x, kind="i32")
    m = pure("exact", f"__builtin_bit_cast(real, {_BITS} - {{}} * {2**23})", x, n)
    s = (m - 1.0) / (m + 1.0)
    series = s * _horner([2 / k for k in (1, 3, 5, 7, 9)], s * s)
    return where(x < 3e38, pure("exact", "CAST(real, {})", n) * math.log(2) + series, x)


def sigmoid(x: Scalar) -> Scalar:
    return 1.0 / (1.0 + exp(-x))


def tanh(x: Scalar) -> Scalar:
    return 2.0 * sigmoid(2.0 * x) - 1.0


def normal_distribution(x: Scalar) -> tuple[Scalar, Scalar]:
    """The standard normal's cumulative distribution at x, and its density."""
    bell = exp(-0.5 * x * x)
    tail = 0.5 * bell * _horner(_ERFC, 1.0 / (1.0 + absolute(x) * (_ERFC_RATE / math.sqrt(2))))
    return where(x < 0.0, tail, 1.0 - tail), bell * (1 / math.sqrt(2 * math.pi))


def box_muller(u: Scalar, v: Scalar) -> list[Scalar]:
    """Two normal numbers from two uniform ones in [0, 1)."""
    radius = sqrt(absolute(2.0 * log(1.0 - u)))
    return [radius * part for part in sincos(v * (2 * math.pi))]
