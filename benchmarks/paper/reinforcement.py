"""The reinforcement learner, in the paper's corridor and in two Gymnasium environments."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean, median
from typing import Any

import numpy as np
from numpy.typing import NDArray

import sigma
from benchmarks.paper.results import Result, bundled, finished
from sigma.extras import require
from sigma.interop.environments import play

# For each cell but the goal, the number of moves to the goal and the first of them.
WAY = {1: (3, "right"), 2: (2, "right"), 3: (1, "right"), 5: (1, "left"), 6: (2, "left")}


def _policy_is_right(agent: sigma.Agent) -> bool:
    values = agent["Value"]
    return all(
        values[cell, move] > values[cell, {"left": "right"}.get(move, "left")] for cell, (_, move) in WAY.items()
    )


def _value_error(agent: sigma.Agent, paid: float) -> float:
    """The largest error in a cell's mean future utility, or in the mean Q value of its best move."""
    learned = {cell: (agent["Projected"].at(x=cell).mean(), agent["Value"][cell, WAY[cell][1]]) for cell in WAY}
    return max(abs(value - 9 * paid * 0.95 ** WAY[cell][0]) for cell in WAY for value in learned[cell])


def corridor(seeds: range) -> Iterator[Result]:
    for paid, least, most in ((1, 0.98, 0.05), (0.7, 0.95, 0.25)):
        right = [_policy_is_right(finished("rl_corridor", seed, trials=60, paid=paid)) for seed in seeds]
        yield Result(f"paid {paid:.0%}: policy right at 60 trials", fmean(right), least=least)
        errors = [_value_error(finished("rl_corridor", seed, paid=paid), paid) for seed in seeds]
        yield Result(f"paid {paid:.0%}: median value error at 500", median(errors), most=most, form=".3f")


def expected_return(env: Any, policy: NDArray[np.int64], steps: int) -> float:
    """The exact mean return of a policy over some steps, from the table of outcomes that a toy environment has."""
    moves, rewards = np.zeros((len(policy), len(policy))), np.zeros(len(policy))
    for state, action in enumerate(policy):
        for chance, reached, reward, done in env.unwrapped.P[state][action]:
            rewards[state] += chance * reward
            moves[state, reached] += chance * (not done)
    values = np.zeros(len(policy))
    for _ in range(steps):
        values = rewards + moves @ values
    return float(env.unwrapped.initial_state_distrib @ values)


def _greedy_returns(name: str, env_id: str, episodes: int, seeds: range) -> Iterator[float]:
    env = require("gymnasium", "gym").make(env_id)
    for seed in seeds:
        agent = sigma.Agent(bundled(name), seed)
        play(agent, env, episodes=episodes)
        yield expected_return(env, agent["Value"].to_numpy().argmax(axis=1), steps=100)


def frozen_lake(seeds: range) -> Iterator[Result]:
    successes = list(_greedy_returns("frozen_lake", "FrozenLake-v1", 2000, seeds))
    yield Result("mean greedy success after 2,000 episodes", fmean(successes), least=0.6, form=".3f")


def cliff_walking(seeds: range) -> Iterator[Result]:
    returns = np.array(list(_greedy_returns("cliff_walking", "CliffWalking-v1", 500, seeds)))
    yield Result("greedy return ≥ -17 after 500 episodes", fmean(returns >= -17), least=0.95)
