"""`sigma query`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sigma.cli import common
from sigma.cli.terminal import note, print_json, progress_bar, say, warn
from sigma.errors import DataError

if TYPE_CHECKING:
    from sigma.agent.agent import Agent
    from sigma.interop.classifiers import Layout
    from sigma.tables import Table

_NEEDS = dict.fromkeys(("columns", "no_header", "missing", "ignore", "output", "probabilities"), ("data",))


def command(
    model: Annotated[str | None, typer.Argument(metavar="MODEL", help=common.MODEL_HELP, show_default=False)] = None,
    perceive: common.PerceiveOption = None,
    show: common.ShowOption = None,
    seed: common.SeedOption = None,
    set_options: common.SetOption = None,
    load: common.LoadOption = None,
    budget: common.BudgetOption = None,
    as_json: common.JsonOption = False,
    data: common.DataOption = None,
    columns: common.ColumnsOption = None,
    no_header: common.NoHeaderOption = False,
    missing: common.MissingOption = None,
    ignore: common.IgnoreOption = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Give every value's probability.", rich_help_panel=common.TABLES)
    ] = False,
    output: common.OutputOption = None,
) -> None:
    """Print beliefs, changing nothing.

    With --data, each row is a question of its own, and each predicate shown is predicted from the other columns.
    """
    common.check_usage(locals(), _NEEDS)
    from sigma.cli import results
    from sigma.interop.classifiers import Layout

    agent = common.open_agent(model, set_options, load=load, seed=seed, budget=budget)
    common.check_outputs([output], [data, load, *common.files_behind(model, agent.model)])
    layout, percepts = Layout.of(agent.model), "\n".join(perceive) if perceive else None
    names = common.listed(show, layout.predicates)
    if data is None:
        _ask(agent, percepts, [results.resolve(layout, name) for name in names], as_json)
    else:
        table = results.read_data(layout, data, columns, no_header, missing, ignore)
        names = [layout.predicate_of(name) for name in names] or _unanswered(layout, table)
        _ask_rows(agent, layout, table, percepts, names, probabilities, output, as_json)


def _ask(agent: Agent, percepts: str | None, names: Sequence[str], as_json: bool) -> None:
    from sigma.cli import results

    model, beliefs = agent.model, agent.query(percepts)
    wanted = names or [name for name in model.shown if name in beliefs and not as_json] or results.declared(model)
    # A query decides nothing, so what it has to say of a closed predicate is in the twin.
    twins = {predicate.twin_of: name for name, predicate in model.predicates.items() if predicate.twin_of}
    wanted = list(dict.fromkeys(shown for name in wanted for shown in (name, twins.get(name, name))))
    values = [beliefs[name] if name in beliefs else agent.function(name) for name in wanted]
    if as_json:
        figures = {"seed": agent.seed, "status": beliefs.status, "log_evidence": beliefs.log_evidence}
        print_json(figures | results.values_json(values))
    else:
        results.print_values(values, asked_for=bool(names))
        say(f"Beliefs are {beliefs.status}. Log evidence: {round(beliefs.log_evidence, 12) + 0:.6g}.")


def _unanswered(layout: Layout, table: Table) -> list[str]:
    """The target of a model from `sigma learn`, or else the open predicates that the table has no column for."""
    from sigma.cli import results
    from sigma.interop.classifiers.predicting import columns_for

    model = layout.model
    absent = [
        name for name in results.declared(model) if not (model.predicates[name].closed or columns_for(table, name))
    ]
    names = [layout.target] if layout.target else absent or [name for name in model.shown if name in model.predicates]
    if not names:
        raise DataError("the table has a column for every predicate; say which to predict with --show NAME")
    return names


def _ask_rows(
    agent: Agent,
    layout: Layout,
    table: Table,
    percepts: str | None,
    names: Sequence[str],
    probabilities: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    from sigma.cli import results
    from sigma.interop.classifiers import predict

    with progress_bar("rows") as progress:
        history = predict(agent, table, names, perceive=percepts, progress=progress)
    for warning in layout.unknown.values():
        warn(warning)
    if history.status != "exact":
        warn("the beliefs are approximate")
    answers = results.table_of(history, layout, "row", range(1, history.cycles + 1), probabilities)
    if output or not as_json:
        results.deliver(answers, output)
    if as_json:
        rows = [dict(zip(answers, cells, strict=True)) for cells in zip(*answers.values(), strict=True)]
        print_json({"seed": agent.seed, "status": history.status, "rows": rows})
    elif output:
        note(f"Wrote {output}.")
