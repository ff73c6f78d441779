"""The work of `sigma query`: one question, or one for each row of a table."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sigma.agent import Agent
from sigma.cli.questions import distributions, drawn_columns
from sigma.cli.tables import Columns, cell_text, deliver
from sigma.cli.terminal import note, print_json, print_table, progress_bar, say, warn
from sigma.cli.values import declared, print_values, values_json
from sigma.errors import DataError, LimitError
from sigma.interop import networks
from sigma.interop.classifiers.layouts import Layout
from sigma.interop.classifiers.predicting import columns_for, predict
from sigma.language import Model
from sigma.piecewise import Reals
from sigma.runtime.questions.asking import BudgetError
from sigma.runtime.results.beliefs import History
from sigma.tables import Table
from sigma.text import split_name

# A total that rounded entries can account for.
_NEGLIGIBLE = 1e-5
# Up to so many predicates that are shown are each solved apart.
_MOST_APART = 16


def ask(
    agent: Agent,
    percepts: str | None,
    names: Sequence[str],
    as_json: bool,
    source: Path | None = None,
    joint: bool = False,
) -> None:
    """`source` is the model's file."""
    are_few = 0 < len(names) <= _MOST_APART and all(_is_one_row(agent.model, name) for name in names)
    if joint or are_few or any(names_a_row(agent.model, name) for name in names):
        groups = [names] if joint else [[name] for name in dict.fromkeys(names)]
        values = [agent.posterior(*group, given=percepts) for group in groups]
        try:
            status, log_evidence = min(value.status for value in values), agent.log_evidence(percepts)
        except BudgetError:
            status, log_evidence = "approximate", agent.query(percepts).log_evidence
    else:
        beliefs = agent.query(percepts)
        values = [beliefs[n] if n in beliefs else agent.function(n) for n in _wanted(agent.model, names, as_json)]
        status, log_evidence = beliefs.status, beliefs.log_evidence
    partition = _log_partition(source) if source and status == "exact" else None
    if as_json:
        figures = {"seed": agent.seed, "status": status, "log_evidence": log_evidence}
        if partition is not None:
            figures["log_probability"] = log_evidence + partition
        print_json(figures | values_json(values))
    else:
        print_values(values, asked_for=bool(names))
        say(f"Beliefs are {status}. Log evidence: {round(log_evidence, 12) + 0:.6g}.")
        if partition and abs(partition) > _NEGLIGIBLE:
            total = log_evidence + partition
            say(f"The tables do not sum to 1. Log probability of evidence, as UAI defines it: {total:.6g}.")


def names_a_row(model: Model, key: str) -> bool:
    name, dot, _ = split_name(key, model.predicates)
    return bool(dot) and name in model.predicates


def _is_one_row(model: Model, name: str) -> bool:
    predicate = model.predicates.get(name)
    discrete = predicate and all(a.unique and not isinstance(a.domain, Reals) for a in predicate.arguments)
    return bool(predicate and discrete and predicate.kind == "distribution" and not predicate.closed)


def _wanted(model: Model, names: Sequence[str], as_json: bool) -> list[str]:
    """A query decides nothing, so what it has to say of a closed predicate is in the twin."""
    wanted = names or [name for name in model.shown if name in model.predicates and not as_json] or declared(model)
    twins = {predicate.twin_of: name for name, predicate in model.predicates.items() if predicate.twin_of}
    return list(dict.fromkeys(shown for name in wanted for shown in (name, twins.get(name, name))))


def ask_likeliest(agent: Agent, percepts: str | None, names: Sequence[str], as_json: bool) -> None:
    found = agent.mpe(percepts)
    names, log = distributions(found, names), found.log_probability
    if as_json:
        figures = {"seed": agent.seed, "status": found.status, "log_probability": log if math.isfinite(log) else None}
        values = {name: list(found[name]) if isinstance(found[name], dict) else found[name] for name in names}
        print_json(figures | {"assignment": values})
        return
    columns = (column for name in names for column in drawn_columns(agent, percepts, name, [found[name]]))
    print_table(["name", "value"], [[key, cell_text(cell)] for key, (cell,) in columns], [])
    say(f"\nThe likeliest assignment is {found.status}. Log probability, with the percepts: {round(log, 12) + 0:.6g}.")


def _log_partition(source: Path) -> float | None:
    """Of the formats, only UAI has tables that are not scaled to sum to 1."""
    if source.name.lower().removesuffix(".gz").endswith(".uai"):
        with suppress(LimitError):
            return networks.log_partition(networks.read_network(source))
    return None


def ask_rows(agent: Agent, layout: Layout, table: Table, percepts: str | None, names: Sequence[str]) -> History:
    wanted = [layout.predicate_of(name) for name in names] or _unanswered(layout, table)
    with progress_bar("rows") as progress:
        history = predict(agent, table, wanted, perceive=percepts, progress=progress)
    for warning in layout.unknown.values():
        warn(warning)
    if history.status != "exact":
        warn("the beliefs are approximate")
    return history


def _unanswered(layout: Layout, table: Table) -> list[str]:
    """The target of a model from `sigma learn`, or else the open predicates that the table has no column for."""
    model = layout.model
    absent = [name for name in declared(model) if not (model.predicates[name].closed or columns_for(table, name))]
    names = [layout.target] if layout.target else absent or [name for name in model.shown if name in model.predicates]
    if not names:
        raise DataError("the table has a column for every predicate; say which to predict with --show NAME")
    return names


def give_answers(answers: Columns, output: Path | None, figures: dict[str, Any] | None) -> None:
    """With `figures`, the answers are printed beside them as JSON."""
    if output or not figures:
        deliver(answers, output)
    if figures:
        rows = [dict(zip(answers, cells, strict=True)) for cells in zip(*answers.values(), strict=True)]
        print_json(figures | {"rows": rows})
    elif output:
        note(f"Wrote {output}.")
