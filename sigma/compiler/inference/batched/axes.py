"""The batch axes of a stratum: the universal arguments that its conditionals line up, such as time, or x and y."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from sigma.graph.rules import Rule, is_single
from sigma.language.checking.strata import reach
from sigma.language.model import term_variables


def slot(predicate: str, position: int) -> str:
    return f"{predicate} {position}"


def _slots(rule: Rule) -> list[list[tuple[str, object, Sequence[str]]]]:
    """For each condact, each universal argument that can vary, with its term and that term's variables."""
    return [
        [
            (slot(condact.predicate, position), term, term_variables(term))
            for position, (argument, term) in enumerate(rule.arguments(condact))
            if not (argument.unique or is_single(argument.domain))
        ]
        for condact in rule.condacts
    ]


def batch_axes(rules: Sequence[Rule]) -> dict[str, str]:
    """For each slot, the first one on its axis. Two are on one axis if a variable fills both."""
    graph: dict[str, list[str]] = defaultdict(list)
    for rule in rules:
        for name, _, variables in (entry for entries in _slots(rule) for entry in entries):
            for variable in (f"{rule.name}.{variable}" for variable in variables):
                graph[name].append(variable)
                graph[variable].append(name)
    axes: dict[str, str] = {}
    for name in (name for rule in rules for entries in _slots(rule) for name, _, _ in entries):
        if name not in axes:
            axes.update(dict.fromkeys(reach(graph, [name]), name))
    return axes


def is_plate(rules: Sequence[Rule]) -> bool:
    """Whether there is an axis along which no conditional links rows, so that each of its values is a network apart."""
    axes, free = batch_axes(rules), []
    for rule in (rule for rule in rules if len(rule.condacts) > 1):
        shared = set.intersection(*({(axes[name], term) for name, term, _ in entries} for entries in _slots(rule)))
        free.append({axis for axis, _ in shared})
    return not free or bool(set.intersection(*free))
