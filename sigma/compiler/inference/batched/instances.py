"""A conditional's instances as one batch: a box of its universal variables, or a list that its gates write."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from typing import cast

from msgspec import Struct

from sigma.compiler.inference import factors
from sigma.compiler.inference.batched import lookups
from sigma.compiler.inference.instances import FactorAxis, Instance, Instances, is_a_probability, is_sparse
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join, as_affine
from sigma.compiler.storage.relations import summarised
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore, OpenRows
from sigma.graph.rules import Rule, is_noisy, is_single, lowest
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.language.model import Pattern, names_in
from sigma.piecewise import Reals, Region, ranges_of, varies
from sigma.piecewise.grid import Indices
from sigma.vm import memo
from sigma.vm.addressing import HIGH, RANGE
from sigma.vm.header import ONE
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import COORDINATES, GATE, OFFSET, ROWS, Batch, Dimension
from sigma.vm.inference.batched.lookups import Lookup
from sigma.vm.learning import teaching
from sigma.vm.records import packed
from sigma.vm.storage import relations
from sigma.vm.storage.memory import MAX, START, USED

# A pool is cleared and read whole in each cycle, which pays only for a function with no more cells than this.
MOST_POOLED = 2**14


class Shift(Struct, frozen=True):
    """A universal argument whose index is that of a variable plus a constant."""

    variable: str
    amount: int


class BatchInstances(Instances):
    """`record` is the address of its Batch. A factor is viewed even if it is gated, and the gate is applied in use."""

    def __init__(self, space: Space, rule: Rule, record: int) -> None:
        super().__init__(space, rule)
        self.record, self.barren, self._logarithms = record, False, held_in(record + Batch.LOGARITHMS)
        is_twin = any(store.senders for store in self.stores)
        self.key = lookups.key_of(self)  # the variable by which a condition looks each factor up in the function
        self.key = self.key if self.key and self._fills_box and all(self._shifts_read) else None
        self.is_gated &= not self.key
        self.is_listed = bool(self.is_gated or is_twin or not (self.viewed or self.key) or self.box is None)
        self.branch = space.graph.branches.get(rule) if self.is_listed else None
        self._listed_variables = self.variables if space.shape.explaining or not self.viewed else []
        self.dimensions: dict[str, int] = {}  # the records of a box, outermost first
        self.entry_size = COORDINATES + ROWS + len(self.stores) + len(self._listed_variables)
        self.staged = self.asm.cells(self.entry_size if self.is_listed else 0)

    def _goes_outermost(self, axis: FactorAxis) -> bool:
        """A row is one variable of a batched network, so its axes stay together."""
        return any(Instances._goes_outermost(self, other) for other in self.axes if other.condact == axis.condact)

    def _may_name_one_row(self, first: int, second: int) -> bool:
        pairs = zip(self.shifts[first], self.shifts[second], strict=True)
        return not any(a and b and a.variable == b.variable and a.amount != b.amount for a, b in pairs)

    def _can_view(self) -> bool:
        rule = self.rule
        if not is_a_probability(self.space, rule) or (self.is_contrasted and self.is_gated):
            return False
        if any(store.measure or (store.prior and factors.reads_stored(rule, store)) for store in self.stores):
            return False
        strides = self._row_strides(self.view_strides)
        in_rows = [
            strides[axis.condact] * self.stores[axis.condact].columns.stride(axis.position) for axis in self.axes
        ]
        return all(strides) and in_rows == self.view_strides

    def _row_strides(self, strides: list[int]) -> list[int]:
        """The stride of each condact's last axis."""
        last = {axis.condact: stride for axis, stride in zip(self.axes, strides, strict=True)}
        return [last[condact] for condact in range(len(self.stores))]

    @cached_property
    def row_strides(self) -> list[int]:
        """The factor's stride along the columns of each condact."""
        return self._row_strides(self.view_strides if self.viewed or self.key else self.strides)

    @property
    def is_scaled(self) -> bool:
        return bool(self.viewed and self.function and self.function.scaled)

    @cached_property
    def scale_strides(self) -> list[int] | None:
        """Those of each condact in the scales of a viewed function's rows, unless the scales are not strided so."""
        if not (self.is_scaled and self.function):
            return [0] * len(self.stores)
        children = {self.rule.function_variables[child] for child in self.function.function.children}
        if any(store.joint for store in self.stores) or not children <= self.rule.unique:
            return None
        return [stride // self.function.width * teaching.ROW_FIELDS for stride in self.row_strides]

    @property
    def span(self) -> int:
        """The cells from a factor's first to its last."""
        pairs = zip(self.stores, self.row_strides, strict=True)
        return 1 + sum((store.columns.size - 1) * stride for store, stride in pairs)

    @cached_property
    def shifts(self) -> list[list[Shift | None]]:
        """For each condact and each of its universal arguments, its shift if it is one."""
        pairs = zip(self.rule.condacts, self.stores, strict=True)
        return [[self._shift(condact, store, p) for p in store.rows.positions] for condact, store in pairs]

    @cached_property
    def read(self) -> OpenRows:
        """The distribution that looks up the factors."""
        return cast(OpenRows, self.space.stores[self.rule.conditions[0].predicate])

    @cached_property
    def _shifts_read(self) -> list[Shift | None]:
        """Those of its universal arguments. A constant is a shift of no variable."""
        (condition,), shifts = self.rule.conditions, list[Shift | None]()
        for position in self.read.rows.positions:
            if isinstance(term := condition.terms[position], Region):
                shifts.append(Shift("", cast(int, self.space.extents.only(self.read.domains[position], term))))
            else:
                shift = self._shift(condition, self.read, position)
                shifts.append(shift if shift and shift.variable in self.variables else None)
        return shifts

    @property
    def _rows_named(self) -> list[tuple[OpenRows, list[Shift | None]]]:
        """Those that must all exist for an instance to."""
        return [*zip(self.stores, self.shifts, strict=True), *([(self.read, self._shifts_read)] if self.key else [])]

    def _shift(self, pattern: Pattern, store: OpenRows, position: int) -> Shift | None:
        term = pattern.terms[position]
        assert not isinstance(term, Region)
        affine = as_affine(term)
        if affine.clamp or [weight for _, weight in affine.coefficients] != [1] or affine.offset % 1:
            return None
        ((name, _),) = affine.coefficients
        amount = int(affine.offset) + lowest(self.rule.variables[name]) - lowest(store.domains[position])
        return Shift(name, amount) if abs(amount) < ENDLESS // 2**32 else None

    def range_of(self, name: str) -> range:
        """The indices that a universal variable may ever take. Those between two parts of a region are included."""
        domain, region = self.rule.variables[name], self.rule.regions.get(name)
        assert not isinstance(domain, Reals)
        spans = ranges_of(domain, region) if region else [range(self.space.extents.capacity(domain))]
        start, stop = (spans[0].start, spans[-1].stop) if spans else (0, 0)
        for store, shifts in self._rows_named:
            for size, shift in zip(store.rows.sizes, shifts, strict=True):
                if shift and shift.variable == name:
                    start, stop = max(start, -shift.amount), min(stop, size - shift.amount)
        return range(start, max(start, min(stop, self.space.extents.capacity(domain))))

    @cached_property
    def box(self) -> dict[str, range] | None:
        """The range of each variable, if the instances are all their combinations that lie within the live types."""
        return {name: self.range_of(name) for name in self.variables} if self._fills_box else None

    @property
    def _fills_box(self) -> bool:
        regions = [(self.rule.variables[name], self.rule.regions.get(name)) for name in self.variables]
        if any(region and len(ranges_of(domain, region)) > 1 for domain, region in regions):  # type: ignore[arg-type]
            return False
        return all(map(all, self.shifts))

    @property
    def most(self) -> int:
        """The instances that there is room for."""
        return math.prod(len(self.range_of(name)) for name in self.variables)

    def bounds_of(self, name: str) -> list[tuple[int, int]]:
        """The live ranges that hold a variable down, each with the shift of what must lie in it."""
        found = [(self.rule.variables[name], 0)]
        for store, shifts in self._rows_named:
            pairs = zip(store.rows.positions, shifts, strict=True)
            found += [(store.domains[p], shift.amount) for p, shift in pairs if shift and shift.variable == name]
        return [(self.space.extents.live(domain), amount) for domain, amount in dict.fromkeys(found) if varies(domain)]

    def offset_at(self, indices: Mapping[str, Linear]) -> Linear:
        """Where a viewed factor begins in its function."""
        assert self.function
        pairs = zip(self.rule.function_variables, self.function.strides, strict=True)
        return sum((indices[name] * stride for name, stride in pairs if name in self.variables), Linear())

    def coordinates_at(self, indices: Mapping[str, int]) -> list[int]:
        """Those of an instance in a box. The last is the row that looks up its factor, or 0."""
        rows = [
            sum(
                (indices.get(shift.variable, 0) + shift.amount) * stride
                for shift, stride in zip(shifts, store.rows.strides, strict=True)
                if shift
            )
            for store, shifts in self._rows_named
        ]
        offset = self.offset_at({name: Linear(index) for name, index in indices.items()}).offset
        return [offset, *rows] if self.key else [offset, *rows, 0]

    @cached_property
    def lookup(self) -> int:
        """The address of the record for `vm.inference.batched.lookups`."""
        assert self.function and self.key
        stride = self.function.strides[self.rule.function_variables.index(self.key)]
        words = packed(
            Lookup, BATCH=self.record, DISTRIBUTION=self.read.table, CELLS=self.function.cells, STRIDE=stride
        )
        return self.asm.table(words)

    @property
    def pools(self) -> bool:
        """Whether each instance teaches the whole of one small function, whose child is a row."""
        function, rule = self.function, self.rule
        if not (function and self.viewed and rule.teaches and self.counts_observed and self.most > 1):
            return False
        by_rows = self.child is not None and self.stores[self.child].columns.size == function.width
        return by_rows and self.span == function.size <= MOST_POOLED and self.space.shape.runs("vectorisation")

    @property
    def is_injective(self) -> bool:
        """Whether no two instances have the same row as their child."""
        assert self.child is not None
        named = {shift.variable for shift in self.shifts[self.child] if shift}
        return all(name in named or is_single(self.rule.variables[name]) for name in self.variables)

    def write_list(self) -> None:
        """List the instances that match, with their gates."""
        asm, rule = self.asm, self.rule
        if not self.is_listed:
            asm.preset(self.space.matched[rule.name], int(self.most > 0 and not self.key))
            return
        if self.branch:
            with self.space.agenda.on_branch(self.branch):
                with asm.block():
                    self._enlist(*self._each_match())
                asm.do(batches.admit, self.record)
            return
        inputs = self._inputs() if self.space.shape.runs("memoisation") else None
        record = asm.cells(memo.INPUTS + len(inputs or ()))
        with asm.block():
            if inputs is not None:
                asm.test(memo.is_stale, record, len(inputs), *inputs)
            asm.set(self.record + Batch.LIST + USED, 0)
            with asm.block():
                self._enlist(*self._each_match())
            if inputs is not None:
                asm.do(memo.finish, record)

    def _enlist(self, join: Join, gate: int) -> None:
        asm, rows = self.asm, []
        for condact, store in zip(self.rule.condacts, self.stores, strict=True):
            inner = join.fork(ONE)
            place = {p: inner.locate(condact.terms[p], store.domains[p]) for p in store.rows.positions}
            rows.append(store.rows.index(place))
            if inner.weight != ONE:  # a fraction names no row
                asm.require(inner.weight, "=", ONE)
        values = [join.indices[name] for name in self._listed_variables]
        offset = self.offset_at(join.indices) if self.viewed else Linear()
        for address, value in enumerate([offset, *rows, *values], self.staged + COORDINATES + OFFSET):
            if value != Linear():
                asm.set(address, value)
        asm.do(batches.enlist, self.record, gate, self.space.matched[self.rule.name])
        factors.note_messages(self, rows)

    def _inputs(self) -> list[int] | None:
        """The cells that change whenever the list may, or None if it must be written in every cycle."""
        rule, space = self.rule, self.space
        read = [space.stores[condition.predicate] for condition in rule.conditions]
        facts = [s for s in read if isinstance(s, FactStore) and (s.predicate.closed or s.name in space.kept)]
        if len(facts) < len(read) or is_noisy(*rule.where) or any(store.senders for store in self.stores):
            return None
        domains = [*rule.variables.values(), *(domain for store in (*read, *self.stores) for domain in store.domains)]
        cells = [
            *(store.content.address + relations.VERSION for store in facts),
            *(space.parameters[name] for name in names_in("parameter", *rule.where)),
            *(space.extents.live(domain) + HIGH for domain in domains if varies(domain)),
        ]
        return list(dict.fromkeys(cells))

    def _each_match(self) -> tuple[Join, int]:
        """Loop over the instances whose gates are not 0, each just once. Gives their bindings and the gate."""
        rule, join = self.rule, Join(self.space, self.rule)
        if all(name in self.variables for name in matching.match_variables(join)):
            matching.match(join)
            matching.bind_discrete(join, self.variables)
            return join, join.weight

        def matches() -> tuple[Mapping[str, Linear], int]:
            inner = Join(self.space, rule)
            matching.match_discrete(inner)
            matching.bind_discrete(inner, self.variables)
            return inner.indices, ONE

        if is_sparse(self.space, rule):
            join.indices.update(summarised(self.asm, rule.name, matches, self.capacities, MAX)()[0])
        join.enumerate(self.variables)
        return join, self.asm.weigh(factors.mass_of_match(join))

    def each(self, past_the_end: bool = False) -> Instance:
        asm, join, listed = self.asm, Join(self.space, self.rule), self.asm.cells(RANGE)
        asm.set(listed + HIGH, held_in(self.record + Batch.COUNT))
        number = asm.each(listed)
        entry = number * self.entry_size + held_in(self.record + Batch.LIST + START)
        fields = [held_in(asm.fetch(entry + field)) for field in range(COORDINATES + ROWS, self.entry_size)]
        join.indices.update(zip(self.variables, fields[len(self.stores) :], strict=True))
        factor, incoming, slopes = (
            number * self.size + held_in(self.record + start) for start in (Batch.CELLS, Batch.INCOMING, Batch.COUNTS)
        )
        return Instance(self, join, number, entry + GATE, factor, incoming, fields[: len(self.stores)], slopes)

    def indices_of(self, number: int, memory: Indices) -> dict[str, int]:
        """The variables of an instance in an explaining program."""
        if self.is_listed:
            end = memory.item(self.record + Batch.LIST + START) + (number + 1) * self.entry_size
            return dict(zip(self.variables, memory[end - len(self.variables) : end].tolist(), strict=True))
        indices = {name: self.range_of(name).start for name in self.variables}
        for name, dimension in reversed(self.dimensions.items()):
            number, digit = divmod(number, memory.item(dimension + Dimension.COUNT))
            indices[name] += digit
        return indices

    def indices_naming(self, store: OpenRows, row: int) -> dict[str, int]:
        """The variables that a row fixes, in the first condact that can name it."""
        place = [row // stride % size for stride, size in zip(store.rows.strides, store.rows.sizes, strict=True)]
        for shifts in (shifts for own, shifts in zip(self.stores, self.shifts, strict=True) if own is store):
            indices = {s.variable: index - s.amount for s, index in zip(shifts, place, strict=True) if s}
            if all(index in self.range_of(name) for name, index in indices.items()):
                return indices
        return {}
