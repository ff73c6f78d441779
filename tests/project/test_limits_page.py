"""docs/limits.md gives the limits that the source has."""

import importlib
import re

import pytest
from markdown_pages import ROOT

PAGE = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
STATED = {constant: value for value, constant in re.findall(r"\| ([^|]+) \| `([a-z_.]+\.[A-Z_]+)` \|", PAGE)}
ON_OTHER_PAGES = {
    "language.checking.episodic.MAX_EPISODES",
    "interop.sweeps.running.MOST_RUNS",
    "language.limits.MAX_GAUSSIAN_ARGUMENTS",
}


def number(text):
    return 2 ** int(text[2:]) if text.startswith("2^") else float(text.replace(",", ""))


@pytest.mark.parametrize("constant", STATED)
def test_the_page_has_the_value(constant):
    module, _, name = constant.rpartition(".")
    value = getattr(importlib.import_module(f"sigma.{module}"), name)
    assert tuple(map(number, STATED[constant].split(" / "))) == (value if isinstance(value, tuple) else (value,))


def limits_in(source):
    """Constants named MAX_..., and those that the message of a LimitError quotes."""
    messages = "".join(re.findall(r"LimitError\((?:\s*f?\".*\")+", source))
    constants = re.findall(r"^([A-Z_]+) = ", source, re.MULTILINE)
    return [name for name in constants if name.startswith("MAX_") or f"{{{name}" in messages]


def test_every_limit_is_stated():
    limits = {
        ".".join([*path.relative_to(ROOT / "sigma").with_suffix("").parts, name])
        for path in (ROOT / "sigma").rglob("*.py")
        for name in limits_in(path.read_text(encoding="utf-8"))
    }
    assert limits - STATED.keys() == ON_OTHER_PAGES
