"""Choosing the predicates and functions to show, and showing them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sigma.agent import Agent
from sigma.cli.display import FEW_ROWS, MANY_ROWS, print_value
from sigma.cli.terminal import say
from sigma.errors import DataError
from sigma.graph.relevance import is_internal
from sigma.interop.classifiers.layouts import Layout
from sigma.language import Model
from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.language.checking.scope import REFLECTIVE
from sigma.piecewise import Piecewise
from sigma.text import some

# Values printed when none was asked for.
_MOST_VALUES = 40


def resolve(layout: Layout, name: str) -> str:
    """The predicate or function that an option names. A predicate may go by the name of its column."""
    if name not in layout.model.showable:
        with suppress(DataError):
            return layout.predicate_of(name)
    layout.model.check_showable(name)
    return name


def declared(model: Model) -> list[str]:
    return [
        name
        for name, predicate in model.predicates.items()
        if name not in BUILT_IN_PREDICATES
        and not (predicate.twin_of or is_internal(predicate) or predicate.above_of or predicate.read_only)
    ]


def value_of(agent: Agent, name: str) -> Piecewise:
    return agent[name] if name in agent.model.predicates else agent.function(name)


def default_values(agent: Agent) -> list[Piecewise]:
    """What the model says to SHOW, or else the functions that learn and then the predicates that hold anything."""
    model = agent.model
    if model.shown:
        return [value_of(agent, name) for name in model.shown]
    learned = [agent.function(name) for name, function in model.functions.items() if function.learning]
    implied = REFLECTIVE if model.reflection else ()
    held = (value for name in declared(model) if (value := agent[name]) or not (value.shown or name in implied))
    return [*learned, *held]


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
