"""A table that learns over a real is cut among its examples."""

import numpy as np
import pytest
from scipy.special import expit

import sigma

PLACES = np.linspace(0.5, 9.5, 10)
TABLES = [
    "Condacts: K(v:k) Function(x,_k_): .5<* *> Learning: rule=gradient rate=.02",
    "Condacts: W(v:k) Function(x,_k_): uniform Learning: rule=gradient rate=.02 smoothing=.03",
]
OBJECTIVE = """Actions: Out() Function(x): {}<*> Learning: minimize Error rate=.1
PREDICATE Out() signal PREDICATE Goal() signal PREDICATE Error() signal
CONDITIONAL Loss Conditions: Out() = o Goal() = g Actions: Error() = (o-g)^2"""


def agent_of(clauses, reach=1000):
    return sigma.Agent(
        sigma.parse(
            f"""TYPE r = [{-reach}, {reach}) TYPE word = {{yes, ...}}
            PREDICATE X(v:r%) PREDICATE K(v:boolean%) PREDICATE W(v:word%) CONDITIONAL D Conditions: X(v:x) {clauses}"""
        )
    )


def examples(count, shift=0.0, scale=1.0):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, count)
    k = random.random(count) < expit(x - 5)
    return {"X": shift + scale * x, "K": k, "W": np.where(k, "yes", "no")}


def chances(agent, places=PLACES):
    name, value = ("W", "yes") if agent.model.conditionals["D"].condacts[0].predicate == "W" else ("K", True)
    return [agent.query(X=x)[name][value] for x in places]


@pytest.mark.parametrize("clauses", TABLES)
def test_neither_the_type_nor_the_units_matter(clauses):
    plain, other = agent_of(clauses), agent_of(clauses, 1e13)
    plain.run(examples(3000))
    other.run(examples(3000, -3e6, 1e4))
    assert chances(other, 1e4 * PLACES - 3e6) == pytest.approx(chances(plain), abs=1e-3)
    assert np.mean(abs(chances(plain) - expit(PLACES - 5))) < 0.15  # the start is off by .35


@pytest.mark.parametrize("clauses", TABLES)
def test_steps_and_a_checkpoint_learn_as_a_run_does(clauses, tmp_path):
    whole, parts, data = agent_of(clauses), agent_of(clauses), examples(30)
    whole.run(data)
    for row in range(30):
        parts.step({name: column[row].item() for name, column in data.items()})
        if row == 5:
            parts.save(tmp_path / "part.agent")
            parts = sigma.Agent.load(tmp_path / "part.agent")
    assert chances(parts) == pytest.approx(chances(whole))


def test_a_parent_that_is_known_to_within_an_interval():
    agent = agent_of(TABLES[0])
    for low in np.random.default_rng(0).integers(10, size=600):
        agent.step(f"X(v:[{low},{low + 1})) K(v:{str(low >= 5).lower()})")
    assert agent.query(X=1.0).status == "approximate"
    assert chances(agent, [1.5, 8.5]) == pytest.approx([0, 1], abs=0.3)


@pytest.mark.parametrize("start", ["0", "exp(-(x-3)^2)"])
def test_an_objective(start):
    agent = agent_of(OBJECTIVE.format(start), 1e9)
    x = examples(2000)["X"]
    agent.run({"X": x, "Goal": np.sin(x)})
    assert agent.read("Function D<1.5>") == pytest.approx(float(agent.query(X=1.5)["Out"]), abs=1e-3)
    assert [float(agent.query(X=x)["Out"]) for x in PLACES] == pytest.approx(np.sin(PLACES), abs=0.1)


@pytest.mark.parametrize("direction", [1, -1])
def test_sorted_examples_build_on_each_other(direction):
    agent, x = agent_of(OBJECTIVE.format("0")), np.sort(examples(1000)["X"])[::direction]
    agent.run({"X": x, "Goal": np.sin(x)})
    assert np.mean([abs(float(agent.query(X=x)["Out"]) - np.sin(x)) for x in PLACES]) < 0.1
