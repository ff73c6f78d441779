"""`sigma sample`."""

from __future__ import annotations

from typing import Annotated

import typer

from sigma.cli import opening, options, outputs
from sigma.cli.terminal import note, warn
from sigma.formats import SAMPLE


def command(
    model: options.OptionalModelArgument = None,
    count: Annotated[int, typer.Option("--count", "-n", min=0, metavar="N", help="The number of draws.")] = 1000,
    perceive: options.PerceiveOption = None,
    evidence: options.EvidenceOption = None,
    do: options.DoOption = None,
    show: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A distribution to write; all by default.")
    ] = None,
    seed: options.SeedOption = None,
    set_options: options.SetOption = None,
    load: options.LoadOption = None,
    budget: options.BudgetOption = None,
    output: options.OutputOption = None,
) -> None:
    """Write a table of exact joint draws, with a row for each."""
    from sigma.cli import questions, tables

    agent = opening.open_agent(model, set_options, load=load, seed=seed, budget=budget)
    if output:
        outputs.check_outputs([(output, SAMPLE)], [evidence, load, *opening.files_behind(model, agent.model)])
    agent, percepts = questions.intervened(agent, do), questions.percepts_of(perceive, evidence)
    samples = agent.sample(count, percepts, agent.seed if seed is None else seed)
    names = questions.distributions(samples, options.listed(show))
    tables.deliver(
        {
            key: column
            for name in names
            for key, column in questions.drawn_columns(agent, percepts, name, samples[name])
        },
        output,
    )
    if samples.status != "exact":
        warn("the draws are approximate")
    note(f"Wrote {output}, with seed {samples.seed}." if output else f"Seed {samples.seed}.")
