"""A table, and the runs of rows in which it is read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.errors import DataError, did_you_mean
from sigma.tables.columns import Column, Origin
from sigma.text import loosely, quoted

# A chunk of a wide table has fewer rows, so that it holds no more cells than this.
_MOST_CELLS = 2**22


class Chunk(Struct, frozen=True, eq=False):
    """Some rows of a table. Each chunk's columns have labels of their own."""

    columns: dict[str, Column]
    origin: Origin

    @property
    def length(self) -> int:
        return len(self.origin.rows)

    def where(self, index: int) -> str:
        """A row's place, for messages: "train.csv, row 17".

        A file's rows are numbered as a spreadsheet shows them, header included. Other rows count from 1.
        """
        return self.origin.where(index)

    def take(self, indices: Any) -> Chunk:
        """The rows at `indices`, which may also be a slice or a mask."""
        return Chunk({name: column.take(indices) for name, column in self.columns.items()}, self.origin.take(indices))


class Table(Struct, frozen=True, eq=False):
    """Named columns of `length` rows, which can be read any number of times. `rows(start, stop)` reads a run.

    `separator` is what stood between the cells, if they came from text.
    """

    names: tuple[str, ...]
    length: int
    rows: Callable[[int, int], Chunk]
    separator: str = ""

    def chunks(self, size: int = 65536) -> Iterator[Chunk]:
        """All the rows in order, at most `size` at a time."""
        size = max(min(size, _MOST_CELLS // max(len(self.names), 1)), 1)
        return (self.rows(start, min(start + size, self.length)) for start in range(0, self.length, size))

    def whole(self) -> Chunk:
        return self.rows(0, self.length)

    def subset(self, wanted: NDArray[np.bool_]) -> Table:
        """The wanted rows, which are read only when they are needed."""
        indices = np.flatnonzero(wanted)

        def rows(start: int, stop: int) -> Chunk:
            some = indices[start:stop]
            return self.rows(int(some[0]), int(some[-1]) + 1).take(some - some[0]) if len(some) else self.rows(0, 0)

        return Table(self.names, len(indices), rows)


def find_column(name: str, names: Sequence[str], purpose: str) -> str:
    """The column of that name, in any letter case that leaves no doubt."""
    alike = [name] if name in names else [other for other in names if loosely(other) == loosely(name.strip())]
    if len(alike) != 1:
        hint = did_you_mean(name, names) or f"; the columns are {', '.join(map(quoted, names[:30]))}"
        raise DataError(f"there is no column {quoted(name)} to {purpose}{hint}")
    return alike[0]


def distinct_names(names: Sequence[object], place: str) -> tuple[str, ...]:
    """The names as text, or an error if one is used twice."""
    texts = tuple(str(name).strip() for name in names)
    for name, uses in Counter(texts).items():
        if uses > 1:
            raise DataError(f"{place}: {uses} columns are named {quoted(name)}; give each its own name")
    return texts
