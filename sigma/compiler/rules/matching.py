"""The beta network: joining a conditional's conditions and tests."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from sigma.compiler.continuous import cutting, reals
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.rules.join import Join, lowest
from sigma.compiler.rules.reading import is_bound, join_condition
from sigma.compiler.storage.relations import summarised
from sigma.graph.joins import can_generate, join_order
from sigma.graph.rules import is_noisy, names_in, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Call, Expression, Name, Pattern
from sigma.vm import instructions as op
from sigma.vm.header import ONE
from sigma.vm.storage.memory import MAX

# Variables that are no longer needed are summarised away once they could multiply the matches by this much.
WORTH_DROPPING = 16
# Variables that need only exist are sought by a loop that stops early, if they have this many values.
WORTH_SEEKING = 64


def _test_variables(join: Join, test: Call) -> list[str]:
    """Noise is drawn for a whole instance."""
    return names_in("variable", test) + (join.rule.universal if is_noisy(test) else [])


def apply_ready(join: Join) -> None:
    """Apply the tests, and the conditions on reals, whose variables have all been bound."""
    for condition in [c for c in join.conditions if join.rule.has_reals(c) and is_bound(join, c)]:
        join.conditions.remove(condition)
        join_condition(join, condition)
    for test in list(join.tests):
        if all(value in join.values for value in names_in("value", test)) and _solved(join, test):
            join.tests.remove(test)
            drawn = join.with_draws(test, repr(test))
            assert isinstance(drawn, Call)
            left, right = map(join.evaluate, drawn.operands)
            join.asm.require(left, drawn.operator, right)
            return apply_ready(join)
    return None


def _solved(join: Join, test: Call) -> bool:
    """Whether a test's variables are bound, after using `a = expression` to bind a."""
    lacking = join.unbound(_test_variables(join, test))
    if len(lacking) == 1 and test.operator == "=" and not join.rule.is_real(lacking[0]) and not is_noisy(test):
        for alone, other in (test.operands, test.operands[::-1]):
            if alone == Name(lacking[0], "variable") and lacking[0] not in names_in("variable", other):
                low = join.asm.constant(lowest(join.rule.variables[lacking[0]]))
                join.bind_value(lacking[0], join.asm.calculate("-", join.evaluate(other), low))
                return True
    return not lacking


def join_each(join: Join, conditions: Iterable[Pattern]) -> None:
    apply_ready(join)
    for condition in conditions:
        join.conditions.remove(condition)
        join_condition(join, condition)
        apply_ready(join)


def discrete_order(join: Join) -> list[Pattern]:
    return join_order(join.rule, [c for c in join.conditions if not join.rule.has_reals(c)], join.indices)


def match_discrete(join: Join, droppable: Collection[str] = (), mode: int = 0) -> None:
    """Join all that has no reals in it. `droppable` variables are merged away by `mode` when no longer needed."""
    if sought := _existential(join, droppable, mode):
        return _match_some(join, sought, droppable)
    order = discrete_order(join)
    _join_dropping(join, order, [] if join.rule.condacts else _stages(join, order, set(droppable)), mode)
    bind_discrete(join, pattern_variables(*join.conditions))
    return bind_discrete(join, [name for test in join.tests for name in _test_variables(join, test)])


def summarises_early(join: Join, droppable: Collection[str], mode: int) -> bool:
    return bool(_existential(join, droppable, mode) or _stages(join, discrete_order(join), set(droppable)))


def _existential(join: Join, droppable: Collection[str], mode: int) -> list[str]:
    """The variables of large types that only negated facts and tests use, so that one value that fits is enough."""
    rule = join.rule
    if mode != MAX or rule.condacts or rule.has_real_variables or any(map(is_noisy, rule.where)):
        return []
    negations = [c for c in join.conditions if c.negated and not c.named and rule.kind(c) == "fact"]
    needed = pattern_variables(*(c for c in join.conditions if c not in negations))
    needed += names_in("variable", *(test for test in join.tests if test.operator == "="))  # which may bind them
    sought = [n for n in join.unbound(pattern_variables(*negations)) if n in droppable and n not in needed]
    return sought if join.space.shape.runs("aggregation", _size(join, sought) >= WORTH_SEEKING) else []


def _match_some(join: Join, sought: Sequence[str], droppable: Collection[str]) -> None:
    """Join the rest, and then seek the best values of some variables, stopping at any that match in full."""
    asm = join.asm
    conditions = [c for c in join.conditions if set(pattern_variables(c)).intersection(sought)]
    tests = [test for test in join.tests if set(names_in("variable", test)).intersection(sought)]
    shared = [n for n in pattern_variables(*conditions) + names_in("variable", *tests) if n not in sought]
    join.conditions = [c for c in join.conditions if c not in conditions]
    join.tests = [test for test in join.tests if test not in tests]
    match_discrete(join, set(droppable).difference(shared), MAX)
    bind_discrete(join, shared)
    best = asm.zeroed()
    with asm.block(), asm.block(searches=True):
        search = join.fork(ONE)
        search.conditions, search.tests = conditions, tests
        for name in sought:
            _enumerate_within_tests(search, name)
            apply_ready(search)
        match_discrete(search)
        asm.merge(best, search.weight, mode=MAX)
        asm.require(search.weight, "=", ONE)
    join.dropped = join.dropped.union(sought)
    join.multiply(best)


def _enumerate_within_tests(join: Join, name: str) -> None:
    """Loop over a variable, leaving out the ends of its type that a test such as `x > 5` is sure to refuse."""
    asm, domain = join.asm, join.rule.variables[name]
    live, span, around = join.extents.live(domain), asm.cells(2), asm.cells(4)
    asm.do(op.copy, Linear(span), Linear(live), Linear(2))
    for test in join.tests:
        for side, (alone, other) in enumerate((test.operands, test.operands[::-1])):
            if alone == Name(name, "variable") and test.operator[0] in "<>" and _is_known(join, other):
                end = int((test.operator[0] == "<") != bool(side))
                bound = asm.calculate("-", join.evaluate(other), asm.constant(lowest(domain)))
                with asm.block():
                    asm.require(bound, "=", bound)  # it may be undefined
                    asm.do(op.split, around, bound, span)
                    asm.set(span + end, held_in(around + end))
    join.indices[name] = asm.each(span)


def _is_known(join: Join, expression: Expression) -> bool:
    return not join.unbound(names_in("variable", expression)) and set(names_in("value", expression)) <= set(join.values)


def _stages(join: Join, order: Sequence[Pattern], droppable: set[str]) -> list[tuple[int, list[str]]]:
    """After how many conditions to summarise, and the variables to keep: beta memories, in Rete's terms."""
    rule, stages = join.rule, []
    if any(not can_generate(rule, c) and not c.negated or rule.kind(c) == "signal" for c in join.conditions):
        return []
    droppable = droppable.difference(name for test in join.tests for name in _test_variables(join, test))
    live: set[str] = set()
    for count, condition in enumerate(order[:-1], 1):
        live.update(join.unbound(pattern_variables(condition)))
        later = set(pattern_variables(*order[count:], *filter(rule.has_reals, join.conditions)))
        dead = (live & droppable) - later
        kept = sorted(live - dead)
        if join.unbound(later - live) and _size(join, dead) >= WORTH_DROPPING:
            stages.append((count, kept))
            live -= dead
    return stages


def _size(join: Join, variables: Iterable[str]) -> int:
    return math.prod(join.extents.capacity(join.rule.variables[name]) for name in variables)


def _join_dropping(join: Join, order: Sequence[Pattern], stages: Sequence[tuple[int, list[str]]], mode: int) -> None:
    count = 0
    if stages:
        count, kept = stages[-1]

        def earlier() -> tuple[Mapping[str, Linear], int]:
            inner = join.fork(ONE)
            inner.tests = []
            _join_dropping(inner, order[:count], stages[:-1], mode)
            return inner.indices, inner.weight

        capacities = {name: join.extents.capacity(join.rule.variables[name]) for name in kept}
        indices, value = summarised(join.asm, join.rule.name, earlier, capacities, mode)()
        join.indices.update(indices)
        join.dropped = join.dropped.union(join.unbound(pattern_variables(*order[:count])))
        join.weight = join.asm.calculate("*", join.weight, value)
        for condition in order[:count]:
            join.conditions.remove(condition)
    join_each(join, order[count:])


def bind_discrete(join: Join, variables: Iterable[str]) -> None:
    for name in variables:
        join.enumerate([name])
        apply_ready(join)


def bind_reals(
    join: Join, variables: Iterable[str], targets: Sequence[reals.Target] = (), action: Pattern | None = None
) -> None:
    """Integrate over the real variables that are not bound, which finishes the match if it has no others."""
    rule, degrees = join.rule, join.space.degrees
    for name in filter(rule.is_real, join.unbound(variables)):
        cutting.integrate(join, name, pieces_for(degrees.of_variable(rule, name, action)), targets, action)
        apply_ready(join)


def match_variables(join: Join) -> list[str]:
    """The variables of the conditions and tests that are still to be joined."""
    return pattern_variables(*join.conditions) + [name for test in join.tests for name in _test_variables(join, test)]


def match(join: Join) -> None:
    match_discrete(join)
    bind_reals(join, match_variables(join))
