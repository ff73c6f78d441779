"""The Bayesian Interchange Format (BIF)."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from lark import Lark, Token, Transformer, Tree, UnexpectedInput, UnexpectedToken

from sigma.errors import DataError, did_you_mean
from sigma.interop.networks.files import decode
from sigma.interop.networks.network import Array, Network, sums_to_one

# How far from 1 a row written with two decimals may plausibly sum.
ROUNDED = 0.02

TERMINALS = {
    "WORD": "a name",
    "QUOTED": "a name",
    "COUNT": "the number of states",
    "NUMBERS": "numbers",
    "_PROPERTY": "property",
    "$END": "the end of the file",
}


class _Lists(Transformer):
    names = list


@cache
def _parser() -> Lark:
    grammar = files("sigma.grammars").joinpath("bif.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", transformer=_Lists())


def read_bif(content: bytes, file: str) -> Network:
    network, text = Network(file), decode(content, file)
    try:
        blocks: list[Any] = _parser().parse(text).children
    except UnexpectedInput as error:
        raise _syntax_error(network, text, error) from None
    for block in blocks:
        if block.data == "variable":
            _declare(network, *block.children)
    for block in blocks:
        if block.data == "probability":
            _add_table(network, *block.children)
    network.check_bayesian()
    return network


def _syntax_error(network: Network, text: str, error: UnexpectedInput) -> DataError:
    if text.lstrip().startswith("<"):
        return network.error(1, "this is XML, not BIF; if it is XMLBIF, end its name in .xmlbif")
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    found = TERMINALS["$END"] if ended else repr(text[error.pos_in_stream :][:30].split("\n")[0])
    names = error.accepts if isinstance(error, UnexpectedToken) else getattr(error, "allowed", ())
    expected = {TERMINALS.get(name) or repr(_parser().get_terminal(name).pattern.value) for name in names}
    return network.error(error.line, f"expected {' or '.join(sorted(expected))}, but found {found}")


def _name(token: Token) -> str:
    return token[1:-1] if token.type == "QUOTED" else str(token)


def _line(token: Token) -> int:
    return token.line or 1


def _declare(network: Network, name: Token, count: Token, states: list[Token]) -> None:
    listed = [_name(state) for state in states]
    if len(listed) != int(count):
        problem = f"{_name(name)!r} should have {count} states, but lists {len(listed)}"
        raise network.error(_line(count), problem + "; quote any state that holds a space or a comma")
    network.declare(_name(name), listed, _line(name))


def _add_table(network: Network, child: Token, parents: list[Token], *entries: Tree) -> None:
    scope = [*map(_name, parents), _name(child)]
    table = _Table(network, scope, _line(child))
    add: dict[str, Callable[..., None]] = {"row": table.add_row, "table": table.add_flat, "default": table.add_default}
    for entry in entries:
        add[entry.data](*entry.children)
    network.add_conditional(scope, table.finish(), _line(child))


class _Table:
    """One `probability` block. It keeps the line that gave each row, or 0 until one has."""

    def __init__(self, network: Network, scope: Sequence[str], line: int) -> None:
        self.network, self.scope, self.line = network, scope, line
        self.values = np.zeros(network.reserve(scope, line))
        self.row_lines = np.zeros(self.values.shape[:-1], dtype=np.int32)
        self.indices = [{state: i for i, state in enumerate(network.states[parent])} for parent in scope[:-1]]
        self.default: Array | None = None

    def numbers(self, runs: Sequence[Token], count: int) -> Array:
        return self.network.numbers(" ".join(runs).replace(",", " ").split(), count, _line(runs[0]))

    def add_row(self, labels: list[Token], *runs: Token) -> None:
        line = _line(runs[0])
        if len(labels) != len(self.indices):
            counts = f"{len(labels)} states, but {self.scope[-1]!r} has {len(self.indices)} parents"
            raise self.network.error(line, f"this row names {counts}")
        row = tuple(self.index(axis, label) for axis, label in enumerate(labels))
        if self.row_lines[row]:
            raise self.network.error(line, f"this row repeats the one on line {self.row_lines[row]}")
        self.values[row], self.row_lines[row] = self.numbers(runs, self.values.shape[-1]), line

    def index(self, axis: int, label: Token) -> int:
        state, known = _name(label), self.indices[axis]
        if state not in known:
            hint = did_you_mean(repr(state), map(repr, known))
            raise self.network.error(_line(label), f"{self.scope[axis]!r} has no state {state!r}{hint}")
        return known[state]

    def add_flat(self, *runs: Token) -> None:
        """In a flat table the child varies slowest, and the last parent fastest."""
        line, shape = _line(runs[0]), self.values.shape
        if self.row_lines.any():
            raise self.network.error(line, f"this table repeats a row given on line {self.row_lines.max()}")
        flat = self.numbers(runs, math.prod(shape))
        self.values = flat.reshape(shape[-1], -1).T.reshape(shape)
        self.row_lines[...] = line
        if not sums_to_one(self.values, ROUNDED) and sums_to_one(flat.reshape(shape), ROUNDED):
            order = f"a flat table lists all the entries for the first state of {self.scope[-1]!r} first"
            raise self.network.error(line, f"{order}, but this one seems to go row by row; label its rows")

    def add_default(self, *runs: Token) -> None:
        if self.default is not None:
            raise self.network.error(_line(runs[0]), "this table already has a default row")
        self.default = self.numbers(runs, self.values.shape[-1])

    def finish(self) -> Array:
        missing = self.row_lines == 0
        if self.default is not None:
            self.values[missing] = self.default
        elif missing.any():
            given = self.network.given(self.scope, missing)
            raise self.network.error(self.line, f"the row for {self.scope[-1]!r}{given} is missing")
        return self.values
