"""Where a function that learns a mixture lies in memory. `sigma.vm.continuous.joint_densities` says what that is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.storage.extents import Extents
from sigma.ir.linear import Linear
from sigma.language.model import Function, Table
from sigma.language.tabulation.sampling import levelled, written_cuts
from sigma.piecewise import Reals
from sigma.piecewise.grid import Floats
from sigma.vm.continuous import components, frames, grids, joint_densities, warps

# A function is read back as a table, with at most so many places on a dimension, and about so many in all.
MOST_PLACES, PLACES_IN_ALL = 64, 2**14


def support_cuts(function: Function, position: int) -> tuple[float, ...]:
    """Where the zeros of a start begin and end along a real axis, and where its prior changes."""
    table, domain = function.table, function.table.domains[position]
    assert function.learning and isinstance(domain, Reals)
    cuts = set(levelled(table, function.children).cuts[position])
    if table.fitted:  # its zeros may be underflow
        cuts &= set(written_cuts(table, position))
    if isinstance(prior := function.learning.prior, Table) and position not in function.children:
        cuts.update(prior.cuts[position - sum(child < position for child in function.children)])
    return tuple(sorted(cuts))


class Rows(Protocol):
    """What a mixture needs of its function's store. `cells` and `ties` are addresses."""

    function: Function
    extents: Extents
    order: list[int]
    strides: list[int]
    row_count: int
    width: int
    cells: int
    ties: int

    def check_size(self, cells: int) -> None: ...


class Mixture:
    """`dimensions` are the positions of the reals among the function's variables, with the parents first."""

    def __init__(self, store: Rows, cuts: Sequence[Sequence[float]], forgetting: bool) -> None:
        self.asm, self._store, self._cuts, self.outcomes = store.extents.asm, store, cuts, store.width
        self.dimensions = [position for position in store.order if cuts[position]]
        count, children = len(self.dimensions), store.function.children
        self.state_size = joint_densities.state_size(count, self.outcomes)
        warped = self.state_size + self.outcomes * components.sketch_size(count)
        pooled = warped + count * warps.SIZE
        weighing = pooled + components.component_size(count)
        self._grids = weighing + joint_densities.ASKED + count
        self.row_size = self._grids + count * joint_densities.GRID_SIZE
        store.check_size(self.row_size * store.row_count)
        blank = np.concatenate([np.zeros(self._grids, np.int64), self._blank_grids(0)])
        self.rows = self.asm.array(np.tile(blank, store.row_count), f"the function of {store.function.name}")
        self._frames = self.asm.array(self._blank_grids(frames.SIZE))
        self.sampled = min(MOST_PLACES, max(round(PLACES_IN_ALL ** (1 / count)), 3))
        self.place_count = self.sampled + max(map(len, cuts)) - 2
        self.places = self.asm.cells(count * self.place_count + 1)
        whole = all(len(cuts[child]) <= 2 for child in children)
        fields = {
            joint_densities.ROWS: self.rows,
            joint_densities.SMOOTHED: self.state_size,
            joint_densities.WARPS: warped,
            joint_densities.POOLED: pooled,
            joint_densities.WEIGHING: weighing,
            joint_densities.GRIDS: self._grids,
            joint_densities.ROW_SIZE: self.row_size,
            joint_densities.ROW_COUNT: store.row_count,
            joint_densities.DIMENSIONS: count,
            joint_densities.PARENTS: len(set(self.dimensions).difference(children)),
            joint_densities.OUTCOMES: self.outcomes,
            joint_densities.CELLS: store.cells,
            joint_densities.BOUNDS: self.asm.array(self._bounds()),
            joint_densities.FORGETTING: int(forgetting),
            joint_densities.SHARING: int(whole),
            joint_densities.FRAMES: self._frames,
            joint_densities.EXAMPLES: self.asm.cells(joint_densities.EXAMPLES_SIZE),
            joint_densities.TIES: store.ties,
            joint_densities.WORK: self.asm.cells(joint_densities.work_size(count)),
        }
        self.table = self.asm.record(joint_densities.FIELDS, fields)

    def _blank_grids(self, lead: int) -> NDArray[np.int64]:
        """One for each dimension, each after so many cells."""
        blank = np.zeros((len(self.dimensions), lead + joint_densities.GRID_SIZE), np.int64)
        for grid, position in zip(blank[:, lead:], self.dimensions, strict=True):
            cuts = self._cuts[position]
            grid[: grids.FIELDS] = self._store.extents.grid_header(cuts[0], cuts[-1], 2, joint_densities.MOST_CUTS)
        return blank.ravel()

    def _bounds(self) -> Floats:
        store, bounds = self._store, np.zeros((self.outcomes, len(self.dimensions), grids.ENDS))
        for i, position in enumerate(self.dimensions):
            cuts = np.array(self._cuts[position])
            piece = np.arange(self.outcomes) // store.strides[position] % (len(cuts) - 1)
            bounds[:, i] = cuts[np.column_stack([piece, piece + 1])]
        return bounds

    def grid_offset(self, position: int) -> int:
        return self._grids + self.dimensions.index(position) * joint_densities.GRID_SIZE

    def grid_of(self, row: Linear, position: int) -> Linear:
        return row * self.row_size + self.rows + self.grid_offset(position)

    def outer_grid(self, position: int) -> int:
        """The one that is cut beyond the examples of all rows."""
        return self.frames[self.dimensions.index(position)] + frames.SIZE

    @property
    def frames(self) -> list[int]:
        return [self._frames + k * joint_densities.FRAME_SIZE for k in range(len(self.dimensions))]

    def point(self, places: Mapping[int, int]) -> int:
        """The address of a point that has the places in some registers."""
        point = self.asm.cells(len(self.dimensions))
        for cell, position in enumerate(self.dimensions, point):
            self.asm.merge(cell, places[position])
        return point
