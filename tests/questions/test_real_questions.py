"""Joints, modes and draws over reals, against closed forms."""

import math

import numpy as np
import pytest

import sigma

MIXTURE = """
TYPE kind = {low, high}  TYPE size = [0, 2)
PREDICATE Kind(value:kind%)  PREDICATE Size(value:size%)  PREDICATE Other(value:size%)  PREDICATE Label(value:kind%)
CONDITIONAL Prior  Condacts: Kind(value:k)  Function(_k_): [.4 .6]
CONDITIONAL Sizes  Condacts: Kind(value:k) Size(value:s)  Function(k,_s_): 2*s<low [0,1)> .5<high *>
CONDITIONAL Others Condacts: Size(value:s) Other(value:o) Function(s,_o_): 1<[0,1) [0,1)> 1<[1,2) [1,2)> Learning: off
CONDITIONAL Copy   Conditions: Kind(value:k)  Actions: Label(value:k)
"""
WALK = """
TYPE metres = real  TYPE time = 0..2
PREDICATE At(time:time value:metres%)  PREDICATE Seen(time:time value:metres%)
CONDITIONAL Start  Condacts: At(time:0 value:x)  Function(_x_): normal(0, 1)
CONDITIONAL Move   Condacts: At(time:t value:x) At(time:t+1 value:y)  Function(x,_y_): normal(x + 1, 1)
CONDITIONAL Sense  Condacts: At(time:t value:x) Seen(time:t value:z)  Function(x,_z_): normal(x, 1)
"""
SWITCH = """
TYPE metres = real  TYPE mode = {near, far}
PREDICATE Mode(value:mode%)  PREDICATE At(value:metres%)
CONDITIONAL Prior  Condacts: Mode(value:m)  Function(_m_): [.3 .7]
CONDITIONAL Place  Condacts: Mode(value:m) At(value:x)  Function(m,_x_): normal(0, 1)<near> normal(10, 2)<far>
"""
SEEN = {"Seen": [0.5, 1.0, 3.0]}


def agent_of(text):
    return sigma.Agent(sigma.parse(text), seed=0)


def walk_posterior():
    prior, mean = np.minimum.outer([1, 2, 3], [1, 2, 3]), np.arange(3)
    gain = prior @ np.linalg.inv(prior + np.eye(3))
    return mean + gain @ (SEEN["Seen"] - mean), prior - gain @ prior


def log_normal(x, mean, deviation):
    return -(((x - mean) / deviation) ** 2) / 2 - math.log(deviation * math.sqrt(2 * math.pi))


def test_a_joint_of_a_symbol_and_a_real_has_its_densities():
    joint = agent_of(MIXTURE).posterior("Size", "Kind")
    assert [joint[0.25, "low"], joint[1.5, "high"], joint[1.5, "low"]] == pytest.approx([0.2, 0.3, 0])
    assert joint.at(Size=slice(0, 1), Kind="high") == pytest.approx(0.3) and joint.status == "exact"


def test_draws_follow_the_slopes_and_the_links():
    draws = agent_of(MIXTURE).sample(600, {"Label": "low"}, seed=1)
    low, sizes = draws["Kind"] == "low", draws["Size"]
    assert low.mean() == pytest.approx(0.4, abs=0.08) and set(draws["Label"]) == {"low"}
    assert sizes[low].mean() == pytest.approx(2 / 3, abs=0.06) and sizes[~low].mean() == pytest.approx(1, abs=0.12)
    assert ((sizes < 1) == (draws["Other"] < 1)).all() and len(set(sizes)) == 600


def test_draws_keep_within_a_perceived_interval():
    draws = agent_of(MIXTURE).sample(100, "Size(value:[.5, 1.25))", seed=1)
    assert draws["Size"].min() >= 0.5 and draws["Size"].max() < 1.25
    assert ((draws["Size"] < 1) == (draws["Other"] < 1)).all()


def test_draws_from_a_row_with_two_reals_and_an_exact_point():
    agent = agent_of("""
        TYPE side = [0, 1)  PREDICATE P(x:side% y:side%)  PREDICATE Q(value:side%)
        CONDITIONAL Shape  Condacts: P(x:x y:y)  Function(x,y): x<* [0,.5)> 1<[0,.5) [.5,1)>
        CONDITIONAL Spike  Actions: Q(value:.25) Q(value:[.5, 1))
    """)
    draws, beliefs = agent.sample(2000, seed=0), agent.query()
    points = np.array(draws["P"])
    assert points.mean(axis=0) == pytest.approx([beliefs["P"].mean("x"), beliefs["P"].mean("y")], abs=0.03)
    assert np.cov(points.T) == pytest.approx(beliefs["P"].cov(), abs=0.01)
    assert (draws["Q"] == 0.25).mean() == pytest.approx(beliefs["Q"][0.25], abs=0.05)


def test_the_likeliest_symbol_given_exact_points_is_exact():
    found = agent_of(MIXTURE).mpe({"Size": 0.9, "Other": 0.5})
    assert found == {"Kind": "low", "Size": 0.9, "Other": 0.5, "Label": "low"} and found.status == "exact"
    assert found.log_probability == pytest.approx(math.log(0.72 * 0.72 / (0.72 + 0.3)))


def test_a_mode_that_was_sought_on_a_grid_says_so():
    found = agent_of(MIXTURE).mpe({"Other": 0.5})
    assert (found["Kind"], found.status) == ("low", "approximate") and found["Size"] == pytest.approx(1, abs=0.01)


def test_a_joint_of_gaussian_rows():
    joint, (mean, covariance) = agent_of(WALK).posterior("At.2", "At.0", given=SEEN), walk_posterior()
    assert [joint.mean("At.2"), joint.mean("At.0")] == pytest.approx(mean[[2, 0]])
    assert joint.cov() == pytest.approx(covariance[np.ix_([2, 0], [2, 0])])


def test_the_mode_of_gaussians_is_their_mean():
    found, (mean, _) = agent_of(WALK).mpe(SEEN), walk_posterior()
    assert found["At"] == pytest.approx(mean) and found["Seen"] == SEEN["Seen"] and found.status == "exact"
    steps = map(log_normal, [*mean, *SEEN["Seen"]], [0, *mean[:2] + 1, *mean], [1] * 6)
    assert found.log_probability == pytest.approx(sum(steps))


def test_draws_of_gaussians_are_correlated():
    draws, (mean, covariance) = np.array(agent_of(WALK).sample(4000, SEEN, seed=0)["At"]), walk_posterior()
    assert draws.mean(axis=0) == pytest.approx(mean, abs=0.05)
    assert np.cov(draws.T) == pytest.approx(covariance, abs=0.05)


def test_a_gaussian_follows_its_mode():
    agent = agent_of(SWITCH)
    draws = agent.sample(2000, seed=0)
    far = draws["Mode"] == "far"
    assert [far.mean(), draws["At"][far].std(), draws["At"][~far].mean()] == pytest.approx([0.7, 2, 0], abs=0.15)
    assert agent.mpe({"At": 1.0}).log_probability == pytest.approx(math.log(0.3) + log_normal(1, 0, 1))
    with pytest.raises(sigma.DataError, match="Mode is not one"):
        agent.posterior("Mode", "At")


LONG_WALK = WALK.replace("0..2", "0..*")
TRACK = """
TYPE metres = real  TYPE mode = {near, far}
PREDICATE Mode(value:mode%) PREDICATE At(x:metres% y:metres%) closed  PREDICATE Free(value:metres%)
PREDICATE Gap(value:metres%)
CONDITIONAL Jump  Conditions: At(x:a y:b) Mode(value:m)  Condacts: At*Next(x:c y:d)
  Function(m,a,b,_c_,_d_): normal(a, 1) normal(c + b, 1)<near> normal(a + 10, 1) normal(c + b, 1)<far>
CONDITIONAL Part  Condacts: Gap(value:g)  Function(_g_): normal(3, 2)
"""


def test_draws_of_a_long_chain_with_gaps_have_its_moments():
    agent, seen = agent_of(LONG_WALK), [None if t % 7 == 3 else t + math.sin(t) for t in range(300)]
    draws, beliefs = agent.sample(1000, {"Seen": seen}, seed=0), agent.query(Seen=seen)
    for name in ("At", "Seen"):
        assert np.mean(draws[name], axis=0) == pytest.approx(beliefs[name].mean(), abs=0.2)
        assert np.std(draws[name], axis=0) == pytest.approx(beliefs[name].std(), abs=0.15)
    pair = agent.posterior("At.149", "At.150", given={"Seen": seen})
    assert np.cov(np.array(draws["At"])[:, 149:151].T) == pytest.approx(pair.cov(), abs=0.1)
    assert agent.query(Seen=seen)["At"] == beliefs["At"]


def test_the_mode_of_a_chain_with_gaps_has_the_density_of_its_parts():
    found = agent_of(LONG_WALK).mpe({"Seen": [0.5, None, 3.0, None, 4.0]})
    at = np.array(found["At"])
    steps = map(log_normal, [*at, *found["Seen"]], [0, *at[:-1] + 1, *at], [1] * 10)
    assert found.log_probability == pytest.approx(sum(steps)) and found.status == "exact"


def test_draws_of_a_mixture_that_starts_from_a_percept_on_a_stored_row():
    given = {"At": (1.0, sigma.normal(2, 3)), "Mode": {"near": 0.25, "far": 0.75}}
    draws = agent_of(TRACK).sample(4000, given, seed=0)
    x, y = np.array(draws["At*Next"]).T
    assert [(x > 6).mean(), x[x > 6].mean(), (y - x).mean()] == pytest.approx([0.75, 11, 2], abs=0.15)
    assert [(y - x).var(), draws["Gap"].var()] == pytest.approx([10, 4], rel=0.1)
    assert set(draws["Free"]) == {None}
