"""Passes over a table that each start from the same agent, and only add up what its functions would be taught."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import asdict

from sigma.runtime.driving import Driver
from sigma.runtime.faults import cycle_error
from sigma.runtime.machine import END, Machine, request
from sigma.runtime.percepts import batches
from sigma.runtime.percepts.batches import Batch
from sigma.runtime.percepts.reading import Call
from sigma.runtime.running import Run, Stretch, stretches_of
from sigma.tables import Chunk, Table
from sigma.vm import requests


class Outcome(NamedTuple):
    """`machine` is as the pass left it."""

    machine: Machine
    log_likelihood: float
    status: str


class _Pass(Run):
    """Totals are not undone, so a pass is `spoilt` if a cycle had to be run again for want of room."""

    spoilt = False
    written: dict[int, tuple[object, Batch] | None]

    def _batch(self, chunk: Chunk | None, length: int) -> Batch:
        if (ready := self.written.get(id(chunk))) and ready[0] is self.core.program:
            return ready[1]
        batch = super()._batch(chunk, length)
        if id(chunk) in self.written:
            self.written[id(chunk)] = self.core.program, batch
        return batch

    def _run_slice(self, records: bytes | memoryview, count: int) -> tuple[int, bool]:
        done, failed = super()._run_slice(records, count)
        self.spoilt |= failed
        return done, failed


class Passes:
    """`agent` is a spare copy, which they use up. `start` is its machine, once it has met all the table's symbols."""

    def __init__(self, agent: Driver, table: Table, keys: Mapping[str, str], always: Sequence[Call]) -> None:
        self.agent, self.keys, self.always = agent, keys, always
        self.whole = self.stretches = list(stretches_of(table, 1, None))
        self.pending = dict(agent._pending)
        self.progress: Callable[[int], object] | None = None
        self.count = self.cycles = 0
        self._written: dict[int, tuple[object, Batch] | None] = {}
        agent.learning = True
        cutting = any(function.examples for function in agent._core.program.functions.values())
        agent._core.replan(fitting=not cutting, recorded=(), unperceived=())
        for stretch in self.stretches:
            assert stretch.chunk
            self._take_in(stretch.chunk)
        self.start = agent._core.machine
        if cutting:
            self._cut_tables()

    def _cut_tables(self) -> None:
        """A fit needs parameters of a fixed number, so tables over reals are first cut by a pass of plain learning."""
        self.run(lambda machine: None)
        self._restart()
        self.agent._core.replan(fitting=True)
        self.start = self.agent._core.machine

    def _take_in(self, chunk: Chunk) -> None:
        core = self.agent._core
        before = core.vocabulary.sizes()
        core.items([*self.pending.values(), *self.always])
        batch = batches.batch_of(core, chunk, self.keys, self.always)
        self._written[id(chunk)] = (core.program, batch) if core.vocabulary.sizes() == before else None
        core.make_room_for_symbols()
        if (
            core.machine.perform(core.growth(before, core.vocabulary.sizes()) + END, request(requests.STORE))
            == requests.FAILED
        ):
            raise cycle_error(core.machine, core.vocabulary.now())
        core.machine.forget_undo_log()
        core.settle_symbols()

    @contextmanager
    def thinned(self, stride: int) -> Iterator[None]:
        """Let passes take only every so many-th row."""
        chunks = [stretch.chunk.take(slice(None, None, stride)) for stretch in self.whole if stretch.chunk]
        self._written |= {id(chunk): None for chunk in chunks}
        self.stretches = [Stretch(chunk.length, chunk) for chunk in chunks]
        yield
        self.stretches, self._written = self.whole, {id(s.chunk): self._written[id(s.chunk)] for s in self.whole}

    def run(self, prepare: Callable[[Machine], None]) -> Outcome:
        """`prepare` gives the functions the values that are to be tried."""
        agent, core = self.agent, self.agent._core
        while True:
            self._restart()
            prepare(core.machine)
            run = _Pass(agent, self.keys, self.always, (), None)
            run.written, run.progress = self._written, self.progress and self._report
            history = run.perform(iter(self.stretches))
            self.cycles += run.done
            if not run.spoilt and core.program is self.start.program:
                self.count += 1
                return Outcome(core.machine, float(history.log_evidence.sum()), history.status)
            self._keep_room()

    def _report(self, done: int) -> None:
        assert self.progress
        self.progress(self.cycles + done)

    def _restart(self) -> None:
        core = self.agent._core
        if core.program is self.start.program:
            core.machine = self.start.copy()
        else:
            core.take(self.start.copy())
        self.agent._pending, self.agent._last = dict(self.pending), None

    def _keep_room(self) -> None:
        """Give the start as much room as the last pass came to need."""
        core = self.agent._core
        shape, heap = core.program.shape, len(core.machine.memory) - core.program.size
        if core.program is not self.start.program:
            core.take(self.start)
            core.replan(**asdict(shape))
            self.start = core.machine
        self.start.resize(max(len(self.start.memory), self.start.program.size + heap))
