"""Percepts that are read without the parser are read as it would read them."""

import random

from sigma.language.diagnostics import Report, Sources
from sigma.language.parsing import parser
from sigma.language.parsing.parser import parse_fragment
from sigma.language.parsing.plain import plain_patterns

NAMES = ["A", "b_2", "normal", "Function", "TYPE", "evidence", "Where", "same", "mean", "real", "é", "Run"]
VALUES = [*NAMES, "3", "-1", "2.50", ".5", "1e3", "1..2", "3a", "*", '"a b"', '""', '"a) B(x:1"', '"\\""', '"#"', "-x"]
WEIGHTS = ["", "", " = 2", "=.5", " = -3.25", " = 1 - 2", " = 2.", " = 1e2", " = k", " = 2 * 3", " # B()"]


def texts(length):
    chance = random.Random(0)

    def pattern():
        bindings = [f"{chance.choice(NAMES)}:{chance.choice(VALUES)}" for _ in range(chance.randrange(3))]
        return f"{chance.choice(NAMES)}({chance.choice(' , ').join(bindings)}){chance.choice(WEIGHTS)}"

    return [chance.choice([" ", "\n", "", " -"]).join(pattern() for _ in range(length)) for _ in range(5000)]


def test_the_shortcut_agrees_with_the_parser():
    taken = 0
    for text in texts(2):
        source = Sources().add("text", text)
        if (patterns := plain_patterns(source)) is not None:
            assert patterns == parse_fragment(source, "patterns", "PERCEIVE"), source.text
            taken += 1
    assert taken > 50


def test_evidence_is_read_alike_without_the_shortcut(monkeypatch):
    def read(text):
        report = Report(Sources())
        return parser.parse_file(report.sources.add("text", f"EVIDENCE {text} TYPE t = 1..2"), report), report.found

    quickly = list(map(read, texts(3)))
    monkeypatch.setattr(parser, "leading_patterns", lambda _, position: ([], position))
    assert quickly == list(map(read, texts(3)))
