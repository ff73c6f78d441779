"""The quick way from a keyword of a Gaussian predicate and its numbers to the input buffer."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from functools import cached_property
from math import hypot
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.program import Program
from sigma.piecewise.gaussian import GREATEST_VALUE
from sigma.runtime.gaussian.reading import GaussianReader
from sigma.runtime.machine import record, records
from sigma.runtime.percepts.encoding import NeedsRoom, reach_record
from sigma.runtime.percepts.keywords import MOST_TEMPLATE_CELLS, KeywordEncoder, NeedsCare
from sigma.runtime.percepts.reading import Item
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm import input_buffer


class GaussianEncoder(KeywordEncoder):
    store: GaussianStore
    reader: GaussianReader

    def __init__(self, store: GaussianStore, row: Sequence[Any], program: Program, vocabulary: Vocabulary) -> None:
        super().__init__(store, row, program, vocabulary)
        self.reader, self.sequences = GaussianReader(store.predicate, vocabulary), None
        self.rest = self.reader.arguments[min(len(row), len(self.reader.arguments) - 1) :]
        self.shares_rows = store.predicate.closed and len(row) > self.reader.depth
        self._weight_range = -GREATEST_VALUE, GREATEST_VALUE
        self.reader.items(None if len(row) <= self.reader.depth else 0.0, row)  # which checks the keyword
        template = self.array_template() if len(row) >= self.reader.depth else None
        heads = (
            [] if template is None else [words[:-1].tobytes() for words in template.reshape(-1, input_buffer.RECORD)]
        )
        self._count, self._fields = len(heads), [field for head in heads for field in (head, 0.0)]
        self._pack = struct.Struct("24sd" * len(heads)).pack

    def items(self, value: Any) -> list[Item]:
        return self.reader.items(value, self.row)

    def write(self, value: Any) -> bytes:
        kind = type(value)
        numbers = value if kind is tuple or kind is list else value.tolist() if kind is np.ndarray else (value,)
        try:
            if len(numbers) == self._count and hypot(*numbers) < GREATEST_VALUE and self._count:
                fields = self._fields[:]
                fields[1::2] = numbers
                return self._pack(*fields)
        except (TypeError, OverflowError):
            pass
        return self._in_bulk(value) or self._encode(value)

    def label(self, label: Any) -> bytes:
        return self._encode(label)

    def _in_bulk(self, value: Any) -> bytes | None:
        """An array with a number for each argument of each row, in which NaN is a missing one."""
        try:
            numbers = np.asarray(value) if type(value) in (list, np.ndarray) else np.zeros(0)
        except ValueError:
            return None
        rows = self.reader.depth - len(self.row)
        if numbers.dtype.kind not in "iuf" or not numbers.size or numbers.ndim < rows or rows <= 0:
            return None
        ends = {
            p: numbers.shape[k]
            for k, p in enumerate(self.reader.positions[len(self.row) :][:rows])
            if p in self.store.ends
        }
        try:
            reaches = b"".join(reach_record(self.store, *end) for end in ends.items())
        except NeedsRoom:
            raise NeedsCare from None
        words = self._template_for(ends) if len(ends) == len(self.store.ends) else None
        if words is None or words.shape[:-1] != numbers.shape or (abs(numbers) > GREATEST_VALUE).any():
            return None
        words.view(np.float64)[..., -1] = numbers
        return reaches + words[~np.isnan(numbers)].tobytes() + record(input_buffer.NOTHING)

    def _template_for(self, lengths: dict[int, int]) -> NDArray[np.int64] | None:
        """A record for each real argument of each row that the keyword leaves open, lacking only its number."""
        store, reader, given = self.store, self.reader, self.row[: self.reader.depth]
        sizes = [lengths.get(p, store.capacities[p]) for p in reader.positions[len(given) : reader.depth]]
        if store.seen is None or (not lengths and np.prod(sizes) * store.width > MOST_TEMPLATE_CELLS):
            return None
        place = zip(reader.positions, (*reader.place_of(given), *np.indices(sizes, sparse=True)), strict=False)
        row = np.asarray(sum(index * store.rows.stride(position) for position, index in place))
        if len(self.row) > reader.depth or store.width == 1:
            argument = reader.names.index(self.row[-1]) if len(self.row) > reader.depth else 0
            return records(input_buffer.SEE_POINT, store.seen.address, row, 2 * argument, 0.0)
        return records(input_buffer.SEE_POINT, store.seen.address, row[..., None], 2 * np.arange(store.width), 0.0)

    @cached_property
    def _whole_template(self) -> NDArray[np.int64] | None:
        return None if self.store.ends else self._template_for({})

    def array_template(self) -> NDArray[np.int64] | None:
        return self._whole_template

    def number_template(self) -> tuple[bytes, bytes, float, float] | None:
        template = self.array_template()
        return None if template is None or template.ndim > 1 else (template[:-1].tobytes(), b"", *self._weight_range)
