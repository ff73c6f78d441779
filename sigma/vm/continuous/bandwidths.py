"""How far each centroid of a sketch is smoothed.

It is Silverman's rule of thumb (Density Estimation, 1986), with the spread read from narrow windows and the rule
applied to one mode at a time.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.continuous.sketches import CONCENTRATION, INITIAL_SHARE, MEANS, TAIL_SHARE, TINY, USED, VARIANCES, WEIGHTS
from sigma.vm.numba_support.jit import Reals, inlined, kernel
from sigma.vm.storage.memory import total

# The share of a row that a window holds, besides what makes up for a small sample.
WINDOW = 0.1
# A triangle's deviation at one example, in spreads. On a normal sample this comes close to Silverman's 1.06 deviations.
BANDWIDTH = 0.38
# How far a width follows its own spread, not the row's. Abramson's 1/2 is noisier on small samples.
ADAPTIVITY = 0.3


@inlined
def _quantile(reals: Reals, means: int, ranks: int, used: int, rank: float, at: int) -> tuple[float, int]:
    """The place that has this much mass below it, and the centroid before it, which is sought from `at` on."""
    after = at + 1
    while after < used - 1 and reals[ranks + after] < rank:
        at, after = after, after + 1
    along = min((rank - reals[ranks + at]) / (reals[ranks + after] - reals[ranks + at] + TINY), 1.0)
    return reals[means + at] + along * (reals[means + after] - reals[means + at]), at


@kernel
def _find_spreads(reals: Reals, sketch: int, share: float, spreads: int, ranks: int) -> None:
    """Each centroid's spread: width over share, for the narrowest window that starts, ends or is centred there."""
    means, used, mass = sketch + MEANS, int(reals[sketch + USED]), 0.0
    for i in range(used):
        reals[ranks + i], reals[spreads + i] = mass + reals[sketch + WEIGHTS + i] / 2.0, np.inf
        mass += reals[sketch + WEIGHTS + i]
    last = used - 1
    window = min(share * mass, reals[ranks + last] - reals[ranks])
    for lead in (0.0, window / 2.0, window):
        below = above = 0
        for i in range(used):
            start = max(min(reals[ranks + i] - lead, reals[ranks + last] - window), reals[ranks])
            low, below = _quantile(reals, means, ranks, used, start, below)
            high, above = _quantile(reals, means, ranks, used, start + window, above)
            reals[spreads + i] = min(reals[spreads + i], (high - low) * mass / window)


@inlined
def reach_of(reals: Reals, sketch: int, i: int, deviation: float) -> float:
    """Half the base of a centroid's triangle."""
    return np.sqrt(6.0 * (deviation**2 + reals[sketch + VARIANCES + i]))


@kernel
def _count_modes(reals: Reals, sketch: int, mass: float, deviations: int) -> float:
    """The perplexity of the groups of centroids whose triangles would still touch at half their deviations."""
    used, group, entropy = int(reals[sketch + USED]), 0.0, 0.0
    end = np.inf
    for i in range(used):
        reach = reach_of(reals, sketch, i, reals[deviations + i] / 2.0)
        if reals[sketch + MEANS + i] - reach > end:
            group, entropy = 0.0, entropy - group * np.log(group + TINY)
        group, end = group + reals[sketch + WEIGHTS + i] / mass, reals[sketch + MEANS + i] + reach
    return np.exp(entropy - group * np.log(group + TINY))


@kernel
def find_deviations(reals: Reals, sketch: int, breadth: float, deviations: int, work: int) -> None:
    """How far each centroid is smoothed. One by itself has no spread, so it takes a part of a given breadth."""
    used, mass = int(reals[sketch + USED]), total(reals, sketch + WEIGHTS, int(reals[sketch + USED])) + TINY
    learned = 1.0 - reals[sketch + INITIAL_SHARE] - reals[sketch + TAIL_SHARE]  # with the point masses
    examples = max(mass * learned / (reals[sketch + CONCENTRATION] + TINY), 1.0)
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
