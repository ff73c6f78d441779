"""One join for all the actions of a conditional that are written in the same part of a cycle."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from sigma.compiler.rules import matching
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.writing import write
from sigma.graph.rules import Rule, pattern_variables


def write_together(writings: Iterable[Writing]) -> None:
    """None of the writings may read what another writes."""
    groups: dict[Rule, list[Writing]] = defaultdict(list)
    for writing in writings:
        groups[writing.rule].append(writing)
    for group in groups.values():
        sharing = [writing for writing in group if len(group) > 1 and _can_share(writing)]
        if sharing:
            _write_from_one_join(sharing)
        for writing in group:
            if not any(writing is other for other in sharing):
                write(writing)


def _can_share(writing: Writing) -> bool:
    """Whether it takes each match as it comes, and has no quicker way through the conditions than the plain one."""
    rule = writing.rule
    if rule.condacts or rule.maximises or any(map(rule.has_reals, (*rule.conditions, writing.action))):
        return False
    if writing.to_signal:
        if pattern_variables(*(condition for condition in rule.conditions if rule.kind(condition) == "signal")):
            return False
    elif writing.summaries:
        return False
    return not matching.summarises_early(Join(writing.space, rule), *writing.droppable())


def _write_from_one_join(writings: list[Writing]) -> None:
    first = writings[0]
    first.asm.attribute(first.rule.name)
    with first.asm.block():
        join = Join(first.space, first.rule)
        first.match(join)
        for writing in writings:
            write(replace(writing, start=join, noted=True))
