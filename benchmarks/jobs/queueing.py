"""The mean length of a queue with room for 2,000, after 20,000 steps of its Markov chain."""

QUEUE = "TYPE length = 0..2000  PREDICATE Queue(n:length%) closed  EVIDENCE Queue(n:0)"
BY_ACTIONS = (
    "CONDITIONAL Step  Conditions: Queue(n:n)  Actions: Queue(n:n+1) = .3  Queue(n:n-1) = .29  Queue(n:n) = .41"
)
BY_CHANGES = """
TYPE change = -1..1  PREDICATE Change(by:change%)
CONDITIONAL Odds  Condacts: Change(by:d)  Function(d): [.29 .41 .3]
CONDITIONAL Step  Conditions: Queue(n:n) Change(by:d)  Actions: Queue(n:n+d)
"""


def _mean(text):
    import sigma

    agent = sigma.Agent(sigma.parse(f"{QUEUE}\n{text}"))
    agent.run(cycles=20_000)
    return [agent["Queue"].mean()]


def by_actions():
    return _mean(BY_ACTIONS)


def by_changes():
    return _mean(BY_CHANGES)


def with_numpy():
    import numpy as np

    belief = np.eye(1, 2001)[0]
    for _ in range(20_000):
        wide = np.convolve(belief, [0.29, 0.41, 0.3])
        belief = wide[1:-1]
        belief[[0, -1]] += wide[[0, -1]]
    return [belief @ np.arange(2001)]
