"""A sketch of examples in several real dimensions: a bounded number of weighted Gaussian components.

When there is one too many, the pair that adds least squared deviation is merged, keeping its mean and covariance.
Deviations are measured on a scale that the caller gives.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.continuous.sketches import TIE
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import copy, fill

COMPONENTS = 32

# A sketch is a count and then its components. A component is a weight, a mean, and then a covariance matrix.
USED, FIRST = range(2)
WEIGHT, MEAN = range(2)


@inlined
def component_size(dimensions: int) -> int:
    return MEAN + dimensions + dimensions * dimensions


@inlined
def sketch_size(dimensions: int) -> int:
    return FIRST + (COMPONENTS + 1) * component_size(dimensions)


@inlined
def component_at(sketch: int, dimensions: int, index: int) -> int:
    return sketch + FIRST + index * component_size(dimensions)


@inlined
def matrix_at(component: int, dimensions: int, i: int, j: int) -> int:
    return component + MEAN + dimensions + i * dimensions + j


@kernel
def merge(reals: Reals, dimensions: int, into: int, other: int) -> None:
    weight = reals[into + WEIGHT] + reals[other + WEIGHT]
    if not weight > 0.0:
        return
    kept, taken = reals[into + WEIGHT] / weight, reals[other + WEIGHT] / weight
    for i in range(dimensions):
        for j in range(dimensions):
            gaps = (reals[other + MEAN + i] - reals[into + MEAN + i]) * (
                reals[other + MEAN + j] - reals[into + MEAN + j]
            )
            own, added = matrix_at(into, dimensions, i, j), matrix_at(other, dimensions, i, j)
            reals[own] = kept * reals[own] + taken * reals[added] + kept * taken * gaps
    for i in range(dimensions):
        reals[into + MEAN + i] += taken * (reals[other + MEAN + i] - reals[into + MEAN + i])
    reals[into + WEIGHT] = weight


@kernel
def merge_cheapest(ints: Ints, reals: Reals, dimensions: int, sketch: int, places: int) -> None:
    """`places` has each component's mean, on the scale by which they are compared."""
    last = component_at(sketch, dimensions, COMPONENTS)
    into, other, least, size = sketch + FIRST, last, np.inf, component_size(dimensions)
    for first in range(COMPONENTS):
        for second in range(first + 1, COMPONENTS + 1):
            a, b, distance = sketch + FIRST + first * size, sketch + FIRST + second * size, 0.0
            for i in range(dimensions):
                distance += (reals[places + first * dimensions + i] - reals[places + second * dimensions + i]) ** 2
            cost, weight = distance * reals[a + WEIGHT] * reals[b + WEIGHT], reals[a + WEIGHT] + reals[b + WEIGHT]
            if cost < least * weight * (1.0 - TIE) or cost == 0.0:
                into, other, least = a, b, cost / weight if cost > 0.0 else 0.0
    merge(reals, dimensions, into, other)
    if other != last:
        copy(ints, other, last, size)
    reals[sketch + USED] = COMPONENTS


@kernel
def add(ints: Ints, reals: Reals, dimensions: int, sketch: int, point: int, weight: float) -> None:
    new = component_at(sketch, dimensions, int(reals[sketch + USED]))
    fill(reals, new, component_size(dimensions), 0.0)
    copy(ints, new + MEAN, point, dimensions)
    reals[new + WEIGHT] = weight
    reals[sketch + USED] += 1.0


@kernel
def factorise(reals: Reals, dimensions: int, component: int) -> None:
    """Replace the lower triangle of a covariance by its Cholesky factor."""
    for i in range(dimensions):
        variance = reals[matrix_at(component, dimensions, i, i)]
        for j in range(i + 1):
            rest = reals[matrix_at(component, dimensions, i, j)]
            for k in range(j):
                rest -= reals[matrix_at(component, dimensions, i, k)] * reals[matrix_at(component, dimensions, j, k)]
            entry = (
                rest / reals[matrix_at(component, dimensions, j, j)] if j < i else np.sqrt(max(rest, 1e-12 * variance))
            )
            reals[matrix_at(component, dimensions, i, j)] = entry
