"""What surrounds a run, through the API: files, beliefs, histories, traces, checkpoints, agents and threads."""

from __future__ import annotations

import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import sigma
from benchmarks.scaling import samples
from benchmarks.trials import Growth, Trial, agent_of, model_path

MOST_AGENT_BYTES, MOST_AGENT_SECONDS = 100_000, 100e-6
THREADED_CYCLES, WIDE_ROWS = 1_000_000, 2000


def reading_rows(rows: int) -> Trial:
    agent, path = agent_of("semantic_memory"), samples.animals(rows)
    return Trial(lambda: agent.run(path), answer=lambda history: history.cycles == rows)


def reading_columns(count: int) -> Trial:
    """A wide table, half of labels and half of numbers."""
    text = f"TYPE k = 1..{count // 2} PREDICATE Flag(k:k value:boolean%) PREDICATE Level(k:k) signal"
    agent, random = sigma.Agent(sigma.parse(text)), np.random.default_rng(0)
    data = {f"Level.{k + 1}": random.random(WIDE_ROWS) for k in range(count // 2)}
    data |= {f"Flag.{k + 1}": random.random(WIDE_ROWS) < 0.5 for k in range(count // 2)}
    return Trial(lambda: agent.run(data), answer=lambda _: agent["Level"][1] == data["Level.1"][-1])


def reading_beliefs(size: int) -> Trial:
    """Every predicate after a step, each as an array."""
    agent, names = sigma.Agent(sigma.parse(samples.chain(size))), [f"X{index}" for index in range(size)]
    return Trial(
        lambda: [agent[name].to_numpy() for name in names],
        answer=lambda beliefs: np.allclose(beliefs[1], [0.1, 0.9]),
        prepare=lambda: agent.step(X0=True),
    )


def reading_items(days: int) -> Trial:
    weather = agent_of("hmm_smoothing", days=days).query(Umbrella=[True] * days)["Weather"]
    return Trial(lambda: list(weather.items()), answer=lambda items: len(items) == 2 * days)


def recording(rows: int) -> Trial:
    agent, data = agent_of("frequencies"), {"Concept": np.arange(rows) % 4}
    return Trial(
        lambda: agent.run(data, record=["Concept"])["Concept"].to_numpy(),
        answer=lambda predictions: predictions.shape == (rows, 4),
    )


def tracing(cycles: int) -> Trial:
    from sigma.explain import messages

    agent = agent_of("slam", moves=2**40)

    def trace() -> list[int]:
        counts: list[int] = []
        agent.run(cycles=cycles, watch=lambda watched: counts.append(len(messages(watched))))
        return counts

    return Trial(trace, answer=lambda counts: len(counts) == cycles and min(counts) > 0)


def saving(words: int) -> Trial:
    """Saving a checkpoint and loading it again."""
    agent, path = agent_of("word_as_parent", words=words), samples.scratch("words.agent")
    agent.run({"Word": np.arange(words), "Tag": np.arange(words) % 45})

    def round_trip() -> sigma.Agent:
        agent.save(path)
        return sigma.Agent.load(path)

    return Trial(round_trip, answer=lambda loaded: loaded.query(Word=7)["Tag"].best() == 7)


def making_agents(name: str, count: int) -> Trial:
    """The time is per agent."""
    model = sigma.load(model_path(name))

    def make() -> list[sigma.Agent]:
        return [sigma.Agent(model, seed=seed) for seed in range(count)]

    sigma.Agent(model).step()
    tracemalloc.start()
    make()
    size = tracemalloc.get_traced_memory()[1] / count
    tracemalloc.stop()
    return Trial(
        make,
        count,
        lambda made: [agent.seed for agent in made] == list(range(count)),
        note=f"{size / 1000:.0f} kB each, of {MOST_AGENT_BYTES / 1000:.0f} allowed",
        over_bound=size > MOST_AGENT_BYTES,
    )


def threading(threads: int) -> Trial:
    """Wall time for each thread to run its own agent. It would double if the kernels held the GIL."""
    agents, pool = [agent_of("tracking", examples=2**40) for _ in range(threads)], ThreadPoolExecutor(threads)
    return Trial(
        lambda: list(pool.map(lambda agent: agent.run(cycles=THREADED_CYCLES).cycles, agents)),
        answer=lambda cycles: cycles == [THREADED_CYCLES] * threads,
        clock=time.perf_counter,
        note="wall time, so it needs two idle cores",
    )


GROWTHS = [
    Growth("file", "rows", reading_rows, (100_000, 1_000_000), most_memory_growth=1.5),
    Growth("columns", "columns", reading_columns, (500, 5000)),
    Growth("beliefs", "predicates", reading_beliefs, (100, 1000)),
    Growth("items", "rows", reading_items, (1000, 10_000)),
    Growth("record", "cycles", recording, (100_000, 1_000_000)),
    Growth("trace", "cycles", tracing, (20, 200)),
    Growth("save", "words", saving, (10_000, 100_000)),
    *(
        Growth(f"one-agent-{name}", "agents", partial(making_agents, name), (200, 2000), 3, MOST_AGENT_SECONDS)
        for name in ("xor", "semantic_memory")
    ),
    Growth("threads", "threads", threading, (1, 2), most_growth=1.4),
]
