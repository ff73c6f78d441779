"""A model as written, before any name is looked up. Each `at` is an offset into the model's `Sources`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import astuple
from numpy.typing import NDArray


class Token(Struct):
    """`type` is a terminal of the grammar. The text of a name is normalised, and that of a string unquoted."""

    type: str
    text: str
    at: int


class Array(Token):
    """A nested list of plain numbers."""

    values: NDArray[np.float64]


class Operation(Struct):
    """An operator, or a call of a function, with the `depth` of the operations that it stacks up."""

    operator: str
    operands: list[Value]
    at: int
    depth: int


Value = Token | Operation


class Span(Struct):
    """`low..high`, or `[low, high)` if it is `half_open`."""

    low: Value
    high: Value
    half_open: bool
    at: int

    @property
    def open_ended(self) -> bool:
        return isinstance(self.high, Token) and self.high.type == "ALL"


class Set(Struct):
    members: list[Value | Span]
    at: int


Region = Value | Span | Set


class Entry(Struct):
    value: Value
    regions: list[Region]


class Entries(Struct):
    entries: list[Entry]
    at: int


class Normal(Struct):
    mean: Value
    deviation: Value
    regions: list[Region] | None
    at: int


class Normals(Struct):
    normals: list[Normal]
    at: int


class Nested(Struct):
    items: list[Nested | Value]
    at: int


class Filtered(Struct):
    variable: Token
    body: Entries | Nested
    at: int


class Pattern(Struct):
    predicate: Token
    bindings: list[tuple[Token, Region | Filtered]]
    negated: bool
    value: Value | None
    at: int


class Option(Struct):
    """If it is given a `table`, its value only marks the place. Under `Learning:`, `end` is where its text ends."""

    name: Token
    value: Value | None
    table: Entries | Nested | Array | None = None
    end: int = 0
    called: bool = False  # its value is in brackets, as in `lookahead(5)`
    settings: list[Option] = field(default_factory=list)  # as in `declarative(decay=.5)`


class Function(Struct):
    """The body of a shared function is the TITLE of the conditional that it is the same as."""

    variables: list[Token]
    body: Entries | Nested | Normals | Value
    at: int
    # Where the body is written, so that a learned one can take its place.
    start: int
    end: int = 0

    @property
    def same_as(self) -> Token | None:
        return self.body if isinstance(self.body, Token) and self.body.type == "TITLE" else None


class Reading(Struct):
    """`Pattern`, or `mean Pattern`."""

    pattern: Pattern
    mean: bool


class FunctionReading(Struct):
    conditional: Token
    regions: list[Region]


class Expectation(Struct):
    reading: Reading | FunctionReading
    comparison: Token
    value: Value
    tolerance: Value | None


class Perceive(Struct):
    patterns: list[Pattern]


class Run(Struct):
    cycles: Value
    fails_naming: Token | None
    at: int


class Declaration(Struct, kw_only=True):
    """It is written from `at` to `end`, after comments and blank lines that begin at `lead`."""

    lead: int = 0
    at: int = 0
    end: int = 0


class Named(Declaration):
    name: Token


class Type(Named):
    values: Set | Span | Token  # the token is the word `real`
    default: Token | None = None


class Parameter(Named):
    value: Value
    default: Token | None = None


class Import(Declaration):
    path: Token
    name: Token | None
    bindings: list[tuple[Token, Region]]


class Argument(Struct):
    name: Token
    type: Token
    mark: Token | None


class Predicate(Named):
    arguments: list[Argument]
    options: list[Option]


class Evidence(Declaration):
    patterns: list[Pattern]


class Conditional(Named):
    conditions: list[Pattern] = field(default_factory=list)
    condacts: list[Pattern] = field(default_factory=list)
    actions: list[Pattern] = field(default_factory=list)
    where: list[Operation] = field(default_factory=list)
    learning: list[Option] = field(default_factory=list)
    summary: list[Option] = field(default_factory=list)
    function: Function | None = None


class Test(Named):
    clauses: list[Perceive | Run | Expectation]


class Show(Declaration):
    names: list[Token]


class Unreadable(Declaration):
    """A declaration with a syntax error. What it meant to declare is not also reported as unknown."""

    names: frozenset[str]


def words_in(node: Any) -> Iterator[Token]:
    """The names that are written in an expression, or in any other node or list of nodes."""
    if isinstance(node, Token):
        if node.type == "NAME":
            yield node
    elif isinstance(node, Operation):
        yield from words_in(node.operands)
    elif isinstance(node, list | tuple):
        for part in node:
            yield from words_in(part)
    elif isinstance(node, Struct):
        yield from words_in(astuple(node))
