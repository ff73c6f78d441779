"""Decoding a file's text, and writing a file so that a crash or a full disk leaves the old one whole."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from sigma.errors import DataError, SigmaError

# In order of preference. With more candidates, a few accents in a short file would be taken for another alphabet.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def decode_text(data: bytes, source: str) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with no byte-order mark, and with line ends as they are."""
    try:
        text: str | None = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = _detected(data)
    if text is None or "\0" in text:
        raise DataError(f"{source} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark")
    return text


def _detected(data: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # No text is too odd to be accepted, and none may declare an encoding of its own.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    return None if match is None else str(match)


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, binary: bool = False) -> Iterator[IO[Any]]:
    """A stream, of UTF-8 text or of bytes, whose contents replace `path` once the block ends without an error."""
    try:
        target = Path(os.path.expanduser(path))
        if target.exists() and not target.is_file():  # A pipe or a device must be written to, not replaced.
            with _open(target, "w", binary) as stream:
                yield stream
        else:
            with _replacing(Path(os.path.realpath(target)), binary) as stream:
                yield stream
    except OSError as error:
        raise SigmaError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _replacing(target: Path, binary: bool) -> Iterator[IO[Any]]:
    import shutil

    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with _open(draft, "x", binary) as stream:
            with suppress(OSError):  # There may be no old file, or no permissions on this file system.
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _open(path: Path, mode: str, binary: bool) -> IO[Any]:
    return open(path, mode + "b") if binary else open(path, mode, encoding="utf-8", newline="")
