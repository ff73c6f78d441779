"""Percepts that list many cells, read a column at a time: a fact's tuples, or a mapping from cells to weights.

What does not fit gives None, and is then read cell by cell, where any fault gets its message.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.graph.rules import lowest
from sigma.piecewise import Integers, is_open_ended
from sigma.runtime.percepts.blocks import indices_of
from sigma.runtime.percepts.reading import Block, Item, Reader

Column = list[Any] | NDArray[Any]


def columns_of(reader: Reader, depth: int, value: Any) -> list[Column] | None:
    """The labels of each argument from `depth` on, and then the weights, if there are any."""
    names = [argument.name for argument in reader.arguments[depth:]]
    if isinstance(value, dict) and reader.kind == "fact" and len(names) == 2 and _are_lists_of_text(value.values()):
        firsts = chain.from_iterable(map(repeat, value, map(len, value.values())))
        return [list(firsts), list(chain.from_iterable(value.values()))] if all(value.values()) else None
    if isinstance(value, dict):
        keys = _transposed(list(value), len(names), {tuple})
        return [*keys, list(value.values())] if keys and len(keys) == len(names) else None
    if reader.kind != "fact":
        return None
    if hasattr(value, "index") and hasattr(value, "columns"):
        return [value[name].tolist() for name in names] if reader.names_arguments(value, depth) else None
    if type(value) is np.ndarray and value.shape[1:] == (len(names),) and len(names) > 1:
        is_open = is_open_ended(reader.arguments[depth].domain)
        return list(value.T) if (value.dtype.kind in "iu" if is_open else len(value) != reader.size(depth)) else None
    if type(value) not in (list, set, frozenset):
        return None
    if reader.is_positional(value, depth):  # such as a word for each position
        first = reader.arguments[depth].domain
        is_text = len(names) == 2 and isinstance(first, Integers) and set(map(type, value)) == {str}
        return [list(range(lowest(first), lowest(first) + len(value))), value] if is_text else None
    return _transposed(value if type(value) is list else sorted(value, key=repr), len(names), {tuple, list})


def _are_lists_of_text(values: Collection[Any]) -> bool:
    """A list of numbers might hold degrees."""
    return set(map(type, values)) == {list} and set(map(type, chain.from_iterable(values))) == {str}


def _transposed(members: list[Any], arity: int, sequences: set[type]) -> list[Column] | None:
    if not set(map(type, members)) <= sequences:
        return [members] if arity == 1 else None
    if (lengths := set(map(len, members))) != {arity} and (lengths != {arity + 1} or arity == 1):
        return None
    return [list(map(itemgetter(position), members)) for position in range(*lengths)]


def as_numbers(column: Column, types: set[type]) -> Column:
    """An array, if the cells are all of some plain types."""
    fits = type(column) is list and column and type(column[0]) in types and set(map(type, column)) <= types
    return array if fits and (array := np.array(column)).dtype.kind in "bif" else column


def of_columns(reader: Reader, row: Sequence[Any], labels: Sequence[Column], weights: NDArray[Any]) -> Item | None:
    """The weights must be ones that the predicate can take."""
    start, depths = reader.place_of(row), defaultdict[str, list[int]](list)
    for depth, argument in enumerate(reader.arguments[len(row) :], len(row)):
        depths[argument.domain.name].append(depth)
    indices = np.empty((len(labels), len(weights)), np.int64)
    for alike in depths.values():  # a type meets its new symbols tuple by tuple
        columns = [depth - len(row) for depth in alike]
        found = indices_of(reader, alike[0], as_numbers(_interleaved([labels[k] for k in columns]), {int}))
        if found is None or found.min() < 0:
            return None
        indices[columns] = found.reshape(-1, len(alike)).T
    numbers = weights.astype(float)
    block = Block(
        tuple(reader.positions[len(row) :]), numbers.shape, numbers.tobytes(), numbers.dtype, indices.tobytes()
    )
    return Item(reader.whole_place((*start, *indices.max(axis=1).tolist())), 1.0, block=block)


def _interleaved(columns: list[Column]) -> Column:
    if len(columns) == 1:
        return columns[0]
    if isinstance(columns[0], np.ndarray):
        return np.stack(columns, axis=1).ravel()
    return list(chain.from_iterable(zip(*columns, strict=True)))
