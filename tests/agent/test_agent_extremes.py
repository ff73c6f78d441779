"""Numbers at the ends of the floats give the right answer, or say that they may not."""

import pytest

import sigma

HUBS = """
TYPE i = 1..500
PREDICATE C(v:boolean%)  PREDICATE D(v:boolean%)  PREDICATE F(i:i v:boolean%)  PREDICATE G(i:i v:boolean%)
CONDITIONAL N Condacts: C(v:c) F(v:f) Function(c,_f_): [[.9 .1] [.1 .9]]
CONDITIONAL M Condacts: D(v:c) G(v:f) Function(c,_f_): same as N
CONDITIONAL Equal Condacts: C(v:c) D(v:c)
"""


def stepped(text, percepts=None):
    agent = sigma.Agent(sigma.parse(f"TYPE k = 0..99 PREDICATE K(v:k%) {text}"))
    agent.step(percepts)
    return agent


@pytest.mark.parametrize(
    ("percepts", "status"),
    [
        ("F(i:1..200 v:true) G(i:1..2 v:false)", "exact"),
        ("F(v:true) G(v:true)", "exact"),
        ("F(v:true) G(i:1..499 v:false)", "approximate"),
    ],
)
def test_odds_beyond_the_floats_are_approximate_only_if_they_conflict(percepts, status):
    assert sigma.Agent(sigma.parse(HUBS)).query(percepts).status == status


@pytest.mark.parametrize("scale", ["1e17", "1e18", "1e19", "1e300"])
def test_a_huge_affine_is_held_at_the_edge(scale):
    agent = stepped(f"PREDICATE J(v:k%) CONDITIONAL A Conditions: K(v:k) Actions: J(v:k*{scale})", "K(v:{0,95})")
    assert (agent["J"][0], agent["J"][99]) == pytest.approx((0.5, 0.5))


def test_huge_scores_are_normalised():
    agent = stepped("PREDICATE Q(v:k%) closed CONDITIONAL A Actions: Q(v:1) = 1e308  Q(v:2) = 1e308")
    assert agent["Q"][2] == 0.5


@pytest.mark.parametrize(("test", "holds"), [("k*.1 = .3", 1), ("k*.1 > .3", 0), ("k + 1e15 = 1e15 + 4", 0)])
def test_a_comparison_forgives_rounding(test, holds):
    agent = stepped(f"PREDICATE Yes() CONDITIONAL A Conditions: K(v:k) Where: {test} Actions: Yes()", "K(v:3)")
    assert float(agent["Yes"]) == holds


def test_the_weight_of_a_prior_cannot_be_set_later():
    agent = stepped("PARAMETER p = 2 CONDITIONAL A Condacts: K(v:x) Function(_x_): uniform Learning: prior=p")
    with pytest.raises(sigma.DataError, match="load the model again"):
        agent.set(p=100)


def test_a_chain_whose_ends_conflict_beyond_the_floats_is_approximate():
    model = sigma.parse("""TYPE i = 1..1000 PREDICATE X(i:i v:boolean%) PREDICATE O(i:i v:boolean%)
        CONDITIONAL Equal Condacts: X(i:i v:x) X(i:i+1 v:x)
        CONDITIONAL See Condacts: X(i:i v:x) O(i:i v:o) Function(x,o): [[.9 .1] [.1 .9]]""")
    agent = sigma.Agent(model)
    assert agent.query("O(v:true)").status == "exact"
    assert agent.query("O(i:1..500 v:true) O(i:501..999 v:false)").status == "approximate"
