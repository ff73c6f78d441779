"""Which large arrays a cycle is likely to change in few places, since facts or beliefs pick those places."""

from __future__ import annotations

import math

from sigma.compiler.storage.stores import SignalStore
from sigma.graph.factor_graph import FactorGraph
from sigma.graph.joins import can_generate
from sigma.graph.rules import Rule, constants_of, pattern_variables
from sigma.language.model import Function, Pattern, term_variables
from sigma.piecewise import grows

# An array of fewer cells is quicker to go through whole, and so is one of which over an eighth is written.
WORTH_TRACKING, MOST_SHARE_WRITTEN = 1024, 1 / 8
# An input is tracked sooner, since a probe of its values goes through them one by one.
WORTH_TRACKING_PERCEPTS = 64


def is_written_sparsely(graph: FactorGraph, store: SignalStore) -> bool:
    writers = graph.writers[store.name]
    if not (store.predicate.closed and writers) or store.ends or any(r.condacts or r.takes_extreme for r, _ in writers):
        return False
    few = all(_cells_for_a_match(store, *writer) <= MOST_SHARE_WRITTEN * store.size for writer in writers)
    return graph.passes.runs("sparse-updates", few and store.size >= WORTH_TRACKING)


def is_perceived_sparsely(graph: FactorGraph, store: SignalStore) -> bool:
    is_plain = not (store.uses.feeds_objective or store.prediction or store.growing)
    is_input = store.name in graph.sparse_inputs and store.name != "Cycle"
    return is_input and is_plain and graph.passes.runs("sparse-updates", store.size >= WORTH_TRACKING_PERCEPTS)


def _cells_for_a_match(store: SignalStore, rule: Rule, action: Pattern) -> int:
    picked = set(pattern_variables(*(c for c in rule.conditions if can_generate(rule, c) and rule.kind(c) != "signal")))
    known = {p for p, term in enumerate(action.terms) if (names := term_variables(term)) and picked.issuperset(names)}
    known.update(constants_of(rule, action))
    return math.prod(size for position, size in enumerate(store.capacities) if position not in known)


def keys_of(graph: FactorGraph, function: Function) -> set[int]:
    """The axes of some weights of which a cycle is likely to use few values."""
    if not (function.learning and function.learning.rule in ("maximize", "minimize")):
        return set()
    keys = {position for position, domain in enumerate(function.table.domains) if grows(domain)}
    for rule in (rule for rule in graph.rules if rule.use and rule.use.function == function.name and not rule.gaussian):
        picked = set(pattern_variables(*(c for c in rule.conditions if rule.kind(c) != "signal")))
        picked -= rule.in_unique_terms(*rule.condacts)
        keys.update(p for p, name in enumerate(rule.function_variables) if name in picked and not rule.is_real(name))
    return keys
