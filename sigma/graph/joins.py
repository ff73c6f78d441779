"""The beta network: the order in which a conditional's conditions are joined."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable

from sigma.graph.rules import Rule, is_single, pattern_variables
from sigma.language.model import Pattern
from sigma.piecewise.domains import Domain, Reals, varies

# What a growing type is expected to reach.
GROWN_SIZE = 1000
# Of the tuples that a fact could hold, about this root are expected to be there.
SPARSITY = 0.5
# The cost of a condition that must try every value of its variables, which puts it after any that can offer them.
ENUMERATING = 100.0


def can_generate(rule: Rule, condition: Pattern) -> bool:
    """Whether a condition can offer values for its variables, rather than only test them."""
    return not condition.negated and condition.named is None and not rule.has_reals(condition)


def join_order(rule: Rule, conditions: Iterable[Pattern], bound: Collection[str] = ()) -> list[Pattern]:
    """At each step, the condition that is expected to leave the fewest partial matches."""
    waiting, known, order = list(conditions), set(bound), []
    while waiting:
        costs = [(rule.has_reals(condition), fan_out(rule, condition, known)) for condition in waiting]
        order.append(waiting.pop(costs.index(min(costs))))
        known.update(pattern_variables(order[-1]))
    return order


def fan_out(rule: Rule, condition: Pattern, bound: Collection[str]) -> float:
    """The logarithm of the number of matches expected for each one that comes in; below 0 for a test."""
    free = {name for name in pattern_variables(condition) if name not in bound and not is_single(rule.variables[name])}
    if not free:
        return -1.0 if condition.named is None else -0.5  # a named value turns no match away
    predicate = rule.model.predicates[condition.predicate]
    if not can_generate(rule, condition):
        return ENUMERATING + sum(_log_size(rule.variables[name]) for name in free)
    if predicate.select is not None:
        free -= rule.in_unique_terms(condition)
    size = sum(sorted(_log_size(rule.variables[name]) for name in free))
    if predicate.kind != "fact":
        return size
    keyed = any(name in bound and not is_single(rule.variables[name]) for name in pattern_variables(condition))
    return size * (SPARSITY**2 if keyed else SPARSITY)


def _log_size(domain: Domain) -> float:
    if isinstance(domain, Reals) or varies(domain):
        return math.log(GROWN_SIZE)
    return math.log(domain.size)
