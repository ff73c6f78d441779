"""Percepts with only single values, such as `At(x:3 room:"den") = .5`, read without the parser.

A program may write a new one for each step, and EVIDENCE may list many thousands.
"""

from __future__ import annotations

import re
from typing import Any

from sigma.language.diagnostics import Source
from sigma.language.parsing.syntax import Pattern, Token

_NAME, _NUMBER = r"[A-Za-z_]\w*+", r"-?(?:\d++(?:\.\d++)?|\.\d++)"
_BINDING = re.compile(
    rf'({_NAME}):(?:(?P<NAME>{_NAME})|(?P<NUMBER>{_NUMBER})|"(?P<STRING>[ !#-\[\]-~]*)")(?: |(?=\)))', re.ASCII
)
_HEAD = re.compile(rf"\s*({_NAME})\(", re.ASCII)
_TAIL = re.compile(rf"\)(?: *= *({_NUMBER}))?(?:\s+|$)", re.ASCII)


def plain_patterns(source: Source) -> list[Pattern] | None:
    """What the parser would give, or None for any other text."""
    patterns, end = leading_patterns(source, 0)
    return patterns if end == len(source.text) else None


def leading_patterns(source: Source, position: int) -> tuple[list[Pattern], int]:
    """The plain patterns from a position on, and where they end. What follows may go on with the last."""
    text, base, patterns = source.text, source.base, []
    while head := _HEAD.match(text, position):
        bindings: list[Any] = []
        end = head.end()
        while binding := _BINDING.match(text, end):
            name, kind = binding[1], str(binding.lastgroup)
            bindings.append((Token("NAME", name, base + end), Token(kind, binding[kind], base + end + len(name) + 1)))
            end = binding.end()
        if not (tail := _TAIL.match(text, end)):
            break
        weight = Token("NUMBER", tail[1], base + tail.start(1)) if tail[1] else None
        at, position = base + head.start(1), tail.end()
        patterns.append(Pattern(Token("HEAD", head[1], at), bindings, False, weight, at))
    return patterns, position
