"""The mean square of the places of 20,000 random walkers after 1,000 steps, over the number of steps."""

TOLERANCE = 0.06
BY_SIGNALS = """
PREDICATE At(who:walker) closed signal
CONDITIONAL Step  Conditions: At(who:w) = x  Actions: At(who:w) = x + sign(uniform() - .5)
"""
BY_CHOICES = """
TYPE place = -200..200  PREDICATE At(who:walker x:place!) closed select=sample  EVIDENCE At(who:* x:0)
CONDITIONAL Step  Conditions: At(who:w x:x)  Actions: At(who:w x:x-1) At(who:w x:x+1)
"""


def _places(text):
    import sigma

    agent = sigma.Agent(sigma.parse("TYPE walker = 1..20000" + text), seed=0)
    agent.run(cycles=1000)
    return agent["At"]


def by_signals():
    return [(_places(BY_SIGNALS).to_numpy() ** 2).mean() / 1000]


def by_choices():
    return [(_places(BY_CHOICES).mean() ** 2).mean() / 1000]


def with_numpy():
    import numpy as np

    chance, places = np.random.default_rng(0), np.zeros(20_000)
    for _ in range(1000):
        places += chance.choice([-1, 1], len(places))
    return [(places**2).mean() / 1000]
