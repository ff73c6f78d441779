"""`sigma query`."""

from __future__ import annotations

from typing import Annotated

import typer

from sigma.cli import opening, options, outputs
from sigma.formats import CSV
from sigma.interop import bundled

_NEEDS = dict.fromkeys(("columns", "no_header", "missing", "ignore", "sequence", "output", "probabilities"), ("data",))


def command(
    model: options.OptionalModelArgument = None,
    perceive: options.PerceiveOption = None,
    show: options.ShowOption = None,
    seed: options.SeedOption = None,
    set_options: options.SetOption = None,
    load: options.LoadOption = None,
    budget: options.BudgetOption = None,
    as_json: options.JsonOption = False,
    data: options.DataOption = None,
    columns: options.ColumnsOption = None,
    no_header: options.NoHeaderOption = False,
    missing: options.MissingOption = None,
    ignore: options.IgnoreOption = None,
    sequence: options.SequenceOption = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Give every value's probability.", rich_help_panel=options.TABLES)
    ] = False,
    output: options.OutputOption = None,
) -> None:
    """Print beliefs, changing nothing.

    With --data, each row is a question of its own, and each predicate shown is predicted from the other columns.
    """
    options.check_usage(locals(), _NEEDS)
    from sigma.cli import queries, tables, values
    from sigma.interop.classifiers import Layout

    agent = opening.open_agent(model, set_options, load=load, seed=seed, budget=budget)
    data = data and bundled.find_data(data, model)
    outputs.check_outputs([(output, CSV)], [data, load, *opening.files_behind(model, agent.model)])
    layout, percepts = Layout.of(agent.model), options.joined(perceive)
    names = options.listed(show, layout.predicates)
    if data is None:
        source = bundled.find_model(model) if model else None
        queries.ask(agent, percepts, [values.resolve(layout, name) for name in names], as_json, source)
    else:
        table = tables.read_data(layout, data, columns, no_header, missing, ignore, sequence)
        history = queries.ask_rows(agent, layout, table, percepts, names)
        answers = tables.table_of(history, layout, "row", range(1, history.cycles + 1), probabilities)
        queries.give_answers(answers, output, {"seed": agent.seed, "status": history.status} if as_json else None)
