"""Fits to the means of conditions."""

import numpy as np
import pytest
from scipy import stats

import sigma

LINE = sigma.parse("""
PARAMETER base = 0  PARAMETER slope = 0  PARAMETER load = 1
TYPE size = 1..6  TYPE kind = {target, foil}
PREDICATE Size(n:size%)  PREDICATE Latency() signal  PREDICATE Curve(kind:kind n:size) signal
PREDICATE Loaded() signal  PREDICATE Small()
CONDITIONAL A Conditions: Size(n:n) Actions: Latency() = base + slope * n
CONDITIONAL B Actions: Curve(kind:target n:n) = base + slope * n  Curve(kind:foil n:n) = 2 * slope * n
CONDITIONAL C Actions: Loaded() = base + slope * load
CONDITIONAL D Conditions: Size(n:1..2) Actions: Small()
""")
BOUNDS = {"base": (-5, 5), "slope": (-1, 1)}
SIZES, TIMES = [1, 2, 3, 4, 5, 6], [0.44, 0.47, 0.53, 0.55, 0.58, 0.64]


def calibrate(means, bounds=None, model=LINE, **options):
    cycles = {} if "data" in options else {"cycles": 1}
    return sigma.calibrate(model, bounds, means=means, **{"workers": 1} | cycles | options)


def test_a_straight_line_has_the_estimates_and_intervals_of_a_regression():
    found, line = calibrate({"n": SIZES, "Curve.target": TIMES}, BOUNDS, starts=1), stats.linregress(SIZES, TIMES)
    assert found.values == pytest.approx({"base": line.intercept, "slope": line.slope}, abs=1e-4)
    assert found.intervals["slope"] == pytest.approx(stats.t.interval(0.95, 4, line.slope, line.stderr), abs=1e-4)


@pytest.mark.parametrize(
    ("means", "options"),
    [
        ({"size": SIZES, "latency": TIMES}, {}),
        ({"n": SIZES, "Kind": ["Target"] * 6, "Curve": TIMES}, {}),
        ({"load": SIZES, "Loaded": TIMES}, {}),
        ({"set": list("abcdef"), "Latency": TIMES}, {"data": {"Set": list("fedcba") * 2, "Size": SIZES[::-1] * 2}}),
    ],
    ids=["percept", "arguments", "parameter", "trials"],
)
def test_each_kind_of_column_sets_a_condition(means, options):
    found = calibrate(means, None, LINE.with_parameters(base=1, slope=2), **options)
    assert [list(row.values())[-2:] for row in found.predictions] == [[t, 1 + 2 * n] for n, t in enumerate(TIMES, 1)]


def test_a_mean_can_be_over_the_trials_in_which_a_fact_holds():
    data = {"block": [1, 1, 1, 1, 2], "Size": [1, 2, 5, 6, 6], "Latency": [9] * 5}
    means = {"block": ["1.0", "2"], "Small": [0.4, 0], "Latency": [1, None]}
    found = calibrate(means, None, LINE.with_parameters(slope=1), data=data, measures=["Small", "Latency if Small"])
    assert [list(row.values()) for row in found.predictions] == [["1.0", 0.4, 0.5, 1, 1.5], ["2", 0, 0, None, 0]]
    assert found.statistics["Latency rmse"] == 0.5 and found.statistics["observations"] == 3


def test_a_parameter_may_be_named_like_a_column():
    model = sigma.parse("""PARAMETER latency = 1  PARAMETER delay = 0
    PREDICATE Latency() signal  PREDICATE Delay() signal
    CONDITIONAL A Conditions: Delay() Actions: Latency() = latency""")
    found = calibrate({"Delay": [1, 2], "Latency": [2, 4]}, {"latency": (0, 5)}, model, intervals=False, starts=1)
    assert found.values["latency"] == pytest.approx(2, abs=1e-3)


def test_exact_means_of_two_measures_give_back_their_parameters():
    means = {"n": [1, 2], "Curve.target": [0.5, 0.7], "Curve.foil": [0.4, 0.8]}
    assert calibrate(means, BOUNDS, intervals=False, starts=1).values == pytest.approx(
        {"base": 0.3, "slope": 0.2}, abs=1e-4
    )


def test_a_noisy_model_is_fitted_from_a_start_at_which_it_is_not():
    model = sigma.parse("""PARAMETER noise = 0  TYPE step = 1..4  PREDICATE Over(at:step)
    CONDITIONAL A Where: noise * normal() > n / 2 Actions: Over(at:n)""")
    means = {"at": [1, 2, 3, 4], "Over": stats.norm.sf(np.arange(1, 5) / 2, scale=1.5)}
    found = calibrate(means, {"noise": (0, 5)}, model, intervals=False, starts=1)
    assert found.values["noise"] == pytest.approx(1.5, abs=0.5) and found.statistics["seeds"] == 100


def test_a_likelihood_of_steps_is_searched_without_slopes():
    model = sigma.parse("PARAMETER a = 0  PREDICATE Y() signal  CONDITIONAL A Actions: Y() = floor(a)")
    found = calibrate({"Y": [616.9, 617.1, 617]}, {"a": (0, 1000)}, model)
    assert 617 <= found.values["a"] < 618 and found.intervals["a"] == pytest.approx((617, 618), abs=0.2)


def test_a_parameter_that_must_be_whole_is_refused():
    model = sigma.parse("PARAMETER n = 2  TYPE t = 1..n  PREDICATE Y() signal  CONDITIONAL A Actions: Y() = n")
    with pytest.raises(sigma.DataError, match="all values that were tried but its own"):
        calibrate({"Y": [5, 5]}, {"n": (1, 9)}, model)


def test_each_person_has_their_own_means():
    means = {"who": ["x"] * 6 + ["y"] * 6, "Size": SIZES * 2, "Latency": [*TIMES, *np.add(TIMES, 1)]}
    found = calibrate(means, {"base": (-5, 5)}, starts=1, person="who", intervals=False, level=0.5)
    assert found["y"].values["base"] - found["x"].values["base"] == pytest.approx(1, abs=1e-3)
    assert np.subtract(found.intervals["base"], found.values["base"]) == pytest.approx([-0.5, 0.5], abs=1e-3)


@pytest.mark.parametrize(
    ("means", "options", "message"),
    [
        ({"Sise": [1], "Latency": [1]}, {}, 'column "Sise" of the means names no predicate.*Size'),
        ({"Size": [1], "RT": [1]}, {}, "none of the means' columns"),
        ({"Size": [1], "Latency": [1]}, {"measures": "Loaded"}, "no column Loaded"),
        ({"Size": [1, None], "Latency": [1, 2]}, {}, "row 2, column Size: a condition cannot be left empty"),
        ({"Size": [1, 2], "Latency": [1, "slow"]}, {}, "row 2, column Latency"),
        ({"n": [1], "Curve": [1]}, {}, "need a column kind"),
        ({"n": [1, 9], "Curve.foil": [1, 2]}, {}, "row 2, column n: .*9"),
        ({"slope": [1], "Loaded": [1]}, {}, "slope is a column of the means"),
        ({"Size": [1], "Latency": [1]}, {}, "too few observations"),
        ({"Size": [1, 2], "Latency": [1, 2]}, {"data": {"Size": [1]}}, "row 2: the data has no trial with this Size"),
        ({"Size": [1, 2], "Latency": [1, 2]}, {"cycles": None}, "never halts"),
    ],
)
def test_a_mistake_is_named(means, options, message):
    with pytest.raises(sigma.SigmaError, match=message):
        calibrate(means, BOUNDS, **options)


def test_the_index_of_a_frame_can_set_the_conditions():
    pd = pytest.importorskip("pandas")
    trials, line = pd.DataFrame({"Size": SIZES, "Latency": TIMES}), stats.linregress(SIZES, TIMES)
    means, options = trials.groupby("Size").mean(), {"intervals": False, "starts": 1}
    for found in (
        calibrate(means, BOUNDS, **options),
        calibrate(None, BOUNDS, data=trials.set_index("Size"), **options),
        calibrate(means, BOUNDS, data=trials, **options),
    ):
        assert found.values == pytest.approx({"base": line.intercept, "slope": line.slope}, abs=1e-4)
    with pytest.raises(sigma.DataError, match='column "kind_of_trial" of the means names no predicate'):
        calibrate(means.rename_axis("kind_of_trial"), BOUNDS)


def test_a_column_of_times_is_not_taken_for_a_second_measure():
    model = sigma.parse(
        "PARAMETER k = 1 PREDICATE RT() signal CONDITIONAL A Conditions: Time() = t Actions: RT() = k*t"
    )
    means = {"Time": [1, 4, 9], "RT": [0.3, 1.2, 2.7]}
    with pytest.raises(sigma.DataError, match="name the measures to fit: the model predicts Time, RT"):
        calibrate(means, {"k": (0, 5)}, model)
    found = calibrate(means, {"k": (0, 5)}, model, measures=["RT"], intervals=False, starts=1)
    assert found.values["k"] == pytest.approx(0.3, abs=1e-4)
