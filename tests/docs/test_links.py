"""The manual's links work in the repository. `make docs` checks them in the site."""

import re

import pytest
from manual import DOCS, PAGES, prose


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    found = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.is_file() and (not anchor or anchor in anchors(target)), (target, anchor)


def test_every_page_and_image_is_linked():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert not {path.resolve() for path in [*DOCS.rglob("*.md"), *DOCS.glob("images/*")]} - linked
