"""From plain values to typed, checked config dataclasses, and back."""

import dataclasses
import math
import types
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

import yaml

from gpusim.errors import GpusimError

T = TypeVar("T")


@dataclass(frozen=True)
class Within:
    low: float
    high: float = math.inf
    open_low: bool = False

    def check(self, value: float, key: str) -> None:
        if not self.low <= value <= self.high or (self.open_low and value == self.low):
            lower = f"above {self.low:g}" if self.open_low else f"at least {self.low:g}"
            upper = f" and at most {self.high:g}" if self.high < math.inf else ""
            raise GpusimError(f"{key} must be {lower}{upper}, not {value!r}.")


class Ordered:
    def check(self, value: tuple[float, float], key: str) -> None:
        if value[0] > value[1]:
            raise GpusimError(f"{key} is reversed: write [low, high], not {list(value)}.")


Count = Annotated[int, Within(1)]
Natural = Annotated[int, Within(0)]
Positive = Annotated[float, Within(0, open_low=True)]
NonNegative = Annotated[float, Within(0)]
Fraction = Annotated[float, Within(0, 1)]
Range = Annotated[tuple[float, float], Ordered()]
PositiveRange = Annotated[tuple[Positive, Positive], Ordered()]
NonNegativeRange = Annotated[tuple[NonNegative, NonNegative], Ordered()]


def build(kind: type[T] | types.UnionType, value: Any, key: str = "") -> T:
    """`value` as the annotated type `kind`. `key` is its dotted name, for messages.

    In `Annotated[T, rule]`, a rule is one of pydantic's or has a method `check(value, key)`.
    """
    from gpusim.validation import validate  # pydantic is slow to import

    return validate(kind, value, key)


def merged(base: Any, *patches: Any) -> Any:
    """Each patch over what came before, as Hydra merges: dicts key by key, all else replaced."""
    for patch in patches:
        if isinstance(base, dict) and isinstance(patch, dict):
            patch = base | {key: merged(base.get(key), value) for key, value in patch.items()}
        base = patch
    return base


def to_plain(config: Any) -> Any:
    """The inverse of `build`: dicts, lists and scalars."""
    if dataclasses.is_dataclass(config):
        config = {field.name: getattr(config, field.name) for field in dataclasses.fields(config)}
    if isinstance(config, Mapping):
        return {name: to_plain(value) for name, value in config.items()}
    return [to_plain(value) for value in config] if isinstance(config, list | tuple) else config


def to_yaml(config: Any) -> str:
    return yaml.safe_dump(
        to_plain(config), sort_keys=False, allow_unicode=True, default_flow_style=None
    )
