"""The one way in to users' tables."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sigma.errors import DataError
from sigma.tables.memory import memory_table
from sigma.tables.table import Table


def read_table(
    source: Any, *, columns: Sequence[str] | None = None, missing: Sequence[str] = (), expected: Collection[str] = ()
) -> Table:
    """Read a file (delimited text, perhaps gzipped, or Parquet), a DataFrame or a mapping of equal-length columns.

    `columns` names the columns of a file that has no header. `missing` lists cells that mean "no value", beside empty
    ones, None and NaN. `expected` has the names that the caller knows: a file's header must have one of them, in any
    letter case. A file's empty rows and any title above its header are passed over; every other row is read, or is
    the subject of a DataError raised here.
    """
    if isinstance(columns, str) or (columns is not None and not len(columns)):
        raise DataError("columns must be a list of names")
    markers = frozenset(str(marker).strip() for marker in ([missing] if isinstance(missing, str) else missing))
    if isinstance(source, str | os.PathLike):
        from sigma.tables.database import file_table

        return file_table(Path(source), columns, markers, expected)
    if not hasattr(source, "items"):
        raise DataError(f"a table is a path, a DataFrame or a mapping of columns, not a {type(source).__name__}")
    return memory_table(source, columns, markers)
