"""Percepts on real arguments: regions painted, one over another, onto a grid that is cut at their ends."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigma.compiler.storage.stores import RowStore
from sigma.piecewise import Grid, Reals, Region
from sigma.piecewise.grid import Floats
from sigma.runtime.percepts.reading import Item
from sigma.vm.continuous.grids import ATOM_WEIGHT


class RealRow(NamedTuple):
    """A row as the machine holds it: a grid for each real argument, and an axis of `values` for each column argument.

    On a distribution, an atom holds its mass over ATOM_WEIGHT.
    """

    grids: Sequence[Grid]
    values: Floats


def _spans(region: Region, domain: Reals) -> Sequence[tuple[float, float]]:
    return [(domain.low, domain.high)] if region.everything else region.spans


def _grid_for(regions: Sequence[Region], domain: Reals, order: int, old: Grid | None) -> Grid:
    cuts = {end for region in regions for span in _spans(region, domain) for end in span}
    atoms = {float(label) for region in regions for label in region.labels}
    grid = Grid(np.array(sorted(cuts), float), order, np.array(sorted(atoms), float))
    return Grid.common([grid, old]) if old else grid


def _cover(region: Region, domain: Reals, grid: Grid, point: float) -> Floats:
    """For each node, 1 in the region's spans, `point` at its exact points, and 0 elsewhere."""
    cover = np.zeros(grid.size)
    for low, high in _spans(region, domain):
        cover[(grid.points >= low) & ((grid.points < high) | (high >= domain.high))] = 1.0
    cover[grid.node_count + grid.atoms.searchsorted(np.array(region.labels, float))] = point
    return cover


def moved(row: RealRow, store: RowStore, grids: Sequence[Grid]) -> RealRow:
    """The same row on grids that are cut wherever its own are."""
    values = row.values
    for position, old, new in zip(store.reals, row.grids, grids, strict=True):
        axis = store.columns.positions.index(position)
        last = np.moveaxis(values, axis, -1)
        pieces = old.curve(last, new.points[: new.node_count])
        atoms = old.at(last, new.atoms, np.inf)
        values = np.moveaxis(np.concatenate([pieces, atoms], axis=-1).clip(0), -1, axis)
    return RealRow(grids, values)


def paint(store: RowStore, items: Sequence[Item], stored: RealRow | None) -> tuple[RealRow, Floats]:
    """A row's new content, and for an open row what is negated. An open fact's degrees are raised by 1."""
    is_fact, closed = store.predicate.kind == "fact", store.predicate.closed
    if not is_fact and not all(item.negated for item in items):
        stored = None
    domains = {position: domain for position in store.reals if isinstance(domain := store.domains[position], Reals)}
    old = dict(zip(store.reals, stored.grids, strict=True)) if stored else {}
    grids = {
        p: _grid_for([item.place[p] for item in items], d, store.extents.order, old.get(p)) for p, d in domains.items()
    }
    shape = [grids[p].size if p in grids else store.capacities[p] for p in store.columns.positions]
    values = moved(stored, store, list(grids.values())).values if stored else np.zeros(shape)
    denied = np.zeros(shape)
    for item in items:
        point = 1.0 if is_fact or item.negated else 1 / ATOM_WEIGHT
        covers = [
            _cover(item.place[p], domains[p], grids[p], point) if p in grids else np.arange(size) == item.place[p]
            for p, size in zip(store.columns.positions, shape, strict=True)
        ]
        cover = math.prod(covers[k].reshape([-1] + [1] * (len(covers) - 1 - k)) for k in range(len(covers)))
        denied = np.where(cover, min(item.weight, 1.0) if item.negated else 0.0, denied)
        if not item.negated:
            values = np.where(cover, item.weight * cover + (is_fact and not closed), values)
    if closed:
        values = values * (1 - denied)
    elif is_fact:  # its percepts override its negations, so they are lessened here
        values = values - (values - 1).clip(0) * denied
    row = RealRow(list(grids.values()), values)
    if closed and not is_fact and (mass := _weighed(row, store, integrated=True).sum()):
        row = RealRow(row.grids, values / mass)
    return row, denied


def _weighed(row: RealRow, store: RowStore, integrated: bool) -> Floats:
    """A distribution's values with masses at the atoms, and at the other nodes too if `integrated`."""
    values, positions = row.values, store.columns.positions
    for position, grid in zip(store.reals, row.grids, strict=True):
        scales = np.array(grid.weights) if integrated else np.ones(grid.size)
        scales[grid.node_count :] = ATOM_WEIGHT
        values = values * scales.reshape([-1] + [1] * (len(positions) - 1 - positions.index(position)))
    return values


def as_read(row: RealRow, store: RowStore) -> Floats:
    """A row's values as users see them: an atom of a distribution holds its mass, or 0 if it only repeats a density."""
    if store.predicate.kind == "fact" or not any(len(grid.atoms) for grid in row.grids):
        return row.values
    scales = _weighed(RealRow(row.grids, np.ones(row.values.shape[-len(store.columns.positions) :])), store, False)
    massless = (scales < 1) & (_weighed(row, store, integrated=True) < ATOM_WEIGHT**0.75)
    return np.where(massless, 0, row.values * scales)
