"""The one way in to users' tables."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from sigma.errors import DataError
from sigma.tables.memory import memory_table
from sigma.tables.table import Table
from sigma.text import quoted


def listed(option: str, names: Any) -> list[str]:
    """An option that takes one name or several."""
    names = names.tolist() if hasattr(names, "tolist") else names
    if not isinstance(names, str | list | tuple | Set | Mapping):
        raise DataError(f"{option} must be a list of names, not {quoted(names)}")
    return [names] if isinstance(names, str) else [str(name) for name in names]


def read_table(
    source: Any, *, columns: Sequence[str] | None = None, missing: Sequence[str] = (), expected: Collection[str] = ()
) -> Table:
    """Read a file (delimited text, perhaps gzipped, or Parquet), a DataFrame or a mapping of equal-length columns.

    `columns` names the columns of a file that has no header. `missing` lists cells that mean "no value", beside empty
    ones, None and NaN. `expected` has the names that the caller knows: a file's header must have one of them, in any
    letter case. A file's empty rows and any title above its header are passed over; every other row is read, or is
    the subject of a DataError raised here.
    """
    if columns is not None and (isinstance(columns, str) or not (columns := listed("columns", columns))):
        raise DataError("columns must be a list of names")
    markers = frozenset(marker.strip() for marker in listed("missing", missing))
    if isinstance(source, str | os.PathLike):
        from sigma.tables.database import file_table

        return file_table(Path(source), columns, markers, expected)
    if not hasattr(source, "items"):
        raise DataError(f"a table is a path, a DataFrame or a mapping of columns, not a {type(source).__name__}")
    return memory_table(source, columns, markers)
