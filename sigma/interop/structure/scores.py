"""The marginal likelihood of a family: BDeu for a discrete child, and for a real one BGe in each discrete cell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from sigma.interop.structure.samples import MOST_CELLS, MOST_PARENTS, NORMAL_PRIOR, Parents, Sample
from sigma.piecewise.grid import Floats, Indices
from sigma.vm.bdeu import score_families
from sigma.vm.native.loading import loaded

# The examples that BDeu's prior is worth, in a whole table.
PRIOR_EXAMPLES = 5
# What a row's prior may be worth, once the structure is known.
ROW_PRIORS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20
# Scatters of all the real columns are kept if they have at most this many entries, for this many sets of discrete ones.
MOST_SCATTERED, MOST_REMEMBERED = 2**18, 256

_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Scores:
    """`nothing` is a candidate that adds no parent."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.nothing = sample, len(sample.sizes)
        self.widest = int(np.argmax(sample.sizes))
        sizes, columns = np.array([*sample.sizes, 1]), np.zeros((self.nothing, sample.length), np.uint32)
        rows, counts = [], []
        for position, size in enumerate(sizes[:-1]):
            tally = np.bincount(sample.columns[position], minlength=size) if size else np.zeros(0, np.int64)
            if size:
                columns[position] = (sample.columns[position] - tally.argmax()) % size
                rows.append(columns[position].astype(np.min_scalar_type(size)).argsort(kind="stable"))
                counts.append(np.roll(tally, -tally.argmax()))
        starts, listed = np.concatenate([[0], *counts]).cumsum(), np.concatenate([[0], *rows]).astype(np.uint32)[1:]
        self._sizes = sizes
        self._data = columns, sample.length, sample.copies, sizes, sizes.cumsum() - sizes, starts, listed
        room = max(MOST_CELLS, int(sizes.max()))
        self._room = [np.empty(size, np.uint32) for size in (sample.length, room, room)]
        self._places = {real: place for place, real in enumerate(sample.reals(range(self.nothing)), 1)}
        self._design, self._cells = sample.design(range(self.nothing)), lru_cache(MOST_REMEMBERED)(self._cells_of)

    def of(self, child: int, parents: Parents) -> float:
        return self.with_each(child, parents, [self.nothing]).item()

    def with_each(self, child: int, parents: Parents, candidates: Sequence[int]) -> Floats:
        """The score with each candidate added to the parents. Each such family must fit."""
        scores, added = np.empty(len(candidates)), np.array(candidates, np.int64)
        if not self.sample.sizes[child]:
            are_real = self._sizes[added] == 0
            scores[are_real] = self._of_real(child, parents, added[are_real].tolist())[1:] if are_real.any() else 0.0
            others = ((*parents, *[other] * (other != self.nothing)) for other in added[~are_real].tolist())
            scores[~are_real] = [self._of_real(child, family, [])[0] for family in others]
        elif len(added):
            family = np.array([*parents, child])
            assert self.sample.cells([*parents, child]) * self._sizes[added].max() <= len(
                self._room[-1]
            )  # the kernel trusts this
            loaded(score_families)(
                *self._data, family, len(family), added, len(added), PRIOR_EXAMPLES, *self._room, scores
            )
        return scores

    def _cells_of(self, discrete: Parents) -> tuple[Sequence[Indices], Floats, Floats | None]:
        """The rows of each cell that has any, or their scatters if those are small; and a gamma term by size."""
        cells = [rows for rows in self.sample.partition(discrete) if len(rows)]
        counts, freedom = (
            np.array([[len(rows) / self.sample.copies] for rows in cells]),
            np.arange(min(MOST_PARENTS, self.nothing) + 2) + 3.0,
        )
        gammas = (_log_gamma((counts + freedom) / 2) - _log_gamma(freedom / 2)).sum(axis=0)
        is_small = len(cells) * self._design.shape[1] ** 2 <= MOST_SCATTERED
        return (
            cells if not is_small else (),
            gammas,
            self._products(cells, slice(None), slice(None)) if is_small else None,
        )

    def _products(self, cells: Sequence[Indices], left: Any, right: Any) -> Floats:
        first, second = self._design[:, left], self._design[:, right]
        return np.array([first[rows].T @ second[rows] for rows in cells]) / self.sample.copies

    def _of_real(self, child: int, parents: Parents, reals: Sequence[int]) -> Floats:
        """The family's score, and then its score with each of some more real parents."""
        cells, gammas, scatters = self._cells(tuple(sorted(p for p in parents if p not in self._places)))
        own = [0, *(self._places[p] for p in parents if p in self._places), self._places[child]]
        more, size = [self._places[real] for real in reals], len(own)
        if scatters is None:
            products, added = self._products(cells, own, own + more), self._design[:, more] ** 2
            squares = np.array([added[rows].sum(axis=0) for rows in cells]) / self.sample.copies
        else:
            products, squares = scatters[:, own][:, :, own + more], scatters[:, more, more]
        counts, factor = products[:, 0, :1], np.linalg.cholesky(products[..., :size] + NORMAL_PRIOR * np.eye(size))
        logs, shares = np.log(factor.diagonal(0, 1, 2)), np.linalg.solve(factor, products[..., size:]) ** 2
        # What the parents leave of each candidate's squares, and the share of that which the child does not explain.
        left = squares + NORMAL_PRIOR - shares[:, :-1].sum(axis=1)
        unexplained = np.maximum(1 - shares[:, -1] / left, 1e-300)
        extra = np.arange(1 + len(more)) > 0
        residuals = logs[:, -1:] + np.log(np.insert(unexplained, 0, 1.0, axis=1)) / 2
        spreads = logs[:, :-1].sum() + np.log(np.insert(left, 0, 1.0, axis=1)).sum(axis=0) / 2
        prior = len(counts) * (size + extra) * math.log(NORMAL_PRIOR) - counts.sum() * math.log(math.pi) / 2
        return prior + gammas[size - 2 + extra] - spreads - ((counts + 1 + size + extra) * residuals).sum(axis=0)


def likeliest_prior(counts: Floats) -> float:
    """The count for each row of a table under which its counts are likeliest."""
    cells, rows = (np.unique(part[part > 0], return_counts=True) for part in (counts, counts.sum(axis=1)))

    def rising(start: float, values: Floats, times: Indices) -> float:
        return sum(
            n * (math.lgamma(start + value) - math.lgamma(start))
            for value, n in zip(values.tolist(), times.tolist(), strict=True)
        )

    return max(ROW_PRIORS, key=lambda prior: rising(prior / counts.shape[1], *cells) - rising(prior, *rows))
