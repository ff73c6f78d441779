"""`sigma sweep`."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigma.cli import opening, options, outputs
from sigma.cli.terminal import note, print_json, progress_bar, warn
from sigma.errors import DataError
from sigma.formats import CSV
from sigma.interop import bundled
from sigma.text import counted, parse_number, quoted

if TYPE_CHECKING:
    from sigma.interop.sweeps import SweepTable

_MOST_VALUES = 1_000_000
_NEEDS = dict.fromkeys(("columns", "no_header", "missing", "ignore", "sequence", "shuffle"), ("data",)) | {
    "episodes": ("env",)
}
_EXCLUDES = {"env": ("data", "perceive"), "scheduler": ("workers",)}

_VALUES = "A PARAMETER and its values: 1,2,4 or 1..5 or FIRST:LAST:STEP."
_MEASURE = 'A reading such as "mean Q(x:3)", or "log evidence", "log likelihood NAME" or "mean return".'
_OUTPUT = "CSV, saved as runs finish. Give the same command again to resume."


def command(
    model: options.ModelArgument,
    set_options: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUES", help=_VALUES)] = None,
    seeds: Annotated[str, typer.Option(metavar="N", help="How many seeds, from 0; or a range, as 100..129.")] = "1",
    measure: Annotated[list[str] | None, typer.Option(metavar="TEXT", help=_MEASURE)] = None,
    cycles: Annotated[int | None, typer.Option(min=1, metavar="N", help="The most cycles in each run.")] = None,
    perceive: options.PerceiveOption = None,
    learning: Annotated[bool, typer.Option("--learn/--no-learn", help="Turn learning on or off.")] = True,
    data: options.DataOption = None,
    columns: options.ColumnsOption = None,
    no_header: options.NoHeaderOption = False,
    missing: options.MissingOption = None,
    ignore: options.IgnoreOption = None,
    sequence: options.SequenceOption = None,
    passes: Annotated[int, typer.Option(min=1, metavar="N", help="Passes over the data.")] = 1,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Take each pass in a new order.")] = False,
    env: Annotated[str | None, typer.Option(metavar="ID", help="A Gymnasium environment to play.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, metavar="N", help="The episodes in each run.")] = None,
    workers: options.WorkersOption = None,
    scheduler: options.SchedulerOption = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", metavar="FILE", help=_OUTPUT)] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run a model for many seeds and parameters in parallel, into one table."""
    options.check_usage(locals(), _NEEDS, _EXCLUDES)
    grid, seed_range = _grid(set_options or ()), _seeds(seeds)
    from sigma.cli.tables import read_data
    from sigma.interop.classifiers.layouts import Layout
    from sigma.interop.sweeps import sweep

    loaded, data = opening.open_fresh_model(model), data and bundled.find_data(data, model)
    outputs.check_outputs([(output, CSV)], [data, *opening.files_behind(model, loaded)])
    opening.allow_local_module(env)
    with progress_bar("runs") as progress:
        table = sweep(
            loaded,
            grid,
            seeds=seed_range,
            measures=measure or (),
            data=data and read_data(Layout.of(loaded), data, columns, no_header, missing, ignore, sequence),
            cycles=cycles,
            passes=passes,
            shuffle=shuffle,
            perceive=options.joined(perceive),
            env=env,
            episodes=episodes,
            learning=learning,
            workers=workers,
            scheduler=scheduler,
            output=output,
            progress=progress,
        )
    if as_json:
        print_json(table.rows)
    elif output is None:
        _print_rows(table)
    _summarise(table, output)


def _grid(settings: Sequence[str]) -> dict[str, list[float]]:
    grid: dict[str, list[float]] = {}
    for setting in settings:
        name, _, text = setting.partition("=")
        parts = [_values(part) for part in text.split(",")]
        if not name.strip() or not all(parts):
            forms = f"NAME=1,2,4 or NAME=1..5 or NAME=FIRST:LAST:STEP, with 1 to {_MOST_VALUES:,} values"
            raise typer.BadParameter(f"{quoted(setting)} is not of the form {forms}", param_hint="--set")
        grid.setdefault(name.strip(), []).extend(value for part in parts for value in part)
    return grid


def _values(text: str) -> list[float]:
    """Empty if the text is at fault. Steps are taken in decimal, so that three of .1 make .3."""
    numbers = [parse_number(part) for part in ([*text.split("..", 1), "1"] if ".." in text else text.split(":"))]
    exact = [Decimal(repr(number)) for number in numbers if number is not None]
    if len(exact) == len(numbers) == 1:
        return [float(exact[0])]
    if not len(exact) == len(numbers) == 3 or not exact[2]:
        return []
    first, last, step = exact
    steps = (last - first) / step
    return [float(first + i * step) for i in range(int(steps) + 1)] if 0 <= steps < _MOST_VALUES else []


def _seeds(text: str) -> range:
    found = re.fullmatch(r"(\d{1,19})(?:\.\.(\d{1,19}))?", text.strip())
    seeds = range(0) if not found else range(int(found[1]), int(found[2]) + 1) if found[2] else range(int(found[1]))
    if not seeds:
        raise typer.BadParameter(f"{quoted(text)} is no count from 1 up, nor FIRST..LAST", param_hint="--seeds")
    return seeds


def _print_rows(table: SweepTable) -> None:
    from sigma.cli.tables import deliver

    names = table.names if table.failures or not sys.stdout.isatty() else table.names[:-1]
    deliver({name: table[name] for name in names}, None, most_rows=len(table))


def _summarise(table: SweepTable, output: Path | None) -> None:
    failures, runs = table.failures, counted(len(table), "run")
    if len(failures) == len(table):
        raise DataError(f"every run failed; the first: {failures[0]['error']}")
    if failures:
        warn(f"{len(failures):,} of {runs} failed; the first: {failures[0]['error']}")
    note(f"{runs}, in {output}" if output else runs)
    if not failures and any(len(set(table[parameter])) > 1 for parameter in table.parameters):
        for measure in table.measures:
            if re.match(r"(?i)log.(likelihood|evidence)", measure):
                best = ", ".join(f"{name}={value:.6g}" for name, value in table.best(measure).items())
                note(f"{measure} is highest at {best}")
