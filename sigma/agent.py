"""An agent: a model's working memory and what it has learned, and the ways to drive and read them."""

from __future__ import annotations

import os
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from sigma.compiler.shape import DEFAULT_BUDGET, Shape
from sigma.errors import DataError, UnknownNameError, did_you_mean
from sigma.graph.passes import Passes
from sigma.language import parse_reading
from sigma.language.checking.chunks import write_chunk
from sigma.language.model import Model, Pattern, Table
from sigma.piecewise import Piecewise, Region
from sigma.runtime.checkpoint.snapshot import Snapshot, check_content
from sigma.runtime.core import Core
from sigma.runtime.deciding import Decider
from sigma.runtime.driving import Driver
from sigma.runtime.families import family_of
from sigma.runtime.guarding import exclusive, require, whole_number
from sigma.runtime.last_cycle import before_any_cycle
from sigma.runtime.machine import with_mode
from sigma.runtime.percepts.calls import Percepts, calls_of, divided, parsed
from sigma.runtime.questions.asking import Asker
from sigma.runtime.questions.plain import new_core
from sigma.runtime.results.beliefs import History, unknown_predicate
from sigma.text import listed
from sigma.vm import header
from sigma.vm.operators import ROUNDING

if TYPE_CHECKING:
    from sigma.explain import Explanation
    from sigma.runtime.fitting.search import Fit
    from sigma.tables import Table as DataTable

_UNTIL_HALTED = 2**62


@lru_cache(16)
def _shape(budget: int, passes: Passes | None) -> Shape:
    """To make one takes a tenth as long as to make a small agent."""
    return Shape(budget, passes=passes or Passes())


class Agent(Decider, Asker):
    """Runs a model. Without a seed it draws one, which `seed` then tells.

    Beliefs are exact wherever their tables fit in `budget` cells, and come from loopy propagation beyond that.
    `passes` switches optimisations off, or forces them on, by the names that `sigma plan` lists.
    """

    def __init__(
        self,
        model: Model,
        seed: int | None = None,
        budget: int = DEFAULT_BUDGET,
        *,
        passes: Mapping[str, bool] | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise DataError(f"an Agent takes a model from sigma.load or sigma.parse, not {type(model).__name__}")
        seed = secrets.randbits(31) if seed is None else whole_number("seed", seed, most=2**63 - 1)
        shape = _shape(whole_number("budget", budget), None if passes is None else Passes.of(passes))
        super().__init__(new_core(model, seed, shape), True)
        if model.evidence:
            self.reset()

    @property
    def seed(self) -> int:
        """The seed of all its random draws, as given or as drawn."""
        return self._core.seed

    @property
    def budget(self) -> int:
        """The table cells that exact inference may use."""
        return self._core.shape.budget

    @property
    def halted(self) -> bool:
        """Whether `Halt` is set in the real state."""
        return float(self["Halt"]) > ROUNDING and not self.depth

    @property
    def depth(self) -> int:
        """How many substates lie under the real state. While there are any, predicates read as in the deepest."""
        return self._core.mind.depth if self._core.mind else 0

    @property
    def chunks(self) -> list[str]:
        """The text of each chunk that the agent has."""
        learned = self._core.mind.learned if self._core.mind else ()
        return [write_chunk(self.model, each.chunk) for each in learned]

    @property
    def never_matched(self) -> list[str]:
        """The conditionals, as written, of which no instance has matched so far."""
        matched, memory = self._core.program.matched, self._core.machine.memory
        written = (c for c in self.model.conditionals.values() if not (c.place and c.place.is_implied))
        return [conditional.name for conditional in written if not memory[matched[conditional.name]]]

    @property
    def unchanged(self) -> list[str]:
        """The functions that can learn, but that nothing has taught so far."""
        machine, functions = self._core.machine, self._core.program.space.every_function
        learners = (functions[name] for name, function in self.model.functions.items() if function.learning)
        return [function.name for function in learners if not family_of(function).has_learned(machine, function)]

    def __repr__(self) -> str:
        return f"<Agent: seed {self.seed}, {self.cycle:,} cycles run>"

    @exclusive
    def run(
        self,
        data: Any = None,
        *,
        cycles: int | None = None,
        passes: int = 1,
        shuffle: bool = False,
        record: Sequence[str] | str = (),
        mpe: Sequence[str] | str | bool = False,
        perceive: Percepts = None,
        columns: Sequence[str] | None = None,
        missing: Sequence[str] = (),
        ignore: Collection[str] = (),
        sequence: str | None = None,
        watch: Callable[[Agent], object] | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> History:
        """Run a cycle for each row of `data`, or a number of `cycles`, stopping at Halt.

        `data` is a file, a DataFrame or a mapping of columns; `columns` names those of a file with no header, `missing`
        lists marks for "no value", and `ignore` the columns that are no percepts. Rows that agree in the column
        `sequence` are one cycle, along an open-ended type. The open percepts of `perceive` hold in every cycle.
        `mpe` names open distributions, or with True all, to be recorded from each cycle's likeliest assignment.
        `watch` is called after each cycle, and `progress` now and then with the cycles done and due.
        """
        from sigma.runtime.running import ROWS_AT_ONCE, Run, Stretch, stretches_of

        names, decoded = self._predicates(record), self._decoded(mpe)
        require("shuffle", shuffle, isinstance(shuffle, int | np.bool_), "True or False")
        for option, callback in (("watch", watch), ("progress", progress)):
            require(option, callback, callback is None or callable(callback), "a function")
        limit = None if cycles is None else whole_number("cycles", cycles)
        closed, always = divided(calls_of(perceive, {}, self.model), self._core)
        keys: dict[str, str] = {}
        if data is None:
            if limit is None and not self.model.can_halt:
                raise DataError("give run some data or a number of cycles, since this model never halts")
            due, stretches = limit, iter([Stretch(_UNTIL_HALTED if limit is None else limit)])
        else:
            table, keys = self._table(data, columns, missing, listed("ignore", ignore), sequence)
            shuffling = np.random.default_rng([self.seed, self.cycle]) if shuffle else None
            due, stretches = table.length * whole_number("passes", passes), stretches_of(table, passes, shuffling)
            due = due if limit is None else min(due, limit)
        backup = self.fork() if data is not None and (closed or (due or 0) > ROWS_AT_ONCE) else None
        if closed:
            self._store(closed)
        run = Run(self, keys, list(always.values()), names, limit, decoded)
        run.watch, run.progress = watch, (lambda done: progress(done, due)) if progress else None
        try:
            return run.perform(stretches)
        except DataError:  # a bad row, however late, leaves the agent as it was
            vars(self).update(vars(backup) if backup else {}, _lock=self._lock)
            raise
        finally:
            if self._recording:
                self._core.plan_to_record(self._recording)

    def _decoded(self, mpe: Sequence[str] | str | bool) -> list[str] | None:
        if isinstance(mpe, bool | np.bool_):
            return self._distributions() if mpe else None
        for name in (names := list(dict.fromkeys(listed("mpe", mpe)))):
            if name not in (known := self._distributions()):
                raise UnknownNameError(f"there is no open distribution {name}{did_you_mean(name, known)}")
        return names or None

    @exclusive
    def fit(
        self,
        data: Any,
        *,
        restarts: int | None = None,
        perceive: Percepts = None,
        columns: Sequence[str] | None = None,
        missing: Sequence[str] = (),
        ignore: Collection[str] = (),
        sequence: str | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> Fit:
        """Learn from a whole table until the fit stops improving. Each row counts once, however many passes it takes.

        Where something is hidden, that many random `restarts` are tried. The other options are as for `run`.
        Ctrl-C leaves the agent with the best fit so far, and any error leaves it as it was.
        """
        from sigma.runtime.fitting.search import fit

        require("progress", progress, progress is None or callable(progress), "a function")
        restarts = None if restarts is None else whole_number("restarts", restarts, most=1000)
        table, keys = self._table(data, columns, missing, listed("ignore", ignore), sequence)
        return fit(self, self.fork(), table, keys, calls_of(perceive, {}, self.model), restarts, progress)

    def _table(
        self, data: Any, columns: Sequence[str] | None, missing: Sequence[str], ignore: list[str], sequence: str | None
    ) -> tuple[DataTable, dict[str, str]]:
        """The table with a row for each cycle, and the keyword of each of its columns that is a percept."""
        from sigma.runtime.percepts.batches import keys_for
        from sigma.runtime.percepts.grouping import TO_JOIN, in_sequences
        from sigma.tables import read_table
        from sigma.tables.table import find_column

        predicates = self.model.predicates
        table = read_table(data, columns=columns, missing=missing, expected=predicates)
        if sequence is not None and (sequence := find_column(str(sequence), table.names, TO_JOIN)) not in predicates:
            ignore = [*ignore, sequence]
        keys = keys_for(table.names, predicates, ignore)
        joined = in_sequences(table, self.model, keys, sequence, bool(listed("missing", missing)))
        return joined, keys if joined is table else keys_for(joined.names, predicates, ())

    # Reading

    @exclusive
    def __getitem__(self, name: str) -> Piecewise:
        """An open predicate as it stood at the last quiescence, or a closed one as it is now."""
        core = self._core
        store, labels = core.program.stores.get(str(name)), core.vocabulary.now()
        if store is None:
            raise unknown_predicate(name, core.program.stores)
        decoder = core.decoders[name]
        if store.predicate.closed:
            return decoder.value(core.machine.export(name), labels)
        if self._last and name in self._last.program.stores:  # an added conditional may have brought a twin
            if core.program.space.is_lazy(store):  # whoever reads after one step is likely to after the next
                self._next_task = with_mode(self._task, header.READING)
            return self._last.value(name, labels)
        if name == "Cycle":
            return Piecewise.dense(name, (), np.array(float(self.cycle)), "signal")
        contents, sizes = self._saved or ({}, core.vocabulary.sizes())
        content = contents.get(name) or before_any_cycle(store, {**sizes, **core.stored_lengths()})
        return decoder.labelled(content, decoder.named_axes(core.vocabulary.at(sizes), content.lengths))

    @exclusive
    def function(self, name: str) -> Piecewise:
        """A conditional's function as it is now, with its axes in declared order."""
        core, conditionals, name = self._core, self.model.conditionals, str(name)
        if name not in conditionals:
            raise UnknownNameError(f"there is no conditional {name}{did_you_mean(name, conditionals)}")
        if (use := conditionals[name].use) is None:
            raise UnknownNameError(f"{name} has no function")
        function = core.program.space.every_function[use.function]
        return family_of(function).value_of(core.machine, function, name, use.variables, core.vocabulary.now())

    @exclusive
    def learned_tables(self) -> dict[str, Table]:
        """The functions that learn or are random, with their counts, as `Model.text` takes them."""
        machine, naming, changing = self._core.machine, self._core.vocabulary.now(), self._core.program.space.varying
        return {
            name: table for name, f in changing.items() if (table := family_of(f).learned_table(machine, f, naming))
        }

    def learned_model(self) -> Model:
        """Its model, with the functions as they are now and with its chunks, for `do` or `save`."""
        from sigma.language import parse_standalone

        text = self.model.text(self.learned_tables(), self.chunks)
        return parse_standalone(text, self.model.origin.sources.files[0].name)

    def read(self, reading: str | tuple[str, Pattern]) -> float:
        """A number, as an `Expect` reads it: `Concept(value:dog)`, `mean Weight()` or `Function Prior<dog>`."""
        ready = isinstance(reading, tuple) and len(reading) == 2 and isinstance(reading[1], Pattern)
        require("a reading", reading, ready or isinstance(reading, str), "text")
        kind, pattern = parsed(parse_reading, reading, self.model) if isinstance(reading, str) else reading
        regions = [term for term in pattern.terms if isinstance(term, Region)]
        if kind == "function":
            return self.function(pattern.predicate).read(regions)
        value = self[pattern.predicate]
        if kind == "mean":
            return float(value.within(regions).mean())
        return 1 - value.read(regions) if pattern.negated else value.read(regions)

    @exclusive
    def why(self, reading: str) -> Explanation:
        """Why a fact, operator, belief or function is as it is after the last cycle, or why it is absent."""
        from sigma.explain import explain

        return explain(self, reading, self.read)

    # Copying

    @exclusive
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint, which holds the model and all state."""
        from sigma.runtime.checkpoint.files import write_checkpoint

        write_checkpoint(self._view(), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Agent:
        """The agent that `save` wrote to a checkpoint. No code is run."""
        from sigma.runtime.checkpoint.files import read_checkpoint

        return read_checkpoint(path, cls.from_snapshot)

    @exclusive
    def fork(self) -> Agent:
        """An independent agent that is in every way the same."""
        twin, last = object.__new__(type(self)), self._last
        Driver.__init__(twin, self._core.copy(), self.learning)
        twin._pending, twin._saved, twin._recorded = dict(self._pending), self._saved, self._recorded
        twin._recording, twin._task, twin._next_task = self._recording, self._task, self._task
        if last:
            twin._last = last.moved_to(
                twin._core.machine if last.machine is self._core.machine else last.machine.copy()
            )
        return twin

    @exclusive
    def snapshot(self) -> Snapshot:
        """A copy of all its state, from which forks and checkpoints are made."""
        view = self._view()
        return replace(view, memory=view.memory.detached())

    def _view(self) -> Snapshot:
        """A snapshot that holds only until the agent changes, and so need not copy its functions."""
        core, last = self._core, self._last
        beliefs, sizes = self._saved or ({}, core.vocabulary.sizes())
        if last:
            sizes = (last.labels or core.vocabulary.now()).sizes
            beliefs = {
                name: last.content(name, sizes)
                for name, p in last.program.model.predicates.items()
                if not (p.closed or p.hidden)
            }
        shape, symbols, pending = core.program.shape, core.vocabulary.symbols(), list(self._pending.values())
        memory, thought, learned = core.capture()
        chunks = [each.chunk for each in learned]
        return Snapshot(self.model, shape, memory, symbols, self.learning, pending, beliefs, sizes, chunks, thought)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Agent:
        """The agent whose state this is."""
        agent, core = object.__new__(cls), Core.restored(snapshot)
        for name, content in snapshot.beliefs.items():
            check_content(core.program.stores[name], content, snapshot.belief_sizes)
        Driver.__init__(agent, core, snapshot.learning)
        agent._pending = dict(enumerate(snapshot.pending))
        agent._saved = (snapshot.beliefs, snapshot.belief_sizes) if snapshot.beliefs else None
        return agent

    def __reduce__(self) -> Any:
        return type(self).from_snapshot, (self.snapshot(),)


def planned_to_record(model: Model, seed: int, name: str) -> Agent:
    """A new agent, of a model with no EVIDENCE, for which `run(record=name)` needs no second plan."""
    agent = object.__new__(Agent)
    Driver.__init__(agent, Core.new(model, seed, Shape(recorded=(name,))), True)
    return agent
