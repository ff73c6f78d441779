"""Percepts that are read without the parser are read as it would read them."""

import random

from sigma.language.diagnostics import Sources
from sigma.language.parsing.parser import parse_fragment
from sigma.language.parsing.plain import plain_patterns

NAMES = ["A", "b_2", "normal", "Function", "TYPE", "evidence", "Where", "same", "mean", "real", "é", "Run"]
VALUES = [*NAMES, "3", "-1", "2.50", ".5", "1e3", "1..2", "3a", "*", '"a b"', '""', '"a) B(x:1"', '"\\""', '"#"', "-x"]
WEIGHTS = ["", "", " = 2", "=.5", " = -3.25", " = 1 - 2", " = 2.", " = 1e2", " = k", " = 2 * 3", " # B()"]


def test_the_shortcut_agrees_with_the_parser():
    chance, taken = random.Random(0), 0

    def pattern():
        bindings = [f"{chance.choice(NAMES)}:{chance.choice(VALUES)}" for _ in range(chance.randrange(3))]
        return f"{chance.choice(NAMES)}({chance.choice(' , ').join(bindings)}){chance.choice(WEIGHTS)}"

    for _ in range(5000):
        source = Sources().add("text", chance.choice([" ", "\n", "", " -"]).join(pattern() for _ in "ab"))
        if (patterns := plain_patterns(source)) is not None:
            assert patterns == parse_fragment(source, "patterns", "PERCEIVE"), source.text
            taken += 1
    assert taken > 50
