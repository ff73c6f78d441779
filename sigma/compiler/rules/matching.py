"""The beta network: joining a conditional's conditions and tests."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain

from sigma.compiler import continuous
from sigma.compiler.continuous import reals
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import is_bound, join_condition
from sigma.compiler.storage.relations import Relation, summarised
from sigma.graph.joins import (
    WORTH_DROPPING,
    aggregation_stages,
    can_generate,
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
from sigma.vm.storage.memory import MAX, REPLACE
from sigma.vm.storage.relations import MANAGED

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
    """Variables of large types of which one value that fits is enough, and can be found without trying them all."""
    rule = join.rule
    if not droppable or mode != MAX or rule.condacts or rule.has_real_variables or any(map(is_noisy, rule.where)):
        return []
    for names in chain([_only_negated(join)], (_only_compared(join, c) for c in reversed(join.conditions))):
        sought = [name for name in names if name in droppable]
        if sought and join.space.shape.runs("aggregation", _size(join, sought) >= WORTH_SEEKING):
            return sought
    return []


def _only_negated(join: Join) -> list[str]:
    """The variables that only negated facts and tests use."""
    negations = [c for c in join.conditions if c.negated and not c.named and join.rule.kind(c) == "fact"]
    needed = pattern_variables(*(c for c in join.conditions if c not in negations))
    needed += names_in("variable", *(test for test in join.tests if test.operator == "="))  # which may bind them
    return [name for name in join.unbound(pattern_variables(*negations)) if name not in needed]


def _only_compared(join: Join, fact: Pattern) -> list[str]:
    """A fact's one variable that no other condition has, if its only test is one such as `y > x`: a semi-join."""
    rule, others = join.rule, [c for c in join.conditions if c is not fact]
    own = [name for name in join.unbound(pattern_variables(fact)) if name not in pattern_variables(*others)]
    tests = [test for test in join.tests if set(own).intersection(names_in("variable", test))]
    if len(own) != 1 or len(tests) != 1 or rule.kind(fact) != "fact" or not can_generate(rule, fact):
        return []
    offered = {*pattern_variables(*(c for c in others if can_generate(rule, c))), *join.indices, *own}
    compares = tests[0].operator != "=" and len({side for side in tests[0].operands if isinstance(side, Name)}) == 2
    has_outer_loop = bool(others or join.indices or join.may_repeat)
    return (
        own
        if compares and has_outer_loop and offered.issuperset(pattern_variables(fact) + names_in("variable", *tests))
        else []
    )


def _match_some(join: Join, sought: Sequence[str], droppable: Collection[str]) -> None:
    """Join the rest, and then seek the best values of some variables, unless some are known to match in full."""
    asm = join.asm
    conditions = [c for c in join.conditions if set(pattern_variables(c)).intersection(sought)]
    tests = [test for test in join.tests if set(names_in("variable", test)).intersection(sought)]
    shared = [n for n in pattern_variables(*conditions) + names_in("variable", *tests) if n not in sought]
    join.conditions = [c for c in join.conditions if c not in conditions]
    join.tests = [test for test in join.tests if test not in tests]
    are_negated = all(condition.negated for condition in conditions)
    inequality = None if are_negated or tests[0].operator == "!=" else solved_for(sought[0], tests[0])
    extremes = inequality and _Extremes(join, conditions[0], inequality)
    match_discrete(join, set(droppable).difference(shared), MAX)
    bind_discrete(join, shared)
    best = extremes.passes() if extremes else asm.zeroed()
    with asm.block(), asm.block(searches=not extremes):
        if extremes:
            asm.require(best, "<", ONE)
        search = _search(join, conditions, tests)
        for name in sought if are_negated else ():
            _enumerate_within_tests(search, name)
            apply_ready(search)
        match_discrete(search)
        asm.merge(best, search.weight, mode=MAX)
        if not extremes:
            asm.require(search.weight, "=", ONE)
    join.dropped = join.dropped.union(sought)
    join.multiply(best)


def _search(join: Join, conditions: list[Pattern], tests: list[Call]) -> Join:
    search = join.fork(ONE)
    search.conditions, search.tests, search.may_repeat = conditions, tests, True
    return search


class _Extremes:
    """Some y of a fact has `y > x` if its greatest does. That is found once for each value of its other variables."""

    def __init__(self, join: Join, fact: Pattern, inequality: Call) -> None:
        self.join, self.fact, self.inequality = join, fact, inequality
        self.keys = sorted({*pattern_variables(fact)} - {*names_in("variable", inequality.operands[0])})
        capacities = [join.extents.capacity(join.rule.variables[name]) for name in self.keys]
        self.found = Relation(join.asm, f"a join in {join.rule.name}", capacities, MANAGED)
        self.found.empty()

    def passes(self) -> int:
        """A register that holds 1 if a certain tuple passes the test, and otherwise 0."""
        join, asm, (variable, limit) = self.join, self.join.asm, self.inequality.operands
        key = [join.indices[name] for name in self.keys]
        sign = asm.constant(1.0 if ">" in self.inequality.operator else -1.0)
        with asm.block():
            self.found.value(key, present=False)
            asm.merge(extreme := asm.cells(), asm.constant(-math.inf))
            with asm.block():
                match_discrete(search := _search(join, [self.fact], []))
                asm.require(search.weight, "=", ONE)
                asm.merge(extreme, search.evaluate(variable), sign, MAX)
            self.found.put(key, extreme, REPLACE)
        value = asm.calculate("*", self.found.value(key), sign)
        return asm.calculate(self.inequality.operator, value, join.evaluate(limit))


def _enumerate_within_tests(join: Join, name: str) -> None:
    """Loop over a variable, leaving out the ends of its type that a test such as `x > 5` is sure to refuse."""
    asm, domain = join.asm, join.rule.variables[name]
    solved = filter(None, (solved_for(name, test) for test in join.tests))
    limits = [test for test in solved if test.operator[0] in "<>" and _is_known(join, test.operands[1])]
    large = varies(domain) or _size(join, [name]) >= WORTH_SEEKING
    if not (limits and join.space.shape.runs("ranges", large)):
        return join.enumerate([name])
    live, span, around = join.extents.live(domain), asm.cells(RANGE), asm.cells(4)
    asm.narrowed[span] = join.extents.capacity(domain)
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
        names, key=lambda n: not (any(n in each for each in written) and continuous.quadrature.related(join, n, action))
    ):
        continuous.quadrature.integrate(
            join, name, pieces_for(degrees.of_variable(rule, name, action)), targets, action
        )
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
