"""The share of 50,000 people that an infection reaches in 150 days, along 200,000 contacts."""

from benchmarks.jobs import read_rows, write_rows

TOLERANCE = 0.02
PEOPLE = "TYPE person = 0..49999  PREDICATE Meets(a:person b:person) closed"
BY_FACTS = """
PREDICATE Ill(who:person) closed  PREDICATE Had(who:person) closed  EVIDENCE Ill(who:0..99) Had(who:0..99)
CONDITIONAL Catch
  Conditions: Ill(who:a) Meets(a:a b:b) -Had(who:b)  Where: uniform() < .1  Actions: Ill(who:b) Had(who:b)
CONDITIONAL Mend  Conditions: Ill(who:a)  Where: uniform() < .1  Actions: -Ill(who:a)
"""
BY_STATES = """
TYPE health = {well, ill, immune}  PREDICATE Health(who:person is:health!) closed
EVIDENCE Health(who:0..99 is:ill) Health(who:100..49999 is:well)
CONDITIONAL Catch
  Conditions: Health(who:a is:ill) Meets(a:a b:b) Health(who:b is:well)  Where: uniform() < .1
  Actions: Health(who:b is:ill)
CONDITIONAL Mend  Conditions: Health(who:a is:ill)  Where: uniform() < .1  Actions: Health(who:a is:immune)
"""


def write_data(chance):
    pairs = {(chance.randrange(50_000), chance.randrange(50_000)) for _ in range(200_000)}
    write_rows("contacts.csv", "a b", sorted(pairs))


def _run(text):
    import sigma

    agent = sigma.Agent(sigma.parse(PEOPLE + text), seed=0)
    agent.run(cycles=150, perceive={"Meets": read_rows("contacts.csv", int, int)})
    return agent


def by_facts():
    return [_run(BY_FACTS)["Had"].to_numpy().mean()]


def by_states():
    return [1 - _run(BY_STATES)["Health"].to_numpy()[:, 0].mean()]


def with_numpy():
    import numpy as np

    (a, b), chance = np.array(read_rows("contacts.csv", int, int)).T, np.random.default_rng(0)
    ill, had = np.arange(50_000) < 100, np.arange(50_000) < 100
    for _ in range(150):
        caught = b[ill[a] & ~had[b] & (chance.random(len(a)) < 0.1)]
        ill &= chance.random(50_000) >= 0.1
        ill[caught] = had[caught] = True
    return [had.mean()]
