"""What is learned over reals does not depend on their units, or on the width of their type."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

import sigma

DECLARED = """TYPE word = {yes, ...} PREDICATE X(v:r%) PREDICATE Z(v:r%) PREDICATE Y(v:r%) PREDICATE K(v:boolean%)
PREDICATE W(v:word%) PREDICATE Out() signal PREDICATE Goal() signal PREDICATE Error() signal CONDITIONAL D """
DENSITY = "Condacts: Y(v:y) Function(_y_): "
CLASSIFIER = "Conditions: X(v:x) Condacts: K(v:k) Function(x,_k_): "
REGRESSION = "Conditions: X(v:x) Condacts: Y(v:y) Function(x,_y_): "
LINKED = "Condacts: X(v:x) Y(v:y) Function(x,_y_): uniform CONDITIONAL E "
OBJECTIVE = """CONDITIONAL Loss Conditions: Out() = o Goal() = g Actions: Error() = (o-g)^2
CONDITIONAL E Conditions: X(v:x) Actions: Out() Learning: minimize Error rate=.1 Function(x): """


def plain(random, count=300):
    x, z = random.uniform(0, 10, (2, count))
    k = random.random(count) < expit(x - 5)
    words = np.where(k, "yes", [f"w{int(place)}" for place in z])
    return {"X": x, "Z": z, "K": k, "W": words, "Y": x / 2 + z / 4 + k + random.random(count), "Goal": np.sin(x)}


def changed(**changes):
    return lambda random: {name: changes.get(name, np.asarray)(column) for name, column in plain(random).items()}


def ten(random):
    return plain(random, 10)


ROUNDED = changed(X=np.floor, Y=lambda y: y.round(1))
# {x} and {y} are those variables in the plain units.
CASES = {
    "the gradient rule": (DENSITY + "uniform Learning: rule=gradient", plain),
    "the gradient rule at a rate": (REGRESSION + "uniform Learning: rule=gradient rate=.01", plain),
    "a random start": (DENSITY + "random", ten),
    "a rounded child": (DENSITY + "uniform", ROUNDED),
    "a rounded regression": (REGRESSION + "uniform", ROUNDED),
    "ten examples": (REGRESSION + "uniform", ten),
    "a constant parent": (REGRESSION + "uniform", changed(X=np.ones_like)),
    "a point mass": (REGRESSION + "uniform", changed(Y=lambda y: np.maximum(y, 4))),
    "heavy tails": (REGRESSION + "uniform", changed(X=lambda x: np.minimum(np.abs(np.tan(x)), 99))),
    "a start that is curved in its parent": (CLASSIFIER + "1<* false> .1+exp(-({x}-3)^2/8)<* true>", plain),
    "a start that is curved in its child": (REGRESSION + "exp(-({y}-5)^2/8)<* *>", ten),
    "a growing child": ("Conditions: X(v:x) Condacts: W(v:w) Function(x,_w_): uniform", plain),
    "mixed parents": ("Conditions: X(v:x) Z(v:z) Condacts: K(v:k) Y(v:y) Function(k,x,z,_y_): uniform", plain),
    "a hidden parent": (
        "Condacts: W(v:w) Y(v:y) Function(w,_y_): uniform "
        "CONDITIONAL H Condacts: W(v:w) K(v:k) Function(w,_k_): .5<* *> .9<yes true> .1<yes false> Learning: off",
        lambda random: {name: column for name, column in plain(random).items() if name != "W"},
    ),
    "a class with no examples": ("Condacts: K(v:k) Y(v:y) Function(k,_y_): uniform", changed(K=np.ones_like)),
    "such a class in a regression": (
        "Conditions: X(v:x) Condacts: K(v:k) Y(v:y) Function(k,x,_y_): uniform",
        changed(K=np.ones_like),
    ),
    "an objective": (DENSITY + "uniform " + OBJECTIVE + "exp(-({x}-3)^2/8)<*>", plain),
    "an objective and ten examples": (DENSITY + "uniform " + OBJECTIVE + "{x}<*>", ten),
}


@cache
def answers(case, shift=0.0, scale=1.0, widening=1.0, checkpoint=None):
    """Chances, outputs, and means and deviations in the plain units."""
    text, draw = CASES[case]
    text = text.format(**{name: f"(({name}-({shift!r}))/{scale!r})" for name in "xy"})
    reach = 100 * scale * widening
    agent = sigma.Agent(sigma.parse(f"TYPE r = [{shift - reach!r}, {shift + reach!r}) {DECLARED} {text}"), seed=0)
    data = {k: shift + scale * v if k in "XYZ" else v for k, v in draw(np.random.default_rng(0)).items()}
    agent.run({name: column[:5] for name, column in data.items()})
    if checkpoint:
        agent.save(checkpoint)
        agent = sigma.Agent.load(checkpoint)
    agent.run({name: column[5:] for name, column in data.items()})
    found = []
    for place in shift + scale * np.array([0.7, 3.3, 8.1]):
        beliefs = agent.query(X=place, Z=place)
        found += [beliefs["K"][True], beliefs["W"]["yes"], float(beliefs["Out"])]
        if "_y_" in text:
            found += [(beliefs["Y"].mean() - shift) / scale, beliefs["Y"].std() / scale]
    return found


@pytest.mark.parametrize("change", [{"shift": 1e9}, {"scale": 3.7e-5, "widening": 1e6}], ids=["shifted", "widened"])
@pytest.mark.parametrize("case", CASES)
def test_the_same_answers(case, change):
    assert answers(case, **change) == pytest.approx(answers(case), abs=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_a_checkpoint_changes_nothing(case, tmp_path):
    assert answers(case, checkpoint=tmp_path / "part.agent") == answers(case)


@pytest.mark.parametrize("count", [1, 3])
def test_a_constant_child_has_no_spread_wherever_it_lies(count):
    for value in (0.0, 5.0, 5e4):
        agent = sigma.Agent(sigma.parse(f"TYPE r = real {DECLARED} {DENSITY} uniform"))
        agent.run({"Y": [value] * count})
        assert agent.query()["Y"][value - 1e-3 : value + 1e-3] == pytest.approx(1)


def test_rounding_does_not_decide_between_classes_where_both_have_only_tails():
    chances, (k, noise) = [], np.random.default_rng(0).normal(0, 1, (2, 2000))
    for shift in (0.0, 1e9):
        model = f"TYPE r = real {DECLARED} Condacts: K(v:k) Y(v:y) Function(k,_y_): uniform Learning: rate=.02"
        agent = sigma.Agent(sigma.parse(model))
        agent.run({"K": k > 0, "Y": shift + 20 * (k > 0) + noise + 20 * (np.arange(2000) % 50 == 0) * np.sign(-k)})
        chances.append([agent.query(Y=shift + y)["K"][True] for y in np.arange(7.0, 14)])
    assert chances[1] == pytest.approx(chances[0], abs=1e-3)


def censored(kind, text, place_of_first):
    random = np.random.default_rng(0)
    x, y = random.uniform(0, 10, 300), random.lognormal(2, 0.5, 300)
    y[place_of_first] = 40
    agent = sigma.Agent(sigma.parse(f"TYPE r = {kind} {DECLARED} {text} uniform"))
    for cause, time in zip(x.tolist(), y.tolist(), strict=True):
        agent.step(X=cause, Y=time if time < 12 else slice(12, None))
    return agent.query(X=5)["Y"], np.mean(y < 12)


@pytest.mark.parametrize("place_of_first", [0, 1, 9])
@pytest.mark.parametrize("text", [DENSITY, REGRESSION])
def test_examples_that_run_on_to_a_bound_do_not_depend_on_it(text, place_of_first):
    (near, share), (far, _) = (censored(kind, text, place_of_first) for kind in ("[-1e4, 1e4)", "[-1e10, 1e10)"))
    assert near[:12] == pytest.approx(share, abs=0.03 if text == DENSITY else 0.08)
    assert (far.mean(), far.std()) == pytest.approx((near.mean(), near.std()), abs=1e-3 * near.std())


@pytest.mark.parametrize("blank", [0, 30])
@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("Condacts: X(v:x) Y(v:y) Function(_x_,_y_): uniform", "Y"),
        (LINKED + "Condacts: X(v:x) Function(_x_): uniform", "X"),
        (LINKED + "Condacts: X(v:x) Z(v:z) Function(x,_z_): uniform", "X"),
    ],
)
def test_a_blank_cell_does_not_teach_the_width_of_its_type(text, missing, blank):
    rows, found = {name: plain(np.random.default_rng(0), 100)[name] for name in "XYZ"}, []
    rows[missing][blank] = np.nan
    for reach in (500, 5e8):
        agent = sigma.Agent(sigma.parse(f"TYPE r = [{-reach}, {reach}) {DECLARED} {text}"))
        agent.run(rows)
        belief = agent.query(X=5)["Y"]
        found.append((belief.mean(), belief.std()))
    assert found[1] == pytest.approx(found[0], abs=1e-3 * found[0][1]) and found[0][1] < 1.5


def test_an_example_that_leaves_out_a_real_argument_teaches_a_joint_density_nothing():
    text = "TYPE r = [0, 1e8) PREDICATE B(x:r% y:r%) CONDITIONAL D Condacts: B(x:x y:y) Function(_x_,_y_): uniform"
    agent = sigma.Agent(sigma.parse(text))
    for percept in ("B(x:3)", "B(x:1 y:2)", "B(x:2 y:4)", "B(y:3)", "B(x:3 y:3)"):
        agent.step(percept)
    assert agent.query()["B"].mean("y") == pytest.approx(3, abs=0.1)
