"""Reals that are kept from cycle to cycle stay accurate, positive and of a bounded size."""

import numpy as np
import pytest

import sigma

STATE = """TYPE real = [0, 10) TYPE step = 0..2
PREDICATE State(x:real%) closed  PREDICATE Step(k:step%)  PREDICATE Noise(x:real%)
CONDITIONAL Move """


def state_of(move, start="[1,3)"):
    return sigma.Agent(sigma.parse(f"{STATE} {move} EVIDENCE State(x:{start})"), seed=0)


@pytest.mark.parametrize("order", ["heads first", "tails first", "shuffled"])
@pytest.mark.parametrize(
    "clauses",
    [
        "Condacts: Bias(x:p) Heads(v:h)",
        "Conditions: Bias(x:p) Condacts: Bias*Next(x:p) Heads(v:h)",
        "Conditions: Bias(x:p) Heads(v:h) Actions: Bias(x:p)",
    ],
)
def test_the_coin(clauses, order):
    model = sigma.parse(
        f"""TYPE chance = [0, 1) PREDICATE Bias(x:chance%) closed PREDICATE Heads(v:boolean%) EVIDENCE Bias(x:[0,1))
        CONDITIONAL Toss {clauses} Function(p,h): p<* true>, 1-p<* false>"""
    )
    agent, heads = sigma.Agent(model), np.arange(100) < 70
    orders = {"heads first": heads, "tails first": heads[::-1], "shuffled": np.random.default_rng(0).permutation(heads)}
    agent.run({"Heads": orders[order]})
    bias = agent["Bias"]
    assert bias.mean() == pytest.approx(71 / 102, abs=1e-5)
    assert min(bias[x] for x in np.linspace(0, 1, 200, endpoint=False)) >= 0


def test_a_tail_that_would_underflow_is_not_taken_for_doubt():
    model = sigma.parse(
        """TYPE chance = [0, 1) PREDICATE Bias(x:chance%) closed PREDICATE Heads(v:boolean%) EVIDENCE Bias(x:[0,1))
        CONDITIONAL Toss Condacts: Bias(x:p) Heads(v:h) Function(p,h): p<* true>, 1-p<* false>"""
    )
    agent = sigma.Agent(model)
    agent.run({"Heads": np.arange(300) < 200})
    assert agent["Bias"].mean() == pytest.approx(201 / 302, abs=1e-6)


@pytest.mark.parametrize(
    ("move", "mean"),
    [
        ("Conditions: State(x:x) Actions: State(x:.9*x+.4)", 4),
        ("Conditions: State(x:x) Actions: State(x:.001*x+4)", 4 / 0.999),
        ("Conditions: State(x:x) Actions: State(x:.7*x)", 0),
        ("Conditions: State(x:x) Actions: State(x:9.3-x)", 2),
        ("Conditions: State(x:x) Actions: State(x:x+.01)", 10),
        ("Conditions: State(x:x) Step(k:k) Actions: State(x:.9*x+.3*k+.1)", 4),
    ],
)
def test_a_long_run_keeps_its_pieces_and_its_mean(move, mean):
    agent = state_of(move)
    agent.run(cycles=1000)
    pieces = agent["State"].pieces
    agent.run(cycles=2000)
    assert agent["State"].pieces == pieces
    assert agent["State"].mean() == pytest.approx(mean, abs=1e-4)


def test_too_many_points_are_merged_with_their_mean():
    agent = state_of("Conditions: State(x:x) Step(k:k) Actions: State(x:.9*x+.3*k+.1)", start="2")
    history = agent.run(cycles=20)
    assert (history.status, agent["State"].mean()) == ("approximate", pytest.approx(4 - 2 * 0.9**20))
    assert agent["State"].pieces < 300


def test_a_noisy_walk_agrees_with_a_fine_lattice():
    agent = state_of("Conditions: State(x:x) Noise(x:e) Actions: State(x:x+e-.5)", start="[4,6)")
    agent.run(cycles=8, perceive="Noise(x:[0,1))")
    masses = np.ones(2000) / 2000
    for _ in range(8):
        masses = np.convolve(masses, np.r_[0.5, np.ones(999), 0.5] / 1000)
    for cut in (2, 3.5, 4.8, 6, 7):
        assert agent["State"][0:cut] == pytest.approx(masses[: round(cut * 1000)].sum(), abs=1e-4)


def test_a_fact_forgets_the_points_that_it_clears():
    model = sigma.parse(
        """TYPE real = [0, 10) PREDICATE Seen(x:real) PREDICATE Last(x:real) closed
        CONDITIONAL Keep Conditions: Seen(x:x) Actions: Last(x:x) -Last(x:*)"""
    )
    agent, places = sigma.Agent(model), np.random.default_rng(0).uniform(0, 10, 300)
    agent.run({"Seen": places})
    assert (agent["Last"].items(), agent["Last"].pieces) == ([(places[-1], 1)], 2)
