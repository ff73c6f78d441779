"""A negation whose variable need only exist is not tried at every value of a large type."""

import pytest

import sigma
from oracle.agreement import disagreement
from oracle.drafts import Draft
from oracle.random_models import draw
from sigma.compiler.rules import matching

DECLARATIONS = "PREDICATE A(v:k) closed  PREDICATE Mark(v:k) closed  PREDICATE B()  PREDICATE After(v:k)"


@pytest.mark.parametrize(
    ("where", "stored", "degree"),
    [
        ("x > 5", "A(v:1..1000)", 1),
        ("3999999998 < x", "A(v:3999999999) = .25  A(v:4000000000)", 0.75),
        ("x >= 7, x <= 9.5", "A(v:7..9)", 0),
        ("x > 4e9", "A(v:1)", 0),
    ],
)
def test_over_billions_of_values(where, stored, degree):
    rule = f"CONDITIONAL C Conditions: -A(v:x) Where: {where} Actions: B()"
    agent = sigma.Agent(sigma.parse(f"TYPE k = 1..4000000000 {DECLARATIONS} {rule}"))
    assert float(agent.query(stored)["B"]) == degree


@pytest.mark.parametrize(
    "rule",
    [
        "-A(v:x) Where: x > 1 Actions: B() = .5",
        "Mark(v:y) -A(v:x) Where: x > y, x <= y + 1.5 Actions: After(v:y) B()",
        "Mark(v:y) = m -A(v:x) -Mark(v:x+1) Where: m*4 >= x Actions: After(v:y)",
        "-A(v:x) -Mark(v:z) Where: x < z, z < y Actions: After(v:y)",
        "-A(v:x+y) -Mark(v:x/2) Actions: -Mark(v:y) After(v:y)",
        "-A(v:x) Where: y = x + 1 Actions: After(v:y)",
    ],
)
def test_it_agrees_with_the_interpreter(rule, monkeypatch):
    monkeypatch.setattr(matching, "WORTH_SEEKING", 1)
    cycles = ["A(v:*) = .5 Mark(v:{-1, 2}) = .75", "A(v:0..3) Mark(v:1)", "A(v:*)", "-A(v:3) = .2", "-A(v:-2)"]
    assert (
        disagreement(Draft(["TYPE k = -2..4", DECLARATIONS, f"CONDITIONAL C Conditions: {rule}"], [], cycles)) is None
    )


@pytest.mark.parametrize("seed", range(20, 40))
def test_so_do_random_models(seed, monkeypatch):
    monkeypatch.setattr(matching, "WORTH_SEEKING", 1)
    assert disagreement(draw("rules", seed)) is None
