"""Rows as a table, for a terminal or for the docs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

CONTEST_HEADINGS = ("Workload", "Per", "Sigma", "Peer", "Peer's time", "Speed-up", "At least", "Result", "Peak MB")
GROWTH_HEADINGS = ("Job", "Sizes", "Smaller", "Larger", "Growth", "At most", "Result", "Peak MB")


@dataclass(frozen=True)
class Row:
    """Two timings and their ratio, second over first: Sigma and its peer, or a smaller size and a larger."""

    name: str
    unit: str
    target: str
    verdict: str
    note: str = ""
    sides: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    peak_bytes: list[int | None] = field(default_factory=list)
    ratio: float | None = None


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = next((pair for pair in ((1, "s"), (1e-3, "ms")) if seconds >= pair[0]), (1e-6, "µs"))
    return f"{figure(seconds / scale)} {unit}"


def cells(row: Row, scaling: bool) -> list[str]:
    (first, second), sides = map(duration, row.seconds) if row.seconds else ("", ""), row.sides or ["", ""]
    memory = " / ".join(f"{peak / 1e6:,.0f}" for peak in row.peak_bytes if peak)
    ending = [f"{figure(row.ratio)}x" if row.ratio else "", row.target, row.verdict, memory]
    if scaling:
        return [row.name, f"{' → '.join(row.sides)} {row.unit}".strip(), first, second, *ending]
    return [row.name, row.unit, first, sides[1], second, *ending]


def aligned(lines: list[Sequence[str]], markdown: bool) -> list[str]:
    """The first line has the headings."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines = [lines[0], ["-" * width for width in widths], *lines[1:]]
    padded = [[cell.ljust(width) for cell, width in zip(line, widths, strict=True)] for line in lines]
    return [f"| {' | '.join(line)} |" if markdown else "  ".join(line).rstrip() for line in padded]


def table(rows: Sequence[Row], scaling: bool, markdown: bool) -> str:
    text = aligned([GROWTH_HEADINGS if scaling else CONTEST_HEADINGS, *(cells(row, scaling) for row in rows)], markdown)
    notes = [f"- {row.name}: {row.note}" for row in rows if row.note]
    return "\n".join([*text, "", *notes]).rstrip()
