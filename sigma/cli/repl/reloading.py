"""Carrying an agent over to an edited model."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.agent import Agent
from sigma.compiler.shape import Shape
from sigma.language.model import Function, Model, Pattern
from sigma.piecewise import Domain
from sigma.runtime.checkpoint.snapshot import Memory, Snapshot
from sigma.runtime.percepts.reading import Call


class Reloaded(Struct, frozen=True):
    """`kept` has the functions that were carried over, and `restarted` the functions and predicates that were not."""

    agent: Agent
    kept: list[str]
    restarted: list[str]


def reloaded(agent: Agent, model: Model) -> Reloaded:
    """Whatever is declared as it was is kept. An edit to a function's entries, or to EVIDENCE, takes effect."""
    (agent := agent.fork())._end_substates()
    old, new = agent.snapshot(), Agent(model, agent.seed, agent.budget).snapshot()
    types, functions = _kept_types_and_functions(old, new)
    predicates = {name for name in model.predicates if _keeps_predicate(name, old.model, model, types)}
    symbols = {name: old.symbols[name] if name in types else declared for name, declared in new.symbols.items()}
    sizes = {name: len(met) + 1 for name, met in symbols.items()}
    states = {name: state for name, state in new.memory.functions.items() if model.functions[name].random}
    states |= {name: old.memory.functions[name] for name in functions}
    contents = {name: content for name, content in old.memory.contents.items() if name in predicates}
    carried = Agent.from_snapshot(
        replace(
            new,
            shape=_kept_shape(old, functions, types),
            memory=Memory(agent.seed, agent.cycle, sizes, contents, states, (), old.memory.inexact),
            symbols=symbols,
            learning=agent.learning,
            pending=[call for call in old.pending if predicates.issuperset(_named_in(call))],
            belief_sizes=sizes,
        )
    )
    carried.perceive(_evidence(model, model.predicates.keys() - predicates))
    restarted = [name for name in old.memory.functions if name in model.functions and name not in functions]
    restarted += [name for name in old.memory.contents if name in model.predicates and name not in predicates]
    return Reloaded(carried, sorted(functions), restarted + ["chunks"] * (old.chunks != list(new.chunks)))


def _kept_types_and_functions(old: Snapshot, new: Snapshot) -> tuple[set[str], set[str]]:
    """A function that is drawn anew has entries only for the declared symbols, so its growing types start afresh."""
    model = new.model
    fitting = {name for name in new.memory.functions if _fits(old.model.functions.get(name), model.functions[name])}
    types = {name for name, domain in model.types.items() if old.model.types.get(name) == domain}
    while True:
        functions = {name for name in fitting if _within(model.functions[name].table.domains, types)}
        redrawn = [model.functions[name] for name in new.memory.functions.keys() - functions]
        needed = {domain.name for function in redrawn if function.random for domain in function.table.domains}
        if not (lost := needed & types & old.symbols.keys()):
            return types, functions
        types -= lost


def _keeps_predicate(name: str, old: Model, new: Model, types: Collection[str]) -> bool:
    predicate = new.predicates[name]
    return (
        old.predicates.get(name) == predicate
        and _within((argument.domain for argument in predicate.arguments), types)
        and _evidence(old, {name}) == _evidence(new, {name})
    )


def _kept_shape(old: Snapshot, functions: Collection[str], types: Collection[str]) -> Shape:
    shape = old.shape
    return Shape(
        shape.budget,
        tuple((name, room) for name, room in shape.capacities if name in types),
        cuts=tuple((name, places) for name, places in shape.cuts if name in types),
        learned_cuts=tuple((axis, places) for axis, places in shape.learned_cuts if axis[0] in functions),
        tabled=tuple(name for name in shape.tabled if name in functions),
    )


def _fits(old: Function | None, new: Function) -> bool:
    def form(function: Function) -> object:
        rule = function.learning and function.learning.rule
        return function.children, function.random, function.normals, rule, function.table.domains, function.table.cuts

    return old is not None and form(old) == form(new) and np.array_equal(old.table.values, new.table.values)


def _within(domains: Iterable[Domain], types: Collection[str]) -> bool:
    return all(domain.name in types for domain in domains)


def _evidence(model: Model, names: Collection[str]) -> list[Pattern]:
    return [pattern for pattern in model.evidence if pattern.predicate in names]


def _named_in(call: Call) -> list[str]:
    return list(call) if isinstance(call, Mapping) else [pattern.predicate for pattern in call]
