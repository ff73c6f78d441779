"""`sigma repl`."""

from __future__ import annotations

import sys

import typer

from sigma.cli import opening, options
from sigma.cli.terminal import note
from sigma.interop import bundled


def command(
    model: options.ModelArgument,
    seed: options.SeedOption = None,
    set_options: options.SetOption = None,
    budget: options.BudgetOption = None,
) -> None:
    """Step a model, inspect it, ask why, rewind and reload. Commands may also come from a pipe."""
    from sigma.cli.repl import Session, converse, read_commands

    agent, path = opening.open_agent(model, set_options, seed=seed, budget=budget), bundled.find_model(model)
    session = Session(agent, None if opening.is_checkpoint(path) else path)
    note(f"{path.name}, seed {agent.seed}")
    if sys.stdin.isatty():
        converse(session)
    elif not read_commands(session):
        raise typer.Exit(1)
