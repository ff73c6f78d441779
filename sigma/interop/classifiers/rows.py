"""Tables made of some of the rows of another."""

from __future__ import annotations

import numpy as np

from sigma.tables import Chunk, Table


def in_memory(chunk: Chunk) -> Table:
    return Table(tuple(chunk.columns), chunk.length, lambda start, stop: chunk.take(slice(start, stop)))


def hold_out(table: Table, every: int) -> tuple[Table, Table]:
    """The rows to learn from, and every so many-th row."""
    held = np.arange(1, table.length + 1) % every == 0
    return table.subset(~held), table.subset(held)
