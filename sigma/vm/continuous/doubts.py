"""Following the error that cutting off a density's tails has made, since later evidence may lead there.

Each side of a density's mode has a *level of doubt*. A value below it may be wholly wrong, and the error of a value
above it falls away. A likelihood that favours a tail raises its level, and one that favours the mode lowers it, so the
levels tell when a run of surprises has brought the belief to what was cut off.
"""

from __future__ import annotations

from sigma.vm.addressing import Address, Index, Number, Out, Real
from sigma.vm.continuous import grids
from sigma.vm.continuous.grids import DOUBT_ABOVE, DOUBT_BELOW, MODE, NODES, ORDER, pieces
from sigma.vm.continuous.tails import UNTRUSTED, read
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import operation

# A value's error is its level of doubt up to this many times that level. Or else a doubtful peak that outgrew its level
# ever so little would shed more of its doubt in each cycle.
MARGIN = 1e3
# Beyond that, the error falls as this power of the value, and is 0 past the second ratio.
FALL, NEGLIGIBLE = 0.25, 1e-40
# Zeros that lie beside a value below this are taken for a tail that has underflowed or been cut off.
FADING = 1e-100


@inlined
def _share(level: float, value: float) -> float:
    if value <= level:
        return 1.0
    return level / value * min(MARGIN * level / value, 1.0) ** FALL if level > NEGLIGIBLE * value else 0.0


@operation
def share_below(reals: Reals, out: Out, level: Real, value: Real) -> None:
    reals[out] = _share(level, value)


@operation
def share(reals: Reals, out: Out, grid: Address, x: Real, value: Real) -> None:
    """The share of a value at x that is in doubt."""
    reals[out] = _share(max(reals[grid + (DOUBT_ABOVE if x > reals[grid + MODE] else DOUBT_BELOW)], UNTRUSTED), value)


@operation
@kernel
def divide(ints: Ints, reals: Reals, shares: Address, errors: Address, values: Address, count: Index) -> None:
    """Add the share that each error is of its value, and clear the errors."""
    for cell in range(count):
        error, reals[errors + cell] = reals[errors + cell], 0.0
        if error > 0.0:
            reals[shares + cell] += error / max(abs(reals[values + cell]), error)


@inlined
def find_mode(ints: Ints, reals: Reals, grid: int, values: int, weights: int, outer: int, inner: int) -> float:
    """Note the place of a row's greatest density, and give that density. A cell of no weight is not in use."""
    peak = 0.0
    for line in range(outer * inner):
        for node in range(pieces(ints, grid) * ints[grid + ORDER]):
            at = grids.line_at(ints, grid, line, inner) + node * inner
            if reals[weights + at] > 0.0 and reals[values + at] > peak:
                peak, reals[grid + MODE] = reals[values + at], reals[grids.positions_at(ints, grid) + node]
    return peak


@operation
@kernel
def set_levels(
    ints: Ints, reals: Reals, grid: Address, values: Address, shares: Address, weights: Address, mass: Real,
    outer: Number, inner: Number,
) -> None:  # fmt: skip
    """Each side's level is its greatest error, once the values have been divided by a mass.

    Only an atom that has no density around it counts, since the huge value of any other would put that in doubt.
    """
    find_mode(ints, reals, grid, values, weights, outer, inner)
    reals[grid + DOUBT_BELOW] = reals[grid + DOUBT_ABOVE] = 0.0
    for line in range(outer * inner):
        start, first_atom = grids.line_at(ints, grid, line, inner), pieces(ints, grid) * ints[grid + ORDER]
        for node in range(ints[grid + NODES]):
            at, x = start + node * inner, reals[grids.positions_at(ints, grid) + node]
            counts = reals[weights + at] > 0.0 and reals[shares + at] > 0.0
            if counts and (node < first_atom or read(ints, reals, grid, x, False, values + start, inner) == 0.0):
                side = DOUBT_ABOVE if x > reals[grid + MODE] else DOUBT_BELOW
                reals[grid + side] = max(reals[grid + side], reals[values + at] * min(reals[shares + at], 1.0) / mass)


@kernel
def inherit(ints: Ints, reals: Reals, grid: int, peak: float, term: int, values: int, slope: float) -> None:
    """A sum's tail is in doubt from the same share of its peak as that of each term."""
    own = find_mode(ints, reals, term, values, grids.weights_at(ints, term), 1, 1)
    for side in range(2 if own > 0.0 else 0):
        level = reals[term + DOUBT_BELOW + (side if slope > 0.0 else 1 - side)] / own * peak
        reals[grid + DOUBT_BELOW + side] = max(reals[grid + DOUBT_BELOW + side], level)


@operation
@kernel
def has_faded(ints: Ints, reals: Reals, grid: Address, x: Real, line: Address, stride: Number) -> bool:
    """Whether the nearest value that is not 0, on either side of x, is very faint."""
    count = min(pieces(ints, grid) * ints[grid + ORDER], ints[grid + NODES])
    after = grids.search(reals, grids.positions_at(ints, grid), count, x)
    for step in (-1, 1):
        node = after + min(step, 0)
        while 0 <= node < count and reals[line + node * stride] == 0.0:
            node += step
        if 0 <= node < count and reals[line + node * stride] < FADING:
            return True
    return False
