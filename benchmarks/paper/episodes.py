"""Episodic memory: recall from unique cues, and the cost of storing."""

from __future__ import annotations

import time
from collections.abc import Iterator

import numpy as np

import sigma
from benchmarks.paper.results import Result

MODEL = """
TYPE key = 0..999999
TYPE digit = 0..9
PREDICATE Key(value:key!) closed episodic
PREDICATE Digit(value:digit!) closed episodic
"""
TIMED_STEPS, TIMINGS = 200, 15


def _remembering(count: int) -> tuple[sigma.Agent, list[int], list[int]]:
    chance = np.random.default_rng(0)
    keys, digits = chance.choice(10**6, count, replace=False).tolist(), chance.integers(10, size=count).tolist()
    agent = sigma.Agent(sigma.parse(MODEL), 0)
    agent.run({"Key": keys, "Digit": digits})
    return agent, keys, digits


def share_recalled(count: int) -> float:
    agent, keys, digits = _remembering(count)
    recalled = agent.run({"CueKey": keys}, record="RecalledDigit")["RecalledDigit"].to_numpy()
    return float(np.mean((recalled == np.eye(10)[digits]).all(axis=1)))


def _microseconds_to_store(count: int) -> float:
    """The median time of a step that stores an episode, which leaves out the rare steps that make more room."""
    agent, timings = _remembering(count)[0], []
    for _ in range(TIMINGS):
        twin = agent.fork()
        for key in range(TIMED_STEPS):
            start = time.perf_counter()
            twin.step(Key=key, Digit=key % 10)
            timings.append(time.perf_counter() - start)
    return float(np.median(timings)) * 1e6


def episodic(_: range) -> Iterator[Result]:
    yield Result("of 10,000 episodes, recalled from unique cues", share_recalled(10_000), least=1)
    few, many = _microseconds_to_store(10), _microseconds_to_store(10_000)
    yield Result("µs to store an episode after 10", few, form=".1f")
    yield Result("µs to store an episode after 10,000", many, most=1.25 * few, form=".1f")
