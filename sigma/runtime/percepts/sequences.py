"""Sequences of labels along an open-ended type, such as sentences: one for a step, or a column of them for a run."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.stores import OpenRows, Store
from sigma.runtime.percepts.blocks import indices_of
from sigma.runtime.percepts.encoding import NeedsCare, around_rows, reach_record
from sigma.runtime.percepts.reading import Reader

# The lengths whose records are remembered.
LONGEST_REMEMBERED = 1024
COLUMN = np.dtype(np.intc)


def takes_sequences(store: Store, reader: Reader) -> bool:
    """Whether a predicate is an open distribution with a row for each value of an open-ended type, and no others."""
    if not isinstance(store, OpenRows) or store.reals or len(reader.arguments) != 2:
        return False
    return [argument.unique for argument in reader.arguments] == [False, True] and [*store.ends] == reader.positions[:1]


class SequenceWriter(dict[int, tuple[bytes, bytes]]):
    """Has the records that go before and after the columns of a sequence, by its length."""

    def __init__(self, store: Store, reader: Reader) -> None:
        assert isinstance(store, OpenRows)
        self.store, self.position, self.symbols = store, reader.positions[0], reader.symbols(1)
        self.lexicon = reader.vocabulary.get(reader.arguments[1].domain.name)
        self.room = store.capacities[self.position]

    def __missing__(self, length: int) -> tuple[bytes, bytes]:
        before, after = around_rows(self.store, 0, length, self.store.rows.stride(self.position), COLUMN)
        records = reach_record(self.store, self.position, length) + before, after
        if length <= LONGEST_REMEMBERED:
            self[length] = records
        return records

    def of_symbols(self, labels: list[Any], meeting: bool = False) -> bytes | None:
        """The records for a list of symbols that fits the room. New ones need care, unless it is `meeting` them."""
        try:
            columns: list[Any] = list(map(self.symbols.get, labels))
        except (TypeError, ValueError):
            return None
        if None in columns:
            if self.lexicon is None or set(map(type, labels)) != {str}:
                return None
            if not meeting:
                raise NeedsCare
            columns = [self.lexicon.meet(label) if k is None else k for label, k in zip(labels, columns, strict=True)]
            if self.lexicon.size > self.store.columns.size:
                return None
        return array(COLUMN.char, columns).tobytes().join(self[len(labels)]) if len(labels) <= self.room else None


class SequenceColumn:
    """The `indices` of a column's labels, end to end, and the `starts` of its cells among them, with the last end."""

    def __init__(self, indices: NDArray[np.int64], lengths: Sequence[int]) -> None:
        self.indices, self.starts, self.longest = indices, np.cumsum([0, *lengths]), max(lengths)

    @staticmethod
    def of(reader: Reader, cells: Sequence[Any]) -> SequenceColumn | None:
        """New symbols become fresh ones, even if the cells turn out not to be sequences of labels."""
        kinds, cells = set(map(type, cells)), [() if cell is None else cell for cell in cells]
        if kinds <= {list, tuple, type(None)}:
            labels: Any = list(chain.from_iterable(cells))
        elif kinds == {np.ndarray} and {(cell.ndim, cell.dtype.kind) for cell in cells} == {(1, cells[0].dtype.kind)}:
            labels = np.concatenate(cells)
        else:
            return None
        indices = indices_of(reader, 1, labels)
        return None if indices is None else SequenceColumn(indices, list(map(len, cells)))

    def sizes(self, size: int) -> NDArray[np.int64]:
        """The size of the labels' growing type before each cell, and after the last. Its last symbol is the unmet."""
        return np.maximum.accumulate(np.concatenate([[size], self.indices + 2]))[self.starts]

    def records(self, writer: SequenceWriter, start: int, stop: int) -> list[bytes]:
        starts = self.starts[start : stop + 1]
        numbers = self.indices[starts[0] : starts[-1]].astype(COLUMN).tobytes()
        size, edges = COLUMN.itemsize, (starts - starts[0]).tolist()
        return [numbers[size * a : size * b].join(writer[b - a]) for a, b in pairwise(edges)]
