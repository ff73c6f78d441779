"""Rules over types of a million values, and words in large vocabularies.

An empty query comes before each timed one, since facts that a change does not reach are kept.
"""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from benchmarks.trials import Growth, Trial, agent_of

CONSTANT = 3  # the growth allowed where a cost should not depend on size, since larger tables miss the cache
WORDS_AT_ONCE = 5000


def closure(edges: int) -> Trial:
    """Separate chains of ten edges, so that the paths grow as the edges do."""
    agent = agent_of("closure")
    graph = [(node, node + 1) for start in range(0, edges * 2, 20) for node in range(start, start + 10)]
    return Trial(
        lambda: agent.query(Edge=graph)["Path"],
        answer=lambda paths: len(dict(paths.items())) == edges * 5.5,
        prepare=agent.query,
    )


def changing_one_fact(facts: int) -> Trial:
    """A step that stores or removes one fact, and works out what follows."""
    agent, degrees = agent_of("marks"), itertools.cycle((1, 0))
    agent.step(Link=[(node, node + 1) for node in range(facts)], Marked=range(1, facts))
    return Trial(
        lambda: [agent.step(Marked={0: next(degrees)}) for _ in range(11)], 11, lambda _: agent["Reached"][1] == 1
    )


def six_joins(edges: int) -> Trial:
    """Each node has one successor, so as many walks come out as edges go in."""
    nodes = np.random.default_rng(0).choice(1_000_000, edges, replace=False).tolist()
    agent, ring = agent_of("six_joins"), list(zip(nodes, nodes[1:] + nodes[:1], strict=True))
    return Trial(
        lambda: agent.query(Edge=ring)["Far"], answer=lambda far: len(dict(far.items())) == edges, prepare=agent.query
    )


def words(role: str, learning: bool, size: int) -> Trial:
    """Learning a word with its tag, or predicting the tag. The time is per word."""
    agent, drawn = agent_of(f"word_as_{role}", words=size), np.random.default_rng(0).integers(size, size=WORDS_AT_ONCE)
    examples = list(zip(drawn.tolist(), (drawn % 45).tolist(), strict=True))

    def learn() -> bool:
        for word, tag in examples:
            agent.step(Word=word, Tag=tag)
        return agent.query(Word=word)["Tag"].best() == tag

    def read() -> bool:
        return all(agent.query(Word=word)["Tag"].best() == tag for word, tag in examples)

    learn()
    return Trial(learn if learning else read, WORDS_AT_ONCE)


GROWTHS = [
    Growth("closure", "edges", closure, (10_000, 100_000)),
    Growth("one-fact", "facts", changing_one_fact, (10_000, 100_000), CONSTANT),
    Growth("six-joins", "edges", six_joins, (10_000, 100_000)),
    *(
        Growth(f"word-{verb}-{role}", "words", partial(words, role, verb == "learn"), (100, 100_000), CONSTANT)
        for role in ("parent", "child")
        for verb in ("learn", "read")
    ),
]
