"""The rows of totals that people put below a spreadsheet's data."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.tables.columns import Column
from sigma.tables.table import Chunk, Table
from sigma.text import quoted

_LABEL = re.compile(
    r"((grand )?total(s|e|es)?|totaal|sum(me|ma|a)?|somme|gesamt\w*|итого|合[计計]|mean|average):?", re.IGNORECASE
)
_MEANS = "mean", "average"
_HAS_DIGIT = re.compile(r"\d")
# A total that is shown rounded is within this share of the true one.
_ROUNDING = 0.005
_MOST_EMPTY_ROWS = 10


def ends_in_a_label(table: Table) -> bool:
    end = _end_of_data(table)
    filled = _filled(table.rows(end - 1, end)) if end >= 3 else []
    return len(filled) >= 2 and bool(_LABEL.fullmatch(str(filled[0].cells()[0])))


def _filled(row: Chunk) -> list[Column]:
    return [column for column in row.columns.values() if column.cells()[0] is not None]


def without_totals(table: Table) -> Table:
    """A last row of a word such as "Total" and numbers is dropped if they add up, and is otherwise an error."""
    if not ends_in_a_label(table):
        return table
    end = _end_of_data(table)
    label, *others = _filled(row := table.rows(end - 1, end))
    word, above = str(label.cells()[0]), replace(table, length=end - 1)
    is_data = not all(_HAS_DIGIT.search(str(column.cells()[0])) for column in others)
    if is_data or any(word in chunk.columns[label.name].cells() for chunk in above.chunks()):
        return table
    data = without_totals(replace(above, length=_end_of_data(above)))
    if not any(_summarises(column, data, word.lower().startswith(_MEANS)) for column in others):
        raise DataError(
            f"{row.where(0)}: {quoted(word)} looks like a row of totals, but does not add up; "
            "delete it, or if it is data, move it up"
        )
    return data


def _end_of_data(table: Table) -> int:
    """Its length, less a few empty rows at the end."""
    for end in range(table.length, max(table.length - _MOST_EMPTY_ROWS, 0), -1):
        if _filled(table.rows(end - 1, end)):
            return end
    return table.length


def _summarises(cell: Column, data: Table, is_mean: bool) -> bool:
    with suppress(DataError):
        numbers = np.concatenate([chunk.columns[cell.name].as_numbers() for chunk in data.chunks()])
        total, count = np.nansum(numbers), max(np.count_nonzero(~np.isnan(numbers)), 1)
        return bool(np.isclose(cell.as_numbers()[0], total / count if is_mean else total, _ROUNDING))
    return False
