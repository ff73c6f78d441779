"""What the rows of a curved distribution are divided by, where that varies along a real parent.

The table's own cuts follow its shape once it is normalised, and say nothing of this. So the total has cuts of its own,
and is held as a logarithm.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.typing import NDArray

from sigma.language.checking.expressions import substituted
from sigma.language.model import Number
from sigma.language.tabulation import integrating, peaks
from sigma.language.tabulation.sampling import Cuts, Entries, Values, can_halve, check_size
from sigma.piecewise.domains import Domain, Reals

Counts = NDArray[np.int64]

# The errors that are aimed for, as shares of a total: of a cubic through its samples, and of the lines that hold it.
SAMPLING_TOLERANCE, TOLERANCE = 2e-4, 5e-5
# The cells that may be sampled, of which a real child takes about the second number in each row.
MOST_CELLS, CELLS_OF_REAL = 2**26, 300
MOST_TABLE_CELLS, MOST_PIECES = 2**20, 2**14
# A piece is split into so many at most, before it is sampled again.
MOST_PARTS = 3
# The even pieces that the real parents start from, among them.
FIRST_PIECES = 16

# A piece is sampled at Chebyshev points. Its ends are moved in, so that they lie in its entry and 0/0 takes its limit.
_FRACTIONS = ((1 - np.cos(np.linspace(0, np.pi, 5))) / 2).clip(1e-9, 1 - 1e-9)


class Sampler:
    """Finds totals at the samples of the parents' pieces, with an axis for each parent, and keeps the last ones."""

    def __init__(self, entries: Entries, children: Sequence[int]) -> None:
        self.entries, self.children = entries, children
        self.places = {axis: np.zeros(0) for axis in range(len(entries.domains)) if axis not in children}
        self.totals = np.zeros([0] * len(self.places))

    def __call__(self, cuts: Cuts) -> Values:
        domains, before = self.entries.domains, self.places
        self.places = {axis: _places(domains[axis], cuts.get(axis, before[axis])) for axis in before}
        check_size(math.prod(shape := list(map(len, self.places.values()))))
        totals, is_new = np.zeros(shape), np.ones(shape, bool)
        new, old = zip(
            *(np.intersect1d(self.places[a], before[a], return_indices=True)[1:] for a in before), strict=True
        )
        totals[np.ix_(*new)], is_new[np.ix_(*new)] = self.totals[np.ix_(*old)], False
        rows = {axis: self.places[axis][indices] for axis, indices in zip(before, np.nonzero(is_new), strict=True)}
        totals[is_new], self.totals = integrating.totals(self.entries, self.children, rows), totals
        return totals


def _places(domain: Domain, cuts: Values) -> Values:
    if not isinstance(domain, Reals):
        return np.arange(float(domain.size))
    places = cuts[:-1, None] + np.outer(np.diff(cuts), _FRACTIONS)
    return np.minimum(places, np.nextafter(cuts[1:], -np.inf)[:, None]).ravel()


def log_totals(entries: Entries, children: Sequence[int]) -> tuple[Cuts, Values, float]:
    """The parents' cuts, the logarithms of the totals at the ends of their pieces, and the error that is left."""
    parents = [axis for axis in range(len(entries.domains)) if axis not in children]
    cuts, sample = _first_cuts(entries, children), Sampler(entries, children)
    cost = math.prod(getattr(entries.domains[axis], "size", CELLS_OF_REAL) for axis in children)
    while True:
        logs = np.log(sample(cuts))
        if not np.isfinite(logs).all():
            return cuts, logs, math.inf
        sizes = {axis: _sizes(logs, parents.index(axis)) * can_halve(along) for axis, along in cuts.items()}
        errors = {axis: each[3:].sum(axis=0) for axis, each in sizes.items()}
        parts = _parts(errors, 3, SAMPLING_TOLERANCE, MOST_CELLS / (logs.size * cost), MOST_PARTS)
        if all(each.max() == 1 for each in parts.values()):
            break
        cuts = {axis: _split(along, parts[axis]) for axis, along in cuts.items()}
    bends = {axis: 2 * each[2:].sum(axis=0) for axis, each in sizes.items()}
    parts = _parts(bends, 2, TOLERANCE, MOST_TABLE_CELLS / logs.size * (len(_FRACTIONS) / 2) ** len(cuts), MOST_PIECES)
    for axis in cuts:
        logs = _at_ends(logs, parents.index(axis), parts[axis])
    error = sum(float((sizes[axis][-1] + bends[axis] / parts[axis] ** 2).max()) for axis in cuts)
    return {axis: _split(along, parts[axis]) for axis, along in cuts.items()}, logs, error


def _first_cuts(entries: Entries, children: Sequence[int]) -> Cuts:
    """A total changes fastest where a peak meets an end of an entry."""
    bounds = entries.bounds()
    cuts = {axis: along for axis, along in bounds.items() if axis not in children}
    ends = [{entries.variables[axis]: Number(x)} for axis in children for x in bounds.get(axis, np.zeros(0)).tolist()]
    curves = [substituted(value, end) for value, _ in entries.entries for end in ends or [{}]]
    for axis, along in cuts.items():
        roots = [x for curve in curves for x in peaks.roots(curve, entries.variables[axis])]
        even = np.linspace(along[0], along[-1], round(FIRST_PIECES ** (1 / len(cuts))) + 1)
        cuts[axis] = np.union1d(along, np.append(even, roots).clip(along[0], along[-1]))
    return cuts


def _series(logs: Values, axis: int) -> Values:
    """The Chebyshev coefficients of each piece of an axis, which become the last two axes."""
    along = np.moveaxis(logs, axis, -1)
    transform = np.linalg.inv(chebvander(2 * _FRACTIONS - 1, len(_FRACTIONS) - 1))
    return along.reshape(*along.shape[:-1], -1, len(_FRACTIONS)) @ transform.T


def _sizes(logs: Values, axis: int) -> Values:
    """For each coefficient and piece, its greatest magnitude in any row."""
    series = abs(_series(logs, axis))
    return series.max(axis=tuple(range(series.ndim - 2))).T


def _at_ends(logs: Values, axis: int, parts: Counts) -> Values:
    """Interpolate the samples of each piece at the ends of its parts."""
    ends = (_within(parts)[:, None] + [0, 1]) / parts.repeat(parts)[:, None]
    series = _series(logs, axis).repeat(parts, axis=-2)
    values = np.einsum("...pk,pek->...pe", series, chebvander(2 * ends - 1, len(_FRACTIONS) - 1))
    return np.moveaxis(values.reshape(*values.shape[:-2], -1), -1, axis)


def _parts(errors: dict[int, Values], order: int, allowed: float, most_growth: float, most: int) -> dict[int, Counts]:
    """Into how many each piece must be split, if its error falls by that power. If they are too many, allow more."""
    while True:
        parts = {a: np.ceil((each / allowed) ** (1 / order)).clip(1, most).astype(int) for a, each in errors.items()}
        growth = math.prod(float(each.mean()) for each in parts.values())
        if growth == 1 or (growth <= most_growth and max(map(np.sum, parts.values())) <= MOST_PIECES):
            return parts
        allowed *= 1.5


def _within(parts: Counts) -> Counts:
    return np.arange(parts.sum()) - (parts.cumsum() - parts).repeat(parts)


def _split(cuts: Values, parts: Counts) -> Values:
    return np.append(cuts[:-1].repeat(parts) + _within(parts) * (np.diff(cuts) / parts).repeat(parts), cuts[-1])
