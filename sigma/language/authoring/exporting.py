"""Writes what an agent has learned into the text of its model's conditionals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sigma.errors import UnknownNameError, did_you_mean
from sigma.language import gaussian
from sigma.language.authoring.writing import as_option, write_number, write_table
from sigma.language.checking.conditionals import function_variables
from sigma.language.model import LearnedTable, NormalTable, Table
from sigma.language.parsing import syntax


class Edit(NamedTuple):
    """Text to put in place of the source from `start` to `end`."""

    start: int
    end: int
    text: str


def edits_for(nodes: Mapping[str, syntax.Conditional], tables: Mapping[str, Table]) -> dict[str, list[Edit]]:
    """For each conditional, the edits that give its function these entries and their options."""
    users: dict[str, list[syntax.Conditional]] = defaultdict(list)
    for node in nodes.values():
        holder = node
        while holder.function and holder.function.same_as:
            holder = nodes[holder.function.same_as.text]
        if holder.function:
            users[holder.name.text].append(node)
    edits: dict[str, list[Edit]] = defaultdict(list)
    for name, table in tables.items():
        if name not in users:
            raise UnknownNameError(f"no conditional {name} holds a function{did_you_mean(name, users)}")
        function = nodes[name].function
        assert function
        variables = function_variables(function)[0]
        body = (
            gaussian.write_normals(table, variables)
            if isinstance(table, NormalTable)
            else write_table(table, variables)
        )
        reals = table.reals if isinstance(table, NormalTable) else ()
        edits[name].append(Edit(function.start, function.end, f" {body}".replace("\n", "\n    ")))
        for option, value in table.options.items() if isinstance(table, LearnedTable) else ():
            for node, edit in _setting(option, value, nodes[name], users[name], reals):
                edits[node.name.text].append(edit)
    return edits


def _setting(
    name: str,
    value: float | Table,
    holder: syntax.Conditional,
    users: Sequence[syntax.Conditional],
    reals: Sequence[int],
) -> list[tuple[syntax.Conditional, Edit]]:
    """The uses of a function must agree on an option, so it is replaced wherever it is written, or else added."""
    written = [(node, option) for node in users for option in node.learning if option.name.text.lower() == name]
    if written:
        return [(node, Edit(option.name.at, option.end, _option(name, value, node, reals))) for node, option in written]
    assert holder.function
    at, lead = (holder.learning[-1].end, " ") if holder.learning else (holder.function.end, "\n  Learning: ")
    return [(holder, Edit(at, at, lead + _option(name, value, holder, reals)))]


def _option(name: str, value: float | Table, node: syntax.Conditional, reals: Sequence[int]) -> str:
    """A normal function has no rows for its `reals`."""
    if not isinstance(value, Table):
        return f"{name}={write_number(value)}"
    assert node.function
    variables, children = function_variables(node.function)
    body = write_table(value, [v for position, v in enumerate(variables) if position not in (*children, *reals)])
    return f"{name}={as_option(body)}".replace("\n", "\n    ")
