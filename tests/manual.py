"""The manual's pages, and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]

_BLOCK = re.compile(
    r"(?:`(?P<file>[\w./-]+\.\w+)`:\n\n)?(?P<full_size><!-- full size -->\n)?"
    r"^(?P<indent> *)```(?P<language>\S*)\n(?P<text>.*?)^(?P=indent)```$",
    re.DOTALL | re.MULTILINE,
)


class Block(NamedTuple):
    language: str
    text: str
    file: str | None  # the name that ends the paragraph before it, as in `my_terms.py`:
    full_size: bool  # it follows the line <!-- full size -->


def blocks(page):
    return [
        Block(
            found["language"],
            re.sub(f"(?m)^{found['indent']}", "", found["text"]),
            None if found["language"] in ("sh", "text") else found["file"],
            bool(found["full_size"]),
        )
        for found in _BLOCK.finditer(page.read_text(encoding="utf-8"))
    ]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def files(page):
    """The text of each file that the page gives. Blocks with the same name are joined."""
    found = {}
    for block in blocks(page):
        if block.file:
            found[block.file] = found.get(block.file, "") + block.text
    return found
