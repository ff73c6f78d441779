"""Working out what a row of a learned mixture is read from: its components with their kernels, and its grids."""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Index, Table
from sigma.vm.continuous import components, frames, grids, warps
from sigma.vm.continuous.components import MEAN, USED, WEIGHT, component_at, component_size, matrix_at
from sigma.vm.continuous.joint_densities import (
    CELLS,
    CONCENTRATION,
    DIMENSIONS,
    EVEN_PIECES,
    EVEN_REACH,
    GRID_SIZE,
    IS_WEIGHED,
    LEVELS,
    MOST_CUTS,
    OUTCOMES,
    PARENTS,
    POOLED,
    ROW_COUNT,
    ROW_SIZE,
    WEIGHING,
    WORK,
    deviation_near,
    extremes,
    frame_at,
    grid_at,
    point_mass_of,
    row_at,
    sketch_at,
    smoothed_at,
    warp_at,
)
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage.memory import copy, fill, log_for_undo, total

# The kernel's deviation at one example, in those of all the examples. It is half of Scott's rule, since components
# have a spread of their own.
BANDWIDTH = 0.5
# No kernel is narrower than this share of a dimension's deviation, so that a grid cannot miss it.
NARROWEST = 0.01
# Where examples crowd along a parent, a kernel is narrowed in so many steps. It then covers this share of those that it
# would at the peak of a normal, or a few if that is more.
NARROWING_STEPS, COVERED, FEW_EXAMPLES = 5, 0.8, 4.0


@inlined
def _begin_grid(ints: Ints, reals: Reals, grid: int) -> None:
    ints[grid + grids.CUTS] = 0
    for bound in (grids.LOW, grids.HIGH):
        grids.cut(ints, reals, grid, reals[grid + bound], 0)


@fallible
@kernel
def fit_frames(code: Ints, ints: Ints, reals: Reals, mixture: Table) -> bool:
    """Tell whether any has moved."""
    moved = False
    for i in range(code[mixture + DIMENSIONS]):
        frame, low, high, least = frame_at(code, mixture, i), np.inf, -np.inf, np.inf
        for row in range(code[mixture + ROW_COUNT]):
            start = row_at(code, mixture, row)
            if reals[start + CONCENTRATION] > 0.0:
                first, last = extremes(reals, start, i)
                low, high, least = (
                    min(low, first),
                    max(high, last),
                    min(least, last - first if first < last else np.inf),
                )
        grid = frame + frames.SIZE
        if frames.fit(ints, reals, frame, grid, low, high, least, 0.0) and log_for_undo(ints, grid, GRID_SIZE):
            _begin_grid(ints, reals, grid)
            frames.cut_beyond(ints, reals, frame, grid)
            moved = True
    return moved


@inlined
def _cut_grid(code: Ints, ints: Ints, reals: Reals, mixture: int, start: int, i: int) -> None:
    """Cut evenly where most examples lie, at each component elsewhere, and along the tails."""
    grid, pooled, dimensions = (
        grid_at(code, mixture, start, i),
        start + code[mixture + POOLED],
        code[mixture + DIMENSIONS],
    )
    mean, deviation = reals[pooled + MEAN + i], np.sqrt(reals[matrix_at(pooled, dimensions, i, i)])
    (first, last), warp = extremes(reals, start, i), warp_at(code, mixture, start, i)
    low = max(warps.warped(reals, warp, first), mean - EVEN_REACH * deviation)
    high = min(warps.warped(reals, warp, last), mean + EVEN_REACH * deviation)
    for piece in range(EVEN_PIECES + 1):
        grids.cut(ints, reals, grid, warps.unwarped(reals, warp, low + (high - low) * piece / EVEN_PIECES), 0)
    frames.cut_within(ints, reals, frame_at(code, mixture, i), grid, first, last, np.inf)
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = sketch_at(code, mixture, start, outcome)
        for index in range(int(reals[sketch + USED])):
            x = reals[component_at(sketch, dimensions, index) + MEAN + i]
            if (
                abs(warps.warped(reals, warp, x) - mean) > EVEN_REACH * deviation
                and ints[grid + grids.CUTS] < MOST_CUTS
            ):
                grids.cut(ints, reals, grid, x, 0)


@inlined
def _pool(code: Ints, ints: Ints, reals: Reals, mixture: int, start: int) -> int:
    pooled, dimensions, work = start + code[mixture + POOLED], code[mixture + DIMENSIONS], code[mixture + WORK]
    fill(reals, pooled, component_size(dimensions), 0.0)
    for i in range(dimensions):
        warps.fit(
            reals,
            warp_at(code, mixture, start, i),
            dimensions,
            i,
            sketch_at(code, mixture, start, 0),
            code[mixture + OUTCOMES],
        )
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = sketch_at(code, mixture, start, outcome)
        for index in range(int(reals[sketch + USED])):
            copy(ints, work, component_at(sketch, dimensions, index), component_size(dimensions))
            for i in range(dimensions):
                warp, x = warp_at(code, mixture, start, i), reals[work + MEAN + i]
                reals[work + MEAN + i], shrinking = warps.warped(reals, warp, x), 1.0 / warps.stretch(reals, warp, x)
                for j in range(dimensions):
                    reals[matrix_at(work, dimensions, i, j)] *= shrinking
                    reals[matrix_at(work, dimensions, j, i)] *= shrinking
            components.merge(reals, dimensions, pooled, work)
    return pooled


@inlined
def _shape_kernel(
    code: Ints, reals: Reals, mixture: int, start: int, component: int, along: float, across: float
) -> None:
    """Give a component the covariance of its kernel: a share of the examples' `along` their trend, and one `across`."""
    pooled, dimensions, deviations = start + code[mixture + POOLED], code[mixture + DIMENSIONS], code[mixture + WORK]
    for i in range(dimensions):
        reals[deviations + i] = deviation_near(code, reals, mixture, start, i, reals[component + MEAN + i])
        reals[matrix_at(component, dimensions, i, i)] = (along + across) * reals[deviations + i] ** 2
        for j in range(i):
            variances = reals[matrix_at(pooled, dimensions, i, i)] * reals[matrix_at(pooled, dimensions, j, j)]
            correlation = reals[matrix_at(pooled, dimensions, i, j)] / np.sqrt(max(variances, 1e-300))
            reals[matrix_at(component, dimensions, i, j)] = reals[matrix_at(component, dimensions, j, i)] = (
                along * correlation * reals[deviations + i] * reals[deviations + j]
            )


@kernel
def _narrowing(
    code: Ints, reals: Reals, mixture: int, sketch: int, i: int, x: float, variance: float, most: float
) -> float:
    """The share of its variance at which a kernel at x covers a weight of about `most`. Ties do not count."""
    share, dimensions = 1.0, code[mixture + DIMENSIONS]
    for _ in range(NARROWING_STEPS):
        covered, reach = 0.0, 3.0 * share * variance
        for index in range(int(reals[sketch + USED])):
            other = component_at(sketch, dimensions, index)
            square = (reals[other + MEAN + i] - x) ** 2 + reals[matrix_at(other, dimensions, i, i)]
            if square > 0.0 and (i < dimensions - 1 or point_mass_of(code, reals, mixture, other) < 0):
                covered += reals[other + WEIGHT] * (reach / (reach + square)) ** 2
        if covered <= most:
            break
        share *= (most / covered) ** 2
    return share


@inlined
def _narrow(reals: Reals, dimensions: int, component: int, i: int, share: float) -> None:
    """Keep a share of the variance along one dimension. The others keep their slopes on it, and their residuals."""
    taken = (1.0 - share) / reals[matrix_at(component, dimensions, i, i)]
    for j in range(dimensions):
        for k in range(dimensions):
            if i not in (j, k):
                both = (
                    reals[matrix_at(component, dimensions, i, j)]
                    * taken
                    * reals[matrix_at(component, dimensions, i, k)]
                )
                reals[matrix_at(component, dimensions, j, k)] -= both
    for j in range(dimensions):
        reals[matrix_at(component, dimensions, i, j)] *= share
        reals[matrix_at(component, dimensions, j, i)] = reals[matrix_at(component, dimensions, i, j)]


@inlined
def _widen(code: Ints, reals: Reals, mixture: int, kept: int, own: int, component: int, most: float) -> None:
    """Narrow the kernel that a component holds along each parent, and add the covariance that it has of its `own`."""
    dimensions = code[mixture + DIMENSIONS]
    for i in range(code[mixture + PARENTS]):
        x, variance = reals[own + MEAN + i], reals[matrix_at(component, dimensions, i, i)]
        _narrow(reals, dimensions, component, i, _narrowing(code, reals, mixture, kept, i, x, variance, most))
    for cell in range(matrix_at(0, dimensions, 0, 0), component_size(dimensions)):
        reals[component + cell] += reals[own + cell]


@fallible
@kernel
def smooth(code: Ints, ints: Ints, reals: Reals, mixture: Table, row: Index) -> None:
    """Work out all that a row is read from."""
    start, dimensions = row_at(code, mixture, row), code[mixture + DIMENSIONS]
    pooled = _pool(code, ints, reals, mixture, start)
    examples = max(reals[pooled + WEIGHT] ** 2 / max(reals[start + CONCENTRATION], 1e-300), 1.0)
    along, across = (BANDWIDTH * examples ** (-1.0 / (dimensions + 4))) ** 2, max(1.0 / examples, NARROWEST) ** 2
    for outcome in range(code[mixture + OUTCOMES]):
        kept, sketch = sketch_at(code, mixture, start, outcome), smoothed_at(code, mixture, start, outcome)
        copy(ints, sketch, kept, component_at(0, dimensions, int(reals[kept + USED])))
        weight = 0.0
        for index in range(int(reals[kept + USED])):
            weight += reals[component_at(kept, dimensions, index) + WEIGHT]
        most = max(COVERED * np.sqrt(along) * weight, FEW_EXAMPLES * reals[pooled + WEIGHT] / examples)
        for index in range(int(reals[sketch + USED])):
            component = component_at(sketch, dimensions, index)
            _shape_kernel(code, reals, mixture, start, component, along, across)
            _widen(code, reals, mixture, kept, component_at(kept, dimensions, index), component, most)
            components.factorise(reals, dimensions, component)
            reals[component + WEIGHT] = np.log(max(reals[component + WEIGHT], 1e-300))
            for i in range(code[mixture + PARENTS]):
                reals[component + WEIGHT] -= np.log(reals[matrix_at(component, dimensions, i, i)])
    weighing, outcomes = start + code[mixture + WEIGHING], code[mixture + OUTCOMES]
    reals[weighing + LEVELS] = total(reals, code[mixture + CELLS] + row * outcomes, outcomes)
    reals[weighing + IS_WEIGHED] = 0.0
    for i in range(dimensions):
        _begin_grid(ints, reals, grid_at(code, mixture, start, i))
        if reals[pooled + WEIGHT] > 0.0:
            _cut_grid(code, ints, reals, mixture, start, i)


@inlined
def _leans_on_frames(code: Ints, reals: Reals, mixture: int, start: int) -> bool:
    """Whether a row has examples, which are all one value along some dimension."""
    alike = False
    for i in range(code[mixture + DIMENSIONS]):
        first, last = extremes(reals, start, i)
        alike = alike or first == last
    return alike and reals[start + CONCENTRATION] > 0.0


@kernel
def redraw(code: Ints, ints: Ints, reals: Reals, mixture: int, row: int) -> None:
    """Smooth a row that has learned, and if it has moved a frame, the others that take their scale from that."""
    for other in range(code[mixture + ROW_COUNT] if fit_frames(code, ints, reals, mixture) else 0):
        start = row_at(code, mixture, other)
        if _leans_on_frames(code, reals, mixture, start) and log_for_undo(ints, start, code[mixture + ROW_SIZE]):
            smooth(code, ints, reals, mixture, other)
    smooth(code, ints, reals, mixture, row)
    for i in range(code[mixture + DIMENSIONS]):
        frame, concentration = frame_at(code, mixture, i), reals[row_at(code, mixture, row) + CONCENTRATION]
        frames.check_resolution(ints, reals, frame, frame + frames.SIZE, concentration)
