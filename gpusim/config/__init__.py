"""Typed, frozen settings: `TaskSpec`, `RunSpec` and their parts, and annotations for terms."""

from gpusim.config.numbers import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    NonNegativeRange,
    Ordered,
    Point,
    Positive,
    PositiveRange,
    Range,
    Real,
    Seed,
    Whole,
)
from gpusim.config.plain import merged, to_plain, to_yaml, value_at
from gpusim.config.validation import Spec, build

__all__ = [
    "Count",
    "Fraction",
    "Natural",
    "NonNegative",
    "NonNegativeRange",
    "Ordered",
    "Point",
    "Positive",
    "PositiveRange",
    "Range",
    "Real",
    "Seed",
    "Spec",
    "Whole",
    "build",
    "merged",
    "to_plain",
    "to_yaml",
    "value_at",
]
