"""Percepts with only single values, such as `At(x:3 room:"den") = .5`, read without the parser.

A program may write a new one for each step, and to load the parser is a tenth of a start.
"""

from __future__ import annotations

import re

from sigma.language.diagnostics import Source
from sigma.language.parsing.syntax import Pattern, Token

_NAME, _NUMBER = r"[A-Za-z_]\w*+", r"-?(?:\d++(?:\.\d++)?|\.\d++)"
_BINDING = re.compile(rf'({_NAME}):(?:(?P<NAME>{_NAME})|(?P<NUMBER>{_NUMBER})|"(?P<STRING>[ !#-\[\]-~]*)")', re.ASCII)
_PATTERN = re.compile(rf"\s*({_NAME})\(([^()\n]*)\)(?: *= *({_NUMBER}))?(?:\s+|$)", re.ASCII)


def plain_patterns(source: Source) -> list[Pattern] | None:
    """What the parser would give, or None for any other text."""
    text, position, patterns = source.text, 0, []
    while position < len(text):
        if not (found := _PATTERN.match(text, position)):
            return None
        bindings = list(_BINDING.finditer(text, *found.span(2)))
        if " ".join([binding[0] for binding in bindings]) != found[2]:
            return None
        head, weight = _token("HEAD", found, 1, source), _token("NUMBER", found, 3, source) if found[3] else None
        pairs = [(_token("NAME", each, 1, source), _value(each, source)) for each in bindings]
        patterns.append(Pattern(head, pairs, False, weight, head.at))  # type: ignore[arg-type]
        position = found.end()
    return patterns


def _token(kind: str, found: re.Match[str], group: int, source: Source) -> Token:
    return Token(kind, found[group], source.base + found.start(group))


def _value(binding: re.Match[str], source: Source) -> Token:
    kind = str(binding.lastgroup)
    return Token(kind, binding[kind], source.base + binding.end(1) + 1)
