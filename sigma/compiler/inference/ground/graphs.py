"""A stratum's rows and factors, sorted into the connected networks that are solved separately."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from sigma.compiler.inference.ground.instances import GroundInstances
from sigma.compiler.storage.stores import OpenRows
from sigma.ir.linear import Linear
from sigma.ir.steps import Schedule
from sigma.ir.tensors import Tensor
from sigma.piecewise import Domain, Integers, Symbols
from sigma.vm.addressing import RANGE
from sigma.vm.learning import teaching


def _label(domain: Domain, index: int) -> str:
    if isinstance(domain, Integers):
        return str(domain.low + index)
    return str(domain.symbols[index]) if isinstance(domain, Symbols) and index < len(domain.symbols) else f"#{index}"


class Row(Struct, eq=False):
    """`variables` has the network's variable for each unique argument, by position."""

    store: OpenRows
    number: int
    variables: dict[int, int]
    factors: list[Factor] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.store.name

    @property
    def distribution(self) -> int:
        return self.store.table

    @property
    def narrowed(self) -> int:
        """The address of the range of columns that percepts and actions have left possible."""
        return self.store.narrowed + RANGE * self.number

    @property
    def strides(self) -> dict[int, int]:
        columns = self.store.columns
        return {self.variables[p]: stride for p, stride in zip(columns.positions, columns.strides, strict=True)}

    def __str__(self) -> str:
        rows, domains = self.store.rows, self.store.domains
        places = zip(rows.positions, rows.strides, rows.sizes, strict=True)
        labels = [_label(domains[p], self.number // stride % size) for p, stride, size in places if size > 1]
        return f"{self.name}({' '.join(labels)})" if labels else self.name


class Factor(Struct, eq=False):
    """`tensors` has the factor, and then the scales of its function's rows if those are a factor of their own.

    `node` is its address in the graph along which evidence is traced. In an explaining program, it has `sent` a message
    to each row.
    """

    instances: GroundInstances
    number: int
    rows: list[Row]
    tensors: list[Tensor] = field(default_factory=list)
    node: int = 0
    sent: dict[Row, Tensor] | None = None

    @property
    def name(self) -> str:
        return self.instances.rule.name

    @property
    def child(self) -> Row | None:
        return None if self.instances.child is None else self.rows[self.instances.child]

    @property
    def children(self) -> list[Row]:
        return [self.rows[condact] for condact in self.instances.children]

    def __str__(self) -> str:
        domains, values = self.instances.rule.variables, self.instances.values
        labels = [_label(domains[name], values[name][self.number]) for name in values if self.instances.count > 1]
        return f"{self.name}({' '.join(labels)})" if labels else self.name


class Network(Struct):
    """A `quiet` one can neither teach nor fail until it has evidence. Its schedules are kept only for a listing."""

    rows: list[Row]
    factors: list[Factor]
    address: int = 0
    quiet: bool = False
    schedule: Schedule | None = None
    normalising: Schedule | None = None

    @property
    def maximises(self) -> bool:
        return any(factor.instances.rule.maximises for factor in self.factors)


def has_prior(store: OpenRows) -> bool:
    return store.prior is not None


def barren_factors(
    network: Network, has_evidence: Callable[[OpenRows], bool] = lambda s: not s.has_only_percepts
) -> set[Factor]:
    """The factors that sum to 1 when nothing is perceived: those whose children are childless, again and again."""
    remaining = {row: len(row.factors) for row in network.rows}
    barren: set[Factor] = set()
    waiting = [row for row in network.rows if remaining[row] == 1]
    while waiting:
        for factor in waiting.pop().factors:
            children = () if factor in barren else factor.children
            if children and all(remaining[row] == 1 and not has_evidence(row.store) for row in children):
                barren.add(factor)
                for other in dict.fromkeys(factor.rows):
                    remaining[other] -= 1
                    waiting += [other] if remaining[other] == 1 else []
    return barren


class Graph:
    """Each variable has a size and two live ranges: `spans` are narrowed by percepts, and `whole_spans` are not."""

    def __init__(self, linking: Sequence[GroundInstances]) -> None:
        self.sizes: list[int] = []
        self.spans: list[int] = []
        self.whole_spans: list[int] = []
        self.owners: list[Row] = []
        self.rows: dict[tuple[str, int], Row] = {}
        for instances in linking:
            self._add_factors(instances)

    def axis_name(self, variable: int) -> str:
        row = self.owners[variable]
        position = next(position for position, own in row.variables.items() if own == variable)
        return f"{row}.{row.store.predicate.arguments[position].name}" if row.store.joint else str(row)

    def _add_factors(self, instances: GroundInstances) -> None:
        numbers = zip(*(rows.tolist() for rows in instances.rows), strict=True)
        for number, (named, start) in enumerate(zip(numbers, instances.starts(), strict=True)):
            factor = Factor(instances, number, [self._row(*pair) for pair in zip(instances.stores, named, strict=True)])
            factor.tensors = self._tensors(factor, start)
            for row in dict.fromkeys(factor.rows):
                row.factors.append(factor)

    def _row(self, store: OpenRows, number: int) -> Row:
        if (store.name, number) not in self.rows:
            row = self.rows[store.name, number] = Row(store, number, {})
            for position in store.columns.positions:
                row.variables[position] = len(self.sizes)
                self.sizes.append(store.capacities[position])
                self.owners.append(row)
                self.whole_spans.append(store.live(position, Linear(number)).offset)
                self.spans.append(self.whole_spans[-1] if store.joint else row.narrowed)
        return self.rows[store.name, number]

    def _tensors(self, factor: Factor, start: int) -> list[Tensor]:
        instances, function, needs = factor.instances, factor.instances.function, factor.instances.needs
        strides: dict[int, int] = defaultdict(int)
        own = instances.along_axes(instances.entry_strides) if instances.viewed else instances.strides
        for axis, stride in zip(instances.axes, own, strict=True):
            if stride:
                strides[factor.rows[axis.condact].variables[axis.position]] += stride
        strides = dict(strides)
        if not (instances.viewed and function):
            back = Tensor(instances.incoming + start, strides, factor, spanned=True) if needs else None
            return [Tensor(instances.factors + start, strides, factor, needs, back, is_factor=True)]
        tensors = [Tensor(instances.entries + start, strides, factor, needs, is_factor=True)]
        if function.scaled:
            by_row = {variable: stride // function.width * teaching.ROW_FIELDS for variable, stride in strides.items()}
            scales = function.scale_of(Linear(start // function.width)).offset
            tensors.append(
                Tensor(
                    scales, {variable: stride for variable, stride in by_row.items() if stride}, factor, is_factor=True
                )
            )
        return tensors

    def networks(self) -> list[Network]:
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
