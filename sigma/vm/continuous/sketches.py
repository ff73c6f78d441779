"""What a row of a learned density remembers of its examples: a bounded number of weighted centroids.

When there is one too many, the two neighbours that add least squared deviation are merged (Ward, 1963).
"""

from __future__ import annotations

import numpy as np

from sigma.vm.continuous import grids
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import log_for_undo

# The centroids of a row, and the values that `sigma.vm.continuous.ties` watches.
CENTROIDS, SLOTS = 32, 16

# A sketch, all in floats. CONCENTRATION is the sum of the squared shares of the examples.
USED, INITIAL_SHARE, CONCENTRATION, MEANS = range(4)
WEIGHTS, VARIANCES, TAIL_SHARE = (MEANS + k * (CENTROIDS + 1) for k in (1, 2, 3))
# For each slot of the ties, the weight that the row has at a value, and that value.
TIED_WEIGHTS, TIED_VALUES, SIZE = (TAIL_SHARE + 1 + k * SLOTS for k in range(3))
# What a point mass leaves among the centroids, so that the tails still span it.
TRACE = 1e-9

# The share of the start, or of the tails, never falls below this, so that no possible value becomes impossible.
LEAST_SHARE = 1e-9
# Costs within this share of each other are equal, so that the units of rounded data do not decide between them.
TIE = 1e-4
TINY = 1e-300


@inlined
def extremes(reals: Reals, sketch: int) -> tuple[float, float]:
    last = int(reals[sketch + USED]) - 1
    return reals[sketch + MEANS], reals[sketch + MEANS + last]


@kernel
def fade(ints: Ints, reals: Reals, sketch: int, step: float, forgetting: bool) -> None:
    """Make room for examples of weight `step`. If the start is to be forgotten, its share goes to the tails."""
    if log_for_undo(ints, sketch, SIZE):
        rest = max((reals[sketch + INITIAL_SHARE] + reals[sketch + TAIL_SHARE]) * (1.0 - step), LEAST_SHARE)
        reals[sketch + INITIAL_SHARE], reals[sketch + TAIL_SHARE] = (0.0, rest) if forgetting else (rest, 0.0)
        reals[sketch + CONCENTRATION] = reals[sketch + CONCENTRATION] * (1.0 - step) ** 2 + step**2
        for i in range(int(reals[sketch + USED])):
            reals[sketch + WEIGHTS + i] *= 1.0 - step
        for slot in range(SLOTS):
            reals[sketch + TIED_WEIGHTS + slot] *= 1.0 - step


@inlined
def tied_weight(reals: Reals, sketch: int, slot: int, x: float) -> float:
    """What a row holds for a slot is stale if the slot has since been given to another value."""
    return reals[sketch + TIED_WEIGHTS + slot] if reals[sketch + TIED_VALUES + slot] == x else 0.0


@inlined
def add_tied(reals: Reals, sketch: int, slot: int, x: float, weight: float) -> None:
    reals[sketch + TIED_WEIGHTS + slot] = tied_weight(reals, sketch, slot, x) + weight
    reals[sketch + TIED_VALUES + slot] = x


@kernel
def withdraw(reals: Reals, sketch: int, slot: int, first: int, x: float) -> None:
    """Take the examples at a new point mass out of the nearest centroid. Its slot changes places with `first`."""
    nearest, weight = 0, tied_weight(reals, sketch, slot, x)
    for i in range(int(reals[sketch + USED])):
        nearest = i if abs(reals[sketch + MEANS + i] - x) < abs(reals[sketch + MEANS + nearest] - x) else nearest
    own = reals[sketch + WEIGHTS + nearest]
    weight = (
        own if reals[sketch + MEANS + nearest] == x and reals[sketch + VARIANCES + nearest] == 0.0 else min(weight, own)
    )
    reals[sketch + WEIGHTS + nearest] = max(own - weight, TRACE * own)
    for field in (TIED_WEIGHTS, TIED_VALUES):
        reals[sketch + field + slot] = reals[sketch + field + first]
    reals[sketch + TIED_WEIGHTS + first], reals[sketch + TIED_VALUES + first] = weight, x


@inlined
def _move(reals: Reals, sketch: int, target: int, source: int) -> None:
    for field in (MEANS, WEIGHTS, VARIANCES):
        reals[sketch + field + target] = reals[sketch + field + source]


@inlined
def _merge_cheapest(reals: Reals, sketch: int) -> None:
    means, weights, variances = sketch + MEANS, sketch + WEIGHTS, sketch + VARIANCES
    at, least = 0, np.inf
    for i in range(CENTROIDS):
        after = i + 1
        left, right = reals[weights + i], reals[weights + after]
        cost = left * right / (left + right + TINY) * (reals[means + after] - reals[means + i]) ** 2
        if cost < least * (1.0 - TIE):
            at, least = i, cost
    after = at + 1
    left, right = reals[weights + at], reals[weights + after]
    both = left + right + TINY
    reals[means + at] += (reals[means + after] - reals[means + at]) * right / both
    reals[variances + at] = (left * reals[variances + at] + right * reals[variances + after] + least) / both
    reals[weights + at] = left + right
    for i in range(after, CENTROIDS):
        _move(reals, sketch, i, i + 1)


@kernel
def add(reals: Reals, sketch: int, x: float, weight: float) -> None:
    means, weights, variances, used = sketch + MEANS, sketch + WEIGHTS, sketch + VARIANCES, int(reals[sketch + USED])
    at = grids.search(reals, means, used, x)
    before = at - 1
    if at > 0 and reals[means + before] == x:
        reals[variances + before] *= reals[weights + before] / (reals[weights + before] + weight)
        reals[weights + before] += weight
        return
    for i in range(used, at, -1):
        _move(reals, sketch, i, i - 1)
    reals[means + at], reals[weights + at], reals[variances + at] = x, weight, 0.0
    if used < CENTROIDS:
        reals[sketch + USED] = used + 1
    else:
        _merge_cheapest(reals, sketch)
