"""Large percepts, written to the input buffer an array at a time.

Each of these gives None for what it does not fit, which is then read cell by cell, where any fault gets its message.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.stores import FactStore, Store
from sigma.runtime.percepts.blocks import indices_of
from sigma.runtime.percepts.encoding import fields, is_cellwise, joined_records
from sigma.runtime.percepts.reading import Reader

Words = NDArray[np.int64]


def _records(store: Store, reader: Reader, row: Sequence[Any], indices: Sequence[Any], weight: float) -> Words:
    return joined_records(fields(store, reader.whole_place((*reader.place_of(row), *indices))), weight)


def _sizes(reader: Reader, row: Sequence[Any]) -> list[int]:
    return [reader.size(depth) for depth in range(len(row), len(reader.arguments))]


def template(store: Store, reader: Reader, row: Sequence[Any]) -> Words | None:
    """A record for each cell that is left to give, lacking only its weight."""
    if not is_cellwise(store) or store.growing:
        return None
    sizes = _sizes(reader, row)
    return np.broadcast_to(_records(store, reader, row, np.indices(sizes, sparse=True), 0.0), (*sizes, 4)).copy()


def tuples(store: Store, reader: Reader, row: Sequence[Any], value: Any) -> bytes | None:
    """The tuples of a fact, as a list of them or as the rows of an array."""
    arguments = reader.arguments[len(row) :]
    if not isinstance(store, FactStore) or store.growing or len(arguments) < 2:
        return None
    if type(value) is list and set(map(type, value)) == {tuple} and set(map(len, value)) == {len(arguments)}:
        columns: list[Any] = [list(map(itemgetter(k), value)) for k in range(len(arguments))]
        columns = [_as_integers(column) for column in columns]
    elif type(value) is np.ndarray and value.shape[1:] == (len(arguments),) and len(value) != reader.size(len(row)):
        columns = list(value.T)
    else:
        return None
    indices = [indices_of(reader, depth, labels) for depth, labels in enumerate(columns, len(row))]
    if any(part is None or part.min() < 0 for part in indices):
        return None
    return _records(store, reader, row, indices, 1.0).tobytes()


def _as_integers(labels: list[Any]) -> list[Any] | NDArray[np.int64]:
    """An array, if all are plain integers, since that is looked up at once."""
    return array if set(map(type, labels)) == {int} and (array := np.array(labels)).dtype.kind == "i" else labels


def each(store: Store, reader: Reader, row: Sequence[Any], labels: Sequence[Any]) -> list[bytes] | None:
    """The record for each of many values of the last argument, as if it were given by itself."""
    depth = len(row)
    if not is_cellwise(store) or reader.kind == "signal" or len(reader.arguments) != depth + 1:
        return None
    if (indices := indices_of(reader, depth, labels)) is None:
        return None
    words = _records(store, reader, row, [indices], 1.0)
    return words.view(f"V{words.shape[-1] * words.itemsize}").ravel().tolist()
