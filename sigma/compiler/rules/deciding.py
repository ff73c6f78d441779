"""The decision: every closed predicate changes at once, the operators last."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sigma.compiler import continuous
from sigma.compiler.backend.assembler import site
from sigma.compiler.storage.lengths import note_stored
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import (
    ClosedRows,
    FactStore,
    SignalStore,
    SparseSignalStore,
    Store,
    address_of,
    start_and_step,
)
from sigma.graph.operators import SELECTED
from sigma.graph.relevance import is_implied
from sigma.ir.linear import Linear, held_in
from sigma.language.checking.reflection import CHOICE
from sigma.language.model import is_operator
from sigma.vm import instructions as op
from sigma.vm.header import HALTED, ONE, ZERO
from sigma.vm.inference import decisions, previews
from sigma.vm.operators import ROUNDING
from sigma.vm.storage.memory import REPLACE
from sigma.vm.tensor import stencils

if TYPE_CHECKING:
    from sigma.compiler.reflection import Reflector

SELECTIONS = {
    None: decisions.KEEP,
    "best": decisions.BEST,
    "sample": decisions.SAMPLE,
    "boltzmann": decisions.BOLTZMANN,
    "mean": decisions.MEAN,
}


def decide(space: Space, reflector: Reflector | None) -> None:
    asm, chance = space.asm, reflector.chance if reflector else 0
    for name, store in sorted(space.stores.items(), key=lambda item: is_operator(item[0])):
        written = store.uses.actions or store.uses.negations
        if not store.predicate.closed:
            continue
        asm.attribute(store.predicate)
        if reflector and name in (SELECTED, CHOICE):
            assert isinstance(store, ClosedRows)
            reflector.list_operators(store, _describe(space, store))
        elif isinstance(store, FactStore):
            with space.agenda.on_writing(store.negations.listener, store.written.listener, task=store.decision):
                _decide_fact(space, store)
        elif isinstance(store, SignalStore) and written:
            _decide_signal(space, store)
        elif isinstance(store, ClosedRows) and (store.twin or is_operator(name)):
            _decide_rows(space, store, chance)
        elif isinstance(store, ClosedRows) and written:
            with space.agenda.on_writing(
                *(row_buffer.listener for row_buffer in (store.actions, store.negations) if row_buffer)
            ):
                _decide_rows(space, store, chance)
    halt = space.stores["Halt"]
    assert isinstance(halt, FactStore)
    asm.attribute(halt.predicate)
    with asm.block():
        asm.is_zero(halt.content.live, passing=False)
        # The doubt in a stored prior is no reason to halt.
        asm.require(halt.content.value([]), ">", asm.constant(ROUNDING))
        asm.set(HALTED, 1)


def _in_substate(space: Space, store: Store) -> int:
    """A register that is not 0 where a store must gain nothing: memories and time are of the real state alone."""
    if not (space.model.reflection and is_implied(store.predicate)):
        return ZERO
    depth = space.stores[space.model.built_in("Depth")]
    assert isinstance(depth, SignalStore)
    return depth.content


def _unless_remembering_a_substate(space: Space, store: Store) -> None:
    if (depth := _in_substate(space, store)) != ZERO:
        space.asm.weigh(depth, passing=False)


def _decide_fact(space: Space, store: FactStore) -> None:
    asm = store.asm
    if isinstance(store, SparseSignalStore):
        asm.do(op.tidy, store.content.address)
        with asm.block():
            _unless_remembering_a_substate(space, store)
            store.content.put(*store.sums.scan({}, zeros=True), REPLACE)
        return
    if store.uses.actions and store.ends:
        with asm.block():
            _unless_remembering_a_substate(space, store)
            note_stored(store, dict(enumerate(store.written.scan({})[0])))
    if store.uses.actions or store.uses.negations or store.size > 1:
        relations = [
            each.address if each else 0 for each in (store.content, store.negations, store.written, store.applied)
        ]
        asm.do(decisions.decide_fact, *relations, store.uses.stale, _in_substate(space, store))


def _decide_signal(space: Space, store: SignalStore) -> None:
    asm = store.asm
    with asm.block():
        _unless_remembering_a_substate(space, store)
        if store.written:
            cell = store.written.each_written()
            _store_cell(store, cell, asm.result(op.finite_product, asm.fetch(cell + store.sums), ONE))
            return
        asm.test(op.any_nonzero, Linear(store.matched), store.size)
        if store.size > 1 and not (store.applied or store.ends):
            asm.do(stencils.store_matched, store.content, store.sums, store.matched, store.size)
            return
        indices = [store.each(position) for position in range(len(store.domains))]
        cell = store.layout.index(indices)
        asm.weigh(cell + store.matched)
        note_stored(store, dict(enumerate(indices)))
        _store_cell(store, cell, asm.fetch(cell + store.sums))


def _store_cell(store: SignalStore, cell: Linear, new: int) -> None:
    asm = store.asm
    if store.applied:
        with asm.block():
            operators = asm.weigh(cell + store.applied)
            change = asm.calculate("abs", asm.calculate("-", new, asm.fetch(cell + store.content)))
            asm.require(change, ">", asm.constant(decisions.TIE))
            asm.do(decisions.make_stale, operators)
    asm.do(op.log_for_undo, cell + store.content, Linear(1))
    asm.merge(cell + store.content, new)


def _describe(space: Space, store: ClosedRows, chance: int = 0) -> int:
    """The address of a decision's table, in the order of the fields in `sigma.vm.inference.decisions`."""
    asm, predicate, columns = store.asm, store.predicate, store.columns
    selection = decisions.KEEP if store.reals and predicate.select == "mean" else SELECTIONS[predicate.select]
    return asm.table(
        [
            *map(address_of, (store.held, store.actions, store.candidates, store.negations)),
            store.twin.table if store.twin else 0,
            int(not store.follows_twin),
            address_of(store.applied),
            selection,
            asm.constant(predicate.temperature),
            int(is_operator(store.name)),
            space.staleness.bits.get(store.name, 0),
            site(store.name),
            chance,
            store.rows.size,
            *start_and_step(store.weights),
            asm.cells(columns.size, store.name),
            len(columns.sizes),
            *(word for pair in zip(columns.strides, columns.sizes, strict=True) for word in pair),
        ]
    )


def preview(space: Space, store: ClosedRows) -> None:
    """Make the actions of a twin that is only read show what the decision will do."""
    if store.reals:
        continuous.projection.repair_rows(space, store, backups=False)
    store.asm.do(previews.preview, _describe(space, store))


def _decide_rows(space: Space, store: ClosedRows, chance: int) -> None:
    asm = store.asm
    note_stored(store, {p: held_in(store.span(p) + 1) - 1 for p in store.ends})
    if not store.reals:
        asm.do(decisions.decide, _describe(space, store, chance))
        return
    with asm.block():
        row = store.each_row()
        if not store.follows_twin and not is_operator(store.name):
            percepts = (store.twin.seen, store.twin.denied) if store.twin else ()
            ends = [row_buffer.end(row) for row_buffer in (store.actions, store.negations, *percepts) if row_buffer]
            asm.is_zero(sum(ends, Linear()), passing=False)
        if store.predicate.kind == "fact":
            changed = asm.zeroed()
            continuous.storing.decide_fact(store, row, changed)
            if store.applied:
                with asm.block():
                    asm.weigh(changed)
                    asm.do(decisions.make_stale, asm.fetch(store.applied.row(row)))
        else:
            continuous.storing.decide_distribution(space, store, row, _describe(space, store))
        with asm.block():
            asm.is_zero(store.held.end(row))
            store.content.clear(row, lasting=True)
        asm.is_zero(store.held.end(row), passing=False)
        if store.predicate.select:
            continuous.storing.store_point(space, store, row)
        else:
            continuous.storing.store_row(space, store, row)
