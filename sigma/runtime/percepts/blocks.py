"""Lists and arrays that give many rows at once, read without a Python object for each cell.

Each of these gives None for what it does not fit, which is then read cell by cell, where any fault gets its message.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.piecewise import Integers, Reals, is_open_ended
from sigma.runtime.percepts.reading import Block, Item, Reader
from sigma.vm.labels import cache_for, look_up

# Integer labels that span fewer values than this are looked up through a table of them all.
LONGEST_TABLE = 2**16


def indices_of(reader: Reader, depth: int, labels: Sequence[Any] | NDArray[Any]) -> NDArray[np.int64] | None:
    """The index of each label of an argument, or -1 for None. New symbols are met in order."""
    domain = reader.arguments[depth].domain
    if not isinstance(labels, np.ndarray):
        return looked_up(reader, depth, [labels if type(labels) in (list, tuple) else list(labels)])
    if isinstance(domain, Reals) or labels.dtype.kind not in "biufUO" or not labels.size:
        return None
    if labels.dtype.kind in "biu" and domain.name not in reader.vocabulary:
        low, high = int(labels.min()), int(labels.max())
        if isinstance(domain, Integers):
            if not domain.low <= low <= high <= domain.high:
                return None
            whole = labels.astype(np.int64, copy=False)
            return whole - domain.low if domain.low else whole
        if abs(low) + abs(high) < LONGEST_TABLE:
            codes = labels.astype(np.int64) - low
            present = np.bincount(codes.ravel()) > 0
            table = looked_up(reader, depth, [(np.flatnonzero(present) + low).astype(labels.dtype).tolist()])
            return None if table is None else table[np.cumsum(present) - 1][codes]
    indices = looked_up(reader, depth, [labels.ravel().tolist()])
    return None if indices is None else indices.reshape(labels.shape)


def _index_of_unknown(reader: Reader, depth: int, label: Any) -> int:
    if label is not None and not isinstance(label, str | int | float | np.integer | np.bool_):
        raise TypeError
    return -1 if label is None else reader.index(label, depth)


def looked_up(reader: Reader, depth: int, lists: list[Any], width: int = 0) -> NDArray[np.int64] | None:
    """For the items of some lists or tuples, end to end. With a `width`, each item is a list of so many labels."""
    domain = reader.arguments[depth].domain
    if isinstance(domain, Reals):
        return None
    known, lexicon = reader.symbols(depth), reader.vocabulary.get(domain.name)
    count = sum(map(len, lists))
    cache = cache_for(min(len(known), count * max(width, 1)), lexicon.cache if lexicon else None)
    if lexicon:
        lexicon.cache = cache
    if (result := look_up(lists, count, width, known, cache)) is None:
        return None
    found, unknown = result
    if unknown:
        if lexicon and set(map(type, unknown)) == {str}:
            indices: Any = lexicon.meet_all(unknown)
        else:  # True and 1 are equal, but may be two symbols
            indices = map(lru_cache(None, typed=True)(partial(_index_of_unknown, reader, depth)), unknown)
        try:
            places = np.flatnonzero(found < 0)
            found[places] = np.fromiter(indices, np.int64)[~found[places]]
        except (DataError, TypeError, ValueError):
            return None
    return found


def of_labels(reader: Reader, row: Sequence[Any], value: Any) -> Item | None:
    """One value for each row of a distribution."""
    *outer, last = range(len(row), len(reader.arguments))
    shape = value.shape if type(value) is np.ndarray else (len(value),)
    if len(shape) != len(outer) or not outer or not fits(reader, outer, shape):
        return None
    if [p for p, argument in enumerate(reader.arguments) if argument.unique] != [last]:
        return None
    start = reader.place_of(row)
    if (indices := indices_of(reader, last, value)) is None:
        return None
    highest = int(indices.max())
    narrow = indices.astype(np.min_scalar_type(-min(highest + 2, 2**31)))  # a larger one will be refused
    return item_of(reader, (*start, *(size - 1 for size in shape), highest), outer, narrow)


def of_weights(reader: Reader, row: Sequence[Any], weights: NDArray[Any]) -> Item | None:
    """A number for each cell. They must be weights that the predicate can take."""
    depths = range(len(row), len(reader.arguments))
    if weights.ndim != len(depths) or not fits(reader, depths, weights.shape):
        return None
    return item_of(
        reader,
        (*reader.place_of(row), *(size - 1 for size in weights.shape)),
        depths,
        weights.astype(float, copy=False),
    )


def fits(reader: Reader, depths: Sequence[int], shape: Sequence[int]) -> bool:
    return all(
        size > 0 and (is_open_ended(reader.arguments[depth].domain) or size == reader.size(depth))
        for depth, size in zip(depths, shape, strict=True)
    )


def item_of(reader: Reader, last: tuple[Any, ...], depths: Sequence[int], values: NDArray[Any]) -> Item:
    positions = tuple(reader.positions[depth] for depth in depths)
    return Item(reader.whole_place(last), 1.0, block=Block(positions, values.shape, values.tobytes(), values.dtype))
