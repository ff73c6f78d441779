"""Following a change in one tuple through the conditionals that read it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.relations import Relation
from sigma.graph.joins import can_generate
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import Pattern, Term, Variable, term_variables
from sigma.piecewise import Region
from sigma.vm.instructions import END


def pins(join: Join, term: Term) -> bool:
    """Whether a term's index tells the value of a variable that is not yet bound."""
    return join.can_unify(term) and len(term_variables(term)) == 1


def seeded(writing: Writing, pattern: Pattern, indices: Sequence[Linear], value: int | None = None) -> Writing:
    """The part of a writing that depends on one tuple of one of its patterns."""
    join, extents = Join(writing.space, writing.rule), writing.space.extents
    whole = value is not None and can_generate(writing.rule, pattern)
    for (argument, term), index in zip(writing.rule.arguments(pattern), indices, strict=True):
        if isinstance(term, Region):
            extents.require(index, argument.domain, term)
            whole &= extents.only(argument.domain, term) is not None
        elif pins(join, term) or (isinstance(term, Variable) and term.name in join.indices):
            join.unify(term, argument.domain, index)
        else:
            whole = False
    if whole and value is not None:
        join.conditions.remove(pattern)
        join.weight = value
    return replace(writing, start=join)


class Changes:
    """Counts the tuples of a relation that have risen, and that have fallen, since the last solve."""

    def __init__(self, relation: Relation) -> None:
        self.relation, self.asm = relation, relation.asm
        self._counts = {comparison: self.asm.zeroed() for comparison in "<>"}
        with self.asm.block():
            _, new, old = self._each_written()
            for comparison, count in self._counts.items():
                with self.asm.block():
                    self.asm.require(new, comparison, old)
                    self.asm.set(count, held_in(count) + 1)

    def _each_written(self) -> tuple[list[Linear], int, int]:
        indices, old = self.relation.watched().scan({}, zeros=True)
        return indices, self.relation.value(indices), old

    def count(self, comparison: str) -> Linear:
        counts = self._counts.values() if comparison == "!=" else [self._counts[comparison]]
        return sum(map(held_in, counts), Linear())

    def each(self, comparison: str) -> tuple[list[Linear], int]:
        """Loop over the tuples whose new values compare so with their old: each, and its new value."""
        self.asm.is_zero(self.count(comparison), passing=False)
        indices, new, old = self._each_written()
        self.asm.require(new, comparison, old)
        return indices, new


class Source(Struct, eq=False):
    """A condition of one of a stratum's writings, on a fact that lies outside it."""

    writing: Writing
    condition: Pattern
    changes: Changes

    @property
    def monotone(self) -> bool:
        return can_generate(self.writing.rule, self.condition)

    @property
    def losses(self) -> Linear:
        """The count of the changes that can take something away."""
        return self.changes.count("<" if self.monotone else "!=")

    def each_loss(self) -> list[Linear]:
        return self.changes.each("<" if self.monotone else "!=")[0]


def partners(writing: Writing, condition: Pattern) -> list[Pattern]:
    """The other positive conditions."""
    return [other for other in writing.rule.conditions if other is not condition and can_generate(writing.rule, other)]


class Feed(Struct):
    """Gives `take` each tuple of a relation, and its value, that lies after the entry in the register `cursor`."""

    relation: Relation
    cursor: int
    take: Callable[[list[Linear], int], None]


def until_settled(asm: Assembler, feeds: Sequence[Feed], after_round: Callable[[], None] = lambda: None) -> None:
    """Semi-naive iteration: go round until no feed has a tuple that it has not given."""
    with asm.block():
        rounds = asm.each(asm.span(0, ENDLESS))
        for feed in feeds:
            reached = asm.cells()
            asm.set(reached, feed.relation.count)
            with asm.block():
                feed.take(*feed.relation.scan({}, after=held_in(feed.cursor)))
            asm.set(feed.cursor, held_in(reached))
        after_round()
        asm.is_zero(sum((feed.relation.count - held_in(feed.cursor) for feed in feeds), Linear()))
        stop(asm, rounds)


def stop(asm: Assembler, loop: Linear) -> None:
    """Make this the last turn of a loop."""
    asm.set(loop.terms[0][0] + END, 0)
