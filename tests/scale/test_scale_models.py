"""Many conditionals, many words, learning inside loops, and models that are too large."""

from pathlib import Path

import numpy as np
import pytest

import sigma
from benchmarks.contests.networks import draw
from benchmarks.scaling import samples
from benchmarks.trials import agent_of
from sigma.interop.networks import read_network

ALARM = Path(__file__).parents[3] / "shared" / "data" / "bnlearn" / "alarm.bif.gz"
DEEP = 1200  # past Python's limit on recursion


def test_a_long_chain_of_condacts():
    beliefs = sigma.Agent(sigma.parse(samples.chain(DEEP))).query({f"X{DEEP}": True})
    for distance in (1, 10, DEEP):
        assert beliefs[f"X{DEEP - distance}"][True] == pytest.approx((1 + 0.8**distance) / 2)


def test_a_long_chain_of_rules():
    agent = sigma.Agent(sigma.parse(samples.rule_chain(DEEP)))
    assert float(agent.query(X0=0.5)[f"X{DEEP}"]) == 0.5
    assert float(agent.query()[f"X{DEEP}"]) == 0


def test_many_neighbours_that_nearly_cancel():
    seen = {f"X{index}": index <= DEEP // 2 for index in range(1, DEEP)}
    assert sigma.Agent(sigma.parse(samples.star(DEEP))).query(seen)["X0"][True] == pytest.approx(0.9)


@pytest.mark.parametrize(("role", "chance"), [("parent", (2 + 1 / 45) / 3), ("child", (2 + 1e-5) / (2 + 133e-5))])
def test_one_word_among_a_hundred_thousand(role, chance):
    agent = agent_of(f"word_as_{role}", words=100_000)
    agent.run({"Word": [99_999] * 2, "Tag": [7] * 2})
    assert agent.query(Word=99_999)["Tag"][7] == pytest.approx(chance)


def learner_of(network):
    """A model with the network's variables and arcs, and uniform tables over the indices of their states."""
    lines = []
    for factor in network.factors:
        *parents, child = factor.scope
        lines += [
            f"TYPE {child}_state = 0..{len(network.states[child]) - 1} PREDICATE {child}(value:{child}_state%)",
            f"CONDITIONAL Table-{child} Condacts: {' '.join(f'{name}(value:v{name})' for name in factor.scope)}",
            f"Function({''.join(f'v{name},' for name in parents)}_v{child}_): uniform",
        ]
    return sigma.Agent(sigma.parse("\n".join(lines)), seed=0)


@pytest.mark.skipif(not ALARM.exists(), reason="the bnlearn networks are not in ../shared/data")
def test_alarm_is_learned_from_incomplete_samples():
    network, random = read_network(ALARM), np.random.default_rng(0)
    agent = learner_of(network)
    agent.run(
        {
            name: np.where(random.random(5000) < 0.2, None, states)
            for name, states in draw(network, 5000, random).items()
        }
    )
    fresh, divergence = draw(network, 200_000, random), 0
    for factor in network.factors:
        cells = tuple(fresh[name] for name in factor.scope)
        learned = agent.function(f"Table-{factor.scope[-1]}").to_numpy()
        divergence += np.log(factor.values[cells] / learned[cells]).mean()
    assert 0 < divergence < 0.09


def test_a_function_too_large_is_refused_by_name_and_size():
    text = """TYPE word = 1..1000000 PREDICATE A(value:word%) PREDICATE B(value:word%)
              CONDITIONAL Bigrams Condacts: A(value:a) B(value:b) Function(a,_b_): uniform"""
    with pytest.raises(sigma.SigmaError, match=r"Bigrams.*1,000,000,000,000"):
        sigma.Agent(sigma.parse(text))


def test_a_distribution_too_large_is_refused_by_name_and_size():
    with pytest.raises(sigma.SigmaError, match=r"Pair.*1,000,000,000,000"):
        sigma.Agent(sigma.parse("TYPE word = 1..1000000 PREDICATE Pair(a:word% b:word%)")).query()["Pair"].to_numpy()


def test_a_percept_too_large_is_refused_by_name_and_size():
    agent = sigma.Agent(sigma.parse("TYPE node = 1..1000000 PREDICATE Edge(from:node to:node) closed"))
    with pytest.raises(sigma.SigmaError, match=r"Edge.*1,000,000,000,000"):
        agent.perceive("Edge(from:* to:*)")
