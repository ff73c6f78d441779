"""Lowering the discrimination network: each probe looks up what a predicate holds in an index of constants."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from sigma.compiler.backend.agenda import AlphaIndex
from sigma.compiler.rules.reading import Found
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore, OpenRows, RowStore, SignalStore, Store
from sigma.graph.discrimination import Branch, Probe, Test
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.vm import agenda, instructions as op
from sigma.vm.header import ONE, UNSOLVED
from sigma.vm.storage.memory import REPLACE
from sigma.vm.storage.relations import MANAGED, TOLERATED_ZEROS

# With more tuples than this for each key, and then some, it is quicker for each rule to look up its own.
TUPLES_FOR_A_KEY, SPARE_TUPLES = 4, 4 * TOLERATED_ZEROS
# Two keys that come out alike only make some rules try in vain.
_MULTIPLIER, _MODULUS = 1_000_003, 2**24


def key_of(indices: Iterable[Any]) -> Any:
    return sum(index * pow(_MULTIPLIER, k, _MODULUS) for k, index in enumerate(indices))


class Probes:
    """A probe is compiled once its predicate is solved, and the probe above it has been compiled."""

    def __init__(self, space: Space) -> None:
        self.space, self.asm, self.agenda = space, space.asm, space.agenda
        self._solved: set[str] = set()
        self._waiting: dict[str, list[tuple[Branch, Probe]]] = defaultdict(list)
        self._wait(space.graph.root)

    def _wait(self, branch: Branch) -> list[str]:
        for probe in branch.forks:
            self._waiting[probe.predicate].append((branch, probe))
        return [probe.predicate for probe in branch.forks]

    def solved(self, names: Iterable[str]) -> None:
        """Compile the probes that these predicates were holding up."""
        if not self.agenda.is_on:
            return
        ready, root = list(names), self.space.graph.root
        self._solved.update(ready)
        for name in ready:
            self._probe_first(
                self.space.stores[name], [probe for branch, probe in self._waiting[name] if branch is root]
            )
        for name in ready:
            for branch, probe in self._waiting.pop(name, ()):
                if branch is not root:
                    with self.agenda.on_branch(branch):
                        self._probe(probe, branch.forks[probe], 0)
                for child in branch.forks[probe].values():
                    ready += self._solved.intersection(self._wait(child))

    def _probe_first(self, store: Store, probes: Sequence[Probe]) -> None:
        """What is stored is probed from when it changes until nothing is found, and an open fact when written."""
        forks, closed = self.space.graph.root.forks, store.predicate.closed
        for probe in (probe for probe in probes if probe.absent):
            self._probe(probe, forks[probe], 0)
        probes = [probe for probe in probes if not probe.absent]
        if closed and isinstance(store, FactStore) and store.size > 1:
            store.decision = self.agenda.new_task()
        listens = closed or (isinstance(store, FactStore) and store.name not in self.space.kept)
        if isinstance(store, FactStore | RowStore) and listens and (probes or store.decision):
            task = self.agenda.new_task()
            self.asm.attribute(store.predicate)
            with self.agenda.on_writing(store.content.listener, task=task):
                found = self.asm.zeroed() if closed else 0
                for probe in probes:
                    self._probe(probe, forks[probe], found, waker=task * closed)
                if closed:
                    self._tidy_and_doze(store, task, found)
        else:
            for probe in probes:
                self._probe(probe, forks[probe], 0, waker=0)

    def _tidy_and_doze(self, store: Store, task: int, found: int) -> None:
        asm = self.asm
        if isinstance(store, FactStore) and store.decision:
            with asm.block():  # percepts leave zeros too, which the decision clears away
                asm.inside(store.content.count - store.content.live * 2, asm.span(TOLERATED_ZEROS + 1, ENDLESS))
                asm.do(agenda.schedule, store.decision)
        asm.is_zero(held_in(found))
        asm.do(agenda.doze, task)

    def _probe(self, probe: Probe, branches: Mapping[Test, Branch], found: int, waker: int | None = None) -> None:
        """`found` is a flag to set, or 0. Only a probe at the root has a `waker`, which may be 0."""
        asm, store = self.asm, self.space.stores[probe.predicate]
        by_key = defaultdict(list)
        for test, branch in branches.items():
            for indices in product(*test.indices):
                by_key[key_of(indices)].append(branch)
        index = self.agenda.index(by_key)
        least = asm.array(np.array([min(test.least for test in branches)])) if probe.sign else 0
        if waker is not None:
            self.agenda.indexes[probe] = AlphaIndex(index, len(by_key), waker, least)
        asm.attribute(store.predicate)
        with asm.block():
            if isinstance(store, FactStore) and probe.absent:
                held, value = _each_absent(store, index, branches)
            elif isinstance(store, FactStore):
                held, value = self._each_tuple(store, probe, index, found)
            else:
                held, value = _each_cell(store) if isinstance(store, SignalStore) else _each_value(store, probe)
            bucket = self._past_threshold(probe, value, least) if probe.sign else []
            asm.test(agenda.activate, index, Linear() + key_of([*bucket, *(held[p] for p in probe.positions)]))
            self._note(found)

    def _past_threshold(self, probe: Probe, value: int, least: int) -> list[Linear]:
        """Go on only with a value that some test may pass. Gives its bucket, if the probe has them."""
        asm = self.asm
        size = value if probe.sign > 0 else asm.calculate("neg", value)
        asm.require(size, ">=", least)
        if not probe.width:
            return []
        scaled = asm.calculate("/", size, asm.constant(probe.width))
        asm.test(op.whole, bucket := asm.cells(), asm.calculate("floor", scaled))
        return [held_in(bucket)]

    def _note(self, found: int) -> None:
        if found:
            self.asm.set(found, 1)

    def _each_tuple(self, store: FactStore, probe: Probe, index: int, found: int) -> Found:
        asm, content = self.asm, store.content
        if not (probe.positions or probe.sign):
            asm.is_zero(content.live, passing=False)
            return {}, ONE
        excess = content.count - held_in(index + agenda.KEYS) * TUPLES_FOR_A_KEY
        few = asm.span(-ENDLESS, SPARE_TUPLES)
        with asm.block():
            asm.inside(excess, few, passing=False)
            asm.do(agenda.activate_all, index)
            self._note(found)
        asm.inside(excess, few)
        indices, value = content.scan({})
        return dict(enumerate(indices)), value


def _each_value(store: Store, probe: Probe) -> Found:
    assert isinstance(store, RowStore)
    row = store.rows.index({position: Linear(index) for position, index in probe.row})
    if isinstance(store, OpenRows):
        store.ensure(row)
    if probe.positions or probe.sign:
        return store.each_value(row)
    store.asm.is_zero(store.content.end(row), passing=False)
    return {}, ONE


def _each_cell(store: SignalStore) -> Found:
    asm, layout = store.asm, store.layout
    written = None if store.predicate.closed else store.written  # which a closed one has only for its next values
    cell = written.each_written() if written else asm.count(store.size)
    value = asm.weigh(cell + store.content)
    axes = zip(layout.positions, layout.strides, layout.sizes, strict=True)
    return {p: held_in(asm.result(op.digit, cell, stride, size)) for p, stride, size in axes}, value


def _each_absent(store: FactStore, index: int, tests: Collection[Test]) -> Found:
    """Loop over the tested tuples that a fact does not wholly hold. They are kept, and maintained from its changes."""
    asm, absent = store.asm, store.relation(MANAGED)

    def note(indices: Sequence[Linear]) -> None:
        absent.put(indices, asm.calculate("-", ONE, store.content.value(indices)), REPLACE)

    with asm.block():
        asm.is_zero(held_in(UNSOLVED), passing=False)
        absent.empty()
        number, columns = asm.count(len(tests)), zip(*(test.indices for test in tests), strict=True)
        note([held_in(asm.fetch(number + asm.array(np.ravel(column)))) for column in columns])
    with asm.block():
        changed, _ = store.content.watched().scan({}, zeros=True)
        asm.test(agenda.is_awaited, asm.cells(), index, Linear() + key_of(changed))
        note(changed)
    asm.do(op.tidy, absent.address)
    indices, value = absent.scan({})
    return dict(enumerate(indices)), value
