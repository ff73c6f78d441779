"""Facts whose tuples do not fit one word behave as all others do."""

import numpy as np
import pytest

import sigma

BIG = 4_000_000_000
ROUTES = f"""
    TYPE id = 0..{BIG}
    PREDICATE Leg(a:id b:id c:id d:id e:id) closed
    PREDICATE Route(a:id b:id c:id d:id e:id)
    PREDICATE Ends(a:id b:id c:id)
    CONDITIONAL Direct Conditions: Leg(a:a b:b c:c d:d e:e) Actions: Route(a:a b:b c:c d:d e:e)
    CONDITIONAL Onward Conditions: Route(a:a b:b c:c d:d e:e) Leg(a:d b:e c:c d:f e:g)
      Actions: Route(a:a b:b c:c d:f e:g)
    CONDITIONAL Stops Conditions: Route(c:c d:d e:e) -Leg(a:d b:e c:c) Actions: Ends(a:d b:e c:c)
"""
LEGS = [(BIG, 1, 7, BIG, 2), (BIG, 2, 7, BIG - 1, 2), (BIG - 1, 2, 8, 5, 5)]


def tuples(value):
    return {label for label, _ in value.items()}


@pytest.fixture
def agent():
    agent = sigma.Agent(sigma.parse(ROUTES), seed=0)
    agent.step(Leg=LEGS)
    return agent


def test_they_are_joined_negated_and_removed(agent):
    assert tuples(agent["Route"]) == {*LEGS, (BIG, 1, 7, BIG - 1, 2)}
    assert tuples(agent["Ends"]) == {(BIG - 1, 2, 7), (5, 5, 8)}
    agent.step(f"-Leg(a:{BIG} b:2)")
    assert tuples(agent["Route"]) == {LEGS[0], LEGS[2]}
    assert agent.read(f"Ends(a:{BIG} b:2)") == agent["Ends"][BIG, 2, 7] == 1


def test_a_query_leaves_them_as_they_were(agent):
    assert (BIG, 1, 7, 0, 0) in tuples(agent.query(Leg=(BIG - 1, 2, 7, 0, 0))["Route"])
    assert tuples(agent["Leg"]) == set(LEGS)


def test_they_are_saved_recorded_and_explained(agent, tmp_path):
    assert "Onward" in str(agent.why(f"Route(a:{BIG} b:1 c:7 d:{BIG - 1} e:2)"))
    agent.save(tmp_path / "routes.agent")
    loaded = sigma.Agent.load(tmp_path / "routes.agent")
    assert loaded["Leg"] == agent["Leg"] and loaded["Route"] == agent["Route"]
    history = loaded.run({f"Leg.{BIG}.{BIG}.{BIG}.{BIG}": list(range(100))}, record="Ends")
    assert tuples(history["Ends"][101]) == tuples(agent["Ends"]) | {(BIG, e, BIG) for e in range(100)}


def test_many_that_differ_in_one_word_only_are_kept_apart():
    agent = sigma.Agent(sigma.parse(ROUTES), seed=0)
    legs = np.full((5, 4000, 5), BIG)
    for position in range(5):
        legs[position, :, position] = np.arange(4000)
    agent.perceive(Leg=legs.reshape(-1, 5))
    assert tuples(agent["Leg"]) == set(map(tuple, legs.reshape(-1, 5).tolist()))


def test_they_choose_the_instances_of_a_condact():
    agent = sigma.Agent(sigma.parse(f"""
        TYPE id = 0..{BIG}  PREDICATE Vote(a:id b:id c:id) closed  PREDICATE Wins(value:boolean%)
        CONDITIONAL Sway Conditions: Vote(a:a b:b c:c) Condacts: Wins(value:w) Where: a + b + c > 0
          Function(w): [1 2]
    """))  # fmt: skip
    for count, vote in enumerate([(BIG, 1, 1), (1, BIG, 1), (BIG, 1, BIG), (0, 1, 1)], 1):
        agent.step(Vote=vote)
        assert agent["Wins"]["true"] == pytest.approx(2**count / (1 + 2**count))


def test_episodes_of_six_words_outgrow_a_word():
    slots = " ".join(f"s{k}:word" for k in range(6))
    agent = sigma.Agent(sigma.parse(f"TYPE word = {{...}} PREDICATE Said({slots}) closed episodic"), seed=0)
    for k in range(100):
        agent.perceive("-Said()")
        agent.step(Said=[(f"w{k}",) * 6])
    assert agent.query(CueSaid=[("w70",) * 6])["RecalledEpisode"].best() == 71
