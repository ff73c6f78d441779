"""What `sigma query`, `sample` and `export` share: evidence files, interventions, and assignments as columns."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer
from msgspec.structs import replace

from sigma.agent import Agent
from sigma.cli import options
from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.interop import networks
from sigma.interop.networks.files import decode, read_bytes, suffix_of
from sigma.language import Model
from sigma.piecewise import STATE, UNMET
from sigma.runtime.questions.results import has_value_first
from sigma.text import parse_number, quoted, split_name


def percepts_of(perceive: Sequence[str] | None, evidence: Path | None) -> str | None:
    """The file's come first. It is in UAI's format, or else holds percepts as `--perceive` takes them."""
    if evidence is None:
        return options.joined(perceive)
    is_uai = suffix_of(evidence) == ".evid"
    text = networks.read_evidence(evidence) if is_uai else decode(read_bytes(evidence), str(evidence))
    if not text.strip() and not is_uai:
        raise DataError(f"{evidence} is empty")
    return options.joined([text, *(perceive or ())])


def interventions_of(settings: Sequence[str], model: Model) -> dict[str, Any]:
    """Each is `NAME=VALUE`, or percepts."""
    from sigma.interop.interventions import values_in

    values: dict[str, Any] = {}
    for setting in settings:
        name, equals, value = map(str.strip, setting.partition("="))
        if "(" in name:
            values |= values_in(setting, model)
        elif name and equals:
            kind = getattr(model.predicates.get(split_name(name, model.predicates)[0]), "kind", "distribution")
            truth = {"true": 1, "false": 0}.get(value.lower(), parse_number(value))
            values[name] = value.strip('"') if kind == "distribution" or truth is None else truth
        else:
            raise typer.BadParameter(f"{quoted(setting)} is not of the form NAME=VALUE", param_hint="--do")
    return values


def intervened(agent: Agent, settings: Sequence[str] | None) -> Agent:
    """An agent for the changed model, with the same memory and all that was learned of the functions that remain."""
    if not settings:
        return agent
    model = agent.model.do(interventions_of(settings, agent.model))
    if not any(p.closed for p in model.predicates.values() if p.place) and not any(
        f.learning for f in agent.model.functions.values()
    ):
        return Agent(model, agent.seed, agent.budget)
    old = agent.snapshot()
    functions = {name: state for name, state in old.memory.functions.items() if name in model.functions}
    memory = replace(old.memory, functions=functions, matched=())
    return Agent.from_snapshot(replace(old, model=model, memory=memory, beliefs={}))


def distributions(answers: Mapping[str, Any], names: Sequence[str]) -> Sequence[str]:
    for name in names:
        if name not in answers:
            raise UnknownNameError(f"there is no open distribution {name}{did_you_mean(name, answers)}")
    if not answers:
        raise UnknownNameError("this model has no open distribution")
    return names or list(answers)


def columns_of(agent: Agent, percepts: str | None, name: str, draws: Sequence[Any]) -> Iterator[tuple[str, list[Any]]]:
    """A column for each row and each unique argument, named as the keyword of a percept would be."""
    arguments = [a for a in agent.model.predicates[name].arguments if a.domain != STATE]
    unique, universal = ([a.name for a in arguments if a.unique == wanted] for wanted in (True, False))
    belief = agent.posterior(name, given=percepts) if universal else None
    axes = (
        [[label for label in belief.labels(axis) if label != UNMET] for axis in universal] if belief is not None else []
    )
    for places in itertools.product(*map(enumerate, axes)):
        key, cells = ".".join([name, *(str(label) for _, label in places)]), _as_list(draws)
        for index, _ in places:
            cells = [cell[index] for cell in cells]
        if len(unique) == 1:
            yield key, cells
        else:
            yield from ((f"{key}.{a}", [cell and cell[k] for cell in cells]) for k, a in enumerate(unique))


def drawn_columns(agent: Agent, percepts: str | None, name: str, draws: Any) -> Iterator[tuple[str, list[Any]]]:
    """As `columns_of`, but where no keyword can name a row, a column is named by a pattern."""
    if not has_value_first(predicate := agent.model.predicates[name]):
        yield from columns_of(agent, percepts, name, draws)
        return
    arguments = [argument for argument in predicate.arguments if argument.domain != STATE]
    for row in zip(*draws, strict=True):
        place = " ".join(f"{a.name}:{label}" for a, label in zip(arguments, row[0], strict=True) if not a.unique)
        for k, argument in enumerate(arguments):
            if argument.unique:
                yield f"{name}({place}).{argument.name}", [cell[k] for cell in row]


def _as_list(draws: Any) -> list[Any]:
    return draws if isinstance(draws, list) else list(draws.tolist())
