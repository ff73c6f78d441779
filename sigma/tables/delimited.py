"""Text with a separator between its cells, as the csv module reads it.

The sniffers of csv and DuckDB are not used, because they lose rows without a word: they take a ragged file for one
column, and join all the rows between two words that are quotation marks.
"""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from sigma.errors import DataError
from sigma.tables.columns import Origin, encode
from sigma.tables.headers import HEAD_ROWS, TITLE_ROWS, Request, named_columns
from sigma.tables.spooling import Spool
from sigma.tables.table import Chunk, Table
from sigma.tables.writing import unguarded

LONGEST_LINE = 2**20
# The separator of a file with one column: a character that text does not hold.
_NONE = "\x1f"
# In order of preference: a file that has both semicolons and commas in each row has decimal commas.
_SEPARATORS = ("\t", ";", ",", "|", " ", _NONE)
# Between tabs, a quotation mark may be a word. A quoted cell spans tabs or lines but not both, and starts with neither.
_QUOTED = r'"(?![\t\n])(?:(?:[^"\t]|"")*+|(?:[^"\n]|"")*+)"'
_SIMPLY_QUOTED = r'"[^"\t\n]+"[\t\n]'
_QUOTED_OR_WORD = re.compile(rf'(?=")(?<![^\t\n])(?!{_SIMPLY_QUOTED})(?:({_QUOTED}) *(?![^\t\n])|"[^\t\n]*)')


def text_table(first: str, blocks: Iterator[str], request: Request) -> Table:
    """The text comes in blocks of whole lines. Each column of a batch is kept as one string."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines = [line.strip(" ") for line in first.lstrip().split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    separator = max(_SEPARATORS, key=lambda separator: _merit(separator, lines, request))
    names, batches = named_columns(_rows(first, blocks, separator, request.source), request)
    packed, starts = Spool(), [0]
    for numbers, columns in batches:
        packed.append((np.array(numbers, np.int64).tobytes(), list(map("\0".join, columns))))
        starts.append(starts[-1] + len(numbers))

    def tidy(cell: str) -> str:
        cell = cell if cell.isascii() else unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ")
        return unguarded(cell) if separator == "," else cell.strip()

    def rows(start: int, stop: int) -> Chunk:
        low = bisect_right(starts, start) - 1
        some, wanted = packed.between(low, bisect_left(starts, stop)), slice(start - starts[low], stop - starts[low])
        origin = Origin(request.source, np.frombuffer(b"".join([numbers for numbers, _ in some]), np.int64)[wanted])
        cells = ("\0".join(columns[p] for _, columns in some).split("\0")[wanted] for p in range(len(names)))
        return Chunk({name: encode(name, origin, next(cells), request.missing, tidy) for name in names}, origin)

    return Table(names, starts[-1], rows, separator)


def _merit(separator: str, lines: Sequence[str], request: Request) -> tuple[bool, float]:
    """Whether a separator gives the columns that the caller knows of, and how many rows of one width."""
    lines = [_requoted(line, separator, True)[:LONGEST_LINE] for line in lines]
    rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
    widths = Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(0, -1)]
    width, agreeing = (1, len(rows) / 2) if separator == _NONE else widths[0]
    known = any(request.knows(row) for row in rows[:TITLE_ROWS] if len(row) > 1 or width == 1)
    fits = known if request.columns is None else width == len(request.columns)
    return fits, 0 if separator == " " and agreeing < max(len(rows), 2) else agreeing


def _rows(first: str, blocks: Iterator[str], separator: str, source: str) -> Iterator[list[str]]:
    def lines(block: str) -> Iterator[str]:
        if separator in ("\t", _NONE) and '"' in block:  # What a mark means may depend on the next block.
            block += "".join(blocks)
        return io.StringIO(_requoted(block, separator, first.startswith('"') or separator == _NONE))

    text, number = chain.from_iterable(map(lines, chain([first], blocks))), 0
    try:
        for row in csv.reader(text, delimiter=separator, skipinitialspace=separator not in ("\t", _NONE), strict=True):
            number += 1
            yield row
    except csv.Error:
        raise DataError(f"{source}, row {number + 1}: a quoted cell is not closed, or has text after its end") from None


def _requoted(text: str, separator: str, quotes_empty_cells: bool) -> str:
    """The text as strict CSV has it, with no space after a closing quote, and with quotes around words such as `"`."""

    def cell(match: re.Match[str]) -> str:
        is_quoted = match[1] and (match[1] != '""' or quotes_empty_cells)
        return match[1] if is_quoted else '"' + match[0].replace('"', '""') + '"'

    if separator in ("\t", _NONE):
        return _QUOTED_OR_WORD.sub(cell, text) if '"' in text else text
    return re.sub(rf'"(?<!"") +(?![^{separator}\n])', '"', text)
