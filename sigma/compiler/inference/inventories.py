"""Inventories: the lists of rows and factors from which the machine makes the graph for a question."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sigma.compiler import inference
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.ir.tensors import UNIT
from sigma.vm.header import ONE
from sigma.vm.inference.questions.records import Inventory
from sigma.vm.records import packed

if TYPE_CHECKING:
    from sigma.compiler.inference.batched.networks import BatchedNetworks
    from sigma.compiler.inference.ground.graphs import Factor
    from sigma.compiler.passes.batching import Networks

# No table can be larger, so a budget past this changes nothing.
MOST_CELLS = 2**40


class InventoryWriter:
    """Distributions are numbered as they are added. The records are those of `sigma.vm.inference.questions.graphs`."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self._distributions: list[int] = []
        self._factors: list[int] = []
        self._networks: list[int] = []
        self._factor_count = self._network_count = self._arity = self._width = 0

    def add_distribution(self, name: str, width: int, table: int = 0, arguments: Sequence[Sequence[int]] = ()) -> None:
        self.numbers[name], self._width = len(self.numbers), max(self._width, width)
        self._distributions += (table, width, len(arguments), *(word for each in arguments for word in each))

    def add_factor(
        self,
        cells: int,
        rows: Sequence[tuple[str, int, int]],
        child: int,
        has_zeros: bool,
        scales: int = ONE,
        digits: Sequence[Sequence[int]] = (),
    ) -> None:
        """Each row is its predicate, its number and its stride."""
        self._factors += (cells, scales, child, has_zeros, len(rows), len(digits))
        for name, number, stride in rows:
            self._factors += (self.numbers[name], number, stride)
        for digit in digits:
            self._factors += digit
        self._factor_count, self._arity = self._factor_count + 1, max(self._arity, len(rows))

    def add_network(self, network: BatchedNetworks) -> None:
        self._networks += (network.address, *(self.numbers[store.name] for store in network.stores))
        self._network_count += 1
        self._arity = max(self._arity, *(len(batch.stores) for batch in network.linking))

    def words(self, budget: int, room: int = 0) -> list[int]:
        networks_at = Inventory.SIZE + len(self._distributions) + len(self._factors)
        head = packed(
            Inventory,
            BUDGET=min(budget, MOST_CELLS),
            ROOM=room,
            ARITY=self._arity,
            WIDTH=self._width,
            DISTRIBUTIONS=len(self.numbers),
            FACTORS=self._factor_count,
            NETWORKS=self._network_count,
            NETWORKS_AT=networks_at,
            END=networks_at + len(self._networks),
        )
        return [*head, *self._distributions, *self._factors, *self._networks]


def distributions_of(space: Space) -> list[OpenRows]:
    """Those that a question is about."""
    every = (space.stores[name] for name, predicate in space.model.predicates.items() if not predicate.conversion)
    return [store for store in every if isinstance(store, OpenRows) and store.predicate.kind == "distribution"]


def inventory_of(
    stores: Iterable[OpenRows], strata: Iterable[Networks], only_maximised: bool = False
) -> InventoryWriter:
    writer = InventoryWriter()
    for store in stores:
        lives = [store.extents.live(store.domains[position]) for position in store.rows.positions]
        arguments = list(zip(lives, store.rows.strides, store.rows.sizes, strict=True))
        writer.add_distribution(store.name, store.columns.size, store.table, arguments)
    for networks in strata:
        if isinstance(networks, inference.GroundNetworks):
            for network in networks.networks:
                for factor in network.factors if network.maximises or not only_maximised else ():
                    _add_ground(writer, factor)
        else:
            writer.add_network(networks)
    return writer


def _add_ground(writer: InventoryWriter, factor: Factor) -> None:
    rows, instances, (table, scales) = list(dict.fromkeys(factor.rows)), factor.instances, (*factor.tensors, UNIT)[:2]
    digits = [
        (k, row.store.capacities[position], row.strides[v], table.strides.get(v, 0), scales.strides.get(v, 0))
        for k, row in enumerate(rows)
        for position, v in row.variables.items()
    ]
    in_place = scales is UNIT and len(digits) == len(rows) == len(table.strides)
    strides = [digit[3] for digit in digits] if in_place else [0] * len(rows)
    writer.add_factor(
        table.address,
        [(row.name, row.number, stride) for row, stride in zip(rows, strides, strict=True)],
        rows.index(factor.child) if factor.child else -1,
        not (instances.is_constant and instances.function and not instances.function.has_zeros),
        scales.address,
        () if in_place else digits,
    )
