"""Networks with long axes agree with NumPy, whichever way their tables are walked and in either arithmetic."""

import math

import numpy as np
import pytest

import sigma
from sigma.compiler.inference.ground import elimination, networks

SIZES = [2, 3, 4, 5, 7, 8, 9, 13, 32, 33]
VARIABLES = 5


def random_network(random, scale, summary, factors=5):
    sizes = random.choice(SIZES, VARIABLES).tolist()
    while math.prod(sizes) > 200_000:
        sizes[np.argmax(sizes)] = 4
    scopes = [random.choice(VARIABLES, random.integers(1, 4), replace=False).tolist() for _ in range(factors)]
    tables = [random.random([sizes[v] for v in scope]).round(3) + 0.001 for scope in scopes]
    lines = [f"TYPE t{v} = 0..{size - 1} PREDICATE X{v}(value:t{v}%)" for v, size in enumerate(sizes)]
    for number, (scope, table) in enumerate(zip(scopes, tables, strict=True)):
        condacts, names = " ".join(f"X{v}(value:x{v})" for v in scope), ",".join(f"x{v}" for v in scope)
        entries = (table * scale).tolist()
        lines.append(f"CONDITIONAL F{number} Condacts: {condacts} Function({names}): {entries} Summary: {summary}")
    operands = [part for v, size in enumerate(sizes) for part in (np.ones(size), [v])]
    operands += [part for pair in zip(tables, scopes, strict=True) for part in pair]
    return sigma.parse("\n".join(lines)), np.einsum(*operands, range(VARIABLES))


@pytest.mark.parametrize("summary", ["sum", "max"])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("seed", range(12))
def test_marginals_agree_with_the_whole_table(seed, scale, summary):
    random = np.random.default_rng(seed)
    model, joint = random_network(random, scale, summary)
    agent = sigma.Agent(model)
    for observed in range(3):
        percepts, weighed = {}, joint
        for v in random.choice(VARIABLES, observed, replace=False).tolist():
            low, high = sorted(random.choice(joint.shape[v] + 1, 2, replace=False).tolist())
            percepts[f"X{v}"] = dict.fromkeys(range(low, high), 1.0)
            inside = np.isin(np.arange(joint.shape[v]), range(low, high))
            weighed = weighed * np.expand_dims(inside, [other for other in range(VARIABLES) if other != v])
        beliefs = agent.query(percepts)
        for v in range(VARIABLES):
            marginal = getattr(weighed, summary)(tuple(other for other in range(VARIABLES) if other != v))
            assert beliefs[f"X{v}"].to_numpy() == pytest.approx(marginal / marginal.sum(), abs=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_budget_a_tree_chosen_by_trial_is_exact_if_it_says_so(monkeypatch, seed):
    for name in ("CHEAP", "COSTLY", "CELLS_FOR_A_TRIAL"):
        monkeypatch.setattr(elimination, name, 1)
    model, joint = random_network(np.random.default_rng(seed), 1, "sum", factors=9)
    results = [sigma.Agent(model, budget=2**power).query() for power in range(20)]
    assert results[-1].status == "exact"
    for beliefs in (beliefs for beliefs in results if beliefs.status == "exact"):
        assert beliefs["X0"].to_numpy() == pytest.approx(joint.sum((1, 2, 3, 4)) / joint.sum(), abs=1e-11)


SUMS = """
TYPE n = 0..11
PREDICATE A(v:n%) PREDICATE B(v:n%) PREDICATE C(v:n%) PREDICATE D(v:n%) PREDICATE E(v:n%) PREDICATE Hint(v:boolean%)
CONDITIONAL First Condacts: A(v:a) B(v:b) C(v:c) Function(a,b,c): relu(1 - abs(a + b - c))<* * *>
CONDITIONAL Second Condacts: C(v:a) D(v:b) E(v:c) Function(a,b,c): same as First
CONDITIONAL Near Condacts: A(v:a) D(v:d) Function(a,d): relu(3 - abs(a - d))<* *>
CONDITIONAL Apart Condacts: B(v:b) E(v:e) Function(b,e): relu(e - b)<* *>
CONDITIONAL Hints Condacts: B(v:b) Hint(v:h) Function(b,_h_): uniform
CONDITIONAL Prior Condacts: D(v:d) Function(_d_): uniform
"""


def beliefs_and_lessons(recording):
    agent, seen = sigma.Agent(sigma.parse(SUMS)), []
    agent.recording = recording
    for percepts in ({"E": 3, "Hint": True}, {"A": 5}, {}, {"C": 2, "Hint": False}, {"E": {4: 1, 6: 2}, "D": 1}):
        seen.append(agent.query(percepts).log_evidence)
        agent.step(percepts)
        seen += [agent[name].to_numpy() for name in "ABCDE"] + [agent.predictions[n].to_numpy() for n in recording]
        seen += [agent.function(name).to_numpy().ravel() for name in ("Hints", "Prior")]
    with pytest.raises(sigma.SigmaError, match="impossible"):
        agent.step(A=9, E=4)
    return np.hstack(seen)


@pytest.mark.parametrize("recording", [[], ["E"]])
def test_trimming_what_zeros_rule_out_changes_no_belief_or_lesson(monkeypatch, recording):
    monkeypatch.setattr(networks, "TRIMMING_COST", math.inf)
    untrimmed = beliefs_and_lessons(recording)
    monkeypatch.setattr(networks, "TRIMMING_COST", -math.inf)
    assert beliefs_and_lessons(recording) == pytest.approx(untrimmed, abs=1e-12)
