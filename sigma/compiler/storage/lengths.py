"""The length of each open-ended type: one past the highest index that is perceived or stored.

Each closed predicate keeps an upper bound on what it holds, which storing raises and the next cycle draws tight.
"""

from __future__ import annotations

from collections.abc import Mapping

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import ClosedRows, FactStore, SignalStore, Store
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.vm import instructions as op
from sigma.vm.header import UNSOLVED


def measure(space: Space) -> None:
    """Set the live ranges for a solve, once its percepts are in."""
    asm = space.asm
    measure_stored(space)
    for length in space.extents.lengths.values():
        asm.set(length.written + 1, held_in(length.stored + 1))
        _raise(asm, length.written + 1, held_in(length.perceived))
        asm.set(length.perceived, 0)
        if space.kept:
            with asm.block():
                asm.is_zero(held_in(length.written + 1) - held_in(length.live + 1), passing=False)
                asm.set(UNSOLVED, 1)
        asm.set(length.live + 1, held_in(length.written + 1))


def measure_stored(space: Space) -> None:
    asm, lengths = space.asm, space.extents.lengths
    for name, least in space.model.least_lengths.items():
        asm.set(lengths[name].stored + 1, least)
    for store in space.stores.values():
        for position, end in store.ends.items() if store.predicate.closed else ():
            asm.attribute(store.predicate)
            if not isinstance(store, SignalStore):  # a signal's row is stored even if it holds 0
                _tighten(store, position)
            _raise(asm, lengths[store.domains[position].name].stored + 1, held_in(end))
    asm.attribute(None)


def emit_stored(space: Space) -> None:
    measure_stored(space)
    for name in space.model.least_lengths:
        space.asm.do(op.emit, Linear(space.extents.lengths[name].stored + 1), Linear(1))


def note_stored(store: Store, indices: Mapping[int, Linear]) -> None:
    """Raise a closed predicate's bounds to take in a cell."""
    for position, end in store.ends.items():
        _raise(store.asm, end, indices[position] + 1, lasting=True)


def clear(store: Store) -> None:
    for end in store.ends.values():
        store.asm.do(op.log_for_undo, Linear(end), Linear(1))
        store.asm.set(end, 0)


def _raise(asm: Assembler, cell: int, value: Linear, lasting: bool = False) -> None:
    with asm.block():
        asm.inside(value - held_in(cell), asm.span(1, ENDLESS))
        if lasting:
            asm.do(op.log_for_undo, Linear(cell), Linear(1))
        asm.set(cell, value)


def _tighten(store: Store, position: int) -> None:
    """Look through the whole predicate only if its last place has been emptied."""
    asm, end = store.asm, store.ends[position]
    found = asm.zeroed()
    with asm.block():
        asm.is_zero(held_in(end), passing=False)
        with asm.block():
            with asm.block(searches=True):
                _each_stored(store, {position: held_in(end) - 1})
            asm.set(found, 1)
        asm.is_zero(held_in(found))
        with asm.block():
            _raise(asm, found, _each_stored(store, {})[position] + 1)
        asm.do(op.log_for_undo, Linear(end), Linear(1))
        asm.set(end, held_in(found))


def _each_stored(store: Store, known: dict[int, Linear]) -> Mapping[int, Linear]:
    """Loop over the tuples or rows that hold something, with the cells of any open-ended unique argument."""
    asm = store.asm
    if isinstance(store, FactStore):
        return dict(enumerate(store.content.scan(known)[0]))
    assert isinstance(store, ClosedRows)
    place = dict(known)

    def bind(positions: list[int]) -> None:
        for p in (p for p in positions if p not in known):
            if p in store.ends:
                span = asm.cells(2)
                asm.set(span + 1, held_in(store.ends[p]))
                place[p] = asm.each(span)
            else:
                place[p] = asm.each(
                    store.live(p, store.rows.index(place) if p in store.reals else Linear(), store.grids)
                )

    bind(store.rows.positions)
    row = store.rows.index(place)
    asm.is_zero(store.content.end(row), passing=False)
    if not store.ends.keys().isdisjoint(store.columns.positions):
        bind(store.columns.positions)
        asm.weigh(store.content.row(row) + store.columns.index(place))
    return place
