"""The faint tails of a stored density, which must stay accurate for their size, since later evidence may lead there.

Two things keep them so. A piece that its logarithm fits better is taken to be the exponential of a polynomial. And
below FAINT, a value's logarithm is squeezed, so that it cannot underflow.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Cell, Flag, Index, Number, Out, Real, RealFlag
from sigma.vm.continuous import grids
from sigma.vm.continuous.grids import CURVED, ORDER, RULE, RULE_HIGHEST, RULE_LOGS, RULE_SCALES, RULE_WEIGHTS, pieces
from sigma.vm.header import BASIS
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import operation

# Squeezed values lie between these two, which leaves room for one cycle's likelihood on either side.
FAINT, FAINTEST = 1e-150, 1e-200
SQUEEZE = 2.0**20
# Where mass can move, a value that was faint and is now above this has had some moved to it.
REVIVED = 1e-30
# A piece whose logarithms differ by more than this for each degree is too steep for a polynomial. x^3's differ by 7.8.
STEEP = 3.0
# Logarithms whose highest Legendre coefficient is above this share of their range would overshoot, and so make
# mass where it moves. A power's is .12.
KINKED = 0.16
# Logarithms whose highest coefficient is below this are smooth enough, whatever a polynomial would do.
SMOOTH = 0.05


@inlined
def _logarithm(value: float) -> float:
    """Of what a stored value stands for, in units of FAINT."""
    level = np.log(value / FAINT) if value < 1.0 else np.log(value) - np.log(FAINT)
    return min(level, level * SQUEEZE)


@inlined
def exponential(level: float) -> float:
    return FAINT * np.exp(level) if level > 0.0 else max(FAINT * np.exp(level / SQUEEZE), FAINTEST)


@kernel
def take_logs(ints: Ints, reals: Reals, grid: int, values: int, stride: int) -> bool:
    """Put a piece's logarithms in the rule's RULE_LOGS, if it has them."""
    for i in range(ints[grid + ORDER]):
        if not reals[values + i * stride] > 0.0:
            return False
        reals[ints[grid + RULE] + RULE_LOGS + i] = _logarithm(reals[values + i * stride])
    return True


@kernel
def logs_fit_better(ints: Ints, reals: Reals, grid: int, values: int, stride: int) -> bool:
    """Whether the logarithms just taken have a smaller highest coefficient than the values have, for their size."""
    rule, mean, of_values, of_logs, low, high = ints[grid + RULE], 0.0, 0.0, 0.0, np.inf, -np.inf
    kink = 0.0
    for i in range(ints[grid + ORDER]):
        value, level, scale = reals[values + i * stride], reals[rule + RULE_LOGS + i], reals[rule + RULE_SCALES + i]
        mean += value * reals[rule + RULE_WEIGHTS + i]
        of_values, of_logs = of_values + scale * value, of_logs + scale * level
        low, high = min(low, level), max(high, level)
        kink += reals[rule + RULE_HIGHEST + i] * level
    if high - low > STEEP * (ints[grid + ORDER] - 1):
        return abs(kink) <= KINKED * (high - low) or ints[grid + CURVED] == grids.REWEIGHED
    return abs(of_logs) <= abs(of_values) / mean + SMOOTH


@inlined
def is_exponential(ints: Ints, reals: Reals, grid: int, values: int, stride: int) -> bool:
    """Whether a piece is to be read from its logarithms, which are then in the rule's RULE_LOGS."""
    curved = ints[grid + CURVED] != 0 and take_logs(ints, reals, grid, values, stride)
    return curved and logs_fit_better(ints, reals, grid, values, stride)


@kernel
def ceiling(ints: Ints, reals: Reals, grid: int, line: int, stride: int, first: int, last: int) -> float:
    """A bound on the pieces from first to last, from their nodes and the next on each side. A jump would overshoot."""
    order, most = ints[grid + ORDER], 0.0
    for node in range(max(first * order - 1, 0), min((last + 1) * order + 1, pieces(ints, grid) * order)):
        most = max(most, reals[line + node * stride])
    return _logarithm(most) + 1.0


@kernel
def read(ints: Ints, reals: Reals, grid: int, x: float, point: bool, line: int, stride: int) -> float:
    """The value of a line at x, which is an atom's if x is an exact `point` and there is one."""
    if not grids.near(ints, reals, grid, x, point, grids.READ, BASIS):
        return 0.0
    first, end = grids.range_of(ints, BASIS)
    count, values, value = end - first, line + first * stride, 0.0
    if count > 1 and is_exponential(ints, reals, grid, values, stride):
        piece = first // count
        left, right = grids.bounds_of(reals, grid, piece)
        level = grids.height(ints, reals, grid, ints[grid + RULE] + RULE_LOGS, 1, (x - left) / (right - left))
        return exponential(min(level, ceiling(ints, reals, grid, line, stride, piece, piece)))
    for i in range(count):
        value += grids.share_of(reals, BASIS, i) * reals[values + i * stride]
    return value


@inlined
def _true_level(value: float, before: float, revived: float) -> float:
    """The logarithm of a value that may be a multiple of one that was squeezed."""
    owed = 0.0 < before < FAINT and value < revived
    return np.log(value / FAINT) + ((SQUEEZE - 1.0) * np.log(before / FAINT) if owed else 0.0)


@operation
@kernel
def squeeze(reals: Reals, new: Address, old: Cell, weights: Address, count: Index, only_reweighed: Flag) -> None:
    """Squeeze the faint values of a row that has just been decided, allowing for those that were squeezed before."""
    revived, mass = np.inf if only_reweighed else REVIVED, 0.0
    for i in range(count):
        if 0.0 < reals[old + i] < FAINT and REVIVED < reals[new + i] < revived:  # a squeezed value has swayed the total
            mass = 1e-300
    for i in range(count if mass > 0.0 else 0):
        mass += FAINT * np.exp(_true_level(reals[new + i], reals[old + i], revived)) * reals[weights + i]
    shift = np.log(mass) if mass > 0.0 else 0.0
    for i in range(count):
        if reals[new + i] > 0.0 and (mass > 0.0 or reals[new + i] < FAINT or 0.0 < reals[old + i] < FAINT):
            reals[new + i] = exponential(_true_level(reals[new + i], reals[old + i], revived) - shift)


@operation
def fetch(
    ints: Ints, reals: Reals, grid: Address, out: Out, x: Real, point: RealFlag, line: Address, stride: Number
) -> None:
    reals[out] = read(ints, reals, grid, x, point, line, stride)
