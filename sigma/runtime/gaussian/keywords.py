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
from sigma.piecewise import EVERYTHING
from sigma.piecewise.gaussian import GREATEST_VALUE
from sigma.runtime.gaussian.encoding import point_records
from sigma.runtime.gaussian.reading import GaussianReader
from sigma.runtime.percepts import blocks
from sigma.runtime.percepts.keywords import MOST_TEMPLATE_CELLS, KeywordEncoder
from sigma.runtime.percepts.reading import Item
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm import input_buffer

# An array that is made from a list of anything else might lose a mask.
_UNMASKED = {float, int, list, tuple, np.ndarray, np.float64, np.float32, np.int64}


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
        return [item] if (item := self._as_block(value)) else self.reader.items(value, self.row)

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
        return self._encode(value)

    def label(self, label: Any) -> bytes:
        return self._encode(label)

    def _as_block(self, value: Any) -> Item | None:
        """An array with a number for each argument of each row, in which NaN is a missing one."""
        reader, depths = self.reader, range(len(self.row), self.reader.depth)
        if type(value) not in (list, np.ndarray) or not depths or self.store.seen is None:
            return None
        if type(value) is list and not set(map(type, value)) <= _UNMASKED:
            return None
        try:
            numbers = np.asarray(value)
        except ValueError:
            return None
        shape, inner = numbers.shape[: len(depths)], (self.store.width,) * (self.store.width > 1)
        fits = len(shape) == len(depths) and numbers.shape == shape + inner and blocks.fits(reader, depths, shape)
        if (
            not fits
            or numbers.dtype.kind not in "iuf"
            or (abs(numbers := numbers.astype(float)) > GREATEST_VALUE).any()
        ):
            return None
        last = *reader.place_of(self.row), *(size - 1 for size in shape), *[EVERYTHING] * self.store.width
        return blocks.item_of(reader, last, depths, numbers.reshape(*shape, -1))

    @cached_property
    def _whole_template(self) -> NDArray[np.int64] | None:
        """A record for each real argument of each row that the keyword leaves open, lacking only its number."""
        store, reader, given = self.store, self.reader, self.row[: self.reader.depth]
        sizes = [store.capacities[p] for p in reader.positions[len(given) : reader.depth]]
        if store.ends or store.seen is None or np.prod(sizes) * store.width > MOST_TEMPLATE_CELLS:
            return None
        indices = *reader.place_of(given), *np.indices(sizes, sparse=True)
        words = point_records(store, dict(zip(reader.positions, indices, strict=False)), 0.0)
        if len(self.row) > reader.depth:
            return words[..., reader.names.index(self.row[-1]), :]
        return words[..., 0, :] if store.width == 1 else words

    def array_template(self) -> NDArray[np.int64] | None:
        return self._whole_template

    def number_template(self) -> tuple[bytes, bytes, float, float] | None:
        template = self.array_template()
        return None if template is None or template.ndim > 1 else (template[:-1].tobytes(), b"", *self._weight_range)
