"""A network that predicts a column of classes, chosen by how well it predicts each row that is left out.

Counts and least squares both give that in closed form. A change must gain clearly more than chance would, so a small
table keeps the structure that the search starts from: naive Bayes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from sigma.interop.structure.arcs import Constraints, Structure, descends
from sigma.interop.structure.samples import Parents, Regressions, Sample, log_normal
from sigma.interop.structure.scores import Scores
from sigma.piecewise.grid import Floats

# The search sees at most this many rows, and at most this many rows times classes.
MOST_ROWS, MOST_TERMS = 20_000, 200_000
# A column tries this many of the others as one more parent: those that tell most of it.
CANDIDATES = 8
# What the prior of a discrete column may be worth, for each of its values.
SMOOTHINGS = 1.0, 0.3, 0.1, 0.03
# A change must gain this many standard errors, and more in all than the 2 that one row's Brier score can.
SIGNIFICANCE, LEAST_GAIN = 2.0, 3.0
MOST_SWEEPS = 20
# Fewer columns than this are not cut together, since one that says nothing alone may say much beside others.
MANY_UNRELATED = 10


def is_clear(gains: Floats) -> bool:
    """Whether what a change gains on each row adds up to more than chance would give."""
    return bool(gains.sum() > max(LEAST_GAIN, SIGNIFICANCE * gains.std() * np.sqrt(len(gains))))


def brier_scores(probabilities: Floats, classes: np.ndarray) -> Floats:
    """For [classes, rows]. Unlike the logarithm it is bounded, so a few sure mistakes cannot decide a choice."""
    return 2 * probabilities[classes, np.arange(len(classes))] - (probabilities**2).sum(axis=0)


def left_out_normals(sample: Sample, child: int, parents: Parents, lines: Regressions) -> Floats:
    """The log density of each row, by the regression on the others of its cell."""
    keys, design = sample.keys(parents), sample.design(parents)
    residuals = sample.columns[child] - (design * lines.coefficients[keys]).sum(axis=1)
    leverages = np.empty(sample.length)
    for rows, inverse in zip(sample.partition(parents), lines.inverses, strict=True):
        leverages[rows] = ((design[rows] @ inverse) * design[rows]).sum(axis=1)
    variances = (lines.squares[keys] - residuals**2 / (1 - leverages)) / (lines.counts[keys] - 1)
    return log_normal(residuals / (1 - leverages), variances)


@dataclass(frozen=True)
class _Change:
    gain: float
    child: int
    parents: Parents


class ClassifierSearch:
    """`terms` has, for each column, its log probability given each class: [classes, rows]."""

    def __init__(self, sample: Sample, target: int, constraints: Constraints) -> None:
        self.sample = sample = sample.take(slice(min(MOST_ROWS, max(MOST_TERMS // sample.sizes[target], 1000))))
        self.target, self.constraints, self.scores = target, constraints, Scores(sample)
        self.classes, self.rows = sample.columns[target], np.arange(sample.length)
        self.parents, self.smoothing = list(naive(constraints, target).parents), SMOOTHINGS[0]
        self.total = self._total(self.smoothing)
        self.heights = self._heights(self.total)

    @property
    def structure(self) -> Structure:
        sizes = enumerate(self.sample.sizes)
        return Structure(list(self.parents), {column: self.smoothing * size for column, size in sizes if size})

    def _terms(self, child: int, parents: Parents, smoothing: float) -> Floats:
        """A column that the class has no part in says the same of each."""
        sample, target, classes = self.sample, self.target, self.sample.sizes[self.target]
        if target not in (*parents, child):
            return np.zeros(1)
        others = [parent for parent in parents if parent != target]
        if not sample.sizes[child]:
            lines, keys = Regressions.of(sample, child, (*others, target)), sample.keys(others) * classes
            cells, design = keys + np.arange(classes)[:, None], sample.design(others)
            means = np.array([(design * lines.coefficients[own]).sum(axis=1) for own in cells])
            terms = log_normal(sample.columns[child] - means, (lines.squares / lines.counts)[cells])
            terms[self.classes, self.rows] = left_out_normals(sample, child, (*others, target), lines)
            return terms * ~sample.missing[child]
        family = [target, *others, *[child] * (child != target)]
        counts = np.bincount(sample.keys(family), minlength=sample.cells(family)).reshape(classes, -1) + smoothing
        keys, size = sample.keys(family[1:]), sample.sizes[child]
        totals = (
            counts.reshape(classes, -1, size).sum(axis=2).repeat(size, axis=1)
            if child != target
            else np.full(counts.shape, 2.0)
        )
        terms, own = np.log(counts / totals)[:, keys], (self.classes, keys)
        terms[self.classes, self.rows] = np.log((counts[own] - 1) / (totals[own] - (child != target)))
        return terms * ~sample.missing[child]

    def _total(self, smoothing: float) -> Floats:
        start = np.zeros((self.sample.sizes[self.target], self.sample.length))
        return sum((self._terms(child, parents, smoothing) for child, parents in enumerate(self.parents)), start)

    def _heights(self, total: Floats) -> Floats:
        odds = np.exp(total - total.max(axis=0))
        return brier_scores(odds / odds.sum(axis=0), self.classes)

    def _options(self, child: int) -> Iterator[Parents]:
        """One parent more or fewer. A column loses the others with the class, and may regain it with one of them."""
        sample, own, required, target = self.sample, self.parents[child], self.constraints.required[child], self.target
        if target in own:
            yield from (required if p == target else tuple(o for o in own if o != p) for p in own if p not in required)
        elif self.constraints.allows(target, child) and not descends(self.parents, target, child):
            yield (own := (target, *own))
        else:
            return
        alike = (c for c, size in enumerate(sample.sizes) if bool(size) == bool(sample.sizes[child]) and c not in own)
        free = [c for c in alike if self.constraints.allows(c, child) and sample.fits([*own, c, child])]
        ranked = (free[k] for k in np.argsort(-self.scores.with_each(child, own, free)))
        yield from islice(((*own, c) for c in ranked if not descends(self.parents, c, child)), CANDIDATES)

    def _best_change(self, child: int, options: Iterator[Parents] | Sequence[Parents]) -> _Change:
        rest, best = self.total - self._terms(child, self.parents[child], self.smoothing), _Change(0.0, child, ())
        for parents in options:
            gains = self._heights(rest + self._terms(child, parents, self.smoothing)) - self.heights
            if gains.sum() > best.gain and is_clear(gains):
                best = _Change(float(gains.sum()), child, parents)
        return best

    def _smooth_anew(self) -> bool:
        totals = {smoothing: self._total(smoothing) for smoothing in SMOOTHINGS}
        best = max(totals, key=lambda smoothing: self._heights(totals[smoothing]).sum())
        if changed := is_clear(self._heights(totals[best]) - self.heights):
            self.smoothing, self.total, self.heights = best, totals[best], self._heights(totals[best])
        return changed

    def _cut_unrelated(self) -> None:
        """Many columns of noise do harm together, though none does enough alone."""
        parents, scores, required = list(self.parents), self.scores, self.constraints.required
        for child, own in enumerate(parents):
            if own == (self.target,) != required[child] and self.sample.fits([*own, child]):
                self.parents[child] = own if scores.of(child, own) > scores.of(child, ()) else ()
        heights = self._heights(total := self._total(self.smoothing))
        if self.parents.count(()) - parents.count(()) >= MANY_UNRELATED and is_clear(heights - self.heights):
            self.total, self.heights = total, heights
        else:
            self.parents = parents

    def run(self) -> Iterator[Structure]:
        """Yields the best so far. Gains seldom grow, so one is worked out again only when it is the greatest."""
        children = [child for child in range(len(self.parents)) if child != self.target]
        self._cut_unrelated()
        for _ in range(MOST_SWEEPS):
            changed, gains, fresh = self._smooth_anew(), dict.fromkeys(children, np.inf), dict[int, _Change]()
            while gains[child := max(gains, key=gains.__getitem__)] > 0:
                if child in fresh:
                    self._take(fresh[child])
                    changed, fresh = True, {}
                else:
                    fresh[child] = self._best_change(child, self._options(child))
                    gains[child] = fresh[child].gain
                yield self.structure
            if not changed:
                return

    def _take(self, change: _Change) -> None:
        self.total -= self._terms(change.child, self.parents[change.child], self.smoothing)
        self.total += self._terms(change.child, change.parents, self.smoothing)
        self.parents[change.child], self.heights = change.parents, self._heights(self.total)


def naive(constraints: Constraints, target: int) -> Structure:
    """The target is a parent of every column that the constraints let it be."""
    parents = list(constraints.required)
    for child, own in enumerate(parents):
        if target not in own and constraints.allows(target, child) and not descends(parents, target, child):
            parents[child] = (target, *own)
    return Structure(parents, normal=False)
