"""Long lists of tuples, and mappings from cells to weights, mean what the same cells would mean one by one."""

import random

import numpy as np
import pandas as pd
import pytest

import sigma
from sigma.runtime import core
from sigma.runtime.percepts import keywords

MODEL = sigma.parse("""
TYPE node = {...}  TYPE cell = -5..94  TYPE time = 0..*  TYPE hue = {red, blue}
PREDICATE Link(from:node to:node) closed
PREDICATE Seen(node:node)
PREDICATE Near(a:cell b:cell)
PREDICATE Lit(at:time cell:cell)
PREDICATE Paint(node:node hue:hue cell:cell) closed
PREDICATE Heat(a:cell b:cell) signal
PREDICATE Level(a:cell) closed signal
PREDICATE Place(value:cell%)
PREDICATE Held(by:cell value:cell%) closed
""")
CHANCE = random.Random(0)
PAIRS = [(CHANCE.randrange(90), CHANCE.randrange(90)) for _ in range(300)]
NAMED = [(f"n{a}", f" n{b}") for a, b in PAIRS]

PERCEPTS = [
    ("Link", NAMED),
    ("Link", set(NAMED)),
    ("Link", PAIRS),
    ("Link", {a: [b, "n3"] for a, b in NAMED}),
    ("Link", {a: [b] * (a != "n7") for a, b in NAMED}),
    ("Link", [[a, b, CHANCE.random()] for a, b in NAMED]),
    ("Link", pd.DataFrame(NAMED, columns=["to", "from"])),
    ("Link", [*NAMED, ("n1", None)]),
    ("Seen", [a for a, _ in NAMED]),
    ("Seen", {a: CHANCE.random() for a, _ in NAMED}),
    ("Near", np.array(PAIRS)),
    ("Near", [*PAIRS, (1, 2, 0.5)]),
    ("Near", [*PAIRS, (1, 95)]),
    ("Near", [(a, b, 2) for a, b in PAIRS]),
    ("Near", [(str(a), b) for a, b in PAIRS]),
    ("Near", {pair: pair[0] > 9 for pair in PAIRS}),
    ("Near.3", {b for _, b in PAIRS}),
    ("Lit", np.array(PAIRS)),
    ("Lit", PAIRS),
    ("Lit", [str(b) for _, b in PAIRS]),
    ("Near", [str(b) for _, b in PAIRS[:100]]),
    ("Seen", [*(a for a, _ in NAMED), "...", "…"]),
    ("Paint", [(f"n{a}", CHANCE.choice(["red", "blue"]), b) for a, b in PAIRS]),
    ("Heat", {(a, b): a - b for a, b in PAIRS}),
    ("Heat", dict.fromkeys(PAIRS, float("nan"))),
    ("Level", list(range(100))),
    ("Place", dict(PAIRS)),
    ("Held", {pair: pair[1] % 3 for pair in PAIRS}),
    ("Held.4", dict(PAIRS)),
]


def outcome(key, value):
    agent = sigma.Agent(MODEL)
    try:
        agent.step({key: value})
    except sigma.SigmaError as error:
        return str(error)
    found = agent[key.partition(".")[0]]
    return found.items(), [axis.labels for axis in found.axes]


@pytest.mark.parametrize(("key", "value"), PERCEPTS)
def test_a_long_percept_is_read_as_its_cells_would_be(key, value, monkeypatch):
    at_once = outcome(key, value)
    for way in ("_as_listing", "_as_block"):
        monkeypatch.setattr(keywords.KeywordEncoder, way, lambda *_: None)
    assert at_once == outcome(key, value)


@pytest.mark.parametrize(
    "text",
    [
        "Near(a:{1, 5..90} b:*) = .5 Near(a:7 b:3)",
        "Lit(at:0..9 cell:*)",
        "Level(a:3) = 5 Level(a:*) = 2 Level(a:4) = 7",
        "Place(value:0..80) = 2 Place(value:3) = 0",
        "Held(by:0..70 value:{2, 3}) Held(by:9 value:5) = 6 Held(by:80 value:*) = 0",
        "Held(by:* value:1..2) -Held(by:9 value:1)",
    ],
)
def test_a_wide_region_is_read_as_its_cells_would_be(text, monkeypatch):
    def items():
        (agent := sigma.Agent(MODEL)).step(text)
        return agent[text.partition("(")[0]].items()

    at_once = items()
    monkeypatch.setattr(core, "FEW_CELLS", 10**9)
    assert at_once == items()


@pytest.mark.parametrize("arguments", ["at:long of:few", "of:few at:long"])
def test_a_long_array_for_a_fact_is_sent_as_runs(arguments):
    model = sigma.parse(f"""
        TYPE long = 0..4999  TYPE few = 0..2  PREDICATE Gate({arguments})  PREDICATE Both(at:long)
        CONDITIONAL Meet Conditions: Gate(at:i of:0) Gate(at:i of:2) Actions: Both(at:i)""")
    agent, degrees = sigma.Agent(model), np.random.default_rng(0).choice([0, 0.5, 1], (5000, 3))
    given = degrees if arguments.startswith("at") else degrees.T
    assert len(agent._core.encoders["Gate"].write(given)) < 9 * degrees.size
    agent.step(Gate=given)
    assert (agent["Gate"].to_numpy() == given).all()
    assert (agent["Both"].to_numpy() == degrees[:, 0] * degrees[:, 2]).all()
    assert "Meet" in str(agent.why(f"Both(at:{degrees.prod(axis=1).argmax()})"))
