"""Functions that learn with a real parent, or with a real child among other children."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import sigma

DECLARED = """TYPE r = [-1000, 1000) TYPE word = {...} PREDICATE X(v:r%) PREDICATE Z(v:r%) PREDICATE Y(v:r%)
PREDICATE K(v:boolean%) PREDICATE W(v:word%) PREDICATE Pair(x:r% y:r%) CONDITIONAL D """
REGRESSION = "Conditions: X(v:x) Condacts: Y(v:y) Function(x,_y_): uniform"


def agent_of(clauses):
    return sigma.Agent(sigma.parse(DECLARED + clauses), seed=0)


def regression(curve, count=3000):
    agent, random = agent_of(REGRESSION), np.random.default_rng(0)
    x = random.uniform(0, 10, count)
    agent.run({"X": x, "Y": curve(x) + random.normal(0, 0.5, count)})
    return agent


def line(x):
    return 2 * x + 3


@pytest.mark.parametrize("curve", [line, lambda x: (x - 5) ** 2 / 2, lambda x: 4 * np.sin(x)])
def test_a_curve(curve):
    agent, places = regression(curve), np.arange(1.0, 10)
    assert [agent.query(X=x)["Y"].mean() for x in places] == pytest.approx(curve(places), abs=0.4)
    assert agent.query(X=1.0).status == "approximate"


def test_the_spread_about_a_line_and_an_outlier():
    agent = regression(line)
    assert agent.query(X=5.0)["Y"][12.5:13.5] == pytest.approx(0.68, abs=0.07)
    assert -1000 < agent.query(X=500.0, Y=-900.0).log_evidence < -20


def test_a_parent_whose_examples_crowd_at_one_end():
    agent, random, places = agent_of(REGRESSION), np.random.default_rng(0), np.array([0.3, 1, 3, 8])
    x = np.minimum(random.lognormal(0, 2, 3000), 999)
    agent.run({"X": x, "Y": np.log(x) + random.normal(0, 0.2, 3000)})
    assert [agent.query(X=x)["Y"].mean() for x in places] == pytest.approx(np.log(places), abs=0.1)


def test_two_parents():
    agent = agent_of("Conditions: X(v:x) Z(v:z) Condacts: Y(v:y) Function(x,z,_y_): uniform")
    x, z, noise = np.random.default_rng(0).normal(0, [[1], [100], [0.1]], (3, 2000))
    agent.run({"X": x, "Z": z, "Y": 3 * x - z / 50 + noise})
    assert agent.query(X=1.0, Z=-100.0)["Y"].mean() == pytest.approx(5, abs=0.1)


def test_a_discrete_child():
    agent, random = agent_of("Condacts: X(v:x) K(v:k) Function(x,_k_): uniform"), np.random.default_rng(0)
    x, places = random.normal(0, 2, 4000), np.array([-900, -2, -1, 0, 1, 2, 900.0])
    agent.run({"X": x, "K": random.random(4000) < expit(2 * x)})
    assert [agent.query(X=x)["K"][True] for x in places] == pytest.approx(expit(2 * places), abs=0.06)


def test_two_children():
    agent, random = agent_of("Condacts: Pair(x:x y:y) Function(_x_,_y_): uniform"), np.random.default_rng(0)
    for x, noise in random.normal(0, 1, (300, 2)):
        agent.step(f"Pair(x:{x + 20:.6f} y:{x + noise / 2:.6f})")
    assert agent.query("Pair(x:21 y:*)")["Pair"].mean("y") == pytest.approx(1, abs=0.2)


def test_a_parent_that_grows():
    agent = agent_of("Conditions: X(v:x) Condacts: W(v:w) Y(v:y) Function(w,x,_y_): uniform")
    random = np.random.default_rng(0)
    words, x = random.integers(20, size=2000), random.uniform(0, 10, 2000)
    agent.run({"W": [f"w{word}" for word in words], "X": x, "Y": words * x + random.normal(0, 1, 2000)})
    assert agent.query(W="w17", X=4.0)["Y"].mean() == pytest.approx(68, abs=1)


def test_a_parent_that_is_not_given_teaches_nothing():
    agent = regression(line, 100)
    before = agent.query(X=5.0)["Y"].mean()
    agent.run({"Y": [500.0] * 5})
    assert agent.query(X=5.0)["Y"].mean() == before


def test_a_checkpoint_goes_on_as_the_agent_does(tmp_path):
    agent = regression(line, 100)
    agent.save(tmp_path / "line.agent")
    both = agent, sigma.Agent.load(tmp_path / "line.agent")
    for each in both:
        each.run({"X": [1.0, 2.0], "Y": [9.0, 3.0]})
    assert len({each.query(X=1.0)["Y"].mean() for each in both}) == 1


def test_the_function_is_read_back_and_explained():
    agent = regression(line)
    assert agent.function("D")[4.0].mean() == pytest.approx(11, abs=0.2)
    assert "learned in cycle 3000" in str(agent.why("Function D"))


def test_real_parents_that_the_first_release_saved_as_tables(tmp_path):
    agent = sigma.Agent.load(Path(__file__).parents[1] / "workbench/version_1/real_parents.agent")
    agent.save(tmp_path / "again.agent")
    for each in (agent, sigma.Agent.load(tmp_path / "again.agent")):
        beliefs = each.query(X=7.0)
        assert [beliefs["Y"].mean(), beliefs["K"][True]] == pytest.approx([16.97814967994076, 0.9429317831343139])
        each.step(X=1.0, Y=5.0)


def test_curved_starts_that_the_first_release_saved():
    agent = sigma.Agent.load(Path(__file__).parents[1] / "workbench/version_1/curved_starts.agent")
    beliefs = agent.query(X=3.0)
    found = [beliefs["K"][True], beliefs["Y"].mean(), float(beliefs["Out"])]
    assert found == pytest.approx([0.1588518, 4.0937339, 1.9648157], rel=1e-5)


def test_a_curved_start_over_a_growing_type_that_the_first_release_saved():
    agent = sigma.Agent.load(Path(__file__).parents[1] / "workbench/version_1/curved_and_growing.agent")
    found = [agent.query(f"W(v:gale) X(v:{x})")["K"][True] for x in (".25", "[5,10)")]
    assert found == pytest.approx([0.0065439606, 0.1966236975])


@pytest.mark.parametrize("start", ["uniform", ".6<* true> .4<* false>", "uniform Learning: rate=.02"])
def test_sorted_examples_teach_as_much_as_shuffled_ones(start):
    random, places = np.random.default_rng(0), np.linspace(0.5, 9.5, 10)
    x = random.uniform(0, 10, 3000)
    k = random.random(3000) < expit(x - 5)
    for order in (np.arange(3000), x.argsort()):
        agent = agent_of(f"Conditions: X(v:x) Condacts: K(v:k) Function(x,_k_): {start}")
        agent.run({"X": x[order], "K": k[order]})
        assert np.mean([abs(agent.query(X=x)["K"][True] - expit(x - 5)) for x in places]) < 0.025


def test_a_written_start_counts_as_its_prior_and_stays_where_there_are_no_examples():
    agent = agent_of("Conditions: X(v:x) Condacts: K(v:k) Function(x,_k_): 1<* false> exp(x/100)<* true>")
    agent.run({"X": [0.0] * 20, "K": [True] * 20})
    assert [agent.query(X=x)["K"][True] for x in (0.0, 100.0)] == pytest.approx([0.75, expit(1)], abs=1e-3)


def test_zeros_stay_and_the_rest_is_normalised():
    agent = agent_of(REGRESSION.replace("uniform", "1<* [0,4)> 1<* [6,30)> 0<[5,1000) [0,4)>"))
    x, noise = np.random.default_rng(0).uniform([[0], [0]], [[10], [2]], (2, 500))
    agent.run({"X": x, "Y": np.where((x < 5) & (noise < 1), 3 + noise, 6 + noise)})
    assert (agent.query(X=4.9)["Y"][4:6], agent.query(X=5.1)["Y"][0:6]) == (0, 0)
    assert agent.query(X=2.0)["Y"][0:4] == pytest.approx(0.5, abs=0.15)
    anywhere = agent.query("X(v:2) Y(v:[0,30))").log_evidence
    assert anywhere == pytest.approx(agent.query(X=2.0).log_evidence, abs=1e-3)


def test_an_outlier_does_not_blur_the_rest():
    agent, x = agent_of("Conditions: X(v:x) Condacts: K(v:k) Function(x,_k_): uniform"), np.linspace(0, 1, 500)
    agent.run({"X": np.append(900, x), "K": np.append(True, x > 0.5)})
    assert [agent.query(X=x)["K"][True] for x in (0.3, 0.7)] == pytest.approx([0, 1], abs=0.01)


@pytest.mark.parametrize("function", ["Function(k,x,_y_)", "Function(x,_k_,_y_)"])
def test_classes_stay_in_order_beyond_the_data(function):
    prior = "CONDITIONAL Prior Condacts: K(v:k) Function(_k_): uniform" * ("(k" in function)
    agent = agent_of(f"Conditions: X(v:x) Condacts: K(v:k) Y(v:y) {function}: uniform {prior}")
    random, ill = np.random.default_rng(0), np.arange(300) % 10 == 0
    agent.run({"X": random.random(300), "K": ill, "Y": random.normal(37 + 2.5 * ill, 0.4 + 0.4 * ill)})
    chances = [agent.query(X=0.5, Y=y)["K"][True] for y in (-900.0, 20.0, 35.0, 42.0, 100.0, 900.0)]
    assert chances == pytest.approx([0, 0, 0, 1, 1, 1], abs=0.1)


def test_a_point_mass_that_depends_on_a_real_parent():
    agent, random = agent_of(REGRESSION), np.random.default_rng(0)
    x = random.uniform(0, 10, 2000)
    agent.run({"X": x, "Y": np.where(random.uniform(0, 10, 2000) < x, 0, random.normal(x + 5, 1))})
    exported = sigma.Agent(sigma.parse(agent.model.text(agent.learned_tables())))
    for same in (agent, exported):
        assert [same.query(X=x)["Y"][0.0] for x in (2.0, 8.0)] == pytest.approx([0.2, 0.8], abs=0.05)
    mass = np.exp(agent.query(X=8.0, Y=0.0).log_evidence - agent.query(X=8.0).log_evidence)
    assert [mass, agent.function("D")[8.0][-1e-6:1e-6]] == pytest.approx([0.8, 0.8], abs=0.05)
