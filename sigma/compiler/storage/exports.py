"""Copying a predicate's content to the output, for Python to read.

A small predicate is copied whole. Any other starts with the count of the cells that follow, which hold (key, value)
for each tuple of a fact, or (row, low, high, the values, and any grids) for each row that is not empty.

A predicate with open-ended arguments has a count in either case, and then their lengths. Only live rows are copied.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.storage.stores import FactStore, OpenRows, RowStore, SignalStore, Store
from sigma.ir.linear import Linear, dot, held_in, strides_of
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.cycle import DEFERRED
from sigma.vm.header import ONE, OUTPUT, THOROUGH, ZERO
from sigma.vm.storage.memory import START, USED

# Copied whole: a predicate with no more cells than this, or a distribution whose rows are no longer than the second.
MOST_COPIED_CELLS, LONGEST_COPIED_ROW = 1024, 64


def is_whole(store: Store) -> bool:
    small = store.size <= MOST_COPIED_CELLS and not store.ends
    if isinstance(store, RowStore):
        return (small or (store.columns.size <= LONGEST_COPIED_ROW and not store.predicate.closed)) and not store.reals
    return small or isinstance(store, SignalStore)


def is_fixed(store: Store) -> bool:
    """Whether an export always has the same length, and so needs no count."""
    return is_whole(store) and not store.ends


def in_place(store: Store) -> slice | None:
    """The cells of memory that an export would only copy, if it would."""
    start = (
        store.content.data if isinstance(store, RowStore) else store.content if isinstance(store, SignalStore) else 0
    )
    return slice(start, start + store.size) if start and is_fixed(store) else None


def axis_order(store: Store) -> list[int]:
    """The arguments of a whole copy, outermost first."""
    if isinstance(store, RowStore):
        return store.rows.positions + store.columns.positions
    return store.layout.positions if isinstance(store, SignalStore) else list(range(len(store.domains)))


def _emit(asm: Assembler, source: Linear | int, count: Linear | int) -> None:
    asm.do(op.emit, Linear() + source, Linear() + count)


def _emit_integers(asm: Assembler, *values: Linear) -> None:
    start = asm.cells(len(values))
    for address, value in enumerate(values, start):
        asm.set(address, value)
    _emit(asm, start, len(values))


@contextmanager
def _counted(store: Store) -> Iterator[None]:
    asm = store.asm
    start, used = asm.cells(), held_in(OUTPUT + USED)
    asm.set(start, used)
    _emit(asm, ZERO, 1)
    for position in store.ends:
        _emit(asm, store.extents.live(store.domains[position]) + 1, 1)
    with asm.block():
        yield
    asm.set(held_in(OUTPUT + START) + held_in(start), used - held_in(start) - 1)


def _emit_whole(store: Store, start: int) -> None:
    """Copy the live cells, in runs that each cover the innermost open-ended argument."""
    if not store.ends:
        _emit(store.asm, start, store.size)
        return
    order = axis_order(store)
    strides = strides_of(store.capacities[position] for position in order)
    last = max(map(order.index, store.ends))
    with _counted(store):
        outer = [
            store.extents.each(store.domains[p]) if p in store.ends else store.asm.count(store.capacities[p])
            for p in order[:last]
        ]
        length = held_in(store.extents.live(store.domains[order[last]]) + 1)
        _emit(store.asm, dot(outer, strides[:last]) + start, length * strides[last])


def export(store: Store, prediction: bool = False, deferring: bool = False) -> None:
    """With `deferring`, a large fact is left empty unless the mode is THOROUGH, and the summary says so."""
    store.asm.attribute(store.predicate)
    prediction = prediction and not store.predicate.closed
    if isinstance(store, SignalStore):
        _emit_whole(store, store.prediction if prediction else store.content)
    elif isinstance(store, FactStore):
        _export_tuples(store, prediction, deferring)
    else:
        assert isinstance(store, RowStore)
        _export_rows(store, prediction)


def _export_tuples(store: FactStore, prediction: bool, deferring: bool) -> None:
    asm, relation = store.asm, store.written if prediction else store.content
    if is_whole(store) and store.size == 1:
        _emit(asm, relation.value([Linear()] * len(store.domains)), 1)
        return
    if is_whole(store):
        cells = asm.cells(store.size)
        asm.do(op.fill, Linear(cells), store.size, ZERO)
        with asm.block():
            indices, value = relation.scan({})
            asm.merge(dot(indices, strides_of(store.capacities)) + cells, value)
        _emit(asm, cells, store.size)
        return
    with _counted(store):
        if deferring:
            deferred = asm.zeroed()
            with asm.block():
                asm.test(op.when, THOROUGH, passing=False)
                asm.inside(relation.count, asm.span(0, MOST_COPIED_CELLS), passing=False)
                asm.merge(deferred, ONE)
                asm.merge(held_in(OUTPUT + START) + DEFERRED, ONE)
            asm.weigh(deferred, passing=False)
        indices, value = relation.scan({})
        _emit_integers(asm, *relation.key(indices), held_in(value))


def _export_rows(store: RowStore, prediction: bool) -> None:
    asm = store.asm
    sheet = store.prediction if prediction and isinstance(store, OpenRows) and store.prediction else store.content
    if is_whole(store):
        _emit_whole(store, sheet.data)
        return
    with _counted(store):
        row = store.each_row()
        low, high = (held_in(asm.result(op.fetch, sheet.hull(row) + end)) for end in range(2))
        asm.is_zero(high, passing=False)
        _emit_integers(asm, row, low, high)
        _emit(asm, sheet.row(row) + low, high - low)
        for position in store.reals:
            grid = store.grid(store.grids, position, row)
            _emit(asm, grid + grids.CUTS, 2)
            _emit(asm, store.extents.cuts(grid), store.extents.cut_count(grid))
            _emit(asm, store.extents.atoms(grid), store.extents.atom_count(grid))
