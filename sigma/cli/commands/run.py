"""`sigma run`."""

from __future__ import annotations

from typing import Annotated

import typer

from sigma.cli import common


def command(
    model: common.ModelArgument,
    cycles: Annotated[int | None, typer.Option(min=0)] = None,
    data: common.DataOption = None,
    perceive: common.PerceiveOption = None,
    show: common.ShowOption = None,
    seed: common.SeedOption = None,
    set_options: common.SetOption = None,
) -> None:
    """Run a model, and show what it learned."""
    agent = common.open_agent(model, set_options, seed=seed)
    if cycles is None and data is None:
        actions = (action for conditional in agent.model.conditionals.values() for action in conditional.actions)
        cycles = None if any(action.predicate == "Halt" for action in actions) else 1
    history = agent.run(data, cycles=cycles, perceive=" ".join(perceive) if perceive else None)
    for name in common.listed(show) or getattr(agent.model, "shown", ()) or agent.model.functions:
        common.say(agent[name] if name in agent.model.predicates else agent.function(name))
    common.say(f"{history.cycles} cycles, seed {agent.seed}")
