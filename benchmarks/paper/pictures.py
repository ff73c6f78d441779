"""Pictures like Figures 9 and 11 of the paper."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper.learners import TRUE_MAP
from benchmarks.paper.results import finished
from sigma.extras import require


def _bars(axes: Any, heights: NDArray[np.float64], groups: Sequence[object], series: Sequence[object]) -> None:
    """A group of bars for each row of `heights`."""
    width = 0.8 / len(series)
    for k, label in enumerate(series):
        axes.bar(np.arange(len(groups)) + (k + 0.5) * width - 0.4, heights[:, k], width, label=label)
    axes.set_xticks(range(len(groups)), groups)
    axes.set_ylim(0, 1)
    axes.spines[["top", "right"]].set_visible(False)


def _figure(height: float) -> Any:
    return require("matplotlib.figure", "plot").Figure(figsize=(7, height), dpi=100, layout="constrained")


def draw_map(path: Path, seed: int) -> None:
    figure = _figure(4.4)
    for axes, moves in zip(figure.subplots(2, sharex=True), (138, 1000), strict=True):
        learned = finished("slam", seed, moves=moves).function("Object-Location-Map")
        cells = [f"{cell}\n{true}" for cell, true in enumerate(TRUE_MAP)]
        _bars(axes, learned.to_numpy(), cells, learned.axes[1].labels)
        axes.set(title=f"After {moves:,} moves", ylabel="P(object | cell)")
    axes.set_xlabel("Cell, and what is really there")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path)


def draw_clusters(path: Path, seed: int) -> None:
    figure, learned = _figure(2.6), finished("xor", seed).function("Bit-Cluster")
    axes = figure.subplots()
    _bars(axes, learned.to_numpy()[:, :, 1], learned.axes[0].labels, learned.axes[1].labels)
    axes.set(title="z = x XOR y, after 30 passes", xlabel="Cluster", ylabel="P(true | cluster)")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path)
