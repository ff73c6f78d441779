"""How a real axis is held: a polynomial on each piece, and exact points.

Every `values` here has the grid's entries along its last dimension.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from msgspec import Struct
from numpy.polynomial import legendre
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

# Rounding can move a place by this share of its magnitude: its grain. One near 0 may be the difference of larger
# numbers of its type, which count up to the floor.
GRAIN, GRAIN_FLOOR = 2e-15, 500.0
# An atom that arithmetic has moved by no more than this, relatively, is still found at its place.
_SAME_POINT = 1e-12


@cache
def gauss_legendre(order: int) -> tuple[Floats, Floats]:
    """The nodes and weights of a piece that spans [-1, 1]."""
    return legendre.leggauss(order)


@cache
def _to_series(order: int) -> Floats:
    """The matrix from a piece's values at its nodes to its Legendre coefficients."""
    return np.asarray(np.linalg.inv(legendre.legvander(gauss_legendre(order)[0], order - 1)), np.float64)


class Grid(Struct, frozen=True, eq=False, dict=True):
    """Piece k is [cuts[k], cuts[k + 1]), and holds a polynomial by its values at `order` Gauss-Legendre nodes.

    After all the pieces' entries comes one for each atom, an exact point that holds a mass. Outside the cuts is 0.
    """

    cuts: Floats
    order: int
    atoms: Floats
    doubts: tuple[float, ...] = ()  # of a stored row: its mode, and the densities below which each tail is in doubt

    @property
    def pieces(self) -> int:
        return max(len(self.cuts) - 1, 0)

    @property
    def node_count(self) -> int:
        return self.pieces * self.order

    @property
    def size(self) -> int:
        return self.node_count + len(self.atoms)

    @cached_property
    def points(self) -> Floats:
        """Where each entry lies."""
        nodes = self.place(np.arange(self.pieces)[:, None], gauss_legendre(self.order)[0])
        return np.concatenate([nodes.ravel(), self.atoms])

    @cached_property
    def weights(self) -> Floats:
        """What each entry is multiplied by in an integral."""
        nodes = np.outer(np.diff(self.cuts) / 2, gauss_legendre(self.order)[1])
        return np.concatenate([nodes.ravel(), np.ones(len(self.atoms))])

    @staticmethod
    def common(grids: Sequence[Grid]) -> Grid:
        """The coarsest grid that holds exactly whatever any of `grids` can."""
        cuts = np.unique(np.concatenate([grid.cuts for grid in grids]))
        atoms = np.unique(np.concatenate([grid.atoms for grid in grids]))
        return Grid(cuts, max(grid.order for grid in grids), atoms)

    def place(self, pieces: Indices, offsets: Floats) -> Floats:
        """The points at `offsets`, from -1 to 1, within `pieces`."""
        cuts = np.asarray(self.cuts, np.float64)
        return (cuts[pieces] * (1 - offsets) + cuts[pieces + 1] * (1 + offsets)) / 2

    def heights(self, values: Floats, pieces: Indices, offsets: Floats) -> Floats:
        """The polynomials' values at `place(pieces, offsets)`."""
        basis = legendre.legvander(offsets, self.order - 1) @ _to_series(self.order)
        return (self._by_piece(values)[..., pieces, :] * basis).sum(axis=-1)

    def curve(self, values: Floats, points: Floats, end: float = np.inf) -> Floats:
        """The polynomials' values at `points`. A last piece that stops at `end` includes it."""
        result = np.zeros((*values.shape[:-1], len(points)))
        cuts = np.asarray(self.cuts, np.float64)
        pieces = np.where(points == end, np.searchsorted(cuts, points), np.searchsorted(cuts, points, "right")) - 1
        inside = (pieces >= 0) & (pieces < self.pieces)
        pieces = pieces[inside]
        offsets = 2 * (points[inside] - cuts[pieces]) / (cuts[pieces + 1] - cuts[pieces]) - 1
        result[..., inside] = self.heights(values, pieces, offsets)
        return result

    def held_at(self, values: Floats, points: Floats, tolerance: float = _SAME_POINT) -> Floats:
        """What the atoms hold at each of `points`, which are sorted."""
        atoms = np.asarray(self.atoms, np.float64)
        result = np.zeros((*values.shape[:-1], len(points)))
        if len(points) and len(atoms):
            slack = tolerance * np.abs(atoms)
            nearest = np.minimum(np.searchsorted(points, atoms - slack), len(points) - 1)
            found = np.abs(points[nearest] - atoms) <= slack
            np.add.at(result.T, nearest[found], values[..., self.node_count :][..., found].T)
        return result

    def at(self, values: Floats, points: Floats, end: float, masses: bool = False) -> Floats:
        """At each of the sorted `points`, what an atom holds there, or else the curve. A mass of 0 is no atom."""
        held = self.held_at(values, points)
        atoms = held if masses else self.held_at(np.ones(self.size), points)
        return np.where(atoms != 0, held, self.curve(values, points, end))

    def per_piece(self, values: Floats, integrate: bool) -> Floats:
        """One number for each piece, its integral or its average, and then each atom's."""
        averages = self._by_piece(values) @ (gauss_legendre(self.order)[1] / 2)
        pieces = averages * np.diff(self.cuts) if integrate else averages
        return np.concatenate([pieces, values[..., self.node_count :]], axis=-1)

    def turning_points(self, values: Floats) -> tuple[Indices, Floats]:
        """The pieces and offsets where a maximum can lie. Middles come first, so that a plateau is named by one."""
        pieces = [np.tile(np.arange(self.pieces), 3)]
        offsets = [np.repeat([0.0, -1.0, 1.0], self.pieces)]
        if self.order > 2:
            slopes = legendre.legder(self._by_piece(values) @ _to_series(self.order).T, axis=-1)
            for index in np.ndindex(slopes.shape[:-1]):
                slope = legendre.legtrim(slopes[index], 1e-12 * np.abs(slopes[index]).max())
                roots = legendre.legroots(slope).real
                offsets.append(roots[np.abs(roots) < 1])
                pieces.append(np.full(len(offsets[-1]), index[-1]))
        return np.concatenate(pieces), np.concatenate(offsets)

    def _by_piece(self, values: Floats) -> Floats:
        return values[..., : self.node_count].reshape(*values.shape[:-1], self.pieces, self.order)


EMPTY_GRID = Grid(np.empty(0), 1, np.empty(0))


def along_axis(vector: Floats, axis: int, dimensions: int) -> Floats:
    """The vector, shaped to broadcast along one axis of an array."""
    return vector.reshape([-1 if other == axis else 1 for other in range(dimensions)])
