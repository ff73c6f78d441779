"""Written distributions that are curved in a real parent, against their own formulas."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax
from scipy.stats import norm

import sigma


def linked(parents, children, entries):
    return sigma.Agent(
        sigma.parse(f"""
            TYPE parent = {parents}  TYPE child = {children}  PREDICATE X(v:parent%)  PREDICATE Y(v:child%)
            CONDITIONAL Link  Condacts: X(v:x) Y(v:y)  Function(x,_y_): {entries}  Learning: off
        """)
    )


def assert_has_mean_of(belief, likelihood, low, high):
    places = np.linspace(low, high, 400_001)[1::2]
    assert belief.mean() == pytest.approx(np.average(places, weights=likelihood(places)), abs=1e-4 * belief.std())


@pytest.mark.parametrize("end", [10, 500])
@pytest.mark.parametrize(
    ("entries", "chance"),
    [
        ("exp(x)<* a> 1<* b>", expit),
        ("exp(x/2)<* a> exp(-x/2)<* b>", expit),
        ("x^4 + .01<* a> 2<* b>", lambda x: (x**4 + 0.01) / (x**4 + 2.01)),
        ("2 + sign(x - 1)<* a> 1<* b>", lambda x: np.where(x > 1, 0.75, 0.5)),
    ],
)
def test_a_class_is_normalised_where_its_chance_is_flat(entries, chance, end):
    agent = linked(f"[-{end}, {end})", "{a, b}", entries)
    assert_has_mean_of(agent.query(Y="a")["X"], chance, -end, end)
    assert_has_mean_of(agent.query()["X"], np.ones_like, -end, end)


@pytest.mark.parametrize("top", [10, 1e4, 1e6])
def test_a_waiting_time_does_not_depend_on_the_type_of_its_rate(top):
    agent = linked(f"[.1, {top})", "[0, 50)", "exp(-x*y)<* *>")
    assert_has_mean_of(agent.query(X=(1, 5), Y=2)["X"], lambda x: x * np.exp(-2 * x), 1, 5)
    assert agent.query(X=(0.2, 5))["X"].mean() == pytest.approx(2.6, abs=1e-4)


def test_a_bell_curve_is_normalised_where_a_bound_cuts_it_off():
    agent = linked("[0, 200)", "[0, 200)", "normal(x, 1)")
    assert_has_mean_of(agent.query(Y=0.5)["X"], lambda x: norm.pdf(0.5 - x) / norm.cdf(x), 0, 12)


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp == 1024, reason="this platform has no floats wider than 64 bits")
def test_a_power_may_overflow_where_its_exponential_has_vanished():
    text = "TYPE r = [0, 1e10)  PREDICATE X(v:r%)  CONDITIONAL Gamma  Condacts: X(v:x)  Function(_x_): x^40*exp(-x)<*>"
    assert sigma.Agent(sigma.parse(f"{text}  Learning: off")).query()["X"].mean() == pytest.approx(41, abs=1e-3)


def density(types, entries, **percepts):
    """That of the last percept, given the others."""
    *parents, child = percepts
    declared = " ".join(f"TYPE t{n} = {t}  PREDICATE {n}(v:t{n}%)" for n, t in zip(percepts, types, strict=True))
    conditions, head = " ".join(f"{n}(v:{n.lower()})" for n in parents), ",".join(parents).lower()
    model = sigma.parse(f"""{declared}
        CONDITIONAL Link  Conditions: {conditions}  Condacts: {child}(v:y)
          Function({head},_y_): {entries}  Learning: off
    """)
    assert not model.warnings
    agent = sigma.Agent(model)
    return np.exp(agent.query(percepts).log_evidence - agent.query({n: percepts[n] for n in parents}).log_evidence)


@pytest.mark.parametrize("top", [100, 1e8])
@pytest.mark.parametrize(
    ("entries", "x", "y", "wanted"),
    [
        ("normal(x, 1)", 50, 51, norm.pdf(1)),
        ("normal(2*x + 1, 1)", 0.2, 1, norm.pdf(0.4) / norm.cdf(1.4)),
        ("exp(-abs(y-x))<* *>", 1, 2, np.exp(-1) / (2 - np.exp(-1))),
        ("max(0, 1 - abs(y-x)/3)<* *>", 30, 31, 2 / 9),
        ("y^3*exp(-y/(x+.1))<* *>", 1.9, 5, stats.gamma(4, scale=2).pdf(5)),
    ],
)
def test_a_peak_that_follows_its_parent_is_normalised_in_a_type_of_any_width(entries, x, y, wanted, top):
    assert density([f"[0, {top})"] * 2, entries, X=x, Y=y) == pytest.approx(wanted, rel=2e-4)


@pytest.mark.parametrize("top", [20, 1e4])
def test_several_real_parents_are_normalised_as_closely_as_one(top):
    wide, signed = f"[0, {top})", f"[{-top}, {top})"
    summed = density([wide] * 3, "exp(-(y-x-w)^2/2)<* * *>", X=0.3, W=0.2, Y=1)
    assert summed == pytest.approx(norm.pdf(0.5) / norm.cdf(0.5), rel=2e-4)
    product = density([wide] * 3, "normal(x*w, .5)", X=0.3, W=2, Y=1)
    assert product == pytest.approx(norm.pdf(1, 0.6, 0.5) / norm.cdf(1.2), rel=2e-4)
    classes = density([signed, signed, "{a, b, c}"], "exp(x)<* * a> exp(w)<* * b> 1<* * c>", X=2, W=0.5, Y="b")
    assert classes == pytest.approx(softmax([2, 0.5, 0])[1], rel=1e-9)


def test_a_deviation_can_be_a_parent():
    found = density(["[0, 1e5)", "[.1, 10)", "[0, 1e5)"], "normal(x, w)", X=3, W=2, Y=4)
    assert found == pytest.approx(norm.pdf(4, 3, 2) / norm.cdf(1.5), rel=5e-4)


def test_a_mean_far_outside_its_type_piles_up_at_the_bound():
    belief = linked("[0, 1000)", "[0, 100)", "normal(x, 1)").query(X=300)["Y"]
    assert belief.mean() == pytest.approx(stats.truncnorm(-300, -200, 300).mean(), abs=1e-3 / 200)


def test_a_sensor_does_not_depend_on_the_type_but_its_drawing_says_that_it_does():
    agent = linked("[0, 1e6)", "[0, 1e6)", "normal(x, 1)")
    assert agent.query(Y=55)["X"].std() == pytest.approx(1, abs=1e-4)
    with pytest.warns(UserWarning, match="the pieces that show Link miss it"):
        agent.function("Link")


@pytest.mark.parametrize("section", ["Conditions: X(v:x)  Condacts:", "Condacts: X(v:x)"])
@pytest.mark.parametrize(
    ("prior", "mean", "variance"),
    [
        ("exp(-(x-100)^2/8) + exp(-(x-700)^2/8)/2<*>", 300, 80_004),
        ("1<[100,110)> .5<[695,705)>", 455 / 1.5, 595**2 * 2 / 9 + 100 / 12),
        ("1<[100,200)>", 150, 100**2 / 12),
    ],
)
def test_a_narrow_link_carries_all_of_its_parent_across_a_wide_type(section, prior, mean, variance):
    text = f"""TYPE r = [0, 1e6)  PREDICATE X(v:r%)  PREDICATE Y(v:r%)
        CONDITIONAL Prior  Condacts: X(v:x)  Function(x): {prior}
        CONDITIONAL Link  {section} Y(v:y)  Function(x,_y_): normal(x, 1)  Learning: off"""
    belief, deviation = sigma.Agent(sigma.parse(text)).query()["Y"], np.sqrt(variance + 1)
    assert (belief.mean(), belief.std()) == pytest.approx((mean, deviation), abs=1e-3 * deviation)
