"""Tables made of some of the rows of another."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sigma.tables import Chunk, Table


def in_memory(chunk: Chunk) -> Table:
    return Table(tuple(chunk.columns), chunk.length, lambda start, stop: chunk.take(slice(start, stop)))


def subset(table: Table, wanted: NDArray[np.bool_]) -> Table:
    """The wanted rows, which are read only when they are needed."""
    indices = np.flatnonzero(wanted)

    def rows(start: int, stop: int) -> Chunk:
        some = indices[start:stop]
        return table.rows(int(some[0]), int(some[-1]) + 1).take(some - some[0]) if len(some) else table.rows(0, 0)

    return Table(table.names, len(indices), rows)


def hold_out(table: Table, every: int) -> tuple[Table, Table]:
    """The rows to learn from, and every so many-th row."""
    held = np.arange(1, table.length + 1) % every == 0
    return subset(table, ~held), subset(table, held)
