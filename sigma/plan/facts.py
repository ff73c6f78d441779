"""Solving a stratum of open facts: to its least fixed point if it loops, and by mending it if it is kept."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sigma.errors import LimitError
from sigma.graph.rules import term_variables
from sigma.kernels import instructions as op
from sigma.kernels.header import ONE, RECORDING, UNSETTLED, UNSOLVED, ZERO
from sigma.kernels.memory import MAX, RAISE, REPLACE, SCALE
from sigma.language.model import Affine, Pattern, Stratum, Variable
from sigma.piecewise import Region
from sigma.plan.actions import Writing
from sigma.plan.instances import Instances
from sigma.plan.join import Join
from sigma.plan.linear import Linear, held_in
from sigma.plan.relations import Relation
from sigma.plan.space import Space
from sigma.plan.stores import FactStore
from sigma.plan.writing import write, write_tuples, writings

# A loop does not settle if its degrees are raised this many times each, and this many more in all.
RAISES_EACH, RAISES_IN_ALL = 256, 2**22


class FactStratum:
    def __init__(self, space: Space, stratum: Stratum, linking: Mapping[str, Instances]) -> None:
        self.space, self.asm, self.recursive = space, space.asm, stratum.recursive
        self.stores = {name: store for name in stratum.predicates if isinstance(store := space.stores[name], FactStore)}
        if len(self.stores) < len(stratum.predicates):
            raise LimitError(f"{', '.join(stratum.predicates)} loop within a cycle, which facts over reals cannot do")
        every = [writing for name in self.stores for writing in writings(space, linking, name)]
        self.positive = [writing for writing in every if not writing.action.negated]
        self.negative = [writing for writing in every if writing.action.negated]
        self.kept = stratum.predicates[0] in space.kept

    def solve(self) -> None:
        asm = self.asm
        if not self.positive:
            return
        for writing in self.negative:
            write(writing)
        loops = [(w, c) for w in self.positive for c in w.rule.conditions if c.predicate in self.stores]
        cursors = [asm.cells() for _ in loops]
        if self.kept:
            self._mend(loops, cursors)
        else:
            self._start_afresh(cursors)
        if self.recursive:
            self._iterate(loops, cursors)
        if any(store.uses.recorded for store in self.stores.values()):
            with asm.block():
                asm.test(op.WHEN, RECORDING)
                self._predict()

    def _start_afresh(self, cursors: Sequence[int]) -> None:
        for cursor in cursors:
            self.asm.set(cursor, 0)
        for store in self.stores.values():
            if self.kept:
                store.content.empty()
            if self.recursive:
                self._copy(store.percepts, store.content, REPLACE)
        for writing in self.positive:
            if not any(c.predicate in self.stores for c in writing.rule.conditions):
                self._write(writing)
        for store in () if self.recursive else self.stores.values():
            self._copy(store.negations, store.content, SCALE)
            self._copy(store.percepts, store.content, REPLACE)

    def _copy(self, source: Relation, target: Relation, mode: int) -> None:
        with self.asm.block():
            target.put(*source.scan({}, zeros=True), mode)

    def _write(self, writing: Writing) -> None:
        store = self.stores[writing.action.predicate]

        def sink(place: dict[int, Linear], amount: int) -> None:
            indices = writing.spread(place)
            store.percepts.value(indices, present=False)
            rest = self.asm.calculate("-", ONE, store.negations.value(indices))
            store.content.put(indices, self.asm.weigh(rest, amount), RAISE)

        if self.recursive:
            writing.write(sink, MAX)
        else:
            write_tuples(writing, store.content)

    def _seeded(
        self, writing: Writing, pattern: Pattern, indices: Sequence[Linear], value: int | None = None
    ) -> Writing:
        """The part of a writing that depends on one tuple of one of its patterns."""
        join, rule = Join(self.space, writing.rule), writing.rule
        whole = value is not None and not (pattern.negated or pattern.named)
        for (argument, term), index in zip(rule.arguments(pattern), indices, strict=True):
            if isinstance(term, Region):
                self.space.extents.require(index, argument.domain, term)
                whole &= self.space.extents.only(argument.domain, term) is not None
            elif _pins(join, term) or (isinstance(term, Variable) and term.name in join.indices):
                join.unify(term, argument.domain, index)
            else:
                whole = False
        if whole and value is not None:
            join.conditions.remove(pattern)
            join.weight = value
        return replace(writing, start=join)

    def _iterate(self, loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]) -> None:
        """Semi-naive iteration: each looping condition joins each new or raised tuple, once."""
        asm = self.asm
        with asm.block():
            rounds = asm.each(asm.span(0, 2**62))
            for (writing, condition), cursor in zip(loops, cursors, strict=True):
                content, reached = self.stores[condition.predicate].content, asm.cells()
                asm.set(reached, content.count)
                with asm.block():
                    self._write(self._seeded(writing, condition, *content.scan({}, after=held_in(cursor))))
                asm.set(cursor, held_in(reached))
            for store in self.stores.values():
                with asm.block():
                    asm.attribute(store.name)
                    asm.inside(store.content.count - store.content.live * RAISES_EACH, asm.span(RAISES_IN_ALL, 2**62))
                    asm.do(op.FAIL, UNSETTLED, 0)
            unread = [
                self.stores[c.predicate].content.count - held_in(k) for (_, c), k in zip(loops, cursors, strict=True)
            ]
            asm.is_zero(sum(unread, Linear()))
            asm.set(rounds.terms[0][0] + 1, 0)

    def _sources(self) -> Iterator[tuple[Writing, Pattern, Relation]]:
        for writing in self.positive:
            for condition in writing.rule.conditions:
                store = self.space.stores[condition.predicate]
                assert isinstance(store, FactStore)
                if store.name not in self.stores:
                    yield writing, condition, store.content

    def _each_change(self, source: Relation, raised: bool | None) -> tuple[list[Linear], int]:
        """Loop over the tuples that were raised, lowered or either: each, and its new value."""
        indices, old = source.watched().scan({}, zeros=True)
        new = source.value(indices)
        self.asm.require(new, "!=" if raised is None else ">" if raised else "<", old)
        return indices, new

    def _mend(self, loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]) -> None:
        """A raised tuple can only add. Any other change voids the part of the content that it could have reached."""
        asm, afresh = self.asm, self._must_start_afresh()
        with asm.block():
            asm.is_zero(afresh, passing=False)
            self._start_afresh(cursors)
        with asm.block():
            asm.is_zero(afresh)
            for store in self.stores.values():
                asm.do(op.TIDY, store.content.address)
            for (_, condition), cursor in zip(loops, cursors, strict=True):
                asm.set(cursor, self.stores[condition.predicate].content.count)
            for writing, condition, source in self._sources():
                monotone = not (condition.negated or condition.named)
                if self._can_void_part(writing, condition):
                    with asm.block():
                        seeded = self._seeded(
                            writing, condition, self._each_change(source, False if monotone else None)[0]
                        )
                        self._redo_part(seeded, condition)
                if monotone:
                    with asm.block():
                        self._write(self._seeded(writing, condition, *self._each_change(source, True)))

    def _must_start_afresh(self) -> Linear:
        asm = self.asm
        afresh, perceived_before = asm.cells(), asm.cells()
        perceived = sum((store.percepts.count + store.negations.count for store in self.stores.values()), Linear())
        asm.set(afresh, held_in(UNSOLVED) + held_in(perceived_before) + perceived)
        asm.set(perceived_before, perceived)
        for writing, condition, source in self._sources():
            with asm.block():
                asm.is_zero(held_in(afresh))
                if self._can_void_part(writing, condition):  # worthwhile only while few tuples change
                    asm.inside(source.watched().count * 4 - source.live, asm.span(64, 2**62))
                else:
                    self._each_change(source, None if condition.negated or condition.named else False)
                asm.set(afresh, 1)
        return held_in(afresh)

    def _pinned_positions(self, writing: Writing, condition: Pattern) -> list[int]:
        """The arguments of the action that a tuple of the condition tells."""
        join = Join(self.space, writing.rule)
        told = {name for term in condition.terms if _pins(join, term) for name in term_variables(term)}
        pinned = [_pins(join, t) and set(term_variables(t)) <= told for t in writing.action.terms]
        return [position for position, is_pinned in enumerate(pinned) if is_pinned]

    def _can_void_part(self, writing: Writing, condition: Pattern) -> bool:
        return not self.recursive and bool(self._pinned_positions(writing, condition))

    def _redo_part(self, seeded: Writing, condition: Pattern) -> None:
        store, join = self.stores[seeded.action.predicate], seeded.start
        assert join
        part = {
            p: join.locate(seeded.action.terms[p], store.domains[p]) for p in self._pinned_positions(seeded, condition)
        }
        with self.asm.block():
            store.content.put(store.content.scan(part)[0], ZERO, REPLACE)
        for writing in self.positive:
            with self.asm.block():
                start = Join(self.space, writing.rule)
                for position, index in part.items():
                    if _pins(start, term := writing.action.terms[position]):
                        start.unify(term, store.domains[position], index)
                self._write(replace(writing, start=start))

    def _predict(self) -> None:
        for writing in self.positive:
            if (store := self.stores[writing.action.predicate]).uses.recorded:
                write_tuples(writing, store.written)
        for store in self.stores.values():
            self._copy(store.negations, store.written, SCALE)


def _pins(join: Join, term: Variable | Affine | Region) -> bool:
    """Whether a term's index tells the value of a variable that is not yet bound."""
    return join.can_unify(term) and len(term_variables(term)) == 1
