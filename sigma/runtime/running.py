"""Many cycles at once, in slices short enough for Ctrl-C and a progress bar to get a turn."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct

from sigma import runtime
from sigma.errors import CycleError
from sigma.runtime import forking, questions
from sigma.runtime.core import Core
from sigma.runtime.driving import Driver
from sigma.runtime.last_cycle import LastCycle
from sigma.runtime.machine import Machine, with_mode
from sigma.runtime.percepts import batches
from sigma.runtime.percepts.batches import MOST_SLICE_CELLS, Batch
from sigma.runtime.percepts.calls import Pending
from sigma.runtime.percepts.reading import Call
from sigma.runtime.questions.asking import Asker
from sigma.runtime.questions.solvers import ProgramSolver
from sigma.runtime.results.beliefs import History
from sigma.runtime.results.histories import Recorder
from sigma.text import split_name
from sigma.vm import header, requests
from sigma.vm.storage.memory import USED

if TYPE_CHECKING:
    from sigma.tables import Chunk, Table

SLICE_SECONDS = 0.05
ROWS_AT_ONCE = 16384
# A symbol from fresh() moves those of later rows. So this many then go as steps, and batches grow again from there.
ROWS_AS_STEPS = 256


class Stretch(Struct):
    """Some cycles: the rows of a chunk, or a number with the same percepts."""

    length: int
    chunk: Chunk | None = None


def stretches_of(table: Table, passes: int, shuffling: np.random.Generator | None) -> Iterator[Stretch]:
    whole = table.whole() if shuffling or table.length <= ROWS_AT_ONCE else None
    for _ in range(passes):
        if whole is None:
            chunks = table.chunks(4 * ROWS_AT_ONCE)
        elif shuffling:
            order = shuffling.permutation(table.length)
            chunks = (whole.take(order[start : start + ROWS_AT_ONCE]) for start in range(0, table.length, ROWS_AT_ONCE))
        else:
            chunks = iter([whole] if table.length else [])
        yield from (Stretch(chunk.length, chunk) for chunk in chunks)


class Run:
    def __init__(
        self,
        agent: Driver,
        keys: Mapping[str, str],
        always: Sequence[Call],
        record: Sequence[str],
        limit: int | None,
        mpe: Sequence[str] | None = None,
    ) -> None:
        self.agent, self.keys, self.always, self.limit = agent, keys, always, limit
        self.recorder = Recorder(agent.cycle + 1, record, None if mpe is None else questions.AssignmentRecorder(mpe))
        self.watch: Callable[[Any], object] | None = None
        self.progress: Callable[[int], object] | None = None
        self.done, self.halted, self._stride = 0, False, 1
        recording = keys or always or record or mpe is not None or agent._pending or agent.recording
        self._mode = header.RECORDING | header.WEIGHING if recording else 0
        # The machine finds the likeliest values of discrete rows. Those of reals take queries before each cycle.
        self._asks = mpe is not None and ProgramSolver.of(self.core.program).has_reals
        self._mode |= header.DECODING if mpe is not None and not self._asks else 0
        # What `*` covers in an open-ended type depends on what is stored by then.
        stores = self.core.program.stores.values()
        self._singly = always and self.core.runs_on(always) and any(s.ends and s.predicate.closed for s in stores)
        given = {split_name(key, self.core.model.predicates)[0] for key in keys.values()}
        open_ended = (name for name in record if self.core.program.stores[name].ends and name not in given)
        sequences = [name for name in open_ended if self.core.encoders[name].sequences is not None]
        self._unperceived = [] if always or agent.recording else sequences
        self._ready: tuple[Chunk | None, object, Batch] | None = None
        self._wants_symbols = False

    @property
    def core(self) -> Core:
        return self.agent._core

    def perform(self, stretches: Iterator[Stretch]) -> History:
        if self._mode & header.DECODING and not self.core.shape.decoding:
            self.core.forget_needs()
            self.core.replan(decoding=True)
        try:
            for stretch in stretches:
                if self._finished():
                    break
                self._run_stretch(stretch)
        finally:
            self.core.settle_symbols()
        self.core.plan_to_record(self.recorder.names, self._unperceived)
        return self.recorder.history(self.core.program, self.core.vocabulary.now(), self.done, self.halted)

    def _finished(self) -> bool:
        return self.halted or self.done == self.limit

    def _run_stretch(self, stretch: Stretch) -> None:
        start, most, tried = 0, stretch.length, -1
        while start < stretch.length and not self._finished():
            if tried != (tried := start):
                self.core.forget_needs()
            self.core.settle_symbols()
            self._unperceived = [] if self.agent._pending else self._unperceived
            self.core.plan_to_record(self.recorder.names, self._unperceived)  # each time, since a watcher may change it
            most = ROWS_AS_STEPS if self._wants_symbols else min(2 * most, stretch.length)
            rows = slice(start, start + (1 if self._singly else most))
            chunk = stretch.chunk.take(rows) if stretch.chunk and start else stretch.chunk
            if self._asks:
                start += self._run_asking(chunk)
                continue
            if self._wants_symbols:
                start += self._run_as_steps(chunk)
                continue
            if self.agent._pending or (self.done == 0 and self.always) or self._singly:
                if chunk:  # a bad row is found before any is learned from
                    batches.batch_of(self.core, chunk, self.keys, ())
                    self.core.settle_symbols()
                row = list(batches.rows_of(self.core, chunk.take(slice(1)), self.keys)) if chunk else []
                batch = batches.row_by_row(
                    self.core, iter([[*self.agent._pending.values(), *self.always, *row]]), chunk
                )
            else:
                batch = self._batch(chunk, stretch.length - start)
            start += self._run_batch(batch, chunk)

    def _run_as_steps(self, chunk: Chunk | None) -> int:
        agent, first, self._wants_symbols, self._ready = self.agent, self.done, False, None
        for index, row in enumerate(batches.rows_of(self.core, chunk, self.keys) if chunk else [{}]):
            self.core.plan_to_record(self.recorder.names, self._unperceived)
            records = agent._quick_records(row, {}) if index and not self.always else None
            if not (records and self._run_slice(records, 1)[0]):
                calls = [*agent._pending.values(), *self.always, row]
                self._run_with_care(calls, partial(chunk.where, index) if chunk else str)
            self._report_to_callers(1)
            if self._finished() or agent._pending:
                break
        return self.done - first

    def _run_asking(self, chunk: Chunk | None) -> int:
        agent, first, likeliest = self.agent, self.done, self.recorder.likeliest
        assert isinstance(agent, Asker) and likeliest
        if chunk:  # a bad row is found before any is learned from
            batches.batch_of(self.core, chunk, self.keys, ())
            self.core.settle_symbols()
        for index, row in enumerate(batches.rows_of(self.core, chunk, self.keys) if chunk else [{}]):
            self.core.plan_to_record(self.recorder.names, self._unperceived)
            pending, where = agent._pending, partial(chunk.where, index) if chunk else str
            agent._pending = {**pending, **{("always", k): call for k, call in enumerate(self.always)}}
            try:
                assignment = agent._likeliest(row)
            except CycleError as error:
                raise CycleError(f"{where()}: {error}" if chunk else str(error)) from None
            finally:
                agent._pending = pending
            self._run_with_care([*pending.values(), *self.always, row], where)
            likeliest.append(assignment)
            self.recorder.approximate |= assignment.status != "exact"
            self._report_to_callers(1)
            if self._finished() or agent._pending:
                break
        return self.done - first

    def _run_with_care(self, calls: Sequence[Call], where: Callable[[], str]) -> None:
        task, before = self._begin(), self.agent.cycle
        try:
            self.core.perform(calls, task, where=where)
        finally:
            self._note_slice(self.core.machine, self.core.attempted, task, before)
        self._count(1)

    def _batch(self, chunk: Chunk | None, length: int) -> Batch:
        """Further passes over a small table reuse its input buffer, unless that takes in symbols."""
        core = self.core
        if chunk is None:
            return batches.repeated(core, self.always, length)
        if self._ready and self._ready[0] is chunk and self._ready[1] is core.program:
            return self._ready[2]
        batch = batches.batch_of(core, chunk, self.keys, self.always)
        self._ready = (
            None if any(lexicon.fresh for lexicon in core.vocabulary.values()) else (chunk, core.program, batch)
        )
        return batch

    def _run_batch(self, batch: Batch, chunk: Chunk | None) -> int:
        """Gives the cycles done, which are fewer than all if the input buffer must be written again."""
        core, machine, start, stale = self.core, self.core.machine, 0, False
        stop = batch.length if self.limit is None else min(batch.length, self.limit - self.done)
        while start < stop and not self.halted and self.agent._core.machine is machine and not stale:
            count = min(self._stride, stop - start, batch.most_at_once)
            began, waiting, first = time.perf_counter(), self.agent._pending, machine.words[header.CYCLE] + 1
            try:
                done, failed = self._run_slice(batch.records(start, start + count), count)
            finally:
                if core.mind:
                    self.agent._reflect(partial(self._percepts_of, waiting, chunk, start - first))
            start += done
            self._wants_symbols = failed and core.machine.fault == header.NO_SYMBOLS
            if failed and not (self._wants_symbols or core.adapt()):
                raise runtime.cycle_error(core.machine, core.vocabulary.now(), chunk.where(start) if chunk else "")
            if done == self._stride and not self.watch:
                room = MOST_SLICE_CELLS * done // max(machine.memory.item(header.OUTPUT + USED), 1)
                self._stride = max(
                    1, min(32 * done, room, int(done * SLICE_SECONDS / (time.perf_counter() - began + 1e-9)))
                )
            stale = self._report_to_callers(done) or self._wants_symbols
        return start

    def _report_to_callers(self, done: int) -> bool:
        stale = bool(self.watch and done and self._call_back(self.watch, self.agent))
        if self.progress:
            stale |= self._call_back(self.progress, self.done)
        if forking.under_way.locked():
            stale |= self._call_back(forking.pause, self.agent)
        return stale

    def _percepts_of(self, waiting: Pending, chunk: Chunk | None, offset: int, number: int) -> list[Call]:
        rows = (
            batches.rows_of(self.core, chunk.take(slice(offset + number, offset + number + 1)), self.keys)
            if chunk
            else ()
        )
        return [*waiting.values(), *self.always, *rows]

    def _call_back(self, callback: Callable[[Any], object], argument: object) -> bool:
        """Whether the callback used the agent in a way that the rest of the batch does not allow for."""
        agent, vocabulary = self.agent, self.core.vocabulary
        if not vocabulary:
            callback(argument)
            return bool(agent._pending)
        with vocabulary.fresh_set_aside():
            sizes = vocabulary.sizes()
            callback(argument)
            return bool(agent._pending) or vocabulary.sizes() != sizes

    def _begin(self) -> int:
        """Make the agent ready to change, and give the request for its cycles."""
        if self.agent._lent is not None:
            self.agent._call_in_loans()
        return with_mode(self.agent._task, self._mode | header.READING if self.watch else self._mode)

    def _run_slice(self, records: bytes | memoryview, count: int) -> tuple[int, bool]:
        task, machine = self._begin(), self.core.machine
        before = machine.words[header.CYCLE]
        try:
            failed = machine.enter(machine.code, machine.memory, records, task, count) == requests.FAILED
            done = self._note_slice(machine, records, task, before)
        except KeyboardInterrupt:  # it mostly arrives just as the machine returns
            self._note_slice(machine, records, task, before)
            raise
        self._count(done)
        return done, failed

    def _count(self, done: int) -> None:
        machine = self.core.machine
        self.done += done
        self.halted = bool(done and machine.words[header.HALTED])
        if done and self._mode:
            decoded = self._mode & header.DECODING != 0
            self.recorder.add(machine.program, self.core.vocabulary, machine.output(), done, decoded)
        self.recorder.approximate |= bool(machine.words[header.APPROXIMATE])

    def _note_slice(self, machine: Machine, records: bytes | memoryview, task: int, before: int) -> int:
        """Bring the agent up to its machine, and give the cycles done."""
        agent, words = self.agent, machine.words
        if done := words[header.CYCLE] - before:
            last = bytes(records[8 * words[header.LAST_CYCLE_AT] : 8 * words[header.INPUT_AT]])
            agent._last, agent._pending = LastCycle(machine, last, task), {}
            if vocabulary := agent._core.vocabulary:
                vocabulary.keep(machine.sizes())
        if agent._last and words[header.FAULT]:
            agent._last.intact = False
        return done
