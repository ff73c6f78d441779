"""A variable that need only exist, in a negation or a comparison, is not tried at every value of a large type."""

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


@pytest.mark.parametrize(
    "rule",
    [
        "Has(who:a v:x) Has(v:y) Where: y > x Actions: After(v:a)",
        "Has(who:a v:x) Has(who:a v:y) Where: x != y Actions: After(v:a) = .5  B()",
        "Has(who:a v:x) Has(who:{0, 2} v:y+1) Mark(v:a) = m Where: m <= y Actions: -Mark(v:x)",
        "Mark(v:x) A(v:y) -A(v:z) Where: x < y, z > x Actions: After(v:x)",
        "A(v:x) A(v:y) Where: x < y Actions: B()",
        "After(v:y) Has(who:x v:x) Where: y >= x Actions: After(v:x-1) CONDITIONAL D Actions: After(v:2)",
    ],
)
def test_a_fact_that_is_only_compared_is_sought_too(rule, monkeypatch):
    monkeypatch.setattr(matching, "WORTH_SEEKING", 1)
    has = "PREDICATE Has(who:k v:k) closed"
    cycles = [
        "Has(who:0..2 v:1..2) = .5  Has(who:2 v:4) = .75  Mark(v:{-1, 2}) = .75  A(v:{0, 3}) = .4",
        "Has(who:* v:3) A(v:1..2) Mark(v:1)",
        "-Has(v:3..4) = .5  Has(who:0 v:0)",
    ]
    draft = Draft(["TYPE k = -2..4", DECLARATIONS, has, f"CONDITIONAL C Conditions: {rule}"], [], cycles)
    assert disagreement(draft) is None


@pytest.mark.parametrize(("test", "unbeaten"), [("y > x", 50_000), ("y < x", 1)])
def test_the_best_of_many_is_found_without_trying_each_pair(test, unbeaten):
    rule = f"CONDITIONAL C Conditions: A(v:x) A(v:y) Where: {test} Actions: After(v:x)"
    agent = sigma.Agent(sigma.parse(f"TYPE k = 1..4000000000 {DECLARATIONS} {rule}"))
    beaten = agent.query("A(v:1..50000)")["After"]
    assert (len(beaten.items()), beaten[unbeaten]) == (49_999, 0)
