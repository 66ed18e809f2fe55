"""Docstrings, types and values of the code, as Markdown."""

import inspect
import re
from collections.abc import Iterable, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml
from pydantic import BaseModel
from sphinx.pycode import ModuleAnalyzer

from gpusim import config

REQUIRED = inspect.Parameter.empty
_NAMED_TYPES = {
    config.Count: "integer ≥ 1",
    config.Natural: "integer ≥ 0",
    config.Positive: "number > 0",
    config.NonNegative: "number ≥ 0",
    config.Fraction: "0 to 1",
    config.Point: "[x, y, z]",
    config.Range: "[low, high]",
    config.PositiveRange: "[low, high] > 0",
    config.NonNegativeRange: "[low, high] ≥ 0",
    bool: "true or false",
    int: "integer",
    float: "number",
    str: "text",
    Any: "any",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    head = [" | ".join(header), " | ".join("---" for _ in header)]
    return "\n".join(f"| {line} |" for line in head + lines) if lines else ""


def docstring(thing: Any) -> str:
    """Outside code spans, a `<` would start an HTML tag."""
    parts = re.split(r"(`[^`]*`)", inspect.getdoc(thing) or "")
    return "".join(
        part if part.startswith("`") else re.sub(r"<(?=\w)", r"\<", part) for part in parts
    )


def attribute_docs(kind: type) -> dict[str, str]:
    """The `#:` comments of a class and of its bases in gpusim."""
    found = {}
    for owner in reversed(kind.__mro__):
        if owner.__module__.startswith("gpusim."):
            comments = ModuleAnalyzer.for_module(owner.__module__).find_attr_docs()
            for (scope, name), lines in comments.items():
                if scope == owner.__qualname__:
                    found[name] = " ".join(lines).strip()
    return found


def type_name(kind: Any) -> str:
    """An annotation in words, for someone who writes the value in YAML."""
    origin, arguments = get_origin(kind), get_args(kind)
    for named, words in _NAMED_TYPES.items():
        if kind == named:
            return words
    if origin is Annotated:
        return type_name(arguments[0])
    if origin in (Union, UnionType):
        names = [type_name(member) for member in arguments if member is not NoneType]
        return " or ".join(dict.fromkeys(names))
    if origin is Literal:
        return ", ".join(map(value, arguments))
    if origin is dict:
        entry = type_name(arguments[1])
        return "table" if entry in ("any", "table") else f"{{name: {entry}}}"
    if origin is list or ... in arguments:
        return f"list of {type_name(arguments[0])}"
    if origin is tuple:
        return f"[{', '.join(map(type_name, arguments))}]"
    if issubclass(kind, BaseModel) and len(kind.model_fields) == 1:
        [(name, field)] = kind.model_fields.items()
        return f"{{{name}: {type_name(field.annotation)}}}"
    return "table"


def value(given: Any) -> str:
    """As it is written in YAML."""
    if given is REQUIRED:
        return "required"
    if isinstance(given, BaseModel):
        return ""
    text = yaml.safe_dump([given], default_flow_style=True, width=1000)
    return f"`{text.strip()[1:-1]}`"
