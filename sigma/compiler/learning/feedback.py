"""Feedback: the message that runs back from an objective, along the links that fed it, to its functions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from sigma.compiler.learning.derivatives import UNIT, slope
from sigma.compiler.learning.missing import clear_if_missing
from sigma.compiler.learning.routes import Route
from sigma.compiler.rules import gamma, matching, reading
from sigma.compiler.rules.actions import Writing, product
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore, Layout, OpenRows, SignalStore, SparseSignalStore, Store
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear
from sigma.language.model import Pattern, names_in
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO
from sigma.vm.learning import teaching, weights
from sigma.vm.storage.memory import SUM


class Feedback:
    """Each predicate on the route's path has dense `adjoints`: the slope of the objective in each of its cells."""

    def __init__(self, space: Space, route: Route, writings: Mapping[str, Sequence[Writing]]) -> None:
        self.space, self.asm, self.route, self.writings = space, space.asm, route, writings
        self.objective, self.path, self._refuse = route.objective, route.path, route.refuse
        self.functions = [space.functions[name] for name in route.functions]
        start = self.asm.size
        self.adjoints = {name: self.asm.cells(self._dense(name).size, f"feedback through {name}") for name in self.path}
        self.taught = {function.name: self.asm.cells(1, f"{function.name} was taught") for function in self.functions}
        self.cells = range(start, self.asm.size)

    def _dense(self, name: str) -> Layout:
        store = self.space.stores[name]
        store.check_dense()
        return Layout(store.predicate, self.space.extents, range(len(store.domains)))

    def _adjoint(self, name: str, indices: Mapping[int, Linear] | Sequence[Linear]) -> Linear:
        return self._dense(name).index(indices) + self.adjoints[name]  # type: ignore[arg-type]

    def pass_back(self) -> None:
        asm = self.asm
        with asm.block():
            asm.attribute(self.functions[0].function)
            asm.do(op.fill, Linear(self.cells.start), len(self.cells), ZERO)
            self._begin()
            for name in self.path:
                store = self.space.stores[name]
                asm.attribute(store.predicate)
                with asm.block():
                    self._to_actions(store)
                    asm.test(op.any_nonzero, Linear(self.adjoints[name]), store.size)
                    for writing in self.writings[name]:
                        if not writing.rule.teaches_only(writing.action):
                            self._through(writing)

    def _begin(self) -> None:
        if self.path:
            store, adjoint = self.space.stores[self.objective], self.adjoints[self.objective]
            assert isinstance(store, SignalStore)
            self.asm.attribute(store.predicate)
            self.asm.merge(adjoint, ONE)
            clear_if_missing(self.space, self.objective, adjoint)
            if self.space.shape.fitting:
                self.asm.merge(self.space.objective_totals[self.objective], store.content, adjoint, SUM)

    def update(self) -> None:
        """A fit only adds up the slopes."""
        for function in self.functions if self.path else ():
            learning, taught = function.function.learning, self.taught[function.name]
            assert learning and learning.rate is not None
            self.asm.attribute(function.function)
            rate = (1.0 if function.totals else learning.rate) * (1 if learning.rule == "maximize" else -1)
            moved = function.totals or function.cells
            if function.slope_rows:
                self.asm.do(weights.ascend_rows, moved, function.slope_rows, self.asm.constant(rate))
            else:
                self.asm.do(teaching.ascend, moved, function.slopes, function.size, self.asm.constant(rate), taught)

    def _open_slopes(self, rule: Rule, function: FunctionStore) -> None:
        """Note the rows of weights that a rule may use. Only facts and distributions can rule one out."""
        if not function.slope_rows:
            self.asm.do(op.clear_once, self.taught[function.name], function.slopes, function.size)
            return
        gates = tuple(c for c in rule.conditions if not (rule.kind(c) == "signal" or c.named or rule.has_reals(c)))
        tests = tuple(t for t in rule.where if not names_in("value", t) and not rule.has_real_variables)
        with self.asm.block():
            join = Join(self.space, replace(rule, conditions=gates, where=tests) if function.slope_axes else rule)
            if function.slope_axes:
                matching.match_discrete(join)
            self._use_row(join, function)

    def _use_row(self, join: Join, function: FunctionStore) -> None:
        names = {position: join.rule.function_variables[position] for position in function.slope_axes}
        join.enumerate(names.values())
        row = function.slope_row({position: join.indices[name] for position, name in names.items()})
        self.asm.do(weights.use_row, function.slope_rows, row)

    def _to_actions(self, store: Store) -> None:
        """Turn the slope in a predicate's content into the slope in its merged actions."""
        asm = self.asm
        with asm.block():
            if isinstance(store, SignalStore):
                asm.weigh(store.percepts + 2 * store.size)
                cell = asm.count(store.size)
                asm.weigh(cell + store.percepts + store.size)
                asm.merge(cell + self.adjoints[store.name], ZERO)
            elif isinstance(store, FactStore):
                asm.merge(self._adjoint(store.name, store.percepts.scan({}, zeros=True)[0]), ZERO)
            elif store.is_scored:
                self._refuse(store.name, "it shows a choice among scores")
            elif isinstance(store, OpenRows) and store.actions and not (store.reals or store.uses.condacts):
                asm.test(op.any_nonzero, Linear(self.adjoints[store.name]), store.size)
                self._through_normalising(store)
            else:
                self._refuse(store.name, "it has a real argument or a condact")

    def _through_normalising(self, store: OpenRows) -> None:
        """With belief = actions / their sum, each slope becomes (slope - mean slope) * belief / actions."""
        asm = self.asm
        assert store.actions
        place = {p: store.extents.each(store.domains[p]) for p in store.rows.positions}
        row, mean = store.rows.index(place), asm.zeroed()
        store.ensure(row)
        for summing in (True, False):
            with asm.block():
                indices = place | store.each_column(row)
                adjoint = self._adjoint(store.name, indices)
                cell = row * store.columns.size + store.columns.index(indices)
                belief, old = asm.fetch(cell + store.content.data), asm.fetch(adjoint)
                if summing:
                    asm.merge(mean, old, belief, SUM)
                    continue
                centred = asm.calculate("*", asm.calculate("-", old, mean), belief)
                asm.merge(adjoint, ZERO)
                asm.merge(adjoint, asm.calculate("/", centred, asm.weigh(cell + store.actions.data)))

    def _through(self, writing: Writing) -> None:
        asm, rule, action = self.asm, writing.rule, writing.action
        wanted = [c for c in rule.conditions if c.predicate in self.path and self.route.carries(c, action)]
        function = self.space.function_of(rule) if self.route.teaches(rule) else None
        if not wanted and not function:
            return
        self._check(writing)
        asm.attribute(rule, action)
        if function:
            self._open_slopes(rule, function)
        with gamma.watching_examples(function), asm.block(reuses=self.space.graph.node_of(rule, action)):
            join, place = replace(writing, keeps_all=True).bind()
            self._through_binding(writing, join, dict(enumerate(writing.spread(place))), function, wanted)

    def _check(self, writing: Writing) -> None:
        rule, store = writing.rule, writing.store
        extreme = rule.takes_extreme and (writing.sums or (writing.to_signal and writing.merged))
        if isinstance(store, SparseSignalStore):
            self._refuse(store.name, "it belongs to a memory")
        if any(condact.predicate in self.path for condact in rule.condacts) or extreme:
            self._refuse(rule.name, "it has a condact or takes a maximum")
        if writing.to_signal:
            return
        alone = len(self.space.writers[store.name]) == 1 and not writing.rivals
        if writing.action.negated:
            self._refuse(store.name, f"{rule.name} negates it")
        competing = writing.sums and not alone if isinstance(store, FactStore) else writing.rivals
        if competing:
            self._refuse(store.name, f"the sums that {rule.name} writes to it compete")

    def _through_binding(
        self,
        writing: Writing,
        join: Join,
        place: dict[int, Linear],
        function: FunctionStore | None,
        wanted: Sequence[Pattern],
    ) -> None:
        asm = self.asm
        above = asm.weigh(self._adjoint(writing.store.name, place))
        fixed = product(self.asm, join.weight, *gamma.filter_values(join, writing.action))
        entry, expression = gamma.function_value(join), writing.expression(join, place)
        signals = [value for _, value in join.signals]

        def value() -> int:
            return join.evaluate(expression) if expression else ONE

        if isinstance(writing.store, FactStore):
            above = self._if_winning(writing, place, above, product(self.asm, fixed, entry, *signals, value()))
        above = product(self.asm, above, fixed, writing.sign)
        if function:
            gamma.note_example(join, function)
            amount = product(self.asm, *signals, value())
            with asm.block():
                shares = join.fork(above)
                offset = gamma.entry_offset(shares, function)
                if function.is_logarithmic:
                    amount = product(asm, amount, asm.fetch(offset + function.cells))
                asm.merge(offset + function.slopes, amount, shares.weight, SUM)
        for condition in wanted:
            others = [value for pattern, value in join.signals if pattern is not condition]
            steepness = slope(expression, condition.named) if condition.named else expression or UNIT
            self._to_condition(join, condition, product(self.asm, above, entry, *others), join.evaluate(steepness))

    def _if_winning(self, writing: Writing, place: dict[int, Linear], above: int, amount: int) -> int:
        """Only the action that gave a fact its degree moves it, and none does once it is held at 0 or 1."""
        asm, store, indices = self.asm, writing.store, [place[position] for position in sorted(place)]
        assert isinstance(store, FactStore)
        kept = asm.calculate("-", ONE, store.negations.value(indices))
        degree = asm.calculate("/", store.content.weigh(indices), kept)
        asm.require(degree, "<", asm.constant(1 - 1e-12))
        if not writing.sums:
            asm.require(amount, ">", asm.calculate("*", degree, asm.constant(1 - 1e-12)))
        return asm.calculate("*", above, kept)

    def _to_condition(self, join: Join, condition: Pattern, above: int, outer: int) -> None:
        asm, store = self.asm, self.space.stores[condition.predicate]
        if condition.negated:
            above = asm.calculate("neg", above)
        with asm.block():
            if isinstance(store, SignalStore):
                cell, share = reading.signal_cell(join, condition)
                asm.merge(cell + self.adjoints[store.name], product(self.asm, above, share), outer, SUM)
                return
            sums, maxes = reading.summarised_positions(join, condition)
            if maxes and sums:
                self._refuse(store.name, f"{join.rule.name} both sums and maximises over it")
            read = reading.read_value(join, condition)
            if not condition.named:  # the weight already has it as a factor
                above = asm.calculate("/", above, asm.calculate("-", ONE, read) if condition.negated else read)
            inner = join.fork(ONE)
            if maxes:
                indices, found = reading.cells(inner, condition, [], ONE)
                asm.require(found, "=", read)
            else:
                indices = {p: inner.locate(term, store.domains[p]) for p, term in enumerate(condition.terms)}
            asm.merge(self._adjoint(store.name, indices), product(self.asm, above, inner.weight), outer, SUM)
