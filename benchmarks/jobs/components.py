"""The connected components of 100,000 nodes, each named for its least member."""

from benchmarks.jobs import read_rows, write_rows

GRAPH = """
TYPE node = 1..100000  PREDICATE Edge(a:node b:node) closed  PREDICATE Link(a:node b:node)
CONDITIONAL Both  Conditions: Edge(a:x b:y)  Actions: Link(a:x b:y) Link(a:y b:x)
"""
BY_DEGREES = """
PREDICATE Name(of:node)
CONDITIONAL Own   Conditions: Link(a:x)                Actions: Name(of:x) = 1/x
CONDITIONAL Pass  Conditions: Name(of:x) Link(a:x b:y)  Actions: Name(of:y)
"""
BY_CYCLES = """
PREDICATE Name(of:node) closed signal
CONDITIONAL Pass
  Conditions: Link(a:x b:y) Name(of:x) = m  Name(of:y) = n  Actions: Name(of:y) = max(max(m, n), 1/y)  Summary: max
"""


def write_data(chance):
    write_rows("edges.csv", "a b", [chance.sample(range(1, 100_001), 2) for _ in range(80_000)])


def _names(text, cycles):
    import sigma

    agent = sigma.Agent(sigma.parse(GRAPH + text))
    agent.run(cycles=cycles, perceive={"Edge": read_rows("edges.csv", int, int)})
    return [len({name for _, name in agent["Name"].items()})]


def by_degrees():
    return _names(BY_DEGREES, 1)


def by_cycles():
    return _names(BY_CYCLES, 80)


def with_networkx():
    import networkx

    return [networkx.number_connected_components(networkx.Graph(read_rows("edges.csv", int, int)))]
