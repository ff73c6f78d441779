"""A scale that is linear among most examples and logarithmic far from them, so that outliers do not blur the rest.

Its centre and reach are those of a Student's t, fitted by a few steps of EM.
"""

from __future__ import annotations

import math

from sigma.vm.continuous.components import MEAN, USED, WEIGHT, component_at, matrix_at, sketch_size
from sigma.vm.numba_support.jit import Reals, inlined, kernel

# DEVIATION is the plain one of the examples.
CENTRE, REACH, DEVIATION, SIZE = range(4)

STEPS, DEGREES_OF_FREEDOM = 6, 2.0
# The reach, in scales of the t. That is about two deviations of a normal.
LINEAR_SCALES = 2.5
LEAST_VARIANCE = 1e-200


@kernel
def fit(reals: Reals, warp: int, dimensions: int, i: int, sketches: int, count: int) -> None:
    """To one dimension of so many sketches, which lie together."""
    centre, variance = 0.0, math.inf
    for step in range(STEPS + 1):
        mass = mean = squares = 0.0
        for sketch in range(sketches, sketches + count * sketch_size(dimensions), sketch_size(dimensions)):
            for index in range(int(reals[sketch + USED])):
                component = component_at(sketch, dimensions, index)
                x, own = reals[component + MEAN + i], reals[matrix_at(component, dimensions, i, i)]
                centre = x if step == 0 and mass == 0.0 else centre
                square = (x - centre) ** 2 + own
                weight = reals[component + WEIGHT] / (DEGREES_OF_FREEDOM + square / variance)
                mass, mean, squares = mass + weight, mean + weight * (x - centre), squares + weight * square
        if mass > 0.0:
            centre, variance = centre + mean / mass, max(squares / mass - (mean / mass) ** 2, LEAST_VARIANCE)
        if step == 0:
            reals[warp + DEVIATION] = math.sqrt(variance)
    reals[warp + CENTRE], reals[warp + REACH] = centre, LINEAR_SCALES * math.sqrt(variance)


@inlined
def warped(reals: Reals, warp: int, x: float) -> float:
    return math.asinh((x - reals[warp + CENTRE]) / reals[warp + REACH])


@inlined
def unwarped(reals: Reals, warp: int, place: float) -> float:
    return reals[warp + CENTRE] + reals[warp + REACH] * math.sinh(place)


@inlined
def stretch(reals: Reals, warp: int, x: float) -> float:
    """The length, at x, of one unit of the warped scale."""
    return math.sqrt(reals[warp + REACH] ** 2 + (x - reals[warp + CENTRE]) ** 2)
