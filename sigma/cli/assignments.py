"""The likeliest assignments of a run, as a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from sigma.agent import Agent
from sigma.cli.tables import Columns
from sigma.interop.classifiers.layouts import Layout
from sigma.language import identifier
from sigma.language.model import Argument
from sigma.piecewise import STATE, Integers, Symbols, is_open_ended
from sigma.runtime.questions.results import Assignments


def assignments_table(agent: Agent, layout: Layout, assignments: Assignments, first_cycle: int) -> Columns:
    """A row for each cycle or, if there are sequences, for each position. A cycle's first has its log probability."""
    labels = agent._core.vocabulary.now()
    arguments = {
        name: [
            Argument(a.name, labels(a.domain), a.unique)
            for a in agent.model.predicates[name].arguments
            if a.domain != STATE
        ]
        for name in assignments
    }
    along = next((own[0] for own in arguments.values() if is_open_ended(own[0].domain) and not own[0].unique), None)
    sequences = [
        name for name, own in arguments.items() if along and (own[0].domain, own[0].unique) == (along.domain, False)
    ]
    rows, places = list[dict[str, Any]](), list[tuple[int, int]]()
    for cycle in range(len(assignments.log_probability)):
        for position in range(len(assignments[sequences[0]][cycle]) if sequences else 1):
            places.append((cycle, position))
            rows.append({})
            for name, column in assignments.items():
                value = column[cycle][position] if name in sequences else column[cycle]
                rows[-1].update(_cells(layout.column_of(name), value, arguments[name][name in sequences :]))
    keys = dict.fromkeys(key for row in rows for key in row) or map(layout.column_of, assignments)
    columns = {key: [row.get(key) for row in rows] for key in keys}
    for name in assignments.keys() & layout.notations.keys():
        if (title := layout.column_of(name)) in columns and not layout.notations[name].given:
            columns[title] = list(map(layout.notations[name].as_given, columns[title]))
    numbering = {identifier("cycle", columns): [first_cycle + cycle for cycle, _ in places]}
    if along and isinstance(along.domain, Integers):
        numbering[identifier(along.name, {**columns, **numbering})] = [along.domain.low + at for _, at in places]
    logs = [None if position else assignments.log_probability.item(cycle) for cycle, position in places]
    return {**numbering, **columns, identifier("log_probability", columns): logs}


def _cells(key: str, value: Any, arguments: Sequence[Argument]) -> Iterator[tuple[str, Any]]:
    """One for each row and each unique argument, named as the keyword of a percept would be."""
    if outer := next((argument for argument in arguments if not argument.unique), None):
        names = outer.domain.symbols if isinstance(outer.domain, Symbols) else count(int(outer.domain.low))
        for name, part in zip(names, value, strict=False):
            yield from _cells(f"{key}.{name}", part, [argument for argument in arguments if argument is not outer])
    elif len(arguments) == 1:
        yield key, value
    else:
        yield from ((f"{key}.{argument.name}", value and value[k]) for k, argument in enumerate(arguments))
