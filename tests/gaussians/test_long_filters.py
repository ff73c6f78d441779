"""Gaussian chains and filters at lengths and scales that dense linear algebra cannot follow."""

import itertools
import warnings
from fractions import Fraction

import numpy as np
import pytest
from oracle.gaussians import means
from scipy.stats import norm

import sigma


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)


def test_a_long_chain_needs_no_prior():
    beliefs = sigma.Agent(sigma.parse(WALK)).query(Z=np.arange(100_000.0))
    close(beliefs["X"].mean()[100:-100], np.arange(100, 99_900))
    close(beliefs["X"].std()[50_000] ** 2, 5**-0.5)


WALK = """TYPE r = real  TYPE time = 0..*  PREDICATE X(at:time value:r%)  PREDICATE Z(at:time value:r%)
CONDITIONAL Move Condacts: X(at:t value:x) X(at:t+1 value:y) Function(x,_y_): normal(x, 1)
CONDITIONAL Sense Condacts: X(at:t value:x) Z(at:t value:z) Function(x,_z_): normal(x, 1)"""

TRACKER = """TYPE r = real  PARAMETER start = 1  PARAMETER drift = .1  PARAMETER noise = 1
PREDICATE X(x:r% v:r%) closed  PREDICATE Z(value:r%)  EVIDENCE X(x:normal(0, start) v:normal(0, start))
CONDITIONAL Move Conditions: X(x:x v:v) Condacts: X*Next(x:nx v:nv)
  Function(x,v,_nx_,_nv_): normal(x + v, 0) normal(v, drift) Learning: off
CONDITIONAL Sense Condacts: X*Next(x:x) Z(value:z) Function(x,_z_): normal(x, noise) Learning: off"""


def tracked(data, start, drift, noise, number=Fraction):
    """The textbook filter, by default in exact fractions."""
    x, v, xx, xv, vv = map(number, (0, 0, start**2, 0, start**2))
    for z in data:
        x, xx, xv, vv = x + v, xx + 2 * xv + vv, xv + vv, vv + number(drift**2)
        gap, spread = number(z) - x, xx + number(noise**2)
        x, v = x + xx / spread * gap, v + xv / spread * gap
        xx, xv, vv = xx - xx * xx / spread, xv - xx * xv / spread, vv - xv * xv / spread
    return np.array([x, v], float), np.array([[xx, xv], [xv, vv]], float)


@pytest.mark.parametrize(("start", "drift", "noise"), list(itertools.product([1e-6, 1.0, 1e6], repeat=3)))
def test_any_scale_and_an_outlier_lose_nothing(start, drift, noise):
    data = np.random.default_rng(0).normal(0, max(drift, noise), 12)
    data[9] *= 1e6
    agent = sigma.Agent(sigma.parse(TRACKER, start=start, drift=drift, noise=noise))
    assert np.isfinite(agent.run({"Z": data}).log_evidence).all()
    mean, covariance = tracked(data.tolist(), start, drift, noise)
    assert (abs(means(agent["X"]) - mean) <= 1e-9 * (abs(mean) + np.sqrt(covariance.diagonal()))).all()
    np.testing.assert_allclose(agent["X"].cov(), covariance, rtol=1e-9)


@pytest.mark.parametrize("repeats", [1, 500])
def test_every_way_to_miss_a_reading_is_the_same(repeats):
    pandas, agent = pytest.importorskip("pandas"), sigma.Agent(sigma.parse(WALK))
    expected = agent.query(Z=[1, None, 3] * repeats)["X"].mean()
    masked, series = np.ma.masked_equal([1.0, -999, 3] * repeats, -999), pandas.Series([1, None, 3] * repeats)
    for readings in (masked, list(masked), series.convert_dtypes(), series.to_numpy(np.float32)):
        with warnings.catch_warnings(action="error"):
            assert agent.query(Z=readings)["X"].mean() == pytest.approx(expected)


def test_a_million_cycles_lose_nothing():
    data, agent = np.random.default_rng(0).normal(size=10**6), sigma.Agent(sigma.parse(TRACKER))
    agent.run({"Z": data})
    mean, covariance = tracked(data[-2000:].tolist(), 1, 0.1, 1, float)  # which has long forgotten its start
    close(means(agent["X"]), mean)
    close(agent["X"].cov(), covariance)


@pytest.mark.parametrize("step", [5.0, 8.0])
def test_a_filter_that_allows_for_glitches_still_follows_a_step(step):
    agent = sigma.Agent(
        sigma.parse("""TYPE r = real  TYPE kind = {good, bad}
        PREDICATE X(v:r%) closed  PREDICATE K(v:kind%)  PREDICATE Y(v:r%)  EVIDENCE X(v:normal(0, 3))
        CONDITIONAL Glitch  Condacts: K(v:k)  Function(_k_): [.9 .1]  Learning: off
        CONDITIONAL Move  Conditions: X(v:x)  Condacts: X*Next(v:n)  Function(x,_n_): normal(x, .2)  Learning: off
        CONDITIONAL Sense  Condacts: X*Next(v:x) K(v:k) Y(v:y)
          Function(k,x,_y_): normal(x, .5)<good> normal(x, 10)<bad>  Learning: off""")
    )
    x = np.linspace(-20, 25, 901)
    moves, belief = norm.pdf(x[:, None], x, 0.2), norm.pdf(x, 0, 3)
    for reading in [0.0] * 15 + [step] * 40:
        agent.step(Y=reading)
        belief = moves @ belief * (0.9 * norm.pdf(reading, x, 0.5) + 0.1 * norm.pdf(reading, x, 10))
        belief /= belief.sum()
        deviation = np.sqrt(belief @ (x - belief @ x) ** 2)
        assert agent["X"].mean() == pytest.approx(belief @ x, abs=0.25 * deviation)
