"""The best value, the mean and the listing of a function's entries."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigma.piecewise.axis import Axis
from sigma.piecewise.domains import Integers
from sigma.piecewise.entries import Part, check_size
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.labels import label_of
from sigma.piecewise.regions import peaks


class Span(NamedTuple):
    """The piece [low, high) of a real axis."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"[{self.low:.6g}, {self.high:.6g})"


def labels_at(axis: Axis, indices: Indices) -> list[Any]:
    if isinstance(axis.domain, Integers):
        return (indices + axis.domain.low).tolist()
    domain = axis.discrete
    if len(indices) > domain.size:
        return np.array(axis.labels, object)[indices].tolist()
    return [label_of(domain, index) for index in indices.tolist()]


def keys(columns: Sequence[list[Any]], count: int) -> list[Any]:
    """One label for each entry, or a tuple of them unless there is just one axis."""
    if len(columns) == 1:
        return columns[0]
    return list(zip(*columns, strict=True)) if columns else [()] * count


def listing(axes: Sequence[Axis], parts: Sequence[Part], limit: int | None = None) -> tuple[list[list[Any]], Floats]:
    """The labels, a column for each axis, and the values of the first `limit` non-zero entries.

    A piece of a real axis is listed as a Span, with its mass if the axis is unique and otherwise its average.
    """
    columns: list[list[Any]] = [[] for _ in axes]
    values: list[float] = []
    for part in parts:
        for position in part.grids:
            part = _per_piece(part, position, axes[position].unique)
        found = [where[: None if limit is None else limit - len(values)] for where in np.nonzero(part.blocks)]
        values += part.blocks[tuple(found)].tolist()
        for position, axis in enumerate(axes):
            if not axis.real:
                columns[position] += labels_at(axis, part.coordinates[found[0], position])
        for (position, grid), where in zip(part.grids.items(), found[1:], strict=True):
            cuts = np.asarray(grid.cuts, np.float64).tolist()
            names = [*map(Span, cuts, cuts[1:]), *np.asarray(grid.atoms, np.float64).tolist()]
            columns[position] += [names[index] for index in where]
        if len(values) == limit:
            break
    return columns, np.array(values)


def best_of_dense(axes: Sequence[Axis], values: Floats, rows: Sequence[int], over: Sequence[int]) -> NDArray[Any]:
    """For each binding of the axes `rows`, the labels on the discrete axes `over` of the greatest value, or None."""
    shape, inner = [axes[position].size for position in rows], [axes[position].size for position in over]
    if not values.size:
        return np.full(shape, None)
    table = np.moveaxis(values, [*rows, *over], range(len(rows) + len(over))).reshape(-1, int(np.prod(inner)))
    top = table.argmax(axis=1)
    is_filled = table[np.arange(len(table)), top] != 0
    is_filled[~is_filled] = table[~is_filled].any(axis=1)  # for a row whose other values are negative
    tops = np.unravel_index(top[filled := np.flatnonzero(is_filled)], inner)
    return _scatter(shape, filled, [labels_at(axes[p], top) for p, top in zip(over, tops, strict=True)])


def best_entry(axes: Sequence[Axis], coordinates: Indices, values: Floats, over: Sequence[int]) -> Any:
    """`best_of_parts` for one row of discrete entries, at a tenth of the cost. A tie goes to the first in order."""
    if not len(values) or not (top := values.item(first := values.argmax())):
        return None
    indices = min(coordinates[values == top].tolist()) if len(values) > 1 else coordinates[first].tolist()
    labels = tuple([label_of(axes[position].discrete, indices[position]) for position in over])
    return labels if len(labels) > 1 else labels[0]


def best_of_parts(
    axes: Sequence[Axis], parts: Sequence[Part], rows: Sequence[int], over: Sequence[int]
) -> NDArray[Any]:
    """As `best_of_dense`, for values that are never negative or that have real axes."""
    shape = [axes[position].size for position in rows]
    check_size(shape)
    if not parts:
        return np.full(shape, None)
    coordinates = np.concatenate([part.coordinates for part in parts])
    heights, points = map(np.concatenate, zip(*(peaks(axes, part) for part in parts), strict=True))
    row = _flat_rows(coordinates, rows, shape)
    order = np.lexsort((-heights, row))
    tops = order[np.unique(row[order], return_index=True)[1]]
    tops = tops[heights[tops] != 0]
    reals = dict(zip(parts[0].grids, points[tops].T.tolist(), strict=True))
    return _scatter(
        shape, row[tops], [reals[p] if p in reals else labels_at(axes[p], coordinates[tops, p]) for p in over]
    )


def vector_mean(axis: Axis, values: Floats) -> float:
    """`row_means` for one dense row, at a tenth of the cost."""
    mass, moment = (values.ravel() @ axis.moments).tolist()
    return moment / mass if mass else float("nan")


def row_means(
    axes: Sequence[Axis], parts: Sequence[Part], rows: Sequence[int], position: int
) -> tuple[Indices, Floats]:
    """The bindings of the axes `rows` that have any mass, and the mean of the axis at `position` in each."""
    coordinates = np.concatenate([np.empty((0, len(axes)), np.int64), *(part.coordinates for part in parts)])
    sums = np.concatenate([np.empty((0, 2)), *(_mass_and_moment(axes[position], part, position) for part in parts)])
    totals = Part(coordinates[:, list(rows)], sums, {}).summed()
    totals = totals.take(totals.blocks[:, 0] != 0)
    return totals.coordinates, totals.blocks[:, 1] / totals.blocks[:, 0]


def row_moments(
    axes: Sequence[Axis], parts: Sequence[Part], rows: Sequence[int], positions: Sequence[int]
) -> tuple[Indices, Floats, Floats]:
    """The bindings of the axes `rows` that have any mass, and in each the means and covariances of some axes."""
    keys, masses, values = [np.empty((0, len(rows)), np.int64)], [np.empty(0)], [np.empty((0, len(positions)))]
    for part in parts:
        entry, *nodes = np.nonzero(part.blocks)
        at = {position: (grid, node) for (position, grid), node in zip(part.grids.items(), nodes, strict=True)}
        keys.append(part.coordinates[entry][:, list(rows)])
        masses.append(
            np.prod([part.blocks[entry, *nodes], *(grid.weights[node] for grid, node in at.values())], axis=0)
        )
        values.append(np.column_stack([
            at[p][0].points[at[p][1]] if p in at else part.coordinates[entry, p] + getattr(axes[p].domain, "low", 0)
            for p in positions
        ]))  # fmt: skip
    filled, row = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
    row, mass, value = row.ravel(), np.concatenate(masses), np.concatenate(values)
    shares = (mass / np.bincount(row, mass)[row])[:, None]
    means, covariances = np.zeros((len(filled), len(positions))), np.zeros((len(filled), *[len(positions)] * 2))
    np.add.at(means, row, shares * value)
    gaps = value - means[row]
    np.add.at(covariances, row, (shares * gaps)[:, :, None] * gaps[:, None])
    return filled, means, covariances


def _per_piece(part: Part, position: int, unique: bool) -> Part:
    grid = part.grids[position]
    return part.along(position, lambda values: grid.per_piece(values, unique), grid)


def _mass_and_moment(axis: Axis, part: Part, position: int) -> Floats:
    masses = moments = part.blocks
    for other, grid in reversed(part.grids.items()):
        masses = masses @ grid.weights
        moments = moments @ (grid.weights * grid.points if other == position else grid.weights)
    if isinstance(axis.domain, Integers):
        moments = moments * (part.coordinates[:, position] + axis.domain.low)
    return np.array([masses, moments]).T


def _flat_rows(coordinates: Indices, rows: Sequence[int], shape: Sequence[int]) -> Indices:
    if not rows:
        return np.zeros(len(coordinates), np.int64)
    return np.asarray(np.ravel_multi_index(tuple(coordinates[:, list(rows)].T), shape))


def _scatter(shape: Sequence[int], places: Indices, columns: Sequence[list[Any]]) -> NDArray[Any]:
    result = np.full(shape, None)
    result.reshape(-1)[places] = np.fromiter(keys(columns, len(places)), object, len(places))
    return result
