"""Tables in and out."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.cli.display import FEW_ROWS, number
from sigma.cli.options import listed
from sigma.cli.terminal import print_table, say
from sigma.interop.classifiers.layouts import Layout
from sigma.interop.classifiers.predicting import as_columns
from sigma.language import identifier
from sigma.piecewise.histories import by_position
from sigma.runtime.results.beliefs import History
from sigma.tables import Table, write_table

Columns = Mapping[str, Sequence[Any]]


def read_data(
    layout: Layout,
    path: Path,
    columns: Sequence[str] | None,
    no_header: bool,
    missing: Sequence[str] | None,
    ignore: Sequence[str] | None,
    sequence: str | None,
    scored: str | None = None,
) -> Table:
    names = listed(columns) or (layout.default_columns() if no_header else None)
    return layout.read(path, names, missing or (), listed(ignore, layout.predicates), sequence, scored)


def table_of(history: History, layout: Layout, key: str, keys: Sequence[int], probabilities: bool = False) -> Columns:
    """What a run recorded, between a column that numbers its rows and one of their log evidence.

    If sequences were recorded, each of their positions has a row, and the first has the log evidence.
    """
    columns: dict[str, Sequence[Any]] = {}
    flat = {name: found for name, recorded in history.recorded.items() if (found := by_position(recorded))}
    along, lengths, _ = next(iter(flat.values()), (None, np.ones(history.cycles, int), None))
    cycles = np.repeat(np.arange(history.cycles), lengths)
    positions = np.arange(len(cycles)) - (np.cumsum(lengths) - lengths)[cycles]
    for name, recorded in history.recorded.items():
        title = layout.column_of(name)
        if along and name in flat and flat[name][0].domain.name == along.domain.name:
            columns |= as_columns(flat[name][2], title, probabilities)
        else:
            columns |= {k: _at(cells, cycles) for k, cells in as_columns(recorded, title, probabilities).items()}
        if name in layout.notations and title in columns and not layout.notations[name].given:
            columns[title] = list(map(layout.notations[name].as_given, columns[title]))
    numbering = {identifier("sequence" if along and key == "row" else key, columns): _at(keys, cycles)}
    if along:
        numbering[identifier(along.name, {**columns, **numbering})] = _at(along.labels, positions)
    evidence = np.where(positions == 0, history.log_evidence[cycles], np.array(None)).tolist()
    return {**numbering, **columns, identifier("log_evidence", columns): evidence}


def _at(cells: Sequence[Any], indices: NDArray[np.int64]) -> list[Any]:
    return list(map(cells.__getitem__, indices.tolist()))


def deliver(columns: Columns, output: Path | None, most_rows: int = FEW_ROWS) -> None:
    """CSV goes to a file or a pipe. A terminal gets the first rows, aligned."""
    if output or not sys.stdout.isatty():
        write_table(output or sys.stdout, columns)
        sys.stdout.flush()
        return
    rows = list(islice(zip(*columns.values(), strict=True), most_rows))
    numeric = [i for i in range(len(columns)) if not any(isinstance(row[i], str) for row in rows)]
    print_table(list(columns), [map(cell_text, row) for row in rows], numeric)
    if hidden := max(map(len, columns.values())) - len(rows):
        say(f"... and {hidden:,} more; --output FILE writes them all", "dim")


def cell_text(cell: object) -> str:
    return number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)
