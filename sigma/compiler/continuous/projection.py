"""What actions have deposited on a real row: telling a negative score from a dip, and a mass from a density."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from sigma.compiler.continuous import point_masses
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowBuffer, RowStore
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Pattern, Variable
from sigma.piecewise import Reals
from sigma.vm import instructions as op
from sigma.vm.continuous import densities, grids, projection, ridges
from sigma.vm.header import ONE, TOO_COARSE, ZERO
from sigma.vm.storage.memory import MAX


def allow_for_signs(space: Space, store: RowStore, grid: Linear, domain: Reals) -> None:
    """Tell a grid that was just begun whether scores on it can be negative, and whether that is an error."""
    asm = store.asm
    if any(_may_be_negative(space, *writer) for writer in space.writers[store.name]):
        asm.set(grid + grids.SIGNED, 1 if store.is_scored else grids.CHECKED)
        for bound in (domain.low, domain.high) if _is_exact(space, store) else ():
            asm.do(grids.mark, grid, asm.constant(bound))


def _may_be_negative(space: Space, rule: Rule, action: Pattern) -> bool:
    function, signals = space.function_of(rule), any(rule.kind(c) == "signal" for c in rule.conditions)
    filtered = any(table.values.min() < 0 for _, table in rule.filters(action))
    return bool(action.expression or signals or filtered or (function and function.signed))


def _is_exact(space: Space, store: RowStore) -> bool:
    """Whether what is deposited on a row is too exact to dip by itself."""
    summed = any(len(rule.reals_in(term)) > 1 for rule, action in space.writers[store.name] for term in action.terms)
    return not (summed or pieces_for(space.degrees.working[store.name]))


def mark_negative(join: Join, action: Pattern, place: Mapping[int, Linear], amount: int, shares: int) -> None:
    """Mark where an amount is negative apart from the `shares` that deposit it. A dip there is no approximation's."""
    asm, store = join.asm, join.space.stores[action.predicate]
    assert isinstance(store, RowStore)
    if (
        store.predicate.kind == "distribution"
        and not action.negated
        and _may_be_negative(join.space, join.rule, action)
    ):
        with asm.block():
            asm.require(asm.calculate("/", amount, shares), "<", ZERO)
            for position in store.reals:
                grid = store.live(position, store.rows.index(dict(place)))
                asm.do(grids.mark, grid, asm.fetch(store.extents.positions(grid) + place[position]))


def repair_rows(space: Space, store: RowStore, backups: bool) -> None:
    """Deposits may dip below 0, and leave out of each atom the density that is there as well."""
    asm, row_buffer = store.asm, store.backups if backups and isinstance(store, OpenRows) else store.actions
    if row_buffer and store.predicate.kind == "distribution":
        asm.attribute(store.predicate)
        with asm.block():
            row = store.each_row()
            asm.is_zero(row_buffer.end(row), passing=False)
            asm.do(op.copy, row_buffer.support(row), store.whole(row), Linear(2))
            if store.refinements and not (store.is_scored or backups) and _has_ridges(space, store):
                _flatten_ridges(store, row_buffer, row)
            for position in store.reals:
                asm.do(projection.repair_row, store.live(position, row), row_buffer.row(row), *store.blocks(position))
    if isinstance(store, OpenRows) and store.predicate.kind == "distribution" and not backups:
        _meet_masses(space, store)


def _has_ridges(space: Space, store: RowStore) -> bool:
    """A sum that shares a real with another argument has slanting edges, or is a line if its other terms are points."""
    written = ([rule.reals_in(action.terms[p]) for p in store.reals] for rule, action in space.writers[store.name])
    return any(max(map(len, terms)) > 1 and len(set().union(*terms)) < sum(map(len, terms)) for terms in written)


def _flatten_ridges(store: RowStore, row_buffer: RowBuffer, row: Linear) -> None:
    """Begin the cycle again, with more cuts, if that would blur them less."""
    asm, failed = store.asm, store.asm.zeroed()
    for position in store.reals:
        outer, inner = store.blocks(position)
        lines = row_buffer.row(row), store.weights(row), store.extents.nodes * inner, outer, inner
        with asm.block():
            asm.test(ridges.flatten, store.live(position, row), store.refinements_of(position, row), *lines)
            asm.merge(failed, ONE)
    with asm.block():
        asm.weigh(failed)
        asm.do(op.fail, TOO_COARSE, 0)


def _learned_masses(space: Space, store: OpenRows) -> Iterator[tuple[FunctionStore, int]]:
    """The densities that are learned over a predicate, each with the position of the argument that is its child."""
    for rule in space.linkers[store.name]:
        if (function := space.function_of(rule)) and function.pointed:
            child = Variable(rule.function_variables[function.pointed[0]])
            condacts = [c for c in rule.condacts if c.predicate == store.name and child in c.terms]
            yield from ((function, condact.terms.index(child)) for condact in condacts)


def _meet_masses(space: Space, store: OpenRows) -> None:
    """Where an exact percept meets a mass, the evidence is that mass, and no longer a density."""
    asm, learned, buffers = (
        store.asm,
        list(_learned_masses(space, store)),
        [s for s in (store.actions, store.prior) if s],
    )
    if not (buffers or learned):
        return
    with asm.block():
        if not buffers:
            asm.is_zero(sum((held_in(f.frame + densities.POINTS) for f, _ in learned), Linear()), passing=False)
        row = store.each_row()
        asm.is_zero(store.seen.end(row), passing=False)
        met = asm.zeroed()
        with asm.block():
            column = store.each_column(row)
            asm.weigh(store.percepts.row(row) + store.columns.index(column))
            asm.weigh(point_masses.is_mass(store, store.percepts, row, column))
            for row_buffer in buffers:
                asm.merge(met, point_masses.is_mass(store, row_buffer, row, column), mode=MAX)
            for function, position in learned:
                with asm.block():
                    place = asm.fetch(store.extents.positions(store.live(position, row)) + column[position])
                    asm.require(function.each_point_mass()[1], "=", place)
                    asm.merge(met, ONE)
        asm.weigh(met)
        percept = store.percepts.row(row) + store.columns.index(store.each_column(row))
        asm.merge(percept, asm.fetch(percept), asm.constant(grids.ATOM_WEIGHT))
