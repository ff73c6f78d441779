"""From the rows of a text file or a sheet to named columns: which row is the header, and which rows fit it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, compress, islice
from typing import Any

from msgspec import Struct

from sigma.errors import DataError, LimitError
from sigma.tables.table import distinct_names
from sigma.tables.writing import unguarded
from sigma.text import loosely, parse_number, printable, quoted

MOST_COLUMNS = 10_000
HEAD_ROWS, TITLE_ROWS = 100, 10
_NO_HEADER = "if the file has no header, name its columns with --columns (in Python, columns=)"
# So few rows stay in the processor's cache, and die before the garbage collector has to look at them.
_BATCH = 500

Batch = tuple[Sequence[int], list[tuple[Any, ...]]]


class Request(Struct, frozen=True):
    """A file's name as messages show it, and the options of `read_table`."""

    source: str
    columns: Sequence[str] | None
    missing: Collection[str]
    expected: Collection[str]
    likely: Collection[str]

    def knows(self, cells: Sequence[Any]) -> bool:
        """Whether a cell is a name that the caller knows, or a row of one, such as `Bit.x`."""
        known, names = set(map(loosely, [*self.expected, *self.likely])), [loosely(str(cell)) for cell in cells]
        return any(name in known or not known.isdisjoint(_stems(name)) for name in names)


def _stems(name: str) -> list[str]:
    """What stands before each dot, since a part's predicate has dots of its own."""
    return [name[: dot.start()] for dot in re.finditer(r"\.(?=\S+$)", name)]


def named_columns(rows: Iterator[list[Any]], request: Request) -> tuple[tuple[str, ...], Iterator[Batch]]:
    """The columns' names, and batches of the rows below them: their numbers, and the cells of each column."""
    top, head = [], {}
    for row in rows:
        top.append(row)
        if any(cells := [unguarded(str(cell)) for cell in row]):
            head[len(top)] = cells
        if len(head) == HEAD_ROWS:
            break
    if any(len(row) > MOST_COLUMNS for row in head.values()):
        raise LimitError(f"{request.source} has more than {MOST_COLUMNS:,} columns")
    number, names = _header(head, request)
    return tuple(names.values()), _batches(chain(top[number:], rows), number + 1, list(names), request.source)


def _header(head: dict[int, list[str]], request: Request) -> tuple[int, dict[int, str]]:
    """The header's number, or 0 if there is none, and the name at each position that holds a column."""
    if request.columns is not None:
        names, first = distinct_names(request.columns, request.source), min(head, default=0)
        repeated = [loosely(cell) for cell in head.get(first, ()) if cell] == list(map(loosely, names))
        return first * repeated, dict(enumerate(names))
    if not head:
        raise DataError(f"{request.source} is empty")
    # A title is at most half as wide as the table, or else is set off from a known header by an empty row.
    reaches = {number: max(p + 1 for p, cell in enumerate(row) if cell) for number, row in head.items()}
    usual = sorted(reaches.values())[len(head) * 3 // 4]
    wide = [number for number in list(head)[:TITLE_ROWS] if 2 * reaches[number] > usual] or [min(head)]
    known = next((number for number in wide if request.knows(head[number])), wide[0])
    number = wide[0] if known - 1 in head else known
    cells, place = head[number][: reaches[number]], f"{request.source}, row {number}"
    _check_names(place, [cell for cell in cells if cell], request)
    used = {p for below, row in head.items() if below >= number for p, cell in enumerate(row) if cell}
    spellings = {loosely(name): name for name in request.expected}
    found = {p: c if c in request.expected else spellings.get(loosely(c), c) for p, c in enumerate(cells) if p in used}
    names = distinct_names([name or f"column {p + 1}" for p, name in found.items()], place)
    return number, dict(zip(found, names, strict=True))


def _check_names(place: str, cells: Sequence[str], request: Request) -> None:
    shown, expected = quoted(", ".join(cells)), printable(", ".join(sorted(request.expected)))
    if request.expected and not request.knows(cells):
        raise DataError(f"{place}: {shown} names none of {expected}; {_NO_HEADER}")
    numbers = [cell for cell in cells if parse_number(cell.replace(",", ".")) is not None]
    fractions = [cell for cell in numbers if not cell.isdigit()]  # Whole numbers, such as years, can name columns.
    counting = cells == [str(n) for n in range(len(cells))] and request.knows(cells)  # as pandas names them
    like_data = numbers == cells or 2 * len(set(cells)) < len(cells) or 2 * len(fractions) > len(cells)
    if like_data and not (request.expected or counting):
        raise DataError(f"{place}: {shown} looks like data, not names; {_NO_HEADER}")


def _batches(rows: Iterator[list[Any]], start: int, positions: list[int], source: str) -> Iterator[Batch]:
    width, named = positions[-1] + 1, set(positions)

    def fitted(number: int, row: list[Any]) -> list[Any]:
        filled = {position for position, cell in enumerate(row) if str(cell).strip()}
        if filled - named or (filled and len(row) < width):
            found = f"expected {width} cells, but found {len(row)}"
            raise DataError(f"{source}, row {number}: {found if len(row) != width else 'a cell has no column name'}")
        return row[:width] if filled else [""] * width

    while batch := list(islice(rows, _BATCH)):
        numbers: Sequence[int] = range(start, start := start + len(batch))
        if not all(batch):  # empty lines, as between sentences, need not send the others row by row
            numbers, batch = list(compress(numbers, batch)), list(filter(None, batch))
        lengths, columns = set(map(len, batch)), list(zip(*batch, strict=False))
        unnamed = {cell for position, cells in enumerate(columns) if position not in named for cell in cells}
        has_blanks = lengths == {1} and any(_is_blank([cell], width) for cell in set(columns[0]))
        if len(lengths) > 1 or len(columns) < width or unnamed - {""} or has_blanks:
            kept = {n: fitted(n, row) for n, row in zip(numbers, batch, strict=True) if not _is_blank(row, width)}
            numbers, columns = list(kept), list(zip(*kept.values(), strict=True))
        if numbers:
            yield numbers, [columns[position] for position in positions]


def _is_blank(row: list[Any], width: int) -> bool:
    """Whether a row is a blank line, which a row of empty cells is not. In a single column, such a row is `""`."""
    return not row or (len(row) == 1 and (str(row[0]).isspace() or (row == [""] and width > 1)))
