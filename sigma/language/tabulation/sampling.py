"""The numerical side of functions: entries to arrays, fitting by linear pieces, and the totals of rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.language.checking.expressions import evaluate
from sigma.language.limits import MAX_FITTED_PIECES, MAX_TABLE_CELLS
from sigma.language.model import Expression, Number, Table, names_in
from sigma.language.tabulation import peaks
from sigma.piecewise.domains import Domain, Integers, Reals, Region, Symbols
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR, along_axis

Values = NDArray[np.float64]
# The cuts of each real axis, by the number of the axis.
Cuts = dict[int, Values]

FIT_TOLERANCE = 1e-4
# Pieces that lines fit this well are fine enough for the engine to start from, since it puts a cubic on each.
SEED_TOLERANCE = 2e-2
# A fit that is worse than this has pieces wider than its peaks, so not even its integral can be trusted.
WORST_FIT = 0.2
# Points at which a fit is tested along each real axis, shared among its pieces, for one, two or more real axes.
_PROBES = (16384, 512, 48)
# Cells that a test of a fit may take, unless its pieces need more.
_PROBE_CELLS = 2**22
# A jump is never fitted, so halving stops at this many grains.
_NARROWEST = 64
# A tail is cut until no half of a piece falls by more than the first factor, down to the second share of the peak.
_STEEPEST, _FAINTEST = 1e-6, 1e-150
# The distances from a landmark at which a summit is sought.
_LADDER = np.outer([-1, 1], 4.0 ** np.arange(-25, 50)).ravel()
# A summit must be higher than every cut by this share.
_LEVEL = 1e-3
_ENDS = np.array([0.0, 1.0])


class TooLarge(Exception):
    """A table would have `args[0]` cells."""


def check_size(cells: int) -> None:
    if cells > MAX_TABLE_CELLS:
        raise TooLarge(cells)


class Entries(Struct, frozen=True):
    """A function as written. `indexes` gives the position of each symbol of each symbolic type."""

    variables: Sequence[str]
    domains: Sequence[Domain]
    entries: Sequence[tuple[Expression, Sequence[Region]]]
    indexes: Mapping[str, Mapping[str, int]]

    def bounds(self) -> Cuts:
        """Each real axis, cut wherever an entry begins or ends."""
        return {
            axis: np.unique([domain.low, domain.high, *(x for _, e in self.entries for s in e[axis].spans for x in s)])
            for axis, domain in enumerate(self.domains)
            if isinstance(domain, Reals)
        }

    def landmarks(self, axis: int) -> list[float]:
        """Where on a real axis a peak may lie that is too narrow for the probes."""
        name, domain = self.variables[axis], self.domains[axis]
        assert isinstance(domain, Reals)
        found: list[float] = []
        for value, regions in self.entries:
            found += peaks.roots(value, name)
            if (others := self._integers(value, regions, name)) is not None:
                for span in regions[axis].spans or [(domain.low, domain.high)]:
                    found += peaks.hidden(value, name, span, others)
        return [x for x in found if domain.low < x < domain.high]

    def _integers(self, value: Expression, regions: Sequence[Region], real: str) -> dict[str, Values] | None:
        """Each combination of an entry's other variables, unless some are real too."""
        axes = [axis for axis, name in enumerate(self.variables) if name != real and name in names_in("any", value)]
        if any(isinstance(self.domains[axis], Reals) for axis in axes):
            return None
        each = [self._numbers(axis, self._part(axis, regions[axis], {}, {})) for axis in axes]
        check_size(math.prod(map(len, each)))
        return {self.variables[axis]: grid.ravel() for axis, grid in zip(axes, np.meshgrid(*each), strict=True)}

    def _numbers(self, axis: int, part: slice | NDArray[np.intp]) -> Values:
        domain = self.domains[axis]
        assert not isinstance(domain, Reals)
        return _positions(part, domain.size).astype(np.float64) + (domain.low if isinstance(domain, Integers) else 0)

    def named(self, rows: Mapping[int, Values]) -> dict[str, Values]:
        """The value of each variable, from its place on a real axis or its index on any other."""
        lows = [domain.low if isinstance(domain, Integers) else 0 for domain in self.domains]
        return {self.variables[axis]: places + float(lows[axis]) for axis, places in rows.items()}

    def at(self, points: Mapping[int, Values]) -> Values:
        """The values at some points, each of which has a place or an index on every axis."""
        values, known = np.zeros(len(points[0])), self.named(points)
        for value, regions in self.entries:
            inside = slice(None) if all(own.everything for own in regions) else self.covers(regions, points)
            values[inside] = evaluate(value, {name: known[name][inside] for name in names_in("any", value)})
        return values

    def covers(self, regions: Sequence[Region], points: Mapping[int, Values]) -> NDArray[np.bool_]:
        """Whether some regions hold each point, on the axes that the points have."""
        inside = np.ones(len(next(iter(points.values()))), bool)
        for axis, places in ((axis, places) for axis, places in points.items() if not regions[axis].everything):
            if isinstance(domain := self.domains[axis], Reals):
                inside &= np.logical_or.reduce([(low <= places) & (places < high) for low, high in regions[axis].spans])
            else:
                held = np.zeros(domain.size, bool)
                held[self._part(axis, regions[axis], {}, {})] = True
                inside &= held[places.astype(np.intp)]
        return inside

    def corners(self, cuts: Cuts) -> Values:
        """The values at the two ends of each piece."""
        return self.sample(cuts, dict.fromkeys(cuts, _ENDS))

    def totals(self, cuts: Cuts, children: Sequence[int]) -> Values:
        """As `row_totals`, by Simpson's rule."""
        halves = {axis: np.linspace(0, 1, 3) if axis in children else _ENDS for axis in cuts}
        coarse, fine = (row_totals(v, cuts, children) for v in (self.corners(cuts), self.sample(cuts, halves)))
        return (4 * fine - coarse) / 3

    def normalised(self, children: Sequence[int], cuts: Cuts, fractions: Cuts) -> Values:
        """As `sample`, with the rows of a distribution divided by their totals if these may vary along a real."""
        values = self.sample(cuts, fractions)
        if children and any(axis not in children for axis in cuts):
            totals = row_totals(values, cuts, children)
            values /= np.where(totals > 0, totals, 1.0)
        return values

    def sample(self, cuts: Cuts, fractions: Cuts) -> Values:
        """The values at some fractions of the way along each piece. At an end, 0/0 and its like take their limit."""
        values = self._sample(cuts, fractions)
        if cuts and (undefined := np.isnan(values)).any():
            inside = {axis: np.clip(along, 1e-9, 1 - 1e-9) for axis, along in fractions.items()}
            # Wider floats also settle a power that overflows where an exponential underflows.
            values[undefined] = self._sample(cuts, {a: x.astype(np.longdouble) for a, x in inside.items()})[undefined]
        return values

    def _sample(self, cuts: Cuts, fractions: Cuts) -> Values:
        points = {
            a: (np.outer(c[:-1], 1 - fractions[a]) + np.outer(c[1:], fractions[a])).ravel() for a, c in cuts.items()
        }
        shape = [len(points[a]) if isinstance(d, Reals) else d.size for a, d in enumerate(self.domains)]
        check_size(math.prod(shape))
        values = np.zeros(shape)
        for value, regions in self.entries:
            parts = [self._part(axis, region, cuts, fractions) for axis, region in enumerate(regions)]
            where: Any = tuple(parts)
            if sum(not isinstance(part, slice) for part in parts) > 1:
                where = np.ix_(*map(_positions, parts, values.shape))
            if isinstance(value, Number):
                values[where] = value.value
            else:
                values[where] = evaluate(value, self._coordinates(parts, values.shape, points))
        return values

    def _part(self, axis: int, region: Region, cuts: Cuts, fractions: Cuts) -> slice | NDArray[np.intp]:
        """The positions along an axis that a region covers."""
        domain = self.domains[axis]
        if region.everything:
            return slice(None)
        runs: list[Any]
        if isinstance(domain, Symbols):
            # A symbol that a growing type has yet to take in is written again once it has.
            known = self.indexes[domain.name]
            runs = [(index := known.get(str(label), domain.size - 1), index + 1) for label in region.labels]
        elif isinstance(domain, Integers):
            spans = [*((int(label), int(label)) for label in region.labels), *region.spans]
            runs = [(low - domain.low, high - domain.low + 1) for low, high in spans]
        else:
            runs = (np.searchsorted(cuts[axis], region.spans) * len(fractions[axis])).tolist()
        return slice(*runs[0]) if len(runs) == 1 else np.concatenate([np.arange(*run) for run in runs])

    def _coordinates(self, parts: list[Any], shape: tuple[int, ...], points: Cuts) -> dict[str, Values]:
        coordinates = {}
        for axis, (name, domain) in enumerate(zip(self.variables, self.domains, strict=True)):
            along = points[axis][parts[axis]] if isinstance(domain, Reals) else self._numbers(axis, parts[axis])
            coordinates[name] = along_axis(along, axis, len(shape))
        return coordinates


def _positions(part: slice | NDArray[np.intp], size: int) -> NDArray[np.intp]:
    return np.arange(*part.indices(size)) if isinstance(part, slice) else part


def row_totals(values: Values, cuts: Cuts, children: Sequence[int]) -> Values:
    """The sum or integral over the children, whose axes are kept. Pieces are sampled evenly, ends included."""
    for axis in children:
        if axis in cuts:
            widths = np.diff(cuts[axis])
            weights = np.ones(values.shape[axis] // len(widths))
            weights[[0, -1]] = 0.5
            values = values * along_axis(np.outer(widths, weights / weights.sum()).ravel(), axis, values.ndim)
    return values.sum(axis=tuple(children), keepdims=True)


def levelled(table: Table, children: Sequence[int]) -> Table:
    """The distribution that is level wherever a table is not 0, on as few pieces as that takes."""
    possible, cuts = table.values > 0, {}
    for axis in (axis for axis, own in enumerate(table.cuts) if own):
        pieces = np.moveaxis(possible, axis, 0)
        pieces = pieces[0::2] | pieces[1::2]
        starts = np.flatnonzero([True, *(pieces[1:] != pieces[:-1]).any(axis=tuple(range(1, pieces.ndim)))])
        cuts[axis] = np.array(table.cuts[axis])[[*starts, -1]]
        possible = np.moveaxis(pieces[starts].repeat(2, 0), 0, axis)
    edges = tuple(tuple(cuts[axis].tolist()) if axis in cuts else () for axis in range(possible.ndim))
    return Table(table.domains, edges, possible / row_totals(possible.astype(np.float64), cuts, children))


def written_cuts(table: Table, axis: int) -> tuple[float, ...]:
    """Those of a real axis, less the ones that only fit a curve."""
    cuts = table.cuts[axis]
    if not table.fitted:
        return cuts
    spans = (span for _, regions in (table.formula.entries if table.formula else ()) for span in regions[axis].spans)
    return tuple(sorted({cuts[0], cuts[-1], *(end for span in spans for end in span)}))


def with_summits(entries: Entries, cuts: Cuts) -> Cuts:
    """Adds the peaks of one real axis that lie near a landmark, and not at it, as that of `x^2*exp(-x)` does."""
    (axis, along), *others = cuts.items()
    roots = [x for value, _ in entries.entries for x in peaks.roots(value, entries.variables[axis])]
    places = np.union1d(along, np.add.outer(np.unique(roots)[:16], _LADDER).clip(along[0], along[-1]))
    if others or len(places) * math.prod(getattr(d, "size", 2) for d in entries.domains) > _PROBE_CELLS:
        return cuts
    heights = np.nan_to_num(abs(entries.sample({axis: places}, {axis: np.zeros(1)})))
    heights *= along_axis(1 + _LEVEL * np.isin(places[:-1], along), axis, heights.ndim)  # a cut beside one is no use
    return {axis: np.union1d(along, places[heights.argmax(axis=axis)])}


def fit(
    sample: Callable[[Cuts, Cuts], Values], cuts: Cuts, rows: int, tolerance: float, narrowest: float = 0
) -> tuple[Cuts, float]:
    """Halves pieces until lines fit them, and gives the cuts with the error left, as a share of the peak.

    `rows` is the number of cells of the other axes. Each has its own peak, since each may be normalised apart.
    Given the `narrowest` share of an axis that may be halved, it goes by the errors alone, and not by their mass.
    """
    grade = min(len(cuts), 3) - 1
    probes = min(_PROBES[grade], int((_PROBE_CELLS / rows) ** (1 / len(cuts))))
    while True:
        fractions = {axis: np.linspace(0, 1, max(4, probes // (len(along) - 1)) + 1) for axis, along in cuts.items()}
        values = sample(cuts, fractions)
        if not np.isfinite(values).all():
            return _cut_at_fault(values, cuts, fractions), math.inf
        values /= np.maximum(np.abs(values).max(axis=tuple(cuts), keepdims=True), np.finfo(float).tiny)
        errors = {axis: _errors(values, axis, cuts[axis], fractions[axis]) for axis in cuts}
        urges = {axis: errors[axis] * (np.diff(along) > narrowest * np.ptp(along)) for axis, along in cuts.items()}
        if grade == 0 and not narrowest:
            urges = {axis: _urges(values, axis, cuts[axis], errors[axis], tolerance) for axis in cuts}
        # The margin allows for the worst point lying between two probes.
        allowed = 0.9 * tolerance / len(cuts)
        finer = {axis: _halved(cuts[axis], urges[axis], allowed, MAX_FITTED_PIECES[grade]) for axis in cuts}
        if all(len(finer[axis]) == len(cuts[axis]) for axis in cuts):
            return cuts, sum(float(error.max()) for error in errors.values())
        cuts = finer


def _errors(values: Values, axis: int, cuts: Values, fractions: Values) -> Values:
    """How far each piece of an axis is from the line between its ends."""
    pieces = np.moveaxis(values, axis, 0).reshape(len(cuts) - 1, len(fractions), -1)
    lines = pieces[:, :1] + (pieces[:, -1:] - pieces[:, :1]) * fractions[:, None]
    return np.abs(pieces - lines).max(axis=(1, 2)) * can_halve(cuts)


def grain_of(places: Values, low: float, high: float) -> Values:
    """The width below which a piece is not halved, at some places of a type."""
    return _NARROWEST * GRAIN * np.maximum(abs(places), min(max(-low, high), GRAIN_FLOOR))


def can_halve(cuts: Values) -> NDArray[np.bool_]:
    return np.diff(cuts) > grain_of(cuts[1:], cuts[0], cuts[-1])


def _urges(values: Values, axis: int, cuts: Values, errors: Values, tolerance: float) -> Values:
    """How much each piece needs halving. An error moves more mass, and further, in a piece that is wide for the row.

    The engine takes its first cuts from the table, so a steep tail is cut too, though it has next to no mass.
    """
    widths, rows = np.diff(cuts), values.size // values.shape[axis]
    pieces = abs(np.moveaxis(values, axis, 0)).reshape(len(widths), -1, rows)
    masses = widths @ pieces.mean(axis=1)
    breadth = masses.min(where=masses > 0, initial=np.inf)
    ends = np.maximum(pieces[:, 0], pieces[:, -1])
    steep = ((pieces[:, pieces.shape[1] // 2] < _STEEPEST * ends) & (ends > _FAINTEST)).any(axis=1) & can_halve(cuts)
    return np.maximum(np.minimum(errors * np.maximum(widths / breadth, 1) ** 2, 1), steep * tolerance)


def _halved(cuts: Values, errors: Values, allowed: float, most: int) -> Values:
    """Halves the pieces that are within a halving of the worst, so that a limited number goes where it is needed."""
    worst = np.argsort(-errors, kind="stable")[: max(0, most - len(errors))]
    worst = worst[errors[worst] > max(allowed, errors.max() / 16)]
    return np.union1d(cuts, cuts[worst] / 2 + cuts[worst + 1] / 2)


def _cut_at_fault(values: Values, cuts: Cuts, fractions: Cuts) -> Cuts:
    """Cuts through a point at which the value is no number, so that the table shows it."""
    cell = np.argwhere(~np.isfinite(values))[0]
    result = {}
    for axis, along in cuts.items():
        piece, probe = divmod(cell[axis], len(fractions[axis]))
        fraction = fractions[axis][probe]
        result[axis] = np.union1d(along, [along[piece] * (1 - fraction) + along[piece + 1] * fraction])
    return result
