"""A table as numbers, and the statistics of one column with its parents: its family."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.language.limits import MAX_FUNCTION_VARIABLES, MAX_NORMAL_VARIABLES
from sigma.piecewise.grid import Floats, Indices

Parents = tuple[int, ...]

# A normal starts as that of its whole column, which is worth this many examples.
NORMAL_PRIOR = 0.1
GUESSING_SWEEPS = 8
# A family's table has at most this many cells, and a child at most this many parents.
MOST_CELLS, MOST_PARENTS = 2**16, MAX_NORMAL_VARIABLES - 1


@dataclass(frozen=True)
class Sample:
    """`columns` has codes, where `sizes` has the count of values, or else standard scores, where it has 0.

    A cell that is `missing` holds a guess. With several `copies` of each row, the counts average their guesses.
    A regression starts from `prior` examples of its whole column.
    """

    columns: Sequence[NDArray[Any]]
    sizes: Sequence[int]
    missing: NDArray[np.bool_]
    copies: int = 1
    prior: float = NORMAL_PRIOR

    @staticmethod
    def of(columns: Sequence[NDArray[Any]], sizes: Sequence[int], chance: np.random.Generator) -> Sample:
        """From codes with -1, or numbers with NaN, for what is missing. A discrete guess is another row's value."""
        missing = np.array(
            [column < 0 if size else np.isnan(column) for column, size in zip(columns, sizes, strict=True)]
        )
        filled = []
        for column, size, gaps in zip(columns, sizes, missing, strict=True):
            column = column.copy()
            column[gaps] = 0 if gaps.all() else chance.choice(column[~gaps], gaps.sum())
            filled.append(column if size else (column - column.mean()) / (column.std() or 1.0))
        sample = Sample(filled, sizes, missing)
        sample._guess_reals(chance)
        return sample

    def _guess_reals(self, chance: np.random.Generator) -> None:
        """Draw each from its regression on the other reals. Guesses that ignored them would hide a tight relation."""
        reals = self.reals(range(len(self.sizes)))
        for _ in range(GUESSING_SWEEPS if len(reals) > 1 and self.missing[reals].any() else 0):
            design = self.design(reals)
            precisions = np.linalg.inv(design.T @ design + NORMAL_PRIOR * np.eye(1 + len(reals))) * self.length
            for place, real in enumerate(reals, 1):
                gaps, own = self.missing[real], precisions[place, place]
                design[gaps, place] -= chance.normal(design[gaps] @ precisions[place] / own, own**-0.5)
                self.columns[real][gaps] = design[gaps, place]

    @property
    def length(self) -> int:
        return self.missing.shape[1]

    def take(self, rows: Indices | slice) -> Sample:
        return replace(self, columns=[column[rows] for column in self.columns], missing=self.missing[:, rows])

    def cells(self, members: Sequence[int]) -> int:
        return math.prod(self.sizes[member] or 1 for member in members)

    def reals(self, members: Sequence[int]) -> list[int]:
        return [member for member in members if not self.sizes[member]]

    def fits(self, family: Sequence[int]) -> bool:
        few = len(family) <= MAX_FUNCTION_VARIABLES or (
            len(family) <= MOST_PARENTS + 1 and len(family) - len(self.reals(family)) <= MAX_FUNCTION_VARIABLES - 2
        )
        return few and self.cells(family) <= MOST_CELLS

    def keys(self, members: Sequence[int]) -> Indices:
        """Each row's cell in a table over the discrete members."""
        keys = np.zeros(self.length, np.int64)
        for member in filter(self.sizes.__getitem__, members):
            keys = keys * self.sizes[member] + self.columns[member]
        return keys

    def counts(self, child: int, parents: Sequence[int]) -> Floats:
        """[values of the parents, values of the child]."""
        family = [*parents, child]
        return np.bincount(self.keys(family), minlength=self.cells(family)).reshape(-1, self.sizes[child]) / self.copies

    def design(self, members: Sequence[int]) -> Floats:
        """[rows, a constant and the real members]."""
        return np.column_stack([np.ones(self.length), *(self.columns[member] for member in self.reals(members))])

    def partition(self, members: Sequence[int]) -> list[Indices]:
        """The rows in each cell of the discrete members."""
        keys = self.keys(members)
        return np.split(keys.argsort(kind="stable"), np.bincount(keys, minlength=self.cells(members)).cumsum()[:-1])


@dataclass(frozen=True)
class Regressions:
    """A real child's least squares for each cell of its discrete parents. `inverses` are of the parents' scatters."""

    coefficients: Floats
    inverses: Floats
    squares: Floats
    counts: Floats

    @staticmethod
    def of(sample: Sample, child: int, parents: Sequence[int]) -> Regressions:
        """The prior's examples keep a cell with few rows from fitting them exactly."""
        design = sample.design([*parents, child])
        scatters = np.array([design[rows].T @ design[rows] for rows in sample.partition(parents)]) / sample.copies
        scatters = scatters + sample.prior * np.eye(scatters.shape[-1])
        inverses, products = np.linalg.inv(scatters[:, :-1, :-1]).astype(float), scatters[:, :-1, -1]
        coefficients = np.einsum("kij,kj->ki", inverses, products)
        return Regressions(
            coefficients, inverses, scatters[:, -1, -1] - (coefficients * products).sum(1), scatters[:, 0, 0]
        )


def log_normal(residuals: Floats, variances: Floats) -> Floats:
    return -0.5 * (residuals**2 / variances + np.log(2 * np.pi * variances))
