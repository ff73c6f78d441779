"""What a cycle, or one more conditional, costs as a model and its memory grow."""

from __future__ import annotations

import itertools
from dataclasses import replace

import sigma
from benchmarks.contests.rules import CYCLES, ring, rule_text, sigma_fires, successor
from benchmarks.trials import Growth, Trial

ADDED_AT_ONCE = 20
TRIANGLES = """
TYPE node = 0..999999  PREDICATE Edge(from:node to:node) closed  PREDICATE Count() signal
CONDITIONAL Triangles Conditions: Edge(from:a to:b) Edge(from:b to:c) Edge(from:c to:a) Actions: Count()
"""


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
    Growth("add-a-rule", "rules", adding, (50, 5000), 2),
    Growth("unchanged-join", "edges", unchanged_join, (300, 30_000), 2),
]
