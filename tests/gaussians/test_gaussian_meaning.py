"""Gaussians with the rest of the language: actions, conditions, twins, gates, and the cycles that fail."""

from statistics import NormalDist

import numpy as np
import pytest
from oracle.linear_gaussians import conditioned, logsumexp
from scipy.integrate import quad
from scipy.stats import foldnorm, norm

import sigma
from sigma import normal

HEAD = """TYPE r = real  TYPE two = {a, b}  TYPE few = 0..2  TYPE time = 0..*
PREDICATE X(value:r%)  PREDICATE Y(value:r%)  PREDICATE P(x:r% y:r%)  PREDICATE S(value:r%) closed
PREDICATE K(value:two%)  PREDICATE Yes()  PREDICATE Out() signal
"""


def agent_of(text):
    agent = sigma.Agent(sigma.parse(HEAD + text), seed=0)
    agent.learning = False
    return agent


def moments(value):
    return pytest.approx([value.mean(), value.std()], rel=1e-9, abs=1e-12)


def test_an_action_gives_the_distribution_of_an_affine():
    agent = agent_of("CONDITIONAL Add Conditions: X(value:x) Y(value:y) Actions: P(x:x+y y:2*x-1)")
    joint = agent.query(X=normal(200, 3), Y=normal(300, 4))["P"]
    assert (joint.mean("x"), joint.mean("y")) == pytest.approx((500, 399))
    np.testing.assert_allclose(joint.cov(), [[25, 18], [18, 36]])


def test_an_action_mixes_over_a_discrete_condition_and_is_stored():
    agent = agent_of("""PREDICATE N(value:few%)  EVIDENCE S(value:1)
    CONDITIONAL Walk Conditions: S(value:s) N(value:n) Actions: S(value:s+n+w) Function(_w_): normal(0, 2)""")
    agent.step(N=[0.5, 0, 0.5])
    agent.step(N=1)
    assert moments(agent["S"]) == [3, 3]
    assert agent["S"][3:] == pytest.approx(0.5)
    agent.reset()
    assert moments(agent["S"]) == [1, 0]


def test_a_twin_starts_from_the_stored_row_and_a_flat_one_needs_no_prior():
    agent = agent_of("CONDITIONAL See Condacts: S*Next(value:s) X(value:x) Function(s,_x_): normal(s, 2)")
    agent.step()
    assert not agent["S"] and np.isnan(agent["X"].mean()) and agent["X"].std() == np.inf
    history = agent.run({"X": [1.0, 2.0, None, 9.0]})
    assert moments(agent["S"]) == [4, 2 / np.sqrt(3)]
    assert history.log_evidence[:3] == pytest.approx([0, np.log(NormalDist(1, np.sqrt(8)).pdf(2)), 0])
    agent.perceive("-S(value:*)")
    assert not agent["S"]


def test_two_normals_of_one_child_multiply_and_the_evidence_is_normalised():
    agent = agent_of("""
    CONDITIONAL One Condacts: K(value:k) X(value:x) Function(k,_x_): normal(0, 1)<a> normal(3, 1)<b>
    CONDITIONAL Two Condacts: X(value:x) Function(_x_): normal(1, 1)""")
    overlaps = np.array([NormalDist(mean, np.sqrt(2)).pdf(1) for mean in (0, 3)])
    np.testing.assert_allclose(agent.query()["K"].to_numpy(), overlaps / overlaps.sum())
    at_two = np.array([NormalDist(mean, 1).pdf(2) * NormalDist(1, 1).pdf(2) for mean in (0, 3)])
    beliefs = agent.query(X=2)
    np.testing.assert_allclose(beliefs["K"].to_numpy(), at_two / at_two.sum())
    assert beliefs.log_evidence == pytest.approx(np.log(at_two.sum() / overlaps.sum()))


def test_sensors_that_may_each_be_broken_share_one_unknown():
    agent = agent_of("""PREDICATE Z(of:few value:r%)  PREDICATE Broken(of:few value:boolean%)
    CONDITIONAL Prior Condacts: X(value:x) Function(_x_): normal(0, 10)
    CONDITIONAL Read Condacts: X(value:x) Broken(of:i value:b) Z(of:i value:z)
      Function(b,x,_z_): normal(x, 1)<false> normal(x, 30)<true>""")
    values, cases = [1.0, 2.0, 9.0], np.array(list(np.ndindex(2, 2, 2)))
    solved = []
    for case in cases:
        covariance = 100 + np.diag([0, *np.where(case, 900, 1)])
        solved.append(conditioned(np.zeros(4), covariance, {i + 1: (z, 0) for i, z in enumerate(values)}))
    logs = np.array([evidence for *_, evidence in solved])
    weights, beliefs = np.exp(logs - logsumexp(logs)), agent.query(Z=values)
    np.testing.assert_allclose(beliefs["Broken"].to_numpy()[:, 1], weights @ cases)
    assert beliefs["X"].mean() == pytest.approx(weights @ [mean[0] for mean, *_ in solved])


SWITCHING = """PREDICATE M(at:time value:two%)  PREDICATE L(at:time value:r%)
CONDITIONAL Go Condacts: M(at:t value:m) L(at:t value:x) L(at:t+1 value:y)
  Function(m,x,_y_): normal(x, 1)<a> normal(-x, 2)<b>"""


def test_perceived_reals_keep_the_modes_of_a_long_chain_apart():
    levels = np.random.default_rng(0).normal(size=300)
    fits = np.array(
        [[NormalDist(x, 1).pdf(y), NormalDist(-x, 2).pdf(y)] for x, y in zip(levels, levels[1:], strict=False)]
    )
    beliefs = agent_of(SWITCHING).query(L=levels)
    np.testing.assert_allclose(beliefs["M"].to_numpy()[:-1], fits / fits.sum(1, keepdims=True))
    assert beliefs.log_evidence == pytest.approx(np.log(fits.mean(1)).sum())


def test_perceived_modes_let_a_chain_be_smoothed():
    beliefs = agent_of(SWITCHING).query(M=["a", "b", "a"], L=[3.0])
    np.testing.assert_allclose(beliefs["L"].mean(), [3, 3, -3])
    np.testing.assert_allclose(beliefs["L"].std() ** 2, [0, 1, 5])


def test_an_outlier_under_a_perceived_switch_keeps_its_evidence():
    agent = agent_of("CONDITIONAL E Condacts: K(value:k) X(value:x) Function(k,_x_): normal(0, 1)<a> normal(0, 9)<b>")
    beliefs = agent.query(K="a", X=1e4)
    assert beliefs.status == "exact" and beliefs.log_evidence == pytest.approx(-5e7 - np.log(8 * np.pi) / 2, abs=1e-6)
    assert agent.query(X=1e4)["K"].best() == "b"


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("X(value:[1, 4)) Actions: Out()", NormalDist(2, 3).cdf(4) - NormalDist(2, 3).cdf(1)),
        ("-X(value:[1, 1e9)) Actions: Out()", NormalDist(2, 3).cdf(1)),
        (
            "X(value:x) Where: abs(x - 3) < .001 Actions: Out()",
            NormalDist(2, 3).cdf(3.001) - NormalDist(2, 3).cdf(2.999),
        ),
        ("X(value:x) Where: x^2 > 4 Actions: Out()", 0.5 + NormalDist(2, 3).cdf(-2)),
        ("X(value:x) Actions: Out() = x^2", 13),
        ("X(value:x{1<*> x-2<[2, 1e9)>}) Actions: Out() = 2", 1 + 6 * NormalDist().pdf(0)),
        ("X(value:x) Y(value:y) Actions: Out() = x*y", 14),
        ("P(x:x y:y) Actions: Out() = x*y", -3),
        ("P(x:[1, 1e9) y:y) Actions: Out() = y", -1.5),
        ("Y(value:y) Where: y >= 7 Actions: Out()", 1),
    ],
)
def test_a_condition_converts_a_gaussian(rule, wanted):
    beliefs = agent_of(f"CONDITIONAL Read Conditions: {rule}").query(
        X=normal(2, 3), Y=7, P=(normal(1, 2), normal(-3, 1))
    )
    assert float(beliefs["Out"]) == pytest.approx(wanted, rel=1e-9) and beliefs.status == "exact"
    assert not any("*" in name for name in beliefs)


BELL = norm(2, 3)


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("X(value:x) In()=edge Where: x > edge Actions: Out()", BELL.sf(1.7)),
        ("X(value:x) In()=goal Actions: Out() = abs(x - goal)", foldnorm(0.1, scale=3).mean()),
        ("X(value:x) Actions: Out() = exp(-(x - 1)^2 / .0002)", 0.01 / 9.0001**0.5 * np.exp(-0.5 / 9.0001)),
        ("X(value:x) Actions: Out() = exp(2*x)", np.exp(22)),
        ("X(value:x) Actions: Out() Function(x): 1<[0, 1)> 2<[1, 3)>", BELL.cdf([0, 1, 3]) @ [-1, -1, 2]),
        (
            "X(value:x) Actions: B(value:x+4)  CONDITIONAL Low Conditions: B(value:[1, 5)) Actions: Out()",
            BELL.cdf(1) - BELL.cdf(-3),
        ),
        ("Y(value:y) Actions: Out() = exp(y)", np.exp(7)),
        ("S(value:s) Actions: Out() = exp(s)", 0),
        ("P(x:x y:y) Actions: Out() = exp(-((x - 1)^2 + (y + 3)^2) / .005)", 0.0025 / np.sqrt(4.0025 * 1.0025)),
    ],
)
def test_any_other_use_of_a_gaussian_is_approximated(rule, wanted):
    agent = agent_of(f"""TYPE b = [0, 10)  PREDICATE B(value:b%)  PREDICATE In() signal
    CONDITIONAL Prior Condacts: X(value:x) Function(_x_): normal(2, 3)  CONDITIONAL Read Conditions: {rule}""")
    history = agent.run({"In": [1.7], "Y": [7], "P": [(normal(1, 2), normal(-3, 1))]})
    assert float(agent["Out"]) == pytest.approx(wanted, rel=1e-5) and history.status == "approximate"
    assert "*" not in str(agent.why("Out")).replace("2*x", "")


PAIR = """TYPE b = [-500, 500)  PREDICATE B(value:b%)
CONDITIONAL Pair Condacts: P(x:x y:y) Function(_x_,_y_): normal(1, 2) normal(.5*x, 1)  CONDITIONAL Read Conditions: """


@pytest.mark.parametrize(
    ("rule", "wanted"),
    [
        ("P(x:x) Where: x > 18 Actions: Out()", norm.sf(8.5)),
        ("P(x:x) Where: x > 61 Actions: Out()", norm.sf(30)),
        ("P(x:x) Where: x < -39 Actions: Out() = 1 - x", 2 * norm.pdf(20)),
        ("P(x:x) Where: abs(x - 31) < 2 Actions: Out()", norm.sf(14) - norm.sf(16)),
        ("P(x:x y:y) Where: x > 25 Actions: Out() = y", norm.sf(12) / 2 + norm.pdf(12)),
        ("P(x:x y:y) Where: y > 17.5 Actions: Out() = 1 + 0*x", norm.sf(17 / np.sqrt(2))),
        ("P(x:x) Actions: Out() = exp(6*x)", np.exp(78)),
        ("P(x:x y:y) Actions: Out() = abs(x - y)", foldnorm(0.5 / np.sqrt(2), scale=np.sqrt(2)).mean()),
        ("P(x:x y:y) Actions: Out() = exp(-(x - y)^2 / 2e-6)", 1e-3 / np.sqrt(2) * np.exp(-1 / 16)),
        ("P(x:x y:y) Actions: Out() = exp(3*x + 4*y)", np.exp(63)),
        ("P(x:x y:y) Where: x > 2 Actions: Out() = exp(y)", np.exp(1.5) * norm.sf(2, 3, 2)),
        ("P(x:x y:[2, 90)) Actions: Out() = exp(x)", np.exp(3) * norm.sf(2, 2.5, np.sqrt(2))),
    ],
)
def test_far_tails_and_curves_of_a_pair_are_right_for_their_size(rule, wanted):
    assert float(agent_of(PAIR + rule).query()["Out"]) == pytest.approx(wanted, rel=1e-4, abs=0)


def test_a_curve_of_a_mixture_and_of_a_point():
    agent = agent_of("""CONDITIONAL Pair Condacts: K(value:k) P(x:x y:y)
      Function(k,_x_,_y_): normal(0, 1) normal(x, 1)<a> normal(1, .5) normal(2, 0)<b>
    CONDITIONAL Read Conditions: P(x:x y:y) Actions: Out() = exp(x + y)""")
    assert float(agent.query()["Out"]) == pytest.approx((np.exp(2.5) + np.exp(3.125)) / 2, rel=1e-4)
    beliefs = agent_of(PAIR + "P(x:x y:y) Actions: Out() = sqrt(x^2 + y^2)").query(P=(3, 4))
    assert (float(beliefs["Out"]), beliefs.status) == (5, "exact")


@pytest.mark.parametrize(
    "rule",
    [
        "P(x:x y:y) Actions: Out() = sin(2000*x*y)^2",
        "P(x:x) Where: x > 100 Actions: B(value:clamp(x))",
        "P(x:x) X(value:x) Actions: B(value:clamp(x))",
    ],
)
def test_what_no_grid_can_hold_is_refused_by_name(rule):
    with pytest.raises(sigma.CycleError, match="Read"):
        agent_of(PAIR + rule).query(X=normal(200, 1))


@pytest.mark.parametrize("deviation", [0, 0.01, 0.5])
@pytest.mark.parametrize("read", ["P(x:[.3, 99) y:[-99, .7))", "P(x:x y:y) Where: x > .3, y < .7"])
def test_a_box_over_arguments_that_are_nearly_equal(deviation, read):
    agent = agent_of(f"""CONDITIONAL Pair Condacts: P(x:x y:y) Function(_x_,_y_): normal(0, 1) normal(x, {deviation})
    CONDITIONAL Both Conditions: {read} Actions: Yes()""")
    wanted = quad(lambda x: norm.pdf(x) * norm.cdf(0.7, x, deviation + 1e-12), 0.3, 9, points=[0.6, 0.7, 0.8])[0]
    assert float(agent.query()["Yes"]) == pytest.approx(wanted, rel=1e-6)


def test_one_conditional_writes_a_gaussian_and_other_things():
    agent = agent_of("""PREDICATE Was(kind:two) closed  EVIDENCE S(value:1)
    CONDITIONAL Go Conditions: K(value:k) S(value:s) Actions: S(value:s+w) Was(kind:k) Out() = s
      Function(k,_w_): normal(1, 1)<a> normal(2, 3)<b>""")
    agent.step(K="b")
    assert moments(agent["S"]) == [3, 3] and (agent["Was"]["b"], float(agent["Out"])) == (1, 1)


def test_a_box_prior_and_a_normal_noise_are_held_on_a_grid():
    agent = agent_of("""EVIDENCE S(value:[0, 6))  CONDITIONAL Noise Condacts: X(value:w) Function(_w_): normal(1, 2)
    CONDITIONAL Add Conditions: S(value:s) X(value:w) Actions: Y(value:s+w)""")
    total = agent.query()["Y"]
    assert (total.mean(), total.std()) == pytest.approx((4, np.sqrt(7)), abs=1e-3)


def test_each_row_is_converted_by_itself():
    agent = agent_of("""PREDICATE G(at:time z:two value:r%)  PREDICATE Square(at:time z:two) signal
    CONDITIONAL Read Conditions: G(at:t z:z value:x) Actions: Square(at:t z:z) = x^2""")
    squares = agent.query(G=[[t, normal(t, 2)] for t in range(6)])["Square"]
    np.testing.assert_allclose(squares.to_numpy(), np.add.outer(np.arange(6) ** 2, [0, 4]), atol=1e-9)


def test_what_quadrature_cannot_make_exact_says_so():
    agent = agent_of("""CONDITIONAL Pair Condacts: P(x:x y:y) Function(_x_,_y_): normal(0, 1) normal(x, 1)
    CONDITIONAL Both Conditions: P(x:[0, 1e9) y:[0, 1e9)) Actions: Yes()""")
    beliefs = agent.query()
    assert beliefs.status == "approximate" and float(beliefs["Yes"]) == pytest.approx(3 / 8)
    assert beliefs["P"][0:, 0:] == pytest.approx(3 / 8) and beliefs["P"][0, 0] == pytest.approx(0.5 / np.pi)
    beliefs = agent_of("CONDITIONAL Far Conditions: X(value:x) Actions: Out() = abs(x - 1)").query(X=normal(1, 2))
    assert beliefs.status == "approximate" and float(beliefs["Out"]) == pytest.approx(np.sqrt(8 / np.pi))


def test_a_threshold_follows_its_parameter_and_a_rule_can_be_added():
    agent = agent_of("PARAMETER edge = 0  CONDITIONAL Read Conditions: X(value:x) Where: x > edge Actions: Yes()")
    agent.set(edge=0.3)
    agent.add("CONDITIONAL Mean Conditions: X(value:x) Actions: Out() = x")
    agent.step(X=normal(1, 1))
    assert (float(agent["Yes"]), float(agent["Out"])) == pytest.approx((NormalDist().cdf(0.7), 1), rel=1e-9)


def test_a_normal_on_a_bounded_type_is_its_bell_curve():
    agent = agent_of(
        "TYPE b = [0, 10) PREDICATE B(value:b%) CONDITIONAL F Condacts: B(value:v) Function(_v_): normal(4, .5)"
    )
    assert (agent.query()["B"].mean(), agent.query()["B"].std()) == pytest.approx((4, 0.5), abs=1e-3)


def test_tables_have_moments_too():
    value = agent_of("PREDICATE N(of:two i:few% j:few%)").query(N={"a": {(0, 0): 1, (2, 1): 1}})["N"]
    np.testing.assert_allclose(value.cov(), [[[1, 0.5], [0.5, 0.25]], np.eye(2) * 2 / 3], atol=1e-12)
    np.testing.assert_allclose(value.std("i"), [1, np.sqrt(2 / 3)])


@pytest.mark.parametrize(
    ("rules", "percepts", "message"),
    [
        (
            "CONDITIONAL F Conditions: Yes() Condacts: X(value:x) Function(_x_): normal(0, 1)",
            {"Yes": 0.5},
            "F matches only in part",
        ),
        (
            "CONDITIONAL F Actions: S(value:1) CONDITIONAL G Actions: S(value:2)",
            {},
            "G writes a Gaussian row that another",
        ),
        (
            "CONDITIONAL F Condacts: X(value:x) Y(value:y) Function(x,_y_): normal(x, 0)",
            {"X": 1, "Y": 2},
            "impossible.* F",
        ),
        (SWITCHING, {"L": [1.0, None, 2.0]}, "of Go link more unknown discrete values"),
    ],
)
def test_a_cycle_that_fails_names_its_conditional_and_changes_nothing(rules, percepts, message):
    agent = agent_of(rules)
    with pytest.raises(sigma.CycleError, match=message):
        agent.step(percepts)
    assert agent.cycle == 0 and not agent["S"]


@pytest.mark.parametrize(
    "percepts",
    [
        {"P": (1, 2)},
        {"P": np.array([1, 2])},
        {"P": {"y": 2, "x": 1}},
        {"P.x": 1.0, "P.y": "2"},
        "P(x:1) P(y:normal(2, 0))",
    ],
)
def test_the_forms_of_a_percept(percepts):
    assert agent_of("").query(percepts)["P"].best() == (1, 2)


@pytest.mark.parametrize(
    "percepts", [{"P": 1}, {"P": (1, 2, 3)}, {"P.z": 1}, {"X": np.inf}, {"X": "far"}, {"X": (1, 2)}]
)
def test_a_bad_percept_is_refused(percepts):
    with pytest.raises(sigma.DataError, match=r"[PX]: "):
        agent_of("").step(percepts)


@pytest.mark.parametrize(("stride", "positions"), [(1, [0, 1, 1, 2, 2, 2]), (0, [0] * 6)])
@pytest.mark.parametrize("read", ["S", "X"])
def test_an_operator_that_changes_a_gaussian_makes_its_proposals_stale(stride, positions, read):
    agent = agent_of(f"""PREDICATE Selected(operator:two!) closed  EVIDENCE S(value:0)
    CONDITIONAL Copy Conditions: S(value:s) Actions: X(value:s)
    CONDITIONAL Propose Conditions: {read}(value:s) Where: s < 1.5 Actions: Selected(operator:a)
    CONDITIONAL Apply Conditions: Selected(operator:a) S(value:s) Actions: S(value:s+{stride})""")
    assert [(agent.step(), agent["S"].mean())[1] for _ in positions] == positions
    assert bool(agent["Selected"]) == (stride == 0)
