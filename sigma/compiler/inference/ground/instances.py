"""A conditional's instances, each one worked out while planning."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from sigma.compiler.inference import factors
from sigma.compiler.inference.instances import Instance, Instances, refuse_if_many, universal_capacities
from sigma.compiler.passes import demand, transposition
from sigma.compiler.rules.join import Join, as_affine
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import Rule, lowest
from sigma.ir.linear import Linear, held_in
from sigma.piecewise import Domain, Reals, Region, is_open_ended, ranges_of, varies
from sigma.piecewise.grid import Indices
from sigma.vm import instructions as op
from sigma.vm.header import ZERO
from sigma.vm.operators import ROUNDING
from sigma.vm.storage.memory import SUM


def _bindings(space: Space, rule: Rule) -> dict[str, Indices]:
    capacities, choices = universal_capacities(space, rule), []
    refuse_if_many(rule, math.prod(capacities.values()))
    for name, capacity in capacities.items():
        domain, region = rule.variables[name], rule.regions.get(name)
        assert not isinstance(domain, Reals)
        spans = ranges_of(domain, region) if region else [range(capacity)]
        choices.append(np.concatenate([np.arange(span.start, min(span.stop, capacity)) for span in spans]))
    return {name: grid.ravel() for name, grid in zip(capacities, np.meshgrid(*choices, indexing="ij"), strict=True)}


def ground(space: Space, rule: Rule) -> tuple[dict[str, Indices], list[Indices]]:
    """The bindings under which every condact names a row of its type, and those rows."""
    values = _bindings(space, rule)
    count = len(next(iter(values.values()), [0]))
    valid, rows = np.ones(count, bool), []
    for condact in rule.condacts:
        store, row = space.stores[condact.predicate], np.zeros(count, np.int64)
        assert isinstance(store, OpenRows)
        for position, stride in zip(store.rows.positions, store.rows.strides, strict=True):
            term = condact.terms[position]
            assert not isinstance(term, Region)
            affine = as_affine(term)
            index = np.full(count, affine.offset - lowest(store.domains[position]))
            for name, coefficient in affine.coefficients:
                index += coefficient * (values.get(name, 0) + lowest(rule.variables[name]))
            index = index.clip(0, store.capacities[position] - 1) if affine.clamp else index
            nearest = np.rint(index).astype(np.int64)
            valid &= (abs(index - nearest) <= ROUNDING) & (nearest >= 0) & (nearest < store.capacities[position])
            row += nearest * stride
        rows.append(row)
    return {name: column[valid] for name, column in values.items()}, [row[valid] for row in rows]


class GroundInstances(Instances):
    """`values` has each universal variable's index in every instance, and `rows` each condact's row.

    Viewed factors lie among the `entries` at an address, which have a stride for each of the function's variables.
    """

    def __init__(self, space: Space, rule: Rule) -> None:
        self.values, self.rows = ground(space, rule)
        super().__init__(space, rule)
        self.count, self.barren = len(self.rows[0]), bool(self.children) and not space.is_contrasted(rule)
        self.gates = self.asm.cells(self.count)  # their addresses also tell the factors apart
        if self.viewed and self.function:
            self.entries, self.entry_strides = transposition.entries_for(self, self.function)
        else:
            purpose = f"the factor of {rule.name}"
            self.factors = self.asm.cells(self.count * self.size, purpose)
            self.incoming = self.asm.cells(self.count * self.size if self.needs else 0, purpose)
            self._logarithms = Linear(self.asm.cells(self.count * (self.size + 1) * rule.teaches, purpose))
            self.slopes = self.asm.cells(self.count * self.size * self.is_contrasted, purpose)

    @property
    def _learns_from_message(self) -> bool:
        return self.is_contrasted or super()._learns_from_message

    @cached_property
    def _tables(self) -> Mapping[str, int]:
        return {name: self.asm.array(column) for name, column in self.values.items()}

    def _may_name_one_row(self, first: int, second: int) -> bool:
        return bool((self.rows[first] == self.rows[second]).any())

    def _can_view(self) -> bool:
        """An instance that may be silent needs a factor that can be made flat."""
        rule, domains = self.rule, [store.domains[p] for store in self.stores for p in store.rows.positions]
        lasting = not (any(varies(rule.variables[name]) for name in self.variables) or any(map(is_open_ended, domains)))
        return (
            lasting and not (self.is_gated or self.is_contrasted) and (all(self.view_strides) or self.targeted is None)
        )

    def starts(self) -> list[int]:
        """Where each instance's factor begins: in its function, or among the built ones."""
        if not (self.viewed and self.function):
            return list(range(0, self.count * self.size, self.size))
        pairs = zip(self.rule.function_variables, self.entry_strides, strict=True)
        return sum(
            (self.values[name] * stride for name, stride in pairs if name in self.values), 0 * self.rows[0]
        ).tolist()

    def each(self, past_the_end: bool = False) -> Instance:
        asm, extents = self.asm, self.space.extents
        join, number = Join(self.space, self.rule), asm.count(self.count)
        join.indices.update({name: held_in(asm.fetch(number + table)) for name, table in self._tables.items()})
        bounded: list[tuple[Linear, Domain]] = [
            (join.indices[name], self.rule.variables[name]) for name in self.variables
        ]
        rows = []
        for store, condact in zip(self.stores, self.rule.condacts, strict=True):
            # A row past the end of an open-ended type is still found, since its silent factor must be made flat.
            with extents.using({d.name: asm.span(0, extents.capacity(d)) for d in store.domains if is_open_ended(d)}):
                place = {p: join.fork().locate(condact.terms[p], store.domains[p]) for p in store.rows.positions}
            bounded += [(index, store.domains[p]) for p, index in place.items() if p in store.ends]
            rows.append(store.rows.index(place))
        for index, domain in () if past_the_end else dict.fromkeys(bounded):
            if varies(domain):
                asm.inside(index, extents.live(domain))
        factor, incoming, slopes = (number * self.size + at for at in (self.factors, self.incoming, self.slopes))
        return Instance(self, join, number, number + self.gates, factor, incoming, rows, slopes)

    def add_slopes(self, perceiving: bool) -> None:
        """The slope of the logarithm of a network's total in a factor is the incoming message, over the total."""
        asm = self.asm
        if not perceiving:
            asm.do(op.fill, Linear(self.slopes), self.count * self.size, ZERO)
        with asm.block():
            instance, total = self.each(), asm.zeroed()
            with asm.block():
                offset = instance.offset(instance.each_cell(True))
                asm.merge(total, asm.fetch(instance.factor + offset), asm.fetch(instance.incoming + offset), SUM)
            scale = asm.calculate("/", asm.constant(1.0 if perceiving else -1.0), asm.weigh(total))
            offset = instance.offset(instance.each_cell(True))
            asm.merge(instance.slopes + offset, asm.fetch(instance.incoming + offset), scale, SUM)

    def open_gates(self) -> None:
        """Find each instance's gate."""
        asm, space = self.asm, self.space
        if self.viewed:
            asm.preset(space.matched[self.rule.name], self.count)
            if any(store.senders for store in self.stores):
                with asm.block():
                    number = asm.count(self.count)
                    factors.note_messages(self, [held_in(asm.fetch(number + asm.array(rows))) for rows in self.rows])
            return
        asm.do(op.fill, Linear(self.gates), self.count, ZERO)
        with asm.block():
            instance = self.each()
            asm.merge(instance.gate, asm.weigh(factors.mass_of_match(instance.join)))
            asm.set(space.matched[self.rule.name], 1)
            factors.note_messages(self, instance.rows)
            if self.child is not None and demand.has_barren_grids(space, self.stores[self.child]):
                demand.require_undemanded(self.stores[self.child], instance.rows[self.child])
                asm.merge(instance.gate, ZERO)
