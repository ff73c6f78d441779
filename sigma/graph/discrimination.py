"""A discrimination network over the constants that conditions test, which finds the rules that can match.

A rule cannot match unless each of its positive conditions finds something with that condition's constants. Rules are
sorted into a tree by such tests, most telling first, and a cycle visits only the branches whose tests pass.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sigma.graph.joins import can_generate
from sigma.graph.rules import Rule, constants_of, is_single
from sigma.language.model import Pattern

# Up to this many rules on a branch are quicker to try than to tell apart.
MOST_UNSORTED = 4


class Probe(NamedTuple):
    """A look at some arguments of a fact's tuples, or of the values in one `row` of a distribution."""

    predicate: str
    row: tuple[tuple[int, int], ...]  # the position and index of each universal argument
    positions: tuple[int, ...]


Key = tuple[int, ...]


@dataclass(eq=False)
class Branch:
    """`forks` has the branches that each probe tells apart, by the indices that it finds."""

    forks: dict[Probe, dict[Key, Branch]] = field(default_factory=dict)


def constant_test(rule: Rule, condition: Pattern) -> tuple[Probe, Key] | None:
    if not can_generate(rule, condition) or rule.kind(condition) == "signal":
        return None
    constants, row = constants_of(rule, condition), {}
    for position, (argument, _) in enumerate(rule.arguments(condition)):
        if rule.kind(condition) == "distribution" and not argument.unique:
            if position not in constants and not is_single(argument.domain):
                return None
            row[position] = constants.pop(position, 0)
    return Probe(condition.predicate, tuple(row.items()), tuple(constants)), tuple(constants.values())


def discriminate(rules: Sequence[Rule]) -> tuple[Branch, dict[Rule, Branch]]:
    """The root, and the branch on which each rule waits."""
    tests = {rule: {test for c in rule.conditions if (test := constant_test(rule, c))} for rule in rules}
    sharing = Counter(test for own in tests.values() for test in own)
    keys = Counter(probe for probe, _ in sharing)
    # A probe with many keys serves many rules at once, and a test that few rules have is likely to fail.
    ordered = {rule: sorted(own, key=lambda test: (-keys[test[0]], sharing[test], test)) for rule, own in tests.items()}
    root, branches = Branch(), {}
    waiting = [(root, list(rules), 0)]
    for branch, members, depth in waiting:
        groups: dict[tuple[Probe, Key], list[Rule]] = defaultdict(list)
        for rule in members:
            if depth < len(ordered[rule]) and (branch is root or len(members) > MOST_UNSORTED):
                groups[ordered[rule][depth]].append(rule)
            else:
                branches[rule] = branch
        for (probe, key), group in groups.items():
            waiting.append((branch.forks.setdefault(probe, {}).setdefault(key, Branch()), group, depth + 1))
    return root, branches
