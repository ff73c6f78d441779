"""The files that a command writes."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sigma.cli.terminal import say
from sigma.errors import SigmaError
from sigma.files import atomic_write
from sigma.formats import Format


def check_outputs(outputs: Iterable[tuple[Path | None, Format]], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written, is misnamed, or would replace the wrong one."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for path, form in outputs:
        if path is None:
            continue
        expanded = os.path.expanduser(path)
        if os.path.isdir(expanded):
            raise SigmaError(f"cannot write {path}: it is a folder")
        if os.path.exists(expanded) and not os.path.isfile(expanded):  # a device or a pipe
            continue
        if _identity(path) in taken:
            raise SigmaError(f"cannot write {path}: it is also {taken[_identity(path)]}; choose another name")
        taken[_identity(path)] = "another output"
        form.check_name(path)
        form.check_replaceable(path)
        if os.path.exists(expanded) and not os.access(expanded, os.W_OK):
            raise SigmaError(f"cannot write {path}: it is read-only")
        try:
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(expanded))).close()
        except OSError as error:
            raise SigmaError(f"cannot write {path}: {error.strerror}") from None


def _identity(path: Path) -> object:
    """One file can have several names, through links or on a file system that ignores letter case."""
    real = os.path.realpath(os.path.expanduser(path))
    return (os.stat(real).st_dev, os.stat(real).st_ino) if os.path.exists(real) else real


def write_text(path: Path | None, text: str) -> None:
    """Write a file whole or not at all, or without a path print the text."""
    if path is None:
        say(text.removesuffix("\n"))
    else:
        with atomic_write(path) as stream:
            stream.write(text)
