"""A discrimination network over the constants that conditions test, which finds the rules that can match.

A rule cannot match unless each of its positive conditions finds something with that condition's constants. Rules are
sorted into a tree by such tests, most telling first, and a cycle visits only the branches whose tests pass.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from sigma.graph.joins import can_generate
from sigma.graph.rules import Rule, is_single, lowest
from sigma.language.model import Name, Number, Pattern, Term, Variable
from sigma.piecewise import Domain, Reals, Region, ranges_of, varies

# Up to this many rules on a branch are quicker to try than to tell apart.
MOST_UNSORTED = 4
# A condition that passes more combinations of values than this is not indexed by them all.
MOST_KEYS = 128


class Probe(NamedTuple):
    """A look at some arguments of a fact's tuples, or of the values in one `row` of a distribution."""

    predicate: str
    row: tuple[tuple[int, int], ...]  # the position and index of each universal argument
    positions: tuple[int, ...]


# The indices that pass, in each of a probe's positions.
Test = tuple[tuple[int, ...], ...]


@dataclass(eq=False)
class Branch:
    """`forks` has the branches that each probe tells apart, by the indices that it finds."""

    forks: dict[Probe, dict[Test, Branch]] = field(default_factory=dict)


def constant_tests(rule: Rule) -> list[tuple[Probe, Test]]:
    return [test for condition in rule.conditions if (test := _constant_test(rule, condition))]


def _constant_test(rule: Rule, condition: Pattern) -> tuple[Probe, Test] | None:
    """What a predicate must hold for a condition to pass, as far as an index can tell."""
    if not can_generate(rule, condition) or rule.kind(condition) == "signal":
        return None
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
    return Probe(condition.predicate, tuple(row.items()), tuple(passing)), tuple(passing.values())


def _passing(rule: Rule, domain: Domain, term: Term) -> Sequence[range]:
    """The indices that a term can have, or none if it can have any."""
    assert not isinstance(domain, Reals)
    if isinstance(term, Region):
        return () if term.everything else ranges_of(domain, term)
    if not (isinstance(term, Variable) and rule.where) or varies(domain):
        return ()
    start, stop = 0, domain.size
    for test in rule.where:
        for (alone, other), above in ((test.operands, ">"), (test.operands[::-1], "<")):
            if alone == Name(term.name, "variable") and isinstance(other, Number) and test.operator != "!=":
                index = other.value - lowest(domain)  # rounded outwards, since the test itself is made later
                start = max(start, math.ceil(index - 0.5)) if test.operator[0] in (above, "=") else start
                stop = min(stop, math.floor(index + 1.5)) if test.operator[0] != above else stop
    return [range(start, stop)] if 0 < stop - start < domain.size else ()


def discriminate(rules: Sequence[Rule]) -> tuple[Branch, dict[Rule, Branch]]:
    """The root, and the branch on which each rule waits."""
    tests = {rule: set(constant_tests(rule)) for rule in rules}
    sharing = Counter(test for own in tests.values() for test in own)
    keys = Counter(probe for probe, _ in sharing)
    # A probe with many keys serves many rules at once, and a test that few rules have is likely to fail.
    ordered = {rule: sorted(own, key=lambda test: (-keys[test[0]], sharing[test], test)) for rule, own in tests.items()}
    root, branches = Branch(), {}
    waiting = [(root, list(rules), 0)]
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
