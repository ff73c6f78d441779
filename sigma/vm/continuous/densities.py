"""Learning the density of a real child, with nothing to tune.

A row keeps a bounded number of weighted centroids, merging the two neighbours that add least squared deviation.
Each is drawn as a triangle over what is left of the initial function. The widths are Silverman's rule of thumb
(Density Estimation, 1986), with the spread read from narrow windows and the rule applied to one mode at a time.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Index, Table
from sigma.vm.continuous import grids
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import remember, total

CENTROIDS = 32

# A density's table in the code. Each row has a sketch, its initial values, and a drawing: a grid and its values.
SKETCHES, INITIAL_GRID, INITIAL_VALUES, DRAWINGS, DRAWING_SIZE, WORK, FIELDS = range(7)

# A sketch, all in floats. CONCENTRATION is the sum of the squared shares of the examples.
USED, INITIAL_SHARE, CONCENTRATION, MEANS = range(4)
WEIGHTS, VARIANCES, SKETCH_SIZE = (MEANS + k * (CENTROIDS + 1) for k in (1, 2, 3))

# The cells that `redraw` works in: two for each centroid, and the terms of one piece.
WORK_SIZE = 2 * CENTROIDS + 4

# The share of a row that a window holds, besides what makes up for a small sample.
WINDOW = 0.1
# A triangle's deviation at one example, in spreads. On a normal sample this comes close to Silverman's 1.06 deviations.
BANDWIDTH = 0.38
# How far a width follows its own spread, not the row's. Abramson's 1/2 is noisier on small samples.
ADAPTIVITY = 0.3
LEAST_INITIAL_SHARE = 1e-9
TINY = 1e-300


@inlined
def _sketch(code: Ints, density: int, row: int) -> int:
    return code[density + SKETCHES] + row * SKETCH_SIZE


@kernel
def begin_update(code: Ints, ints: Ints, reals: Reals, density: int, row: int, step: float) -> None:
    sketch = _sketch(code, density, row)
    if remember(ints, sketch, SKETCH_SIZE):
        reals[sketch + INITIAL_SHARE] = max(reals[sketch + INITIAL_SHARE] * (1.0 - step), LEAST_INITIAL_SHARE)
        reals[sketch + CONCENTRATION] = reals[sketch + CONCENTRATION] * (1.0 - step) ** 2 + step**2
        for i in range(int(reals[sketch + USED])):
            reals[sketch + WEIGHTS + i] *= 1.0 - step


@inlined
def _move(reals: Reals, sketch: int, target: int, source: int) -> None:
    for field in (MEANS, WEIGHTS, VARIANCES):
        reals[sketch + field + target] = reals[sketch + field + source]


@inlined
def _merge_cheapest(reals: Reals, sketch: int) -> None:
    means, weights, variances = sketch + MEANS, sketch + WEIGHTS, sketch + VARIANCES
    at, least = 0, np.inf
    for i in range(CENTROIDS):
        left, right = reals[weights + i], reals[weights + i + 1]
        cost = left * right / (left + right + TINY) * (reals[means + i + 1] - reals[means + i]) ** 2
        if cost < least:
            at, least = i, cost
    left, right = reals[weights + at], reals[weights + at + 1]
    both = left + right + TINY
    reals[means + at] += (reals[means + at + 1] - reals[means + at]) * right / both
    reals[variances + at] = (left * reals[variances + at] + right * reals[variances + at + 1] + least) / both
    reals[weights + at] = left + right
    for i in range(at + 1, CENTROIDS):
        _move(reals, sketch, i, i + 1)


@kernel
def absorb(code: Ints, ints: Ints, reals: Reals, density: int, row: int, x: float, weight: float) -> None:
    if not weight > TINY:
        return
    sketch = _sketch(code, density, row)
    means, weights, variances, used = sketch + MEANS, sketch + WEIGHTS, sketch + VARIANCES, int(reals[sketch + USED])
    at = grids.search(reals, means, used, x)
    if at > 0 and reals[means + at - 1] == x:
        reals[variances + at - 1] *= reals[weights + at - 1] / (reals[weights + at - 1] + weight)
        reals[weights + at - 1] += weight
        return
    for i in range(used, at, -1):
        _move(reals, sketch, i, i - 1)
    reals[means + at], reals[weights + at], reals[variances + at] = x, weight, 0.0
    if used < CENTROIDS:
        reals[sketch + USED] = used + 1
    else:
        _merge_cheapest(reals, sketch)


@inlined
def _quantile(reals: Reals, means: int, ranks: int, used: int, rank: float, at: int) -> tuple[float, int]:
    """The place that has this much mass below it, and the centroid before it, which is sought from `at` on."""
    while at < used - 2 and reals[ranks + at + 1] < rank:
        at += 1
    along = min((rank - reals[ranks + at]) / (reals[ranks + at + 1] - reals[ranks + at] + TINY), 1.0)
    return reals[means + at] + along * (reals[means + at + 1] - reals[means + at]), at


@kernel
def _find_spreads(reals: Reals, sketch: int, share: float, spreads: int, ranks: int) -> None:
    """Each centroid's spread: width over share, for the narrowest window that starts, ends or is centred there."""
    means, used, mass = sketch + MEANS, int(reals[sketch + USED]), 0.0
    for i in range(used):
        reals[ranks + i], reals[spreads + i] = mass + reals[sketch + WEIGHTS + i] / 2.0, np.inf
        mass += reals[sketch + WEIGHTS + i]
    window = min(share * mass, reals[ranks + used - 1] - reals[ranks])
    for lead in (0.0, window / 2.0, window):
        below = above = 0
        for i in range(used):
            start = max(min(reals[ranks + i] - lead, reals[ranks + used - 1] - window), reals[ranks])
            low, below = _quantile(reals, means, ranks, used, start, below)
            high, above = _quantile(reals, means, ranks, used, start + window, above)
            reals[spreads + i] = min(reals[spreads + i], (high - low) * mass / window)


@inlined
def _reach(reals: Reals, sketch: int, i: int, deviation: float) -> float:
    """Half the base of a centroid's triangle."""
    return np.sqrt(6.0 * (deviation**2 + reals[sketch + VARIANCES + i]))


@kernel
def _count_modes(reals: Reals, sketch: int, mass: float, deviations: int) -> float:
    """The perplexity of the groups of centroids whose triangles would still touch at half their deviations."""
    used, group, entropy = int(reals[sketch + USED]), 0.0, 0.0
    end = np.inf
    for i in range(used):
        reach = _reach(reals, sketch, i, reals[deviations + i] / 2.0)
        if reals[sketch + MEANS + i] - reach > end:
            group, entropy = 0.0, entropy - group * np.log(group + TINY)
        group, end = group + reals[sketch + WEIGHTS + i] / mass, reals[sketch + MEANS + i] + reach
    return np.exp(entropy - group * np.log(group + TINY))


@kernel
def _find_deviations(reals: Reals, sketch: int, breadth: float, deviations: int, work: int) -> None:
    """How far each centroid is smoothed. One by itself has no spread, so it takes a part of the type's breadth."""
    used, mass = int(reals[sketch + USED]), total(reals, sketch + WEIGHTS, int(reals[sketch + USED])) + TINY
    examples = max(mass**2 / (reals[sketch + CONCENTRATION] + TINY), 1.0)
    bandwidth = BANDWIDTH * examples**-0.2
    if used < 2:
        reals[deviations] = bandwidth * breadth / (4.0 * examples)
        return
    _find_spreads(reals, sketch, WINDOW + 0.5 / np.sqrt(examples), deviations, work)
    typical = 0.0
    for i in range(used):
        reals[deviations + i] = np.log(reals[deviations + i] + TINY)
        typical += reals[deviations + i] * reals[sketch + WEIGHTS + i] / mass
    for i in range(used):
        reals[deviations + i] = bandwidth * np.exp(typical + ADAPTIVITY * (reals[deviations + i] - typical))
    narrowing = _count_modes(reals, sketch, mass, deviations) ** -0.8  # a mode has 1/k of the spread and the examples
    for i in range(used):
        reals[deviations + i] *= narrowing


@vectorised
def _triangles(reals: Reals, means: int, steepness: int, heights: int, used: int, x: float) -> float:
    value = 0.0
    for i in range(used):
        value += reals[heights + i] * max(1.0 - abs(x - reals[means + i]) * reals[steepness + i], 0.0)
    return value


@inlined
def _lay_triangles(ints: Ints, reals: Reals, sketch: int, grid: int, steepness: int, heights: int) -> None:
    """Cut a drawing at each triangle's corners. One that crosses a bound is raised, so that it keeps its weight."""
    low, high = reals[grid + grids.LOW], reals[grid + grids.HIGH]
    _find_deviations(reals, sketch, high - low, steepness, heights)
    for i in range(int(reals[sketch + USED])):
        mean = reals[sketch + MEANS + i]
        reach = max(_reach(reals, sketch, i, reals[steepness + i]), grids.SLIVER * grids.grain(reals, grid, mean))
        lost = max(1.0 - (mean - low) / reach, 0.0) ** 2 + max(1.0 - (high - mean) / reach, 0.0) ** 2
        reals[steepness + i], reals[heights + i] = 1.0 / reach, reals[sketch + WEIGHTS + i] / reach / (1.0 - lost / 2.0)
        for corner in (mean - reach, mean, mean + reach):
            inside = min(max(corner, low), high)  # a corner beyond a bound still makes a cut, so the count is steady
            grids.cut(ints, reals, grid, corner if inside == corner else (mean + inside) / 2.0, 0)


@fallible
@kernel
def redraw(code: Ints, ints: Ints, reals: Reals, density: Table, row: Index) -> None:
    """Work out a row's linear pieces from its sketch. Where the initial function is 0, so are they."""
    sketch, initial = _sketch(code, density, row), code[density + INITIAL_GRID]
    grid = code[density + DRAWINGS] + row * code[density + DRAWING_SIZE]
    used, share, steepness = int(reals[sketch + USED]), reals[sketch + INITIAL_SHARE], code[density + WORK]
    heights, ends = steepness + CENTROIDS, steepness + 2 * CENTROIDS
    cuts, drawn = grids.cuts_at(grid), ints[grid + grids.CUTS]
    values = cuts + ints[grid + grids.CAPACITY]
    if not (remember(ints, grid, grids.FIELDS + drawn) and remember(ints, values, 2 * drawn)):
        return
    ints[grid + grids.CUTS] = 0
    grids.borrow(ints, reals, grid, initial, 1.0, 0.0, 0)
    _lay_triangles(ints, reals, sketch, grid, steepness, heights)
    source = code[density + INITIAL_VALUES] + row * 2 * grids.pieces(ints, initial)
    area, right = 0.0, _triangles(reals, sketch + MEANS, steepness, heights, used, reals[cuts])
    for piece in range(grids.pieces(ints, grid)):
        low, high = reals[cuts + piece], reals[cuts + piece + 1]
        left, right = right, _triangles(reals, sketch + MEANS, steepness, heights, used, high)
        grids.ends(ints, reals, initial, (low + high) / 2.0, ends)
        first, last = reals[source + ints[ends]], reals[source + ints[ends] + 1]
        origin = grids.cuts_at(initial) + ints[ends] // 2
        slope, possible = (last - first) / (reals[origin + 1] - reals[origin]), first + last > 0.0
        reals[values + 2 * piece] = possible * max(left + share * (first + slope * (low - reals[origin])), 0.0)
        reals[values + 2 * piece + 1] = possible * max(right + share * (first + slope * (high - reals[origin])), 0.0)
        area += (reals[values + 2 * piece] + reals[values + 2 * piece + 1]) * (high - low) / 2.0
    for i in range(2 * grids.pieces(ints, grid)):
        reals[values + i] /= area
