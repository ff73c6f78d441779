"""Planning each connected network of a stratum, and the instructions that solve them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from sigma.compiler.backend.steps import END, StepEncoder
from sigma.compiler.inference import factors as building
from sigma.compiler.inference.ground import learning
from sigma.compiler.inference.ground.graphs import Factor, Graph, Network, Row, barren_factors, has_prior
from sigma.compiler.inference.ground.instances import GroundInstances
from sigma.compiler.inference.ground.messages import Passing
from sigma.compiler.inference.ground.trees import best_tree
from sigma.compiler.passes import reuse
from sigma.compiler.passes.lazy_networks import eager_and_lazy, solve_where_open
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear
from sigma.ir.steps import Believe, Gather, KeepLogarithms, Printer, Schedule, Send, Step, UntilConverged, cost_text
from sigma.ir.tensors import UNIT, Tensor
from sigma.text import counted, some
from sigma.vm.addressing import RANGE
from sigma.vm.header import ALWAYS, LEARNING, READING, RECORDING, TEACHING
from sigma.vm.inference import networks, rows
from sigma.vm.learning import expectations
from sigma.vm.records import packed
from sigma.vm.tensor import live
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN

# With more factors than this left in its normaliser, a network finds it by its own steps instead of a second plan.
MOST_REPLANNED = 100
# Trimming by one factor takes about as long as this many products, and one for each of its cells.
TRIMMING_COST = 2000
# Conditionals named in the description of one kind of network.
MOST_NAMED = 6


class GroundNetworks:
    """`eager_rows` counts those that every cycle solves."""

    def __init__(self, space: Space, rules: Sequence[Rule]) -> None:
        self.space, self.asm = space, space.asm
        self.linking = [GroundInstances(space, rule) for rule in rules]
        self.graph = Graph(self.linking)
        self.networks = self.graph.networks()
        self._read_by_teachers = {c.predicate for rule in space.rules if rule.teaches for c in rule.conditions}
        self._is_contrasted = space.is_contrasted(rules[0])
        for row in self.graph.rows.values():
            row.store.barren = True
        for network in self.networks:
            self._plan(network)
        self._index_rows()
        may_wait = space.shape.runs("demand") and not self._is_contrasted
        self._eager, self._gates_of_lazy = eager_and_lazy(self.networks, may_wait)
        self._table = self.asm.table(network.address for network in self._eager)
        self.eager_rows = sum(len(network.rows) for network in self._eager)

    def build(self) -> None:
        asm = self.asm
        for instances in self.linking:
            asm.attribute(instances.rule)
            instances.open_gates()
        if not all(instances.viewed for instances in self.linking):
            asm.do(networks.prepare_each, self._table, len(self._eager))
        for instances in self.linking:
            asm.attribute(instances.rule)
            building.build_factors(instances, reuse.require_new_factor)

    def count(self, perceiving: bool) -> None:
        """Add to the slopes of the contrasted factors, or without the percepts subtract from them."""
        if not perceiving:
            self.asm.attribute(self.linking[0].rule)
            self.asm.do(expectations.solve_unperceived, self._table, len(self._eager))
        for instances in (instances for instances in self.linking if instances.is_contrasted):
            self.asm.attribute(instances.rule)
            instances.add_slopes(perceiving)

    def solve(self) -> None:
        asm = self.asm
        asm.attribute(self.linking[-1].rule)
        if self._eager:
            asm.do(networks.solve_each, self._table, len(self._eager))
        for instances in filter(self._gates_of_lazy.__contains__, self.linking):
            asm.attribute(instances.rule)
            solve_where_open(instances)

    def _plan(self, network: Network) -> None:
        asm, name = self.asm, f"the network of {network.factors[0].name}"
        factors, rest = self._without_barren(network)
        local = [self._local_evidence(row) for row in network.rows]
        schedule = self._schedule(network, local)
        all_viewed = all(factor.instances.viewed for factor in network.factors)
        shares = self._is_contrasted or (all_viewed and len(factors) > MOST_REPLANNED)
        encoder = StepEncoder(asm, schedule, name)
        # Steps that gather the rows without their percepts can run on into the forward pass.
        normalising, forward, backward = encoder.passing(Gather(ALWAYS, tensor, False) for tensor in local if shares)
        second = None if shares else self._normalising(rest, factors)
        if second:
            normalising = StepEncoder(asm, second, name).passing(second.gathering)[0]
        read = any(row.name in self._read_by_teachers for row in network.rows)
        teaches = read or any(factor.instances.rule.teaches for factor in network.factors)
        steady = all(row.store.has_only_percepts and not (row.store.growing or row.store.reals) for row in rest)
        record = packed(
            networks.Network,
            GATHERING=asm.table(encoder.words(schedule.gathering) + END),
            PASSING=forward,
            PASSING_BACK=backward,
            NORMALISING=normalising,
            SHARES_STEPS=shares,
            HAS_FIXED_NORMALISER=steady and all(factor.instances.is_constant for factor in factors),
            IS_NORMALISED=not (rest and self._needs_normaliser(network)),
            GRAPH=learning.write_graph(asm, network) if teaches else 0,
            TEACHING=learning.write_views(asm, network, schedule.variables),
            ARITHMETIC=MAXIMISING if network.maximises else PLAIN,
            STATE=asm.cells(networks.State.SIZE),
        )
        network.address = asm.table(record)
        if self.space.shape.listing:
            network.schedule, network.normalising = schedule, second

    def _without_barren(self, network: Network) -> tuple[list[Factor], list[Row]]:
        """Mark what is barren, and give the factors and rows that are not."""
        barren = set() if network.maximises or self._is_contrasted else barren_factors(network)
        children = {row for factor in barren for row in factor.children}
        for factor in network.factors:
            factor.instances.barren &= factor in barren
        for row in network.rows:
            row.store.barren &= row in children
        if all(factor.instances.viewed for factor in network.factors) and not network.maximises:
            network.quiet = len(network.factors) in (len(barren), len(barren_factors(network, has_prior)))
        return [f for f in network.factors if f not in barren], [row for row in network.rows if row not in children]

    def _needs_normaliser(self, network: Network) -> bool:
        """Whether its total can be other than 1 when no row has any local evidence. A grid's sums are less exact."""
        if network.maximises or self._is_contrasted or len(network.rows) != len(network.factors):
            return True
        has_reals = any(factor.instances.rule.has_real_variables for factor in network.factors)
        return has_reals or len(barren_factors(network, lambda _: False)) < len(network.factors)

    @staticmethod
    def _local_evidence(row: Row) -> Tensor:
        return Tensor(row.store.local + row.number * row.store.columns.size, row.strides, row, row.store.belief_modes)

    def _schedule(self, network: Network, local: Sequence[Tensor]) -> Schedule:
        leaves = [*local, *(tensor for factor in network.factors for tensor in factor.tensors)]
        tree, cost = best_tree(self.graph.sizes, self.graph.spans, leaves, self.space.shape.budget)
        constraints = self._constraints(network) if cost else []
        trimming = sum(TRIMMING_COST + tree.variables.size(tensor.strides) for tensor in constraints)
        passing = Passing(tree, constraints if self.space.shape.runs("trimming", cost > trimming) else [])
        for tensor in local:
            passing.schedule.gathering.append(Gather(ALWAYS, tensor))
            passing.add(Believe(tensor.needs & ~RECORDING, tensor))
            if tensor.needs & RECORDING:
                passing.add(Believe(RECORDING, tensor, predicting=True))
        for factor in network.factors:
            self._scale_incoming(passing, factor)
            for step in self._sends(factor) if self.space.shape.explaining else ():
                passing.add(step)
        return passing.schedule

    def _constraints(self, network: Network) -> list[Tensor]:
        """The fixed factors that have zeros. A prediction or an explanation wants the values that these rule out."""
        if self.space.shape.explaining or any(row.store.prediction for row in network.rows):
            return []
        fixed = (f for f in network.factors if f.instances.is_constant and not any(row.store.joint for row in f.rows))
        return [f.tensors[0] for f in fixed if f.instances.function and f.instances.function.has_zeros]

    @staticmethod
    def _scale_incoming(passing: Passing, factor: Factor) -> None:
        tensor = factor.tensors[0]
        if tensor.back and tensor.needs and tensor.strides:
            # The steps that pass back to teach may write this message again.
            needs, how = tensor.needs | TEACHING, live.NORMALISED
            if factor.instances.viewed:  # only an explanation needs it as floats, since teaching can read logarithms
                how = live.NARROWED if tensor.needs & READING else live.UNCOUNTED
            elif factor.instances.rule.teaches:
                passing.add(
                    KeepLogarithms(LEARNING, tensor.back, factor.instances.logarithms_of(Linear(factor.number)).offset)
                )
            passing.rescale(needs, tensor.back, how)

    def _sends(self, factor: Factor) -> Iterator[Step]:
        """A barren factor is built only over the live ranges, and any other is known over the whole of each row."""
        tensor, *scales = factor.tensors
        known = self.graph.spans if factor.instances.barren and not factor.instances.viewed else self.graph.whole_spans
        factor.sent = {row: Tensor(0, row.strides, row) for row in factor.rows}
        for out in factor.sent.values():
            yield Send(
                READING, out, tensor, scales[0] if scales else UNIT, [known[variable] for variable in out.strides]
            )

    def _normalising(self, rest: Sequence[Row], factors: Sequence[Factor]) -> Schedule:
        """The steps that find the total without the percepts, from the factors that do not sum to 1."""
        local, unused = [Tensor(0, row.strides, row) for row in rest], self.asm.cells(RANGE)
        leaves = local + [Tensor(t.address, t.strides, f, is_factor=True) for f in factors for t in f.tensors]
        schedule = Passing(
            best_tree(self.graph.sizes, self.graph.whole_spans, leaves, self.space.shape.budget)[0]
        ).schedule
        schedule.gathering += [Gather(ALWAYS, tensor, False, unused) for tensor in local]
        return schedule

    def _index_rows(self) -> None:
        tables: dict[OpenRows, list[int]] = {}
        for network in self.networks:
            for row in network.rows:
                if row.store not in tables:
                    tables[row.store] = [0] * row.store.rows.size
                tables[row.store][row.number] = network.address
        for store, table in tables.items():
            store.barren &= all(table)
            self.asm.code[store.table + rows.NETWORKS] = self.asm.table(table)

    def describe(self) -> list[str]:
        """A line for each kind of network. The shape must ask for a listing, as for `listing`."""
        kinds: dict[str, list[Network]] = defaultdict(list)
        for network in self.networks:
            kinds[self._description(network)].append(network)
        return [f"{len(alike):,} ground network{'s, each' * (len(alike) > 1)} {text}" for text, alike in kinds.items()]

    def _description(self, network: Network) -> str:
        assert network.schedule
        names = some(dict.fromkeys(factor.name for factor in network.factors), MOST_NAMED)
        text = f"of {counted(len(network.rows), 'row')} and {counted(len(network.factors), 'factor')} ({names}): "
        cost, loop = cost_text(*network.schedule.cost(network.schedule)), network.schedule.forward[-1]
        method = "max-product" if network.maximises else "sum-product"
        if isinstance(loop, UntilConverged):
            return text + (
                f"{method} on mini-buckets, until converged; {cost} an iteration; approximate, since no order of"
                f" elimination that was tried fits the budget of {self.space.shape.budget:,} cells"
            )
        return text + f"{method} by variable elimination, forward and back; {cost}; exact"

    def listing(self) -> Iterator[str]:
        for network in self.networks:
            for title, schedule in (("network", network.schedule), ("normaliser", network.normalising)):
                if schedule and schedule.forward:
                    yield f"{title} of {network.factors[0]}:"
                    yield from Printer(schedule, self.graph.axis_name).lines(schedule, "  ")
