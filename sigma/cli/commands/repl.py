"""`sigma repl`."""

from __future__ import annotations

import sys

import typer

from sigma.cli import common


def command(
    model: common.ModelArgument,
    seed: common.SeedOption = None,
    set_options: common.SetOption = None,
    budget: common.BudgetOption = None,
) -> None:
    """Step a model, inspect it, ask why, rewind and reload. Commands may also come from a pipe."""
    from sigma.cli.repl import Session, converse, read_commands

    agent, path = common.open_agent(model, set_options, seed=seed, budget=budget), common.find_model(model)
    session = Session(agent, None if common.is_checkpoint(path) else path)
    common.note(f"{path.name}, seed {agent.seed}")
    if sys.stdin.isatty():
        converse(session)
    elif not read_commands(session):
        raise typer.Exit(1)
