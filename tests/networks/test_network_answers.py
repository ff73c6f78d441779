"""Imported networks give exact marginals and the probability of the evidence."""

import gzip
import json
import math
from functools import cache

import numpy as np
import pytest
from network_samples import BIF, DATA, needs_data, saved

import sigma
from sigma.interop.networks import read_evidence, read_network

SMALL = ["alarm", "asia", "cancer", "child", "earthquake", "hailfinder", "hepar2", "insurance", "sachs", "survey"]


@cache
def expected(name):
    return json.loads(gzip.decompress((DATA / "bnlearn" / "expected.json.gz").read_bytes()))["networks"][name]


def eliminate(network, evidence, keep=()):
    """The product of the tables and the evidence, summed over all variables but those kept, in min-fill order."""
    factors = [
        (tuple(name for name in factor.scope if len(network.states[name]) > 1), factor.values.squeeze())
        for factor in network.factors
    ]
    for name, states in network.states.items():
        factors.append(((name,), np.array([float(evidence.get(name, state) == state) for state in states])))

    def contract(group, kept):
        labels = {name: label for label, name in enumerate({name for scope, _ in group for name in scope})}
        operands = [part for scope, values in group for part in (values, [labels[name] for name in scope])]
        return np.einsum(*operands, [labels[name] for name in kept])

    def fill(name):
        return sum(len(neighbours[name] - neighbours[other]) for other in neighbours[name])

    neighbours = {name: {other for scope, _ in factors if name in scope for other in scope} for name in network.states}
    while waiting := [name for name in neighbours if name not in keep]:
        name = min(waiting, key=fill)
        rest = tuple(neighbours.pop(name) - {name})
        for other in rest:
            neighbours[other] = (neighbours[other] | set(rest)) - {name}
        group = [factor for factor in factors if name in factor[0]]
        factors = [factor for factor in factors if name not in factor[0]] + [(rest, contract(group, rest))]
    return math.prod(values for _, values in factors)


def check(path, evidence, variables=None):
    """`evidence` and `variables` use the file's own names, in which only hyphens need replacing."""
    network = read_network(path)
    beliefs = sigma.Agent(sigma.load(path)).query({name.replace("-", "_"): state for name, state in evidence.items()})
    total = eliminate(network, evidence)
    assert beliefs.status == "exact"
    assert beliefs.log_evidence == pytest.approx(math.log(total / eliminate(network, {})), abs=1e-9)
    for name in variables or network.states:
        marginal = eliminate(network, evidence, (name,)) / total
        np.testing.assert_allclose(beliefs[name.replace("-", "_")].to_numpy(), marginal, rtol=0, atol=1e-9)


def test_odd_states_are_evidence(tmp_path):
    beliefs = sigma.Agent(sigma.load(saved(tmp_path, "garden.bif", BIF))).query({"Hours": "<5", "Wet": "Asy/Patch"})
    assert beliefs["Rain"]["yes"] == pytest.approx(0.2 * 0.9 / (0.2 * 0.9 + 0.8 * 0.4))
    assert beliefs.log_evidence == pytest.approx(math.log(0.5 * (0.2 * 0.9 + 0.8 * 0.4)))


def test_a_variable_with_a_built_in_name_is_told_its_new_one(tmp_path):
    model = sigma.load(saved(tmp_path, "garden.bif", BIF.replace("Hours", "Cycle")))
    [renamed] = set(model.predicates) - set(sigma.load(saved(tmp_path, "plain.bif", BIF)).predicates)
    assert any(f"this variable is called {renamed}" in str(warning) for warning in model.warnings)
    assert sigma.Agent(model).query({renamed: "<5"}).log_evidence == pytest.approx(math.log(0.5))


@needs_data
@pytest.mark.parametrize("name", SMALL)
def test_bnlearn(name):
    agent = sigma.Agent(sigma.load(DATA / "bnlearn" / f"{name}.bif.gz"))
    for case in expected(name)["cases"]:
        beliefs = agent.query(case["evidence"])
        assert beliefs.status == "exact"
        assert beliefs.log_evidence == pytest.approx(case["log_p_evidence"], abs=1e-9)
        for variable, marginal in case["marginals"].items():
            np.testing.assert_allclose(beliefs[variable].to_numpy(), marginal, rtol=0, atol=1e-9)


@needs_data
def test_the_reference_elimination_matches_published_answers():
    network, case = read_network(DATA / "bnlearn" / "asia.bif.gz"), expected("asia")["cases"][0]
    total = eliminate(network, case["evidence"])
    assert math.log(total) == pytest.approx(case["log_p_evidence"], abs=1e-9)
    for name, marginal in case["marginals"].items():
        np.testing.assert_allclose(eliminate(network, case["evidence"], (name,)) / total, marginal, atol=1e-9)


@needs_data
@pytest.mark.parametrize(
    ("name", "evidence"),
    [
        ("aima-alarm", {"J": "true", "M": "true"}),
        ("aima-wet-grass", {"W": "true"}),
        ("dog-problem", {"light-on": "true", "hear-bark": "false"}),
    ],
)
def test_xmlbif(name, evidence):
    check(DATA / "xmlbif" / f"{name}.xml", evidence)


@needs_data
@pytest.mark.parametrize(
    ("name", "evidence"),
    [("ChestClinic", {"V6": "0"}), ("cancer", {"V1": "0"}), ("paskin", {"V2": "1"}), ("simple5", {})],
)
def test_uai(name, evidence):
    check(DATA / "uai" / f"{name}.uai", evidence)


@needs_data
def test_a_pedigree_whose_tables_are_not_normalised():
    check(DATA / "uai" / "pedigree1.uai", {f"V{index}": "0" for index in range(10)}, ["V11", "V333"])


@needs_data
def test_an_evidence_file_is_perceived():
    agent = sigma.Agent(sigma.load(DATA / "uai" / "ChestClinic.uai"))
    agent.perceive(read_evidence(DATA / "uai" / "ChestClinic.evid"))
    agent.step()
    assert agent["V6"].to_numpy().tolist() == [1, 0]
