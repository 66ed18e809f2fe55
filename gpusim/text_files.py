"""Reading text and YAML files as people save them."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

import yaml

from gpusim.errors import GpusimError

_ENCODINGS = ["utf-8", "windows-1252"]  # of a file with no byte-order mark

MAX_DEPTH = 40
MAX_REPEATED = 2000  # values that a file's aliases may stand for, in all

# Part of a complaint of PyYAML's, and what it means for the user.
_PLAINER = {
    "'`'": "remove the ``` lines that were copied with the text",
    "escape": "a backslash in double quotes starts an escape; use single quotes or /",
    "another document": "a second --- starts another document; keep one",
}

OnBareKey = Callable[[tuple[str, ...], int], None]  # given the key's path and its line


def read_text(path: Path) -> str:
    """A text file as editors save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    from bs4 import UnicodeDammit  # slow to import

    try:
        raw = path.read_bytes()
    except OSError as error:
        raise GpusimError(f"can't read {path}: {error.strerror}.") from error
    return str(UnicodeDammit(raw, user_encodings=_ENCODINGS).unicode_markup) if raw else ""


def _refuse(problem: str, mark: Any) -> NoReturn:
    raise yaml.MarkedYAMLError(None, None, problem, mark)


class _Loader(yaml.SafeLoader):
    """PyYAML, more lenient about blanks, and stricter about what it would misread or hang on."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # size and height, aliases expanded
        self._depth = self._repeated = 0

    def peek(self, index: int = 0) -> str:
        """Tabs and pasted no-break spaces separate tokens, as spaces do."""
        character = super().peek(index)
        return " " if character in "\t\N{NO-BREAK SPACE}" else character

    def scan_to_next_token(self) -> None:
        super().scan_to_next_token()
        if self.flow_level > MAX_DEPTH:  # the scanner runs ahead, in quadratic time
            self._refuse_depth(self.get_mark())
        before = self.buffer[self.pointer - self.column : self.pointer]
        if "\t" in before and before.isspace() and self.peek() != "\0":
            _refuse("YAML doesn't allow a tab as indentation; use spaces", self.get_mark())

    def scan_plain_spaces(self, indent: int, start_mark: Any) -> Any:
        """A line that starts with a tab must not pass as the rest of the value above it."""
        line, spaces = self.line, super().scan_plain_spaces(indent, start_mark)
        if self.line > line and "\t" in self.buffer[self.pointer - self.column : self.pointer]:
            return []
        return spaces

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        self._depth += 1
        if self._depth > MAX_DEPTH:
            self._refuse_depth(event.start_mark)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):
            self._count_alias(node, event)
        else:
            below = [self._extents[child] for child in _children(node)]
            sizes, heights = zip((0, 0), *below, strict=True)
            self._extents[node] = 1 + sum(sizes), 1 + max(heights)
        return node

    def _count_alias(self, node: yaml.Node, event: yaml.AliasEvent) -> None:
        if node not in self._extents:
            _refuse(f"the alias *{event.anchor} refers to itself; write it out", event.start_mark)
        size, height = self._extents[node]
        self._repeated += size
        if self._repeated > MAX_REPEATED:
            problem = f"nested aliases repeat more than {MAX_REPEATED:,} values; use fewer"
            _refuse(problem, event.start_mark)
        if self._depth + height > MAX_DEPTH:
            self._refuse_depth(event.start_mark)

    def _refuse_depth(self, mark: Any) -> None:
        _refuse(f"values are nested more than {MAX_DEPTH} deep; check the brackets", mark)

    def compose_mapping_node(self, anchor: Any) -> Any:
        node, seen = super().compose_mapping_node(anchor), set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:  # PyYAML would keep the last without a word
                _refuse(f"{key.value} is set twice", key.start_mark)
            seen.add(key.value)
        return node

    def construct_decimal(self, node: Any) -> int | float | str:
        """PyYAML would read 010 as 8 and 1:30 as 90. As text, the config's types judge them."""
        digits = node.value.lstrip("+-")
        if ":" in digits or (digits.startswith("0") and digits[1:2].isdigit()):
            return node.value
        return yaml.SafeLoader.yaml_constructors[node.tag](self, node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [child for pair in node.value for child in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _bare_keys(node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], int]]:
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if value.tag.endswith(":null") and not value.value:
            yield (*path, str(key.value)), key.start_mark.line + 1
        yield from _bare_keys(value, (*path, str(key.value)))


def read_yaml(path: Path, on_bare_key: OnBareKey | None = None) -> dict[str, Any]:
    """`on_bare_key` hears of each `key:` with nothing after it, which YAML reads as null."""
    text = read_text(path)
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        content = None if root is None else loader.construct_document(root)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        problem = next((plain for part, plain in _PLAINER.items() if part in problem), problem)
        line = f", line {mark.line + 1}" if mark else ""
        raise GpusimError(f"{path}{line}: {problem.splitlines()[0]}.") from error
    if not isinstance(content, dict):
        state = "is empty, but " if content is None else ""
        raise GpusimError(f"{path} {state}must hold `key: value` lines.")
    if on_bare_key:
        for key, number in _bare_keys(root):
            on_bare_key(key, number)
    return content
