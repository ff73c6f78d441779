"""The project's Markdown pages, and what is in them."""

import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = sorted(ROOT.glob("*.md")) + DOCS


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """The language, first line number and text of each fenced block."""
    return [(token.info, token.map[0] + 2, token.content) for token in _tokens(page) if token.type == "fence"]


def links(page):
    """The targets of links and pictures."""
    children = [child for token in _tokens(page) for child in token.children or ()]
    return [target for child in children if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    """The headings, as GitHub spells them in links."""
    tokens = _tokens(page)
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
