"""Learning the density of a real child, with nothing to tune.

A row keeps a bounded number of weighted centroids, merging the two neighbours that add least squared deviation.
Each is drawn as a triangle, whose width shrinks with the data, over what is left of the initial function.
"""

from __future__ import annotations

import numpy as np

from sigma.kernels import grids
from sigma.kernels.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.kernels.memory import remember

CENTROIDS = 32

# A density's table in the code. Each row has a sketch, its initial values, and a drawing: a grid and its values.
SKETCHES, INITIAL_GRID, INITIAL_VALUES, DRAWINGS, DRAWING_SIZE, WORK, FIELDS = range(7)

# A sketch, all in floats. CONCENTRATION is the sum of the squared shares of the examples.
USED, INITIAL_SHARE, CONCENTRATION, MEANS = range(4)
WEIGHTS, VARIANCES, SKETCH_SIZE = (MEANS + k * (CENTROIDS + 1) for k in (1, 2, 3))

# The spread of a row is read from windows that hold this share of it, so a gap between modes does not count.
WINDOW = 0.25
# A kernel's deviation, in window widths, at one example. It shrinks as the fifth root of their number.
BANDWIDTH = 1.6
LEAST_INITIAL_SHARE = 1e-9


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


@kernel
def absorb(code: Ints, ints: Ints, reals: Reals, density: int, row: int, x: float, weight: float) -> None:
    sketch = _sketch(code, density, row)
    means, weights, variances, used = sketch + MEANS, sketch + WEIGHTS, sketch + VARIANCES, int(reals[sketch + USED])
    at = grids.search(reals, means, used, x)
    if at > 0 and reals[means + at - 1] == x:
        reals[variances + at - 1] *= reals[weights + at - 1] / (reals[weights + at - 1] + weight)
        reals[weights + at - 1] += weight
        return
    if not weight > 0.0:
        return
    for i in range(used, at, -1):
        _move(reals, sketch, i, i - 1)
    reals[means + at], reals[weights + at], reals[variances + at] = x, weight, 0.0
    if used < CENTROIDS:
        reals[sketch + USED] = used + 1
        return
    cheapest, least = 0, np.inf
    for i in range(CENTROIDS):
        left, right = reals[weights + i], reals[weights + i + 1]
        cost = left * right / (left + right + 1e-300) * (reals[means + i + 1] - reals[means + i]) ** 2
        if cost < least:
            cheapest, least = i, cost
    left, right = reals[weights + cheapest], reals[weights + cheapest + 1]
    both = left + right + 1e-300
    reals[means + cheapest] += (reals[means + cheapest + 1] - reals[means + cheapest]) * right / both
    reals[variances + cheapest] = (
        left * reals[variances + cheapest] + right * reals[variances + cheapest + 1] + least
    ) / both
    reals[weights + cheapest] = left + right
    for i in range(cheapest + 1, CENTROIDS):
        _move(reals, sketch, i, i + 1)


@kernel
def _spread(reals: Reals, sketch: int, mass: float) -> float:
    """The geometric mean, over the mass, of the narrower of the two windows that start or end at a centroid."""
    means, weights, used = sketch + MEANS, sketch + WEIGHTS, int(reals[sketch + USED])
    logs = 0.0
    for i in range(used):
        narrowest = np.inf
        for direction in (-1, 1):
            j, held = i, reals[weights + i] / 2.0
            while 0 <= j + direction < used and (j == i or held < WINDOW * mass):
                j += direction
                held += reals[weights + j]
            if j != i:
                width = abs(reals[means + j] - reals[means + i]) * max(WINDOW * mass / held, 1.0)
                narrowest = min(narrowest, width)
        logs += reals[weights + i] * np.log(narrowest)
    return np.exp(logs / mass)


@vectorised
def _triangles(reals: Reals, means: int, steepness: int, heights: int, used: int, x: float) -> float:
    value = 0.0
    for i in range(used):
        value += reals[heights + i] * max(1.0 - abs(x - reals[means + i]) * reals[steepness + i], 0.0)
    return value


@kernel
def redraw(code: Ints, ints: Ints, reals: Reals, density: int, row: int) -> None:
    """Work out a row's linear pieces from its sketch. Where the initial function is 0, so are they."""
    sketch, initial = _sketch(code, density, row), code[density + INITIAL_GRID]
    grid = code[density + DRAWINGS] + row * code[density + DRAWING_SIZE]
    used, steepness = int(reals[sketch + USED]), code[density + WORK]
    heights, ends = steepness + CENTROIDS, steepness + 2 * CENTROIDS
    values = grid + grids.FIELDS + ints[grid + grids.CAPACITY]
    if not remember(ints, grid, code[density + DRAWING_SIZE]):
        return
    ints[grid + grids.CUTS] = 0
    grids.borrow(ints, reals, grid, initial, 1.0, 0.0, 0)
    mass = max(1.0 - reals[sketch + INITIAL_SHARE], 1e-300)
    examples = max(mass**2 / (reals[sketch + CONCENTRATION] + 1e-300), 1.0)
    breadth = reals[grid + grids.HIGH] - reals[grid + grids.LOW]
    spread = _spread(reals, sketch, mass) if used > 1 else breadth / (16.0 * examples)
    deviation = max(BANDWIDTH * spread * examples**-0.2, 1e-9 * breadth)
    for i in range(used):
        reach = np.sqrt(6.0 * (deviation**2 + reals[sketch + VARIANCES + i]))
        reals[steepness + i], reals[heights + i] = 1.0 / reach, reals[sketch + WEIGHTS + i] / reach
        for side in range(-1, 2):
            grids.cut(ints, reals, grid, reals[sketch + MEANS + i] + side * reach, 0)
    cuts, source = grids.cuts_at(grid), code[density + INITIAL_VALUES] + row * 2 * grids.pieces(ints, initial)
    area, right = 0.0, _triangles(reals, sketch + MEANS, steepness, heights, used, reals[cuts])
    for piece in range(grids.pieces(ints, grid)):
        low, high = reals[cuts + piece], reals[cuts + piece + 1]
        left, right = right, _triangles(reals, sketch + MEANS, steepness, heights, used, high)
        grids.ends(ints, reals, initial, (low + high) / 2.0, ends)
        start = ints[ends]
        first, last = reals[source + start], reals[source + start + 1]
        origin = reals[grids.cuts_at(initial) + start // 2]
        slope = (last - first) / (reals[grids.cuts_at(initial) + start // 2 + 1] - origin)
        share = reals[sketch + INITIAL_SHARE]
        possible = 1.0 if first + last > 0.0 else 0.0
        reals[values + 2 * piece] = possible * max(left + share * (first + slope * (low - origin)), 0.0)
        reals[values + 2 * piece + 1] = possible * max(right + share * (first + slope * (high - origin)), 0.0)
        area += (reals[values + 2 * piece] + reals[values + 2 * piece + 1]) * (high - low) / 2.0
    for i in range(2 * grids.pieces(ints, grid)):
        reals[values + i] /= area
