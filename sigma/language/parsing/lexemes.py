"""Tokens with their spelling and their surroundings, for the tools that work on a model's text."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from sigma.language.diagnostics import Source
from sigma.language.parsing.lexer import CLAUSES, DECLARATIONS, Lexer
from sigma.language.parsing.syntax import Token

DECLARATION_TYPES = frozenset(f"_{keyword}" for keyword in DECLARATIONS)
CLAUSE_TYPES = frozenset({*CLAUSES, "FUNCTION"})


class Lexeme(Struct, frozen=True):
    """`gap` is what lies before it: spaces, comments and optional commas. `brackets` are those that it is within."""

    token: Token
    gap: str
    spelling: str
    clause: str
    brackets: tuple[Token, ...]
    previous: Token

    @property
    def starts_pattern(self) -> bool:
        return self.token.type in ("HEAD", "NOT", "MEAN", "_FUNCTION_OF") and self.previous.type not in ("NOT", "MEAN")

    @property
    def end(self) -> int:
        return self.token.at + len(self.spelling)


def lexemes_of(source: Source) -> Iterator[Lexeme]:
    """It raises a Fault at what is no token."""
    lexer, text, end = Lexer(source), source.text, 0
    for token in lexer:
        start = token.at - source.base
        spelling = text[start : lexer.position]
        yield Lexeme(token, text[end:start], spelling, lexer.clause, tuple(lexer.brackets), lexer.previous)
        end = lexer.position
