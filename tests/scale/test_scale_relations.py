"""Rules over large types agree with NetworkX, and never build the product of their types."""

import math
import random

import networkx as nx
import pytest

import sigma
from sigma.runtime.checkpoint.snapshot import tuples_of

CLOSURE = """
TYPE node = 0..999999
PREDICATE Edge(from:node to:node) closed
PREDICATE Path(from:node to:node)
CONDITIONAL Start Conditions: Edge(from:a to:b) Actions: Path(from:a to:b)
CONDITIONAL Extend Conditions: Path(from:a to:b) {step}(from:b to:c) Actions: Path(from:a to:c)
"""
WALKS = """
TYPE node = 0..999999
PREDICATE Edge(from:node to:node) closed
PREDICATE Far(from:node to:node)
PREDICATE Sink(it:node)
CONDITIONAL Walk
  Conditions: Edge(from:a to:b) Edge(from:b to:c) Edge(from:c to:d) Edge(from:d to:e)
              Edge(from:e to:f) Edge(from:f to:g) Edge(from:g to:h)
  Actions: Far(from:a to:h)
CONDITIONAL Dead-End Conditions: Edge(to:b) -Edge(from:b) Actions: Sink(it:b)
"""

either_recursion = pytest.mark.parametrize("step", ["Edge", "Path"])


def closer(step="Edge"):
    return sigma.Agent(sigma.parse(CLOSURE.format(step=step)), seed=0)


def random_edges(nodes, count, seed=0):
    """Among nodes scattered over the whole type."""
    chance = random.Random(seed)
    names = chance.sample(range(10**6), nodes)
    return [(names[pair // nodes], names[pair % nodes]) for pair in chance.sample(range(nodes**2), count)]


def closure(edges):
    return set(nx.transitive_closure(nx.DiGraph(list(edges))).edges)


def held(value):
    return set(dict(value.items()))


def test_closure_of_a_large_random_graph():
    edges = random_edges(2000, 2400)
    graph = nx.DiGraph(edges)
    paths = {(start, end) for start in graph for end in nx.descendants(graph, start)}
    looping = {node for part in nx.strongly_connected_components(graph) if len(part) > 1 for node in part}
    paths |= {(node, node) for node in looping | set(nx.nodes_with_selfloops(graph))}
    assert held(closer().query(Edge=edges)["Path"]) == paths


@either_recursion
def test_closure_of_a_chain(step):
    paths = closer(step).query(Edge=[(node, node + 1) for node in range(199)])["Path"]
    assert held(paths) == {(start, end) for end in range(200) for start in range(end)}


@either_recursion
def test_closure_follows_edges_as_they_come_and_go(step):
    agent, chance, edges, pool = closer(step), random.Random(1), set(), random_edges(40, 90)
    for _ in range(40):
        changes = {edge: int(edge not in edges) for edge in chance.sample(pool, chance.choice([0, 1, 1, 10]))}
        edges ^= set(changes)
        agent.step(Edge=changes)
        assert held(agent["Edge"]) == edges
        assert held(agent["Path"]) == closure(edges)


@either_recursion
def test_queries_leave_no_paths_behind(step):
    agent, chance, pool = closer(step), random.Random(2), random_edges(60, 160)
    stored = set(pool[:50])
    agent.step(Edge=list(stored))
    for turn in range(20):
        changes = {edge: int(edge not in stored) for edge in chance.sample(pool, chance.choice([1, 5, 100]))}
        assert held(agent.query(Edge=changes)["Path"]) == closure(stored ^ set(changes))
        assert held(agent["Path"]) == closure(stored)
        if turn % 3 == 0:
            stored ^= set(changes)
            agent.step(Edge=changes)
        assert held(agent.query()["Path"]) == closure(stored)


@either_recursion
def test_removing_an_edge_touches_only_the_paths_through_it(step):
    agent, edges = closer(step), {(node, node + 1) for node in range(1000) if node % 10} | {(4, 6)}
    agent.step(Edge=list(edges))
    agent.step(Edge={(4, 5): 0})
    assert held(agent["Path"]) == closure(edges - {(4, 5)})
    entries = tuples_of(agent._core.machine, agent._core.program.stores["Path"].content)
    deleted = set(map(tuple, entries.coordinates[entries.values == 0].tolist()))
    assert deleted == {(start, end) for start in range(1, 5) for end in range(5, 11)}


def test_a_path_has_the_degree_of_its_best_route():
    chance = random.Random(3)
    degrees = {edge: chance.uniform(0.5, 1) for edge in random_edges(30, 70)}
    graph = nx.DiGraph([(start, end, {"weight": -math.log(degree)}) for (start, end), degree in degrees.items()])
    paths = closer().query(Edge=degrees)["Path"]
    for start, costs in nx.all_pairs_dijkstra_path_length(graph):
        for end in costs.keys() - {start}:
            assert paths[start, end] == pytest.approx(math.exp(-costs[end]))


def test_six_joins_and_a_negation_over_a_million_values():
    edges = random_edges(1000, 1200)
    graph, beliefs = nx.DiGraph(edges), sigma.Agent(sigma.parse(WALKS)).query(Edge=edges)
    walks = set(edges)
    for _ in range(6):
        walks = {(start, end) for start, middle in walks for end in graph[middle]}
    assert walks and held(beliefs["Far"]) == walks
    assert held(beliefs["Sink"]) == {node for node in graph if not graph[node]}


def test_indexes_survive_the_undoing_of_a_cycle_that_tidied_them():
    model = """
        TYPE node = 0..29
        PREDICATE Edge(from:node to:node) closed
        PREDICATE Asked(it:node)  PREDICATE Cut(it:node)  PREDICATE Before(it:node)
        CONDITIONAL Back Conditions: Asked(it:b) Edge(from:a to:b) Actions: Before(it:a)
        CONDITIONAL Cutting Conditions: Cut(it:a) Actions: -Edge(from:a to:*)
    """
    agent, chance, edges = sigma.Agent(sigma.parse(model), seed=0), random.Random(4), set()
    for _ in range(30):
        added = {(chance.randrange(30), chance.randrange(30)) for _ in range(40)}
        asked, cut = (chance.sample(range(30), chance.choice([0, 5, 28])) for _ in range(2))
        agent.step(Edge=list(added), Asked=dict.fromkeys(asked, 1), Cut=dict.fromkeys(cut, 1))
        before, edges = edges | added, {(start, end) for start, end in edges | added if start not in cut}
        assert held(agent.query(Asked=7)["Before"]) == {start for start, end in edges if end == 7}
        assert held(agent["Before"]) == {start for start, end in before if end in asked}


def test_degrees_on_a_grid_are_not_raised_again_and_again():
    model = sigma.parse("""
        TYPE place = 0..149  PREDICATE Free(i:place j:place)  PREDICATE Fit(i:place j:place)
        CONDITIONAL Begin  Actions: Fit(i:0 j:0)
        CONDITIONAL Edit   Conditions: Fit(i:i j:j)  Actions: Fit(i:i+1 j:j) = .9  Fit(i:i j:j+1) = .9
        CONDITIONAL Keep   Conditions: Fit(i:i j:j) Free(i:i j:j)  Actions: Fit(i:i+1 j:j+1)""")
    chance, graph = random.Random(0), nx.grid_2d_graph(150, 150, create_using=nx.DiGraph)
    graph.remove_edges_from([(a, b) for a, b in graph.edges if a > b])
    free = [(i, j) for i in range(149) for j in range(149) if chance.random() < 0.25]
    graph.add_edges_from((((i, j), (i + 1, j + 1)) for i, j in free), weight=0)
    agent = sigma.Agent(model)
    agent.step(Free=free)
    edits = nx.single_source_dijkstra_path_length(graph, (0, 0))
    assert dict(agent["Fit"].items()) == pytest.approx({cell: 0.9**count for cell, count in edits.items()}, 1e-9, 0)
    machine = agent._core.machine
    assert machine.memory[machine.program.stores["Fit"].content.address] < 4 * len(edits)  # its count of entries
