"""The distribution of a sum of two independent reals, a pair of parts at a time.

A *part* is a piece or an atom. The density of the sum is worked out at each node, from terms that are all positive, so
a faint tail is as accurate for its size as the peak is.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Cell, Number, Real
from sigma.vm.continuous import coarsening, doubts, grids, projection, tails
from sigma.vm.continuous.grids import ATOMS, ORDER, RULE, RULE_NODES, RULE_WEIGHTS, cuts_at, height, pieces
from sigma.vm.header import APPROXIMATE, BASIS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import copy, fill

# A summand's fields: its slope in the sum; a grid and its values, as given and once coarsened; and the part in hand,
# which has NODES for its values, and lies from START to END once scaled, so that END may be the lower.
# STEEPNESS is 1 over the step from one to the other. If the part is held by its LOGS, it has a finite CEILING for them,
# and they FALL by so much in a unit of the sum.
SLOPE, GIVEN_GRID, GIVEN_VALUES, GRID, VALUES, NODES, MASS, START, END, STEEPNESS, CEILING, FALL, LOGS = range(13)
FIELDS = LOGS + grids.MAX_ORDER

# A sum is cut at every kink, and so is exact, if it has no more pairs of pieces than this.
MOST_EXACT_PAIRS = 256
# Otherwise its pieces may be this many times as wide as the sum of any two parts that falls in them.
BLUR = 1.5
# A steep part that meets a gentle one may have all its effect at one end, so it is integrated in panels, each of which
# falls by the first of these. Two steep parts matter only where their slopes cancel.
PANEL, MOST_PANELS = 3.0, 32.0


@inlined
def _parts(ints: Ints, grid: int) -> int:
    return pieces(ints, grid) + ints[grid + ATOMS]


@inlined
def _ends(ints: Ints, reals: Reals, grid: int, part: int, slope: float) -> tuple[float, float]:
    """The images of a part's left and right ends."""
    atom = part - pieces(ints, grid)
    if atom >= 0:
        return slope * reals[grids.atoms_at(ints, grid) + atom], slope * reals[grids.atoms_at(ints, grid) + atom]
    return slope * grids.cut_at(reals, grid, part), slope * grids.cut_at(reals, grid, part + 1)


@inlined
def _cut_if_blurred(ints: Ints, reals: Reals, grid: int, low: float, high: float, held: int) -> None:
    """Split the piece in the middle of an interval if it is too wide: in halves, or if far too wide, at those ends."""
    first, last = max(low, reals[grid + grids.LOW]), min(high, reals[grid + grids.HIGH])
    piece, excess = grids.search(reals, cuts_at(grid), pieces(ints, grid), (first + last) / 2.0) - 1, np.inf
    if piece >= 0 and (first + last) / 2.0 <= grids.cut_at(reals, grid, piece + 1):
        excess = grids.width_of(reals, grid, piece) / (BLUR * (high - low))
    if first < last and 1.0 < excess <= 3.0:
        grids.cut(ints, reals, grid, sum(grids.bounds_of(reals, grid, piece)) / 2.0, 0)
    if (first < last and excess > 3.0) or low < first:
        grids.cut(ints, reals, grid, low, held)
    if (first < last and excess > 3.0) or high > last:
        grids.cut(ints, reals, grid, high, held)


@fallible
@kernel
def cut_for_sum(
    ints: Ints, reals: Reals, grid: Address, a: Address, a_slope: Real, b: Address, b_slope: Real, shift: Real,
    held: Number,
) -> None:  # fmt: skip
    """Cut a grid for the sum of what lies on two others. Its jumps, where one part is an atom, are always kept."""
    exact = pieces(ints, a) * pieces(ints, b) <= MOST_EXACT_PAIRS or min(pieces(ints, a), pieces(ints, b)) == 1
    ints[APPROXIMATE] |= int(not exact)
    for i in range(_parts(ints, a) if reals[grid + grids.LOW] < reals[grid + grids.HIGH] else 0):
        a_start, a_end = _ends(ints, reals, a, i, a_slope)
        for j in range(_parts(ints, b)):
            b_start, b_end = _ends(ints, reals, b, j, b_slope)
            low, high = min(a_start, a_end) + min(b_start, b_end), max(a_start, a_end) + max(b_start, b_end)
            low, high = low + shift, high + shift
            if high - low < grids.COLLAPSED * grids.grain(reals, grid, low):
                grids.cut(ints, reals, grid, low, grids.WITH_ATOMS | held)
            elif exact or a_start == a_end or b_start == b_end:
                for corner in (a_start + b_start, a_start + b_end, a_end + b_start, a_end + b_end):
                    grids.cut(ints, reals, grid, corner + shift, held)
            else:
                _cut_if_blurred(ints, reals, grid, low, high, held)


@inlined
def _coarsen(ints: Ints, reals: Reals, summand: int) -> None:
    """In a cycle that is approximate anyway, a summand is given no more pieces than a stored density has."""
    new, old, source = ints[summand + GRID], ints[summand + GIVEN_GRID], ints[summand + GIVEN_VALUES]
    ints[old + grids.CURVED] = grids.UNSQUEEZED * int(ints[APPROXIMATE] != 0)
    smooth = ints[APPROXIMATE] != 0 and pieces(ints, old) > coarsening.STORED_PIECES
    kind = coarsening.MOVING | coarsening.MIXING | (coarsening.SMOOTH | coarsening.DIFFUSING) * smooth
    most = coarsening.STORED_PIECES if smooth else ints[old + grids.CAPACITY]
    coarsening.coarsen(ints, reals, new, old, source, 1, 1, most, kind)
    projection.project(ints, reals, new, ints[summand + VALUES], old, source, 1, 1)


@kernel
def _take_part(ints: Ints, reals: Reals, summand: int, part: int, shift: float) -> bool:
    """Take a part in hand, and tell whether it has any mass."""
    grid, values = ints[summand + GRID], ints[summand + VALUES]
    order, atom, mass = ints[grid + ORDER], part - pieces(ints, grid), 0.0
    first, count = (part * order, order) if atom < 0 else (pieces(ints, grid) * order + atom, 1)
    start, end = _ends(ints, reals, grid, part, reals[summand + SLOPE])
    for node in range(first, first + count):
        mass += reals[values + node] * reals[grids.weights_at(ints, grid) + node]
    reals[summand + START], reals[summand + END] = start + shift, end + shift
    reals[summand + STEEPNESS], reals[summand + CEILING] = 1.0 / (end - start), np.inf
    ints[summand + NODES], reals[summand + MASS], reals[summand + FALL] = values + first, mass, 0.0
    if mass > 0.0 and atom < 0 and tails.is_exponential(ints, reals, grid, values + first, 1):
        copy(ints, summand + LOGS, ints[grid + RULE] + grids.RULE_LOGS, order)
        reals[summand + CEILING] = tails.ceiling(ints, reals, grid, values, 1, part, part)
        reals[summand + FALL] = abs((reals[summand + LOGS + order - 1] - reals[summand + LOGS]) / (end - start))
    return mass > 0.0


@inlined
def _low(reals: Reals, summand: int) -> float:
    return min(reals[summand + START], reals[summand + END])


@inlined
def _high(reals: Reals, summand: int) -> float:
    return max(reals[summand + START], reals[summand + END])


@inlined
def _height(ints: Ints, reals: Reals, summand: int, x: float) -> float:
    grid, along = ints[summand + GRID], (x - reals[summand + START]) * reals[summand + STEEPNESS]
    if reals[summand + CEILING] == np.inf:
        return height(ints, reals, grid, ints[summand + NODES], 1, along)
    level = min(height(ints, reals, grid, summand + LOGS, 1, along), reals[summand + CEILING])
    return tails.exponential(level, tails.squeezing(ints, grid))


@kernel
def _density(ints: Ints, reals: Reals, narrow: int, wide: int, y: float) -> float:
    """That of the sum of the two parts in hand."""
    grid = ints[wide + GRID]
    if reals[narrow + START] == reals[narrow + END]:
        at = _height(ints, reals, wide, y - reals[narrow + START])
        return reals[narrow + MASS] * max(at, 0.0) / abs(reals[wide + SLOPE])
    low = max(_low(reals, narrow), y - _high(reals, wide))
    width = max(min(_high(reals, narrow), y - _low(reals, wide)) - low, 0.0)
    gentler, steeper = min(reals[narrow + FALL], reals[wide + FALL]), max(reals[narrow + FALL], reals[wide + FALL])
    panels, mean = 1 + int(min(steeper * width / PANEL, MOST_PANELS)) if gentler * width < PANEL else 1, 0.0
    for panel in range(panels):
        for i in range(ints[grid + ORDER]):
            x = low + width * (panel + reals[ints[grid + RULE] + RULE_NODES + i]) / panels
            heights = _height(ints, reals, narrow, x) * _height(ints, reals, wide, y - x)
            mean += reals[ints[grid + RULE] + RULE_WEIGHTS + i] * heights
    return max(mean, 0.0) * width / panels / abs(reals[narrow + SLOPE] * reals[wide + SLOPE])


@kernel
def add_mass(ints: Ints, reals: Reals, grid: int, out: int, y: float, mass: float, how: int) -> None:
    if mass > 0.0 and grids.near(ints, reals, grid, y, True, how, BASIS):
        first, end = grids.range_of(ints, BASIS)
        for node in range(first, end):
            reals[out + node] += mass * grids.share_of(reals, BASIS, node - first)


@kernel
def _mass_between(ints: Ints, reals: Reals, narrow: int, wide: int, low: float, high: float) -> float:
    """The sum is one polynomial while the narrower part enters the wider, one while within it, and one as it leaves."""
    start, end = _low(reals, narrow) + _low(reals, wide), _high(reals, narrow) + _high(reals, wide)
    if low <= start and end <= high:
        return reals[narrow + MASS] * reals[wide + MASS]
    entered, leaving = _high(reals, narrow) + _low(reals, wide), _low(reals, narrow) + _high(reals, wide)
    grid, mass = ints[wide + GRID], 0.0
    for left, right in ((start, entered), (entered, leaving), (leaving, end)):
        first = max(left, low)
        width = min(right, high) - first
        for i in range(ints[grid + ORDER] if width > 0.0 else 0):
            y = first + width * reals[ints[grid + RULE] + RULE_NODES + i]
            mass += width * reals[ints[grid + RULE] + RULE_WEIGHTS + i] * _density(ints, reals, narrow, wide, y)
    return mass


@kernel
def _sample(ints: Ints, reals: Reals, grid: int, out: int, narrow: int, wide: int, first: int, count: int) -> None:
    """Add the density of the sum to some nodes that are in order: those of the pieces, or the atoms."""
    low, high = _low(reals, narrow) + _low(reals, wide), _high(reals, narrow) + _high(reals, wide)
    places = grids.positions_at(ints, grid) + first
    start = grids.search(reals, places, count, low - grids.grain(reals, grid, low))
    for node in range(start, grids.search(reals, places, count, high - grids.grain(reals, grid, high))):
        reals[out + first + node] += _density(ints, reals, narrow, wide, reals[places + node])


@kernel
def _add_pair(ints: Ints, reals: Reals, grid: int, out: int, narrow: int, wide: int, how: int) -> None:
    low, high = _low(reals, narrow) + _low(reals, wide), _high(reals, narrow) + _high(reals, wide)
    if high - low < grids.COLLAPSED * grids.grain(reals, grid, low):
        add_mass(ints, reals, grid, out, low, reals[narrow + MASS] * reals[wide + MASS], how)
        return
    nodes = pieces(ints, grid) * ints[grid + ORDER]
    _sample(ints, reals, grid, out, narrow, wide, 0, nodes)
    _sample(ints, reals, grid, out, narrow, wide, nodes, ints[grid + ATOMS])  # an exact percept may ask for it there
    if how == grids.HOLD and low < reals[grid + grids.LOW]:
        beyond = _mass_between(ints, reals, narrow, wide, low, reals[grid + grids.LOW])
        add_mass(ints, reals, grid, out, low, beyond, how)
    if how == grids.HOLD and high > reals[grid + grids.HIGH]:
        beyond = _mass_between(ints, reals, narrow, wide, reals[grid + grids.HIGH], high)
        add_mass(ints, reals, grid, out, high, beyond, how)


@fallible
@kernel
def convolve(ints: Ints, reals: Reals, grid: Address, out: Cell, a: Cell, b: Cell, shift: Real, how: Number) -> None:
    """Write on a grid the density of the sum of two summands and a shift. `how` is DEPOSIT or HOLD."""
    _coarsen(ints, reals, a)
    _coarsen(ints, reals, b)
    fill(reals, out, ints[grid + grids.NODES], 0.0)
    for i in range(_parts(ints, ints[a + GRID])):
        for j in range(_parts(ints, ints[b + GRID]) if _take_part(ints, reals, a, i, shift) else 0):
            if _take_part(ints, reals, b, j, 0.0):
                narrow = a if _high(reals, a) - _low(reals, a) <= _high(reals, b) - _low(reals, b) else b
                _add_pair(ints, reals, grid, out, narrow, a + b - narrow, how)
    peak = doubts.find_mode(ints, reals, grid, out, grids.weights_at(ints, grid), 1, 1)
    reals[grid + grids.DOUBT_BELOW] = reals[grid + grids.DOUBT_ABOVE] = 0.0
    for term in (a, b):
        doubts.inherit(ints, reals, grid, peak, ints[term + GRID], ints[term + VALUES], reals[term + SLOPE])
