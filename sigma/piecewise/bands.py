"""Drawing Gaussians: each mean, with two deviations on either side."""

from __future__ import annotations

from typing import Any

import numpy as np

from sigma.piecewise.axis import Axis
from sigma.piecewise.domains import Integers
from sigma.text import printable

MOST_LINES = 12


def draw_bands(ax: Any, rows: list[Axis], reals: list[Axis], summary: list[tuple[list[Any], Any, Any]]) -> None:
    """Along the first axis if that has integers, such as a history's cycles; otherwise as a bar for each row."""
    along = bool(rows) and isinstance(rows[0].domain, Integers)
    lines: dict[str, list[tuple[Any, float, float]]] = {}
    for labels, means, covariance in summary:
        for axis, mean, variance in zip(reals, means, covariance.diagonal(), strict=True):
            name = printable(" ".join(map(str, [*labels[along:], axis.name])), 40)
            lines.setdefault(name, []).append((labels[0] if along else 0, mean, 2 * np.sqrt(max(variance, 0))))
    for name, points in list(lines.items())[:MOST_LINES]:
        places, means, reaches = np.array(points, float).T
        if along:
            (line,) = ax.plot(places, means, label=name)
            ax.fill_between(places, means - reaches, means + reaches, color=line.get_color(), alpha=0.2, linewidth=0)
        elif np.isfinite(means).all():
            ax.errorbar(means, [name], xerr=reaches, fmt="o", capsize=3)
    if along and lines:
        ax.set_xlabel(printable(rows[0].name))
        ax.legend()
