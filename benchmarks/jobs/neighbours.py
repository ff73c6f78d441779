"""The distance from each of 3,000 points to the nearest of 5,000 others, in 16 dimensions."""

from benchmarks.jobs import write_rows

SPACE = """
TYPE example = 1..5000  TYPE axis = 1..16
PREDICATE Example(n:example k:axis) closed signal
"""
BY_ROWS = """
PREDICATE Point(k:axis) signal  PREDICATE Gap(n:example) signal  PREDICATE Least() signal
CONDITIONAL Square  Conditions: Example(n:n k:k) = e  Point(k:k) = p  Actions: Gap(n:n) = (e - p)^2
CONDITIONAL Least   Conditions: Gap(n:n) = g  Actions: Least() = sqrt(g)  Summary: min
"""
BY_ONE_CYCLE = """
TYPE point = 1..3000
PREDICATE Point(i:point k:axis) signal  PREDICATE Gap(i:point n:example) signal  PREDICATE Least(i:point) signal
CONDITIONAL Square  Conditions: Example(n:n k:k) = e  Point(i:i k:k) = p  Actions: Gap(i:i n:n) = (e - p)^2
CONDITIONAL Least   Conditions: Gap(i:i n:n) = g  Actions: Least(i:i) = sqrt(g)  Summary: min
"""


def write_data(chance):
    for name, count in ("examples.csv", 5000), ("points.csv", 3000):
        write_rows(name, "x " * 16, [[round(chance.random(), 3) for _ in range(16)] for _ in range(count)])


def _arrays():
    import numpy as np

    return (np.loadtxt(name, delimiter=",", skiprows=1) for name in ("examples.csv", "points.csv"))


def by_rows():
    import sigma

    agent, (examples, points) = sigma.Agent(sigma.parse(SPACE + BY_ROWS)), _arrays()
    history = agent.run({"Point": points}, perceive={"Example": examples}, record="Least")
    return [history["Least"].to_numpy().sum()]


def by_one_cycle():
    import sigma

    agent, (examples, points) = sigma.Agent(sigma.parse(SPACE + BY_ONE_CYCLE)), _arrays()
    agent.step(Example=examples, Point=points)
    return [agent["Least"].to_numpy().sum()]


def with_sklearn():
    from sklearn.neighbors import NearestNeighbors

    examples, points = _arrays()
    return [NearestNeighbors(n_neighbors=1).fit(examples).kneighbors(points)[0].sum()]
