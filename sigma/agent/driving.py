"""Driving an agent one cycle at a time: the paths on which a microsecond counts."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from threading import RLock
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from sigma.agent.contents import Content, Decoders
from sigma.agent.core import INTERRUPTIBLE, Call, Core
from sigma.agent.guarding import exclusive
from sigma.agent.machine import END, Machine, has_mode, record, request, with_mode
from sigma.agent.percepts import predicate_of
from sigma.agent.recall import LastCycle
from sigma.agent.results import Beliefs, unknown_predicate
from sigma.agent.tapes import NeedsCare
from sigma.agent.vocabulary import Labels
from sigma.errors import DataError
from sigma.kernels import cycle, header, tape
from sigma.language import parse_percepts
from sigma.language.model import Model, Pattern
from sigma.tables import listed

Percepts = str | Mapping[str, Any] | Sequence[Pattern] | None

_QUERY = request(cycle.QUERY, header.READING | header.WEIGHING)
_QUICK_QUERY = _QUERY | INTERRUPTIBLE
_STORE = request(cycle.STORE)
_FAILED = cycle.FAILED
_FEW_PERCEPTS = 4


class Driver:
    """The part of an Agent that takes percepts. `_task` is the request for a cycle, with its mode."""

    def __init__(self, core: Core, learning: bool) -> None:
        self._core, self._lock = core, RLock()
        self._pending: list[Call] = []
        self._last: LastCycle | None = None
        self._lent: WeakValueDictionary[int, Beliefs] | None = None
        self._saved: tuple[Mapping[str, Content], Mapping[str, int]] | None = None  # the beliefs of a loaded agent
        self._recording: tuple[str, ...] = ()
        self._recorded: tuple[NDArray[np.float64], Decoders, Labels] | None = None
        self.learning = learning

    @property
    def model(self) -> Model:
        return self._core.model

    @property
    def cycle(self) -> int:
        """The number of cycles run so far."""
        return self._core.machine.memory.item(header.CYCLE)

    @property
    def learning(self) -> bool:
        return has_mode(self._task, header.LEARNING)

    @learning.setter
    def learning(self, learning: bool) -> None:
        mode = header.RECORDING | header.WEIGHING if self._recording else 0
        self._task = self._next_task = request(cycle.CYCLES, mode | header.LEARNING if learning else mode)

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
        return Beliefs(*self._recorded)

    def _predicates(self, names: Sequence[str] | str) -> tuple[str, ...]:
        names = tuple(dict.fromkeys(listed("record", names)))
        for name in names:
            if name not in self.model.predicates:
                raise unknown_predicate(name, self.model.predicates)
        return names

    def _calls(self, percepts: Percepts, named: Mapping[str, Any]) -> list[Call]:
        patterns: Sequence[Pattern] = ()
        if isinstance(percepts, str):
            patterns = parse_percepts(percepts, self.model)
        elif hasattr(percepts, "keys"):
            named = {**percepts, **named}  # type: ignore[dict-item]
        elif isinstance(percepts, list | tuple) and all(isinstance(percept, Pattern) for percept in percepts):
            patterns = tuple(percepts)
        elif percepts is not None:
            raise DataError(f"percepts are text, a mapping or keywords, not {type(percepts).__name__}")
        return [call for call in (patterns, named) if call]

    def _tape(self, percepts: Percepts, named: Mapping[str, Any], storing: bool = False) -> bytes | None:
        """The tape for percepts that need no care, which is nearly all of them."""
        if percepts is not None:
            if named or type(percepts) is not dict:
                return None
            named = percepts
        if self._pending and not storing:
            return None
        records, tapes = b"", self._core.tapes
        try:
            if len(named) > _FEW_PERCEPTS:
                try:
                    return b"".join(map(dict.__getitem__, map(tapes.__getitem__, named), named.values())) + END
                except TypeError:  # some value cannot be a key
                    pass
            for name, value in named.items():
                try:
                    records += tapes[name][value]
                except TypeError:
                    records += tapes[name].unhashable(value)
        except NeedsCare:
            return None
        except KeyboardInterrupt:
            self._core.vocabulary.forget_fresh()
            raise
        return records + END

    def step(self, percepts: Percepts = None, /, **named: Any) -> Any:
        """Run one cycle, and give the selected operator, or None."""
        with self._lock:
            if self._lent is not None:
                self._call_in_loans()
            records, machine, task = self._tape(percepts, named), self._core.machine, self._next_task
            if records is not None:
                last = LastCycle(machine, records, task)
                try:
                    column = machine.enter(machine.code, machine.memory, records, task | INTERRUPTIBLE, 1)
                    if column != _FAILED:
                        self._last, self._next_task = last, self._task
                except KeyboardInterrupt:  # it arrives just as the machine returns
                    if machine.memory.item(header.CYCLES_DONE):
                        self._last = last
                    elif self._last:
                        self._last.intact = False
                    raise
            if records is None or column == _FAILED:
                column = self._step_with_care(self._calls(percepts, named))
            core = self._core
            if self._recording:
                self._recorded = core.machine.output(), core.record_decoders, core.vocabulary.now()
            return core.operators[column] if column in core.operators else core.operator(column)

    @exclusive
    def _step_with_care(self, calls: Sequence[Call]) -> int:
        before = self.cycle
        if self._last:
            self._last.intact = False
        try:
            column, _ = self._core.perform([*self._pending, *calls], self._next_task)
            self._note_attempt(before)
        except BaseException:  # Ctrl-C may have come once the cycle was done
            self._note_attempt(before)
            raise
        self._next_task = self._task
        return column

    def _note_attempt(self, before: int) -> None:
        core = self._core
        if self.cycle != before:
            self._last, self._pending = LastCycle(core.machine, core.attempted, self._next_task), []
        core.settle_symbols()

    def query(self, percepts: Percepts = None, /, **named: Any) -> Beliefs:
        """Solve the next cycle without deciding, learning or keeping anything."""
        with self._lock:
            records, core = self._tape(percepts, named), self._core
            if self._last:
                self._last.intact = False
            machine = core.machine
            if records is not None and machine.enter(machine.code, machine.memory, records, _QUICK_QUERY, 1) != _FAILED:
                return self._beliefs(records)
            try:
                return self._beliefs(core.perform([*self._pending, *self._calls(percepts, named)], _QUERY)[1])
            finally:
                core.vocabulary.forget_fresh()
                if core.program.shape.instances != machine.program.shape.instances:  # they would reorder later sums
                    core.take(machine)

    def _beliefs(self, records: bytes) -> Beliefs:
        core = self._core
        cells = core.machine.output()
        beliefs = Beliefs(cells, core.decoders, core.vocabulary.now())
        if cells.item(cycle.DEFERRED):
            beliefs.again = partial(self._query_thoroughly, core.machine, records)
            self._lent = self._lent or WeakValueDictionary()
            self._lent[id(beliefs)] = beliefs
        return beliefs

    @exclusive
    def _query_thoroughly(self, machine: Machine, records: bytes) -> NDArray[np.float64]:
        if self._last:
            self._last.intact = False
        machine.perform(records, with_mode(_QUERY, header.THOROUGH))
        return machine.output()

    def _call_in_loans(self) -> None:
        """Beliefs that still lean on the agent's memory must take their copies before it changes."""
        for beliefs in list(self._lent.values()) if self._lent else ():
            beliefs.complete()
        self._lent = None

    def _divide(self, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        """The percepts on closed predicates, and those on open ones, which are checked and copied for later."""
        tapes = self._core.tapes
        closed: list[Call] = []
        later: list[Call] = []
        for call in calls:
            for part, wanted in ((closed, True), (later, False)):
                if isinstance(call, Mapping):
                    chosen: Call = {
                        key: value for key, value in call.items() if tapes[key].store.predicate.closed == wanted
                    }
                else:
                    chosen = tuple(pattern for pattern in call if predicate_of(pattern, self.model).closed == wanted)
                part += [chosen] if chosen else []
        try:
            self._core.items(later)
        finally:
            self._core.vocabulary.forget_fresh()
        return closed, [copy.deepcopy(call) if isinstance(call, Mapping) else call for call in later]

    @exclusive
    def perceive(self, percepts: Percepts = None, /, **named: Any) -> None:
        """Store percepts on closed predicates now, and keep those on open ones for the next cycle."""
        closed, later = self._divide(self._calls(percepts, named))
        if closed:
            self._store(closed)
        self._pending += later

    def _store(self, calls: Sequence[Call]) -> None:
        core, labels = self._core, self._core.vocabulary.now()
        self._call_in_loans()
        records = self._tape(calls[0], {}, storing=True) if len(calls) == 1 else None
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
            self._core.machine.forget_journal()

    @exclusive
    def reset(self) -> None:
        """Put working memory back to the model's EVIDENCE. What was learned stays, and so does the count of cycles."""
        core = self._core
        self._call_in_loans()
        self._last, self._saved, self._pending = None, None, []
        records = None if core.vocabulary else core.program.shared.get("reset")
        if records is None or core.machine.perform(records, _STORE) == _FAILED:
            core.program.shared["reset"] = core.perform([self.model.evidence], _STORE, clearing=True)[1]
        core.machine.forget_journal()

    @exclusive
    def set(self, /, **parameters: float) -> None:
        """Change PARAMETERs that shape no type or initial function."""
        for name in parameters:
            if name in self.model.shaping:
                raise DataError(f"{name} shapes a type or an initial function; load the model again with {name}=")
        model, core = self.model.with_parameters(**parameters), self._core
        if self.model.live.issuperset(parameters):
            self._set_live(model, parameters)
        else:
            core.replan(model)
        core.model = model

    def _set_live(self, model: Model, names: Collection[str]) -> None:
        core = self._core
        self._call_in_loans()
        addresses = core.program.space.parameters
        records = b"".join(record(tape.SET_LASTING, addresses[name], weight=model.parameters[name]) for name in names)
        records += record(tape.SET, header.UNSOLVED, weight=1.0) + END
        core.machine.perform(records, _STORE)
        self._stored(records, core.vocabulary.now())
