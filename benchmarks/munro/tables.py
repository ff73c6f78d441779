"""Munro's Tables 3 and 4 beside ours, and how often each experiment succeeds: python -m benchmarks.munro.tables"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import sigma
from benchmarks.paper.results import bundled
from sigma.piecewise.grid import Floats

GOOD_REWARD = 0.75


@dataclass(frozen=True)
class Experiment:
    """`published` has OUT1, OUT2, R and E for each pattern, at the end of training, from Munro (1987)."""

    number: int
    inputs: int
    published: Floats

    @property
    def stimuli(self) -> Floats:
        return np.array(list(itertools.product([-1.0, 1.0], repeat=self.inputs)))

    @property
    def published_reward(self) -> float:
        return float(self.published[:, -1].mean())


TABLE_3 = [
    [-0.999, -0.868, 0.706, 0.614],
    [-0.825, 0.853, 0.850, 0.507],
    [-0.827, 0.852, 0.850, 0.507],
    [0.897, 0.999, 0.708, 0.651],
]
TABLE_4 = [
    [-0.896, 0.999, 0.066, 0.015],
    [0.982, 0.939, 0.896, 0.704],
    [-0.976, 0.998, 0.790, 0.762],
    [0.994, -0.702, 0.815, 0.441],
    [-0.976, 0.998, 0.790, 0.763],
    [0.994, -0.694, 0.818, 0.433],
    [0.838, 0.547, 0.873, 0.305],
    [-0.969, -0.962, 0.702, 0.726],
]
EXPERIMENTS = (Experiment(1, 2, np.array(TABLE_3)), Experiment(2, 3, np.array(TABLE_4)))


def target(stimulus: Floats) -> Floats:
    """AND and OR of the first two inputs, negated if a third is true."""
    wanted = np.array([min(stimulus[:2]), max(stimulus[:2])])
    return -stimulus[2] * wanted if len(stimulus) > 2 else wanted


def reward(stimulus: Floats, motors: Floats) -> float:
    return float(0.8 * np.exp(-2 * np.linalg.norm(target(stimulus) - motors)))


def world_in_sigma(model: sigma.Model, seed: int) -> Floats:
    """OUT1, OUT2, R and E for each pattern, from a model that runs its own experiment."""
    agent = sigma.Agent(model, seed)
    agent.run()
    return agent["Table"].to_numpy()[:, -4:]


def world_in_python(model: sigma.Model, seed: int, stimuli: Floats, presentations: int) -> Floats:
    """The same table from the agent alone, which is given only stimuli and rewards."""
    agent = sigma.Agent(model, seed)
    for stimulus in np.random.default_rng(seed).choice(stimuli, presentations):
        motors = agent.query(S=stimulus)["M"].to_numpy()
        agent.step(S=stimulus, E=reward(stimulus, motors))
    agent.set(noise=0)
    tested = [(stimulus, agent.query(S=stimulus)) for stimulus in stimuli]
    return np.array([[*seen["M"], float(seen["R"]), reward(s, seen["M"].to_numpy())] for s, seen in tested])


def ways_to_run(experiment: Experiment) -> dict[str, Callable[[int], Floats]]:
    name = f"munro_experiment_{experiment.number}"
    phased, concurrent, alone = bundled(name), bundled(f"{name}_concurrent"), bundled("munro", inputs=experiment.inputs)
    presentations = int(concurrent.parameters["presentations"])
    return {
        "his protocol": lambda seed: world_in_sigma(phased, seed),
        "concurrent": lambda seed: world_in_sigma(concurrent, seed),
        "concurrent, world in Python": lambda seed: world_in_python(alone, seed, experiment.stimuli, presentations),
    }


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print()


def print_first_seed(experiment: Experiment, results: dict[str, Floats]) -> None:
    tables = [experiment.published, results["his protocol"][0], results["concurrent"][0]]
    rows = [
        [" ".join(f"{s:+.0f}" for s in stimulus), *(f"{a:+.3f} {b:+.3f} {r:.3f} {e:.3f}" for a, b, r, e in cells)]
        for stimulus, *cells in zip(experiment.stimuli, *tables, strict=True)
    ]
    means = ["mean E", *(f"{table[:, -1].mean():.3f}" for table in tables)]
    print_table(["IN", "Munro: OUT1 OUT2 R E", "His protocol, seed 0", "Concurrent, seed 0"], [*rows, means])


def print_all_seeds(experiment: Experiment, results: dict[str, Floats]) -> None:
    targets, rows = np.array([target(stimulus) for stimulus in experiment.stimuli]), []
    for way, tables in results.items():
        right = (np.sign(tables[..., :2]) == targets).all(axis=(1, 2))
        rewards = tables[..., -1].mean(axis=1)
        passed = right, rewards > experiment.published_reward, right & (rewards >= GOOD_REWARD)
        rows.append([way, f"{rewards.mean():.3f}", *(f"{seeds.sum()} of {len(seeds)}" for seeds in passed)])
    above = f"Mean E above his {experiment.published_reward:.3f}"
    print_table(["Run", "Mean E", "Every sign right", above, f"Every sign right and mean E ≥ {GOOD_REWARD}"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30, help="how many seeds to run, counting from 0")
    seeds = range(max(parser.parse_args().seeds, 1))
    for experiment in EXPERIMENTS:
        results = {way: np.array([run(seed) for seed in seeds]) for way, run in ways_to_run(experiment).items()}
        print(f"Experiment {experiment.number}\n")
        print_first_seed(experiment, results)
        print_all_seeds(experiment, results)


if __name__ == "__main__":
    main()
