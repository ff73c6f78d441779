"""An agent's machine, the plan that it runs, and the upkeep of both."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from msgspec.structs import asdict, replace

from sigma import compiler, runtime
from sigma.compiler.program import Program, program_for
from sigma.compiler.shape import DEFAULT_BUDGET, Shape
from sigma.compiler.storage.stores import FactStore, RowStore, Store
from sigma.errors import DataError, LimitError
from sigma.graph.operators import SELECTED
from sigma.graph.passes import Passes
from sigma.language.extending import checked_with, extended, plain_rules
from sigma.language.model import Model, Pattern
from sigma.piecewise import UNMET, grows, label_of
from sigma.runtime import reflection, results
from sigma.runtime.checkpoint.snapshot import Learned, Memory, Snapshot, Thought, capture, content_of, holds_in, restore
from sigma.runtime.fresh import make_symbols
from sigma.runtime.machine import END, Machine, record, request, with_mode
from sigma.runtime.percepts import reading
from sigma.runtime.percepts.encoders import Encoders
from sigma.runtime.percepts.encoding import NeedsLength, NeedsNodes, NeedsRoom, as_no_use, encode, takes_listings
from sigma.runtime.percepts.keywords import FEW_CELLS, histogram_types
from sigma.runtime.percepts.overlaps import in_order
from sigma.runtime.percepts.painting import RealRow
from sigma.runtime.percepts.reading import Call, Item
from sigma.runtime.results.contents import row_key
from sigma.runtime.results.decoders import Decoders
from sigma.runtime.room import MARGINS, Needs, room_for_lengths, room_for_symbols
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm import header, input_buffer, requests
from sigma.vm.numba_support.interrupts import uninterrupted

INTERRUPTIBLE = with_mode(0, header.INTERRUPTIBLE)
_THINK = request(requests.CYCLES, header.REPEATING | header.INTERRUPTIBLE)
MAX_NODES = 2**18
MOST_HISTOGRAM_CUTS = 256


class Core:
    def __init__(self, model: Model, machine: Machine, vocabulary: Vocabulary) -> None:
        self.model, self.vocabulary = model, vocabulary
        self.mind: reflection.Mind | None = None
        self.attempted = END  # the input buffer last given to `perform`
        self._needs = Needs()
        self.take(machine)

    def take(self, machine: Machine) -> None:
        self.machine, self.program = machine, machine.program
        self.encoders, self.decoders = Encoders.of(self.program, self.vocabulary), Decoders.of(self.program)
        self.known = self.encoders.known
        self.record_decoders = Decoders.of_records(self.program) if self.program.shape.recorded else self.decoders
        self.operators: dict[int, Any] = {requests.NO_OPERATOR: None}
        self.texts: dict[str, bytes] = {}  # the fixed input buffers of percepts that were given as text

    @staticmethod
    def new(model: Model, seed: int, shape: Shape) -> Core:
        with _within_memory():
            program = program_for(model, shape)
            machine = Machine(program)
        machine.memory[header.SEED] = seed
        _initialise(machine, program.functions)
        core = Core(model, machine, Vocabulary.of(model))
        if model.reflection:
            core.reflect(map(Learned, model.chunks))
        return core

    @staticmethod
    def restored(snapshot: Snapshot) -> Core:
        model = snapshot.model
        core = Core(model, _restore(model, snapshot.shape, snapshot.memory), Vocabulary.of(model, snapshot.symbols))
        core.reflect(map(Learned, snapshot.chunks), snapshot.thought)
        return core

    @property
    def seed(self) -> int:
        return self.machine.memory.item(header.SEED)

    @property
    def shape(self) -> Shape:
        return self.program.shape

    def copy(self) -> Core:
        core = Core(self.model, self.machine.copy(), self.vocabulary.copy())
        core.mind = self.mind and self.mind.copy(core.machine)
        return core

    def capture(self) -> tuple[Memory, Thought | None, Sequence[Learned]]:
        return self.mind.capture() if self.mind else (capture(self.machine), None, ())

    def reflect(self, learned: Iterable[Learned], thought: Thought | None = None) -> None:
        """Give a new machine its chunks, and have it think a saved thought again."""
        self.mind = reflection.Mind(self.machine, list(learned)) if self.model.reflection else None
        if not (self.mind and thought):
            return
        (percepts,) = self.prepare([self.items(thought.percepts)], learning=False)
        self.mind.begin(thought, percepts + END)
        last = self.machine.words[header.CYCLE] + thought.cycles
        while self.mind.depth and (left := last - self.machine.words[header.CYCLE]):
            machine = self.machine
            if machine.enter(machine.code, machine.memory, END, _THINK, left) == requests.FAILED and not self.adapt():
                raise runtime.cycle_error(self.machine, self.vocabulary.now())
            self.mind.learn(self.model)
        self.machine.forget_undo_log()

    @property
    def real(self) -> Machine:
        """Percepts that change what is stored end any substates, and so meet the memory of the real state."""
        return self.mind.stack.real() if self.mind else self.machine

    def operator(self, column: int) -> Any:
        """The label of a column of Selected."""
        store, naming = self.program.stores[SELECTED], self.vocabulary.now()
        assert isinstance(store, RowStore)
        if store.reals or store.rows.size > 1:
            return self.decoders[SELECTED].value(self.machine.export(SELECTED), naming).best()
        axes = self.decoders[SELECTED].named_axes(naming)
        indices = zip(sorted(store.columns.positions), row_key(store.columns, column), strict=True)
        labels = tuple(label_of(axes[position].discrete, index) for position, index in indices)
        operator = labels[0] if len(labels) == 1 else labels
        if UNMET not in labels:
            self.operators[column] = operator
        return operator

    # Plans

    def plan_to_record(self, names: Sequence[str], unperceived: Sequence[str] = ()) -> None:
        shape, wanted = self.program.shape, (tuple(sorted(names)), tuple(sorted(unperceived)))
        if wanted != (shape.recorded, shape.unperceived):
            self.forget_needs()
            self.replan(recorded=wanted[0], unperceived=wanted[1])

    def replan(self, model: Model | None = None, forgetting: bool = False, **changes: Any) -> None:
        """Chunks go if the model's parameters are not those that they used, or all do if it is `forgetting`."""
        shape, model = replace(self.program.shape, **changes), model or self.model
        memory, thought, learned = self.capture()
        self.take(self._planned(model, shape, memory))
        self.model = model
        self.reflect(() if forgetting else filter(partial(holds_in, model), learned), thought)

    def _planned(self, model: Model, shape: Shape, memory: Memory) -> Machine:
        """With less and less spare room, if that is what passes a limit."""
        for margin in MARGINS:
            with suppress(LimitError):
                return _restore(model, shape, memory)
            shape = self._needs.shape(shape, model, memory, self.vocabulary, margin)
        return _restore(model, shape, memory)

    def forget_needs(self) -> None:
        """A call begins, or a run has gone on. A fit must come to one plan for all its rows."""
        if not self.program.shape.fitting:
            self._needs = Needs()

    def add(self, text: str) -> bytes | None:
        """Take in more conditionals. Gives the input buffer that linked them, unless the model was planned again."""
        machine = self.machine
        if plain := plain_rules(self.model, text):
            model = extended(self.model, text, *plain)
            if extension := compiler.extension_of(self.program, model, plain[0], machine.words[header.HEAP_TOP]):
                with uninterrupted():
                    machine.load(extension)
                    self.model, self.program = model, extension.program
                    machine.perform(records := record(input_buffer.CALL, extension.link) + END, request(requests.STORE))
                return records
        passes = Passes.of({"dispatch": True} | dict(self.program.shape.passes.settings))
        model = checked_with(self.model, text)
        new = model.functions.keys() - self.model.functions.keys()
        for name in new:
            grown = [
                d.name
                for d in model.functions[name].table.domains
                if grows(d) and self.vocabulary[d.name].size > d.size
            ]
            if grown and model.functions[name].random:
                raise DataError(f"the random function of {name} cannot be added, since {grown[0]} has grown")
        self.forget_needs()
        self.replan(model, forgetting=True, passes=passes)
        _initialise(self.machine, new & self.program.functions.keys())
        return None

    def adapt(self) -> bool:
        """Give the machine what the task that failed lacked, if it failed for want of room."""
        machine = self.machine
        if machine.fault == header.NO_NODES:
            self._add_nodes()
        elif machine.fault == header.NO_CUT:
            self._cut_for_example(machine.memory.item(header.FAULT_DETAIL))
        elif machine.fault == header.NO_LENGTH:
            lengths = self.program.extents.lengths
            self.lengthen({name: machine.memory.item(length.written + 1) for name, length in lengths.items()})
        elif self.program.is_extended and machine.fault not in (header.NO_ROOM, header.INTERRUPTED):
            self.replan()  # so that the error can name all that is involved
        # If Ctrl-C has raised nothing by now, its handler wants the program to go on.
        return machine is not self.machine or machine.fault == header.INTERRUPTED or self._make_heap()

    def _make_heap(self) -> bool:
        try:
            return self.machine.make_room()
        except LimitError:
            tight = self._needs.shape(self.shape, self.model, self.capture()[0], self.vocabulary, MARGINS[-1])
            if tight == self.shape:
                raise
        self.replan(**asdict(tight))
        return True

    def _add_nodes(self) -> None:
        self._needs.nodes = _more_nodes(self.program)
        self.replan(nodes=self._needs.nodes)

    def make_room_for_symbols(self) -> None:
        self.give_room(room_for_symbols(self.program, self.vocabulary))

    def lengthen(self, lengths: Mapping[str, int]) -> None:
        self._needs.note(lengths)
        self.give_room(room_for_lengths(self.program, lengths))

    def give_room(self, capacities: dict[str, int]) -> None:
        if capacities:
            self.replan(capacities=tuple(sorted((dict(self.program.shape.capacities) | capacities).items())))

    def _cut_for_example(self, wanted: int) -> None:
        cuts, place = dict(self.program.shape.learned_cuts), self.machine.reals.item(wanted)
        for name, function in self.program.functions.items():
            for position in (p for p, examples in function.examples.items() if examples.wanted == wanted):
                cuts[name, position] = function.examples[position].learned_with(place)
        self.replan(learned_cuts=tuple(sorted(cuts.items())))

    def _cut_histograms(self, items: Mapping[str, Sequence[Item]]) -> None:
        cuts = {name: set(dict(self.program.shape.cuts).get(name, ())) for name in histogram_types(self.program)}
        for name, its in items.items():
            for position, domain in enumerate(self.program.stores[name].domains):
                if domain.name in cuts:
                    ends = {
                        end for item in its if not item.missing for span in item.place[position].spans for end in span
                    }
                    cuts[domain.name] |= ends if len(cuts[domain.name] | ends) <= MOST_HISTOGRAM_CUTS else set()
        wanted = tuple((name, tuple(sorted(ends))) for name, ends in sorted(cuts.items()) if ends)
        if wanted != self.program.shape.cuts:
            self.replan(cuts=wanted)

    # Percepts

    def items(self, calls: Sequence[Call], clearing: bool = False) -> dict[str, list[Item]]:
        """Check percepts, and find the cells that they cover. New symbols become fresh ones."""
        patterns = [pattern for call in calls if not isinstance(call, Mapping) for pattern in call]
        for pattern in patterns:  # first, so that `*` covers the new symbols too
            reading.meet_symbols(reading.predicate_of(pattern, self.model), pattern, self.vocabulary)
        # Keywords bring symbols as well, so they are read before any pattern, though each call keeps its turn.
        by_keyword = [self._keyword_items(call, not patterns) if isinstance(call, Mapping) else [] for call in calls]
        lengths: Mapping[str, int] = {}
        if self.runs_on([patterns]):
            stored = self.model.least_lengths if clearing else self.stored_lengths()
            lengths = reading.lengths_with(self.model, stored, patterns, chain(*by_keyword))
        found: dict[str, list[list[Item]]] = defaultdict(list)
        negated = {pattern.predicate for pattern in patterns if pattern.negated}
        for call, named in zip(calls, by_keyword, strict=True):
            for name, items in named:
                found[name].append(items)
            for pattern in () if isinstance(call, Mapping) else call:
                earlier = found[pattern.predicate]
                earlier.append(self._items_in(pattern, lengths, earlier, blocks=pattern.predicate not in negated))
        return {name: in_order(self.model.predicates[name], given) for name, given in found.items()}

    def _keyword_items(self, call: Mapping[str, Any], blocks: bool) -> list[tuple[str, list[Item]]]:
        """Blocks are for when there is no pattern, which might negate some of their cells."""
        given = ((self.encoders[key], value) for key, value in call.items())
        return [(t.store.name, t.items(value) if blocks else t.reader.items(value, t.row)) for t, value in given]

    def runs_on(self, calls: Sequence[Call]) -> bool:
        """Whether a percept has a region that runs to the end of an open-ended type."""
        patterns = (pattern for call in calls if not isinstance(call, Mapping) for pattern in call)
        return any(reading.runs_on(self.model.predicates[pattern.predicate], pattern) for pattern in patterns)

    def stored_lengths(self) -> dict[str, int]:
        lengths = self.machine.read(self.program.planner.stored_lengths).view(np.int64).tolist()
        return dict(zip(self.model.least_lengths, lengths, strict=True))

    def _items_in(
        self, pattern: Pattern, lengths: Mapping[str, int], earlier: Sequence[list[Item]], blocks: bool
    ) -> list[Item]:
        """Only what is stored or given earlier can be removed, so a large region is not walked if that is less."""
        store = self.program.stores[pattern.predicate]
        covered = reading.ranges_in(store.predicate, pattern, self.vocabulary, lengths)
        if pattern.negated and store.predicate.closed and not getattr(store, "reals", ()):
            held = self.machine.memory[store.content.address] if isinstance(store, FactStore) else 0
            # Past this size, it is quicker to look through what is stored than to deny each cell.
            if reading.cell_count(covered) > 64 + held // 16:
                places = [item.place for percept in earlier for item in percept if not (item.negated or item.missing)]
                given = np.array(places, np.int64).reshape(-1, len(covered))
                coordinates = np.concatenate([content_of(self.real, store).coordinates, given])
                for position, ranges in enumerate(covered):
                    index = coordinates[:, position]
                    coordinates = coordinates[np.any([(index >= r.start) & (index < r.stop) for r in ranges], axis=0)]
                return [Item(tuple(place), reading.weight_of(pattern), True) for place in coordinates.tolist()]
        if blocks and reading.cell_count(covered) > FEW_CELLS and takes_listings(store):
            return [reading.block_in(pattern, covered)]
        return reading.items_in(pattern, covered)

    def growth(self, before: Mapping[str, int], after: Mapping[str, int]) -> bytes:
        """The records that take growing types from some sizes to others."""
        growths = self.program.growths
        return b"".join(
            record(input_buffer.CALL, growths[name]) * (size - before[name]) for name, size in after.items()
        )

    def _stored_row(self, store: Store, items: Sequence[Item], row: int) -> RealRow | None:
        """A row over reals, if the percepts change it rather than replace it."""
        assert isinstance(store, RowStore)
        needed = store.predicate.kind == "fact" or all(item.negated for item in items)
        return content_of(self.real, store).rows.get(row_key(store.rows, row)) if needed else None

    def encoded(self, items: Mapping[str, Sequence[Item]], clearing: bool = False) -> bytes:
        """With `clearing`, the input buffer starts by emptying working memory."""
        parts = [record(input_buffer.CALL, self.program.clear_closed)] if clearing else []
        for name, its in items.items():
            store = self.program.stores[name]
            emptied = clearing and not store.predicate.lasting
            changes = encode(store, its) if emptied else encode(store, its, partial(self._stored_row, store, its))
            parts.append(as_no_use(store, changes) if clearing else changes)
        return b"".join(parts)

    def fixed_records(self, patterns: Sequence[Pattern]) -> bytes | None:
        """The input buffer for percepts, unless it depends on what is stored or met, or could change the plan."""
        for pattern in patterns:
            encoder, store = self.encoders[pattern.predicate], self.program.stores[pattern.predicate]
            reads_content = store.predicate.closed and (pattern.negated or bool(getattr(store, "reals", ())))
            if store.growing or encoder.cuts_histograms or reads_content:
                return None
        try:
            return self.encoded(self.items([patterns])) + END
        except NeedsRoom:
            return None

    def prepare(
        self, rows: Sequence[Mapping[str, Sequence[Item]]], learning: bool, clearing: bool = False
    ) -> list[bytes]:
        """Fit the plan to some cycles' percepts, and encode each."""
        self.make_room_for_symbols()
        for items in rows if learning and histogram_types(self.program) else ():
            self._cut_histograms(items)
        while True:
            try:
                return [self.encoded(items, clearing) for items in rows]
            except NeedsNodes:
                self._add_nodes()
            except NeedsLength as need:
                self.lengthen(dict([need.args]))

    def perform(
        self,
        calls: Sequence[Call],
        task: int,
        clearing: bool = False,
        after: Callable[[Program], bytes] = lambda _: b"",
        where: Callable[[], str] = str,
        first: Callable[[Program], bytes] = lambda _: b"",
    ) -> tuple[int, bytes]:
        """Do a task with any percepts, however the plan must change. Gives its result, and its input buffer.

        `first` and `after` give what goes before and after the percepts there, such as a question. `where` gives their
        place, for an error.
        """

        def attempt(records: bytes) -> int:
            self.attempted = records
            records = first(self.program) + records + after(self.program)
            try:
                return self.machine.perform(records, task | INTERRUPTIBLE)
            except LimitError:  # `adapt` raises it again, unless there is spare room to give up
                return requests.FAILED

        self.forget_needs()
        self.vocabulary.forget_fresh()
        before = self.vocabulary.sizes()
        records = self._sequences(calls[0], before) if not clearing and len(calls) == 1 else None
        if records and (result := attempt(records)) != requests.FAILED:
            return result, records
        items, made = self.items(calls, clearing), dict[str, list[Item]]()
        while True:
            (records,) = self.prepare([items | made], task % requests.TASKS != requests.QUERY, clearing)
            records = b"".join([self.growth(before, self.vocabulary.sizes()), records, END])
            if (result := attempt(records)) != requests.FAILED:
                return result, records
            if make_symbols(self.machine, self.vocabulary, made):
                items = self.items(calls)  # again, so that `*` covers those too
            elif not self.adapt():
                raise runtime.cycle_error(self.machine, self.vocabulary.now(), where())

    def _sequences(self, call: Call, before: Mapping[str, int]) -> bytes | None:
        """The input buffer for lists of words that there is room for. Half of all sentences have a word that is new."""
        parts = []
        for key, value in call.items() if type(call) is dict else ():
            writer = self.encoders[key].sequences
            if writer is None or type(value) is not list or (records := writer.of_symbols(value, meeting=True)) is None:
                return None
            parts.append(records)
        return b"".join([self.growth(before, self.vocabulary.sizes()), *parts, END]) if parts else None

    def settle_symbols(self) -> None:
        """Keep the fresh symbols that the machine has kept, and forget the rest."""
        if self.vocabulary:
            self.vocabulary.keep(self.machine.sizes())
            self.vocabulary.forget_fresh()


def check_start(model: Model) -> None:
    """Raise what making an agent would, with no need of the kernels: plan the model, and fit its EVIDENCE to that."""
    vocabulary = Vocabulary.of(model)
    for pattern in model.evidence:
        reading.meet_symbols(reading.predicate_of(pattern, model), pattern, vocabulary)
    lengths = reading.lengths_with(model, model.least_lengths, model.evidence)
    on_reals: dict[str, list[Item]] = defaultdict(list)
    with _within_memory():
        program = program_for(model, Shape(DEFAULT_BUDGET))
        for pattern in model.evidence:
            store = program.stores[pattern.predicate]
            covered = reading.ranges_in(store.predicate, pattern, vocabulary, lengths)
            if getattr(store, "reals", ()):
                on_reals[store.name] += reading.items_in(pattern, covered)
            if not pattern.negated:
                reading.refuse_if_many(pattern, covered)
        room = vocabulary.sizes() | room_for_lengths(program, lengths)
        program = program_for(model, replace(program.shape, capacities=tuple(sorted(room.items()))))
        for name, items in on_reals.items():
            while _needs_nodes(program.stores[name], items):
                program = program_for(model, replace(program.shape, nodes=_more_nodes(program)))
        program.new_memory()


def _needs_nodes(store: Store, items: Sequence[Item]) -> bool:
    try:
        encode(store, items)
    except NeedsNodes:
        return True
    return False


def _initialise(machine: Machine, names: Iterable[str]) -> None:
    """Draw those of some new functions that are random, and the curves of those that are densities."""
    functions = [machine.program.functions[name] for name in names]
    for function in functions:
        if (learning := function.function.learning) and learning.sketch:
            results.take_sketch(machine, function, learning.sketch)
        elif function.function.random:
            cells = function.laid_out(function.initial_entries(machine.words[header.SEED]))
            machine.reals[function.cells : function.cells + function.size] = cells.ravel()
    if any(function.has_density or function.mixture for function in functions):
        machine.read(machine.program.redraw)


def _more_nodes(program: Program) -> int:
    if program.extents.nodes >= MAX_NODES:
        raise LimitError(f"a real variable is cut into too many pieces: it needs more than {MAX_NODES:,} nodes")
    return 2 * program.extents.nodes


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise LimitError("there is not enough memory for this model; try smaller types, or a smaller budget") from None


@_within_memory()
def _restore(model: Model, shape: Shape, memory: Memory) -> Machine:
    while True:
        program = program_for(model, shape)
        try:
            return restore(program, memory)
        except NeedsNodes:
            shape = replace(shape, nodes=_more_nodes(program))
