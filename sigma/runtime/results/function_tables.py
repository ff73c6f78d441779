"""A function as a table of linear pieces, however the machine holds it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sigma.compiler.storage.functions import FunctionStore, resampled
from sigma.language.model import Table
from sigma.language.tabulation.sampling import row_totals
from sigma.piecewise import Axis, Domain, Grid, Piecewise, Reals, gauss_legendre
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR, Floats, along_axis
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import Naming
from sigma.runtime.results.function_states import by_row, live_cells, state_of
from sigma.vm.continuous import grids, ties
from sigma.vm.learning import teaching


def _places(machine: Machine, function: FunctionStore, position: int) -> Floats:
    """Where a mixture is tabulated along one dimension: at its rows' cuts, or at an even sample of them."""
    mixture, bounds = function.mixture, function.axes[position].cuts
    assert mixture
    blocks = by_row(machine, function, mixture.rows, mixture.row_size).reshape(-1, mixture.row_size)
    own = [*blocks[:, mixture.grid_offset(position) :], machine.reals[mixture.outer_grid(position) :]]
    cuts = np.unique(np.concatenate([grid[grids.FIELDS :][: grid.view(np.int64)[grids.CUTS]] for grid in own]))
    kept = np.linspace(0, len(cuts) - 1, mixture.sampled).round().astype(int)
    if len(cuts) > mixture.sampled:  # the last before each bound, lest the function slope all the way there
        kept[[1, -2]] = 1, len(cuts) - 2
    return np.union1d(cuts[kept], bounds)


def _tabulated(
    machine: Machine, function: FunctionStore, domains: tuple[Domain, ...], cuts: dict[int, Floats], mass: bool
) -> list[Table]:
    """A mixture's densities or masses at some cuts, where its written start is 0 and where that is 1."""
    mixture, parents = function.mixture, len(function.parents)
    assert mixture
    count = mixture.place_count
    places = np.concatenate([np.pad(along, (0, count - len(along)), "edge") for along in cuts.values()])
    machine.reals[mixture.places :][: places.size + 1] = np.append(places, mass)
    live = live_cells(machine, function, function.cells).shape
    values = machine.read(machine.program.planner.tabulations[function.name])
    values = values.reshape(*live[:parents], *function.shape[parents:], *[count] * len(cuts), 2)
    indices = {position: np.arange(size) for position, size in zip(function.order, live, strict=True)}
    for position, along in cuts.items():
        indices[position] = np.searchsorted(function.axes[position].cuts, along[:-1], "right").repeat(2) - 1
    ends = {position: np.arange(len(along)).repeat(2)[1:-1] for position, along in cuts.items()}
    taken = [along_axis(own, p, len(domains)).astype(int) for p, own in (*indices.items(), *ends.items())]
    edges = tuple(tuple(cuts[p].tolist()) if p in cuts else () for p in range(len(domains)))
    return [Table(domains, edges, values[..., written][tuple(taken)]) for written in range(2)]


def _mixture_table(machine: Machine, function: FunctionStore, domains: tuple[Domain, ...]) -> Table:
    """A mixture as linear pieces, through its values at some places."""
    assert function.mixture
    cuts = {position: _places(machine, function, position) for position in function.mixture.dimensions}
    table, with_start = _tabulated(machine, function, domains, cuts, False)
    if function.start:
        share = replace(table, values=with_start.values - table.values)
        table = _combined(np.add, table, _combined(np.multiply, share, _plain_table(machine, function.start, domains)))
    for child in function.pointed:
        points = _points(machine, function)
        for x, sliver in zip(points, _slivers(cuts[child], points), strict=True):
            masses, _ = _tabulated(machine, function, domains, cuts | {child: np.array([x, x])}, True)
            own = np.union1d(cuts[child][[0, -1]], sliver)
            heights = along_axis((own[:-1] == sliver[0]).repeat(2) / np.ptp(sliver), child, len(domains))
            edges = (*masses.cuts[:child], tuple(own.tolist()), *masses.cuts[child + 1 :])
            table = _combined(np.add, table, Table(domains, edges, masses.values.take([0], child) * heights))
    cuts = {position: np.array(table.cuts[position]) for position in cuts}
    return replace(table, values=table.values / row_totals(table.values, cuts, function.function.children))


def _on_cuts(table: Table, cuts: Sequence[tuple[float, ...]]) -> Table:
    values = table.values
    for axis in (axis for axis, own in enumerate(cuts) if own != table.cuts[axis]):
        values = resampled(values, axis, table.cuts[axis], cuts[axis], 2)
    return Table(table.domains, tuple(cuts), values)


def _combined(operation: np.ufunc, first: Table, second: Table) -> Table:
    cuts = [tuple(sorted({*own, *other})) for own, other in zip(first.cuts, second.cuts, strict=True)]
    return Table(first.domains, tuple(cuts), operation(_on_cuts(first, cuts).values, _on_cuts(second, cuts).values))


def at_nodes(ends: Floats, axis: int) -> Floats:
    along = (gauss_legendre(2)[0] + 1) / 2
    last = np.moveaxis(ends, axis, -1)
    nodes = last.reshape(*last.shape[:-1], -1, 2) @ np.array([1 - along, along])
    return np.moveaxis(nodes.reshape(last.shape), -1, axis)


class Drawing(NamedTuple):
    """A row of a learned density: its cuts, the two ends of each piece, and its point masses with their places."""

    cuts: Floats
    ends: Floats
    points: Floats
    masses: Floats

    def value(self, name: str, axis: Axis) -> Piecewise:
        axis = replace(axis, grid=Grid(self.cuts, 2, self.points))
        return Piecewise.dense(name, [axis], np.append(at_nodes(self.ends, 0), self.masses), "function")

    def on(self, cuts: Floats, slivers: Floats) -> Floats:
        """The ends of the pieces between finer cuts. A table has no points, so each mass fills a sliver."""
        ends = resampled(self.ends, 0, self.cuts.tolist(), cuts.tolist(), 2)
        for (low, high), mass in zip(slivers, self.masses, strict=True):
            ends += ((low <= cuts[:-1]) & (cuts[:-1] < high)).repeat(2) * mass / (high - low)
        return ends


def _points(machine: Machine, function: FunctionStore) -> Floats:
    return machine.reals[function.ties + ties.VALUES :][: int(machine.reals[function.ties + ties.PROMOTED])].copy()


def drawings_of(machine: Machine, function: FunctionStore) -> dict[tuple[int, ...], Drawing]:
    blocks, rows = by_row(machine, function, function.drawings, function.drawing_size), {}
    points = _points(machine, function)
    for row in np.ndindex(blocks.shape[:-1]):
        count, block = blocks[row].view(np.int64)[grids.CUTS], blocks[row].copy()
        cuts, ends = block[grids.FIELDS :][:count], block[function.drawn_values :][: 2 * (count - 1)]
        rows[row] = Drawing(cuts, ends, np.sort(points), block[-ties.MOST_PROMOTED :][points.argsort()])
    return rows


def _slivers(cuts: Floats, points: Floats) -> Floats:
    """An interval for each point mass, as narrow as grids keep apart, and within the type."""
    floor = min(max(-cuts[0], cuts[-1]), GRAIN_FLOOR)
    widths = grids.SLIVER * GRAIN * np.maximum(abs(points), floor)
    lows = np.minimum(points, cuts[-1] - widths)
    return np.column_stack([lows, np.minimum(lows + widths, cuts[-1])])


def table_of(machine: Machine, function: FunctionStore, naming: Naming) -> Table:
    """A function as the language holds one."""
    domains = tuple(naming(axis.domain) for axis in function.axes)
    if function.mixture:
        return _mixture_table(machine, function, domains)
    table = _plain_table(machine, function, domains)
    return _combined(np.add, table, _plain_table(machine, function.start, domains)) if function.start else table


def within_types(table: Table) -> Table:
    """Learned cuts may lie beyond them."""
    cuts = [
        tuple(np.unique(np.clip(own, d.low, d.high)).tolist()) if isinstance(d, Reals) else ()
        for own, d in zip(table.cuts, table.domains, strict=True)
    ]
    return _on_cuts(table, cuts)


def _plain_table(machine: Machine, function: FunctionStore, domains: tuple[Domain, ...]) -> Table:
    state = state_of(machine, function)
    values, cuts = state["cells"].copy(), [axis.cuts for axis in function.axes]
    if function.scaled:
        scales = state["counts and scales"][..., teaching.SCALE]
        values *= scales.reshape(scales.shape + (1,) * function.children_count)
    if function.has_density:
        rows, child = drawings_of(machine, function), function.order[-1]
        first = next(iter(rows.values()))
        slivers = _slivers(first.cuts, first.points)
        common = np.unique(np.concatenate([slivers.ravel(), *(row.cuts for row in rows.values())]))
        cuts[child] = tuple(common.tolist())
        values = np.reshape([row.on(common, slivers) for row in rows.values()], (*values.shape[:-1], -1))
    values = values.transpose(np.argsort(function.order))
    for position in function.reals:
        axis = function.axes[position]
        values = values / along_axis(axis.areas, position, values.ndim) if position in function.masses else values
        values = values.repeat(2, position) if axis.order == 1 else values
    return within_types(Table(domains, tuple(cuts), values))
