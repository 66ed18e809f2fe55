"""Every built-in term, by the table of a task that it goes in."""

import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import get_type_hints

from generate.markdown import REQUIRED, attribute_docs, docstring, table, type_name, value
from gpusim.env.declaration import Function, declaration_of
from gpusim.env.terms.tables import Term
from gpusim.tasks.library import FOR_ANY_ROBOT, LIBRARY

_ROOT = Path(__file__).resolve().parents[2]
_PASSED = {"env", "mask", "action", "joint", "log"}  # by the env, and not from the task's file

_INTRODUCTION = """# Built-in terms

A task uses a built-in term by its name, as in `tilt: {weight: -3}`, or under another name with
`func`, as in `level: {func: tilt, weight: -3}`. An entry takes the keys of its table, and the
term's own parameters. [Tasks](../tasks.md) explains how to use terms, and [Writing
terms](../terms.md) how to write your own."""


def page() -> Iterator[str]:
    yield _INTRODUCTION
    for kind in Term.__subclasses__():
        functions = dict(sorted(LIBRARY[kind.table].items()))
        yield f"## {kind.table.capitalize()}"
        yield docstring(kind)
        yield table(["key of any entry", "type", "default", "meaning"], _own_keys(kind))
        for name, function in functions.items():
            yield f"### `{name}`"
            yield docstring(function)
            yield table(["parameter", "type", "default"], parameters(function))
            yield _facts(function, legged=name not in FOR_ANY_ROBOT.get(kind.table, ()))


def parameters(function: Function) -> Iterator[list[str]]:
    hints = get_type_hints(function, include_extras=True)
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in _PASSED:
            yield [f"`{name}`", type_name(hints[name]), value(parameter.default)]


def _own_keys(kind: type[Term]) -> Iterator[list[str]]:
    hints = get_type_hints(kind, include_extras=True)
    defaults = {field.name: field.default for field in dataclasses.fields(kind)}
    for name, meaning in attribute_docs(kind).items():
        default = REQUIRED if defaults[name] is dataclasses.MISSING else defaults[name]
        yield [f"`{name}`", type_name(hints[name]), value(default), meaning]


def _facts(function: Function, legged: bool) -> str:
    declared = declaration_of(function)
    path = Path(inspect.getfile(function)).resolve().relative_to(_ROOT).as_posix()
    facts = {
        "It is for legged tasks.": legged,
        "`task.randomize` takes its parameters.": "randomizer" in declared.kinds,
        f"`when` defaults to `{declared.keys.get('when')}`.": "when" in declared.keys,
        "A real robot can't measure it.": declared.measured is False,
        f"[Source](../../{path})": True,
    }
    return " ".join(sentence for sentence, holds in facts.items() if holds)
