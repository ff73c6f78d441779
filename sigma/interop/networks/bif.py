"""The Bayesian Interchange Format (BIF)."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from lark import Lark, Token, Transformer, Tree, UnexpectedInput, UnexpectedToken

from sigma.errors import DataError, did_you_mean
from sigma.interop.networks.files import decode
from sigma.interop.networks.network import ROUNDED, SPELLING, Array, Network, sums_to_one
from sigma.interop.networks.xmlbif import read_xmlbif
from sigma.language.parsing.tables import lalr_parser

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_SPELLING = re.compile(rf'\bvariable ([\w.-]++) \{{[^{{}}]*+\{{[^{{}}]*+\}};\s*+property {SPELLING} = "([^"]*+)"')

TERMINALS = {
    "WORD": "a name",
    "QUOTED": "a name",
    "COUNT": "the number of states",
    "NUMBERS": "numbers",
    "_PROPERTY": "property",
    "$END": "the end of the file",
}


class _Lists(Transformer):
    names = some_names = list


@cache
def bif_parser() -> Lark:
    return lalr_parser("bif.lark", _Lists())


def read_bif(content: bytes, file: str) -> Network:
    network, text = Network(file), decode(content, file)
    if text.lstrip().startswith("<"):  # Weka gives this suffix to XMLBIF
        return read_xmlbif(content, file)
    try:
        blocks: list[Any] = bif_parser().parse(text).children
    except UnexpectedInput as error:
        raise _syntax_error(network, text, error) from None
    for block in blocks:
        if block.data == "variable":
            _declare(network, text, *block.children)
    for block in blocks:
        if block.data == "probability":
            _add_table(network, text, *block.children)
    network.check_bayesian()
    network.spellings = dict(_SPELLING.findall(text))
    return network


def _syntax_error(network: Network, text: str, error: UnexpectedInput) -> DataError:
    ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    found = TERMINALS["$END"] if ended else repr(text[error.pos_in_stream :][:30].split("\n")[0])
    names = error.accepts if isinstance(error, UnexpectedToken) else getattr(error, "allowed", ())
    expected = {TERMINALS.get(name) or repr(bif_parser().get_terminal(name).pattern.value) for name in names}
    return network.error(error.line, f"expected {' or '.join(sorted(expected))}, but found {found}")


def _line(token: Token) -> int:
    return token.line or 1


def _readings(words: Sequence[Token], text: str) -> Iterator[list[str]]:
    """The ways to take a list of words as names: one each, parted by commas, or parted by a comma and a space.

    JavaBayes parts names by spaces alone, while pgmpy and bnlearn write names with spaces and commas unquoted.
    """
    spelt = [word[1:-1] if word.type == "QUOTED" else str(word) for word in words]
    yield spelt
    gaps = [_COMMENT.sub("", text[last.end_pos : word.start_pos]) for last, word in pairwise(words)]
    for parting in (",", r",\s"):
        names = spelt[:1]
        for gap, word in zip(gaps, spelt[1:], strict=True):
            if re.search(parting, gap) or "\n" in gap:
                names.append(word)
            else:
                names[-1] += gap + word
        yield names


def _names(words: Sequence[Token], text: str, fits: Callable[[list[str]], bool]) -> list[str]:
    """The first reading that fits or, for the error to quote, the likeliest."""
    tried = []
    for names in _readings(words, text):
        if fits(names):
            return names
        tried.append(names)
    return tried[1] if len(tried[1]) > 1 else tried[0]


def _declare(network: Network, text: str, words: list[Token], count: Token, states: list[Token]) -> None:
    name = " ".join(_names(words, text, lambda names: len(names) == 1))
    listed = _names(states, text, lambda names: len(names) == int(count))
    if len(listed) != int(count):
        problem = f"{name!r} should have {count} states, but lists {len(listed)}"
        raise network.error(_line(count), problem + "; quote any state that holds a comma")
    network.declare(name, listed, _line(words[0]))


def _add_table(network: Network, text: str, head: list[Token], given: list[Token] | None, *entries: Tree) -> None:
    def variables(words: list[Token]) -> list[str]:
        known = [names for names in _readings(words, text) if all(name in network.states for name in names)]
        return min(known, key=len) if known else _names(words, text, lambda _: False)

    child, *parents = *variables(head), *variables(given or [])
    table = _Table(network, text, [*parents, child], _line(head[0]))
    add: dict[str, Callable[..., None]] = {"row": table.add_row, "table": table.add_flat, "default": table.add_default}
    for entry in entries:
        add[entry.data](*entry.children)
    network.add_conditional(table.scope, table.finish(), table.line, table.row_lines)


class _Table:
    """One `probability` block. It keeps the line that gave each row, or 0 until one has."""

    def __init__(self, network: Network, text: str, scope: Sequence[str], line: int) -> None:
        self.network, self.text, self.scope, self.line = network, text, scope, line
        self.values = np.zeros(network.reserve(scope, line))
        self.row_lines = np.zeros(self.values.shape[:-1], dtype=np.int32)
        self.indices = [{state: i for i, state in enumerate(network.states[parent])} for parent in scope[:-1]]
        self.default: Array | None = None

    def numbers(self, runs: Sequence[Token], count: int) -> Array:
        return self.network.numbers(" ".join(runs).replace(",", " ").split(), count, _line(runs[0]))

    def add_row(self, words: list[Token], *runs: Token) -> None:
        line, labels = _line(runs[0]), _names(words, self.text, lambda names: len(names) == len(self.indices))
        if len(labels) != len(self.indices):
            counts = f"{len(labels)} states, but {self.scope[-1]!r} has {len(self.indices)} parents"
            raise self.network.error(line, f"this row names {counts}")
        row = tuple(self.index(axis, label, _line(words[0])) for axis, label in enumerate(labels))
        if self.row_lines[row]:
            raise self.network.error(line, f"this row repeats the one on line {self.row_lines[row]}")
        self.values[row], self.row_lines[row] = self.numbers(runs, self.values.shape[-1]), line

    def index(self, axis: int, state: str, line: int) -> int:
        known = self.indices[axis]
        if state not in known:
            hint = did_you_mean(repr(state), map(repr, known))
            raise self.network.error(line, f"{self.scope[axis]!r} has no state {state!r}{hint}")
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
