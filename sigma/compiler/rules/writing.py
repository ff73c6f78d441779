"""Where the actions on each kind of predicate land."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.actions import Writing, product, two_factors
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.relations import Relation, Stream, summarised
from sigma.compiler.storage.stores import ClosedRows, FactStore, OpenRows, RowStore, SignalStore, SparseSignalStore
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import Linear
from sigma.piecewise import Region
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import DENY, EITHER, MAX, SUM
from sigma.vm.tensor import stencils

if TYPE_CHECKING:
    from sigma.compiler.inference.instances import Instances


def write(writing: Writing) -> None:
    """Any action but a positive one on an open fact, which its stratum writes."""
    store = writing.store
    if isinstance(store, SignalStore) and (writing.recording or writing.replaying):
        writing.write(partial(_to_signal, writing, store))
    elif isinstance(store, SignalStore):
        _write_signal(writing, store)
    elif isinstance(store, SparseSignalStore):
        _write_sparse_signal(writing, store)
    elif isinstance(store, FactStore):
        write_tuples(writing, store.negations if writing.action.negated else store.written)
    else:
        assert isinstance(store, RowStore)
        writing.write(partial(_to_row, writing, store))


def write_tuples(writing: Writing, relation: Relation) -> None:
    store, mode = writing.store, writing.mode
    assert isinstance(store, FactStore)

    def sink(place: dict[int, Linear], amount: int) -> None:
        indices = (
            _stored_within(writing, store, place) if mode == DENY and store.predicate.closed else writing.spread(place)
        )
        relation.put(indices, amount, mode)
        if store.applied and writing.stale:
            store.applied.put(indices, writing.stale, EITHER)

    writing.write(sink)


def _stored_within(writing: Writing, store: FactStore, place: dict[int, Linear]) -> Sequence[Linear]:
    """Only what is stored can be removed, so a region of a large type need not be walked."""
    if not writing.regions:
        return writing.spread(place)
    indices, _ = store.content.scan(place)
    for position in writing.regions:
        region = writing.action.terms[position]
        assert isinstance(region, Region)
        store.extents.require(indices[position], store.domains[position], region)
    return indices


def _write_cell(writing: Writing, store: RowStore, indices: Sequence[Linear], amount: int) -> None:
    negated = writing.action.negated
    row_buffer = store.negations if negated else store.actions
    if isinstance(store, OpenRows) and writing.rule.teaches_only(writing.action):
        row_buffer = store.backup_negations if negated else store.backups
    assert row_buffer
    candidates = store.candidates if isinstance(store, ClosedRows) and not negated else None
    row_buffer.write(store.rows.index(indices), store.columns.index(indices), amount, writing.mode, candidates)


def _to_row(writing: Writing, store: RowStore, place: dict[int, Linear], amount: int) -> None:
    indices = writing.spread(place)
    _write_cell(writing, store, indices, amount)
    stored = writing.space.stores[store.predicate.twin_of or store.name]
    if store.predicate.preview:
        assert isinstance(stored, ClosedRows)
        _write_cell(writing, stored, indices, amount)
    if isinstance(stored, ClosedRows) and stored.applied and writing.stale:
        stored.applied.write(store.rows.index(indices), Linear(), writing.stale, EITHER)


def _mark(writing: Writing, store: SignalStore, cell: Linear, weight: int = ONE) -> None:
    """A closed signal notes the cells that have matched, and the operators whose actions they were."""
    if store.matched:
        writing.asm.merge(cell + store.matched, weight, mode=SUM)
    if store.written:
        store.written.write(cell, Linear(), ZERO, SUM)
    if store.applications and writing.stale:
        store.applications.write(cell, Linear(), writing.stale, EITHER)
    elif store.applied and writing.stale:
        writing.asm.merge(cell + store.applied, writing.stale, mode=EITHER)


def _to_signal(writing: Writing, store: SignalStore, place: dict[int, Linear], amount: int) -> None:
    cell = store.layout.index(place)
    writing.asm.merge(cell + store.sums, amount, writing.sign, SUM)
    _mark(writing, store, cell)


def _write_signal(writing: Writing, store: SignalStore) -> None:
    asm, rule = writing.asm, writing.rule
    asm.attribute(rule, writing.action)
    with asm.block(evaluates=None if store.name in writing.space.on_demand else asm.origin):
        if _takes_extreme(writing):
            cell, matched, factors = _extreme_cells(writing, store)
        else:
            place, factors = _signal_terms(writing)
            cell, matched = store.layout.index(place), ONE
        asm.merge(cell + store.sums, *two_factors(asm, matched, *factors, writing.sign), SUM)
        if not writing.instances:
            _mark(writing, store, cell, matched)
    if store.matched and writing.instances:
        _mark_matches(writing, writing.instances, store)


def _write_sparse_signal(writing: Writing, store: SparseSignalStore) -> None:
    asm = writing.asm
    asm.attribute(writing.rule, writing.action)
    with asm.block():
        place, factors = _extreme_tuples(writing) if _takes_extreme(writing) else _signal_terms(writing)
        amount = asm.result(op.finite_product, *two_factors(asm, *factors, writing.sign))
        indices = [place[position] for position in sorted(place)]
        store.sums.put(indices, amount, SUM)


def _signal_terms(writing: Writing) -> tuple[dict[int, Linear], list[int]]:
    """Loop over the terms that are added to a signal: the place of each, and its factors."""
    join, place = writing.bind()
    return place, _signed_factors(writing, join, place)


def _mark_matches(writing: Writing, instances: Instances, store: SignalStore) -> None:
    """Writing skips the values that the incoming message rules out, but they have matched, and so write 0."""
    with writing.asm.block():
        join = instances.each().join
        matching.match(join)
        matching.bind_discrete(join, pattern_variables(writing.action))
        matching.bind_reals(join, pattern_variables(writing.action))
        cell = store.layout.index([writing.locate(join, position) for position in range(len(store.domains))])
        _mark(writing, store, cell)


def _signed_factors(writing: Writing, join: Join, place: Mapping[int, Linear]) -> list[int]:
    """A function or a filter that is 0 leaves an instance matched, which a closed signal can tell."""
    filters = gamma.filter_values(join, writing.action)
    return [join.weight, *filters, gamma.function_value(join), *writing.factors(join, place)]


def _takes_extreme(writing: Writing) -> bool:
    return bool(writing.rule.takes_extreme and (writing.sums or writing.merged))


def _instance_amounts(writing: Writing) -> tuple[Stream[int | str], int]:
    """Each instance's place and amount, times a sign: the least is the greatest with the signs changed.

    Within an instance, `max` maximises too, but `min` sums.
    """
    asm, rule = writing.asm, writing.rule
    sign = asm.constant(-1.0) if rule.minimises else ONE

    def amounts() -> tuple[Mapping[int | str, Linear], int]:
        join, place = writing.bind()
        return {**place, **join.indices}, product(asm, sign, *_signed_factors(writing, join, place))  # type: ignore[dict-item]

    if not (rule.minimises and writing.sums):
        return amounts, sign
    instances: dict[int | str, int] = dict(enumerate(writing.store.capacities))
    instances.update({name: writing.space.extents.capacity(rule.variables[name]) for name in writing.rivals})
    return summarised(asm, rule.name, amounts, instances, SUM, zeros=True), sign


def _extreme_tuples(writing: Writing) -> tuple[dict[int, Linear], list[int]]:
    stream, sign = _instance_amounts(writing)
    places: dict[int | str, int] = dict(enumerate(writing.store.capacities))
    indices, amount = summarised(writing.asm, writing.rule.name, stream, places, MAX, zeros=True)()
    return {position: index for position, index in indices.items() if isinstance(position, int)}, [amount, sign]


def _extreme_cells(writing: Writing, store: SignalStore) -> tuple[Linear, int, list[int]]:
    """Loop over the cells that have an instance: each, a register that holds 1 there, and its amount's factors."""
    asm, (stream, sign), positions = writing.asm, _instance_amounts(writing), range(len(store.domains))
    greatest = asm.cells(2 * store.size, store.name)
    asm.do(op.fill, Linear(greatest), 2 * store.size, ZERO)
    with asm.block():
        indices, amount = stream()
        cell = store.layout.index([indices[position] for position in positions])
        asm.do(stencils.keep_greatest, cell + greatest, store.size, amount)
    cell = store.layout.index([asm.count(capacity) for capacity in store.capacities])
    return cell, asm.weigh(cell + greatest + store.size), [asm.fetch(cell + greatest), sign]
