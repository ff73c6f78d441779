"""The tails of a learned density, which keep its rows in order beyond their examples.

A row's tails are level between its extremes, and fall exponentially beyond. Past the *frame*, which spans the examples
of all rows, every row falls alike. So the odds between rows stay as they were at the last example.
"""

from __future__ import annotations

import numpy as np

from sigma.piecewise.grid import GRAIN
from sigma.vm.addressing import Address, Cell
from sigma.vm.continuous import grids
from sigma.vm.header import TOO_FINE
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import operation
from sigma.vm.storage.memory import fail, log_for_undo

# A frame's ends, and the distance over which tails fall by a factor of e beyond them: 0 before any example.
LOW, HIGH, SCALE, SIZE = range(4)

# Within the frame, a row's tails fall by a factor of e over this share of its range: half a deviation, for a normal.
TAIL_SCALE = 0.1
# A tail is cut at these multiples of its scale. Past the last it is level, and too faint to move any moment.
TAIL_CUTS = (0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 48.0, 300.0)
TAIL_DEPTH = TAIL_CUTS[-1]
# So many examples show their range, and a range of so many slivers can be drawn.
ENOUGH = 8.0
# A censored example reaches past its one end by this share of the way from the far side of the frame to there.
CENSORED_REACH = 0.5


@inlined
def _sliver(reals: Reals, grid: int, first: float, last: float) -> float:
    return grids.SLIVER * grids.grain(reals, grid, max(-first, last))


@kernel
def fit(ints: Ints, reals: Reals, frame: int, grid: int, low: float, high: float, least: float, lone: float) -> bool:
    """Tell whether the frame has moved. Its scale is that of the `least` range of a row, rounded to move seldom.

    One example by itself takes the range `lone`. Several that are all alike have shown that they have no spread.
    """
    if not low <= high:
        return False
    scale = TAIL_SCALE * (high - low)
    while TAIL_SCALE * least < scale / 4.001:  # not 4, at which rounded data would tie
        scale /= 4.0
    if low == high:
        scale = TAIL_SCALE * lone
    scale = max(scale, _sliver(reals, grid, low, high))
    moved = (low, high, scale) != (reals[frame + LOW], reals[frame + HIGH], reals[frame + SCALE])
    if moved and log_for_undo(ints, frame, SIZE):
        reals[frame + LOW], reals[frame + HIGH], reals[frame + SCALE] = low, high, scale
    return moved


@inlined
def check_resolution(ints: Ints, reals: Reals, frame: int, grid: int, concentration: float) -> None:
    """Near 0 a wide type has a coarser grain than floats have, and examples that differ could not be told apart."""
    low, high = reals[frame + LOW], reals[frame + HIGH]
    is_varied = 0.0 < concentration <= 1.0 / ENOUGH and high - low > ENOUGH * grids.SLIVER * GRAIN * max(-low, high)
    if is_varied and high - low < ENOUGH * _sliver(reals, grid, low, high):
        fail(ints, TOO_FINE, frame)


@inlined
def scale_within(reals: Reals, frame: int, grid: int, first: float, last: float) -> float:
    """That of a row whose extremes are `first` and `last`."""
    return max(TAIL_SCALE * (last - first), _sliver(reals, grid, first, last)) if first < last else reals[frame + SCALE]


@inlined
def depths(reals: Reals, frame: int, first: float, last: float, scale: float, x: float) -> tuple[float, float]:
    """By how many powers of e a row's tails have fallen at x: within the frame, and beyond it."""
    if first <= x <= last:
        return 0.0, 0.0
    framed = min(max(x, min(reals[frame + LOW], first)), max(reals[frame + HIGH], last))
    return max(first - framed, framed - last, 0.0) / scale, abs(x - framed) / reals[frame + SCALE]


@inlined
def height(within: float, beyond: float) -> float:
    """As a share of the level part."""
    return np.exp(-min(within, TAIL_DEPTH) - min(beyond, TAIL_DEPTH))


@inlined
def drawn_height(within: float, beyond: float) -> float:
    """As `height`, but straight between the cuts beyond the frame, so that a row's further cuts do not lower it."""
    start = end = 0.0
    for cut in TAIL_CUTS:
        start, end = (end, cut) if end <= beyond else (start, end)
    along = (beyond - start) / (end - start) if end - beyond > 8.0 / grids.SLIVER else 1.0  # a cut's place is rounded
    return height(within, start) * (1.0 - along) + height(within, end) * along


@inlined
def area_out_to(reals: Reals, frame: int, first: float, last: float, scale: float, x: float) -> float:
    """That of one tail."""
    within, beyond = depths(reals, frame, first, last, scale, x)
    edge = np.exp(-min(within, TAIL_DEPTH))
    return scale * (1.0 - edge) + edge * reals[frame + SCALE] * (1.0 - np.exp(-min(beyond, TAIL_DEPTH)))


@kernel
def cut_within(ints: Ints, reals: Reals, frame: int, grid: int, first: float, last: float, reach: float) -> None:
    """Cut a grid along a row's tails, up to `reach` beyond the frame."""
    scale = scale_within(reals, frame, grid, first, last)
    for step in TAIL_CUTS:
        if step < (first - reals[frame + LOW] + reach) / scale:
            grids.cut(ints, reals, grid, first - step * scale, 0)
        if step < (reals[frame + HIGH] + reach - last) / scale:
            grids.cut(ints, reals, grid, last + step * scale, 0)


@kernel
def cut_beyond(ints: Ints, reals: Reals, frame: int, grid: int) -> None:
    for step in TAIL_CUTS:
        grids.cut(ints, reals, grid, reals[frame + LOW] - step * reals[frame + SCALE], 0)
        grids.cut(ints, reals, grid, reals[frame + HIGH] + step * reals[frame + SCALE], 0)


@operation
@kernel
def limit_censored(ints: Ints, reals: Reals, limits: Cell, frame: Cell, percept: Address) -> None:
    """Narrow a low and a high limit on an example's places, if its percept runs on to just one bound of the type.

    Its tail would draw the frame out to that bound. A first example has no frame, and lies at its end, unless the bound
    is no further from there than 0 is.
    """
    count = grids.pieces(ints, percept)
    first, last = grids.cut_at(reals, percept, 0), grids.cut_at(reals, percept, count)
    is_open_below, is_open_above = first <= reals[percept + grids.LOW], last >= reals[percept + grids.HIGH]
    if count == 0 or is_open_below == is_open_above:
        return
    side, end = (1.0, first) if is_open_above else (-1.0, last)
    near, far = reals[frame + (HIGH if is_open_above else LOW)], reals[frame + (LOW if is_open_above else HIGH)]
    if reals[frame + SCALE] > 0.0:
        reals[limits + is_open_above] = side * max(side * near, side * end + CENSORED_REACH * side * (end - far))
    elif last - first > abs(end):
        reals[limits] = reals[limits + 1] = end


@operation
def is_blank(ints: Ints, reals: Reals, percept: Address) -> bool:
    """Whether a percept leaves an argument out: its grid is one piece, from bound to bound."""
    first, last = grids.bounds_of(reals, percept, 0)
    is_whole = first <= reals[percept + grids.LOW] and last >= reals[percept + grids.HIGH]
    return grids.pieces(ints, percept) == 1 and ints[percept + grids.ATOMS] == 0 and is_whole
