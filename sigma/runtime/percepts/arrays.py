"""Large percepts, written on the tape an array at a time.

Each of these gives None for what it does not fit, which is then read cell by cell, where any fault gets its message.
"""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.stores import FactStore, OpenRows, Store
from sigma.errors import DataError
from sigma.language.model import Argument
from sigma.piecewise import Reals, index_of
from sigma.runtime.percepts.encoding import fields, is_cellwise, joined_records
from sigma.runtime.percepts.reading import Reader

Words = NDArray[np.int64]


def _records(store: Store, reader: Reader, row: Sequence[Any], indices: Sequence[Any], weight: float) -> Words:
    return joined_records(fields(store, reader.whole_place((*reader.place_of(row), *indices))), weight)


def _sizes(reader: Reader, row: Sequence[Any]) -> list[int]:
    return [reader.size(depth) for depth in range(len(row), len(reader.arguments))]


def _indices(argument: Argument, labels: NDArray[Any]) -> NDArray[np.int64] | None:
    domain = argument.domain
    if isinstance(domain, Reals) or labels.dtype.kind not in "biuU":
        return None
    if labels.dtype.kind == "i" and (low := getattr(domain, "low", None)) is not None:
        labels = labels.astype(np.int64, copy=False)  # a narrower type may not hold `low`
        inside = low <= labels.min(initial=low) and labels.max(initial=low) < low + domain.size
        return labels - low if inside else None
    distinct, codes = np.unique(labels, return_inverse=True)
    try:
        return np.array([index_of(domain, label) for label in distinct.tolist()], np.int64)[codes].reshape(labels.shape)
    except DataError:
        return None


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
        columns = [_plain_array(list(map(itemgetter(k), value))) for k in range(len(arguments))]
    elif type(value) is np.ndarray and value.shape[1:] == (len(arguments),) and len(value) != reader.size(len(row)):
        columns = list(value.T)
    else:
        return None
    indices = [_indices(*pair) for pair in zip(arguments, columns, strict=True)]
    return None if any(part is None for part in indices) else _records(store, reader, row, indices, 1.0).tobytes()


def values(store: Store, reader: Reader, row: Sequence[Any], value: Any) -> bytes | None:
    """One value for each row of an open distribution."""
    arguments = reader.arguments[len(row) :]
    if not (isinstance(store, OpenRows) and is_cellwise(store)) or store.growing or len(arguments) < 2:
        return None
    labels, (*sizes, _) = _plain_array(value) if type(value) is list else value, _sizes(reader, row)
    if type(labels) is not np.ndarray or labels.shape != tuple(sizes) or store.joint or not arguments[-1].unique:
        return None
    if (indices := _indices(arguments[-1], labels)) is None:
        return None
    return _records(store, reader, row, [*np.indices(sizes, sparse=True), indices], 1.0).tobytes()


def each(store: Store, reader: Reader, row: Sequence[Any], labels: Sequence[Any]) -> list[bytes] | None:
    """The record for each of many values of the last argument, as if it were given by itself."""
    depth = len(row)
    if not is_cellwise(store) or reader.kind == "signal" or len(reader.arguments) != depth + 1:
        return None
    if not set(map(type, labels)) <= {str, int, float}:
        return None
    domain = reader.arguments[depth].domain
    known = getattr(reader.vocabulary.get(domain.name, domain), "indices", {})
    try:
        indices = [known[label] if label in known else reader.index(label, depth) for label in labels]
        words = _records(store, reader, row, [np.array(indices)], 1.0)
        return words.view(f"V{words.shape[-1] * words.itemsize}").ravel().tolist()
    except DataError:
        return None


def _plain_array(cells: Sequence[Any]) -> NDArray[Any]:
    """NumPy would turn a mix of types into one, and so change what some cells mean."""
    return np.array(cells) if set(map(type, cells)) in ({int}, {bool}, {str}) else np.empty(0)
