"""Beliefs that are mixtures of Gaussians, and functions that are normals."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError, UnknownNameError
from sigma.piecewise import entries
from sigma.piecewise.axis import Axis
from sigma.piecewise.domains import Region
from sigma.piecewise.entries import Part
from sigma.piecewise.export import json_header
from sigma.piecewise.gaussian import COEFFICIENTS, TARGET, VARIANCE, flat_form, spans_of
from sigma.piecewise.grid import Floats, Grid, Indices
from sigma.piecewise.labels import label_of
from sigma.piecewise.selection import cover_of_label, is_whole, narrowed
from sigma.piecewise.value import Piecewise
from sigma.text import printable

MOST_ROWS = 20
# The cuts of a normal that is drawn as pieces, in deviations, and the nodes in each piece.
_CUTS, _ORDER = np.arange(-6.0, 7.0), 8

_erfc = np.vectorize(math.erfc, otypes=[float])


def _mass(mean: Any, deviation: float, region: Region) -> Any:
    """Each end is measured in its nearer tail, so that a small mass keeps its digits."""
    total: Any = 0.0
    for low, high in spans_of(region):
        if deviation == 0:
            total += ((low <= mean) & (mean < high)) | ((low == mean) & (mean == high))
        else:
            a, b = ((end - mean) / (deviation * math.sqrt(2)) for end in (low, high))
            total += np.where(a > 0, _erfc(a) - _erfc(b), _erfc(-b) - _erfc(-a)) / 2
    return total


def _mass_of_box(mean: Floats, covariance: Floats, regions: Sequence[Region]) -> float:
    """The first variable is integrated numerically, and the rest are conditioned on it."""
    deviation = math.sqrt(max(covariance[0, 0], 0))
    if len(mean) == 1 or deviation == 0 or not covariance[0, 1:].any():
        rest = _mass_of_box(mean[1:], covariance[1:, 1:], regions[1:]) if len(mean) > 1 else 1.0
        return float(_mass(mean[0], deviation, regions[0])) * rest
    if len(mean) > 2:
        raise DataError("a region can bound two correlated reals at most; write : or * for the others")
    slope = covariance[0, 1] / deviation
    spread, total = math.sqrt(max(covariance[1, 1] - slope**2, 0)), 0.0
    edges = [(end - mean[1] + k * spread) / slope for span in spans_of(regions[1]) for end in span for k in _CUTS]
    for span in spans_of(regions[0]):
        cuts = np.unique(np.clip([*1.5 * _CUTS, *edges], *np.clip((np.array(span) - mean[0]) / deviation, -9, 9)))
        grid = Grid(cuts, _ORDER, np.zeros(0))
        density = np.exp(-(grid.points**2) / 2) / math.sqrt(2 * math.pi)
        total += float(grid.weights @ (density * _mass(mean[1] + slope * grid.points, spread, regions[1])))
    return total


def _density(mean: Floats, covariance: Floats, point: Floats) -> tuple[bool, float]:
    """Whether some variable is exact, and the density of the others where those agree."""
    value, exact, gap, left = 1.0, False, point - mean, covariance.copy()
    for k in range(len(mean)):
        if left[k, k] <= 1e-14 * covariance[k, k]:
            value, exact = value * (abs(gap[k]) <= 1e-12 * abs(point[k])), True
        else:
            value *= math.exp(-(gap[k] ** 2) / left[k, k] / 2) / math.sqrt(2 * math.pi * left[k, k])
            gap, left = gap - left[k] * gap[k] / left[k, k], left - np.outer(left[k], left[k]) / left[k, k]
    return exact, value


class Mixture(Piecewise):
    """Each component has its row's `coordinates` [components, axes], a weight, and a form over the real axes.

    A variable of which nothing is known has a mean of NaN and an infinite deviation.
    """

    def __init__(self, name: str, axes: Sequence[Axis], coordinates: Indices, weights: Floats, forms: Floats) -> None:
        super().__init__(name, axes, "distribution")
        self._coordinates, self._weights, self._forms = coordinates, weights, forms
        self._reals = [position for position, axis in enumerate(axes) if axis.real]
        self._rows = [position for position in self.shown if position not in self._reals]

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixture, (self._name, self._axes, self._coordinates, self._weights, self._forms)

    @cached_property
    def _components(self) -> tuple[Floats, Floats, Any]:
        """Their means and covariances, and which of their variables are flat."""
        variances, size = self._forms[..., VARIANCE], len(self._reals)
        inverse, flat = np.zeros((len(variances), size, size)), np.isinf(variances)
        for k in reversed(range(size)):
            inverse[:, k] = np.eye(size)[k] - np.einsum("nj,njk->nk", self._forms[:, k, COEFFICIENTS:], inverse)
        unknown = ((abs(inverse) > 1e-13 * abs(inverse).max(axis=1, keepdims=True, initial=0)) & flat[:, None]).any(
            axis=2
        )
        covariances = (inverse * np.where(flat, 0, variances)[:, None]) @ inverse.transpose(0, 2, 1)
        return np.einsum("nij,nj->ni", inverse, self._forms[..., TARGET]), covariances, unknown

    @property
    def components(self) -> tuple[Floats, Floats, Floats, Any]:
        """Their weights, means and covariances, and which of their variables are flat."""
        return self._weights, *self._components

    @cached_property
    def _row_moments(self) -> tuple[Indices, Floats, Floats]:
        """The rows that hold anything, and the mean and covariance of each."""
        means, covariances, unknown = self._components
        rows, first, row = np.unique(self._row_numbers, return_index=True, return_inverse=True)
        shares = self._weights / np.bincount(row, self._weights)[row]

        def total(values: Floats) -> Floats:
            sums = np.zeros((len(rows), *values.shape[1:]))
            np.add.at(sums, row, (values.T * shares).T)
            return sums

        mean = means[first] + total(means - means[first][row])
        gaps = means - mean[row]
        covariance, flat = total(covariances + gaps[:, :, None] * gaps[:, None]), total(unknown * 1.0) > 0
        covariance[flat[:, :, None] | flat[:, None]] = np.nan
        covariance[flat[:, :, None] & np.eye(len(self._reals), dtype=bool)] = np.inf
        return self._coordinates[first][:, self._rows], np.where(flat, np.nan, mean), covariance

    @cached_property
    def _row_numbers(self) -> Indices:
        numbers = np.zeros(len(self._weights), np.int64)
        for position in self._rows:
            numbers = numbers * self._axes[position].size + self._coordinates[:, position]
        return numbers

    def _moments(self, positions: Sequence[int]) -> tuple[Indices, Floats, Floats]:
        rows, means, covariances = self._row_moments
        chosen = [self._reals.index(position) for position in positions]
        return rows, means[:, chosen], covariances[:, chosen][:, :, chosen]

    def mean(self, axis: Any = None, **options: Any) -> Any:
        rows, means, _ = self._moments([self._averaged(axis)])
        return self._by_row(rows, means[:, 0])

    def best(self) -> Any:
        """The mean of each row's heaviest component."""
        order = np.lexsort((-self._weights, self._row_numbers))
        tops = order[np.unique(self._row_numbers[order], return_index=True)[1]]
        best, (means, _, unknown) = np.full([self._axes[p].size for p in self._rows], None), self._components
        for top in tops[~unknown[tops].any(axis=1)]:
            best[*self._coordinates[top, self._rows]] = (
                tuple(means[top].tolist()) if len(self._reals) > 1 else means[top].item()
            )
        return best[()]

    def __bool__(self) -> bool:
        return bool(len(self._weights))

    def __eq__(self, other: object) -> Any:
        return isinstance(other, Mixture) and all(
            map(np.array_equal, self.__reduce__()[1][2:], other.__reduce__()[1][2:])
        )

    # Parts of it

    def _taken(self, axes: Sequence[Axis], kept: Any, coordinates: Indices) -> Mixture:
        return Mixture(self._name, axes, coordinates[kept], self._weights[kept], self._forms[kept])

    def _in_rows(self, covers: Mapping[int, Any]) -> Any:
        kept = np.ones(len(self._weights), bool)
        for position, cover in covers.items():
            index = self._coordinates[:, position]
            kept &= sum(((span.start <= index) & (index < span.stop) for span in cover), 0 * index) > 0
        return kept

    def within(self, where: Sequence[Region]) -> Piecewise:
        if not all(where[position].everything for position in self._reals):
            return super().within(where)
        covers = {p: cover for p, cover in enumerate(self._covers(where)) if p not in self._reals}
        return self._taken(self._axes, self._in_rows(covers), self._coordinates)

    def read(self, where: Sequence[Region]) -> float:
        rows = self.within([Region() if axis.real else region for axis, region in zip(self._axes, where, strict=True)])
        assert isinstance(rows, Mixture)
        masses = rows._masses([where[position] for position in self._reals])
        return float(np.bincount(np.unique(rows._row_numbers, return_inverse=True)[1], masses).max(initial=0))

    def _masses(self, regions: Sequence[Region]) -> Floats:
        used = [k for k, region in enumerate(regions) if not region.everything] or [0]
        return self._weights * [
            0.0 if flat[used].any() else _mass_of_box(mean[used], covariance[used][:, used], [regions[k] for k in used])
            for mean, covariance, flat in zip(*self._components, strict=True)
        ]

    def _value_at(self, regions: Sequence[Region]) -> float:
        """A mass, or at a point that holds none, the density."""
        used = [k for k, region in enumerate(regions) if not region.everything]
        if not any(regions[k].labels for k in used):
            return float(self._masses(regions).sum())
        if any(regions[k].spans for k in used):
            raise DataError(f"{self._signature()} takes points or slices for its real axes, but not both")
        point, totals = np.array([regions[k].labels[0] for k in used], float), [0.0, 0.0]
        for weight, mean, covariance, flat in zip(self._weights, *self._components, strict=True):
            exact, value = _density(mean[used], covariance[used][:, used], point)
            totals[exact] += 0.0 if flat[used].any() else weight * value
        return float(totals[True] or totals[False])

    def _select(self, labels: Mapping[int, object]) -> Any:
        """A real axis that has no label is summed over, if another has one."""
        try:
            covers = {p: cover_of_label(self._axes[p], x, self._kind) for p, x in labels.items() if not is_whole(x)}
        except DataError as error:
            raise UnknownNameError(f"{self._signature()}: {error}") from None
        rows = {position: cover for position, cover in covers.items() if not isinstance(cover, Region)}
        axes, coordinates = list(self._axes), self._coordinates.copy()
        for position in (position for position in rows if isinstance(labels[position], slice)):
            span = rows[position][0] if rows[position] else range(0)
            axes[position] = narrowed(axes[position], span)
            coordinates[:, position] -= span.start
        left = [p for p in range(len(axes)) if p not in rows or isinstance(labels[p], slice)]
        value = self._taken([axes[p] for p in left], self._in_rows(rows), coordinates[:, left])
        regions = [cover if isinstance(cover := covers.get(p), Region) else Region() for p in self._reals]
        if len(rows) == len(covers):
            return value
        if not value._rows:
            return value._value_at(regions)
        values = np.zeros([value._axes[position].size for position in value._rows])
        for place in np.unique(value._coordinates[:, value._rows], axis=0):
            kept = (value._coordinates[:, value._rows] == place).all(axis=1)
            values[*place] = value._taken(value._axes, kept, value._coordinates)._value_at(regions)
        return Piecewise.dense(self._name, [value._axes[position] for position in value._rows], values, "signal")

    # Other forms

    def _gather(self) -> list[Part]:
        """As pieces, which is how it is listed and drawn."""
        if len(self._reals) > 1:
            raise DataError(f"{self._signature()} has several real axes; read it by mean(axis), std(axis) and cov()")
        means, covariances, unknown = self._components
        parts, order = [], np.argsort(self._row_numbers, kind="stable")
        for row in np.split(order, np.flatnonzero(np.diff(self._row_numbers[order])) + 1):
            if len(own := row[~unknown[row, 0]]):
                grid, values = _as_pieces(self._weights[own], means[own, 0], np.sqrt(covariances[own, 0, 0]))
                axes = [replace(self._axes[self._reals[0]], grid=grid)]
                index = tuple(np.delete(self._coordinates[own[0]], self._reals).tolist())
                parts.append(entries.in_row(self._axes, index, axes, entries.from_dense(axes, values)))
        return parts

    def summary(self, limit: int | None = None) -> list[tuple[list[Any], Floats, Floats]]:
        """The labels, the mean and the covariance of each row that holds anything."""
        return [
            (
                [label_of(self._axes[p].discrete, k) for p, k in zip(self._rows, row.tolist(), strict=True)],
                mean,
                covariance,
            )
            for row, mean, covariance in zip(*(part[:limit] for part in self._row_moments), strict=True)
        ]

    def table(self, limit: int | None = None) -> tuple[list[str], list[list[str]]]:
        """A header, and a line for each row with the mean and the deviation of each real axis."""
        header = [printable(self._axes[position].name) for position in (*self._rows, *self._reals)]
        return header, [
            [*(printable(str(label), 40) for label in labels), *map(_spread_text, mean, covariance.diagonal())]
            for labels, mean, covariance in self.summary(limit)
        ]

    def to_json(self) -> dict[str, Any]:
        """Each entry has a row's `labels`, and the `mean` and `covariance` of the real axes, with null for unknown."""

        def plain(values: Floats) -> Any:
            return np.where(np.isfinite(values), values, np.array(None)).tolist()

        return {
            **json_header(self),
            "entries": [
                {"labels": labels, "mean": plain(m), "covariance": plain(c)} for labels, m, c in self.summary()
            ],
        }

    def __repr__(self) -> str:
        header, lines = self.table(MOST_ROWS + 1)
        if not lines:
            return f"{self._signature()} is empty"
        texts = [f"{self._name}({' '.join(map(':'.join, zip(header, line, strict=True)))})" for line in lines]
        return "\n".join(texts[:MOST_ROWS] + ["... and more"] * (len(texts) > MOST_ROWS))

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(repr(self))}</pre>"


def _spread_text(mean: float, variance: float) -> str:
    deviation = math.sqrt(max(variance, 0))
    shown = mean if abs(mean) > 1e-12 * deviation else 0  # which would only be rounding
    return "*" if math.isnan(mean) else f"{shown:.6g}" + f"±{deviation:.4g}" * bool(variance)


def _as_pieces(weights: Floats, means: Floats, deviations: Floats) -> tuple[Grid, Floats]:
    exact = deviations <= 1e-13 * abs(means)
    atoms, atom = np.unique(means[exact], return_inverse=True)
    centres, spreads = means[~exact, None], deviations[~exact, None]
    grid = Grid(np.unique(centres + spreads * _CUTS), _ORDER, atoms)
    bells = np.exp(-(((grid.points[: grid.node_count] - centres) / spreads) ** 2) / 2) / (
        spreads * math.sqrt(2 * math.pi)
    )
    return grid, np.concatenate([weights[~exact] @ bells, np.bincount(atom, weights[exact], len(atoms))])


def of_moments(name: str, axes: Sequence[Axis], mean: Floats, covariance: Floats) -> Mixture:
    """One Gaussian. Each variable's equation is its regression on those after it."""
    form, scales = flat_form(len(mean)), np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    scaled = covariance / np.outer(scales, scales)
    for k in range(len(mean)):
        slopes = np.linalg.lstsq(scaled[k + 1 :, k + 1 :], scaled[k + 1 :, k], 1e-12)[0] * scales[k] / scales[k + 1 :]
        form[k, VARIANCE] = max(covariance[k, k] - slopes @ covariance[k + 1 :, k], 0)
        form[k, TARGET], form[k, COEFFICIENTS + k + 1 :] = mean[k] - slopes @ mean[k + 1 :], -slopes
    return Mixture(name, axes, np.zeros((1, len(axes)), np.int64), np.ones(1), form[None])


def stacked(name: str, axes: Sequence[Axis], values: Sequence[Mixture]) -> Mixture:
    """A history. `axes` starts with that of its cycles."""
    cycles = np.repeat(np.arange(len(values)), [len(value._weights) for value in values])
    coordinates, weights, forms = map(np.concatenate, zip(*(v.__reduce__()[1][2:] for v in values), strict=True))
    return Mixture(name, axes, np.column_stack([cycles, coordinates]), weights, forms)
