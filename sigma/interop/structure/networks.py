"""A network over all the columns. Missing cells are guessed and the search is run again, in turns: structural EM."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.interop.structure.arcs import Constraints, Structure
from sigma.interop.structure.orders import Family, OrderSearch
from sigma.interop.structure.samples import Parents, Regressions, Sample, log_normal
from sigma.interop.structure.scores import Scores, likeliest_prior
from sigma.piecewise.grid import Floats, Indices

# The search sees at most this many rows. Past so many columns, each has only its most related ones as candidates.
MOST_ROWS, MANY_COLUMNS, CANDIDATES = 100_000, 100, 30
# The columns that all the starts of a search may place between them, and the most starts.
PLACINGS, MOST_STARTS = 160, 4
# The engine solves normals once for each joint value of their discrete parents.
MOST_SWITCH_VALUES = 64
# With missing cells, the searches, the sweeps over the guesses between two, and the proposals for each in a sweep.
ROUNDS_OF_GUESSING, SWEEPS, PROPOSALS = 6, 8, 3
# One guess for each cell would be noise that the search takes for arcs, so rows are copied until there are so many.
ROWS_GUESSED, MOST_COPIES = 20_000, 8


def networks(sample: Sample, constraints: Constraints, chance: np.random.Generator) -> Iterator[Structure]:
    """Yields the best so far, after each small piece of work."""
    sample = sample.take(slice(MOST_ROWS))
    if sample.missing.any():
        copies = min(max(ROWS_GUESSED // sample.length, 1), MOST_COPIES)
        sample = replace(sample.take(np.tile(np.arange(sample.length), copies)), copies=copies)
    orders = [list(TopologicalSorter(dict(enumerate(constraints.required))).static_order())]
    starts, best = min(MOST_STARTS, PLACINGS // len(sample.sizes)), Structure(constraints.required)
    for left in reversed(range(ROUNDS_OF_GUESSING if sample.missing.any() else 1)):
        scores = Scores(_emboldened(sample) if left >= ROUNDS_OF_GUESSING // 2 else sample)
        families, searches = _families(scores, constraints), list[OrderSearch]()
        orders += [] if left else [chance.permutation(orders[0]).tolist() for _ in range(starts - 1)]
        for order in orders:
            search = OrderSearch(families, order)
            for count, _ in enumerate(search.improve(chance)):
                yield (best := Structure(search.parents) if not searches and count % len(order) == 0 else best)
            searches.append(search)
            winner = max(searches, key=lambda each: each.score)
            best = Structure(winner.parents)
        orders = [winner.order]
        for _ in range(SWEEPS if left else 0):
            _guess_again(sample, best.parents, chance)
            yield best
    priors = {c: likeliest_prior(sample.counts(c, own)) for c, own in enumerate(best.parents) if sample.sizes[c]}
    yield Structure(best.parents, priors)


def _emboldened(sample: Sample) -> Sample:
    """Guesses weaken each arc that their network lacks, so that it would never be found. But counts that average
    several guesses are less noisy than those of real rows, so the early searches may take them as that many more.
    """
    complete_pairs = (1 - sample.missing.mean()) ** 2
    return replace(sample, copies=round(complete_pairs * sample.copies + 1 - complete_pairs))


def _families(scores: Scores, constraints: Constraints) -> list[Family]:
    sample, columns = scores.sample, range(len(scores.sample.sizes))
    switches, families = _switches(scores, constraints), []
    for child in columns:
        usable = (
            p for p in columns if (sample.sizes[p] if sample.sizes[child] else not sample.sizes[p] or p in switches)
        )
        allowed = [p for p in usable if constraints.allows(p, child) and sample.fits([p, child])]
        if len(columns) > MANY_COLUMNS:
            allowed = [allowed[k] for k in np.argsort(-scores.with_each(child, (), allowed))[:CANDIDATES]]
        families.append(Family(scores, child, constraints.required[child], allowed))
    return families


def _switches(scores: Scores, constraints: Constraints) -> set[int]:
    """The discrete columns that real ones may have as parents: those that tell most of them, while there is room."""
    sample = scores.sample
    reals, discrete = sample.reals(range(len(sample.sizes))), [c for c, size in enumerate(sample.sizes) if size]
    chosen = {parent for child in reals for parent in constraints.required[child] if sample.sizes[parent]}
    narrow = [column for column in discrete if sample.sizes[column] <= MOST_SWITCH_VALUES]
    gains = sum(
        (np.maximum(scores.with_each(r, (), narrow) - scores.of(r, ()), 0) for r in reals), np.zeros(len(narrow))
    )
    for column in (narrow[k] for k in np.argsort(-gains)):
        chosen.update([column] * (sample.cells([*{*chosen, column}]) <= MOST_SWITCH_VALUES))
    return chosen


class _Conditional:
    """A family's distribution, as the sample now has it."""

    def __init__(self, sample: Sample, child: int, parents: Parents) -> None:
        self.child, self.parents = child, parents
        if sample.sizes[child]:
            counts = sample.counts(child, parents) + 1 / sample.sizes[child]
            self.table = counts / counts.sum(axis=1, keepdims=True)
        else:
            self.lines = Regressions.of(sample, child, parents)

    def _normals(self, rows: Sample) -> tuple[Floats, Floats]:
        keys, lines = rows.keys(self.parents), self.lines
        return (rows.design(self.parents) * lines.coefficients[keys]).sum(axis=1), (lines.squares / lines.counts)[keys]

    def log_probabilities(self, rows: Sample) -> Floats:
        if rows.sizes[self.child]:
            return np.log(self.table.ravel()[rows.keys([*self.parents, self.child])])
        means, variances = self._normals(rows)
        return log_normal(rows.columns[self.child] - means, variances)

    def draw(self, rows: Sample, chance: np.random.Generator) -> NDArray[Any]:
        if rows.sizes[self.child]:
            return (self.table.cumsum(axis=1)[rows.keys(self.parents), :-1] < chance.random((rows.length, 1))).sum(
                axis=1
            )
        means, variances = self._normals(rows)
        return chance.normal(means, np.sqrt(variances))


def _guess_again(sample: Sample, parents: Sequence[Parents], chance: np.random.Generator) -> None:
    """One sweep of Metropolis-Hastings. A value is drawn given its parents, and its children accept it or not."""
    conditionals = [_Conditional(sample, child, own) for child, own in enumerate(parents)]
    for column in np.flatnonzero(sample.missing.any(axis=1)).tolist():
        gaps: Indices = np.flatnonzero(sample.missing[column])
        rows, children = sample.take(gaps), [each for each in conditionals if column in each.parents]
        for _ in range(PROPOSALS):
            old, before = rows.columns[column].copy(), sum(child.log_probabilities(rows) for child in children)
            rows.columns[column][:] = conditionals[column].draw(rows, chance)
            gains = sum(child.log_probabilities(rows) for child in children) - before
            np.copyto(rows.columns[column], old, where=gains < -chance.exponential(size=len(gaps)))
        sample.columns[column][gaps] = rows.columns[column]
