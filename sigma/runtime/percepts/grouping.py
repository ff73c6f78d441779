"""Tables that have a row for each position of a sequence, as tables with a row for each sequence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.errors import DataError
from sigma.language.model import Argument, Model
from sigma.piecewise import STATE, Integers, Reals, Symbols, is_open_ended
from sigma.tables import Chunk, Column, Table
from sigma.text import parse_number, quoted, split_name

# What the column of `sequence` is for, as a message says it.
TO_JOIN = "join rows by"
# A larger table is read twice: for where its sequences end, and for their cells.
MOST_HELD_CELLS = 2**21


def in_sequences(table: Table, model: Model, keys: Mapping[str, str], sequence: str | None, marks: bool) -> Table:
    """Join the rows that agree in the column `sequence`, or else those between blank lines, if they are positions.

    `keys` has the keyword of each column that is a percept. A column such as `Feature.suffix` joins `Feature`.
    With `marks`, the table has a way to say that a value is missing, so a row with none can be a position.
    """
    along = {name: arguments for name, key in keys.items() if (arguments := _along(model, key))}
    if sequence is None:
        # A lone argument's cell could be the one value that holds.
        listing = [name for name in along if len(along[name]) > 1 or _kind(model, keys[name]) == "signal"]
        if not (listing and _has_single_values(table, listing)):
            return table
    elif not along:
        raise DataError("no column can be a sequence, which needs a predicate whose first argument is open-ended")
    elif (empty := np.concatenate([np.zeros(0, bool), *map(_are_empty, table.chunks())])).any():
        table = table.subset(~empty)
    if 0 < table.length * len(table.names) <= MOST_HELD_CELLS:
        whole = table.whole()
        table = replace(table, rows=lambda start, stop: whole.take(slice(start, stop)))
    bounds = _bounds(table, sequence, marks)

    def rows(start: int, stop: int) -> Chunk:
        chunk = table.rows(int(bounds[start]), int(bounds[stop]))
        edges = bounds[start : stop + 1] - bounds[start]
        origin, columns = replace(chunk.origin.take(edges[:-1]), unit="the sequence from row"), {}
        for name, group in groups.items():
            if group[0] in along:
                cells = _positions(model, {keys[each]: chunk.columns[each] for each in group}, along[group[0]], edges)
                columns[name] = Column(name, origin, objects=cells)
            else:
                columns[name] = _one_each(chunk.columns[name], edges)
        return Chunk(columns, origin)

    groups: dict[str, list[str]] = {}
    for name, key in keys.items():
        groups.setdefault(split_name(key, model.predicates)[0] if name in along else name, []).append(name)
    return Table(tuple(groups), len(bounds) - 1, rows)


def _kind(model: Model, key: str) -> str:
    return model.predicates[split_name(key, model.predicates)[0]].kind


def _along(model: Model, key: str) -> list[Argument]:
    """The arguments of a keyword's predicate, if the first is open-ended and universal, and is not given."""
    name, _, row = split_name(key, model.predicates)
    predicate = model.predicates.get(name)
    arguments = [argument for argument in predicate.arguments if argument.domain != STATE] if predicate else []
    given = row and parse_number(row.partition(".")[0]) is not None
    return arguments if arguments and is_open_ended(arguments[0].domain) and not (arguments[0].unique or given) else []


def _has_lists(column: Column) -> bool:
    return column.objects is not None or (column.numbers is not None and column.numbers.ndim > 1)


def _has_single_values(table: Table, names: Sequence[str]) -> bool:
    """Whether the first cells that are filled hold one value each, rather than a whole sequence."""
    for chunk in table.chunks(1024):
        columns = [chunk.columns[name] for name in names]
        if any(map(_has_lists, columns)):
            return False
        if any(column.as_labels()[0] for column in columns):
            return True
    return False


def _bounds(table: Table, sequence: str | None, marks: bool) -> NDArray[np.int64]:
    """The row at which each sequence starts, and then the end. An empty cell of `sequence` repeats the one above."""
    starts, last, done, empty = [], None, 0, ""
    for chunk in table.chunks():
        if sequence is None:
            numbers = chunk.origin.rows
            starts += (
                np.flatnonzero(np.diff(numbers, prepend=numbers[0] if last is None else last) > 1) + done
            ).tolist()
            last, empty = numbers[-1], empty or _first_empty(chunk)
        else:
            for row, cell in enumerate(chunk.columns[sequence].cells(), done):
                if cell is not None and cell != last:
                    starts.append(row)
                    last = cell
        done += chunk.length
    if starts and sequence is None:  # among blank lines such a row is a position, unless it only pads the file
        empty = _first_empty(chunk.take(slice(chunk.length - 1, chunk.length)))
    if empty and not marks:
        raise DataError(
            f"{empty} has only empty cells, so it could end a sequence or be a part of one. To end one, leave the line"
            " blank, or number the sequences in a column and name it with --sequence; to keep it, use --missing"
        )
    return np.unique([0, *starts, table.length])


def _are_empty(chunk: Chunk) -> NDArray[np.bool_]:
    """The rows of a file that have only empty cells. A spreadsheet saves a blank line so."""
    columns = list(chunk.columns.values())
    if not chunk.origin.source or len(columns) < 2 or any(map(_has_lists, columns)):
        return np.zeros(chunk.length, bool)
    return np.asarray(np.all([column.as_labels()[1] < 0 for column in columns], axis=0))


def _first_empty(chunk: Chunk) -> str:
    return chunk.where(int(empty.argmax())) if (empty := _are_empty(chunk)).any() else ""


def _positions(
    model: Model, columns: Mapping[str, Column], arguments: Sequence[Argument], edges: NDArray[np.int64]
) -> list[Any]:
    """Each sequence's value, from the columns of one predicate."""
    cells: dict[str, list[Any]] = {}
    for key, column in columns.items():
        numeric = isinstance(arguments[-1].domain, Reals) or _kind(model, key) == "signal"
        read = Column(column.name, column.origin, numbers=column.as_numbers()) if numeric and column.labels else column
        cells[split_name(key, model.predicates)[2]] = read.cells()
    if "" in cells and len(cells) > 1:
        raise DataError(f"the columns {', '.join(map(quoted, columns))} give the same predicate twice")
    values = cells.get("") or _by_position(cells, arguments)
    sequences = [values[start:stop] for start, stop in pairwise(edges.tolist())]
    assert isinstance(domain := arguments[0].domain, Integers)
    if len(arguments) == 1:  # a list of 0s and 1s would name positions
        return [dict(enumerate(each, domain.low)) for each in sequences]
    return sequences


def _by_position(cells: Mapping[str, list[Any]], arguments: Sequence[Argument]) -> list[Any]:
    """A mapping for each position or, which is far quicker to make and to read, a tuple with a symbol for every row."""
    if [argument.unique for argument in arguments] == [False, False, True] and isinstance(arguments[2].domain, Symbols):
        rows = arguments[1].domain
        if isinstance(rows, Symbols) and not rows.growing and len(cells) > 1 and cells.keys() == set(rows.symbols):
            return list(zip(*map(cells.__getitem__, rows.symbols), strict=True))
    return [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]


def _one_each(column: Column, edges: NDArray[np.int64]) -> Column:
    """A column that speaks of whole sequences. Its value may be repeated, or stand in just one row."""
    cells, chosen = column.cells(), []
    for start, stop in pairwise(edges.tolist()):
        filled = [row for row in range(start, stop) if cells[row] is not None] or [start]
        if other := next((row for row in filled if cells[row] != cells[filled[0]]), None):
            raise DataError(
                f"{column.origin.where(other)}: column {quoted(column.name)} changes within a sequence, but its"
                " predicate has one value for the whole of it"
            )
        chosen.append(filled[0])
    return column.take(chosen)
