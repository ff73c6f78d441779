"""Copying a predicate's content to the output, for Python to read.

A dense predicate is copied whole, as far as its rows are live. Any other has (key, value) for each tuple of a fact, or
(row, low, high, the values, and any grids) for each row that is not empty. Unless its length is fixed, an export starts
with the count of the cells that follow, and the first of those are the lengths of any open-ended arguments.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.storage.stores import FactStore, OpenRows, RowBuffer, RowStore, SignalStore, Store
from sigma.ir.linear import Linear, dot, held_in, strides_of
from sigma.piecewise import Reals, grows
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.header import ONE, OUTPUT, THOROUGH, ZERO
from sigma.vm.requests import DEFERRED
from sigma.vm.storage.memory import START, USED

# Copied whole: a predicate with no more cells than this, or a distribution whose rows are no longer than the second.
MOST_COPIED_CELLS, LONGEST_COPIED_ROW = 1024, 64
# A query copies an open predicate with more cells than this only when it is read. Its count is then LEFT_OUT.
MOST_PROMPT_CELLS, LEFT_OUT = 2**14, -1


def is_whole(store: Store) -> bool:
    small = store.size <= MOST_COPIED_CELLS and not (store.ends or store.predicate.gaussian)
    if isinstance(store, RowStore):
        return (small or (store.columns.size <= LONGEST_COPIED_ROW and not store.predicate.closed)) and not store.reals
    return small or isinstance(store, SignalStore)


def is_fixed(store: Store) -> bool:
    """Whether an export always has the same length, and so needs no count."""
    prompt = store.size <= MOST_PROMPT_CELLS or store.predicate.closed or isinstance(store, FactStore)
    return is_whole(store) and prompt and not store.ends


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


def export(store: Store, prediction: bool = False, deferring: bool = False) -> None:
    """With `deferring`, a large predicate is left out unless the mode is THOROUGH, and the summary says so."""
    asm, prediction = store.asm, prediction and not store.predicate.closed
    asm.attribute(store.predicate)
    if is_fixed(store):
        _emit(asm, _as_array(store, prediction), store.size)
        return
    with asm.block():
        if deferring and (isinstance(store, FactStore) or stays_in_place(store)):
            _defer_if_large(store)
        with _counted(store):
            if is_whole(store):
                _emit_live(store, _as_array(store, prediction))
            elif isinstance(store, GaussianStore):
                store.export(prediction)
            elif isinstance(store, FactStore):
                relation = store.written if prediction else store.content
                indices, value = relation.scan({})
                _emit_integers(asm, *relation.key(indices), held_in(value))
            else:
                assert isinstance(store, RowStore)
                _emit_rows(store, _sheet(store, prediction))


def stays_in_place(store: Store) -> bool:
    """Whether a query leaves a predicate where it can still be read. It takes back its closed percepts and symbols."""
    by_rows = isinstance(store, RowStore) and not is_whole(store)
    return not (store.predicate.closed or store.predicate.gaussian or (by_rows and _has_grids_or_growing_rows(store)))


def _has_grids_or_growing_rows(store: Store) -> bool:
    return any(isinstance(a.domain, Reals) or (grows(a.domain) and not a.unique) for a in store.predicate.arguments)


def _defer_if_large(store: Store) -> None:
    """Go on only if the predicate is to be copied now."""
    asm, deferred = store.asm, store.asm.zeroed()
    with asm.block():
        asm.test(op.when, THOROUGH, passing=False)
        if isinstance(store, FactStore):
            asm.inside(store.content.count, asm.span(0, MOST_COPIED_CELLS), passing=False)
        else:
            asm.require(_live_cells(store), ">", asm.constant(MOST_PROMPT_CELLS))
        asm.merge(deferred, ONE)
        asm.merge(held_in(OUTPUT + START) + DEFERRED, ONE)
        _emit_integers(asm, Linear(LEFT_OUT))
    asm.weigh(deferred, passing=False)


def _live_cells(store: Store) -> int:
    """A register that holds the cells of a whole copy, or else the rows."""
    asm, positions = store.asm, range(len(store.domains))
    cells = ONE
    for p in store.rows.positions if isinstance(store, RowStore) and not is_whole(store) else positions:
        size = held_in(store.span(p) + 1) if p in store.ends else Linear(store.capacities[p])
        cells = asm.calculate("*", cells, asm.number(size))
    return cells


def _sheet(store: RowStore, prediction: bool) -> RowBuffer:
    return store.prediction if prediction and isinstance(store, OpenRows) and store.prediction else store.content


def _as_array(store: Store, prediction: bool) -> int:
    """The address of all of a predicate's cells. Those of a fact are spread out first."""
    if isinstance(store, SignalStore):
        return store.prediction if prediction else store.content
    if isinstance(store, RowStore):
        return _sheet(store, prediction).data
    assert isinstance(store, FactStore)
    asm, relation = store.asm, store.written if prediction else store.content
    if store.size == 1:
        return relation.value([Linear()] * len(store.domains))
    cells = asm.cells(store.size)
    asm.do(op.fill, Linear(cells), store.size, ZERO)
    with asm.block():
        indices, value = relation.scan({})
        asm.merge(dot(indices, strides_of(store.capacities)) + cells, value)
    return cells


def _emit_live(store: Store, start: int) -> None:
    """Copy the live cells, in runs that each cover the innermost open-ended argument."""
    if not store.ends:
        _emit(store.asm, start, store.size)
        return
    order = axis_order(store)
    strides = strides_of(store.capacities[position] for position in order)
    last = max(map(order.index, store.ends))
    outer = [
        store.extents.each(store.domains[p]) if p in store.ends else store.asm.count(store.capacities[p])
        for p in order[:last]
    ]
    length = held_in(store.extents.live(store.domains[order[last]]) + 1)
    _emit(store.asm, dot(outer, strides[:last]) + start, length * strides[last])


def _emit_rows(store: RowStore, row_buffer: RowBuffer) -> None:
    asm, row = store.asm, store.each_row()
    low, high = (held_in(asm.result(op.fetch, row_buffer.support(row) + end)) for end in range(2))
    asm.is_zero(high, passing=False)
    _emit_integers(asm, row, low, high)
    _emit(asm, row_buffer.row(row) + low, high - low)
    for position in store.reals:
        grid = store.grid(store.grids, position, row)
        _emit(asm, grid + grids.CUTS, 2)
        _emit(asm, store.extents.cuts(grid), store.extents.cut_count(grid))
        _emit(asm, store.extents.atoms(grid), store.extents.atom_count(grid))
        if store.keeps_doubts:
            _emit(asm, grid + grids.MODE, grids.DOUBT_FIELDS)
