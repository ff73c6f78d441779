"""A replayed join gives what running it would, whatever has changed in between."""

from random import Random

import pytest

import sigma

MODEL = """
PARAMETER least = 1
TYPE n = 0..3  TYPE word = {...}  TYPE operator = 0..3
PREDICATE Edge(a:n b:n) closed  PREDICATE Name(of:n is:word) closed  PREDICATE Mark(a:n) closed
PREDICATE Path(a:n b:n)  PREDICATE Triangles() signal  PREDICATE Total(a:n) closed signal  PREDICATE Unused(w:word)
CONDITIONAL Direct   Conditions: Edge(a:x b:y) Actions: Path(a:x b:y)
CONDITIONAL Further  Conditions: Path(a:x b:y) Edge(a:y b:z) Actions: Path(a:x b:z)
CONDITIONAL Count    Conditions: Edge(a:x b:y) Edge(a:y b:z) Edge(a:z b:x) Actions: Triangles()
CONDITIONAL Weigh    Conditions: Path(a:x b:y) Actions: -Total(a:x) = y - least
CONDITIONAL Propose  Conditions: Path(a:x b:y) Where: x > least Actions: Selected(operator:y+0) = y
CONDITIONAL Clear    Conditions: Edge(a:x b:x) Actions: -Mark(a:*)
CONDITIONAL Spare    Conditions: -Name(is:w) Actions: Unused(w:w)
"""


@pytest.mark.parametrize("seed", range(10))
def test_memoised_joins_follow_every_change(seed):
    chance, model = Random(seed), sigma.parse(MODEL)
    agents = [sigma.Agent(model, 0, passes={"memoisation": on, "materialisation": True}) for on in (True, False)]
    for _ in range(80):
        edge = f"Edge(a:{chance.randrange(4)} b:{chance.randrange(4)})"
        given = chance.choice([f"{edge} = .5", edge, f"-{edge}", "Mark(a:1)", f"Name(of:0 is:w{chance.randrange(9)})"])
        call, least = chance.choice(["idle"] * 5 + ["step", "query", "set"]), chance.randrange(3)
        for agent in agents:
            if call == "set":
                agent.set(least=least)
            elif call != "idle":
                getattr(agent, call)(given)
            agent.step()
        for name in model.predicates:
            assert agents[0][name].to_numpy() == pytest.approx(agents[1][name].to_numpy()), name
