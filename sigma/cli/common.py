"""What the commands share: their options, and opening the models and agents that those name."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigma.cli.terminal import complain, err, note, out, print_json, progress_bar, safe, say, warn
from sigma.errors import DataError, SigmaError
from sigma.files import atomic_write
from sigma.interop.bundled import SUFFIX, find_example, find_model
from sigma.text import parse_number, quoted

if TYPE_CHECKING:
    from sigma.agent.agent import Agent
    from sigma.language import Diagnostic, Model

__all__ = ["complain", "err", "find_model", "note", "out", "print_json", "progress_bar", "safe", "say", "warn"]

MODEL_HELP = "A model file, a checkpoint, a network file or the name of a bundled model."

ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=MODEL_HELP, show_default=False)]
SetOption = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=NUMBER", help="Set a PARAMETER.")]
SeedOption = Annotated[int | None, typer.Option(min=0, metavar="N", help="Without a seed, one is drawn and reported.")]
BudgetOption = Annotated[
    int | None, typer.Option(min=0, metavar="CELLS", help="Table cells allowed for exact beliefs; 2^27 by default.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the results as JSON.")]
PerceiveOption = Annotated[
    list[str] | None, typer.Option(metavar="TEXT", help='Percepts, such as "Alive(value:true) Legs(value:4)".')
]
ShowOption = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A predicate or function to print.")]
LoadOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Start from a checkpoint.")]
OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file in place of printing.")
]

TABLES = "Tables"
_for_tables = partial(typer.Option, rich_help_panel=TABLES)
DataOption = Annotated[Path | None, _for_tables(metavar="FILE", help="A table whose columns are named for predicates.")]
ColumnsOption = Annotated[list[str] | None, _for_tables(metavar="A,B,...", help="Names for a file with no header.")]
NoHeaderOption = Annotated[bool, _for_tables("--no-header", help="The columns are unnamed, and in the model's order.")]
MissingOption = Annotated[list[str] | None, _for_tables(metavar="MARK", help="A cell that means no value, such as ?.")]
IgnoreOption = Annotated[list[str] | None, _for_tables(metavar="COLUMN", help="A column to leave out.")]


def listed(options: Sequence[str] | None, whole: Container[str] = ()) -> list[str]:
    """The names given to an option that may be repeated or list them with commas. Those in `whole` keep theirs."""
    parts = (part for option in options or () for part in ([option] if option in whole else option.split(",")))
    return [part.strip() for part in parts if part.strip()]


def check_usage(
    options: Mapping[str, object],
    needs: Mapping[str, Sequence[str]],
    excludes: Mapping[str, Sequence[str]] | None = None,
) -> None:
    """Refuse an option that would have no effect: it lacks all that it `needs`, or has one that it `excludes`."""
    flags = {name: f"--{name.replace('_', '-')}" for name in options}
    given = [name for name, value in options.items() if value is not None and value is not False and value != []]
    for name in given:
        if name in needs and not set(needs[name]).intersection(given):
            raise typer.BadParameter(
                f"it needs {' or '.join(map(flags.__getitem__, needs[name]))}", param_hint=flags[name]
            )
        for other in [other for other in (excludes or {}).get(name, ()) if other in given]:
            raise typer.BadParameter(f"it cannot go with {flags[other]}", param_hint=flags[name])


def parameters_of(set_options: Sequence[str] | None) -> dict[str, float]:
    parameters = {}
    for option in set_options or ():
        name, _, text = option.partition("=")
        number = parse_number(text)
        if number is None or not name.strip():
            raise typer.BadParameter(f"{quoted(option)} is not of the form NAME=NUMBER", param_hint="--set")
        parameters[name.strip()] = number
    return parameters


def is_checkpoint(path: Path) -> bool:
    from zipfile import is_zipfile

    return path.suffix.lower() == ".agent" or (path.is_file() and is_zipfile(path))


def read_model(name: str | os.PathLike[str], set_options: Sequence[str] | None = None) -> Model:
    """The checked model that MODEL names, with the parameters of `--set`."""
    import sigma

    parameters, path = parameters_of(set_options), find_model(name)
    if is_checkpoint(path):
        return sigma.Agent.load(path).model.with_parameters(**parameters)
    return sigma.load(path, **parameters)


def open_model(name: str | os.PathLike[str], set_options: Sequence[str] | None = None) -> Model:
    """As `read_model`, and print the model's warnings."""
    model = read_model(name, set_options)
    for warning in model.warnings:
        note(warning, "yellow")
    return model


def open_agent(
    name: str | None,
    set_options: Sequence[str] | None = None,
    *,
    load: Path | None = None,
    seed: int | None = None,
    budget: int | None = None,
) -> Agent:
    """A new agent for MODEL, or the one saved in `load` or in MODEL itself."""
    import sigma

    if name is not None and load is None and is_checkpoint(find_model(name)):
        load, name = find_model(name), None
    if load is not None:
        from sigma.cli.resuming import resume

        model = None if name is None else open_model(name)
        return resume(load, model, parameters_of(set_options), seed=seed, budget=budget)
    if name is None:
        raise typer.BadParameter("give a model, or a checkpoint with --load", param_hint="MODEL")
    model = open_model(name, set_options)
    return sigma.Agent(model, seed) if budget is None else sigma.Agent(model, seed, budget)


def models_in(paths: Sequence[str]) -> list[str]:
    """The names given, with each folder replaced by the model files anywhere in it."""
    names = []
    for name in paths:
        inside = sorted(Path(name).rglob(f"*{SUFFIX}")) if name and os.path.isdir(name) else []
        if not inside and os.path.isdir(name) and not find_example(name):
            raise DataError(f"there are no {SUFFIX} files in {name}")
        names += [str(path) for path in inside if path.is_file()] or [name]
    return list(dict.fromkeys(names))


def diagnostics_of(error: SigmaError, file: str) -> Sequence[Diagnostic]:
    """Why a model could not be read."""
    from sigma.language.model import Diagnostic, Place

    return getattr(error, "diagnostics", None) or [Diagnostic(Place(file, 1, 1), "error", str(error))]


def files_of(model: Model) -> list[Path]:
    """The file that holds the model's text, and then those that it imports."""
    return [Path(source.name) for source in model.origin.sources.files]


def files_behind(name: str | None, model: Model) -> list[Path]:
    """The file that MODEL names, which may be a checkpoint, and those that it imports."""
    return [] if name is None else [find_model(name), *files_of(model)[1:]]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, files that cannot be written or that would replace an input or one another."""
    taken = {_identity(path): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        expanded = os.path.expanduser(path)
        if os.path.isdir(expanded):
            raise SigmaError(f"cannot write {path}: it is a folder")
        if os.path.exists(expanded) and not os.path.isfile(expanded):  # a device or a pipe
            continue
        if _identity(path) in taken:
            raise SigmaError(f"cannot write {path}: it is also {taken[_identity(path)]}; choose another name")
        taken[_identity(path)] = "another output"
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
        return say(text.removesuffix("\n"))
    with atomic_write(path) as stream:
        stream.write(text)
    return None
