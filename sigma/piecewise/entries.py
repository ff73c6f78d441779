"""The non-zero entries of a piecewise function: the one form on which every general operation works."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.errors import LimitError
from sigma.piecewise.axis import Axis
from sigma.piecewise.domains import grows
from sigma.piecewise.grid import EMPTY_GRID, Floats, Grid, Indices

# The most cells that a sparse value is spread into: 1 GiB.
MOST_CELLS = 2**27


class Part(Struct, frozen=True, eq=False):
    """Entries that share their grids, in order of their coordinates.

    `coordinates[i]` has an index for each axis, which is 0 for a real one. `blocks[i]` is the value there: an
    array with a dimension for each real axis. `grids` has those axes' grids by position, in order.
    """

    coordinates: Indices
    blocks: Floats
    grids: dict[int, Grid]

    def take(self, which: slice | NDArray[np.bool_]) -> Part:
        return Part(self.coordinates[which], self.blocks[which], self.grids)

    def along(self, position: int, change: Callable[[Floats], Floats], grid: Grid | None) -> Part:
        """Apply `change` to a real axis, placed last. The result is on `grid`, or with None has lost that dimension."""
        dimension = 1 + list(self.grids).index(position)
        blocks = change(np.moveaxis(self.blocks, dimension, -1))
        if grid is None:
            return Part(self.coordinates, blocks, {p: g for p, g in self.grids.items() if p != position})
        return Part(self.coordinates, np.moveaxis(blocks, -1, dimension), self.grids | {position: grid})

    def on(self, position: int, target: Grid, unique: bool) -> Part:
        """The same function on a grid that is cut at least as finely, wherever that grid reaches."""
        grid = self.grids[position]

        def resample(values: Floats) -> Floats:
            curve = grid.curve(values, target.points[: target.node_count])
            atoms = grid.held_at(values, target.atoms, 0) if unique else grid.at(values, target.atoms, np.inf)
            return np.concatenate([curve, atoms], axis=-1)

        return self.along(position, resample, target)

    def summed(self) -> Part:
        """Entries at the same coordinates added up, and all in order."""
        coordinates, groups = distinct_rows(self.coordinates)
        blocks = np.zeros((len(coordinates), *self.blocks.shape[1:]))
        np.add.at(blocks, groups, self.blocks)
        return Part(coordinates, blocks, self.grids)


def _ascend(rows: Indices) -> bool:
    rising = np.zeros(max(len(rows) - 1, 0), bool)
    for column in rows.T[::-1]:
        rising = (column[1:] > column[:-1]) | ((column[1:] == column[:-1]) & rising)
    return bool(rising.all())


def distinct_rows(rows: Indices) -> tuple[Indices, Indices]:
    """The distinct rows in order, and each row's place among them; many times faster than `np.unique(axis=0)`."""
    if _ascend(rows):
        return rows, np.arange(len(rows))
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    ordered = rows[order]
    first = np.ones(len(rows), bool)
    first[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    groups = np.empty(len(rows), np.int64)
    groups[order] = np.cumsum(first) - 1
    return ordered[first], groups


def from_dense(axes: Sequence[Axis], values: Floats) -> Part:
    grids = _grids(axes)
    discrete = [position for position in range(len(axes)) if position not in grids]
    values = np.asarray(values, np.float64).transpose(*discrete, *grids)[None]
    found = np.nonzero(values.any(axis=tuple(range(1 + len(discrete), values.ndim))))
    coordinates = np.zeros((len(found[0]), len(axes)), np.int64)
    coordinates[:, discrete] = np.transpose(found)[:, 1:]
    return Part(coordinates, values[found], grids)


def from_sparse(axes: Sequence[Axis], coordinates: Indices, values: Floats) -> Part:
    grids = _grids(axes)
    coordinates = np.asarray(coordinates, np.int64).reshape(len(values), len(axes))
    rows, groups = distinct_rows(coordinates * np.array([not axis.real for axis in axes], np.int64))
    blocks = np.zeros((len(rows), *(grid.size for grid in grids.values())))
    blocks[(groups, *coordinates[:, list(grids)].T)] = values
    return Part(rows, blocks, grids)


def in_row(axes: Sequence[Axis], row: Sequence[int], inner_axes: Sequence[Axis], part: Part) -> Part:
    """A part over `inner_axes`, placed at the indices `row` of the first discrete universal `axes`."""
    outer = [position for position, axis in enumerate(axes) if not axis.unique and not axis.real][: len(row)]
    inner = [position for position in range(len(axes)) if position not in outer]
    coordinates = np.empty((len(part.coordinates), len(axes)), np.int64)
    coordinates[:, outer] = row
    coordinates[:, inner] = part.coordinates
    for position, axis in zip(inner, inner_axes, strict=True):
        if grows(axis.domain):  # UNMET stays last as its type grows.
            coordinates[coordinates[:, position] == axis.size - 1, position] = axes[position].size - 1
    return Part(coordinates, part.blocks, {inner[position]: grid for position, grid in part.grids.items()})


def joined(axes: Sequence[Axis], parts: Sequence[Part]) -> Part:
    """All the parts as one, on common grids. Its entries are in order only once it is `summed`."""
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return from_sparse(axes, np.empty(0, np.int64), np.empty(0))
    grids = {position: Grid.common([part.grids[position] for part in parts]) for position in parts[0].grids}
    check_size([sum(len(part.blocks) for part in parts), *(grid.size for grid in grids.values())])
    for position, grid in grids.items():
        parts = [part.on(position, grid, axes[position].unique) for part in parts]
    coordinates = np.concatenate([part.coordinates for part in parts])
    return Part(coordinates, np.concatenate([part.blocks for part in parts]), grids)


def gridded(axes: Sequence[Axis], part: Part) -> tuple[Axis, ...]:
    return tuple(replace(axis, grid=part.grids[p]) if axis.real else axis for p, axis in enumerate(axes))


def to_dense(axes: Sequence[Axis], part: Part) -> Floats:
    shape = [axis.size for axis in gridded(axes, part)]
    check_size(shape)
    values = np.zeros(shape)
    discrete = [position for position in range(len(axes)) if position not in part.grids]
    first = np.zeros(len(part.blocks), np.int64)
    values.transpose(*discrete, *part.grids)[None][(first, *part.coordinates[:, discrete].T)] = part.blocks
    return values


def check_size(shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_CELLS:
        sizes = " x ".join(f"{size:,}" for size in shape)
        raise LimitError(f"an array of {sizes} cells is too large; use items() or at() to read a part of it")


def _grids(axes: Sequence[Axis]) -> dict[int, Grid]:
    return {position: axis.grid or EMPTY_GRID for position, axis in enumerate(axes) if axis.real}
