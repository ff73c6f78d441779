"""Everything that is laid out in memory, as the parts of the planner share it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from sigma.compiler import learning
from sigma.compiler.backend.agenda import Agenda
from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous.degrees import Degrees
from sigma.compiler.datalog.materialisation import kept_facts
from sigma.compiler.gaussian.stores import GaussianStore, NormalStore
from sigma.compiler.passes.sparse_updates import WORTH_TRACKING, is_perceived_sparsely, is_written_sparsely, keys_of
from sigma.compiler.shape import Shape
from sigma.compiler.storage.extents import Extents
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.stores import ClosedRows, FactStore, OpenRows, SignalStore, SparseSignalStore, Store, Uses
from sigma.graph.factor_graph import FactorGraph
from sigma.graph.operators import Staleness, rules_feeding
from sigma.graph.relevance import is_implied
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear
from sigma.language.gaussian.lowering import room_for_components
from sigma.language.model import LIKELIHOOD, Function, Predicate, Table
from sigma.language.parsing.names import prefixed
from sigma.piecewise import Reals
from sigma.vm.storage.relations import MANAGED, PERCEIVED, TRANSIENT


class Space:
    def __init__(self, graph: FactorGraph, shape: Shape) -> None:
        self.graph, self.model, self.shape = graph, (model := graph.model), shape
        self.asm = asm = Assembler(graph, shape.listing)
        self.agenda = Agenda(asm, graph.dispatches)
        self.rules, self.writers, self.linkers = (
            [r for r in graph.rules if not r.gaussian],
            graph.writers,
            graph.linkers,
        )
        self.gaussian_rules = [rule for rule in graph.rules if rule.gaussian]
        self.degrees = Degrees(model, self.rules)
        evidence_cuts = max((len(cuts) for _, cuts in shape.cuts), default=0)
        nodes = max(self.degrees.likely_nodes(shape.nodes > 0) + evidence_cuts * self.degrees.order, shape.nodes)
        self.extents = Extents(asm, dict(shape.capacities), nodes, self.degrees.order)
        self.parameters = {name: asm.array(np.array([value], float)) for name, value in model.parameters.items()}
        self.matched = {rule.name: asm.cells() for rule in graph.rules}
        self.inexact = asm.cells()  # set once a row over reals has been stored in a cycle that was approximate
        self.kept = kept_facts(graph)
        self.components = room_for_components(model.conditionals.values())
        by_likelihood = LIKELIHOOD in model.objectives and LIKELIHOOD not in model.predicates
        self.likelihood = learning.LikelihoodRoute(graph, LIKELIHOOD) if by_likelihood else None
        self.objective_totals = {name: asm.cells() for name in model.objectives if shape.fitting}
        self.staleness = Staleness(model, graph.rules)
        self.stores = self._stores(self.rules)
        self.on_demand: Mapping[str, Callable[[Sequence[Linear]], None]] = {}  # has a cell of a lazy signal ready
        self._place_signals()
        joined = {rule.use.function for rule in self.rules if rule.use and (rule.conditions or rule.actions)}
        self.functions = {
            name: FunctionStore(
                model.functions[name], self.extents, shape, name not in joined, keys_of(graph, model.functions[name])
            )
            for name in sorted(model.functions)
            if not model.functions[name].normals
        }
        self.normals = {name: NormalStore(f, asm) for name, f in sorted(model.functions.items()) if f.normals}
        self.every_function: dict[str, FunctionStore | NormalStore] = {**self.functions, **self.normals}
        self.varying = {name: function for name, function in self.every_function.items() if function.varies}
        self._filters: dict[Table, FunctionStore] = {}
        for domain in model.types.values():
            if not isinstance(domain, Reals):
                self.extents.live(domain)

    def is_contrasted(self, rule: Rule) -> bool:
        """Whether the stratum of a rule's condacts learns by likelihood, and so is also solved without its percepts."""
        return self.likelihood is not None and rule.condacts[0].predicate in self.likelihood.rows

    def _stores(self, rules: Sequence[Rule]) -> dict[str, Store]:
        read = {condition.predicate for rule in self.graph.rules for condition in rule.conditions}
        read.update(filter(self.degrees.is_refined, self.degrees.stored))  # its check reads it
        read.update(p.above_of for p in self.model.predicates.values() if p.above_of)
        read.update(self.likelihood.explained if self.likelihood else ())
        feeding = rules_feeding(self.model, rules, self.model.objectives)
        for_objectives = {condition.predicate for rule in feeding for condition in rule.conditions}
        stores = {}
        for name, predicate in sorted(self.model.predicates.items()):
            twin = self.model.predicates.get(f"{name}*Next")
            writers = self.writers[twin.name if twin and twin.preview else name]
            kinds = {(rule.teaches_only(action), action.negated) for rule, action in writers}
            watched = name in self.staleness.watched
            stale = {self.staleness.caused_by(rule, name) for rule, _ in writers} if watched else set()
            uses = Uses(
                read=name in read or predicate.twin_of is not None or name in self.shape.unperceived,
                actions=(False, False) in kinds or (predicate.preview and bool(kinds)),
                negations=(False, True) in kinds,
                backups=(True, False) in kinds,
                backup_negations=(True, True) in kinds,
                condacts=bool(self.linkers[name]),
                watched=watched,
                stale=stale.pop() if len(stale) == 1 and twin is None else 0,
                feeds_objective=name in for_objectives,
                recorded=name in self.shape.recorded and name not in self.shape.unperceived,
                curved=name in self.degrees.stored and self.degrees.is_curved(name),
                refined=self.degrees.is_refined(name) and twin is None,  # a twin's grids serve for both
                twinned=twin is not None,
            )
            if predicate.hidden and predicate.kind == "distribution":  # which Gaussians write, and read
                recorded = not predicate.conversion and any(
                    self.model.predicates[n].gaussian for n in self.shape.recorded
                )
                uses = replace(uses, read=True, actions=True, refined=False, recorded=recorded)
            stores[name] = self._store(predicate, uses)
        for store in stores.values():
            if isinstance(store, OpenRows):
                if isinstance(stored := stores.get(store.predicate.twin_of or ""), ClosedRows):
                    stored.join(store)
                store.describe()
            elif isinstance(store, FactStore) and store.predicate.declarative:
                perceived = stores[prefixed("MemoryPerceived", store.name)]
                assert isinstance(perceived, FactStore)
                store.perceived = perceived.content
                self.asm.preset(store.content.address + PERCEIVED, perceived.content.address)
        return stores

    def _store(self, predicate: Predicate, uses: Uses) -> Store:
        if predicate.gaussian:
            return GaussianStore(predicate, self.extents, uses, self.components)
        if predicate.kind == "signal" and predicate.arguments and is_implied(predicate):
            return SparseSignalStore(predicate, self.extents, uses)
        if predicate.kind == "signal":
            return SignalStore(predicate, self.extents, uses)
        if predicate.kind == "fact" and predicate.name not in self.degrees.stored:
            return FactStore(predicate, self.extents, uses, MANAGED if predicate.name in self.kept else TRANSIENT)
        return (ClosedRows if predicate.closed else OpenRows)(predicate, self.extents, uses)

    def _place_signals(self) -> None:
        """Side by side, so that one instruction clears them all and one checks them."""
        signals = [store for store in self.stores.values() if isinstance(store, SignalStore)]
        for store in signals:
            if is_written_sparsely(self.graph, store) or is_perceived_sparsely(self.graph, store):
                store.place_sparsely()
        perceived = (store for store in signals if not (store.predicate.closed or store.written))
        large = [store for store in perceived if self.shape.runs("sparse-updates", store.size >= WORTH_TRACKING)]
        self.large_percepts = self.asm.table([*(n for s in large for n in s.place_percepts()), 0]) if large else 0
        start, dense = self.asm.size, [store for store in signals if not store.written]
        for store in dense:
            store.place_sums()
        self.signal_sums = range(start, self.asm.size)
        self.any_missing = self.asm.cells() if any(store.uses.feeds_objective for store in signals) else 0
        for store in signals:
            store.place_marks(self.any_missing)
        self.signal_cells = range(start, self.asm.size)

    def filter(self, name: str, table: Table) -> FunctionStore:
        """A filter, or any other table that never changes, is held as a function with no child."""
        if table not in self._filters:
            function = Function(name, ("",) * len(table.domains), (), table)
            self._filters[table] = FunctionStore(function, self.extents, self.shape)
        return self._filters[table]

    def tables(self) -> list[FunctionStore]:
        starts = [function.start for function in self.functions.values() if function.start]
        return [*self.functions.values(), *starts, *self._filters.values()]

    def is_lazy(self, store: Store) -> bool:
        """Whether a cycle works out only the parts of it that are read."""
        return isinstance(store, OpenRows) or store.name in self.on_demand

    def function_of(self, rule: Rule) -> FunctionStore | None:
        return self.functions[rule.use.function] if rule.use else None
