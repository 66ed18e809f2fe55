"""From plain values to typed, checked config dataclasses, and back."""

import dataclasses
import math
import re
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import yaml

from gpusim.errors import GpusimError, unknown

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

_EXPECTED = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


class _WrongType(GpusimError):
    pass


def build(kind: type[T] | types.UnionType, value: Any, key: str = "") -> T:
    """`value` as the annotated type `kind`. `key` is its dotted name, for messages."""
    return _convert(kind, value, key)


def _convert(kind: Any, value: Any, key: str) -> Any:
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return value
    if origin is Annotated:
        converted = _convert(args[0], value, key)
        args[1].check(converted, key)
        return converted
    if origin is Literal:
        if value not in args:
            raise unknown(key, value, map(str, args))
        return value
    if origin in (typing.Union, types.UnionType):
        return _first_that_fits(args, value, key)
    if origin is dict or dataclasses.is_dataclass(kind):
        if not isinstance(value, Mapping):
            raise _WrongType(f"{key or 'the file'} must hold `key: value` lines, not {value!r}.")
        if origin is dict:
            return {str(k): _convert(args[1], v, _join(key, k)) for k, v in value.items()}
        return _dataclass(kind, value, key)
    if origin in (list, tuple):
        # One value stands for a list of one, so `num_envs=64` works where lists are swept.
        items = list(value) if isinstance(value, list | tuple) else [value]
        kinds = args if origin is tuple else args * len(items)
        if value is None or len(items) != len(kinds):
            count = f" of {len(args)} values" if origin is tuple else ""
            raise _WrongType(f"{key} must be a list{count}, not {value!r}.")
        return origin(_convert(k, item, key) for k, item in zip(kinds, items, strict=True))
    return _scalar(kind, value, key)


def _join(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)


def _first_that_fits(kinds: tuple[Any, ...], value: Any, key: str) -> Any:
    if value is None and type(None) in kinds:
        return None
    if isinstance(value, Mapping) and all(map(dataclasses.is_dataclass, kinds)):
        return _convert(_tagged(kinds, value, key), value, key)
    failures = []
    for kind in kinds:
        try:
            if kind is not type(None):
                return _convert(kind, value, key)
        except _WrongType as error:
            failures.append(error)
    raise failures[-1 if isinstance(value, Mapping | list) else 0]


def _tagged(kinds: tuple[Any, ...], values: Mapping[Any, Any], key: str) -> Any:
    """The dataclass that `kind` selects, or else `name`. The first one may have a default tag."""
    tag = "kind" if "kind" in kinds[0].__dataclass_fields__ else "name"
    named = {n: kind for kind in kinds for n in typing.get_args(typing.get_type_hints(kind)[tag])}
    chosen = values.get(tag, getattr(kinds[0], tag, None))
    if not isinstance(chosen, str) or chosen not in named:
        raise unknown(f"{key}.{tag}", chosen, named)
    return named[chosen]


def _dataclass(kind: Any, values: Mapping[Any, Any], key: str) -> Any:
    hints = typing.get_type_hints(kind, include_extras=True)
    for name in values:
        if name not in hints:
            raise unknown("key", _join(key, name), (_join(key, hint) for hint in hints))
    for field in dataclasses.fields(kind):
        has_default = {field.default, field.default_factory} != {dataclasses.MISSING}
        if not has_default and values.get(field.name) is None:
            if type(None) not in typing.get_args(hints[field.name]):
                raise GpusimError(f"{_join(key, field.name)} must be set.")
            values = {**values, field.name: None}
    return kind(**{name: _convert(hints[name], v, _join(key, name)) for name, v in values.items()})


def _scalar(kind: type, value: Any, key: str) -> Any:
    if kind is str and isinstance(value, int | float) and not isinstance(value, bool):
        return str(value)
    if (
        kind in (int, float)
        and isinstance(value, str | int | float)
        and not isinstance(value, bool)
    ):
        try:
            number = float(str(value).replace("\N{MINUS SIGN}", "-"))  # YAML reads 1e6 as text
        except ValueError:
            number = math.nan
        if math.isfinite(number) and (kind is float or number.is_integer()):
            return value if isinstance(value, kind) else kind(number)
    elif type(value) is kind:
        return value
    fix = ""
    if kind in (int, float) and re.fullmatch(r"[-+]?\d[\d.]*([, '\xa0][\d.]+)+", str(value)):
        fix = " Use a decimal point, and no separator but _."
    elif kind is str and isinstance(value, bool):
        fix = " Put quotes around it."
    raise _WrongType(f"{key} must be {_EXPECTED.get(kind, kind.__name__)}, not {value!r}.{fix}")


def merged(base: Any, patch: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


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
