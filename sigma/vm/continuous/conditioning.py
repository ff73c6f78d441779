"""Reading a learned mixture: the density of its children, given its parents.

For a real child this is a mixture of local linear regressions. A parent beyond all examples counts as the last of them.
Under the mixture lies either the written start, which stays wherever there are no examples, or the row's tails.
"""

from __future__ import annotations

import math

import numpy as np

from sigma.vm.addressing import Cell, Index, Number, Out, Real, RealFlag, Table
from sigma.vm.continuous import frames, grids, ties
from sigma.vm.continuous.components import MEAN, USED, WEIGHT, component_at, matrix_at
from sigma.vm.continuous.joint_densities import (
    ASKED,
    BOUNDS,
    CELLS,
    CLOSENESS,
    DIMENSIONS,
    FORGETTING,
    IS_WEIGHED,
    LEVELS,
    OUTCOMES,
    PARENTS,
    POOLED,
    SHARING,
    TIES,
    TOTAL,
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
)
from sigma.vm.continuous.sketches import LEAST_SHARE
from sigma.vm.header import OUTPUT
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import extend

# Where no example has shown a point mass, it has what the start or the tails have over this share of the frame's scale.
UNSEEN_POINT = 1e-4
# The breadth of a level density, in its deviations, times the peak of a standard normal.
LEVEL_BREADTH = math.sqrt(12.0 / (2.0 * math.pi))


@inlined
def _standardise(reals: Reals, dimensions: int, component: int, i: int, x: float, scores: int) -> float:
    """The standard score of x in one dimension, given the `scores` of those before it, which it joins."""
    x -= reals[component + MEAN + i]
    for j in range(i):
        x -= reals[matrix_at(component, dimensions, i, j)] * reals[scores + j]
    reals[scores + i] = score = x / reals[matrix_at(component, dimensions, i, i)]
    return score


@inlined
def _tie_of(code: Ints, reals: Reals, mixture: int, smoothed: int) -> int:
    """As `point_mass_of`, for a component that has been given its kernel."""
    kept = smoothed - smoothed_at(code, mixture, 0, 0) + sketch_at(code, mixture, 0, 0)
    return point_mass_of(code, reals, mixture, kept)


@inlined
def _log_weight(code: Ints, reals: Reals, mixture: int, start: int, component: int, point: int) -> float:
    """A component's weight times its density at the parents, but for a constant factor."""
    level, dimensions, term = reals[component + WEIGHT], code[mixture + DIMENSIONS], 0.0
    for i in range(code[mixture + PARENTS]):
        first, last = extremes(reals, start, i)
        x = min(max(reals[point + i], first), last)
        term = 0.5 * _standardise(reals, dimensions, component, i, x, code[mixture + WORK]) ** 2
        level -= term
    slot = _tie_of(code, reals, mixture, component) if code[mixture + PARENTS] == dimensions else -1
    if slot < 0:
        return level
    # A parent's point mass outweighs any density at its place, and says little about its neighbours.
    i, watched = dimensions - 1, code[mixture + TIES]
    if reals[point + i] != reals[component + MEAN + i]:
        return level + np.log(min(ties.FEWEST_HITS / 2.0 / reals[watched + ties.HITS + slot], 1.0))
    breadth = deviation_near(code, reals, mixture, start, i, reals[point + i])
    return level + term + np.log(reals[matrix_at(component, dimensions, i, i)] / breadth / LEAST_SHARE)


@kernel
def _weigh_parents(code: Ints, reals: Reals, mixture: int, start: int, point: int) -> None:
    """Sum the weights of all a row's components, and find how dense examples are here, against their usual density."""
    dimensions, weighing, pooled = (
        code[mixture + DIMENSIONS],
        start + code[mixture + WEIGHING],
        start + code[mixture + POOLED],
    )
    total, top = 0.0, -np.inf
    for outcome in range(code[mixture + OUTCOMES]):
        sketch = smoothed_at(code, mixture, start, outcome)
        for index in range(int(reals[sketch + USED])):
            level = _log_weight(code, reals, mixture, start, component_at(sketch, dimensions, index), point)
            total, top = (
                (total * np.exp(top - level) + 1.0, level) if level > top else (total + np.exp(level - top), top)
            )
    reals[weighing + TOTAL] = top + np.log(total)
    closeness = reals[weighing + TOTAL] - np.log(reals[pooled + WEIGHT])
    for i in range(code[mixture + PARENTS]):
        first, last = extremes(reals, start, i)
        x = min(max(reals[point + i], first), last)
        deviation = deviation_near(code, reals, mixture, start, i, x)
        closeness += (
            np.log(LEVEL_BREADTH * deviation) - 0.5 * ((reals[point + i] - x) / (frames.TAIL_SCALE * deviation)) ** 2
        )
        reals[weighing + ASKED + i] = reals[point + i]
    reals[weighing + IS_WEIGHED], reals[weighing + CLOSENESS] = (
        1.0,
        np.exp(min(max(closeness, -frames.TAIL_DEPTH), 0.0)),
    )


@inlined
def _bounds(code: Ints, reals: Reals, mixture: int, outcome: int, i: int) -> tuple[float, float]:
    """Those of the piece of a real child that an outcome names."""
    at = code[mixture + BOUNDS] + grids.ENDS * (outcome * code[mixture + DIMENSIONS] + i)
    return reals[at + grids.LEFT], reals[at + grids.RIGHT]


@inlined
def _normal_beyond(score: float) -> float:
    return 0.5 * math.erfc(score / math.sqrt(2.0)) if score < 8.0 else 0.0


@inlined
def _children_given(code: Ints, reals: Reals, mixture: int, outcome: int, component: int, point: int) -> float:
    """The density of the real children in one component, cut off at their bounds."""
    dimensions, density = code[mixture + DIMENSIONS], 1.0
    for i in range(code[mixture + PARENTS], dimensions):
        x, deviation = reals[point + i], reals[matrix_at(component, dimensions, i, i)]
        low, high = _bounds(code, reals, mixture, outcome, i)
        score = _standardise(reals, dimensions, component, i, x, code[mixture + WORK])
        inside = 1.0 - _normal_beyond((x - low) / deviation - score) - _normal_beyond((high - x) / deviation + score)
        density *= np.exp(-0.5 * score**2) / (math.sqrt(2.0 * math.pi) * deviation * max(inside, 1e-9))
    return density


@inlined
def _span(code: Ints, reals: Reals, mixture: int, start: int, outcome: int, i: int) -> tuple[float, float]:
    """That of an outcome's examples. With none, it takes that of its row's, or else of all rows'."""
    sketch, frame, first, last = smoothed_at(code, mixture, start, outcome), frame_at(code, mixture, i), np.inf, -np.inf
    for index in range(int(reals[sketch + USED]) if code[mixture + OUTCOMES] > 1 else 0):
        x = reals[component_at(sketch, code[mixture + DIMENSIONS], index) + MEAN + i]
        first, last = min(first, x), max(last, x)
    if first <= last:
        return first, last
    if reals[start + code[mixture + POOLED] + WEIGHT] > 0.0:
        return extremes(reals, start, i)
    return reals[frame + frames.LOW], reals[frame + frames.HIGH]


@inlined
def _tails(code: Ints, reals: Reals, mixture: int, start: int, outcome: int, point: int) -> float:
    """What the real children follow whatever the parents."""
    density, within, beyond = 1.0, 0.0, 0.0
    for i in range(code[mixture + PARENTS], code[mixture + DIMENSIONS]):
        frame, (low, high) = frame_at(code, mixture, i), _bounds(code, reals, mixture, outcome, i)
        first, last = _span(code, reals, mixture, start, outcome, i)
        scale = frames.scale_within(reals, frame, grid_at(code, mixture, start, i), first, last)
        first, last = min(max(first, low), high), min(max(last, low), high)
        below, above = (
            frames.area_out_to(reals, frame, first, last, scale, low),
            frames.area_out_to(reals, frame, first, last, scale, high),
        )
        inner, outer = frames.depths(reals, frame, first, last, scale, reals[point + i])
        density, within, beyond = density / (last - first + below + above), within + inner, beyond + outer
    return density * frames.height(within, beyond)


@inlined
def _default(code: Ints, reals: Reals, mixture: int, row: int, outcome: int, point: int) -> float:
    """What stands for a start that says only what is possible."""
    start, level = row_at(code, mixture, row), reals[code[mixture + CELLS] + row * code[mixture + OUTCOMES] + outcome]
    shares = code[mixture + SHARING] != 0 and reals[frame_at(code, mixture, 0) + frames.SCALE] > 0.0
    if shares or reals[start + code[mixture + POOLED] + WEIGHT] > 0.0:
        return (
            level
            / reals[start + code[mixture + WEIGHING] + LEVELS]
            * _tails(code, reals, mixture, start, outcome, point)
        )
    return level


@operation
@kernel
def evaluate(
    code: Ints,
    reals: Reals,
    out: Out,
    mixture: Table,
    row: Index,
    outcome: Index,
    point: Cell,
    written: Real,
    mass: RealFlag,
) -> None:
    """`written` is the value of the start, unless that is forgotten. It gives the density, or else the point `mass`."""
    start, forgetting = row_at(code, mixture, row), code[mixture + FORGETTING] != 0
    weighing, learned = start + code[mixture + WEIGHING], reals[start + code[mixture + POOLED] + WEIGHT]
    reals[out] = _default(code, reals, mixture, row, outcome, point) if forgetting else written
    last = code[mixture + DIMENSIONS] - 1
    reals[out] *= UNSEEN_POINT * reals[frame_at(code, mixture, last) + frames.SCALE] if mass else 1.0
    if not learned > 0.0:
        return
    known = reals[weighing + IS_WEIGHED] != 0.0
    for i in range(code[mixture + PARENTS]):
        known = known and reals[weighing + ASKED + i] == reals[point + i]
    if not known:
        _weigh_parents(code, reals, mixture, start, point)
    sketch, value = smoothed_at(code, mixture, start, outcome), 0.0
    for index in range(int(reals[sketch + USED])):
        component = component_at(sketch, last + 1, index)
        tied = last >= code[mixture + PARENTS] and _tie_of(code, reals, mixture, component) >= 0
        if tied == mass and not (mass and reals[component + MEAN + last] != reals[point + last]):
            weight = np.exp(_log_weight(code, reals, mixture, start, component, point) - reals[weighing + TOTAL])
            value += weight if mass else weight * _children_given(code, reals, mixture, outcome, component, point)
    rest, near = max(1.0 - learned, LEAST_SHARE), learned * (1.0 if forgetting else reals[weighing + CLOSENESS])
    reals[out] = (rest * reals[out] + near * value) / (rest + near)


@fallible
@kernel
def tabulate(code: Ints, ints: Ints, reals: Reals, mixture: Table, row: Index, places: Cell, count: Number) -> None:
    """Put out a row for each outcome, at each combination of `count` places on each dimension.

    Each is two values: where the written start is 0, and where it is 1. The cell after the places asks for masses.
    """
    dimensions = code[mixture + DIMENSIONS]
    point, size = code[mixture + WORK] + dimensions, count**dimensions
    out = extend(ints, OUTPUT, 2 * code[mixture + OUTCOMES] * size)
    for cell in range(size if out != 0 else 0):
        for i in range(dimensions):
            reals[point + i] = reals[places + i * count + cell // count ** (dimensions - 1 - i) % count]
        for outcome in range(code[mixture + OUTCOMES]):
            for written in range(2):
                at = out + 2 * (outcome * size + cell) + written
                evaluate(
                    code,
                    reals,
                    at,
                    mixture,
                    row,
                    outcome,
                    point,
                    float(written),
                    reals[places + dimensions * count] != 0.0,
                )
