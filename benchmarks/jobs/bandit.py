"""200,000 pulls of ten arms, chosen by their upper confidence bounds."""

import math
import random

CHANCES = [0.1 + 0.07 * arm for arm in range(10)]
PULLS, TOLERANCE = 200_000, 0.01
CHOOSING = """
TYPE operator = 0..9
PREDICATE Pulls(arm:operator) closed signal  PREDICATE Won(arm:operator) closed signal  PREDICATE Reward() signal
EVIDENCE Pulls(arm:*) = 1  Won(arm:*) = 1
CONDITIONAL Choose
  Conditions: Pulls(arm:a) = n  Won(arm:a) = w  Cycle() = t  Actions: Selected(operator:a) = w/n + sqrt(2*log(t)/n)
CONDITIONAL Count
  Conditions: Selected(operator:a) Pulls(arm:a) = n  Won(arm:a) = w  Reward() = r
  Actions: Pulls(arm:a) = n + 1  Won(arm:a) = w + r
"""


def by_steps():
    import sigma

    agent, total, reward = sigma.Agent(sigma.parse(CHOOSING), seed=0), 0, 0
    for _ in range(PULLS):
        total += (reward := float(random.random() < CHANCES[agent.decide(Reward=reward)]))
    return [total / PULLS]


def by_inner_world():
    import sigma

    world = "CONDITIONAL Pay  Conditions: Selected(operator:a)  Where: uniform() < .1 + .07*a  Actions: Reward() = 1"
    agent = sigma.Agent(sigma.parse(CHOOSING + world), seed=0)
    agent.run(cycles=2 * PULLS)
    return [agent["Won"].to_numpy().sum() / agent["Pulls"].to_numpy().sum()]


def with_python():
    pulls, won = [1] * 10, [1] * 10
    for time in range(1, PULLS + 1):
        bound = 2 * math.log(time)
        arm = max(range(10), key=lambda arm: won[arm] / pulls[arm] + math.sqrt(bound / pulls[arm]))
        pulls[arm], won[arm] = pulls[arm] + 1, won[arm] + (random.random() < CHANCES[arm])
    return [sum(won) / sum(pulls)]
