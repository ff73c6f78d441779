"""What the commands share: their options, and opening the models and agents that those name."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigma.cli.bundled import SUFFIX, bundled_models, find_bundled
from sigma.cli.terminal import complain, err, note, out, print_json, progress_bar, safe, say, warn
from sigma.errors import DataError, SigmaError, did_you_mean
from sigma.text import parse_number, quoted

if TYPE_CHECKING:
    from sigma.agent.agent import Agent
    from sigma.language import Model

__all__ = ["complain", "err", "note", "out", "print_json", "progress_bar", "safe", "say", "warn"]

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
DataOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table with a column for each predicate and a row for each cycle.")
]
ColumnsOption = Annotated[
    list[str] | None, typer.Option(metavar="A,B,...", help="The names of the columns of a file that has no header.")
]
MissingOption = Annotated[list[str] | None, typer.Option(metavar="MARK", help='A cell that means "no value", as ?.')]
IgnoreOption = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out.")]


def listed(options: Sequence[str] | None) -> list[str]:
    """The names given to an option that may be repeated, or may list them with commas."""
    return [name.strip() for option in options or () for name in option.split(",") if name.strip()]


def parameters_of(set_options: Sequence[str] | None) -> dict[str, float]:
    parameters = {}
    for option in set_options or ():
        name, _, text = option.partition("=")
        number = parse_number(text)
        if number is None or not name.strip():
            raise typer.BadParameter(f"{quoted(option)} is not of the form NAME=NUMBER", param_hint="--set")
        parameters[name.strip()] = number
    return parameters


def find_model(name: str | os.PathLike[str]) -> Path:
    """The file of that name if there is one, and otherwise the bundled model."""
    text = os.fspath(name)
    found = Path(text) if os.path.isfile(text) else find_bundled(text)
    if found or os.path.lexists(text):
        return found or Path(text)
    nearby = [str(path) for path in Path(os.path.dirname(text)).glob(f"*{SUFFIX}")]
    hint = did_you_mean(text, [*nearby, *bundled_models()]) or "; `sigma examples` lists the bundled ones"
    raise DataError(f"there is no file or bundled model {text}{hint}")


def is_checkpoint(path: Path) -> bool:
    from zipfile import is_zipfile

    return path.suffix.lower() == ".agent" or (path.suffix != SUFFIX and path.is_file() and is_zipfile(path))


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
        name, load = None, find_model(name)
    if load is not None:
        return _resume(load, name, set_options, {"seed": seed, "budget": budget})
    if name is None:
        raise typer.BadParameter("give a model, or a checkpoint with --load", param_hint="MODEL")
    model = open_model(name, set_options)
    return sigma.Agent(model, seed) if budget is None else sigma.Agent(model, seed, budget)


def _resume(path: Path, name: str | None, set_options: Sequence[str] | None, fixed: dict[str, int | None]) -> Agent:
    import sigma

    parameters, agent = parameters_of(set_options), sigma.Agent.load(path)
    for option, value in fixed.items():
        if value not in (None, getattr(agent, option)):
            raise DataError(f"{path} goes on with its own {option}, {getattr(agent, option)}; leave out --{option}")
    if name is not None and not _same_model(open_model(name), agent.model):
        raise DataError(f"{name} is not the model that {path} was saved with; leave it out to use the saved one")
    if changed := {key: value for key, value in parameters.items() if agent.model.parameters.get(key) != value}:
        agent.set(**changed)
    return agent


def _same_model(model: Model, saved: Model) -> bool:
    """Comments, layout, tests and the values of parameters aside."""
    from sigma.language import write_table

    def meaning(model: Model) -> object:
        functions = {
            name: (f.children, f.random, f.learning, f.table.cuts, f.table.values.tobytes())
            for name, f in model.functions.items()
        }
        return model.types, model.predicates, repr(sorted(model.conditionals)), functions, model.evidence

    del write_table
    return model.parameters.keys() == saved.parameters.keys() and meaning(
        model.with_parameters(**saved.parameters)
    ) == meaning(saved)


def files_of(model: Model) -> list[Path]:
    """The model's own file, and then those that it imports."""
    return [Path(source.name) for source in model.origin.sources.files]  # type: ignore[attr-defined]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any work is done, files that cannot be written or that would replace an input or one another."""
    taken = {os.path.realpath(os.path.expanduser(path)): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        real = os.path.realpath(os.path.expanduser(path))
        if os.path.isdir(real):
            raise SigmaError(f"cannot write {path}: it is a folder")
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            continue
        if real in taken:
            raise SigmaError(f"cannot write {path}: it is also {taken[real]}; choose another name")
        taken[real] = "another output"
        try:
            tempfile.TemporaryFile(dir=os.path.dirname(real)).close()
        except OSError as error:
            raise SigmaError(f"cannot write {path}: {error.strerror}") from None


def models_in(paths: Sequence[str]) -> list[str]:
    """The names given, with each folder replaced by the model files anywhere in it."""
    names = []
    for name in paths:
        inside = sorted(Path(name).rglob(f"*{SUFFIX}")) if name and os.path.isdir(name) else []
        names += [str(path) for path in inside if path.is_file()] or [name]
    return list(dict.fromkeys(names))


def diagnostics_of(error: SigmaError) -> list[str]:
    return list(map(str, getattr(error, "diagnostics", [f"error: {error}"])))
