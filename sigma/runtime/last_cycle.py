"""The open predicates as they stood at the last quiescence.

A cycle solves only the rows that it needs, and a query overwrites them. So reading one may undo the last cycle and
run it again, solving everything; having no state of their own, its random draws come out the same.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.storage.stores import RowStore, Store
from sigma.errors import LimitError
from sigma.piecewise import Grid, Piecewise, Reals
from sigma.runtime import gaussian
from sigma.runtime.checkpoint.snapshot import content_of
from sigma.runtime.machine import END, Machine, has_mode, request, with_mode
from sigma.runtime.percepts.painting import RealRow
from sigma.runtime.results.contents import Content
from sigma.runtime.results.decoders import Decoders
from sigma.runtime.vocabulary import Labels
from sigma.vm import header, input_buffer, requests


class LastCycle:
    """`since` has the input buffers stored after it, and `labels` the types before those made any grow."""

    __slots__ = ("_cycle", "_room", "intact", "labels", "machine", "program", "records", "since", "task")

    def __init__(self, machine: Machine, records: bytes, task: int) -> None:
        self.machine, self.records, self.task, self.intact = machine, records, task, True
        self.program = machine.program  # which lacks any conditional that has been added since
        self.since: list[bytes] = []
        self._room = 0
        self.labels: Labels | None = None

    def note_stored(self, machine: Machine, records: bytes, labels: Labels) -> None:
        """Once the inputs outgrow the machine, a copy of it is cheaper than more of them and their undo logs."""
        self.labels = self.labels or labels
        if machine is self.machine:
            if not self.since:
                self._room = 8 * machine.words[header.HEAP_TOP]
            self.since.append(records)
            self._room -= len(records)
            if self._room < 0:
                self.machine = machine.copy()

    @property
    def has_percepts_since(self) -> bool:
        """Not so if all that has been stored is what reflection sends, which starts with its words."""
        return any(records[0] % input_buffer.KINDS != input_buffer.WORDS for records in self.since)

    def moved_to(self, machine: Machine) -> LastCycle:
        twin = LastCycle(machine, self.records, self.task)
        twin.intact, twin.since, twin.labels = self.intact, list(self.since), self.labels
        twin._room, twin.program = self._room, self.program
        return twin

    def before(self) -> Machine:
        """A copy of the machine as it was before the cycle."""
        machine = self.machine.copy()
        machine.perform(END, request(requests.UNDO))
        return machine

    def make_readable(self, store: Store) -> None:
        lazy = self.program.space.is_lazy(store)
        solved = has_mode(self.task, header.READING) or not lazy
        if self.intact and solved:
            return
        try:
            self._replay()
        except KeyboardInterrupt:  # the agent must not be left a cycle back
            self._replay(self.machine.memory.item(header.CYCLE) == self._cycle)
            raise
        if lazy and not has_mode(self.task, header.READING):
            raise LimitError(f"{store.name} is too finely cut to be read after its cycle; use query, or record it")

    def _replay(self, undoing: bool = True) -> None:
        machine, self.task = self.machine, self.task & ~with_mode(0, header.INTERRUPTIBLE)
        if undoing:
            self._cycle = machine.memory.item(header.CYCLE)
            machine.perform(END, request(requests.UNDO))
        if machine.perform(self.records, reading := with_mode(self.task, header.READING)) != requests.FAILED:
            self.task = reading
        else:  # the rows that the cycle left unsolved need more room than the plan has
            machine.perform(self.records, self.task)
        for records in self.since:
            machine.perform(records, request(requests.STORE))
        self.intact = True

    def value(self, name: str, labels: Labels) -> Piecewise:
        program = self.machine.program
        self.make_readable(program.stores[name])
        decoder = Decoders.of(program)[name]
        return decoder.value(decoder.in_place(self.machine), self.labels or labels)

    def content(self, name: str, sizes: Mapping[str, int]) -> Content:
        store = self.machine.program.stores[name]
        self.make_readable(store)
        return content_of(self.machine, store).within(store, sizes)


def before_any_cycle(store: Store, sizes: Mapping[str, int]) -> Content:
    """An open predicate before any cycle: 0, or uniform. `sizes` has those of the types that vary."""
    return replace(_blank(store, sizes), lengths={p: sizes[store.domains[p].name] for p in store.ends})


def _blank(store: Store, sizes: Mapping[str, int]) -> Content:
    if isinstance(store, GaussianStore):
        counts = [1 if isinstance(d, Reals) else sizes.get(d.name, d.size) for d in store.domains]
        coordinates = np.indices(counts).reshape(len(counts), -1).T
        return gaussian.nothing_known(store, Content(coordinates, np.ones(len(coordinates))))
    if not isinstance(store, RowStore) or store.predicate.kind != "distribution":
        return Content(np.zeros((0, len(store.domains)), np.int64), np.zeros(0))
    domains = store.domains
    counts = [1 if isinstance(domain, Reals) else sizes.get(domain.name, domain.size) for domain in domains]
    breadths = [d.high - d.low if isinstance(d, Reals) else count for d, count in zip(domains, counts, strict=True)]
    density = 1 / float(np.prod([breadths[position] for position in store.columns.positions]))
    if not store.reals:
        coordinates = np.indices(counts).reshape(len(counts), -1).T
        return Content(coordinates, np.full(len(coordinates), density))
    grids = [Grid(np.array([d.low, d.high]), 1, np.zeros(0)) for d in domains if isinstance(d, Reals)]
    row = RealRow(grids, np.full([counts[position] for position in store.columns.positions], density))
    keys = np.ndindex(*(counts[position] for position in sorted(store.rows.positions)))
    return Content(np.zeros((0, len(domains)), np.int64), np.zeros(0), dict.fromkeys(keys, row))
