"""The models that come with Sigma. Each says in its first comment what it is, and after `# Run:` how to run it."""

from __future__ import annotations

import os
import re
import shlex
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from sigma.errors import DataError, did_you_mean
from sigma.language.parsing.files import bundled_folder as folder

SUFFIX = ".sigma"


class Example(Struct, frozen=True, dict=True):
    name: str
    path: Path

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0].lstrip("# ")

    @property
    def is_part(self) -> bool:
        """Whether it is meant only to be imported."""
        return self.summary.startswith("Part:")

    @property
    def command(self) -> str:
        found = re.search(r"^# Run: *(.*)", self.text, re.MULTILINE)
        return found[1] if found else ""

    @property
    def data_files(self) -> list[Path]:
        """The bundled tables that its command names."""
        named = (folder() / word for word in self.command.split() if word.endswith(".csv"))
        return [path for path in named if path.is_file()]

    def command_for(self, copied_to: Path) -> str:
        """Its command, with the copies in place of the bundled files."""
        copies = {self.name: self.name + SUFFIX} | {path.name: path.name for path in self.data_files}
        words = self.command.split(" ")
        return " ".join(shlex.quote(str(copied_to / copies[word])) if word in copies else word for word in words)


def examples() -> list[Example]:
    paths = sorted(folder().rglob(f"*{SUFFIX}"))
    return [Example(path.relative_to(folder()).with_suffix("").as_posix(), path) for path in paths]


def find_example(name: str) -> Example | None:
    return next((example for example in examples() if example.name == name.removesuffix(SUFFIX)), None)


def find_model(name: str | os.PathLike[str]) -> Path:
    """The file of that name if there is one, with or without its suffix, and otherwise the bundled model."""
    text = os.fspath(name)
    # A copy that has been edited must not be passed over for the bundled original.
    for file in (text, text + SUFFIX):
        if os.path.isfile(file):
            return Path(file)
    if example := find_example(text):
        return example.path
    if os.path.lexists(text):
        return Path(text)
    known = [*map(str, Path(os.path.dirname(text)).glob(f"*{SUFFIX}")), *(example.name for example in examples())]
    hint = did_you_mean(text, known) or "; `sigma examples` lists the bundled ones"
    raise DataError(f"there is no file or bundled model {text}{hint}")


def find_data(path: Path, model: str | None) -> Path:
    """A bundled model's table is found without being copied out."""
    example = find_example(model) if model and not os.path.lexists(path) else None
    return next((file for file in (example.data_files if example else ()) if file.name == str(path)), path)
