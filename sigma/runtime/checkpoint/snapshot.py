"""An agent's lasting state as plain arrays, apart from any program: what a new plan and a checkpoint start from."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.program import Program
from sigma.compiler.shape import Shape
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.stores import MAX_DENSE_CELLS, ClosedRows, FactStore, Layout, RowStore, SignalStore, Store
from sigma.errors import DataError
from sigma.language.limits import MAX_TYPE_SIZE
from sigma.language.model import Chunk, Model
from sigma.piecewise import Grid, Reals
from sigma.piecewise.grid import Floats
from sigma.runtime import gaussian
from sigma.runtime.families import family_of
from sigma.runtime.machine import END, Machine, record, records, request
from sigma.runtime.percepts.encoding import as_no_use, joined_records, reach_record, real_row, tuple_fields
from sigma.runtime.percepts.painting import RealRow, moved
from sigma.runtime.percepts.reading import Call
from sigma.runtime.results.contents import Content
from sigma.runtime.results.decoders import Decoders
from sigma.vm import header, input_buffer, requests
from sigma.vm.storage import relations

# Cells that are restored by one input buffer, so that neither it nor its undo log is large.
CELLS_AT_ONCE = 2**14


class Memory(Struct, frozen=True):
    """`contents` has the closed predicates, and `functions` those that learn or are random."""

    seed: int
    cycle: int
    sizes: Mapping[str, int]
    contents: Mapping[str, Content]
    functions: Mapping[str, Mapping[str, Floats]]
    matched: tuple[str, ...]
    inexact: bool = False  # whether a stored row over reals has been approximated

    def detached(self) -> Memory:
        return replace(self, functions=copy.deepcopy(self.functions))


class Learned(Struct, frozen=True):
    """A chunk, and the cycle whose result it is, or 0 if it came with the model."""

    chunk: Chunk
    cycle: int = 0


def holds_in(model: Model, learned: Learned) -> bool:
    return all(model.parameters[name] == value for name, value in learned.chunk.parameters)


class Thought(Struct, frozen=True):
    """The outermost impasse of an agent that is thinking, and the cycles since. An operator is given by its indices."""

    kind: int
    operator: Sequence[int] | None
    candidates: Sequence[Sequence[int]]
    searches: bool
    settled: bool
    tainted: bool
    cycles: int
    percepts: Sequence[Call]


class Snapshot(Struct, frozen=True):
    """All of an agent, as plain data. `beliefs` has the open predicates, over types of the sizes in `belief_sizes`."""

    model: Model
    shape: Shape
    memory: Memory
    symbols: Mapping[str, Sequence[str]]
    learning: bool
    pending: Sequence[Call]
    beliefs: Mapping[str, Content]
    belief_sizes: Mapping[str, int]
    chunks: Sequence[Chunk] = ()
    thought: Thought | None = None  # if there is one, `memory` and `chunks` are those at its start


def tuples_of(machine: Machine, relation: Relation) -> Content:
    start, count = (machine.words[relation.address + field] for field in (relations.ENTRIES, relations.COUNT))
    entries = machine.memory[start:][: count * relation.width].reshape(count, relation.width)
    values = entries[:, relations.VALUE].view(np.float64).copy()
    return Content(relation.packing.unpack(entries[:, relations.KEY :]), values)


def content_of(machine: Machine, store: Store) -> Content:
    """A closed fact keeps its order and its zeros, so that sums over it come out the same to the last bit."""
    if isinstance(store, FactStore) and store.predicate.closed:
        return tuples_of(machine, store.content)
    return Decoders.of(machine.program)[store.name].content(machine.export(store.name))


def _stored(machine: Machine, store: Store) -> Content:
    """Its lengths are its own, and take in the tuples that a fact keeps though they are 0."""
    content = content_of(machine, store)
    if isinstance(store, FactStore):
        return replace(content, lengths={p: int(content.coordinates[:, p].max(initial=-1)) + 1 for p in store.ends})
    lengths = {p: min(machine.memory.item(end), content.lengths[p]) for p, end in store.ends.items()}
    return replace(content, lengths=lengths)


def capture(machine: Machine) -> Memory:
    """Its functions are views of the machine, until it is `detached`."""
    program = machine.program
    functions = {name: family_of(f).saved_state(machine, f) for name, f in program.space.varying.items()}
    return Memory(
        machine.memory.item(header.SEED),
        machine.memory.item(header.CYCLE),
        machine.sizes(),
        {name: _stored(machine, store) for name, store in program.stores.items() if store.predicate.closed},
        functions,
        tuple(name for name, address in program.matched.items() if machine.memory[address]),
        bool(machine.memory[program.space.inexact]),
    )


def stored_bytes(machine: Machine) -> list[bytes]:
    """The closed predicates, in a form that can be compared."""
    return [machine.export(name).tobytes() for name, store in machine.program.stores.items() if store.predicate.closed]


def restore(program: Program, memory: Memory) -> Machine:
    """Everything is checked, since it may come from a file, and the kernels check nothing."""
    machine = Machine(program)
    machine.memory[[header.SEED, header.CYCLE]] = memory.seed, memory.cycle
    for name, size in machine.sizes().items():
        if not size <= memory.sizes[name] <= program.extents.capacity(program.model.types[name]):
            raise DataError(f"the saved symbols of type {name} do not fit it")
        _store(machine, record(input_buffer.CALL, program.growths[name]), memory.sizes[name] - size)
    for name, state in memory.functions.items():
        function = program.space.every_function[name]
        family_of(function).restore_function(machine, function, state)
    _store(machine, record(input_buffer.CALL, program.redraw))
    _reserve_tuples(machine, memory.contents)
    for name, content in memory.contents.items():
        store = program.stores[name]
        check_content(store, content, memory.sizes)
        if store.ends:
            _store(machine, b"".join(reach_record(store, p, content.lengths[p]) for p in store.ends))
        with _unwatched(machine, store):
            for changes in _encoded(store, content):
                _store(machine, as_no_use(store, changes))
    machine.memory[program.space.inexact] = memory.inexact
    for name in memory.matched:
        machine.memory[program.matched[name]] = 1
    return machine


def _reserve_tuples(machine: Machine, contents: Mapping[str, Content]) -> None:
    """Relations that grew by doubling would leave as much again behind them, in a heap with several times that room."""
    counts = {
        store.content: len(content.values)
        for name, content in contents.items()
        if isinstance(store := machine.program.stores[name], FactStore) and len(content.values) > CELLS_AT_ONCE
    }
    if counts:
        extent = sum(relation.extent(count) for relation, count in counts.items())
        machine.resize(len(machine.memory) + extent + extent // 8 + 32 * CELLS_AT_ONCE)
        _store(machine, b"".join(record(input_buffer.RESERVE, r.address, 0, count) for r, count in counts.items()))


@contextmanager
def _unwatched(machine: Machine, store: Store) -> Iterator[None]:
    """A new machine works out all its facts afresh, so it needs no second copy of each tuple as a change."""
    if not (isinstance(store, FactStore) and store.content.changes):
        yield
        return
    machine.memory[store.content.address + relations.CHANGES] = 0
    yield
    machine.memory[store.content.address + relations.CHANGES] = store.content.changes.address


def _store(machine: Machine, changes: bytes, times: int = 1) -> None:
    """Nothing will be undone, so the undo log is dropped as it fills."""
    for done in range(0, times, 256):
        if machine.perform(changes * min(256, times - done) + END, request(requests.STORE)) == requests.FAILED:
            raise DataError("the saved state does not fit its model")
        machine.forget_undo_log()


def check_content(store: Store, content: Content, sizes: Mapping[str, int]) -> None:
    limits = [0 if isinstance(domain, Reals) else sizes.get(domain.name, domain.size) for domain in store.domains]
    for position in store.ends:  # the last cycle's beliefs can outlast the room that they had
        limits[position] = content.lengths.get(position, -1)
        most = store.capacities[position] if store.predicate.closed else MAX_TYPE_SIZE
        is_too_dense = (
            isinstance(store, RowStore | SignalStore) and math.prod(content.lengths.values()) > MAX_DENSE_CELLS
        )
        if not 0 <= limits[position] <= most or is_too_dense:
            raise DataError(f"the saved length of {store.name} does not fit it")
    if isinstance(store, GaussianStore):
        limits = [limit + (position in store.reals) for position, limit in enumerate(limits)]
    fits = content.coordinates.shape == (len(content.values), len(limits)) and _are_values(store, content.values)
    fits = fits and bool(((content.coordinates >= 0) & (content.coordinates < np.array(limits, np.int64))).all())
    fits = fits and (
        not isinstance(store, GaussianStore) or (gaussian.components_fit(store, content) and not content.rows)
    )
    if not (fits and all(_row_fits(store, key, row, limits) for key, row in content.rows.items())):
        raise DataError(f"the saved content of {store.name} does not fit it")


def _are_values(store: Store, values: Floats) -> bool:
    return bool(np.isfinite(values).all() and (store.predicate.kind == "signal" or (values >= 0).all()))


def _row_fits(store: Store, key: tuple[int, ...], row: RealRow, limits: list[int]) -> bool:
    reals, rows = getattr(store, "reals", []), sorted(store.rows.positions) if hasattr(store, "rows") else []
    if not reals or len(key) != len(rows) or len(row.grids) != len(reals):
        return False
    columns: Layout = store.columns  # type: ignore[attr-defined]
    sizes = {position: grid.size for position, grid in zip(reals, row.grids, strict=True)}
    ordered = all(
        np.isfinite(x).all() and (np.diff(x) > 0).all() for grid in row.grids for x in (grid.cuts, grid.atoms)
    )
    shaped = row.values.ndim == len(columns.positions) and all(
        size == sizes[position] if position in sizes else size >= limits[position]
        for position, size in zip(columns.positions, row.values.shape, strict=True)
    )
    inside = all(0 <= index < limits[position] for position, index in zip(rows, key, strict=True))
    return ordered and shaped and inside and _are_values(store, row.values)


def _encoded(store: Store, content: Content) -> Iterator[bytes]:
    if isinstance(store, GaussianStore):
        yield from gaussian.stored_rows(store, content)
        return
    for start in range(0, len(content.values), CELLS_AT_ONCE):
        part = slice(start, start + CELLS_AT_ONCE)
        yield _encoded_cells(store, content.coordinates[part], content.values[part])
    for key, row in content.rows.items():
        assert isinstance(store, ClosedRows)
        strides = [store.rows.stride(position) for position in sorted(store.rows.positions)]
        yield real_row(store, int(np.dot(key, strides)), _fitted(store, row))


def _encoded_cells(store: Store, coordinates: NDArray[np.int64], values: Floats) -> bytes:
    def offsets(layout: Layout) -> NDArray[np.int64]:
        return coordinates[:, layout.positions] @ np.array(layout.strides, np.int64)

    if isinstance(store, FactStore):  # a tuple that is 0 can keep its place only by being put and then removed
        parts = tuple_fields(input_buffer.PUT, store.content, tuple(coordinates.T))
        placed = joined_records(parts, np.where(values == 0, 1.0, values))
        return placed.tobytes() + joined_records(parts, values)[values == 0].tobytes()
    if isinstance(store, SignalStore):
        return records(input_buffer.SET_LASTING, store.content + offsets(store.layout), 0, 0, values).tobytes()
    assert isinstance(store, ClosedRows)
    return records(
        input_buffer.STORE, store.content.address, offsets(store.rows), offsets(store.columns), values
    ).tobytes()


def _fitted(store: ClosedRows, row: RealRow) -> RealRow:
    """A row at the program's order, and within its room for symbols."""
    room = (slice(None if p in store.reals else store.capacities[p]) for p in store.columns.positions)
    row = RealRow(row.grids, row.values[*room])
    if all(grid.order == store.extents.order for grid in row.grids):
        return row
    return moved(row, store, [Grid(grid.cuts, store.extents.order, grid.atoms) for grid in row.grids])
