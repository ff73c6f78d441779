"""A stratum's rows and factors, sorted into the networks that are solved separately."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sigma.compiler.inference.instances import Instances
from sigma.compiler.inference.messages import Passing, Steps
from sigma.compiler.inference.trees import best_tree
from sigma.compiler.learning.evidence import write_graph
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.ir.linear import Linear
from sigma.ir.tensors import Tensor
from sigma.vm.header import ALWAYS, LEARNING, READING, RECORDING, TEACHING
from sigma.vm.inference import networks, rows, steps
from sigma.vm.learning import teaching
from sigma.vm.tensor import live

# With more factors than this left in its baseline, a network finds it by its own steps instead of a second plan.
MOST_REPLANNED = 100
# Trimming by one factor takes about as long as this many products, and one for each of its cells.
TRIMMING_COST = 2000


@dataclass(slots=True, eq=False)
class Row:
    """`variables` has the network's variable for each unique argument, by position."""

    store: OpenRows
    number: int
    variables: dict[int, int]
    factors: list[Factor] = field(default_factory=list)

    @property
    def narrowed(self) -> int:
        """The address of the range of columns that percepts and actions have left possible."""
        return self.store.narrowed + 2 * self.number

    @property
    def strides(self) -> dict[int, int]:
        columns = self.store.columns
        return {self.variables[p]: stride for p, stride in zip(columns.positions, columns.strides, strict=True)}


@dataclass(slots=True, eq=False)
class Factor:
    """`tensors` has the factor, and then the scales of its function's rows if those are a factor of their own."""

    instances: Instances
    number: int
    rows: list[Row]
    tensors: list[Tensor] = field(default_factory=list)
    node: int = 0

    @property
    def child(self) -> Row | None:
        return None if self.instances.child is None else self.rows[self.instances.child]


@dataclass
class Network:
    """A `quiet` one can neither teach nor fail until it is told something."""

    rows: list[Row]
    factors: list[Factor]
    address: int = 0
    quiet: bool = False


def barren_factors(network: Network, untold: bool = False) -> set[Factor]:
    """The factors that sum to 1 when nothing is perceived: those over a childless child, again and again."""
    remaining = {row: len(row.factors) for row in network.rows}
    barren: set[Factor] = set()
    waiting = [row for row in network.rows if remaining[row] == 1]
    while waiting:
        row = waiting.pop()
        told = row.store.prior or (not untold and (row.store.actions or row.store.negations))
        for factor in () if told else row.factors:
            if factor.child is row and factor not in barren:
                barren.add(factor)
                for other in dict.fromkeys(factor.rows):
                    remaining[other] -= 1
                    waiting += [other] if remaining[other] == 1 else []
    return barren


class Networks:
    def __init__(self, space: Space, linking: Sequence[Instances]) -> None:
        self.space, self.asm = space, space.asm
        self.sizes: list[int] = []
        self.spans: list[int] = []  # of each variable, narrowed by percepts
        self.whole_spans: list[int] = []
        self.rows: dict[tuple[str, int], Row] = {}
        self.read_by_teachers = {c.predicate for rule in space.rules if rule.teaches for c in rule.conditions}
        for instances in linking:
            self._add_factors(instances)
        self.networks = self._connected()
        for row in self.rows.values():
            row.store.barren = True
        for network in self.networks:
            self._plan(network)
        self._index_rows()

    def _add_factors(self, instances: Instances) -> None:
        numbers = zip(*(rows.tolist() for rows in instances.rows), strict=True)
        starts = self._starts(instances)
        for number, named in enumerate(numbers):
            factor = Factor(instances, number, [self._row(*pair) for pair in zip(instances.stores, named, strict=True)])
            factor.tensors = self._tensors(factor, starts[number])
            for row in dict.fromkeys(factor.rows):
                row.factors.append(factor)

    @staticmethod
    def _starts(instances: Instances) -> list[int]:
        """Where each instance's factor begins: in its function, or among the built ones."""
        function = instances.function
        if not (instances.viewed and function):
            return [number * instances.size for number in range(instances.count)]
        pairs = zip(instances.rule.function_variables, function.strides, strict=True)
        return sum(
            (instances.column(name, instances.values) * stride for name, stride in pairs), 0 * instances.rows[0]
        ).tolist()

    def _row(self, store: OpenRows, number: int) -> Row:
        if (store.name, number) not in self.rows:
            variables = {}
            for position in store.columns.positions:
                variables[position] = len(self.sizes)
                self.sizes.append(store.capacities[position])
                self.whole_spans.append(store.live(position, Linear(number)).offset)
                self.spans.append(self.whole_spans[-1] if store.joint else store.narrowed + 2 * number)
            self.rows[store.name, number] = Row(store, number, variables)
        return self.rows[store.name, number]

    def _tensors(self, factor: Factor, start: int) -> list[Tensor]:
        instances, function, needs = factor.instances, factor.instances.function, factor.instances.needs
        strides: dict[int, int] = defaultdict(int)
        for axis, stride in zip(
            instances.axes, instances.view_strides if instances.viewed else instances.strides, strict=True
        ):
            if stride:
                strides[factor.rows[axis.condact].variables[axis.position]] += stride
        strides = dict(strides)
        if not (instances.viewed and function):
            back = Tensor(instances.incoming + start, strides, spanned=True) if needs else None
            return [Tensor(instances.factors + start, strides, needs, back, is_factor=True)]
        tensors = [Tensor(function.cells + start, strides, needs, is_factor=True)]
        if function.scaled:
            by_row = {variable: stride // function.width * teaching.ROW_FIELDS for variable, stride in strides.items()}
            scales = function.scale_of(Linear(start // function.width)).offset
            tensors.append(
                Tensor(scales, {variable: stride for variable, stride in by_row.items() if stride}, is_factor=True)
            )
        return tensors

    def _connected(self) -> list[Network]:
        found, seen = [], set()
        for first in self.rows.values():
            if first not in seen:
                seen.add(first)
                members, factors = [first], {}
                for row in members:
                    factors.update(dict.fromkeys(row.factors))
                    for other in (other for factor in row.factors for other in factor.rows if other not in seen):
                        seen.add(other)
                        members.append(other)
                found.append(Network(members, list(factors)))
        return found

    def _plan(self, network: Network) -> None:
        asm, name = self.asm, f"the network of {network.factors[0].instances.rule.name}"
        maximises = any(factor.instances.rule.maximises for factor in network.factors)
        barren = set() if maximises else barren_factors(network)
        children = {factor.child for factor in barren}
        for factor in network.factors:
            factor.instances.barren &= factor in barren
        for row in network.rows:
            row.store.barren &= row in children
        if all(factor.instances.viewed for factor in network.factors) and not maximises:
            network.quiet = len(network.factors) in (len(barren), len(barren_factors(network, untold=True)))
        gathering = Steps()
        told = [self._gather(gathering, row) for row in network.rows]
        leaves = told + [tensor for factor in network.factors for tensor in factor.tensors]
        tree, cost = best_tree(self.sizes, self.spans, leaves, self.space.shape.budget)
        constraints = self._constraints(network) if cost else []
        trimming = sum(TRIMMING_COST + tree.variables.size(tensor.strides) for tensor in constraints)
        passing = Passing(asm, name, tree, constraints if cost > trimming else [])
        for row, tensor in zip(network.rows, told, strict=True):
            self._believe(passing, row, tensor)
        graph = write_graph(asm, network) if self._may_teach(network) else 0
        lessons = [word for factor in network.factors for word in self._pass_on(passing, factor)]
        factors = [factor for factor in network.factors if factor not in barren]
        rest = [row for row in network.rows if row not in children]
        shares = all(factor.instances.viewed for factor in network.factors) and len(factors) > MOST_REPLANNED
        # A baseline's steps gather the rows, and run on into the steps that are written next.
        baseline = self._gather_whole(network.rows, told) if shares else self._baseline(name, rest, factors)
        start, after = passing.write()
        fields = {
            networks.GATHERING: asm.table([*gathering.words, steps.END]),
            networks.PASSING: start,
            networks.PASSING_BACK: after,
            networks.BASELINE_STEPS: baseline,
            networks.SHARES_STEPS: int(shares),
            networks.TEACHING: asm.table([*lessons, 0]) if lessons else 0,
            networks.GRAPH: graph,
            networks.STATE: asm.cells(networks.STATE_FIELDS),
            networks.MAXIMISES: int(maximises),
            networks.CONSTANT_BASELINE: int(all(map(_is_constant, factors)) and all(map(_is_untold, rest))),
        }
        network.address = asm.record(networks.FIELDS, fields)

    def _may_teach(self, network: Network) -> bool:
        teaches = any(factor.instances.rule.teaches for factor in network.factors)
        return teaches or any(row.store.name in self.read_by_teachers for row in network.rows)

    def _constraints(self, network: Network) -> list[Tensor]:
        """The fixed factors that have zeros. A prediction or an explanation wants the values that these rule out."""
        if self.space.shape.explaining or any(row.store.prediction for row in network.rows):
            return []
        fixed = (f for f in network.factors if _is_constant(f) and not any(row.store.joint for row in f.rows))
        return [f.tensors[0] for f in fixed if f.instances.function and f.instances.function.has_zeros]

    def _gather(self, gathering: Steps, row: Row) -> Tensor:
        store, strides = row.store, row.strides
        needs = (ALWAYS if store.uses.read else READING) | (RECORDING if store.prediction else 0)
        told = store.told + row.number * store.columns.size
        gathering.add(steps.GATHER, ALWAYS, store.table, row.number, told, row.narrowed)
        return Tensor(told, strides, needs, is_row=True)

    @staticmethod
    def _believe(passing: Passing, row: Row, told: Tensor) -> None:
        store = row.store
        assert told.back
        operands = store.table, row.number, told.address, row.narrowed, told.back.address
        passing.steps_for(needs := told.needs & ~RECORDING).add(steps.BELIEVE, needs, *operands)
        if store.prediction:
            passing.steps_for(RECORDING).add(steps.PREDICT, RECORDING, store.table, row.number, told.back.address)

    @staticmethod
    def _pass_on(passing: Passing, factor: Factor) -> list[int]:
        """Scale the message back to a factor. Gives the record of a viewed one that teaches."""
        instances, tensor = factor.instances, factor.tensors[0]
        if tensor.back and tensor.needs and tensor.strides:
            # The steps that pass back to teach may write this message again.
            needs, how = tensor.needs | TEACHING, live.NORMALISED
            if instances.viewed:  # only an explanation needs it as floats, since teaching can read wide weights
                how = live.NARROWED if tensor.needs & READING else live.UNCOUNTED
            elif instances.rule.teaches:
                out = instances.logarithms_of(Linear(factor.number)).offset
                passing.keep_logarithms(passing.steps_for(needs), LEARNING, tensor.back, out)
            passing.rescale(passing.steps_for(needs), needs, tensor.back, how)
        if not (tensor.back and tensor.needs & TEACHING and instances.function):
            return []
        child, columns = (0, 0), Tensor(0, {})
        if (condact := instances.targeted) is not None:
            row = factor.rows[condact]
            child, columns = (row.store.table, row.number), Tensor(0, row.strides)
        words = [
            instances.function.table,
            tensor.back.address,
            tensor.address,
            *child,
            factor.node,
            *_shortcuts(factor),
        ]
        words += passing.axes(tensor.back, tensor, columns)
        return [len(words) + 1, *words]

    def _gather_whole(self, members: Sequence[Row], told: Sequence[Tensor], spans: int = 0) -> int:
        """The steps that tell rows all but their percepts. Their live ranges go to `spans`, or to their own."""
        gathering = Steps()
        for row, tensor in zip(members, told, strict=True):
            span = spans or row.narrowed
            gathering.add(steps.GATHER_WHOLE, ALWAYS, row.store.table, row.number, tensor.address, span)
        return self.asm.table(gathering.words)

    def _baseline(self, name: str, rest: Sequence[Row], factors: Sequence[Factor]) -> int:
        """The steps that find the total without the percepts, from the factors that do not sum to 1."""
        told = [Tensor(self.asm.cells(row.store.columns.size, row.store.name), row.strides) for row in rest]
        leaves = told + [Tensor(t.address, t.strides, is_factor=True) for factor in factors for t in factor.tensors]
        passing = Passing(self.asm, name, best_tree(self.sizes, self.whole_spans, leaves, self.space.shape.budget)[0])
        start = self._gather_whole(rest, told, self.asm.cells(2))
        passing.write()
        return start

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


def _shortcuts(factor: Factor) -> list[int]:
    """Where to see that a viewed factor's child was not perceived, or that its whole cell was."""
    function, child, strides = factor.instances.function, factor.child, factor.tensors[0].strides
    unseen = [0, 0]
    if child and len(child.factors) == 1 and _hears_only_percepts(child.store) and not child.store.backup_negations:
        unseen = [sheet.hulls + 2 * child.number for sheet in (child.store.percepts, child.store.denials)]
    if (
        function is None
        or function.rule != "natural"
        or function.width == 1
        or any(row.store.joint for row in factor.rows)
    ):
        return [*unseen, -1]
    hulls = {
        variable: row.store.percepts.hulls + 2 * row.number
        for row in factor.rows
        for variable in row.variables.values()
    }
    return [
        *unseen,
        len(strides),
        *(word for variable, stride in strides.items() for word in (hulls[variable], stride)),
    ]


def _hears_only_percepts(store: OpenRows) -> bool:
    return not (store.actions or store.negations or store.prior)


def _is_constant(factor: Factor) -> bool:
    function = factor.instances.function
    return factor.instances.viewed and function is not None and function.rule is None


def _is_untold(row: Row) -> bool:
    store = row.store
    return _hears_only_percepts(store) and not (store.growing or store.reals)
