"""Writing checked percepts on the tape."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from sigma.agent.machine import integer, record
from sigma.agent.painting import RealRow, paint
from sigma.agent.percepts import Item, Place
from sigma.errors import DataError
from sigma.kernels import grids, tape
from sigma.piecewise import Grid
from sigma.plan.stores import ClosedRows, FactStore, Layout, OpenRows, RowStore, SignalStore, Store

# Gives a stored row of a predicate with real arguments, by its number.
StoredRow = Callable[[int], RealRow | None]


def offset(layout: Layout, place: Place) -> int:
    return sum([place[position] * stride for position, stride in zip(layout.positions, layout.strides, strict=True)])


def encode(store: Store, items: Sequence[Item], stored_row: StoredRow = lambda row: None) -> bytes:
    """Negations come first, since on a closed predicate they remove before the rest is stored."""
    if any(item.negated for item in items):  # of two negations of one cell, the later wins
        items = [*{item.place: item for item in items if item.negated}.values(), *(i for i in items if not i.negated)]
    if isinstance(store, FactStore):
        return b"".join([_fact(store, item) for item in items])
    if isinstance(store, SignalStore):
        return b"".join([_signal(store, item) for item in items])
    assert isinstance(store, RowStore)
    rows: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        rows[offset(store.rows, item.place)].append(item)
    if isinstance(store, OpenRows):
        return b"".join([part for row, its in rows.items() for part in _open_row(store, row, its)])
    assert isinstance(store, ClosedRows)
    if store.reals:
        return b"".join([real_row(store, row, paint(store, its, stored_row(row))[0]) for row, its in rows.items()])
    return b"".join([part for row, its in rows.items() for part in _closed_row(store, row, its)])


def _fact(store: FactStore, item: Item) -> bytes:
    key = sum([index * stride for index, stride in zip(item.place, store.content.strides, strict=True)])
    if not item.negated:
        return record(tape.PUT, store.percepts.address, 0, key, item.weight)
    if store.predicate.closed:
        return record(tape.SCALE_FACT, store.content.address, 0, key, item.weight)
    return record(tape.PUT_NOT, store.negations.address, 0, key, item.weight)


def _signal(store: SignalStore, item: Item) -> bytes:
    if store.name == "Cycle":
        raise DataError("Cycle is the number of the cycle, and cannot be perceived")
    cell = offset(store.layout, item.place)
    if store.predicate.closed:
        if item.negated:
            return record(tape.SCALE_LASTING, store.content + cell, weight=min(item.weight, 1.0))
        return record(tape.SET_LASTING, store.content + cell, weight=item.weight)
    if item.negated:
        return record(tape.ADD, store.sums, 0, cell, -item.weight)
    return record(tape.SIGNAL, store.percepts, store.size, cell, item.weight)


def _open_row(store: OpenRows, row: int, items: Sequence[Item]) -> Iterable[bytes]:
    if store.reals:
        return _open_real_row(store, row, items)
    sheets = {False: (tape.SEE, store.seen.address), True: (tape.SEE_NOT, store.denied.address)}
    return [record(*sheets[item.negated], row, offset(store.columns, item.place), item.weight) for item in items]


def _closed_row(store: ClosedRows, row: int, items: Sequence[Item]) -> Iterable[bytes]:
    sheet, positive = store.content.address, [item for item in items if not item.negated]
    if positive:
        yield record(tape.CLEAR_ROW, sheet, row)
    for item in positive or items:
        yield record(
            tape.SCALE_STORED if item.negated else tape.STORE,
            sheet,
            row,
            offset(store.columns, item.place),
            item.weight,
        )
    if len(positive) != 1 or positive[0].weight != 1:
        yield record(tape.NORMALISE, sheet, row)


def _grid(kind: int, address: int, grid: Grid, capacity: int) -> Iterable[bytes]:
    if max(grid.size, len(grid.cuts)) > capacity:
        raise NeedsNodes(max(grid.size, len(grid.cuts)))
    for field, count in ((grids.NODES, grid.size), (grids.CUTS, len(grid.cuts)), (grids.ATOMS, len(grid.atoms))):
        yield record(kind, address + field, weight=integer(count))
    for start, places in ((grids.FIELDS, grid.cuts), (grids.FIELDS + capacity, grid.atoms)):
        yield from (record(kind, address + cell, weight=x) for cell, x in enumerate(places.tolist(), start))


class NeedsNodes(Exception):
    """A percept has more pieces than the program's grids have room for."""


def _cells(kind: int, store: RowStore, sheet: int, row: int, values: np.ndarray) -> Iterable[bytes]:
    cells = np.argwhere(values)
    columns = cells @ np.array(store.columns.strides)
    return (record(kind, sheet, row, *cell) for cell in zip(columns.tolist(), values[*cells.T].tolist(), strict=True))


def _open_real_row(store: OpenRows, row: int, items: Sequence[Item]) -> Iterable[bytes]:
    (row_grids, seen), denied = paint(store, items, None)
    for position, grid in zip(store.reals, row_grids, strict=True):
        yield from _grid(
            tape.SET, store.percept_grids[position] + row * store.extents.grid_size, grid, store.extents.nodes
        )
    if not all(item.negated for item in items) and not seen.any():
        yield record(tape.SEE, store.seen.address, row)
    yield from _cells(tape.SEE, store, store.seen.address, row, seen)
    yield from _cells(tape.SEE, store, store.denied.address, row, denied)


def real_row(store: ClosedRows, row: int, content: RealRow) -> bytes:
    """Replace a stored row that has real arguments."""
    parts = [record(tape.CLEAR_ROW, store.content.address, row)]
    for position, grid in zip(store.reals, content.grids, strict=True):
        parts += _grid(
            tape.SET_LASTING, store.grids[position] + row * store.extents.grid_size, grid, store.extents.nodes
        )
    parts += [record(tape.SET, store.row_register, weight=integer(row)), record(tape.CALL, store.finish_grids)]
    return b"".join([*parts, *_cells(tape.STORE, store, store.content.address, row, content.values)])
