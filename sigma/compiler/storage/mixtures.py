"""Where a function that learns a mixture lies in memory. `sigma.vm.continuous.joint_densities` says what that is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from sigma.compiler.storage.extents import Extents
from sigma.ir.linear import Linear, dot, strides_of
from sigma.language.model import Function
from sigma.piecewise import Reals
from sigma.vm.continuous import components, grids, joint_densities

# A function is read back as a table, with at most so many places on a dimension, and about so many in all.
MOST_PLACES, PLACES_IN_ALL = 64, 2**14


class Mixture:
    """`dimensions` and `discrete` are positions among the function's variables: the reals, and the other children."""

    def __init__(self, function: Function, extents: Extents, order: Sequence[int], row_count: int) -> None:
        self.asm = asm = extents.asm
        domains = function.table.domains
        self.domains = {p: domain for p in order if isinstance(domain := domains[p], Reals)}
        self.dimensions = list(self.domains)
        self.discrete = [p for p in function.children if p not in self.domains]
        self.sizes = [extents.capacity(domains[p]) for p in self.discrete]
        count, self.outcomes = len(self.dimensions), math.prod(self.sizes)
        self.state_size = joint_densities.state_size(count, self.outcomes)
        pooled = self.state_size + self.outcomes * components.sketch_size(count)
        self._grids = pooled + components.component_size(count)
        self.row_size = self._grids + count * joint_densities.GRID_SIZE
        blank = np.zeros(self.row_size, np.int64)
        for grid, domain in zip(blank[self._grids :].reshape(count, -1), self.domains.values(), strict=True):
            grid[: grids.FIELDS] = extents.grid_header(domain.low, domain.high, 2, joint_densities.MOST_CUTS)
        self.rows = asm.array(np.tile(blank, row_count), f"the function of {function.name}")
        self.place_count = min(MOST_PLACES, max(round(PLACES_IN_ALL ** (1 / count)), 3))
        self.places = asm.cells(count * self.place_count)
        fields = {
            joint_densities.ROWS: self.rows,
            joint_densities.ROW_SIZE: self.row_size,
            joint_densities.DIMENSIONS: count,
            joint_densities.PARENTS: len(set(self.dimensions).difference(function.children)),
            joint_densities.OUTCOMES: self.outcomes,
            joint_densities.SMOOTHED: self.state_size,
            joint_densities.POOLED: pooled,
            joint_densities.GRIDS: self._grids,
            joint_densities.EXAMPLES: asm.cells(joint_densities.EXAMPLES_SIZE),
            joint_densities.WORK: asm.cells(components.component_size(count)),
        }
        self.table = asm.record(joint_densities.FIELDS, fields)

    def grid_offset(self, position: int) -> int:
        return self._grids + self.dimensions.index(position) * joint_densities.GRID_SIZE

    def grid_of(self, row: Linear, position: int) -> Linear:
        return row * self.row_size + self.rows + self.grid_offset(position)

    def example(self, indices: Mapping[int, Linear], places: Mapping[int, int]) -> tuple[Linear, int]:
        """The outcome that some indices name, and the address of a point that has the places in some registers."""
        point = self.asm.cells(len(self.dimensions))
        for cell, position in enumerate(self.dimensions, point):
            self.asm.merge(cell, places[position])
        return dot((indices[p] for p in self.discrete), strides_of(self.sizes)), point
