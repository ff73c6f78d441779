"""The quick way from a keyword and its value to input records: most have been seen, and the rest fit a template."""

from __future__ import annotations

import math
import struct
import sys
from bisect import bisect_left
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cached_property
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.program import Program
from sigma.compiler.storage.functions import learns_a_histogram
from sigma.compiler.storage.stores import RowStore, SignalStore, Store
from sigma.errors import DataError
from sigma.piecewise import STATE, Piecewise, Reals, Region, Symbols
from sigma.piecewise.domains import BOOLEAN
from sigma.runtime.percepts import arrays, blocks, listings
from sigma.runtime.percepts.encoding import (
    NeedsCare,
    NeedsRoom,
    adds_to_row,
    cell_records,
    encode,
    is_cellwise,
    takes_listings,
    takes_runs,
)
from sigma.runtime.percepts.reading import MAX_WEIGHT, Item, Reader
from sigma.runtime.percepts.sequences import SequenceWriter, takes_sequences
from sigma.runtime.results.beliefs import unknown_predicate
from sigma.runtime.vocabulary import Vocabulary
from sigma.text import split_name

# Values remembered for one keyword.
MOST_REMEMBERED = 2**18
# Rows of one predicate that each remember their own: along one argument, and along several.
MOST_ROWS, MOST_NESTED_ROWS = 1024, 2**14
# The cells of an array that is written through a template.
MOST_TEMPLATE_CELLS = 2**20
# Up to this many cells are quicker to look up one by one than to write as an array.
FEW_CELLS = 64
# What a value that cannot be a key raises: a list the first, and a NumPy timedelta with no unit the second.
UNHASHABLE = (TypeError, ValueError)

_PLAIN_LABELS = frozenset({int, str})
_WEIGHT = struct.Struct("d")


def split_key(key: object, program: Program) -> tuple[Store, list[str]]:
    """The predicate that a keyword names, and the labels after its dots: `Bit.x` is row x of Bit."""
    name, dot, rest = split_name(str(key), program.stores)
    if name not in program.stores:
        raise unknown_predicate(name, program.stores)
    store = program.stores[name]
    rows = sum(not argument.unique and argument.domain.name != STATE.name for argument in store.predicate.arguments)
    return store, rest.split(".", max(rows + store.predicate.gaussian, 1) - 1) if dot else []


def has_part_among(key: str, sorted_keys: Sequence[str]) -> bool:
    """Whether another keyword names some of the same rows, as `Bit.x` does of `Bit`."""
    at = bisect_left(sorted_keys, start := f"{key}.")
    return at < len(sorted_keys) and sorted_keys[at].startswith(start)


def histogram_types(program: Program) -> set[str]:
    if "histograms" not in program.shared:
        functions = [store.function for store in program.functions.values()]
        program.shared["histograms"] = {
            f.table.domains[axis].name for f in functions for axis in f.children if learns_a_histogram(f, axis)
        }
    return program.shared["histograms"]


def _as_array(value: Any) -> Any:
    """A list of floats as an array, and anything else as it is."""
    floats = type(value) is list and value and type(value[0]) is float and set(map(type, value)) == {float}
    return np.array(value) if floats else value


class KeywordEncoder:
    """The records for the values of one keyword. `known` has those of the values that it remembers."""

    def __init__(self, store: Store, row: Sequence[Any], program: Program, vocabulary: Vocabulary) -> None:
        self.store, self.row, self.program = store, row, program
        marks_missing = isinstance(store, SignalStore) and store.uses.feeds_objective
        self.vocabulary, self.reader = vocabulary, Reader(store.predicate, vocabulary, marks_missing)
        self.rest = self.reader.arguments[len(self.row) :]
        self.cuts_histograms = any(domain.name in histogram_types(program) for domain in self.store.domains)
        by_rows = not is_cellwise(store)
        in_part = isinstance(store, RowStore) and len(self.rest) < len(store.columns.positions)
        # Several keywords, or one and what is stored, may make up a row, which must then be written as a whole.
        self.shares_rows = (by_rows and in_part) or adds_to_row(store)
        # If so, a keyword for one of those rows cannot be written apart from this one.
        self.writes_whole_rows = by_rows and any(not argument.unique for argument in self.rest)
        # True and 1 are one key, but may be two symbols.
        self._any_key = not any(isinstance(a.domain, Symbols) and a.domain != BOOLEAN for a in self.rest)
        is_fixed = store.predicate.kind == "fact" and is_cellwise(store) and not (store.growing or store.ends or row)
        self._arity = len(self.rest) if is_fixed and self.rest else None
        self.known: dict[Any, bytes] = {}
        self._rows: dict[Any, KeywordEncoder] = {}
        self._number: tuple[bytes, bytes, float, float] | None = None
        self._template: NDArray[np.int64] | None = None
        self.sequences = SequenceWriter(store, self.reader) if takes_sequences(store, self.reader) and not row else None

    def items(self, value: Any) -> list[Item]:
        """The cells that a value gives, as one block if they are many."""
        with suppress(DataError):
            if item := self._as_listing(value) or self._as_block(value):
                return [item]
        return self.reader.items(value, self.row)

    def _as_listing(self, value: Any) -> Item | None:
        if not (length_hint(value) > FEW_CELLS and self.rest and takes_listings(self.store)):
            return None
        if not (columns := listings.columns_of(self.reader, len(self.row), value)):
            return None
        labels, given = columns[: len(self.rest)], columns[len(self.rest) :]
        weights = listings.as_numbers(given[0], {bool, int, float, np.float64}) if given else np.ones(len(labels[0]))
        if type(weights) is not np.ndarray or not self._are_weights(weights):
            return None
        return listings.of_columns(self.reader, self.row, labels, weights)

    def _as_block(self, value: Any) -> Item | None:
        store, kind = self.store, self.store.predicate.kind
        if type(value) not in (list, np.ndarray) or not (is_cellwise(store) and self.rest):
            return None
        if kind == "distribution" and (item := blocks.of_labels(self.reader, self.row, value)):
            return item
        weights = listings.as_numbers(value, {int, float}) if kind == "signal" else _as_array(value)
        if type(weights) is not np.ndarray or weights.dtype.kind not in ("bf" if kind == "fact" else "biuf"):
            return None
        return blocks.of_weights(self.reader, self.row, weights) if self._are_weights(weights) else None

    def write(self, value: Any) -> bytes:
        if self.sequences is not None and type(value) is list and (records := self.sequences.of_symbols(value)):
            return records
        if self._number and isinstance(value, float):
            before, after, low, high = self._number
            if low <= value < high:
                return before + _WEIGHT.pack(value) + after
        if type(value) is dict:
            return self._by_label(value) or (self._encode if self.sequences is None else self._collection)(value)
        try:
            known = self.known.get(value)
        except UNHASHABLE:
            return self._collection(value)
        if known is None:
            known = self._tuple(value) or self._encode(value)
            if isinstance(value, float):
                self._number = self._number or self.number_template()
            self._remember(value, known)
        return known

    def _tuple(self, value: Any) -> bytes | None:
        """One tuple of a fact over fixed types."""
        if type(value) is not tuple or len(value) != self._arity or not _PLAIN_LABELS.issuperset(map(type, value)):
            return None
        with suppress(DataError):
            return cell_records(self.store, Item(self.reader.whole_place(self.reader.place_of(value)), 1.0))
        return None

    def label(self, label: Any) -> bytes:
        """The records for a cell of a table, whose new symbols have been given room, but may never be kept."""
        if not isinstance(label, str) or (records := self.known.get(label)) is None:
            records = encode(self.store, self.reader.items(label, self.row))
            if not self.store.growing:
                self._remember(label, records)
        return records

    def symbols_met(self) -> Container[Any]:
        """Values that are sure to bring no new symbol."""
        growing = [argument for argument in self.reader.arguments if argument.domain.name in self.vocabulary]
        return self.vocabulary[growing[0].domain.name].indices if len(growing) == 1 and growing == self.rest else ()

    def _remember(self, value: Any, records: bytes) -> None:
        if len(self.known) < MOST_REMEMBERED and self._is_memorable(value):
            self.known[value] = records

    def _is_memorable(self, value: Any) -> bool:
        if type(value) is tuple:
            return len(value) <= len(self.rest) + 1 and all(map(self._is_memorable, value))
        whole = value.is_integer() if isinstance(value, float) else isinstance(value, int | np.integer | np.bool_)
        return isinstance(value, str | None) or (whole and self._any_key)

    def _collection(self, value: Any) -> bytes:
        if self.sequences is not None and length_hint(value) > self.sequences.room:
            raise NeedsCare
        if isinstance(value, Piecewise) and value.kind == "signal":
            value = value.to_numpy()
        elif (
            type(value) is np.ndarray and value.size <= FEW_CELLS and value.dtype.kind in "biuU" and not self.store.ends
        ):
            value = value.tolist()
        if (records := self._weights(value) or self._in_parts(value)) is not None:
            return records
        return self._encode(value)

    def _weights(self, value: Any) -> bytes | None:
        """A float for each cell."""
        value = _as_array(value)
        fits = type(value) is np.ndarray and value.dtype.kind == "f" and not takes_runs(self.store)
        template = self.array_template() if fits else None
        if template is None or value.shape != template.shape[:-1] or not self._are_weights(value):
            return None
        words = template.copy()
        words.view(np.float64)[..., 3] = value
        return words.tobytes()

    def _by_label(self, value: dict[Any, Any]) -> bytes | None:
        parts = []
        for label, inner in value.items():
            if type(label) not in _PLAIN_LABELS:
                return None
            if (row := self._rows.get(label)) is None:
                if label not in (self._row_labels or ()):
                    return None
                row = self._row(label)
            parts.append((type(inner) in _PLAIN_LABELS and row.known.get(inner)) or row.write(inner))
        return b"".join(parts)

    def _in_parts(self, value: Any) -> bytes | None:
        """A few rows or tuples are written one at a time, so that each one's records are remembered."""
        labels, is_fact = self._row_labels, self.store.predicate.kind == "fact"
        if labels is None or type(value) is not list:
            return None
        if is_fact and len(value) <= FEW_CELLS and set(map(type, value)) == {tuple} and is_cellwise(self.store):
            return b"".join(map(self.write, value))
        if not is_fact and len(value) == len(labels) and not self.rest[0].unique:
            return b"".join([self._row(label).write(inner) for label, inner in zip(labels, value, strict=True)])
        return None

    @cached_property
    def _row_labels(self) -> dict[Any, None] | None:
        """The labels of the next argument, if they are few, and what is said of each can be written by itself."""
        if not self.rest or self.store.growing or (self.rest[0].unique and not is_cellwise(self.store)):
            return None
        sizes = [self.reader.size(depth) for depth in range(len(self.row) + 1)]
        few = 0 < sizes[-1] <= MOST_ROWS and math.prod(sizes) <= MOST_NESTED_ROWS
        return dict.fromkeys(self.reader.labels(len(self.row))) if few else None

    def _row(self, label: Any) -> KeywordEncoder:
        if label not in self._rows:
            self._rows[label] = KeywordEncoder(self.store, [*self.row, label], self.program, self.vocabulary)
        return self._rows[label]

    def _encode(self, value: Any) -> bytes:
        if self.store.growing and length_hint(value) > MOST_ROWS:  # it would be read twice if it had a new symbol
            raise NeedsCare
        try:
            items = self.items(value)
            if self.shares_rows or self.cuts_histograms or any(lexicon.fresh for lexicon in self.vocabulary.values()):
                raise NeedsCare
            return encode(self.store, items)
        except NeedsRoom:
            raise NeedsCare from None
        finally:
            self.vocabulary.forget_fresh()

    @cached_property
    def _weight_range(self) -> tuple[float, float]:
        """The least weight, and the first that is too great."""
        kind = self.store.predicate.kind
        if kind == "signal":
            return -sys.float_info.max, math.inf
        return 0.0, math.nextafter(1 if kind == "fact" else MAX_WEIGHT, math.inf)

    def first_misfit(self, rows: NDArray[np.float64]) -> int | None:
        """The first row with a number that cannot be a weight. A NaN is a missing one."""
        if self._are_weights(rows):
            return None
        low, high = self._weight_range
        misfits = ((rows < low) | (rows >= high)).reshape(len(rows), -1).any(axis=1)
        return int(misfits.argmax()) if misfits.any() else None

    def _are_weights(self, values: NDArray[np.float64]) -> bool:
        """`argmin` finds a NaN as `min` does, and starts ten times as fast."""
        low, high = self._weight_range
        ends = (values.item(values.argmin()), values.item(values.argmax())) if values.size else (0, 0)
        return low <= float(ends[0]) and float(ends[1]) < high

    def _row_place(self) -> tuple[Any, ...]:
        return self.reader.place_of(self.row)

    def array_template(self) -> NDArray[np.int64] | None:
        """A record for each cell that is left to give, lacking only its weight."""
        if self._template is None and self.store.size <= MOST_TEMPLATE_CELLS:
            self._template = arrays.template(self.store, self.reader, self.row)
        return self._template

    def number_template(self) -> tuple[bytes, bytes, float, float] | None:
        """The bytes before and after a cell's weight or a real's position, and the range that it must lie in."""
        if self.store.growing or self.cuts_histograms:
            return None
        if is_cellwise(self.store) and not self.rest:
            probe, (low, high) = 1 / math.pi, self._weight_range
            item = Item(self.reader.whole_place(self._row_place()), probe)
        elif len(self.rest) == 1 and isinstance(domain := self.rest[0].domain, Reals) and not self.shares_rows:
            probe, low, high = domain.low + (domain.high - domain.low) / math.pi, domain.low, domain.high
            item = Item(self.reader.whole_place((*self._row_place(), Region((probe,)))), 1.0)
        else:
            return None
        before, after = encode(self.store, [item]).split(_WEIGHT.pack(probe), 1)
        return before, after, low, high
