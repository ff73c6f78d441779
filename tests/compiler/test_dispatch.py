"""Models of many rules behave alike whether each rule is tried in turn, or found by its constants and shared."""

from random import Random

import pytest
from oracle.agreement import disagreement
from oracle.drafts import Draft

import sigma

DECLARATIONS = """
TYPE n = 0..3  TYPE operator = {o0, o1, o2, o3}
PREDICATE Goal(v:n!) closed  PREDICATE Slot(i:n v:n%) closed  PREDICATE Edge(a:n b:n) closed
PREDICATE Flag() closed  PREDICATE Sum() closed signal
PREDICATE Seen(v:n%)  PREDICATE Heard(a:n)  PREDICATE Near(a:n b:n)  PREDICATE Guess(v:n%)  PREDICATE Far(a:n)
EVIDENCE Goal(v:0) Edge(a:0 b:1) Edge(a:1 b:2) = .5
"""
# Each reads only those before it, so that no rule closes a loop.
OPEN = ["Seen(v:{})", "Heard(a:{})", "Near(a:{} b:{})", "Guess(v:{})", "Far(a:{})"]
CLOSED = ["Goal(v:{})", "Slot(i:{} v:{})", "Edge(a:{} b:{})", "Flag()"]


def filled(chance, pattern, variables):
    return pattern.format(*(chance.choice([*variables, "0", "1", "2", "3", "*", "1..2"]) for _ in range(2)))


def rule(chance, number):
    level, (x, y) = chance.randint(2, len(OPEN) + 1), chance.sample("xyz", 2)
    joins = chance.choice([[], [f"Edge(a:{x} b:{y})"], [f"Edge(a:{x} b:{y})", f"Heard(a:{y})"]])
    variables = [x, y] if joins else []
    readable = OPEN[:level] + CLOSED
    tests = [
        chance.choice(["", "", "-"]) + filled(chance, chance.choice(readable), variables)
        for _ in range(chance.randint(1, 2))
    ]
    targets = OPEN[level:] or [*CLOSED, "Sum()", "Selected(operator:o1)", "Selected(operator:o2)"]
    actions = [filled(chance, chance.choice(targets), variables) for _ in range(chance.randint(1, 2))]
    negation = "-" if chance.random() < 0.3 and actions[0].startswith(("Edge", "Flag", "Far")) else ""
    where = (
        f"Where: {x} != {y} + 1, {x} {chance.choice(['<', '!=', '=', '>='])} {chance.choice([y, 1, 2, 1.5])}"
        if joins
        else ""
    )
    return f"CONDITIONAL R{number} Conditions: {' '.join(joins + tests)} {where} Actions: {negation}{' '.join(actions)}"


def percepts(chance):
    patterns = chance.sample([*OPEN[:3], *CLOSED, "-Edge(a:{} b:{})", "-Flag()", "-Goal(v:*)"], chance.randint(0, 3))
    return "  ".join(filled(chance, pattern, []) for pattern in patterns)


def model_text(chance):
    return "\n".join([DECLARATIONS, *(rule(chance, number) for number in range(chance.choice([5, 20, 60])))])


@pytest.mark.parametrize("seed", range(12))
def test_many_rules_agree_with_the_interpreter(seed):
    chance = Random(seed)
    draft = Draft([model_text(chance)], [], [percepts(chance) for _ in range(5)], passes={"dispatch": True})
    assert disagreement(draft) is None, draft.text()


@pytest.mark.parametrize("seed", range(20))
def test_queries_failures_and_resets_leave_the_right_rules_awake(seed):
    chance = Random(seed)
    model = sigma.parse(model_text(chance))
    agents = [sigma.Agent(model, 0, passes={"dispatch": on, "join-sharing": on}) for on in (True, False)]
    for _ in range(40):
        call, given = chance.choice(["step", "step", "query", "perceive", "fail", "reset", "fork"]), percepts(chance)
        for position, agent in enumerate(agents):
            if call == "fail":
                with pytest.raises(sigma.CycleError):
                    agent.step(f"{given} -Seen(v:*)")
            elif call == "fork":
                agents[position] = sigma.Agent.from_snapshot(agent.snapshot())
            else:
                getattr(agent, call)(*[given] * (call != "reset"))
        for name in model.predicates:
            assert agents[0][name].to_numpy() == pytest.approx(agents[1][name].to_numpy()), (call, name)
