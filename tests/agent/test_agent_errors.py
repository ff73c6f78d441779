"""A call that raises names what is wrong, and leaves the agent as it was."""

import pickle

import numpy as np
import pytest

import sigma

MODEL = """
TYPE kind = {cat, dog}
TYPE count = 0..4
TYPE word = {the, ...}
PREDICATE Kind(value:kind%)
PREDICATE Legs(value:count%)
PREDICATE Word(value:word%)
PREDICATE Seen(value:kind) closed
PREDICATE Level() signal
CONDITIONAL Legs-Kind
  Condacts: Kind(value:k) Legs(value:n)
  Function(k,_n_): 1<* 1..4>
CONDITIONAL Remember Conditions: Kind(value:k) Actions: Seen(value:k)
"""


@pytest.fixture
def agent():
    agent = sigma.Agent(sigma.parse(MODEL), seed=0)
    agent.step(Kind="cat", Legs=4)
    return agent


def state_of(agent):
    arrays = [agent[name].to_numpy().tolist() for name in agent.model.predicates]
    return agent.cycle, agent.function("Legs-Kind").to_numpy().tolist(), arrays


@pytest.mark.parametrize(
    ("percepts", "words"),
    [
        ({"Kind": "dog", "Legs": 0}, ["impossible", "Legs(value:0)", "Legs-Kind"]),
        ({"Kind": "dgo"}, ["Kind", "dgo", "did you mean dog"]),
        ({"Legs": 5}, ["Legs", "0..4"]),
        ({"Legs": 2.5}, ["Legs", "whole number"]),
        ({"Knid": "dog"}, ["Knid", "did you mean Kind"]),
        ({"Kind": {"dog": -1}}, ["Kind", "weight"]),
        ({"Kind": [0.5, 0.2, 0.3]}, ["Kind", "2 values"]),
        ({"Kind": {"dog": 0}}, ["impossible", "Kind"]),
        ({"Level": float("nan")}, ["Level", "finite"]),
        ({"Seen": {"dog": 2}}, ["Seen", "degree"]),
        ({"Cycle": 3}, ["Cycle"]),
        ({"Word": "new", "Seen": "dog", "Legs": 0}, ["impossible"]),
    ],
)
@pytest.mark.parametrize("call", ["step", "query"])
def test_a_bad_percept(agent, call, percepts, words):
    before = state_of(agent)
    with pytest.raises(sigma.SigmaError) as raised:
        getattr(agent, call)(percepts)
    assert [word for word in words if word not in str(raised.value)] == []
    assert state_of(agent) == before
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize("rows", [3, 70_000])
def test_a_bad_row_however_late(agent, rows):
    before = state_of(agent)
    with pytest.raises(sigma.DataError, match=rf"row {rows}: Legs"):
        agent.run({"Kind": ["dog"] * rows, "Word": ["new"] * rows, "Legs": [4] * (rows - 1) + [9]})
    assert state_of(agent) == before


def test_an_impossible_row_keeps_the_rows_before_it(agent):
    twin = agent.fork()
    twin.step(Kind="dog", Legs=3, Word="one")
    with pytest.raises(sigma.CycleError, match="row 2.*Legs"):
        agent.run({"Kind": ["dog"] * 3, "Legs": [3, 0, 3], "Word": ["one", "two", "three"]})
    assert state_of(agent) == state_of(twin)


@pytest.mark.parametrize("count", [2000, 4001])
def test_many_features_neither_underflow_nor_stop_teaching(count):
    model = sigma.parse(f"""
        TYPE feature = 1..{count}
        PREDICATE Class(value:boolean%)
        PREDICATE Feature(name:feature value:boolean%)
        CONDITIONAL Features Condacts: Class(value:c) Feature(name:f value:v)
          Function(f,c,_v_): .4<* * *> .6<* true true> .6<* false false> Learning: prior=1""")
    agent, lead = sigma.Agent(model, seed=0), 2 - count % 2
    values = [True] * ((count + lead) // 2) + [False] * ((count - lead) // 2)
    agent.step(Feature=values)
    assert agent["Class"]["true"] == pytest.approx(1.5**lead / (1 + 1.5**lead), abs=1e-9)
    learned = agent.function("Features").to_numpy()
    assert np.all(learned[np.array(values), 1, 1] > 0.7)
    assert np.all(learned[~np.array(values), 1, 1] < 0.4)


def test_evidence_beyond_the_range_of_floats_can_be_outweighed():
    model = sigma.parse("""
        TYPE feature = 1..800
        PREDICATE Class(value:boolean%)
        PREDICATE Feature(name:feature value:boolean%)
        CONDITIONAL Features Condacts: Class(value:c) Feature(name:* value:v) Function(c,v): [[99, 1], [1, 99]]""")
    beliefs = sigma.Agent(model, seed=0).query(Feature=[True] * 400 + [False] * 400)
    assert beliefs["Class"]["true"] == pytest.approx(0.5)
    assert beliefs.log_evidence == pytest.approx(400 * np.log(0.99 * 0.01))


def test_a_test_that_a_parameter_makes_unfit_is_left_out():
    text = "PARAMETER top = 5 TYPE cell = 0..top PREDICATE At(x:cell) TEST Far Expect: At(x:5) = 0"
    small = sigma.parse(text, top=3)
    assert small.tests == sigma.parse(str(small)).tests == ()
    assert len(small.with_parameters(top=5).tests) == 1
