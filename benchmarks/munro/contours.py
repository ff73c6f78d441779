"""Actual and predicted reward over the motors, as in Munro's Figures 2 and 3: python -m benchmarks.munro.contours"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sigma
from benchmarks.munro.tables import EXPERIMENTS, Experiment, reward, target
from benchmarks.paper.results import bundled
from sigma.piecewise.grid import Floats

MOTOR_VALUES = np.linspace(-1, 1, 81)
LEVELS = np.linspace(-0.1, 0.9, 11)


def after_flailing(experiment: Experiment, seed: int) -> sigma.Agent:
    model = bundled(f"munro_experiment_{experiment.number}")
    agent = sigma.Agent(model, seed)
    agent.run(cycles=int(model.parameters["flailing"]))
    return agent


def rewards(agent: sigma.Agent, stimulus: Floats) -> dict[str, Floats]:
    """Each has a row for every value of the second motor. A percept on M replaces what LOWNET would do."""
    grid = [[np.array([first, second]) for first in MOTOR_VALUES] for second in MOTOR_VALUES]
    return {
        "actual reward E": np.array([[reward(stimulus, m) for m in row] for row in grid]),
        "predicted reward R": np.array([[float(agent.query(S=stimulus, M=m)["R"]) for m in row] for row in grid]),
    }


def draw(seed: int) -> Figure:
    figure = Figure(figsize=(7.5, 7), layout="constrained")
    for experiment, row in zip(EXPERIMENTS, figure.subfigures(len(EXPERIMENTS), squeeze=False).flat, strict=True):
        agent, stimulus = after_flailing(experiment, seed), experiment.stimuli[0]
        inputs = ", ".join(f"{value:.0f}" for value in stimulus)
        row.suptitle(f"Experiment {experiment.number}: S = ({inputs}), after {agent.cycle:,} presentations")
        for ax, (title, values) in zip(row.subplots(1, 2), rewards(agent, stimulus).items(), strict=True):
            ax.contourf(MOTOR_VALUES, MOTOR_VALUES, values, LEVELS, cmap="Blues", alpha=0.7, extend="both")
            ax.clabel(ax.contour(MOTOR_VALUES, MOTOR_VALUES, values, LEVELS, colors="k", linewidths=0.5), fontsize=8)
            ax.plot(*target(stimulus), "*", color="darkorange", markersize=14, clip_on=False, zorder=5)
            ax.set(title=title, xlabel="OUT1", ylabel="OUT2", aspect="equal", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, nargs="?", default=Path("munro_contours.png"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    draw(arguments.seed).savefig(arguments.output, dpi=90)
    print(f"wrote {arguments.output}")


if __name__ == "__main__":
    main()
