"""Keeping a file's rows between passes, in memory that does not grow with their number."""

from __future__ import annotations

import marshal
import weakref
from contextlib import suppress
from functools import cached_property
from threading import Lock
from typing import IO, Any

MOST_BYTES_IN_MEMORY = 2**22


class Spool:
    """A list of plain values. Once they are large, further ones go to a file with no name, if there is room for it."""

    def __init__(self) -> None:
        self._items: list[bytes | range] = []
        self._size, self._lock = 0, Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        import tempfile

        weakref.finalize(self, (file := tempfile.TemporaryFile(buffering=0)).close)  # noqa: SIM115
        return file

    def append(self, value: Any) -> None:
        self._items.append(content := marshal.dumps(value))
        self._size += len(content)
        if self._size > MOST_BYTES_IN_MEMORY:
            with suppress(OSError):
                start = self._file.seek(0, 2)
                if self._file.write(content) == len(content):
                    self._items[-1] = range(start, start + len(content))

    def between(self, start: int, stop: int) -> list[Any]:
        return [
            marshal.loads(self._read(item) if isinstance(item, range) else item) for item in self._items[start:stop]
        ]

    def _read(self, place: range) -> bytes:
        with self._lock:
            self._file.seek(place.start)
            return self._file.read(len(place))
