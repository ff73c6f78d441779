"""Likelihoods of trials against ones written in NumPy, and the recovery of simulated people."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

import sigma

CHOOSER = """
PARAMETER rate = .5  PARAMETER temperature = .25  PARAMETER caution = 1
TYPE arm = {left, right}
PREDICATE Selected(operator:arm!) closed select=boltzmann(temperature)
PREDICATE Value(arm:arm) signal closed  PREDICATE Reward() signal  PREDICATE RT() signal
CONDITIONAL Propose Conditions: Value(arm:a) = v Actions: Selected(operator:a) = v
CONDITIONAL Learn Conditions: Selected(operator:a) Value(arm:a) = v Reward() = r
  Actions: Value(arm:a) = v + rate * (r - v)
CONDITIONAL Wait Conditions: Value(arm:left) = l Value(arm:right) = r Actions: RT() = .3 + caution * exp(-abs(l - r))
"""
ARMS = ["left", "right"]


def simulated(seed, count=80, rate=0.3, caution=1.0):
    random, values, rows = np.random.default_rng(seed), np.zeros(2), []
    for _ in range(count):
        arm = random.choice(2, p=special.softmax(values / 0.25))
        time = (0.3 + caution * math.exp(-abs(values[0] - values[1]))) * random.lognormal(0, 0.2)
        reward = random.choice([-1.0, 1.0], p=[0.4, 0.6] if arm else [0.6, 0.4])
        values[arm] += rate * (reward - values[arm])
        rows.append((ARMS[arm], reward, time))
    return dict(zip(["Selected", "Reward", "RT"], map(list, zip(*rows, strict=True)), strict=True))


def by_numpy(data, rate=0.5, caution=1.0):
    """The log likelihood of the choices, and that of the times."""
    values, choices, medians = np.zeros(2), 0.0, []
    for choice, reward in zip(data["Selected"], data["Reward"], strict=True):
        medians.append(0.3 + caution * math.exp(-abs(values[0] - values[1])))
        if choice is not None:
            choices += special.log_softmax(values / 0.25)[arm := ARMS.index(choice)]
            values[arm] += rate * (reward - values[arm])
    deviation = np.sqrt(np.mean(np.log(np.divide(data["RT"], medians)) ** 2))
    return choices, stats.lognorm.logpdf(data["RT"], deviation, scale=medians).sum()


def calibrate(text, bounds=None, **options):
    return sigma.calibrate(sigma.parse(text), bounds, **{"workers": 1} | options)


def likelihood(text, data, measures=(), **options):
    return calibrate(text, data=data, measures=measures, **options).statistics["log likelihood"]


def test_choices_and_times_have_the_likelihood_that_numpy_gives():
    data = simulated(0)
    data["Selected"][5] = data["Selected"][6] = None
    assert likelihood(CHOOSER, data, "Selected") == pytest.approx(by_numpy(data)[0])
    assert likelihood(CHOOSER, data, ["log likelihood Selected", "log RT"]) == pytest.approx(sum(by_numpy(data)))
    swept = sigma.sweep(sigma.parse(CHOOSER), {"rate": 0.2}, data=data, measures="log likelihood Selected", workers=1)
    assert swept["log likelihood Selected"] == [pytest.approx(by_numpy(data, 0.2)[0])]


def test_a_log_of_cycles_gives_the_same_as_a_table_of_trials():
    data = simulated(1)
    choices = [cell for choice in data["Selected"] for cell in (choice, None)]
    rewards = [cell for reward in data["Reward"] for cell in (None, reward)]
    for column in ("Selected", "Selected*Next"):
        assert likelihood(CHOOSER, {column: choices, "Reward": rewards}) == pytest.approx(by_numpy(data)[0])


def test_proposals_that_read_the_last_choice_do_not_see_the_next():
    sticky = """TYPE arm = {left, right}  PREDICATE Selected(operator:arm!) closed select=boltzmann(1)
    CONDITIONAL Any Actions: Selected(operator:*) = -1  CONDITIONAL Again Conditions: Selected(operator:a) Actions: Selected(operator:a) = 2"""  # noqa: E501
    expected = np.log([0.5, special.expit(2), special.expit(-2)]).sum()
    assert likelihood(sticky, {"Selected": ["left", "left", "right"]}) == pytest.approx(expected)
    with pytest.raises(sigma.DataError, match="cannot be scored and applied in one row"):
        likelihood(
            CHOOSER + "CONDITIONAL A Conditions: Selected(operator:a) Actions: Selected(operator:a)",
            simulated(0),
            "Selected",
        )


def test_linked_responses_are_scored_jointly():
    linked = """TYPE arm = {left, right}  PREDICATE A(v:arm%)  PREDICATE B(v:arm%)
    CONDITIONAL P Condacts: A(v:a) Function(_a_): [.2 .8] Learning: off
    CONDITIONAL L Condacts: A(v:a) B(v:b) Function(a,_b_): [[.9 .1] [.3 .7]] Learning: off"""
    data = {"A": ["left", "right", None], "B": ["left", "left", "right"]}
    assert likelihood(linked, data, ["A", "B"]) == pytest.approx(math.log(0.18 * 0.24 * (0.02 + 0.56)))


def test_facts_signals_and_densities_are_scored():
    model = """TYPE s = real  PREDICATE Right()  PREDICATE Size() signal closed  PREDICATE Wait(v:s%)
    CONDITIONAL A Conditions: Size() = n Actions: Right() = .8  Size() = n + 1
    CONDITIONAL B Condacts: Wait(v:t) Function(_t_): normal(1, .01) Learning: off"""
    assert likelihood(model, {"Right": ["TRUE", "false", None]}) == pytest.approx(math.log(0.8 * 0.2))
    assert likelihood(model, {"Size": [1.5, None, 2.5]}) == pytest.approx(2 * stats.norm.logpdf(0.5, 0, 0.5))
    assert likelihood(model, {"Wait": [2, None]}) == pytest.approx(stats.norm.logpdf(2, 1, 0.01))


def test_the_estimates_and_their_intervals_are_those_of_the_profile():
    data, bounds = simulated(2), {"rate": (0, 1), "caution": (0.01, 100)}
    found = calibrate(CHOOSER, bounds, data=data, measures=["Selected", "log RT"], starts=1)
    best = optimize.minimize(lambda x: -sum(by_numpy(data, *x)), [0.3, 1], method="Nelder-Mead")
    assert list(found.values.values()) == pytest.approx(best.x, rel=2e-3)
    for rate in found.intervals["rate"]:
        profile = optimize.minimize_scalar(lambda x: -sum(by_numpy(data, rate, x)), bounds=(0.5, 2))  # noqa: B023
        assert 2 * (profile.fun - best.fun) == pytest.approx(3.9, abs=0.1)


def test_people_are_fitted_apart_and_sessions_together():
    people = {"b": simulated(3, 150, rate=0.6), 7: simulated(4, 150, rate=0.1)}
    data = {
        key: [cell for pair in zip(*(p[key] for p in people.values()), strict=True) for cell in pair]
        for key in people[7]
    }
    data["id"] = [*people] * 150
    options = {"data": data, "measures": ["Selected", "log RT"]}
    found = calibrate(CHOOSER, {"rate": (0, 1)}, person="ID", starts=1, **options)
    assert [row["person"] for row in found.rows] == ["b", "7"]
    assert found["b"].intervals["rate"][0] > 0.35 > found[7].intervals["rate"][1]
    assert found.values["rate"] == pytest.approx(0.35, abs=0.08)
    pooled = likelihood(CHOOSER, data, "Selected", session="id")
    assert pooled == pytest.approx(sum(by_numpy(each)[0] for each in people.values()))


def test_a_noisy_choice_is_scored_by_simulation():
    model = """PARAMETER bias = 0  TYPE operator = {left, right}
    CONDITIONAL P Actions: Selected(operator:left) = bias + normal()  Selected(operator:right) = 0"""
    found = calibrate(model, {"bias": (-5, 5)}, data={"Selected": ["left"] * 160 + ["right"] * 40}, seeds=30, starts=1)
    low, high = found.intervals["bias"]
    assert low < stats.norm.ppf(0.8) < high < low + 0.7 and found.statistics["seeds"] == 30


def test_values_at_which_the_model_fails_are_passed_over():
    model = "PARAMETER p = -.5  PREDICATE Yes()  CONDITIONAL A Where: p < .9 Actions: Yes() = sqrt(p)"
    found = calibrate(model, {"p": (-1, 1)}, data={"Yes": [1, 1, 0, 0]})
    assert found.values["p"] == pytest.approx(0.25, abs=1e-3) and found.intervals["p"][1] <= 0.9


def test_one_person_who_cannot_be_fitted_stops_no_other():
    model = "PARAMETER p = .5  PREDICATE Yes()  PREDICATE Easy()  CONDITIONAL A Conditions: Easy() Actions: Yes() = p"
    data = {"id": [1, 1, 2, 2, "Total"], "Easy": [1, 0, 1, 1, 1], "Yes": [1, 1, 1, 1, 0]}
    found = calibrate(model, {"p": (0, 1)}, data=data, person="id")
    assert "too few observations" in found["Total"].error
    assert "row 2: the model's Yes gives no chance" in found[1].error and found.values == {"p": 1}


def test_an_interruption_keeps_the_best_values_so_far():
    def interrupt(done, due):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        calibrate(CHOOSER, {"rate": (0, 1)}, data=simulated(0), measures="Selected", progress=interrupt)
    (row,) = stop.value.calibration.rows
    assert 0.1 < row["rate"] < 0.6 and row["rate low"] is None and "interrupted" in row["error"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bounds": {"rat": (0, 1)}}, "no parameter rat.*rate"),
        ({"bounds": {"rate": (1, 0)}}, "the lower first"),
        ({"bounds": {"rate": 0.5}}, "two finite numbers"),
        ({"bounds": ["rate"]}, "with its bounds"),
        ({"bounds": {"temperature": (-2, -1)}}, "fails at all values"),
        ({"measures": ()}, "name the measures to fit: the model predicts Selected"),
        ({"measures": "Value"}, "Value has arguments"),
        ({"measures": "log Selected"}, "only a signal"),
        ({"measures": "Selcted"}, "no predicate Selcted"),
        ({"person": "who"}, 'no column "who"'),
        ({"data": {"Selected": ["left"], "who": [1]}}, "if it tells people apart"),
        ({"level": 95}, "between 0 and 1"),
        ({"data": None}, "give the data"),
        ({"data": {"Selected": []}}, "no rows"),
        ({"data": {"Selected": [None]}}, "no trial has a value of Selected"),
        ({"data": {"Selected": ["left", "up"]}}, 'row 2, column Selected: "up" is not a symbol'),
        ({"data": {"RT": [1, 0]}, "measures": "log RT"}, "row 2, column RT: 0 has no logarithm"),
        ({"data": {"Selected": ["left"] * 2, "id": [1, None]}, "person": "id"}, "row 2, column id: it is empty"),
    ],
)
def test_a_mistake_is_named(change, message):
    with pytest.raises(sigma.SigmaError, match=message):
        calibrate(CHOOSER, **{"bounds": {"rate": (0, 1)}, "data": simulated(0, 5), "measures": "Selected"} | change)


def test_a_model_that_halts_early_is_no_fit():
    with pytest.raises(sigma.DataError, match="row 1: the model halted before the end"):
        likelihood(CHOOSER + "CONDITIONAL Stop Actions: Halt()", simulated(0, 5), "Selected")


def test_the_choices_of_a_part_are_scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chooser.sigma").write_text(CHOOSER)
    data = simulated(0, 20)
    theirs = {f"red.{name}": data[name] for name in ("Selected", "Reward")}
    assert likelihood('IMPORT "chooser" as red with rate = .2', theirs) == pytest.approx(by_numpy(data, 0.2)[0])


def test_a_position_is_scored_by_its_joint_density():
    model = sigma.parse("""
        PARAMETER noise = 1  TYPE metres = real  PREDICATE Gps(x:metres% y:metres%)
        CONDITIONAL Sense Condacts: Gps(x:x y:y) Function(_x_,_y_): normal(0, noise) normal(x, noise) Learning: off
    """)
    errors = np.random.default_rng(0).normal(0, 3, (2, 40))
    x, y = errors.cumsum(axis=0).tolist()
    data = {"Gps.x": [*x, None, 2.0], "Gps.y": [*y, None, None]}
    found = sigma.calibrate(model, {"noise": (0.5, 10)}, data=data, intervals=False, workers=1)
    errors = np.append(errors, 2)
    noise = np.sqrt(np.mean(errors**2))
    assert found.values["noise"] == pytest.approx(noise, rel=1e-3) and found.statistics["observations"] == 41
    assert found.statistics["log likelihood"] == pytest.approx(stats.norm.logpdf(errors, 0, noise).sum())


LINE = "PARAMETER m = 0  PARAMETER c = 0  PREDICATE X() signal  PREDICATE Y() signal\n"
LINE += "CONDITIONAL Line  Conditions: X() = x  Actions: Y() = c + m*x"


def test_a_trial_whose_predictor_is_missing_is_not_scored():
    data = {"X": [1, 2, 3, None, 4, 5], "Y": [2.1, 3.9, 6, 7, 8, 10.1]}
    found = sigma.calibrate(sigma.parse(LINE), {"m": (-9, 9), "c": (-9, 9)}, data=data, intervals=False, workers=1)
    assert found.values == pytest.approx({"m": 2.01, "c": -0.01}, abs=0.005)
    assert found.statistics["observations"] == 5


@pytest.mark.parametrize(("bound", "centre"), [(10, 2), (1e9, 2), (1e9, 5e7)])
def test_an_interval_does_not_depend_on_how_wide_the_bounds_are(bound, centre):
    values = np.random.default_rng(0).normal(centre, 1, 40)
    found = sigma.calibrate(sigma.parse(LINE), {"c": (-bound, bound)}, data={"Y": values}, workers=1)
    assert found.intervals["c"] == pytest.approx(
        stats.t.interval(0.95, 39, values.mean(), stats.sem(values)), abs=0.005
    )


def test_a_response_that_some_runs_rule_out_has_the_share_of_the_others():
    model = sigma.parse("""
        TYPE side = {left, right}  PREDICATE Say(side:side%)
        CONDITIONAL Toss  Actions: Say(side:left) = 1e-9  Say(side:right) = 1e-9
        CONDITIONAL Veto  Where: uniform() < .3  Actions: -Say(side:left)
    """)
    found = sigma.calibrate(model, {}, data={"Say": ["left"]}, seeds=1000, workers=1)
    assert np.exp(found.statistics["log likelihood"]) == pytest.approx(0.35, abs=0.03)
