"""Room that an earlier call left behind never makes a later call fail. A low limit of cells keeps these small."""

import pickle

import numpy as np
import pytest

import sigma
from sigma import LimitError
from sigma.compiler.storage import stores
from sigma.runtime import machine

GROUPS = """
TYPE g = 0..*  TYPE m = 0..*  TYPE s = 0..1  PREDICATE Z(g:g v:s%)  PREDICATE O(g:g m:m v:s%)
CONDITIONAL B  Condacts: Z(g:i v:a) O(g:i m:* v:b)  Function(a,b): [[.8 .2] [.3 .7]]
"""
CORPUS = {"Word": [[f"w{10 * i + j}" for j in range(10)] for i in range(30)], "Tag": [["DET", "NOUN"] * 5] * 30}


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(stores, "MAX_DENSE_CELLS", 2**15)


def groups(extra=""):
    return sigma.Agent(sigma.parse(GROUPS + extra))


def tagger():
    return sigma.Agent(sigma.parse(sigma.load("pos_hmm").text()))


def posterior(observed):
    weights = np.array([[0.8, 0.2], [0.3, 0.7]]).T[observed].prod(axis=1)
    return weights / weights.sum(axis=1, keepdims=True)


def test_queries_of_opposite_shapes_follow_one_another():
    agent, random = groups(), np.random.default_rng(0)
    for shape in [(300, 3), (3, 300), (16_384, 1), (128, 128), (300, 3)]:
        observed = random.integers(2, size=shape)
        np.testing.assert_allclose(agent.query(O=observed)["Z"].to_numpy(), posterior(observed))
    with pytest.raises(LimitError, match="it has 33,024 cells"):
        agent.query(O=np.zeros((129, 128), int))


@pytest.mark.parametrize("reload", [False, True])
def test_a_long_query_leaves_room_to_train(reload):
    agent, fresh = tagger(), tagger()
    agent.query(Word=["w1"] * 1000)
    agent = pickle.loads(pickle.dumps(agent)) if reload else agent
    for each in (agent, fresh):
        each.run(CORPUS)
    np.testing.assert_array_equal(agent.function("Emit").to_numpy(), fresh.function("Emit").to_numpy())


def test_a_query_of_many_new_words_leaves_room_for_a_long_one():
    agent = tagger()
    agent.query(Word=[f"w{i}" for i in range(120)])
    assert len(agent.query(Word=["w1"] * 1500)["Tag"]) == 1500


def test_spare_room_for_words_does_not_count():
    agent = tagger()
    agent.run(CORPUS)
    longest = 2**15 // 301
    assert len(agent.query(Word=["w1"] * longest)["Tag"]) == longest
    with pytest.raises(LimitError, match="Word is too large to hold"):
        agent.query(Word=["w1"] * (longest + 1))
    agent.step(Word=["new"])


def test_what_is_stored_keeps_its_room():
    agent = groups("PREDICATE Kept(g:g) closed")
    agent.perceive(Kept={99: 1})
    agent.query(O=np.zeros((3000, 2), int))
    assert len(agent.query(O=np.zeros((2, 150), int))["Z"]) == 100
    assert agent.read("Kept(g:99)") == 1
    with pytest.raises(LimitError, match="O is too large to hold"):
        agent.query(O=np.zeros((2, 300), int))


def test_the_last_beliefs_outlast_their_room():
    agent, observed = groups(), np.random.default_rng(0).integers(2, size=(300, 3))
    agent.step(O=observed)
    agent.query(O=observed.T)
    for each in (agent, pickle.loads(pickle.dumps(agent))):
        np.testing.assert_allclose(each["Z"].to_numpy(), posterior(observed))


def test_a_run_stops_when_an_action_and_a_percept_cannot_both_have_room():
    agent = groups("PREDICATE Far(m:m) closed  CONDITIONAL Go  Actions: Far(m:299)")
    with pytest.raises(LimitError, match="O is too large to hold"):
        agent.run({"O": [np.zeros((300, 2), int)] * 2})
    assert agent.cycle == 0


def test_a_query_of_many_pieces_leaves_room_for_a_long_one():
    agent = sigma.Agent(sigma.parse("TYPE t = 0..*  TYPE x = [0, 400)  PREDICATE X(at:t v:x%)"))
    agent.query(" ".join(f"X(at:0 v:[{k}, {k + 0.5})) = {k + 1}" for k in range(400)))
    assert agent.query("X(at:200 v:[0, 2))")["X"].at(at=200).mean() == pytest.approx(1)


def test_spare_room_gives_way_to_tuples(monkeypatch):
    model = GROUPS + "TYPE k = 0..99  PREDICATE A(k:k)  PREDICATE P(a:k b:k)"
    agent = sigma.Agent(sigma.parse(model + " CONDITIONAL Pair  Conditions: A(k:a) A(k:b)  Actions: P(a:a b:b)"))
    agent.query(O=np.zeros((4000, 4), int))
    monkeypatch.setattr(machine, "MAX_MEMORY", 2 * agent._core.program.size)
    agent._core.machine.resize(agent._core.machine.words[machine.header.HEAP_TOP])
    assert agent.query(A=np.ones(100))["P"].to_numpy().sum() == 10_000
