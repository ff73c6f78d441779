"""Sequences of labels along an open-ended type, such as sentences: one for a step, or a column of them for a run."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.stores import OpenRows, Store
from sigma.piecewise import varies
from sigma.piecewise.grid import Indices
from sigma.runtime.percepts.blocks import indices_of, looked_up
from sigma.runtime.percepts.encoding import NeedsCare, around_rows, reach_record
from sigma.runtime.percepts.reading import Reader
from sigma.vm.spans import joined

# The lengths whose records are remembered.
LONGEST_REMEMBERED = 1024
COLUMN = np.dtype(np.intc)


def takes_sequences(store: Store, reader: Reader) -> bool:
    """Whether a predicate is an open distribution with a row, or a fixed run of rows, for each value of an open-ended
    type, and no others."""
    if not isinstance(store, OpenRows) or store.reals or [*store.ends] != reader.positions[:1]:
        return False
    marks = [argument.unique for argument in reader.arguments]
    if marks == [False, False, True]:
        fixed = not varies(reader.arguments[1].domain) and reader.size(1) > 1
        return fixed and store.rows.stride(reader.positions[1]) == 1
    return marks == [False, True]


def flattened(reader: Reader, items: Sequence[Any]) -> Sequence[Any] | None:
    """The label of each row, where each position has a list or a mapping of them."""
    if len(reader.arguments) == 2:
        return items
    kinds, size = set(map(type, items)), reader.size(1)
    if not (kinds <= {list, tuple} or kinds == {dict}) or not set(map(len, items)) <= {size}:
        return None
    try:
        return list(chain.from_iterable(map(itemgetter(*reader.labels(1)), items) if dict in kinds else items))
    except KeyError:
        return None


class SequenceWriter(dict[int, tuple[bytes, bytes]]):
    """Has the records that go before and after the columns of a sequence, by its length."""

    def __init__(self, store: Store, reader: Reader) -> None:
        assert isinstance(store, OpenRows)
        self.store, self.reader, self.position = store, reader, reader.positions[0]
        self.symbols, self.stride = reader.symbols(len(reader.arguments) - 1), store.rows.stride(self.position)
        self.lexicon = reader.vocabulary.get(reader.arguments[-1].domain.name)
        self.room = store.capacities[self.position]

    def __missing__(self, length: int) -> tuple[bytes, bytes]:
        before, after = around_rows(self.store, 0, length * self.stride, 1, COLUMN)
        records = reach_record(self.store, self.position, length) + before, after
        if length <= LONGEST_REMEMBERED:
            self[length] = records
        return records

    def of_symbols(self, items: list[Any], meeting: bool = False) -> bytes | None:
        """The records for a list of symbols that fits the room. New ones need care, unless it is `meeting` them."""
        if (labels := items if self.stride == 1 else flattened(self.reader, items)) is None:
            return None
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
        return array(COLUMN.char, columns).tobytes().join(self[len(items)]) if len(items) <= self.room else None


class SequenceColumn:
    """The `indices` of a column's labels, end to end, and the `starts` of its cells among them, with the last end."""

    def __init__(self, indices: Indices, lengths: Indices, stride: int) -> None:
        self.indices, self.lengths, self.longest = indices, lengths, int(lengths.max())
        self.starts = np.append(0, lengths.cumsum() * stride)

    @staticmethod
    def of(reader: Reader, cells: Sequence[Any]) -> SequenceColumn | None:
        """New symbols become fresh ones, even if the cells turn out not to be sequences of labels."""
        if type(None) in (kinds := set(map(type, cells))):
            cells = [() if cell is None else cell for cell in cells]
        depth = len(reader.arguments) - 1
        inner = tuple(map(reader.size, range(1, depth)))
        if kinds <= {list, tuple, type(None)}:
            indices = looked_up(reader, depth, list(cells), *inner)
            if indices is None and inner and (labels := flattened(reader, list(chain(*cells)))) is not None:
                indices = indices_of(reader, depth, labels)
        elif kinds == {np.ndarray} and {(c.shape[1:], c.ndim, c.dtype.kind) for c in cells} == {
            (inner, depth, cells[0].dtype.kind)
        }:
            indices = indices_of(reader, depth, np.concatenate(cells).ravel())
        else:
            return None
        lengths = np.fromiter(map(len, cells), np.int64, len(cells))
        return None if indices is None else SequenceColumn(indices, lengths, math.prod(inner))

    def growth(self, size: int) -> Indices:
        """The symbols that each cell adds to a growing type of some size, whose last symbol is the unmet."""
        sizes, filled = np.full(len(self.starts), size), self.lengths.nonzero()[0]
        sizes[filled + 1] = np.maximum.reduceat(self.indices, self.starts[filled]) + 2
        return np.diff(np.maximum.accumulate(sizes))

    def pieces(self, writer: SequenceWriter, start: int, stop: int) -> list[Piece]:
        """The records of some cells."""
        distinct, kinds = np.unique(self.lengths[start:stop], return_inverse=True)
        before, after = zip(*map(writer.__getitem__, distinct.tolist()), strict=True)
        edges = self.starts[start : stop + 1]
        numbers = Piece(self.indices[edges[0] : edges[-1]].astype(COLUMN), edges[:-1] - edges[0], np.diff(edges))
        return [Piece.chosen(before, kinds), numbers, Piece.chosen(after, kinds)]


class Piece(NamedTuple):
    """A part of the input of some cycles: for each, a span of the `cells`, which are of the type COLUMN."""

    cells: NDArray[np.intc]
    starts: Indices
    lengths: Indices

    @staticmethod
    def chosen(choices: Sequence[bytes], numbers: Indices) -> Piece:
        lengths = np.array(list(map(len, choices))) // COLUMN.itemsize
        return Piece(np.frombuffer(b"".join(choices), COLUMN), (lengths.cumsum() - lengths)[numbers], lengths[numbers])

    @staticmethod
    def repeated(records: bytes, counts: Indices) -> Piece:
        cells = np.frombuffer(records, COLUMN)
        return Piece(np.tile(cells, counts.max()), np.zeros_like(counts), counts * len(cells))

    @staticmethod
    def even(records: bytes | memoryview, count: int) -> Piece:
        cells = np.frombuffer(records, COLUMN)
        return Piece(cells, np.arange(0, len(cells), len(cells) // count), np.full(count, len(cells) // count))


def interleaved(pieces: Sequence[Piece]) -> memoryview:
    """The input buffer in which each cycle has its span of each piece."""
    cells, starts, lengths = zip(*pieces, strict=True)
    offsets = np.cumsum([0, *map(len, cells[:-1])])
    return joined(np.concatenate(cells), np.array(starts).T + offsets, np.array(lengths).T).view(np.uint8).data
