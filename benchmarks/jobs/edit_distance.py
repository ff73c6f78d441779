"""The edit distance between two texts of 700 letters."""

from benchmarks.jobs import read_rows, write_rows

TEXTS = """
TYPE place = 0..700  TYPE letter = {a, c, g, t}
PREDICATE A(at:place is:letter) closed  PREDICATE B(at:place is:letter) closed
"""
BY_DEGREES = """
PREDICATE Fit(i:place j:place)
CONDITIONAL Begin  Actions: Fit(i:0 j:0)
CONDITIONAL Edit   Conditions: Fit(i:i j:j)  Actions: Fit(i:i+1 j:j) = .9  Fit(i:i j:j+1) = .9  Fit(i:i+1 j:j+1) = .9
CONDITIONAL Keep   Conditions: Fit(i:i j:j) A(at:i+1 is:l) B(at:j+1 is:l)  Actions: Fit(i:i+1 j:j+1)
"""
BY_DIAGONALS = """
PREDICATE Cost(i:place j:place) closed signal  PREDICATE Due(i:place j:place)
CONDITIONAL Edges  Conditions: Cycle() = n  Where: k = n  Actions: Cost(i:k j:0) = k  Cost(i:0 j:k) = k
CONDITIONAL Due    Conditions: Cycle() = n  Where: j = n - i, i > 0, j > 0  Actions: Due(i:i j:j)
CONDITIONAL Fill
  Conditions: Due(i:i j:j) A(at:i is:p) B(at:j is:q) Cost(i:i-1 j:j) = x  Cost(i:i j:j-1) = y  Cost(i:i-1 j:j-1) = z
  Actions: Cost(i:i j:j) = min(1 + min(x, y), z + abs(sign(p - q)))
"""


def write_data(chance):
    write_rows("texts.csv", "text", [["".join(chance.choices("acgt", k=700))] for _ in "ab"])


def _agent(text):
    import sigma

    agent, ((a,), (b,)) = sigma.Agent(sigma.parse(TEXTS + text)), read_rows("texts.csv")
    agent.perceive(A=list(enumerate(a, 1)), B=list(enumerate(b, 1)))
    return agent


def by_degrees():
    import math

    agent = _agent(BY_DEGREES)
    return [math.log(agent.query()["Fit"][700, 700], 0.9)]


def by_diagonals():
    agent = _agent(BY_DIAGONALS)
    agent.run(cycles=1400)
    return [agent["Cost"][700, 700]]


def with_python():
    (a,), (b,) = read_rows("texts.csv")
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(row[j] + 1, above[j + 1] + 1, above[j] + (x != y)))
    return [row[-1]]
