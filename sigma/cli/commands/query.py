"""`sigma query`."""

from __future__ import annotations

from typing import Annotated

import typer

from sigma.cli import opening, options, outputs
from sigma.formats import CSV
from sigma.interop import bundled

_NEEDS = dict.fromkeys(("columns", "no_header", "missing", "ignore", "sequence", "output", "probabilities"), ("data",))
_NEEDS["joint"] = ("show",)
_EXCLUDES = {"mpe": ("joint", "data"), "joint": ("data",)}


def command(
    model: options.OptionalModelArgument = None,
    shown: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="The same as --show.")] = None,
    perceive: options.PerceiveOption = None,
    evidence: options.EvidenceOption = None,
    do: options.DoOption = None,
    show: options.ShowOption = None,
    joint: Annotated[bool, typer.Option("--joint", help="Give the joint belief of those that are shown.")] = False,
    mpe: Annotated[bool, typer.Option("--mpe", help="Give one likeliest joint assignment.")] = False,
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
    show = [*(shown or ()), *(show or ())]
    options.check_usage(locals(), _NEEDS, _EXCLUDES)
    from sigma.cli import queries, questions, tables, values
    from sigma.interop.classifiers.layouts import Layout

    agent = opening.open_agent(model, set_options, load=load, seed=seed, budget=budget)
    data = data and bundled.find_data(data, model)
    if output:
        outputs.check_outputs([(output, CSV)], [data, evidence, load, *opening.files_behind(model, agent.model)])
    layout, percepts = Layout.of(agent.model), questions.percepts_of(perceive, evidence)
    agent = questions.intervened(agent, do)
    names = options.listed(show, layout.predicates)
    if mpe:
        queries.ask_likeliest(agent, percepts, names, as_json)
    elif data is None:
        source = bundled.find_model(model) if model else None
        names = [name if queries.names_a_row(agent.model, name) else values.resolve(layout, name) for name in names]
        queries.ask(agent, percepts, names, as_json, None if do else source, joint)
    else:
        table = tables.read_data(layout, data, columns, no_header, missing, ignore, sequence)
        history = queries.ask_rows(agent, layout, table, percepts, names)
        answers = tables.table_of(history, layout, "row", range(1, history.cycles + 1), probabilities)
        queries.give_answers(answers, output, {"seed": agent.seed, "status": history.status} if as_json else None)
