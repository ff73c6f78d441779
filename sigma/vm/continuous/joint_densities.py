"""Learning a function that has a real parent, or a real child among other children, with nothing to tune.

Each row keeps a kernel estimate of the joint density of its examples, compressed to Gaussian components (Kristan,
Leonardis and Skočaj, "Multivariate online kernel density estimation with Gaussian kernels", 2011). The function is
that density given the parents, which for a real child is a mixture of local linear regressions. A parent beyond all
examples counts as the last of them.

The *dimensions* are the real parents and then the real children. A row has a sketch for each *outcome*, which is a
combination of the discrete children.
"""

from __future__ import annotations

import math

import numpy as np

from sigma.vm.addressing import Cell, Index, Number, Out, Table
from sigma.vm.continuous import components, grids
from sigma.vm.continuous.components import MEAN, USED, WEIGHT, component_at, component_size, matrix_at
from sigma.vm.continuous.sketches import LEAST_SHARE, TAIL_CUTS, TAIL_DEPTH
from sigma.vm.header import OUTPUT, STAMP
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage import memory
from sigma.vm.storage.memory import copy, extend, fill, log_for_undo

# A mixture's table in the code. Each row is ROW_SIZE cells: its state, and from SMOOTHED on, what is worked out from
# that. These are its sketches again, smoothed and factorised; all of them as one component; and a grid a dimension.
# EXAMPLES is a buffer of this cycle's, each an outcome and a point, followed by the STAMP of that cycle.
ROWS, ROW_SIZE, DIMENSIONS, PARENTS, OUTCOMES, SMOOTHED, POOLED, GRIDS, EXAMPLES, WORK, FIELDS = range(11)
FILLED_IN, EXAMPLES_SIZE = 3, 4
OUTCOME, POINT = range(2)

# A row's state: the sum of the squared shares of its examples, the RANGES that they span, and then its sketches.
CONCENTRATION, RANGES = range(2)
LEAST, MOST, RANGE = range(3)

# The kernel's deviation at one example, in those of all the examples. It is half of Scott's rule, since components
# have a spread of their own.
BANDWIDTH = 0.5
# No kernel is narrower than this share of a dimension's deviation, so that a grid cannot miss it.
NARROWEST = 0.01
# A grid has so many even pieces, within so many deviations of the mean.
EVEN_PIECES, EVEN_REACH = 32, 4.0
MOST_CUTS = EVEN_PIECES + 2 * len(TAIL_CUTS) + components.COMPONENTS + 4
GRID_SIZE = grids.FIELDS + MOST_CUTS


@inlined
def state_size(dimensions: int, outcomes: int) -> int:
    return RANGES + RANGE * dimensions + outcomes * components.sketch_size(dimensions)


@inlined
def _row_at(code: Ints, mixture: int, row: int) -> int:
    return code[mixture + ROWS] + row * code[mixture + ROW_SIZE]


@inlined
def _sketch(code: Ints, mixture: int, start: int, outcome: int) -> int:
    return start + state_size(code[mixture + DIMENSIONS], outcome)


@inlined
def _smoothed(code: Ints, mixture: int, start: int, outcome: int) -> int:
    return start + code[mixture + SMOOTHED] + outcome * components.sketch_size(code[mixture + DIMENSIONS])


@inlined
def _grid(code: Ints, mixture: int, start: int, dimension: int) -> int:
    return start + code[mixture + GRIDS] + dimension * GRID_SIZE


@fallible
@kernel
def note(code: Ints, ints: Ints, reals: Reals, out: Out, mixture: Table, outcome: Index, point: Cell) -> None:
    """Keep an example until the cycle learns, and give the number by which `absorb` will be told of it."""
    buffer, dimensions = code[mixture + EXAMPLES], code[mixture + DIMENSIONS]
    if ints[buffer + FILLED_IN] != ints[STAMP]:
        ints[buffer + FILLED_IN], ints[buffer + memory.USED] = ints[STAMP], 0
    reals[out] = ints[buffer + memory.USED]
    example = extend(ints, buffer, POINT + dimensions)
    if example != 0:
        ints[example + OUTCOME] = outcome
        copy(ints, example + POINT, point, dimensions)


@kernel
def fade(code: Ints, ints: Ints, reals: Reals, mixture: int, row: int, step: float) -> None:
    """Make room for examples of weight `step`."""
    start, dimensions = _row_at(code, mixture, row), code[mixture + DIMENSIONS]
    if log_for_undo(ints, start, code[mixture + ROW_SIZE]):
        reals[start + CONCENTRATION] = reals[start + CONCENTRATION] * (1.0 - step) ** 2 + step**2
        for outcome in range(code[mixture + OUTCOMES]):
            sketch = _sketch(code, mixture, start, outcome)
            for index in range(int(reals[sketch + USED])):
                reals[component_at(sketch, dimensions, index) + WEIGHT] *= 1.0 - step


@kernel
def absorb(code: Ints, ints: Ints, reals: Reals, mixture: int, row: int, number: float, weight: float) -> None:
    start, dimensions = _row_at(code, mixture, row), code[mixture + DIMENSIONS]
    example, used = ints[code[mixture + EXAMPLES] + memory.START] + int(number), 0.0
    for outcome in range(code[mixture + OUTCOMES]):
        used += reals[_sketch(code, mixture, start, outcome) + USED]
    for i in range(dimensions):
        x, span = reals[example + POINT + i], start + RANGES + RANGE * i
        reals[span + LEAST] = min(reals[span + LEAST], x) if used > 0.0 else x
        reals[span + MOST] = max(reals[span + MOST], x) if used > 0.0 else x
    sketch = _sketch(code, mixture, start, ints[example + OUTCOME])
    components.add(ints, reals, dimensions, sketch, example + POINT, weight, code[mixture + WORK])


@inlined
def _cut_grid(code: Ints, ints: Ints, reals: Reals, mixture: int, start: int, i: int) -> None:
    """Cut evenly where most examples lie, at each component elsewhere, and along the tails."""
    grid, pooled, dimensions = (
        _grid(code, mixture, start, i),
        start + code[mixture + POOLED],
        code[mixture + DIMENSIONS],
    )
    mean, deviation = reals[pooled + MEAN + i], np.sqrt(reals[matrix_at(pooled, dimensions, i, i)])
    low = max(reals[start + RANGES + RANGE * i + LEAST], mean - EVEN_REACH * deviation)
    high = min(reals[start + RANGES + RANGE * i + MOST], mean + EVEN_REACH * deviation)
    for piece in range(EVEN_PIECES):
        grids.cut(ints, reals, grid, low + (high - low) * piece / EVEN_PIECES, 0)
    for step in TAIL_CUTS:
        grids.cut(ints, reals, grid, low - step * deviation / 2.0, 0)
        grids.cut(ints, reals, grid, high + step * deviation / 2.0, 0)
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = _sketch(code, mixture, start, outcome)
        for index in range(int(reals[sketch + USED])):
            x = reals[component_at(sketch, dimensions, index) + MEAN + i]
            if not low <= x <= high and ints[grid + grids.CUTS] < MOST_CUTS:
                grids.cut(ints, reals, grid, x, 0)


@inlined
def _pool(code: Ints, ints: Ints, reals: Reals, mixture: int, start: int) -> int:
    """All the examples as one component. Along a dimension where they are one value, its size gives the scale."""
    pooled, dimensions = start + code[mixture + POOLED], code[mixture + DIMENSIONS]
    fill(reals, pooled, component_size(dimensions), 0.0)
    for outcome in range(code[mixture + OUTCOMES]):
        components.pool(reals, dimensions, pooled, _sketch(code, mixture, start, outcome))
    for i in range(dimensions):
        grid, mean, variance = (
            _grid(code, mixture, start, i),
            reals[pooled + MEAN + i],
            matrix_at(pooled, dimensions, i, i),
        )
        if reals[variance] == 0.0:
            size = min(abs(mean) if mean != 0.0 else 1.0, reals[grid + grids.HIGH] - reals[grid + grids.LOW])
            reals[variance] = (size / 10.0) ** 2
        reals[variance] = max(reals[variance], (grids.SLIVER * grids.grain(reals, grid, mean)) ** 2)
    return pooled


@fallible
@kernel
def smooth(code: Ints, ints: Ints, reals: Reals, mixture: Table, row: Index) -> None:
    """Work out all that a row is read from."""
    start, dimensions = _row_at(code, mixture, row), code[mixture + DIMENSIONS]
    pooled = _pool(code, ints, reals, mixture, start)
    examples = max(reals[pooled + WEIGHT] ** 2 / max(reals[start + CONCENTRATION], 1e-300), 1.0)
    along, across = (BANDWIDTH * examples ** (-1.0 / (dimensions + 4))) ** 2, max(1.0 / examples, NARROWEST) ** 2
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = _smoothed(code, mixture, start, outcome)
        copy(ints, sketch, _sketch(code, mixture, start, outcome), components.sketch_size(dimensions))
        for index in range(int(reals[sketch + USED])):
            component = component_at(sketch, dimensions, index)
            for i in range(dimensions):
                for j in range(i + 1):
                    widening = (along + across * (i == j)) * reals[matrix_at(pooled, dimensions, i, j)]
                    reals[matrix_at(component, dimensions, i, j)] += widening
            components.factorise(reals, dimensions, component)
            reals[component + WEIGHT] = np.log(max(reals[component + WEIGHT], 1e-300))
            for i in range(code[mixture + PARENTS]):
                reals[component + WEIGHT] -= np.log(reals[matrix_at(component, dimensions, i, i)])
    for i in range(dimensions):
        grid = _grid(code, mixture, start, i)
        ints[grid + grids.CUTS] = 0
        for bound in (grids.LOW, grids.HIGH):
            grids.cut(ints, reals, grid, reals[grid + bound], 0)
        if reals[pooled + WEIGHT] > 0.0:
            _cut_grid(code, ints, reals, mixture, start, i)


@inlined
def _standardise(reals: Reals, dimensions: int, component: int, i: int, x: float, scores: int) -> float:
    """The standard score of x in one dimension, given the `scores` of those before it, which it joins."""
    x -= reals[component + MEAN + i]
    for j in range(i):
        x -= reals[matrix_at(component, dimensions, i, j)] * reals[scores + j]
    reals[scores + i] = score = x / reals[matrix_at(component, dimensions, i, i)]
    return score


@inlined
def _normal_beyond(score: float) -> float:
    return 0.5 * math.erfc(score / math.sqrt(2.0)) if score < 8.0 else 0.0


@inlined
def _children_given(code: Ints, reals: Reals, mixture: int, start: int, component: int, point: int) -> float:
    """The density of the real children in one component, cut off at their types' bounds."""
    dimensions, density = code[mixture + DIMENSIONS], 1.0
    for i in range(code[mixture + PARENTS], dimensions):
        grid, x, deviation = (
            _grid(code, mixture, start, i),
            reals[point + i],
            reals[matrix_at(component, dimensions, i, i)],
        )
        score = _standardise(reals, dimensions, component, i, x, code[mixture + WORK])
        below = _normal_beyond((x - reals[grid + grids.LOW]) / deviation - score)
        above = _normal_beyond((reals[grid + grids.HIGH] - x) / deviation + score)
        density *= np.exp(-0.5 * score**2) / (math.sqrt(2.0 * math.pi) * deviation * max(1.0 - below - above, 1e-9))
    return density


@inlined
def _tails(code: Ints, reals: Reals, mixture: int, start: int, point: int) -> float:
    """What the children follow whatever the parents: each a Laplace density, or with no examples a level one."""
    pooled, dimensions, density = (
        start + code[mixture + POOLED],
        code[mixture + DIMENSIONS],
        1.0 / code[mixture + OUTCOMES],
    )
    for i in range(code[mixture + PARENTS], dimensions):
        grid, mean = _grid(code, mixture, start, i), reals[pooled + MEAN + i]
        low, high, scale = (
            reals[grid + grids.LOW],
            reals[grid + grids.HIGH],
            np.sqrt(reals[matrix_at(pooled, dimensions, i, i)] / 2.0),
        )
        area = scale * (2.0 - np.exp((low - mean) / scale) - np.exp((mean - high) / scale))
        height = np.exp(-min(abs(reals[point + i] - mean) / scale, TAIL_DEPTH))
        density *= height / area if reals[pooled + WEIGHT] > 0.0 else 1.0 / (high - low)
    return density


@operation
@kernel
def evaluate(code: Ints, reals: Reals, out: Out, mixture: Table, row: Index, outcome: Index, point: Cell) -> None:
    start, dimensions, scores = _row_at(code, mixture, row), code[mixture + DIMENSIONS], code[mixture + WORK]
    joint, total, top = 0.0, 0.0, -np.inf
    for other in range(code[mixture + OUTCOMES]):
        sketch = _smoothed(code, mixture, start, other)
        for index in range(int(reals[sketch + USED])):
            component = component_at(sketch, dimensions, index)
            level = reals[component + WEIGHT]
            for i in range(code[mixture + PARENTS]):
                span = start + RANGES + RANGE * i
                x = min(max(reals[point + i], reals[span + LEAST]), reals[span + MOST])
                level -= 0.5 * _standardise(reals, dimensions, component, i, x, scores) ** 2
            if level > top:
                joint, total, top = joint * np.exp(top - level), total * np.exp(top - level), level
            weight = np.exp(level - top)
            total += weight
            if other == outcome:
                joint += weight * _children_given(code, reals, mixture, start, component, point)
    rest = max(1.0 - reals[start + code[mixture + POOLED] + WEIGHT], LEAST_SHARE)
    reals[out] = rest * _tails(code, reals, mixture, start, point) + (
        (1.0 - rest) * joint / total if total > 0.0 else 0.0
    )


@fallible
@kernel
def tabulate(code: Ints, ints: Ints, reals: Reals, mixture: Table, row: Index, places: Cell, count: Number) -> None:
    """Put out a row's values for each outcome, at each combination of `count` places on each dimension."""
    dimensions = code[mixture + DIMENSIONS]
    point, size = code[mixture + WORK] + dimensions, count**dimensions
    out = extend(ints, OUTPUT, code[mixture + OUTCOMES] * size)
    for cell in range(code[mixture + OUTCOMES] * size if out != 0 else 0):
        for i in range(dimensions):
            reals[point + i] = reals[places + i * count + cell // count ** (dimensions - 1 - i) % count]
        evaluate(code, reals, out + cell, mixture, row, cell // size, point)
