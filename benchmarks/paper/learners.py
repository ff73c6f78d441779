"""The learners whose worlds are model files."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from statistics import fmean, median

import numpy as np

import sigma
from benchmarks.paper.results import Result, bundled, finished

FREQUENCIES = np.array([0.1, 0.2, 0.3, 0.4])
TRUE_MAP = ["wall", "door1", "none", "none", "door2", "wall"]


def tracking(seeds: range) -> Iterator[Result]:
    gaps, errors = [], []
    for seed in seeds:
        agent = sigma.Agent(bundled("tracking"), seed)
        # Each cycle records the example that it drew for the next, so the last one is never seen.
        counts = agent.run(record="Example")["Example"].to_numpy()[:-1].sum(axis=0)
        learned = agent.function("Concept-Prior").to_numpy()
        gaps.append(np.abs(learned - (counts + 0.25) / (counts.sum() + 1)).max())
        errors.append(np.abs(learned - FREQUENCIES).max())
    yield Result("largest gap from the Bayesian estimate", max(gaps), most=1e-8, form=".0e")
    yield Result("median of the largest error", median(errors), most=0.008, form=".4f")


def action_model(seeds: range) -> Iterator[Result]:
    likeliest = np.clip(np.arange(8)[:, None] + [-1, 1], 0, 7)
    tables = (finished("action_model", seed).function("Transition").to_numpy() for seed in seeds)
    yield Result("all 16 rows right", fmean([(t.argmax(axis=2) == likeliest).all() for t in tables]), least=0.99)


def _map_is_right(agent: sigma.Agent) -> bool:
    learned = agent.function("Object-Location-Map")
    rows = (dict(learned.at(x=cell).items()) for cell in range(len(TRUE_MAP)))
    return all(row.pop(true) > max(row.values()) for row, true in zip(rows, TRUE_MAP, strict=True))


def slam(seeds: range) -> Iterator[Result]:
    for moves, least in ((138, 0.30), (1000, 0.86)):
        right = [_map_is_right(finished("slam", seed, moves=moves)) for seed in seeds]
        yield Result(f"map right after {moves:,} moves", fmean(right), least=least)


def _knows_xor(agent: sigma.Agent) -> bool:
    return all(agent.query(Bit=[x, y, None])["Bit"]["z", x ^ y] > 0.5 for x, y in product((0, 1), repeat=2))


def xor(seeds: range) -> Iterator[Result]:
    yield Result("all four examples right", fmean([_knows_xor(finished("xor", seed)) for seed in seeds]), least=0.95)


def _knows_concept(agent: sigma.Agent, kind: str) -> bool:
    rule = all if kind == "both" else any
    return all(
        agent.query(Feature={kind: list(thing)})["Concept"][kind, rule(thing[:2])] > 0.5
        for thing in product((False, True), repeat=3)
    )


def concepts(seeds: range) -> Iterator[Result]:
    agents = [finished("concepts", seed) for seed in seeds]
    for kind, name in (("both", "conjunction"), ("either", "disjunction")):
        yield Result(f"{name} exact", fmean([_knows_concept(agent, kind) for agent in agents]), least=1)


def _solves(name: str, state: str, seed: int) -> bool:
    agent = sigma.Agent(bundled(name), seed)
    return agent.run(cycles=10_000).halted and dict(agent[state].items()) == dict(agent["Goal"].items())


def problem_solving(seeds: range) -> Iterator[Result]:
    for name, state in (("eight_puzzle", "Board"), ("blocks_world", "On")):
        solved = [_solves(name, state, seed) for seed in seeds]
        yield Result(f"{name.replace('_', ' ')} halts at the goal", fmean(solved), least=1)
