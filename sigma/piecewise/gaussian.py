"""What every layer knows of Gaussians: normal percepts, the layout of a form, and the sizes of conversions.

A form is an array with an equation for each variable, as `sigma.vm.gaussian.forms` describes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from sigma.errors import DataError
from sigma.piecewise.domains import Region
from sigma.piecewise.grid import Floats
from sigma.piecewise.labels import number_of
from sigma.text import quoted

VARIANCE, TARGET, COEFFICIENTS = range(3)

# Within these, squares and their ratios are floats.
LEAST_DEVIATION, GREATEST_DEVIATION, GREATEST_VALUE = 1e-60, 1e60, 1e60
# Of a stored mixture.
MOST_COMPONENTS = 16
# A converted normal has up to so many pieces, and so many more for each cut, with so many points in each.
PIECES, PIECES_AT_CUT, POINTS_IN_PIECE = 9, 5, 8
# A standard normal is followed for so many deviations.
STANDARD_REACH = 36.0
# Of two that are correlated, one is cut in so many places around each where the other's mean crosses an edge.
CUTS_AT_CROSSING = 5


class Normal(Region, frozen=True):
    """A percept of a real that is uncertain. Its one label is its mean."""

    deviation: float = 0.0

    def __repr__(self) -> str:
        return f"normal({self.labels[0]!r}, {self.deviation!r})"


def normal(mean: float, deviation: float) -> Normal:
    """A percept of a real argument: a Gaussian likelihood, or for a closed predicate the belief to store."""
    centre, spread = number_of(mean), number_of(deviation)
    if centre is None or abs(centre) > GREATEST_VALUE:
        raise DataError(f"the mean of a normal must be a number within ±{GREATEST_VALUE:g}, not {quoted(mean)}")
    if spread is None or not (spread == 0 or LEAST_DEVIATION <= spread <= GREATEST_DEVIATION):
        limits = f"0, or from {LEAST_DEVIATION:g} to {GREATEST_DEVIATION:g}"
        raise DataError(f"the deviation of a normal must be {limits}, not {quoted(deviation)}")
    return Normal((float(centre),), (), float(spread))


def flat_form(size: int) -> Floats:
    return np.column_stack([np.full(size, math.inf), np.zeros(size), np.eye(size)])


def most_points(cuts: int) -> int:
    return POINTS_IN_PIECE * (PIECES + PIECES_AT_CUT * cuts)


def spans_of(region: Region) -> list[tuple[float, float]]:
    """A point is a span with no width."""
    points = [(float(label), float(label)) for label in region.labels]
    return [*region.spans, *points] or [(-math.inf, math.inf)]


def is_perceivable(regions: Sequence[Region], weight: float, negated: bool, closed: bool) -> bool:
    """A percept gives each argument a number, a normal or nothing. Only a whole stored row can be negated."""
    if negated:
        return closed and weight == 1 and all(region.everything for region in regions)
    plain = all(not region.spans and len(region.labels) <= 1 for region in regions)
    return plain and weight == 1 and all(abs(float(x)) <= GREATEST_VALUE for region in regions for x in region.labels)
