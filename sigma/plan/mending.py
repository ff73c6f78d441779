"""Keeping a large open fact from one cycle to the next, and redoing only what a change could have reached.

A raised tuple can only add, so it is joined by itself. Any other change voids the part of the content that it could
have supported, which is then worked out again. Where that part cannot be told, all is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sigma.graph.joins import can_generate
from sigma.graph.rules import pattern_variables, term_variables
from sigma.kernels.header import UNSOLVED, ZERO
from sigma.kernels.memory import REPLACE
from sigma.language.model import Pattern, Term, Variable
from sigma.piecewise import Region
from sigma.plan import matching
from sigma.plan.actions import Writing
from sigma.plan.join import Join
from sigma.plan.linear import ENDLESS, Linear, held_in
from sigma.plan.relations import Relation
from sigma.plan.stores import FactStore

# Starting afresh is quicker once the changes are more than this many, plus a quarter of their relation.
MOST_CHANGES = 16


def _pins(join: Join, term: Term) -> bool:
    """Whether a term's index tells the value of a variable that is not yet bound."""
    return join.can_unify(term) and len(term_variables(term)) == 1


def seeded(writing: Writing, pattern: Pattern, indices: Sequence[Linear], value: int | None = None) -> Writing:
    """The part of a writing that depends on one tuple of one of its conditions."""
    join, extents = Join(writing.space, writing.rule), writing.space.extents
    whole = value is not None and can_generate(writing.rule, pattern)
    for (argument, term), index in zip(writing.rule.arguments(pattern), indices, strict=True):
        if isinstance(term, Region):
            extents.require(index, argument.domain, term)
            whole &= extents.only(argument.domain, term) is not None
        elif _pins(join, term) or (isinstance(term, Variable) and term.name in join.indices):
            join.unify(term, argument.domain, index)
        else:
            whole = False
    if whole and value is not None:
        join.conditions.remove(pattern)
        join.weight = value
    return replace(writing, start=join)


@dataclass
class Source:
    """A condition of one of a stratum's writings, on a fact that lies outside it."""

    writing: Writing
    condition: Pattern
    relation: Relation

    @property
    def monotone(self) -> bool:
        return can_generate(self.writing.rule, self.condition)

    @property
    def partners(self) -> list[Pattern]:
        rule = self.writing.rule
        return [other for other in rule.conditions if other is not self.condition and can_generate(rule, other)]

    def pinned(self, with_partners: bool) -> list[int]:
        """The arguments of the action that a tuple tells, alone or when joined with the other positive conditions."""
        join = Join(self.writing.space, self.writing.rule)
        told = {name for term in self.condition.terms if _pins(join, term) for name in term_variables(term)}
        told.update(pattern_variables(*self.partners) if with_partners else ())
        terms = self.writing.action.terms
        return [p for p, term in enumerate(terms) if _pins(join, term) and told.issuperset(term_variables(term))]

    def each_change(self, comparison: str) -> tuple[list[Linear], int]:
        """Loop over the tuples whose new values compare so with their old: each, and its new value."""
        indices, old = self.relation.watched().scan({}, zeros=True)
        new = self.relation.value(indices)
        self.relation.asm.require(new, comparison, old)
        return indices, new

    def each_loss(self) -> list[Linear]:
        return self.each_change("<" if self.monotone else "!=")[0]


class Mending:
    def __init__(
        self,
        stores: Sequence[FactStore],
        writings: Sequence[Writing],
        write: Callable[[Writing], None],
        recursive: bool,
    ) -> None:
        self.asm, self.stores, self.writings = stores[0].asm, stores, writings
        self.write, self.recursive = write, recursive
        read = ((w, c, w.space.stores[c.predicate]) for w in writings for c in w.rule.conditions)
        self.sources = [Source(w, c, s.content) for w, c, s in read if isinstance(s, FactStore) and s not in stores]

    def _can_void(self, source: Source) -> bool:
        return not self.recursive and bool(source.pinned(with_partners=True))

    def must_start_afresh(self) -> Linear:
        """Not 0 after a broken solve, with percepts now or last time, or if the losses cannot be mended."""
        asm = self.asm
        afresh, perceived_before = asm.cells(), asm.cells()
        perceived = sum((store.percepts.count + store.negations.count for store in self.stores), Linear())
        asm.set(afresh, held_in(UNSOLVED) + held_in(perceived_before) + perceived)
        asm.set(perceived_before, perceived)
        losses = [self._count_losses(source) for source in self.sources]
        for source, lost in zip(self.sources, losses, strict=True):
            with asm.block():
                if self._can_void(source):
                    asm.inside((lost - MOST_CHANGES) * 4 - source.relation.live, asm.span(1, ENDLESS))
                else:
                    asm.is_zero(lost, passing=False)
                asm.set(afresh, 1)
        for writing in self.writings:  # a lost tuple is joined with its partners as they now are, so two cannot meet
            joined = [
                lost
                for s, lost in zip(self.sources, losses, strict=True)
                if s.writing is writing and not s.pinned(False)
            ]
            for position, lost in enumerate(joined[:-1]):
                with asm.block():
                    asm.is_zero(lost, passing=False)
                    asm.is_zero(sum(joined[position + 1 :], Linear()), passing=False)
                    asm.set(afresh, 1)
        return held_in(afresh)

    def _count_losses(self, source: Source) -> Linear:
        count = self.asm.zeroed()
        with self.asm.block():
            source.each_loss()
            self.asm.set(count, held_in(count) + 1)
        return held_in(count)

    def mend(self) -> None:
        for source in self.sources:
            if self._can_void(source):
                with self.asm.block():
                    self._redo(self._each_voided_part(source))
            if source.monotone:
                with self.asm.block():
                    self.write(seeded(source.writing, source.condition, *source.each_change(">")))

    def _each_voided_part(self, source: Source) -> dict[int, Linear]:
        join, terms = seeded(source.writing, source.condition, source.each_loss()).start, source.writing.action.terms
        assert join
        if not (positions := source.pinned(with_partners=False)):
            join.conditions, join.tests, positions = source.partners, [], source.pinned(with_partners=True)
            matching.join_each(join, matching.discrete_order(join))
        return {position: join.locate(terms[position], self.stores[0].domains[position]) for position in positions}

    def _redo(self, part: dict[int, Linear]) -> None:
        store = self.stores[0]
        with self.asm.block():
            store.content.put(store.content.scan(part)[0], ZERO, REPLACE)
        for writing in self.writings:
            with self.asm.block():
                start = Join(writing.space, writing.rule)
                for position, index in part.items():
                    if _pins(start, term := writing.action.terms[position]):
                        start.unify(term, store.domains[position], index)
                self.write(replace(writing, start=start))
