"""The work of `sigma query`: one question, or one for each row of a table."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sigma.agent import Agent
from sigma.cli.tables import Columns, deliver
from sigma.cli.terminal import note, print_json, progress_bar, say, warn
from sigma.cli.values import declared, print_values, values_json
from sigma.errors import DataError, LimitError
from sigma.interop import networks
from sigma.interop.classifiers import Layout, predict
from sigma.interop.classifiers.predicting import columns_for
from sigma.runtime.results.beliefs import History
from sigma.tables import Table

# A total that rounded entries can account for.
_NEGLIGIBLE = 1e-5


def ask(agent: Agent, percepts: str | None, names: Sequence[str], as_json: bool, source: Path | None = None) -> None:
    """`source` is the model's file."""
    model, beliefs = agent.model, agent.query(percepts)
    partition = _log_partition(source) if source and beliefs.status == "exact" else None
    wanted = names or [name for name in model.shown if name in beliefs and not as_json] or declared(model)
    # A query decides nothing, so what it has to say of a closed predicate is in the twin.
    twins = {predicate.twin_of: name for name, predicate in model.predicates.items() if predicate.twin_of}
    wanted = list(dict.fromkeys(shown for name in wanted for shown in (name, twins.get(name, name))))
    values = [beliefs[name] if name in beliefs else agent.function(name) for name in wanted]
    if as_json:
        figures = {"seed": agent.seed, "status": beliefs.status, "log_evidence": beliefs.log_evidence}
        if partition is not None:
            figures["log_probability"] = beliefs.log_evidence + partition
        print_json(figures | values_json(values))
    else:
        print_values(values, asked_for=bool(names))
        say(f"Beliefs are {beliefs.status}. Log evidence: {round(beliefs.log_evidence, 12) + 0:.6g}.")
        if partition and abs(partition) > _NEGLIGIBLE:
            total = beliefs.log_evidence + partition
            say(f"The tables do not sum to 1. Log probability of evidence, as UAI defines it: {total:.6g}.")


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
