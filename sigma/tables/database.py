"""Files, read by DuckDB into a table of its own that spills to disk, so that memory stays bounded."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from sigma.errors import DataError, LimitError
from sigma.tables import layout, staging
from sigma.tables.columns import Origin, encode
from sigma.tables.table import Chunk, Table, distinct_names
from sigma.tables.writing import unguarded
from sigma.text import printable

MOST_COLUMNS = 10_000
_HEAD_ROWS = 100
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "max_temp_directory_size": "16GB",
}
# DuckDB reserves memory for each column, so a wide table is allowed more.
_MEGABYTES, _MEGABYTES_A_COLUMN = 200, 2
# A last row of our own. DuckDB passes silently over all that follows an unclosed quote, and then this is absent.
_END = "\x04"
# Padding is NULL, and no cell is, so a short row can be told from one with empty cells.
_READ_CSV = """read_csv($path, columns = $columns, delim = $separator, quote = $quote, escape = $quote,
    new_line = '\\n', auto_detect = false, header = false, null_padding = true, nullstr = chr(30), parallel = false,
    hive_partitioning = false)"""


def file_table(path: Path, columns: Sequence[str] | None, missing: Collection[str], expected: Collection[str]) -> Table:
    source = printable(str(path), 200)
    with staging.opened(Path(os.path.expanduser(path)), source) as stream:
        store = _Store(source, missing)
        if stream.peek(4).startswith(b"PAR1"):
            return store.load_parquet(stream, columns)
        return store.load_text(stream, columns, expected)


class _Store:
    """One file's rows, in a table `cells` that has each row's `number` and then the columns c0, c1 and so on."""

    def __init__(self, source: str, missing: Collection[str]) -> None:
        self.source, self.missing = source, missing
        folder = tempfile.mkdtemp(prefix="sigma-")
        self.copy = Path(folder, "copy")
        self.connection = duckdb.connect(config={**_SETTINGS, "temp_directory": folder})
        weakref.finalize(self, _discard, self.connection, folder, os.getpid())
        self.connection.execute("SET enable_progress_bar = false")

    def load_parquet(self, stream: Any, columns: Sequence[str] | None) -> Table:
        with open(self.copy, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        reader, path = "read_parquet($path, hive_partitioning = false)", glob.escape(str(self.copy))
        found = [row[0] for row in self._run(f"DESCRIBE FROM {reader}", path=path).fetchall()]
        names = distinct_names(found if columns is None else columns, self.source)
        if len(names) != len(found):
            raise DataError(f"{self.source} has {len(found)} columns, but {len(names)} names were given")
        self._load(reader, len(names), "true")
        return self._table(dict(enumerate(names)), 0, str.strip)

    def load_text(self, stream: Any, columns: Sequence[str] | None, expected: Collection[str]) -> Table:
        blocks = staging.text_blocks(stream, self.source)
        first = next(blocks, "")
        lines = first.lstrip().split("\n", _HEAD_ROWS)[:_HEAD_ROWS]
        separator = layout.find_separator(lines, columns, expected)
        with open(self.copy, "wb") as copy:
            copy.writelines(staging.evened(block, separator) for block in chain([first], blocks))
            copy.write(f"\n{_END}\n".encode())
        width = max([len(columns or ()), *map(len, layout.split(lines, separator))]) + 1
        self._load(
            _READ_CSV,
            width,
            f"NOT ({_blank([0])} AND {_blank(range(width))})",
            columns={f"c{position}": "VARCHAR" for position in range(width)},
            separator=separator,
            quote='"' if layout.has_quoting(separator) else "",
        )
        self._check_end()
        tidy = _tidier(separator, first)
        rows = self._run(f"FROM cells WHERE rowid < {_HEAD_ROWS}").fetchall()
        head = {number: [tidy(cell) for cell in cells if cell is not None] for number, *cells in rows}
        header = layout.find_header(self.source, head, columns, expected)
        self._check_widths(header, width)
        marks = (True, not layout.shows_decimal_points(first)) if separator == ";" else ()
        return self._table(header.names, header.skipped, tidy, *marks)

    def _load(self, reader: str, width: int, wanted: str, **parameters: Any) -> None:
        if width > MOST_COLUMNS + 1:
            raise LimitError(f"{self.source} has more than {MOST_COLUMNS:,} columns")
        self._run(f"SET memory_limit = '{_MEGABYTES + _MEGABYTES_A_COLUMN * width}MB'")
        numbered = f"SELECT row_number() OVER () AS number, * FROM {reader} AS file({_fields(range(width))})"
        self._run(
            f"CREATE TABLE cells AS FROM ({numbered}) WHERE {wanted}", path=glob.escape(str(self.copy)), **parameters
        )
        self.copy.unlink()

    def _check_end(self) -> None:
        number, cell = self._run("SELECT number, c0 FROM cells ORDER BY number DESC LIMIT 1").fetchone() or (0, "")
        if cell != _END:
            raise DataError(f"{self.source}, row {max(number, 1)} or the next: a quoted cell is not closed")
        self._run(f"DELETE FROM cells WHERE number = {number}")

    def _check_widths(self, header: layout.Header, width: int) -> None:
        needed = max(header.names, default=0) + 1
        unnamed = [position for position in range(width) if position not in header.names]
        filled = f"coalesce({_fields(unnamed)}) IS NOT NULL AND NOT {_blank(unnamed)}"  # the first test is far cheaper
        ragged = f"rowid >= {header.skipped} AND (c{needed - 1} IS NULL OR {filled})"
        for number, *cells in self._run(f"FROM cells WHERE {ragged} LIMIT 1").fetchall():
            found = sum(cell is not None for cell in cells)
            fault = (
                f"expected {needed} cells, but found {found}"
                if found != needed
                else "a cell is in a column with no name"
            )
            raise DataError(f"{self.source}, row {number}: {fault}")

    def _table(self, names: dict[int, str], skipped: int, tidy: Callable[[str], str], *marks: bool) -> Table:
        def rows(start: int, stop: int) -> Chunk:
            run = f"rowid >= {start + skipped} AND rowid < {stop + skipped}"
            numbers, *cells = self._run(f"SELECT number, {_fields(names)} FROM cells WHERE {run}").fetchnumpy().values()
            origin = Origin(self.source, np.asarray(numbers), *marks)
            pairs = zip(names.values(), cells, strict=True)
            return Chunk({name: encode(name, origin, column, self.missing, tidy) for name, column in pairs}, origin)

        return Table(tuple(names.values()), self._run("SELECT count(*) FROM cells").fetchone()[0] - skipped, rows)

    def _run(self, query: str, **parameters: Any) -> Any:
        try:
            return self.connection.execute(query, parameters)
        except duckdb.Error as error:
            raise _explained(self.source, str(error).replace(str(self.copy), self.source)) from error
        except RuntimeError as error:  # How DuckDB reports Ctrl-C.
            raise (KeyboardInterrupt() if "interrupted" in str(error) else error) from None


def _discard(connection: Any, folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker must leave its parent's table alone.
        connection.close()
        shutil.rmtree(folder, ignore_errors=True)


def _fields(positions: Collection[int]) -> str:
    return ", ".join(f"c{position}" for position in positions)


def _blank(positions: Collection[int]) -> str:
    return f"regexp_full_match(concat({_fields(positions)}), '[\\s\\xa0]*')"


def _tidier(separator: str, start: str) -> Callable[[str], str]:
    if separator == ",":
        return unguarded
    if layout.has_quoting(separator):
        return str.strip
    # `""` is a word, unless the file quotes its cells or has no other way to write an empty one.
    return partial(_unquoted, 2 if start.startswith('"') or separator == layout.NO_SEPARATOR else 3)


def _unquoted(shortest: int, cell: str) -> str:
    cell = cell.strip()
    if len(cell) >= shortest and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', ""):
        return cell[1:-1].replace('""', '"').strip()
    return cell


def _explained(source: str, message: str) -> DataError:
    line = re.search(r"CSV Error on Line: (\d+)", message)
    if line and "unterminated quote" in message:
        return DataError(f"{source}, row {line[1]}: a quoted cell is not closed, or has more text after its quote")
    if line and "Expected Number of Columns" in message:
        return DataError(f"{source}, row {line[1]}: this row has more cells than the first rows have")
    if line and "line size" in message:
        return DataError(f"{source}, row {line[1]}: this row is too long; is a quoted cell left open?")
    return DataError(f"cannot read {source}: {printable(message.splitlines()[0], 300)}")
