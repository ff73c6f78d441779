"""The graph of conditionals and predicates, as text that a page can search and mark."""

from __future__ import annotations

import re
from typing import Any

from sigma.language.checking.checker import Script
from sigma.language.diagnostics import Source
from sigma.language.extending import Extended
from sigma.language.model import Model
from sigma.language.parsing import syntax
from sigma.language.parsing.lexemes import CLAUSE_TYPES, lexemes_of
from sigma.text import printable

MOST_CONDITIONALS, MOST_LETTERS = 2000, 300

_GAP = re.compile(r"(?:\s|#[^\n]*)+")


def graph_of(model: Model) -> tuple[list[dict[str, Any]], int]:
    """The first conditionals, as their authors wrote them, and the count of the rest."""
    script = model.origin.script if isinstance(model.origin, Extended) else model.origin
    assert isinstance(script, Script)
    written = (node for node in (*script.declarations, *script.implied) if isinstance(node, syntax.Conditional))
    nodes = [node for node in written if node.name.text in model.conditionals]
    return [_conditional(script, node) for node in nodes[:MOST_CONDITIONALS]], len(nodes[MOST_CONDITIONALS:])


def _conditional(script: Script, node: syntax.Conditional) -> dict[str, Any]:
    """Each clause has some parts: a text, and the predicate that it links to, if any."""
    clauses: list[tuple[str, list[list[str]]]] = []
    for lexeme in lexemes_of(Source("", script.sources.text(node.at, node.end), 0)):
        token = lexeme.token
        if token.type in CLAUSE_TYPES:
            clauses.append((token.type.title(), []))
        elif clauses:
            parts = clauses[-1][1]
            parts += [["", ""]] * (lexeme.starts_pattern or not parts)
            if len(parts[-1][0]) <= MOST_LETTERS:
                spelling = lexeme.spelling if token.type == "STRING" else _GAP.sub(" ", lexeme.spelling)
                parts[-1][0] += _GAP.sub(" ", lexeme.gap) + spelling
            parts[-1][1] += token.text.partition("*")[0] * (token.type == "HEAD")
    place = script.sources.place(node.at)
    shown = [[name, [[printable(text.strip(), MOST_LETTERS), link] for text, link in parts]] for name, parts in clauses]
    return {"name": node.name.text, "line": None if place.is_implied else place.line, "clauses": shown}
