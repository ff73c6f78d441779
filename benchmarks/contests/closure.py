"""Transitive closure, against CLIPS. Clearing the last graph away is off the clock for both."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial

from benchmarks.trials import Contest, Trial, agent_of

Edges = list[tuple[int, int]]


def chain(nodes: int = 200) -> Edges:
    return [(node, node + 1) for node in range(nodes - 1)]


def random_graph(nodes: int = 2000, edges: int = 2400) -> Edges:
    return [divmod(pair, nodes) for pair in random.Random(0).sample(range(nodes**2), edges)]


def sigma_closes(graph: Callable[[], Edges]) -> Trial:
    """A query without edges clears the paths, which would otherwise be kept."""
    agent, edges = agent_of("closure"), graph()
    return Trial(
        lambda: agent.query(Edge=edges)["Path"], answer=lambda paths: sorted(dict(paths.items())), prepare=agent.query
    )


def clips_closes(graph: Callable[[], Edges]) -> Trial:
    import clips

    engine = clips.Environment()
    engine.build("(deftemplate edge (slot from) (slot to))")
    engine.build("(deftemplate path (slot from) (slot to))")
    engine.build("(defrule start (edge (from ?a) (to ?b)) => (assert (path (from ?a) (to ?b))))")
    engine.build(
        "(defrule extend (path (from ?a) (to ?b)) (edge (from ?b) (to ?c)) => (assert (path (from ?a) (to ?c))))"
    )
    facts = " ".join(f"(edge (from {start}) (to {end}))" for start, end in graph())
    engine.build(f"(deffunction solve () (assert {facts}) (run))")

    def paths(_: object) -> Edges:
        return sorted((fact["from"], fact["to"]) for fact in engine.find_template("path").facts())

    return Trial(engine.find_function("solve"), answer=paths, prepare=engine.reset)


CONTESTS = [
    Contest(f"closure-{name}", "graph", partial(sigma_closes, graph), {"CLIPS": partial(clips_closes, graph)}, 4)
    for name, graph in (("chain", chain), ("random", random_graph))
]
