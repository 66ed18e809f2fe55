"""Reading text and YAML files as people save them."""

import re
from pathlib import Path
from typing import Any

import yaml

from gpusim.errors import GpusimError

# Part of a complaint of PyYAML's, and what it means for the user.
_PLAINER = {
    "'\\t'": "YAML doesn't allow a tab as indentation; use spaces",
    "'`'": "remove the ``` lines that were copied with the text",
    "escape": "a backslash in double quotes starts an escape; use single quotes or /",
    "another document": "a second --- starts another document; keep one",
}


def read_text(path: Path) -> str:
    """A text file as editors save it: UTF-8 or UTF-16, with or without a BOM, or Windows-1252."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise GpusimError(f"can't read {path}: {error.strerror}.") from error
    try:
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for name in (name for name, _ in node.value if isinstance(name, yaml.ScalarNode)):
            if name.value in seen:  # PyYAML would keep the last without a word
                raise yaml.MarkedYAMLError(
                    None, None, f"{name.value} is set twice", name.start_mark
                )
            seen.add(name.value)
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: Any) -> int | str:
        """PyYAML would read 010 as 8 and 1:30 as 90. As text, the config's types judge them."""
        if re.match(r"[-+]?0\d|.*:", node.value):
            return node.value
        return self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(path: Path) -> dict[str, Any]:
    # Pasted no-break spaces, and tabs other than in the indentation, are meant as spaces.
    blanks = r"(?m)^[ \xa0]+|(?<=[:,-])[ \t\xa0]+|[ \t]+(?=#|$)"
    text = re.sub(blanks, lambda found: " " * len(found[0]), read_text(path))
    try:
        content = yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        problem = next((plain for part, plain in _PLAINER.items() if part in problem), problem)
        raise GpusimError(
            f"{path}{f', line {mark.line + 1}' if mark else ''}: {problem}."
        ) from error
    if not isinstance(content, dict):
        state = "is empty, but " if content is None else ""
        raise GpusimError(f"{path} {state}must hold `key: value` lines.")
    return content
