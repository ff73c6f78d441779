"""What run, query and learn share: choosing values to show, scores, and tables in and out."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from rich.text import Text

from sigma.agent.agent import Agent
from sigma.agent.results import History
from sigma.cli.common import listed
from sigma.cli.display import FEW_ROWS, MANY_ROWS, number, print_value
from sigma.cli.terminal import print_table, say
from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.interop.classifiers import Layout, Score, as_columns
from sigma.language import Model, identifier
from sigma.language.declarations import BUILT_IN_PREDICATES
from sigma.piecewise import Piecewise
from sigma.tables import Table, write_table

# Values printed when none was asked for, and classes that a confusion table has room for.
_MOST_VALUES, _MOST_CLASSES = 40, 12


def resolve(layout: Layout, name: str) -> str:
    """The predicate or function that an option names. A predicate may go by the name of its column."""
    model = layout.model
    functions = [conditional.name for conditional in model.conditionals.values() if conditional.use]
    if name in model.predicates or name in functions:
        return name
    try:
        return layout.predicate_of(name)
    except DataError:
        hint = did_you_mean(name, [*model.predicates, *functions])
        raise UnknownNameError(f"there is no predicate or function {name}{hint}") from None


def declared(model: Model) -> list[str]:
    return [
        name
        for name, predicate in model.predicates.items()
        if name not in BUILT_IN_PREDICATES and not predicate.twin_of
    ]


def value_of(agent: Agent, name: str) -> Piecewise:
    return agent[name] if name in agent.model.predicates else agent.function(name)


def default_values(agent: Agent) -> list[Piecewise]:
    """What the model says to SHOW, or else the functions that learn and then the predicates that hold anything."""
    model = agent.model
    if model.shown:
        return [value_of(agent, name) for name in model.shown]
    learned = [agent.function(name) for name, function in model.functions.items() if function.learning]
    return [*learned, *(value for name in declared(model) if (value := agent[name]) or not value.shown)]


def print_values(values: Sequence[Piecewise], asked_for: bool) -> None:
    shown = values if asked_for else values[:_MOST_VALUES]
    for value in shown:
        print_value(value, MANY_ROWS if asked_for else FEW_ROWS)
        say()
    if rest := [value.name for value in values[len(shown) :]]:
        say(f"Not shown: {some(rest)}; use --show NAME\n", "dim")


def values_json(values: Iterable[Piecewise]) -> dict[str, dict[str, Any]]:
    """A predicate and a function may have the same name, so they are kept apart."""
    found: dict[str, dict[str, Any]] = {"predicates": {}, "functions": {}}
    for value in values:
        found["functions" if value.kind == "function" else "predicates"][value.name] = value.to_json()
    return found


def some(names: Collection[str], most: int = 10) -> str:
    return ", ".join(islice(names, most)) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def print_score(score: Score, title: str, rows: str) -> None:
    """`rows` says which were scored."""
    if score.accuracy is None:
        error = "unknown" if score.error is None else number(score.error)
        return say(f"Mean absolute error of {title}: {error}, on {score.rows:,} {rows}", "bold")
    _print_confusion(score.confusion)
    say(f"\nAccuracy of {title}: {score.accuracy:.2%}, or {score.correct:,} of {score.rows:,} {rows}", "bold")
    return say(f"Always answering with the commonest value would score {score.baseline:.2%}.")


def _print_confusion(confusion: Mapping[str, Mapping[str, int]]) -> None:
    labels = list(dict.fromkeys([*confusion, *(guess for row in confusion.values() for guess in row)]))
    if len(labels) <= _MOST_CLASSES:
        rows = [
            [true, *(Text(f"{row.get(guess, 0):,}", "bold green" if guess == true else "") for guess in labels)]
            for true, row in confusion.items()
        ]
        return print_table(["true \\ predicted", *labels], rows, range(1, len(labels) + 1))
    lines = []
    for true, row in sorted(confusion.items(), key=lambda pair: -sum(pair[1].values()))[:FEW_ROWS]:
        wrong = sorted(((guess, count) for guess, count in row.items() if guess != true), key=lambda pair: -pair[1])
        mistakes = some([f"{guess} ({count:,})" for guess, count in wrong], 3)
        lines.append([true, f"{sum(row.values()):,}", f"{row.get(true, 0):,}", mistakes])
    return print_table(["true", "rows", "right", "taken for"], lines, [1, 2])


def deliver(columns: Mapping[str, Sequence[Any]], output: Path | None) -> None:
    """CSV goes to a file or a pipe. A terminal gets the first rows, aligned."""
    if output or not sys.stdout.isatty():
        write_table(output or sys.stdout, columns)
        sys.stdout.flush()
        return
    rows = islice(zip(*columns.values(), strict=True), FEW_ROWS)
    print_table(list(columns), [[_cell(cell) for cell in row] for row in rows])
    if (hidden := max(map(len, columns.values())) - FEW_ROWS) > 0:
        say(f"... and {hidden:,} more; --output FILE writes them all", "dim")


def _cell(cell: object) -> str:
    return number(cell) if isinstance(cell, float) else "" if cell is None else str(cell)


def table_of(
    history: History, layout: Layout, key: str, keys: Sequence[int], probabilities: bool = False
) -> dict[str, Sequence[Any]]:
    """What a run recorded, between a column that numbers its rows and one of their log evidence."""
    columns: dict[str, Sequence[Any]] = {}
    for name, recorded in history.recorded.items():
        columns |= as_columns(recorded, layout.column_of(name), probabilities)
    first, last = identifier(key, columns), identifier("log_evidence", columns)
    return {first: keys, **columns, last: history.log_evidence.tolist()}


def read_data(
    layout: Layout,
    path: Path,
    columns: Sequence[str] | None,
    no_header: bool,
    missing: Sequence[str] | None,
    ignore: Sequence[str] | None,
) -> Table:
    names = listed(columns) or (layout.default_columns() if no_header else None)
    return layout.read(path, names, missing or (), listed(ignore, layout.predicates))
