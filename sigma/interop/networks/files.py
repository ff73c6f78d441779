"""The bytes and text of a network file, which may be gzipped."""

from __future__ import annotations

import gzip
import os
import unicodedata
import zlib
from pathlib import Path

from sigma.errors import DataError, LimitError
from sigma.files import decode_text

MOST_BYTES = 2**26


def read_bytes(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(os.path.expanduser(path), "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MOST_BYTES:
        raise LimitError(f"{path}: holds more than {MOST_BYTES >> 20} MiB of text, which is the limit for a network")
    return content


def decode(content: bytes, file: str) -> str:
    """The text, with one spelling for each line end, space and accent, so that names which look alike are alike."""
    text = unicodedata.normalize("NFC", decode_text(content, file))
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\N{NO-BREAK SPACE}", " ")
