"""Reals in the ways that the random models do not reach."""

import math
from pathlib import Path

import numpy as np
import pytest

import sigma

REAL = "TYPE real = [0, 10) PREDICATE A(x:real%) PREDICATE B(x:real%) PREDICATE Out(x:real%) "


def agent_of(text):
    return sigma.Agent(sigma.parse(REAL + text), seed=0)


def test_splitting_a_region_changes_nothing():
    whole, split = (
        agent_of(f"CONDITIONAL C Condacts: A(x:x) Function(x): {entries}").query(percepts)
        for entries, percepts in [("x<[1,9)>", "A(x:[2,6))"), ("x<[1,4)>, x<[4,9)>", "A(x:[2,3)) A(x:[3,6))")]
    )
    assert split.log_evidence == pytest.approx(whole.log_evidence) == math.log(16 / 40)
    assert split["A"][2.5:5] == pytest.approx(whole["A"][2.5:5], abs=1e-12)


def test_a_sum_of_three_is_exact():
    agent = agent_of("PREDICATE C(x:real%) CONDITIONAL Add Conditions: A(x:a) B(x:b) C(x:c) Actions: Out(x:a+b+c)")
    beliefs = agent.query("A(x:[0,1)) B(x:[0,1)) C(x:[0,1))")
    assert (beliefs["Out"][0:1], beliefs.status) == (pytest.approx(1 / 6, abs=1e-12), "exact")
    assert agent.query(A=1.0, B=2.0, C=9.0)["Out"].items() == [(10.0, pytest.approx(1))]


def test_a_sum_beside_one_of_its_terms():
    agent = agent_of("PREDICATE Pair(x:real% y:real%) CONDITIONAL C Conditions: A(x:a) B(x:b) Actions: Pair(x:a+b y:b)")
    agent.step("A(x:[0,1)) B(x:[1,2))")
    assert agent.read("Pair(x:[0,2) y:[1,1.5))") == pytest.approx(0.375, abs=1e-3)


def test_two_masses_at_one_point_multiply():
    agent = agent_of("PREDICATE Both() signal CONDITIONAL C Conditions: A(x:x) B(x:x) Actions: Both() = x")
    found = [float(agent.query(A=3.0, B=b)["Both"]) for b in (3.0, 4.0, None)]
    assert found == pytest.approx([3, 0, 0.3])


def test_the_evidence_of_a_point_is_the_mass_there_or_else_the_density():
    agent = agent_of("CONDITIONAL C Actions: Out(x:2) Out(x:[0,6)) = .5")
    assert [math.exp(agent.query(Out=x).log_evidence) for x in (2.0, 3.0)] == pytest.approx([1 / 4, 1 / 8])


def test_a_curved_expression_in_a_wide_type():
    beliefs = agent_of("CONDITIONAL C Conditions: A(x:x) Actions: Out(x:x) = exp(-50*x)").query()
    assert (beliefs["Out"][0:0.02], beliefs.status) == (pytest.approx(1 - math.exp(-1), abs=1e-3), "approximate")


def test_degrees_meet_at_their_peak():
    agent = agent_of(
        """PREDICATE Big(x:real) PREDICATE Small(x:real) PREDICATE Both()
        CONDITIONAL Up Actions: Big(x:x) Function(x): x/10<*>
        CONDITIONAL Down Actions: Small(x:x) Function(x): 1-x/10<*>
        CONDITIONAL Meet Conditions: Big(x:x) Small(x:x) Actions: Both()"""
    )
    assert float(agent.query()["Both"]) == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(("low", "width"), [(1.7e9, 1), (0, 1e-15), (0, 1e30), (-1e12, 1e3)])
def test_types_far_from_zero_narrow_and_wide(low, width):
    model = sigma.parse(
        f"""TYPE real = [{low!r}, {low + width!r}) PREDICATE A(x:real%) PREDICATE Out(x:real%)
        CONDITIONAL C Conditions: A(x:x) Actions: Out(x:x+{width / 2!r})"""
    )
    beliefs = sigma.Agent(model).query(f"A(x:[{low + width / 4!r},{low + width * 0.75!r}))")
    assert (beliefs["Out"].mean() - low) / width == pytest.approx(15 / 16, abs=1e-6)


def choices(selection, actions, cycles):
    agent = agent_of(f"PREDICATE Choice(x:real!) closed select={selection} CONDITIONAL C Actions: {actions}")
    return agent.run(cycles=cycles + 1, record=["Choice"])["Choice"].mean()[1:]


@pytest.mark.parametrize(
    ("selection", "actions", "expected", "tolerance"),
    [
        ("best", "Choice(x:x) Function(x): x<[0,3)>, 6-x<[3,6)>", 3, 1e-5),
        ("best", "Choice(x:x) = 0-(x-3.3)^2", 3.3, 1e-2),
        ("best", "Choice(x:2) = -1 Choice(x:5) = -3", 2, 1e-12),
        ("mean", "Choice(x:2) Choice(x:[5,7)) = .5", 4, 1e-12),
    ],
)
def test_a_selected_point(selection, actions, expected, tolerance):
    assert choices(selection, actions, 2) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("selection", "actions", "mean", "deviation"),
    [
        ("sample", "Choice(x:[2,4))", 3, 3**-0.5),
        ("sample", "Choice(x:x) = x", 20 / 3, 10 / 18**0.5),
        ("sample", "Choice(x:2) Choice(x:6) = 3", 5, 3**0.5),
        ("boltzmann(1)", "Choice(x:2) = 0 Choice(x:6) = log(3)", 5, 3**0.5),
        ("boltzmann(1)", "Choice(x:x) = 0-x", 1, 1),
    ],
)
def test_drawn_points(selection, actions, mean, deviation):
    drawn = choices(selection, actions, 1600)
    assert drawn.mean() == pytest.approx(mean, abs=4 * deviation / 40)
    assert drawn.std() == pytest.approx(deviation, rel=0.15)


def test_a_sum_that_scores_0_is_still_a_candidate():
    agent = agent_of(
        """PREDICATE Choice(x:real!) closed select=best
        CONDITIONAL C Conditions: A(x:a) B(x:b) Actions: Choice(x:a+b) = relu(b-5) Choice(x:9) = -1"""
    )
    agent.step(A=1.0, B=2.0)
    assert agent["Choice"].mean() == 3


def test_a_draw_may_fall_anywhere():
    assert len(np.unique(choices("sample", "Choice(x:[2,4))", 100))) == 100


def test_a_negative_density_is_an_error():
    with pytest.raises(sigma.SigmaError, match="Choice got a negative score"):
        choices("mean", "Choice(x:x) = x-7", 1)


@pytest.mark.parametrize("weights", [[None] * 3, [60.0] * 3, [15.0, None, 60.0]])
def test_a_recorded_density_is_each_cycles_prediction(weights):
    agent = sigma.Agent(sigma.load(Path(__file__).parents[2] / "models/semantic_memory.sigma"))
    agent.learning, colors = False, ["silver", "brown", "white"]
    history = agent.run({"Color": colors, "Weight": weights}, record=["Weight"])
    assert history["Weight"].mean() == pytest.approx([agent.query(Color=color)["Weight"].mean() for color in colors])


def test_a_slice_may_leave_either_end_open():
    belief = sigma.Agent(sigma.parse("TYPE r = [-100, 100)  PREDICATE X(v:r%)")).query()["X"]
    found = (
        belief[50:],
        belief.at(v=slice(50, None)),
        belief[50 : float("inf")],
        belief[:-50],
        belief[-float("inf") : -50],
    )
    assert found == pytest.approx([0.25] * 5)
