"""Writing tables as CSV that is safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

from sigma.errors import DataError
from sigma.files import atomic_write
from sigma.text import parse_number

# A spreadsheet takes a cell that starts with one of these for a formula, unless an apostrophe comes first.
_FORMULA_STARTS = ("=", "+", "-", "@")


def write_table(
    target: str | os.PathLike[str] | IO[str],
    table: Mapping[str, Sequence[Any]] | Iterable[Mapping[str, Any]] | Iterable[Sequence[Any]],
    *,
    names: Sequence[str] | None = None,
) -> None:
    """Write CSV to a text stream, or atomically to a path. None and NaN become empty cells.

    `table` is a mapping of columns, or rows that are mappings, or rows that are sequences in the order of `names`.
    Given `names`, rows are written as they come and are not held in memory.
    """
    if isinstance(target, str | os.PathLike):
        with atomic_write(target) as stream:
            write_table(stream, table, names=names)
        return
    names, rows = _as_rows(table, names)
    if isinstance(target, io.TextIOWrapper):  # On Windows, standard output would add a second carriage return.
        target.reconfigure(newline="")
    # With this line end the csv module quotes both kinds of line break, in every version of Python.
    writer = csv.writer(target, lineterminator="\r\n")
    writer.writerow(map(_guarded, names))
    writer.writerows(map(_guarded, row) for row in rows)


def unguarded(cell: str) -> str:
    """A cell's text, without the spaces around it or the apostrophe that keeps it from being a formula."""
    cell = cell.strip()
    return cell[1:].strip() if cell.startswith("'") and _is_formula(cell) else cell


def _as_rows(table: Any, names: Sequence[str] | None) -> tuple[Sequence[str], Iterable[Iterable[Any]]]:
    if isinstance(table, Mapping):
        names = list(table) if names is None else names
        if len({len(table[name]) for name in names}) > 1:
            raise DataError("the columns to write differ in length")
        return names, zip(*(table[name] for name in names), strict=True)
    if names is None:
        table = list(table)
        names = list(dict.fromkeys(name for row in table for name in row.keys()))  # noqa: SIM118
    return names, (map(row.get, names) if isinstance(row, Mapping) else row for row in table)


def _is_formula(text: str) -> bool:
    return text.lstrip("' \t\r\n").startswith(_FORMULA_STARTS)


def _guarded(cell: Any) -> str:
    if isinstance(cell, float):
        return "" if cell != cell else str(cell)
    text = "" if cell is None else str(cell)
    return "'" + text if _is_formula(text) and (isinstance(cell, str) or parse_number(text) is None) else text
