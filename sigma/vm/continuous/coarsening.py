"""Choosing a grid of bounded size for a row that is to be stored.

The choice is made on the row's profile. Until the new grid is finished, its weights hold the cost of joining each
piece to the next.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Number
from sigma.vm.continuous import grids, tails
from sigma.vm.continuous.grids import ATOMS, CUTS, NODES, ORDER, cuts_at, pieces
from sigma.vm.continuous.profiles import blend, drop, halve, join, mass_of, misfit, profile_at, width_of
from sigma.vm.header import APPROXIMATE
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import copy

# The most that a stored distribution has on one axis, unless it is given more.
STORED_PIECES, STORED_ATOMS = 64, 256
# Where a row is no polynomial, a piece whose burden is more than this share of the mass is split.
HEAVY = 0.15
# The most times that a steep piece's mass counts.
STEEPEST = 30.0
# What width alone costs, in heavy pieces. It keeps the far tails evenly cut, for evidence that comes to favour them.
# It costs more in a smooth row that does not move, where errors in the tails are never washed out.
WIDTH_COST, TAIL_WIDTH_COST = 1e-4, 3e-2
# What it costs to spread mass over a piece that has none. Where mass moves, such pieces would multiply.
EDGE_COST = 0.1
# Joining makes room for more halving, this many times at most.
ROUNDS = 8
# A join that costs less than this is hardly missed.
LITTLE = 1e-3
# A likelihood mostly falls to 0 at an end of the type, where its logarithm is steep. So within the first share of the
# type, width counts for more as an end nears, down to the second.
MARGIN, EDGE = 0.05, 1e-3
# A row may be SMOOTH, so no polynomial on its pieces; a FACT; or one whose mass is MOVING.
SMOOTH, FACT, MOVING = 1, 2, 4
# Moving squeezes crumbs of a density into points. Those that have less than this share of its mass are dropped.
CRUMB = 1e-15
# Values that differ by less than this share are the same.
ALIKE = 1e-11


@inlined
def _coarseness(ints: Ints, reals: Reals, grid: int, first: int, count: int) -> float:
    """The share of the grid that some pieces span."""
    cuts = cuts_at(grid)
    low, left, right, high = (
        reals[cuts],
        reals[cuts + first],
        reals[cuts + first + count],
        reals[cuts + pieces(ints, grid)],
    )
    inside = min(left + right - 2.0 * low, 2.0 * high - left - right) / (2.0 * (high - low))
    return (right - left) / (high - low) * (1.0 + MARGIN / (inside + EDGE))


@kernel
def _burden(ints: Ints, reals: Reals, grid: int, first: int, count: int) -> float:
    """The mass of some pieces, which counts for more where it is steep, since a polynomial then fits it worse."""
    mass, least, most = 0.0, np.inf, 0.0
    for piece in range(first, first + count):
        mass += mass_of(ints, reals, grid, piece)
    for node in range(profile_at(ints, grid, first), profile_at(ints, grid, first + count)):
        least, most = min(least, reals[node]), max(most, reals[node])
    spread = (most - least) * (reals[cuts_at(grid) + first + count] - reals[cuts_at(grid) + first])
    return mass * min(max((spread / mass) ** 2, 1.0), STEEPEST) if mass > 0.0 else 0.0


@kernel
def _choose_atoms(ints: Ints, reals: Reals, new: int, old: int, least: float, fact: bool) -> None:
    """Keep the atoms that stand out from the pieces. Past the limit, drop those that are least missed."""
    atoms, masses, kept = grids.atoms_at(ints, new), grids.weights_at(ints, new), 0
    for node in range(pieces(ints, old) * ints[old + ORDER], ints[old + NODES]):
        x, value = reals[grids.positions_at(ints, old) + node], reals[profile_at(ints, new, 0) + node]
        around = tails.read(ints, reals, old, x, False, profile_at(ints, new, 0), 1)
        if abs(value - around) > ALIKE if fact else value > max(grids.MASSIVE * abs(around), least):
            reals[atoms + kept], reals[masses + kept], kept = x, value, kept + 1
    while kept > STORED_ATOMS and not fact:
        at, cheapest = 1, np.inf
        for i in range(1, kept - 1):
            gaps = (reals[atoms + i] - reals[atoms + i - 1]) * (reals[atoms + i + 1] - reals[atoms + i])
            if reals[masses + i] * gaps < cheapest:
                at, cheapest = i, reals[masses + i] * gaps
        reals[masses + at - 1] += reals[masses + at] / 2.0
        reals[masses + at + 1] += reals[masses + at] / 2.0
        drop(reals, masses, at, kept, 1)
        drop(reals, atoms, at, kept, 1)
        ints[APPROXIMATE], kept = 1, kept - 1
    ints[new + ATOMS] = kept


@kernel
def _join_alike(ints: Ints, reals: Reals, grid: int) -> None:
    """Join the pieces that hold one polynomial. The last go first, since they have least to move."""
    for piece in range(pieces(ints, grid) - 2, -1, -1):
        lighter = min(mass_of(ints, reals, grid, piece), mass_of(ints, reals, grid, piece + 1))
        if misfit(ints, reals, grid, piece) <= ALIKE * lighter:
            join(ints, reals, grid, piece)


@kernel
def _refine(ints: Ints, reals: Reals, grid: int, heavy: float) -> bool:
    """Halve the heavy pieces, and then the widest that have mass. Tell whether there was room for all that."""
    while (pieces(ints, grid) + 1) * ints[grid + ORDER] <= ints[grid + grids.CAPACITY]:
        chosen, widest = -1, 0.0
        for piece in range(pieces(ints, grid)):
            mass, width = _burden(ints, reals, grid, piece, 1), _coarseness(ints, reals, grid, piece, 1)
            wanted = mass > heavy or (mass > 0.0 and width > widest and pieces(ints, grid) < STORED_PIECES)
            sliver = grids.SLIVER * grids.grain(reals, grid, reals[cuts_at(grid) + piece])
            if wanted and width_of(reals, grid, piece) > sliver:
                chosen, widest = piece, np.inf if mass > heavy else width
        if chosen < 0:
            return True
        halve(ints, reals, grid, chosen)
    return False


@inlined
def _price(ints: Ints, reals: Reals, grid: int, piece: int, heavy: float, deviation: float, kind: int) -> None:
    """A misfit costs more in a piece that is wide for the row, where it would move mass far."""
    burden = _burden(ints, reals, grid, piece, 2)
    width = width_of(reals, grid, piece) + width_of(reals, grid, piece + 1)
    cost = misfit(ints, reals, grid, piece) * (1.0 + width / deviation)
    cost += (TAIL_WIDTH_COST if kind == SMOOTH else WIDTH_COST) * heavy * _coarseness(ints, reals, grid, piece, 2)
    at_edge = (mass_of(ints, reals, grid, piece) == 0.0) != (mass_of(ints, reals, grid, piece + 1) == 0.0)
    if at_edge and kind & MOVING == 0:
        cost += EDGE_COST * heavy
    reals[grids.weights_at(ints, grid) + piece] = cost + (burden if burden > heavy else 0.0)


@kernel
def _coarsen(
    ints: Ints, reals: Reals, grid: int, most: int, fewest: int, heavy: float, deviation: float, kind: int
) -> None:
    """Join the cheapest pieces until there are at `most` so many, and then for as long as that costs little."""
    costs = grids.weights_at(ints, grid)
    for piece in range(pieces(ints, grid) - 1):
        _price(ints, reals, grid, piece, heavy, deviation, kind)
    while pieces(ints, grid) > fewest:
        at, least = 0, np.inf
        for piece in range(pieces(ints, grid) - 1):
            if reals[costs + piece] < least:
                at, least = piece, reals[costs + piece]
        if pieces(ints, grid) <= most and least > LITTLE * heavy:
            return
        drop(reals, costs, at, pieces(ints, grid) - 1, 1)
        join(ints, reals, grid, at)
        for piece in range(max(at - 1, 0), min(at + 1, pieces(ints, grid) - 1)):
            _price(ints, reals, grid, piece, heavy, deviation, kind)


@inlined
def _mass_and_deviation(ints: Ints, reals: Reals, new: int, old: int) -> tuple[float, float]:
    """Those of the profile's pieces, while it still lies on the old grid."""
    mass, mean, squares = 1e-300, 0.0, 0.0
    for node in range(pieces(ints, old) * ints[old + ORDER]):
        own = reals[profile_at(ints, new, 0) + node] * reals[grids.weights_at(ints, old) + node]
        gap, mass = reals[grids.positions_at(ints, old) + node] - mean, mass + own
        mean, squares = mean + gap * (own / mass), squares + own * gap**2 * (1.0 - own / mass)
    return mass, np.sqrt(squares / mass) + grids.grain(reals, old, mean)


@fallible
@kernel
def condense(
    ints: Ints,
    reals: Reals,
    new: Address,
    old: Address,
    source: Address,
    outer: Number,
    inner: Number,
    fewest: Number,
    kind: Number,
) -> None:
    """Choose a grid for a row. One with more pieces than it may have is left with at least `fewest`."""
    smooth, fact = kind & SMOOTH != 0, kind & FACT != 0
    copy(ints, new, old, grids.FIELDS + ints[old + CUTS])
    blend(ints, reals, new, old, source, outer, inner, fact)
    mass, deviation = _mass_and_deviation(ints, reals, new, old)
    _choose_atoms(ints, reals, new, old, CRUMB * mass / grids.ATOM_WEIGHT if kind & MOVING != 0 else 0.0, fact)
    most, done, rounds = max(fewest, STORED_PIECES), False, 0
    while not done and rounds < ROUNDS:
        done, rounds = True, rounds + 1
        if smooth and not fact and mass > 1e-300:
            done = _refine(ints, reals, new, HEAVY * mass)
        else:
            _join_alike(ints, reals, new)
        if pieces(ints, new) > most and (smooth or not fact):
            ints[APPROXIMATE] = 1
            _coarsen(ints, reals, new, most, fewest, HEAVY * mass, deviation, kind)
    grids.finish(ints, reals, new, 0)
