"""Kernels and parse tables, each kept under a hash of all that it was made from, so that installations share them."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parent
# Where `sigma compile` puts them ahead of time.
INSTALLED = PACKAGE / "__pycache__"

_SUFFIX = ".cached"
_KEPT_SECONDS = 30 * 24 * 3600
_CHECKSUM = hashlib.sha256().digest_size

_used: dict[str, bytes] = {}


def key_of(*parts: object) -> str:
    texts = (part if isinstance(part, bytes) else repr(part).encode() for part in (sys.version, *parts))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:32]


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    if (content := kept(key)) is None:
        keep(key, content := make())
    return content


def kept(key: str) -> bytes | None:
    if (content := read(key)) is not None:
        _used[key] = content
    return content


def keep(key: str, content: bytes) -> None:
    write(key, content)
    _prune()
    _used[key] = content


def install() -> None:
    """Put all that this process has kept, or found kept, in the installation, where every user will find it."""
    INSTALLED.mkdir(exist_ok=True)
    for key, content in _used.items():
        _write_in(INSTALLED, key, content)


def _folders() -> list[Path]:
    """The user's cache, if there is a home for it, and then the installation's."""
    chosen = [os.environ.get(name, "") for name in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA")]
    homes = [home for home in (*chosen, os.path.expanduser("~/.cache")) if home and not home.startswith("~")]
    return [*(Path(home, "sigma") for home in homes[:1]), INSTALLED]


def writable() -> Path | None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


def _checksum(key: str, content: bytes) -> bytes:
    checksum = hashlib.sha256(key.encode())
    checksum.update(content)
    return checksum.digest()


def read(key: str) -> bytes | None:
    """None if the file is missing, damaged, or was written under another name."""
    for folder in _folders():
        with suppress(OSError), open(folder / (key + _SUFFIX), "rb", buffering=0) as file:
            if file.read(_CHECKSUM) == _checksum(key, content := file.read()):
                return content
    return None


def write(key: str, content: bytes) -> None:
    """A failure only costs a later compilation."""
    if folder := writable():
        with suppress(OSError):
            _write_in(folder, key, content)


def _write_in(folder: Path, key: str, content: bytes) -> None:
    """The file appears whole, so other processes need no lock."""
    partial = folder / f"{os.urandom(8).hex()}{_SUFFIX}"
    try:
        partial.write_bytes(_checksum(key, content) + content)
        partial.replace(folder / (key + _SUFFIX))
    finally:
        partial.unlink(missing_ok=True)


def _prune() -> None:
    """Delete the files that have not been read for a month."""
    if folder := writable():
        with suppress(OSError):
            for file in folder.glob("*" + _SUFFIX):
                if time.time() - file.stat().st_atime > _KEPT_SECONDS:
                    file.unlink()
