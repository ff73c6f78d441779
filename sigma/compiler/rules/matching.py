"""The beta network: joining a conditional's conditions and tests."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext

from sigma.compiler.continuous import quadrature, reals
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import is_bound, join_condition
from sigma.compiler.storage.relations import summarised
from sigma.graph.joins import (
    WORTH_DROPPING,
    aggregation_stages,
    definition,
    join_order,
    variables_of_test,
)
from sigma.graph.rules import is_noisy, is_single, lowest, pattern_variables, solved_for
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Call, Expression, Name, Pattern, names_in, term_variables
from sigma.piecewise import varies
from sigma.vm import instructions as op
from sigma.vm.addressing import HIGH, LOW, RANGE
from sigma.vm.header import ONE
from sigma.vm.storage.memory import MAX

# With this many values, a variable's loop is worth narrowing by its tests, or stopping early if it need only exist.
WORTH_SEEKING = 64


def apply_ready(join: Join) -> None:
    """Apply the tests, and the conditions on reals, whose variables have all been bound."""
    for condition in [c for c in join.conditions if join.rule.has_reals(c) and is_bound(join, c)]:
        take_step(join, condition)
    for test in join.tests:
        lacking = join.unbound(variables_of_test(join.rule, test))
        if all(value in join.values for value in names_in("value", test)) and (
            not lacking or definition(join.rule, test, lacking)
        ):
            take_step(join, test)
            return apply_ready(join)
    return None


def take_step(join: Join, part: Pattern | Call) -> None:
    """Join one condition, or make one test, which may bind a variable that it defines."""
    asm, rule, outer = join.asm, join.rule, join.asm.origin
    asm.attribute(rule, part)
    if isinstance(part, Pattern):
        join.conditions.remove(part)
        join_condition(join, part)
    else:
        join.tests.remove(part)
        lacking = join.unbound(variables_of_test(rule, part))
        if value := definition(rule, part, lacking):
            domain = rule.variables[name := lacking[0]]
            index = asm.calculate("-", join.evaluate(value), asm.constant(lowest(domain)))
            with join.extents.unbounded(domain) if name in rule.reaching else nullcontext():
                join.bind_value(name, index)
        drawn = join.with_draws(part, repr(part))
        assert isinstance(drawn, Call)
        _require(join, drawn)
    asm.origin = outer


def _require(join: Join, test: Call) -> None:
    """Two variables of one discrete type are equal if their indices are, which takes one instruction to see."""
    names = [side.name for side in test.operands if isinstance(side, Name) and side.kind == "variable"]
    domains = [join.rule.variables[name] for name in names if name in join.indices and not join.rule.is_real(name)]
    if test.operator in ("=", "!=") and len(domains) == 2 and domains[0] == domains[1]:
        join.asm.is_zero(join.indices[names[0]] - join.indices[names[1]], passing=test.operator == "=")
    else:
        left, right = map(join.evaluate, test.operands)
        join.asm.require(left, test.operator, right)


def join_each(join: Join, conditions: Iterable[Pattern]) -> None:
    apply_ready(join)
    for condition in conditions:
        take_step(join, condition)
        apply_ready(join)


def discrete_order(join: Join) -> list[Pattern]:
    """The graph's order, unless the join starts from some other bindings, as a change in one tuple does."""
    rule, planned = join.rule, join.space.graph.sequences.get(join.rule)
    if (
        planned is None
        or len(join.conditions) < len(rule.conditions)
        or not all(is_single(rule.variables[name]) for name in join.indices)
    ):
        discrete = [condition for condition in join.conditions if not rule.has_reals(condition)]
        return join_order(rule, discrete, [*join.indices, *join.values], join.tests)
    return [part for part in planned if isinstance(part, Pattern) and not rule.has_reals(part)]


def match_discrete(join: Join, droppable: Collection[str] = (), mode: int = 0) -> None:
    """Join all that has no reals in it. `droppable` variables are merged away by `mode` when no longer needed."""
    if sought := _existential(join, droppable, mode):
        return _match_some(join, sought, droppable)
    order = discrete_order(join)
    _join_dropping(join, order, _stages(join, order, set(droppable)), mode)
    bind_discrete(join, pattern_variables(*join.conditions))
    return bind_discrete(join, [name for test in join.tests for name in variables_of_test(join.rule, test)])


def _existential(join: Join, droppable: Collection[str], mode: int) -> list[str]:
    """The variables of large types that only negated facts and tests use, so that one value that fits is enough."""
    rule = join.rule
    if not droppable or mode != MAX or rule.condacts or rule.has_real_variables or any(map(is_noisy, rule.where)):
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
    solved = filter(None, (solved_for(name, test) for test in join.tests))
    limits = [test for test in solved if test.operator[0] in "<>" and _is_known(join, test.operands[1])]
    large = varies(domain) or _size(join, [name]) >= WORTH_SEEKING
    if not (limits and join.space.shape.runs("ranges", large)):
        return join.enumerate([name])
    live, span, around = join.extents.live(domain), asm.cells(RANGE), asm.cells(4)
    asm.do(op.copy, Linear(span), Linear(live), Linear(RANGE))
    for test in limits:
        end = HIGH if test.operator[0] == "<" else LOW
        bound = asm.calculate("-", join.evaluate(test.operands[1]), asm.constant(lowest(domain)))
        with asm.block():
            asm.require(bound, "=", bound)  # it may be undefined
            asm.inside(held_in(span + LOW), span)  # or the range may be empty
            asm.do(op.split, around, bound, span)
            asm.set(span + end, held_in(around + end))
    return join.bind(name, asm.each(span))


def _is_known(join: Join, expression: Expression) -> bool:
    return not join.unbound(names_in("variable", expression)) and set(names_in("value", expression)) <= set(join.values)


def _stages(join: Join, order: Sequence[Pattern], droppable: set[str]) -> list[tuple[int, list[str]]]:
    runs = join.space.shape.runs
    if not droppable or join.rule.condacts or not runs("aggregation"):
        return []
    least = 1 if runs("aggregation", worthwhile=False) else WORTH_DROPPING
    return aggregation_stages(join.rule, order, droppable, {*join.indices, *join.points, *join.dropped}, least)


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
    """Loop over variables. One that a test can work out from the others waits for them, and may need no loop."""
    rule = join.rule
    waits = {name: (name in rule.reaching, any(definition(rule, t, [name]) for t in join.tests)) for name in variables}
    for name in sorted(waits, key=waits.__getitem__):
        if join.unbound([name]) and not rule.is_real(name):
            _enumerate_within_tests(join, name)
        apply_ready(join)


def bind_reals(
    join: Join, variables: Iterable[str], targets: Sequence[reals.Target] = (), action: Pattern | None = None
) -> None:
    """Integrate over the real variables that are not bound, which finishes the match if it has no others."""
    rule, degrees = join.rule, join.space.degrees
    names, written = [*filter(rule.is_real, join.unbound(variables))], [term_variables(term) for term, _ in targets]
    # A curve is resolved along its inner variable for each value of the outer, so the one that is written goes first.
    for name in sorted(
        names, key=lambda n: not (any(n in each for each in written) and quadrature.related(join, n, action))
    ):
        quadrature.integrate(join, name, pieces_for(degrees.of_variable(rule, name, action)), targets, action)
        apply_ready(join)


def match_variables(join: Join) -> list[str]:
    """The variables of the conditions and tests that are still to be joined."""
    return pattern_variables(*join.conditions) + [
        name for test in join.tests for name in variables_of_test(join.rule, test)
    ]


def match(join: Join) -> None:
    match_discrete(join)
    bind_reals(join, match_variables(join))


def join_discrete(join: Join) -> None:
    join.conditions = [condition for condition in join.conditions if not join.rule.has_reals(condition)]
    join_each(join, discrete_order(join))
