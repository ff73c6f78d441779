"""Percepts mean the same however they are given, or are refused."""

import numpy as np
import pandas as pd
import pytest

import sigma

MODEL = sigma.parse("""
TYPE fruit = {apple, plum}  TYPE side = {left, right}  TYPE shelf = 1..2  TYPE word = {p, ...}  TYPE real = [0, 1)
PREDICATE Fruit(v:fruit%)  PREDICATE Other(v:fruit%)  PREDICATE Shelf(v:shelf%)  PREDICATE Hand(side:side v:fruit%)
PREDICATE On(fruit:fruit shelf:shelf)  PREDICATE Touch(side:side) signal  PREDICATE Heat() signal
PREDICATE W(v:word%)  PREDICATE V(v:word%)  PREDICATE F(v:word)  PREDICATE R(v:real%)
CONDITIONAL Link Condacts: Fruit(v:x) Other(v:y) Function(x,_y_): uniform
""")
HANDS = {"left": {"apple": 1, "plum": 3}, "right": {"apple": 4, "plum": 1}}
BACKWARD = pd.DataFrame(HANDS).T.iloc[::-1, ::-1]


@pytest.fixture
def agent():
    return sigma.Agent(MODEL, seed=0)


@pytest.mark.parametrize(
    ("name", "given", "plain"),
    [
        ("Fruit", pd.Series({"plum": 0.2, "apple": 0.8}), [0.8, 0.2]),
        ("Fruit", pd.Series([0.8, 0.2]), [0.8, 0.2]),
        ("Shelf", pd.Series({2: 0.2, 1: 0.8}), [0.8, 0.2]),
        ("Touch", pd.Series({"right": 2, "left": 1}), [1, 2]),
        ("Hand", pd.Series({"right": "apple", "left": "plum"}), ["plum", "apple"]),
        ("Hand", BACKWARD, HANDS),
        ("Hand", BACKWARD.stack(), HANDS),
        ("Hand", pd.DataFrame([[1, 3], [4, 1]]), HANDS),
        ("Hand", pd.DataFrame({"plum": [3, 1], "apple": [1, 4]}), HANDS),
        ("On", pd.DataFrame({"shelf": [1], "fruit": ["plum"]}), [("plum", 1)]),
    ],
)
def test_pandas_is_read_by_its_labels(agent, name, given, plain):
    expected = agent.query({name: plain})[name]
    assert agent.query({name: given})[name] == expected
    agent.run({name: [given]})
    assert agent[name] == expected


def test_a_frame_as_a_column_is_read_by_its_labels(agent):
    agent.run({"Touch": pd.DataFrame({"right": [2.0], "left": [1.0]})})
    assert agent["Touch"].to_numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("Fruit", pd.Series({"pear": 1, "plum": 1}), "pear"),
        ("Fruit", pd.Series([1, 2], ["plum", "plum"]), "twice"),
        ("Fruit", BACKWARD, "more axes"),
        ("Shelf", pd.Series([0.8, 0.2]), "outside"),
        ("On", pd.DataFrame({"plum": [1]}), "unlabelled rows"),
    ],
)
def test_labels_that_do_not_fit_are_refused(agent, name, given, cause):
    with pytest.raises(sigma.SigmaError, match=cause):
        agent.step({name: given})


@pytest.mark.parametrize(
    "percepts",
    [{"Fruit": {"plum": 1e308, "apple": 1e308}}, {"Fruit": np.full(2, 1e308)}, "Fruit(v:*) = 1e308"],
)
def test_weights_whose_sum_could_overflow_are_refused(agent, percepts):
    with pytest.raises(sigma.SigmaError, match="scale the weights down"):
        agent.step(percepts)


def test_the_largest_weights_give_a_belief(agent):
    beliefs = agent.query(Fruit=[1e300, 1e300], Other=[1e300, 1e300])
    assert beliefs["Fruit"].to_numpy() == pytest.approx([0.5, 0.5])


def test_a_pending_star_covers_a_symbol_that_comes_by_keyword(agent):
    agent.perceive("W(v:*) F(v:*)")
    agent.step(V="q")
    assert agent["W"].to_numpy() == pytest.approx([1 / 3] * 3)
    assert agent["F"].to_numpy().tolist() == [1] * 3


def test_a_held_star_covers_the_symbols_of_a_column(agent):
    agent.run({"V": ["q", "r", "s"]}, perceive="W(v:*)")
    assert agent["W"].to_numpy() == pytest.approx([1 / 5] * 5)


@pytest.mark.parametrize("name", ["Fruit", "Shelf", "W", "F", "R", "Heat"])
def test_an_integer_too_long_to_spell_is_refused(agent, name):
    huge = 10**5000
    for value in (huge, {huge: 1}, {1: huge}):
        with pytest.raises(sigma.SigmaError):
            agent.step({name: value})
        with pytest.raises(sigma.SigmaError):
            agent.run({name: [value]})


def test_a_list_that_could_be_a_facts_degrees_or_its_values_is_refused():
    agent = sigma.Agent(sigma.parse("TYPE bit = 0..1 PREDICATE On(b:bit) PREDICATE Grid(x:bit y:bit)"))
    for percepts in ({"On": [0, 1]}, {"On": np.array([1, 0])}, {"Grid": {1: [0, 1]}}):
        with pytest.raises(sigma.DataError, match="ambiguous"):
            agent.query(percepts)
    clear = ({0, 1}, [0.0, 1.0], [True, False], [1, 1], [0])
    assert [agent.query(On=on)["On"].to_numpy().tolist() for on in clear] == [[1, 1], [0, 1], [1, 0], [1, 1], [1, 0]]
    assert agent.query(Grid=np.eye(2, dtype=int))["Grid"].items() == [((0, 0), 1), ((1, 1), 1)]
