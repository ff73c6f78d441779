"""Tables that are already in memory: mappings of columns, and DataFrames."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.tables.columns import Column, Origin, encode
from sigma.tables.table import Chunk, Table, distinct_names
from sigma.text import printable, quoted

# How the types of pandas and Polars for a closed set of values are spelt.
_CATEGORIES = ("category", "Categorical", "Enum")


def memory_table(
    source: Any, columns: Sequence[str] | None, missing: Collection[str], origin: Origin | None = None
) -> Table:
    """`source` is anything whose `items()` are names and columns. `columns` renames them."""
    items = list(source.items())
    names = distinct_names([name for name, _ in items] if columns is None else columns, "the table")
    if len(names) != len(items):
        raise DataError(f"the table has {len(items)} columns, but {len(names)} names were given")
    data = {name: _cells(name, cells) for name, (_, cells) in zip(names, items, strict=True)}
    length = len(data[names[0]]) if names else 0
    for name, cells in data.items():
        if len(cells) != length:
            raise DataError(f"column {printable(name)} has {len(cells)} rows, but {printable(names[0])} has {length}")
    dtypes = {name: str(getattr(cells, "dtype", "")) for name, (_, cells) in zip(names, items, strict=True)}

    def column(name: str, place: Origin, cells: Any) -> Column:
        encoded = encode(name, place, cells, missing)
        return replace(encoded, is_category=True) if dtypes[name].startswith(_CATEGORIES) else encoded

    def rows(start: int, stop: int) -> Chunk:
        place = origin.take(slice(start, stop)) if origin else Origin("", np.arange(start + 1, stop + 1))
        return Chunk({name: column(name, place, cells[start:stop]) for name, cells in data.items()}, place)

    return Table(names, length, rows)


def is_unlabelled(index: Any) -> bool:
    """Whether a pandas index is the default one, which only counts from 0."""
    return (getattr(index, "start", None), getattr(index, "step", None)) == (0, 1)


def _cells(name: str, cells: Any) -> Any:
    """A column as a list, a tuple or an array."""
    if isinstance(cells, list | tuple):
        return np.array(cells, np.float64) if _are_floats(cells) else cells
    if hasattr(cells, "iterrows") and not is_unlabelled(cells.columns):  # an array would lose the labels
        return [row.dropna() for _, row in cells.iterrows()]
    if (
        hasattr(cells, "null_count") and not cells.dtype.is_float()
    ):  # Polars' arrays lose fields' names and nulls' types
        return cells.to_list()
    if hasattr(cells, "__array__"):
        array = np.asanyarray(cells)
        if array.ndim:
            return array
    elif isinstance(cells, Iterable) and not isinstance(cells, str | bytes | Mapping | Set):
        return _cells(name, list(cells))
    raise DataError(
        f"column {printable(name)} must be a list or an array with a cell for each row, not {quoted(cells)}"
    )


def _are_floats(cells: Sequence[Any]) -> bool:
    return bool(cells) and isinstance(cells[0], float) and set(map(type, cells)) <= {float, np.float64, type(None)}
