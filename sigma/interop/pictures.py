"""Saving pictures of beliefs, functions and histories."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from sigma.errors import DataError
from sigma.extras import require
from sigma.files import atomic_write
from sigma.piecewise import Piecewise
from sigma.piecewise.plots import picture_of

KINDS = ("png", "svg", "pdf", "jpg", "jpeg")


def picture_kind(path: str | os.PathLike[str]) -> str:
    """The format that a file's name asks for, if it can be made. Calling this first saves a wasted run."""
    kind = Path(path).suffix.lower().removeprefix(".")
    if kind not in KINDS:
        raise DataError(f"cannot draw {path}: a picture's name must end in .png, .svg, .pdf or .jpg")
    require("matplotlib", "plot")
    return kind


def save_plots(values: Sequence[Piecewise] | Piecewise, path: str | os.PathLike[str]) -> None:
    """Write one picture with a panel for each value."""
    picture = picture_of([values] if isinstance(values, Piecewise) else list(values), picture_kind(path))
    with atomic_write(path, binary=True) as stream:
        stream.write(picture)
