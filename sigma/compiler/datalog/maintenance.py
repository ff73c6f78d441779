"""Keeping a large open fact from one cycle to the next, and redoing only what a change could have reached.

A raised tuple can only add, so it is joined by itself. Any other change voids the part of the content that it could
have supported, which is then worked out again. Where that part cannot be told, all is.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sigma.compiler.datalog.deltas import Changes, Source, partners, pins, seeded
from sigma.compiler.rules import matching
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.stores import FactStore
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import term_variables
from sigma.vm.header import UNSOLVED, ZERO
from sigma.vm.storage.memory import REPLACE

# Starting afresh is quicker once the changes are more than this many, plus a quarter of their relation.
MOST_CHANGES = 16


def _pinned(source: Source, with_partners: bool) -> list[int]:
    """The arguments of the action that a tuple tells, alone or when joined with the other positive conditions."""
    writing = source.writing
    join = Join(writing.space, writing.rule)
    pinned = {name for term in source.condition.terms if pins(join, term) for name in term_variables(term)}
    pinned.update(pattern_variables(*partners(writing, source.condition)) if with_partners else ())
    terms = writing.action.terms
    return [p for p, term in enumerate(terms) if pins(join, term) and pinned.issuperset(term_variables(term))]


class ViewMaintenance:
    """For a stratum that does not loop. `afresh` is the address of a flag."""

    def __init__(
        self, stores: Sequence[FactStore], writings: Sequence[Writing], write: Callable[[Writing], None]
    ) -> None:
        self.asm, self.stores, self.writings, self.write = stores[0].asm, stores, writings, write
        self.afresh, self.sources = self.asm.cells(), list[Source]()
        changes: dict[str, Changes] = {}
        for writing in writings:
            for condition in writing.rule.conditions:
                store = writing.space.stores[condition.predicate]
                if isinstance(store, FactStore) and store not in stores:
                    changes[store.name] = changes.get(store.name) or Changes(store.content)
                    self.sources.append(Source(writing, condition, changes[store.name]))

    def can_void(self, source: Source) -> bool:
        return bool(_pinned(source, with_partners=True))

    def needs_partners(self, source: Source) -> bool:
        return not _pinned(source, with_partners=False)

    def too_many(self, count: Linear, among: Linear, passing: bool = True) -> None:
        self.asm.inside((count - MOST_CHANGES) * 4 - among, self.asm.span(1, ENDLESS), passing)

    def must_start_afresh(self) -> Linear:
        """Not 0 after a broken solve, with percepts now or last time, or if the changes cannot be maintained."""
        asm, perceived_before = self.asm, self.asm.cells()
        perceived = sum((store.percepts.count + store.negations.count for store in self.stores), Linear())
        asm.set(self.afresh, held_in(UNSOLVED) + held_in(perceived_before) + perceived)
        asm.set(perceived_before, perceived)
        for source in self.sources:
            with asm.block():
                if self.can_void(source):
                    self.too_many(source.losses, source.changes.relation.live)
                else:
                    asm.is_zero(source.losses, passing=False)
                asm.set(self.afresh, 1)
        with asm.block():  # each condition joins a gain once more, so a first load would be joined many times over
            relations = [*{source.changes.relation: 0 for source in self.sources}, *(s.content for s in self.stores)]
            gains = sum((source.changes.count(">") for source in self.sources), Linear())
            self.too_many(gains, sum((relation.live for relation in relations), Linear()))
            asm.set(self.afresh, 1)
        for writing in self.writings:  # a lost tuple is joined with its partners as they now are, so two cannot meet
            joined = [s.losses for s in self.sources if s.writing is writing and self.needs_partners(s)]
            for position, lost in enumerate(joined[:-1]):
                with asm.block():
                    asm.is_zero(lost, passing=False)
                    asm.is_zero(sum(joined[position + 1 :], Linear()), passing=False)
                    asm.set(self.afresh, 1)
        return held_in(self.afresh)

    def apply_changes(self) -> None:
        self.apply_losses()
        for source in self.sources:
            if source.monotone:
                with self.asm.block():
                    self.write(seeded(source.writing, source.condition, *source.changes.each(">")))

    def apply_losses(self) -> None:
        asm, renewed = self.asm, self._is_renewed()
        with asm.block():
            asm.is_zero(renewed, passing=False)
            self.stores[0].content.empty()
        with asm.block():
            asm.is_zero(renewed)
            for source in filter(self.can_void, self.sources):
                with asm.block():
                    self._redo(self._each_voided_part(source))

    def _is_renewed(self) -> Linear:
        """Not 0 if each writing reads a fact that holds only gains, as a new percept does. Those give everything."""
        asm, renewed = self.asm, self.asm.cells()
        asm.set(renewed, 1)
        for writing in self.writings:
            with asm.block():
                for changes in (s.changes for s in self.sources if s.writing is writing and s.monotone):
                    asm.is_zero(changes.relation.live - changes.count(">"), passing=False)
                asm.set(renewed, 0)
        return held_in(renewed)

    def _each_voided_part(self, source: Source) -> dict[int, Linear]:
        join, terms = seeded(source.writing, source.condition, source.each_loss()).start, source.writing.action.terms
        assert join
        if joining := self.needs_partners(source):
            join.conditions, join.tests = partners(source.writing, source.condition), []
            matching.join_each(join, matching.discrete_order(join))
        return {p: join.locate(terms[p], self.stores[0].domains[p]) for p in _pinned(source, joining)}

    def _redo(self, part: dict[int, Linear]) -> None:
        store = self.stores[0]
        with self.asm.block():
            store.content.put(store.content.scan(part)[0], ZERO, REPLACE)
        for writing in self.writings:
            with self.asm.block():
                start = Join(writing.space, writing.rule)
                for position, index in part.items():
                    if pins(start, term := writing.action.terms[position]):
                        start.unify(term, store.domains[position], index)
                self.write(replace(writing, start=start))
