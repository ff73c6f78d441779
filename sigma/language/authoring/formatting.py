"""Laying out a model's text. Only spaces, line breaks and the case of keywords change.

It works from tokens, so it need not know each form. Where a space could change a token, as in `[1 -2]`, the author's
choice stands, and so do the author's line breaks within a clause.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct
from rich.cells import cell_len

from sigma.errors import DataError
from sigma.language.diagnostics import Report, Source, Sources
from sigma.language.parsing.lexemes import CLAUSE_TYPES, DECLARATION_TYPES, Lexeme, lexemes_of
from sigma.language.parsing.parser import parse_file
from sigma.language.parsing.syntax import Array

_INDENT = 2
_PIECE = re.compile(r"#[^\n]*|\n|[^#\n]+")
_BLOCKS = ("_CONDITIONAL", "_TEST")
_CLOSERS = frozenset({"CLOSE", "CLOSE_BRACKET", "CLOSE_BRACE", "CLOSE_REGIONS"})
_TIGHT_BEFORE = _CLOSERS | {"COLON", "COMMA", "PERCENT", "BANG"}
_SPACED = frozenset({"EQUALS", "COMPARE", "_PLUS_OR_MINUS", "_WITH", "_AS"})
_WITH_OPTIONS = ("PREDICATE", "LEARNING", "SUMMARY")


class _Line(Struct):
    code: str = ""
    comment: str = ""
    is_set_off: bool = False  # whether it starts or follows a conditional or a test
    is_blank: bool = False


def formatted(text: str, name: str = "<text>") -> str:
    """The text laid out, with its own line endings. One with a syntax error raises a ModelError."""
    report = Report(Sources())
    source = report.sources.add(name, text)
    parse_file(source, report)
    report.raise_errors()
    lexemes, layout = list(lexemes_of(source)), _Layout()
    for lexeme in lexemes:
        layout.add(lexeme)
    layout.add_gap(source.text[lexemes[-1].end if lexemes else 0 :])
    result = "".join(f"{line}\n" for line in _rendered(layout.lines))
    if _tokens(lexemes_of(Source(name, result, 0))) != _tokens(lexemes):
        raise DataError(f"{name} is left as it is, since laying it out would change how it is read")
    return result.replace("\n", "\r\n") if "\r\n" in text else result


def _tokens(lexemes: Iterable[Lexeme]) -> list[object]:
    return [
        (token.type, token.values.tolist() if isinstance(token, Array) else token.text * (not _is_keyword(token.type)))
        for token in (lexeme.token for lexeme in lexemes)
    ]


def _is_keyword(kind: str) -> bool:
    return kind in DECLARATION_TYPES or kind in CLAUSE_TYPES


class _Layout:
    """`_margins` has the column at which a line goes on: that of the clause, and then one for each open bracket."""

    def __init__(self) -> None:
        self.lines = [_Line()]
        self._margins = [0]
        self._declaration = ""
        self._has_value = False  # whether the last pattern had one

    def add(self, lexeme: Lexeme) -> None:
        kind, previous = lexeme.token.type, lexeme.previous
        self.add_gap(lexeme.gap)
        del self._margins[1 + len(lexeme.brackets) :]
        if lexeme.brackets and previous is lexeme.brackets[-1] and not self.lines[-1].code:
            self._margins[-1] = self._margins[-2] + _INDENT  # nothing followed the bracket, to line up with
        if _is_keyword(kind):
            self._begin(kind)
        elif _is_keyword(previous.type) and not self.lines[-1].code:
            self._margins = [_INDENT * (1 + (previous.type in CLAUSE_TYPES))]
        if kind in _CLOSERS and len(self._margins) > 1:
            self._margins.pop()
        self._write_token(lexeme)
        column = cell_len(self.lines[-1].code)
        if _is_keyword(kind) or (kind == "COLON" and not lexeme.brackets):
            self._margins = [2 * _INDENT if lexeme.clause == "FUNCTION" else _INDENT if kind in _BLOCKS else column + 1]
        if kind not in _CLOSERS:
            self._margins.append(column)  # which the next token drops, unless this has opened a bracket
        self._has_value = kind in _SPACED or (self._has_value and not (lexeme.starts_pattern or _is_keyword(kind)))

    def _begin(self, kind: str) -> None:
        if self.lines[-1].code:
            self.lines.append(_Line())
        self._margins = [_INDENT * (kind in CLAUSE_TYPES)]
        if kind in DECLARATION_TYPES:
            self.lines[-1].is_set_off = kind in _BLOCKS or self._declaration in _BLOCKS
            self._declaration = kind

    def add_gap(self, gap: str) -> None:
        for piece in _PIECE.findall(gap):
            if not self._add_break(piece) and "," in piece:
                self._write("," * piece.count(","), "")

    def _add_break(self, piece: str) -> bool:
        if piece == "\n":
            self.lines[-1].is_blank = not (self.lines[-1].code or self.lines[-1].comment)
            self.lines.append(_Line())
        elif piece[0] == "#":
            self.lines[-1].comment = piece.rstrip()
        return piece[0] in "#\n"

    def _write_token(self, lexeme: Lexeme) -> None:
        """A list of numbers is one token, as are a name and its bracket, so a token too can hold comments."""
        kind, space = lexeme.token.type, self._space_before(lexeme)
        for piece in [lexeme.spelling] if kind == "STRING" else _PIECE.findall(lexeme.spelling):
            if self._add_break(piece) or not (words := piece.split()):
                continue
            if kind == "ARRAY":
                self._write_numbers(piece.strip(), space)
            elif _is_keyword(kind):
                self._write("".join(words).upper() if kind in DECLARATION_TYPES else "".join(words).title(), space)
            else:
                self._write(piece if kind == "STRING" else (" " * (kind[0] == "_")).join(words), space)

    def _write_numbers(self, text: str, space: str) -> None:
        """Their spacing is kept, since it often lines up columns."""
        if text[0] == "]" and not self.lines[-1].code:
            self.lines[-1].code = " " * self._margins[-2]
        self._write(text, space)
        start = cell_len(self.lines[-1].code) - len(text)
        for found in re.finditer(r"[\[\]]", text):
            if found[0] == "]":
                self._margins.pop()
            else:
                self._margins.append(start + found.end() if text[found.end() :] else self._margins[-1] + _INDENT)

    def _write(self, text: str, space: str) -> None:
        line = self.lines[-1]
        line.code = (line.code + space * bool(line.code.strip()) or " " * self._margins[-1]) + text

    def _space_before(self, lexeme: Lexeme) -> str:
        kind, previous, brackets = lexeme.token.type, lexeme.previous, lexeme.brackets
        if kind in _TIGHT_BEFORE or (brackets and previous is brackets[-1] and "," not in lexeme.gap):
            return ""
        if lexeme.starts_pattern:
            return "  " if self._has_value and not _is_keyword(previous.type) else " "
        if "," in lexeme.gap or previous.type == "COMMA":
            return "" if lexeme.clause == "FUNCTION" and brackets and brackets[-1].type == "OPEN" else " "
        if previous.type in ("COLON", "NOT", "FUNCTION"):
            return " " * (previous.type == "COLON" and not brackets)
        if "EQUALS" in (kind, previous.type) and lexeme.clause in _WITH_OPTIONS:
            return ""
        if not brackets and previous.type in _CLOSERS and kind not in _SPACED and lexeme.clause == "FUNCTION":
            return " " * min(len(lexeme.gap), 2)  # two spaces often part a function's entries
        if not brackets and previous.type in _CLOSERS and lexeme.clause == "PREDICATE":
            return " "
        return " " * bool(lexeme.gap or kind in _SPACED or previous.type in _SPACED or _is_keyword(previous.type))


def _rendered(lines: Sequence[_Line]) -> Iterator[str]:
    """A comment is indented as the code that follows it. Blocks are set off, with the comments that lead up to them."""
    texts: list[str] = []
    indent, is_set_off = "", False
    for line, text in zip(reversed(lines), reversed(list(_with_comments(lines))), strict=True):
        if is_set_off and line.code:
            texts.append("")
        if line.code:
            indent = line.code[: -len(line.code.lstrip())]
        is_set_off = line.is_set_off or (is_set_off and not (line.code or line.is_blank))
        texts.append(indent + text if text and not line.code else text)
    for is_text, run in groupby("\n".join(reversed(texts)).strip("\n").split("\n"), bool):
        yield from run if is_text else [""] * any(texts)


def _with_comments(lines: Sequence[_Line]) -> Iterator[str]:
    """The comments at the ends of neighbouring lines are lined up."""
    groups: list[list[_Line]] = []
    for before, line in zip([_Line(), *lines], lines, strict=False):
        joins = all((before.code, before.comment, line.code, line.comment, not line.is_set_off))
        groups[-1].append(line) if joins else groups.append([line])
    for group in groups:
        width = max(cell_len(line.code) for line in group)
        for line in group:
            yield line.code + " " * (width - cell_len(line.code) + 2) * bool(line.code and line.comment) + line.comment
