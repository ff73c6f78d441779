"""Solving a stratum of open facts: to its least fixed point if it loops, and from its deltas if it is kept."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial

from msgspec.structs import replace

from sigma.compiler.backend.agenda import Round
from sigma.compiler.datalog.deltas import Feed, seeded, stop
from sigma.compiler.datalog.dred import DeleteAndRederive
from sigma.compiler.datalog.maintenance import ViewMaintenance
from sigma.compiler.datalog.priorities import greatest_first
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.alpha import key_of
from sigma.compiler.rules.beta import write_all
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import summarised_positions
from sigma.compiler.rules.writing import write_tuples
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore
from sigma.errors import LimitError
from sigma.graph.discrimination import LEAST_DISPATCHED, Branch
from sigma.graph.rules import constants_of
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import Pattern, Stratum
from sigma.vm import agenda, instructions as op
from sigma.vm.header import ONE, RECORDING, UNSETTLED
from sigma.vm.operators import SUM_ROUNDING
from sigma.vm.storage.memory import MAX, RAISE, REPLACE, SCALE
from sigma.vm.storage.relations import TRANSIENT

# A loop does not settle if its degrees are raised this many times each, and this many more in all.
RAISES_EACH, RAISES_IN_ALL = 256, 2**20
# A loop through a sum only nears its limit, so it may take many more.
MAX_SUMS_RAISED = 2**27
# If that limit is 1, it would stop just short, and leave its negation a degree that could propose an operator.
NEARLY_CERTAIN = 1 - 1e-11

# A writing, and a condition of it that reads its own stratum.
Loop = tuple[Writing, Pattern]


def _may_round_up(writing: Writing) -> bool:
    """Whether an amount is anything but a product of degrees."""
    rule, join = writing.rule, Join(writing.space, writing.rule)
    summed = any(rule.kind(c) != "fact" or summarised_positions(join, c)[0] for c in rule.conditions)
    return summed or writing.sums or not writing.is_product


def write_fact(writing: Writing) -> None:
    """A positive action on an open fact. On a loop, it only ever raises a degree."""
    asm, store = writing.asm, writing.store
    assert isinstance(store, FactStore)

    def sink(place: dict[int, Linear], amount: int) -> None:
        if writing.regions and store.name not in writing.space.kept:  # only a greater amount can raise any of them
            corner = [place.get(position, Linear()) for position in range(len(store.domains))]
            Relation(asm, store.name, store.capacities, TRANSIENT).put(corner, amount, MAX, moving=0.0)
        indices = writing.spread(place)
        store.percepts.value(indices, present=False)
        rest = asm.calculate("-", ONE, store.negations.value(indices))
        degree = asm.weigh(rest, amount)
        if _may_round_up(writing):  # weights that sum to just over 1 would raise it without end
            least = asm.calculate("*", store.content.value(indices), asm.constant(1 + SUM_ROUNDING))
            degree = asm.calculate("max", degree, asm.calculate(">", degree, asm.constant(NEARLY_CERTAIN)))
            asm.require(degree, ">", least)
        store.content.put(indices, degree, RAISE)

    if store.name in writing.space.graph.loops:
        writing.write(sink)
    else:
        write_tuples(writing, store.content)


def write_from(writing: Writing, condition: Pattern, indices: Sequence[Linear], value: int) -> None:
    write_fact(seeded(writing, condition, indices, value))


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
        feeds = self._feeds([(writing, condition) for writing, condition in loops if not writing.sums_unique])
        if self.kept:
            self._maintain(feeds)
        else:
            self._start_afresh(feeds)
        if summing:
            self._iterate_with_sums(summing, feeds)
        elif self.recursive:
            self._iterate(feeds)
        if any(store.uses.recorded for store in self.stores.values()):
            with asm.block():
                asm.test(op.when, RECORDING)
                self._predict()

    def _start_afresh(self, feeds: Sequence[Feed]) -> None:
        for feed in feeds:
            self.asm.set(feed.cursor, 0)
        for store in self.stores.values():
            if self.kept:
                store.content.empty()
            if self.recursive:
                self._copy(store.percepts, store.content, REPLACE)
        first = [w for w in self.positive if not self.space.graph.is_on_loop(w.rule, w.action)]
        write_all(first, write_fact, dispatching=not self.kept)
        for store in () if self.recursive else self.stores.values():
            self.asm.attribute(store.predicate)
            listeners = store.negations.listener, store.percepts.listener
            with nullcontext() if self.kept else self.space.agenda.on_writing(*listeners):
                self._copy(store.negations, store.content, SCALE)
                self._copy(store.percepts, store.content, REPLACE)

    def _copy(self, source: Relation, target: Relation, mode: int) -> None:
        with self.asm.block():
            target.put(*source.scan({}, zeros=True), mode)

    def _feeds(self, loops: Sequence[Loop]) -> list[Feed]:
        """Each looping condition joins each new or raised tuple, once. Among many, it finds those that fit."""
        asm = self.asm
        if not (self.space.agenda.is_on and self.space.shape.runs("dispatch", len(loops) >= LEAST_DISPATCHED)):
            return [Feed(self.stores[c.predicate].content, asm.cells(), partial(write_from, w, c)) for w, c in loops]
        readers = {name: [loop for loop in loops if loop[1].predicate == name] for name in self.stores}
        return [
            Feed(store.content, asm.cells(), partial(self._dispatch, name, readers[name]))
            for name, store in self.stores.items()
            if readers[name]
        ]

    def _dispatch(self, name: str, loops: Sequence[Loop], indices: Sequence[Linear], value: int) -> None:
        asm, tasks = self.asm, self.space.agenda
        groups: dict[tuple[int, ...], dict[int, list[Loop]]] = defaultdict(lambda: defaultdict(list))
        for writing, condition in loops:
            constants = constants_of(writing.rule, condition)
            groups[tuple(constants)][key_of(constants.values())].append((writing, condition))
        for positions, by_key in groups.items():
            branches = {key: [Branch()] for key in by_key}
            tasks.rounds[name, positions] = Round(index := tasks.index(branches), indices, value)
            for key, (branch,) in branches.items():
                with tasks.compiling(tasks.task_on(branch)):
                    for writing, condition in by_key[key]:
                        with asm.block():
                            write_from(writing, condition, indices, value)
            asm.attribute(self.stores[name].predicate)
            with asm.block():
                link = asm.cells()
                asm.test(agenda.is_awaited, link, index, Linear() + key_of(indices[p] for p in positions))
                asm.do(agenda.call_each, link)

    def _iterate(self, feeds: Sequence[Feed]) -> None:
        greatest_first(self.asm, feeds, self._refuse_endless_raising)

    def _iterate_with_sums(self, summing: Sequence[Writing], feeds: Sequence[Feed]) -> None:
        """One tuple gives only one term of a sum, so sums are taken whole, each time that the other loops settle."""
        asm, settled, raised = self.asm, self.asm.cells(), self.asm.zeroed()
        entries = sum((store.content.count for store in self.stores.values()), Linear())
        with asm.block():
            rounds = asm.each(asm.span(0, ENDLESS))
            if feeds:
                self._iterate(feeds)
            self._tidy(feeds)
            asm.set(settled, entries)
            for writing in summing:
                write_fact(replace(writing, monotone=True))
            asm.set(raised, held_in(raised) + entries - held_in(settled))
            with asm.block():
                asm.attribute(summing[0].predicate)
                asm.inside(held_in(raised), asm.span(MAX_SUMS_RAISED, ENDLESS))
                asm.do(op.fail, UNSETTLED, 0)
            asm.is_zero(entries - held_in(settled))
            stop(asm, rounds)

    def _tidy(self, feeds: Sequence[Feed]) -> None:
        """Drop the zeros that raised tuples left behind, and count all the rest as joined."""
        for store in self.stores.values():
            self.asm.do(op.tidy, store.content.address)
        for feed in feeds:
            self.asm.set(feed.cursor, feed.relation.count)

    def _refuse_endless_raising(self) -> None:
        asm = self.asm
        for store in self.stores.values():
            with asm.block():
                asm.attribute(store.predicate)
                asm.inside(store.content.count - store.content.live * RAISES_EACH, asm.span(RAISES_IN_ALL, ENDLESS))
                asm.do(op.fail, UNSETTLED, 0)

    def _maintain(self, feeds: Sequence[Feed]) -> None:
        asm = self.asm
        maintenance = (DeleteAndRederive if self.recursive else ViewMaintenance)(
            list(self.stores.values()), self.positive, write_fact
        )
        afresh = maintenance.must_start_afresh()
        with asm.block():
            asm.is_zero(afresh, passing=False)
            self._start_afresh(feeds)
        with asm.block():
            asm.is_zero(afresh)
            self._tidy(feeds)
            maintenance.apply_changes()

    def _predict(self) -> None:
        for writing in self.positive:
            if (store := self.stores[writing.action.predicate]).uses.recorded:
                write_tuples(writing, store.written)
        for store in self.stores.values():
            self._copy(store.negations, store.written, SCALE)
