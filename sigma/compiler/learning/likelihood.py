"""Learning by likelihood. Its slope in a factor is the expectation with the percepts, less the expectation without.

A stratum that learns is first solved without its percepts. Once it has been solved with them, the difference goes back
along the joins that built each factor, into the weights and signals that they read, and on from there as feedback.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sigma.compiler.inference import factors
from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.instances import Instance, Instances
from sigma.compiler.learning.derivatives import slope
from sigma.compiler.learning.feedback import Feedback
from sigma.compiler.learning.missing import clear_if_missing
from sigma.compiler.learning.routes import LikelihoodRoute
from sigma.compiler.passes.batching import Networks
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.actions import Writing, product
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, Store
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Stratum
from sigma.vm import instructions as op
from sigma.vm.header import LEARNING, ONE, ZERO
from sigma.vm.inference.batched import lookups
from sigma.vm.learning import expectations, weights
from sigma.vm.storage.memory import SUM


class Likelihood(Feedback):
    """`unperceived` has the belief of each distribution whose actions learn, as it would be without the percepts."""

    route: LikelihoodRoute

    def __init__(
        self,
        space: Space,
        route: LikelihoodRoute,
        writings: Mapping[str, Sequence[Writing]],
        networks: Mapping[Stratum, Networks | None],
    ) -> None:
        super().__init__(space, route, writings)
        self.networks, self.counts = networks, self.asm.cells(1, "no value that the likelihood needs is missing")
        self.unperceived = {name: self.asm.cells(space.stores[name].size, name) for name in route.explained}

    def _rows(self, stratum: Stratum) -> list[OpenRows]:
        return [store for name in stratum.predicates if isinstance(store := self.space.stores[name], OpenRows)]

    @contextmanager
    def _if_perceived(self, stratum: Stratum) -> Iterator[None]:
        """With no percept, the two expectations are the same."""
        with self.asm.block():
            evidence = (buffer.rows_written for store in self._rows(stratum) for buffer in (store.seen, store.denied))
            self.asm.is_zero(sum(evidence, Linear()), passing=False)
            yield

    def _each_acted_row(self, store: OpenRows) -> Linear:
        assert store.actions
        self.asm.attribute(store.predicate)
        self.asm.is_zero(store.actions.end(row := store.each_row()), passing=False)
        return row

    def solve_unperceived(self, stratum: Stratum) -> None:
        """This comes once the stratum's factors are built, and before it is solved."""
        if stratum not in self.route.strata:
            return
        asm, explained = self.asm, [s for s in self._rows(stratum) if s.name in self.unperceived and s.actions]
        with self._if_perceived(stratum):
            asm.test(op.when, LEARNING)
            for store in explained:
                with asm.block():
                    asm.do(expectations.believe_unperceived, store.table, self._each_acted_row(store))
            if networks := self.networks[stratum]:
                self._open_viewed_slopes(networks)
                networks.count(perceiving=False)
            for store in explained:
                with asm.block():
                    row, width = self._each_acted_row(store), store.columns.size
                    asm.do(op.copy, row * width + self.unperceived[store.name], store.content.row(row), Linear(width))

    def _open_viewed_slopes(self, networks: Networks) -> None:
        """The network counts straight into these. Once noted, they are cleared even if the cycle is cut short."""
        for instances in networks.linking:
            if (
                instances.is_contrasted
                and instances.viewed
                and instances.function
                and self.route.teaches(instances.rule)
            ):
                self.asm.attribute(instances.rule)
                self._open_slopes(instances.rule, instances.function)

    def _begin(self) -> None:
        self.asm.merge(self.counts, ONE)
        clear_if_missing(self.space, self.objective, self.counts)
        self.asm.weigh(self.counts)
        for stratum in self.route.strata:
            with self._if_perceived(stratum):
                if networks := self.networks[stratum]:
                    networks.count(perceiving=True)
                for instances in networks.linking if networks else ():
                    if instances.is_contrasted and not instances.viewed:
                        self._from_factors(instances)

    def update(self) -> None:
        with self.asm.block():
            self.asm.attribute(self.functions[0].function)
            self.asm.weigh(self.counts)  # or else the slopes have only their first halves
            for function in self.functions:
                self.asm.attribute(function.function)
                self.asm.do(weights.climb, function.climbing)

    # Actions

    def _to_actions(self, store: Store) -> None:
        """The slope in the logarithm of an action is the belief with the percepts, less that without."""
        if not isinstance(store, OpenRows) or not store.uses.condacts:
            super()._to_actions(store)
        if not (isinstance(store, OpenRows) and store.actions):
            return
        asm, stratum = self.asm, next(s for s in self.route.strata if store.name in s.predicates)
        with self._if_perceived(stratum):
            place = {p: store.extents.each(store.domains[p]) for p in store.rows.positions}
            asm.is_zero(store.actions.end(row := store.rows.index(place)), passing=False)
            store.ensure(row)
            indices = place | store.each_column(row)
            cell = row * store.columns.size + store.columns.index(indices)
            amount, belief = asm.weigh(cell + store.actions.data), asm.fetch(cell + store.content.data)
            surprise = asm.calculate("-", belief, asm.fetch(cell + self.unperceived[store.name]))
            asm.merge(self._adjoint(store.name, indices), asm.calculate("/", surprise, amount), mode=SUM)

    # Factors

    def _from_factors(self, instances: Instances) -> None:
        asm, rule = self.asm, instances.rule
        function = instances.function if self.route.teaches(rule) else None
        named = set(pattern_variables(*rule.condacts))
        keys = {rule.function_variables[position] for position in function.parents} if function else set()
        by_instance = keys.isdisjoint(named & rule.unique)
        asm.attribute(rule)
        if isinstance(instances, BatchInstances) and instances.key:
            if function:
                asm.do(lookups.pass_back, instances.lookup, function.slope_rows)
            return
        if function and not by_instance:
            self._open_slopes(rule, function)
        with asm.block():
            instance = instances.each()
            gate = asm.weigh(instance.gate)
            if instances.is_gated:
                self._through_mixing(instance, gate)
            join = instance.join.fork()
            matching.match_discrete(join)
            matching.bind_discrete(join, [name for name in rule.function_variables if name not in named])
            if function and by_instance:
                self._use_row(join, function)
            cell = instance.name_cell(join, False)
            self._from_binding(join, asm.fetch(instance.slopes + instance.offset(cell)), function)

    def _from_binding(self, join: Join, above: int, function: FunctionStore | None) -> None:
        asm, rule = self.asm, join.rule
        above = product(asm, above, gamma.function_value(join), *gamma.filter_values(join))
        if function:
            slot = gamma.entry_offset(join, function) + function.slopes
            asm.merge(slot, product(asm, above, gamma.weighing_value(join)), join.weight, SUM)
        for condition in self.route.signals_in(rule):
            steepness = join.evaluate(slope(rule.weighing, condition.named or ""))
            self._to_condition(join, condition, product(asm, above, join.weight), steepness)

    def _through_mixing(self, instance: Instance, gate: int) -> None:
        """Under a gate below 1, each cell has also gone into the mean that was added to them all."""
        asm = self.asm
        with asm.block():
            asm.require(gate, "<", ONE)
            mean, breadth = asm.zeroed(), asm.zeroed()
            with asm.block():
                cell = factors.each_possible_cell(instance)
                share = self._share_of_mean(instance, cell)
                asm.merge(mean, asm.fetch(instance.slopes + instance.offset(cell)), share, SUM)
                asm.merge(breadth, share, mode=SUM)
            odds = asm.calculate("/", asm.calculate("-", ONE, gate), gate)
            mean = asm.calculate("/", mean, breadth)
            asm.merge(instance.slopes + instance.offset(factors.each_possible_cell(instance)), mean, odds, SUM)

    def _share_of_mean(self, instance: Instance, cell: Sequence[Linear]) -> int:
        """A lone condact that moves a stored row has that row in place of a flat one."""
        asm, store, row = self.asm, instance.instances.stores[0], instance.rows[0]
        if not (store.prior and factors.moves_stored(instance.instances)):
            return ONE
        is_empty = asm.calculate("=", asm.number(store.prior.end(row)), ZERO)
        return asm.calculate("+", is_empty, asm.fetch(store.prior.row(row) + instance.column(0, cell)))
