"""Moving a joint density of two reals, one axis at a time: by a shear, or by adding an independent real.

A *plane* has a line of values along one grid for each node of the grid across it. Lines lie a grid's capacity apart.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Cell, Real
from sigma.vm.continuous import coarsening, grids, refinement, ridges, tails
from sigma.vm.continuous.convolution import add_mass, cut_for_sum
from sigma.vm.continuous.grids import ATOMS, CAPACITY, NODES, ORDER, RULE, RULE_NODES, RULE_WEIGHTS, height, pieces
from sigma.vm.header import BASIS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import count_work, fill

# A piece whose samples miss its mass by this share of the line's has a jump in it. In a tail, the samples are truer.
MISSED = 1e-5
# The pieces of a sum's grid, and the share of one term's width below which the other is thin.
LEAST_PIECES, THIN = 96, 1 / 8
# The distance, in deviations, by which the lines' roughness may move the mass on average.
JAGGED = 7e-4


@vectorised
def _dot(reals: Reals, a: int, b: int, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += reals[a + i] * reals[b + i]
    return total


@inlined
def _first_atom(ints: Ints, grid: int) -> int:
    return pieces(ints, grid) * ints[grid + ORDER]


@inlined
def _pieces_between(ints: Ints, reals: Reals, grid: int, low: float, high: float) -> tuple[int, int]:
    cuts, count = grids.cuts_at(grid), pieces(ints, grid)
    return max(grids.search(reals, cuts, count, low) - 1, 0), grids.search(reals, cuts, count, high)


@kernel
def _mass_between(
    ints: Ints, reals: Reals, grid: int, line: int, a: float, b: float, new: int, out: int, slope: float, shift: float
) -> float:
    """Given a `new` grid, it also deposits that mass on a line of it, at `slope * x + shift`."""
    order, rule, mass = ints[grid + ORDER], ints[grid + RULE], 0.0
    first, end = _pieces_between(ints, reals, grid, min(a, b), max(a, b))
    for piece in range(first, end):
        left, right = grids.bounds_of(reals, grid, piece)
        start = max(left, min(a, b))
        width = min(right, max(a, b)) - start
        for i in range(order if width > 0.0 else 0):
            x = start + width * reals[rule + RULE_NODES + i]
            density = height(ints, reals, grid, line + piece * order, 1, (x - left) / (right - left))
            own = width * reals[rule + RULE_WEIGHTS + i] * density
            mass += own
            if new != 0 and grids.near(ints, reals, new, slope * x + shift, False, grids.DEPOSIT, BASIS):
                node, last = grids.range_of(ints, BASIS)
                for k in range(last - node):
                    reals[out + node + k] += own * grids.share_of(reals, BASIS, k)
    return max(mass, 0.0)


@kernel
def _move_density(
    ints: Ints, reals: Reals, new: int, out: int, old: int, line: int, slope: float, shift: float
) -> None:
    """Sample a line's image at the new nodes, and project it on a piece whose mass the samples miss."""
    order, total = ints[new + ORDER], _dot(reals, line, grids.weights_at(ints, old), _first_atom(ints, old))
    for piece in range(pieces(ints, new) if total > 0.0 else 0):
        first, (left, right) = piece * order, grids.bounds_of(reals, new, piece)
        for node in range(first, first + order):
            x = (reals[grids.positions_at(ints, new) + node] - shift) / slope
            reals[out + node] = max(tails.read(ints, reals, old, x, False, line, 1), 0.0) / abs(slope)
        sampled = _dot(reals, out + first, grids.weights_at(ints, new) + first, order)
        a, b = (left - shift) / slope, (right - shift) / slope
        if abs(_mass_between(ints, reals, old, line, a, b, 0, 0, slope, shift) - sampled) > MISSED * total:
            fill(reals, out + first, order, 0.0)
            _mass_between(ints, reals, old, line, a, b, new, out, slope, shift)
    for side in (-np.inf, np.inf):
        bound = reals[new + (grids.LOW if side < 0.0 else grids.HIGH)]
        beyond = _mass_between(ints, reals, old, line, (bound - shift) / slope, side / slope, 0, 0, slope, shift)
        add_mass(ints, reals, new, out, bound, beyond, grids.HOLD)


@fallible
@kernel
def shear(
    ints: Ints, reals: Reals, new: Address, target: Cell, old: Address, source: Cell, across: Address, slope: Real,
    lean: Real, shift: Real, finer: Address,
) -> bool:  # fmt: skip
    """Move the mass at x to `slope * x + lean * y + shift`, where y is its line's place, or to the bound it passes.

    Tell whether that has to be done again on a `finer` grid, as `ridges.flatten` does.
    """
    for node in range(ints[across + NODES]):
        out, line = target + node * ints[new + CAPACITY], source + node * ints[new + CAPACITY]
        offset = shift + lean * reals[grids.positions_at(ints, across) + node]
        fill(reals, out, ints[new + NODES], 0.0)
        _move_density(ints, reals, new, out, old, line, slope, offset)
        for atom in range(_first_atom(ints, old), ints[old + NODES]):
            place = slope * reals[grids.positions_at(ints, old) + atom] + offset
            add_mass(ints, reals, new, out, place, reals[line + atom] * grids.ATOM_WEIGHT, grids.HOLD)
        count_work(ints, ints[new + NODES])
    weights, lines = grids.weights_at(ints, across), ints[across + NODES]
    return ridges.flatten(ints, reals, new, finer, target, weights, 1, lines, 1)


@kernel
def _add_piece_shares(
    ints: Ints, reals: Reals, shares: int, old: int, y: float, noise: int, values: int, slope: float, part: int
) -> None:
    """Add what each node of a line gives to the sum's density at y, through one piece of the noise."""
    order, rule, (start, end) = ints[old + ORDER], ints[old + RULE], grids.bounds_of(reals, noise, part)
    low, high = min(y - slope * start, y - slope * end), max(y - slope * start, y - slope * end)
    first, last = _pieces_between(ints, reals, old, low, high)
    for piece in range(first, last):
        left, right = grids.bounds_of(reals, old, piece)
        width = min(right, high) - max(left, low)
        for i in range(order if width > 0.0 else 0):
            x = max(left, low) + width * reals[rule + RULE_NODES + i]
            density = height(ints, reals, noise, values + part * order, 1, ((y - x) / slope - start) / (end - start))
            mass = density / abs(slope) * width * reals[rule + RULE_WEIGHTS + i]
            grids.lagrange(ints, reals, old, (x - left) / (right - left), BASIS)
            for k in range(order):
                reals[shares + piece * order + k] += mass * reals[BASIS + k]


@kernel
def _find_shares(
    ints: Ints, reals: Reals, shares: int, old: int, y: float, point: bool, noise: int, values: int, slope: float
) -> None:
    """What each node of a line gives to the sum's density at y, or to its mass if y is an exact `point`."""
    fill(reals, shares, ints[old + NODES], 0.0)
    for part in range(pieces(ints, noise)):
        _add_piece_shares(ints, reals, shares, old, y, noise, values, slope, part)
    for atom in range(_first_atom(ints, old), ints[old + NODES]):
        x = (y - reals[grids.positions_at(ints, old) + atom]) / slope
        reals[shares + atom] = grids.ATOM_WEIGHT * tails.read(ints, reals, noise, x, False, values, 1) / abs(slope)
    for atom in range(_first_atom(ints, noise), ints[noise + NODES]):
        x = y - slope * reals[grids.positions_at(ints, noise) + atom]
        if grids.near(ints, reals, old, x, point, grids.READ, BASIS):
            first, end = grids.range_of(ints, BASIS)
            for k in range(end - first):
                reals[shares + first + k] += grids.ATOM_WEIGHT * reals[values + atom] * grids.share_of(reals, BASIS, k)


@operation
@kernel
def add_noise(
    ints: Ints, reals: Reals, new: Address, target: Cell, old: Address, source: Cell, across: Address, noise: Address,
    values: Cell, slope: Real, shares: Cell,
) -> None:  # fmt: skip
    """Convolve each line with one density. That is linear in the line, so all lines use the same `shares`."""
    for node in range(ints[new + NODES]):
        y = reals[grids.positions_at(ints, new) + node]
        _find_shares(ints, reals, shares, old, y, node >= _first_atom(ints, new), noise, values, slope)
        for line in range(0, ints[across + NODES] * ints[new + CAPACITY], ints[new + CAPACITY]):
            reals[target + line + node] = max(_dot(reals, shares, source + line, ints[old + NODES]), 0.0)
        count_work(ints, ints[across + NODES])


@inlined
def _extent(ints: Ints, reals: Reals, grid: int, slope: float) -> tuple[float, float]:
    """The middle and the width of a grid's image."""
    low, high = np.inf, -np.inf
    for start, count in (
        (grids.cuts_at(grid), ints[grid + grids.CUTS]),
        (grids.atoms_at(ints, grid), ints[grid + ATOMS]),
    ):
        for cell in range(start, start + count):
            low, high = min(low, slope * reals[cell]), max(high, slope * reals[cell])
    return (low + high) / 2.0, high - low


@fallible
@kernel
def cut_plane(ints: Ints, reals: Reals, new: Address, a: Address, a_slope: Real, b: Address, b_slope: Real) -> None:
    """Finish a grid for a sum. If one term is thin, it has the other's cuts, so that their nodes stay in step."""
    a_middle, a_width = _extent(ints, reals, a, a_slope)
    b_middle, b_width = _extent(ints, reals, b, b_slope)
    if a_width < THIN * b_width:
        grids.borrow(ints, reals, new, b, b_slope, a_middle, 0)
    elif b_width < THIN * a_width:
        grids.borrow(ints, reals, new, a, a_slope, b_middle, 0)
    least = 1 if ints[new + grids.CUTS] > 0 else LEAST_PIECES
    cut_for_sum(ints, reals, new, a, a_slope, b, b_slope, 0.0, 0)
    for side in (-0.5, 0.5):
        grids.cut(ints, reals, new, a_middle + b_middle + side * (a_width + b_width), 0)
    reals[new + grids.MARKED_LOW], reals[new + grids.MARKED_HIGH], ints[new + grids.CURVED] = -np.inf, np.inf, 1
    grids.finish(ints, reals, new, -2 * LEAST_PIECES)
    grids.finish(ints, reals, new, least)


@operation
@kernel
def sum_lines(ints: Ints, reals: Reals, out: Cell, along: Address, values: Cell, across: Address) -> None:
    fill(reals, out, ints[along + NODES], 0.0)
    for line in range(ints[across + NODES]):
        weight = reals[grids.weights_at(ints, across) + line]
        for node in range(ints[along + NODES]):
            reals[out + node] += weight * reals[values + line * ints[along + CAPACITY] + node]


@operation
@kernel
def is_jagged(ints: Ints, reals: Reals, work: Cell, along: Address, values: Cell, across: Address) -> bool:
    """Whether edges within the pieces of the lines put too much mass out of place. No marginal shows such edges."""
    sum_lines(ints, reals, work, along, values, across)
    mass, _, variance = refinement.moments(ints, reals, along, work, ints[along + NODES])
    moved = 0.0
    for line in range(ints[across + NODES]):
        for piece in range(pieces(ints, along)):
            own = values + line * ints[along + CAPACITY] + piece * ints[along + ORDER]
            misplaced = refinement.roughness(ints, reals, along, own) * grids.width_of(reals, along, piece)
            if tails.is_exponential(ints, reals, along, own, 1):
                misplaced *= min(refinement.roughness(ints, reals, along, ints[along + RULE] + grids.RULE_LOGS), 1.0)
            moved += reals[grids.weights_at(ints, across) + line] * misplaced * grids.width_of(reals, along, piece)
    return bool(moved > JAGGED * mass * np.sqrt(variance))


@fallible
@kernel
def coarsen_plane(ints: Ints, reals: Reals, new: Address, old: Address, values: Cell, across: Address) -> None:
    kind = coarsening.SMOOTH | coarsening.MOVING | coarsening.DIFFUSING | coarsening.JOINT
    coarsening.coarsen(ints, reals, new, old, values, ints[across + NODES], 1, coarsening.STORED_PIECES, kind)


@operation
@kernel
def clear_plane(ints: Ints, reals: Reals, values: Cell, along: Address, across: Address) -> None:
    for line in range(ints[across + NODES]):
        fill(reals, values + line * ints[along + CAPACITY], ints[along + NODES], 0.0)


@operation
@kernel
def transpose(ints: Ints, reals: Reals, target: Cell, along: Address, source: Cell, across: Address) -> None:
    for line in range(ints[across + NODES]):
        for node in range(ints[along + NODES]):
            reals[target + node * ints[along + CAPACITY] + line] = reals[source + line * ints[along + CAPACITY] + node]
