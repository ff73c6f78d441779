"""The beta network: the order in which a conditional's conditions are joined."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence, Set

from sigma.graph.rules import Rule, is_noisy, is_single, names_of, pattern_variables, solved_for
from sigma.language.model import Call, Expression, Pattern, names_in
from sigma.piecewise.domains import Domain, Reals, varies

# What a growing type is expected to reach.
GROWN_SIZE = 1000
# Of the tuples that a fact could hold, about this root are expected to be there.
SPARSITY = 0.5
# The cost of a condition that must try every value of its variables, which puts it after any that can offer them.
ENUMERATING = 100.0
# Variables that are no longer needed are aggregated away once they could multiply the matches by this much.
WORTH_DROPPING = 16
# Estimates are rough, so another start must promise this gain. Each is tried in a join of up to so many conditions.
WORTH_ANOTHER_START, MOST_STARTS = 1.1, 12
MOST_LOG_MATCHES = 700.0


def can_generate(rule: Rule, condition: Pattern) -> bool:
    """Whether a condition can offer values for its variables, rather than only test them."""
    return not condition.negated and condition.named is None and not rule.has_reals(condition)


def join_order(
    rule: Rule, conditions: Iterable[Pattern], bound: Collection[str] = (), tests: Iterable[Call] = ()
) -> list[Pattern]:
    return [part for part in join_sequence(rule, conditions, bound, tests) if isinstance(part, Pattern)]


def join_sequence(
    rule: Rule, conditions: Iterable[Pattern], bound: Collection[str] = (), tests: Iterable[Call] = ()
) -> list[Pattern | Call]:
    """The greedy order, unless one that starts from another condition should make fewer partial matches.

    Tests that the conditions leave unready are not given.
    """
    waiting, untested = list(conditions), list(tests)
    known = {*bound, *(name for name, domain in rule.variables.items() if is_single(domain))}
    best, least = _greedy_sequence(rule, waiting, known, untested)
    starts = [c for c in waiting if can_generate(rule, c) and not known.issuperset(pattern_variables(c))]
    least /= WORTH_ANOTHER_START
    for first in starts if 2 < len(starts) <= MOST_STARTS else ():
        sequence, cost = _greedy_sequence(rule, waiting, known, untested, first)
        if cost < least:
            best, least = sequence, cost
    return best


def _greedy_sequence(
    rule: Rule, conditions: Sequence[Pattern], bound: Set[str], tests: Sequence[Call], first: Pattern | None = None
) -> tuple[list[Pattern | Call], float]:
    """At each step, the tests that can be made, and then the condition that should leave the fewest partial matches.

    Also gives the partial matches that are expected, over all steps.
    """
    waiting, untested, known = list(conditions), list(tests), set(bound)
    sequence, matches, cost = list[Pattern | Call](), 0.0, 0.0
    while (test := next((test for test in untested if _is_ready(rule, test, known)), None)) or waiting:
        if test:
            untested.remove(test)
            sequence.append(test)
        else:
            choices = [first] if first and first in waiting else waiting
            _, gain, place = min((rule.has_reals(c), fan_out(rule, c, known), k) for k, c in enumerate(choices))
            # A test of a dense predicate goes early, but cannot be counted on to turn matches away.
            matches += max(gain, 0.0) if _is_dense(rule, choices[place]) else gain
            cost += math.exp(min(matches, MOST_LOG_MATCHES))
            sequence.append(waiting.pop(waiting.index(choices[place])))
        known.update(names_of(sequence[-1]))
    return sequence, cost


def _is_dense(rule: Rule, condition: Pattern) -> bool:
    predicate = rule.model.predicates[condition.predicate]
    return predicate.kind != "fact" and predicate.select is None


def variables_of_test(rule: Rule, test: Call) -> list[str]:
    """Noise is drawn for a whole instance."""
    return names_in("variable", test) + (rule.universal if is_noisy(test) else [])


def definition(rule: Rule, test: Call, lacking: Collection[str]) -> Expression | None:
    """If a test is an equation that lacks one discrete variable, and can be solved for it, then the solution."""
    if len(lacking) != 1 or test.operator != "=" or rule.is_real(name := next(iter(lacking))):
        return None
    solved = solved_for(name, test)
    return solved.operands[1] if solved else None


def _is_ready(rule: Rule, test: Call, known: set[str]) -> bool:
    lacking = set(variables_of_test(rule, test)) - known
    return known.issuperset(names_in("value", test)) and (not lacking or definition(rule, test, lacking) is not None)


def aggregation_stages(
    rule: Rule,
    order: Sequence[Pattern],
    droppable: Set[str],
    bound: Set[str] = frozenset(),
    least: int = WORTH_DROPPING,
) -> list[tuple[int, list[str]]]:
    """After how many conditions to aggregate, and the variables to keep: beta memories, in Rete's terms."""
    if len(order) < 2 or any(
        not (can_generate(rule, c) or c.negated) or rule.kind(c) == "signal" for c in rule.conditions
    ):
        return []
    bound = {*bound, *(name for name, domain in rule.variables.items() if is_single(domain))}
    droppable = droppable - {name for test in rule.where for name in variables_of_test(rule, test)}
    live, stages = set[str](), []
    for count, condition in enumerate(order[:-1], 1):
        live.update(set(pattern_variables(condition)) - bound)
        later = set(pattern_variables(*order[count:], *filter(rule.has_reals, rule.conditions)))
        dead = (live & droppable) - later
        if dead and later - live - bound and math.prod(expected_size(rule.variables[name]) for name in dead) >= least:
            live -= dead
            stages.append((count, sorted(live)))
    return stages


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
    key = sum(sorted(_log_size(rule.variables[name]) for name in set(pattern_variables(condition)) if name in bound))
    return max(SPARSITY * (size + key) - key, SPARSITY**3 * size)  # its tuples, shared among the values of the key


def expected_size(domain: Domain) -> int:
    return GROWN_SIZE if isinstance(domain, Reals) or varies(domain) else domain.size


def _log_size(domain: Domain) -> float:
    return math.log(expected_size(domain))
