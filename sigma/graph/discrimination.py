"""A discrimination network over the constants that conditions test, which finds the rules that can match.

A rule cannot match unless each of its positive conditions finds something with that condition's constants, nor unless
each named value passes its thresholds. Rules are sorted into a tree by such tests, most telling first, and a cycle
visits only the branches whose tests pass. A test may pass in vain, since the rule makes it again.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from msgspec import Struct, field

from sigma.graph.rules import MIRRORED, Rule, constants_of, is_single, lowest
from sigma.language.model import Affine, Model, Name, Number, Pattern, Term, Variable
from sigma.piecewise import Domain, Reals, Region, is_open_ended, ranges_of, varies

# With fewer conditionals than this to tell apart, trying all is quicker than finding those that match.
LEAST_DISPATCHED = 16
# Up to this many rules on a branch are quicker to try than to tell apart.
MOST_UNSORTED = 4
# A condition that passes more combinations of values than this is not indexed by them all.
MOST_KEYS = 128
# Thresholds are widened by this share, which is more than a comparison forgives, and buckets by this part of one.
MARGIN, BUCKET_MARGIN = 1e-12, 1e-6
MOST_BUCKETS = 2**24


class Probe(NamedTuple):
    """A look at some arguments of a fact's tuples, a signal's cells, or the values in one `row` of a distribution.

    With a `sign`, only values of that sign count. With a `width` too, they are hashed by buckets that are so wide.
    """

    predicate: str
    row: tuple[tuple[int, int], ...]  # the position and index of each universal argument
    positions: tuple[int, ...]
    sign: int = 0
    width: float = 0.0
    absent: bool = False  # whether it seeks the tuples that a closed fact lacks


class Test(NamedTuple):
    """The buckets that pass, if any, and the indices in each position. No value that is nearer 0 than `least` does."""

    indices: tuple[tuple[int, ...], ...]
    least: float = 0.0


class Branch(Struct, eq=False):
    """`forks` has the branches that each probe tells apart, by the indices that it finds."""

    forks: dict[Probe, dict[Test, Branch]] = field(default_factory=dict)


def sparse_inputs(model: Model, rules: Sequence[Rule]) -> set[str]:
    """The open signals that only percepts write, and that no condition reads as a vector."""
    dense = {action.predicate for rule in rules for action in rule.actions}
    dense.update(c.predicate for r in rules for c in r.conditions if r.kind(c) == "signal" and not _is_one_cell(r, c))
    return {name for name, p in model.predicates.items() if p.kind == "signal" and not (p.closed or p.hidden)} - dense


def _is_one_cell(rule: Rule, condition: Pattern) -> bool:
    constants = constants_of(rule, condition)
    return all(p in constants or is_single(a.domain) for p, (a, _) in enumerate(rule.arguments(condition)))


def constant_tests(rule: Rule, sparse: Collection[str]) -> list[tuple[Probe, Test]]:
    """Of signals, only single numbers and those that are `sparse` are worth a probe."""
    return [
        test
        for c in rule.conditions
        if not (c.negated or rule.has_reals(c))
        if rule.kind(c) != "signal" or c.predicate in sparse or all(is_single(a.domain) for a, _ in rule.arguments(c))
        if (test := _threshold_test(rule, c) if c.named else rule.kind(c) != "signal" and _constant_test(rule, c))
    ]


def _constant_test(rule: Rule, condition: Pattern) -> tuple[Probe, Test] | None:
    """What a predicate must hold for a condition to read more than 0, as far as an index can tell."""
    row, passing, keys = {}, {}, 1
    for position, (argument, term) in enumerate(rule.arguments(condition)):
        ranges = _passing(rule, argument.domain, term)
        count = sum(map(len, ranges))
        if rule.kind(condition) == "distribution" and not argument.unique:
            if count != 1 and not is_single(argument.domain):
                return None
            row[position] = ranges[0].start if count else 0
        elif 0 < count * keys <= MOST_KEYS:
            passing[position], keys = tuple(chain(*ranges)), count * keys
    return Probe(condition.predicate, tuple(row.items()), tuple(passing)), Test(tuple(passing.values()))


def _threshold_test(rule: Rule, condition: Pattern) -> tuple[Probe, Test] | None:
    """The same for a named value that must lie on one side of 0, if it is some cell's value and no sum of them."""
    constants, is_signal = constants_of(rule, condition), rule.kind(condition) == "signal"
    for position, (argument, term) in enumerate(rule.arguments(condition)):
        wide = isinstance(term, Region) and position not in constants and not is_single(argument.domain)
        if (wide and (argument.unique or is_signal)) or (isinstance(term, Affine) and not rule.is_whole(term)):
            return None
    limits = list(_limits(rule, Name(str(condition.named), "value")))
    low = max((number for operator, number in limits if operator[0] != "<"), default=-math.inf)
    high = min((number for operator, number in limits if operator[0] != ">"), default=math.inf)
    sign = 1 if low > 0 or (">", 0) in limits else -1 if high < 0 or ("<", 0) in limits else 0
    if not (sign and (found := _constant_test(rule, condition))):
        return None
    (probe, test), (least, most) = found, (low, high) if sign > 0 else (-high, -low)
    if probe.positions or not least <= most < MOST_BUCKETS * (most - least or 1):
        return probe._replace(sign=sign), test._replace(least=least * (1 - MARGIN))
    # Intervals of like lengths share a grid, of which each meets at most a few buckets.
    width = math.ldexp(1, min(math.frexp(most - least)[1], 1023))
    buckets = range(int(least * (1 - MARGIN) / width), int(most * (1 + MARGIN) / width + BUCKET_MARGIN) + 1)
    return probe._replace(sign=sign, width=width), Test((tuple(buckets),))


def _absence_tests(rule: Rule) -> Iterator[tuple[Probe, Test]]:
    """Those of the conditions that negate one tuple of a closed fact."""
    for c in rule.conditions:
        stored = rule.kind(c) == "fact" and rule.model.predicates[c.predicate].closed and not rule.has_reals(c)
        bounded = not any(is_open_ended(argument.domain) for argument, _ in rule.arguments(c))
        if c.negated and stored and bounded and not c.named and _is_one_cell(rule, c):
            constants, positions = constants_of(rule, c), tuple(range(len(c.terms)))
            yield Probe(c.predicate, (), positions, absent=True), Test(tuple((constants.get(p, 0),) for p in positions))


def _limits(rule: Rule, name: Name) -> Iterator[tuple[str, float]]:
    """The tests that bound a name by a number, each turned so that the name is on its left."""
    for test in (test for test in rule.where if test.operator != "!="):
        mirrored = test.operator.translate(MIRRORED)
        for (alone, other), operator in ((test.operands, test.operator), (test.operands[::-1], mirrored)):
            if alone == name and isinstance(other, Number):
                yield operator, other.value


def _passing(rule: Rule, domain: Domain, term: Term) -> Sequence[range]:
    """The indices that a term can have, or none if it can have any."""
    assert not isinstance(domain, Reals)
    if isinstance(term, Region):
        return () if term.everything else ranges_of(domain, term)
    if not (isinstance(term, Variable) and rule.where) or varies(domain):
        return ()
    start, stop = 0, domain.size
    for operator, number in _limits(rule, Name(term.name, "variable")):
        index = number - lowest(domain)  # rounded outwards, since the test itself is made later
        start = max(start, math.ceil(index - 0.5)) if operator[0] != "<" else start
        stop = min(stop, math.floor(index + 1.5)) if operator[0] != ">" else stop
    return [range(start, stop)] if 0 < stop - start < domain.size else ()


def tests_of(rules: Sequence[Rule], sparse: Collection[str]) -> dict[Rule, set[tuple[Probe, Test]]]:
    """Most tuples are absent, so a negation is a last resort. Its probe runs in every cycle, so must serve many."""
    tests = {rule: set(constant_tests(rule, sparse)) for rule in rules}
    absences = {rule: list(_absence_tests(rule)) for rule in rules if not tests[rule]}
    served = Counter(probe for own in absences.values() for probe, _ in own)
    for rule, own in absences.items():
        tests[rule].update([test for test in own if served[test[0]] > MOST_UNSORTED][:1])
    return tests


def discriminate(tests: Mapping[Rule, set[tuple[Probe, Test]]]) -> tuple[Branch, dict[Rule, Branch]]:
    """The root, and the branch on which each rule waits."""
    sharing = Counter(test for own in tests.values() for test in own)
    keys = Counter(probe for probe, _ in sharing)
    # A probe with many keys serves many rules at once, and a test that few rules have is likely to fail.
    ordered = {rule: sorted(own, key=lambda test: (-keys[test[0]], sharing[test], test)) for rule, own in tests.items()}
    root, branches = Branch(), {}
    waiting = [(root, list(tests), 0)]
    for branch, members, depth in waiting:
        groups: dict[tuple[Probe, Test], list[Rule]] = defaultdict(list)
        for rule in members:
            if depth < len(ordered[rule]) and (branch is root or len(members) > MOST_UNSORTED):
                groups[ordered[rule][depth]].append(rule)
            else:
                branches[rule] = branch
        for (probe, test), group in groups.items():
            waiting.append((branch.forks.setdefault(probe, {}).setdefault(test, Branch()), group, depth + 1))
    return root, branches
