"""How the first rows of a text file say that it is laid out: its separator, and which row is its header.

DuckDB's own sniffer is not used, because it drops rows without a word: it skips those above the first wide one, takes a
ragged file for one column, and joins all the rows between two words that are quotation marks.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sigma.errors import DataError
from sigma.tables.table import distinct_names
from sigma.text import parse_number, printable, quoted

# The separator of a file with one column: a character that text does not hold.
NO_SEPARATOR = "\x1f"
# In order of preference: a file that has both semicolons and commas in each row has decimal commas.
_SEPARATORS = ("\t", ";", ",", "|", " ", NO_SEPARATOR)
_MOST_TITLE_ROWS = 10
_PLAINLY_DECIMAL = r"(?![1-9]\d{0,2}\.\d{3}\b)\d*\.\d+"
_NO_HEADER = "if the file has no header, name its columns with --columns (in Python, columns=)"


@dataclass(frozen=True)
class Header:
    """The name of the column at each position that has one, and how many non-empty rows come before the data."""

    names: dict[int, str]
    skipped: int


def has_quoting(separator: str) -> bool:
    """Whether a quoted cell may hold separators and line breaks. Elsewhere a lone `"` is a word, as in corpora."""
    return separator not in ("\t", NO_SEPARATOR)


def split(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The cells of each non-empty line. This only sizes a file up; DuckDB reads it."""
    quoting: Any = csv.QUOTE_MINIMAL if has_quoting(separator) else csv.QUOTE_NONE
    lines = [line.strip(" \n")[: csv.field_size_limit()] for line in lines if line.strip()]
    return [next(csv.reader([line], delimiter=separator, quoting=quoting, skipinitialspace=True)) for line in lines]


def find_separator(lines: Sequence[str], columns: Sequence[str] | None, expected: Collection[str]) -> str:
    """The separator that gives the columns that the caller knows of, and then the most rows of one width."""

    def merit(separator: str) -> tuple[bool, float]:
        rows = split(lines, separator)
        if separator == NO_SEPARATOR:
            width, agreeing = 1, len(rows) / 2
        else:
            width, agreeing = Counter([len(row) for row in rows if len(row) > 1] or [0]).most_common(1)[0]
        if not width:
            return False, -1
        if columns is not None:
            fits = width == len(columns)
        else:
            fits = any(_knows(row, expected) for row in rows[:_MOST_TITLE_ROWS] if len(row) > 1 or width == 1)
        return fits, 0 if separator == " " and agreeing < max(len(rows), 2) else agreeing

    return max(_SEPARATORS, key=merit)


def shows_decimal_points(text: str) -> bool:
    """Whether, between semicolons, no number has a decimal comma, and some point cannot be a thousands mark."""
    cell = r'(?m)(?:^|;)[ "+-]*(?:{})[ "]*(?:;|$)'.format
    return not re.search(cell(r"[\d.]+,\d+"), text) and bool(re.search(cell(_PLAINLY_DECIMAL), text))


def find_header(
    source: str, head: dict[int, list[str]], columns: Sequence[str] | None, expected: Collection[str]
) -> Header:
    """The header of a file whose first non-empty rows, by number, are `head`."""
    rows = list(head.values())
    if columns is not None:
        names = distinct_names(columns, source)
        repeated = bool(rows) and [cell.casefold() for cell in rows[0][: _reach(rows[0])]] == [
            n.casefold() for n in names
        ]
        return Header(dict(enumerate(names)), int(repeated))
    if not rows:
        raise DataError(f"{source} is empty")
    titles = _count_titles(head, expected)
    cells, place = rows[titles], f"{source}, row {list(head)[titles]}"
    _check_names(place, cells, expected)
    spellings = {name.casefold(): name for name in expected}
    positions = [p for p in range(_reach(cells)) if any(row[p : p + 1] not in ([], [""]) for row in rows[titles:])]
    found = [cells[p] if cells[p] in expected else spellings.get(cells[p].casefold(), cells[p]) for p in positions]
    names = distinct_names([name or f"column {p + 1}" for p, name in zip(positions, found, strict=True)], place)
    return Header(dict(zip(positions, names, strict=True)), titles + 1)


def _count_titles(head: dict[int, list[str]], expected: Collection[str]) -> int:
    """A title is set off from a known header by an empty row, or else is at most half as wide as the table."""
    first = list(head.items())[:_MOST_TITLE_ROWS]
    known = next((index for index, (_, row) in enumerate(first) if _knows(row, expected) and _is_wide(row, head)), None)
    if known is not None and first[known][0] - 1 not in head:
        return known
    return next((index for index, (_, row) in enumerate(first) if _is_wide(row, head)), 0)


def _is_wide(row: Sequence[str], head: dict[int, list[str]]) -> bool:
    reaches = sorted(map(_reach, head.values()))
    return 2 * _reach(row) > reaches[len(reaches) * 3 // 4]


def _check_names(place: str, cells: Sequence[str], expected: Collection[str]) -> None:
    filled = [cell for cell in cells if cell]
    shown = quoted(", ".join(filled))
    if expected and not _knows(cells, expected):
        raise DataError(f"{place}: {shown} names none of {printable(', '.join(sorted(expected)))}; {_NO_HEADER}")
    numbers = [parse_number(cell.replace(",", ".")) is not None for cell in filled]
    if not expected and (all(numbers) or len(set(filled)) < len(filled) / 2 or _mostly_fractions(filled, numbers)):
        raise DataError(f"{place}: {shown} looks like data, not names; {_NO_HEADER}")


def _mostly_fractions(cells: Sequence[str], numbers: Sequence[bool]) -> bool:
    """Whole numbers, such as years, can name columns; others hardly do."""
    return 2 * sum(number and not cell.isdigit() for cell, number in zip(cells, numbers, strict=True)) > len(cells)


def _knows(cells: Sequence[str], expected: Collection[str]) -> bool:
    """Whether a cell is an expected name, or a row of one, such as `Bit.x`."""
    known = {name.casefold() for name in expected}
    spellings = (cell.strip(' "').casefold() for cell in cells)
    return any(cell in known or re.sub(r"\.\S+$", "", cell) in known for cell in spellings)


def _reach(cells: Sequence[str]) -> int:
    """How many cells there are up to the last that is not empty."""
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)
