"""Joint densities with a slanting ridge or edge, which no cut can follow.

Their polynomials dip below 0 beside it, and flattening the dips blurs it, by less the finer the grid is.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Number
from sigma.vm.continuous import grids
from sigma.vm.continuous.projection import flatten_dips
from sigma.vm.header import UNRESOLVED
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import fail

# Blurring moves a marginal's mean or its deviation. Past the first share of that deviation, a grid is cut more finely
# if it can be. Past the second, the cycle fails if it cannot.
SLIGHT_BLUR, MOST_BLUR = 2e-4, 1e-3
# A fine grid has so many cuts on each side of the mean, which start this share of a deviation apart.
FINE_CUTS, FINE_STEP = 40, 0.06
# A cut within this share of that spacing will do in place of one.
NEARBY = 0.6


@inlined
def _marginal(
    ints: Ints, reals: Reals, grid: int, values: int, weights: int, stride: int, outer: int, inner: int
) -> tuple[float, float]:
    """Its mean and deviation, dips and all. The lines' weights lie in blocks of `inner`, a `stride` apart."""
    mass = mean = squares = centre = 0.0
    for _ in range(2):
        centre, mass, mean, squares = centre + mean, 0.0, 0.0, 0.0
        for line in range(outer * inner):
            at = values + grids.line_at(ints, grid, line, inner)
            weight = reals[weights + line // inner * stride + line % inner]
            for node in range(ints[grid + grids.NODES] if weight > 0.0 else 0):
                own = weight * reals[grids.weights_at(ints, grid) + node] * reals[at + node * inner]
                x = reals[grids.positions_at(ints, grid) + node] - centre
                mass, mean, squares = mass + own, mean + own * x, squares + own * x * x
        mean, squares = (mean / mass, squares / mass) if mass > 0.0 else (0.0, 0.0)
    return centre, np.sqrt(max(squares, 0.0))


@kernel
def _cut_finely(ints: Ints, reals: Reals, grid: int, finer: int, mean: float, deviation: float) -> bool:
    """Cut `finer`, which may be the grid itself, wherever the grid has no cut nearby. Tell whether there was any."""
    cuts, found = grids.cuts_at(grid), False
    for step in range(-FINE_CUTS, FINE_CUTS + 1):
        x, gap = mean + deviation * np.sinh(step * FINE_STEP), deviation * np.cosh(step * FINE_STEP) * FINE_STEP
        after = grids.search(reals, cuts, ints[grid + grids.CUTS], x)
        inside = 0 < after < ints[grid + grids.CUTS]
        if inside and min(x - reals[cuts + after - 1], reals[cuts + after] - x) > NEARBY * gap:
            grids.cut(ints, reals, finer, x, 0)
            found = True
    return found


@fallible
@kernel
def flatten(
    ints: Ints, reals: Reals, grid: Address, finer: Address, values: Address, weights: Address, stride: Number,
    outer: Number, inner: Number,
) -> bool:  # fmt: skip
    """Flatten the dips along one axis. Tell whether that blurs so much that `finer`, unless it is 0, has been cut."""
    mean, deviation = _marginal(ints, reals, grid, values, weights, stride, outer, inner)
    flatten_dips(ints, reals, grid, values, outer, inner, ints[grid + grids.SIGNED] != 0)
    moved, widened = _marginal(ints, reals, grid, values, weights, stride, outer, inner)
    blur = max(abs(moved - mean), abs(widened - deviation)) - grids.SLIVER * grids.grain(reals, grid, mean)
    if blur > SLIGHT_BLUR * deviation and finer != 0 and _cut_finely(ints, reals, grid, finer, mean, deviation):
        return True
    if blur > MOST_BLUR * deviation:
        fail(ints, UNRESOLVED, 0)
    return False
