"""Annotations for numbers, as people write them in YAML and on the command line."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticCustomError


def as_number(value: Any) -> Any:
    """YAML reads 1e6 as text, and pydantic would take true for 1."""
    if isinstance(value, bool):
        raise PydanticCustomError("number_type", "a number")
    try:
        return float(value.replace("\N{MINUS SIGN}", "-")) if isinstance(value, str) else value
    except ValueError:
        return value


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise PydanticCustomError("reversed", "write [low, high]")
    return pair


Ordered = AfterValidator(_ordered)

Real = Annotated[float, BeforeValidator(as_number)]
Whole = Annotated[int, BeforeValidator(as_number)]
Count = Annotated[Whole, Field(ge=1)]
Natural = Annotated[Whole, Field(ge=0)]
Seed = Annotated[Whole, Field(ge=0, le=2**32 - 1)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
Point = tuple[Real, Real, Real]
Range = Annotated[tuple[Real, Real], Ordered]
PositiveRange = Annotated[tuple[Positive, Positive], Ordered]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], Ordered]
