"""Supervised concepts on the UCI data sets, with the models that `sigma learn` writes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper.results import Result, near
from benchmarks.trials import data_file
from sigma.interop.classifiers.training import learn

FOLDS = 10


class DataSet(NamedTuple):
    """`reference` is the accuracy of scikit-learn's CategoricalNB, or GaussianNB on reals, over the same folds."""

    target: int
    reference: float
    has_ids: bool = False
    real: bool = False


DATA_SETS = {
    "agaricus-lepiota": DataSet(0, 95.54),
    "house-votes-84": DataSet(0, 90.11),
    "breast-cancer-wisconsin": DataSet(-1, 97.28, has_ids=True),
    "car": DataSet(-1, 85.36),
    "tic-tac-toe": DataSet(-1, 69.83),
    "soybean-large": DataSet(0, 83.71),
    "nursery": DataSet(-1, 90.32),
    "zoo": DataSet(-1, 94.06, has_ids=True),
    "iris": DataSet(-1, 95.33, real=True),
    "wine": DataSet(0, 97.75, real=True),
}


def _columns(cells: NDArray[np.str_]) -> dict[str, list[str]]:
    return {f"C{index}": column for index, column in enumerate(cells.T.tolist())}


def cross_validated(name: str, structure: str = "learned") -> Result:
    data_set = DATA_SETS[name]
    cells = np.array(
        [line.split(",")[data_set.has_ids :] for line in data_file(f"uci/{name}.data").read_text().split()]
    )
    if not data_set.real:  # as for the reference, every value is a category, and so is "?"
        cells = np.char.add("is ", cells)
    cells = cells[np.random.RandomState(0).permutation(len(cells))]
    folds, target, hits = np.arange(len(cells)) % FOLDS, f"C{data_set.target % cells.shape[1]}", 0
    for fold in range(FOLDS):
        classifier = learn(_columns(cells[folds != fold]), target, structure=structure, holdout=0)
        testing = _columns(cells[folds == fold])
        truth = testing.pop(target)
        with warnings.catch_warnings(action="ignore"):  # a fold may hold a value that the others lack
            hits += sum(
                str(guess) == true for guess, true in zip(classifier.predict(testing)[target], truth, strict=True)
            )
    return near(f"{name}, {structure}", hits / len(cells), data_set.reference)


def uci(_: range) -> Iterator[Result]:
    errors = []
    for name, data_set in DATA_SETS.items():
        yield cross_validated(name, "naive")
        yield (learned := cross_validated(name))
        errors += [] if data_set.real else [1 - learned.value]
    yield Result("mean error of the learned structures, on the discrete sets", fmean(errors), most=0.058, form=".2%")
