"""The one way in to users' tables."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from msgspec.structs import replace

from sigma.errors import DataError
from sigma.tables.columns import Column
from sigma.tables.formats import file_table
from sigma.tables.headers import Request
from sigma.tables.memory import memory_table
from sigma.tables.numbers import AMBIGUOUS, decimal_marks
from sigma.tables.table import Chunk, Table
from sigma.tables.totals import ends_in_a_label, without_totals
from sigma.text import listed, loosely, printable


def read_table(
    source: Any,
    *,
    columns: Sequence[str] | None = None,
    missing: Sequence[str] = (),
    expected: Collection[str] = (),
    likely: Collection[str] = (),
) -> Table:
    """Read a file, a pandas or Polars frame, or a mapping of equal-length columns. A Table is returned as it is.

    `columns` names the columns of a file that has no header. `missing` lists cells that mean "no value", beside empty
    ones, None and NaN. A file's header must have one of the `expected` names, in any letter case, and may have `likely`
    ones. Blank lines, any title and any last totals are passed over, and leave gaps in the rows' numbers. Every other
    row is read, or is the subject of a DataError raised here. A frame's index is a column if it has such a name.
    """
    if isinstance(source, Table):
        return source
    if columns is not None and (isinstance(columns, str) or not (columns := listed("columns", columns))):
        raise DataError("columns must be a list of names")
    markers = frozenset(marker.strip() for marker in listed("missing", missing))
    if isinstance(source, str | os.PathLike):
        request = Request(printable(str(source), 200), columns, markers, expected, likely)
        table = file_table(source, request)
        # To find the marks of one row can take a pass over all.
        return without_totals(_with_marks(table)) if ends_in_a_label(table) else _with_marks(table)
    if hasattr(source, "get_columns"):  # Polars
        source = {series.name: series for series in source.get_columns()}
    if hasattr(source, "reset_index") and hasattr(source, "columns") and columns is None:  # pandas
        wanted = set(map(loosely, [*expected, *likely])) - {loosely(str(name)) for name in source.columns}
        levels = [name for name in source.index.names if name is not None and loosely(str(name)) in wanted]
        source = source.reset_index(levels) if levels else source
    if not hasattr(source, "items"):
        raise DataError(f"a table is a path, a DataFrame or a mapping of columns, not a {type(source).__name__}")
    return _with_marks(memory_table(source, columns, markers))


def _with_marks(table: Table) -> Table:
    """The table, where each column with a number such as 1.234 has the marks that it, or else the table, shows."""

    @cache
    def shown() -> dict[str, set[str]]:
        marks: dict[str, set[str]] = {name: set() for name in table.names}
        for chunk in table.chunks():
            for name, column in chunk.columns.items():
                marks[name] |= decimal_marks(_lines(column))
        return marks

    def marked(column: Column) -> Column:
        if not (either := AMBIGUOUS.search(cells := _lines(column))):
            return column
        usual, mark = "," if table.separator == ";" else ".", either[1]
        marks = decimal_marks(cells) or shown()[column.name]
        if not marks:
            marks = set().union(*shown().values())
            if marks and table.separator == ",":  # Here a cell such as "1,2" may be a list.
                marks = {"."} if "." in marks else {".", ","}
        # No format writes 950 beside 1.250 for a fraction: it would pad the one or trim the other.
        if not marks and re.search(r"\n\d{3}\n", cells) and re.search(rf"[{mark}]\d\d0\n", cells):
            marks = {".", ","} if mark == usual else {usual}
        if not marks and table.separator == mark == "," and not re.search(r",\d\d[1-9]", cells):  # round sums
            marks = {"."}
        decimal, thousands = {0: (usual, ""), 1: (".", ",") if "." in marks else (",", "."), 2: ("", "")}[len(marks)]
        return replace(column, origin=replace(column.origin, decimal=decimal, thousands=thousands))

    def rows(start: int, stop: int) -> Chunk:
        chunk = table.rows(start, stop)
        return Chunk({name: marked(column) for name, column in chunk.columns.items()}, chunk.origin)

    return replace(table, rows=rows)


def _lines(column: Column) -> str:
    return "\n".join(["", *(label for label in column.labels or () if isinstance(label, str)), ""])
