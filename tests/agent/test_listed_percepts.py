"""Long lists of tuples, and mappings from cells to weights, mean what the same cells would mean one by one."""

import random

import numpy as np
import pandas as pd
import pytest

import sigma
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
""")
CHANCE = random.Random(0)
PAIRS = [(CHANCE.randrange(90), CHANCE.randrange(90)) for _ in range(300)]
NAMED = [(f"n{a}", f" n{b}") for a, b in PAIRS]

PERCEPTS = [
    ("Link", NAMED),
    ("Link", set(NAMED)),
    ("Link", PAIRS),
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
    ("Paint", [(f"n{a}", CHANCE.choice(["red", "blue"]), b) for a, b in PAIRS]),
    ("Heat", {(a, b): a - b for a, b in PAIRS}),
    ("Heat", dict.fromkeys(PAIRS, float("nan"))),
    ("Level", list(range(100))),
    ("Place", dict(PAIRS)),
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
