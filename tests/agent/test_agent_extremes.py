"""Numbers at the ends of the floats give the right answer."""

from math import exp, log

import numpy as np
import pytest

import sigma
from sigma.compiler.passes import demand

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


@pytest.mark.parametrize(("for_it", "against"), [(200, 2), (500, 499), (498, 500), (500, 0)])
def test_odds_beyond_the_floats_are_exact_when_they_conflict(for_it, against):
    percepts = f"F(i:1..{for_it} v:true)" + f" G(i:1..{against} v:false)" * bool(against)
    beliefs = sigma.Agent(sigma.parse(HUBS)).query(percepts)
    true, false = for_it * log(0.9) + against * log(0.1), for_it * log(0.1) + against * log(0.9)
    assert beliefs.status == "exact"
    assert [beliefs["C"][True], beliefs["D"][True]] == pytest.approx([1 / (1 + exp(false - true))] * 2, abs=1e-9)
    assert beliefs.log_evidence == pytest.approx(np.logaddexp(true, false) - log(2))


def test_a_value_beyond_the_floats_stays_possible():
    assert 0 < sigma.Agent(sigma.parse(HUBS)).query("F(v:true)")["C"][False] < 1e-250


def test_the_best_explanation_is_found_beyond_the_floats():
    model = sigma.parse(HUBS.replace("Condacts: C(v:c) D(v:c)", "Condacts: C(v:c) D(v:c) Summary: max"))
    assert sigma.Agent(model).query("F(v:true) G(i:1..499 v:false)")["D"][True] == pytest.approx(0.9)


def test_a_tiny_entry_times_a_tiny_weight_is_not_impossible():
    agent = stepped("CONDITIONAL A Condacts: K(v:x) Function(x): 1e-300<1> 3e-300<2> 1<3>", "K(v:{1,2}) = 1e-300")
    assert agent["K"][2] == pytest.approx(0.75)


def test_a_huge_product_does_not_overflow():
    rules = "".join(f"CONDITIONAL A{n} Condacts: K(v:x) Function(x): 1e200<1> 2e200<2> " for n in range(3))
    assert stepped(rules)["K"][2] == pytest.approx(8 / 9)


def test_a_prediction_is_right_when_the_perceived_value_is_beyond_the_floats():
    agent = sigma.Agent(sigma.parse(HUBS))
    agent.recording = ["C"]
    agent.step("F(v:true) G(i:1..10 v:false) C(v:false)")
    assert agent.predictions["C"][True] == pytest.approx(1)
    assert agent["D"][False] == 1


def test_an_inferred_example_teaches_beyond_the_floats():
    agent = sigma.Agent(sigma.parse(HUBS + "CONDITIONAL Prior Condacts: C(v:c) Function(_c_): uniform"))
    agent.step("F(v:true) G(i:1..499 v:false)")
    assert agent.function("Prior")[True] == pytest.approx(0.5 + 0.4 / 2**0.6)


def test_a_hub_with_many_copies_settles():
    model = sigma.parse("""TYPE i = 1..400 PREDICATE A(v:boolean%) PREDICATE B(v:boolean%) PREDICATE X(i:i v:boolean%)
        CONDITIONAL Left Condacts: A(v:a) X(v:x) Function(a,x): [[.01 .001] [.001 .01]]
        CONDITIONAL Right Condacts: B(v:a) X(v:x) Function(a,x): same as Left""")
    beliefs = sigma.Agent(model, budget=0).query("X(i:1..300 v:true)")
    assert beliefs["A"][True] == pytest.approx(1)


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


@pytest.mark.parametrize("link", ["", "Function(x,y): [[1 0] [0 1]]"])
def test_a_chain_whose_ends_conflict_beyond_the_floats_is_exact(link):
    model = sigma.parse(f"""TYPE i = 1..1000 PREDICATE X(i:i v:boolean%) PREDICATE O(i:i v:boolean%)
        CONDITIONAL Equal Condacts: X(i:i v:x) X(i:i+1 v:{"y" if link else "x"}) {link}
        CONDITIONAL See Condacts: X(i:i v:x) O(i:i v:o) Function(x,o): [[.9 .1] [.1 .9]]""")
    beliefs = sigma.Agent(model).query("O(i:1..500 v:true) O(i:501..999 v:false)")
    assert beliefs.status == "exact"
    assert beliefs["X"].to_numpy()[:, 1] == pytest.approx(np.full(1000, 0.9))


@pytest.mark.parametrize("match", ["-P(v:x)", "P(v:x) = p", "P(v:x/2)", "R(row:* v:x)"])
def test_a_match_whose_mass_passes_one_leaves_the_evidence_alone(match):
    model = sigma.parse(f"""TYPE n = 0..3 PREDICATE P(v:n%) PREDICATE R(row:n v:n%) PREDICATE S(v:boolean%) closed
        EVIDENCE S(v:true) PREDICATE Child(v:boolean%)
        CONDITIONAL Fill Conditions: S(v:true) Actions: P(v:{{0, 1}}) R(row:0 v:0) R(row:1 v:1)
        CONDITIONAL A Conditions: {match} Condacts: Child(v:c) Function(x,_c_): .8<* true> .2<* false>
        {"Where: p > 0" if "=" in match else ""}""")
    assert sigma.Agent(model).query(Child=True).log_evidence == pytest.approx(log(0.8))


def test_a_row_too_fine_to_read_after_its_cycle_costs_the_agent_no_cycle(monkeypatch):
    monkeypatch.setattr(demand, "MOST_RESERVED_NODES", 0)
    model = sigma.parse("""TYPE k = 0..39 TYPE r = [0, 40) PREDICATE K(v:k%) PREDICATE R(v:r%)
        CONDITIONAL A Condacts: K(v:k) R(v:r) Function(k,_r_): uniform""")
    agent = sigma.Agent(model)
    agent.run({"K": np.arange(400) % 40, "R": np.random.default_rng(0).random(400) * 40})
    agent.step(K=1)
    with pytest.raises(sigma.LimitError, match="R is too finely cut"):
        agent["R"]
    assert agent.cycle == 401
    assert 0 < agent.query(K=1)["R"].mean() < 40


@pytest.mark.parametrize("error", [0.1, 1e-3, 1e-20])
@pytest.mark.parametrize(("size", "for_it"), [(20, 10), (600, 300), (600, 301), (600, 550)])
def test_the_unseen_children_of_a_hub_are_right_however_sure_its_parts(size, for_it, error):
    model = sigma.parse(f"""TYPE i = 0..{size + 1} PREDICATE C(v:boolean%) PREDICATE F(i:i v:boolean%)
        CONDITIONAL Prior Condacts: C(v:c) Function(c): [2 6]
        CONDITIONAL N Condacts: C(v:c) F(v:f) Function(c,_f_): [[{1 - error} {error}] [{error} {1 - error}]]""")
    agent = sigma.Agent(model)
    beliefs = agent.query(F=[None, *[True] * for_it, *[False] * (size - for_it), None])
    true = 1 / (1 + (error / (1 - error)) ** (2 * for_it - size) / 3)
    unseen = true * (1 - error) + (1 - true) * error
    assert [beliefs["C"][True], *beliefs["F"].to_numpy()[[0, -1], 1]] == pytest.approx([true, unseen, unseen], abs=1e-9)
    assert agent.function("Prior").to_numpy().tolist() == [2, 6]


@pytest.mark.parametrize("link", ["", "CONDITIONAL Link Condacts: B(v:v) Function(v): [1, 1]"])
@pytest.mark.parametrize("size", [1e300, 1e-200])
def test_the_size_of_actions_cannot_take_a_percept_out_of_range(size, link):
    model = sigma.parse(f"""PREDICATE B(v:boolean%) PREDICATE Go() {link}
        CONDITIONAL Act Conditions: Go() Actions: B(v:v) Function(v): [{size}, {size}]""")
    beliefs = sigma.Agent(model).query(Go=True, B=[size, size / 3])
    assert beliefs["B"].to_numpy() == pytest.approx([0.75, 0.25])
    assert beliefs.log_evidence == pytest.approx(log(size * 2 / 3))


def test_a_lesson_too_slight_for_a_float_leaves_its_row_alone():
    model = sigma.parse("""TYPE c = 0..9 PREDICATE C(v:c%) PREDICATE F(v:boolean%)
        CONDITIONAL N Condacts: C(v:c) F(v:f) Function(c,_f_): 1<* true> 1e-23<9 true> 1<9 false>""")
    agent = sigma.Agent(model)
    agent.step(C=[1] * 9 + [1e-300], F=True)
    assert agent.function("N").to_numpy()[9] == pytest.approx([1, 0])


@pytest.mark.parametrize(
    "clauses", ["", "Conditions: Go()", "Conditions: Half()", "Conditions: Go() Actions: Heard(v:c)"]
)
def test_overwhelming_evidence_for_a_value_that_is_ruled_out_hides_no_lesson(clauses):
    model = sigma.parse(f"""TYPE c = 0..2 TYPE i = 1..40 PREDICATE C(v:c%) PREDICATE F(i:i v:boolean%)
        PREDICATE Go() closed PREDICATE Half() closed PREDICATE Heard(v:c) EVIDENCE Go() Half() = .5
        CONDITIONAL Prior {clauses} Condacts: C(v:c) Function(_c_): [0 .5 .5] Learning: rate=1
        CONDITIONAL N Condacts: C(v:c) F(v:f) Function(c,f): [[1 1] [1 1e-10] [1 1e-20]]""")
    agent = sigma.Agent(model)
    agent.step("F(i:* v:true)")
    learned = [0, 0.75, 0.25] if "Half" in clauses else [0, 1, 0]
    assert agent.function("Prior").to_numpy() == pytest.approx(learned, abs=1e-8)


def test_a_tiny_probability_behind_a_hub_keeps_its_size():
    model = sigma.parse("""TYPE i = 0..40 PREDICATE C(v:boolean%) PREDICATE F(i:i v:boolean%) PREDICATE G(v:boolean%)
        CONDITIONAL N Condacts: C(v:c) F(v:f) Function(c,f): [[1 1e-10] [1e-10 1]]
        CONDITIONAL Copy Condacts: C(v:c) G(v:g) Function(c,g): [[1 1e-200] [1e-200 1]]""")
    beliefs = sigma.Agent(model).query("F(v:true)")
    assert beliefs["G"][False] == pytest.approx(1e-200, rel=1e-9, abs=0)
