"""The parents of a real target, chosen by how well they predict each row when that row is left out.

A discrete parent either gives each of its values a regression of its own, or has an *effect*: a number for each value,
which then stands as one more real column.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sigma.interop.structure.arcs import Constraints, Structure, descends
from sigma.interop.structure.networks import MOST_SWITCH_VALUES
from sigma.interop.structure.predictors import CANDIDATES, MOST_ROWS, left_out_normals
from sigma.interop.structure.samples import MOST_PARENTS, NORMAL_PRIOR, Parents, Regressions, Sample
from sigma.interop.structure.scores import Scores
from sigma.piecewise.grid import Floats, Indices

# Backward elimination starts from at most this many columns: those that are most correlated with the target.
MOST_TOGETHER = 2000
# Backfitting ends after so many sweeps, or when no effect moves by this share of the residuals' deviation.
MOST_SWEEPS, SETTLED = 100, 1e-3
# Rows with a missing cell are left aside if the others are this share of all, and this many for each column.
LEAST_COMPLETE_SHARE, ROWS_FOR_EACH = 0.25, 20
# Less of the target's variance than this share cannot be told from rounding.
LEAST_UNEXPLAINED = 1e-10


def are_enough(complete: NDArray[np.bool_], columns: int) -> bool:
    """Whether to regress on the complete rows alone. Guesses know nothing of how the columns go together."""
    return bool(complete.sum() >= max(LEAST_COMPLETE_SHARE * len(complete), ROWS_FOR_EACH * columns))


def regressions(sample: Sample, target: int, constraints: Constraints) -> Iterator[Structure]:
    """Stepwise selection, without effects and then with them. Yields the best so far."""
    sample, parents = sample.take(slice(MOST_ROWS)), list(constraints.required)
    usable = [c for c in range(len(parents)) if constraints.allows(c, target) and not descends(parents, c, target)]
    if are_enough(complete := sample.missing[usable].sum(axis=0) == 0, len(usable)):
        sample = sample.take(np.flatnonzero(complete))
    search, best, effects = _Search(sample, target, parents[target], usable), -np.inf, {}
    linked = {column for child, own in enumerate(parents) if own for column in (child, *own)}
    while True:
        for own, merit in search.climb():
            if merit > best:
                best, parents[target] = merit, tuple(search.sources.get(p, p) for p in own)
                effects = {search.sources[p]: search.effects[p] for p in own if p in search.sources}
            yield Structure(list(parents), effects=effects)
        if search.sources or not search.add_effects(linked):
            return


class _Search:
    """An effect's column has the discrete one that is its source, and costs the freedom that it took to fit."""

    def __init__(self, sample: Sample, target: int, required: Parents, usable: Sequence[int]) -> None:
        self.sample, self.target, self.required, self.usable = sample, target, required, list(usable)
        self.toll = float(np.log(len(sample.sizes)))  # what the best of so many useless columns gains by chance
        self.sources: dict[int, int] = {}
        self.effects: dict[int, Floats] = {}
        self.costs: dict[int, float] = {}

    def add_effects(self, linked: Collection[int]) -> bool:
        """Gives whether there are any. A column that is `linked` by a required arc has none."""
        sample, columns = self.sample, list(self.sample.columns)
        if not (discrete := [c for c in self.usable if sample.sizes[c] and c not in linked]):
            return False
        for source, (effect, freedom) in _backfit(sample, self.target, self._reals(), discrete).items():
            if (values := effect[sample.columns[source]] * ~sample.missing[source]).std() > 0:
                self.sources[new := len(columns)], self.effects[new] = source, effect
                self.costs[new] = max(freedom - 1, 0)
                columns.append(values / values.std())
        missing = np.concatenate([sample.missing, sample.missing[list(self.sources.values())]])
        self.sample = replace(sample, columns=columns, sizes=[*sample.sizes, *[0] * len(self.sources)], missing=missing)
        self.usable += self.sources
        return bool(self.sources)

    def climb(self) -> Iterator[tuple[Parents, float]]:
        """Columns may tell much together and nothing apart, so a first step is to what backward elimination leaves."""
        self._weaken_prior()
        own, now, scores = self.required, self._merit(self.required), Scores(self.sample)
        options = [self._significant((*own, *(c for c in self._reals() if c not in own)))]
        while True:
            yield own, now
            options += self._with_one_more(own, scores) + self._without_weakest(own)
            tried = {option: self._merit(option) for option in options if self.sample.fits([*option, self.target])}
            if not tried or tried[best := max(tried, key=tried.__getitem__)] <= now:
                return
            own, now, options = best, tried[best], []

    def _weaken_prior(self) -> None:
        """Beside a column that explains nearly all, the prior's spread would drown what the others explain."""
        sample, reals = self.sample, self._reals()
        if sample.length >= ROWS_FOR_EACH * (len(reals) + 1 + sum(self.costs.values())):
            lines = Regressions.of(replace(sample, prior=LEAST_UNEXPLAINED), self.target, reals)
            unexplained = max(lines.squares.item() / sample.length, LEAST_UNEXPLAINED)
            self.sample = replace(sample, prior=NORMAL_PRIOR * unexplained)

    def _reals(self) -> list[int]:
        reals, columns = self.sample.reals(self.usable), self.sample.columns
        return sorted(sorted(reals, key=lambda c: -abs(columns[c] @ columns[self.target]))[:MOST_TOGETHER])

    def _merit(self, parents: Parents) -> float:
        lines = Regressions.of(self.sample, self.target, parents)
        return float(left_out_normals(self.sample, self.target, parents, lines).sum()) - sum(map(self._cost, parents))

    def _cost(self, parent: int) -> float:
        return self.toll + self.costs.get(parent, 0.0)

    def _with_one_more(self, own: Parents, scores: Scores) -> list[Parents]:
        """A column and its effect take each other's place."""
        sample = self.sample
        free = [c for c in self.usable if c not in own and sample.fits([*own, c, self.target])]
        free = [c for c in free if sample.cells([*own, c]) <= 16 * MOST_SWITCH_VALUES]
        best = (free[k] for k in np.argsort(-scores.with_each(self.target, own, free))[:CANDIDATES])
        return [(*(p for p in own if self.sources.get(p, p) != self.sources.get(c, c)), c) for c in best]

    def _margins(self, parents: Parents) -> dict[int, float]:
        """What the likelihood would lose without each real parent, by Wald's statistic, less its cost."""
        lines = Regressions.of(self.sample, self.target, parents)
        variances = lines.inverses.diagonal(0, 1, 2) * (lines.squares / lines.counts)[:, None]
        losses = zip(self.sample.reals(parents), (lines.coefficients**2 / variances).sum(axis=0)[1:] / 2, strict=True)
        return {parent: loss - self._cost(parent) for parent, loss in losses if parent not in self.required}

    def _significant(self, parents: Parents) -> Parents:
        """Backward elimination, of the real parents that are not worth their cost or that there is no room for."""
        while weakest := sorted(margins := self._margins(parents), key=margins.__getitem__):
            if margins[weakest[0]] > 0 and len(parents) <= MOST_PARENTS:
                break
            dropped = set(weakest[: max((len(parents) - MOST_PARENTS) // 4, 1)])
            parents = tuple(p for p in parents if p not in dropped)
        return parents

    def _without_weakest(self, parents: Parents) -> list[Parents]:
        margins, optional = self._margins(parents), (p for p in parents if p not in self.required)
        dropped = sorted(optional, key=lambda p: margins.get(p, -self.toll))[: 2 * CANDIDATES]
        return [tuple(p for p in parents if p != each) for each in dropped]


def _backfit(sample: Sample, target: int, reals: list[int], discrete: list[int]) -> dict[int, tuple[Floats, float]]:
    """Each discrete column's effect beside the others and the reals, with its degrees of freedom."""
    design, residuals = sample.design(reals), sample.columns[target].copy()
    solver = np.linalg.solve(design.T @ design + NORMAL_PRIOR * np.eye(design.shape[1]), design.T)
    found = {column: (np.zeros(sample.sizes[column]), 0.0) for column in discrete}
    for _ in range(MOST_SWEEPS):
        residuals -= design @ (solver @ residuals)
        moved, left = 0.0, sample.length - design.shape[1] - sum(freedom for _, freedom in found.values())
        for column, (old, _) in found.items():
            noise = float(residuals @ residuals) / max(left, sample.length / 10)
            codes = sample.columns[column][known := ~sample.missing[column]]
            found[column] = _shrunk_means(codes, residuals[known] + old[codes], len(old), noise)
            residuals[known] -= (change := found[column][0] - old)[codes]
            moved = max(moved, float(abs(change).max()))
        if moved <= SETTLED * residuals.std():
            break
    return found


def _shrunk_means(codes: Indices, values: Floats, size: int, noise: float) -> tuple[Floats, float]:
    """The mean for each code, drawn towards 0 as far as the `noise` explains their spread, and the freedom left."""
    counts = np.bincount(codes, minlength=size)
    means = np.bincount(codes, values, size) / np.maximum(counts, 1)
    variance = max(float(counts @ means**2) - noise * np.count_nonzero(counts), 0.0) / max(len(codes), 1)
    shares = counts * variance / (counts * variance + noise + 1e-300)
    return shares * means, float(shares.sum())
