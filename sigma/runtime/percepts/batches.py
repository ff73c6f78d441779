"""A table's rows as input records, a column at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.compiler.storage.stores import ClosedRows, SignalStore
from sigma.errors import DataError, LimitError, did_you_mean
from sigma.piecewise import Integers, Reals, grows
from sigma.runtime.core import Core
from sigma.runtime.machine import END, record
from sigma.runtime.percepts import arrays
from sigma.runtime.percepts.encoding import NeedsCare, adds_to_row
from sigma.runtime.percepts.keywords import FEW_CELLS, KeywordEncoder
from sigma.runtime.percepts.reading import Call, Item
from sigma.runtime.percepts.sequences import Piece, SequenceColumn, SequenceWriter, interleaved
from sigma.runtime.percepts.stencil import Stencil
from sigma.tables.columns import Column
from sigma.text import quoted, some, split_name
from sigma.vm import input_buffer
from sigma.vm.factorise import numbered

if TYPE_CHECKING:
    from sigma.tables import Chunk

# A slice's input buffer and its records stay small enough to be in the processor's cache.
MOST_SLICE_CELLS = 2**17


class Batch(Struct, frozen=True):
    """`records(start, stop)` writes some of the cycles, `most_at_once`, so that only a slice of them is ever held."""

    length: int
    most_at_once: int
    records: Callable[[int, int], bytes | memoryview]


def _fitting(records_per_cycle: int) -> int:
    return MOST_SLICE_CELLS // input_buffer.RECORD // records_per_cycle + 1


def _listed(cycles: Sequence[bytes]) -> Batch:
    return Batch(
        len(cycles), _fitting(max(map(len, cycles)) // len(END)), lambda start, stop: b"".join(cycles[start:stop])
    )


def _constant(core: Core, calls: Sequence[Call]) -> bytes:
    return core.prepare([core.items(calls)], learning=True)[0] if calls or core.vocabulary else b""


def repeated(core: Core, calls: Sequence[Call], length: int) -> Batch:
    """The same percepts in each cycle. They may bring no new symbols."""
    one = _constant(core, calls) + END
    return Batch(length, _fitting(len(one) // len(END)), lambda start, stop: one * (stop - start))


def keys_for(names: Sequence[str], predicates: Collection[str], ignore: Collection[str]) -> dict[str, str]:
    """The keyword that each column stands for. A predicate's name may be in any letter case that leaves no doubt."""
    keys = {}
    for name in ignore:
        if name not in names:
            raise DataError(f"there is no column {quoted(name)} to ignore{did_you_mean(name, names)}")
    for name in (name for name in names if name not in ignore):
        head, dot, row = split_name(name, predicates)
        if head not in predicates:
            length = len(split_name(name.casefold(), [each.casefold() for each in predicates])[0])
            head, dot, row = name[:length], name[length : length + 1], name[length + 1 :]
        alike = [head] if head in predicates else [other for other in predicates if other.casefold() == head.casefold()]
        if len(alike) != 1:
            hint = did_you_mean(head, predicates) or f"; ignore it, or rename it for one of {some(predicates)}"
            raise DataError(f"column {quoted(name)} names no predicate{hint}")
        keys[name] = alike[0] + dot + row
    if len(set(keys.values())) < len(keys):
        raise DataError(f"two of the columns {', '.join(map(quoted, keys))} name the same thing")
    return keys


def row_by_row(core: Core, rows: Iterator[Sequence[Call]], chunk: Chunk | None = None) -> Batch:
    items, sizes = [], [core.vocabulary.sizes()]
    for index, calls in enumerate(rows):
        try:
            items.append(core.items(calls))
        except (DataError, LimitError) as error:
            raise type(error)(f"{chunk.where(index)}: {error}" if chunk else str(error)) from None
        sizes.append(core.vocabulary.sizes())

    def written(start: int, stop: int) -> list[bytes]:
        bodies = core.prepare(items[start:stop], learning=True)
        return [core.growth(*sizes[row : row + 2]) + body + END for row, body in enumerate(bodies, start)]

    if any(adds_to_row(core.program.stores[name]) for name in set().union(*items)):
        return Batch(len(items), 1, lambda start, stop: written(start, stop)[0])
    return _listed(written(0, len(items)))


def _as_steps(core: Core, rows: Iterator[dict[str, Any]]) -> Batch | None:
    """Rows written as `step` would write them, unless one needs care, or has a fault whose place is to be told."""
    try:
        return _listed([b"".join([*(core.encoders[key].write(row[key]) for key in row), END]) for row in rows])
    except (NeedsCare, DataError, LimitError):
        return None


def rows_of(core: Core, chunk: Chunk, keys: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    cells = {key: _as_read(core.encoders[key], chunk.columns[name]).cells() for name, key in keys.items()}
    return (
        (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
        if cells
        else iter([{}] * chunk.length)
    )


def _as_read(encoder: KeywordEncoder, column: Column) -> Column:
    """Text is read as numbers where only numbers can be meant, so that decimal commas and currency signs work."""
    last = encoder.rest[-1].domain if encoder.rest else None
    numeric = isinstance(last, Reals) or (not encoder.rest and encoder.store.predicate.kind != "fact")
    texts = column.labels is not None and all(isinstance(label, str) for label in column.labels)
    is_marked = texts and (column.origin.decimal != "." or re.search("[,$€£¥]", "".join(column.labels or ())))
    if texts and (numeric or (is_marked and (isinstance(last, Integers) or not encoder.rest))):
        try:
            return Column(column.name, column.origin, numbers=column.as_numbers())
        except DataError as error:
            raise DataError(f"{error}, which {encoder.store.name} needs") from None
    return column


def batch_of(core: Core, chunk: Chunk, keys: Mapping[str, str], always: Sequence[Call]) -> Batch:
    listed = {key: chunk.columns[name] for name, key in keys.items() if _has_sequences(core, key, keys.values())}
    single = {name: key for name, key in keys.items() if key not in listed}
    parts = [part for name, key in single.items() for part in _parts(core.encoders[key], key, chunk.columns[name])]
    overlap = core.encoders.overlap(keys.values())
    if overlap or any(part is None for part in parts) or (always and (core.vocabulary or core.runs_on(always))):
        quick = None if always or overlap else _as_steps(core, rows_of(core, chunk, keys))
    else:
        columns = _Columns(core, chunk, [part for part in parts if part])
        quick = _with_sequences(core, listed, partial(columns.batch, always)) if listed else columns.batch(always)
    return quick or row_by_row(core, ([*always, row] for row in rows_of(core, chunk, keys)), chunk)


def _has_sequences(core: Core, key: str, keys: Collection[str]) -> bool:
    """Whether a column can be read whole. If another shares its growing type, their symbols must be met row by row."""
    if (encoder := core.encoders[key]).sequences is None:
        return False
    domain = encoder.rest[-1].domain
    return not grows(domain) or sum(domain in core.encoders[other].store.domains for other in keys) == 1


def _with_sequences(core: Core, columns: Mapping[str, Column], of_others: Callable[[], Batch]) -> Batch | None:
    """Each cycle has its sequences, and then the records of the other columns, which are as many in each."""
    before, read = core.vocabulary.sizes(), {}
    for key, column in columns.items():
        if (sequences := SequenceColumn.of(core.encoders[key].reader, column.cells())) is None:
            core.vocabulary.forget_fresh()
            return None
        read[key] = sequences
    types = {key: [argument.domain.name for argument in core.encoders[key].rest] for key in read}
    for key, sequences in read.items():
        core.lengthen({types[key][0]: sequences.longest})
    others = of_others()
    writers = [(sequences, cast(SequenceWriter, core.encoders[key].sequences)) for key, sequences in read.items()]
    growths = [
        (record(input_buffer.CALL, core.program.growths[name]), read[key].growth(before[name]))
        for key, (*_, name) in types.items()
        if name in before
    ]

    def written(start: int, stop: int) -> memoryview:
        pieces = [Piece.repeated(call, counts[start:stop]) for call, counts in growths]
        pieces += [piece for sequences, writer in writers for piece in sequences.pieces(writer, start, stop)]
        return interleaved([*pieces, Piece.even(others.records(start, stop), stop - start)])

    mean = sum(len(sequences.indices) for sequences in read.values()) // others.length
    return Batch(others.length, min(others.most_at_once, _fitting(1 + mean // input_buffer.RECORD)), written)


def _parts(encoder: KeywordEncoder, key: str, column: Column) -> list[tuple[str, Column] | None]:
    """A column as some that can each be written whole, or None where it must go row by row."""
    store, column = encoder.store, _as_read(encoder, column)
    if encoder.shares_rows or encoder.cuts_histograms or store.ends or (isinstance(store, ClosedRows) and store.reals):
        return [None]
    if (
        store.growing and encoder.reader.marks_missing
    ):  # an empty cell stands for however many symbols there are by then
        return [None]
    if (
        column.objects is not None
        and isinstance(store, SignalStore)
        and not any(hasattr(cell, "keys") for cell in column.objects)
    ):
        column = Column(column.name, column.origin, numbers=column.as_numbers())
    if column.numbers is None or column.numbers.ndim == 1:
        return [None if column.objects is not None else (key, column)]
    template = encoder.array_template()
    if template is not None and template.shape[:-1] == column.numbers.shape[1:]:
        # The rows of an array for a fact may be tuples, and have that shape by chance.
        return [
            (key, column) if store.predicate.kind != "fact" or encoder.first_misfit(column.numbers) is None else None
        ]
    values_by_row = (
        len(encoder.rest) == column.numbers.ndim == 2 and encoder.rest[1].unique and not encoder.rest[0].unique
    )
    if not values_by_row or store.growing or encoder.row or column.numbers.shape[1] != encoder.reader.size(0):
        return [None]
    labels = encoder.reader.labels(0)
    return [(f"{key}.{label}", replace(column, numbers=column.numbers[:, k])) for k, label in enumerate(labels)]


class _Columns:
    def __init__(self, core: Core, chunk: Chunk, parts: Sequence[tuple[str, Column]]) -> None:
        self.core, self.chunk, self.parts, self.stencil = core, chunk, parts, Stencil()

    def batch(self, always: Sequence[Call]) -> Batch:
        self._take_in_symbols()
        if always:
            self.stencil.add_constant(_constant(self.core, always))
        for key, column in self.parts:
            encoder = self.core.encoders[key]
            if column.numbers is None or not self._add_numbers(encoder, column.numbers):
                self._add_labels(encoder, column)
        self.stencil.add_constant(END)
        # Half as many, since the columns go through the cache too.
        at_once = max(_fitting(2 * self.stencil.width), self.stencil.fewest_cycles)
        return Batch(self.chunk.length, at_once, self.stencil.records)

    def _items(self, encoder: KeywordEncoder, value: Any, row: int) -> list[Item]:
        try:
            return encoder.reader.items(value, encoder.row)
        except DataError as error:
            raise DataError(f"{self.chunk.where(row)}: {error}") from None

    def _first_mentions(self, encoder: KeywordEncoder, column: Column) -> list[tuple[int, Any]]:
        """Each label that may bring a new symbol, after the row in which it first appears."""
        labels, codes = column.as_labels()
        rows, met = numbered(codes)[0], encoder.symbols_met()
        firsts = zip(rows.tolist(), codes[rows].tolist(), strict=True)
        return [(row, labels[code]) for row, code in firsts if code >= 0 and labels[code] not in met]

    def _take_in_symbols(self) -> None:
        """Each new symbol joins its type in the cycle in which it first appears, as it would step by step."""
        core, firsts = self.core, []
        for order, (key, column) in enumerate(self.parts):
            if (encoder := core.encoders[key]).store.growing:
                firsts += [(row, order, encoder, label) for row, label in self._first_mentions(encoder, column)]
        grown: dict[tuple[int, str], list[int]] = {}
        sizes = core.vocabulary.sizes()
        for row, order, encoder, label in sorted(firsts, key=itemgetter(0, 1)):
            self._items(encoder, label, row)
            for name, lexicon in core.vocabulary.items():
                before, sizes[name] = sizes[name], lexicon.size
                for extra in range(sizes[name] - before):
                    grown.setdefault((order + extra * len(self.parts), name), []).append(row)
        core.make_room_for_symbols()
        for (_, name), grown_at in grown.items():
            codes = np.full(self.chunk.length, -1)
            codes[grown_at] = 0
            self.stencil.add_choices([record(input_buffer.CALL, core.program.growths[name])], codes)

    def _add_labels(self, encoder: KeywordEncoder, column: Column) -> None:
        labels, codes = column.as_labels()
        encoded = arrays.each(encoder.store, encoder.reader, encoder.row, labels) if len(labels) > FEW_CELLS else None
        self.stencil.add_choices(encoded or self._one_by_one(encoder, labels, codes), codes, encoder.label(None))

    def _one_by_one(self, encoder: KeywordEncoder, labels: Sequence[Any], codes: NDArray[np.int64]) -> list[bytes]:
        encoded = []
        for code, label in enumerate(labels):
            try:
                encoded.append(encoder.label(label))
            except DataError:
                self._items(encoder, label, int(np.argmax(codes == code)))  # this names the row, if a cell is at fault
                raise
        return encoded

    def _add_numbers(self, encoder: KeywordEncoder, numbers: NDArray[np.float64]) -> bool:
        """Whether the numbers are weights or positions, and so could be put through a template."""
        if numbers.ndim == 1 and (template := encoder.number_template()):
            before, after, low, high = template
            slot = slice(len(before) // 8, len(before) // 8 + 1)
            self.stencil.add_template(before + bytes(8) + after, slot, numbers, encoder.label(None))
            outside = (numbers < low) | (numbers >= high)
            wrong = int(outside.argmax()) if outside.any() else None
        elif numbers.ndim > 1 and (cells := encoder.array_template()) is not None:
            slots = slice(input_buffer.RECORD - 1, None, input_buffer.RECORD)
            self.stencil.add_template(cells.tobytes(), slots, numbers, encoder.label(None))
            wrong = encoder.first_misfit(numbers)
        else:
            return False
        if wrong is not None:  # reading it as a step would names the fault
            self._items(encoder, np.where(np.isnan(numbers[wrong]), np.array(None), numbers[wrong]), wrong)
        return True
