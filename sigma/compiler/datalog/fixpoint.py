"""Solving a stratum of open facts: to its least fixed point if it loops, and from its deltas if it is kept."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from sigma.compiler.datalog.deltas import Feed, seeded, stop
from sigma.compiler.datalog.dred import DeleteAndRederive
from sigma.compiler.datalog.maintenance import ViewMaintenance
from sigma.compiler.datalog.priorities import greatest_first
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.beta import write_all
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import summarised_positions
from sigma.compiler.rules.writing import write_tuples
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore
from sigma.errors import LimitError
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import Pattern, Stratum
from sigma.vm import instructions as op
from sigma.vm.header import ONE, RECORDING, UNSETTLED
from sigma.vm.operators import SUM_ROUNDING
from sigma.vm.storage.memory import RAISE, REPLACE, SCALE

# A loop does not settle if its degrees are raised this many times each, and this many more in all.
RAISES_EACH, RAISES_IN_ALL = 256, 2**20
# A loop through a sum only nears its limit, so it may take many more.
MAX_SUMS_RAISED = 2**27


def _may_round_up(writing: Writing) -> bool:
    """Whether an amount is anything but a product of degrees."""
    rule, join = writing.rule, Join(writing.space, writing.rule)
    summed = any(rule.kind(c) != "fact" or summarised_positions(join, c)[0] for c in rule.conditions)
    return summed or writing.sums or not writing.is_product


class FactStratum:
    def __init__(self, space: Space, stratum: Stratum, writings: Mapping[str, Sequence[Writing]]) -> None:
        self.space, self.asm, self.recursive = space, space.asm, stratum.recursive
        self.stores = {name: store for name in stratum.predicates if isinstance(store := space.stores[name], FactStore)}
        if len(self.stores) < len(stratum.predicates):
            raise LimitError(f"{', '.join(stratum.predicates)} loop within a cycle, which facts over reals cannot do")
        every = [writing for name in self.stores for writing in writings[name]]
        self.positive = [writing for writing in every if not writing.action.negated]
        self.negative = [writing for writing in every if writing.action.negated]
        self.kept = stratum.predicates[0] in space.kept

    def solve(self) -> None:
        asm = self.asm
        if not self.positive:
            return
        asm.attribute(next(iter(self.stores.values())).predicate)
        write_all(self.negative)
        loops = [(w, c) for w in self.positive for c in w.rule.conditions if c.predicate in self.stores]
        summing = [w for w in self.positive if any(w is looping for looping, _ in loops) and w.sums_unique]
        loops = [(writing, condition) for writing, condition in loops if not writing.sums_unique]
        cursors = [asm.cells() for _ in loops]
        if self.kept:
            self._maintain(loops, cursors)
        else:
            self._start_afresh(cursors)
        if summing:
            self._iterate_with_sums(summing, loops, cursors)
        elif self.recursive:
            self._iterate(loops, cursors)
        if any(store.uses.recorded for store in self.stores.values()):
            with asm.block():
                asm.test(op.when, RECORDING)
                self._predict()

    def _start_afresh(self, cursors: Sequence[int]) -> None:
        for cursor in cursors:
            self.asm.set(cursor, 0)
        for store in self.stores.values():
            if self.kept:
                store.content.empty()
            if self.recursive:
                self._copy(store.percepts, store.content, REPLACE)
        first = [w for w in self.positive if not self.space.graph.is_on_loop(w.rule, w.action)]
        write_all(first, self._write, dispatching=not self.kept)
        for store in () if self.recursive else self.stores.values():
            self.asm.attribute(store.predicate)
            listeners = store.negations.listener, store.percepts.listener
            with nullcontext() if self.kept else self.space.agenda.on_writing(*listeners):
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
            degree = self.asm.weigh(rest, amount)
            if _may_round_up(writing):  # weights that sum to just over 1 would raise it without end
                least = self.asm.calculate("*", store.content.value(indices), self.asm.constant(1 + SUM_ROUNDING))
                self.asm.require(degree, ">", least)
            store.content.put(indices, degree, RAISE)

        if self.recursive:
            writing.write(sink)
        else:
            write_tuples(writing, store.content)

    def _iterate(self, loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]) -> None:
        """Each looping condition joins each new or raised tuple, once."""
        feeds = [
            Feed(self.stores[condition.predicate].content, cursor, partial(self._write_from, writing, condition))
            for (writing, condition), cursor in zip(loops, cursors, strict=True)
        ]
        greatest_first(self.asm, feeds, self._refuse_endless_raising)

    def _iterate_with_sums(
        self, summing: Sequence[Writing], loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]
    ) -> None:
        """One tuple gives only one term of a sum, so sums are taken whole, each time that the other loops settle."""
        asm, settled, raised = self.asm, self.asm.cells(), self.asm.zeroed()
        entries = sum((store.content.count for store in self.stores.values()), Linear())
        with asm.block():
            rounds = asm.each(asm.span(0, ENDLESS))
            if loops:
                self._iterate(loops, cursors)
            self._tidy(loops, cursors)
            asm.set(settled, entries)
            for writing in summing:
                self._write(replace(writing, monotone=True))
            asm.set(raised, held_in(raised) + entries - held_in(settled))
            with asm.block():
                asm.attribute(summing[0].predicate)
                asm.inside(held_in(raised), asm.span(MAX_SUMS_RAISED, ENDLESS))
                asm.do(op.fail, UNSETTLED, 0)
            asm.is_zero(entries - held_in(settled))
            stop(asm, rounds)

    def _tidy(self, loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]) -> None:
        """Drop the zeros that raised tuples left behind, and count all the rest as joined."""
        for store in self.stores.values():
            self.asm.do(op.tidy, store.content.address)
        for (_, condition), cursor in zip(loops, cursors, strict=True):
            self.asm.set(cursor, self.stores[condition.predicate].content.count)

    def _write_from(self, writing: Writing, condition: Pattern, indices: Sequence[Linear], value: int) -> None:
        self._write(seeded(writing, condition, indices, value))

    def _refuse_endless_raising(self) -> None:
        asm = self.asm
        for store in self.stores.values():
            with asm.block():
                asm.attribute(store.predicate)
                asm.inside(store.content.count - store.content.live * RAISES_EACH, asm.span(RAISES_IN_ALL, ENDLESS))
                asm.do(op.fail, UNSETTLED, 0)

    def _maintain(self, loops: Sequence[tuple[Writing, Pattern]], cursors: Sequence[int]) -> None:
        asm = self.asm
        maintenance = (DeleteAndRederive if self.recursive else ViewMaintenance)(
            list(self.stores.values()), self.positive, self._write
        )
        afresh = maintenance.must_start_afresh()
        with asm.block():
            asm.is_zero(afresh, passing=False)
            self._start_afresh(cursors)
        with asm.block():
            asm.is_zero(afresh)
            self._tidy(loops, cursors)
            maintenance.apply_changes()

    def _predict(self) -> None:
        for writing in self.positive:
            if (store := self.stores[writing.action.predicate]).uses.recorded:
                write_tuples(writing, store.written)
        for store in self.stores.values():
            self._copy(store.negations, store.written, SCALE)
