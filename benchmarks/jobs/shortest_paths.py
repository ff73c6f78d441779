"""The distances from one town to 30,000 others."""

from benchmarks.jobs import read_rows, write_rows

ROADS = "TYPE town = 0..29999  TYPE km = 1..20  PREDICATE Road(from:town to:town km:km) closed"
TOLERANCE = 1e-3
BY_RELAXING = f"""
{ROADS}
PREDICATE Distance(to:town) closed signal  PREDICATE Known(town:town) closed
EVIDENCE Known(town:0)
CONDITIONAL Relax
  Conditions: Known(town:a) Distance(to:a) = d  Road(from:a to:b km:k)  Where: b != 0
  Actions: Distance(to:b) = d + k  Summary: min
CONDITIONAL Spread  Conditions: Known(town:a) Road(from:a to:b)  Actions: Known(town:b)
"""
BY_DEGREES = f"""
{ROADS}
PREDICATE Near(town:town)
CONDITIONAL Home  Actions: Near(town:0)
CONDITIONAL Go    Conditions: Near(town:a) Road(from:a to:b km:k)  Actions: Near(town:b) = exp(-k/100)
"""


def write_data(chance):
    roads = {(town, chance.randrange(30_000)): chance.randint(1, 20) for town in range(30_000) for _ in range(4)}
    write_rows("roads.csv", "from to km", [(*ends, km) for ends, km in roads.items()])


def by_relaxing():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_RELAXING))
    agent.run(cycles=30, perceive={"Road": read_rows("roads.csv", int, int, int)})
    return [agent["Distance"].to_numpy().sum()]


def by_degrees():
    import numpy as np

    import sigma

    agent = sigma.Agent(sigma.parse(BY_DEGREES))
    agent.step(Road=read_rows("roads.csv", int, int, int))
    return [-100 * np.log([degree for _, degree in agent["Near"].items()]).sum()]


def with_networkx():
    import networkx

    graph = networkx.DiGraph()
    graph.add_weighted_edges_from(read_rows("roads.csv", int, int, int))
    return [sum(networkx.single_source_dijkstra_path_length(graph, 0).values())]
