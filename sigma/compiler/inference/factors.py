"""Building the factor F of each instance from its match, its function and its filters.

An instance's *gate*, g, is the mass of its match. At 0 the factor is flat, and below 1 it is mixed with a flat one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations

from msgspec.structs import replace

from sigma.compiler.continuous import reals, underflow
from sigma.compiler.inference.instances import Instance, Instances
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.relations import summarised
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.joins import can_generate
from sigma.graph.rules import Rule, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Pattern, Variable, names_in, term_variables
from sigma.piecewise import EVERYTHING, STATE, Reals
from sigma.vm import instructions as op
from sigma.vm.header import NEGATIVE_FACTOR, ONE, REAL_INSTANCES, ZERO
from sigma.vm.inference import rows
from sigma.vm.inference.batched.batches import NEARLY_ONE
from sigma.vm.storage.memory import MAX, REPLACE, SUM

# The mass of a curved density is found less exactly than others, so above this it is 1.
ROUGHLY_ONE = 1 - 1e-4
# A factor with no more cells than this is cleared whole, rather than over its live ranges.
SMALL_FACTOR = 1024


def mass_of_match(start: Join) -> int:
    """The gate of the instance that a join has bound: maximise over some unique variables, then sum over the rest."""
    rule, asm = start.rule, start.asm
    if not (start.conditions or start.tests):
        return ONE
    summed = rule.in_unique_terms(*rule.conditions) & rule.unique
    conditions = _with_lone_variables_left_out(rule)
    keys = {name: start.extents.capacity(rule.variables[name]) for name in summed & set(pattern_variables(*conditions))}
    maximised = set(start.unbound(matching.match_variables(start))) - summed

    def stream() -> tuple[Mapping[str, Linear], int]:
        join = start.fork(ONE)
        join.rule, join.conditions = (
            replace(rule, unique=frozenset(summed), maximises=False, use=None),
            list(conditions),
        )
        matching.match(join)
        return join.indices | {name: point.node for name, point in join.points.items()}, join.weight

    mass = asm.zeroed()
    with asm.block():
        asm.merge(mass, (summarised(asm, rule.name, stream, keys, MAX) if maximised else stream)()[1], mode=SUM)
    with asm.block():
        curved = any(start.space.stores[condition.predicate].uses.curved for condition in rule.conditions)
        asm.require(mass, ">", asm.constant(ROUGHLY_ONE if curved else NEARLY_ONE))
        asm.merge(mass, ONE)
    return mass


def _with_lone_variables_left_out(rule: Rule) -> list[Pattern]:
    """Summing over a variable that only one unique argument has is reading that argument as a whole."""
    uses = Counter(pattern_variables(*rule.conditions) + names_in("variable", *rule.where) + list(rule.regions))
    conditions = []
    for condition in rule.conditions:
        arguments = rule.arguments(condition)
        lone = [a.unique and isinstance(term, Variable) and uses[term.name] == 1 for a, term in arguments]
        one_row = all(a.unique or term_variables(term) or a.domain.name == STATE.name for a, term in arguments)
        if can_generate(rule, condition) and one_row:
            terms = (EVERYTHING if alone else term for alone, term in zip(lone, condition.terms, strict=True))
            condition = replace(condition, terms=tuple(terms))
        conditions.append(condition)
    return conditions


def reads_stored(rule: Rule, store: OpenRows) -> bool:
    return any(condition.predicate == store.predicate.twin_of for condition in rule.conditions)


def moves_stored(instances: Instances) -> bool:
    return len(instances.stores) == 1 and reads_stored(instances.rule, instances.stores[0])


def note_messages(instances: Instances, numbers: Sequence[Linear]) -> None:
    """Mark the rows of twins to which an instance sends a message."""
    for store, row in zip(instances.stores, numbers, strict=True):
        if store.senders:
            column = rows.READING_INSTANCE if reads_stored(instances.rule, store) else rows.ANY_INSTANCE
            store.senders.write(row, Linear(column), ONE, REPLACE)


def build_factors(instances: Instances, reusing: Callable[[Instance], None] | None = None) -> None:
    """Barren factors are built only over the ranges that the percepts have left. `reusing` may guard the work."""
    asm = instances.asm
    if instances.viewed:
        return
    with asm.block():
        instance = instances.each(past_the_end=True)
        if reusing:
            reusing(instance)
        gate = asm.fetch(instance.gate)
        with asm.block():
            asm.weigh(gate, passing=False)
            _fill(instance, _flat(instance))
        asm.weigh(gate)
        _fill(instance, ZERO)
        with underflow.noting_factor(instance) as note:
            _add_matches(instance, note)
        if any(name in instances.rule.unique for name in instances.rule.regions):
            _fill_outside_regions(instance, gate)
        if instances.is_gated:
            asm.require(gate, "<", ONE)
            _mix(instance, gate)


def _fill(instance: Instance, value: int) -> None:
    instances, asm = instance.instances, instance.asm
    if instances.size <= SMALL_FACTOR or not (instances.barren or any(axis.real for axis in instances.axes)):
        asm.do(op.fill, instance.factor, instances.size, value)
        return
    with asm.block():
        asm.merge(instance.factor + instance.offset(instance.each_cell(instances.barren)), value)


def _flat(instance: Instance) -> int:
    """The flat factor that sums to 1 over the child's row, where there is one."""
    instances, asm, breadth = instance.instances, instance.asm, ONE
    for axis in instances.axes:
        if axis.condact == instances.child:
            domain = instances.stores[axis.condact].domains[axis.position]
            if isinstance(domain, Reals):
                size = asm.constant(domain.high - domain.low)
            else:
                size = asm.number(held_in(instances.space.extents.live(domain) + 1))
            breadth = asm.calculate("*", breadth, size)
    return ONE if breadth == ONE else asm.calculate("/", ONE, breadth)


def _add_matches(instance: Instance, note: underflow.Note) -> None:
    instances, asm, join = instance.instances, instance.asm, instance.join.fork()
    rule, function = join.rule, instances.function
    join.rule = replace(rule, maximises=False)
    signed = (function is not None and function.signed) or any(table.values.min() < 0 for _, table in rule.filters())
    places = {name: (asm.zeroed(), asm.cells()) for name in rule.universal if rule.is_real(name)}
    matching.match_discrete(join)
    matching.bind_discrete(join, [n for n in rule.function_variables if n not in pattern_variables(*rule.condacts)])
    cell = instance.name_cell(join, instances.barren, summing=True)
    matching.bind_reals(join, [*matching.match_variables(join), *rule.function_variables])
    _require_one_place(join, places)
    gamma.apply_filters(join)
    if rule.weighing:
        signed, join.weight = True, asm.result(op.finite_product, gamma.weighing_value(join), join.weight)
    target = instance.factor + instance.offset(cell)
    if function and function.reals and join.rule.use and not signed:
        value, weight = gamma.parts_of_value(join, function, rule.function_variables)
    else:
        value, weight = gamma.function_value(join), join.weight
    if signed:
        with asm.block():
            asm.require(asm.calculate("*", value, weight), "<", ZERO)
            asm.do(op.fail, NEGATIVE_FACTOR, 0)
    asm.merge(target, value, weight, SUM)
    note(join, cell, value, weight)


def _require_one_place(join: Join, places: Mapping[str, tuple[int, int]]) -> None:
    """One factor stands for all the values of a universal real, so only one may match. Each has a flag and a place."""
    asm = join.asm
    reals.refuse_intervals(join)
    for name in filter(join.points.__contains__, places):
        met, place = places[name]
        with asm.block():
            asm.weigh(met)
            asm.require(place, "!=", join.points[name].x)
            asm.do(op.fail, REAL_INSTANCES, 0)
        asm.merge(met, ONE)
        asm.merge(place, join.points[name].x)


def _fill_outside_regions(instance: Instance, gate: int) -> None:
    instances, asm, join = instance.instances, instance.asm, instance.join
    with asm.block():
        cell = instance.each_cell(False)
        outside = asm.cells()
        asm.merge(outside, ONE)
        with asm.block():
            for axis, index in zip(instances.axes, cell, strict=True):
                term, domain = instances.term(axis), instances.stores[axis.condact].domains[axis.position]
                region = join.rule.regions.get(term.name, EVERYTHING) if isinstance(term, Variable) else EVERYTHING
                if isinstance(domain, Reals):
                    reals.require_within(join, reals.point_at(asm, instance.span(axis, False), index), domain, region)
                else:
                    join.extents.require(index, domain, region)
            asm.merge(outside, ZERO)
        asm.weigh(outside)
        asm.merge(instance.factor + instance.offset(cell), gate)


def _mix(instance: Instance, gate: int) -> None:
    """F + (1 - g) mean(F / g), with the stored row in place of the mean for a lone condact that moves it."""
    instances, asm = instance.instances, instance.asm
    rest, total, mean = asm.calculate("-", ONE, gate), ONE, _flat(instance)
    if instances.child is None:
        total, breadth = _total_and_breadth(instance)
        total = asm.calculate("/", total, gate)
        mean = asm.calculate("/", total, breadth)
    store, row = instances.stores[0], instance.rows[0]
    with asm.block():
        if moves_stored(instances) and store.prior:
            asm.is_zero(store.prior.end(row))
        asm.merge(instance.factor + instance.offset(instance.each_cell(instances.barren)), rest, mean, SUM)
    if moves_stored(instances) and store.prior:
        with asm.block():
            asm.is_zero(store.prior.end(row), passing=False)
            share, cell = asm.calculate("*", rest, total), instance.each_cell(instances.barren)
            stored = asm.fetch(store.prior.row(row) + instance.column(0, cell))
            asm.merge(instance.factor + instance.offset(cell), share, stored, SUM)


def each_possible_cell(instance: Instance) -> list[Linear]:
    instances, asm, cell = instance.instances, instance.asm, instance.each_cell(False)
    for first, second in combinations(range(len(instances.stores)), 2):
        if instances.stores[first] is instances.stores[second]:  # one row has one value, however often it is named
            apart = asm.calculate("!=", asm.number(instance.rows[first] - instance.rows[second]), ZERO)
            gap = asm.number(instance.column(first, cell) - instance.column(second, cell))
            alike = asm.calculate("=", gap, ZERO)
            asm.weigh(asm.calculate("+", apart, alike))
    return cell


def _total_and_breadth(instance: Instance) -> tuple[int, int]:
    instances, asm = instance.instances, instance.asm
    total, breadth = asm.zeroed(), asm.zeroed()
    with asm.block():
        cell, weight = each_possible_cell(instance), ONE
        for axis, index in zip(instances.axes, cell, strict=True):
            if axis.real:
                weight = asm.weigh(instances.space.extents.weights(instance.span(axis, False)) + index, weight)
        asm.merge(total, asm.fetch(instance.factor + instance.offset(cell)), weight, SUM)
        asm.merge(breadth, weight, mode=SUM)
    return total, breadth
