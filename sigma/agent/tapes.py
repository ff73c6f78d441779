"""The quick way from a keyword and its value to the tape: most have been seen before, and the rest fit a template."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.agent import arrays
from sigma.agent.encoding import NeedsNodes, encode
from sigma.agent.percepts import MAX_WEIGHT, Item, Reader
from sigma.agent.results import unknown_predicate
from sigma.agent.vocabulary import Vocabulary
from sigma.piecewise import STATE, Piecewise, Reals, Region, Symbols
from sigma.piecewise.domains import BOOLEAN
from sigma.plan.functions import learns_a_histogram
from sigma.plan.program import Program
from sigma.plan.stores import RowStore, SignalStore, Store

# Values remembered for one keyword.
MOST_REMEMBERED = 2**18
# Rows of one predicate that each remember their own.
MOST_ROWS = 1024
# The cells of an array that is written through a template.
MOST_TEMPLATE_CELLS = 2**20

_WEIGHT = struct.Struct("d")


class NeedsCare(Exception):
    """A percept changes a type or the plan, so it cannot be written by itself."""


def split_key(key: object, program: Program) -> tuple[Store, list[str]]:
    """The predicate that a keyword names, and the labels after its dots: `Bit.x` is row x of Bit."""
    name, dot, rest = str(key).partition(".")
    if name not in program.stores:
        raise unknown_predicate(name, program.stores)
    store = program.stores[name]
    rows = sum(not argument.unique and argument.domain.name != STATE.name for argument in store.predicate.arguments)
    return store, rest.split(".", max(rows, 1) - 1) if dot else []


def histogram_types(program: Program) -> set[str]:
    functions = [store.function for store in program.functions.values()]
    return {f.table.domains[axis].name for f in functions for axis in f.children if learns_a_histogram(f, axis)}


class ValueTapes(dict[Any, bytes]):
    """The records for the values of one keyword."""

    def __init__(self, store: Store, row: Sequence[Any], program: Program, vocabulary: Vocabulary) -> None:
        self.store, self.row, self.program = store, row, program
        self.vocabulary, self.reader = vocabulary, Reader(self.store.predicate, vocabulary)
        self.rest = self.reader.arguments[len(self.row) :]
        self.cuts_histograms = any(domain.name in histogram_types(program) for domain in self.store.domains)
        # Several keywords may make up one row, which must then be written as a whole.
        self.shares_rows = isinstance(self.store, RowStore) and len(self.rest) < len(self.store.columns.positions)
        self.shares_rows &= bool(self.store.predicate.closed or getattr(self.store, "reals", ()))
        # True and 1 are one key, but may be two symbols.
        self._any_key = not any(isinstance(a.domain, Symbols) and a.domain != BOOLEAN for a in self.rest)
        self._rows: dict[Any, ValueTapes] = {}
        self._number: tuple[bytes, bytes, float, float] | None = None
        self._template: NDArray[np.int64] | None = None

    def __missing__(self, value: Any) -> bytes:
        if self._number and isinstance(value, float):
            before, after, low, high = self._number
            if low <= value < high:
                return before + _WEIGHT.pack(value) + after
        encoded = self.encode(value)
        if isinstance(value, float):
            self._number = self._number or self.number_template()
        elif len(self) < MOST_REMEMBERED and (
            isinstance(value, str | None) or (self._any_key and isinstance(value, int | np.integer))
        ):
            self[value] = encoded
        return encoded

    def any(self, value: Any) -> bytes:
        try:
            return self[value]
        except TypeError:
            return self.unhashable(value)

    def unhashable(self, value: Any) -> bytes:
        """A list or a mapping over a few rows is written a row at a time, so that each row's values are remembered."""
        if type(value) in (dict, list) and self._row_labels is not None:
            labels = self._row_labels
            if type(value) is dict and all(type(label) in (str, int) and label in labels for label in value):
                return b"".join([self._row(label).any(inner) for label, inner in value.items()])
            if type(value) is list and len(value) == len(labels) and self.store.predicate.kind != "fact":
                return b"".join([self._row(label).any(inner) for label, inner in zip(labels, value, strict=True)])
        given = self.store, self.reader, self.row, value
        return arrays.tuples(*given) or arrays.values(*given) or self.encode(value)

    @cached_property
    def _row_labels(self) -> dict[Any, None] | None:
        first = self.rest[0] if self.rest else None
        if first is None or first.unique or self.store.growing or not 0 < self.reader.size(len(self.row)) <= MOST_ROWS:
            return None
        return dict.fromkeys(self.reader.labels(len(self.row)))

    def _row(self, label: Any) -> ValueTapes:
        if label not in self._rows:
            self._rows[label] = ValueTapes(self.store, [*self.row, label], self.program, self.vocabulary)
        return self._rows[label]

    def encode(self, value: Any) -> bytes:
        if isinstance(value, Piecewise) and value.kind == "signal":
            value = value.to_numpy()
        template = self.array_template() if type(value) is np.ndarray and value.dtype.kind == "f" else None
        if template is not None and value.shape == template.shape[:-1] and self.are_weights(value):
            words = template.copy()
            words.view(np.float64)[..., 3] = value
            return words.tobytes()
        try:
            items = self.reader.items(value, self.row)
            if self.shares_rows or self.cuts_histograms or any(lexicon.fresh for lexicon in self.vocabulary.values()):
                raise NeedsCare
            return encode(self.store, items)
        except NeedsNodes:
            raise NeedsCare from None
        finally:
            self.vocabulary.forget_fresh()

    def are_weights(self, values: NDArray[np.float64]) -> bool:
        kind = self.store.predicate.kind
        if kind == "signal":
            return math.isfinite(values.sum())
        return bool(
            values.min(initial=0) >= 0 and float(values.max(initial=0)) <= (1 if kind == "fact" else MAX_WEIGHT)
        )

    def _row_place(self) -> tuple[Any, ...]:
        return self.reader.place_of(self.row)

    def array_template(self) -> NDArray[np.int64] | None:
        """A record for each cell that is left to give, lacking only its weight."""
        if self._template is None and self.store.size <= MOST_TEMPLATE_CELLS:
            self._template = arrays.template(self.store, self.reader, self.row)
        return self._template

    def number_template(self) -> tuple[bytes, bytes, float, float] | None:
        """The bytes before and after a signal's value or a real's position, and the range that it must lie in."""
        if self.store.growing or self.cuts_histograms:
            return None
        if isinstance(self.store, SignalStore) and not self.rest:
            probe, low, high = 1 / math.pi, -sys.float_info.max, math.inf
            item = Item(self.reader.whole_place(self._row_place()), probe)
        elif len(self.rest) == 1 and isinstance(domain := self.rest[0].domain, Reals) and not self.shares_rows:
            probe, low, high = domain.low + (domain.high - domain.low) / math.pi, domain.low, domain.high
            item = Item(self.reader.whole_place((*self._row_place(), Region((probe,)))), 1.0)
        else:
            return None
        before, after = encode(self.store, [item]).split(_WEIGHT.pack(probe), 1)
        return before, after, low, high


class Tapes(dict[str, ValueTapes]):
    def __init__(self, program: Program, vocabulary: Vocabulary) -> None:
        self.program, self.vocabulary = program, vocabulary

    def __missing__(self, key: str) -> ValueTapes:
        self[key] = ValueTapes(*split_key(key, self.program), self.program, self.vocabulary)
        return self[key]

    @staticmethod
    def of(program: Program, vocabulary: Vocabulary) -> Tapes:
        """Agents share them, unless their symbols can differ."""
        if vocabulary:
            return Tapes(program, vocabulary)
        if "tapes" not in program.shared:
            program.shared["tapes"] = Tapes(program, vocabulary)
        return program.shared["tapes"]
