"""The models that come with Sigma."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

SUFFIX = ".sigma"


def folder() -> Path:
    return Path(str(files("sigma.models")))


def bundled_models() -> dict[str, Path]:
    """Each file by its name, which is its path in the folder without the suffix."""
    paths = sorted(folder().rglob(f"*{SUFFIX}"))
    return {path.relative_to(folder()).with_suffix("").as_posix(): path for path in paths}


def find_bundled(name: str) -> Path | None:
    """A name may be written as its file is in the source: models/NAME.sigma."""
    return bundled_models().get(name.removeprefix("models/").removesuffix(SUFFIX))
