"""The bytes and text of a network file, which may be gzipped."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path

from sigma.errors import DataError, LimitError

MOST_BYTES = 2**26


def read_bytes(path: Path) -> bytes:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MOST_BYTES:
        raise LimitError(f"{path}: holds more than {MOST_BYTES >> 20} MiB of text, which is the limit for a network")
    return content


def decode(content: bytes, file: str) -> str:
    """The text, with every kind of line end as a newline."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{file}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
