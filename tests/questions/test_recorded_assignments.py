"""`run(mpe=...)`, against one `mpe` for each row. The oracle checks both on random models."""

import pickle

import numpy as np
import pytest

import sigma

HMM = """
TYPE position = 0..*  TYPE tag = 1..{tags}  TYPE word = {{...}}
PREDICATE Tag(at:position value:tag%)  PREDICATE Word(at:position value:word%)
CONDITIONAL Follow  Condacts: Tag(at:i value:a) Tag(at:i+1 value:b)  Function(a,_b_): random
CONDITIONAL Emit    Condacts: Tag(at:i value:t) Word(at:i value:w)   Function(t,_w_): random
"""
SECOND_ORDER = """CONDITIONAL Skip
  Condacts: Tag(at:i value:a) Tag(at:i+1 value:b) Tag(at:i+2 value:c)  Function(a,b,c): random  Learning: off"""
UNLINKED = """PREDICATE Pair(at:position kind:boolean left:tag% right:boolean%)  PREDICATE Topic(value:word%)"""
SENTENCES = {"Word": [["a", "b", None, "c"], [], ["d"], [None, "e", "a"] * 30, ["b", None]]}
FEATURES = {"Feature": [[list("abcde"), list("fbcdg")], [list("abcde")]], "Tag": [["DET", "NOUN"], [None]]}
REALS = """
TYPE mode = {low, high}  TYPE metres = [0, 10)  PREDICATE Mode(value:mode%)  PREDICATE Level(value:metres%)
CONDITIONAL Show  Condacts: Mode(value:m) Level(value:x)  Function(m,_x_): 1<* *> 4<low [0,4)> 9<high [6,7)>
"""
STICKY = """
TYPE position = 0..*  TYPE side = {left, right}
PREDICATE Side(at:position value:side%)  PREDICATE Seen(at:position value:side%)
CONDITIONAL Stay  Condacts: Side(at:i value:a) Side(at:i+1 value:b)  Function(a,_b_): [[1 0] [0 1]]  Learning: off
CONDITIONAL Show  Condacts: Side(at:i value:s) Seen(at:i value:x)  Function(s,_x_): [[.99 .01] [.01 .99]]  Learning: off
"""
CASES = {
    **{f"{tags} tags": (HMM.format(tags=tags), SENTENCES) for tags in (2, 5, 8, 17, 40)},
    "second order": (HMM.format(tags=3) + SECOND_ORDER, SENTENCES),
    "unlinked": (HMM.format(tags=3) + UNLINKED, SENTENCES),
    "crf": ("pos_crf", FEATURES),
    "ground": ("hmm_smoothing", {"Umbrella": [[True, True, False, True, True], [False, None, None, None, True]]}),
    "reals": (REALS, {"Level": [6.5, None, 1.0], "Mode": [None, "high", None]}),
}


def agent_of(model, **options):
    return sigma.Agent(sigma.parse(model) if "TYPE" in model else sigma.load(model), seed=0, **options)


@pytest.mark.parametrize("watch", [None, lambda _: None])
@pytest.mark.parametrize("case", CASES)
def test_each_row_has_the_assignment_that_mpe_gives_before_its_step(case, watch):
    model, data = CASES[case]
    stepped, expected, name = agent_of(model), [], next(iter(agent_of(model).mpe()))
    for row in zip(*data.values(), strict=True):
        expected.append(stepped.mpe(given := dict(zip(data, row, strict=True))))
        stepped.step(given)
    history = agent_of(model).run(data, mpe=True, record=name, watch=watch)
    assert history.mpe == {name: [each[name] for each in expected] for name in expected[0]}
    assert history.mpe.log_probability == pytest.approx([each.log_probability for each in expected])
    np.testing.assert_allclose(history[name], agent_of(model).run(data, record=name, watch=watch)[name], atol=1e-12)


@pytest.mark.parametrize("tags", [3, 8, 17, 30, 40])
def test_a_path_is_that_of_the_textbook_algorithm(tags):
    agent, words = agent_of(HMM.format(tags=tags).replace("{...}", "0..5")), np.arange(200) ** 2 // 7 % 6
    follow, emit = (np.log(agent.function(name).to_numpy()) for name in ("Follow", "Emit"))
    scores = emit[:, words[0]] - np.log(tags)
    for word in words[1:]:
        scores = (scores[:, None] + follow).max(axis=0) + emit[:, word]
    found = agent.run({"Word": [words.tolist()]}, mpe="Tag").mpe
    weights = follow[(tagged := np.array(found["Tag"][0]) - 1)[:-1], tagged[1:]].sum() + emit[tagged, words].sum()
    assert found.log_probability[0] == pytest.approx(scores.max()) == weights - np.log(tags)


def test_a_factor_that_is_built_learns_as_it_does_in_any_run():
    text = HMM.format(tags=3).replace("{...}", "{a, b, c, d, e}").replace("Function(t,", "Where: t > 1 Function(t,")
    plain, decoding = agent_of(text), agent_of(text)
    for agent in (plain, decoding):
        agent.run(SENTENCES, mpe=agent is decoding)
    np.testing.assert_allclose(decoding.function("Emit"), plain.function("Emit"), rtol=1e-9)


def test_odds_past_the_range_of_floats_can_be_overturned():
    found = agent_of(STICKY).run({"Seen": [["left"] * 200 + ["right"] * 201]}, mpe="Side").mpe
    assert found == {"Side": [["right"] * 401]}
    assert found.log_probability[0] == pytest.approx(np.log(0.5) + 200 * np.log(0.01) + 201 * np.log(0.99))


def test_only_the_named_are_kept_and_only_when_asked_for():
    agent = agent_of(HMM.format(tags=3))
    history = pickle.loads(pickle.dumps(agent.run(SENTENCES, mpe="Tag")))
    assert list(history.mpe) == ["Tag"] and list(history.to_pandas()) == ["log_evidence", "Tag", "log_probability"]
    assert agent.run(SENTENCES, record="Tag").mpe is None
    assert agent.run({"Word": []}, mpe="Tag").mpe == {"Tag": []}


def test_faults_name_their_cause_and_row():
    with pytest.raises(sigma.UnknownNameError, match=r"no open distribution Tags.*Tag"):
        agent_of(HMM.format(tags=3)).run(SENTENCES, mpe="Tags")
    with pytest.raises(sigma.CycleError, match=r"row 2.*impossible"):
        agent_of(STICKY).run({"Side": [["left"], ["left", "right"]]}, mpe="Side")
    with pytest.raises(sigma.LimitError, match=r"row 4.*budget of 0 cells"):
        agent_of(HMM.format(tags=3) + SECOND_ORDER.replace("i+2", "i+5"), budget=0).run(SENTENCES, mpe="Tag")
