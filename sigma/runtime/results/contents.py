"""Reading what the machine exports as labelled values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.compiler.storage.exports import LEFT_OUT, axis_order, is_fixed, is_whole
from sigma.compiler.storage.stores import FactStore, Layout, RowStore, SignalStore, Store
from sigma.ir.linear import strides_of
from sigma.piecewise import Axis, Domain, Grid, Integers, Piecewise, grows
from sigma.piecewise.grid import Floats
from sigma.runtime.machine import Machine
from sigma.runtime.percepts.painting import RealRow, as_read
from sigma.vm.continuous.grids import DOUBT_FIELDS

Indices = NDArray[np.int64]
# Gives a type as it now is, which for a growing one is not as declared.
Naming = Callable[[Domain], Domain]
MOST_SHAPES = 1024


class Content(Struct, frozen=True):
    """A predicate's content, whatever its layout: `coordinates` [entries, arguments] and their `values`.

    A predicate with real arguments has `rows` instead, by the indices of its other universal arguments.
    `lengths` has those of its open-ended arguments, by position.
    """

    coordinates: Indices
    values: Floats
    rows: dict[tuple[int, ...], RealRow] = field(default_factory=dict)
    lengths: dict[int, int] = field(default_factory=dict)
    components: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # of Gaussians, whose weights are the values

    def within(self, store: Store, sizes: Mapping[str, int]) -> Content:
        """Without the rows that are planned for symbols still to come."""
        if store.predicate.gaussian:
            return self
        limits = [
            sizes.get(domain.name, capacity) for domain, capacity in zip(store.domains, store.capacities, strict=True)
        ]
        kept = (self.coordinates < np.array(limits, np.int64)).all(axis=1)
        return replace(self, coordinates=self.coordinates[kept], values=self.values[kept])


def words_of(output: Floats) -> memoryview:
    """The cells as integers, in the form from which Python reads one quickest."""
    return output.data.cast("B").cast("q")


def digits(numbers: Indices, strides: Sequence[int], sizes: Sequence[int]) -> Indices:
    """By columns, and with no remainder, since NumPy vectorises only a division by one number."""
    columns = np.empty((len(sizes), len(numbers)), np.int64)
    for column, stride, size in zip(columns, strides, sizes, strict=True):
        column[:] = numbers // stride
        column -= column // size * size
    return columns.T


def row_key(layout: Layout, row: int) -> tuple[int, ...]:
    """A row's indices, in the order in which their arguments are declared."""
    indices = {
        p: row // stride % size for p, stride, size in zip(layout.positions, layout.strides, layout.sizes, strict=True)
    }
    return tuple(indices[position] for position in sorted(indices))


class Decoder:
    def __init__(self, store: Store) -> None:
        self.store, self.name, self.kind = store, store.name, store.predicate.kind
        self.axes = tuple(
            Axis(argument.name, argument.domain, argument.unique) for argument in store.predicate.arguments
        )
        self.whole, self.fixed = is_whole(store), is_fixed(store)
        self.order = order = axis_order(store)
        self.head = 0 if self.fixed else 1 + len(store.ends)
        self.shape = tuple(store.capacities[position] for position in order)
        self.transposition = tuple(np.argsort(order).tolist())
        self.strides = [strides_of(self.shape)[position] for position in self.transposition]
        self._is_table = order == sorted(order) and sum(not axis.is_state for axis in self.axes) > 1
        self.as_declared = self.fixed and order == sorted(order) and not store.growing
        self.is_sequence = self.whole and len(store.ends) == 1 and not any(map(grows, store.domains))
        self._shapes: dict[int, tuple[Sequence[Axis], list[int]]] = {}  # a sequence's, by its length
        self.is_packed = self.is_sequence and order == sorted(order) and 0 in store.ends
        self.is_packed &= not any(axis.is_state for axis in self.axes)
        self.is_vector = self.as_declared and len(self.axes) == 1

    def length(self, words: memoryview, start: int) -> int:
        if self.fixed:
            return self.store.size
        return 1 if (count := words[start]) < 0 else 1 + count

    def is_left_out(self, cells: Floats) -> bool:
        return not self.fixed and len(cells) == 1 and cells.view(np.int64).item() == LEFT_OUT

    def in_place(self, machine: Machine) -> Floats:
        """An export of an open predicate as it now lies. A whole one is copied once, and not through the output."""
        store = self.store
        if self.fixed or not (self.whole and isinstance(store, RowStore | SignalStore)):
            return machine.export(self.name)
        lengths = {position: machine.memory.item(store.span(position) + 1) for position in store.ends}
        start = store.content if isinstance(store, SignalStore) else store.content.data
        live = machine.reals[start : start + store.size].reshape(self.shape)[*map(slice, map(lengths.get, self.order))]
        cells = machine.spare_cells(self.head + live.size)
        cells[: self.head].view(np.int64)[:] = len(lengths) + live.size, *lengths.values()
        cells[self.head :].reshape(live.shape)[...] = live
        return cells

    def lengths(self, cells: Floats) -> dict[int, int]:
        if not self.store.ends:
            return {}
        return dict(zip(self.store.ends, cells[1 : self.head].view(np.int64).tolist(), strict=True))

    def named_axes(self, naming: Naming, lengths: Mapping[int, int] | None = None) -> Sequence[Axis]:
        if not self.store.growing:
            return self.axes
        axes = [Axis(axis.name, naming(axis.domain), axis.unique) for axis in self.axes]
        for position, length in (lengths or {}).items():
            axis = axes[position]
            assert isinstance(axis.domain, Integers)
            axes[position] = Axis(axis.name, axis.domain.first(length), axis.unique)
        return axes

    def arranged(self, cells: Floats, axes: Sequence[Axis]) -> Floats:
        """Whole copies [..., cells] with an axis for each argument, in declared order."""
        lead = cells.ndim - 1
        shape = tuple(axes[p].size if p in self.store.ends else self.store.capacities[p] for p in self.order)
        values = cells.reshape(cells.shape[:-1] + shape).transpose(
            *range(lead), *(k + lead for k in self.transposition)
        )
        live = [slice(None)] * lead + [slice(axis.size) for axis in axes] if self.store.growing else None
        return values[tuple(live)] if live else values

    def value(self, cells: Floats, naming: Naming) -> Piecewise:
        """`cells` is one export of the predicate."""
        if self.as_declared:
            return Piecewise.dense(self.name, self.axes, cells.reshape(self.shape), self.kind)
        if self.is_sequence:
            axes, shape = self._shapes.get(len(cells)) or self._shaped(cells)
            values = cells[self.head :].reshape(shape)
            if self._is_table:
                return Piecewise(self.name, axes, self.kind, values)
            return Piecewise.dense(self.name, axes, values.transpose(self.transposition), self.kind)
        axes = self.named_axes(naming, self.lengths(cells))
        if self.whole:
            return Piecewise.dense(self.name, axes, self.arranged(cells[self.head :], axes), self.kind)
        return self.labelled(self.content(cells), axes)

    def _shaped(self, cells: Floats) -> tuple[Sequence[Axis], list[int]]:
        """The axes and the shape of a whole copy, which take longer to make than the rest of a short sequence."""
        axes = self.named_axes(lambda domain: domain, self.lengths(cells))
        known = axes, [axes[position].size for position in self.order]
        if len(self._shapes) < MOST_SHAPES:
            self._shapes[len(cells)] = known
        return known

    def labelled(self, content: Content, axes: Sequence[Axis]) -> Piecewise:
        store = self.store
        if isinstance(store, RowStore) and store.reals:
            rows = [(key, self._real_row(store, row, axes)) for key, row in content.rows.items()]
            return Piecewise.rows(self.name, axes, rows, self.kind)
        return Piecewise.sparse(self.name, axes, content.coordinates, content.values, self.kind)

    def _real_row(self, store: RowStore, row: RealRow, axes: Sequence[Axis]) -> Piecewise:
        grids = dict(zip(store.reals, row.grids, strict=True))
        own = [replace(axes[position], grid=grids.get(position)) for position in sorted(store.columns.positions)]
        values = as_read(row, store).transpose(np.argsort(store.columns.positions))[*(slice(axis.size) for axis in own)]
        return Piecewise.dense(self.name, own, values, self.kind)

    def varying(self, export: Floats) -> slice | None:
        """The cells of an export that hold its values, if they fill one array: a whole copy, or a lone real row."""
        store = self.store
        if self.whole or store.ends:
            return None if store.growing else slice(self.head, self.head + store.size)
        if not (isinstance(store, RowStore) and store.reals) or store.joint or store.rows.size != 1:
            return None
        for _, low, support, (grid,) in self._rows(store, export):
            if not low and len(support) == grid.size:
                return slice(4, 4 + grid.size)
        return None

    def stacked(self, first: Floats, values: Floats, leading: Axis, axes: Sequence[Axis]) -> Piecewise:
        """From the `varying` cells [cycles, cells] of exports that are otherwise like the first."""
        store = self.store
        if self.whole:
            return Piecewise.dense(self.name, [leading, *axes], self.arranged(values, axes), self.kind)
        assert isinstance(store, RowStore)
        ((*_, (grid,)),) = self._rows(store, first)
        own = [replace(axis, grid=grid) if axis.real else axis for axis in axes]
        values = as_read(RealRow([grid], values), store).reshape(-1, *(axis.size for axis in own))
        return Piecewise.dense(self.name, [leading, *own], values, self.kind)

    def content(self, cells: Floats) -> Content:
        store, lengths = self.store, self.lengths(cells)
        if self.whole:
            sizes = [lengths.get(position, capacity) for position, capacity in enumerate(store.capacities)]
            strides = [strides_of(sizes[position] for position in self.order)[k] for k in self.transposition]
            flat = np.flatnonzero(cells[self.head :])
            return Content(digits(flat, strides, sizes), cells[self.head + flat], {}, lengths)
        if isinstance(store, FactStore):
            tuples = cells[self.head :].reshape(-1, store.content.packing.words + 1)
            return Content(store.content.packing.unpack(tuples[:, :-1].view(np.int64)), tuples[:, -1], {}, lengths)
        assert isinstance(store, RowStore)
        flats, values, rows = [np.zeros(0, np.int64)], [np.zeros(0)], {}
        for row, low, support, grids in self._rows(store, cells):
            if grids:
                rows[row_key(store.rows, row)] = self._cropped(store, low, support, grids)
            else:
                flats.append(np.flatnonzero(support) + row * store.columns.size + low)
                values.append(support[support != 0])
        coordinates = digits(np.concatenate(flats), self.strides, store.capacities)
        return Content(coordinates, np.concatenate(values), rows, lengths)

    @staticmethod
    def _rows(store: RowStore, cells: Floats) -> Iterator[tuple[int, int, Floats, list[Grid]]]:
        at, words = 1 + len(store.ends), cells.view(np.int64)
        while at < len(cells):
            row, low, high = words[at : at + 3].tolist()
            support, grids = cells[at + 3 : at + 3 + high - low], []
            at += 3 + high - low
            for _ in store.reals:
                cuts, atoms = (at + 2 + words[at : at + 2].cumsum()).tolist()
                end = atoms + DOUBT_FIELDS * store.keeps_doubts
                doubts = tuple(cells[atoms:end].tolist())
                grids.append(Grid(cells[at + 2 : cuts], store.extents.order, cells[cuts:atoms], doubts))
                at = end
            yield row, low, support, grids

    @staticmethod
    def _cropped(store: RowStore, low: int, support: Floats, grids: Sequence[Grid]) -> RealRow:
        values = np.zeros(store.columns.size)
        values[low : low + len(support)] = support
        sizes = {position: grid.size for position, grid in zip(store.reals, grids, strict=True)}
        return RealRow(
            grids, values.reshape(store.columns.sizes)[*(slice(sizes.get(p)) for p in store.columns.positions)].copy()
        )
