"""The instances of a conditional that has condacts: each is one factor over the rows that they name."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence, Set
from functools import cached_property

from msgspec import Struct

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous import convolving, reals, sums
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.matching import apply_ready, bind_discrete, bind_reals
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.errors import LimitError
from sigma.graph.rules import Rule, is_single, pattern_variables
from sigma.ir.linear import Linear, dot, strides_of
from sigma.language.model import Affine, Pattern, Variable, names_in, term_variables
from sigma.piecewise import Reals, Region
from sigma.vm.continuous import grids
from sigma.vm.header import ALWAYS, LEARNING, READING, TEACHING
from sigma.vm.inference.batched.batches import MAX_INSTANCES
from sigma.vm.learning import evidence
from sigma.vm.tensor.strided import LONG_AXIS

# With more instances than this, a gated conditional is taken to match few of them.
MOST_DENSE_INSTANCES = 4096


class FactorAxis(Struct, frozen=True):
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


def is_a_probability(space: Space, rule: Rule) -> bool:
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


def universal_capacities(space: Space, rule: Rule) -> dict[str, int]:
    return {name: space.extents.capacity(rule.variables[name]) for name in rule.universal if not rule.is_real(name)}


def is_sparse(space: Space, rule: Rule) -> bool:
    """Whether to keep to the instances that match: all would be too many, or would link every row to every other."""
    capacities = universal_capacities(space, rule)
    gates = [c for c in rule.conditions if not c.negated and capacities.keys() & pattern_variables(c)]
    stored = any(rule.kind(gate) == "fact" and rule.model.predicates[gate.predicate].closed for gate in gates)
    many = math.prod(capacities.values()) > MOST_DENSE_INSTANCES
    return bool(many and (gates or rule.where)) or (stored and len(rule.condacts) > 1 and len(capacities) > 1)


def is_unconstrained(rule: Rule) -> bool:
    """Whether each unique argument of the condacts has a variable to itself, which only the function may also have."""
    uses = Counter(pattern_variables(*rule.conditions, *rule.condacts) + names_in("variable", *rule.where))
    terms = rule.unique_terms(*rule.condacts)
    plain = all(isinstance(t, Variable) and uses[t.name] == 1 and t.name not in rule.regions for t in terms)
    return plain and not (rule.filters() or rule.weighing)


def is_part_of_function(space: Space, rule: Rule) -> bool:
    """Whether each factor, apart from its gate, lies in the function's table as it is."""
    function, named = space.function_of(rule), rule.in_unique_terms(*rule.condacts)
    if not function or function.reals or function.signed or rule.actions or rule.has_real_variables:
        return False
    summed = [name for name in rule.function_variables if name in rule.unique - named]
    return all(is_single(rule.variables[name]) for name in summed) and is_unconstrained(rule)


def refuse_if_many(rule: Rule, count: int) -> None:
    if count > MAX_INSTANCES:
        raise LimitError(f"{rule.name} has {count:,} instances with condacts, and can have {MAX_INSTANCES:,}")


class Instances(ABC):
    """A factor is `viewed` if it is read from the function in place. Otherwise it is built in each cycle.

    It always sums to 1 over the rows of its `children`, which are condacts, and `child` is the only one. They are
    `barren` if all can be left out when nothing is perceived. If they are `contrasted`, the likelihood's slope in each
    factor is wanted.
    """

    barren: bool
    _logarithms: Linear

    def __init__(self, space: Space, rule: Rule) -> None:
        self.space, self.rule, self.asm = space, rule, space.asm
        self.stores = [
            store for condact in rule.condacts if isinstance(store := space.stores[condact.predicate], OpenRows)
        ]
        self.function, self.capacities = space.function_of(rule), universal_capacities(space, rule)
        self.variables, self.is_gated = list(self.capacities), bool(rule.conditions or rule.where)
        self.axes = [
            FactorAxis(condact, position, store.capacities[position], position in store.reals)
            for condact, store in enumerate(self.stores)
            for position in store.columns.positions
        ]
        # A perceived real child has one node, so with its axis first, the cells that are used lie together.
        self.axes.sort(key=lambda a: (not self._goes_outermost(a), not (a.real and a.condact in self.child_condacts)))
        self.strides = strides_of(axis.capacity for axis in self.axes)
        self.size = math.prod(axis.capacity for axis in self.axes)
        self.children = self._normalised_children()
        self.child = self.children[0] if len(self.children) == 1 else None
        self.is_contrasted = space.likelihood is not None and rule.name in space.likelihood.factors
        self.viewed = is_part_of_function(space, rule) and self._can_view()

    @abstractmethod
    def _may_name_one_row(self, first: int, second: int) -> bool:
        """Whether two condacts on one predicate may do so in some instance."""

    @abstractmethod
    def _can_view(self) -> bool: ...

    @abstractmethod
    def each(self, past_the_end: bool = False) -> Instance:
        """Loop over the instances, which must be built ones, with or without those for which there is only room."""

    def _goes_outermost(self, axis: FactorAxis) -> bool:
        return axis.real or axis.capacity >= LONG_AXIS

    @cached_property
    def needs(self) -> int:
        """The modes in which the message back to each factor is wanted. With none, it is given no room."""
        teaching = (TEACHING if self.viewed else LEARNING) if self._learns_from_message else 0
        return teaching | (ALWAYS if self.rule.actions else 0) | (READING if self.space.shape.explaining else 0)

    @property
    def _learns_from_message(self) -> bool:
        return self.rule.teaches and self.function is not None and self.function.table != 0

    def logarithms_of(self, number: Linear) -> Linear:
        """The address of a flag, which if it is set is followed by the logarithms of an instance's incoming message."""
        return number * (self.size + 1) + self._logarithms

    @property
    def is_constant(self) -> bool:
        return self.viewed and self.function is not None and self.function.rule is None

    @property
    def counts_observed(self) -> bool:
        """Whether a viewed instance whose rows are all observed teaches simply by adding one to its cell."""
        natural = self.function is not None and self.function.rule == "natural" and self.function.width > 1
        return natural and not any(store.joint for store in self.stores)

    def term(self, axis: FactorAxis) -> Variable:
        return self.rule.condacts[axis.condact].terms[axis.position]  # type: ignore[return-value]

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

    @property
    def role(self) -> int:
        """When a factor is evidence by itself."""
        if self.rule.conditions:
            return evidence.CONDITIONED
        return evidence.DIRECTED if self.is_directed else evidence.UNDIRECTED

    def _normalised_children(self) -> list[int]:
        """Several are worth telling only over reals, where a factor that is built whole is large."""
        rule, own = self.rule, self.child_condacts
        if not self.function or rule.maximises or not (is_unconstrained(rule) and is_a_probability(self.space, rule)):
            return []
        if len(own) > 1 and (self.is_gated or not self.function.reals):
            return []
        alike = ((a, b) for a in own for b, store in enumerate(self.stores) if a != b and store is self.stores[a])
        are_children = child_variables(self.space, rule) == rule.in_unique_terms(*(rule.condacts[k] for k in own))
        return own if are_children and not any(self._may_name_one_row(*pair) for pair in alike) else []

    @cached_property
    def view_strides(self) -> list[int]:
        """The function's stride along each axis of a viewed factor."""
        assert self.function
        return self.along_axes(self.function.strides)

    def along_axes(self, strides: Sequence[int]) -> list[int]:
        """From a stride for each of the function's variables to one for each axis."""
        by_name = dict(zip(self.rule.function_variables, strides, strict=True))
        return [by_name.get(self.term(axis).name, 0) for axis in self.axes]

    @cached_property
    def targeted(self) -> int | None:
        """The condact that has the function's child, if actions can write to it."""
        return targeted_pattern(self.space, self.rule, self.rule.condacts)


class Instance(Struct):
    """One built instance inside a loop over them all, with the addresses of its gate, factor and incoming message.

    If it is contrasted, `slopes` has the likelihood's slope in each cell of the factor.
    """

    instances: Instances
    join: Join
    number: Linear
    gate: Linear
    factor: Linear
    incoming: Linear
    rows: Sequence[Linear]
    slopes: Linear

    @property
    def asm(self) -> Assembler:
        return self.join.asm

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
        if narrow:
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

    def multiply_incoming(self, join: Join, action: Pattern | None = None) -> list[Linear]:
        """Multiply in the incoming message, over its cells that are not 0."""
        cell = self.name_cell(join, True, action)
        join.weight = self.asm.weigh(self.incoming + self.offset(cell), join.weight)
        return cell
