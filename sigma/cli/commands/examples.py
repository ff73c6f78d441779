"""`sigma examples`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from sigma.cli import opening, options
from sigma.cli.terminal import print_json, print_table, say
from sigma.errors import DataError, SigmaError, did_you_mean
from sigma.files import atomic_write
from sigma.interop import bundled


def command(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="A model to copy, with all it imports.")] = None,
    to: Annotated[Path, typer.Option("--to", "-o", metavar="FOLDER", help="Where the copy goes.")] = Path(),
    as_json: options.JsonOption = False,
) -> None:
    """List the bundled models, or copy one out."""
    if name is None:
        _list(as_json)
    else:
        _copy(name, to, as_json)


def _list(as_json: bool) -> None:
    examples = [example for example in bundled.examples() if not example.is_part]
    if as_json:
        print_json([{"name": e.name, "summary": e.summary, "run": e.command} for e in examples])
    else:
        print_table(["model", "what it is"], [[example.name, example.summary] for example in examples])
        say("\n`sigma examples NAME` copies a model here, and says how to run it.")


def _copy(name: str, folder: Path, as_json: bool) -> None:
    example = bundled.find_example(name)
    if example is None:
        hint = did_you_mean(name, [other.name for other in bundled.examples()]) or "; `sigma examples` lists them"
        raise DataError(f"there is no bundled model {name}{hint}")
    sources = opening.files_of(opening.read_model(example.path)) + example.data_files
    copies = {folder / os.path.relpath(source, bundled.folder()): source.read_bytes() for source in sources}
    for target, content in copies.items():
        if os.path.lexists(target) and not (target.is_file() and target.read_bytes() == content):
            raise SigmaError(f"{target} exists, so nothing was copied; move it, or choose a folder with --to")
    _write_new(copies)
    command = example.command_for(folder)
    if as_json:
        print_json({"files": list(map(str, copies)), "run": command})
    else:
        say(f"Copied {', '.join(map(str, copies))}" + (f"\nRun it with: {command}" if command else ""))


def _write_new(copies: dict[Path, bytes]) -> None:
    for target, content in copies.items():
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(target, binary=True) as stream:
                stream.write(content)
