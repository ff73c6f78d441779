"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from sigma.sklearn import SigmaClassifier, SigmaRegressor


@pytest.mark.parametrize("estimator", [SigmaClassifier, SigmaRegressor])
def test_they_pass_the_estimator_checks(estimator):
    results = check_estimator(estimator(), on_fail=None, on_skip=None)
    assert len(results) > 40 and [each["check_name"] for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("estimator", "load", "least"), [(SigmaClassifier, load_iris, 0.92), (SigmaRegressor, load_diabetes, 0.45)]
)
def test_they_work_in_a_pipeline(estimator, load, least):
    assert cross_val_score(make_pipeline(StandardScaler(), estimator()), *load(return_X_y=True), cv=3).mean() > least


@pytest.mark.parametrize("labels", [["yes", "Yes"], [10, -3], [True, False], ["1", "01"], [2.0, 7.0]])
def test_labels_come_back_as_they_came(labels):
    frame = pd.DataFrame({"Y": ["a", "b", "a", None] * 10, "size (m)": [1.5, 7.5, np.nan, 8.1] * 10, "ok": [True] * 40})
    frame["kind"] = pd.Categorical([1.5, 2.5] * 20)
    y = np.array(labels * 20)
    predicted = SigmaClassifier().fit(frame, y).predict(frame)
    assert predicted.dtype == y.dtype and (predicted == y).all()


def linear_cases():
    chance = np.random.default_rng(0)
    common, gap = chance.normal(size=(2, 800))
    many, flags = chance.normal(size=(800, 50)), chance.random((800, 12)) < 0.5
    yield pytest.param(np.column_stack([common, common + gap / 50]), gap, id="a difference")
    yield pytest.param(many, many.sum(axis=1), id="fifty reals")
    yield pytest.param(flags, flags.sum(axis=1), id="Booleans")


@pytest.mark.parametrize(("inputs", "means"), list(linear_cases()))
def test_the_regressor_finds_a_linear_relation(inputs, means):
    targets = np.random.default_rng(1).normal(means, 0.1)
    assert SigmaRegressor().fit(inputs[:400], targets[:400]).score(inputs[400:], targets[400:]) > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_missing_cells_do_not_hide_a_tight_relation(seed):
    chance = np.random.default_rng(seed)
    classes, first = chance.random(300) < 0.5, chance.normal(0, 5, 300)
    inputs = np.column_stack([first, chance.normal(first + 2 * classes, 0.3)])
    gappy = np.where(chance.random(inputs.shape) < 0.1, np.nan, inputs)
    assert SigmaClassifier().fit(gappy, classes).score(inputs, classes) > 0.97


def test_a_column_of_times_is_a_quantity():
    pandas, days = pytest.importorskip("pandas"), np.random.default_rng(0).uniform(0, 1000, 200)
    frame = pandas.DataFrame({"When": pandas.Timestamp("2020") + pandas.to_timedelta(days, "D").round("s")})
    assert SigmaRegressor().fit(frame[:150], days[:150]).score(frame[150:], days[150:]) > 0.999
