"""The faint tails of a stored density, which must stay accurate for their size, since later evidence may lead there.

Two things keep them so. A piece that its logarithm fits better is taken to be the exponential of a polynomial. And
below FAINT, a value's logarithm is squeezed, so that it cannot underflow. Where a likelihood underflows, the pieces are
*lost*: they are held at FAINTEST, and the cycle fails if the belief ever comes up against them.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Cell, Flag, Index, Number, Out, Real, RealFlag
from sigma.vm.continuous import grids
from sigma.vm.continuous.grids import CURVED, ORDER, RULE, RULE_HIGHEST, RULE_LOGS, RULE_SCALES, RULE_WEIGHTS, pieces
from sigma.vm.header import BASIS, TOO_FAINT
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import fail

# Squeezed values lie between these two, which leaves room for one cycle's likelihood on either side.
FAINT, FAINTEST = 1e-150, 1e-200
SQUEEZE = 2.0**20
# A value below this is lost, allowing for rounding.
LOST = 2 * FAINTEST
# What is written to an exact point is never below the first, so that underflow can be told from a true 0, and counts as
# underflow below the second.
POINT_FLOOR, UNDERFLOWED = 1e-250, 1e-245
# A point that underflows by itself has *vanished*, and is held at the first. It is squeezed like any other from there,
# and the cycle fails if evidence raises it to the second, which is by a factor of e^50.
VANISHED, RETURNED = 2 * LOST, 2 * LOST * float(np.exp(50.0 / SQUEEZE))
# Zeros that begin beside a node with less mass than the first are underflow. A belief has come up against lost pieces
# if it is above the second share of its peak beside them.
FADED, AT_RISK = 1e-30, 1e-6
# Where mass can move, a value that was faint and is now above this has had some moved to it.
REVIVED = 1e-30
# Where mass diffuses, a tail below this share of the peak is too near underflow to be kept.
FAINTEST_DIFFUSING = 1e-125
# Cutting it off there spoils it up to this share.
UNTRUSTED = 1e-110
# The same two for a joint density of two reals, whose tails are polynomials, and so need many more pieces.
FAINTEST_JOINT, UNTRUSTED_JOINT = 1e-20, 1e-16
# A tail is normal if its logarithm strays from a parabola by less than the first, down to a depth between the others.
NORMAL_MISFIT, LEAST_DEPTH, MOST_DEPTH = 5e-5, 10.0, 46.0
# A piece whose logarithms differ by more than this for each degree is too steep for a polynomial. x^3's differ by 7.8.
STEEP = 3.0
# Logarithms whose highest Legendre coefficient is above this share of their range would overshoot, and so make
# mass where it moves. A power's is .12.
KINKED = 0.16
# Logarithms whose highest coefficient is below this are smooth enough, whatever a polynomial would do.
SMOOTH = 0.05


@inlined
def squeezing(ints: Ints, grid: int) -> float:
    return 1.0 if ints[grid + CURVED] == grids.UNSQUEEZED else SQUEEZE


@inlined
def logarithm(value: float, squeezed: float) -> float:
    """Of what a stored value stands for, in units of FAINT."""
    level = np.log(value / FAINT) if value < 1.0 else np.log(value) - np.log(FAINT)
    return min(level, level * squeezed)


@inlined
def exponential(level: float, squeezed: float) -> float:
    value = FAINT * np.exp(max(level, level / squeezed))
    return max(value, FAINTEST) if squeezed > 1.0 else value


@kernel
def take_logs(ints: Ints, reals: Reals, grid: int, values: int, stride: int) -> bool:
    """Put a piece's logarithms in the rule's RULE_LOGS, if it has them."""
    for i in range(ints[grid + ORDER]):
        if not reals[values + i * stride] > 0.0:
            return False
        reals[ints[grid + RULE] + RULE_LOGS + i] = logarithm(reals[values + i * stride], squeezing(ints, grid))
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
    return logarithm(most, squeezing(ints, grid)) + 1.0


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
        return exponential(min(level, ceiling(ints, reals, grid, line, stride, piece, piece)), squeezing(ints, grid))
    for i in range(count):
        value += grids.share_of(reals, BASIS, i) * reals[values + i * stride]
    return value


@inlined
def _true_level(value: float, before: float, revived: float) -> float:
    """The logarithm of a value that may be a multiple of one that was squeezed."""
    owed = 0.0 < before < FAINT and value < revived
    return np.log(value / FAINT) + ((SQUEEZE - 1.0) * np.log(before / FAINT) if owed else 0.0)


@inlined
def is_lost(value: float) -> bool:
    return 0.0 < value < LOST


@inlined
def _has_vanished(value: float) -> bool:
    return VANISHED <= value < RETURNED


@inlined
def _run(ints: Ints, grid: int, run: int, inner: int) -> tuple[int, int, int]:
    """Each line has two runs of nodes that are in order, its pieces and its atoms: their start, count and grouping."""
    line, nodes = grids.line_at(ints, grid, run // 2, inner), pieces(ints, grid) * ints[grid + ORDER]
    return (line + nodes * inner, ints[grid + grids.ATOMS], 1) if run % 2 else (line, nodes, ints[grid + ORDER])


@operation
@kernel
def mark_lost(
    ints: Ints, reals: Reals, grid: Address, new: Address, old: Cell, written: Address, weights: Address, outer: Number,
    inner: Number,
) -> None:  # fmt: skip
    """Mark in a copy of the `old` row each piece or atom where the new one has faded to 0, from either side.

    `written` has the sums of the row's actions, or is 0 if there are none.
    """
    for sweep in range(4 * outer * inner):
        (start, count, order), fading = _run(ints, grid, sweep // 2, inner), False
        for step in range(count):
            node = count - 1 - step if sweep % 2 else step
            at = start + node * inner
            underflowed = sweep % 4 > 1 and written != 0 and 0.0 < reals[written + at] < UNDERFLOWED
            if (reals[new + at] > 0.0 and not underflowed) or reals[old + at] == 0.0:
                fading = reals[old + at] > 0.0 and reals[new + at] * reals[weights + at] < FADED
            elif fading or is_lost(reals[old + at]):
                fading = True
                for other in range(node - node % order, node - node % order + order):
                    reals[old + start + other * inner] = FAINTEST
            elif underflowed and not _has_vanished(reals[old + at]):
                reals[old + at] = VANISHED


@fallible
@kernel
def refuse_lost(
    ints: Ints, reals: Reals, grid: Address, values: Address, weights: Address, outer: Number, inner: Number
) -> None:
    for run in range(2 * outer * inner):
        (start, count, _), mass, peak, edge = _run(ints, grid, run, inner), 0.0, 0.0, 0.0
        for at in range(start, start + count * inner, inner):
            mass, peak = mass + reals[values + at] * reals[weights + at], max(peak, reals[values + at])
            if at > start and is_lost(reals[values + at]) != is_lost(reals[values + at - inner]):
                edge = max(edge, reals[values + at], reals[values + at - inner])
        if edge * mass > AT_RISK * peak:
            fail(ints, TOO_FAINT, 0)


@fallible
@kernel
def squeeze(
    ints: Ints, reals: Reals, new: Address, old: Cell, weights: Address, count: Index, only_reweighed: Flag
) -> None:
    """Squeeze the faint values of a row that has just been decided, allowing for those that were squeezed before."""
    revived, swayed, top, mass = np.inf if only_reweighed else REVIVED, False, -np.inf, 0.0
    for i in range(count):
        swayed = swayed or (0.0 < reals[old + i] < FAINT and REVIVED < reals[new + i] < revived)
    for i in range(count if swayed else 0):  # a squeezed value has made the total too large
        if reals[new + i] > 0.0 and not is_lost(reals[old + i]):
            level = _true_level(reals[new + i], reals[old + i], revived)
            mass, top = mass * np.exp(min(top - level, 0.0)), max(top, level)
            mass += np.exp(level - top) * reals[weights + i]
    if swayed and mass == 0.0:
        fail(ints, TOO_FAINT, 0)
    shift = top + np.log(mass * FAINT) if mass > 0.0 else 0.0
    for i in range(count):
        if only_reweighed and is_lost(reals[old + i]):
            reals[new + i] = FAINTEST
        elif reals[new + i] > 0.0 and (swayed or reals[new + i] < FAINT or 0.0 < reals[old + i] < FAINT):
            reals[new + i] = exponential(_true_level(reals[new + i], reals[old + i], revived) - shift, SQUEEZE)
        if reals[weights + i] == grids.ATOM_WEIGHT and _has_vanished(reals[old + i]):
            reals[new + i] = max(reals[new + i], VANISHED)
            if reals[new + i] >= RETURNED:
                fail(ints, TOO_FAINT, 0)


@operation
@kernel
def raise_to_floor(ints: Ints, reals: Reals, values: Address, weights: Address, count: Index) -> None:
    """Keep a diffusing row's tails from being cut off. They are too high instead, but so faint as to be in doubt."""
    floor = 0.0
    for i in range(count):
        if reals[weights + i] > grids.ATOM_WEIGHT:
            floor = max(floor, 2.0 * FAINTEST_DIFFUSING * reals[values + i])
    for i in range(count):
        if 0.0 < reals[values + i] < floor:
            reals[values + i] = floor


@inlined
def _depth(ints: Ints, reals: Reals, grid: int, values: int, peak: float, x: float) -> float:
    return np.log(peak / max(read(ints, reals, grid, x, False, values, 1), FAINTEST))


@kernel
def _continue_normal(ints: Ints, reals: Reals, grid: int, values: int, top: int, side: int) -> None:
    """Redraw the pieces on one `side`, -1 or 1, of the greatest node, from the last cut that lies at no great depth."""
    places, order, end = grids.positions_at(ints, grid), ints[grid + ORDER], pieces(ints, grid) if side > 0 else 0
    mode, peak, cut = reals[places + top], reals[values + top], top // order + (side + 1) // 2
    while cut != end and _depth(ints, reals, grid, values, peak, grids.cut_at(reals, grid, cut + side)) < MOST_DEPTH:
        cut += side
    start = grids.cut_at(reals, grid, cut)
    reach, depth = start - mode, _depth(ints, reals, grid, values, peak, start)
    curve = 2.0 * depth - 4.0 * _depth(ints, reals, grid, values, peak, mode + reach / 2.0)
    slope, normal = depth - curve, cut != end and LEAST_DEPTH < depth < MOST_DEPTH and curve > depth / 2.0
    for node in range(top + side, end * order - int(side < 0), side):
        along, faint = (reals[places + node] - mode) / reach, reals[values + node] < UNTRUSTED * peak
        excess = np.log(max(reals[values + node] / peak, FAINTEST)) + along * (slope + curve * along)
        normal = normal and (abs(excess) < NORMAL_MISFIT if along < 1.0 else excess < 1.0 or faint)
    if not normal:
        return
    edge = mode + reach * (np.sqrt(slope**2 - 4.0 * curve * np.log(FAINTEST_DIFFUSING)) - slope) / (2.0 * curve)
    edge = min(max(edge, reals[grid + grids.LOW]), reals[grid + grids.HIGH])
    reals[grid + (grids.DOUBT_ABOVE if side > 0 else grids.DOUBT_BELOW)] = 0.0
    for moved in range(cut + side, end + side, side):
        reals[grids.cuts_at(grid) + moved] = start + (edge - start) * (moved - cut) / (end - cut)
    grids.finish(ints, reals, grid, 0)
    for node in range(min(cut, end) * order, max(cut, end) * order):
        along = (reals[places + node] - mode) / reach
        reals[values + node] = peak * np.exp(-along * (slope + curve * along))


@fallible
@kernel
def continue_normal_tails(ints: Ints, reals: Reals, grid: Address, values: Address) -> None:
    """A diffusing row has been cut off at FAINTEST_DIFFUSING, and a run of surprises would bring that edge in."""
    top = 0
    for node in range(pieces(ints, grid) * ints[grid + ORDER]):
        top = node if reals[values + node] > reals[values + top] else top
    if pieces(ints, grid) > 0 and reals[values + top] > 0.0:
        for side in (-1, 1):
            _continue_normal(ints, reals, grid, values, top, side)


@operation
def fetch(
    ints: Ints, reals: Reals, grid: Address, out: Out, x: Real, point: RealFlag, line: Address, stride: Number
) -> None:
    reals[out] = read(ints, reals, grid, x, point, line, stride)
