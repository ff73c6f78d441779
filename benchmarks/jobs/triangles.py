"""The triangles among 150,000 friendships."""

from benchmarks.jobs import read_rows, write_rows

BY_COUNTING = """
PREDICATE Count() signal
CONDITIONAL Close  Conditions: Knows(a:x b:y) Knows(a:y b:z) Knows(a:x b:z)  Actions: Count() = 1
"""
BY_SYMMETRY = """
PREDICATE Friend(a:person b:person)  PREDICATE Trio(a:person b:person c:person)
CONDITIONAL Mutual  Conditions: Knows(a:x b:y)  Actions: Friend(a:x b:y) Friend(a:y b:x)
CONDITIONAL Close
  Conditions: Friend(a:x b:y) Friend(a:y b:z) Friend(a:z b:x)  Where: x < y, y < z
  Actions: Trio(a:x b:y c:z)
"""


def write_data(chance):
    pairs = {tuple(sorted(int(10_000 * chance.random() ** 1.5) for _ in "ab")) for _ in range(150_000)}
    write_rows("friends.csv", "a b", [(a, b) for a, b in sorted(pairs) if a != b])


def _step(text):
    import sigma

    agent = sigma.Agent(sigma.parse("TYPE person = 0..9999  PREDICATE Knows(a:person b:person)" + text))
    agent.step(Knows=read_rows("friends.csv", int, int))
    return agent


def by_counting():
    return [float(_step(BY_COUNTING)["Count"])]


def by_symmetry():
    return [len(_step(BY_SYMMETRY)["Trio"].items())]


def with_networkx():
    import networkx

    return [sum(networkx.triangles(networkx.Graph(read_rows("friends.csv", int, int))).values()) / 3]
