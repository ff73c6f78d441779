"""Putting a program together: the parts of a cycle, in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING

from sigma import compiler, vm
from sigma.compiler import continuous, datalog, inference, learning, passes, storage
from sigma.compiler.families import Family
from sigma.compiler.gaussian.planning import Gaussians
from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.passes.demand import LazySignal, expectations
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.alpha import Probes
from sigma.compiler.rules.beta import write_all
from sigma.compiler.rules.deciding import decide, preview
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.writing import write
from sigma.compiler.storage import lengths
from sigma.compiler.storage.exports import export, in_place, is_fixed
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import (
    ClosedRows,
    FactStore,
    OpenRows,
    RowStore,
    SignalStore,
    SparseSignalStore,
    Store,
)
from sigma.graph.operators import SELECTED
from sigma.ir.linear import Linear
from sigma.language.checking.fresh import WANTED
from sigma.language.model import Pattern, Stratum, is_operator
from sigma.vm import header, instructions as op
from sigma.vm.header import LEARNING, ONE, READING, RECORDING, ZERO
from sigma.vm.inference import questions
from sigma.vm.inference.networks import ensure_touched
from sigma.vm.inference.questions.records import LIKELIEST, Question
from sigma.vm.records import packed
from sigma.vm.storage.memory import REPLACE

if TYPE_CHECKING:
    from sigma.compiler.inference.instances import Instances
    from sigma.compiler.passes.batching import Networks


class Planner:
    """`exports` has each predicate's cells, or a routine that copies it out, and `growths` one that grows a type."""

    def __init__(self, space: Space) -> None:
        self.space, self.asm, self.stores = space, space.asm, space.stores
        on_grids = any(isinstance(store, RowStore) and store.reals for store in self.stores.values())
        grids = [continuous.Grids(space)] if on_grids or any(rule.has_real_variables for rule in space.rules) else []
        self.networks = {stratum: self._networks(stratum) for stratum in space.model.strata}
        self.linking: dict[str, Instances] = {
            instances.rule.name: instances
            for networks in self.networks.values()
            if networks
            for instances in networks.linking
        }
        self.writings = {
            name: [Writing(rule, action, space, self.linking.get(rule.name)) for rule, action in space.writers[name]]
            for name in self.stores
        }
        space.on_demand = {s.name: LazySignal(space, s, self._write_from).demand for s in expectations(space)}
        self.gaussians = Gaussians(space)
        self.families: list[Family] = [self.gaussians, *grids]
        self.likelihood = space.likelihood and learning.Likelihood(
            space, space.likelihood, self.writings, self.networks
        )
        # A cycle is explained as its own state decides it, whatever reflection then makes of that.
        self.reflector = compiler.Reflector(space) if space.model.reflection and not space.shape.explaining else None
        shown = (store for store in self.stores.values() if not store.predicate.hidden)
        self.exported = sorted(shown, key=lambda store: not is_fixed(store))
        code = self.asm.code
        code[header.SIGNALS], code[header.SIGNAL_CELLS] = space.signal_cells.start, len(space.signal_cells)
        code[header.LARGE_PERCEPTS] = space.large_percepts
        code[header.SOLVE_PART] = self.routine(self._solve)
        code[header.CONCLUDE_PART] = self.routine(self._conclude)
        code[header.EXPORT_PART] = self.routine(self._export_all)
        code[header.RECORD_PART] = self.routine(self._record) if space.shape.recorded else 0
        selected = self.stores.get(SELECTED)
        code[header.SELECTED_BUFFER] = selected.content.address if isinstance(selected, ClosedRows) else 0
        if self.reflector:
            code[header.REFLECTION] = self.reflector.record
            self.reflector.compile_routines()
        self.exports = {
            name: in_place(store) or self.routine(self._export, store) for name, store in self.stores.items()
        }
        self.clear_closed = self.routine(self._clear_closed)
        self.stored_lengths = self.routine(lengths.emit_stored, space)
        self.redraw = self.routine(self._redraw)
        self.fit_normals = self.routine(self.gaussians.refit) if space.shape.fitting else 0
        self.tabulations = {name: self.routine(f.tabulate) for name, f in space.functions.items() if f.mixture}
        for family in grids:
            for store in family.stored:
                store.finish_grids = self.routine(family.finish_stored, store)
        self.growths = {
            name: self.routine(storage.Growth(space, space.model.types[name]).grow) for name in space.extents.growing
        }

    def routine(self, body: Callable[..., object], *arguments: object) -> int:
        name = " ".join([body.__name__.strip("_"), *(store.name for store in arguments if isinstance(store, Store))])
        self.asm.attribute(next((store.predicate for store in arguments if isinstance(store, Store)), None))
        with self.asm.apart(name) as entry:
            body(*arguments)
        return entry[0]

    def _networks(self, stratum: Stratum) -> Networks | None:
        rules = {rule.name: rule for name in stratum.predicates for rule in self.space.linkers[name]}
        return passes.networks_of(self.space, [rules[name] for name in sorted(rules)]) if rules else None

    def _solve(self) -> None:
        asm, space = self.asm, self.space
        lengths.measure(space)
        if self.reflector:
            self.reflector.note_percepts()
        for family in self.families:
            family.begin()
        space.agenda.begin()
        probes = Probes(space)
        probes.solved(name for name, store in self.stores.items() if store.predicate.closed)
        for stratum in space.model.strata:
            first = self.stores[stratum.predicates[0]]
            if isinstance(first, SignalStore):
                self._solve_signal(first)
            elif isinstance(first, SparseSignalStore):
                write_all(self.writings[first.name])
            elif isinstance(first, FactStore) or stratum.recursive:
                datalog.FactStratum(space, stratum, self.writings).solve()
                self._ask_for_symbols(first)
            else:
                self._solve_rows(stratum)
            probes.solved(stratum.predicates)
        self._require_finite_signals()
        watched = [store for store in self.stores.values() if isinstance(store, FactStore) and store.content.changes]
        for store in watched:
            asm.attribute(store.predicate)
            store.content.watched().empty()
        if space.kept or watched:
            asm.attribute(None)
            asm.set(header.UNSOLVED, 0)
        if space.shape.decoding:
            self._record_likeliest()

    def _record_likeliest(self) -> None:
        inventory = inference.inventory_of(inference.distributions_of(self.space), filter(None, self.networks.values()))
        question = packed(Question, KIND=LIKELIEST, COUNT=1)
        self.asm.attribute(None)
        self.asm.test(op.when, header.DECODING)
        self.asm.do(questions.record_answer, self.asm.table([*inventory.words(self.space.shape.budget), *question]))
        self._emit_sizes()

    def _ask_for_symbols(self, store: Store) -> None:
        if isinstance(store, FactStore) and store.name.endswith(WANTED):
            self.asm.attribute(store.predicate)
            with self.asm.block():
                self.asm.is_zero(store.content.live, passing=False)
                self.asm.do(op.fail, header.NO_SYMBOLS, 0)

    def _require_finite_signals(self) -> None:
        sums = self.space.signal_sums
        if len(sums) > 1:
            self.asm.attribute(None)
            total = self.asm.result(op.total, Linear(), Linear(self.asm.span(sums.start, sums.stop)))
            self.asm.result(op.finite_product, total, ONE)

    def _solve_all(self, mode: int, stores: Sequence[Store | None]) -> None:
        """Solve the rows and the expectations that nothing has needed so far."""
        lazy = [store for store in stores if store and self.space.is_lazy(store) and store.predicate.kind != "fact"]
        with self.asm.block():
            if lazy and mode != header.ALWAYS:
                self.asm.attribute(None)
                self.asm.test(op.when, mode)
            for store in lazy:
                self.asm.attribute(store.predicate)
                with self.asm.block():
                    if isinstance(store, OpenRows):
                        store.ensure_all()
                    else:
                        self.space.on_demand[store.name]([store.extents.each(domain) for domain in store.domains])

    def _write_from(self, start: Join, action: Pattern) -> None:
        write(Writing(start.rule, action, self.space, start=start, noted=True))

    def _solve_signal(self, store: SignalStore) -> None:
        asm = self.asm
        asm.attribute(store.predicate)
        if store.name == "Cycle":
            asm.code[header.CYCLE_SIGNAL] = store.content
        if store.name not in self.space.on_demand:
            write_all(self.writings[store.name])
        asm.attribute(store.predicate)
        if store.prediction:
            asm.do(op.copy, Linear(store.prediction), Linear(store.content), Linear(store.size))
        if store.denied and store.written:
            with self.space.agenda.on_writing(store.denied.listener), asm.block():
                asm.is_zero(store.written.end(cell := store.denied.each_written()))
                store.written.write(cell, Linear(), asm.fetch(store.denied.row(cell)), REPLACE)
        elif store.name != "Cycle":
            asm.do(op.override, store.content, store.percepts, store.size)

    def _write(self, stores: Sequence[Store], teaching: bool = False) -> None:
        """A backup reads the stratum that it teaches, so its actions wait until all are solved."""
        rows = [store for store in stores if isinstance(store, RowStore)]
        for store in rows:
            if store.predicate.closed and (store.reals or store.measure):  # whose grids and weights must be ready
                for writing in self.writings[store.name]:
                    writing.lengthen_ahead()
        for store in () if teaching else rows:
            for family in self.families:
                family.before_actions(store)
            if store.measure:
                self.asm.attribute(store.predicate)
                continuous.remeshing.weigh_columns(store)
        writings = (writing for store in stores for writing in self.writings[store.name])
        write_all((w for w in writings if w.rule.teaches_only(w.action) == teaching), dispatching=not teaching)
        for store in rows:
            for family in self.families:
                family.after_actions(store, teaching)

    def _solve_rows(self, stratum: Stratum) -> None:
        stores = [store for name in stratum.predicates if isinstance(store := self.stores[name], OpenRows)]
        networks = self.networks[stratum]
        with ExitStack() as stack:
            for family in self.families:
                stack.enter_context(family.around(stratum, stores, networks.linking if networks else ()))
            for store in stores:
                self._write([store])
                stored = self.stores.get(store.predicate.twin_of or "")
                if store.predicate.preview and isinstance(stored, ClosedRows):
                    preview(self.space, stored)
            if stores and stores[0].predicate.kind != "fact":
                self._pass_messages(stratum, stores)

    def _pass_messages(self, stratum: Stratum, stores: Sequence[OpenRows]) -> None:
        asm, networks = self.asm, self.networks[stratum]
        if networks:
            networks.build()
        if self.likelihood:
            self.likelihood.solve_unperceived(stratum)
        if networks:
            networks.solve()
            if any(instances.rule.maximises for instances in networks.linking):
                inventory = inference.inventory_of(stores, [networks], only_maximised=True)
                asm.do(questions.break_ties, asm.table(inventory.words(self.space.shape.budget)))
        solved = networks.eager_rows if networks else 0
        for store in stores if solved < sum(store.rows.size for store in stores) else ():
            asm.attribute(store.predicate)
            evidence = store.percepts, store.denials, store.actions, store.negations
            with self.space.agenda.on_writing(*(row_buffer.listener for row_buffer in evidence if row_buffer)):
                asm.do(ensure_touched, store.table)

    def _conclude(self) -> None:
        space = self.space
        closed = [store for store in self.stores.values() if store.predicate.closed]
        written = [store for store in closed if self.writings[store.name] or is_operator(store.name)]
        written.sort(key=lambda store: is_operator(store.name))  # by then it may be known to be going stale
        self._write([store for store in written if not (isinstance(store, ClosedRows) and store.twin)])
        if any(isinstance(store, SignalStore) for store in closed):
            self._require_finite_signals()
        self._solve_all(header.ALWAYS, [store.twin for store in closed if isinstance(store, ClosedRows)])
        signals = (name for name in space.model.objectives if name in self.stores)
        feedbacks = [learning.Feedback(space, learning.Route(space.graph, name), self.writings) for name in signals]
        feedbacks += [self.likelihood] if self.likelihood else []
        self._when_learning(self._teach, feedbacks)
        self._solve_all(READING, list(self.stores.values()))
        self._solve_all(RECORDING, [self.stores[name] for name in space.shape.recorded])
        if self.reflector:
            self._solve_all(header.ALWAYS, self.reflector.read)
            self.reflector.begin_decision()
        for family in self.families:
            family.decide()
        decide(space, self.reflector)
        self._when_learning(self._learn, feedbacks)
        for family in self.families:
            family.learn()
        if self.reflector:
            self.reflector.reflect()

    def _when_learning(
        self, part: Callable[[Sequence[learning.Feedback]], None], feedbacks: Sequence[learning.Feedback]
    ) -> None:
        if any(function.rule for function in self.space.functions.values()):
            with self.asm.block():
                self.asm.attribute(None)
                self.asm.test(op.when, LEARNING)
                part(feedbacks)

    def _teach(self, feedbacks: Sequence[learning.Feedback]) -> None:
        taught = [s for s in self.stores.values() if isinstance(s, OpenRows) and (s.backups or s.backup_negations)]
        self._write(taught, teaching=True)
        for store in taught:
            self.asm.attribute(store.predicate)
            self.asm.do(ensure_touched, store.table)
        self.asm.attribute(None)
        if any(isinstance(i, inference.GroundInstances) and i.viewed and i.rule.teaches for i in self.linking.values()):
            self.asm.do(vm.teach_solved)
        for networks in self.networks.values():
            if networks and not isinstance(networks, inference.GroundNetworks):
                networks.teach()
        for rule in self.space.rules:
            function, instances = self.space.function_of(rule), self.linking.get(rule.name)
            if function and function.table and rule.teaches:
                if instances and instances.viewed:
                    continue
                learning.SufficientStatistics(self.space, rule, function, instances).teach()
        learning.unmark_supplied(self.space, self.writings)
        for feedback in feedbacks:
            feedback.pass_back()

    def _learn(self, feedbacks: Sequence[learning.Feedback]) -> None:
        if any(function.rule == "natural" for function in self.space.functions.values()):
            self.asm.do(vm.learn)
        for function in self.space.functions.values():
            if function.rule == "gradient":
                self.asm.attribute(function.function)
                self.asm.do(vm.descend, function.table)
        for feedback in feedbacks:
            feedback.update()

    def _redraw(self) -> None:
        for function in self.space.functions.values():
            self.asm.attribute(function.function)
            function.redraw_all()

    def _export(self, store: Store) -> None:
        """Between cycles, an open-ended type reaches as far as what is stored."""
        stored = store.ends and store.predicate.closed
        if stored:
            lengths.measure_stored(self.space)
        with store.extents.using({name: length.stored for name, length in store.extents.lengths.items() if stored}):
            export(store)

    def _export_all(self) -> None:
        self._solve_all(header.ALWAYS, self.exported)
        for store in self.exported:
            export(store, deferring=True)

    def _clear_closed(self) -> None:
        asm, extents = self.asm, self.space.extents
        for family in self.families:
            family.reset()
        lengths.measure_stored(self.space)
        for store in (s for s in self.stores.values() if s.predicate.closed and not s.predicate.lasting):
            asm.attribute(store.predicate)
            lengths.clear(store)
            with asm.block(), extents.using({name: length.stored for name, length in extents.lengths.items()}):
                if isinstance(store, ClosedRows):
                    row = store.each_row()
                    asm.is_zero(store.content.end(row), passing=False)
                    store.content.clear(row, lasting=True)
                elif isinstance(store, GaussianStore):
                    store.clear()
                elif isinstance(store, FactStore):
                    store.content.put(store.content.scan({})[0], ZERO, REPLACE)
                elif isinstance(store, SignalStore):
                    asm.do(op.log_for_undo, Linear(store.content), Linear(store.size))
                    asm.do(op.fill, Linear(store.content), store.size, ZERO)

    def _emit_sizes(self) -> None:
        for live in self.space.extents.growing.values():
            self.asm.do(op.emit, Linear(live + 1), Linear(1))

    def _record(self) -> None:
        self._emit_sizes()
        for name in self.space.shape.recorded:
            export(self.stores[name], prediction=True)
