"""The formats of files, each told by its first bytes and read by its own library."""

from __future__ import annotations

import glob
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from sigma.errors import DataError, LimitError
from sigma.files import decode_text
from sigma.tables.columns import Origin
from sigma.tables.delimited import LONGEST_LINE, text_table
from sigma.tables.headers import TITLE_ROWS, Request, named_columns
from sigma.tables.memory import memory_table
from sigma.tables.table import Chunk, Table
from sigma.text import printable

MOST_BYTES = 2**31
MOST_ROWS = 10**8
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(?:(?:#|//|```).*\n\s*)?(\[\s*)?\{\s*"')


def file_table(path: str | os.PathLike[str], request: Request) -> Table:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            if stream.peek(4).startswith(b"PAR1"):
                return _parquet_table(stream, request)
            if stream.peek(4).startswith(_WORKBOOKS):
                return _sheet_table(stream, request)
            blocks = _text_blocks(stream, request.source)
            first = next(blocks, "")
            if _JSON.match(first):
                return _json_table("".join([first, *blocks]), request)
            return text_table(first, blocks, request)
    except DataError:
        raise
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise DataError(f"cannot read {request.source}: {getattr(error, 'strerror', None) or error}") from error


def _text_blocks(stream: Any, source: str) -> Iterator[str]:
    """The text in blocks of whole lines, with plain line ends. UTF-16 and old Macs' text are one block."""
    size = lines = 0
    while block := stream.read(LONGEST_LINE):
        if block.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or (b"\r" in block and b"\n" not in block):
            rest = b"".join(stream.read(LONGEST_LINE) for _ in range(MOST_BYTES // LONGEST_LINE))
        elif len(rest := stream.readline(LONGEST_LINE)) == LONGEST_LINE:
            raise LimitError(f"{source}: a row may have at most {LONGEST_LINE:,} bytes")
        size, lines = size + len(block) + len(rest), lines + block.count(b"\n")
        if size > MOST_BYTES or lines > MOST_ROWS:
            raise LimitError(f"{source} has more than {MOST_ROWS:,} rows or {MOST_BYTES:,} bytes; split it")
        yield decode_text(block + rest, source).replace("\r\n", "\n").replace("\r", "\n")


def _json_table(text: str, request: Request) -> Table:
    """An object on each line, or one array of objects."""
    records: dict[int, Any] = {}
    try:
        if text.lstrip().startswith("["):
            records.update(enumerate(json.loads(text), 1))
        else:
            records.update((n, json.loads(line)) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    except json.JSONDecodeError as error:
        line = text.split("\n").index(error.doc) + 1 if "\n" not in error.doc else error.lineno
        raise DataError(f"{request.source}, line {line}: this is not JSON: {error.msg}") from None
    if stray := next((number for number, record in records.items() if not isinstance(record, dict)), 0):
        raise DataError(f"{request.source}, row {stray}: each row must be a JSON object")
    names = dict.fromkeys(chain.from_iterable(records.values()))
    cells = {name: [record.get(name) for record in records.values()] for name in names}
    return memory_table(cells, request.columns, request.missing, Origin(request.source, np.array(list(records))))


def _sheet_table(stream: Any, request: Request) -> Table:
    """The first sheet that names a known column, or else the first with several columns."""
    from python_calamine import CalamineError, CellError, load_workbook

    def as_shown(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        return int(cell) if isinstance(cell, float) and cell.is_integer() else cell

    def merit(rows: list[list[Any]]) -> tuple[bool, bool, bool]:
        return any(map(request.knows, rows[:TITLE_ROWS])), len(rows) > 1 and len(rows[0]) > 1, bool(rows)

    try:
        book = load_workbook(io.BytesIO(stream.read()))
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        grids = (sheet.to_python(skip_empty_area=False, preserve_errors=True) for sheet in sheets)
        rows: list[list[Any]] = max(grids, key=merit, default=[])
    except CalamineError as error:
        raise DataError(f"cannot read {request.source} as a workbook: {printable(str(error), 200)}") from None
    names, unread = named_columns((list(map(as_shown, row)) for row in rows), request)
    batches = list(unread)
    cells = {name: [cell for _, columns in batches for cell in columns[p]] for p, name in enumerate(names)}
    numbers = np.array([number for numbers, _ in batches for number in numbers], int)
    return memory_table(cells, None, request.missing, Origin(request.source, numbers))


def _parquet_table(stream: Any, request: Request) -> Table:
    """DuckDB is given a copy, since it would take the user's path for a pattern, and cannot read a pipe."""
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET enable_progress_bar = false")
    with tempfile.TemporaryDirectory(prefix="sigma-") as folder:
        with open(path := os.path.join(folder, "table"), "wb") as copy:
            shutil.copyfileobj(stream, copy)
        try:
            file = database.read_parquet(glob.escape(path), hive_partitioning=False)
            if (length := len(file)) > MOST_ROWS:
                raise LimitError(f"{request.source} has more than {MOST_ROWS:,} rows; split it")
            file.create("cells")
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(path, request.source)
            raise DataError(f"cannot read {request.source}: {printable(cause, 300)}") from None

    def rows(start: int, stop: int) -> Chunk:
        cells = database.table("cells").limit(stop - start, start).fetchnumpy()
        origin = Origin(request.source, np.arange(start, stop) + 1)
        return memory_table(cells, request.columns, request.missing, origin).whole()

    return Table(tuple(rows(0, 0).columns), length, rows)
