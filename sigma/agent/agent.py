"""An agent: a model's working memory and what it has learned, and the ways to drive and read them."""

from __future__ import annotations

import copy
import os
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from operator import getitem
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from sigma.agent import learned
from sigma.agent.batches import keys_for
from sigma.agent.contents import Content, row_key
from sigma.agent.core import Call, Core
from sigma.agent.machine import END, Machine, record, request
from sigma.agent.recall import LastCycle, nothing_said
from sigma.agent.results import Beliefs, History, unknown_predicate
from sigma.agent.running import ROWS_AT_ONCE, Run, Stretch, stretches_of
from sigma.agent.snapshot import Memory, capture, check_content
from sigma.agent.tapes import NeedsCare
from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.graph.operators import SELECTED
from sigma.kernels import cycle, header, tape
from sigma.language import parse_percepts, parse_reading
from sigma.language.model import Model, Pattern, Table
from sigma.piecewise import Piecewise, Region, label_of
from sigma.plan.shape import DEFAULT_BUDGET, Shape
from sigma.plan.stores import ClosedRows, OpenRows
from sigma.tables import Table as DataTable
from sigma.tables import read_table

if TYPE_CHECKING:
    from sigma.agent.explaining import Explanation

Percepts = str | Mapping[str, Any] | Sequence[Pattern] | None

_QUERY = request(cycle.QUERY, header.READING | header.WEIGHING)
_STORE = request(cycle.STORE)
_FAILED = cycle.FAILED
_FEW_PERCEPTS = 4
_UNTIL_HALTED = 2**62


@dataclass(frozen=True)
class Snapshot:
    """All of an agent, as plain data. `beliefs` has the open predicates, over types of the sizes in `belief_sizes`."""

    model: Model
    shape: Shape
    memory: Memory
    symbols: Mapping[str, Sequence[str]]
    learning: bool
    pending: Sequence[Call]
    beliefs: Mapping[str, Content]
    belief_sizes: Mapping[str, int]


def _whole_number(name: str, value: object, least: int = 0, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise DataError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


class Agent:
    """Runs a model. Without a seed it draws one, which `seed` then tells.

    Beliefs are exact wherever their tables fit in `budget` cells, and come from loopy propagation beyond that.
    """

    def __init__(self, model: Model, seed: int | None = None, budget: int = DEFAULT_BUDGET) -> None:
        if not isinstance(model, Model):
            raise DataError(f"an Agent takes a model from sigma.load or sigma.parse, not {type(model).__name__}")
        seed = secrets.randbits(31) if seed is None else _whole_number("seed", seed, most=2**63 - 1)
        self._begin(Core.new(model, seed, _whole_number("budget", budget)), True)
        if model.evidence:
            self.reset()

    def _begin(self, core: Core, learning: bool) -> None:
        self._core = core
        self._pending: list[Call] = []
        self._last: LastCycle | None = None
        self._lent: WeakValueDictionary[int, Beliefs] | None = None
        self._saved: tuple[Mapping[str, Content], Mapping[str, int]] | None = None  # the beliefs of a loaded agent
        self._operators: dict[tuple[object, int], Any] = {}
        self.learning = learning

    @property
    def model(self) -> Model:
        return self._core.model

    @property
    def seed(self) -> int:
        return self._core.machine.memory.item(header.SEED)

    @property
    def budget(self) -> int:
        return self._core.program.shape.budget

    @property
    def cycle(self) -> int:
        """The number of cycles run so far."""
        return self._core.machine.memory.item(header.CYCLE)

    @property
    def learning(self) -> bool:
        return bool(self._task // cycle.TASKS & header.LEARNING)

    @learning.setter
    def learning(self, learning: bool) -> None:
        self._task = self._next_task = request(cycle.CYCLES, header.LEARNING if learning else 0)

    @property
    def halted(self) -> bool:
        return float(self["Halt"]) > 0

    @property
    def never_matched(self) -> list[str]:
        """The conditionals of which no instance has matched so far."""
        matched, memory = self._core.program.space.matched, self._core.machine.memory
        return [name for name in self.model.conditionals if not memory[matched[name]]]

    def __repr__(self) -> str:
        return f"<Agent: seed {self.seed}, {self.cycle:,} cycles run>"

    # Driving

    def _calls(self, percepts: Percepts, named: Mapping[str, Any]) -> list[Call]:
        if isinstance(percepts, str):
            percepts = parse_percepts(percepts, self.model)
        elif hasattr(percepts, "keys"):
            percepts, named = None, {**percepts, **named}  # type: ignore[dict-item]
        elif not (
            percepts is None or (isinstance(percepts, Sequence) and all(isinstance(p, Pattern) for p in percepts))
        ):
            raise DataError(f"percepts are text, a mapping or keywords, not {type(percepts).__name__}")
        return [call for call in (percepts, named) if call]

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
                    return b"".join(map(getitem, map(tapes.__getitem__, named), named.values())) + END
                except TypeError:  # some value cannot be a key
                    pass
            for name, value in named.items():
                try:
                    records += tapes[name][value]
                except TypeError:
                    records += tapes[name].unhashable(value)
        except NeedsCare:
            return None
        return records + END

    def step(self, percepts: Percepts = None, /, **named: Any) -> Any:
        """Run one cycle, and give the selected operator, or None."""
        if self._lent is not None:
            self._call_in_loans()
        records, machine, task = self._tape(percepts, named), self._core.machine, self._next_task
        if records is not None:
            last = LastCycle(machine, records, task)
            try:
                column = machine.enter(machine.code, machine.memory, records, task, 1)
                if column != _FAILED:
                    self._last, self._next_task = last, self._task
            except KeyboardInterrupt:  # it arrives just as the machine returns
                self._last = last if machine.memory.item(header.CYCLES_DONE) else self._last
                raise
        if records is None or column == _FAILED:
            column = self._step_with_care(self._calls(percepts, named))
        if column == cycle.NO_OPERATOR:
            return None
        return self._operators.get((machine, column)) or self._operator(column)

    def _step_with_care(self, calls: Sequence[Call]) -> int:
        core = self._core
        if self._last:
            self._last.intact = False
        try:
            column, records = core.perform([*self._pending, *calls], self._next_task)
            self._last, self._pending = LastCycle(core.machine, records, self._next_task), []
        finally:
            core.settle_symbols()
        self._next_task = self._task
        return column

    def _operator(self, column: int) -> Any:
        core = self._core
        store = core.program.stores[SELECTED]
        assert isinstance(store, ClosedRows)
        if store.reals or store.rows.size > 1:
            return self[SELECTED].best()
        naming, positions = core.vocabulary.now(), sorted(store.columns.positions)
        labels = [
            label_of(naming(store.domains[p]), index)
            for p, index in zip(positions, row_key(store.columns, column), strict=True)
        ]  # type: ignore[arg-type]
        operator = labels[0] if len(labels) == 1 else tuple(labels)
        if not store.growing:
            self._operators[core.machine, column] = operator
        return operator

    def query(self, percepts: Percepts = None, /, **named: Any) -> Beliefs:
        """Solve the next cycle without deciding, learning or keeping anything."""
        records, core = self._tape(percepts, named), self._core
        if self._last:
            self._last.intact = False
        machine = core.machine
        if records is not None and machine.enter(machine.code, machine.memory, records, _QUERY, 1) != _FAILED:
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

    def _query_thoroughly(self, machine: Machine, records: bytes) -> NDArray[np.float64]:
        if self._last:
            self._last.intact = False
        machine.perform(records, _QUERY | cycle.TASKS * header.THOROUGH)
        return machine.output()

    def _call_in_loans(self) -> None:
        """Beliefs that still lean on the agent's memory must take their copies before it changes."""
        for beliefs in list(self._lent.values()) if self._lent else ():
            beliefs.complete()
        self._lent = None

    def _divide(self, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        """The percepts on closed predicates, and those on open ones, which are checked and copied for later."""
        predicates, tapes = self.model.predicates, self._core.tapes
        closed: list[Call] = []
        later: list[Call] = []
        for call in calls:
            for part, wanted in ((closed, True), (later, False)):
                if isinstance(call, Mapping):
                    chosen: Call = {
                        key: value for key, value in call.items() if tapes[key].store.predicate.closed == wanted
                    }
                else:
                    chosen = tuple(pattern for pattern in call if predicates[pattern.predicate].closed == wanted)
                part += [chosen] if chosen else []
        try:
            self._core.items(later)
        finally:
            self._core.vocabulary.forget_fresh()
        return closed, [copy.deepcopy(call) if isinstance(call, Mapping) else call for call in later]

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

    def _stored(self, records: bytes, labels: Any) -> None:
        if self._last:
            self._last.note_stored(self._core.machine, records, labels)
        if not self._last or self._last.machine is not self._core.machine:
            self._core.machine.forget_journal()

    def reset(self) -> None:
        """Put working memory back to the model's EVIDENCE. What was learned stays, and so does the count of cycles."""
        core = self._core
        self._call_in_loans()
        self._last, self._saved, self._pending = None, None, []
        records = None if core.vocabulary else core.program.shared.get("reset")
        if records is None or core.machine.perform(records, _STORE) == _FAILED:
            core.program.shared["reset"] = core.perform([self.model.evidence], _STORE, clearing=True)[1]
        core.machine.forget_journal()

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

    def run(
        self,
        data: Any = None,
        *,
        cycles: int | None = None,
        passes: int = 1,
        shuffle: bool = False,
        record: Sequence[str] | str = (),
        perceive: Percepts = None,
        columns: Sequence[str] | None = None,
        missing: Sequence[str] = (),
        ignore: Collection[str] = (),
        watch: Callable[[Agent], object] | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> History:
        """Run a cycle for each row of `data`, or a number of `cycles`, stopping at Halt.

        `data` is a file, a DataFrame or a mapping of columns; `columns` names those of a file with no header, `missing`
        lists marks for "no value", and `ignore` the columns that are no percepts. The open percepts of `perceive` hold
        in every cycle. `watch` is called after each cycle, and `progress` now and then with the cycles done and due.
        """
        names = list(dict.fromkeys([record] if isinstance(record, str) else record))
        for name in names:
            if name not in self.model.predicates:
                raise unknown_predicate(name, self.model.predicates)
        limit = None if cycles is None else _whole_number("cycles", cycles)
        closed, always = self._divide(self._calls(perceive, {}))
        keys: dict[str, str] = {}
        if data is None:
            if limit is None and not self._core.program.space.writers["Halt"]:
                raise DataError("give run some data or a number of cycles, since this model never halts")
            due, stretches = limit, iter([Stretch(_UNTIL_HALTED if limit is None else limit)])
        else:
            keys, due, stretches = self._table(data, _whole_number("passes", passes), shuffle, columns, missing, ignore)
            due = due if limit is None else min(due, limit)
        backup = self.fork() if data is not None and (closed or (due or 0) > ROWS_AT_ONCE) else None
        if closed:
            self._store(closed)
        run = Run(self, keys, always, names, limit)
        run.watch, run.progress = watch, (lambda done: progress(done, due)) if progress else None
        try:
            return run.perform(stretches)
        except DataError:  # a bad row, however late, leaves the agent as it was
            vars(self).update(vars(backup) if backup else {})
            raise

    def _table(
        self,
        data: Any,
        passes: int,
        shuffle: bool,
        columns: Sequence[str] | None,
        missing: Sequence[str],
        ignore: Collection[str],
    ) -> tuple[dict[str, str], int, Iterator[Stretch]]:
        predicates = self.model.predicates
        table = (
            data
            if isinstance(data, DataTable)
            else read_table(data, columns=columns, missing=missing, expected=predicates)
        )
        keys = keys_for(table.names, predicates, [ignore] if isinstance(ignore, str) else ignore)
        shuffling = np.random.default_rng([self.seed, self.cycle]) if shuffle else None
        return keys, table.length * passes, stretches_of(table, passes, shuffling)

    # Reading

    def __getitem__(self, name: str) -> Piecewise:
        """An open predicate as it stood at the last quiescence, or a closed one as it is now."""
        core = self._core
        store, labels = core.program.stores.get(name), core.vocabulary.now()
        if store is None:
            raise unknown_predicate(name, core.program.stores)
        decoder = core.decoders[name]
        if store.predicate.closed:
            return decoder.value(core.machine.read(core.program.planner.exports[name]), labels)
        if self._last:
            if isinstance(store, OpenRows):  # whoever reads after one step is likely to after the next
                self._next_task = self._task | cycle.TASKS * header.READING
            return self._last.value(name, labels)
        if name == "Cycle":
            return Piecewise.dense(name, (), np.array(float(self.cycle)), "signal")
        contents, sizes = self._saved or ({}, core.vocabulary.sizes())
        content = contents.get(name) or nothing_said(store, sizes)
        return decoder.labelled(content, decoder.named_axes(core.vocabulary.at(sizes)))

    def function(self, name: str) -> Piecewise:
        """A conditional's function as it is now, with its axes in declared order."""
        uses = {other: conditional.use for other, conditional in self.model.conditionals.items() if conditional.use}
        if name not in uses:
            known = name in self.model.conditionals
            raise UnknownNameError(
                f"{name} has no function" if known else f"there is no conditional {name}{did_you_mean(name, uses)}"
            )
        core, use = self._core, uses[name]
        return learned.value_of(
            core.machine, core.program.functions[use.function], name, use.variables, core.vocabulary.now()
        )

    def learned_tables(self) -> dict[str, Table]:
        """The functions that learn or are random, as `Model.text` takes them."""
        core = self._core
        changing = {name: f for name, f in core.program.functions.items() if f.rule or f.function.random}
        return {
            name: learned.table_of(core.machine, function, core.vocabulary.now()) for name, function in changing.items()
        }

    def read(self, reading: str | tuple[str, Pattern]) -> float:
        """A number, as an `Expect` reads it: `Concept(value:dog)`, `mean Weight()` or `Function Prior<dog>`."""
        kind, pattern = parse_reading(reading, self.model) if isinstance(reading, str) else reading
        regions = [term for term in pattern.terms if isinstance(term, Region)]
        if kind == "function":
            return self.function(pattern.predicate).read(regions)
        value = self[pattern.predicate]
        if kind == "mean":
            return float(value.within(regions).mean())
        return 1 - value.read(regions) if pattern.negated else value.read(regions)

    def why(self, reading: str) -> Explanation:
        """Why a fact, operator, belief or function is as it is after the last cycle, or why it is absent."""
        from sigma.agent.explaining import explain

        return explain(self, reading)

    # Copying

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, which holds the model and all state."""
        from sigma.agent.checkpoints import write_checkpoint

        write_checkpoint(self.snapshot(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Agent:
        from sigma.agent.checkpoints import read_checkpoint

        return read_checkpoint(path, cls.from_snapshot)

    def fork(self) -> Agent:
        """An independent agent that is in every way the same."""
        twin, last = object.__new__(type(self)), self._last
        twin._begin(self._core.copy(), self.learning)
        twin._pending, twin._saved = list(self._pending), self._saved
        if last:
            twin._last = last.moved_to(
                twin._core.machine if last.machine is self._core.machine else last.machine.copy()
            )
        return twin

    def snapshot(self) -> Snapshot:
        core, last = self._core, self._last
        beliefs, sizes = self._saved or ({}, core.vocabulary.sizes())
        if last:
            sizes = (last.labels or core.vocabulary.now()).sizes
            beliefs = {name: last.content(name, sizes) for name, p in self.model.predicates.items() if not p.closed}
        shape, symbols = core.program.shape, core.vocabulary.symbols()
        return Snapshot(
            self.model, shape, capture(core.machine), symbols, self.learning, list(self._pending), beliefs, sizes
        )

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Agent:
        agent, core = (
            object.__new__(cls),
            Core.restored(snapshot.model, snapshot.shape, snapshot.memory, snapshot.symbols),
        )
        for name, content in snapshot.beliefs.items():
            check_content(core.program.stores[name], content, snapshot.belief_sizes)
        agent._begin(core, snapshot.learning)
        agent._pending, agent._saved = list(snapshot.pending), (snapshot.beliefs, snapshot.belief_sizes)
        return agent

    def __reduce__(self) -> Any:
        return type(self).from_snapshot, (self.snapshot(),)
