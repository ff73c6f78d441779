"""`do`, against the truncated product of the tables."""

import numpy as np
import pytest
from test_questions import random_network
from test_real_questions import MIXTURE, WALK

import sigma

RULES = """
PARAMETER odds = .2
TYPE room = {hall, den}
PREDICATE Fire(value:boolean%)  PREDICATE Bell(value:boolean%)  PREDICATE Smoke(room:room)  PREDICATE Count() signal
CONDITIONAL Prior  Condacts: Fire(value:f)  Function(_f_): [1-odds, odds]
CONDITIONAL Ring   Conditions: Fire(value:f)  Actions: Bell(value:f)
CONDITIONAL Fill   Conditions: Fire(value:true)  Actions: Smoke(room:*)
CONDITIONAL Tally  Conditions: Smoke(room:r)  Actions: Count()
SHOW Prior Bell
TEST Quiet  Run: 1  Expect: Bell(value:true) = .2
"""


def beliefs(model, given=None):
    return sigma.Agent(sigma.parse(str(model))).query(given)


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("seed", [1, 2, 4, 5])
def test_do_replaces_a_table(seed, imported, tmp_path):
    model, joint = random_network(seed)
    values, expected = {2: joint.shape[2] - 1, 4: 0}, np.ones(joint.shape)
    for child, conditional in enumerate(model.conditionals.values()):
        scope, table = [int(c.predicate[1]) for c in conditional.condacts], model.functions[f"F{child}"].table.values
        if child in values:
            scope, table = [child], np.eye(joint.shape[child])[values[child]]
        expected = np.einsum(expected, range(7), table, scope, range(7))
    if imported:
        model.save(tmp_path / "a.xmlbif")
        model = sigma.load(tmp_path / "a.xmlbif")
    done = model.do({"V2": values[2]}, V4=0)
    done.save(tmp_path / "b.bif")
    for each in (done, sigma.load(tmp_path / "b.bif")):
        assert sigma.Agent(each).posterior(*(f"V{k}" for k in range(7))).to_numpy() == pytest.approx(expected)


def test_one_row_of_a_chain_is_cut_from_its_past():
    model = sigma.load("hmm_smoothing")
    for done in (
        model.do({"Weather.3": "rain"}),
        model.do(Weather=[None, None, "rain"]),
        model.do("Weather(day:3 value:rain)"),
    ):
        assert beliefs(done)["Weather"].to_numpy()[:, 0] == pytest.approx([0.5, 0.5, 1, 0.7, 0.58])
    assert beliefs(model.do(Umbrella=True))["Weather"].to_numpy() == pytest.approx(0.5)
    twice = model.do({"Weather.3": "rain"}).do({"Weather.3": "sun"})
    assert beliefs(twice)["Weather"].to_numpy()[:, 0] == pytest.approx([0.5, 0.5, 0, 0.3, 0.42])


def test_what_rules_write_is_replaced():
    model = sigma.parse(RULES)
    found = beliefs(model.do(Bell=True, Smoke=False).with_parameters(odds=0.4))
    assert [found["Bell"]["true"], found["Fire"]["true"], float(found["Count"])] == pytest.approx([1, 0.4, 0])
    found = beliefs(model.do(Fire=True, Count=7))
    assert [found["Bell"]["true"], found["Smoke"]["den"], float(found["Count"])] == [1, 1, 7]
    assert model.do(Fire=True).shown == ("Bell",) and not model.do(Fire=True).tests


def test_a_growing_type_takes_a_new_symbol():
    assert beliefs(sigma.load("pos_naive_bayes").do(Word="dog"))["Word"].best() == "dog"


def test_a_row_of_a_part():
    model = sigma.parse('IMPORT "hmm_smoothing" as north  IMPORT "hmm_smoothing" as south').do(
        {"north.Weather.3": "rain"}
    )
    agent = sigma.Agent(model)
    assert [agent.posterior(f"{part}.Weather.4")["rain"] for part in ("north", "south")] == pytest.approx([0.7, 0.5])


def test_reals_are_set_to_points():
    found = beliefs(sigma.parse(MIXTURE).do(Size=1.5))
    assert [found["Kind"]["low"], found["Other"].mean(), found["Size"][1.5]] == pytest.approx([0.4, 1.5, 1])
    found = beliefs(sigma.parse(WALK).do({"At.1": 10}))["At"]
    assert found.mean() == pytest.approx([0, 10, 11]) and found.std() == pytest.approx([1, 0, 1])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"Fier": True}, "did you mean Fire"),
        ({"Fire": "maybe"}, "Fire: .*maybe"),
        ({"Fire": {"true": 0.5}}, "Fire: "),
        ({"Halt": True}, "Halt is stored"),
        ({"Smoke.den": True}, "Fill gives several rows"),
        ({"Smoke": True, "Smoke.den": False}, "set twice"),
        ("Fire(value:*)", "one value for each argument"),
        ("Fire(value:true) = 0", "takes no weight"),
        ("Fire(value:true) Fire(value:false)", "Fire has two"),
        (3, "not int"),
    ],
)
def test_what_cannot_be_set_is_refused(values, words):
    with pytest.raises(sigma.SigmaError, match=words):
        sigma.parse(RULES).do(values)


@pytest.mark.parametrize(("value", "words"), [([1], "give a mapping"), (2, "from 0 to 1"), ([0, 1, 2], "from 0 to 1")])
def test_a_fact_is_set_to_degrees_and_not_to_what_a_percept_would_list(value, words):
    with pytest.raises(sigma.DataError, match=words):
        sigma.parse("TYPE n = 0..2  PREDICATE Lit(at:n)").do(Lit=value)


@pytest.mark.parametrize("effect", ["Condacts", "Actions"])
def test_a_child_that_a_condition_reads_is_no_evidence_once_it_is_set(effect):
    model = sigma.parse(f"""
    PREDICATE Ill(value:boolean%)  PREDICATE Hot(value:boolean%)
    CONDITIONAL Prior  Condacts: Ill(value:a)  Function(_a_): [.3 .7]
    CONDITIONAL Sign   Conditions: Hot(value:d)  {effect}: Ill(value:a)  Function(a,_d_): [[.9 .1] [.2 .8]]
    """)
    assert beliefs(model.do(Hot=True))["Ill"].to_numpy() == pytest.approx([0.3, 0.7])
