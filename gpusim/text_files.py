"""Reading text and YAML files as people save them."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml

from gpusim.errors import GpusimError

MAX_DEPTH = 40
MAX_REPEATED = 2000  # values that a file's aliases may stand for, in all

_TOO_DEEP = f"values are nested more than {MAX_DEPTH} deep; check the brackets"
# Part of a complaint of PyYAML's, and what it means for the user.
_PLAINER = {
    "'`'": "remove the ``` lines that were copied with the text",
    "'\\t'": "YAML doesn't allow a tab as indentation; use spaces",
    "escape": "a backslash in double quotes starts an escape; use single quotes or /",
    "another document": "a second --- starts another document; keep one",
    "recursion": _TOO_DEEP,
}
# Tabs and pasted no-break spaces, which PyYAML doesn't take as blanks.
_BLANKS = re.compile(
    r"""(?P<kept>
        "(?:[^"\\\n]|\\.)*" | '[^'\n]*'      # within quotes
        | (?<=[^\s:,\[{-])\xa0(?=[^\s\#,\]}])  # within a word
        | ^[ ]*\t(?=[ \t]*[^\s\#])             # as indentation, to be refused
    ) | [\t\xa0]""",
    re.VERBOSE | re.MULTILINE,
)

Key = tuple[str, ...]
OnBareKey = Callable[[Key, int], None]  # given the key's path and its line


def read_text(path: Path) -> str:
    """A text file as editors save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    try:
        raw = path.read_bytes()
        return raw.decode(json.detect_encoding(raw))
    except OSError as error:
        raise GpusimError(f"can't read {path}: {error.strerror}.") from error
    except UnicodeError:
        return raw.decode("windows-1252", "replace")


class _Loader(yaml.SafeLoader):
    def construct_decimal(self, node: Any) -> int | float | str:
        """PyYAML would read 010 as 8 and 1:30 as 90. As text, the config's types judge them."""
        digits = node.value.lstrip("+-")
        if ":" in digits or (digits.startswith("0") and digits[1:2].isdigit()):
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _refuse(problem: str, node: yaml.Node) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _walk(node: Any, path: Key = (), above: tuple[Any, ...] = ()) -> Iterator[tuple[Key, Any]]:
    """Every key and value, with aliases written out."""
    if node in above:
        anchor = re.findall(r"&([\w-]+)", node.start_mark.buffer[node.start_mark.pointer :])[0]
        _refuse(f"the alias *{anchor} refers to itself; write it out", node)
    if len(path) > MAX_DEPTH:
        _refuse(_TOO_DEEP, node)
    yield path, node
    if isinstance(node, yaml.SequenceNode):
        for k, item in enumerate(node.value):
            yield from _walk(item, (*path, str(k)), (*above, node))
    elif isinstance(node, yaml.MappingNode):
        names = set()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                _refuse("a key must be a name; check the brackets", key)
            if key.value in names:  # PyYAML would keep the last without a word
                _refuse(f"{key.value} is set twice", key)
            names.add(key.value)
            yield from _walk(value, (*path, key.value), (*above, node))


def _check(root: yaml.Node, on_bare_key: OnBareKey | None) -> None:
    """For what PyYAML would misread, or its callers hang on."""
    seen = set[yaml.Node]()
    for count, (path, node) in enumerate(_walk(root)):
        if count - len(seen) > MAX_REPEATED:
            _refuse(f"nested aliases repeat more than {MAX_REPEATED:,} values; use fewer", node)
        if on_bare_key and path and node.tag.endswith(":null") and not node.value:
            on_bare_key(path, node.start_mark.line + 1)
        seen.add(node)


def read_yaml(path: Path, on_bare_key: OnBareKey | None = None) -> dict[str, Any]:
    """`on_bare_key` hears of each `key:` with nothing after it, which YAML reads as null."""
    text = re.sub(r"\r\n?", "\n", read_text(path))
    text = _BLANKS.sub(lambda found: found["kept"] or " ", text)
    content = None
    try:
        if root := yaml.compose(text, _Loader):
            _check(root, on_bare_key)
            content = _Loader("").construct_document(root)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        problem = next((plain for part, plain in _PLAINER.items() if part in problem), problem)
        line = f", line {mark.line + 1}" if mark else ""
        raise GpusimError(f"{path}{line}: {problem.splitlines()[0]}.") from error
    if not isinstance(content, dict):
        state = "is empty, but " if content is None else ""
        raise GpusimError(f"{path} {state}must hold `key: value` lines.")
    return content
