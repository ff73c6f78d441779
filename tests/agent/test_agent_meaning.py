"""Meanings that only long runs, large types or real variables show."""

import numpy as np
import pytest

import sigma


@pytest.mark.parametrize("summary", ["", "Summary: max"])
@pytest.mark.parametrize(("states", "days"), [(17, 4), (17, 100), (12, 100)])
def test_unobserved_rows_of_a_chain_teach_nothing(states, days, summary):
    agent = sigma.Agent(
        sigma.parse(f"""TYPE t = 0..{days - 1} TYPE s = 0..{states - 1} PREDICATE S(t:t value:s%)
        CONDITIONAL A Condacts: S(t:d value:a) S(t:d+1 value:b) Function(a,_b_): uniform {summary}""")
    )
    agent.step(S={0: 0, 1: 0, 2: 4, 3: 7})
    agent.step(S={0: 6, 1: 2})
    learned = agent.function("A").to_numpy()
    assert learned[6, 2] == pytest.approx((1 + 1 / states) / 2)
    assert learned[2] == pytest.approx(np.full(states, 1 / states))
    assert learned.sum(axis=1) == pytest.approx(1, abs=1e-14)


def test_a_long_gamblers_ruin_reaches_its_fixed_point():
    steps = " ".join(f"Step(from:{x} to:{{{x - 1}, {x + 1}}})" for x in range(1, 60))
    model = sigma.parse(f"""TYPE purse = 0..60 PREDICATE Step(from:purse to:purse%) closed PREDICATE Wins(at:purse)
        EVIDENCE {steps} CONDITIONAL Goal Actions: Wins(at:60)
        CONDITIONAL Back Conditions: Step(from:x to:y) Wins(at:y) Actions: Wins(at:x)""")
    agent = sigma.Agent(model)
    agent.step()
    assert agent["Wins"].to_numpy() == pytest.approx(np.arange(61) / 60, abs=1e-9)
    assert "Back" in str(agent.why("Wins(at:30)"))


PICK = """TYPE chunk = {a, b} PREDICATE Pick(c:chunk!) closed select=boltzmann(1) PREDICATE Seen(c:chunk)
    CONDITIONAL Score Actions: Pick(c:a) = 10 Pick(c:b) = 5 + 2 * normal()"""
READ = " CONDITIONAL Read Conditions: Pick*Next(c:c) Actions: Seen(c:c)"


def choices(model, name, cycles):
    agent = sigma.Agent(model, seed=0)
    return [(agent.step(), agent[name].mean() if name == "At" else agent[name]["a"])[1] for _ in range(cycles)]


def test_reading_the_twin_changes_no_choice_even_in_the_model_as_written_out():
    reading = sigma.parse(str(sigma.parse(PICK + READ)))
    assert choices(reading, "Pick", 300) == choices(sigma.parse(PICK), "Pick", 300)


def test_a_choice_beside_a_twin_that_is_read_is_explained_by_its_scores():
    agent = sigma.Agent(sigma.parse(PICK + READ), seed=0)
    agent.step()
    assert "Pick(c:a) scores 10" in str(agent.why("Pick(c:a)"))


@pytest.mark.parametrize(
    "scores", ["At(x:x) = -(x - 3)^2 - 1", "At(x:2) = -1 At(x:7) = -2", "At(x:[1, 3)) = 4 At(x:7)"]
)
@pytest.mark.parametrize("select", ["best", "boltzmann(1)"])
def test_reading_the_twin_changes_no_choice_over_reals(select, scores):
    text = f"""TYPE r = [0, 10) PREDICATE At(x:r!) closed select={select} PREDICATE Seen()
        CONDITIONAL Score Actions: {scores}"""
    reading = sigma.parse(text + " CONDITIONAL Read Conditions: At*Next(x:[0, 5)) Actions: Seen()")
    assert choices(reading, "At", 10) == pytest.approx(choices(sigma.parse(text), "At", 10))


def test_a_negative_score_on_a_written_twin_names_the_twin_as_the_cause():
    model = sigma.parse("PREDICATE P(v:boolean!) closed CONDITIONAL A Actions: P*Next(v:true) = -1")
    with pytest.raises(sigma.CycleError, match=r"only if no action, condact or percept names P\*Next"):
        sigma.Agent(model).step()


@pytest.mark.parametrize("size", range(3, 20))
def test_a_loop_that_reads_a_whole_distribution_is_not_raised_by_rounding(size):
    model = sigma.parse(f"""TYPE n = 1..{size} PREDICATE Any(v:n%) PREDICATE Lit()
        CONDITIONAL Start Actions: Lit() = .5 CONDITIONAL Stay Conditions: Any() Lit() Actions: Lit()""")
    assert float(sigma.Agent(model).query("-Any(v:1) = .3")["Lit"]) == 0.5


@pytest.mark.filterwarnings("error")
def test_reading_the_twin_brings_no_warning_to_proposals():
    proposal = " TYPE operator = {go} CONDITIONAL Propose Conditions: Pick(c:a) Actions: Selected(operator:go)"
    assert sigma.parse(PICK + READ + proposal).predicates["Pick*Next"].preview


def test_a_loop_through_a_sum_reaches_certainty():
    text = """
    PREDICATE Won(at:boolean)  PREDICATE Next(at:boolean to:boolean%)
    CONDITIONAL Back   Conditions: Next(at:a to:b) Won(at:b)  Actions: Won(at:a)
    CONDITIONAL Worry  Conditions: -Won(at:false)             Actions: Selected(operator:retry)
    TYPE operator = {retry}
    """
    assert sigma.Agent(sigma.parse(text)).step("Won(at:true)") is None
