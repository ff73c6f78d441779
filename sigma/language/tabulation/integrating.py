"""The total of each row of a function's entries, by adaptive Clenshaw-Curtis quadrature (1960).

Each row has cuts of its own, which start around the peaks that it has there. So the work does not depend on how wide
the child's type is, as it would on one grid for all rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sigma.language.checking.expressions import evaluate
from sigma.language.model import Expression, names_in
from sigma.language.tabulation import peaks
from sigma.language.tabulation.sampling import Entries, Values, grain_of
from sigma.piecewise.domains import Reals

# For each axis that is bound, its place in each row: a number on a real axis, and an index on any other.
Rows = Mapping[int, Values]
# Takes the numbers of some rows, and a place on the child's axis for each.
Integrand = Callable[[NDArray[np.intp], Values], Values]

# The share of a row's total by which the two rules may differ on one piece.
TOLERANCE = 1e-5
# Rows that need more pieces than this each, on average, have no total.
MOST_PIECES = 512
# A rung of the ladder around a root is needless where the value is within this share of that at the root.
LEVEL = 0.1
_EVEN_PIECES, _RUNGS, _CELLS_AT_ONCE = 4, 4.0 ** -np.arange(1, 26), 2**20

# The ends are moved in a little, so that they belong to the piece's own entry and 0/0 takes its limit.
_NODES = ((1 - np.cos(np.linspace(0, np.pi, 9))) / 2).clip(1e-9, 1 - 1e-9)
_SKEW = 24 * np.sqrt(2)
_FINE = np.array([5, 80 - _SKEW, 88, 80 + _SKEW, 124, 80 + _SKEW, 88, 80 - _SKEW, 5]) / 630
_COARSE = np.array([1, 0, 8, 0, 12, 0, 8, 0, 1]) / 30


def totals(entries: Entries, children: Sequence[int], rows: Rows) -> Values:
    if not children:
        return entries.at(rows)
    (axis, *others), count = children, len(next(iter(rows.values())))
    domain = entries.domains[axis]
    step = max(_CELLS_AT_ONCE // (MOST_PIECES if isinstance(domain, Reals) else domain.size), 1)
    if count > step:
        parts = ({a: places[start : start + step] for a, places in rows.items()} for start in range(0, count, step))
        return np.concatenate([totals(entries, children, part) for part in parts])

    def integrand(numbers: NDArray[np.intp], places: Values) -> Values:
        numbers, places = np.broadcast_arrays(numbers[:, None], places)
        inner = {a: own[numbers.ravel()] for a, own in rows.items()} | {axis: places.ravel()}
        return totals(entries, others, inner).reshape(places.shape)

    if not isinstance(domain, Reals):
        return integrand(np.arange(count), np.arange(float(domain.size))).sum(axis=1)
    return _integrals(integrand, _first_cuts(entries, axis, rows, integrand), domain)


def _first_cuts(entries: Entries, axis: int, rows: Rows, integrand: Integrand) -> Values:
    """For each row, the ends of the entries, and places that come ever closer to each root."""
    bounds, known = entries.bounds()[axis], entries.named(rows)
    low, high, numbers = bounds[0], bounds[-1], np.arange(len(next(iter(rows.values()))))
    shared = np.union1d(bounds, np.linspace(low, high, _EVEN_PIECES + 1))
    cuts, owners = [np.broadcast_to(shared, (len(numbers), len(shared)))], dict[Expression, NDArray[np.bool_]]()
    for value, regions in entries.entries:
        for root in peaks.moving_roots(value, entries.variables[axis]):
            owners[root] = owners.get(root, False) | entries.covers(regions, rows)
    for root, own in ((root, own) for root, own in owners.items() if known.keys() >= set(names_in("any", root))):
        centre = np.nan_to_num(np.broadcast_to(evaluate(root, known), numbers.shape))[own].clip(low, high)[:, None]
        rungs = (centre + np.append(0, np.outer([-1, 1], _RUNGS)) * (high - low)).clip(low, high)
        heights = integrand(numbers[own], rungs)
        cuts.append(np.full((len(numbers), rungs.shape[1]), low))
        cuts[-1][own] = np.where(abs(heights - heights[:, :1]) < LEVEL * abs(heights[:, :1]), centre, rungs)
    return np.sort(np.hstack(cuts))


def _integrals(integrand: Integrand, cuts: Values, domain: Reals) -> Values:
    """Halve the pieces on which two rules disagree, until there are none."""
    count, (numbers, piece) = len(cuts), np.nonzero(np.diff(cuts))
    lows, highs, settled, pieces = cuts[numbers, piece], cuts[numbers, piece + 1], np.zeros(count), 0
    while len(numbers):
        if (pieces := pieces + len(numbers)) > MOST_PIECES * count:
            return np.full(count, np.nan)
        widths = highs - lows
        heights = integrand(numbers, lows[:, None] + widths[:, None] * _NODES)
        masses, errors = heights @ _FINE * widths, abs(heights @ (_FINE - _COARSE)) * widths
        rough = errors > TOLERANCE * abs(settled + np.bincount(numbers, masses, count))[numbers]
        rough &= widths > grain_of(highs, domain.low, domain.high)
        settled += np.bincount(numbers[~rough], masses[~rough], count)
        middles = (lows + widths / 2)[rough]
        lows, highs = np.append(lows[rough], middles), np.append(middles, highs[rough])
        numbers = np.tile(numbers[rough], 2)
    return settled
