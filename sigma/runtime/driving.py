"""Driving an agent one cycle at a time: the paths on which a microsecond counts."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.compiler.storage.exports import stays_in_place
from sigma.errors import DataError
from sigma.garbage import uncollected
from sigma.language import parse_percepts
from sigma.language.model import Model
from sigma.runtime.core import INTERRUPTIBLE, Core
from sigma.runtime.forking import lock_for
from sigma.runtime.guarding import exclusive, require
from sigma.runtime.last_cycle import LastCycle
from sigma.runtime.machine import END, Machine, has_mode, record, request, with_mode
from sigma.runtime.percepts.calls import (
    LONGEST_TEXT,
    MOST_TEXTS,
    Pending,
    Percepts,
    calls_of,
    divided,
    parsed,
    postpone,
    predicates_in,
)
from sigma.runtime.percepts.encoding import NeedsCare
from sigma.runtime.percepts.keywords import UNHASHABLE
from sigma.runtime.percepts.reading import Call
from sigma.runtime.results.beliefs import Beliefs, beliefs_in, unknown_predicate
from sigma.runtime.results.contents import Content
from sigma.runtime.results.decoders import Decoders
from sigma.runtime.vocabulary import Labels
from sigma.text import listed
from sigma.vm import header, input_buffer, requests
from sigma.vm.numba_support.interrupts import uninterrupted
from sigma.vm.reflection.records import Reflection
from sigma.vm.storage import relations

_QUERY = request(requests.QUERY, header.READING | header.WEIGHING)
_QUICK_QUERY = _QUERY | INTERRUPTIBLE
_STORE = request(requests.STORE)
_FAILED = requests.FAILED
_UNKNOWN = (KeyError, *UNHASHABLE)
# To test so many values for being a dict costs less than the exception that looking one up would raise.
_FEW_KEYWORDS = 6


class _Query(Struct):
    """One whose beliefs left something out. `stamp` is the machine's count of solves just after it."""

    machine: Machine
    records: bytes
    stamp: int
    output: NDArray[np.float64] | None = None


class Driver:
    """The part of an Agent that takes percepts. `_task` is the request for a cycle, with its mode."""

    def __init__(self, core: Core, learning: bool) -> None:
        self._core, self._lock = core, lock_for(self)
        self._pending: Pending = {}
        self._last: LastCycle | None = None
        self._lent: WeakValueDictionary[int, Beliefs] | None = None
        self._saved: tuple[Mapping[str, Content], Mapping[str, int]] | None = None  # the beliefs of a loaded agent
        self._recording: tuple[str, ...] = ()
        self._recorded: Beliefs | None = None
        self.learning = learning

    @property
    def model(self) -> Model:
        """The model that it runs, with any parameters set and conditionals added."""
        return self._core.model

    @property
    def cycle(self) -> int:
        """The number of cycles run so far."""
        return self._core.machine.memory.item(header.CYCLE)

    @property
    def learning(self) -> bool:
        """Whether functions learn in each cycle. It can be set."""
        return has_mode(self._task, header.LEARNING)

    @learning.setter
    def learning(self, learning: bool) -> None:
        mode = header.INTERRUPTIBLE | (header.RECORDING | header.WEIGHING if self._recording else 0)
        self._task = self._next_task = request(requests.CYCLES, mode | header.LEARNING if learning else mode)

    @property
    def recording(self) -> tuple[str, ...]:
        """The predicates whose `predictions` each step keeps."""
        return self._recording

    @recording.setter
    @exclusive
    def recording(self, names: Sequence[str] | str | None) -> None:
        self._recording, self._recorded = self._predicates(names or ()), None
        self.learning = self.learning  # which sets the mode of a cycle
        self._core.plan_to_record(self._recording)

    @property
    def predictions(self) -> Beliefs:
        """What the last step believed of each row in `recording`, apart from that row's own percept."""
        if self._recorded is None:
            raise DataError("there are no predictions; set agent.recording to some predicates, and then step")
        return self._recorded

    def _predicates(self, names: Sequence[str] | str) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(listed("record", names)))
        for name in names:
            if name not in self.model.predicates:
                raise unknown_predicate(name, self.model.predicates)
        return names

    def _quick_records(self, percepts: Percepts, named: Mapping[str, Any]) -> bytes | None:
        """The input buffer for percepts that need no care, which is nearly all of them."""
        if percepts is not None:
            if type(percepts) is not dict:
                return self._text_records(percepts) if type(percepts) is str and not named else None
            named = {**percepts, **named} if named else percepts
        known = self._core.known
        try:
            if len(named) == 1:  # the commonest case needs no list
                (key,) = named
                try:
                    return known[key][named[key]] + END
                except _UNKNOWN:
                    return self._core.encoders[key].write(named[key]) + END
            parts, may_overlap, are_few = [], False, len(named) <= _FEW_KEYWORDS
            for key, value in named.items():
                if not (are_few and type(value) is dict):
                    try:
                        parts.append(known[key][value])
                        continue
                    except _UNKNOWN:
                        pass
                encoder = self._core.encoders[key]
                parts.append(encoder.write(value))
                may_overlap |= encoder.writes_whole_rows
            if may_overlap and self._core.encoders.names_rows and self._core.encoders.overlap(named):
                return None
        except NeedsCare:
            return None
        except KeyboardInterrupt:
            self._core.vocabulary.forget_fresh()
            raise
        parts.append(END)
        return b"".join(parts)

    def _text_records(self, text: str) -> bytes | None:
        core = self._core
        if (records := core.texts.get(text)) is None:
            records = core.fixed_records(parsed(parse_percepts, text, core.model))
            if records and len(core.texts) < MOST_TEXTS and max(len(text), len(records) // 4) <= LONGEST_TEXT:
                core.texts[text] = records
        return records

    def step(self, percepts: Percepts = None, /, **named: Any) -> Any:
        """Run one cycle, and give the selected operator, or None."""
        try:
            self._lock.acquire()  # `with` would cost a tenth of a small step
            if self._lent is not None:
                self._call_in_loans()
            pending, core, column = self._pending, self._core, _FAILED
            records = None if pending else self._quick_records(percepts, named)
            try:
                if records is not None:
                    machine, task, last = core.machine, self._next_task, self._last
                    try:
                        enter = machine.enter  # called as a method, a slot takes longer to find
                        column = enter(machine.code, machine.memory, records, task, 1)
                        if column != _FAILED:
                            if last is None or last.labels is not None or last.machine is not machine:
                                self._last = last = LastCycle(machine, records, task)
                            last.records, last.task, last.intact = records, task, True
                            self._next_task = self._task
                    except KeyboardInterrupt:  # it arrives just as the machine returns
                        if machine.words[header.CYCLES_DONE]:
                            self._last = LastCycle(machine, records, task)
                        elif last:
                            last.intact = False
                        raise
                if column == _FAILED:
                    column = self._step_with_care(calls_of(percepts, named, core.model))
                if self._recording:
                    self._recorded = beliefs_in(
                        core.machine.brief_output(), core.record_decoders, core.vocabulary.now()
                    )
            finally:
                if core.mind:
                    self._reflect_on(pending, percepts, named)
            try:
                return core.operators[column]
            except KeyError:
                return core.operator(column)
        finally:
            try:  # noqa: SIM105
                self._lock.release()
            except RuntimeError:  # Ctrl-C came while it waited for another thread
                pass

    def _reflect_on(self, pending: Pending, percepts: Percepts, named: Mapping[str, Any]) -> None:
        """This is apart from `step`, where a closure would cost every call a cell for each of its variables."""
        self._reflect(lambda _: [*pending.values(), *calls_of(percepts, named, self.model)])

    def _reflect(self, percepts_of: Callable[[int], Sequence[Call]]) -> None:
        """Follow up the cycles that a reflective agent has run. `percepts_of` gives those of one, by its number."""
        core, mind = self._core, self._core.mind
        assert mind
        if mind.depth and mind.held_at != (held_at := mind.stack[Reflection.HELD_AT]):
            mind.held = [copy.deepcopy(call) if isinstance(call, dict) else call for call in percepts_of(held_at)]
            mind.held_at = held_at
        if mind.has_lesson:
            with uninterrupted():
                for records in mind.learn(core.model):
                    self._stored(records, core.vocabulary.now())

    def _end_substates(self) -> None:
        if (mind := self._core.mind) and mind.depth:
            self._call_in_loans()
            self._stored(mind.stack.call(mind.stack.reflector.abandon), self._core.vocabulary.now())

    @exclusive
    def _step_with_care(self, calls: Sequence[Call]) -> int:
        before = self.cycle
        if self._last:
            self._last.intact = False
        try:
            column, _ = self._core.perform([*self._pending.values(), *calls], self._next_task)
            self._note_attempt(before)
        except BaseException:  # Ctrl-C may have come once the cycle was done
            self._note_attempt(before)
            raise
        self._next_task = self._task
        return column

    def _note_attempt(self, before: int) -> None:
        core = self._core
        if self.cycle != before:
            self._last, self._pending = LastCycle(core.machine, core.attempted, self._next_task), {}
        core.settle_symbols()

    def query(self, percepts: Percepts = None, /, **named: Any) -> Beliefs:
        """Solve the next cycle without deciding, learning or keeping anything."""
        with self._lock:
            records, core = None if self._pending else self._quick_records(percepts, named), self._core
            if self._last:
                self._last.intact = False
            machine = core.machine
            if records is None or machine.enter(machine.code, machine.memory, records, _QUICK_QUERY, 1) == _FAILED:
                return self._query_with([*self._pending.values(), *calls_of(percepts, named, core.model)])
            return self._beliefs(records)

    def _query_with(self, calls: Sequence[Call], **options: Any) -> Beliefs:
        core = self._core
        try:
            return self._beliefs(core.perform(calls, _QUERY, **options)[1])
        finally:
            core.vocabulary.forget_fresh()

    def _beliefs(self, records: bytes) -> Beliefs:
        core = self._core
        cells = core.machine.output()
        beliefs = beliefs_in(cells, core.decoders, core.vocabulary.now())
        if cells.item(requests.DEFERRED):
            beliefs.lend(partial(self._export_late, _Query(core.machine, records, core.machine.words[header.STAMP])))
            self._lent = self._lent or WeakValueDictionary()
            self._lent[id(beliefs)] = beliefs
        return beliefs

    @exclusive
    def _export_late(self, query: _Query, name: str) -> NDArray[np.float64]:
        """Read a predicate where its query left it, or else solve that again and copy everything."""
        machine, decoders = query.machine, Decoders.of(query.machine.program)
        if query.output is None:
            if machine.words[header.STAMP] == query.stamp and stays_in_place(decoders.stores[name]):
                return decoders[name].in_place(machine)
            if self._last:
                self._last.intact = False
            machine.perform(query.records, with_mode(_QUERY, header.THOROUGH))
            query.output = machine.output()
        return decoders.find(name, query.output)

    def _call_in_loans(self) -> None:
        """Beliefs that still lean on the agent's memory must take their copies before it changes."""
        for beliefs in list(self._lent.values()) if self._lent else ():
            beliefs.complete()
        self._lent = None

    @exclusive
    def perceive(self, percepts: Percepts = None, /, **named: Any) -> None:
        """Store percepts on closed predicates now, and keep those on open ones for the next cycle."""
        closed, later = divided(calls_of(percepts, named, self.model), self._core)
        if closed:
            self._keep_time_of_uses(closed)
            self._store(closed)
        postpone(self._pending, later)

    def _keep_time_of_uses(self, calls: Sequence[Call]) -> None:
        """A memory is used in the next cycle, so a history that is given in several calls would come to one use."""
        core = self._core
        for store in core.program.memories:
            are_waiting = core.machine.words[store.perceived.address + relations.LIVE]
            if are_waiting and "Time" in predicates_in(calls, core.model):
                raise DataError(
                    f"Time cannot be set, since memories of {store.name} wait to be used in the next cycle;"
                    f" give each time with its memories in a cycle of its own, as in step(Time=5, {store.name}=...)"
                )

    def _store(self, calls: Sequence[Call]) -> None:
        core, labels = self._core, self._core.vocabulary.now()
        self._call_in_loans()
        self._end_substates()
        records = self._quick_records(calls[0], {}) if len(calls) == 1 else None
        try:
            if records is None or core.machine.perform(records, _STORE) == _FAILED:
                records = core.perform(calls, _STORE)[1]
            self._stored(records, labels)
        finally:
            core.settle_symbols()

    def _stored(self, records: bytes, labels: Labels) -> None:
        if self._last:
            self._last.note_stored(self._core.machine, records, labels)
        if not self._last or self._last.machine is not self._core.machine:
            self._core.machine.forget_undo_log()

    @exclusive
    def reset(self) -> None:
        """Put working memory back to the model's EVIDENCE. What was learned stays, and so does the count of cycles."""
        core = self._core
        self._call_in_loans()
        self._end_substates()
        self._last, self._saved, self._pending = None, None, {}
        records = None if core.vocabulary else core.program.shared.get("reset")
        if records is None or core.machine.perform(records, _STORE) == _FAILED:
            evidence, predicates = self.model.evidence, self.model.predicates
            with uncollected():
                records = core.perform([evidence], _STORE, clearing=True)[1]
            # The input buffer for a lasting predicate can depend on what this agent has stored in it.
            if not any(predicates[pattern.predicate].lasting for pattern in evidence):
                core.program.shared["reset"] = records
        core.machine.forget_undo_log()

    @exclusive
    def set(self, /, **parameters: float) -> None:
        """Change PARAMETERs that shape no type or initial function."""
        for name in parameters:
            if name in self.model.shaping:
                raise DataError(f"{name} shapes a type or an initial function; load the model again with {name}=")
        model, core = self.model.with_parameters(**parameters), self._core
        self._end_substates()
        if self.model.live.issuperset(parameters) and not (core.mind and core.mind.rests_on(parameters)):
            self._set_live(model, parameters)
        else:
            core.replan(model)
        core.model, core.texts = model, {}

    @exclusive
    def add(self, conditionals: str) -> None:
        """Add conditionals, given as text, from the next cycle on. Memory and what was learned stay as they are."""
        require("conditionals", conditionals, isinstance(conditionals, str), "text")
        self._call_in_loans()
        self._end_substates()
        if records := self._core.add(conditionals):
            self._stored(records, self._core.vocabulary.now())

    def _set_live(self, model: Model, names: Collection[str]) -> None:
        core = self._core
        self._call_in_loans()
        addresses = core.program.parameters
        records = b"".join(
            record(input_buffer.SET_LASTING, addresses[name], weight=model.parameters[name]) for name in names
        )
        records += record(input_buffer.SET, header.UNSOLVED, weight=1.0) + END
        core.machine.perform(records, _STORE)
        self._stored(records, core.vocabulary.now())
