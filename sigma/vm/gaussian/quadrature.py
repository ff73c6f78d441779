"""Converting a Gaussian mixture for the conditions that read it: to a region's mass, to weighted points, or to a grid.

Off a grid, the result is a row of a hidden distribution, whose column 0 has all the mass that lies outside the regions,
and a hidden signal for each variable, with its value at each point. Points are Gauss-Legendre nodes between cuts.
A pair that is *standardised* has a column for each component, with the numbers that make it of two standard normals.
"""

from __future__ import annotations

from math import ceil, erfc, exp, inf, pi, sqrt

from sigma.vm.addressing import Address, Cell, Index, Number
from sigma.vm.continuous import grids
from sigma.vm.gaussian import records as r
from sigma.vm.gaussian.forms import COEFFICIENTS, TARGET, VARIANCE, equation_at, marginalise, work_size
from sigma.vm.gaussian.mixtures import keep, row_size
from sigma.vm.gaussian.records import ARENA, NEXT, length_of, take
from sigma.vm.header import APPROXIMATE, FAULT
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import row_buffers

# A condition. It reads the one or two arguments listed at KEPT, and has an axis for each. If it standardises them,
# it has a list of the five SIGNALS for that instead.
BUFFER, SIZE, ROOM, SIGNALS, RULE, NEXT_COLUMN, AXIS_COUNT, KEPT = range(8)
AXES = KEPT + 2
# An axis: the spans that it is held to, as ascending ends; further cuts; its signal, if it has a variable; its points.
SPANS, SPAN_COUNT, CUTS, CUT_COUNT, SIGNAL, POINTS, AXIS_FIELDS = range(7)

# Between two cuts, a normal is followed until it has fallen as far as it does in so many deviations from its mean. Its
# pieces are of the second many, with so many nodes. Past the first of the next two they shrink, and at the second end.
REACH, PIECE, ORDER = 9.0, 2.0, 8
STEEP, UNDERFLOW = 4.0, 38.0
# In deviations of the outer axis, given the inner.
CROSSING = (-6.0, -3.0, 0.0, 3.0, 6.0)
# A normal's grid is cut at so many deviations on each side: often near its mean, and on until its density underflows.
GRID_CUTS = tuple(k / 2.0 for k in range(12)) + tuple(float(k) for k in range(6, 38, 2))
# That of a standard normal is refined by the integral that reads it.
STANDARD_CUTS = (0.0, 1.0, 2.0, 3.0, 4.5, 7.0, 15.0)


@inlined
def _density(z: float) -> float:
    return exp(-0.5 * z * z) / sqrt(2.0 * pi)


@inlined
def _mass_between(low: float, high: float) -> float:
    """Of the standard normal, from the nearer tail, so that a small mass keeps its digits."""
    if low > 0.0:
        low, high = -high, -low
    return 0.5 * (erfc(-high / sqrt(2.0)) - erfc(-low / sqrt(2.0)))


@kernel
def _place_points(ints: Ints, reals: Reals, rule: int, axis: int, mean: float, variance: float, lumps: bool) -> int:
    """Write a value and a weight for each point inside the spans, or with `lumps` one for them all. Gives the count."""
    deviation, out, count = sqrt(variance), ints[axis + POINTS], 0
    reals[out], reals[out + 1] = mean, 0.0
    for span in range(ints[axis + SPANS], ints[axis + SPANS] + 2 * ints[axis + SPAN_COUNT], 2):
        if variance == 0.0:
            reals[out + 1] += reals[span] <= mean < reals[span + 1] or reals[span] == mean == reals[span + 1]
            continue
        low, high = (reals[span] - mean) / deviation, (reals[span + 1] - mean) / deviation
        if lumps:
            reals[out + 1] += _mass_between(low, high)
            continue
        while low < high:
            end = high
            for cut in range(ints[axis + CUTS], ints[axis + CUTS] + ints[axis + CUT_COUNT]):
                at = (reals[cut] - mean) / deviation
                end = at if low < at < end else end
            nearest = abs(min(max(0.0, low), end))
            reach = sqrt(nearest * nearest + REACH * REACH)
            first, width = max(low, -reach), min(end, reach) - max(low, -reach)
            pieces = ceil(width / PIECE * max(nearest / STEEP, 1.0)) if nearest < UNDERFLOW else 0
            for k in range(pieces * ORDER):
                z = first + width / pieces * (k // ORDER + reals[rule + k % ORDER])
                reals[out + 2 * count] = mean + deviation * z
                reals[out + 2 * count + 1] = width / pieces * reals[rule + ORDER + k % ORDER] * _density(z)
                count += 1
            low = end
    return 1 if variance == 0.0 or lumps else count


@kernel
def _cut_at_crossings(ints: Ints, reals: Reals, inner: int, outer: int, first: int, last: int, slope: float) -> None:
    """Cut the outer axis around where it lies when the inner is at an edge, since much changes there."""
    out, mean, variance = ints[outer + CUTS] + ints[outer + CUT_COUNT], reals[last + TARGET], reals[last + VARIANCE]
    share = variance / (reals[first + VARIANCE] + slope * slope * variance) if slope * variance != 0.0 else inf
    for edges, count in (
        (ints[inner + SPANS], 2 * ints[inner + SPAN_COUNT]),
        (ints[inner + CUTS], ints[inner + CUT_COUNT]),
    ):
        for edge in range(edges, edges + count):
            for k in range(len(CROSSING) if abs(reals[edge]) < inf else 0):
                centre, out = mean + slope * share * (reals[first + TARGET] - slope * mean - reals[edge]), out - 1
                reals[out] = centre + CROSSING[k] * sqrt(share * reals[first + VARIANCE]) if share < inf else inf


@inlined
def _add_point(ints: Ints, reals: Reals, reading: int, row: int, inner: float, outer: float, weight: float) -> None:
    row_buffer, first, second = (
        ints[reading + BUFFER],
        ints[reading + AXES + SIGNAL],
        ints[reading + AXES + AXIS_FIELDS + SIGNAL],
    )
    column = ints[reading + NEXT_COLUMN]
    reals[row_buffers.reach(ints, row_buffer, row, column)] += weight
    if first != 0:
        reals[first + row * ints[row_buffer + row_buffers.WIDTH] + column] = inner
    if second != 0:
        reals[second + row * ints[row_buffer + row_buffers.WIDTH] + column] = outer
    ints[reading + NEXT_COLUMN] += first != 0 or second != 0


@kernel
def _convert_component(ints: Ints, reals: Reals, reading: int, row: int, option: int, work: int) -> float:
    """Gives the mass inside the regions. The second axis is the outer loop, and the first is conditioned on it."""
    size, count, rule = ints[reading + SIZE], ints[reading + AXIS_COUNT], ints[reading + RULE]
    inner, outer, inside = reading + AXES, reading + AXES + AXIS_FIELDS, 0.0
    marginalise(ints, reals, option + r.FORM, size, reading + KEPT, count, work)
    first, last = equation_at(work, size, size - count), equation_at(work, size, size - 1)
    if reals[first + VARIANCE] == inf or reals[last + VARIANCE] == inf:
        return 0.0
    slope, outer_count = reals[first + COEFFICIENTS + size - 1] * (count - 1), 1
    if ints[reading + SIGNALS] != 0:
        column, mean, deviation = ints[reading + NEXT_COLUMN], reals[last + TARGET], sqrt(reals[last + VARIANCE])
        shared = reals[first + TARGET] - slope * mean, -slope * deviation
        numbers = (shared[0], shared[1], sqrt(reals[first + VARIANCE]), mean, deviation)
        for k in range(len(numbers)):
            cell = row * ints[ints[reading + BUFFER] + row_buffers.WIDTH] + column
            reals[ints[ints[reading + SIGNALS] + k] + cell] = numbers[k]
        reals[row_buffers.reach(ints, ints[reading + BUFFER], row, column)] = reals[option + r.WEIGHT]
        ints[reading + NEXT_COLUMN] += 1
        return reals[option + r.WEIGHT]
    if count == 2:
        lumps = ints[outer + SIGNAL] == 0 and slope == 0.0
        _cut_at_crossings(ints, reals, inner, outer, first, last, slope)
        outer_count = _place_points(ints, reals, rule, outer, reals[last + TARGET], reals[last + VARIANCE], lumps)
        ints[APPROXIMATE] |= slope != 0.0 and reals[last + VARIANCE] > 0.0
    for k in range(outer_count):
        y, weight = (
            (reals[ints[outer + POINTS] + 2 * k], reals[ints[outer + POINTS] + 2 * k + 1]) if count == 2 else (0.0, 1.0)
        )
        mean, points = reals[first + TARGET] - slope * y, ints[inner + POINTS]
        for j in range(
            _place_points(ints, reals, rule, inner, mean, reals[first + VARIANCE], ints[inner + SIGNAL] == 0)
        ):
            mass = reals[option + r.WEIGHT] * weight * reals[points + 2 * j + 1]
            _add_point(ints, reals, reading, row, reals[points + 2 * j], y, mass)
            inside += mass
    return inside


@fallible
@kernel
def convert(ints: Ints, reals: Reals, network: Cell, reading: Cell, head: Address, row: Index) -> None:
    """A row that is empty, or flat in an argument that is read, has no mass in any region."""
    option, size, room, inside = ints[head], ints[reading + SIZE], ints[reading + ROOM], 0.0
    work = take(ints, network + ARENA, work_size(size) + row_size(size, room))
    if work != 0 and room != 0 and length_of(ints, option) > room:
        keep(ints, reals, network, option, size, work + work_size(size), room)
        option = ints[work + work_size(size)]
    ints[reading + NEXT_COLUMN] = 1
    while option != 0 and ints[FAULT] == 0:
        ints[APPROXIMATE] |= reals[option + r.MERGED] != 0.0
        inside += _convert_component(ints, reals, reading, row, option, work)
        option = ints[option + NEXT]
    reals[row_buffers.reach(ints, ints[reading + BUFFER], row, 0)] = 1.0 - inside if inside < 1.0 - 1e-12 else 0.0


@inlined
def _marginal(ints: Ints, reals: Reals, option: int, size: int, work: int) -> tuple[float, float]:
    """The mean and deviation of one argument, whose number is at `work`."""
    marginalise(ints, reals, option + r.FORM, size, work, 1, work + 1)
    equation = equation_at(work + 1, size, size - 1)
    return reals[equation + TARGET], sqrt(reals[equation + VARIANCE])


@inlined
def _is_point(reals: Reals, grid: int, mean: float, deviation: float) -> bool:
    return deviation < grids.SLIVER * grids.grain(reals, grid, mean)


@kernel
def _add_normal(
    ints: Ints, reals: Reals, row_buffer: int, row: int, grid: int, mean: float, deviation: float, weight: float
) -> None:
    is_point = _is_point(reals, grid, mean, deviation)
    atom = grids.atom_at(ints, reals, grid, mean, 1.0) if is_point else -1
    if atom >= 0:
        reals[row_buffers.reach(ints, row_buffer, row, atom)] += weight / grids.ATOM_WEIGHT
    for node in range(ints[grid + grids.NODES] if deviation < inf and not is_point else 0):
        z = (reals[grids.positions_at(ints, grid) + node] - mean) / deviation
        if abs(z) < GRID_CUTS[-1]:
            reals[row_buffers.reach(ints, row_buffer, row, node)] += weight * _density(z) / deviation


@fallible
@kernel
def tabulate_mixture(
    ints: Ints, reals: Reals, row_buffer: Cell, row: Index, grid: Address, head: Address, size: Number, work: Cell
) -> None:
    """Finish a grid that was just begun, and write one argument's density on it."""
    option = ints[head]
    while option != 0:
        mean, deviation = _marginal(ints, reals, option, size, work)
        if _is_point(reals, grid, mean, deviation):
            grids.cut(ints, reals, grid, mean, grids.WITH_ATOMS)
        elif deviation < inf:
            for z in GRID_CUTS:
                grids.cut(ints, reals, grid, mean - z * deviation, 0)
                grids.cut(ints, reals, grid, mean + z * deviation, 0)
        option = ints[option + NEXT]
    grids.finish(ints, reals, grid, 1)
    option = ints[head]
    while option != 0 and ints[FAULT] == 0:
        mean, deviation = _marginal(ints, reals, option, size, work)
        _add_normal(ints, reals, row_buffer, row, grid, mean, deviation, reals[option + r.WEIGHT])
        option = ints[option + NEXT]


@fallible
@kernel
def tabulate_standard(
    ints: Ints, reals: Reals, row_buffer: Cell, row: Index, grid: Address, head: Address, size: Number, work: Cell
) -> None:
    """As `tabulate_mixture`, for the standard normal. One exact point will do if the argument has no spread."""
    option, spread = ints[head], 0.0
    while option != 0:
        spread = 1.0 if _marginal(ints, reals, option, size, work)[1] > 0.0 else spread
        option = ints[option + NEXT]
    for z in STANDARD_CUTS:
        for side in (-1.0, 1.0):
            grids.cut(ints, reals, grid, side * z * spread, 0 if spread > 0.0 else grids.WITH_ATOMS)
    ints[grid + grids.CUTS] *= spread > 0.0
    grids.finish(ints, reals, grid, 1)
    _add_normal(ints, reals, row_buffer, row, grid, 0.0, spread, 1.0)
