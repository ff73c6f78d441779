"""The ways of giving percepts and of running cycles all come to the same thing."""

import numpy as np
import pytest

import sigma

TAGGER = """
TYPE word = {...}
TYPE tag = {noun, verb, other}
TYPE slot = {before, here}
PREDICATE Tag(value:tag%)
PREDICATE Word(at:slot value:word%)
PREDICATE Known(value:word) closed
PREDICATE Size() signal
PREDICATE Guess() signal
PREDICATE Error() signal
CONDITIONAL Prior Condacts: Tag(value:t) Function(_t_): uniform
CONDITIONAL Words Condacts: Tag(value:t) Word(at:s value:w) Function(s,t,_w_): uniform
CONDITIONAL Guessing Conditions: Tag(value:t) Actions: Guess() Function(t): random Learning: minimize Error
CONDITIONAL Loss Conditions: Guess() = g Size() = s Actions: Error() = (g - s + normal() / 10)^2
"""


def examples(count):
    random = np.random.default_rng(0)

    def sometimes(values):
        return [value if random.random() < 0.9 else None for value in values]

    words = [f"w{number}" for number in random.zipf(1.3, count + 1)]
    return {
        "Word.before": sometimes(words[:-1]),
        "Word.here": sometimes(words[1:]),
        "Tag": sometimes(random.choice(["noun", "verb", "other"], count).tolist()),
        "Known": sometimes(words[1:]),
        "Size": sometimes(random.normal(size=count).tolist()),
    }


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def test_a_run_is_a_loop_of_steps():
    model, columns = sigma.parse(TAGGER), examples(400)
    running, stepping = sigma.Agent(model, seed=1), sigma.Agent(model, seed=1)
    history = running.run(columns, record=["Tag", "Guess"])
    stepping.recording, tags, evidence = ["Tag"], [], []
    for row in rows_of(columns):
        stepping.step(row)
        tags.append(stepping.predictions["Tag"].to_numpy())
        evidence.append(stepping.predictions.log_evidence)
    for name in model.functions:
        np.testing.assert_array_equal(running.function(name).to_numpy(), stepping.function(name).to_numpy())
    assert list(running["Known"].items()) == list(stepping["Known"].items())
    np.testing.assert_allclose(history["Tag"].to_numpy(), tags, atol=1e-12)
    np.testing.assert_allclose(history.log_evidence, evidence, atol=1e-10)


def test_a_prediction_is_a_query_without_the_rows_own_percept():
    agent, rows = sigma.Agent(sigma.parse(TAGGER), seed=1), rows_of(examples(60))
    agent.recording = "Tag"
    for row in rows:
        expected = agent.query({**row, "Tag": None})["Tag"].to_numpy()
        agent.step(row)
        np.testing.assert_allclose(agent.predictions["Tag"].to_numpy(), expected, atol=1e-12)


def test_each_row_is_predicted_from_the_others():
    model = sigma.parse("""
        TYPE name = {x, y}
        PREDICATE Bit(name:name value:boolean%)
        CONDITIONAL Alike Condacts: Bit(name:x value:a) Bit(name:y value:b) Function(a,b): [[3, 1], [1, 3]]""")
    history = sigma.Agent(model, seed=0).run({"Bit.x": [True], "Bit.y": [False]}, record="Bit")
    np.testing.assert_allclose(history["Bit"].to_numpy(), [[[0.75, 0.25], [0.25, 0.75]]])


def test_a_query_keeps_nothing():
    agent = sigma.Agent(sigma.parse(TAGGER), seed=1)
    agent.step({"Word.here": "dog", "Tag": "noun"})
    beliefs = agent.query({"Word.here": "cat", "Known": "cat"})
    assert (beliefs["Word"]["here"].best(), beliefs["Known"]["cat"]) == ("cat", 1)
    assert agent["Word"].axes[1].labels == ["dog", "..."]
    assert (agent.cycle, agent["Tag"].best(), list(agent["Known"].items())) == (1, "noun", [])


def test_beliefs_about_large_facts_outlast_the_agents_next_change():
    model = sigma.parse("""
        TYPE item = 0..99999
        PREDICATE Have(it:item) closed
        PREDICATE Double(it:item)
        CONDITIONAL Doubling Conditions: Have(it:i) Actions: Double(it:2*i)""")
    agent = sigma.Agent(model, seed=0)
    agent.perceive(Have=range(2000))
    early, late = agent.query(Have=5000), agent.query()
    assert early["Double"][10000] == 1
    agent.perceive("-Have(it:0..999)")
    agent.step()
    assert (len(list(late["Have"].items())), late["Double"][0], late["Double"][10000]) == (2000, 1, 0)
    assert len(list(agent["Double"].items())) == 1000


FORMS = """
TYPE cell = 1..3
TYPE hue = {red, green}
PREDICATE Edge(from:cell to:cell)
PREDICATE Lit(x:cell)
PREDICATE Paint(x:cell value:hue%)
PREDICATE Pair(left:hue% right:boolean%)
PREDICATE Height(x:cell) signal
"""


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ({"Edge": [(1, 2), (3, 1)]}, "Edge(from:1 to:2) Edge(from:3 to:1)"),
        ({"Edge": np.array([[1, 2], [3, 1]])}, "Edge(from:1 to:2) Edge(from:3 to:1)"),
        ({"Edge": {1: [2, 3], 2: {1: 0.5}}}, "Edge(from:1 to:2..3) Edge(from:2 to:1) = .5"),
        ({"Edge": [(1, 2, 0.25)]}, "Edge(from:1 to:2) = .25"),
        ({"Edge": np.eye(3)}, "Edge(from:1 to:1) Edge(from:2 to:2) Edge(from:3 to:3)"),
        ({"Lit": 2}, "Lit(x:2)"),
        ({"Lit": {1, 3}}, "Lit(x:{1, 3})"),
        ({"Lit": [0.5, 0, 1]}, "Lit(x:1) = .5 Lit(x:3)"),
        ({"Paint": ["green", None, "red"]}, "Paint(x:1 value:green) Paint(x:3 value:red)"),
        ({"Paint": {2: {"red": 3, "green": 1}}}, "Paint(x:2 value:red) = 3 Paint(x:2 value:green)"),
        ({"Paint.2": [3, 1]}, "Paint(x:2 value:red) = 3 Paint(x:2 value:green)"),
        ({"Pair": ("green", True)}, "Pair(left:green right:true)"),
        ({"Height": np.array([1.5, -2, 0])}, "Height(x:1) = 1.5 Height(x:2) = -2"),
        ({"Height.3": 4.0}, "Height(x:3) = 4"),
    ],
)
def test_python_values_mean_what_patterns_do(values, text):
    agent = sigma.Agent(sigma.parse(FORMS), seed=0)
    (name,) = (key.partition(".")[0] for key in values)
    expected = agent.query(text)[name].to_numpy()
    for _ in range(2):  # the second time, it is remembered
        np.testing.assert_allclose(agent.query(values)[name].to_numpy(), expected)
    agent.run({key: [value] for key, value in values.items()})
    np.testing.assert_allclose(agent[name].to_numpy(), expected)


def test_set_and_reset_leave_what_was_learned():
    model = sigma.parse("""
        PARAMETER gain = 2  PARAMETER step = 1  PARAMETER top = 9
        TYPE cell = 0..top
        PREDICATE At(x:cell!) closed
        PREDICATE Out() signal
        EVIDENCE At(x:0)
        CONDITIONAL Move Conditions: At(x:x) Actions: At(x:x+step) Out() = gain * x
        CONDITIONAL Visits Conditions: At(x:x) Function(_x_): uniform""")
    agent = sigma.Agent(model, seed=0)
    agent.run(cycles=2)
    agent.set(gain=10, step=3)
    assert float(agent["Out"]) == 2
    agent.step()
    assert (float(agent["Out"]), agent["At"].best()) == (20, 5)
    agent.reset()
    assert (agent["At"].best(), agent.function("Visits")[2]) == (0, pytest.approx(1.1 / 4))
    with pytest.raises(sigma.DataError, match="top shapes"):
        agent.set(top=3)


@pytest.mark.parametrize(("selection", "odds"), [("sample", 3), ("boltzmann(.25)", np.exp(2))])
def test_random_selections_have_the_right_odds(selection, odds):
    model = sigma.parse(f"""
        PREDICATE Pick(value:boolean!) closed select={selection}
        CONDITIONAL Propose Actions: Pick(value:true) = .75  Pick(value:false) = .25""")
    share = sigma.Agent(model, seed=0).run(cycles=20_000, record="Pick")["Pick"].to_numpy()[:, 1].mean()
    assert share == pytest.approx(odds / (1 + odds), abs=0.015)
