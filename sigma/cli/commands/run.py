"""`sigma run`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from sigma.cli import options

_SCORING, _WORLD, _WATCHING, _FILES = "Scoring", "Gymnasium", "What to print", "Files to write"
# The options that mean nothing without one of some others, and those that cannot go with some others.
_NEEDS = {
    **dict.fromkeys(("columns", "no_header", "missing", "ignore", "sequence", "score"), ("data", "test")),
    **dict.fromkeys(("passes", "shuffle", "fit"), ("data",)),
    **dict.fromkeys(("holdout", "test"), ("score",)),
    "episodes": ("env",),
    "restarts": ("fit",),
    "output": ("record", "mpe", "env", "data"),
}
_EXCLUDES = {"env": ("data", "test", "perceive", "record"), "holdout": ("test",), "mpe": ("env", "fit", "record")}
_EXCLUDES |= {"fit": ("passes", "shuffle", "cycles", "record", "trace", "trace_messages", "output", "report")}


def _option(panel: str | None, metavar: str | None, purpose: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=purpose, rich_help_panel=panel, show_default=False, **more)


def command(
    model: options.OptionalModelArgument = None,
    cycles: Annotated[int | None, _option(None, "N", "Stop after this many cycles.", min=0)] = None,
    perceive: options.PerceiveOption = None,
    seed: options.SeedOption = None,
    set_options: options.SetOption = None,
    learning: Annotated[bool | None, _option(None, None, "Turn learning on or off.", "--learn/--no-learn")] = None,
    load: options.LoadOption = None,
    budget: options.BudgetOption = None,
    as_json: options.JsonOption = False,
    data: options.DataOption = None,
    columns: options.ColumnsOption = None,
    no_header: options.NoHeaderOption = False,
    missing: options.MissingOption = None,
    ignore: options.IgnoreOption = None,
    sequence: options.SequenceOption = None,
    passes: Annotated[int | None, _option(options.TABLES, "N", "Go through the rows this many times.", min=1)] = None,
    shuffle: Annotated[bool, _option(options.TABLES, None, "Take each pass in a new order.", "--shuffle")] = False,
    fit: Annotated[bool, _option(options.TABLES, None, "Learn until the fit stops improving.", "--fit")] = False,
    restarts: Annotated[int | None, _option(options.TABLES, "N", "Random starts for --fit.", min=0, max=1000)] = None,
    score: Annotated[str | None, _option(_SCORING, "NAME", "Afterwards, predict this column from the rest.")] = None,
    holdout: Annotated[int | None, _option(_SCORING, "N", "Score every Nth row, and run the others.", min=2)] = None,
    test: Annotated[Path | None, _option(_SCORING, "FILE", "Score the rows of this table.")] = None,
    env: Annotated[str | None, _option(_WORLD, "ID", "An environment to play, such as FrozenLake-v1.")] = None,
    episodes: Annotated[int | None, _option(_WORLD, "N", "Stop after this many episodes.", min=0)] = None,
    show: Annotated[list[str] | None, _option(_WATCHING, "NAME", "A predicate or function, at the end.")] = None,
    record: Annotated[list[str] | None, _option(_WATCHING, "NAME", "Each cycle's prediction of a predicate.")] = None,
    mpe: Annotated[list[str] | None, _option(_WATCHING, "NAME", "Its part of each cycle's likeliest world.")] = None,
    trace: Annotated[bool, _option(_WATCHING, None, "Each cycle's decisions and learning.", "--trace")] = False,
    trace_messages: Annotated[bool, _option(_WATCHING, None, "Those and its messages.", "--trace-messages")] = False,
    save: Annotated[Path | None, _option(_FILES, "FILE", "A checkpoint, even if the run is cut short.")] = None,
    export: Annotated[Path | None, _option(_FILES, "FILE", "The model, with its functions as learned.")] = None,
    output: Annotated[Path | None, _option(_FILES, "FILE", "CSV of the records or episodes.", "--output", "-o")] = None,
    plot: Annotated[Path | None, _option(_FILES, "FILE", "A picture of what is shown or recorded.")] = None,
    report: Annotated[Path | None, _option(_FILES, "FILE", "A web page that replays the run.")] = None,
) -> None:
    """Run a model, and show what it learned.

    With no --cycles, --data or --env, it runs until Halt or, if nothing in the model can halt it, for one cycle.
    """
    given = dict(locals())
    options.check_usage(given, _NEEDS, _EXCLUDES)
    if fit and learning is False:
        raise typer.BadParameter("it cannot go with --no-learn", param_hint="--fit")
    from sigma.cli.runs import Options, Run

    Run(Options(**given)).perform()
