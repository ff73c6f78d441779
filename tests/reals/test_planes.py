"""Actions that mix two joint reals, against exact Kalman filters from each point of the prior."""

import numpy as np
import pytest
from scipy.stats import norm

import sigma

FILTER = """TYPE p = [-20, 20)  TYPE v = [-3, 3)  TYPE n = [-1, 1)
PREDICATE X(p:p% v:v%) closed  PREDICATE P(p:p% v:v%)  PREDICATE Noise(value:n%)  PREDICATE Seen() signal
EVIDENCE X(p:[-1,1) v:[-1,1))
CONDITIONAL Bell Condacts: Noise(value:w) Function(_w_): exp(-w^2/.08)<*> Learning: off
CONDITIONAL Move Conditions: X(p:a v:b) Noise(value:w) Actions: P(p:a+b v:b+w)
CONDITIONAL See Conditions: P(p:a v:b) Seen()=y Actions: X*Next(p:a v:b) = exp(-(y-a)^2/2)"""


def filtered(readings, move, jolt):
    """The means, weights and shared covariance of the filters that start at the quadrature nodes of the box."""
    nodes, weights = np.polynomial.legendre.leggauss(100)
    means, weights, covariance = (
        np.reshape(np.meshgrid(nodes, nodes), (2, -1)),
        np.kron(weights, weights),
        np.zeros((2, 2)),
    )
    for reading in readings:
        means, covariance = move @ means, move @ covariance @ move.T + 0.04 * np.outer(jolt, jolt)
        gaps, spread = reading - means[0], covariance[0, 0] + 1
        weights, gain = weights * np.exp(-(gaps**2) / 2 / spread), covariance[0] / spread
        means, covariance = means + np.outer(gain, gaps), covariance - spread * np.outer(gain, gain)
    return means, weights / weights.sum(), covariance


def check(belief, means, weights, covariance):
    mean = means @ weights
    deviation = np.sqrt(covariance.diagonal() + (means - mean[:, None]) ** 2 @ weights)
    assert ([belief.mean("p"), belief.mean("v")] - mean) / deviation == pytest.approx(0, abs=1e-3)
    assert [belief.std("p"), belief.std("v")] == pytest.approx(deviation, rel=1e-3)
    faster = weights @ norm.sf(0.3, means[1], covariance[1, 1] ** 0.5)
    assert belief.at(p=slice(-20, 20), v=slice(0.3, 3)) == pytest.approx(faster, abs=1e-3)


def test_a_filter_from_a_box_is_right_and_can_be_explained():
    agent = sigma.Agent(sigma.parse(FILTER))
    assert agent.run({"Seen": [0.5, 8]}).status == "approximate"
    check(agent["X"], *filtered([0.5, 8], np.array([[1, 1], [0, 1]]), [0, 1]))
    assert "Move" in str(agent.why("X(p:[0,1) v:[0,1))"))  # whose replay must start from no earlier cycle's cuts
    with pytest.raises(sigma.CycleError, match="See.* too faint"):
        agent.step(Seen=-30)


def test_a_rotation_with_one_noise_in_both_terms_in_wide_types():
    text = FILTER.replace("p:a+b v:b+w", "p:.9*a+.4*b+.5*w v:.9*b-.4*a+w")
    agent = sigma.Agent(sigma.parse(text.replace("[-20, 20)", "[-2e7, 2e7)").replace("[-3, 3)", "[-3e6, 3e6)")))
    agent.step(Seen=1)
    check(agent["X"], *filtered([1], np.array([[0.9, 0.4], [-0.4, 0.9]]), [0.5, 1]))


def test_slanting_edges_that_no_noise_smooths_are_refused_by_name():
    agent = sigma.Agent(sigma.parse(FILTER.replace("Noise(value:w) Actions: P(p:a+b v:b+w)", "Actions: P(p:a+b v:b)")))
    with pytest.raises(sigma.SigmaError, match="Move.* cannot be held on a grid"):
        agent.run({"Seen": [0.5] * 5})


# For each kind of term: its prior, its percept, its mean and its variance.
TERMS = {
    "point": ("", "{}(v:1)", 1, 0),
    "box": ("", "{}(v:[0,2))", 1, 1 / 3),
    "narrow": ("", "{}(v:[0,.3))", 0.15, 0.0075),
    "bell": ("CONDITIONAL Bell-{0} Condacts: {0}(v:x) Function(x): exp(-(x-1)^2/2)<*>", "", 1, 1),
}
APART = "CONDITIONAL Turn Conditions: X(v:x) Y(v:y)"
JOINT = "CONDITIONAL Pair Conditions: X(v:x) Y(v:y) Actions: P(a:x b:y) CONDITIONAL Turn Conditions: P(a:x b:y)"


def turned(clauses, first, second):
    priors, percepts = (f"{TERMS[first][k].format('X')} {TERMS[second][k].format('Y')}" for k in range(2))
    declared = "TYPE r = [-20, 20) PREDICATE X(v:r%) PREDICATE Y(v:r%) PREDICATE P(a:r% b:r%) PREDICATE J(a:r% b:r%)"
    return sigma.Agent(sigma.parse(f"{declared} {priors} {clauses} Actions: J(a:x+y b:y-x)")).query(percepts)["J"]


@pytest.mark.parametrize(
    ("clauses", "first", "second"),
    [(APART, "point", "bell"), (APART, "point", "box"), (APART, "narrow", "box"), (JOINT, "point", "box")],
)
def test_a_slanting_line_or_edge_is_not_blurred(clauses, first, second):
    (*_, x, s), (*_, y, t), belief = TERMS[first], TERMS[second], turned(clauses, first, second)
    found = [belief.mean("a"), belief.mean("b"), belief.std("a"), belief.std("b")]
    assert found == pytest.approx([x + y, y - x, (s + t) ** 0.5, (s + t) ** 0.5], abs=1e-3 * (s + t) ** 0.5)


def test_one_that_would_be_is_refused_by_name():
    with pytest.raises(sigma.CycleError, match="Turn.* cannot be held on a grid"):
        turned(JOINT, "point", "bell")
