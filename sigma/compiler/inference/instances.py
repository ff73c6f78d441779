"""The instances of a conditional that has condacts: each is one factor over the rows that they name."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sigma.compiler.continuous import convolving, reals, sums
from sigma.compiler.rules.join import Join, as_affine
from sigma.compiler.rules.matching import apply_ready, bind_discrete, bind_reals
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.errors import LimitError
from sigma.graph.rules import Rule, is_single, lowest, names_in, pattern_variables, term_variables
from sigma.ir.linear import Linear, dot, held_in, strides_of
from sigma.ir.tensors import LONG_AXIS
from sigma.language.model import Affine, Pattern, Variable
from sigma.piecewise import Domain, Reals, Region, is_open_ended, ranges_of, varies
from sigma.piecewise.grid import Indices
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.header import ALWAYS, LEARNING, READING, TEACHING
from sigma.vm.operators import ROUNDING
from sigma.vm.storage.relations import FLEETING

MAX_INSTANCES = 2**22
# With more instances than this, a gated conditional is planned only for those that have matched.
MOST_IDLE_INSTANCES = 4096


@dataclass(frozen=True)
class FactorAxis:
    """A unique argument of one of the condacts."""

    condact: int
    position: int
    capacity: int
    real: bool


def child_variables(space: Space, rule: Rule) -> set[str]:
    function = space.function_of(rule)
    return {rule.function_variables[child] for child in function.function.children} if function else set()


def has_child(space: Space, rule: Rule, pattern: Pattern) -> bool:
    return bool(child_variables(space, rule) & rule.in_unique_terms(pattern))


def _is_a_probability(space: Space, rule: Rule) -> bool:
    """Whether a match cannot sum to more than 1: each unique variable is drawn from one row of a distribution."""
    uses = Counter(pattern_variables(*rule.conditions))
    waiting = set(uses) & rule.unique
    if any(uses[name] > 1 for name in filter(rule.is_real, waiting)):  # a product of densities has any mass
        return False
    while drawn := {name for condition in rule.conditions for name in _drawn_by(space, rule, condition, waiting)}:
        waiting -= drawn
    return not waiting


def _drawn_by(space: Space, rule: Rule, condition: Pattern, waiting: set[str]) -> set[str]:
    """The waiting variables to which a condition gives probabilities, if it is known which row it reads."""
    shifted = any(isinstance(term, Affine) for term in rule.unique_terms(condition))
    if condition.negated or condition.named or shifted or not names_one_row(space, rule, condition, waiting):
        return set()
    return waiting & rule.in_unique_terms(condition)


def names_one_row(space: Space, rule: Rule, pattern: Pattern, unbound: Set[str]) -> bool:
    return all(
        space.extents.only(argument.domain, term) is not None
        if isinstance(term, Region)
        else unbound.isdisjoint(term_variables(term))
        for argument, term in rule.arguments(pattern)
        if not argument.unique
    )


def targeted_pattern(space: Space, rule: Rule, patterns: Sequence[Pattern]) -> int | None:
    """The position of the first pattern that has the function's child, and that actions can write to."""
    for position, pattern in enumerate(patterns):
        store = space.stores[pattern.predicate]
        written = isinstance(store, OpenRows) and (store.actions or store.backups or store.backup_negations)
        if written and has_child(space, rule, pattern):
            return position
    return None


class Instances:
    """`values` has each instance's universal variables, and `rows` its row of each condact.

    A factor is `viewed` if it is simply a part of the function. Otherwise it is built in each cycle.
    """

    def __init__(self, space: Space, rule: Rule) -> None:
        self.space, self.rule, self.asm = space, rule, space.asm
        self.stores = [
            store for condact in rule.condacts if isinstance(store := space.stores[condact.predicate], OpenRows)
        ]
        self.function = space.function_of(rule)
        self.variables = [name for name in rule.universal if not rule.is_real(name)]
        self.capacities = [space.extents.capacity(rule.variables[name]) for name in self.variables]
        self.wanted = Relation(self.asm, rule.name, self.capacities, FLEETING) if self._is_sparse() else None
        self.values, self.rows = self._ground()
        self.count = len(self.rows[0])
        axes = [
            FactorAxis(condact, position, store.capacities[position], position in store.reals)
            for condact, store in enumerate(self.stores)
            for position in store.columns.positions
        ]
        self.axes = sorted(axes, key=lambda axis: not (axis.real or axis.capacity >= LONG_AXIS))
        self.strides = strides_of(axis.capacity for axis in self.axes)
        self.size = math.prod(axis.capacity for axis in self.axes)
        self.child = self._normalised_child()
        self.viewed = self._can_view()
        self.barren = self.child is not None  # whether all can be left out when nothing is perceived
        self.gates = self.asm.cells(self.count)  # their addresses also tell the factors apart
        if not self.viewed:
            purpose = f"the factor of {rule.name}"
            self.factors = self.asm.cells(self.count * self.size, purpose)
            self.incoming = self.asm.cells(self.count * self.size if self.needs else 0, purpose)
            self._logarithms = self.asm.cells(self.count * (self.size + 1) if rule.teaches else 0, purpose)
            self.table = self.asm.array(np.ascontiguousarray(self.values))

    @cached_property
    def needs(self) -> int:
        """The modes in which the message back to each factor is wanted. With none, it is given no room."""
        teaching = (TEACHING if self.viewed else LEARNING) if self.rule.teaches else 0
        return teaching | (ALWAYS if self.rule.actions else 0) | (READING if self.space.shape.explaining else 0)

    def logarithms_of(self, number: Linear) -> Linear:
        """The address of a flag, which if it is set is followed by the logarithms of an instance's incoming message."""
        return number * (self.size + 1) + self._logarithms

    def _is_sparse(self) -> bool:
        """Whether to plan only the instances that have matched: all would be too many, or would link every row."""
        rule = self.rule
        gates = [c for c in rule.conditions if not c.negated and set(pattern_variables(c)) & set(self.variables)]
        stored = any(rule.kind(gate) == "fact" and rule.model.predicates[gate.predicate].closed for gate in gates)
        many = math.prod(self.capacities) > MOST_IDLE_INSTANCES
        return bool(many and (gates or rule.where)) or (stored and len(rule.condacts) > 1 and len(self.variables) > 1)

    def _ground(self) -> tuple[Indices, list[Indices]]:
        """The bindings under which every condact names a row of its type, and those rows."""
        values = self._bindings()
        valid, rows = np.ones(len(values), bool), []
        for condact, store in zip(self.rule.condacts, self.stores, strict=True):
            row = np.zeros(len(values), np.int64)
            for position, stride in zip(store.rows.positions, store.rows.strides, strict=True):
                term = condact.terms[position]
                assert not isinstance(term, Region)
                affine = as_affine(term)
                index = np.full(len(values), affine.offset - lowest(store.domains[position]))
                for name, coefficient in affine.coefficients:
                    index += coefficient * (self.column(name, values) + lowest(self.rule.variables[name]))
                index = index.clip(0, store.capacities[position] - 1) if affine.clamp else index
                nearest = np.rint(index).astype(np.int64)
                valid &= (abs(index - nearest) <= ROUNDING) & (nearest >= 0) & (nearest < store.capacities[position])
                row += nearest * stride
            rows.append(row)
        return values[valid], [row[valid] for row in rows]

    def column(self, name: str, values: Indices) -> Indices:
        return values[:, self.variables.index(name)] if name in self.variables else np.zeros(len(values), np.int64)

    def _bindings(self) -> Indices:
        if self.wanted:
            planned = dict(self.space.shape.instances).get(self.rule.name, ())
            self._refuse_if_many(len(planned))
            return np.array(planned, np.int64).reshape(len(planned), len(self.variables))
        self._refuse_if_many(math.prod(self.capacities))
        choices = []
        for name, capacity in zip(self.variables, self.capacities, strict=True):
            domain, region = self.rule.variables[name], self.rule.regions.get(name)
            assert not isinstance(domain, Reals)
            spans = ranges_of(domain, region) if region else [range(capacity)]
            choices.append(np.concatenate([np.arange(span.start, min(span.stop, capacity)) for span in spans]))
        columns = [grid.ravel() for grid in np.meshgrid(*choices, indexing="ij")]
        return np.column_stack(columns) if columns else np.zeros((1, 0), np.int64)

    def _refuse_if_many(self, count: int) -> None:
        if count > MAX_INSTANCES:
            raise LimitError(f"{self.rule.name} has {count:,} instances with condacts, and can have {MAX_INSTANCES:,}")

    def term(self, axis: FactorAxis) -> Variable:
        return self.rule.condacts[axis.condact].terms[axis.position]  # type: ignore[return-value]

    @cached_property
    def unconstrained(self) -> bool:
        """Whether each unique argument has a variable to itself, which only the function may also have."""
        rule, terms = self.rule, self.rule.unique_terms(*self.rule.condacts)
        uses = Counter(pattern_variables(*rule.conditions, *rule.condacts) + names_in("variable", *rule.where))
        plain = all(isinstance(t, Variable) and uses[t.name] == 1 and t.name not in rule.regions for t in terms)
        return plain and not rule.filters()

    @cached_property
    def child_condacts(self) -> list[int]:
        return [position for position, c in enumerate(self.rule.condacts) if has_child(self.space, self.rule, c)]

    @cached_property
    def matched_variables(self) -> set[str]:
        """Those that the conditions bear on, themselves or through a test."""
        rule = self.rule
        return {*pattern_variables(*rule.conditions), *names_in("variable", *rule.where)} if rule.conditions else set()

    @cached_property
    def is_directed(self) -> bool:
        """Whether the factor is a distribution over its children, which tells its other rows nothing by itself."""
        children, named = child_variables(self.space, self.rule), self.rule.in_unique_terms(*self.rule.condacts)
        return bool(children) and children <= named and not named & self.matched_variables

    def _normalised_child(self) -> int | None:
        """The condact over whose row the factor always sums to 1, if there is one."""
        plain = self.function and self.unconstrained and not self.rule.maximises
        if not (plain and _is_a_probability(self.space, self.rule)):
            return None
        children = child_variables(self.space, self.rule)
        for position, condact in enumerate(self.rule.condacts):
            if children == self.rule.in_unique_terms(condact):
                others = [
                    rows
                    for k, rows in enumerate(self.rows)
                    if k != position and self.stores[k] is self.stores[position]
                ]
                return None if any((rows == self.rows[position]).any() for rows in others) else position
        return None

    def _can_view(self) -> bool:
        rule = self.rule
        if not (self.function and self.unconstrained) or rule.conditions or rule.where or rule.actions:
            return False
        named = {self.term(axis).name for axis in self.axes}
        in_function = set(rule.function_variables)
        return (
            not any(axis.real for axis in self.axes)
            and not (self.function.reals or self.function.signed)
            and not any(varies(rule.variables[name]) for name in self.variables)
            and not any(is_open_ended(store.domains[p]) for store in self.stores for p in store.rows.positions)
            and all(name in named or name in self.variables or is_single(rule.variables[name]) for name in in_function)
            and (named <= in_function or self.targeted is None)
        )

    @cached_property
    def view_strides(self) -> list[int]:
        """The function's stride along each axis of a viewed factor."""
        assert self.function
        strides = dict(zip(self.rule.function_variables, self.function.strides, strict=True))
        return [strides.get(self.term(axis).name, 0) for axis in self.axes]

    @cached_property
    def targeted(self) -> int | None:
        """The condact that has the function's child, if actions can write to it."""
        return targeted_pattern(self.space, self.rule, self.rule.condacts)

    def each(self, past_the_end: bool = False) -> Instance:
        """Loop over the instances, which must be built ones, with or without those for which there is only room."""
        join, number = Join(self.space, self.rule), self.asm.count(self.count)
        for position, name in enumerate(self.variables):
            join.indices[name] = held_in(
                self.asm.result(op.fetch, number * len(self.variables) + position + self.table)
            )
        instance = Instance(self, join, number)
        if not past_the_end:
            instance.require_live()
        return instance


class Instance:
    """One instance inside a loop over them all."""

    def __init__(self, instances: Instances, join: Join, number: Linear) -> None:
        self.instances, self.join, self.asm = instances, join, join.asm
        self.number, self.gate = number, number + instances.gates
        self.factor = number * instances.size + instances.factors
        self.incoming = number * instances.size + instances.incoming
        self._bounded: list[tuple[Linear, Domain]] = []
        self.rows = [self._row(store, c) for store, c in zip(instances.stores, join.rule.condacts, strict=True)]

    def _row(self, store: OpenRows, condact: Pattern) -> Linear:
        """A row past the end of an open-ended type is still found, since its silent factor must be made flat."""
        extents = store.extents
        with extents.using({d.name: self.asm.span(0, extents.capacity(d)) for d in store.domains if is_open_ended(d)}):
            place = {p: self.join.fork().locate(condact.terms[p], store.domains[p]) for p in store.rows.positions}
        self._bounded += [(index, store.domains[p]) for p, index in place.items() if p in store.ends]
        return store.rows.index(place)

    def require_live(self) -> None:
        """Go on only if the instance's variables and rows lie within their types, as those now are."""
        variables = [(self.join.indices[name], self.join.rule.variables[name]) for name in self.instances.variables]
        for index, domain in dict.fromkeys(variables + self._bounded):
            if varies(domain):
                self.asm.inside(index, self.join.extents.live(domain))

    def span(self, axis: FactorAxis, narrow: bool) -> Linear:
        store, row = self.instances.stores[axis.condact], self.rows[axis.condact]
        return store.focus(axis.position, row) if narrow else store.live(axis.position, row)

    def offset(self, cell: Sequence[Linear]) -> Linear:
        return dot(cell, self.instances.strides)

    def each_cell(self, narrow: bool) -> list[Linear]:
        return [self.asm.each(self.span(axis, narrow)) for axis in self.instances.axes]

    def column(self, condact: int, cell: Sequence[Linear]) -> Linear:
        indices = {
            axis.position: index
            for axis, index in zip(self.instances.axes, cell, strict=True)
            if axis.condact == condact
        }
        return self.instances.stores[condact].columns.index(indices)

    def name_cell(self, join: Join, narrow: bool, action: Pattern | None = None, summing: bool = False) -> list[Linear]:
        """Bind the condacts' variables, and loop over the cells of the factor that they name.

        With `summing`, reals that are added together may be summed out instead of bound.
        """
        instances, cell = self.instances, {}
        for axis in instances.axes:
            term, span = instances.term(axis), self.span(axis, narrow)
            if not axis.real and isinstance(term, Variable) and join.unbound([term.name]):
                cell[axis] = self.asm.each(span)
                join.bind(term.name, cell[axis])
                apply_ready(join)
        bind_discrete(join, pattern_variables(*join.rule.condacts))
        for axis in sorted(instances.axes, key=lambda axis: not axis.real):
            if axis.real:
                cell[axis] = self._real_node(join, axis, action, summing)
            elif axis not in cell:
                cell[axis] = self._index(join, axis, narrow, action)
        return [cell[axis] for axis in instances.axes]

    def _index(self, join: Join, axis: FactorAxis, narrow: bool, action: Pattern | None) -> Linear:
        term = self.instances.term(axis)
        bind_reals(join, term_variables(term), action=action)
        index = join.locate(term, self.instances.stores[axis.condact].domains[axis.position])
        if narrow and all(register > 0 for register, _ in index.terms):  # a sweep has its own ranges
            self.asm.inside(index, self.span(axis, True))
        return index

    def _real_node(self, join: Join, axis: FactorAxis, action: Pattern | None, summing: bool) -> Linear:
        term, grid = self.instances.term(axis), self.span(axis, False)
        domain = self.instances.stores[axis.condact].domains[axis.position]
        assert isinstance(domain, Reals)
        if not (lacking := join.unbound(join.rule.reals_in(term))):
            return reals.deposit(join, grid, reals.point_of(join, term, domain), grids.DEPOSIT)
        if summing and convolving.can_convolve(join, term, None):
            return convolving.convolve(join, term, grid, None)
        return sums.drive(join, term, lacking, grid, action)

    def hear_incoming(self, join: Join, action: Pattern | None = None) -> list[Linear]:
        """Multiply in the incoming message, over its cells that are not 0."""
        cell = self.name_cell(join, True, action)
        join.weight = self.asm.weigh(self.incoming + self.offset(cell), join.weight)
        return cell
