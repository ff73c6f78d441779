"""Learning a function that has a real parent, or a real child among other children, with nothing to tune.

Each row keeps a kernel estimate of the joint density of its examples, compressed to Gaussian components (Kristan,
Leonardis and Skočaj, "Multivariate online kernel density estimation with Gaussian kernels", 2011).
This module takes in the examples, `smoothing` adds the kernels, and `conditioning` reads the function.

The *dimensions* are the real parents and then the real children. A row has a sketch for each *outcome*, which is a
combination of the discrete children. Where a start has zeros along a real, each piece counts as a discrete value.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Cell, Index, Out, Table
from sigma.vm.continuous import components, frames, grids, ties, warps
from sigma.vm.continuous.components import MEAN, USED, WEIGHT, component_at, component_size, matrix_at
from sigma.vm.header import STAMP
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import memory
from sigma.vm.storage.memory import copy, extend, log_for_undo

# A mixture's table in the code.
(
    ROWS,  # each is its state, and then what is worked out from that, at the next five offsets
    SMOOTHED,  # its sketches again, smoothed and factorised
    WARPS,  # one for each dimension
    POOLED,  # all its examples as one component, on the warped scales
    WEIGHING,
    GRIDS,  # one for each dimension
    ROW_SIZE,
    ROW_COUNT,
    DIMENSIONS,
    PARENTS,
    OUTCOMES,
    CELLS,  # the start's level in each row and outcome
    BOUNDS,  # the ends of each dimension in each outcome
    FORGETTING,  # whether the start is a default, which gives way to the first example
    SHARING,  # whether it then does so in all rows
    FRAMES,  # for each dimension a frame, and a grid that is cut beyond it
    EXAMPLES,  # a buffer of this cycle's, each an outcome and a point, followed by the STAMP of that cycle
    TIES,  # the point masses of the last dimension, if that is the only real child or there is none
    WORK,
    FIELDS,
) = range(20)
# A row's weighing: the sum of its CELLS, and what `conditioning` has found of the parents that were last ASKED.
# While it learns, an example is given ADDED times its weight, and the share TAKEN of that from the components near it.
LEVELS, ADDED, TAKEN, IS_WEIGHED, TOTAL, CLOSENESS, ASKED = range(7)
FILLED_IN, EXAMPLES_SIZE = 3, 4
OUTCOME, POINT = range(2)

# A row's state: the sum of the squared shares of its examples, the RANGES that they span, and then its sketches.
CONCENTRATION, RANGES = range(2)
LEAST, MOST, RANGE = range(3)

# Under a fixed rate, an example displaces those whose parents lie within about this many deviations of its own.
DISPLACING = 0.15
# Point masses count as so far from all else that they are merged only with themselves.
APART = 1e6
# A grid has so many even pieces, within so many deviations of the mean.
EVEN_PIECES, EVEN_REACH = 32, 4.0
MOST_CUTS = EVEN_PIECES + 2 * len(frames.TAIL_CUTS) + components.COMPONENTS + 5
GRID_SIZE = grids.FIELDS + MOST_CUTS
FRAME_SIZE = frames.SIZE + GRID_SIZE


@inlined
def state_size(dimensions: int, outcomes: int) -> int:
    return RANGES + RANGE * dimensions + outcomes * components.sketch_size(dimensions)


@inlined
def row_at(code: Ints, mixture: int, row: int) -> int:
    return code[mixture + ROWS] + row * code[mixture + ROW_SIZE]


@inlined
def sketch_at(code: Ints, mixture: int, start: int, outcome: int) -> int:
    return start + state_size(code[mixture + DIMENSIONS], outcome)


@inlined
def smoothed_at(code: Ints, mixture: int, start: int, outcome: int) -> int:
    return start + code[mixture + SMOOTHED] + outcome * components.sketch_size(code[mixture + DIMENSIONS])


@inlined
def grid_at(code: Ints, mixture: int, start: int, dimension: int) -> int:
    return start + code[mixture + GRIDS] + dimension * GRID_SIZE


@inlined
def frame_at(code: Ints, mixture: int, dimension: int) -> int:
    return code[mixture + FRAMES] + dimension * FRAME_SIZE


@inlined
def extremes(reals: Reals, start: int, dimension: int) -> tuple[float, float]:
    span = start + RANGES + RANGE * dimension
    return reals[span + LEAST], reals[span + MOST]


@inlined
def work_size(dimensions: int) -> int:
    return warps.SIZE + (components.COMPONENTS + 1) * dimensions + component_size(dimensions)


@inlined
def warp_at(code: Ints, mixture: int, start: int, dimension: int) -> int:
    return start + code[mixture + WARPS] + dimension * warps.SIZE


@kernel
def deviation_near(code: Ints, reals: Reals, mixture: int, start: int, i: int, x: float) -> float:
    """That of a row's examples along one dimension. Among most of them, it leaves out the outliers."""
    warp, pooled = warp_at(code, mixture, start, i), start + code[mixture + POOLED]
    (first, last), grid = extremes(reals, start, i), grid_at(code, mixture, start, i)
    if first == last:
        return reals[frame_at(code, mixture, i) + frames.SCALE]
    deviation = np.sqrt(reals[matrix_at(pooled, code[mixture + DIMENSIONS], i, i)]) * warps.stretch(reals, warp, x)
    return max(min(deviation, reals[warp + warps.DEVIATION]), grids.SLIVER * grids.grain(reals, grid, x))


@inlined
def point_mass_of(code: Ints, reals: Reals, mixture: int, component: int) -> int:
    """The slot of the point mass at which all of a component's examples lie, or -1."""
    dimensions, watched = code[mixture + DIMENSIONS], code[mixture + TIES]
    last, points = dimensions - 1, reals[watched + ties.PROMOTED]
    if points == 0.0 or reals[matrix_at(component, dimensions, last, last)] != 0.0:
        return -1
    slot = ties.slot_of(reals, watched, reals[component + MEAN + last])
    return slot if slot < points else -1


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
def fade(code: Ints, ints: Ints, reals: Reals, mixture: int, row: int, step: float, counted: float) -> None:
    """Make room for examples of weight `step`.

    Without a fixed rate that is `counted`. What a rate adds is forgotten only near the examples' parents.
    """
    start, dimensions = row_at(code, mixture, row), code[mixture + DIMENSIONS]
    weighing, learned = start + code[mixture + WEIGHING], reals[start + code[mixture + POOLED] + WEIGHT]
    even = min(step, counted) if code[mixture + PARENTS] > 0 else step
    if step > 0.0 and log_for_undo(ints, start, code[mixture + ROW_SIZE]):
        reals[weighing + ADDED] = 1.0 - learned * (1.0 - even / step)
        reals[weighing + TAKEN] = (1.0 - even / step) / (1.0 - even) if even < step and learned > 0.0 else 0.0
        reals[start + CONCENTRATION] = reals[start + CONCENTRATION] * (1.0 - even) ** 2 + even**2
        for outcome in range(code[mixture + OUTCOMES]):
            sketch = sketch_at(code, mixture, start, outcome)
            for index in range(int(reals[sketch + USED])):
                reals[component_at(sketch, dimensions, index) + WEIGHT] *= 1.0 - even


@kernel
def _displace(code: Ints, reals: Reals, mixture: int, start: int, point: int, share: float) -> float:
    """Take a share of their weight from the components near some parents, and give the sum."""
    dimensions, reaches, taken = code[mixture + DIMENSIONS], code[mixture + WORK], 0.0
    for i in range(code[mixture + PARENTS]):
        reals[reaches + i] = DISPLACING * deviation_near(code, reals, mixture, start, i, reals[point + i])
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = sketch_at(code, mixture, start, outcome)
        for index in range(int(reals[sketch + USED])):
            component, distance = component_at(sketch, dimensions, index), 0.0
            for i in range(code[mixture + PARENTS]):
                variance = reals[matrix_at(component, dimensions, i, i)] + reals[reaches + i] ** 2
                distance += (reals[point + i] - reals[component + MEAN + i]) ** 2 / variance
            lost = reals[component + WEIGHT] * min(share, 1.0) * np.exp(-0.5 * distance)
            reals[component + WEIGHT], taken = reals[component + WEIGHT] - lost, taken + lost
    return taken


@inlined
def _compress(code: Ints, ints: Ints, reals: Reals, mixture: int, sketch: int) -> None:
    dimensions, warp = code[mixture + DIMENSIONS], code[mixture + WORK]
    places = warp + warps.SIZE
    for i in range(dimensions):
        warps.fit(reals, warp, dimensions, i, sketch, 1)
        for index in range(components.COMPONENTS + 1):
            x = reals[component_at(sketch, dimensions, index) + MEAN + i]
            reals[places + index * dimensions + i] = warps.warped(reals, warp, x)
    for index in range(components.COMPONENTS + 1):
        slot = point_mass_of(code, reals, mixture, component_at(sketch, dimensions, index))
        reals[places + (index + 1) * dimensions - 1] += APART * (slot + 1)
    components.merge_cheapest(ints, reals, dimensions, sketch, places)


@kernel
def absorb(code: Ints, ints: Ints, reals: Reals, mixture: int, row: int, number: float, weight: float) -> None:
    start, dimensions = row_at(code, mixture, row), code[mixture + DIMENSIONS]
    example, used = ints[code[mixture + EXAMPLES] + memory.START] + int(number), 0.0
    for outcome in range(code[mixture + OUTCOMES]):
        used += reals[sketch_at(code, mixture, start, outcome) + USED]
    weighing = start + code[mixture + WEIGHING]
    share, weight = weight * reals[weighing + TAKEN], weight * reals[weighing + ADDED]
    weight += _displace(code, reals, mixture, start, example + POINT, share) if share > 0.0 else 0.0
    for i in range(dimensions):
        x, span = reals[example + POINT + i], start + RANGES + RANGE * i
        reals[span + LEAST] = min(reals[span + LEAST], x) if used > 0.0 else x
        reals[span + MOST] = max(reals[span + MOST], x) if used > 0.0 else x
    sketch = sketch_at(code, mixture, start, ints[example + OUTCOME])
    components.add(ints, reals, dimensions, sketch, example + POINT, weight)
    if reals[sketch + USED] > components.COMPONENTS:
        _compress(code, ints, reals, mixture, sketch)
