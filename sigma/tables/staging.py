"""Copying a user's file to where DuckDB reads it.

DuckDB never sees the user's path, which it could take for a pattern or a URL. The copy also lets a pipe be read
twice, and is where limits are kept.
"""

from __future__ import annotations

import errno
import gzip
import io
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from sigma.errors import DataError, LimitError

MOST_CHARACTERS = 2**31
MOST_LINES = 10**8
LONGEST_LINE = 2**20
_BLOCK = 2**20


@contextmanager
def opened(path: Path, source: str) -> Iterator[Any]:
    """The file's bytes, unpacked if it is gzipped. Any failure to read it becomes a DataError."""
    if re.search("[\0\ud800-\udc7f]", str(path)):
        raise DataError(f"cannot read {source}: no file can have such a name")
    try:
        with open(path, "rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
    except (OSError, EOFError, zlib.error) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EFBIG):
            raise DataError(f"cannot read {source}: there is no room for a copy in {tempfile.gettempdir()}") from error
        raise DataError(f"cannot read {source}: {getattr(error, 'strerror', None) or error}") from error


def text_blocks(stream: Any, source: str) -> Iterator[str]:
    """The text in blocks of whole lines, with plain line ends and no byte-order mark."""
    lines = characters = 0
    text: TextIO
    with io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text:
        while block := text.read(_BLOCK):
            rest = text.readline(LONGEST_LINE)
            block += rest
            _check_text(block, source, lines)
            lines, characters = lines + block.count("\n"), characters + len(block)
            if len(rest) == LONGEST_LINE:
                raise LimitError(f"{source}, row {lines + 1}: a row may have at most {LONGEST_LINE:,} characters")
            if lines > MOST_LINES or characters > MOST_CHARACTERS:
                raise LimitError(
                    f"{source} has more than {MOST_LINES:,} rows or {MOST_CHARACTERS:,} characters; split it"
                )
            yield block


def evened(block: str, separator: str) -> bytes:
    """Runs of separating spaces become one, and an empty line gets a space so that DuckDB counts it as a row."""
    if separator == " ":
        block = re.sub(r"(?m)^ +| +$|(?<= ) +", "", block)
    return ("\n" + block).replace("\n\n", "\n \n").replace("\n\n", "\n \n")[1:].encode()


def _check_text(block: str, source: str, lines_before: int) -> None:
    if (not block.isascii() or "\0" in block) and (fault := re.search("[\0\udc80-\udcff]", block)):
        row = lines_before + block.count("\n", 0, fault.start()) + 1
        raise DataError(f'{source}, row {row}: this is not UTF-8 text; save the file as "CSV UTF-8"')
