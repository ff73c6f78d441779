"""What a cycle, or one more conditional, costs as a model and its memory grow."""

from __future__ import annotations

import itertools
from dataclasses import replace
from functools import partial

import sigma
from benchmarks.contests.rules import CYCLES, ring, rule_text, sigma_fires, successor
from benchmarks.trials import Growth, Trial

ADDED_AT_ONCE = 20
TRIANGLES = """
TYPE node = 0..999999  PREDICATE Edge(from:node to:node) closed  PREDICATE Count() signal
CONDITIONAL Triangles Conditions: Edge(from:a to:b) Edge(from:b to:c) Edge(from:c to:a) Actions: Count()
"""
TESTED = """
TYPE k = 0..{last}  PREDICATE Seen(v:k)  PREDICATE Known(v:k) closed  PREDICATE Fired(v:k)
PREDICATE Dial(v:k) signal  PREDICATE Level() signal  PREDICATE Coin(v:boolean%)
EVIDENCE Known(v:0..6) Known(v:8..{last})
"""
# The conditions of rule i, and percepts that only rule 7 matches.
SHAPES = {
    "threshold": ("Seen(v:{i})=p Where: p > .5", "Seen(v:7)"),
    "signal": ("Dial(v:{i})=x Where: x > .5", "Dial(v:7) = 1"),
    "interval": ("Level()=x Where: x >= {i}, x < {i} + 1", "Level() = 7.5"),
    "negation": ("-Known(v:{i})", None),
    "recursion": ("Fired(v:{i}) Seen(v:{i})", "Fired(v:7) Seen(v:7)"),
    "factor": ("Seen(v:{i}) Condacts: Coin(v:c) Function(c): [3 7]", "Seen(v:7)"),
}


def testing(conditions: str, percepts: str | None, rules: int) -> Trial:
    texts = (f"CONDITIONAL R{i} Conditions: {conditions.format(i=i)} Actions: Fired(v:{i})" for i in range(rules))
    agent = sigma.Agent(sigma.parse("\n".join([TESTED.format(last=rules - 1), *texts])), seed=0)
    return Trial(
        lambda: agent.run(cycles=CYCLES, perceive=percepts), CYCLES, lambda _: agent["Fired"].items() == [(7, 1)]
    )


def firing(rules: int) -> Trial:
    trial, end = sigma_fires(rules), successor(0, rules) * CYCLES % rules
    return replace(trial, answer=lambda result: trial.answer(result) == end)


def adding(rules: int) -> Trial:
    agent, states = ring(rules, room=1000), itertools.count(rules)

    def add() -> bool:
        for state in itertools.islice(states, ADDED_AT_ONCE):
            agent.add(rule_text(state, 0))
        agent.perceive(f"-At() At(state:{state})")
        agent.step()
        return agent["At"].best() == 0

    return Trial(add, ADDED_AT_ONCE)


def unchanged_join(edges: int) -> Trial:
    agent = sigma.Agent(sigma.parse(TRIANGLES), seed=0)
    agent.perceive(Edge=[(node, node - node % 3 + (node + 1) % 3) for node in range(edges)])
    agent.run(cycles=2)
    return Trial(lambda: agent.run(cycles=CYCLES), CYCLES, lambda _: float(agent["Count"]) == edges)


GROWTHS = [
    Growth("one-rule-fires", "rules", firing, (50, 5000), 2),
    *(Growth(f"one-{name}-fires", "rules", partial(testing, *shape), (50, 5000), 2) for name, shape in SHAPES.items()),
    Growth("add-a-rule", "rules", adding, (50, 5000), 2),
    Growth("unchanged-join", "edges", unchanged_join, (300, 30_000), 2),
]
