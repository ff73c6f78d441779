"""Written distributions that are curved in a real parent, against their own formulas."""

import numpy as np
import pytest
from scipy.special import expit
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
