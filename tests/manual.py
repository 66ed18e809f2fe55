"""The manual's pages and code blocks, for the tests that run its examples."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def write_files(page):
    """Write the blocks that follow a path in a folder, such as `my_task/crouch.yaml`:."""
    pattern = r"`(my_tasks?/[\w.]+)`:\n\n```\w+\n(.*?)```"
    files = dict(re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL))
    for name, content in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(content, encoding="utf-8")
    return files
