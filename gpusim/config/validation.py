"""From plain values to typed ones, by pydantic, with messages that name the key and the fix."""

import re
from collections.abc import Hashable, Mapping
from functools import cache
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Self, TypeVar, Union, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from gpusim.config.numbers import as_number
from gpusim.errors import GpusimError, unknown

T = TypeVar("T")

_RULES = ConfigDict(
    extra="forbid",
    allow_inf_nan=False,
    coerce_numbers_to_str=True,
    arbitrary_types_allowed=True,
    defer_build=True,
)
# What was expected, by pydantic's type of error or the first word of that.
_EXPECTED = {
    "number": "a finite number",
    "int": "a whole number",
    "float": "a finite number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "too_long": "a list of {max_length} values",
    "greater_than": "above {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than_equal": "at most {le:.10g}",
}


class Spec(BaseModel):
    """Settings that have been checked, and can't change."""

    model_config = ConfigDict(**_RULES, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        fields = cls.model_fields
        for name in values:
            if name not in fields:  # pydantic's own error wouldn't list the right ones
                context = {"name": name, "valid": list(fields)}
                raise PydanticCustomError("unknown_key", "unknown key {name}", context)
        return {name: _as_meant(fields[name].annotation, values[name]) for name in values}

    def replace(self, **changes: Any) -> Self:
        return build(type(self), dict(self) | changes)


def build(kind: type[T] | UnionType, value: Any, key: str = "") -> T:
    """`value` as the annotated type `kind`. `key` is its dotted name, for messages."""
    try:
        return _adapter(cast(Hashable, kind)).validate_python([_as_meant(kind, value)])[0]
    except ValidationError as error:
        failures = [(*_locate(found, value), found) for found in error.errors()]
    # Of a union's members, the one that got furthest is the one that was meant.
    path, given, failure = max(failures, key=lambda f: (len(f[0]), "_type" not in f[2]["type"]))
    raise GpusimError(_explain(failure, ".".join(filter(None, [key, *path])), given)) from None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    """For a list of one, since pydantic takes no config for a bare model or dataclass."""
    listed: Any = GenericAlias(list, kind)
    return TypeAdapter(listed, config=_RULES)


def _members(kind: Any) -> set[Any]:
    """The types that an annotation allows, such as {int, list}."""
    origin = get_origin(kind)
    if origin is Annotated:
        return _members(get_args(kind)[0])
    if origin in (Union, UnionType):
        return set().union(*map(_members, get_args(kind))) - {NoneType}
    return {origin or kind}


def _as_meant(kind: Any, value: Any) -> Any:
    """One value stands for a list of one, and a plain `int` or `float` is read as `Real` is."""
    members = _members(kind)
    if members <= {list, tuple} and not isinstance(value, list | tuple | NoneType):
        return [value]
    if members <= {int, float} and isinstance(value, str | bool):
        return str(value).lower() if isinstance(value, bool) else as_number(value)
    return value


def _locate(failure: ErrorDetails, value: Any) -> tuple[list[str], Any]:
    """The keys that lead to a failure, without the names of a union's members; and the value."""
    path = []
    for part in failure["loc"][1:]:
        if isinstance(value, Mapping) and part in value:
            path.append(str(part))
            value = value[part]
        elif isinstance(value, list | tuple) and isinstance(part, int) and part < len(value):
            value = value[part]
    return path, value


def _explain(failure: ErrorDetails, key: str, value: Any) -> str:
    kind, context = failure["type"], failure.get("ctx", {})
    prefix = f"{key}." if key else ""
    match kind:
        case "unknown_key":
            valid = [prefix + name for name in context["valid"]]
            return str(unknown("key", f"{prefix}{context['name']}", valid))
        case "unexpected_keyword_argument":
            return f"unknown key {key!r}."
        case "literal_error":
            return str(unknown(key, value, re.findall(r"'([^']*)'", context["expected"])))
        case "union_tag_invalid":
            valid = re.findall(r"'([^']*)'", context["expected_tags"])
            return str(unknown(prefix + context["discriminator"].strip("'"), context["tag"], valid))
        case "value_error":  # from a spec's own check, which names its keys
            return str(context["error"])
        case "missing" if isinstance(failure["loc"][-1], int):
            return f"{key} has too few values: {value!r}."
        case "missing":
            return f"{prefix}{failure['loc'][-1]} must be set."
        case _ if value is None:
            return f"{key} must be set."
        case "reversed":
            return f"{key} is reversed: write [low, high], not {list(value)}."
        case "dict_type" | "model_type" | "dataclass_type" | "model_attributes_type":
            return f"{key or 'the file'} must hold `key: value` lines, not {value!r}."
    expected = _EXPECTED.get(kind) or _EXPECTED.get(kind.partition("_")[0])
    if not expected:
        return f"{key}: {failure['msg'].lower()}, not {value!r}."
    fix = ""
    if "number" in expected and re.fullmatch(r"[-+]?\d[\d.]*([, '\xa0][\d.]+)+", str(value)):
        fix = " Use a decimal point, and no separator but _."
    elif expected == "text" and isinstance(value, bool):
        fix = " Put quotes around it."
    return f"{key} must be {expected.format(**context)}, not {value!r}.{fix}"
