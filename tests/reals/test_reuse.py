"""A run may leave grids and factors as they were, and must still agree with single steps, which make them all."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import sigma

MODELS = Path(__file__).parents[2] / "models"
SHIFTED = """TYPE digit = 0..4 PREDICATE A(v:digit%) PREDICATE B(v:digit%) PREDICATE C(v:digit%)
CONDITIONAL Shift Condacts: A(v:a) B(v:a+1) Function(_a_): a+1<*>
CONDITIONAL Near Condacts: B(v:b) C(v:c) Where: c >= b"""


def sometimes(random, values, share):
    return [value if random.random() < share else None for value in random.choice(values, 60).tolist()]


def check_run_against_steps(model, data, recorded, learning):
    ran, stepped = sigma.Agent(model), sigma.Agent(model)
    ran.learning = stepped.learning = learning
    history = ran.run(data, record=[recorded])
    steps = [stepped.run({k: v[i : i + 1] for k, v in data.items()}, record=[recorded]) for i in range(60)]
    assert history.log_evidence == pytest.approx([step.log_evidence[0] for step in steps], abs=1e-12)
    assert history[recorded].mean() == pytest.approx([step[recorded].mean()[0] for step in steps], abs=1e-9)


@pytest.mark.parametrize("learning", [False, True])
@pytest.mark.parametrize("weighed", [0, 0.3])
@pytest.mark.parametrize("recorded", ["Weight", "Legs"])
def test_a_real_factor(recorded, weighed, learning):
    random = np.random.default_rng(0)
    data = {
        "Concept": sometimes(random, ["table", "dog", "human"], 0.4),
        "Weight": sometimes(random, [10.0, 30.0, 70.0], weighed),
    }
    check_run_against_steps(sigma.load(MODELS / "semantic_memory.sigma"), data, recorded, learning)


@pytest.mark.parametrize("learning", [False, True])
def test_a_discrete_factor(learning):
    check_run_against_steps(
        sigma.parse(SHIFTED), {"A": sometimes(np.random.default_rng(0), range(4), 0.5)}, "C", learning
    )


@pytest.mark.parametrize("name", ["semantic_memory", "coin"])
def test_a_new_agent_is_small(name):
    model = sigma.load(MODELS / f"{name}.sigma")
    sigma.Agent(model)
    tracemalloc.start()
    agent = sigma.Agent(model)
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (agent.cycle, size < 100_000) == (0, True)


@pytest.mark.parametrize("examples", [3, 400])
def test_a_row_that_was_idle_can_be_read(examples):
    agent, random = sigma.Agent(sigma.load(MODELS / "semantic_memory.sigma")), np.random.default_rng(0)
    concepts = random.choice(["walker", "table", "dog", "human"], examples)
    agent.run({"Concept": concepts, "Weight": random.uniform(6, 19, examples)})
    expected = agent.fork().query(Concept="dog")["Weight"].mean()
    agent.step(Concept="dog")
    assert (agent["Weight"].mean(), agent.cycle) == (pytest.approx(expected), examples + 1)
