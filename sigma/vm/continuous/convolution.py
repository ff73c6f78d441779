"""The distribution of a sum of two independent reals, a pair of parts at a time.

A *part* is a piece or an atom. The sum of two parts is a polynomial on each of three intervals: while the narrower
part enters the wider, while it is within it, and while it leaves.
"""

from __future__ import annotations

from sigma.vm.addressing import Address, Cell, Number, Real
from sigma.vm.continuous import coarsening, grids, projection
from sigma.vm.continuous.grids import ATOMS, CUTS, ORDER, RULE, RULE_NODES, RULE_WEIGHTS, cuts_at, height, pieces
from sigma.vm.header import BASIS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import fill

# A summand's fields: its slope in the sum; a grid and its values, as given and once thinned; and the part in hand,
# which has NODES for its values, and lies from START to END once scaled, so that END may be the lower.
# STEEPNESS is 1 over the step from one to the other.
SLOPE, GIVEN_GRID, GIVEN_VALUES, GRID, VALUES, NODES, MASS, START, END, STEEPNESS, FIELDS = range(11)

# A summand with more pieces than a stored row is thinned if they make too many pairs.
MOST_PAIRS, FEWEST_PIECES = 1024, 16


@inlined
def _thin(ints: Ints, reals: Reals, summand: int, other: int) -> None:
    grid, rivals = ints[other + GIVEN_GRID], 0
    for piece in range(pieces(ints, grid)):
        rivals += int(reals[ints[other + GIVEN_VALUES] + piece * ints[grid + ORDER]] != 0.0)
    fewest = max(FEWEST_PIECES, MOST_PAIRS // rivals if rivals > 0 else ints[grid + grids.CAPACITY])
    new, old, source = ints[summand + GRID], ints[summand + GIVEN_GRID], ints[summand + GIVEN_VALUES]
    coarsening.condense(ints, reals, new, old, source, 1, 1, fewest, 0)
    projection.project(ints, reals, new, ints[summand + VALUES], old, source, 1, 1)


@inlined
def _parts(ints: Ints, summand: int) -> int:
    return pieces(ints, ints[summand + GRID]) + ints[ints[summand + GRID] + ATOMS]


@kernel
def _take_part(ints: Ints, reals: Reals, summand: int, part: int, shift: float) -> bool:
    """Take a part in hand, and tell whether it has any mass."""
    grid, slope = ints[summand + GRID], reals[summand + SLOPE]
    order, atom, mass = ints[grid + ORDER], part - pieces(ints, grid), 0.0
    first, count = (part * order, order) if atom < 0 else (pieces(ints, grid) * order + atom, 1)
    ends = cuts_at(grid) + part if atom < 0 else grids.atoms_at(ints, grid) + atom
    start, end = slope * reals[ends] + shift, slope * reals[ends + int(atom < 0)] + shift
    for node in range(first, first + count):
        mass += reals[ints[summand + VALUES] + node] * reals[grids.weights_at(ints, grid) + node]
    reals[summand + START], reals[summand + END], reals[summand + STEEPNESS] = start, end, 1.0 / (end - start)
    ints[summand + NODES], reals[summand + MASS] = ints[summand + VALUES] + first, mass
    return mass > 0.0


@inlined
def _low(reals: Reals, summand: int) -> float:
    return min(reals[summand + START], reals[summand + END])


@inlined
def _high(reals: Reals, summand: int) -> float:
    return max(reals[summand + START], reals[summand + END])


@inlined
def _height(ints: Ints, reals: Reals, summand: int, x: float) -> float:
    along = (x - reals[summand + START]) * reals[summand + STEEPNESS]
    return height(ints, reals, ints[summand + GRID], ints[summand + NODES], 1, along)


@inlined
def _density(ints: Ints, reals: Reals, narrow: int, wide: int, y: float) -> float:
    """That of the sum of the two parts in hand."""
    grid = ints[wide + GRID]
    if reals[narrow + START] == reals[narrow + END]:
        at = _height(ints, reals, wide, y - reals[narrow + START])
        return reals[narrow + MASS] * max(at, 0.0) / abs(reals[wide + SLOPE])
    low = max(_low(reals, narrow), y - _high(reals, wide))
    width, mean, i = min(_high(reals, narrow), y - _low(reals, wide)) - low, 0.0, 0
    while i < ints[grid + ORDER]:
        x, weight = low + width * reals[ints[grid + RULE] + RULE_NODES + i], reals[ints[grid + RULE] + RULE_WEIGHTS + i]
        mean, i = mean + weight * _height(ints, reals, narrow, x) * _height(ints, reals, wide, y - x), i + 1
    return max(mean, 0.0) * max(width, 0.0) / abs(reals[narrow + SLOPE] * reals[wide + SLOPE])


@kernel
def _add(ints: Ints, reals: Reals, grid: int, out: int, y: float, point: bool, mass: float, how: int) -> None:
    if grids.near(ints, reals, grid, y, point, how, BASIS):
        for node in range(ints[BASIS], ints[BASIS + 1]):
            reals[out + node] += mass * reals[BASIS + 2 + node - ints[BASIS]]


@kernel
def _deposit(
    ints: Ints, reals: Reals, grid: int, out: int, narrow: int, wide: int, low: float, high: float, how: int
) -> None:
    """Deposit the mass of the sum within one of its three intervals."""
    rule, cut = ints[grid + RULE], grids.search(reals, cuts_at(grid), ints[grid + CUTS], low)
    while low < high:
        end = min(high, reals[cuts_at(grid) + cut]) if cut < ints[grid + CUTS] else high
        for i in range(ints[grid + ORDER] if how == grids.HOLD or 0 < cut < ints[grid + CUTS] else 0):
            y, weight = low + (end - low) * reals[rule + RULE_NODES + i], (end - low) * reals[rule + RULE_WEIGHTS + i]
            _add(ints, reals, grid, out, y, False, weight * _density(ints, reals, narrow, wide, y), how)
        low, cut = end, cut + 1


@kernel
def _sample(ints: Ints, reals: Reals, grid: int, out: int, narrow: int, wide: int, low: float, high: float) -> None:
    """Add the density of the sum to the atoms from low up to high, where an exact percept may ask for it."""
    atoms, first = grids.atoms_at(ints, grid), out + pieces(ints, grid) * ints[grid + ORDER]
    start = grids.search(reals, atoms, ints[grid + ATOMS], low - grids.grain(reals, grid, low))
    for atom in range(start, grids.search(reals, atoms, ints[grid + ATOMS], high - grids.grain(reals, grid, high))):
        reals[first + atom] += _density(ints, reals, narrow, wide, reals[atoms + atom])


@kernel
def _add_pair(ints: Ints, reals: Reals, grid: int, out: int, narrow: int, wide: int, how: int) -> None:
    low, high = _low(reals, narrow) + _low(reals, wide), _high(reals, narrow) + _high(reals, wide)
    entered, leaving = _high(reals, narrow) + _low(reals, wide), _low(reals, narrow) + _high(reals, wide)
    if high - low >= grids.COLLAPSED * grids.grain(reals, grid, low):
        _deposit(ints, reals, grid, out, narrow, wide, low, entered, how)
        _deposit(ints, reals, grid, out, narrow, wide, entered, leaving, how)
        _deposit(ints, reals, grid, out, narrow, wide, leaving, high, how)
        _sample(ints, reals, grid, out, narrow, wide, low, high)
    else:
        _add(ints, reals, grid, out, low, True, reals[narrow + MASS] * reals[wide + MASS], how)


@fallible
@kernel
def convolve(ints: Ints, reals: Reals, grid: Address, out: Cell, a: Cell, b: Cell, shift: Real, how: Number) -> None:
    """Write on a grid the density of the sum of two summands and a shift. `how` is DEPOSIT or HOLD."""
    _thin(ints, reals, a, b)
    _thin(ints, reals, b, a)
    fill(reals, out, ints[grid + grids.NODES], 0.0)
    for i in range(_parts(ints, a)):
        for j in range(_parts(ints, b) if _take_part(ints, reals, a, i, shift) else 0):
            if _take_part(ints, reals, b, j, 0.0):
                narrow = a if _high(reals, a) - _low(reals, a) <= _high(reals, b) - _low(reals, b) else b
                _add_pair(ints, reals, grid, out, narrow, a + b - narrow, how)
    projection.flatten_dips(ints, reals, grid, out, 1, 1, False)
