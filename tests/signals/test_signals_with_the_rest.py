"""Signals beside facts and operators, and what happens when their weights stop being numbers."""

import numpy as np
import pytest

import sigma

GATED = """
TYPE unit = 1..2
PREDICATE In(i:unit) signal  PREDICATE Out(i:unit) signal  PREDICATE Total() signal  PREDICATE Open(i:unit)
CONDITIONAL Layer Conditions: In(i:i) Open(i:j) Actions: Out(i:j)
  Function(i,j): [[1, 2], [3, -4]]
  Learning: maximize Total rate=.5
CONDITIONAL Sum Conditions: Out(i:*) Actions: Total()
"""

SCORING = """
TYPE unit = 1..2
TYPE operator = {left, right}
PREDICATE In(i:unit) signal  PREDICATE Score(o:operator) signal  PREDICATE Wanted(o:operator) signal
PREDICATE Error() signal     PREDICATE Blocked(o:operator)
CONDITIONAL Layer Conditions: In(i:i) Actions: Score(o:o)
  Function(i,o): [[-1, -2], [-4, -3]]
  Learning: minimize Error rate=.25
CONDITIONAL Propose Conditions: Score(o:o) = s  -Blocked(o:o) Actions: Selected(operator:o) = s
CONDITIONAL Compare Conditions: Score(o:o) = s  Wanted(o:o) = w Actions: Error() = (s - w)^2
"""

UNSTABLE = """
PREDICATE In() signal  PREDICATE Out() signal  PREDICATE Goal() signal  PREDICATE Count() signal closed
CONDITIONAL Runaway Conditions: In() Actions: Out() Function(): 1<> Learning: maximize Goal rate={rate}
CONDITIONAL Steady Actions: Goal() Function(): 0<> Learning: maximize Goal rate=1
CONDITIONAL Objective Conditions: Out() = y  Count() = n Actions: Goal() = n + ({goal})
CONDITIONAL Counting Conditions: Count() = n Actions: Count() = n + 1
"""


def test_a_fact_gates_a_layer_and_its_learning():
    agent = sigma.Agent(sigma.parse(GATED), seed=0)
    assert list(agent.query(In=[1, 2])["Out"]) == [0, 0]
    assert list(agent.query(In=[1, 2], Open={1: 1, 2: 0.5})["Out"]) == [7, -3]
    agent.step(In=[1, 2], Open={2: 1})
    assert agent.function("Layer").to_numpy().tolist() == [[1, 2.5], [3, -3]]


def test_a_layer_scores_operators_and_learns_to_choose_otherwise():
    agent = sigma.Agent(sigma.parse(SCORING), seed=0)
    agent.learning = False
    assert [agent.step(In=inputs) for inputs in ([1, 0], [0, 1])] == ["left", "right"]
    assert agent.step(In=[1, 0], Blocked={"left": 1}) == "right"
    agent.learning = True
    assert [agent.step(In=[1, 0], Wanted=[0, 0.5]) for _ in range(3)] == ["left", "left", "right"]


@pytest.mark.parametrize(
    ("goal", "rate", "failing"),
    [
        pytest.param("y^2", 1e100, 3, id="a weight makes a signal overflow"),
        pytest.param("n * 1e10 * y", 1e300, 2, id="a weight overflows"),
        pytest.param("-sqrt(abs(y))", 2, 2, id="a slope is undefined"),
        pytest.param("-log(y)", 2, 2, id="a signal is undefined"),
    ],
)
@pytest.mark.parametrize("in_one_run", [False, True])
def test_a_weight_that_is_no_number_stops_the_run_at_the_last_good_state(goal, rate, failing, in_one_run):
    model = sigma.parse(UNSTABLE.format(goal=goal, rate=rate))
    agent, good = sigma.Agent(model, seed=0), sigma.Agent(model, seed=0)
    good.run({"In": [1.0] * (failing - 1)})
    with pytest.raises(sigma.CycleError, match=rf"cycle {failing}: .*Runaway"):
        agent.run({"In": [1.0] * 50}) if in_one_run else [agent.step(In=1) for _ in range(50)]

    readings = ["Function Runaway<>", "Function Steady<>", "Count()", "Out()"]
    assert list(map(agent.read, readings)) == list(map(good.read, readings))
    assert np.isfinite(list(map(agent.read, readings))).all()
    assert agent.cycle == agent.read("Count()") == failing - 1


@pytest.mark.parametrize("axes", ["i,j", "j,i"])
def test_a_layer_too_large_for_the_cache_gives_the_same_bits_in_every_cycle(axes):
    model = sigma.parse(f"""
        TYPE unit = 1..401
        PREDICATE In(i:unit) signal  PREDICATE Out(i:unit) signal  PREDICATE Total() signal
        CONDITIONAL Layer Conditions: In(i:i) Actions: Out(i:j)
          Function({axes}): random(-1, 1)
          Learning: maximize Total rate=1
        CONDITIONAL Sum Conditions: Out(i:j) = y  In(i:j) = x Actions: Total() = x * y
    """)
    agent, inputs = sigma.Agent(model, seed=0), np.random.default_rng(0).normal(size=401)

    def weights():
        return agent.function("Layer").to_numpy().transpose((0, 1) if axes == "i,j" else (1, 0))

    before, first, second = weights(), *(agent.query(In=inputs)["Out"].to_numpy() for _ in range(2))
    assert first.tolist() == second.tolist()
    assert first == pytest.approx(inputs @ before)
    agent.step(In=inputs)
    np.testing.assert_allclose(weights(), before + np.outer(inputs, inputs), atol=1e-12)


@pytest.mark.parametrize("passes", [{}, {"vectorisation": False}])
@pytest.mark.parametrize("values", [[-1, 2, 3], [2, -1, 3], [2, 3, -1]])
def test_an_undefined_instance_fails_an_extreme_wherever_it_comes(values, passes):
    model = sigma.parse("""
        TYPE unit = 1..3  PREDICATE In(i:unit) signal  PREDICATE Most() signal
        CONDITIONAL Most  Conditions: In(i:i) = x  Actions: Most() = log(x)  Summary: max""")
    with pytest.raises(sigma.CycleError, match="undefined"):
        sigma.Agent(model, passes=passes).query(In=values)
