"""Plain values as annotated types, by pydantic, with messages that name the key and the fix.

Configs are ordinary dataclasses, and terms ordinary functions. `_annotated` restates their types
for pydantic, with the spellings that people use in YAML and on the command line.
"""

import dataclasses
import re
import types
import typing
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Annotated, Any, Literal, NotRequired, Union

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    FiniteFloat,
    StrictBool,
    Tag,
    TypeAdapter,
    ValidationError,
)
from typing_extensions import TypedDict

from gpusim.errors import GpusimError, unknown

Check = Callable[[Any, str], None]  # given a value and its key; raises GpusimError

# By the start of pydantic's error type.
_EXPECTED = {
    "int": "a whole number",
    "float": "a finite number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
}


def validate(kind: Any, value: Any, key: str) -> Any:
    try:
        return _adapter(kind).validate_python([value])[0]
    except ValidationError as error:
        failures = [(_path(found["loc"], [value]), found) for found in error.errors()]
    # Of a union's members, the one that got furthest is the one that was meant.
    path, failure = max(failures, key=lambda f: (f[1]["type"] == "value_error", len(f[0])))
    raise _explained(failure, ".".join(filter(None, [key, *path]))) from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """For a list of one, since pydantic takes no config for a bare dataclass."""
    config = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
    listed: Any = types.GenericAlias(list, _annotated(kind))
    return TypeAdapter(listed, config=config)


def _annotated(kind: Any) -> Any:
    origin, args = typing.get_origin(kind), typing.get_args(kind)
    if kind in (int, float):
        return Annotated[FiniteFloat if kind is float else int, BeforeValidator(_number)]
    if kind is bool:
        return StrictBool
    if origin is Annotated:
        checks = [_after(m.check) if hasattr(m, "check") else m for m in args[1:]]
        return Annotated[_annotated(args[0]), *checks]
    if origin is Literal:
        return Annotated[Any, _after(partial(_check_choice, args))]
    if origin in (Union, types.UnionType):
        return _union(args)
    if origin is dict:
        return types.GenericAlias(dict, (Annotated[Any, AfterValidator(str)], _annotated(args[1])))
    if origin in (list, tuple):
        sequence = types.GenericAlias(origin, tuple(map(_annotated, args)))
        length = len(args) if origin is tuple and ... not in args else None
        return Annotated[sequence, BeforeValidator(partial(_listed, length))]
    return _section(kind) if hasattr(kind, "__dataclass_fields__") else kind


def _number(value: Any) -> Any:
    """YAML reads 1e6 as text, and pydantic would take true for 1."""
    if isinstance(value, bool):
        raise _WrongType("a number")
    try:
        return float(value.replace("\N{MINUS SIGN}", "-")) if isinstance(value, str) else value
    except ValueError:
        return value


def _listed(length: int | None, value: Any) -> Any:
    """One value stands for a list of one, so `num_envs=64` works where lists are swept."""
    items = value if isinstance(value, list | tuple) else [value]
    if value is None or length not in (None, len(items)):
        raise _WrongType(f"a list of {length} values" if length else "a list")
    return items


def _check_choice(choices: tuple[Any, ...], value: Any, key: str) -> None:
    if value not in choices:
        raise unknown(key, value, map(str, choices))


def _union(kinds: tuple[Any, ...]) -> Any:
    """The first member that fits. Dataclasses are told apart by their `kind`, or else `name`."""
    sections = [kind for kind in kinds if dataclasses.is_dataclass(kind)]
    tagged = sections if len(sections) > 1 else []
    members = [_annotated(kind) for kind in kinds if kind not in (*tagged, type(None))]
    members += [_tagged(tagged)] if tagged else []
    union: Any = Union[*members]
    if typing.get_origin(union) is Union:
        union = Annotated[union, Field(union_mode="left_to_right")]
    return union | None if type(None) in kinds else union


def _tagged(kinds: list[Any]) -> Any:
    """The first of them may have a default tag."""
    tag = "kind" if "kind" in kinds[0].__dataclass_fields__ else "name"
    named = {n: kind for kind in kinds for n in typing.get_args(typing.get_type_hints(kind)[tag])}
    default = getattr(kinds[0], tag, None)

    def check(values: Any, key: str) -> None:
        if isinstance(values, Mapping):
            _check_choice(tuple(named), values.get(tag, default), f"{key}.{tag}")

    def choose(values: Any) -> str:
        kind = named[values.get(tag, default)] if isinstance(values, Mapping) else kinds[0]
        return kind.__name__

    members = [Annotated[_section(kind), Tag(kind.__name__)] for kind in kinds]
    return Annotated[Union[*members], Discriminator(choose), _before(check)]


@cache
def _section(kind: Any) -> Any:
    """A dataclass. A key with no default may be left out if it may be None."""
    hints = typing.get_type_hints(kind, include_extras=True)
    fields: dict[str, Any] = {}
    omitted: dict[str, None] = {}
    for field in dataclasses.fields(kind):
        has_default = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        if not has_default and type(None) in typing.get_args(hints[field.name]):
            omitted[field.name] = None
        annotation = _annotated(hints[field.name])
        optional = has_default or field.name in omitted
        fields[field.name] = NotRequired[annotation] if optional else annotation

    def check(values: Any, key: str) -> None:
        prefix = f"{key}." if key else ""
        for name in values if isinstance(values, Mapping) else ():
            if name not in fields:
                raise unknown("key", f"{prefix}{name}", (prefix + valid for valid in fields))

    table = TypedDict(kind.__name__, fields)  # type: ignore[misc]
    return Annotated[table, _before(check), AfterValidator(lambda found: kind(**omitted | found))]


class _WrongType(AssertionError):
    """Holds what was expected. Pydantic tells this from a ValueError, which a check raises."""


class _Failed(ValueError):
    """A check that failed. A validator doesn't know its key, so the check runs again with that."""

    def __init__(self, again: Callable[[str], None]) -> None:
        self.again = again


def _checked(check: Check, value: Any) -> Any:
    try:
        check(value, "")
    except GpusimError:
        raise _Failed(partial(check, value)) from None
    return value


def _before(check: Check) -> BeforeValidator:
    return BeforeValidator(partial(_checked, check))


def _after(check: Check) -> AfterValidator:
    return AfterValidator(partial(_checked, check))


def _path(location: tuple[Any, ...], value: Any) -> list[str]:
    """The keys in a location, without the list indices and the names of a union's members."""
    path = []
    for part in location:
        if isinstance(value, Mapping) and part in value:
            path.append(str(part))
            value = value[part]
        elif isinstance(value, list | tuple) and isinstance(part, int):
            value = value[part]
    return path


def _explained(failure: Any, key: str) -> GpusimError:
    kind, value, cause = failure["type"], failure["input"], failure.get("ctx", {}).get("error")
    if isinstance(cause, _Failed):
        try:
            cause.again(key)
        except GpusimError as error:
            return error
    if kind == "value_error":  # from a dataclass's own __post_init__
        return GpusimError(str(cause))
    if kind == "missing":
        return GpusimError(f"{f'{key}.' if key else ''}{failure['loc'][-1]} must be set.")
    if value is None:
        return GpusimError(f"{key} must be set.")
    if kind == "dict_type":
        return GpusimError(f"{key or 'the file'} must hold `key: value` lines, not {value!r}.")
    expected = cause or _EXPECTED.get(kind.partition("_")[0])
    if not expected:
        return GpusimError(f"{key}: {failure['msg'].lower()}, not {value!r}.")
    fix = ""
    if "number" in str(expected) and re.fullmatch(r"[-+]?\d[\d.]*([, '\xa0][\d.]+)+", str(value)):
        fix = " Use a decimal point, and no separator but _."
    elif expected == "text" and isinstance(value, bool):
        fix = " Put quotes around it."
    return GpusimError(f"{key} must be {expected}, not {value!r}.{fix}")
