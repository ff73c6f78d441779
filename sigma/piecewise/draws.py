"""Drawing at random from one row of a belief that is held on grids."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import legendre

from sigma.piecewise import entries
from sigma.piecewise.axis import Axis
from sigma.piecewise.grid import Floats, Grid, Indices, gauss_legendre
from sigma.piecewise.summaries import labels_at
from sigma.piecewise.value import Piecewise

# Draws are made in blocks of about this many cells.
BLOCK_CELLS = 2**20
HALVINGS = 53


def gridded_axes(row: Piecewise) -> list[Axis]:
    """Those of `to_numpy()`, with their grids."""
    axes = entries.gridded(row.axes, entries.joined(row.axes, row.parts))
    return [axes[position] for position in row.shown]


def weights_of(axis: Axis) -> Floats:
    return axis.grid.weights if axis.grid else np.ones(axis.size)


def draw(row: Piecewise, count: int, random: np.random.Generator) -> list[tuple[Any, ...]]:
    """A label for each axis, so many times."""
    axes, values = gridded_axes(row), row.to_numpy()
    block = max(BLOCK_CELLS // values.size, 1)
    sizes = (min(block, count - done) for done in range(0, count, block))
    return [labels for size in sizes for labels in zip(*_draw_axes(axes, values, size, random), strict=True)]


def _choose(masses: Floats, random: np.random.Generator) -> Indices:
    """An index for each row of masses."""
    totals = np.maximum(masses, 0).cumsum(axis=1)
    return np.asarray((totals[:, :-1] <= random.random((len(totals), 1)) * totals[:, -1:]).sum(axis=1))


def _draw_axes(axes: list[Axis], values: Floats, count: int, random: np.random.Generator) -> list[list[Any]]:
    """Each axis is drawn from its marginal, and what is left is then the slice at the value drawn."""
    left, columns, each = np.broadcast_to(values, (count, *values.shape)), [], np.arange(count)
    for position, axis in enumerate(axes):
        marginal = left
        for later in reversed(axes[position + 1 :]):
            marginal = marginal @ weights_of(later)
        if axis.grid:
            points, nodes, shares = _draw_places(axis.grid, marginal, random)
            left = np.einsum("nk...,nk->n...", left[each[:, None], nodes], shares)
            columns.append(points.tolist())
        else:
            left = left[each, chosen := _choose(marginal, random)]
            columns.append(labels_at(axis, chosen))
    return columns


def _draw_places(grid: Grid, values: Floats, random: np.random.Generator) -> tuple[Floats, Indices, Floats]:
    """A point for each row of values, with the entries that interpolate a function there, and their shares."""
    chosen = _choose(grid.per_piece(values, integrate=True), random)
    inside, pieces = chosen < grid.pieces, chosen[chosen < grid.pieces]
    points, shares = np.empty(len(chosen)), np.full((len(chosen), grid.order), 1 / grid.order)
    nodes = np.repeat((chosen - grid.pieces + grid.node_count)[:, None], grid.order, axis=1)
    points[~inside], nodes[inside] = (
        grid.points[nodes[~inside, 0]],
        pieces[:, None] * grid.order + np.arange(grid.order),
    )
    to_series = np.linalg.inv(legendre.legvander(gauss_legendre(grid.order)[0], grid.order - 1))
    offsets = _inverse_integral(to_series @ np.take_along_axis(values, nodes, 1)[inside].T, random)
    ends = np.nextafter(np.asarray(grid.cuts)[pieces + 1], -np.inf)
    points[inside] = np.minimum(grid.place(pieces, offsets), ends)
    shares[inside] = legendre.legvander(offsets, grid.order - 1) @ to_series
    return points, nodes, shares


def _inverse_integral(series: Floats, random: np.random.Generator) -> Floats:
    """Where in [-1, 1] the integral of each Legendre series reaches a random share of its whole, by bisection."""
    integrals, low = legendre.legint(series, lbnd=-1), np.full(series.shape[1], -1.0)
    masses = 2 * series[0] * random.random(len(low))
    for width in 0.5 ** np.arange(HALVINGS):
        low += width * (legendre.legval(low + width, integrals, tensor=False) <= masses)
    return low
