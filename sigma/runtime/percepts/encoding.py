"""Writing checked percepts to the input buffer."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.stores import (
    ClosedRows,
    FactStore,
    Layout,
    OpenRows,
    RowStore,
    SignalStore,
    SparseSignalStore,
    Store,
)
from sigma.errors import DataError
from sigma.piecewise import Grid, Reals
from sigma.runtime import gaussian
from sigma.runtime.machine import END, integer, record, records
from sigma.runtime.percepts.overlaps import without_overlaps
from sigma.runtime.percepts.painting import RealRow, paint
from sigma.runtime.percepts.reading import Block, Item, Place
from sigma.vm import input_buffer
from sigma.vm.continuous import grids
from sigma.vm.storage.relations import PERCEIVED

# The kind, target, row and column of a record.
Fields = tuple[Any, Any, Any, Any]
# Gives a stored row of a predicate with real arguments, by its number.
StoredRow = Callable[[int], RealRow | None]


def offset(layout: Layout, place: Place) -> int:
    return sum([place[position] * stride for position, stride in zip(layout.positions, layout.strides, strict=True)])


def encode(store: Store, items: Sequence[Item], stored_row: StoredRow = lambda row: None) -> bytes:
    if not store.ends:
        return _encode(store, items, stored_row)
    removes = store.predicate.closed  # so a negation reaches nowhere, and finds nothing past the room
    reaching = [item.place for item in items if not (item.negated and removes)]
    lengths = {p: max((place[p] + 1 for place in reaching if place[p] is not None), default=0) for p in store.ends}
    reach = b"".join([reach_record(store, position, length) for position, length in lengths.items()])
    marks = isinstance(store, SignalStore) and store.uses.feeds_objective
    kept = [
        item
        for item in items
        if (marks if item.missing else all(item.place[p] < store.capacities[p] for p in store.ends))
    ]
    return reach + _encode(store, kept, stored_row)


def reach_record(store: Store, position: int, length: int) -> bytes:
    """Says how far a percept reaches along an open-ended argument."""
    if length > store.capacities[position]:
        raise NeedsLength(store.domains[position].name, length)
    return record(input_buffer.REACH, store.ends[position], 0, length)


def _encode(store: Store, items: Sequence[Item], stored_row: StoredRow) -> bytes:
    if isinstance(store, GaussianStore):
        return gaussian.encode(store, items)
    if any(item.negated for item in items) and not (isinstance(store, RowStore) and store.reals):
        items = without_overlaps(store.predicate, items)
    if is_cellwise(store):
        return b"".join([cell_records(store, item) for item in items])
    assert isinstance(store, RowStore)
    if any(item.block for item in items):
        return _many_closed_rows(store, items)
    rows: dict[int, list[Item]] = defaultdict(list)
    for item in items:
        rows[offset(store.rows, item.place)].append(item)
    if isinstance(store, OpenRows):
        return b"".join([part for row, its in rows.items() for part in _open_real_row(store, row, its)])
    assert isinstance(store, ClosedRows)
    if store.reals:
        return b"".join([real_row(store, row, paint(store, its, stored_row(row))[0]) for row, its in rows.items()])
    return b"".join([part for row, its in rows.items() for part in _closed_row(store, row, its)])


def is_cellwise(store: Store) -> bool:
    """Whether each cell of a percept is one record, whatever the others are."""
    return not isinstance(store, RowStore) or (isinstance(store, OpenRows) and not store.reals)


def takes_listings(store: Store) -> bool:
    """Whether its percepts can be blocks that list their cells."""
    return not any(isinstance(domain, Reals) for domain in store.domains)


def adds_to_row(store: Store) -> bool:
    """Whether a percept is painted over what is stored, and so can be written only when its cycle is due."""
    return isinstance(store, ClosedRows) and bool(store.reals) and store.predicate.kind == "fact"


def as_no_use(store: Store, changes: bytes) -> bytes:
    """Records that put memories in place, as EVIDENCE or a checkpoint does, without using them."""
    if not (isinstance(store, FactStore) and store.predicate.declarative):
        return changes
    at = store.content.address + PERCEIVED
    return record(input_buffer.SET_WORD, at) + changes + record(input_buffer.SET_WORD, at, 0, store.perceived.address)


def tuple_fields(kind: int, relation: Relation, place: Place) -> list[Fields]:
    """A wide tuple takes a record for each word of its key."""
    first, *tail = relation.packing.pack(place)
    last = [(kind, relation.address, 0, first)]
    return (
        [(input_buffer.SET_WORD, at, 0, word) for at, word in enumerate(tail, relation.sought)] + last if tail else last
    )


def joined_records(parts: Sequence[Fields], weight: ArrayLike) -> NDArray[np.int64]:
    """The records of many cells, with all the words of each cell along the last axis."""
    each = [records(*part, weight) for part in parts]
    return each[0] if len(each) == 1 else np.concatenate(np.broadcast_arrays(*each), axis=-1)


def fields(store: Store, place: Place, negated: bool = False) -> list[Fields]:
    """Those of a cell's records. The indices of the place may be arrays."""
    if not isinstance(store, FactStore):
        return [_dense_fields(store, place, negated)]
    if isinstance(store, SparseSignalStore):
        raise DataError(f"{store.name} is worked out by a memory, and cannot be perceived")
    if not negated:
        return tuple_fields(input_buffer.PUT, store.percepts, place)
    if store.predicate.closed:
        return tuple_fields(input_buffer.SCALE_FACT, store.content, place)
    return tuple_fields(input_buffer.PUT_NOT, store.negations, place)


def _dense_fields(store: Store, place: Place, negated: bool) -> Fields:
    closed = store.predicate.closed
    if isinstance(store, OpenRows):
        kind, row_buffer = (input_buffer.SEE_NOT, store.denied) if negated else (input_buffer.SEE, store.seen)
        return kind, row_buffer.address, offset(store.rows, place), offset(store.columns, place)
    assert isinstance(store, SignalStore)
    if store.name == "Cycle":
        raise DataError("Cycle is the number of the cycle, and cannot be perceived")
    cell = offset(store.layout, place)
    if closed:
        return input_buffer.SCALE_LASTING if negated else input_buffer.SET_LASTING, store.content + cell, 0, 0
    if store.denied and store.written:
        kind, row_buffer = (input_buffer.ADD_TO_ROW, store.denied) if negated else (input_buffer.SEE, store.written)
        return kind, row_buffer.address, cell, 0
    return (
        (input_buffer.ADD, store.sums, 0, cell) if negated else (input_buffer.SIGNAL, store.percepts, store.size, cell)
    )


def _missing(store: SignalStore, place: Place) -> bytes:
    indices = [range(room) if index is None else [index] for index, room in zip(place, store.capacities, strict=True)]
    flags = store.missing + offset(store.layout, np.ix_(*indices))
    # With a size of 0, such a record sets both the flag at its target and the one that its column leads to.
    return records(input_buffer.SIGNAL, store.any_missing, 0, flags - store.any_missing, 1.0).tobytes()


def around_rows(
    store: OpenRows | FactStore, first: int, count: int, stride: int, dtype: np.dtype[Any], width: int = 1
) -> tuple[bytes, bytes]:
    """What goes before and after the numbers of a run of rows: `width` floats for each, or an integer column."""
    size, length = width if dtype.kind == "f" else -8 * dtype.itemsize, count * width * dtype.itemsize
    target, size = (store.percepts.address, 0) if isinstance(store, FactStore) else (store.seen.address, size)
    sizes = struct.pack("qq16x", size, -(-length // len(END)))
    return record(input_buffer.SEE_ROWS, target, first, count, integer(stride)) + sizes, bytes(-length % len(END))


def takes_runs(store: Store) -> bool:
    """Whether it is a fact whose arrays are long enough to be sent as runs of keys."""
    if not isinstance(store, FactStore) or store.predicate.kind != "fact" or store.predicate.closed:
        return False
    return max(store.capacities, default=0) >= LEAST_RUN and store.percepts.packing.words == 1


def _row_at(store: OpenRows | FactStore, place: Place) -> int:
    return int(store.percepts.packing.pack(place)[0] if isinstance(store, FactStore) else offset(store.rows, place))


def _block(store: Store, last: Place, block: Block) -> bytes:
    """Rows of a distribution or an open fact are written in runs along their longest axis, and other cells singly."""
    numbers, place = np.frombuffer(block.numbers, block.dtype).reshape(block.shape), list(last)
    weighed = block.positions[-1:] if block.dtype.kind == "f" and isinstance(store, OpenRows) else ()
    rows = dict(zip(block.positions[: len(block.positions) - len(weighed)], block.shape, strict=False))
    has_rows = isinstance(store, OpenRows) and rows and (not weighed or store.columns.positions == [*weighed])
    if not (has_rows or takes_runs(store)):
        for position, index in zip(block.positions, np.indices(block.shape, sparse=True), strict=True):
            place[position] = index
        return joined_records(fields(store, tuple(place)), numbers).tobytes()
    assert isinstance(store, OpenRows | FactStore)
    along = max(rows, key=rows.__getitem__)
    numbers = np.moveaxis(numbers, block.positions.index(along), len(rows) - 1)
    count, place[along], width = rows.pop(along), 0, block.shape[-1] if weighed else 1
    stride = _row_at(store, tuple(int(position == along) for position in range(len(place))))
    parts: list[bytes | memoryview] = []
    for outer in np.ndindex(*rows.values()):
        for position, index in zip(rows, outer, strict=True):
            place[position] = index
        before, after = around_rows(store, _row_at(store, tuple(place)), count, stride, block.dtype, width)
        parts += [before, np.ascontiguousarray(numbers[outer]).data, after]
    return b"".join(parts)


def cell_records(store: Store, item: Item) -> bytes:
    if item.block and item.block.listed:
        place, weights = _listed_cells(item.place, item.block)
        return joined_records(fields(store, place), weights).tobytes()
    if item.block:
        return _block(store, item.place, item.block)
    if item.missing and isinstance(store, SignalStore):
        return _missing(store, item.place)
    *tail, (kind, target, row, column) = fields(store, item.place, item.negated)
    subtracts = kind in (input_buffer.ADD, input_buffer.ADD_TO_ROW)
    weight = -item.weight if subtracts else min(item.weight, 1.0) if item.negated else item.weight
    last = record(kind, target, row, column, weight)
    return b"".join([record(*word) for word in tail]) + last if tail else last


def _closed_row(store: ClosedRows, row: int, items: Sequence[Item]) -> Iterable[bytes]:
    row_buffer, positive = store.content.address, [item for item in items if not item.negated]
    if positive:
        yield record(input_buffer.CLEAR_ROW, row_buffer, row)
    for item in positive or items:
        yield record(
            input_buffer.SCALE_STORED if item.negated else input_buffer.STORE,
            row_buffer,
            row,
            offset(store.columns, item.place),
            item.weight,
        )
    if len(positive) != 1 or positive[0].weight != 1:
        yield record(input_buffer.NORMALISE, row_buffer, row)


def _many_closed_rows(store: RowStore, items: Sequence[Item]) -> bytes:
    """As `_closed_row`, for items of which none is negated."""
    address, parts = store.content.address, []
    for item in items:
        place, weights = _listed_cells(item.place, item.block) if item.block else (item.place, np.array([item.weight]))
        parts.append(
            records(input_buffer.STORE, address, offset(store.rows, place), offset(store.columns, place), weights)
        )
    cells = np.concatenate(parts)
    rows = np.unique(cells[:, 1])
    before, after = (records(kind, address, rows, 0, 0.0) for kind in (input_buffer.CLEAR_ROW, input_buffer.NORMALISE))
    return np.concatenate([before, cells, after]).tobytes()


def _listed_cells(last: Place, block: Block) -> tuple[Place, NDArray[Any]]:
    """A place whose indices are arrays, and the weights."""
    indices = dict(
        zip(block.positions, np.frombuffer(block.listed, np.int64).reshape(len(block.positions), -1), strict=True)
    )
    return tuple(indices.get(position, index) for position, index in enumerate(last)), np.frombuffer(block.numbers)


def _grid(kind: int, address: int, grid: Grid, capacity: int) -> Iterable[bytes]:
    if max(grid.size, len(grid.cuts)) > capacity:
        raise NeedsNodes(max(grid.size, len(grid.cuts)))
    for field, count in ((grids.NODES, grid.size), (grids.CUTS, len(grid.cuts)), (grids.ATOMS, len(grid.atoms))):
        yield record(kind, address + field, weight=integer(count))
    doubts = np.array(grid.doubts or [0.0] * grids.DOUBT_FIELDS * (kind == input_buffer.SET_LASTING))
    for start, places in ((grids.MODE, doubts), (grids.FIELDS, grid.cuts), (grids.FIELDS + capacity, grid.atoms)):
        yield from (record(kind, address + cell, weight=x) for cell, x in enumerate(places.tolist(), start))


# With an argument of this many values, an array for an open fact is sent as runs of keys.
LEAST_RUN = 4096


class NeedsCare(Exception):
    """A percept changes a type or the plan, so it cannot be written by itself."""


class NeedsRoom(Exception):
    """A percept does not fit the program."""


class NeedsNodes(NeedsRoom):
    """A percept has more pieces than the program's grids have room for."""


class NeedsLength(NeedsRoom):
    """A percept reaches past the room for an open-ended type. The arguments are its name and the length."""


def _cells(kind: int, store: RowStore, row_buffer: int, row: int, values: np.ndarray) -> Iterable[bytes]:
    cells = np.argwhere(values)
    columns = cells @ np.array(store.columns.strides)
    return (
        record(kind, row_buffer, row, *cell) for cell in zip(columns.tolist(), values[*cells.T].tolist(), strict=True)
    )


def _open_real_row(store: OpenRows, row: int, items: Sequence[Item]) -> Iterable[bytes]:
    (row_grids, seen), denied = paint(store, items, None)
    for position, grid in zip(store.reals, row_grids, strict=True):
        yield from _grid(
            input_buffer.SET, store.percept_grids[position] + row * store.extents.grid_size, grid, store.extents.nodes
        )
    if not all(item.negated for item in items) and not seen.any():
        yield record(input_buffer.SEE, store.seen.address, row)
    yield from _cells(input_buffer.SEE, store, store.seen.address, row, seen)
    yield from _cells(input_buffer.SEE, store, store.denied.address, row, denied)


def real_row(store: ClosedRows, row: int, content: RealRow) -> bytes:
    """Replace a stored row that has real arguments."""
    parts = [record(input_buffer.CLEAR_ROW, store.content.address, row)]
    for position, grid in zip(store.reals, content.grids, strict=True):
        parts += _grid(
            input_buffer.SET_LASTING, store.grids[position] + row * store.extents.grid_size, grid, store.extents.nodes
        )
    parts += [
        record(input_buffer.SET, store.row_register, weight=integer(row)),
        record(input_buffer.CALL, store.finish_grids),
    ]
    return b"".join([*parts, *_cells(input_buffer.STORE, store, store.content.address, row, content.values)])
