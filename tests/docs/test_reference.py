"""The generated reference covers the code."""

import re

import pytest
from generate import pages
from manual import DOCS

import gpusim
from gpusim.tasks.library import LIBRARY


@pytest.fixture(scope="module")
def reference():
    return pages()


def headings(text):
    return set(re.findall(r"(?m)^### `(\w+)`$", text))


def test_every_public_name_is_in_it(reference):
    assert set(gpusim.__all__) <= headings(reference["api.md"])


@pytest.mark.parametrize("table", LIBRARY)
def test_every_built_in_term_is_in_it(reference, table):
    section = reference["terms.md"].split(f"\n## {table.capitalize()}\n")[1].split("\n## ")[0]
    assert headings(section) == set(LIBRARY[table])


def test_a_terms_entry_has_its_docstring_and_its_parameters_with_their_defaults(reference):
    entry = reference["terms.md"].split("### `random_pushes`")[1].split("###")[0]
    assert LIBRARY["events"]["random_pushes"].__doc__ in entry
    assert "| `push_speed` | number ≥ 0 | required |" in entry
    assert "| `push_seconds` | number > 0 | `15.0` |" in entry


def test_every_term_and_key_is_described(reference):
    terms = {name: f.__doc__ for table in LIBRARY.values() for name, f in table.items()}
    assert not [name for name, docstring in terms.items() if not docstring]
    for text in reference.values():
        assert not re.findall(r"(?m)^\| `(\S+)` \|.*\|  \|$", text)


def test_the_pages_in_the_repository_are_current(reference):
    stored = {path.name: path.read_text(encoding="utf-8") for path in DOCS.glob("reference/*.md")}
    assert not [name for name in reference if stored.get(name) != reference[name]], "run make docs"
