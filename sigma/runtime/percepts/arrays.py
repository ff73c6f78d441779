"""Large percepts, written to the input buffer an array at a time.

Each of these gives None for what it does not fit, which is then read cell by cell, where any fault gets its message.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.stores import Store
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


def each(store: Store, reader: Reader, row: Sequence[Any], labels: Sequence[Any]) -> list[bytes] | None:
    """The record for each of many values of the last argument, as if it were given by itself."""
    depth = len(row)
    if not is_cellwise(store) or reader.kind == "signal" or len(reader.arguments) != depth + 1:
        return None
    if (indices := indices_of(reader, depth, labels)) is None:
        return None
    words = _records(store, reader, row, [indices], 1.0)
    return words.view(f"V{words.shape[-1] * words.itemsize}").ravel().tolist()
