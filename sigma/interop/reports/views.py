"""A belief or a function as the little plain data that a report draws. No view grows with its value."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sigma.piecewise import Axis, Grid, Piecewise
from sigma.piecewise.display import label_text
from sigma.piecewise.export import labelled_rows
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.mixtures import Mixture
from sigma.piecewise.plots import binned, row_names, support

View = dict[str, Any]

MOST_ROWS = 16
MOST_COLUMNS = 16
MOST_CURVES = 6
BINS = 80
# A larger value is listed, and not spread into an array.
_MOST_DENSE_CELLS = 2**22


@dataclass(frozen=True)
class Spread:
    """A number's mean and range over some cycles."""

    count: int
    mean: float
    low: float
    high: float

    @staticmethod
    def of(number: float) -> Spread:
        return Spread(1, number, number, number)

    def __add__(self, other: Spread) -> Spread:
        count = self.count + other.count
        mean = self.mean * (self.count / count) + other.mean * (other.count / count)
        return Spread(count, mean, min(self.low, other.low), max(self.high, other.high))

    def to_json(self) -> list[float]:
        return _rounded([self.low, self.mean, self.high])


def view_of(value: Piecewise) -> View:
    """Its `form` is "number", "bars", "grid" or "curves". A `note` says what was left out."""
    axes = [value.axes[position] for position in value.shown]
    reals = sum(axis.real for axis in axes)
    if not axes:
        return {"form": "number", "values": _rounded([float(value)])}
    if isinstance(value, Mixture) and reals > 1:
        return _moments(value)
    if reals == 1:
        return _curves(value)
    if reals or not 0 < math.prod(axis.size for axis in axes) <= _MOST_DENSE_CELLS:
        return _listing(value)
    return _bars(value.to_numpy(), axes[0]) if len(axes) == 1 else _grid(value.to_numpy(), axes)


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [float(f"{number:.4g}") for number in np.nan_to_num(list(numbers), posinf=1e308, neginf=-1e308).tolist()]


def _note(which: str, shown: int, total: int, things: str) -> str:
    return f"the {which} {shown} of {total:,} {things}" if shown < total else ""


def _largest(sizes: Floats, most: int) -> Indices:
    """All the places if they are few, and otherwise those of the largest sizes but 0, in their own order."""
    if len(sizes) <= most:
        return np.arange(len(sizes))
    filled = np.flatnonzero(sizes)
    return np.sort(filled[np.argsort(-sizes[filled], kind="stable")[:most]])


def _bars(values: Floats, axis: Axis) -> View:
    kept = _largest(np.abs(values), MOST_ROWS)
    note = _note("largest", len(kept), int(np.count_nonzero(values)), "values")
    return {"form": "bars", "rows": row_names([axis], kept[:, None]), "values": _rounded(values[kept]), "note": note}


def _listing(value: Piecewise) -> View:
    entries = labelled_rows(value, MOST_ROWS + 1)
    return {
        "form": "bars",
        "rows": [" ".join(map(label_text, labels)) for labels, _ in entries[:MOST_ROWS]],
        "values": _rounded(number for _, number in entries[:MOST_ROWS]),
        "note": f"the first {MOST_ROWS} entries" if len(entries) > MOST_ROWS else "",
    }


def _moments(value: Mixture) -> View:
    names = [axis.name for axis in value.axes if axis.real]
    rows = [
        (" ".join(map(label_text, [*labels, name])), mean, math.sqrt(variance))
        for labels, means, covariance in value.summary(MOST_ROWS + 1)
        for name, mean, variance in zip(names, means, covariance.diagonal(), strict=True)
    ]
    known = [row for row in rows[:MOST_ROWS] if math.isfinite(row[2])]
    return {
        "form": "grid",
        "rows": [name for name, *_ in known],
        "columns": ["mean", "deviation"],
        "values": _rounded(number for _, *numbers in known for number in numbers),
        "note": f"the first {MOST_ROWS} variables" if len(rows) > MOST_ROWS else "",
    }


def _grid(values: Floats, axes: Sequence[Axis]) -> View:
    across = max((position for position, axis in enumerate(axes) if axis.unique), default=len(axes) - 1)
    down = [axis for position, axis in enumerate(axes) if position != across]
    table = np.moveaxis(values, across, -1).reshape(-1, axes[across].size)
    filled = np.flatnonzero(table.any(axis=1)) if len(table) > MOST_ROWS else np.arange(len(table))
    rows = filled[:MOST_ROWS]
    weights = np.abs(table[rows]).max(axis=0, initial=0)
    columns = _largest(weights, MOST_COLUMNS)
    notes = (
        _note("first", len(rows), len(filled), "rows"),
        _note("largest", len(columns), int(np.count_nonzero(weights)), "columns"),
    )
    return {
        "form": "grid",
        "rows": row_names(down, np.transpose(np.unravel_index(rows, [axis.size for axis in down]))),
        "columns": row_names([axes[across]], columns[:, None]),
        "values": _rounded(table[np.ix_(rows, columns)].ravel()),
        "note": "; ".join(filter(None, notes)),
    }


def _curves(value: Piecewise) -> View:
    others = [position for position in value.shown if not value.axes[position].real]
    names: list[str] = []
    rows: list[tuple[Grid, Floats]] = []
    for part in value.parts:
        first = part.take(slice(MOST_CURVES - len(rows)))
        names += row_names([value.axes[position] for position in others], first.coordinates[:, others])
        rows += [(grid, block) for grid in first.grids.values() for block in first.blocks]
    edges = np.histogram_bin_edges(np.concatenate([np.empty(0), *(support(*row) for row in rows)]), BINS)
    return {
        "form": "curves",
        "rows": names,
        "span": [float(edges[0]), float(edges[-1])],
        "values": [height for row in rows for height in _heights(*row, edges)],
        "points": [_points(*row) for row in rows],
        "note": _note("first", len(rows), sum(len(part.blocks) for part in value.parts), "rows"),
    }


def _heights(grid: Grid, values: Floats, edges: Floats) -> list[float]:
    """The average of the curve in each bin, so that a narrow peak keeps its mass."""
    curve = np.where(np.arange(grid.size) < grid.node_count, values, 0)
    return _rounded(binned(grid, curve, edges) / np.diff(edges))


def _points(grid: Grid, values: Floats) -> list[list[float]]:
    """The place and the mass of the heaviest exact points."""
    masses = values[grid.node_count :]
    return [[float(grid.atoms[i]), *_rounded([masses[i]])] for i in _largest(np.abs(masses), MOST_ROWS) if masses[i]]
