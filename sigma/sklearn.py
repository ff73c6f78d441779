"""`sigma.learn` as scikit-learn estimators. They take numbers, words and missing cells as they come."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sigma.extras import require
from sigma.interop.classifiers.guessing import most_codes
from sigma.interop.classifiers.predicting import predict
from sigma.interop.classifiers.quantities import date_formats
from sigma.interop.classifiers.training import learn
from sigma.language import identifier
from sigma.piecewise import Piecewise
from sigma.tables import Column, read_table

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["SigmaClassifier", "SigmaRegressor"]

_AS_THEY_COME = {"dtype": None, "ensure_all_finite": "allow-nan"}


class _Estimator(BaseEstimator):
    """After `fit`, `agent_` holds the network, `arcs_` lists each parent and child, and `target_` names the target."""

    def __init__(
        self, *, structure: str = "learned", required: Any = (), forbidden: Any = (), random_state: Any = 0
    ) -> None:
        self.structure, self.required, self.forbidden, self.random_state = structure, required, forbidden, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _columns(self, cells: NDArray[Any]) -> dict[str, Any]:
        names = getattr(self, "feature_names_in_", [f"x{position}" for position in range(cells.shape[1])])
        return dict(zip(names, cells.T, strict=True))

    def _learn(self, given: Any, cells: NDArray[Any], target: NDArray[Any], kind: str) -> Self:
        table = read_table(self._columns(cells)).whole()
        dtypes = getattr(given, "dtypes", [None] * cells.shape[1])
        types = {
            name: "symbols" if str(dtype).lower().startswith(("categor", "enum")) else _kind(column, kind == "reals")
            for (name, column), dtype in zip(table.columns.items(), dtypes, strict=True)
        }
        self.target_ = identifier("y", {name.casefold() for name in types})
        learned = learn(
            self._columns(cells) | {self.target_: target},
            self.target_,
            structure=self.structure,
            required=self.required,
            forbidden=self.forbidden,
            holdout=0,
            seed=check_random_state(self.random_state).randint(2**31 - 1),
            types=types | {self.target_: kind},
        )
        self.agent_, self.arcs_ = learned.agent, learned.arcs
        return self

    def _beliefs(self, X: Any) -> Piecewise:
        check_is_fitted(self)
        columns = self._columns(validate_data(self, X, reset=False, **_AS_THEY_COME))
        (beliefs,) = predict(self.agent_, columns, self.target_).recorded.values()
        return beliefs


def _kind(column: Column, amounts: bool) -> str:
    """No column is left out as an id, since the caller has chosen them. Few whole numbers are separate values."""
    labels, codes = column.as_labels()
    are_few = len(labels) <= most_codes(len(codes), classes=False)
    if not are_few and date_formats(column):
        return "reals"
    if any(isinstance(label, str) or (isinstance(label, bool) and not amounts) for label in labels):
        return "symbols"
    return "symbols" if are_few and all(label % 1 == 0 for label in labels) and not amounts else "reals"


class SigmaClassifier(ClassifierMixin, _Estimator):
    """A Bayesian network whose structure is chosen to predict the class. The options are those of `sigma.learn`."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a network's structure and functions, to predict the classes `y`."""
        cells, labels = validate_data(self, X, y, **_AS_THEY_COME)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return self._learn(X, cells, codes, "integers")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For each row, the probability of each of `classes_`."""
        return self._beliefs(X).to_numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class of each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class SigmaRegressor(RegressorMixin, _Estimator):
    """A linear regression on the numeric columns that help, for each value of the other columns that do."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a network's structure and functions, to predict the numbers `y`."""
        cells, numbers = validate_data(self, X, y, y_numeric=True, **_AS_THEY_COME)
        return self._learn(X, cells, numbers.astype(float), "reals")

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The mean for each row, and with `return_std` its standard deviation too."""
        beliefs = self._beliefs(X)
        return (beliefs.mean(), beliefs.std()) if return_std else beliefs.mean()
