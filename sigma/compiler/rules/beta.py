"""Lowering the beta network: a node that several actions share is one loop, with all that follows it nested inside."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from sigma.compiler.passes.memoisation import memoise
from sigma.compiler.passes.stale_proposals import skip_if_going_stale
from sigma.compiler.rules import matching
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.writing import write
from sigma.graph.discrimination import Branch
from sigma.graph.factor_graph import Node, names_along
from sigma.language.model import Pattern

Write = Callable[[Writing], None]


def write_all(writings: Iterable[Writing], write: Write = write, dispatching: bool = True) -> None:
    """None of the writings may read what another writes. Only what a cycle always reaches can be `dispatching`."""
    branches: dict[Branch | None, list[Writing]] = defaultdict(list)
    for writing in writings:
        branches[writing.space.graph.branches.get(writing.rule) if dispatching else None].append(writing)
    for branch, members in branches.items():
        agenda = members[0].space.agenda
        with agenda.on_branch(branch):
            for group in _by_next_step(members, 0):
                with group[0].asm.block():
                    skip_if_going_stale(group)
                    memoise(group, lambda group: _descend(None, group, 0, write), write)
        if dispatching:
            agenda.note_sites((writing.action.predicate, writing.action.negated) for writing in members)


def _by_next_step(writings: Sequence[Writing], depth: int) -> Iterable[list[Writing]]:
    groups: dict[Node | int, list[Writing]] = defaultdict(list)
    for position, writing in enumerate(writings):
        shares = len(writings) > 1 and depth < writing.shareable
        groups[writing.space.graph.paths[writing.rule.name][depth].node if shares else position].append(writing)
    return groups.values()


def _descend(join: Join | None, writings: Sequence[Writing], depth: int, write: Write) -> None:
    """`join` has taken the first `depth` steps, which all the writings share."""
    matched = set()
    for first, *others in _by_next_step(writings, depth):
        if not others:
            write(replace(first, start=_continued(join, first, depth), noted=first.rule in matched) if join else first)
            matched.add(first.rule)
            continue
        with first.asm.block():
            inner, part = _continued(join, first, depth), first.space.graph.paths[first.rule.name][depth].part
            assert part
            matching.take_step(inner, part)
            _descend(inner, [first, *others], depth + 1, write)


def _continued(join: Join | None, writing: Writing, depth: int) -> Join:
    """The same partial match, in the variables of a writing's own conditional."""
    if join is None or join.rule is writing.rule:
        return join.fork() if join else Join(writing.space, writing.rule)
    own, paths = Join(writing.space, writing.rule), writing.space.graph.paths
    steps = paths[own.rule.name][:depth]
    names = dict(zip(names_along(paths[join.rule.name][:depth]), names_along(steps), strict=True))
    own.indices.update({new: join.indices[old] for old, new in names.items() if old in join.indices})
    own.values.update({new: join.values[old] for old, new in names.items() if old in join.values})
    own.weight = join.weight
    for _, part in steps:
        (own.conditions if isinstance(part, Pattern) else own.tests).remove(part)  # type: ignore[arg-type]
    return own
